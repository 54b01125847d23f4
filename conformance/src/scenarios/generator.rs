//! A generator's position, its integers and its choices. Each case also compares the device with the CPU.

use std::collections::HashSet;

use ndkeel::random::{self, Generator};
use ndkeel::{Array, DynArray, ErrorKind, Result, s};

use super::Scenario;
use crate::data::TestArray;
use crate::model::Tier::{Full, Quick};
use crate::model::{Context, Verdict, ensure, expect_error, expect_frequency, expect_same_bits};

type Draw = fn(&mut Generator, &[usize]) -> Result<DynArray>;

pub fn all() -> Vec<Scenario> {
    let draws: [(_, _, Draw); 7] = [
        (Quick, "random", |rng, shape| rng.random::<f32>(shape).map(Array::into_dyn)),
        (Full, "standard_normal", |rng, shape| rng.standard_normal::<ndkeel::Complex32>(shape).map(Array::into_dyn)),
        (Full, "exponential", |rng, shape| rng.exponential(2_f32, shape).map(Array::into_dyn)),
        (Quick, "integers", |rng, shape| rng.integers(-5_i64, 1 << 40, shape).map(Array::into_dyn)),
        (Quick, "gamma", |rng, shape| rng.gamma(1_f32, 1.0, shape).map(Array::into_dyn)),
        (Full, "beta", |rng, shape| rng.beta(0.5_f32, 2.0, shape).map(Array::into_dyn)),
        (Full, "poisson", |rng, shape| rng.poisson(10_f32, shape).map(Array::into_dyn)),
    ];
    let parts = |(tier, name, draw)| Scenario::new(tier, format!("generator/parts/{name}"), move |it| parts(it, draw));
    let others = [
        Scenario::new(Quick, "generator/splits", splits),
        Scenario::new(Quick, "generator/integers", integers),
        Scenario::new(Quick, "generator/short_permutations", short_permutations),
        Scenario::new(Quick, "generator/long_permutations", long_permutations),
        Scenario::new(Quick, "generator/weighted", weighted),
        Scenario::new(Quick, "generator/weighted_without_replacement", weighted_without_replacement),
        Scenario::new(Quick, "generator/errors", errors),
    ];
    draws.into_iter().map(parts).chain(others).collect()
}

/// The values of `draw`, which must be the CPU's.
fn drawn(context: &Context, draw: impl Fn(&mut Generator, &ndkeel::Device) -> Result<Array<i64>>) -> Verdict<Vec<i64>> {
    let [got, wanted] = [&context.device, &context.reference].map(|it| draw(&mut Generator::new(it, 11), it)?.to_vec());
    let got = got?;
    ensure!(got == wanted?, "the values differ from the CPU's");
    Ok(got)
}

fn count<T>(values: &[T], is_hit: impl Fn(&T) -> bool) -> usize {
    values.iter().filter(|value| is_hit(value)).count()
}

/// Parts start at odd places, lie on both sides of position 2³², and group their attempts in different ways.
fn parts(context: &Context, draw: Draw) -> Verdict {
    let start = |device| Generator::new(device, 3).ahead((1 << 32) - 100);
    let whole = draw(&mut start(&context.reference), &[20_000])?;
    let (mut rng, mut first) = (start(&context.device), 0);
    for len in [1, 0, 198, 19_801] {
        let wanted = TestArray::download(&whole.slice(s![first..first + len])?)?;
        expect_same_bits(&TestArray::download(&draw(&mut rng, &[len])?)?, &wanted)?;
        first += len;
    }
    Ok(())
}

fn splits(context: &Context) -> Verdict {
    let mut parent = Generator::new(&context.device, 5);
    let plain = random::uniform::<f32>(&context.device, &[4000], 5)?.to_vec()?;
    ensure!(parent.clone().random::<f32>(&[4000])?.to_vec()? == plain, "a new generator differs from `uniform`");
    let (of_rank_1, mut first, second) = (parent.ahead(1).split(), parent.split(), parent.split());
    ensure!(of_rank_1.seed() == second.seed() && parent.position() == 2, "a split must take one position");
    let family = [first.split(), first.ahead(0), second, Generator::new(&context.device, 6).split()];
    let mut streams = vec![plain];
    for mut rng in family {
        let values = rng.random::<f32>(&[4000])?.to_vec()?;
        for earlier in &streams {
            let hits = values.iter().zip(earlier).filter(|(a, b)| (*a - *b).abs() < 0.25).count();
            expect_frequency("two streams were close", hits, values.len(), 7.0 / 16.0)?;
        }
        streams.push(values);
    }
    Ok(())
}

