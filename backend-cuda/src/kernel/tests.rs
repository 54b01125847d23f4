//! Checks the templates without a GPU: the names of their parameters, and with NVRTC, that each compiles for every
//! dtype and at its boundary sizes, with the signatures that the host declares.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ndkeel_core::backend::job::{self, Fold};
use ndkeel_core::backend::{Buffer, Instruction, Program};
use ndkeel_core::*;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::argument::{Argument, CType, Extents, Fields};
use super::nvrtc::CompileTarget;
use super::signatures::TEMPLATES;
use super::source::{HEADERS, KernelSource};
use super::{Access, Kernel, LoadPlan, MEDIUM_THREADS, RadixPass, SmallKernel, SmallRoutine};
use super::{ProductKernel, Storage};
use crate::library::Library;

/// A backend that computes nothing, and keeps the programs that it is given: only `ndkeel-core` can build them.
struct Recorder(Arc<Mutex<Vec<Program>>>);

macro_rules! ignore {
    ($($method:ident $job:ident),*) => {$(
        fn $method(&self, _: &job::$job) -> Result<()> {
            Ok(())
        }
    )*};
}

// SAFETY: its buffers have no memory, and `download` leaves the zeros that it is given.
unsafe impl Backend for Recorder {
    fn info(&self) -> DeviceInfo {
        let mut info = DeviceInfo::new("recorder", "", u64::MAX);
        info.program_limits = crate::jobs::program_limits();
        info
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
    fn tally(&self, job: &job::Tally) -> Result<()> {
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
            let rounded = (a % b).round().floor().ceil().trunc().pow(b).atan2(a).hypot(b).copysign(a).mul_add(a, b);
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
        ordered: i8, i16, u16, ndkeel_core::f16, ndkeel_core::bf16;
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
    all!(bool, u8, i32, u32, i64, u64, ndkeel_core::f16, f32, f64, Complex32, Complex64)
}

/// Programs that load from tables, fold rows or have several results, for each type.
fn fused_programs() -> Vec<Program> {
    fn loading<T: Element>() -> Vec<Program> {
        record::<T>(|a, _| {
            let a = a.broadcast_to(&[64, 1024])?;
            eval_together((a.equal(a.roll(1, 1)?), Expr::from(a.tril(0)?))).map(drop)
        })
    }
    fn folding<T: Ordered>() -> Vec<Program> {
        record::<T>(|a, _| {
            let a = a.broadcast_to(&[64, 1024])?;
            let shifted = a.roll(1, 0)?;
            evaluate(shifted.less(a.max(KeepDims(1))?).select(a.sum(KeepDims(1))?, T::Sum::default()))
        })
    }
    macro_rules! all {
        ($($function:ident: $($element:ty),*;)*) => { [$($($function::<$element>()),*),*].concat() };
    }
    let programs = all! { loading: bool, u8, i64, f32, Complex64; folding: bool, u8, i32, u64, f32, f64; };
    assert!(programs.iter().all(|program| program.folds_rows() || program.results().len() == 2));
    programs
}

fn load_plan(program: &Program, rank: usize, pack_axis: usize, width: usize, access: [Access; 2]) -> LoadPlan {
    let inputs = program.steps().iter().filter(|step| matches!(step.instruction, Instruction::Input(_))).count();
    let access = access.into_iter().cycle().take(inputs).collect();
    let (strides_like, is_narrow) = (std::iter::repeat_n(0, inputs).collect(), rank == 2);
    LoadPlan { program: program.clone(), rank, pack_axis, width, depth: 2, access, strides_like, is_narrow }
}

fn expression_kernels() -> Vec<Kernel> {
    use Access::{Broadcast, Packed, Strided, Tiled};
    let plain = |program: &Program| Kernel::Map(LoadPlan { depth: 1, ..load_plan(program, 1, 0, 1, [Strided; 2]) });
    let mut kernels: Vec<_> = every_primitive().iter().map(plain).collect();
    for program in &selections() {
        let (dtype, width) = (program.dtype(), 16 / program.dtype().size());
        kernels.push(Kernel::Map(load_plan(program, 2, 1, width, [Packed, Broadcast])));
        kernels.extend((dtype.size() != 4).then(|| Kernel::Map(load_plan(program, 2, 0, 3, [Broadcast, Strided]))));
        let tile = [4096 / dtype.size().max(4), 4];
        kernels.push(Kernel::MapTiled(load_plan(program, 3, 2, 1, [Tiled; 2]), tile));
        if dtype.is_storage_only() {
            continue;
        }
        if matches!(dtype, DType::U8 | DType::I64 | DType::F32 | DType::Complex64) {
            let (rank, taps) = if dtype.is_float() { (2, [70, 40]) } else { (3, [1, 5]) };
            let plan = load_plan(program, rank, rank - 1, 1, [Strided; 2]);
            kernels.push(Kernel::Correlate(plan, super::FilterTile::new(dtype, &[900, 900], taps)));
        }
        let sums: &[_] = if dtype.sum() == dtype { &[Fold::Sum, Fold::Product] } else { &[] };
        let extremes: &[_] = if dtype.is_complex() { &[] } else { &[Fold::Max, Fold::Min, Fold::ArgMax, Fold::ArgMin] };
        // Rows and columns take turns, so each type meets both.
        for (turn, &fold) in sums.iter().chain(extremes).enumerate() {
            let plan = load_plan(program, 2, turn % 2, width.min(4), [Packed, Strided]);
            kernels.push(Kernel::Reduce {
                plan,
                fold,
                statistic: None,
                kept: 1,
                pack_spans_axis: false,
                fixed_inputs: 0,
            });
        }
        kernels.extend((!dtype.is_complex()).then_some(Kernel::Search(dtype)));
        if let Some(&fold) = sums.first() {
            let plan = load_plan(program, 2, 0, 3, [Access::Adjacent, Broadcast]);
            kernels.push(Kernel::Reduce {
                plan,
                fold,
                statistic: None,
                kept: 1,
                pack_spans_axis: true,
                fixed_inputs: 1,
            });
        }
        if dtype.is_float() {
            let plan = load_plan(program, 2, dtype.is_complex().into(), width.min(4), [Packed; 2]);
            let kinds = [job::StatisticKind::Norm, job::StatisticKind::Mean, job::StatisticKind::RootMean];
            for statistic in kinds.into_iter().take(if dtype.is_complex() { 2 } else { 3 }).map(Some) {
                let (plan, fold) = (plan.clone(), Fold::Sum);
                kernels.push(Kernel::Reduce {
                    plan,
                    fold,
                    statistic,
                    kept: 1,
                    pack_spans_axis: false,
                    fixed_inputs: 0,
                });
            }
        }
        for &fold in sums {
            let rows = load_plan(program, 1, 0, width, [Packed; 2]);
            kernels.extend([
                Kernel::ScanLongRows(rows.clone(), fold),
                Kernel::ScanShortRows(rows, fold),
                Kernel::ScanColumns(load_plan(program, 2, 1, 1, [Strided; 2]), fold),
            ]);
        }
    }
    let keep = load_plan(&selections()[0], 1, 0, 1, [Strided; 2]);
    kernels.extend([DType::U8, DType::I64, DType::Complex64].map(|dtype| Kernel::Compress(keep.clone(), dtype)));
    kernels
        .extend([(DType::U8, 8), (DType::Complex64, 128)].map(|(dtype, capacity)| Kernel::Concat { dtype, capacity }));
    for (turn, program) in fused_programs().iter().enumerate() {
        let plan = load_plan(program, 2, 1, 4, [Packed, Broadcast]);
        kernels.push(if program.folds_rows() {
            Kernel::MapRows { plan, lanes: [1, 16, 256][turn % 3], out_is_packed: turn % 2 == 0 }
        } else {
            Kernel::Map(plan)
        });
    }
    let tallies = record::<f64>(|a, _| {
        let bins = Array::<u8>::from_slice(a.device(), &[0], &[1])?;
        bins.bincount_weighted(a, 256).and(bins.bincount(256)).map(drop)
    });
    for (turn, program) in tallies.iter().filter(|program| program.results().len() > 1).enumerate() {
        let (plan, dtype) =
            (load_plan(program, 1 + turn % 2, turn % 2, 1, [Strided; 2]), program.steps()[program.results()[1]].dtype);
        let folds: &[_] = if program.results().len() == 2 { &[Fold::Sum, Fold::Max] } else { &[Fold::Sum] };
        kernels.extend(folds.iter().map(|&fold| Kernel::Tally { plan: plan.clone(), fold, dtype }));
    }
    // The most parameters that a kernel can have.
    let widest = record::<f32>(|a, _| {
        let arrays: Vec<_> =
            (2..Program::MAX_OPERANDS).map(|_| Array::from_slice(a.device(), &[0.0], &[1])).collect::<Result<_>>()?;
        let sum = arrays.iter().skip(1).fold(Expr::from(&arrays[0]), |sum, array| sum + array);
        evaluate((1..Program::MAX_SCALARS).fold(sum, |sum, _| sum + 1.0f32))
    });
    kernels.push(Kernel::Map(load_plan(&widest[0], MAX_RANK, MAX_RANK - 1, 1, [Strided; 2])));
    kernels
}

fn other_kernels() -> Vec<Kernel> {
    let mut kernels = vec![
        Kernel::Sketch(DType::F16),
        Kernel::Sketch(DType::F32),
        Kernel::Sketch(DType::F64),
        Kernel::Shortlist,
        Kernel::Precision,
    ];
    kernels.extend(portable_products());
    for (dtype, flag) in [(DType::F32, true), (DType::F64, false)] {
        let tall = |[k, n]: [usize; 2]| super::TallProduct { dtype, k, n, column_major: flag, transposed: flag };
        kernels.extend([[1, 1], [32, 1], [8, 31], [16, 16]].map(tall).map(Kernel::TallMatmul));
        let deep = |[m, n]: [usize; 2]| super::DeepProduct { dtype, m, n, column_major: [flag, true] };
        kernels.extend([[1, 2], [5, 3], [9, 7], [8, 16]].map(deep).map(Kernel::DeepMatmul));
    }
    let sparse = [(DType::F32, true, 2, 4), (DType::F64, true, 1, 1), (DType::Complex64, false, 16, 1)];
    kernels.extend(sparse.map(|(dtype, is_narrow, lanes, width)| Kernel::SparseMatmul {
        dtype,
        is_narrow,
        lanes,
        width,
    }));
    for &dtype in DType::ALL {
        kernels.extend([1, MAX_RANK].map(|rank| Kernel::Indexing { dtype, rank, is_narrow: rank == 1 }));
        if dtype != DType::Bool && !dtype.is_storage_only() {
            kernels.push(Kernel::Matmul(dtype));
            let sizes = [[1; 3], [9, 3, 16], [SmallKernel::LIMIT; 3]];
            kernels.extend(
                sizes.map(|[m, n, k]| Kernel::Small(SmallKernel { routine: SmallRoutine::Matmul, dtype, m, n, k })),
            );
        }
        if !dtype.is_complex() {
            let depth = if dtype.is_float() { 16 } else { 4 };
            kernels.extend([
                Kernel::WarpSort { dtype, depth },
                Kernel::BlockSort { dtype, depth },
                Kernel::TopK(dtype),
            ]);
            for (position, with_indices) in [(DType::U32, false), (DType::U32, true), (DType::U64, true)] {
                kernels.push(Kernel::RadixSort(RadixPass { dtype, position, with_indices }));
            }
        }
        if !dtype.is_float() || dtype.is_half() {
            continue;
        }
        kernels.extend([Kernel::Staging(dtype), Kernel::MediumQr(dtype), Kernel::MediumSvd(dtype)]);
        kernels.extend([Kernel::Panels(dtype), Kernel::Substitute(dtype)]);
        kernels.extend([dtype, dtype.double()].map(|work| Kernel::MediumSolve {
            given: dtype,
            dtype: work,
            capacity: 40,
        }));
        kernels.push(Kernel::MediumEigh { dtype, capacity: 40 });
        kernels.extend([64, MEDIUM_THREADS, 640].map(|capacity| Kernel::MediumEliminate { dtype, capacity }));
        let mut small = |routine, m, n, k| kernels.push(Kernel::Small(SmallKernel { routine, dtype, m, n, k }));
        // The smallest, and the largest for each size of team, which needs the most shared memory.
        for n in [1, 4, 8, 9, 16, SmallKernel::LIMIT] {
            [
                (SmallRoutine::Lu, 0),
                (SmallRoutine::Lu, n),
                (SmallRoutine::Pivots, 0),
                (SmallRoutine::Cholesky, 0),
                (SmallRoutine::Qr, n),
                (SmallRoutine::Eigh, 0),
                (SmallRoutine::Svd, 0),
            ]
            .into_iter()
            .for_each(|(routine, k)| small(routine, n, n, k));
        }
        [1, 16, SmallKernel::LIMIT].into_iter().for_each(|n| small(SmallRoutine::Eig, n, n, 0));
        small(SmallRoutine::Qr, SmallKernel::LIMIT, 8, 8);
        small(SmallRoutine::Lu, 1, 1, SmallKernel::LIMIT);
        small(SmallRoutine::Qr, 1, SmallKernel::LIMIT, 1);
        small(SmallRoutine::Qr, SmallKernel::LIMIT, 1, SmallKernel::LIMIT);
        small(SmallRoutine::Svd, SmallKernel::LIMIT, 1, 0);
    }
    kernels
}

fn portable_products() -> [Kernel; 7] {
    use ProductKernel::{AddParts, Integers, Rows, Shallow};
    [
        (AddParts, DType::F32),
        (Integers, DType::U8),
        (Integers, DType::I64),
        (Rows([3, 5, 8]), DType::U8),
        (Rows([4; 3]), DType::Complex32),
        (Shallow { terms: 4 }, DType::F64),
        (Shallow { terms: 12 }, DType::F32),
    ]
    .map(|(kernel, dtype)| Kernel::Product(kernel, dtype))
}

fn products_for_hopper() -> Vec<Kernel> {
    let of = |(dtype, flag): (DType, bool)| {
        let left = Storage { column_major: flag, is_packed: flag };
        let doubles = ProductKernel::Doubles { left, columns: if flag { 8 } else { 32 }, transposed: flag };
        [ProductKernel::Split([left; 2]), ProductKernel::Halves { rounds: 1 + usize::from(flag) }, doubles]
            .map(|kernel| Kernel::Product(kernel, dtype))
    };
    [(DType::F32, false), (DType::Complex32, true)].into_iter().flat_map(of).collect()
}

/// The names that a C++ list of parameters or fields declares.
fn declared_names(list: &str) -> Vec<String> {
    let code: String = list.lines().flat_map(|line| [line.split("//").next().unwrap(), " "]).collect();
    let name_of = |declaration: &str| {
        let mut words = declaration.split('[').next()?.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.rfind(|word| !word.is_empty()).map(str::to_owned)
    };
    code.split([',', ';']).filter_map(name_of).collect()
}

/// Compares the names of a function's parameters or a struct's fields, and of those nested in them, with the C++.
fn assert_names(host: &Fields, cpp_list: &str, all_cpp: &str) {
    let names: Vec<_> = host.fields.iter().map(|field| field.0).collect();
    assert_eq!(names, declared_names(cpp_list), "{}", host.name);
    for (_, field) in host.fields {
        if let CType::Struct(nested) | CType::Array(CType::Struct(nested), _) = field {
            let body = all_cpp.split_once(&format!("struct {} {{", nested.name)).expect(nested.name).1;
            // A blank line parts a struct's fields from its methods.
            let end = ["\n\n", "\n};"].iter().filter_map(|end| body.find(end)).min().unwrap();
            assert_names(nested, &body[..end], all_cpp);
        }
    }
}

/// The compiler checks types, so only this notices two parameters of one type that have changed places.
#[test]
fn every_kernel_function_is_declared_with_the_names_of_its_parameters() {
    let headers: String = HEADERS.iter().map(|header| header.1).collect();
    for template in TEMPLATES {
        let definitions: Vec<_> = template.text.split("\nKERNEL").skip(1).collect();
        assert_eq!(definitions.len(), template.functions.len(), "{}", template.file);
        for (function, definition) in template.functions.iter().zip(definitions) {
            let (name, rest) = definition.split_once(')').unwrap().1.trim_start().split_once('(').unwrap();
            assert_eq!(function.name, name);
            assert_names(function, rest.split_once(')').unwrap().0, &[template.text, &headers].concat());
        }
    }
}

#[test]
fn only_the_costly_arm_of_a_select_is_under_a_branch() {
    let printed = |formula: fn(&Array<f32>, &Array<f32>) -> Expr<f32>| {
        let program = &record::<f32>(|a, b| evaluate(formula(a, b)))[0];
        super::printer::print(&load_plan(program, 1, 0, 1, [Access::Strided; 2]))
    };
    assert!(!printed(|a, b| a.less(b).select(a + b, b)).contains("if ("));
    let text = printed(|a, b| a.less(b).select(a.sqrt().pow(b), b) + a.sqrt());
    let places = ["op_sqrt", "if (", "op_power", "} else {", "op_add"].map(|part| text.find(part).unwrap());
    assert!(places.is_sorted(), "{text}");
}

/// See `follow_previous_kernel`. A kernel's parameter that is `__restrict__` would send loads there too.
#[test]
fn no_kernel_loads_through_the_read_only_cache() {
    for (file, text) in TEMPLATES.iter().map(|it| (it.file, it.text)).chain(HEADERS.iter().copied()) {
        let mut parameters = text.split("\nKERNEL").skip(1).map(|definition| definition.split_once(") {").unwrap().0);
        assert!(!text.contains("__ldg") && !text.contains("global.nc"), "{file}");
        assert!(parameters.all(|list| !list.contains("__restrict__")), "{file}");
    }
}

#[test]
#[ignore = "needs NVRTC on the library path; .ci/run installs it and runs this"]
fn every_template_compiles_only_with_its_own_signature() {
    const STRUCTS: &str = "template <class T> struct Pair { T* data; T length; };
        template <class T> struct Longer { T* data; T a, b; };\n";
    const POINTER: (&str, CType) = ("", CType::Pointer);
    const INTEGER: (&str, CType) = ("", CType::Integer);
    const fn nested(fields: &'static [(&'static str, CType)]) -> (&'static str, CType) {
        ("", CType::Struct(Fields { name: "", fields }))
    }
    const PAIR: (&str, CType) = nested(&[POINTER, INTEGER]);
    let compile = |parameters: &str, fields: &'static [_]| {
        let check = Fields { name: "kernel", fields }.as_function(Extents::default()).1;
        let text = format!("#include \"signature.cuh\"\nKERNEL(32) kernel({parameters}, u64) {{}}\n{check}");
        let main = [STRUCTS, &text].concat();
        let files = [&[("test.cu", main.as_str())], HEADERS].concat();
        CompileTarget::new(75).unwrap().compile(&files, &["--std=c++17"]).map(drop).map_err(|error| error.kind())
    };
    const RIGHT: &[(&str, CType)] = &[POINTER, INTEGER, ("", f64::TYPE), PAIR];
    assert_eq!(compile("f32*, i64, f64, Pair<i64>", RIGHT), Ok(()));
    for wrong in [
        "f32*, i64, f64",
        "f32*, i64, f64, Pair<i64>, i64",
        "i64, i64, f64, Pair<i64>",
        "f32*, f32*, f64, Pair<i64>",
        "f32*, i32, f64, Pair<i64>",
        "f32*, f64, i64, Pair<i64>",
        "f32*, i64, f32, Pair<i64>",
        "f32*, i64, f64, Pair<f64>",
        "f32*, i64, f64, Longer<i64>",
    ] {
        assert_eq!(compile(wrong, RIGHT), Err(ErrorKind::Internal), "{wrong}");
    }
}

