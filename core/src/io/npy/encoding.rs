//! How a file stores its elements, and how they are decoded to a [`DType`].

use crate::base::{DType, DTypeKind, Result, fail};

/// The type and byte order of a file's elements.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    pub dtype: DType,
    big_endian: bool,
}

impl Encoding {
    /// Parses a descriptor such as `<f8`.
    pub fn parse(descriptor: &str) -> Result<Self> {
        let code = descriptor.strip_prefix(['<', '>', '=', '|']).unwrap_or(descriptor);
        if let Some(&dtype) = DType::ALL.iter().find(|dtype| dtype.npy_code() == Some(code)) {
            return Ok(Self { dtype, big_endian: descriptor.starts_with('>') });
        }
        match code {
            "O" | "O4" | "O8" => fail!(DType, "it holds pickled Python objects; save a numeric array instead"),
            "V2" => fail!(DType, "it holds pairs of bytes of no type; save bfloat16 as `uint16`, and `bitcast` that"),
            _ => fail!(DType, "its dtype {descriptor:?} is not supported; convert it with NumPy's `astype`"),
        }
    }

    /// The descriptor of `dtype` as it lies in memory.
    pub fn descriptor(dtype: DType) -> Result<String> {
        let Some(code) = dtype.npy_code() else {
            fail!(DType, "NumPy has no {dtype}; `cast` it to f32, which is exact, or `bitcast` it to u16");
        };
        Ok(format!("{}{code}", if dtype.size() == 1 { '|' } else { '<' }))
    }

    /// Decodes a file's elements in place.
    pub fn decode(self, bytes: &mut [u8]) {
        if self.big_endian {
            bytes.chunks_exact_mut(self.dtype.real().size()).for_each(<[u8]>::reverse);
        }
        if self.dtype.kind() == DTypeKind::Bool {
            // NumPy takes any byte but 0 for true, and kernels rely on 0 and 1.
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
    }
}
