//! Compiles every template for each type and at its boundary sizes. Needs NVRTC, but no GPU.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ndkeel_core::backend::job::{self, Fold};
use ndkeel_core::backend::{Buffer, Instruction, Program};
use ndkeel_core::*;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::{Access, HopperSift, Kernel, MEDIUM_THREADS, Radix, Reading, Routine, Small};
use crate::driver::Library;
use crate::vendor::nvrtc::Target;

/// Computes nothing, and keeps the programs that it is given: only `ndkeel-core` can build them.
struct Recorder(Arc<Mutex<Vec<Program>>>);

macro_rules! ignore {
    ($($method:ident $job:ident),*) => {$(
        fn $method(&self, _: &job::$job) -> Result<()> {
            Ok(())
        }
    )*};
}

// SAFETY: its buffers have no memory, and `download` leaves the zeros that it is given.
#[expect(unsafe_code, reason = "the contract of `Backend`")]
unsafe impl Backend for Recorder {
    fn info(&self) -> DeviceInfo {
        DeviceInfo::new("recorder", "", u64::MAX)
    }
    fn sync(&self) -> Result<()> {
        Ok(())
    }
    fn alloc(&self, bytes: usize) -> Result<Buffer> {
        Ok(Buffer::new((), bytes))
    }
    fn download(&self, _: &mut job::Download) -> Result<()> {
        Ok(())
    }
    fn map(&self, job: &job::Map) -> Result<()> {
        self.0.lock().push(job.values.program.clone());
        Ok(())
    }
    ignore!(upload Upload, reduce Reduce, scan Scan, gather Gather, scatter Scatter, matmul Matmul, lu Lu, qr Qr);
    ignore!(triangular_solve TriangularSolve, cholesky Cholesky, eigh Eigh, svd Svd, fft Fft, sort Sort);
}

fn record<T: Element>(formula: impl FnOnce(&Array<T>, &Array<T>) -> Result<()>) -> Vec<Program> {
    let programs = Arc::new(Mutex::new(Vec::new()));
    let device = Device::new(Recorder(programs.clone()));
    let input = || Array::from_slice(&device, &[T::default()], &[1]).unwrap();
    formula(&input(), &input()).unwrap();
    std::mem::take(&mut programs.lock())
}

fn evaluate<T: Element>(expression: Expr<T>) -> Result<()> {
    expression.eval().map(drop)
}

/// Between them, these use every primitive on every type that it takes.
fn every_primitive() -> Vec<Program> {
    fn ordered<T: Ordered>() -> Vec<Program> {
        record::<T>(|a, b| {
            let tests = a.less(b) & a.less_equal(b) | a.equal(b) ^ !a.not_equal(b) & a.cast::<bool>();
            let integers = a.cast::<u8>().cast::<i64>() + a.cast::<i32>().cast::<i64>() + a.cast::<u32>().cast::<i64>();
            let wide = (integers + a.cast::<i64>()).cast::<u64>() + a.cast::<u64>();
            let all = wide.cast::<f64>() + a.cast::<f32>().cast::<f64>() + a.cast::<f64>();
            evaluate(tests.select(all.cast::<T>(), a.clip(b, T::default())))
        })
    }
    fn integer<T: Integer>() -> Vec<Program> {
        record::<T>(|a, b| evaluate((((-a + b - a) * b / a % b).abs().pow(a) << b >> a & b | a) ^ !b))
    }
    fn real<T: RealFloat>() -> Vec<Program> {
        record::<T>(|a, b| {
            let rounded = (a % b).round().floor().ceil().trunc().pow(b).atan2(a).hypot(b).copysign(a);
            evaluate(rounded.expm1().log1p().log2().log10().asin().acos().atan().asinh().acosh().atanh())
        })
    }
    fn float<T: Float>() -> Vec<Program> {
        record::<T>(|a, b| {
            evaluate((-a * b / a - b).sqrt().exp().log() + a.abs())?;
            evaluate(a.sin() + a.cos() + a.tan())?;
            evaluate(a.sinh() + a.cosh() + a.tanh())?;
            random::normal::<T>(a.device(), &[1], 0).map(drop)
        })
    }
    macro_rules! all {
        ($($function:ident: $($element:ty),*;)*) => { [$($($function::<$element>()),*),*].concat() };
    }
    all! {
        ordered: bool, u8, i32, u32, i64, u64, f32, f64;
        integer: u8, i32, u32, i64, u64;
        real: f32, f64;
        float: f32, f64, Complex32, Complex64;
    }
}

