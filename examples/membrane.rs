//! An L-shaped membrane by finite differences: its sag under a load, and its lowest modes of vibration.
//!
//! `cargo run --release --features cuda,wgpu --example membrane -- [device]`

use ndkeel::sparse::{self, Csr, Options, Which};
use ndkeel::{Array, Device, Result};

/// The lowest eigenvalues of −∇² on three unit squares, which are fixed along their edge. The third is 2π².
const MODES: [f32; 3] = [9.6397, 15.1973, 19.7392];

fn main() -> Result<()> {
    run(&ndkeel::open(std::env::args().nth(1).as_deref().unwrap_or("auto"))?, 24)
}

fn run(dev: &Device, steps_in_unit: i16) -> Result<()> {
    let side = 1 - steps_in_unit..steps_in_unit;
    let square = side.clone().flat_map(|i| side.clone().map(move |j| [i, j]));
    let points: Vec<_> = square.filter(|&[i, j]| i < 0 || j < 0).collect();
    let (n, h) = (points.len(), f32::from(steps_in_unit).recip());
    let a = laplacian(dev, &points)?.multiply(h.powi(-2))?;

    // The stencil is exact for cubics, so under this load the membrane takes the shape (x − x³)(y − y³).
    let on_grid = |f: fn([f32; 2]) -> f32| Array::from_fn(dev, [n], |[k]| f(points[k].map(|i| h * f32::from(i))));
    let load = on_grid(|[x, y]| 6.0 * x * y * (2.0 - x * x - y * y))?;
    let exact = on_grid(|[x, y]| x * y * (1.0 - x * x) * (1.0 - y * y))?;
    let sag = sparse::cg_with(&a, load, &Options::default().rtol(1e-4))?;
    let error = (sag.x - exact).abs().max(..)?.item()?;
    println!("{a:?} on {dev}\nthe sag is off by {error:.1e} after {} iterations", sag.iterations);
    assert!(error < 1e-4);

    for (found, known) in sparse::eigsh(&a, 3, Which::Smallest)?.values.to_vec()?.into_iter().zip(MODES) {
        println!("a mode at {found:.3}, which tends to {known:.3}");
        assert!((found / known - 1.0).abs() < 0.01);
    }
    Ok(())
}

/// The five-point stencil of −∇² on sorted grid points. Beyond them the membrane is fixed.
fn laplacian(dev: &Device, points: &[[i16; 2]]) -> Result<Csr<f32>> {
    let (mut values, mut rows, mut columns) = (Vec::new(), Vec::new(), Vec::new());
    for (row, &[i, j]) in (0..).zip(points) {
        for point in [[i, j], [i - 1, j], [i + 1, j], [i, j - 1], [i, j + 1]] {
            let Ok(column) = points.binary_search(&point) else { continue };
            values.push(if point == [i, j] { 4.0 } else { -1.0 });
            rows.push(row);
            columns.push(column as i64);
        }
    }
    let (nnz, n) = ([values.len()], points.len());
    let (rows, columns) = (Array::from_slice(dev, &rows, &nnz)?, Array::from_slice(dev, &columns, &nnz)?);
    Csr::from_triplets(Array::from_slice(dev, &values, &nnz)?, rows, columns, [n, n])
}

#[test]
fn the_sag_and_the_modes_are_the_known_ones() -> Result<()> {
    run(&ndkeel::open("cpu")?, 16)
}