/// A remainder, or the high word of one product, makes some values of the first range twice as likely as others.
fn integers(context: &Context) -> Verdict {
    const COUNT: usize = 6000;
    for (low, high) in [(i64::MIN, (1 << 62) - 1), (i64::MIN, i64::MAX), (-3, 8), (1 << 60, (1 << 60) + 2)] {
        let values = drawn(context, |rng, _| rng.integers_inclusive(low, high, &[COUNT]))?;
        ensure!(values.iter().all(|x| (low..=high).contains(x)), "a value is outside {low}..={high}");
        let span = (i128::from(high) - i128::from(low) + 1) as f64;
        let offsets: Vec<_> = values.iter().map(|x| x.abs_diff(low)).collect();
        let third = (span / 3.0).round();
        expect_frequency("the lowest third", count(&offsets, |&x| (x as f64) < third), COUNT, third / span)?;
        expect_frequency("a multiple of 3", count(&offsets, |x| x % 3 == 0), COUNT, third / span)?;
    }
    let by_column = drawn(context, |rng, device| {
        rng.integers(-1, Array::from_slice(device, &[0, 2], &[2])?, &[COUNT, 2])?.cast::<i64>().eval()
    })?;
    ensure!(by_column.chunks(2).all(|row| row[0] == -1 && (-1..2).contains(&row[1])), "an end was not left out");
    expect_frequency("the last value", count(&by_column, |&x| x == 1), COUNT, 1.0 / 3.0)
}

fn short_permutations(context: &Context) -> Verdict {
    let orders =
        drawn(context, |rng, _| Array::concat(&(0..120).map(|_| rng.permutation(3)).collect::<Result<Vec<_>>>()?, 0))?;
    let orders: Vec<_> = orders.chunks(3).collect();
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        expect_frequency(&format!("{order:?}"), count(&orders, |it| **it == order), orders.len(), 1.0 / 6.0)?;
    }
    Ok(())
}

/// The lengths leave the grid's last row with one element, none, and all but one.
fn long_permutations(context: &Context) -> Verdict {
    for len in [4097, 8192, 32_767] {
        let order = drawn(context, |rng, _| rng.permutation(len))?;
        let mut sorted = order.clone();
        sorted.sort_unstable();
        ensure!(sorted.into_iter().eq(0..len as i64), "a permutation of {len} misses some value");
        let start = drawn(context, |rng, _| rng.choice_without_replacement(len, 9))?;
        ensure!(start == order[..9], "a choice is not the start of the permutation");
        // Neighbours in the grid must end up unrelated.
        for lag in [1, 64, 128] {
            let gaps: Vec<_> = (0..len - lag).map(|i| (order[i + lag] - order[i]).rem_euclid(len as i64)).collect();
            expect_frequency("a short gap", count(&gaps, |&gap| gap <= 128), gaps.len(), 128.0 / (len - 1) as f64)?;
            expect_frequency("a whole row", count(&gaps, |gap| gap % 64 == 0), gaps.len(), 1.0 / 64.0)?;
        }
    }
    let few = drawn(context, |rng, _| rng.choice_without_replacement(3 << 61, 3000))?;
    ensure!(
        few.iter().collect::<HashSet<_>>().len() == 3000 && few.iter().all(|x| (0..3 << 61).contains(x)),
        "{few:?}"
    );
    expect_frequency("the highest third", count(&few, |&x| x >= 1 << 62), few.len(), 1.0 / 3.0)
}

