//! Programs that must run in few passes, and give the same bits as they do call by call.

use std::sync::Arc;

use ndkeel::{Array, Device, Expr, KeepDims, Padding, Result, eval_together, random, s, special};

use super::{Scenario, expect_below, expect_equal};
use crate::model::Tier::{Full, Quick};
use crate::model::wrappers::{WorkCounter, WrappedBackend};
use crate::model::{Context, Verdict, ensure};

type Values = Array<f32>;
/// Takes the result of each call that could be fused into the next.
type Link<'a> = &'a dyn Fn(Result<Values>) -> Result<Values>;
/// A program on a matrix, and indices into its rows.
type Program = fn(&Values, &Array<i64>, Link) -> Result<Values>;

const SHAPE: [usize; 2] = [192, 201];

pub fn all() -> Vec<Scenario> {
    let programs: [(&str, Program); 19] = [
        ("stencil_of_25_views", |x, _, _| {
            let view = |k: usize| x.slice(s![k / 5..k / 5 + 188, k % 5..k % 5 + 197]);
            (1..25).try_fold(Expr::from(view(0)?), |sum, k| view(k).map(|view| sum + view))?.eval()
        }),
        ("rolls", |x, _, link| {
            let (up, left) = (link(x.roll(-1, 0))?, link(x.flip(1)?.roll(205, 1))?);
            (&up + &left + link(x.roll(1, 0))? - 4.0 * x).eval()
        }),
        ("rolls_of_rolls", |x, _, link| {
            let diagonal = link(link(x.roll(1, 0))?.roll(-2, 1))?;
            (link(diagonal.matrix_transpose()?.roll(5, 0))? + 1.0).eval()
        }),
        ("views_of_a_padded_array", |x, _, link| {
            let padded = link(x.pad(&[(1, 1), (0, 0)], Padding::Edge))?;
            (padded.slice(s![2..])? - padded.slice(s![..-2, ..;-1])?).eval()
        }),
        ("paddings", |x, _, link| {
            let pad = |padding| link(x.pad(&[(3, 1), (2, 300)], padding));
            (pad(Padding::Constant(7.0))? + pad(Padding::Reflect)? * pad(Padding::Wrap)? - pad(Padding::Symmetric)?)
                .eval()
        }),
        ("takes", |x, rows, link| (link(x.take(rows, 0))? * 2.0 + link(x.flip(0)?.take(rows, 0))?).eval()),
        ("special_functions", |x, _, _| (x * special::ndtr(x) + special::expit(x)).eval()),
        ("rows/special_softmax", |x, _, link| (link(special::softmax(x * 0.3, -1))? * x).eval()),
        ("take_into_a_maximum", |x, rows, link| link(x.take(rows, 1))?.max(0)),
        ("take_into_a_copy", |x, rows, link| link(x.take(rows, 0))?.matrix_transpose()?.flatten()),
        ("triangles", |x, _, link| (link(x.tril(2))? - link(x.triu(-5))?).eval()),
        ("distances_in_three_dimensions", |x, _, link| {
            let points = x.slice(s![.., ..3])?;
            let squared = link((points.expand_dims(0)? - points.expand_dims(1)?).square().sum(-1))?;
            (&squared * squared.sqrt()).eval()
        }),
        ("window", |x, _, link| (link((x.sliding_window_view(7, 0)? * x.slice(s![0, ..7])?).sum(-1))? * 0.5).eval()),
        ("rows/softmax", |x, _, link| {
            let powers = (x - link(x.max(KeepDims(-1)))?).exp();
            (&powers / link(powers.sum(KeepDims(-1)))?).eval()
        }),
        ("rows/normalisation", |x, _, link| {
            ((x - link(x.mean(KeepDims(1)))?) / link(x.std(1))?.expand_dims(1)?).eval()
        }),
        ("rows/map_after_folds", |x, _, link| (link(x.sum(1))? * x.slice(s![.., 0])? + link(x.min(1))?).eval()),
        ("rows/fold_of_a_take", |x, rows, link| (link((&link(x.take(rows, 1))? * 3.0).sum(1))? + 1.0).eval()),
        ("rows/view_of_a_fold", |x, _, link| {
            (x.slice(s![1..])? - link(x.max(KeepDims(1)))?.slice(s![..-1;-1])?).eval()
        }),
        ("several_results", |x, _, _| {
            let shared = x.mul_add(x, 1.0);
            let (signs, roots) = eval_together((shared.less(2.0), shared.sqrt()))?;
            x.device().sync().map(|()| drop(signs)).map(|()| roots)
        }),
    ];
    let fused = |(name, program): (&'static str, Program)| {
        Scenario::new(Quick, format!("fusion/{name}"), move |context| check_fused(context, name, program))
    };
    let mut scenarios: Vec<_> = programs.map(fused).into();
    scenarios.push(Scenario::new(Quick, "fusion/results_together", |context| check_together(&context.device)));
    scenarios.push(Scenario::new(Quick, "fusion/moments_share_a_pass", check_moments));
    scenarios.push(Scenario::new(Quick, "fusion/sums_repeat", |context| check_sums_repeat(&context.device)));
    scenarios.push(Scenario::new(Quick, "fusion/pending_arrays_give_way", |it| it.with_own_device(check_budget)));
    for len in [2, 3, 4, 5, 8, 9, 17, 31, 32, 33, 255, 256, 257, 1000, 1024, 1025, 2049, 4095, 4096, 4097] {
        let tier = if [3, 9, 1025].contains(&len) { Quick } else { Full };
        scenarios.push(Scenario::new(tier, format!("fusion/folds/{len}"), move |it| check_folds(&it.device, len)));
    }
    for (targets, sources, dimensions) in [(33, 64, 2), (301, 1500, 3), (70, 999, 4)] {
        let name = format!("fusion/pairs/{targets}x{sources}x{dimensions}");
        scenarios.push(Scenario::new(Quick, name, move |it| check_pairs(&it.device, targets, sources, dimensions)));
    }
    scenarios
}

