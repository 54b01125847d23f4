//! Arrays whose element type is known only at run time.

mod algebra;

use ndkeel::DType::{self, Complex32, F32, F64, I32, U8, U32};
use ndkeel::{
    Array, Complex64, Device, DynArray, DynBins, DynExpr, Element, ErrorKind, Order, Padding, Result, Scalar, Side,
    random, s,
};

use crate::{cpu, vector};

fn untyped<T: Element>(dev: &Device, values: &[T]) -> DynArray {
    vector(dev, values).into_dyn()
}

#[track_caller]
fn assert_holds<T: Element>(found: impl Into<DynExpr>, expected: &[T]) {
    assert_eq!(found.into().eval().unwrap().to_vec::<T>().unwrap(), expected);
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>) {
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::DType);
}

fn binary(name: &str, a: &DynArray, b: &DynExpr) -> Result<DynArray> {
    let expr = match name {
        "add" => a + b,
        "subtract" => a - b,
        "multiply" => a * b,
        "divide" => a / b,
        "remainder" => a % b,
        "floor_divide" => a.floor_divide(b),
        "power" => a.pow(b),
        "bitwise_and" => a & b,
        "left_shift" => a << b,
        "equal" => a.equal(b),
        "less" => a.less(b),
        "maximum" => a.maximum(b),
        "arctan2" => a.atan2(b),
        "where" => a.not_equal(false).select(a, b),
        _ => panic!("{name} has no test"),
    };
    expr.eval()
}

fn unary(name: &str, a: &DynArray) -> Result<DynArray> {
    match name {
        "negative" => (-a).eval(),
        "invert" => (!a).eval(),
        "abs" => a.abs().eval(),
        "sign" => a.sign().eval(),
        "real" => a.real().eval(),
        "conj" => a.conj().eval(),
        "imag" => a.imag().eval(),
        "square" => a.square().eval(),
        "floor" => a.floor().eval(),
        "isnan" => a.isnan().eval(),
        "sqrt" => a.sqrt().eval(),
        "signbit" => a.signbit().eval(),
        "sum" => a.sum(..),
        "cumsum" => a.cumulative_sum(0),
        "max" => a.max(..),
        "argmax" => a.argmax(..),
        "mean" => a.mean(..),
        "var" => a.var(..),
        "sort" => a.sort(0),
        "median" => a.median(..),
        _ => panic!("{name} has no test"),
    }
}

#[test]
fn result_types_are_numpys() -> Result<()> {
    const CODES: [&str; 14] = ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"];
    let (dev, dtypes) = (cpu(), Vec::from_iter(DType::ALL.iter().copied().filter(|&dtype| dtype != DType::BF16)));
    let arrays: Vec<_> = dtypes.iter().map(|&dtype| DynArray::ones(&dev, &[2], dtype)).collect::<Result<_>>()?;
    let scalars: [Scalar; 4] = [true.into(), 3.into(), 3.0.into(), Complex64::new(0.0, 3.0).into()];
    let operands: Vec<_> = arrays.iter().map(DynExpr::from).chain(scalars.map(DynExpr::from)).collect();
    let code = |outcome: Result<DynArray>| match outcome {
        Ok(array) => CODES[dtypes.iter().position(|&dtype| dtype == array.dtype()).unwrap()],
        Err(error) if error.kind() == ErrorKind::DType => "-",
        Err(error) => panic!("{error:?}"),
    };
    for line in include_str!("dtypes.txt").lines() {
        let [name, first, expected @ ..] = &line.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{line}") };
        let found: Vec<_> = match CODES.iter().position(|code| code == first) {
            Some(place) => operands.iter().map(|b| code(binary(name, &arrays[place], b))).collect(),
            None => arrays.iter().map(|a| code(unary(name, a))).collect(),
        };
        assert_eq!(found, expected, "{name} of {first}");
    }
    Ok(())
}

