//! Matrix products.

use ndkeel::{Complex64, ErrorKind};

use super::shapes::{array, broadcast, broadcast_values};
use super::sizes;
use crate::data::{TestArray, TestLayout, Value, epsilon, input};
use crate::model::Coverage::{FullOne, QuickOne, Spread};
use crate::model::Wanted::{Exactly, Near};
use crate::model::{OpSpec, SamplePlan, Trial, Verdict, typed};

pub fn specs() -> Vec<OpSpec> {
    vec![OpSpec::new("matmul", typed!(NUMBERS, |call, a, b| a.matmul(b)), plan, judge)]
}

fn plan(plan: &mut SamplePlan) {
    use TestLayout::{Dense, Offset, Padded, Transposed};
    for (coverage, [batch, m, k, n]) in sizes::PRODUCTS.iter() {
        let operands = |left, right| [input(&[batch, m, k]).layout(left), input(&[batch, k, n]).layout(right)];
        plan.add(coverage, operands(Dense, Dense));
        if coverage != FullOne {
            for (left, right) in [(Transposed, Dense), (Offset, Transposed), (Transposed, Transposed), (Padded, Padded)]
            {
                plan.add(coverage.max(Spread), operands(left, right));
            }
        }
    }
    for [m, k, n] in [[5, 9, 5], [19, 20, 18]] {
        for layout in TestLayout::VIEWS {
            plan.add(QuickOne, [input(&[3, m, k]).layout(layout), input(&[3, k, n])]);
            plan.add(QuickOne, [input(&[3, m, k]), input(&[3, k, n]).layout(layout)]);
        }
        let broadcasts: [[&[usize]; 2]; 6] = [
            [&[4, m, k], &[k, n]],
            [&[m, k], &[4, k, n]],
            [&[2, 1, m, k], &[3, k, n]],
            [&[k], &[4, k, n]],
            [&[4, m, k], &[k]],
            [&[k], &[k]],
        ];
        for shapes in broadcasts {
            plan.add(Spread, shapes.map(input));
        }
    }
    let empty: [[&[usize]; 2]; 4] = [[&[0, 3], &[3, 2]], [&[2, 0], &[0, 3]], [&[2, 3], &[3, 0]], [&[0, 2, 2], &[2, 2]]];
    for shapes in empty {
        plan.add(QuickOne, shapes.map(input));
    }
    let mismatched: [[&[usize]; 2]; 4] = [[&[2, 3], &[2, 3]], [&[2, 3, 3], &[3, 3, 3]], [&[], &[1]], [&[3], &[]]];
    for shapes in mismatched {
        plan.add(QuickOne, shapes.map(input)).fails(ErrorKind::Shape);
    }
}

fn judge(trial: &Trial) -> Verdict {
    let [a, b] = [0, 1].map(|place| &trial.inputs[place]);
    // The axes of a vector's missing side are left out of the result.
    let (a_batch, rows) = a.shape()[..a.shape().len() - 1].split_at(a.shape().len().saturating_sub(2));
    let (b_batch, b_matrix) = b.shape().split_at(b.shape().len().saturating_sub(2));
    let (k, columns) = (b_matrix[0], &b_matrix[1..]);
    let (batch, m, n) =
        (broadcast([a_batch, b_batch]), rows.iter().product::<usize>(), columns.iter().product::<usize>());
    let matrices = |host: &TestArray, dims: &[&[usize]]| broadcast_values(host, &[&batch[..], &dims.concat()].concat());
    let (a, b) = (matrices(a, &[rows, &[k]]), matrices(b, &[b_matrix]));

    let element = |at: usize| {
        let (row, column) = (at / n * k, at / (m * n) * k * n + at % n);
        let pairs = (0..k).map(|inner| (a[row + inner], b[column + inner * n]));
        if !trial.dtype().is_float() {
            return Exactly(Value::Int(pairs.fold(0, |sum, (a, b)| a.int().wrapping_mul(b.int()).wrapping_add(sum))));
        }
        let products = pairs.map(|(a, b)| a.complex() * b.complex());
        let (sum, size) =
            products.fold((Complex64::ZERO, 0.0), |(sum, size), term| (sum + term, size + term.l1_norm()));
        // Tight enough to catch TF32. Terms of random sign keep the error of any order of summation far below kε.
        Near(sum.into(), (4.0 + (k as f64).log2().max(0.0)) * epsilon(trial.dtype()) * size)
    };
    let shape = [&batch[..], rows, columns].concat();
    trial.expect(0, trial.dtype(), &array(&shape, (0..shape.iter().product()).map(element)))
}
