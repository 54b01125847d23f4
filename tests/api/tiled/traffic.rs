//! How often, and in what runs, sources are read and sinks are written.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use ndkeel::ndarray::{Array2, ArrayD};
use ndkeel::{Array, Complex64, Result, fft, linalg, npy, tiled};

use super::{Metered, any, normal, small, watched};
use crate::cpu;

#[test]
fn ten_times_the_input_adds_at_most_one_pass_to_a_sort() -> Result<()> {
    let passes = [2_000, 20_000].map(|len| {
        let (runner, reports) = watched(&small(32 << 10));
        tiled::sort(&runner, &normal(&[len]), &mut any(), 0).unwrap();
        let reports = reports.lock().unwrap();
        for pass in reports.chunk_by(|a, b| a.pass == b.pass) {
            let (first, last) = (pass[0], pass[pass.len() - 1]);
            assert!(first.done == 0 && last.done == last.total && pass.is_sorted_by(|a, b| a.done < b.done));
            assert_eq!(last.bytes_read, 8 * len as u64);
            // Tiles stay at least half full.
            assert!(last.total <= 2 * reports[0].total);
        }
        reports[reports.len() - 1].pass + 1
    });
    assert_eq!(passes, [2, 3]);
    Ok(())
}

#[test]
fn an_operand_that_a_batch_shares_is_read_once() -> Result<()> {
    let (square, columns) = (Array2::<f64>::eye(64).into_dyn() * 20.0 + normal(&[64, 64]), normal(&[1000, 64, 1]));
    let (dev, mut out) = (small(1 << 20), ArrayD::zeros(columns.shape()));
    let (a, b) = (Array::from_ndarray(&cpu(), &square)?, &columns);
    let b_resident = Array::from_ndarray(a.device(), b)?;
    let (shared, (runner, reports)) = (Metered::new(square), watched(&dev));
    let check = |out: &ArrayD<f64>, wanted: Array<f64>| {
        crate::assert_close(&wanted, out.as_slice().unwrap());
        assert_eq!(shared.elements.swap(0, Relaxed), 64 * 64);
        // If the shared operand were charged to each batch element, a tile would have room for only a handful.
        assert!((3..20).contains(&std::mem::take(&mut *reports.lock().unwrap()).len()));
    };
    tiled::matmul(&runner, &shared, b, &mut out)?;
    check(&out, a.matmul(&b_resident)?);
    tiled::solve(&runner, &shared, b, &mut out)?;
    check(&out, linalg::solve(&a, &b_resident)?);
    tiled::lstsq(&runner, &shared, b, &mut out, &mut any(), &mut any())?;
    check(&out, linalg::lstsq(&a, &b_resident)?.x);

    let (rows, mut out) = (normal(&[1000, 1, 64]), ArrayD::zeros(&[1000, 1, 64][..]));
    let wanted = Array::from_ndarray(a.device(), &rows)?.matmul(&a)?;
    tiled::matmul(&runner, &rows, &shared, &mut out)?;
    check(&out, wanted.clone());
    // A shared operand that does not fit is read for each block of rows, and not for each batch element.
    tiled::matmul(&small(48 << 10), &rows, &shared, &mut out)?;
    crate::assert_close(&wanted, out.as_slice().unwrap());
    assert!(shared.elements.load(Relaxed) <= 64 * 64 * 64);
    Ok(())
}

#[test]
fn columns_outside_memory_are_sorted_in_long_runs() -> Result<()> {
    // Lanes that are longer than a tile, lanes that fit one at a time, and many lanes.
    for shape in [[1, 20_000, 2], [3, 2000, 3], [2, 500, 150]] {
        let (x, mut out) = (Metered::new(normal(&shape)), Metered::new(ArrayD::zeros(&shape[..])));
        tiled::sort(&small(256 << 10), &x, &mut out, 1)?;
        assert_eq!(out.array, Array::from_ndarray(&cpu(), &x.array)?.sort(1)?.to_ndarray()?);
        for side in [x, out] {
            assert_eq!(side.elements.into_inner(), side.array.len());
            assert!(side.calls.into_inner() <= side.array.len() / 32, "{shape:?}");
        }
    }
    Ok(())
}

