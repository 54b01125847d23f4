//! The C structures of DLPack 1.

use std::ffi::c_void;

use crate::base::DType;

pub const VERSION: [u32; 2] = [1, 0];
pub const READ_ONLY: u64 = 1;

/// Strides count elements, and may be null for a dense, row-major tensor.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct DLTensor {
    pub data: *mut c_void,
    pub device_type: i32,
    pub device_id: i32,
    pub rank: i32,
    pub dtype: DLDataType,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLDataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

impl From<DType> for DLDataType {
    fn from(dtype: DType) -> Self {
        Self { code: dtype.dlpack_code(), bits: num_traits::AsPrimitive::as_(8 * dtype.size()), lanes: 1 }
    }
}

/// Later major versions of DLPack keep only the first three fields.
#[repr(C)]
pub struct DLManagedTensorVersioned {
    pub version: [u32; 2],
    pub context: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub flags: u64,
    pub description: DLTensor,
}

/// The structure of DLPack 0.x.
#[repr(C)]
pub struct DLManagedTensor {
    pub description: DLTensor,
    pub context: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}
