//! Writes happen in place when they can, and are never seen through another array.

use ndkeel::{Array, ErrorKind, Result, s};

use crate::{cpu, matrix, vector};

#[test]
fn writes_to_an_unshared_array_allocate_nothing() -> Result<()> {
    let dev = cpu();
    let mut x = Array::<f32>::ones(&dev, &[2, 3])?;
    let (row, p) = (vector(&dev, &[1f32, 2.0, 3.0]), Array::<f32>::full(&dev, &[2, 3], 4.0)?);
    dev.trim();
    dev.set_memory_budget(dev.memory().in_use)?;
    x.assign_slice(s![0, ..], &row * 2.0)?;
    x.update(|x| x + 0.5 * &p)?;
    x.update(|x| x * x - x)?;
    assert_eq!(x.to_vec()?, [12.0, 30.0, 56.0, 6.0, 6.0, 6.0]);
    Ok(())
}

#[test]
fn clones_views_and_expressions_are_snapshots() -> Result<()> {
    let mut x = vector(&cpu(), &[1, 2, 3]);
    let clone = x.clone();
    x.update(|x| x * 10)?;
    let view = x.slice(s![1..])?;
    x.assign_slice(s![-1], 0)?;
    let pending = &x + 1;
    x.update(|x| -x)?;
    assert_eq!(clone.to_vec()?, [1, 2, 3]);
    assert_eq!(view.to_vec()?, [20, 30]);
    assert_eq!(pending.eval()?.to_vec()?, [11, 21, 1]);
    assert_eq!(x.to_vec()?, [-10, -20, 0]);
    Ok(())
}

#[test]
fn writing_to_a_view_leaves_its_source_alone() -> Result<()> {
    let source = vector(&cpu(), &[1, 2]);
    let mut repeated = source.broadcast_to(&[2, 2])?;
    repeated.assign_slice(s![0, 0], 9)?;
    assert_eq!((repeated.to_vec()?, source.to_vec()?), (vec![9, 2, 1, 2], vec![1, 2]));
    Ok(())
}

#[test]
fn values_that_overlap_the_target_are_read_first() -> Result<()> {
    let mut x = matrix(&cpu(), &[[1, 2], [3, 4]]);
    x.update(|x| x - x.matrix_transpose().unwrap())?;
    assert_eq!(x.to_vec()?, [0, -1, 1, 0]);

    let mut y = Array::arange(x.device(), 0, 100_000, 1)?;
    y.assign_slice(s![1..], y.slice(s![..-1])?)?;
    assert!(y.to_vec()?.into_iter().eq([0].into_iter().chain(0..99_999)));
    Ok(())
}

#[test]
fn a_write_that_fails_changes_nothing() -> Result<()> {
    let dev = cpu();
    let (mut x, longer) = (vector(&dev, &[1, 2]), vector(&dev, &[1, 2, 3]));
    assert_eq!(x.update(|x| x + &longer).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(x.put(&vector(&dev, &[0, 2]), 0, 9).unwrap_err().kind(), ErrorKind::Index);
    let _shares_it = x.clone();
    dev.set_memory_budget(dev.memory().in_use)?;
    assert_eq!(x.update(|x| x + 1).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(x.to_vec()?, [1, 2]);
    Ok(())
}
