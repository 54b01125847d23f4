//! What the conformance records of composed functions cannot see: sharing, memory, and absurd shapes.

use ndkeel::{Array, Bins, Complex64, ErrorKind, Order, Padding, Result, Side, fft, linalg, s};

use crate::{cpu, matrix, vector};

#[test]
fn windows_that_overlap_are_copied_before_a_write() -> Result<()> {
    let dev = cpu();
    let windows = || vector(&dev, &[1, 2, 3]).sliding_window_view(2, 0);
    let (mut assigned, mut updated, mut added) = (windows()?, windows()?, windows()?);
    assigned.assign_slice(s![0, 1], 9)?;
    updated.update(|x| x * 10)?;
    added.scatter_add(&vector(&dev, &[0]), 0, 5)?;
    assert_eq!(assigned.to_vec()?, [1, 9, 2, 3]);
    assert_eq!(updated.to_vec()?, [10, 20, 20, 30]);
    assert_eq!(added.to_vec()?, [6, 7, 2, 3]);
    Ok(())
}

#[test]
fn windows_serve_wherever_their_copy_does() -> Result<()> {
    let dev = cpu();
    let windows = vector(&dev, &[4.0, 1.0, -2.0, 7.0, 3.0]).sliding_window_view(3, 0)?;
    type Call = fn(&Array<f64>) -> Result<Array<f64>>;
    let calls: [Call; 4] = [|a| a.matmul(a), linalg::inv, |a| fft::fft(a, -1)?.abs().eval(), |a| a.sort(0)];
    for call in calls {
        assert_eq!(call(&windows)?.to_vec()?, call(&windows.copy()?)?.to_vec()?);
    }
    let indices = vector(&dev, &[0, -1, 1]).sliding_window_view(2, 0)?;
    assert_eq!(vector(&dev, &[5, 6, 7]).take(&indices, 0)?.to_vec()?, [5, 7, 7, 6]);
    Ok(())
}

#[test]
fn a_mask_of_the_array_itself_is_written_in_place() -> Result<()> {
    let dev = cpu();
    let mut a = Array::<f64>::arange(&dev, 0.0, 1e5, 1.0)?;
    dev.set_memory_budget(dev.memory().in_use * 3 / 2)?;
    a.put_masked(a.greater(2.0), 0.0)?;
    assert_eq!(a.sum(..)?.item()?, 3.0);
    Ok(())
}

#[test]
fn a_long_mask_is_searched_in_parts() -> Result<()> {
    let dev = cpu();
    let wanted = [0, (1 << 24) - 1, 1 << 24, (1 << 24) + 6];
    let mut mask = Array::<bool>::zeros(&dev, &[(1 << 24) + 7])?;
    mask.put(&vector(&dev, &wanted), 0, true)?;
    assert_eq!(mask.nonzero()?[0].to_vec()?, wanted);
    Ok(())
}

#[test]
fn written_values_may_come_from_the_array_itself() -> Result<()> {
    let dev = cpu();
    let mut a = matrix(&dev, &[[1, 2], [3, 4], [5, 6]]);
    a.scatter_add(&vector(&dev, &[1, 1, 0]), 0, a.clone())?;
    assert_eq!(a.to_vec()?, [6, 8, 7, 10, 5, 6]);
    a.put_masked(vector(&dev, &[false, true, true]), a.slice(s![..2])?)?;
    assert_eq!(a.to_vec()?, [6, 8, 6, 8, 7, 10]);
    Ok(())
}

#[test]
fn inverse_functions_keep_the_sign_of_zero() -> Result<()> {
    let dev = cpu();
    let zeros = vector(&dev, &[(0.0, -0.0), (-0.0, 0.0)].map(|(re, im)| Complex64::new(re, im)));
    for odd in [zeros.asin(), zeros.asinh(), zeros.atan(), zeros.atanh()] {
        assert_eq!(odd.real().signbit().eval()?.to_vec()?, [false, true]);
        assert_eq!(odd.imag().signbit().eval()?.to_vec()?, [true, false]);
    }
    assert_eq!(zeros.acos().imag().signbit().eval()?.to_vec()?, [false, true]);
    Ok(())
}

