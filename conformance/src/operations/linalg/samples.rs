//! The samples of factorizations and solvers.

use ndkeel::ErrorKind::{InvalidArgument, NonFinite, NotPositiveDefinite, Shape};

use super::family::{Family, LinalgForm};
use crate::data::Spectrum::{
    self, Clustered, Conditioned, Deficient, Diagonal, Graded, Huge, Ones, Random, Tiny, Zero,
};
use crate::data::{Fill, OperandSpec, TestLayout, input};
use crate::model::Coverage::{self, Full, FullOne, Quick, QuickOne, Spread};
use crate::model::{Sample, SamplePlan};
use crate::operations::sizes;

impl Family {
    fn is_square(self) -> bool {
        self.breakdown().is_some() || matches!(self, Self::Eigen | Self::GeneralEigen | Self::Determinant)
    }

    /// Some families are slow, and gain nothing from views and failures at larger sizes.
    fn is_worth_trying(self, size: usize) -> bool {
        !matches!(self, Self::GeneralEigen | Self::Rank) || size <= 5
    }

    fn has_right_side(self) -> bool {
        matches!(self, Self::Solve | Self::LeastSquares)
    }

    /// The spectra to try. The first is used at every size and layout.
    fn spectra(self) -> &'static [Spectrum] {
        match self {
            Self::Solve | Self::Inverse | Self::Cholesky => &[Random, Graded, Clustered, Diagonal, Huge, Tiny],
            Self::Eigen | Self::Orthogonal => &[Random, Graded, Clustered, Deficient, Zero, Ones, Diagonal, Huge, Tiny],
            Self::LeastSquares | Self::Condition => &[Clustered, Zero, Diagonal],
            Self::Determinant => &[Clustered, Random, Zero, Diagonal, Huge, Tiny],
            Self::GeneralEigen | Self::Triangular => &[Random],
            Self::Rank => &[Clustered, Zero, Diagonal, Huge, Tiny],
            Self::Truncated => &[Deficient],
        }
    }

    fn matrices(self, shape: &[usize], spectrum: Spectrum) -> OperandSpec {
        input(shape).fill(Fill::Matrices(self.structure(), spectrum))
    }

    fn usual(self, shape: &[usize]) -> OperandSpec {
        self.matrices(shape, self.spectra()[0])
    }

    /// Adds a sample, with this many right-hand sides if the family takes any.
    fn add(self, plan: &mut SamplePlan, coverage: Coverage, a: OperandSpec, sides: usize) -> &mut Sample {
        let b = input(&[&a.shape[..a.shape.len() - 1], &[sides]].concat());
        plan.add(coverage, if self.has_right_side() { vec![a, b] } else { vec![a] })
    }
}

impl LinalgForm {
    pub fn plan(self, plan: &mut SamplePlan) {
        if self.family == Family::Truncated {
            return plan_truncated(plan);
        }
        // The `_each` forms run the same jobs, so they need only the samples in which matrices fail.
        if !self.has_ok_flags {
            self.plan_sizes(plan);
            self.plan_views(plan);
            self.plan_right_sides(plan);
        }
        if self.family == Family::Orthogonal && !self.is_full {
            self.plan_tall(plan);
        }
        if self.family == Family::LeastSquares {
            let overflowing = plan_overflow(plan);
            if !self.has_ok_flags {
                overflowing.fails_at(NonFinite, 0);
            }
        }
        self.plan_failures(plan);
        self.plan_degenerate(plan);
    }

    /// The samples of `plan`, without the sizes at which a backend changes its method.
    pub fn plan_briefly(self, plan: &mut SamplePlan) {
        let family = self.family;
        let shapes = [[1, 1], [5, 5], [33, 33], [9, 5], [3, 5]];
        for [m, n] in shapes.into_iter().filter(|[m, n]| m == n || !family.is_square()) {
            for &spectrum in family.spectra() {
                family.add(plan, if n == 5 { Spread } else { Full }, family.matrices(&[2, m, n], spectrum), 3);
            }
        }
        self.plan_views(plan);
        self.plan_right_sides(plan);
        self.plan_failures(plan);
        self.plan_degenerate(plan);
    }