fn inputs(device: &Device) -> Result<(Values, Array<i64>)> {
    let rows: Vec<i64> = (0..201).map(|i| i * i % 192).collect();
    Ok((random::normal(device, &SHAPE, 5)?, Array::from_slice(device, &rows, &[rows.len()])?))
}

/// A built-in backend must run the program as one job, unless it declares that it cannot.
fn check_fused(context: &Context, name: &str, program: Program) -> Verdict {
    context.with_backend(|backend| {
        let counter = Arc::new(WorkCounter::default());
        let device = WrappedBackend::device(backend, counter.clone());
        let (x, rows) = inputs(&device)?;
        let (fused, work) = counter
            .measure(|| program(&x, &rows, &|array| array).and_then(|it| device.sync().and(it.to_vec()).map(|_| it)))?;
        let limits = device.info().program_limits;
        let can_fuse = (limits.row_length >= SHAPE[1] || !name.starts_with("rows/"))
            && (limits.outputs > 1 || name != "several_results");
        ensure!(work.jobs == 1 || !can_fuse || context.built_in.is_none(), "the program took {} jobs", work.jobs);
        expect_equal(&fused, &program(&x, &rows, &|array| device.sync().and(array))?, 0)?;

        let (x, rows) = inputs(&context.reference)?;
        let reference = program(&x, &rows, &|array| context.reference.sync().and(array))?;
        let error = (fused.to_device(&context.reference)? - &reference).abs().max(..)? / reference.abs().max(..)?;
        expect_below("the relative distance from the CPU", error.eval()?.item()?.into(), 1e-5)
    })
}

/// The consumer repeats both sums too often to take them in.
fn check_moments(context: &Context) -> Verdict {
    context.with_backend(|backend| {
        let counter = Arc::new(WorkCounter::default());
        let device = WrappedBackend::device(backend, counter.clone());
        let f = Array::<i64>::arange(&device, 0, 9 * 5000, 1)?.reshape(&[9, 5000])?;
        let weights = Array::<i64>::arange(&device, 0, 9, 1)?.expand_dims(1)?;
        let (got, work) = counter.measure(|| {
            let (total, moment) = (f.sum(0)?, (&f * &weights).sum(0)?);
            (&f + &moment - 4 * &total).eval()
        })?;
        ensure!(work.jobs == 2 || device.info().program_limits.outputs == 1, "the program took {} jobs", work.jobs);
        // The weights less 4 sum to 0, and their squares to 60.
        expect_equal(&got, &(f + 60 * 5000).eval()?, 0)
    })
}