/// Saves `x` in C order or in Fortran order.
fn save(path: &Path, x: &ArrayD<f64>, fortran_order: bool) -> Result<npy::Reader<f64>> {
    let lengths: String = x.shape().iter().map(|len| format!("{len},")).collect();
    let (order, stored) = if fortran_order { ("True", x.t()) } else { ("False", x.view()) };
    let header = format!("{:117}\n", format!("{{'descr': '<f8', 'fortran_order': {order}, 'shape': ({lengths})}}"));
    let data: Vec<_> = stored.iter().flat_map(|value| value.to_le_bytes()).collect();
    std::fs::write(path, [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &data].concat())?;
    npy::Reader::open(path)
}

/// The reads and writes that `call` asks of the system. On the only worker of a pool, it stays on one thread.
#[cfg(target_os = "linux")]
fn system_calls(call: impl FnOnce() -> Result<()> + Send) -> Result<usize> {
    let count = || -> Result<usize> {
        let counters = std::fs::read_to_string("/proc/thread-self/io")?;
        let calls = counters.lines().filter(|line| line.starts_with("sysc"));
        Ok(calls.map(|line| line["syscr: ".len()..].parse::<usize>().unwrap()).sum())
    };
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        let before = count()?;
        call().and_then(|()| Ok(count()? - before))
    })
}

#[test]
#[cfg(target_os = "linux")]
fn files_of_either_order_are_transformed_in_long_runs_along_any_axis() -> Result<()> {
    let (dev, folder) = (small(1 << 20), tempfile::tempdir()?);
    let [input, output] = ["x.npy", "spectrum.npy"].map(|name| folder.path().join(name));
    for shape in [&[2000, 20][..], &[3, 12_000], &[12_000, 3], &[30, 1, 40, 32]] {
        let x = normal(shape);
        for (axis, fortran_order) in (0..shape.len()).flat_map(|axis| [(axis, false), (axis, true)]) {
            let source = save(&input, &x, fortran_order)?;
            let calls = system_calls(|| tiled::fft(&dev, &source, &mut npy::Writer::new(&output), axis))?;
            assert!((2..x.len() / 16).contains(&calls), "{calls} for {shape:?}, axis {axis}, Fortran {fortran_order}");
            let wanted = fft::fft(&Array::from_ndarray(&cpu(), &x)?, axis)?.to_vec()?;
            crate::assert_close(&npy::load::<Complex64>(&cpu(), &output)?, &wanted);
        }
    }
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn fortran_order_files_are_read_in_long_runs_by_any_call() -> Result<()> {
    let (dev, file, mut out) = (small(256 << 10), tempfile::NamedTempFile::new()?, Vec::new());
    let (x, ones) = (normal(&[40, 1500]), ArrayD::ones(&[1500][..]));
    let (source, resident) = (save(file.path(), &x, true)?, Array::from_ndarray(&cpu(), &x)?);
    let most = x.len() / 16;
    for axis in [0, 1] {
        assert!(system_calls(|| tiled::sort(&dev, &source, &mut out, axis))? < most);
        assert_eq!(out, resident.sort(axis)?.to_vec()?);
    }
    assert!(system_calls(|| tiled::matmul(&dev, &source, &ones, &mut out))? < most);
    crate::assert_close(&resident.sum(1)?, &out);
    // Behind a pointer, and with the copy in a file too.
    let on_disk = tiled::Runner::new(&dev).scratch_memory(0);
    assert!(system_calls(|| tiled::map_rows(&on_disk, &Box::new(&source), &mut out, |_, x| Ok(x)))? < most);
    assert_eq!(out, resident.to_vec()?);
    Ok(())
}