/// A program with two inputs, for each type.
fn selections() -> Vec<Program> {
    fn selection<T: Element>() -> Vec<Program> {
        record::<T>(|a, b| evaluate(a.equal(b).select(a, T::default())))
    }
    macro_rules! all {
        ($($element:ty),*) => { [$(selection::<$element>()),*].concat() };
    }
    all!(bool, u8, i32, u32, i64, u64, f32, f64, Complex32, Complex64)
}

fn reading(program: &Program, rank: usize, pack_axis: usize, width: usize, access: [Access; 2]) -> Reading {
    let inputs = program.steps().iter().filter(|step| matches!(step.instruction, Instruction::Input(_))).count();
    let access = access.into_iter().cycle().take(inputs).collect();
    Reading { program: program.clone(), rank, pack_axis, width, depth: 2, access }
}

fn expression_kernels() -> Vec<Kernel> {
    use Access::{Broadcast, Packed, Strided, Tiled};
    let plain = |program: &Program| Kernel::Map(Reading { depth: 1, ..reading(program, 1, 0, 1, [Strided; 2]) });
    let mut kernels: Vec<_> = every_primitive().iter().map(plain).collect();
    for program in &selections() {
        let (dtype, width) = (program.dtype(), 16 / program.dtype().size());
        kernels.push(Kernel::Map(reading(program, 2, 1, width, [Packed, Broadcast])));
        let tile = [4096 / dtype.size().max(4), 4];
        kernels.push(Kernel::MapTiled(reading(program, 3, 2, 1, [Tiled; 2]), tile));
        let sums: &[_] = if dtype.is_float() || dtype.size() == 8 { &[Fold::Sum, Fold::Product] } else { &[] };
        let extremes: &[_] = if dtype.is_complex() { &[] } else { &[Fold::Max, Fold::Min, Fold::ArgMax, Fold::ArgMin] };
        // Rows and columns take turns, so each type meets both.
        for (turn, &fold) in sums.iter().chain(extremes).enumerate() {
            let reading = reading(program, 2, turn % 2, width.min(4), [Packed, Strided]);
            kernels.push(Kernel::Reduce { reading, fold, kept: 1 });
        }
        for &fold in sums {
            let rows =
                |chained| Kernel::ScanRows { reading: reading(program, 1, 0, width, [Packed; 2]), fold, chained };
            kernels.extend([
                rows(true),
                rows(false),
                Kernel::ScanColumns(reading(program, 2, 1, 1, [Strided; 2]), fold),
            ]);
        }
    }
    let keep = reading(&selections()[0], 1, 0, 1, [Strided; 2]);
    kernels.extend([DType::U8, DType::Complex64].map(|dtype| Kernel::Compress(keep.clone(), dtype)));
    // The most parameters that a kernel can have.
    let widest = record::<f32>(|a, _| {
        let arrays: Vec<_> =
            (1..Program::MAX_INPUTS).map(|_| Array::from_slice(a.device(), &[0.0], &[1])).collect::<Result<_>>()?;
        let sum = arrays.iter().skip(1).fold(Expr::from(&arrays[0]), |sum, array| sum + array);
        evaluate((1..Program::MAX_SCALARS).fold(sum, |sum, _| sum + 1.0f32))
    });
    kernels.push(Kernel::Map(reading(&widest[0], MAX_RANK, MAX_RANK - 1, 1, [Strided; 2])));
    kernels
}

