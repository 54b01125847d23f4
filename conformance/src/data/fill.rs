//! The values of operands. Every element is a hash of its 64-bit position: constants would hide a wrapped read.

use ndkeel::{Complex64, DType, DTypeKind};

use super::{Seed, Spectrum, Structure, TestArray, Value, by_precision, epsilon, matrices, smallest_normal};

/// A rule for an operand's elements. The parts of a complex number follow it independently.
#[derive(Clone, Debug, PartialEq)]
pub enum Fill {
    /// Integers over their whole range, and floats in `[-1, 1)`.
    Hashed,
    /// Floats in this range.
    Between(f64, f64),
    /// Whole numbers in this inclusive range, with many ties. Float sums of them are exact.
    Whole(i64, i64),
    /// Floats over ±16 binary orders of magnitude, and integers of every width.
    Wide,
    /// Any bit pattern: subnormals, infinities and NaNs of both signs among them.
    Bits,
    /// The special values of the dtype, in all combinations with the other operands'. Holds this operand's index.
    Specials(u32),
    /// [`Fill::Hashed`], but one float in this many is NaN, infinite or zero.
    Spiked(usize),
    /// Factors whose product neither vanishes nor overflows.
    Factors,
    /// `1 + a sin(position)`, for this amplitude `a`.
    NearOne(f64),
    /// Factors from both ends of the range, subnormals among them. Along either of the last two axes, the product of
    /// any eight in a row is near 1.
    Swinging,
    /// Floats that are not negative, over many magnitudes, with short and long runs of zeros.
    Weights,
    /// This many multiples of a step, and then zeros.
    RampThenZeros(f64, usize),
    /// Zero, but for one in this many.
    MostlyZero(usize),
    /// Not zero, but for one in this many.
    RarelyZero(usize),
    /// The position, times this step.
    Ramp(i64),
    /// Rows that lie tightly around one of this many centres.
    Clusters(usize),
    /// Rows that are copies of one of this many.
    Duplicates(usize),
    /// The last two axes are test matrices.
    Matrices(Structure, Spectrum),
    /// The values of another rule, ascending, with NaNs last.
    Sorted(Box<Fill>),
    /// These values, over and over.
    Given(Vec<f64>),
}

impl Fill {
    pub fn generate(&self, dtype: DType, shape: &[usize], seed: Seed) -> TestArray {
        if let Self::Matrices(structure, spectrum) = *self {
            return matrices::generate(dtype, shape, structure, spectrum, seed);
        }
        if let Self::Sorted(rule) = self {
            let mut values = rule.generate(dtype, shape, seed).flat().to_vec();
            values.sort_by(|a, b| a.compare(*b).unwrap_or(a.is_nan().cmp(&b.is_nan())));
            return TestArray::new(dtype, shape, values);
        }
        let positions = 0..shape.iter().product();
        if let Self::Specials(place) = *self {
            let table = specials(dtype);
            let values = positions.map(|position| table[position / table.len().pow(place) % table.len()]);
            return TestArray::new(dtype, shape, values.collect());
        }
        let (width, imaginary) = (shape.last().copied().unwrap_or(1), seed.at(usize::MAX / 2));
        let element = |position| {
            let part = |seed| self.part(dtype.real(), position, width, seed);
            match self {
                _ if !dtype.is_complex() => part(seed),
                Self::Factors | Self::NearOne(_) | Self::Swinging => {
                    Complex64::cis(imaginary.at(position).centred() * 3.0).scale(part(seed).real()).into()
                }
                Self::Given(_) | Self::RarelyZero(_) => part(seed),
                _ => Complex64::new(part(seed).real(), part(imaginary).real()).into(),
            }
        };
        TestArray::new(dtype, shape, positions.map(|position| element(position).cast(dtype)).collect())
    }

    /// The length that holds every combination of special values for this many operands.
    pub fn specials_len(dtype: DType, operands: u32) -> usize {
        specials(dtype).len().pow(operands)
    }

