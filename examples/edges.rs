//! Finds the edges of a disc in a noisy photograph by Marr and Hildreth's method, as the zero crossings of the
//! Laplacian of a Gaussian. Template matching first finds its centre. Both are checked against the disc that was drawn.
//!
//! `cargo run --release --features cuda,wgpu --example edges -- [device]`

use std::f32::consts::TAU;

use ndkeel::signal::{self, Boundary, ConvolveMode};
use ndkeel::{Array, Device, Expr, Result, random, s};

const RADIUS: f32 = 60.0;
const CENTRE: [f32; 2] = [150.0, 301.0];
const SIGMA: f64 = 4.0;

fn main() -> Result<()> {
    let dev = ndkeel::open(std::env::args().nth(1).as_deref().unwrap_or("auto"))?;
    // The noise is half as strong as the disc is bright.
    let noise = random::normal::<f32>(&dev, &[384, 512], 1)?;
    let photograph = (100.0 + 40.0 * disc(&dev, [384, 512], CENTRE)? + 20.0 * noise).cast::<u8>().eval()?;
    let shades = photograph.cast::<f32>() - photograph.cast::<f32>().mean(..)?;

    // A template of this size goes through transforms.
    let matches = signal::correlate(&shades, disc(&dev, [129, 129], [64.0, 64.0])?, ConvolveMode::Same)?;
    let best = matches.argmax(..)?.unravel_index(matches.shape())?;
    let centre = [best[0].item()? as f32, best[1].item()? as f32];

    let curvature = |orders: &[usize]| signal::gaussian_filter_with(&shades, &[SIGMA], Boundary::Reflect, orders, 5.0);
    let laplacian = curvature(&[2, 0])? + curvature(&[0, 2])?;
    // Along each ray from the centre, the Laplacian has a trough inside the edge, and a crest outside it.
    let angles = Array::linspace_without_endpoint(&dev, 0.0, TAU, 360)?.expand_dims(1)?;
    let radii = Array::<f32>::linspace(&dev, 40.0, 80.0, 401)?;
    let rays = [centre[0] + &radii * angles.sin(), centre[1] + &radii * angles.cos()];
    let profile = signal::map_coordinates(&laplacian, rays, Boundary::Nearest)?.mean(0)?;
    let extremes: [i64; 2] = [profile.argmin(0)?.item()?, profile.argmax(0)?.item()?];
    let [trough, crest] = extremes.map(|position| usize::try_from(position).expect("a position"));
    let rise = s![trough..crest];
    let radius = Array::<f32>::zeros(&dev, &[])?.interp(&profile.slice(rise)?, &radii.slice(rise)?)?.item()?;

    println!("on {dev}: a disc of radius {radius:.2} at {centre:?}; it was drawn with {RADIUS} at {CENTRE:?}");
    assert!(centre == CENTRE && (radius - RADIUS).abs() < 0.5);
    Ok(())
}

/// An image of 1 within the disc, and 0 outside it.
fn disc(dev: &Device, shape: [usize; 2], centre: [f32; 2]) -> Result<Expr<f32>> {
    let from_centre = |axis: usize| Array::arange(dev, -centre[axis], shape[axis] as f32 - centre[axis], 1.0);
    Ok(from_centre(0)?.expand_dims(1)?.hypot(from_centre(1)?).less(RADIUS).cast())
}
