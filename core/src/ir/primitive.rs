//! The one table of primitives: the functions that every backend computes itself.

use crate::base::DType;
use crate::base::DTypeKind::{self, Bool, Complex, Real, Signed, Unsigned};

const REAL: &[DTypeKind] = &[Real];
const COMPLEX: &[DTypeKind] = &[Complex];
const INTEGER: &[DTypeKind] = &[Unsigned, Signed];
const BITS: &[DTypeKind] = &[Bool, Unsigned, Signed];
const NUMBER: &[DTypeKind] = &[Unsigned, Signed, Real];
const ORDERED: &[DTypeKind] = &[Bool, Unsigned, Signed, Real];
const UNSIGNED: &[DTypeKind] = &[Unsigned];
const UNSIGNED_OR_REAL: &[DTypeKind] = &[Unsigned, Real];

macro_rules! primitives {
    ($($(#[$about:meta])* enum $arity:ident {
        $($(#[$doc:meta])* $variant:ident $name:literal $accepts:ident $weight:literal;)*
    })*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $arity {
            $(#[doc = concat!("`", $name, "`.")] $(#[$doc])* $variant,)*
        }

        impl $arity {
            /// Every primitive of this arity.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// A lower-case identifier, for generated code and for messages.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The kinds of operand that the primitive takes.
            pub const fn accepts(self) -> &'static [DTypeKind] {
                match self {
                    $(Self::$variant => $accepts,)*
                }
            }

            /// The primitive's share of a [`Program::weight`](super::Program::weight).
            pub(crate) const fn weight(self) -> usize {
                match self {
                    $(Self::$variant => $weight,)*
                }
            }
        }
    )*};
}

// The columns are the variant, the name, the kinds accepted, and the weight.
primitives! {
    /// A function of one value. Those without a description follow C's function of that name.
    enum UnaryOp {
        /// Converts to the step's type as Rust's `as` does, so floats saturate and NaN gives 0. To `bool`: `x != 0`.
        /// To a half: the nearest, with ties to even.
        Cast     "cast"     ORDERED           1;
        /// Reads the bits of a real float as the unsigned integer of the same size, or the reverse.
        Bitcast  "bitcast"  UNSIGNED_OR_REAL  1;
        /// Integers wrap.
        Negate   "negate"   NUMBER            1;
        /// Integers wrap.
        Abs      "abs"      NUMBER            1;
        /// Logical on `bool`, bitwise on integers.
        Not      "not"      BITS              1;
        /// The real part.
        Real     "real"     COMPLEX           1;
        /// The imaginary part.
        Imag     "imag"     COMPLEX           1;
        /// To the nearest integer, ties to even.
        Round    "round"    REAL              1;
        Floor    "floor"    REAL              1;
        Ceil     "ceil"     REAL              1;
        Trunc    "trunc"    REAL              1;
        Sqrt     "sqrt"     REAL              16;
        Exp      "exp"      REAL              4;
        Expm1    "expm1"    REAL              4;
        Log      "log"      REAL              4;
        Log1p    "log1p"    REAL              4;
        Log2     "log2"     REAL              4;
        Log10    "log10"    REAL              24;
        Sin      "sin"      REAL              16;
        Cos      "cos"      REAL              16;
        Tan      "tan"      REAL              24;
        Asin     "asin"     REAL              56;
        Acos     "acos"     REAL              56;
        Atan     "atan"     REAL              24;
        Sinh     "sinh"     REAL              24;
        Cosh     "cosh"     REAL              24;
        Tanh     "tanh"     REAL              24;
        Asinh    "asinh"    REAL              40;
        Acosh    "acosh"    REAL              24;
        Atanh    "atanh"    REAL              24;
    }

    /// A function of two values, `a` and `b`, of one type. Integers wrap, and comparisons give `bool`.
    enum BinaryOp {
        Add         "add"          NUMBER    1;
        Subtract    "subtract"     NUMBER    1;
        Multiply    "multiply"     NUMBER    1;
        /// Integers round down, and give 0 where `b` is 0.
        Divide      "divide"       NUMBER    16;
        /// For integers it has the sign of `b`, and is 0 where `b` is 0. For floats it is C's `fmod`.
        Remainder   "remainder"    NUMBER    16;
        /// C's `pow` for floats. An integer to a negative power is 0, unless it is 1 or −1.
        Power       "power"        NUMBER    40;
        Atan2       "atan2"        REAL      40;
        Hypot       "hypot"        REAL      16;
        CopySign    "copysign"     REAL      1;
        /// `a` if `a >= b` or `a` is NaN, else `b`.
        Maximum     "maximum"      ORDERED   1;
        /// `a` if `a <= b` or `a` is NaN, else `b`.
        Minimum     "minimum"      ORDERED   1;
        And         "and"          BITS      1;
        Or          "or"           BITS      1;
        Xor         "xor"          BITS      1;
        /// A count that is negative, or at least the width, shifts everything out.
        ShiftLeft   "shift_left"   INTEGER   1;
        /// Takes counts as `ShiftLeft` does. Signed integers shift their sign in.
        ShiftRight  "shift_right"  INTEGER   1;
        Equal       "equal"        ORDERED   1;
        NotEqual    "not_equal"    ORDERED   1;
        Less        "less"         ORDERED   1;
        LessEqual   "less_equal"   ORDERED   1;
        /// The complex number `a + bi`.
        Complex     "complex"      REAL      1;
        /// The [`threefry`](super::threefry()) bits of the counter `b` under the key `a`. All three are `u64`.
        Threefry    "threefry"     UNSIGNED  4;
    }
}

impl UnaryOp {
    /// Whether an operand of type `from` can give a result of type `to`.
    pub(super) fn gives(self, from: DType, to: DType) -> bool {
        use UnaryOp::*;
        match self {
            Cast if from.is_storage_only() || to.is_storage_only() => from.computed() == to.computed(),
            Cast => !to.is_complex(),
            Bitcast => to.size() == from.size() && to.kind() != from.kind() && self.accepts().contains(&to.kind()),
            _ if from.is_storage_only() => false,
            Self::Real | Imag => to == from.real(),
            Negate | Abs | Not | Round | Floor | Ceil | Trunc | Sqrt | Exp | Expm1 | Log | Log1p | Log2 | Log10 => {
                to == from
            }
            Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh => to == from,
        }
    }
}

impl BinaryOp {
    /// The type of the result, for operands of `dtype`.
    pub const fn result(self, dtype: DType) -> DType {
        use BinaryOp::*;
        match self {
            Equal | NotEqual | Less | LessEqual => DType::Bool,
            Self::Complex => dtype.complex(),
            Add | Subtract | Multiply | Divide | Remainder | Power | Atan2 | Hypot | CopySign | Maximum | Minimum => {
                dtype
            }
            And | Or | Xor | ShiftLeft | ShiftRight | Threefry => dtype,
        }
    }
}

/// How a reduction or a scan combines values. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    /// On 64-bit integers and floats, real or complex; at least as accurate as pairwise summation.
    Sum,
    /// On 64-bit integers and floats, real or complex. Floats are carried with an unlimited exponent and about twice
    /// their digits, and rounded at the end: nothing overflows or underflows on the way, and `n` factors give a
    /// relative error of about `ε + n ε²`.
    ///
    /// Real zeros, infinities, NaNs and signs combine as in IEEE 754. Complex numbers multiply by the textbook formula,
    /// except that a factor of one changes nothing. With a factor that is not finite, their product is not finite.
    Product,
    /// On all but complex types. NaN wins.
    Max,
    /// On all but complex types. NaN wins.
    Min,
    /// The position (`i64`, row-major over the folded axes) of the first NaN, or else of the first maximum.
    ArgMax,
    /// The position of the first NaN, or else of the first minimum.
    ArgMin,
}

impl Fold {
    /// Whether an [`Instruction::Fold`](super::Instruction::Fold) can do this to values of `dtype`.
    pub(crate) fn is_a_step_for(self, dtype: DType) -> bool {
        match self {
            Self::Sum => !dtype.is_complex() && dtype == dtype.sum(),
            Self::Max | Self::Min => !dtype.is_complex(),
            Self::Product | Self::ArgMax | Self::ArgMin => false,
        }
    }
}