#[test]
#[ignore = "needs NVRTC on the library path; .ci/run installs it and runs this"]
fn every_template_compiles() {
    let kernels = [expression_kernels(), other_kernels()].concat();
    // Each NVRTC compiles a sample for a card at the edge of what it knows. CUDA 13's also compiles all for Hopper.
    let (edge, is_latest) = match Library::Nvrtc.version().unwrap()[..] {
        [12, ..8] => (70, false),
        [12, _] => (120, false),
        _ => (75, true),
    };
    let (hopper, edge) = (CompileTarget::new(90).unwrap(), CompileTarget::new(edge).unwrap());
    let functions = |kernel: &Kernel, target| -> Vec<_> {
        (0..kernel.template().functions.len()).map(|function| (kernel.source(function), target)).collect()
    };
    let mut jobs: Vec<_> = functions(&Kernel::HopperFilter, hopper.specific(true));
    jobs.extend(products_for_hopper().iter().flat_map(|kernel| functions(kernel, hopper.specific(true))));
    let mut seen = HashMap::new();
    for kernel in &kernels {
        let earlier = seen.entry(kernel.template().file).and_modify(|count| *count += 1).or_insert(0);
        let targets = [is_latest.then_some(hopper), (*earlier % if is_latest { 5 } else { 9 } == 0).then_some(edge)];
        jobs.extend(targets.into_iter().flatten().flat_map(|target| functions(kernel, target)));
    }
    let covered: HashSet<_> = jobs.iter().map(|(source, _)| source.template.file).collect();
    assert_eq!(covered, TEMPLATES.iter().map(|template| template.file).collect());

    let compile = |(source, target): &(KernelSource, CompileTarget)| {
        let failure = target.compile(&source.files(), &source.options).err()?;
        Some((source.template.file, format!("{} for {target:?}:\n{}{failure}", source.template.file, source.instance)))
    };
    let failures: Vec<_> = jobs.par_iter().filter_map(compile).collect();
    let examples: Vec<_> = failures.iter().cloned().collect::<HashMap<_, _>>().into_values().collect();
    assert!(failures.is_empty(), "{} of {} failed, such as:\n{}", failures.len(), jobs.len(), examples.join("\n"));
    println!("compiled {} kernels", jobs.len());
}
