//! Adjoints, diagonals, traces, and outer and cross products.

use ndkeel::ndarray::{ArrayD, Axis, IxDyn};
use ndkeel::{Complex64, DType, ErrorKind, linalg};

use crate::data::{TestLayout, Value, epsilon, input};
use crate::model::Coverage::{QuickOne, Spread};
use crate::model::Wanted::{self, Exactly, Near};
use crate::model::{OpSpec, SamplePlan, Trial, Verdict, typed};
use crate::operations::reductions::widened;
use crate::operations::shapes::{array, broadcast, map_lanes, resolve};

/// A sum of products, in wrapping integers and in floats at once.
#[derive(Clone, Copy, Default)]
pub struct SumOfProducts {
    int: i128,
    float: Complex64,
    /// The sum of the magnitudes of the terms that are not NaN.
    size: f64,
    terms: f64,
    factors: f64,
}

impl SumOfProducts {
    pub fn add(&mut self, sign: i8, factors: &[Value]) {
        self.int = factors.iter().fold(i128::from(sign), |x, y| x.wrapping_mul(y.int())).wrapping_add(self.int);
        let term = factors.iter().map(|x| x.complex()).reduce(|x, y| x * y).unwrap_or_default() * f64::from(sign);
        self.float += term;
        self.size += term.l1_norm().max(term.im.abs()).max(0.0);
        (self.terms, self.factors) = (self.terms + 1.0, factors.len() as f64);
    }

    pub fn wanted(&self, dtype: DType) -> Wanted {
        let slack = (2.0 * self.factors + self.terms.log2().max(0.0)) * epsilon(dtype) * self.size;
        if dtype.is_float() {
            Near(Value::from(self.float).cast(dtype.double()), slack)
        } else {
            Exactly(Value::Int(self.int))
        }
    }
}

pub fn specs() -> [OpSpec; 5] {
    // The offset of a diagonal stands in the place of an axis.
    let diagonal = typed!(ALL, |call, a| linalg::diagonal(a, call.sample.axis()));
    let trace = typed!(NUMBERS, |call, a| linalg::trace(a, call.sample.axis()));
    let cross = typed!(NUMBERS, |call, a, b| linalg::cross(a, b, call.sample.axis()));
    [
        OpSpec::new("adjoint", typed!(FLOATS, |call, a| a.adjoint()), |plan| plan_matrices(plan, &[0]), judge_adjoint),
        OpSpec::new("diagonal", diagonal, |plan| plan_matrices(plan, &OFFSETS), judge_diagonal),
        OpSpec::new("trace", trace, |plan| plan_matrices(plan, &OFFSETS), judge_trace),
        OpSpec::new("outer", typed!(NUMBERS, |call, a, b| linalg::outer(a, b)), plan_outer, judge_outer),
        OpSpec::new("cross", cross, plan_cross, judge_cross),
    ]
    .map(|spec| spec.quick_only_for(&[DType::Complex32]))
}

const OFFSETS: [isize; 7] = [0, 1, -2, 4, -5, isize::MAX, isize::MIN];

fn plan_matrices(plan: &mut SamplePlan, offsets: &[isize]) {
    let shapes: [&[usize]; 6] = [&[5, 5], &[2, 3, 5], &[2, 1, 6, 4], &[0, 3, 3], &[2, 0, 3], &[1, 1]];
    for (shape, &offset) in shapes.into_iter().flat_map(|shape| offsets.iter().map(move |offset| (shape, offset))) {
        plan.add(if offset == 0 { Spread } else { QuickOne }, [input(shape)]).axes(&[offset]);
    }
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, [input(&[2, 4, 5]).layout(layout)]).axes(&offsets[offsets.len().min(2) - 1..][..1]);
    }
    if plan.dtype.is_float() {
        plan.add(Spread, [input(&[2, 3, 3]).plant(4, f64::NAN).plant(10, f64::INFINITY)]).axes(&[0]);
    }
    plan.add(QuickOne, [input(&[3])]).axes(&[0]).fails(ErrorKind::Shape);
}

fn judge_adjoint(trial: &Trial) -> Verdict {
    let conjugate = |x: Value| Exactly(Value::from(x.complex().conj()).cast(trial.dtype()));
    let mut wanted = trial.inputs[0].values.mapv(conjugate);
    wanted.swap_axes(wanted.ndim() - 2, wanted.ndim() - 1);
    trial.expect(0, trial.dtype(), &wanted)
}

fn diagonals(trial: &Trial) -> ArrayD<Value> {
    let (batch, &[m, n]) = trial.inputs[0].shape().split_last_chunk().expect("matrices have two axes");
    let is_on_it = |place: &usize| (place % n).cast_signed() - (place / n).cast_signed() == trial.sample.axis();
    let places: Vec<_> = (0..m * n).filter(is_on_it).collect();
    let positions =
        (0..batch.iter().product()).flat_map(|matrix| places.iter().map(move |place| matrix * m * n + place));
    array(&[batch, &[places.len()]].concat(), positions.map(|position| trial.inputs[0].flat()[position]))
}

