//! Sorts, selections and distinct values, which must equal the resident ones bit for bit.

use ndkeel::ndarray::{Array1, ArrayD};
use ndkeel::{Order, Ordered, Result, tiled};

use super::{HostLayout, Scenario, TightDevice, case, expect_same};
use crate::data::{TestElement, Value};
use crate::model::Tier::{self, Full, Quick};
use crate::model::Verdict;

#[derive(Clone, Copy, Debug)]
enum KeyPattern {
    /// Nearly all different.
    Spread,
    /// A few values, with both zeros, both infinities and NaNs of both signs.
    Tied,
    /// Each run lies wholly beyond the last.
    Sorted,
    Equal,
}

pub fn all() -> Vec<Scenario> {
    let mut cases = vec![order::<f32>(Quick, "long", &[500], 0, KeyPattern::Tied)];
    for keys in [KeyPattern::Spread, KeyPattern::Tied, KeyPattern::Sorted, KeyPattern::Equal] {
        cases.push(order::<f64>(Full, "merged_twice", &[3000], 0, keys));
    }
    cases.extend([
        order::<f32>(Full, "rows", &[90, 11], 1, KeyPattern::Tied),
        order::<f32>(Full, "middle", &[5, 11, 31], 1, KeyPattern::Spread),
        order::<f32>(Full, "long_middle", &[2, 400, 3], 1, KeyPattern::Tied),
        order::<bool>(Full, "long", &[1500], 0, KeyPattern::Tied),
        order::<u8>(Full, "long", &[1500], 0, KeyPattern::Spread),
        order::<i16>(Full, "long", &[1500], 0, KeyPattern::Spread),
        order::<ndkeel::f16>(Full, "long", &[1500], 0, KeyPattern::Tied),
        order::<i32>(Full, "long", &[1500], 0, KeyPattern::Spread),
        order::<u32>(Full, "long", &[1500], 0, KeyPattern::Tied),
        order::<i64>(Full, "long", &[1500], 0, KeyPattern::Tied),
        order::<u64>(Full, "long", &[1500], 0, KeyPattern::Spread),
        case::<f32>(Full, "order/large_tiles", 32 << 10, large_tiles),
    ]);
    cases
}

fn generate<T: TestElement>(it: &TightDevice, shape: &[usize], keys: KeyPattern) -> Result<ArrayD<T>> {
    const TIED: [f64; 9] = [0.0, -0.0, 1.0, -1.0, 2.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN];
    let (mut tied, mut count) = (TIED.iter().cycle(), 0.0);
    let mut next = |random: f64| match keys {
        KeyPattern::Spread => random * 1000.0,
        // The last bits of a random number are as good as any.
        KeyPattern::Tied => *tied.nth((random.to_bits() % 7) as usize).unwrap_or(&0.0),
        KeyPattern::Sorted => {
            count += 0.5;
            f64::floor(count)
        }
        KeyPattern::Equal => 7.0,
    };
    Ok(it.normal::<f64>(shape, 1)?.mapv(|random| T::from_value(Value::Real(next(random)))))
}

fn order<T: TestElement + Ordered>(
    tier: Tier,
    name: &str,
    shape: &'static [usize],
    axis: usize,
    keys: KeyPattern,
) -> Scenario {
    case::<T>(tier, format!("order/{name}/{keys:?}"), 24, move |it| {
        let x = generate::<T>(it, shape, keys)?;
        for (storage, order) in HostLayout::BOTH.into_iter().zip([Order::Ascending, Order::Descending]) {
            expect_sorts(it, &storage.copy(&x), storage, axis, order)?;
        }
        let mut distinct = Vec::new();
        it.run(|runner| tiled::unique_values(runner, &x, &mut distinct))?;
        expect_same(&Array1::from(distinct).into_dyn(), &it.resident(&x)?.unique_values()?.to_ndarray()?)
    })
}

/// Runs of a megabyte or more, which take the routes of large arrays.
fn large_tiles(it: &TightDevice) -> Verdict {
    expect_sorts(it, &generate::<f32>(it, &[1_200_000], KeyPattern::Spread)?, HostLayout::Dense, 0, Order::Ascending)
}

fn expect_sorts<T: TestElement + Ordered>(
    it: &TightDevice,
    x: &ArrayD<T>,
    storage: HostLayout,
    axis: usize,
    order: Order,
) -> Verdict {
    let resident = it.resident(x)?;
    let (mut values, mut indices) = (storage.blank(x.shape()), storage.blank(x.shape()));
    it.run(|runner| tiled::sort_with(runner, x, &mut values, axis, order))?;
    expect_same(&values, &resident.sort_with(axis, order)?.to_ndarray()?)?;
    it.run(|runner| tiled::argsort_with(runner, x, &mut indices, axis, order))?;
    expect_same(&indices, &resident.argsort_with(axis, order)?.to_ndarray()?)?;

    // Along a long axis, the larger is more than a tile.
    for k in [3, x.shape()[axis] * 2 / 3] {
        let wanted = resident.top_k(k, axis, order)?;
        let (mut values, mut indices) = (storage.blank(wanted.values.shape()), storage.blank(wanted.values.shape()));
        it.run(|runner| tiled::top_k(runner, x, k, axis, order, &mut values, &mut indices))?;
        expect_same(&values, &wanted.values.to_ndarray()?)?;
        expect_same(&indices, &wanted.indices.to_ndarray()?)?;
    }
    Ok(())
}
