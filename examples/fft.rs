//! One very large inverse FFT, and then many small ones that each have a new length.
//!
//! A library that caches a plan for every length runs out of memory on this. ndkeel counts plans against the device's
//! budget, and drops them when room is needed. With `--budget`, the large transform streams through the device in
//! tiles.

pub mod common;

use std::f64::consts::TAU;
use std::path::PathBuf;

use ndkeel::{Array, Complex64, Device, Result, fft, random, s, tiled};

use crate::common::checks::{dft_bin_of_rows, distance_from_inverse_dft, evenly_spaced};
use crate::common::{
    AnyResult, HostMatrix, Report, Scenario, TiledRun, comma_separated, load_matrix, noise, parse_size, relative_error,
};

/// The frequency bands of a track, each of which costs a pair of transforms.
const BANDS: i64 = 30;

/// The inverse FFT of an f64 matrix; then 30 FFT pairs for each of many audio tracks, all of different lengths
#[derive(clap::Parser)]
pub struct Fft {
    /// The scenario's own size: 1000×1,000,000, and 40 tracks of a minute or more
    #[arg(long)]
    pub full: bool,
    /// Rows of the matrix
    #[arg(long, value_parser = parse_size, default_value = "100", default_value_if("full", "true", "1000"))]
    rows: usize,
    /// Columns of the matrix
    #[arg(long, value_parser = parse_size, default_value = "10000", default_value_if("full", "true", "1000000"))]
    columns: usize,
    /// Audio tracks
    #[arg(long, value_parser = parse_size, default_value = "36", default_value_if("full", "true", "40"))]
    tracks: usize,
    /// Samples in the shortest track
    #[arg(long, value_parser = parse_size, default_value = "8000", default_value_if("full", "true", "2646000"))]
    samples: usize,
    /// A real matrix to transform instead of a random one
    #[arg(long, value_name = "FILE.npy", conflicts_with_all = ["full", "rows", "columns"])]
    input: Option<PathBuf>,
}

impl Scenario for Fft {
    fn run(&self, device: &Device, report: &mut Report) -> AnyResult {
        let x = match &self.input {
            Some(path) => load_matrix::<f64>(device, path)?,
            None => random::normal(device, &[self.rows, self.columns], 1)?,
        };
        transform_matrix(x, report)?;
        self.filter_tracks_in_little_room(device, report)
    }

    fn run_tiled(&self, tiles: &TiledRun, report: &mut Report) -> AnyResult {
        let x = match &self.input {
            Some(path) => HostMatrix::load(path)?,
            None => HostMatrix::generate(self.rows, self.columns, |number, row| {
                row.iter_mut().zip(noise(number)).for_each(|(value, noise)| *value = noise);
            })?,
        };
        self.filter_tracks_in_little_room(tiles.device(), report)?;
        transform_in_tiles(tiles, &x, report)
    }
}

fn transform_matrix(x: Array<f64>, report: &mut Report) -> AnyResult {
    let (rows, columns) = (x.shape()[0], x.shape()[1]);
    report.job(format!("fft: ifftn of {rows}×{columns} f64"), |report| {
        let spectrum = fft::ifftn(&x, [0, 1])?;
        report.within("fftn undoes it", relative_error(fft::fftn(&spectrum, [0, 1])? - &x, &x)?, 1e-13)?;

        // A round trip would not notice two directions swapped, or two scales wrong.
        let sums = x.sum(0)?.to_vec()?;
        let terms = sums.iter().enumerate().map(|(j, sum)| sum * Complex64::cis(-TAU * j as f64 / columns as f64));
        let expected = terms.sum::<Complex64>() / x.size() as f64;
        let error = relative_error(spectrum.slice(s![0, -1])? - expected, &spectrum)?;
        report.within("bin [0, −1] is the defining sum, on the host", error, 1e-11)
    })
}

