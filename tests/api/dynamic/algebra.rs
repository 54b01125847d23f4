//! Linear algebra, transforms and neighbours on `DynArray`s, against results that `algebra.py` recorded.

use std::collections::BTreeSet;

use ndkeel::fft::{ConvolveMode, dynamic as fft};
use ndkeel::linalg::{Each, MatrixNorm, Triangle, dynamic as linalg};
use ndkeel::neighbors::Metric;
use ndkeel::neighbors::dynamic::{DynIndex, knn};
use ndkeel::{Array, Complex64, DType, Device, DynArray, ErrorKind, Result, s};

use crate::{assert_close, cpu, matrix, vector};

const RECORDED: &str = include_str!("algebra.txt");
const DTYPES: &[DType] = {
    use DType::*;
    &[Bool, U8, I32, U32, I64, U64, F32, F64, Complex32, Complex64]
};
/// NumPy's character for each of [`DTYPES`].
const CODES: &[u8] = b"?BiIlLfdFD";

/// A call under the name of its record. Those of one operand ignore the second.
type Case = (&'static str, fn(&DynArray, &DynArray) -> Result<Vec<DynArray>>);

const CASES: &[Case] = &[
    ("adjoint", |a, _| a.adjoint().map(one)),
    ("diagonal", |a, _| linalg::diagonal(a, 1).map(one)),
    ("trace", |a, _| linalg::trace(a, 0).map(one)),
    ("square", |a, _| linalg::matrix_power(a, 2).map(one)),
    ("power_0", |a, _| linalg::matrix_power(a, 0).map(one)),
    ("power_-2", |a, _| linalg::matrix_power(a, -2).map(one)),
    ("row_sums", |a, _| linalg::einsum("ij->i", &[a]).map(one)),
    ("inv", |a, _| linalg::inv(a).map(one)),
    ("inv", |a, _| linalg::inv_each(a).map(passed).map(one)),
    ("det", |a, _| linalg::det(a).map(one)),
    ("slogdet", |a, _| linalg::slogdet(a).map(two)),
    ("cholesky", |a, _| linalg::cholesky(a).map(one)),
    ("cholesky", |a, _| linalg::cholesky_each(a).map(passed).map(one)),
    ("cholesky_upper", |a, _| linalg::cholesky_upper(&a.adjoint()?).map(one)),
    ("qr", |a, _| linalg::qr(a).map(two)),
    ("qr", |a, _| linalg::qr_each(a).map(passed).map(two)),
    ("eigh", |a, _| linalg::eigh(a).map(two)),
    ("eigh", |a, _| linalg::eigh_each(a).map(passed).map(two)),
    ("eigvalsh", |a, _| linalg::eigvalsh(a).map(one)),
    ("eig", |a, _| linalg::eig(a).map(two)),
    ("eig", |a, _| linalg::eig_each(a).map(passed).map(two)),
    ("eigvals", |a, _| linalg::eigvals(a).map(one)),
    ("svd", |a, _| linalg::svd(a).map(three)),
    ("svd", |a, _| linalg::svd_each(a).map(passed).map(three)),
    ("svd", |a, _| linalg::svd_truncated(a, 3).map(three)),
    ("svdvals", |a, _| linalg::svdvals(a).map(one)),
    ("cond", |a, _| linalg::cond(a).map(one)),
    ("matrix_rank", |a, _| linalg::matrix_rank(a).map(one)),
    ("matrix_rank", |a, _| linalg::matrix_rank_with(a, 1e-4).map(one)),
    ("pinv", |a, _| linalg::pinv(a).map(one)),
    ("pinv", |a, _| linalg::pinv_with(a, 1e-4).map(one)),
    ("vector_norm", |a, _| linalg::vector_norm(a, 1).map(one)),
    ("matrix_norm", |a, _| linalg::matrix_norm(a).map(one)),
    ("nuclear_norm", |a, _| linalg::matrix_norm_with(a, MatrixNorm::Nuclear).map(one)),
    ("fft", |a, _| fft::fft(a, -1).map(one)),
    ("ifft", |a, _| fft::ifft(a, -1).map(one)),
    ("fftn", |a, _| fft::fftn(a, ..).map(one)),
    ("ifftn", |a, _| fft::ifftn(a, ..).map(one)),
    ("rfft", |a, _| fft::rfft(a, -1).map(one)),
    ("rfftn", |a, _| fft::rfftn(a, ..).map(one)),
    ("irfft", |a, _| fft::irfft(a, 4, -1).map(one)),
    ("irfftn", |a, _| fft::irfftn(a, 4, ..).map(one)),
    ("irfftn", |a, _| fft::irfftn_with(a, .., &Default::default()).map(one)),
    ("hfft", |a, _| fft::hfft(a, 4, -1).map(one)),
    ("hfft", |a, _| fft::hfftn_with(a, -1, &Default::default()).map(one)),
    ("ihfft", |a, _| fft::ihfft(a, -1).map(one)),
    ("ihfft", |a, _| fft::ihfftn_with(a, -1, &Default::default()).map(one)),
    ("fftshift", |a, _| fft::fftshift(a, ..).map(one)),
    ("ifftshift", |a, _| fft::ifftshift(a, ..).map(one)),
    ("matmul", |a, b| a.matmul(b).map(one)),
    ("einsum", |a, b| linalg::einsum("ij,jk,ik->ik", &[a, b, a]).map(one)),
    ("tensordot", |a, b| linalg::tensordot(a, b, 0, 1).map(one)),
    ("vecdot", |a, b| linalg::vecdot(a, b, -1).map(one)),
    ("outer", |a, b| linalg::outer(&a.slice(s![0])?, &b.slice(s![0])?).map(one)),
    ("cross", |a, b| linalg::cross(a, &b.adjoint()?, -1).map(one)),
    ("solve", |a, b| linalg::solve(a, b).map(one)),
    ("solve", |a, b| linalg::solve_each(a, b).map(passed).map(one)),
    ("solve", |a, b| linalg::lu(a)?.solve(b).map(one)),
    ("solve_triangular", |a, b| linalg::solve_triangular(a, b, Triangle::Lower).map(one)),
    ("cholesky_solve", |a, b| linalg::cholesky_solve(a, b).map(one)),
    ("lstsq", |a, b| linalg::lstsq(a, b).map(three)),
    ("lstsq", |a, b| linalg::lstsq_with(a, b, 1e-4).map(three)),
    ("lstsq", |a, b| linalg::lstsq_each(a, b).map(passed).map(three)),
    ("convolve", |a, b| fft::convolve(a, b, .., ConvolveMode::Same).map(one)),
];

fn one(result: DynArray) -> Vec<DynArray> {
    vec![result]
}

fn two(results: (DynArray, DynArray)) -> Vec<DynArray> {
    <[_; 2]>::from(results).into()
}

fn three(results: (DynArray, DynArray, DynArray)) -> Vec<DynArray> {
    <[_; 3]>::from(results).into()
}

fn passed<V>(each: Each<V>) -> V {
    assert!(each.ok.item().unwrap());
    each.value
}

fn operand(dev: &Device, dtype: DType) -> Result<DynArray> {
    let a = matrix::<u8, 3>(dev, &[[4, 1, 3], [2, 5, 1], [1, 1, 6]]).into_dyn();
    if dtype == DType::Bool { a.greater(2).eval() } else { a.cast(dtype).eval() }
}

fn as_complex(x: &DynArray) -> Result<Array<Complex64>> {
    x.cast(DType::Complex64).eval()?.into_typed()
}

/// One line of [`RECORDED`].
struct Record {
    name: &'static str,
    /// The result's dtype for each dtype, or each pair of dtypes, of the operands. `None` where NumPy refuses them.
    dtypes: Vec<Option<DType>>,
    /// Signs and phases are left out, since those of vectors are arbitrary.
    magnitudes: Vec<f64>,
}

impl Record {
    fn parse(line: &'static str) -> Self {
        let mut fields = line.split(' ');
        let (name, codes) = (fields.next().unwrap(), fields.next().unwrap());
        let dtypes = codes.bytes().map(|code| Some(DTYPES[CODES.iter().position(|&known| known == code)?]));
        Self { name, dtypes: dtypes.collect(), magnitudes: fields.map(|field| field.parse().unwrap()).collect() }
    }

    fn has_magnitudes_of(&self, result: &DynArray, tolerance: f64) -> Result<bool> {
        let (mut found, mut expected) = (as_complex(result)?.abs().eval()?.to_vec()?, self.magnitudes.clone());
        if ["eig", "eigvals"].contains(&self.name) {
            [&mut found, &mut expected].into_iter().for_each(|list| list.sort_by(f64::total_cmp));
        }
        let largest = expected.iter().copied().fold(0.0, f64::max);
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * largest;
        Ok(found.len() == expected.len() && found.iter().zip(&expected).all(is_close))
    }
}

#[test]
fn every_function_gives_numpys_dtypes_and_values_for_all_operands() -> Result<()> {
    let (dev, records) = (cpu(), RECORDED.lines().map(Record::parse).collect::<Vec<_>>());
    let operands = DTYPES.iter().map(|&dtype| operand(&dev, dtype)).collect::<Result<Vec<_>>>()?;
    let computed = DType::ALL.iter().filter(|dtype| !dtype.is_storage_only());
    assert!(computed.eq(DTYPES), "a new dtype needs recording");
    assert_eq!(BTreeSet::from_iter(records.iter().map(|it| it.name)), CASES.iter().map(|case| case.0).collect());
    for (name, call) in CASES {
        let records: Vec<_> = records.iter().filter(|record| record.name == *name).collect();
        let per_first = records[0].dtypes.len() / operands.len();
        for (index, accepted) in records[0].dtypes.iter().enumerate() {
            let (a, b) = (&operands[index / per_first], &operands[index % operands.len()].adjoint()?);
            let (results, dtypes) = (call(a, b), [a.dtype(), b.dtype()]);
            if accepted.is_none() {
                assert_eq!(results.unwrap_err().kind(), ErrorKind::DType, "{name} of {dtypes:?}");
                continue;
            }
            let results = results.unwrap_or_else(|error| panic!("{name} of {dtypes:?}: {error}"));
            let found: Vec<_> = results.iter().map(|result| Some(result.dtype())).collect();
            assert_eq!(found, Vec::from_iter(records.iter().map(|it| it.dtypes[index])), "{name} of {dtypes:?}");
            // The records have 13 digits. Operands of `bool` hold other values, and have a test of their own.
            let tolerance = if dtypes.iter().any(|dtype| dtype.real() == DType::F32) { 4e-6 } else { 1e-12 };
            for (record, result) in records.iter().zip(&results).filter(|_| !dtypes.contains(&DType::Bool)) {
                assert!(record.has_magnitudes_of(result, tolerance)?, "{name} of {dtypes:?} is {result}");
            }
        }
    }
    Ok(())
}

#[test]
fn dtypes_that_are_only_stored_give_what_their_wider_ones_do() -> Result<()> {
    let dev = cpu();
    for &dtype in DType::ALL.iter().filter(|dtype| dtype.is_storage_only()) {
        let (narrow, wide) = (operand(&dev, dtype)?, operand(&dev, dtype.computed())?);
        for (name, call) in CASES {
            for (found, expected) in call(&narrow, &narrow)?.iter().zip(call(&wide, &wide)?) {
                assert!([dtype, expected.dtype()].contains(&found.dtype()), "{name} of {dtype} is {found:?}");
                let expected = expected.cast(found.dtype()).eval()?;
                assert_eq!(as_complex(found)?.to_vec()?, as_complex(&expected)?.to_vec()?, "{name} of {dtype}");
            }
        }
    }
    Ok(())
}

#[test]
fn products_of_bool_are_logical_however_many_terms_are_true() -> Result<()> {
    let dev = cpu();
    let a = operand(&dev, DType::Bool)?;
    let flags = |x: DynArray| Ok::<_, ndkeel::Error>(Vec::from_iter(x.to_vec::<bool>()?.into_iter().map(u8::from)));
    let (first, last) = (a.slice(s![0])?, a.slice(s![2])?);
    assert_eq!(flags(a.matmul(&a.adjoint()?)?)?, [1, 0, 1, 0, 1, 0, 1, 0, 1]);
    assert_eq!(flags(linalg::outer(&first, &last)?)?, [0, 0, 1, 0, 0, 0, 0, 0, 1]);
    assert_eq!(flags(linalg::vecdot(&a, &last, -1)?)?, [1, 0, 1]);
    assert_eq!(flags(linalg::einsum("ij,j->ij", &[&a, &last])?)?, [0, 0, 1, 0, 0, 0, 0, 0, 1]);
    assert_eq!(linalg::trace(&a, 0)?.to_vec::<i64>()?, [3]);
    assert_eq!(linalg::inv(&a)?.to_vec::<f64>()?, [1.0, 0.0, -1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]);

    // A count of these in `u8` would wrap to 0.
    let ones = matrix(&dev, &[[true; 256]; 2]).into_dyn();
    assert_eq!(flags(ones.matmul(&ones.adjoint()?)?)?, [1; 4]);
    assert_eq!(flags(linalg::vecdot(&ones, &ones, -1)?)?, [1; 2]);
    assert_eq!(flags(linalg::einsum("ij->i", &[&ones])?)?, [1; 2]);
    Ok(())
}

#[test]
fn integers_wrap_in_their_common_dtype_and_vecdot_conjugates() -> Result<()> {
    let dev = cpu();
    let (x, y) = (vector::<u8>(&dev, &[200, 1, 3]).into_dyn(), vector::<u8>(&dev, &[2, 5, 1]).into_dyn());
    let signed = vector(&dev, &[2, -5, 1]).into_dyn();
    assert_eq!(x.matmul(&y)?.to_vec::<u8>()?, [152]);
    assert_eq!(linalg::vecdot(&x, &y, 0)?.to_vec::<u8>()?, [152]);
    assert_eq!(linalg::cross(&x, &y, 0)?.to_vec::<u8>()?, [242, 62, 230]);
    assert_eq!(linalg::cross(&x, &signed, 0)?.to_vec::<i32>()?, [16, -194, -1002]);
    assert_eq!(linalg::einsum("i,i,i", &[&x, &x, &signed])?.to_vec::<i32>()?, [80004]);
    let z = vector(&dev, &[Complex64::I; 3]).into_dyn();
    assert_eq!(linalg::vecdot(&z, &x, 0)?.to_vec::<Complex64>()?, [Complex64::new(0.0, -204.0)]);
    Ok(())
}

#[test]
fn lu_factors_that_were_redone_take_wider_right_hand_sides() -> Result<()> {
    let dev = cpu();
    // In `f32` the second pivot cancels to its last bit, so the solution comes from the factors in double precision.
    let factors = linalg::lu(matrix(&dev, &[[3.0, 3.0], [1.0, 1.0 + f32::EPSILON]]).as_dyn())?;
    let b = vector(&dev, &[Complex64::new(0.0, 3.0), Complex64::new(f32::EPSILON.into(), 1.0)]);
    assert_close(&factors.solve(b.as_dyn())?.into_typed()?, &[Complex64::new(-1.0, 1.0), Complex64::ONE]);
    assert_eq!([factors.lower()?.dtype(), factors.upper()?.dtype()], [DType::F32; 2]);
    assert_eq!(factors.rows().to_vec::<i64>()?, [0, 1]);
    Ok(())
}

#[test]
fn neighbours_have_the_dtype_of_a_solution_unless_that_is_complex() -> Result<()> {
    let dev = cpu();
    let (points, query) = (matrix::<u8, 2>(&dev, &[[1, 1], [0, 0], [0, 1]]), matrix::<u8, 2>(&dev, &[[0, 1]]));
    let solve = RECORDED.lines().map(Record::parse).find(|record| record.name == "solve").unwrap();
    let pairs = DTYPES.iter().flat_map(|&a| DTYPES.iter().map(move |&b| (a, b)));
    for ((a, b), dtype) in pairs.zip(solve.dtypes.into_iter().flatten()) {
        let (data, query) = (points.as_dyn().cast(a).eval()?, query.as_dyn().cast(b).eval()?);
        let indexed = DynIndex::new(&data, Metric::Euclidean).and_then(|index| index.search(&query, 2));
        for found in [knn(&data, &query, 2, Metric::Euclidean), indexed] {
            if dtype.is_complex() {
                assert_eq!(found.unwrap_err().kind(), ErrorKind::DType);
                continue;
            }
            let (distances, indices) = found?;
            assert_eq!((distances.dtype(), indices.to_vec::<i64>()?), (dtype, vec![2, 0]), "{a} and {b}");
            assert_eq!(as_complex(&distances)?.to_vec()?, [Complex64::ZERO, Complex64::ONE]);
        }
    }
    Ok(())
}

#[test]
fn frequencies_are_real_floats() -> Result<()> {
    let dev = cpu();
    for &dtype in DType::ALL {
        let found = [fft::fftfreq(&dev, 4, 0.25, dtype), fft::rfftfreq(&dev, 6, 1.0 / 6.0, dtype)];
        for (found, expected) in found.into_iter().zip([[0.0, 1.0, -2.0, -1.0], [0.0, 1.0, 2.0, 3.0]]) {
            if [DType::F32, DType::F64].contains(&dtype) {
                assert_eq!(found.as_ref().map(DynArray::dtype).ok(), Some(dtype));
                assert_eq!(as_complex(&found?)?.to_vec()?, expected.map(Complex64::from));
            } else {
                assert_eq!(found.unwrap_err().kind(), ErrorKind::DType);
            }
        }
    }
    Ok(())
}

#[test]
fn running_out_of_memory_names_the_tiled_function() -> Result<()> {
    let dev = cpu();
    let a = Array::<i32>::eye(&dev, 64)?.into_dyn();
    dev.set_memory_budget(dev.memory().in_use)?;
    let errors = [
        (a.matmul(&a).err(), "`tiled::matmul`"),
        (linalg::solve(&a, &a).err(), "`tiled::solve`"),
        (linalg::qr(&a).err(), "`tiled::qr`"),
        (linalg::inv_each(&a).err(), "`tiled::map_rows`"),
        (fft::rfft(&a, 0).err(), "`tiled::rfft`"),
        (knn(&a, &a, 1, Metric::Cosine).err(), "`tiled::knn`"),
    ];
    for (error, advice) in errors {
        assert!(error.as_ref().is_some_and(|error| error.to_string().ends_with(advice)), "{error:?}");
    }
    Ok(())
}
