//! DLPack from another library's side: the C structures are declared anew here, as a foreign producer has them.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::{NonNull, null};
use std::sync::Arc;

use ndkeel::{Array, Complex32, DType, DynArray, Element, ErrorKind, Result, dlpack, s};

use crate::{cpu, matrix, vector};

#[repr(C)]
struct Managed {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    data: *const f32,
    device: [i32; 2],
    rank: i32,
    dtype: [u8; 4],
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// Shape `[2, 3]` over the numbers from 0 on. The count of `values` tells whether it has been deleted.
fn foreign(values: &Arc<Vec<f32>>, change: impl FnOnce(&mut Managed)) -> dlpack::Tensor {
    unsafe extern "C" fn delete(tensor: *mut Managed) {
        // SAFETY: both are the ones leaked below.
        drop(unsafe { Arc::from_raw(Box::from_raw(tensor).context.cast::<Vec<f32>>()) });
    }
    let mut tensor = Box::new(Managed {
        version: [1, 2],
        context: Arc::into_raw(values.clone()).cast_mut().cast(),
        deleter: Some(delete),
        flags: 0,
        data: values.as_ptr(),
        device: [1, 0],
        rank: 2,
        dtype: [2, 32, 1, 0],
        shape: const { &[2, 3] }.as_ptr(),
        strides: null(),
        byte_offset: 0,
    });
    change(&mut tensor);
    // SAFETY: those that describe their memory wrongly are refused before it is read.
    unsafe { dlpack::Tensor::from_raw(NonNull::from(Box::leak(tensor)).cast()) }
}

fn numbers() -> Arc<Vec<f32>> {
    Arc::new((0..12u8).map(f32::from).collect())
}

#[test]
fn any_strides_are_borrowed_and_deleted_with_the_last_view() -> Result<()> {
    let layouts: [(&[i64; 2], u64, [f32; 6]); 4] = [
        (&[1, 2], 4, [1.0, 3.0, 5.0, 2.0, 4.0, 6.0]),
        (&[-6, 2], 28, [7.0, 9.0, 11.0, 1.0, 3.0, 5.0]),
        (&[0, -1], 8, [2.0, 1.0, 0.0, 2.0, 1.0, 0.0]),
        (&[1, 1], 0, [0.0, 1.0, 2.0, 1.0, 2.0, 3.0]),
    ];
    let values = numbers();
    for (strides, byte_offset, expected) in layouts {
        let tensor = foreign(&values, |it| (it.strides, it.byte_offset) = (strides.as_ptr(), byte_offset));
        let array = Array::<f32>::from_dlpack(&cpu(), tensor, None)?;
        assert_eq!((array.to_vec()?, array.device().memory().in_use), (expected.into(), 0));
        assert_eq!(array.as_ptr()?.addr() as u64, values.as_ptr().addr() as u64 + byte_offset);
        let row = array.slice(s![1])?;
        drop(array);
        assert_eq!((row.to_vec()?, Arc::strong_count(&values)), (expected[3..].into(), 2));
        drop(row);
        assert_eq!(Arc::strong_count(&values), 1);
    }
    Ok(())
}

#[test]
fn borrowed_memory_is_never_written() -> Result<()> {
    let values = numbers();
    let borrow = || Array::<f32>::from_dlpack(&cpu(), foreign(&values, |_| {}), None);
    borrow()?.update(|x| x + 1.0)?;
    borrow()?.assign_slice(s![0], 9.0f32)?;
    assert_ne!(borrow()?.as_mut_ptr()?.cast_const(), values.as_ptr());
    assert_eq!(values, numbers());
    Ok(())
}

#[test]
fn a_tensor_that_cannot_be_used_is_refused_and_deleted() {
    use ErrorKind::*;
    type Change = fn(&mut Managed);
    let faults: [(Change, ErrorKind); 15] = [
        (|it| it.version = [2, 0], Unsupported),
        (|it| it.dtype = [0, 32, 1, 0], DType),
        (|it| it.dtype = [2, 8, 1, 0], DType),
        (|it| it.dtype = [2, 32, 4, 0], DType),
        (|it| it.device = [2, 0], DeviceMismatch),
        (|it| it.rank = -1, InvalidArgument),
        (|it| it.rank = 33, Shape),
        (|it| it.shape = null(), InvalidArgument),
        (|it| it.shape = const { &[2, -3] }.as_ptr(), InvalidArgument),
        (|it| it.shape = const { &[1 << 40, 1 << 40] }.as_ptr(), SizeOverflow),
        (|it| it.strides = const { &[i64::MIN, i64::MAX] }.as_ptr(), SizeOverflow),
        (|it| it.strides = const { &[-1 << 58, 1] }.as_ptr(), InvalidArgument),
        (|it| it.byte_offset = 2, InvalidArgument),
        (|it| it.byte_offset = u64::MAX - 3, InvalidArgument),
        (|it| it.data = null(), InvalidArgument),
    ];
    let values = numbers();
    for (number, (change, kind)) in faults.into_iter().enumerate() {
        let error = Array::<f32>::from_dlpack(&cpu(), foreign(&values, change), None).unwrap_err();
        assert_eq!((error.kind(), Arc::strong_count(&values)), (kind, 1), "{number}: {error}");
    }
}

#[test]
fn empty_tensors_and_those_without_axes_need_no_pointers() -> Result<()> {
    let values = numbers();
    let empty = foreign(&values, |it| (it.shape, it.data) = (const { &[4, 0] }.as_ptr(), null()));
    assert_eq!(Array::<f32>::from_dlpack(&cpu(), empty, None)?.shape(), [4, 0]);
    let single = foreign(&values, |it| (it.rank, it.shape, it.byte_offset) = (0, null(), 20));
    assert_eq!(Array::<f32>::from_dlpack(&cpu(), single, None)?.item()?, 5.0);
    Ok(())
}

/// As its receiver sees it: flags, type, shape, strides and address.
fn receive(tensor: dlpack::Tensor) -> (u64, [u8; 4], [i64; 2], [i64; 2], usize) {
    let pointer = tensor.into_raw().cast::<Managed>().as_ptr();
    // SAFETY: it is a tensor with two axes, which is read and then deleted once.
    unsafe {
        let it = &*pointer;
        assert_eq!((it.version[0], it.device, it.rank, it.byte_offset), (1, [1, 0], 2, 0));
        let seen = (it.flags, it.dtype, it.shape.cast::<[i64; 2]>().read(), *it.strides.cast(), it.data.addr());
        it.deleter.unwrap()(pointer);
        seen
    }
}

#[test]
fn only_unshared_memory_is_lent_for_writing() -> Result<()> {
    let dev = cpu();
    let a = matrix(&dev, &[[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]]).matrix_transpose()?;
    let (address, float) = (a.as_ptr()?.addr(), [2, 32, 1, 0]);
    assert_eq!(receive(a.to_dlpack(None)?), (1, float, [3, 2], [1, 3], address));
    let (flags, .., copy) = receive(a.clone().into_dlpack(None)?);
    assert!(flags == 0 && copy != address);
    assert_eq!(receive(a.into_dlpack(None)?), (0, float, [3, 2], [1, 3], address));
    assert_eq!(dev.memory().in_use, 0);
    Ok(())
}

#[test]
fn a_receiver_that_ignores_the_read_only_flag_reaches_no_other_array() -> Result<()> {
    fn overwrite_first(array: &Array<f32>) -> Result<()> {
        let pointer = array.to_dlpack(None)?.into_raw().cast::<Managed>().as_ptr();
        // SAFETY: the tensor has an element, and is deleted once.
        unsafe {
            (*pointer).data.cast_mut().write(-1.0);
            (*pointer).deleter.unwrap()(pointer);
        }
        Ok(())
    }
    let (dev, values) = (cpu(), numbers());
    let a = matrix(&dev, &[[1.0f32, 2.0], [3.0, 4.0]]);
    for view in [a.clone(), a.slice(s![1..])?, a.flip(0)?, a.broadcast_to(&[3, 2, 2])?] {
        overwrite_first(&view)?;
    }
    assert_eq!(a.to_vec()?, [1.0, 2.0, 3.0, 4.0]);
    overwrite_first(&Array::from_dlpack(&dev, foreign(&values, |_| {}), None)?)?;
    assert_eq!(values, numbers());
    // The copy of a broadcast row is one row.
    let (_, _, shape, strides, _) = receive(a.slice(s![0])?.broadcast_to(&[1 << 40, 2])?.to_dlpack(None)?);
    assert_eq!((shape, strides), ([1 << 40, 2], [0, 1]));
    Ok(())
}

#[test]
fn types_have_their_standard_codes() -> Result<()> {
    fn code<T: Element>() -> Result<[u8; 4]> {
        Ok(receive(Array::<T>::zeros(&cpu(), &[1, 1])?.into_dlpack(None)?).1)
    }
    let codes = [code::<bool>()?, code::<u8>()?, code::<i64>()?, code::<f64>()?, code::<Complex32>()?];
    assert_eq!(codes, [[6, 8, 1, 0], [1, 8, 1, 0], [0, 64, 1, 0], [2, 64, 1, 0], [5, 64, 1, 0]]);
    let codes = [code::<i8>()?, code::<u16>()?, code::<ndkeel::f16>()?, code::<ndkeel::bf16>()?];
    assert_eq!(codes, [[0, 8, 1, 0], [1, 16, 1, 0], [2, 16, 1, 0], [4, 16, 1, 0]]);
    Ok(())
}

#[test]
fn the_unversioned_structure_goes_both_ways() -> Result<()> {
    let dev = cpu();
    let pointer = vector(&dev, &[1u32, 2, 3]).into_dlpack(None)?.into_raw_unversioned()?;
    // SAFETY: it was just made.
    let tensor = unsafe { dlpack::Tensor::from_raw_unversioned(pointer) };
    assert_eq!(tensor.dtype(), Some(DType::U32));
    assert_eq!(Array::<u32>::from_dlpack(&dev, tensor, None)?.to_vec()?, [1, 2, 3]);
    assert_eq!(dev.memory().in_use, 0);
    Ok(())
}

#[test]
fn an_untyped_array_of_each_dtype_goes_both_ways_without_a_copy() -> Result<()> {
    let dev = cpu();
    for &dtype in DType::ALL {
        let array = matrix(&dev, &[[0, 1, 2], [3, 4, 5]]).as_dyn().cast(dtype).eval()?.matrix_transpose()?;
        let (address, text) = (array.as_ptr()?, format!("{array:?}"));
        let check = |tensor| {
            let back = DynArray::from_dlpack(&dev, tensor, None)?;
            assert_eq!((back.as_ptr()?, back.strides(), back.is_contiguous()), (address, &[1, 3][..], false));
            assert_eq!(format!("{back:?}"), text);
            Result::<()>::Ok(())
        };
        check(array.to_dlpack(None)?)?;
        check(array.into_dlpack(None)?)?;
    }
    assert_eq!(dev.memory().in_use, 0);
    Ok(())
}

#[test]
fn an_untyped_import_refuses_a_dtype_that_ndkeel_lacks() {
    let values = numbers();
    let error = DynArray::from_dlpack(&cpu(), foreign(&values, |it| it.dtype = [0, 128, 1, 0]), None).unwrap_err();
    assert_eq!((error.kind(), Arc::strong_count(&values)), (ErrorKind::DType, 1));
}

#[test]
fn an_untyped_pointer_for_writing_is_dense_and_unshared() -> Result<()> {
    let original = matrix(&cpu(), &[[1u32, 2], [3, 4]]);
    let mut array = original.matrix_transpose()?.into_dyn();
    // SAFETY: on the CPU the pointer is the host's, and the array has four `u32`.
    unsafe { array.as_mut_ptr()?.cast::<u32>().add(1).write(9) };
    assert_eq!((array.is_contiguous(), array.to_vec::<u32>()?), (true, vec![1, 9, 2, 4]));
    assert_eq!(original.to_vec()?, [1, 2, 3, 4]);
    Ok(())
}
