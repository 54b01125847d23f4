//! Joining arrays.

use duplicate::duplicate_item;

use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, all_evaluated};
use crate::backend::job::Concat;
use crate::base::{Axis, Element, Layout, Result, fail, resolve_axis};
use crate::runtime::{Tensor, check_same_device, operation};

/// Joining. Both copy, and return `InvalidArgument` for no arrays and `Shape` for shapes that do not line up.
#[duplicate_item(
    Generics      Owner       Part;
    [T: Element]  [Array<T>]  [impl ArrayLike<T>];
    []            [DynArray]  [impl DynArrayLike];
)]
impl<Generics> Owner {
    /// Joins arrays along an axis that they have.
    pub fn concat(arrays: &[Part], axis: impl Axis) -> Result<Self> {
        operation("concat", &[], || {
            let parts = Self::parts(arrays)?;
            Tensor::concat(&parts, resolve_axis(axis, parts[0].rank())?).map(Self::wrap)
        })
    }

    /// Joins arrays of one shape along a new axis.
    pub fn stack(arrays: &[Part], axis: impl Axis) -> Result<Self> {
        operation("stack", &[], || {
            let parts = Self::parts(arrays)?;
            let axis = resolve_axis(axis, parts[0].rank() + 1)?;
            if let Some(odd) = parts.iter().find(|part| part.shape() != parts[0].shape()) {
                fail!(Shape, "shapes {:?} and {:?} must be equal", parts[0].shape(), odd.shape());
            }
            let parts: Vec<_> = parts.iter().map(|part| part.insert_axis(axis)).collect();
            Tensor::concat(&parts, axis).map(Self::wrap)
        })
    }

    fn parts(arrays: &[Part]) -> Result<Vec<Tensor>> {
        if arrays.is_empty() {
            fail!(InvalidArgument, "there must be at least one array to join");
        }
        let arrays = all_evaluated(arrays)?;
        let dtypes: Vec<_> = arrays.iter().map(|array| array.dtype()).collect();
        let dtype = Domain::ANY.dtype_for(&dtypes)?;
        arrays.iter().map(|array| array.tensor().cast(dtype)).collect()
    }
}

impl Tensor {
    /// Copies `parts`, of which there is at least one, end to end.
    pub fn concat(parts: &[Self], axis: usize) -> Result<Self> {
        let first = &parts[0];
        let mut shape = first.layout().shape.clone();
        shape[axis] = 0;
        for part in parts {
            check_same_device(first.device(), part.device())?;
            let agrees = |other: usize| other == axis || part.shape()[other] == shape[other];
            if part.rank() != first.rank() || !(0..first.rank()).all(agrees) {
                fail!(Shape, "shapes {:?} and {:?} may differ only along axis {axis}", first.shape(), part.shape());
            }
            shape[axis] = shape[axis].saturating_add(part.shape()[axis]);
        }
        let out = Self::uninit(first.device(), first.dtype(), &shape)?;
        if out.size() == 0 {
            return Ok(out);
        }
        let rows = shape[..axis].iter().product();
        let nonempty = parts.iter().filter(|part| part.shape()[axis] > 0);
        let parts: Vec<_> = nonempty.map(|part| (part, part.as_dense_rows(rows))).collect();
        let mut start = 0;
        for run in parts.chunk_by(|a, b| a.1.is_some() && b.1.is_some()) {
            let len = run.iter().map(|(part, _)| part.shape()[axis]).sum();
            if run.len() > 1 && out.narrow(axis, start, len).offer_concat(run, rows)? {
                start += len;
                continue;
            }
            for (part, _) in run {
                out.narrow(axis, start, part.shape()[axis]).write(part.term())?;
                start += part.shape()[axis];
            }
        }
        Ok(out)
    }

    /// The layout as a matrix with dense rows, if it is one. A pending array has none, since a map takes it in.
    fn as_dense_rows(&self, rows: usize) -> Option<Layout> {
        let matrix = self.layout().reshape(&[rows, self.size() / rows])?;
        (!self.is_pending() && (matrix.shape[1] == 1 || matrix.strides[1] == 1)).then_some(matrix)
    }

    /// Offers the backend to fill this tensor with parts that all have dense rows, and says whether it did.
    fn offer_concat(&self, parts: &[(&Self, Option<Layout>)], rows: usize) -> Result<bool> {
        let views = parts.iter().filter_map(|(part, matrix)| Some(part.view_as(matrix.clone()?)));
        let (parts, out) = (&views.collect::<Result<Vec<_>>>()?, self.view_shaped(&[rows, self.size() / rows])?);
        self.device().offer_light("one-pass join", |backend, memory| backend.concat(&Concat { parts, out, memory }))
    }
}
