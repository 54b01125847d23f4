//! Particular inputs, from bug reports against other libraries. Single calls are among the operations' samples.

mod independence;
mod special;
mod subnormals;

use ndkeel::ndarray::Array2;
use ndkeel::{Array, Complex32, DType, Device, ErrorKind, fft, linalg, random, s};

use super::{Scenario, expect_all, expect_below, expect_equal};
use crate::data::Seed;
use crate::model::Tier::{Full, Quick};
use crate::model::{Verdict, ensure, expect_error};

const EPSILON: f64 = f32::EPSILON as f64;

pub fn all() -> Vec<Scenario> {
    let mut cases = vec![
        Scenario::new(Quick, "hard/svd_of_ones", |it| svd_of_ones(&it.device)),
        Scenario::new(Quick, "hard/own_transpose", |it| own_transpose(&it.device)),
        Scenario::new(Quick, "hard/irfft_of_imaginary_mean", |it| irfft_of_imaginary_mean(&it.device)),
        Scenario::new(Quick, "hard/usable_after_errors", |it| usable_after_errors(&it.device)).needs(&[DType::F64]),
        Scenario::new(Quick, "hard/failed_members_on_recycled_memory", |it| it.with_own_device(recycled_memory)),
        Scenario::new(Quick, "hard/unique_of_host_column/1000", |it| unique_of_host_column(&it.device, 1000)),
        Scenario::new(Full, "hard/unique_of_host_column/100000", |it| unique_of_host_column(&it.device, 100_000)),
        Scenario::new(Full, "hard/mean_of_long_columns", |it| {
            expect_all(&Array::<f32>::ones(&it.device, &[20_000_000, 2])?.mean(0)?, 1.0)
        }),
        Scenario::new(Full, "hard/non_finite_at_4096", |it| non_finite(&it.device, 4096)),
        Scenario::new(Quick, "hard/random_streams/single", |it| independence::single(&it.device)),
        Scenario::new(Quick, "hard/random_streams/mixed", |it| independence::mixed(&it.device)).needs(&[DType::F64]),
        Scenario::new(Quick, "hard/random_streams/shapes", |it| independence::shapes(&it.device)),
        Scenario::new(Full, "hard/transfer_in_chunks", |it| transfer_in_chunks(&it.device, &it.reference)),
    ];
    cases.extend(special::all().into_iter().chain(subnormals::all()));
    cases
}

fn svd_of_ones(device: &Device) -> Verdict {
    let values = linalg::svd(&Array::<f32>::ones(device, &[3, 5])?)?.s.to_vec()?;
    let errors = values.iter().zip([15f64.sqrt(), 0.0, 0.0]).map(|(&got, wanted)| (f64::from(got) - wanted).abs());
    expect_below(&format!("the error of {values:?}"), errors.sum(), 30.0 * EPSILON)
}

fn own_transpose(device: &Device) -> Verdict {
    const N: i32 = 67;
    let matrix = || Array::arange(device, 0, N * N, 1)?.reshape(&[N as usize; 2]);
    let sums: Vec<_> = (0..N * N).map(|at| at + at % N * N + at / N).collect();
    let wanted = Array::from_slice(device, &sums, &[N as usize; 2])?;

    let mut updated = matrix()?;
    updated.update(|x| x + x.matrix_transpose().expect("it has two axes"))?;
    expect_equal(&updated, &wanted, 0)?;
    let mut assigned = matrix()?;
    assigned.assign_slice(s![..], &assigned + assigned.matrix_transpose()?)?;
    expect_equal(&assigned, &wanted, 0)
}

fn irfft_of_imaginary_mean(device: &Device) -> Verdict {
    let mut spectrum = fft::rfft(&Array::<f32>::ones(device, &[8192])?, 0)?;
    spectrum.assign_slice(s![0], spectrum.slice(s![0])? + Complex32::new(0.0, 100.0))?;
    let error = (fft::irfft(&spectrum, 8192, 0)? - 1.0).abs().max(..)?.item()?;
    expect_below("the distance from all ones", error.into(), 16.0 * EPSILON)
}

