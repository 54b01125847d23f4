//! Indices of slices, arrays and masks together: seeded ones against a host model, and some that NumPy has answered.

mod model;

use std::ops::Range;

use ndkeel::ErrorKind::{DType as BadDType, Index, Shape};
use ndkeel::{Array, DType, Device, DynArray, IndexItem, Result, idx, s};

use self::model::{Item, random_index, select};
use super::Scenario;
use crate::data::{Dice, Fill, Seed, TestArray, TestLayout, Value, input};
use crate::model::Tier::{Full, Quick};
use crate::model::{Verdict, ensure, expect_error, expect_same_bits};

pub fn all() -> Vec<Scenario> {
    let mut cases = vec![
        Scenario::new(Quick, "index/recorded", |it| recorded(&it.reference)),
        // Most of the logic is the same for every backend, and the CPU compiles nothing.
        Scenario::new(Quick, "index/random/on_the_cpu", |it| random(&it.reference, 1000..2500, 4)),
        Scenario::new(Quick, "index/errors", |it| errors(&it.device)),
        Scenario::new(Quick, "index/each_route", |it| each_route(&it.device)),
        Scenario::new(Quick, "index/of_expressions", |it| of_expressions(&it.reference)),
        Scenario::new(Full, "index/in_place", |it| it.with_own_device(in_place)),
    ];
    for (first, longest) in (0..80).step_by(10).zip([4, 4, 4, 12].into_iter().cycle()) {
        let name = format!("index/random/{first}");
        cases.push(Scenario::new(Full, name, move |it| random(&it.device, first..first + 10, longest)));
    }
    cases
}

fn of_expressions(device: &Device) -> Verdict {
    let i = Array::<i16>::from_slice(device, &[2, 0, 1], &[3])?;
    let doubled = &i * 2;
    ensure!(doubled.index(idx![&i])?.to_vec()? == [2, 4, 0], "`index` of an expression is wrong");
    ensure!(doubled.unravel_index(&[2, 3])?[1].to_vec()? == [1, 0, 2], "`unravel_index` of an expression is wrong");
    ensure!(doubled.reinterpret::<u8>()?.to_vec()? == [4, 0, 0, 0, 2, 0], "`reinterpret` of an expression is wrong");
    Ok(())
}

fn recorded(device: &Device) -> Verdict {
    /// An array's shape, an index, and the shape and the row-major positions of what that selects.
    type Record = (Vec<usize>, Vec<Item>, Vec<usize>, Vec<usize>);
    let records: Vec<Record> =
        serde_json::from_str(include_str!("../../../numpy/indexing.json")).expect("indexing.py wrote it");
    for (shape, items, selected, positions) in records {
        let modelled = select(&shape, &items);
        ensure!(modelled.shape() == selected && modelled.iter().eq(&positions), "NumPy differs on {items:?}");
        (0..4).try_for_each(|way| compare(device, &shape, &items, way, &mut Dice(Seed(0))))?;
    }
    Ok(())
}

fn random(device: &Device, seeds: Range<usize>, longest: usize) -> Verdict {
    seeds.into_iter().try_for_each(|seed| {
        let mut dice = Dice(Seed::of("index").at(seed));
        let (shape, items) = random_index(&mut dice, longest);
        compare(device, &shape, &items, seed % 4, &mut dice).map_err(|it| it.within(format_args!("seed {seed}")))
    })
}

/// Arrays on axes that merge and on axes that do not, and a mask beside a slice.
fn each_route(device: &Device) -> Verdict {
    let (rows, columns) = (Item::Indices(vec![3, 1], vec![2, -1, 0]), Item::Indices(vec![4], vec![1, 3, 1, 0]));
    let mask = Item::Mask(vec![4], vec![true, false, true, true]);
    let routes = [
        (vec![rows.clone(), columns.clone()], 1),
        (vec![rows, Item::Run(1, 4, -1), columns], 0),
        (vec![Item::Run(0, 3, 2), mask], 0),
    ];
    routes.iter().try_for_each(|(items, way)| compare(device, &[3, 4, 5], items, *way, &mut Dice(Seed(1))))
}