#[test]
fn values_are_computed_in_the_promoted_type() {
    let dev = cpu();
    let (bytes, signed) = (untyped::<u8>(&dev, &[7, 200]), untyped::<i32>(&dev, &[-2, 100]));
    assert_holds::<i32>(&bytes + &signed, &[5, 300]);
    assert_holds::<u8>(&bytes + 100, &[107, 44]);
    assert_holds::<f64>(&bytes / &signed, &[-3.5, 2.0]);
    assert_holds::<f64>(&bytes / 400, &[0.0175, 0.5]);
    assert_holds::<i32>(bytes.floor_divide(&signed), &[-4, 2]);
    assert_holds::<f64>(1 - 0.5 * &signed, &[2.0, -49.0]);
    assert_holds::<f32>(untyped::<f32>(&dev, &[1.0]) * 0.1, &[0.1]);
    assert_holds::<i64>(untyped::<u32>(&dev, &[u32::MAX]) - vector::<i32>(&dev, &[-1]), &[1 << 32]);
    assert_holds::<f64>(bytes.greater(10).select(1, 0.5), &[0.5, 1.0]);
    assert_holds::<u8>(bytes.clip(10, 100), &[10, 100]);
    assert_holds::<u8>(bytes.clip(-1, 300), &[7, 200]);
    assert_holds::<i32>(signed.clip(0, 1_i64 << 40), &[0, 100]);

    let (p, q) = (untyped(&dev, &[false, true, true]), untyped(&dev, &[false, false, true]));
    assert_holds(&p + &q, &[false, true, true]);
    assert_holds(&p * &q, &[false, false, true]);
}

#[test]
fn integers_compare_exactly_where_no_type_holds_both() {
    let dev = cpu();
    let signed = untyped::<i64>(&dev, &[-1, i64::MAX, i64::MAX, 5]);
    let unsigned = untyped::<u64>(&dev, &[u64::MAX, 1 << 63, (1 << 63) - 2, 5]);
    assert_holds(signed.less(&unsigned), &[true, true, false, false]);
    assert_holds(unsigned.equal(&signed), &[false, false, false, true]);
    assert_holds(signed.greater_equal(u64::MAX), &[false; 4]);
    let bytes = untyped::<u8>(&dev, &[44, 255]);
    assert_holds(bytes.equal(300), &[false, false]);
    assert_holds(bytes.greater(-1), &[true, true]);
    assert_holds(unsigned.isin(&signed).unwrap(), &[false, false, false, true]);
}

#[test]
fn a_scalar_that_does_not_fit_is_refused_at_once() {
    let dev = cpu();
    let bytes = untyped::<u8>(&dev, &[1]);
    let error = (&bytes + 300).dtype().unwrap_err();
    assert!(error.kind() == ErrorKind::DType && error.to_string().contains("u8 cannot hold 300"), "{error:?}");
    assert_refused((&bytes * -1).sum(..));
    assert_refused(DynArray::full(&dev, &[1], 0.5, I32));
    assert_refused(DynArray::full(&dev, &[1], Complex64::I, F64));
    assert_refused(DynArray::arange(&dev, 0, 257, 1, U8));
    assert_refused(bytes.pad(&[(1, 1)], Padding::Constant((-1).into())));
    assert_eq!(DynArray::arange(&dev, 0, 256, 1, U8).unwrap().size(), 256);
}

#[test]
fn conversions_are_checked_and_share_storage() -> Result<()> {
    let dev = cpu();
    let typed = vector::<f32>(&dev, &[1.5]);
    let array = DynArray::from(typed.clone());
    assert_eq!(Array::<f32>::try_from(array.clone())?.as_ptr()?, typed.as_ptr()?);
    assert_eq!((array.item()?, array.item()?.to::<f64>()?), (1.5f32.into(), 1.5));
    assert_refused(array.clone().into_typed::<f64>());
    assert_refused(array.to_vec::<u32>());
    assert_refused((&array + 1).into_typed::<f64>().eval());
    assert_eq!(((&array + 1).into_typed::<f32>() * 2.0).eval()?.to_vec()?, [5.0]);
    assert_holds::<i32>(array.cast(I32), &[1]);
    assert_refused(array.cast(Complex32).cast(F32).eval());
    Ok(())
}

