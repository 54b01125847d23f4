//! The C structures of DLPack 1.

use std::ffi::c_void;

use crate::DType;

pub const VERSION: [u32; 2] = [1, 0];
pub const READ_ONLY: u64 = 1;

/// `DLTensor`. Strides count elements, and may be null for a dense, row-major tensor.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Description {
    pub data: *mut c_void,
    pub device_type: i32,
    pub device_id: i32,
    pub rank: i32,
    pub dtype: DataType,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

/// `DLDataType`
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

impl From<DType> for DataType {
    fn from(dtype: DType) -> Self {
        let (code, bits) = match dtype {
            DType::I32 => (0, 32),
            DType::I64 => (0, 64),
            DType::U8 => (1, 8),
            DType::U32 => (1, 32),
            DType::U64 => (1, 64),
            DType::F32 => (2, 32),
            DType::F64 => (2, 64),
            DType::Complex32 => (5, 64),
            DType::Complex64 => (5, 128),
            DType::Bool => (6, 8),
        };
        Self { code, bits, lanes: 1 }
    }
}

/// `DLManagedTensorVersioned`. Later major versions keep only the first three fields.
#[repr(C)]
pub struct Versioned {
    pub version: [u32; 2],
    pub context: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub flags: u64,
    pub description: Description,
}

/// `DLManagedTensor`
#[repr(C)]
pub struct Unversioned {
    pub description: Description,
    pub context: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}