/// Reads by the index, and then writes by it in one of four ways.
fn compare(device: &Device, shape: &[usize], items: &[Item], way: usize, dice: &mut Dice) -> Verdict {
    use DType::{F32, I8, I32, I64, U16, U64};
    let (positions, dtypes) = (select(shape, items), dice.roll().pick(&[[I64, I64], [I8, U16], [I32, U64]]));
    let uploaded = || items.iter().map(|item| item.upload(device, dtypes)).collect::<Result<Vec<IndexItem>>>();
    let layout = dice.roll().pick(&[&[TestLayout::Dense; 6][..], &TestLayout::VIEWS].concat());
    let spec = input(shape).fill(Fill::Whole(-999, 999)).layout(layout);
    let mut host = spec.generate(F32, dice.roll());
    let operand = spec.upload_in_layout(&host, device)?;
    let context = |what: &str| format!("{what} of {shape:?} {layout:?} at {items:?}");

    let wanted = TestArray { dtype: F32, values: positions.mapv(|position| host.flat()[position]) };
    let got = operand.view.index(uploaded()?).and_then(|got| TestArray::download(&got));
    got.map_err(Into::into)
        .and_then(|got| expect_same_bits(&got, &wanted))
        .map_err(|it| it.within(context("a read")))?;

    let own = &positions.shape()[dice.below(2) * dice.below(positions.ndim() + 1)..];
    let own: Vec<_> = own.iter().map(|&len| if dice.below(6) == 0 { 1 } else { len }).collect();
    let values = Fill::Whole(-999, 999).generate(F32, &own, dice.roll());
    let elements = host.values.as_slice_mut().expect("row-major");
    for (&position, new) in positions.iter().zip(values.values.broadcast(positions.shape()).expect("they broadcast")) {
        let (old, new) = (elements[position].real(), new.real());
        elements[position] = Value::Real([new, old + new, old.max(new), old.min(new)][way]);
    }
    // While the storage is held, the write must leave that as it is. Otherwise it goes in place.
    let (mut target, storage) = (operand.view, Some(operand.storage).filter(|_| dice.below(2) == 0));
    type Write = fn(&mut DynArray, Vec<IndexItem>, DynArray) -> Result<()>;
    let writes: [Write; 4] = [DynArray::assign_index, DynArray::add_at, DynArray::maximum_at, DynArray::minimum_at];
    let mut write = || {
        writes[way](&mut target, uploaded()?, values.upload(device)?)?;
        expect_same_bits(&TestArray::download(&target)?, &host)?;
        storage.iter().try_for_each(|(array, before)| expect_same_bits(&TestArray::download(array)?, before))
    };
    write().map_err(|failure| failure.within(context(&format!("write {way} of {own:?}"))))
}

fn errors(device: &Device) -> Verdict {
    let mut a = Array::<f32>::ones(device, &[3, 4])?;
    let (two, three) = (Array::from_slice(device, &[0, 3], &[2])?, Array::from_slice(device, &[0, 1, 2], &[3])?);
    let mask = Array::from_slice(device, &[true, false, true], &[3])?;
    let bad = [
        (idx![&two].to_vec(), Index),
        (idx![&three, 4].to_vec(), Index),
        (idx![&mask, .., &three].to_vec(), Index),
        (idx![..., &three, ...].to_vec(), Index),
        (idx![&three, &two].to_vec(), Shape),
        (idx![.., &mask].to_vec(), Shape),
        (idx![a.as_dyn()].to_vec(), BadDType),
    ];
    for (items, kind) in bad {
        expect_error(a.index(items.clone()), kind)?;
        expect_error(a.assign_index(items.clone(), 0.0), kind)?;
        expect_error(a.add_at(items, 1.0), kind)?;
    }
    for items in [idx![&three, ..].to_vec(), idx![&mask].to_vec(), idx![&three, ..0].to_vec()] {
        expect_error(a.assign_index(items, Array::<f32>::zeros(device, &[5])?), Shape)?;
    }
    ensure!(a.to_vec()? == [1.0; 12], "a write that failed has left {a}");
    Ok(())
}

/// A few writes into a large array take no memory to speak of, even if the index or the values are made from it.
fn in_place(device: &Device) -> Verdict {
    let mut a = Array::<f32>::zeros(device, &[256, 16, 256])?;
    let i = Array::<u8>::from_slice(device, &[5, 200, 5], &[3])?;
    let in_use = device.memory().in_use;
    device.reset_peak_memory();
    a.add_at(idx![&i, .., &i], 1.0)?;
    a.assign_index(idx![&i, 3], a.index(idx![&i, 4])? * 2.0)?;
    a.assign_index(idx![a.slice(s![.., 0, 5])?.greater(1.0), 0], Array::<f32>::ones(device, &[1, 1, 256])?)?;
    let extra = device.memory().peak - in_use;
    ensure!(extra < in_use / 4, "the writes took {extra} bytes beside {in_use}");
    let total = a.sum(..)?.item()?;
    ensure!(total == 48.0 + 3.0 + 254.0, "the elements add up to {total}");
    Ok(())
}
