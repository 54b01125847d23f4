//! Code that reads like the formula: expressions as arguments, open lengths, writes to parts, and errors that name a
//! line.

use std::sync::Arc;

use ndkeel::neighbors::{Metric, knn};
use ndkeel::{Array, ErrorKind, Order, RealFloat, Result, Side, fft, linalg, npy, s};

use crate::{cpu, matrix, vector};

#[test]
fn an_expression_gives_what_its_array_gives() -> Result<()> {
    let (dev, folder) = (cpu(), tempfile::tempdir()?);
    let base = matrix(&dev, &[[4.0, 1.0, 0.5], [1.0, 3.0, 0.25], [0.5, 0.25, 2.0]]);
    let (lazy, lazy_indices) = (&base * 1.5 + 0.125, vector(&dev, &[5i64, 3, 4]) % 3);
    macro_rules! results {
        ($a:expr, $i:expr) => {{
            let (a, i, mut target) = ($a, $i, base.clone());
            target.scatter_add(i, 0, a.abs())?;
            npy::save(folder.path().join("a.npy"), a)?;
            [
                linalg::solve(a, a)?,
                linalg::svd(a)?.s,
                linalg::vector_norm(a, 1)?,
                linalg::einsum("ij,jk", &[a, a])?,
                fft::irfft(&fft::rfft(a, 1)?, 3, 1)?,
                knn(a, a, 2, Metric::Euclidean)?.distances,
                a.matmul(a)?,
                a.sort_with(0, Order::Descending)?,
                a.slice(s![1.., 0])?,
                a.take(i, 1)?,
                a.median(..)?,
                Array::stack(&[a, a], 1)?,
                i.bincount_weighted(&a.slice(s![0])?.exp(), 0)?,
                a.flatten()?.sort(0)?.searchsorted(a, Side::Left)?.cast().eval()?,
                npy::load(&dev, folder.path().join("a.npy"))?,
                target,
            ]
            .map(|array: Array<f64>| (array.shape().to_vec(), array.to_vec().unwrap()))
        }};
    }
    let expected = results!(&lazy.eval()?, &lazy_indices.eval()?);
    assert_eq!(results!(&lazy, &lazy_indices), expected);
    assert_eq!(results!(&Arc::new(lazy.eval()?), &Arc::new(lazy_indices.clone())), expected);
    Ok(())
}

#[test]
fn an_error_in_an_expression_names_its_operator_and_line() {
    let dev = cpu();
    let (two, three) = (vector(&dev, &[1.0, 2.0]), vector(&dev, &[1.0, 2.0, 3.0]));
    let (product, product_line) = (&two * &three, line!());
    let (larger, larger_line) = (two.as_dyn().maximum(&three), line!());
    let errors = [
        ((product.exp() + 1.0).sum(..).unwrap_err(), "*", product_line),
        (linalg::inv(&product).unwrap_err(), "*", product_line),
        (larger.sort(0).unwrap_err(), "maximum", larger_line),
    ];
    for (error, name, line) in errors {
        assert_eq!(error.kind(), ErrorKind::Shape);
        assert!(error.to_string().contains(&format!("`{name}` at {}:{line}:", file!())), "{error}");
    }
}

#[test]
fn one_length_of_a_new_shape_may_be_open() -> Result<()> {
    let (a, rows) = (Array::<u8>::zeros(&cpu(), &[4, 6])?, 3usize);
    assert_eq!(a.reshape((rows, -1))?.shape(), [3, 8]);
    assert_eq!(a.reshape(vec![-1, 2, 2])?.shape(), [6, 2, 2]);
    assert_eq!(a.reshape(-1)?.shape(), [24]);
    assert_eq!(a.slice(s![..0])?.reshape((2, -1))?.shape(), [2, 0]);
    assert_eq!(a.slice(s![0, 0])?.reshape(&[])?.ndim(), 0);
    for shape in [(-1, -1), (5, -1), (0, -1), (-2, 12), (5, 5)] {
        assert_eq!(a.reshape(shape).unwrap_err().kind(), ErrorKind::Shape, "{shape:?}");
    }
    assert_eq!(a.slice(s![..0])?.reshape((0, -1)).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

#[test]
fn a_function_of_the_index_is_called_once_for_each_element() -> Result<()> {
    let dev = cpu();
    let digits = Array::from_fn(&dev, [2, 1, 3], |[i, j, k]| (100 * i + 10 * j + k) as u64)?;
    assert_eq!(digits.to_vec()?, [0, 1, 2, 100, 101, 102]);
    assert_eq!(Array::from_fn(&dev, [], |[]| 7u8)?.item()?, 7);
    assert_eq!(Array::<u8>::from_fn(&dev, [3, 0], |_| unreachable!())?.shape(), [3, 0]);
    dev.set_memory_budget(1 << 20)?;
    assert_eq!(Array::<u8>::from_fn(&dev, [1 << 21], |_| unreachable!()).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(Array::from_vec(&dev, vec![1, 2], &[3]).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

#[test]
fn a_part_is_updated_in_place() -> Result<()> {
    let dev = cpu();
    let mut a = Array::<i32>::ones(&dev, &[512, 512])?;
    dev.set_memory_budget(dev.memory().in_use + 1024)?;
    a.slice_mut(s![1.., ..;2])?.update(|part| part * 5)?;
    a.slice_mut(s![0])?.update(|row| row + 1)?;
    assert_eq!(a.slice_mut(s![512]).err().map(|error| error.kind()), Some(ErrorKind::Index));
    assert_eq!(a.slice(s![..2, ..2])?.to_vec()?, [2, 2, 5, 1]);
    Ok(())
}

#[test]
fn generic_real_code_has_the_elementary_functions() {
    fn softplus<T: RealFloat>(x: T) -> T {
        x.max(T::zero()) + (-x.abs()).exp().ln_1p()
    }
    assert_eq!(softplus(0f32), 2f32.ln());
    assert_eq!(softplus(f64::INFINITY), f64::INFINITY);
}

#[test]
fn the_default_device_is_set_once() -> Result<()> {
    let dev = cpu();
    ndkeel::set_default_device(&dev)?;
    assert_eq!(std::thread::spawn(ndkeel::default_device).join().unwrap(), &dev);
    assert_eq!(ndkeel::set_default_device(&cpu()).unwrap_err().kind(), ErrorKind::InvalidArgument);
    Ok(())
}
