//! Fourier transforms: a pass for each group of neighbouring axes that fits the device, and several for an axis
//! that does not.

mod long;
mod mirror;
mod steps;

use super::engine::{AnySink, Host};
use super::{Runner, Sink, Source};
use crate::array::{Float, RealFloat};
use crate::base::{Axes, Axis, AxisSet, Dims, Result};
use crate::fft::{Options, real_length, split_halved};
use crate::runtime::operation;
use steps::{Kind, Transform};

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
                call(&device.into(), &Host::of(x)?, &mut out, $kind, &AxisSet::of($axes), $options)
            })
        }
    )*};
}

transforms! {
    fn fft<T: Float>(axis: impl Axis) -> Complex = Kind::Forward, axis, &Options::default();
    fn ifft<T: Float>(axis: impl Axis) -> Complex = Kind::Inverse, axis, &Options::default();
    fn fftn<T: Float>(axes: impl Axes) -> Complex = Kind::Forward, axes, &Options::default();
    fn ifftn<T: Float>(axes: impl Axes) -> Complex = Kind::Inverse, axes, &Options::default();
    fn fftn_with<T: Float>(axes: impl Axes, options: &Options) -> Complex = Kind::Forward, axes, options;
    fn ifftn_with<T: Float>(axes: impl Axes, options: &Options) -> Complex = Kind::Inverse, axes, options;
    fn rfft<T: RealFloat>(axis: impl Axis) -> Complex = Kind::FromReal, axis, &Options::default();
    fn rfftn<T: RealFloat>(axes: impl Axes) -> Complex = Kind::FromReal, axes, &Options::default();
    fn rfftn_with<T: RealFloat>(axes: impl Axes, options: &Options) -> Complex = Kind::FromReal, axes, options;
    fn irfft<T: Float>(n: usize, axis: impl Axis) -> Real = Kind::ToReal(Some(n)), axis, &Options::default();
    fn irfftn<T: Float>(n: usize, axes: impl Axes) -> Real = Kind::ToReal(Some(n)), axes, &Options::default();
    fn irfftn_with<T: Float>(axes: impl Axes, options: &Options) -> Real = Kind::ToReal(None), axes, options;
}

fn call(runner: &Runner, x: &Host, out: &mut dyn AnySink, kind: Kind, axes: &AxisSet, options: &Options) -> Result<()> {
    let axes = axes.resolve(x.shape.len())?;
    let transform = Transform { lengths: lengths(&x.shape, kind, &axes, options)?, kind, axes, options };
    let shape = transform.shape_after(&x.shape);
    // Only padding gives an empty array a result, and the passes need not walk the axes that are cut anyway.
    let overlap = || x.shape.iter().zip(&shape).map(|(&own, &result)| own.min(result)).collect::<Dims>();
    let x = if x.size() == 0 { &x.window(0, &overlap()) } else { x };
    runner.run(steps::least_room(x.dtype), &mut [(out, &shape)], |run, out| transform.run(run, x, &out[0]))
}

/// The number of points along each of `axes`.
fn lengths(shape: &[usize], kind: Kind, axes: &[usize], options: &Options) -> Result<Dims> {
    let last = match kind {
        Kind::Forward | Kind::Inverse => None,
        Kind::FromReal => Some(shape[split_halved(axes)?.0]),
        Kind::ToReal(n) => Some(real_length(n, shape[split_halved(axes)?.0])),
    };
    options.checked_lengths(shape, axes, last)
}
