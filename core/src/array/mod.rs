//! The handles that users hold, and the rules by which their element types combine. `ops` gives them their methods.

mod call;
mod expr;
mod float;
mod handles;
mod like;
mod lost_write;
mod operand;
mod operators;
mod promotion;
mod together;

pub(crate) use call::IntoArrays;
pub use expr::{DynExpr, Expr};
pub use float::{Float, Inexact, RealFloat};
pub(crate) use handles::Handle;
pub use handles::{Array, DynArray};
pub use like::{ArrayLike, DynArrayLike};
pub(crate) use like::{all_evaluated, on_expressions};
pub use operand::{DynOperand, Operand};
pub use operators::ScalarOps;
pub(crate) use operators::multiply_or_both;
pub(crate) use promotion::{Domain, assignable};
pub use together::{Expressions, eval_together};