#[test]
fn writes_keep_the_type_and_refuse_a_greater_kind() -> Result<()> {
    let dev = cpu();
    let mut a = DynArray::zeros(&dev, &[3], I32)?;
    a.assign_slice(s![0], untyped::<u8>(&dev, &[7]))?;
    a.put(&untyped::<u8>(&dev, &[2]), 0, untyped::<i64>(&dev, &[9]))?;
    a.scatter_add(&untyped::<i32>(&dev, &[-1, 2]), 0, true)?;
    a.put_masked(a.equal(0), -4)?;
    a.update(|a| a * 2)?;
    assert_refused(a.update(|a| a / 2));
    assert_refused(a.assign_slice(s![..], 0.5));
    assert_refused(a.assign_slice(s![..], 1_i64 << 40));
    assert_refused(a.put_masked(a.clone(), 0));
    assert_holds::<i32>(a, &[14, -8, 22]);
    Ok(())
}

#[test]
fn extremes_by_index_take_real_values() -> Result<()> {
    let dev = cpu();
    let (mut a, indices) = (DynArray::zeros(&dev, &[3], I32)?, untyped::<u8>(&dev, &[2, 0, 2]));
    a.scatter_max(&indices, 0, untyped::<u8>(&dev, &[7, 1, 4]))?;
    a.scatter_min(&indices, 0, untyped::<i64>(&dev, &[9, -5, 6]))?;
    assert_refused(a.scatter_max(&indices, 0, 0.5));
    assert_refused(DynArray::zeros(&dev, &[3], ndkeel::DType::Complex32)?.scatter_min(&indices, 0, 1));
    assert_holds::<i32>(a, &[-5, 0, 6]);
    Ok(())
}

#[test]
fn indices_are_any_integers() -> Result<()> {
    let dev = cpu();
    let a = untyped::<f32>(&dev, &[1.0, 2.0]);
    assert_holds::<f32>(a.take(&untyped::<u8>(&dev, &[1]), 0)?, &[2.0]);
    assert_holds::<f32>(a.repeat_by(&untyped::<u32>(&dev, &[0, 2]), 0)?, &[2.0, 2.0]);
    assert_eq!(a.take(&untyped(&dev, &[u64::MAX]), 0).unwrap_err().kind(), ErrorKind::Index);
    assert_refused(a.take(&a, 0));
    assert_refused(a.take(&untyped(&dev, &[true]), 0));
    assert_refused(a.take_masked(&a));
    assert_refused(a.bincount(0));
    Ok(())
}

#[test]
fn functions_of_whole_arrays_promote() -> Result<()> {
    let dev = cpu();
    let (whole, halves) = (untyped::<i32>(&dev, &[1, 2, 4]), untyped::<f32>(&dev, &[1.5]));
    assert_holds::<f64>(DynArray::concat(&[&whole, &halves], 0)?, &[1.0, 2.0, 4.0, 1.5]);
    assert_holds::<i64>(whole.searchsorted(&halves, Side::Left)?, &[1]);
    assert_holds::<f64>(whole.quantiles(&[0.25, 0.75], ..)?, &[1.5, 3.0]);
    let (counts, edges) = whole.histogram(DynBins::Count(2))?;
    assert_holds::<i64>(counts, &[2, 1]);
    assert_holds::<f64>(edges, &[1.0, 2.5, 4.0]);
    let stamps = untyped::<i64>(&dev, &[1 << 53, (1 << 53) + 1, (1 << 53) + 2]);
    let (counts, edges) = stamps.histogram(DynBins::Edges(&stamps))?;
    assert_holds::<i64>(counts, &[1, 2]);
    assert_eq!(edges.dtype(), DType::I64);
    assert_holds::<i64>(whole.greater(1).eval()?.bincount(0)?, &[1, 2]);
    let complex = whole.cast(DType::Complex64).eval()?;
    assert_refused(complex.top_k(1, 0, Order::Ascending));
    assert_refused(complex.histogram(DynBins::Count(2)));
    assert_refused(DynArray::linspace(&dev, 0, 1, 2, I32));
    assert_refused(random::dynamic::normal(&dev, &[1], 0, U32));
    assert_holds(random::dynamic::uniform(&dev, &[3], 7, F32)?, &random::uniform::<f32>(&dev, &[3], 7)?.to_vec()?);
    Ok(())
}
