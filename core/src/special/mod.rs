//! Functions of `scipy.special`, for real numbers, with SciPy's values at poles, infinities and NaN.
//!
//! The elementwise ones build an [`Expr`], and fuse as `exp` does. Single precision never computes in double,
//! and the halves compute in single.
//!
//! ```
//! # use ndkeel_core::{Array, Device, special};
//! # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
//! let x = Array::<f32>::from_slice(&dev, &[0.0, 40.0], &[2])?;
//! let gelu = &x * special::ndtr(&x);
//! assert_eq!(gelu.eval()?.to_vec()?, [0.0, 40.0]);
//! assert_eq!(special::softmax(0.0 * &x, -1)?.to_vec()?, [0.5, 0.5]);
//! # Ok::<(), ndkeel_core::Error>(())
//! ```
//!
//! # Accuracy
//!
//! Each function states its greatest error on any device, in units of ε times the result, or times the least normal
//! number if that is larger.

mod elementary;
#[rustfmt::skip]
mod fits;
mod gamma;
mod gaussian;
mod horner;
mod softmax;

pub(crate) use elementary::i0 as bessel_i0;
pub(crate) use gamma::stirling_factor;

use crate::array::{Array, Domain, DynArray, DynExpr, DynOperand, Expr, Inexact, Operand};
use crate::base::{Axes, AxisSet, Ordered, Result};
use crate::graph::{Lazy, Term};
use crate::runtime::{Remedy, Tensor, operation};

const DOMAIN: Domain = Domain::REAL_INEXACT.or_double();

/// A formula that is computed in at least single precision.
macro_rules! rounded_once {
    ($function:path, $($x:ident),*) => {
        |$($x),*| $function($(&$x.widened()),*).cast([$($x),*][0].dtype())
    };
}

/// Defines each function for typed operands, and in `dynamic` for untyped ones.
macro_rules! functions {
    (
        elementwise { $($(#[$doc:meta])* $builder:ident $module:ident::$name:ident($($x:ident),*);)* }
        along_axes { $($(#[$fold_doc:meta])* $fold:ident, keeps_shape: $keeps_shape:literal;)* }
    ) => {
        $($(#[$doc])*
        #[track_caller]
        pub fn $name<T: Inexact + Ordered>($($x: impl Operand<Element = T>),*) -> Expr<T> {
            Expr::$builder(stringify!($name), $($x,)* rounded_once!($module::$name, $($x),*))
        })*

        $($(#[$fold_doc])*
        ///
        /// # Errors
        ///
        /// `Axis` for one that is out of range or repeated.
        pub fn $fold<T: Inexact + Ordered>(x: impl Operand<Element = T>, axes: impl Axes) -> Result<Array<T>> {
            dynamic::$fold(x, axes).map(Array::typed)
        })*

        /// The same functions, for types that are known only at run time. Integers are taken as `f64`, and complex
        /// numbers are a `DType` error.
        pub mod dynamic {
            use crate::special::*;

            $(#[doc = concat!("The values of [`", stringify!($name), "`](super::", stringify!($name), ").")]
            #[track_caller]
            pub fn $name($($x: impl DynOperand),*) -> DynExpr {
                DynExpr::$builder(stringify!($name), DOMAIN, $($x,)* rounded_once!($module::$name, $($x),*))
            })*

            $(#[doc = concat!("The values of [`", stringify!($fold), "`](super::", stringify!($fold), ").")]
            pub fn $fold(x: impl DynOperand, axes: impl Axes) -> Result<DynArray> {
                let values = operation(stringify!($fold), &[], || x.into_fused()?.into_lazy())?;
                along_axes(stringify!($fold), &values, &AxisSet::of(axes), softmax::$fold, $keeps_shape)
            })*
        }
    };
}

functions! {
    elementwise {
        /// The error function. Within 3 ε.
        unary gaussian::erf(x);
        /// `1 − erf(x)`, accurate where that is small. Within 6 ε.
        unary gaussian::erfc(x);
        /// The inverse of [`erf`]: infinite at ±1, and NaN beyond. Within 4 ε.
        unary gaussian::erfinv(y);
        /// The probability that a standard normal number is below `x`. Within 6 ε.
        unary gaussian::ndtr(x);
        /// The inverse of [`ndtr`]: infinite at 0 and 1, and NaN beyond. Within 5 ε.
        unary gaussian::ndtri(p);
        /// The gamma function: ±∞ at ±0, and NaN at negative integers. Other integers give integers. Within 10 ε.
        unary gamma::gamma(x);
        /// `ln |Γ(x)|`: ∞ at the poles, and as in SciPy −∞ at −∞. Within 6 ε; for negative `x`, times the larger of the
        /// result and `1 + gammaln(1 − x)`.
        unary gamma::gammaln(x);
        /// The derivative of [`gammaln`]: ∓∞ at ±0, and NaN at negative integers. Within 6 ε; for negative `x`, times
        /// the larger of the result and `1 + ln(1 − x)`.
        unary gamma::digamma(x);
        /// `sin(πx) / πx`: 1 at 0, and exactly 0 at the other integers. Within 3 ε.
        unary gamma::sinc(x);
        /// The logistic function, `1 / (1 + exp(−x))`. Within 3 ε.
        unary elementary::expit(x);
        /// The inverse of [`expit`], `ln(p / (1 − p))`. Within 3 ε.
        unary elementary::logit(p);
        /// `x ln y`, but 0 where `x` is 0 and `y` is not NaN. Within 3 ε.
        binary elementary::xlogy(x, y);
        /// The modified Bessel function of the first kind and order 0. As in SciPy, it is NaN at ±∞. Within 5 ε.
        unary elementary::i0(x);
    }
    along_axes {
        /// `exp(x)` over its sum along `axes`. It is NaN wherever the maximum is not finite.
        ///
        /// Within `4 + (max − x) / 2` ε, besides the error of the sum.
        softmax, keeps_shape: true;
        /// `x − logsumexp(x)`. Within 4 ε of the larger of the result and 1, besides the error of the sum.
        log_softmax, keeps_shape: true;
        /// `ln Σ exp(x)` along `axes`, as a reduction. It is −∞ for no elements.
        ///
        /// Within 4 ε of the largest of the result, the maximum and 1, besides the error of the sum.
        logsumexp, keeps_shape: false;
    }
}

fn along_axes(
    name: &'static str,
    values: &Lazy,
    axes: &AxisSet,
    function: fn(&Lazy, &[usize]) -> Result<Lazy>,
    keeps_shape: bool,
) -> Result<DynArray> {
    operation((name, Remedy::MapLanes), &[&values.shape], || {
        let (folded, values) = (axes.resolve(values.shape.len())?, DOMAIN.promote_lazy(values)?);
        if keeps_shape {
            // A broadcast view may have more elements than the result has room for, or the folds have time for.
            Tensor::uninit(&values.device, values.term.dtype(), &values.shape)?;
        }
        let out = function(&values.map(Term::widened), &folded)?.map(|x| x.cast(values.term.dtype()));
        if keeps_shape {
            return out.postpone_or_eval().map(DynArray::wrap);
        }
        let dropped = (0..out.shape.len()).rev().filter(|axis| !axes.keep_dims && folded.contains(axis));
        Ok(DynArray::wrap(dropped.fold(out.eval()?, |out, axis| out.at(axis, 0))))
    })
}
