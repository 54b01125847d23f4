//! `einsum` and `tensordot`, judged by one loop over every combination of indices.

use std::collections::BTreeMap;

use ndkeel::ErrorKind::{Axis, InvalidArgument, Shape};
use ndkeel::ndarray::{ArrayD, Dimension, indices};
use ndkeel::{DType, ErrorKind, linalg};

use super::products::SumOfProducts;
use crate::data::{TestLayout, input};
use crate::model::Coverage::{QuickOne, Spread};
use crate::model::{OpSpec, SamplePlan, Trial, Verdict, typed};
use crate::operations::shapes::resolve;

type Shapes = &'static [&'static [usize]];

/// Subscripts, the same with every axis and the output spelt out, and the operands, indexed by a sample's `k`.
const SUMS: [(&str, &str, Shapes); 29] = [
    ("ij,jk->ik", "ij,jk->ik", &[&[5, 4], &[4, 3]]),
    ("bij,bkj->kbi", "bij,bkj->kbi", &[&[2, 5, 4], &[2, 3, 4]]),
    ("ii", "ii->", &[&[4, 4]]),
    ("iji->ji", "iji->ji", &[&[4, 3, 4]]),
    ("iii->i", "iii->i", &[&[3, 3, 3]]),
    ("ba", "ba->ab", &[&[2, 3]]),
    ("aB", "aB->Ba", &[&[2, 3]]),
    (" i j -> ", "ij->", &[&[2, 3]]),
    ("", "->", &[&[]]),
    (",i", ",i->i", &[&[], &[3]]),
    ("i,i", "i,i->", &[&[300], &[300]]),
    ("j,i", "j,i->ij", &[&[2], &[3]]),
    ("ij,ji->ij", "ij,ji->ij", &[&[2, 3], &[3, 2]]),
    ("ij,kl->jk", "ij,kl->jk", &[&[2, 3], &[4, 5]]),
    ("...ij,...jk", "abij,bjk->abik", &[&[2, 1, 5, 4], &[3, 4, 3]]),
    ("i...j,j...->...i", "iabj,jb->abi", &[&[2, 3, 4, 5], &[5, 4]]),
    ("i...i", "iai->a", &[&[3, 2, 3]]),
    ("...i->i", "i->i", &[&[3]]),
    ("ij,jk->ik", "ij,jk->ik", &[&[5, 1], &[4, 3]]),
    ("ij,ij->ji", "ij,ij->ji", &[&[1, 3], &[1, 1]]),
    ("iij,jkk->ik", "iij,jkk->ik", &[&[2, 2, 4], &[4, 3, 3]]),
    ("ij,ij,ij->i", "ij,ij,ij->i", &[&[3, 4], &[3, 4], &[3, 4]]),
    ("ab,cd,bc,d", "ab,cd,bc,d->a", &[&[5, 4], &[3, 4], &[4, 3], &[4]]),
    ("ea,fb,abcd,gc,hd->efgh", "ea,fb,abcd,gc,hd->efgh", &[&[2, 3], &[2, 2], &[3, 2, 2, 3], &[3, 2], &[2, 3]]),
    ("ab,bc,cd,de,ef,fg,gh,ha,bd,df,fh,ce", "ab,bc,cd,de,ef,fg,gh,ha,bd,df,fh,ce->", &[&[2usize, 2] as &[usize]; 12]),
    ("ij,jk->ik", "ij,jk->ik", &[&[2, 0], &[0, 3]]),
    ("ij,jk->ik", "ij,jk->ik", &[&[2, 1], &[0, 3]]),
    ("ij,jk->ik", "ij,jk->ik", &[&[0, 2], &[2, 3]]),
    ("ii->i", "ii->i", &[&[0, 0]]),
];

/// Calls that must fail. Their indices `k` follow those of [`SUMS`].
const MISTAKES: [(&str, Shapes, ErrorKind); 17] = [
    ("i", &[], InvalidArgument),
    ("i,j", &[&[2]], InvalidArgument),
    ("i", &[&[2], &[2]], InvalidArgument),
    ("i1", &[&[2, 2]], InvalidArgument),
    ("é", &[&[2]], InvalidArgument),
    ("..i", &[&[2]], InvalidArgument),
    ("...i...", &[&[2]], InvalidArgument),
    ("i->i->i", &[&[2]], InvalidArgument),
    ("i-i", &[&[2]], InvalidArgument),
    ("i->ii", &[&[2]], InvalidArgument),
    ("i->j", &[&[2]], InvalidArgument),
    ("ij", &[&[2]], Shape),
    ("i", &[&[2, 2]], Shape),
    ("ii", &[&[1, 2]], Shape),
    ("i,i", &[&[2], &[3]], Shape),
    ("...,...", &[&[2], &[3]], Shape),
    ("...i->i", &[&[2, 2]], Shape),
];

