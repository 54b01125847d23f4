//! How a file stores its elements, and how they become one of our types.

use half::f16;

use crate::base::{DType, Result, fail};

/// The type of a file's elements: one of ours, or a narrow one that widens to one of ours exactly.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stored {
    Ours(DType),
    I8,
    I16,
    U16,
    F16,
}

#[derive(Clone, Copy)]
pub(super) struct Encoding {
    stored: Stored,
    big_endian: bool,
}

impl Encoding {
    /// Reads a descriptor such as `<f8`.
    pub fn parse(descriptor: &str) -> Result<Self> {
        let code = descriptor.strip_prefix(['<', '>', '=', '|']).unwrap_or(descriptor);
        let stored = match code {
            "i1" => Stored::I8,
            "i2" => Stored::I16,
            "u2" => Stored::U16,
            "f2" => Stored::F16,
            "O" | "O4" | "O8" => fail!(DType, "it holds pickled Python objects; save a numeric array instead"),
            _ => match DType::ALL.iter().find(|dtype| dtype.npy_code() == code) {
                Some(&dtype) => Stored::Ours(dtype),
                None => fail!(DType, "its dtype {descriptor:?} is not supported; convert it with NumPy's `astype`"),
            },
        };
        Ok(Self { stored, big_endian: descriptor.starts_with('>') })
    }

    /// The descriptor of `dtype` as it lies in memory.
    pub fn descriptor(dtype: DType) -> String {
        format!("{}{}", if dtype.size() == 1 { '|' } else { '<' }, dtype.npy_code())
    }

    pub fn is(self, dtype: DType) -> bool {
        self.stored == Stored::Ours(dtype)
    }

    pub fn name(self) -> String {
        match self.stored {
            Stored::Ours(dtype) => dtype.to_string(),
            Stored::I8 => "i8".into(),
            Stored::I16 => "i16".into(),
            Stored::U16 => "u16".into(),
            Stored::F16 => "f16".into(),
        }
    }

    /// Bytes per element in the file.
    pub fn size(self) -> usize {
        match self.stored {
            Stored::Ours(dtype) => dtype.size(),
            Stored::I8 => 1,
            Stored::I16 | Stored::U16 | Stored::F16 => 2,
        }
    }

    /// The type that [`decode`](Self::decode) gives.
    pub fn decoded(self) -> DType {
        match self.stored {
            Stored::Ours(dtype) => dtype,
            Stored::I8 | Stored::I16 => DType::I32,
            Stored::U16 => DType::U32,
            Stored::F16 => DType::F32,
        }
    }

    /// Turns elements from the file into what a device expects. They lie at the start of `bytes`, and will fill it.
    pub fn decode(self, bytes: &mut [u8]) {
        if self.big_endian {
            let (parts, count) = (if self.decoded().is_complex() { 2 } else { 1 }, bytes.len() / self.decoded().size());
            bytes[..count * self.size()].chunks_exact_mut(self.size() / parts).for_each(<[u8]>::reverse);
        }
        match self.stored {
            // NumPy takes any other byte for true as well, but kernels rely on 0 and 1.
            Stored::Ours(DType::Bool) => bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0)),
            Stored::Ours(_) => {}
            Stored::I8 => widen(bytes, |x| i32::from(i8::from_le_bytes(x)).to_le_bytes()),
            Stored::I16 => widen(bytes, |x| i32::from(i16::from_le_bytes(x)).to_le_bytes()),
            Stored::U16 => widen(bytes, |x| u32::from(u16::from_le_bytes(x)).to_le_bytes()),
            Stored::F16 => widen(bytes, |x| f16::from_le_bytes(x).to_f32().to_le_bytes()),
        }
    }
}

/// Converts the later half of what is left, again and again: its results land behind all that is still to be read.
fn widen<const N: usize>(bytes: &mut [u8], convert: impl Fn([u8; N]) -> [u8; 4]) {
    let mut left = bytes.len() / 4;
    while left > 1 {
        let half = left.div_ceil(2);
        let (narrow, wide) = bytes[..4 * left].split_at_mut(4 * half);
        wide.as_chunks_mut().0.iter_mut().zip(&narrow.as_chunks().0[half..]).for_each(|(to, &x)| *to = convert(x));
        left = half;
    }
    if let Some(&first) = bytes.first_chunk() {
        bytes[..4].copy_from_slice(&convert(first));
    }
}
