//! Linear interpolation on a grid, at any coordinates.

use super::boundary::Boundary;
use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, DynOperand, Float, Operand};
use crate::base::{DType, Dims, Result, broadcast_shapes, fail};
use crate::graph::{Lazy, Term};
use crate::ir::UnaryOp;
use crate::ops::Lookup;
use crate::runtime::{Tensor, check_same_device, operation};

/// Each further axis doubles the loads in the program.
const MAX_AXES: usize = 6;

/// Interpolates `x` linearly: SciPy's `map_coordinates` with `order=1`.
///
/// `coordinates` has an array or an expression for each of the last axes of `x`, and they broadcast. Leading axes of
/// `x` are a batch, so the result has those and then the shape of the coordinates. A coordinate of NaN gives NaN.
///
/// ```
/// # use ndkeel_core::{Array, Device, signal};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let image = Array::<f32>::from_slice(&device, &[0.0, 2.0, 4.0, 6.0], &[2, 2])?;
/// let diagonal = Array::<f32>::from_slice(&device, &[0.5, 1.0, 9.0], &[3])?;
/// let found = signal::map_coordinates(&image, [&diagonal, &diagonal], signal::Boundary::Constant(-1.0))?;
/// assert_eq!(found.to_vec()?, [3.0, 6.0, -1.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if the coordinates do not broadcast, or one of their axes of `x` is empty, or unless they are for one to six
/// axes that `x` has.
pub fn map_coordinates<T: Float>(
    x: &impl ArrayLike<T>,
    coordinates: impl IntoIterator<Item: Operand<Element = T::Real>>,
    boundary: Boundary,
) -> Result<Array<T>> {
    dynamic::map_coordinates(x, coordinates, boundary).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`map_coordinates`](super::map_coordinates). The coordinates do not affect the result's dtype.
    pub fn map_coordinates(
        x: &impl DynArrayLike,
        coordinates: impl IntoIterator<Item: DynOperand>,
        boundary: Boundary,
    ) -> Result<DynArray> {
        let x = x.evaluated()?;
        operation("map_coordinates", &[x.shape()], || {
            let coordinates = coordinates.into_iter().map(|it| Lazy::of("map_coordinates", it));
            resampled(&x.tensor(), &coordinates.collect::<Result<Vec<_>>>()?, boundary).map(DynArray::wrap)
        })
    }
}

fn resampled(x: &Tensor, coordinates: &[Lazy], boundary: Boundary) -> Result<Tensor> {
    let (dtype, most) = (Domain::FLOAT.or_double().dtype_for(&[x.dtype()])?, x.rank().min(MAX_AXES));
    if !(1..=most).contains(&coordinates.len()) {
        fail!(
            Shape,
            "there are coordinates for {} axes; give them for at least 1 and at most {most}",
            coordinates.len()
        );
    }
    let (batch, lengths) = x.shape().split_at(x.rank() - coordinates.len());
    if lengths.contains(&0) {
        fail!(Shape, "an empty axis has nothing to interpolate");
    }
    let mut places = Dims::new();
    for coordinate in coordinates {
        check_same_device(x.device(), &coordinate.device)?;
        Domain::ORDERED.dtype_for(&[coordinate.term.dtype()])?;
        places = broadcast_shapes(&places, &coordinate.shape)?;
    }
    if x.size() == 0 {
        return Tensor::uninit(x.device(), dtype, &[batch, &places].concat());
    }
    let lookup = Lookup::new(x, lengths.len(), &places)?;
    let cell =
        |(coordinate, &len): (&Lazy, &usize)| Cell::around(&coordinate.term, len, boundary, &lookup, dtype.real());
    let cells: Vec<_> = coordinates.iter().zip(lengths).map(cell).collect();
    let fill = match boundary {
        Boundary::Constant(value) | Boundary::GridConstant(value) => Term::parameter(dtype, value),
        _ => Term::constant(dtype, 0.0),
    };

    // The corners of the cell, with the last axis changing fastest. Then each axis, from the last, halves them.
    let mut offsets = vec![Term::constant(lookup.dtype(), 0.0)];
    for (axis, cell) in cells.iter().enumerate() {
        let sides = cell.indices.clone().map(|index| lookup.offset(axis, index));
        offsets = offsets.iter().flat_map(|offset| sides.each_ref().map(|side| offset + side)).collect();
    }
    let mut values =
        offsets.into_iter().map(|offset| Ok(lookup.at(offset)?.cast(dtype))).collect::<Result<Vec<_>>>()?;
    for cell in cells.iter().rev() {
        values = values.chunks(2).map(|pair| cell.mix(pair, &fill)).collect();
    }
    let is_outside = cells.into_iter().filter_map(|cell| cell.is_outside).reduce(|a, b| a | b);
    lookup.finish(is_outside.map_or(values[0].clone(), |is_outside| is_outside.select(fill, &values[0])))
}