/// More results than any kernel takes, of several types and shapes.
fn check_together(device: &Device) -> Verdict {
    let (x, rows) = inputs(device)?;
    let shifted: [_; 34] = std::array::from_fn(|k| &x + k as f32);
    let (all, (same, signs, small)) = eval_together((shifted.clone(), (Expr::from(&x), x.signbit(), &rows * 2)))?;
    all.iter().zip(shifted).try_for_each(|(got, alone)| expect_equal(got, &alone.eval()?, 0))?;
    expect_equal(&same, &x, 0)?;
    expect_equal(&signs, &x.signbit().eval()?, 0)?;
    expect_equal(&small, &(&rows * 2).eval()?, 0)
}

/// A pending array is computed on the way, which must not change the order in which it is summed.
fn check_sums_repeat(device: &Device) -> Verdict {
    let (x, rows) = inputs(device)?;
    let sums: [fn(&Values) -> Result<Values>; 4] =
        [|x| x.sum(..), |x| x.sum(0), |x| x.sum(1)?.copy(), |x| x.cumulative_sum(1)];
    for sum in sums {
        for pending in [x.roll(7, 1)?, x.matrix_transpose()?.take(&rows, 0)?] {
            let first = sum(&pending)?;
            device.sync()?;
            expect_equal(&sum(&pending)?, &first, 0)?;
        }
    }
    Ok(())
}

/// Each sum is pending, and would keep its large operand alive.
fn check_budget(device: &Device) -> Verdict {
    device.set_memory_budget(3 << 19)?;
    let sums = (0..8u8).map(|k| Array::full(device, &[2048, 128], f32::from(k))?.sum(1)).collect::<Result<Vec<_>>>()?;
    (0..8u8).zip(sums).try_for_each(|(k, sum)| super::expect_all(&sum, 128.0 * f32::from(k)))
}

/// Short folds along either axis, and long ones that keep a short axis, of whole numbers whose sums are exact.
fn check_folds(device: &Device, len: usize) -> Verdict {
    let rows = 40_000 / len + 3;
    let value = |row: usize, column: usize| ((row * 31 + column * column * 7) % 101) as f32 - 50.0;
    let values: Vec<_> = (0..rows * len).map(|at| value(at / len, at % len)).collect();
    let x = Array::from_slice(device, &values, &[rows, len])?;
    let of_rows = |fold: fn(f32, f32) -> f32| -> Vec<f32> {
        values.chunks(len).filter_map(|row| row.iter().copied().reduce(fold)).collect()
    };
    for x in [x.clone(), x.matrix_transpose()?.copy()?.matrix_transpose()?] {
        ensure!(x.sum(1)?.to_vec()? == of_rows(|a, b| a + b), "the sums are wrong");
        ensure!(x.max(1)?.to_vec()? == of_rows(f32::max), "the maxima are wrong");
    }
    let least: Vec<_> = x.cast::<i32>().min(1)?.cast::<f32>().eval()?.to_vec()?;
    ensure!(least == of_rows(f32::min), "the minima of integers are wrong");
    let weighted = |column| (0..rows).map(|row| value(row, column) * (row % 2) as f32).sum::<f32>();
    let weights = Array::from_slice(device, &(0..rows).map(|row| (row % 2) as f32).collect::<Vec<_>>(), &[rows, 1])?;
    ensure!((&x * weights).sum(0)?.to_vec()?.into_iter().eq((0..len).map(weighted)), "the sums of columns are wrong");
    Ok(())
}

/// Folds over all pairs of two sets of points, whose coordinates are whole numbers.
fn check_pairs(device: &Device, targets: usize, sources: usize, dimensions: usize) -> Verdict {
    let points =
        |count: usize| (0..count * dimensions).map(|at| (at * at % (count + 7) % 19) as f32).collect::<Vec<_>>();
    let (to, from) = (points(targets), points(sources));
    let pulls = |at: usize| from.iter().skip(at % dimensions).step_by(dimensions).map(|x| (x - to[at]).abs()).collect();
    let wanted: Vec<Vec<f32>> = (0..to.len()).map(pulls).collect();
    let gaps = (Array::from_slice(device, &from, &[sources, dimensions])?
        - Array::from_slice(device, &to, &[targets, 1, dimensions])?)
    .abs();
    ensure!(
        gaps.sum(1)?.to_vec()?.into_iter().eq(wanted.iter().map(|it| it.iter().sum::<f32>())),
        "the sums are wrong"
    );
    let first_least = |line: &Vec<f32>| (0..sources).min_by(|&a, &b| line[a].total_cmp(&line[b])).map(|at| at as i64);
    ensure!(gaps.argmin(1)?.to_vec()?.into_iter().eq(wanted.iter().filter_map(first_least)), "the nearest are wrong");
    Ok(())
}