/// In a running sum of `f32`, the small weights would vanish, and the total overflow.
fn weighted(context: &Context) -> Verdict {
    let mut weights = vec![f32::MAX / (1 << 26) as f32; 1 << 18];
    (weights[0], weights[1], weights[2], weights[3]) = (0.0, f32::MAX, 0.0, f32::MAX);
    weights.push(0.0);
    let chosen = drawn(context, |rng, device| {
        rng.choice_weighted(Array::from_slice(device, &weights, &[weights.len()])?, &[40_000])
    })?;
    ensure!(chosen.iter().all(|&x| x % (1 << 18) != 0 && x != 2), "a weight of 0 was chosen");
    expect_frequency("a small weight", count(&chosen, |&x| x > 3), chosen.len(), 1.0 / 513.0)?;
    expect_frequency("a large weight", count(&chosen, |&x| x == 1), chosen.len(), 256.0 / 513.0)
}

/// Within a group, the order is that of choosing one by one. The groups lie at both ends of the range of `f32`.
fn weighted_without_replacement(context: &Context) -> Verdict {
    const GROUPS: usize = 600;
    let scales = [1e37, f32::from_bits(1)];
    let weights: Vec<_> = (0..GROUPS).flat_map(|group| [0.0, 1.0, 2.0, 5.0].map(|x| x * scales[group % 2])).collect();
    let order = drawn(context, |rng, device| {
        rng.choice_weighted_without_replacement(Array::from_slice(device, &weights, &[4 * GROUPS])?, 3 * GROUPS)
    })?;
    ensure!(order[..3 * GROUPS / 2].iter().all(|x| x % 8 < 4), "a tiny weight came before a huge one");
    let of_group = |group| order.iter().filter(|&x| x / 4 == group).map(|x| x % 4).collect::<Vec<_>>();
    let orders: Vec<_> = (0..GROUPS as i64).map(of_group).collect();
    ensure!(orders.iter().all(|order| order.len() == 3 && !order.contains(&0)), "an index is missing");
    expect_frequency("the heaviest first", count(&orders, |it| it[0] == 3), GROUPS, 5.0 / 8.0)?;
    expect_frequency("the order by weight", count(&orders, |it| *it == [3, 2, 1]), GROUPS, 5.0 / 8.0 * 2.0 / 3.0)
}

fn errors(context: &Context) -> Verdict {
    let (device, mut rng) = (&context.device, Generator::new(&context.device, 0));
    let pair = |a: f32, b: f32| Array::from_slice(device, &[a, b], &[2]);
    let deferred = device.defer_checks(|| rng.clone().exponential(pair(1.0, -1.0)?, &[2]));
    let invalid = [
        deferred.map(drop),
        rng.exponential(pair(1.0, f32::NAN)?, &[2]).map(drop),
        rng.integers(3, 3, &[2]).map(drop),
        rng.choice(0, &[2]).map(drop),
        rng.choice_without_replacement(3, 4).map(drop),
        rng.choice_weighted(pair(0.0, 0.0)?, &[2]).map(drop),
        rng.choice_weighted(pair(2.0, -1.0)?, &[2]).map(drop),
        rng.choice_weighted(pair(1.0, f32::INFINITY)?, &[2]).map(drop),
        rng.choice_weighted_without_replacement(pair(1.0, 0.0)?, 2).map(drop),
        rng.ahead((1 << 63) - 1).random::<f32>(&[2]).map(drop),
    ];
    for (place, outcome) in invalid.into_iter().enumerate() {
        expect_error(outcome, ErrorKind::InvalidArgument).map_err(|it| it.within(format_args!("call {place}")))?;
    }
    expect_error(rng.exponential(pair(1.0, 1.0)?, &[3]), ErrorKind::Shape)?;
    expect_error(rng.as_dyn().gamma(1.0, 1.0, &[2], ndkeel::DType::I32), ErrorKind::DType)?;
    let too_large = rng.gamma(2_f32, 1.0, &[1 << 50]).map(drop).map_err(|error| error.kind());
    ensure!(matches!(too_large, Err(ErrorKind::OutOfMemory | ErrorKind::SizeLimit)), "got {too_large:?}");
    ensure!(rng.integers(3, 3, &[0])?.size() + rng.choice(0, &[2, 0])?.size() == 0, "an empty draw has elements");
    ensure!(rng.position() == 0, "a call that failed has moved the generator");
    Ok(())
}
