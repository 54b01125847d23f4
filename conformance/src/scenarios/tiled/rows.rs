//! Users' closures over blocks of rows, and files as sources and sinks.

use ndkeel::ndarray::ArrayD;
use ndkeel::tiled::Runner;
use ndkeel::{Array, Complex64, Result, fft, npy, tiled};

use super::{HostLayout, Scenario, TightDevice, case, expect_close, expect_same};
use crate::model::Tier::{Full, Quick};
use crate::model::{Verdict, ensure};

pub fn all() -> Vec<Scenario> {
    vec![
        case::<f32>(Quick, "map_rows", 16, map),
        case::<f32>(Quick, "fold_rows", 16, |it| fold(it, 1)),
        // The closure needs far more than is planned for, so its blocks must shrink.
        case::<f32>(Full, "fold_rows/shrinking", 16, |it| fold(it, 40)),
        case::<f64>(Full, "files", 32, files),
    ]
}

fn map(it: &TightDevice) -> Verdict {
    let (x, y) = (it.normal::<f32>(&[300, 2, 3], 1)?, HostLayout::Strided.copy(&it.normal::<f32>(&[300], 2)?));
    let formula = |(x, y): (Array<f32>, Array<f32>)| -> Result<_> {
        Ok(((x.max(-1)? * y.expand_dims(1)?).eval()?, y.less(0.0).eval()?))
    };
    let (mut products, mut signs) = (HostLayout::Strided.blank(&[300, 2]), HostLayout::Dense.blank(&[300]));
    it.run(|runner| tiled::map_rows(runner, (&x, &y), (&mut products, &mut signs), |_, blocks| formula(blocks)))?;
    let wanted = formula((it.resident(&x)?, it.resident(&y)?))?;
    expect_same(&products, &wanted.0.to_ndarray()?)?;
    expect_same(&signs, &wanted.1.to_ndarray()?)
}

/// `yᵀx`, by a closure that holds so many `copies` of its block.
fn fold(it: &TightDevice, copies: usize) -> Verdict {
    let (x, y) = (it.normal::<f32>(&[500, 4], 1)?, it.normal::<f32>(&[500], 2)?);
    let (sum, next_row) = it.run(|runner| {
        let initial = (Array::<f32>::zeros(it.device, &[4])?, Some(0));
        let (sum, next_row) = tiled::fold_rows(runner, (&x, &y), initial, |(sum, next_row), rows, (x, y)| {
            let _held = (0..copies).map(|_| x.copy()).collect::<Result<Vec<_>>>()?;
            Ok(((sum + y.matmul(&x)?).eval()?, (*next_row == Some(rows.start)).then_some(rows.end)))
        })?;
        Ok((sum.to_ndarray()?, next_row))
    })?;
    ensure!(next_row == Some(500), "the blocks do not follow one another to the end");
    expect_close("yᵀx", &sum, &it.resident(&y)?.matmul(&it.resident(&x)?)?.to_ndarray()?, 64.0)
}

/// From a file to a file, with all scratch in files too.
fn files(it: &TightDevice) -> Verdict {
    let folder = tempfile::tempdir().map_err(ndkeel::Error::from)?;
    let [input, output] = ["input.npy", "output.npy"].map(|name| folder.path().join(name));
    let on_disk = |runner: &Runner| runner.clone().scratch_memory(0).scratch_folder(folder.path());
    let x = it.normal::<f64>(&[500, 3], 1)?;
    npy::save(&input, &it.on_reference(&x)?)?;
    let (source, resident) = (npy::Reader::<f64>::open(&input)?, it.resident(&x)?);

    it.run(|runner| tiled::fftn(on_disk(runner), &source, &mut npy::Writer::new(&output), [0, 1]))?;
    let spectrum = npy::load::<Complex64>(it.reference, &output)?.to_ndarray()?;
    expect_close("fftn", &spectrum, &fft::fftn(&resident, [0, 1])?.to_ndarray()?, 32.0)?;

    let mut r = ArrayD::default(&[3, 3][..]);
    it.with_solver().run(|runner| tiled::qr(on_disk(runner), &source, &mut npy::Writer::new(&output), &mut r))?;
    expect_close("q r", &npy::load(it.reference, &output)?.matmul(&it.on_reference(&r)?)?.to_ndarray()?, &x, 64.0)?;

    // The input is replaced only once it has been read.
    it.run(|runner| tiled::sort(on_disk(runner), &source, &mut npy::Writer::new(&input), 0))?;
    expect_same(&npy::load::<f64>(it.reference, &input)?.to_ndarray()?, &resident.sort(0)?.to_ndarray()?)?;
    let left = std::fs::read_dir(folder.path()).map_err(ndkeel::Error::from)?.count();
    ensure!(left == 2, "the folder has {left} files, and not just the input and the output");
    Ok(())
}