    fn plan_sizes(self, plan: &mut SamplePlan) {
        let family = self.family;
        if family == Family::GeneralEigen {
            return super::eig::plan_sizes(plan);
        }
        let rectangles = sizes::RECTANGLES.iter().filter(|_| !family.is_square());
        for (coverage, [m, n]) in sizes::SQUARES.iter().map(|(coverage, n)| (coverage, [n, n])).chain(rectangles) {
            family.add(plan, coverage, family.usual(&[m, n]), 3);
            if coverage != FullOne {
                family.add(plan, coverage.max(Spread), family.usual(&[if m.max(n) <= 9 { 70 } else { 3 }, m, n]), 1);
            }
            let coverage = match coverage {
                Quick => Spread,
                _ if m.max(n) <= 40 => Full,
                _ => FullOne,
            };
            for &spectrum in &family.spectra()[1..] {
                family.add(plan, coverage, family.matrices(&[m, n], spectrum), 3);
            }
        }
        for &spectrum in &family.spectra()[1..] {
            family.add(plan, FullOne, family.matrices(&[3, 33, 33], spectrum), 3);
        }
        // Square factors of thousands of rows would take the host minutes to judge.
        let suits = |[_, m, n]: [usize; 3]| (m == n || !family.is_square()) && (m < 1000 || !self.is_full);
        for (coverage, shape) in sizes::MEDIUM_BATCHES.iter().filter(|&(_, shape)| suits(shape)) {
            family.add(plan, coverage, family.usual(&shape), 1);
            for &spectrum in family.spectra()[1..].iter().filter(|_| coverage != FullOne) {
                family.add(plan, if coverage == Spread { Full } else { FullOne }, family.matrices(&shape, spectrum), 1);
            }
        }
        for shape in sizes::JACOBI_BATCHES.iter().filter(|_| matches!(family, Family::Eigen | Family::Orthogonal)) {
            family.add(plan, FullOne, family.usual(shape), 1);
        }
        for shape in sizes::ELIMINATION_BATCHES.iter().filter(|_| family.breakdown().is_some()) {
            family.add(plan, FullOne, family.usual(shape), 1);
        }
        for batch in sizes::LARGE_BATCHES {
            family.add(
                plan,
                FullOne,
                family.matrices(&[batch, 2, 2], if self.needs_good_conditioning() { Diagonal } else { Graded }),
                1,
            );
        }
        family.add(plan, FullOne, family.usual(&[5000, 5, 5]), 1);
        family.add(plan, FullOne, family.usual(&[70, 33, 33]), 1);
        if family == Family::LeastSquares {
            // Large enough for the cutoff, ε max(m, n), to stand clear of rounding noise.
            for shape in [[130, 40], [40, 130], [300, 2]] {
                family.add(plan, Full, family.matrices(&shape, Deficient), 3);
            }
        }
    }

    fn plan_tall(self, plan: &mut SamplePlan) {
        let family = self.family;
        for (coverage, shape) in sizes::TALL.iter() {
            let spoilt = plan.add(coverage, [family.usual(shape).plant(7, f64::NAN)]);
            if self.has_ok_flags {
                continue;
            }
            spoilt.fails_at(NonFinite, 0);
            plan.add(coverage, [family.matrices(shape, Conditioned(10))]);
            plan.add(FullOne, [family.usual(shape).layout(TestLayout::Transposed)]);
            for &spectrum in family.spectra().iter().chain(&[Conditioned(100), Conditioned(1000)]) {
                plan.add(FullOne, [family.matrices(shape, spectrum)]);
            }
        }
    }

    /// Whether results are judged by their own error, which needs well-conditioned matrices.
    fn needs_good_conditioning(self) -> bool {
        matches!(self.family, Family::LeastSquares | Family::Condition | Family::Determinant)
    }

    fn plan_views(self, plan: &mut SamplePlan) {
        let family = self.family;
        for (n, coverage) in [(5, QuickOne), (33, FullOne)].into_iter().filter(|&(n, _)| family.is_worth_trying(n)) {
            for layout in TestLayout::STRIDED.into_iter().chain([TestLayout::Broadcast]) {
                family.add(plan, coverage, family.usual(&[3, n, n]).layout(layout), 3);
            }
            family.add(plan, QuickOne, family.usual(&[2, 3, n, n]).layout(TestLayout::ColumnMajor), 3);
        }
    }

    fn plan_right_sides(self, plan: &mut SamplePlan) {
        let family = self.family;
        if !family.has_right_side() {
            return;
        }
        for (coverage, n) in [(Spread, 5), (Full, 32), (Spread, 33)] {
            for sides in sizes::RIGHT_HAND_SIDES {
                family.add(plan, coverage, family.usual(&[2, n, n]), sides);
            }
            let broadcasts: [[&[usize]; 2]; 4] =
                [[&[n, n], &[n]], [&[3, n, n], &[n]], [&[n, n], &[4, n, 3]], [&[2, 1, n, n], &[3, n, 1]]];
            for [a, b] in broadcasts {
                plan.add(coverage, [family.usual(a), input(b)]);
            }
            for layout in TestLayout::VIEWS {
                plan.add(FullOne, [family.usual(&[2, n, n]), input(&[2, n, 3]).layout(layout)]);
            }
        }
        family.add(plan, FullOne, family.usual(&[3, 3]), 70_000);
        // From 512, CUDA solves the triangles of a batch one by one.
        family.add(plan, FullOne, family.usual(&[2, 33, 33]), 512);
        family.add(plan, QuickOne, family.usual(&[3, 3]), 0);
        plan.add(QuickOne, [family.usual(&[3, 3]), input(&[4])]).fails(Shape);
        plan.add(QuickOne, [family.usual(&[2, 3, 3]), input(&[3, 3, 1])]).fails(Shape);
    }