/// The two elements of an axis between which a coordinate lies.
struct Cell {
    /// In range, whatever the coordinate.
    indices: [Term; 2],
    /// The weight of the second.
    share: Term,
    /// Whether the constant takes the place of each.
    are_outside: Option<[Term; 2]>,
    /// Whether it takes that of the whole result.
    is_outside: Option<Term>,
}

impl Cell {
    fn around(coordinate: &Term, len: usize, boundary: Boundary, lookup: &Lookup, real: DType) -> Self {
        let coordinate = if coordinate.dtype().is_float() { coordinate.widened() } else { coordinate.cast(real) };
        let floor = coordinate.rounded(UnaryOp::Floor);
        let (share, index, last) =
            ((&coordinate - &floor).cast(real), floor.cast(lookup.dtype()), lookup.number(len - 1));
        let is_beyond = |index: &Term| index.less(0.0) | index.greater(&last);
        // The cast has saturated, so the sum comes last.
        let indices = [index.maximum(0.0).minimum(&last), index.maximum(-1.0).minimum(&last - 1.0) + 1.0];
        // Between two copies of one value, any share but 0 would round it. That of an infinite coordinate is NaN.
        let share_unless = |is_level: Term| (is_level & !coordinate.is_nan()).select(share.like(0.0), &share);
        let clamped = Self { indices, share: share.clone(), are_outside: None, is_outside: None };
        let phase = |period: usize| (floor.cast(DType::I64) % Term::count(period.max(1))).cast(lookup.dtype());
        let cycle = |period: usize| {
            let (phase, period) = (phase(period), lookup.number(period));
            [phase.clone(), (&phase + 1.0).less(period).select(&phase + 1.0, 0.0)]
        };
        let mirrored = |period, mirror| cycle(period).map(|phase| phase.minimum(lookup.number(mirror) - &phase));
        match boundary {
            Boundary::Reflect => Self { indices: mirrored(2 * len, 2 * len - 1), ..clamped },
            Boundary::Mirror => Self { indices: mirrored(2 * len - 2, 2 * len - 2), ..clamped },
            Boundary::GridWrap => Self { indices: cycle(len), ..clamped },
            Boundary::Wrap => {
                // Where the two ends meet, SciPy takes the last element at its own place and before the array.
                let phase = phase(len - 1);
                let is_last = phase.equal(0.0) & share.equal(0.0) & (index.less(0.0) | index.equal(&last));
                let first = is_last.select(&last, phase);
                Self { indices: [first.clone(), (first + 1.0).minimum(&last)], ..clamped }
            }
            Boundary::Nearest => Self { share: share_unless(index.less(0.0) | index.greater_equal(&last)), ..clamped },
            Boundary::GridConstant(_) => {
                let are_outside = [is_beyond(&index), is_beyond(&(&index + 1.0))];
                let share = share_unless(&are_outside[0] & &are_outside[1]);
                Self { share, are_outside: Some(are_outside), ..clamped }
            }
            Boundary::Constant(_) => {
                Self { is_outside: Some(is_beyond(&index) | (index.equal(&last) & share.greater(0.0))), ..clamped }
            }
        }
    }

    fn mix(&self, pair: &[Term], fill: &Term) -> Term {
        let weighted = |side: usize, weight: &Term| {
            let value = self.are_outside.as_ref().map_or(pair[side].clone(), |it| it[side].select(fill, &pair[side]));
            value.map_parts(|part| part * weight)
        };
        weighted(0, &(self.share.like(1.0) - &self.share)) + weighted(1, &self.share)
    }
}