fn transform_in_tiles(tiles: &TiledRun, x: &HostMatrix<f64>, report: &mut Report) -> AnyResult {
    let [rows, columns] = x.shape();
    report.job(format!("fft: ifftn of {rows}×{columns} f64, from host memory to host memory"), |report| {
        let mut transform = |what| {
            let mut spectrum = HostMatrix::zeros(rows, columns)?;
            report.timed(what, || tiled::ifftn(&tiles.runner, &x.view(), &mut spectrum.view_mut(), [0, 1]))?;
            tiles.show_passes(x.view().len(), report);
            AnyResult::Ok(spectrum)
        };
        transform("the first call, which compiles and plans")?;
        let spectrum = transform("the second call, also into fresh memory")?;

        // One column of bins, each of which depends on all of x.
        let (bin, size) = (columns * 2 / 3, (rows * columns) as f64);
        let sums: Vec<_> = dft_bin_of_rows(x, bin, 1.0).into_iter().map(|sum| sum / size).collect();
        let error = distance_from_inverse_dft(&spectrum.view().column(bin).to_vec(), &sums);
        report.within("a column of bins is the defining sum, on the host", error, 1e-11)?;
        // The other way round, every bin counts: undoing the transform of the rows leaves that of a column.
        let column: Vec<_> = x.view().column(columns / 3).iter().map(|x| (x / rows as f64).into()).collect();
        let error = distance_from_inverse_dft(&dft_bin_of_rows(&spectrum, columns / 3, -1.0), &column);
        report.within("all bins together give back a column, on the host", error, 1e-11)
    })
}

impl Fft {
    /// Filters the tracks under a budget that holds the plans and temporaries of only a few of them.
    fn filter_tracks_in_little_room(&self, device: &Device, report: &mut Report) -> AnyResult {
        let whole = device.memory().budget;
        device.trim();
        device.set_memory_budget(whole.min((4 << 20) + 1024 * (self.samples + self.tracks) as u64))?;
        let outcome = self.filter_tracks(device, report);
        device.set_memory_budget(whole)?;
        outcome
    }

    fn filter_tracks(&self, device: &Device, report: &mut Report) -> AnyResult {
        let Self { tracks, samples, .. } = *self;
        report.job(format!("fft: {BANDS} pairs for each of {tracks} f32 tracks, from {samples} samples up"), |report| {
            let (mut worst, mut peaks) = (Array::<f32>::zeros(device, &[])?, Vec::new());
            let in_use = device.memory().in_use;
            device.reset_peak_memory();
            for number in 0..tracks {
                let track = random::normal::<f32>(device, &[samples + number], number as u64)?;
                let left = remove_every_band(&track)?.abs().max(..)?;
                worst.update(|worst| worst.maximum(&left))?;
                peaks.push(device.memory().peak);
            }
            report.within("nothing is left once every band is removed", worst.item()?.into(), 1e-4)?;

            let mib = |bytes: u64| format!("{:.1}", bytes as f64 / f64::from(1 << 20));
            let after = device.memory();
            report.note(
                "peak MiB as the tracks go by, plans included",
                comma_separated(evenly_spaced(tracks, 6).map(|i| mib(peaks[i]))),
            );
            report.note("budget in MiB", mib(after.budget));
            report.ensure("no overrun and no leak", after.peak <= after.budget && after.in_use == in_use)
        })
    }
}

/// Isolates one band of frequencies after another, and subtracts it.
fn remove_every_band(track: &Array<f32>) -> Result<Array<f32>> {
    let (len, mut rest) = (track.size(), track.clone());
    let bins = len as i64 / 2 + 1;
    let band_of_bin = (Array::arange(track.device(), 0, bins, 1)? * BANDS / bins).eval()?;
    for band in 0..BANDS {
        let mut spectrum = fft::rfft(&rest, 0)?;
        spectrum.update(|spectrum| spectrum * band_of_bin.equal(band).cast::<f32>())?;
        let isolated = fft::irfft(&spectrum, len, 0)?;
        rest.update(|rest| rest - &isolated)?;
    }
    Ok(rest)
}

/// Runs this scenario from the command line.
pub fn main() -> std::process::ExitCode {
    crate::common::main::<Fft>()
}
