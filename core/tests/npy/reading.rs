//! Well-formed files, in every variant that NumPy writes.

use ndkeel_core::{Complex32, Complex64, Element, ErrorKind, npy};

use crate::{cpu, dictionary, file_of, npy_bytes, npy_file};

fn converted<T: Element>(descriptor: &str, count: usize, data: &[u8]) -> Vec<T> {
    npy::load_as::<T>(&cpu(), npy_file(descriptor, &format!("({count},)"), data)).unwrap().to_vec().unwrap()
}

#[test]
fn all_three_versions_load() {
    for version in 1..=3 {
        let file = file_of(&npy_bytes(version, &dictionary("|u1", "(2, 3)"), &[1, 2, 3, 4, 5, 6]));
        let array = npy::load::<u8>(&cpu(), file).unwrap();
        assert_eq!((array.shape(), array.to_vec().unwrap()), (&[2, 3][..], vec![1, 2, 3, 4, 5, 6]));
    }
}

#[test]
fn headers_of_other_writers_load() {
    let padded = dictionary("|u1", "(1, 2)") + &" ".repeat(1_000_000);
    let python_2 = dictionary("|u1", "(1L, 2L)");
    for text in [r#"{"shape":(1,2),"fortran_order":False,"descr":"u1"}"#, &python_2, &padded] {
        let array = npy::load::<u8>(&cpu(), file_of(&npy_bytes(2, text, &[7, 8]))).unwrap();
        assert_eq!((array.shape(), array.to_vec().unwrap()), (&[1, 2][..], vec![7, 8]));
    }
}

#[test]
fn fortran_order_has_the_first_axis_fastest() {
    let text = dictionary("|u1", "(2, 3, 2)").replace("False", "True");
    let file = file_of(&npy_bytes(1, &text, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]));
    let array = npy::load_as::<i32>(&cpu(), file).unwrap();
    assert_eq!(array.shape(), [2, 3, 2]);
    assert_eq!(array.to_vec().unwrap(), [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11]);
}

#[test]
fn big_endian_swaps_each_part_of_a_complex_number() {
    let data = [1.5f32, -2.25].map(f32::to_be_bytes).concat();
    let dev = cpu();
    assert_eq!(npy::load::<f32>(&dev, npy_file(">f4", "(2,)", &data)).unwrap().to_vec().unwrap(), [1.5, -2.25]);
    let complex = npy::load::<Complex32>(&dev, npy_file(">c8", "(1,)", &data)).unwrap();
    assert_eq!(complex.item().unwrap(), Complex32::new(1.5, -2.25));
}

#[test]
fn arrays_without_axes_or_elements_load() {
    let scalar = npy::load::<f64>(&cpu(), npy_file("<f8", "()", &2.5f64.to_le_bytes())).unwrap();
    assert_eq!((scalar.ndim(), scalar.item().unwrap()), (0, 2.5));
    assert_eq!(npy::load_as::<f32>(&cpu(), npy_file("<i2", "(3, 0, 2)", &[])).unwrap().shape(), [3, 0, 2]);
}

#[test]
fn any_nonzero_byte_is_true() {
    let flags = npy::load::<bool>(&cpu(), npy_file("|b1", "(4,)", &[0, 1, 2, 255])).unwrap();
    assert_eq!(flags.sum(..).unwrap().item().unwrap(), 3);
    assert_eq!((!flags).eval().unwrap().to_vec().unwrap(), [true, false, false, false]);
}

#[test]
fn load_as_converts_narrow_types_exactly() {
    assert_eq!(converted::<f64>("|i1", 2, &[0x80, 0x7f]), [-128.0, 127.0]);
    assert_eq!(converted::<i64>(">i2", 2, &[0x80, 0x00, 0x01, 0x02]), [-32768, 258]);
    assert_eq!(converted::<u32>("<u2", 2, &[0xff, 0xff, 0x01, 0x02]), [65535, 513]);
    let halves = [0x3c00u16, 0xfbff, 0x0001, 0x7c00].map(u16::to_le_bytes).concat();
    assert_eq!(converted::<f64>("<f2", 4, &halves), [1.0, -65504.0, 0.5f64.powi(24), f64::INFINITY]);
}

#[test]
fn load_as_converts_as_cast_does() {
    let floats = [-1.9, 1e30, f64::NAN].map(f64::to_le_bytes).concat();
    assert_eq!(converted::<i32>("<f8", 3, &floats), [-1, i32::MAX, 0]);
    let doubles = [0.1, -1e300].map(f64::to_be_bytes).concat();
    assert_eq!(converted::<f32>(">f8", 2, &doubles), [0.1, f32::NEG_INFINITY]);
    assert_eq!(converted::<Complex32>(">f8", 1, &doubles), [Complex32::new(0.1, 0.0)]);
    assert_eq!(converted::<Complex32>(">c16", 1, &doubles), [Complex32::new(0.1, f32::NEG_INFINITY)]);
    assert_eq!(converted::<bool>("|u1", 2, &[0, 9]), [false, true]);
    assert_eq!(converted::<Complex64>("|u1", 1, &[9]), [Complex64::new(9.0, 0.0)]);
    let parts = [1f32, 2.0].map(f32::to_le_bytes).concat();
    assert_eq!(converted::<Complex64>("<c8", 1, &parts), [Complex64::new(1.0, 2.0)]);
}

#[test]
fn a_conversion_of_many_chunks_never_holds_a_second_copy() {
    let (dev, len) = (cpu(), 20_000_003);
    let values = || (0..=u16::MAX - 14).cycle().take(len);
    let file = npy_file(">u2", &format!("({len},)"), &values().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    dev.set_memory_budget(len as u64 * 6).unwrap();
    let loaded = npy::load_as::<f32>(&dev, file).unwrap().to_vec().unwrap();
    assert!(loaded.into_iter().eq(values().map(f32::from)));
}

#[test]
fn another_type_is_refused_with_advice() {
    let error = npy::load::<i32>(&cpu(), npy_file("<i2", "()", &[0; 2])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DType);
    assert!(error.to_string().contains("holds i16, not i32; `load_as::<i32>`"), "{error}");
    assert_eq!(npy::load_as::<f64>(&cpu(), npy_file("<c8", "()", &[0; 8])).unwrap_err().kind(), ErrorKind::DType);
}