    fn plan_failures(self, plan: &mut SamplePlan) {
        let family = self.family;
        let fails_at = |sample: &mut Sample, kind, index| {
            if !self.has_ok_flags {
                sample.fails_at(kind, index);
            }
        };
        let rectangles = [(QuickOne, 1, 300, 2), (QuickOne, 5, 3, 5)].into_iter().filter(|_| !family.is_square());
        let squares =
            [(Spread, 1, 3, 3), (Spread, 5, 5, 5), (Full, 5, 32, 32), (Spread, 1, 33, 33), (Spread, 5, 33, 33)];
        // Past 8192 matrices, the statuses are searched on the device.
        let shapes = squares.into_iter().chain([(FullOne, 8193, 2, 2)]).chain(rectangles);
        for (coverage, count, m, n) in shapes.filter(|&(_, count, _, n)| family.is_worth_trying(count.max(n))) {
            let (size, last, middle) = (m * n, count - 1, count / 2);
            let a = family.matrices(&[count, m, n], if count > 5 { Diagonal } else { family.spectra()[0] });
            // Above the diagonal too, where the symmetric routines read nothing else.
            for (position, bad) in [(size - 1, f64::NAN), (n - 1, f64::NEG_INFINITY)] {
                fails_at(family.add(plan, coverage, a.clone().plant(last * size + position, bad), 3), NonFinite, last);
            }
            if family.has_right_side() {
                let b = input(&[count, m, 3]).plant(middle * m * 3 + 1, f64::INFINITY);
                fails_at(plan.add(coverage, [a.clone(), b]), NonFinite, middle);
            }
            if let Some(kind) = family.breakdown() {
                let zeroed = a.plant_run(middle * size..(middle + 1) * size, 0.0);
                let spoilt = if count > 1 { zeroed.plant(last * size, f64::NAN) } else { zeroed };
                fails_at(family.add(plan, coverage, spoilt, 3), kind, middle);
            }
        }
        if let Some(kind) = family.breakdown().filter(|_| !self.has_ok_flags) {
            for n in [3, 33] {
                family.add(plan, Spread, input(&[n, n]).fill(Fill::Given(vec![1.0])), 3).fails_at(kind, 0);
            }
        }
        if family == Family::Cholesky && !self.has_ok_flags {
            plan.add(Spread, [input(&[3, 3]).fill(Fill::Ramp(1))]).fails_at(NotPositiveDefinite, 0);
            plan.add(Spread, [family.usual(&[33, 33]).plant(33 * 33 - 1, -1.0)]).fails_at(NotPositiveDefinite, 0);
        }
    }

    fn plan_degenerate(self, plan: &mut SamplePlan) {
        let family = self.family;
        family.add(plan, QuickOne, input(&[0, 3, 3]), 3);
        let rectangles = [[2, 0, 3], [2, 3, 0]].into_iter().filter(|_| !family.is_square());
        for shape in rectangles.chain([[2, 0, 0]]) {
            let sample = family.add(plan, QuickOne, input(&shape), 3);
            if family == Family::Condition {
                sample.fails(Shape);
            }
        }
        family.add(plan, QuickOne, input(&[3]), 3).fails(Shape);
        if family.is_square() {
            family.add(plan, QuickOne, input(&[3, 4]), 3).fails(Shape);
        }
    }
}

/// Adds a system whose solution overflows.
pub fn plan_overflow(plan: &mut SamplePlan) -> &mut Sample {
    plan.add(Spread, [Family::Solve.matrices(&[5, 5], Tiny), Family::Solve.matrices(&[5, 3], Huge)])
}

/// The matrices have no greater rank than the sketch is wide, so the answer is exact.
fn plan_truncated(plan: &mut SamplePlan) {
    let matrices = |shape| Family::Truncated.usual(shape);
    plan.add(Spread, [matrices(&[9, 5])]).k(2);
    plan.add(Spread, [matrices(&[130, 40])]).k(12);
    plan.add(Full, [matrices(&[2, 40, 130]).layout(TestLayout::Transposed)]).k(12);
    plan.add(QuickOne, [matrices(&[9, 5])]).k(0);
    plan.add(QuickOne, [matrices(&[9, 5])]).k(6).fails(InvalidArgument);
    plan.add(QuickOne, [matrices(&[9, 5]).plant(7, f64::NAN)]).k(2).fails_at(NonFinite, 0);
}