    fn part(&self, dtype: DType, position: usize, width: usize, seed: Seed) -> Value {
        let (hash, is_float) = (seed.at(position), dtype.is_float());
        let one_in = |period| hash.at(0).below(period) == 0;
        let shared_row = |rows| seed.at(position / width).at(1).below(rows) * width + position % width;
        match *self {
            Self::Between(low, high) => (low + (high - low) * (hash.centred() + 1.0) / 2.0).into(),
            Self::Whole(low, high) => Value::Int(i128::from(low) + i128::from(hash.0 % (high.abs_diff(low) + 1))),
            Self::Wide if is_float => (hash.centred() * (hash.at(0).centred() * 16.0).exp2()).into(),
            Self::Wide => Value::Int((hash.0.cast_signed() >> hash.at(0).below(64)).into()),
            Self::Bits if dtype == DType::F16 => ndkeel::f16::from_bits((hash.0 >> 48) as u16).to_f64().into(),
            Self::Bits if is_float => {
                by_precision(dtype, f32::from_bits((hash.0 >> 32) as u32).into(), f64::from_bits(hash.0)).into()
            }
            Self::Spiked(period) if is_float && one_in(period) => {
                hash.pick(&[f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0]).into()
            }
            Self::Factors if is_float => ((1.0 + hash.centred() / 256.0) * hash.pick(&[1.0, -1.0])).into(),
            Self::Factors => Value::Int((hash.0 | 1).into()),
            Self::NearOne(reach) => (1.0 + reach * (position as f64).sin()).into(),
            Self::Swinging => {
                let top = -smallest_normal(dtype).log2();
                let powers = [top, top, top, 30.0, -top - 10.0, -top - 10.0, 10.0 - top, -20.0];
                let power = powers[(position / width + position % width) % powers.len()];
                (Self::Factors.part(dtype, position, width, seed).real() * power.exp2()).into()
            }
            Self::Weights => {
                let is_in_gap = |run: usize| seed.at(position / width / run).at(position % width).at(run).below(4) == 0;
                let weight = Self::Wide.part(dtype, position, width, seed).real().abs();
                (if [1, 11, 700].into_iter().any(is_in_gap) { 0.0 } else { weight }).into()
            }
            Self::RampThenZeros(step, len) => (if position < len { step * (position + 1) as f64 } else { 0.0 }).into(),
            Self::MostlyZero(period) => Value::Int(if one_in(period) { 2 } else { 0 }),
            Self::RarelyZero(period) => Value::Int(if one_in(period) { 0 } else { hash.pick(&[-2, 1, 4]) }),
            Self::Ramp(step) => Value::Int(position as i128 * i128::from(step)),
            Self::Clusters(count) => (Seed(0).at(shared_row(count)).centred() * 100.0 + hash.centred() / 512.0).into(),
            Self::Duplicates(count) => Seed(0).at(shared_row(count)).centred().into(),
            Self::Given(ref values) => values[position % values.len()].into(),
            _ if is_float => hash.centred().into(),
            _ if dtype == DType::Bool => one_in(2).into(),
            _ => Value::Int(hash.0.into()),
        }
    }
}

fn specials(dtype: DType) -> Vec<Value> {
    let (tiny, eps) = (smallest_normal(dtype), epsilon(dtype));
    let largest = super::value::largest(dtype);
    let signed = |magnitudes: &[f64]| magnitudes.iter().flat_map(|&x| [x, -x]).collect::<Vec<_>>();
    let values: Vec<Value> = match dtype.kind() {
        DTypeKind::Complex => {
            let mut parts = signed(&[0.0, 1.0, largest, f64::INFINITY]);
            parts.extend([tiny * eps, 2.5, f64::NAN]);
            parts.iter().flat_map(|&re| parts.iter().map(move |&im| Complex64::new(re, im).into())).collect()
        }
        DTypeKind::Real => {
            let near_one = [0.1, 0.5, 1.0 - eps / 2.0, 1.0, 1.0 + eps, 1.5, 2.0, 2.5, 3.0];
            let integer_limits =
                [255.5, 256.0, 31f64.exp2(), 32f64.exp2(), 0.5 / eps + 0.5, 63f64.exp2(), 64f64.exp2()];
            let extremes = [0.0, tiny * eps, tiny, eps, 88.0, 100.0, 709.0, 740.0, largest, f64::INFINITY, f64::NAN];
            signed(&[&near_one[..], &integer_limits, &extremes].concat()).into_iter().map(Value::Real).collect()
        }
        DTypeKind::Bool => vec![false.into(), true.into()],
        DTypeKind::Unsigned | DTypeKind::Signed => {
            let bits = 8 * dtype.size() as i128;
            let top = 1 << (bits - 1);
            [0, 1, -1, 2, -2, 3, 7, -7, bits - 1, bits, bits + 1, top - 1, top, top + 1, top / 2 + 1]
                .map(Value::Int)
                .into()
        }
    };
    values.into_iter().map(|value| value.cast(dtype)).collect()
}
