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
fn load_as_rounds_as_cast_does() {
    let floats = [-1.9, 2147483647.9, -2147483648.9].map(f64::to_le_bytes).concat();
    assert_eq!(converted::<i32>("<f8", 3, &floats), [-1, i32::MAX, i32::MIN]);
    assert_eq!(converted::<u8>("<f4", 2, &[-0.9, 255.9].map(f32::to_le_bytes).concat()), [0, 255]);
    assert_eq!(converted::<i64>("<f8", 1, &(i64::MIN as f64).to_le_bytes()), [i64::MIN]);
    assert_eq!(converted::<f32>("<u8", 1, &u64::MAX.to_le_bytes()), [u64::MAX as f32]);
    let doubles = [0.1, f64::NEG_INFINITY, 1e-300, f64::from(f32::MAX).next_up()].map(f64::to_be_bytes).concat();
    assert_eq!(converted::<f32>(">f8", 4, &doubles), [0.1, f32::NEG_INFINITY, 0.0, f32::MAX]);
    assert_eq!(converted::<Complex32>(">f8", 1, &doubles), [Complex32::new(0.1, 0.0)]);
    assert_eq!(converted::<Complex32>(">c16", 1, &doubles), [Complex32::new(0.1, f32::NEG_INFINITY)]);
    let past_a_tie = 1.0 + 0.5f64.powi(11) + f64::EPSILON;
    assert_eq!(converted::<ndkeel_core::f16>("<f8", 1, &past_a_tie.to_le_bytes())[0].to_bits(), 0x3c01);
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

#[test]
fn narrow_types_widen_at_every_length() {
    for len in 0..20u8 {
        let bytes: Vec<u8> = (0..2 * len).collect();
        assert!(converted::<u8>("|i1", len.into(), &bytes).into_iter().eq(0..len));
        let pairs = (0..len.into()).map(|index: u32| 2 * index * 256 + 2 * index + 1);
        assert!(converted::<u32>(">u2", len.into(), &bytes).into_iter().eq(pairs));
    }
}

/// The file holds a zero, and then the element in `data`.
#[track_caller]
fn assert_refused<T: Element>(descriptor: &str, data: &[u8], value: &str) {
    let file = npy_file(descriptor, "(2,)", &[&vec![0; data.len()], data].concat());
    let error = npy::load_as::<T>(&cpu(), file).unwrap_err();
    let wanted = format!("the value {value} at index [1] does not fit {}", T::DTYPE);
    assert!(error.kind() == ErrorKind::DType && error.to_string().contains(&wanted), "{error}");
}

#[test]
fn a_value_that_does_not_fit_is_named() {
    assert_refused::<i32>("<i8", &1_700_000_000_000i64.to_le_bytes(), "1700000000000");
    assert_refused::<i32>(">i8", &(-2_147_483_649i64).to_be_bytes(), "-2147483649");
    assert_refused::<i32>("<u4", &(1u32 << 31).to_le_bytes(), "2147483648");
    assert_refused::<u32>("<u8", &(1u64 << 32).to_le_bytes(), "4294967296");
    assert_refused::<i64>("<u8", &(1u64 << 63).to_le_bytes(), "9223372036854775808");
    assert_refused::<u64>("<i8", &(-1i64).to_le_bytes(), "-1");
    assert_refused::<u64>("|i1", &[0xff], "-1");
    assert_refused::<ndkeel_core::f16>("<f8", &65520f64.to_le_bytes(), "65520.0");
    assert_refused::<i8>("<f2", &0x5800u16.to_le_bytes(), "128.0");
    assert_refused::<u8>("<u2", &256u16.to_le_bytes(), "256");
    assert_refused::<u8>("<f2", &0x7c00u16.to_le_bytes(), "inf");
    assert_refused::<u32>("<f4", &(-1f32).to_le_bytes(), "-1.0");
    assert_refused::<i32>("<f4", &2147483648f32.to_le_bytes(), "2147483600.0");
    assert_refused::<i32>("<f8", &f64::NAN.to_le_bytes(), "NaN");
    assert_refused::<i64>("<f8", &(i64::MAX as f64).to_le_bytes(), "9.223372036854776e18");
    assert_refused::<f32>("<f8", &(-1e39f64).to_le_bytes(), "-1e39");
    // The least double that rounds to infinity, and the one before it.
    let overflow = f64::from(f32::MAX) + 2f64.powi(103);
    assert_refused::<f32>("<f8", &overflow.to_le_bytes(), "3.4028235677973366e38");
    assert_eq!(converted::<f32>("<f8", 1, &overflow.next_down().to_le_bytes()), [f32::MAX]);
    assert_refused::<Complex32>("<f8", &1e39f64.to_le_bytes(), "1e39");
    assert_refused::<Complex32>("<c16", &[1.0, 1e300].map(f64::to_le_bytes).concat(), "1e300");
}

#[test]
fn the_index_of_a_refused_value_follows_the_order_of_the_file() {
    for (order, index) in [("False", "[0, 2]"), ("True", "[0, 1]")] {
        let text = dictionary("|i1", "(2, 3)").replace("False", order);
        let error = npy::load_as::<u8>(&cpu(), file_of(&npy_bytes(1, &text, &[0, 0, 0xff, 0, 0, 0]))).unwrap_err();
        assert!(error.to_string().contains(index), "{error}");
    }
}
