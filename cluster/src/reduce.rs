//! Reductions over the rows: of each share by `tiled`, and then of the ranks' results, in pairs.

use ndkeel::tiled::parts::{self, Merge, Peers, Reduction};
use ndkeel::{Array, Axes, Element, Inexact, Ordered};

use crate::call::{Collective, LocalResult};
use crate::partition::Partition;
use crate::{Cluster, Result, Split};

/// Defines the public form of each [`Reduction`] method.
macro_rules! reductions {
    ($($name:ident<$bound:ident> -> $out:ty;)+) => {$(
        #[doc = concat!("[`Array::", stringify!($name), "`] over `axes`, on the device of every rank.")]
        ///
        /// # Errors
        ///
        /// `Axis` unless the first axis is among them; `tiled` reduces the others on each share.
        pub fn $name<T: $bound>(cluster: &Cluster, x: &Split<T>, axes: impl Axes) -> Result<Array<$out>> {
            cluster.call(stringify!($name), |call| {
                let parts::Resolved { mut axes, keep_dims, .. } = parts::resolve(axes, x.shape().len())?;
                axes.sort_unstable();
                call.agree(format_args!("{x:?} over {axes:?}, keeping them: {keep_dims}"))?;
                let ranks = Ranks { call, rows: &x.partition };
                let result = Reduction::new(call.runner, x.share(), x.rows().start, x.shape(), &axes, ranks)?.$name()?;
                if keep_dims { Ok(result) } else { result.squeeze(axes) }
            })
        }
    )+};
}

reductions! {
    sum<Element> -> T::Sum;
    mean<Inexact> -> T;
    var<Inexact> -> T::Magnitude;
    std<Inexact> -> T::Magnitude;
    max<Ordered> -> T;
    min<Ordered> -> T;
    argmax<Ordered> -> i64;
    argmin<Ordered> -> i64;
}

struct Ranks<'a> {
    call: &'a Collective<'a>,
    rows: &'a Partition,
}

impl Peers for Ranks<'_> {
    fn combine<U: Element>(&self, own: Option<Array<U>>, shape: &[usize], merge: Merge<U>) -> LocalResult<Array<U>> {
        self.call.combine(own, shape, self.rows, merge)
    }
}
