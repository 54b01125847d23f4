//! One element, with its type as a run-time value.

use num_traits::AsPrimitive;

use crate::DType;
use crate::dtype::{dtype_table, rust_type};

/// One element of any type, as it lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    dtype: DType,
    bytes: [u8; 16],
}

impl Scalar {
    pub(crate) fn from_bytes(dtype: DType, value: &[u8]) -> Self {
        let mut bytes = [0; 16];
        bytes[..value.len()].copy_from_slice(value);
        Self { dtype, bytes }
    }

    /// `value` converted to `dtype`: rounded for floats, truncated and saturated for integers.
    pub(crate) fn from_f64(dtype: DType, value: f64) -> Self {
        macro_rules! convert {
            (Bool $part:ident) => {
                [u8::from(value != 0.0)]
            };
            ($kind:ident $part:ident) => {
                AsPrimitive::<rust_type::$part>::as_(value).to_le_bytes()
            };
            ($($variant:ident $rust:tt $kind:ident $sum:ident $part:ident $npy:tt $dlpack:tt;)*) => {
                match dtype {
                    $(DType::$variant => Self::from_bytes(dtype, &convert!($kind $part)),)*
                }
            };
        }
        dtype_table!(convert)
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The value's [`DType::size`] bytes, little-endian.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.dtype.size()]
    }
}
