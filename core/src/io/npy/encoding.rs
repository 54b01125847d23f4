//! How a file stores its elements, and how they are decoded to a [`DType`].

use half::f16;

use crate::base::{DType, DTypeKind, Result, fail};

/// A type that files have and ndkeel lacks, whose every value a wider dtype holds.
struct NarrowType {
    npy_code: &'static str,
    name: &'static str,
    size: usize,
    widens_to: DType,
    widen: fn(&mut [u8]),
}

/// A type's row here goes once the table of dtypes has it.
const NARROW_TYPES: &[NarrowType] = &[
    NarrowType {
        npy_code: "i1",
        name: "i8",
        size: 1,
        widens_to: DType::I32,
        widen: |bytes| widen(bytes, |x| i32::from(i8::from_le_bytes(x)).to_le_bytes()),
    },
    NarrowType {
        npy_code: "i2",
        name: "i16",
        size: 2,
        widens_to: DType::I32,
        widen: |bytes| widen(bytes, |x| i32::from(i16::from_le_bytes(x)).to_le_bytes()),
    },
    NarrowType {
        npy_code: "u2",
        name: "u16",
        size: 2,
        widens_to: DType::U32,
        widen: |bytes| widen(bytes, |x| u32::from(u16::from_le_bytes(x)).to_le_bytes()),
    },
    NarrowType {
        npy_code: "f2",
        name: "f16",
        size: 2,
        widens_to: DType::F32,
        widen: |bytes| widen(bytes, |x| f16::from_le_bytes(x).to_f32().to_le_bytes()),
    },
];

/// The type and byte order of a file's elements.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    /// The dtype that [`decode`](Self::decode) gives.
    pub decoded: DType,
    /// The stored type, if it is not `decoded` itself.
    narrow: Option<&'static NarrowType>,
    big_endian: bool,
}

impl Encoding {
    /// Parses a descriptor such as `<f8`.
    pub fn parse(descriptor: &str) -> Result<Self> {
        let code = descriptor.strip_prefix(['<', '>', '=', '|']).unwrap_or(descriptor);
        let big_endian = descriptor.starts_with('>');
        if let Some(&decoded) = DType::ALL.iter().find(|dtype| dtype.npy_code() == code) {
            return Ok(Self { decoded, narrow: None, big_endian });
        }
        if let Some(narrow) = NARROW_TYPES.iter().find(|narrow| narrow.npy_code == code) {
            return Ok(Self { decoded: narrow.widens_to, narrow: Some(narrow), big_endian });
        }
        if matches!(code, "O" | "O4" | "O8") {
            fail!(DType, "it holds pickled Python objects; save a numeric array instead");
        }
        fail!(DType, "its dtype {descriptor:?} is not supported; convert it with NumPy's `astype`")
    }

    /// The descriptor of `dtype` as it lies in memory.
    pub fn descriptor(dtype: DType) -> String {
        format!("{}{}", if dtype.size() == 1 { '|' } else { '<' }, dtype.npy_code())
    }

    pub fn is_widened(self) -> bool {
        self.narrow.is_some()
    }

    /// The Rust name of the stored type.
    pub fn name(self) -> &'static str {
        self.narrow.map_or(self.decoded.name(), |narrow| narrow.name)
    }

    /// Bytes per element in the file.
    pub fn size(self) -> usize {
        self.narrow.map_or(self.decoded.size(), |narrow| narrow.size)
    }

    /// Decodes in place. The file's elements lie at the start of `bytes`, and the decoded ones will fill it.
    pub fn decode(self, bytes: &mut [u8]) {
        if self.big_endian {
            let (parts, count) = (if self.decoded.is_complex() { 2 } else { 1 }, bytes.len() / self.decoded.size());
            bytes[..count * self.size()].chunks_exact_mut(self.size() / parts).for_each(<[u8]>::reverse);
        }
        if let Some(narrow) = self.narrow {
            (narrow.widen)(bytes);
        }
        if self.decoded.kind() == DTypeKind::Bool {
            // NumPy takes any byte but 0 for true, and kernels rely on 0 and 1.
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
    }
}

/// Widens elements of `N` bytes to 4 bytes, in place. Each round converts the later half of those that are left, whose
/// results land behind all that is still to be read.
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