fn judge_diagonal(trial: &Trial) -> Verdict {
    trial.expect(0, trial.dtype(), &diagonals(trial).mapv(Exactly))
}

fn judge_trace(trial: &Trial) -> Verdict {
    let (diagonals, dtype) = (diagonals(trial), trial.dtype());
    let last = diagonals.ndim() - 1;
    let sums = map_lanes(diagonals.view(), last, 1, &|lane| {
        let mut sum = SumOfProducts::default();
        lane.iter().for_each(|&x| sum.add(1, &[x]));
        vec![sum.wanted(dtype)]
    });
    trial.expect(0, widened(dtype), &sums.remove_axis(Axis(last)))
}

fn plan_outer(plan: &mut SamplePlan) {
    let cases: [[&[usize]; 2]; 4] = [[&[5], &[7]], [&[2, 1, 3], &[4, 5]], [&[0], &[3]], [&[0, 2], &[3]]];
    for shapes in cases {
        plan.add(Spread, shapes.map(input));
    }
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, [input(&[2, 3]).layout(layout), input(&[2, 5]).layout(layout)]);
    }
    if plan.dtype.is_float() {
        plan.add(Spread, [input(&[3]).plant(1, f64::NAN), input(&[4])]);
    }
    plan.add(QuickOne, [input(&[]), input(&[3])]).fails(ErrorKind::Shape);
    plan.add(QuickOne, [input(&[2, 3]), input(&[4, 3])]).fails(ErrorKind::Shape);
}

fn judge_outer(trial: &Trial) -> Verdict {
    let [a, b] = [0, 1]
        .map(|place| trial.inputs[place].values.view().insert_axis(Axis(trial.inputs[place].shape().len() - place)));
    let shape = broadcast([a.shape(), b.shape()]);
    let [a, b] = [&a, &b].map(|x| x.broadcast(IxDyn(&shape)).expect("they broadcast"));
    let products = a.iter().zip(&b).map(|(&a, &b)| {
        let mut product = SumOfProducts::default();
        product.add(1, &[a, b]);
        product.wanted(trial.dtype())
    });
    trial.expect(0, trial.dtype(), &array(&shape, products))
}

fn plan_cross(plan: &mut SamplePlan) {
    let cases: [(&[usize], &[usize], _); 5] = [
        (&[3], &[3], 0),
        (&[2, 1, 3], &[70, 3], -1),
        (&[4, 3, 2], &[3, 1], -2),
        (&[3, 5], &[3], 0),
        (&[0, 3], &[3], -1),
    ];
    for (a, b, axis) in cases {
        plan.add(Spread, [input(a), input(b)]).axes(&[axis]);
    }
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, [input(&[5, 3]).layout(layout), input(&[5, 3])]).axes(&[1]);
    }
    if plan.dtype.is_float() {
        plan.add(Spread, [input(&[2, 3]).plant(1, f64::NAN), input(&[3])]).axes(&[-1]);
    }
    plan.add(QuickOne, [input(&[3]), input(&[1])]).axes(&[0]).fails(ErrorKind::Shape);
    plan.add(QuickOne, [input(&[2, 3]), input(&[4, 3])]).axes(&[1]).fails(ErrorKind::Shape);
    plan.add(QuickOne, [input(&[2, 3]), input(&[3])]).axes(&[1]).fails(ErrorKind::Axis);
}

fn judge_cross(trial: &Trial) -> Verdict {
    let axis = |rank| Axis(resolve(trial.sample.axis(), rank));
    let component = |place: usize, i| trial.inputs[place].values.index_axis(axis(trial.inputs[place].shape().len()), i);
    let shape = broadcast([component(0, 0).shape(), component(1, 0).shape()]);
    let broadcast_component =
        |place, i| component(place, i).broadcast(IxDyn(&shape)).expect("they broadcast").to_owned();
    let mut sums = ArrayD::<SumOfProducts>::default(
        [&shape[..axis(shape.len() + 1).0], &[3], &shape[axis(shape.len() + 1).0..]].concat(),
    );
    for (sign, [i, j, k]) in
        [(1, [0, 1, 2]), (1, [1, 2, 0]), (1, [2, 0, 1]), (-1, [0, 2, 1]), (-1, [1, 0, 2]), (-1, [2, 1, 0])]
    {
        let (a, b, targets) =
            (broadcast_component(0, j), broadcast_component(1, k), sums.index_axis_mut(axis(shape.len() + 1), i));
        targets.into_iter().zip(a.iter().zip(&b)).for_each(|(sum, (&a, &b))| sum.add(sign, &[a, b]));
    }
    trial.expect(0, trial.dtype(), &sums.map(|sum| sum.wanted(trial.dtype())))
}