fn other_kernels() -> Vec<Kernel> {
    let mut kernels =
        vec![Kernel::Sketch(DType::F32), Kernel::Sketch(DType::F64), Kernel::Shortlist, Kernel::Precision];
    for &dtype in DType::ALL {
        kernels.extend([1, MAX_RANK].map(|rank| Kernel::Indexing { dtype, rank }));
        if dtype != DType::Bool {
            kernels.push(Kernel::Matmul(dtype));
            let sizes = [[1; 3], [9, 3, 16], [Small::LIMIT; 3]];
            kernels.extend(sizes.map(|[m, n, k]| Kernel::Small(Small { routine: Routine::Matmul, dtype, m, n, k })));
        }
        if !dtype.is_complex() {
            let depth = if dtype.is_float() { 16 } else { 4 };
            kernels.extend([
                Kernel::WarpSort { dtype, depth },
                Kernel::BlockSort { dtype, depth },
                Kernel::TopK(dtype),
            ]);
            for (position, with_indices) in [(DType::U32, false), (DType::U32, true), (DType::U64, true)] {
                kernels.push(Kernel::RadixSort(Radix { dtype, position, with_indices }));
            }
        }
        if !dtype.is_float() {
            continue;
        }
        kernels.extend([Kernel::Staging(dtype), Kernel::MediumQr(dtype), Kernel::MediumSvd(dtype)]);
        kernels.push(Kernel::Panels(dtype));
        kernels.push(Kernel::MediumEigh { dtype, capacity: 40 });
        kernels.extend([64, MEDIUM_THREADS].map(|capacity| Kernel::MediumEliminate { dtype, capacity }));
        let mut small = |routine, m, n, k| kernels.push(Kernel::Small(Small { routine, dtype, m, n, k }));
        // The smallest, and the largest for each size of team, which needs the most shared memory.
        for n in [1, 4, 8, 9, 16, Small::LIMIT] {
            [
                (Routine::Lu, 0),
                (Routine::Lu, n),
                (Routine::Pivots, 0),
                (Routine::Cholesky, 0),
                (Routine::Qr, n),
                (Routine::Eigh, 0),
                (Routine::Svd, 0),
            ]
            .into_iter()
            .for_each(|(routine, k)| small(routine, n, n, k));
        }
        small(Routine::Lu, 1, 1, Small::LIMIT);
        small(Routine::Qr, 1, Small::LIMIT, 1);
        small(Routine::Qr, Small::LIMIT, 1, Small::LIMIT);
        small(Routine::Svd, Small::LIMIT, 1, 0);
    }
    kernels
}

#[test]
#[ignore = "needs NVRTC on the library path; .ci/run installs it and runs this"]
fn every_template_compiles() {
    let kernels = [expression_kernels(), other_kernels()].concat();
    // Each NVRTC takes a sample for a card at the edge of what it knows. CUDA 13's also takes all for Hopper.
    let (edge, is_latest) = match Library::Nvrtc.version().unwrap()[..] {
        [12, ..8] => (70, false),
        [12, _] => (120, false),
        _ => (75, true),
    };
    let (hopper, edge) = (Target::new(90).unwrap(), Target::new(edge).unwrap());
    let sifts = [1, HopperSift::MAX_STEPS].map(|steps| Kernel::HopperSift(HopperSift { steps }));
    let mut jobs: Vec<_> = sifts.iter().map(|kernel| (kernel, hopper.specific(true), None)).collect();
    let mut seen = HashMap::new();
    for kernel in &kernels {
        let earlier = seen.entry(kernel.source().template.0).and_modify(|count| *count += 1).or_insert(0);
        // Optimising takes most of the time, so only the first of each template is built just as a user's would be.
        let haste = (*earlier > 0 && is_latest).then_some("--Ofast-compile=max");
        jobs.extend(is_latest.then_some((kernel, hopper, haste)));
        jobs.extend((*earlier % if is_latest { 5 } else { 9 } == 0).then_some((kernel, edge, haste)));
    }
    let compile = |(kernel, target, haste): &(&Kernel, Target, Option<&str>)| {
        let source = kernel.source();
        let failure = target.compile(&source.files(), &[&source.options, haste.as_slice()].concat()).err()?;
        Some(format!("{} for {target:?}:\n{}{failure}", source.template.0, source.instance))
    };
    let failures: Vec<_> = jobs.par_iter().filter_map(compile).collect();
    let mut templates = HashSet::new();
    let examples: Vec<_> =
        failures.iter().filter(|failure| templates.insert(failure.split(' ').next())).cloned().collect();
    assert!(failures.is_empty(), "{} of {} failed, such as:\n{}", failures.len(), jobs.len(), examples.join("\n"));
    println!("compiled {} kernels", jobs.len());
}