fn usable_after_errors(device: &Device) -> Verdict {
    let values = Array::<i64>::arange(device, 0, 20, 1)?;
    let culprit = Array::from_slice(device, &[900], &[1])?;
    let refusals = [
        (Array::<f64>::zeros(device, &[1 << 62]).map(drop), ErrorKind::SizeOverflow),
        (Array::<u8>::zeros(device, &[1 << 50]).map(drop), ErrorKind::OutOfMemory),
        (values.take(&culprit, 0).map(drop), ErrorKind::Index),
    ];
    refusals.into_iter().try_for_each(|(outcome, kind)| expect_error(outcome, kind).map(drop))?;
    expect_all(&values.sum(..)?, 190)
}

/// A status that is only written on failure would pass on fresh memory, as would one only written on success.
fn recycled_memory(device: &Device) -> Verdict {
    device.set_block_caching(true);
    for n in [3, 40] {
        let doubling = (Array::<f32>::eye(device, n)? * 2.0).eval()?;
        let b = Array::ones(device, &[n])?;
        for (zero, nan) in [(1, 3), (0, 2), (4, 1)] {
            let mut a = doubling.broadcast_to(&[5, n, n])?;
            a.assign_slice(s![zero], 0.0)?;
            a.assign_slice(s![nan, -1, 0], f32::NAN)?;
            let solved = linalg::solve_each(&a, &b)?;
            let (ok, x) = (solved.ok.to_vec()?, solved.value.to_vec()?);
            for (index, x) in x.chunks(n).enumerate() {
                let is_sound = index != zero && index != nan;
                let is_right = x.iter().all(|&x| if is_sound { x == 0.5 } else { x.is_nan() });
                ensure!(ok[index] == is_sound && is_right, "{zero} is zero and {nan} NaN, but ok = {ok:?}, x = {x:?}");
            }
        }
    }
    Ok(())
}

fn unique_of_host_column(device: &Device, rows: usize) -> Verdict {
    let table = Array2::from_shape_fn([rows, 210], |(row, column)| (Seed(0).at(row).below(7) + 10 * column) as f32);
    let labels = Array::from_ndarray(device, &table.column(0))?.unique_values()?.to_vec()?;
    ensure!(labels == [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0], "got {labels:?}, wanted 0 to 6");
    Ok(())
}

fn non_finite(device: &Device, n: usize) -> Verdict {
    let (mut a, b) = (random::normal::<f32>(device, &[n, n], 1)?, Array::ones(device, &[n])?);
    for bad in [f32::NAN, f32::INFINITY] {
        a.assign_slice(s![-1, -2], bad)?;
        let outcomes = [
            linalg::solve(&a, &b).map(drop),
            linalg::cholesky(&a).map(drop),
            linalg::qr(&a).map(drop),
            linalg::eigh(&a).map(drop),
            linalg::svd(&a).map(drop),
        ];
        outcomes.into_iter().try_for_each(|outcome| expect_error(outcome, ErrorKind::NonFinite).map(drop))?;
    }
    Ok(())
}

/// Transfers more than the 64 MiB that core moves at once, and any backend's staging buffers.
fn transfer_in_chunks(device: &Device, cpu: &Device) -> Verdict {
    let values: Vec<_> = (0..(9 << 20) + 3).map(|position| Seed(0).at(position).0).collect();
    let uploaded = Array::from_slice(device, &values, &[values.len()])?;
    for copy in [uploaded.to_vec()?, uploaded.to_device(cpu)?.to_device(device)?.to_vec()?] {
        let wrong = copy.iter().zip(&values).position(|(got, wanted)| got != wanted);
        ensure!(wrong.is_none(), "the first element that changed on the way is {wrong:?}");
    }
    Ok(())
}
