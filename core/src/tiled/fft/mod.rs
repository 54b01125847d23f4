//! Fourier transforms: a pass for each group of neighbouring axes that fits the device, and several for an axis
//! that does not.

mod long;
mod mirror;
mod steps;
mod transform;

use super::engine::{AnySink, HostArray};
use super::{Runner, Sink, Source};
use crate::array::{Float, RealFloat};
use crate::base::{Axes, Axis, AxisSet, Dims, Result};
use crate::fft::{Options, real_length, split_halved};
use crate::runtime::operation;
use transform::{TiledFft, TransformKind, least_room};

/// Defines transforms that differ only in their arguments and in what they hand to [`call`].
macro_rules! transforms {
    ($(
        fn $name:ident<T: $bound:ident>($($argument:ident: $type:ty),*) -> $out:ident
            = $kind:expr, $axes:expr, $options:expr;
    )*) => {$(
        #[doc = concat!("[`fft::", stringify!($name), "`](crate::fft::", stringify!($name), "), in tiles.")]
        pub fn $name<T: $bound>(
            device: impl Into<Runner>,
            x: &(impl Source<Element = T> + ?Sized),
            mut out: &mut (impl Sink<Element = T::$out> + ?Sized),
            $($argument: $type),*
        ) -> Result<()> {
            operation(concat!("tiled::", stringify!($name)), &[x.shape()], || {
                call(&device.into(), &HostArray::of(x)?, &mut out, $kind, &AxisSet::of($axes), $options)
            })
        }
    )*};
}

transforms! {
    fn fft<T: Float>(axis: impl Axis) -> Complex = TransformKind::Forward, axis, &Options::default();
    fn ifft<T: Float>(axis: impl Axis) -> Complex = TransformKind::Inverse, axis, &Options::default();
    fn fftn<T: Float>(axes: impl Axes) -> Complex = TransformKind::Forward, axes, &Options::default();
    fn ifftn<T: Float>(axes: impl Axes) -> Complex = TransformKind::Inverse, axes, &Options::default();
    fn fftn_with<T: Float>(axes: impl Axes, options: &Options) -> Complex = TransformKind::Forward, axes, options;
    fn ifftn_with<T: Float>(axes: impl Axes, options: &Options) -> Complex = TransformKind::Inverse, axes, options;
    fn rfft<T: RealFloat>(axis: impl Axis) -> Complex = TransformKind::FromReal, axis, &Options::default();
    fn rfftn<T: RealFloat>(axes: impl Axes) -> Complex = TransformKind::FromReal, axes, &Options::default();
    fn rfftn_with<T: RealFloat>(axes: impl Axes, options: &Options) -> Complex = TransformKind::FromReal, axes, options;
    fn irfft<T: Float>(n: usize, axis: impl Axis) -> Real = TransformKind::ToReal(Some(n)), axis, &Options::default();
    fn irfftn<T: Float>(n: usize, axes: impl Axes) -> Real = TransformKind::ToReal(Some(n)), axes, &Options::default();
    fn irfftn_with<T: Float>(axes: impl Axes, options: &Options) -> Real = TransformKind::ToReal(None), axes, options;
}

fn call(
    runner: &Runner,
    x: &HostArray,
    out: &mut dyn AnySink,
    kind: TransformKind,
    axes: &AxisSet,
    options: &Options,
) -> Result<()> {
    let axes = axes.resolve(x.shape.len())?;
    let transform = TiledFft { lengths: lengths(&x.shape, kind, &axes, options)?, kind, axes, options };
    let shape = transform.shape_after(&x.shape);
    // Only padding gives an empty array a result, and the passes need not walk the axes that are cut anyway.
    let overlap = || x.shape.iter().zip(&shape).map(|(&own, &result)| own.min(result)).collect::<Dims>();
    let x = if x.size() == 0 { &x.window(0, &overlap()) } else { x };
    runner.run(least_room(x.dtype), &mut [(out, &shape)], |attempt, out| transform.run(attempt, x, &out[0]))
}

/// The number of points along each of `axes`.
fn lengths(shape: &[usize], kind: TransformKind, axes: &[usize], options: &Options) -> Result<Dims> {
    let last = match kind {
        TransformKind::Forward | TransformKind::Inverse => None,
        TransformKind::FromReal => Some(shape[split_halved(axes)?.0]),
        TransformKind::ToReal(n) => Some(real_length(n, shape[split_halved(axes)?.0])),
    };
    options.checked_lengths(shape, axes, last)
}