#[test]
fn operands_must_share_a_device() -> Result<()> {
    let (here, there) = (cpu(), cpu());
    let [mut a, b] = [&here, &there].map(|dev| vector(dev, &[1.0]));
    let [i, j] = [&here, &there].map(|dev| vector(dev, &[0i64]));
    let errors = [
        Array::meshgrid(&[&a, &b], Default::default()).err(),
        a.repeat_by(&j, 0).err(),
        a.isin(&b).err(),
        a.searchsorted(&b, Side::Left).err(),
        a.take_masked(b.isnan()).err(),
        a.put_masked(b.isnan(), 0.0).err(),
        a.put_masked(a.isnan(), &b).err(),
        a.scatter_add(&j, 0, 1.0).err(),
        a.scatter_add(&i, 0, &b).err(),
        i.bincount_weighted(&b, 0).err(),
        a.histogram(Bins::Edges(&b)).err(),
        a.histogram_weighted(&b, Bins::Count(1)).err(),
    ];
    assert_eq!(errors.map(|error| error.map(|error| error.kind())), [Some(ErrorKind::DeviceMismatch); 12]);
    Ok(())
}

#[test]
fn empty_results_take_no_memory_however_long_their_axes() -> Result<()> {
    const LONG: usize = 1 << 29;
    let dev = cpu();
    dev.set_memory_budget(1 << 20)?;
    let a = Array::<f64>::zeros(&dev, &[0, LONG, LONG])?;
    let (few, mask) = (vector(&dev, &[0, -1]), Array::<bool>::zeros(&dev, &[0])?);
    for axis in [1, 2] {
        let reduced =
            [a.sum(axis)?, a.prod(axis)?, a.max(axis)?, a.std(axis)?, a.median(axis)?, a.quantile(0.1, axis)?];
        assert!(reduced.iter().all(|result| result.shape() == [0, LONG]));
        assert_eq!(a.argmax(axis)?.shape(), [0, LONG]);
        assert_eq!(a.any(axis)?.shape(), [0, LONG]);
    }
    for axis in [0, 1, 2] {
        for same in [a.sort(axis)?, a.cumulative_sum(axis)?, a.cumulative_prod(axis)?, a.roll(1, axis)?, a.tril(0)?] {
            assert_eq!(same.shape(), a.shape());
        }
        assert_eq!(a.argsort(axis)?.shape(), a.shape());
        assert_eq!(a.diff(LONG / 2, axis)?.size(), 0);
    }
    let others = [
        a.top_k(LONG / 2, 1, Order::Ascending)?.values,
        a.take(&few, 1)?,
        a.take_masked(&mask)?,
        a.pad(&[(0, 0), (LONG / 2, 0), (0, 0)], Padding::Wrap)?,
        a.repeat_by(&vector(&dev, &[1]), 1)?,
        a.unique_all()?.values,
    ];
    assert!(others.iter().all(|result| result.size() == 0));
    assert_eq!(a.nonzero()?.len(), 3);
    assert_eq!(a.count_nonzero(..)?.item()?, 0);
    assert_eq!(vector(&dev, &[1.0]).searchsorted(&a, Side::Left)?.shape(), a.shape());
    assert_eq!(Array::<u8>::zeros(&dev, &[0, 1 << 62])?.unstack(1).unwrap_err().kind(), ErrorKind::OutOfMemory);
    Ok(())
}

#[test]
fn shapes_broadcast_without_arrays() {
    let common = |shapes: &[&[usize]]| ndkeel::broadcast_shapes(shapes).map_err(|error| error.kind());
    assert_eq!(common(&[&[2, 1, 0], &[], &[3, 1]]), Ok(vec![2, 3, 0]));
    assert_eq!(common(&[]), Ok(vec![]));
    assert_eq!(common(&[&[2], &[3]]), Err(ErrorKind::Shape));
    assert_eq!(common(&[&[1 << 40, 1], &[1 << 40]]), Err(ErrorKind::SizeOverflow));
}

#[test]
fn a_quantile_spans_a_gap_wider_than_the_largest_float() -> Result<()> {
    let ends = vector(&cpu(), &[-3e38f32, 3e38]);
    assert_eq!(ends.quantiles(&[0.0, 0.25, 0.5, 1.0], 0)?.to_vec()?, [-3e38, -1.5e38, 0.0, 3e38]);
    Ok(())
}

#[test]
fn work_that_could_never_end_is_refused() -> Result<()> {
    let (dev, one) = (cpu(), vector(&cpu(), &[1.0]));
    let windows = Array::<i64>::zeros(&dev, &[1 << 22])?.sliding_window_view(1 << 21, 0)?;
    assert_eq!(vector(&dev, &[1.0]).take(&windows, 0).unwrap_err().kind(), ErrorKind::OutOfMemory);
    let product_of = |count| linalg::einsum(&vec!["i"; count].join(","), &vec![&one; count]);
    assert_eq!(product_of(64)?.item()?, 1.0);
    assert_eq!(product_of(65).unwrap_err().kind(), ErrorKind::InvalidArgument);
    Ok(())
}
