//! Making arrays, viewing them, and taking them to and from the host.

use ndkeel::{Array, ErrorKind, Result, nalgebra, ndarray, npy, random, s};

use crate::{cpu, matrix, vector};

#[test]
fn constructors_fill_in_row_major_order() -> Result<()> {
    let dev = cpu();
    let values: Vec<f64> = (0..5_000_000).map(f64::from).collect();
    let a = Array::<f64>::from_slice(&dev, &values, &[5000, 1000])?;
    assert_eq!(a.shape(), [5000, 1000]);
    assert_eq!(a.to_vec()?, values);
    assert_eq!(a.sum(..)?.item()?, values.iter().sum());
    assert_eq!(a.reshape(&[1000, 5000])?.slice(s![1, 2])?.item()?, 5002.0);

    assert_eq!(Array::<f32>::zeros(&dev, &[3, 4])?.to_vec()?, [0.0; 12]);
    assert_eq!(Array::<u8>::ones(&dev, &[2])?.to_vec()?, [1, 1]);
    assert_eq!(Array::full(&dev, &[2], u64::MAX)?.to_vec()?, [u64::MAX; 2]);
    assert_eq!(Array::<i32>::eye(&dev, 2)?.to_vec()?, [1, 0, 0, 1]);
    assert_eq!(Array::from_slice(&dev, &values, &[3]).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

#[test]
fn random_arrays_depend_on_the_seed_alone() -> Result<()> {
    let (dev, seed) = (cpu(), 7);
    let r = random::normal::<f32>(&dev, &[3, 4], seed)?;
    let longer = random::normal::<f32>(&cpu(), &[100_000], seed)?;
    assert_eq!(r.to_vec()?, longer.slice(s![..12])?.to_vec()?);
    assert_ne!(r.to_vec()?, random::normal::<f32>(&dev, &[3, 4], seed + 1)?.to_vec()?);
    assert!(longer.mean(..)?.item()?.abs() < 0.015 && (longer.var(..)?.item()? - 1.0).abs() < 0.02);

    let u = random::uniform::<f64>(&dev, &[100_000], seed)?;
    assert!(u.min(..)?.item()? >= 0.0 && u.max(..)?.item()? < 1.0 && (u.mean(..)?.item()? - 0.5).abs() < 0.005);
    Ok(())
}

#[test]
fn views_rearrange_without_allocating() -> Result<()> {
    let dev = cpu();
    let a = matrix(&dev, &[[0, 1, 2, 3], [4, 5, 6, 7]]);
    let before = dev.memory();
    let cases = [
        (a.slice(s![..;-1, 3])?, &[2][..], &[7, 3][..]),
        (a.slice(s![-1, 1..100;2])?, &[2], &[5, 7]),
        (a.slice(s![..., NewAxis, 0])?, &[2, 1], &[0, 4]),
        (a.slice(s![5.., ..])?, &[0, 4], &[]),
        (a.reshape(&[4, 2])?, &[4, 2], &[0, 1, 2, 3, 4, 5, 6, 7]),
        (a.permute_dims(&[1, 0])?, &[4, 2], &[0, 4, 1, 5, 2, 6, 3, 7]),
        (a.matrix_transpose()?, &[4, 2], &[0, 4, 1, 5, 2, 6, 3, 7]),
    ];
    assert_eq!(dev.memory(), before);
    for (view, shape, values) in cases {
        assert_eq!((view.shape(), &view.to_vec()?[..]), (shape, values));
    }
    assert_eq!(a.slice(s![2]).unwrap_err().kind(), ErrorKind::Index);
    Ok(())
}

#[test]
fn take_checks_its_indices() -> Result<()> {
    let dev = cpu();
    let (a, indices) = (matrix(&dev, &[[1, 2], [3, 4]]), vector(&dev, &[-1, 0, 1]));
    assert_eq!(a.take(&indices, 0)?.to_vec()?, [3, 4, 1, 2, 3, 4]);
    assert_eq!(a.take(&vector(&dev, &[2]), 0).unwrap_err().kind(), ErrorKind::Index);
    Ok(())
}

#[test]
fn ndarray_arrays_of_any_strides_round_trip() -> Result<()> {
    let (dev, host_array) = (cpu(), ndarray::array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    assert_eq!(Array::from_ndarray(&dev, &host_array)?.to_vec()?, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    for view in [host_array.view(), host_array.t(), host_array.slice(ndarray::s![..;-1, ..;2])] {
        assert_eq!(Array::from_ndarray(&dev, &view)?.to_ndarray()?, view.into_dyn());
    }
    Ok(())
}

#[test]
fn nalgebra_matrices_keep_their_rows() -> Result<()> {
    let (dev, host) = (cpu(), nalgebra::DMatrix::from_row_slice(2, 3, &[1, 2, 3, 4, 5, 6]));
    let a = Array::from_nalgebra(&dev, &host)?;
    assert_eq!((a.to_vec()?, a.to_nalgebra()?), (vec![1, 2, 3, 4, 5, 6], host.clone()));
    assert_eq!(Array::from_nalgebra(&dev, &host.columns(1, 2))?.to_vec()?, [2, 3, 5, 6]);
    Ok(())
}

#[test]
fn npy_files_round_trip_and_convert() -> Result<()> {
    let (dev, folder) = (cpu(), tempfile::tempdir()?);
    let path = &folder.path().join("x.npy");
    npy::save(path, &vector(&dev, &[1.5f32, -2.0]))?;
    let x = npy::load::<f32>(&dev, path)?;
    let y = npy::load_as::<f64>(&dev, path)?;
    assert_eq!((x.to_vec()?, y.to_vec()?), (vec![1.5, -2.0], vec![1.5, -2.0]));
    assert_eq!(npy::load::<f64>(&dev, path).unwrap_err().kind(), ErrorKind::DType);
    Ok(())
}
