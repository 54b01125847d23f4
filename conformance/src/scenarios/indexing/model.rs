//! NumPy's indexing on the host, and seeded indices for it.

use ndkeel::ndarray::{ArrayD, Dimension, IxDyn, indices};
use ndkeel::{Array, DType, Device, IndexItem, Result};
use serde::Deserialize;

use crate::data::Dice;

#[derive(Clone, Debug, Deserialize)]
pub enum Item {
    At(i64),
    /// Start, end and step, as `s!` has them.
    Run(usize, usize, isize),
    NewAxis,
    Rest,
    /// A shape, and the elements.
    Indices(Vec<usize>, Vec<i64>),
    Mask(Vec<usize>, Vec<bool>),
}

impl Item {
    /// Indices get the dtype `signed` if any is negative, and else `unsigned`.
    pub fn upload(&self, device: &Device, [signed, unsigned]: [DType; 2]) -> Result<IndexItem> {
        Ok(match self {
            Self::At(index) => (*index).into(),
            Self::Run(start, end, step) => IndexItem::stepped(*start..*end, *step),
            Self::NewAxis => IndexItem::NEW_AXIS,
            Self::Rest => IndexItem::ELLIPSIS,
            Self::Indices(shape, values) => {
                let dtype = if values.iter().any(|&index| index < 0) { signed } else { unsigned };
                Array::from_slice(device, values, shape)?.as_dyn().cast(dtype).into()
            }
            Self::Mask(shape, truths) => Array::from_slice(device, truths, shape)?.into(),
        })
    }

    fn axes(&self) -> usize {
        match self {
            Self::At(_) | Self::Run(..) | Self::Indices(..) => 1,
            Self::NewAxis | Self::Rest => 0,
            Self::Mask(shape, _) => shape.len(),
        }
    }
}

/// The row-major position, in an array of this `shape`, of each element that a valid index selects.
pub fn select(shape: &[usize], items: &[Item]) -> ArrayD<usize> {
    let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>();
    let run = |axis: usize, positions: &mut dyn Iterator<Item = usize>| positions.map(|at| at * stride(axis)).collect();
    let array = |shape: &[usize], values| ArrayD::from_shape_vec(shape, values).expect("a value for each position");
    // The offsets along each axis that a slice leaves, and those of each array, with how many such axes precede it.
    let (mut sliced, mut arrays) = (Vec::<Vec<usize>>::new(), Vec::<(usize, usize, ArrayD<usize>)>::new());
    let mut axis = 0;
    for (place, item) in items.iter().enumerate() {
        let offset = |&index: &i64| usize::try_from(index.rem_euclid(shape[axis] as i64)).unwrap_or(0) * stride(axis);
        let mut advanced = |offsets| arrays.push((place, sliced.len(), offsets));
        match item {
            Item::At(index) => advanced(array(&[], vec![offset(index)])),
            Item::Indices(own, values) => advanced(array(own, values.iter().map(offset).collect())),
            Item::Mask(own, truths) => {
                let inner: usize = shape[axis + own.len()..].iter().product();
                let offsets: Vec<_> = (0..truths.len()).filter(|&at| truths[at]).map(|at| at * inner).collect();
                advanced(array(&[offsets.len()], offsets));
            }
            Item::Run(start, end, step @ 0..) => {
                sliced.push(run(axis, &mut (*start..*end).step_by(step.unsigned_abs())))
            }
            Item::Run(start, end, step) => {
                sliced.push(run(axis, &mut (*start..*end).rev().step_by(step.unsigned_abs())))
            }
            Item::NewAxis => sliced.push(vec![0]),
            Item::Rest => {
                for _ in items.iter().map(Item::axes).sum()..shape.len() {
                    sliced.push(run(axis, &mut (0..shape[axis])));
                    axis += 1;
                }
            }
        }
        axis += item.axes();
    }
    sliced.extend((axis..shape.len()).map(|axis| run(axis, &mut (0..shape[axis]))));

    let block = arrays.iter().fold(array(&[], vec![0]), |sum, (.., offsets)| &sum + offsets);
    let first = match &arrays[..] {
        [(start, first, _), ..] if arrays[arrays.len() - 1].0 - start < arrays.len() => *first,
        _ => 0,
    };
    let lengths: Vec<_> = sliced.iter().map(Vec::len).collect();
    let result = [&lengths[..first], block.shape(), &lengths[first..]].concat();
    let position = |at: IxDyn| {
        let (before, rest) = at.slice().split_at(first);
        let (within, after) = rest.split_at(block.ndim());
        block[within] + before.iter().chain(after).zip(&sliced).map(|(&at, offsets)| offsets[at]).sum::<usize>()
    };
    array(&result, indices(&result[..]).into_iter().map(position).collect())
}

/// A shape with axes of up to `longest`, and a valid index into it.
pub fn random_index(dice: &mut Dice, longest: usize) -> (Vec<usize>, Vec<Item>) {
    let count = dice.below(2 * longest);
    let block: Vec<_> = (0..dice.below(2)).map(|_| 1 + dice.below(3)).chain([count]).collect();
    let (mut shape, mut items, mut has_rest) = (Vec::new(), Vec::new(), false);
    while items.len() <= dice.below(5) && shape.len() < 4 {
        let len = 1 + dice.below(longest);
        let index = |dice: &mut Dice, least: i64| least + dice.below(len + usize::from(least < 0) * len) as i64;
        let (lengths, item) = match dice.below(10) {
            0 => (vec![len], Item::At(index(dice, -(len as i64)))),
            1 | 2 => (vec![len], Item::Run(dice.below(len / 2 + 1), len, dice.roll().pick(&[1, 1, 2, -1, -2]))),
            3 => (vec![], Item::NewAxis),
            4 if !std::mem::replace(&mut has_rest, true) => (vec![len; dice.below(2)], Item::Rest),
            5 | 6 => {
                let own: Vec<_> = (0..dice.below(3)).map(|_| 1 + dice.below(longest)).collect();
                let size = own.iter().product();
                let mut truths: Vec<_> = (0..size).map(|at| at < if count <= size { count } else { 1 }).collect();
                (1..size).for_each(|at| truths.swap(at, dice.below(at + 1)));
                (own.clone(), Item::Mask(own, truths))
            }
            _ => {
                let own = &block[dice.below(3) / 2 * dice.below(block.len() + 1)..];
                let own: Vec<_> = own.iter().map(|&len| if dice.below(4) == 0 { 1 } else { len }).collect();
                let least = dice.roll().pick(&[0, -(len as i64)]);
                let values = (0..own.iter().product()).map(|_| index(dice, least)).collect();
                (vec![len], Item::Indices(own, values))
            }
        };
        shape.extend(lengths);
        items.push(item);
    }
    shape.extend((0..usize::from(!has_rest) * dice.below(2)).map(|_| 1 + dice.below(longest)));
    (shape, items)
}