pub fn specs() -> [OpSpec; 2] {
    let einsum = typed!(NUMBERS, |call| {
        let text = SUMS.get(call.sample.k).map_or_else(|| MISTAKES[call.sample.k - SUMS.len()].0, |sum| sum.0);
        linalg::einsum::<T>(text, &call.all_operands::<T>())
    });
    // The first `k` axes are those of `a`.
    let tensordot = typed!(NUMBERS, |call, a, b| {
        let (a_axes, b_axes) = call.sample.axes.split_at(call.sample.k);
        linalg::tensordot(a, b, a_axes, b_axes)
    });
    [
        OpSpec::new("einsum", einsum, plan_einsum, judge_einsum).quick_only_for(&[DType::I32, DType::Complex32]),
        OpSpec::new("tensordot", tensordot, plan_tensordot, judge_tensordot).quick_only_for(&[DType::F32]),
    ]
}

fn plan_einsum(plan: &mut SamplePlan) {
    let operands = |shapes: Shapes, layout| shapes.iter().map(|shape| input(shape).layout(layout)).collect::<Vec<_>>();
    for (k, (_, _, shapes)) in SUMS.into_iter().enumerate() {
        plan.add(Spread, operands(shapes, TestLayout::Dense)).k(k);
    }
    for (layout, k) in TestLayout::VIEWS.into_iter().flat_map(|layout| [1, 3, 20].map(|k| (layout, k))) {
        plan.add(QuickOne, operands(SUMS[k].2, layout)).k(k);
    }
    if plan.dtype.is_float() {
        plan.add(Spread, [input(&[5, 4]).plant(6, f64::NAN), input(&[4, 3])]).k(0);
    }
    for (place, (_, shapes, kind)) in MISTAKES.into_iter().enumerate() {
        plan.add(QuickOne, operands(shapes, TestLayout::Dense)).k(SUMS.len() + place).fails(kind);
    }
}

fn judge_einsum(trial: &Trial) -> Verdict {
    let (inputs, output) = SUMS[trial.sample.k].1.split_once("->").expect("the output is spelt out");
    let labels = |word: &str| word.bytes().map(usize::from).collect::<Vec<_>>();
    judge_sum(trial, &inputs.split(',').map(labels).collect::<Vec<_>>(), &labels(output))
}

fn plan_tensordot(plan: &mut SamplePlan) {
    let cases: [(&[usize], &[usize], &[isize]); 7] = [
        (&[3, 4, 5], &[4, 5, 2], &[-2, -1, 0, 1]),
        (&[3, 4, 5], &[5, 2, 3], &[2, 0, 0, 2]),
        (&[3, 4], &[4, 3], &[0, 1, 1, 0]),
        (&[2, 3], &[4], &[]),
        (&[], &[], &[]),
        (&[2, 0], &[3, 0], &[1, 1]),
        (&[0, 2], &[3, 2], &[1, 1]),
    ];
    for (a, b, axes) in cases {
        plan.add(Spread, [input(a), input(b)]).axes(axes).k(axes.len() / 2);
    }
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, [input(&[3, 4, 5]).layout(layout), input(&[2, 4]).layout(layout)]).axes(&[1, 1]).k(1);
    }
    if plan.dtype.is_float() {
        plan.add(Spread, [input(&[5, 4]).plant(6, f64::NAN), input(&[3, 4])]).axes(&[1, 1]).k(1);
    }
    let mistakes: [(&[isize], _, _); 4] =
        [(&[0, 0], 1, Shape), (&[1], 1, Shape), (&[2, 0], 1, Axis), (&[1, 1], 2, Axis)];
    for (axes, k, kind) in mistakes {
        plan.add(QuickOne, [input(&[1, 3]), input(&[3, 3])]).axes(axes).k(k).fails(kind);
    }
}

fn judge_tensordot(trial: &Trial) -> Verdict {
    let [a_rank, b_rank] = [0, 1].map(|place| trial.inputs[place].shape().len());
    let (a, mut b): (Vec<_>, Vec<_>) = ((0..a_rank).collect(), (a_rank..a_rank + b_rank).collect());
    let (a_axes, b_axes) = trial.sample.axes.split_at(trial.sample.k);
    a_axes.iter().zip(b_axes).for_each(|(&i, &j)| b[resolve(j, b_rank)] = resolve(i, a_rank));
    let output: Vec<_> = a.iter().chain(&b).copied().filter(|label| a.contains(label) != b.contains(label)).collect();
    judge_sum(trial, &[a, b], &output)
}

fn judge_sum(trial: &Trial, inputs: &[Vec<usize>], output: &[usize]) -> Verdict {
    let mut lengths = BTreeMap::new();
    for (&label, &len) in inputs.iter().zip(trial.inputs).flat_map(|(labels, x)| labels.iter().zip(x.shape())) {
        let known = lengths.entry(label).or_insert(1);
        *known = if len == 1 { *known } else { len };
    }
    let mut sums = ArrayD::<SumOfProducts>::default(output.iter().map(|label| lengths[label]).collect::<Vec<_>>());
    for point in indices(lengths.values().copied().collect::<Vec<_>>()) {
        let index = |labels: &[usize], shape: &[usize]| -> Vec<usize> {
            labels.iter().zip(shape).map(|(label, len)| point.slice()[lengths.range(..label).count()] % len).collect()
        };
        let factors: Vec<_> =
            inputs.iter().zip(trial.inputs).map(|(labels, x)| x.values[&index(labels, x.shape())[..]]).collect();
        let place = index(output, sums.shape());
        sums[&place[..]].add(1, &factors);
    }
    trial.expect(0, trial.dtype(), &sums.map(|sum| sum.wanted(trial.dtype())))
}
