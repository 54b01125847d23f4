//! The samples of factorizations and solvers.

use ndkeel::ErrorKind::{self, InvalidArgument, NonFinite, NotPositiveDefinite, Shape, Singular};

use super::member::Signature;
use crate::data::Spectrum::{
    self, Clustered, Conditioned, Deficient, Diagonal, Graded, Huge, Ones, Random, Tiny, Zero,
};
use crate::data::{Fill, Layout, Operand, Structure, input};
use crate::operations::Reach::{self, Always, Full, Once, Rare, Spread};
use crate::operations::{Plan, Sample, sizes};

/// Operations that take the same kinds of matrix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Solve,
    Inverse,
    Determinant,
    Cholesky,
    Eigen,
    GeneralEigen,
    /// QR and SVD.
    Orthogonal,
    Condition,
    LeastSquares,
    Truncated,
    /// Whatever else rests on singular values.
    Rank,
    /// Only the lower triangle is read.
    Triangular,
}

impl Family {
    pub fn structure(self) -> Structure {
        match self {
            Self::Cholesky => Structure::PositiveDefinite,
            Self::Eigen => Structure::Hermitian,
            _ => Structure::General,
        }
    }

    /// The error for a matrix of zeros.
    pub fn breakdown(self) -> Option<ErrorKind> {
        match self {
            Self::Solve | Self::Inverse => Some(Singular),
            Self::Cholesky => Some(NotPositiveDefinite),
            _ => None,
        }
    }

    fn is_square(self) -> bool {
        self.breakdown().is_some() || matches!(self, Self::Eigen | Self::GeneralEigen | Self::Determinant)
    }

    /// Some families are slow, and gain nothing from views and failures at larger sizes.
    fn is_worth(self, size: usize) -> bool {
        !matches!(self, Self::GeneralEigen | Self::Rank) || size <= 5
    }

    fn has_right_side(self) -> bool {
        matches!(self, Self::Solve | Self::LeastSquares)
    }

    /// The first suits every size and layout.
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

    fn matrices(self, shape: &[usize], spectrum: Spectrum) -> Operand {
        input(shape).fill(Fill::Matrices(self.structure(), spectrum))
    }

    fn usual(self, shape: &[usize]) -> Operand {
        self.matrices(shape, self.spectra()[0])
    }

    /// Adds a sample, with this many right-hand sides if the family takes any.
    fn add(self, plan: &mut Plan, reach: Reach, a: Operand, sides: usize) -> &mut Sample {
        let b = input(&[&a.shape[..a.shape.len() - 1], &[sides]].concat());
        plan.add(reach, if self.has_right_side() { vec![a, b] } else { vec![a] })
    }
}

impl Signature {
    pub fn plan(self, plan: &mut Plan) {
        if self.family == Family::Truncated {
            return plan_truncated(plan);
        }
        // The forms with verdicts run the same jobs, so they need only the samples in which matrices fail.
        if !self.has_verdicts {
            self.plan_sizes(plan);
            self.plan_views(plan);
            self.plan_right_sides(plan);
        }
        if self.family == Family::Orthogonal && !self.is_full {
            self.plan_tall(plan);
        }
        if self.family == Family::LeastSquares {
            let overflowing = plan_overflow(plan);
            if !self.has_verdicts {
                overflowing.fails_at(NonFinite, 0);
            }
        }
        self.plan_failures(plan);
        self.plan_degenerate(plan);
    }

    /// Without the sizes at which a backend changes its method.
    pub fn plan_briefly(self, plan: &mut Plan) {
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

    fn plan_sizes(self, plan: &mut Plan) {
        let family = self.family;
        if family == Family::GeneralEigen {
            return super::eig::plan_sizes(plan);
        }
        let rectangles = sizes::RECTANGLES.iter().filter(|_| !family.is_square());
        for (reach, [m, n]) in sizes::SQUARES.iter().map(|(reach, n)| (reach, [n, n])).chain(rectangles) {
            family.add(plan, reach, family.usual(&[m, n]), 3);
            if reach != Rare {
                family.add(plan, reach.max(Spread), family.usual(&[if m.max(n) <= 9 { 70 } else { 3 }, m, n]), 1);
            }
            let reach = match reach {
                Always => Spread,
                _ if m.max(n) <= 40 => Full,
                _ => Rare,
            };
            for &spectrum in &family.spectra()[1..] {
                family.add(plan, reach, family.matrices(&[m, n], spectrum), 3);
            }
        }
        for &spectrum in &family.spectra()[1..] {
            family.add(plan, Rare, family.matrices(&[3, 33, 33], spectrum), 3);
        }
        // Square factors of thousands of rows would take the host minutes to judge.
        let suits = |[_, m, n]: [usize; 3]| (m == n || !family.is_square()) && (m < 1000 || !self.is_full);
        for (reach, shape) in sizes::MEDIUM_BATCHES.iter().filter(|&(_, shape)| suits(shape)) {
            family.add(plan, reach, family.usual(&shape), 1);
            for &spectrum in family.spectra()[1..].iter().filter(|_| reach != Rare) {
                family.add(plan, if reach == Spread { Full } else { Rare }, family.matrices(&shape, spectrum), 1);
            }
        }
        for shape in sizes::ELIMINATION_BATCHES.iter().filter(|_| family.breakdown().is_some()) {
            family.add(plan, Rare, family.usual(shape), 1);
        }
        for batch in sizes::LARGE_BATCHES {
            family.add(
                plan,
                Rare,
                family.matrices(&[batch, 2, 2], if self.is_forward() { Diagonal } else { Graded }),
                1,
            );
        }
        family.add(plan, Rare, family.usual(&[5000, 5, 5]), 1);
        family.add(plan, Rare, family.usual(&[70, 33, 33]), 1);
        if family == Family::LeastSquares {
            // Large enough for the cutoff, ε max(m, n), to stand clear of rounding noise.
            for shape in [[130, 40], [40, 130], [300, 2]] {
                family.add(plan, Full, family.matrices(&shape, Deficient), 3);
            }
        }
    }

    fn plan_tall(self, plan: &mut Plan) {
        let family = self.family;
        for (reach, shape) in sizes::TALL.iter() {
            let spoilt = plan.add(reach, [family.usual(shape).plant(7, f64::NAN)]);
            if self.has_verdicts {
                continue;
            }
            spoilt.fails_at(NonFinite, 0);
            plan.add(reach, [family.matrices(shape, Conditioned(10))]);
            plan.add(Rare, [family.usual(shape).layout(Layout::Transposed)]);
            for &spectrum in family.spectra().iter().chain(&[Conditioned(100), Conditioned(1000)]) {
                plan.add(Rare, [family.matrices(shape, spectrum)]);
            }
        }
    }

    /// Whether results are judged by their own error, which needs well-conditioned matrices.
    fn is_forward(self) -> bool {
        matches!(self.family, Family::LeastSquares | Family::Condition | Family::Determinant)
    }

    fn plan_views(self, plan: &mut Plan) {
        let family = self.family;
        for (n, reach) in [(5, Once), (33, Rare)].into_iter().filter(|&(n, _)| family.is_worth(n)) {
            for layout in Layout::STRIDED.into_iter().chain([Layout::Broadcast]) {
                family.add(plan, reach, family.usual(&[3, n, n]).layout(layout), 3);
            }
            family.add(plan, Once, family.usual(&[2, 3, n, n]).layout(Layout::ColumnMajor), 3);
        }
    }

    fn plan_right_sides(self, plan: &mut Plan) {
        let family = self.family;
        if !family.has_right_side() {
            return;
        }
        for (reach, n) in [(Spread, 5), (Full, 32), (Spread, 33)] {
            for sides in sizes::RIGHT_HAND_SIDES {
                family.add(plan, reach, family.usual(&[2, n, n]), sides);
            }
            let broadcasts: [[&[usize]; 2]; 4] =
                [[&[n, n], &[n]], [&[3, n, n], &[n]], [&[n, n], &[4, n, 3]], [&[2, 1, n, n], &[3, n, 1]]];
            for [a, b] in broadcasts {
                plan.add(reach, [family.usual(a), input(b)]);
            }
            for layout in Layout::VIEWS {
                plan.add(Rare, [family.usual(&[2, n, n]), input(&[2, n, 3]).layout(layout)]);
            }
        }
        family.add(plan, Rare, family.usual(&[3, 3]), 70_000);
        // From 512, CUDA solves the triangles of a batch one by one.
        family.add(plan, Rare, family.usual(&[2, 33, 33]), 512);
        family.add(plan, Once, family.usual(&[3, 3]), 0);
        plan.add(Once, [family.usual(&[3, 3]), input(&[4])]).fails(Shape);
        plan.add(Once, [family.usual(&[2, 3, 3]), input(&[3, 3, 1])]).fails(Shape);
    }

    fn plan_failures(self, plan: &mut Plan) {
        let family = self.family;
        let fails_at = |sample: &mut Sample, kind, member| {
            if !self.has_verdicts {
                sample.fails_at(kind, member);
            }
        };
        let rectangles = [(Once, 1, 300, 2), (Once, 5, 3, 5)].into_iter().filter(|_| !family.is_square());
        let squares =
            [(Spread, 1, 3, 3), (Spread, 5, 5, 5), (Full, 5, 32, 32), (Spread, 1, 33, 33), (Spread, 5, 33, 33)];
        // Past 8192 matrices, the statuses are searched on the device.
        let shapes = squares.into_iter().chain([(Rare, 8193, 2, 2)]).chain(rectangles);
        for (reach, count, m, n) in shapes.filter(|&(_, count, _, n)| family.is_worth(count.max(n))) {
            let (size, last, middle) = (m * n, count - 1, count / 2);
            let a = family.matrices(&[count, m, n], if count > 5 { Diagonal } else { family.spectra()[0] });
            // Above the diagonal too, where the symmetric routines read nothing else.
            for (position, bad) in [(size - 1, f64::NAN), (n - 1, f64::NEG_INFINITY)] {
                fails_at(family.add(plan, reach, a.clone().plant(last * size + position, bad), 3), NonFinite, last);
            }
            if family.has_right_side() {
                let b = input(&[count, m, 3]).plant(middle * m * 3 + 1, f64::INFINITY);
                fails_at(plan.add(reach, [a.clone(), b]), NonFinite, middle);
            }
            if let Some(kind) = family.breakdown() {
                let zeroed = a.plant_run(middle * size..(middle + 1) * size, 0.0);
                let spoilt = if count > 1 { zeroed.plant(last * size, f64::NAN) } else { zeroed };
                fails_at(family.add(plan, reach, spoilt, 3), kind, middle);
            }
        }
        if let Some(kind) = family.breakdown().filter(|_| !self.has_verdicts) {
            for n in [3, 33] {
                family.add(plan, Spread, input(&[n, n]).fill(Fill::Given(vec![1.0])), 3).fails_at(kind, 0);
            }
        }
        if family == Family::Cholesky && !self.has_verdicts {
            plan.add(Spread, [input(&[3, 3]).fill(Fill::Ramp(1))]).fails_at(NotPositiveDefinite, 0);
            plan.add(Spread, [family.usual(&[33, 33]).plant(33 * 33 - 1, -1.0)]).fails_at(NotPositiveDefinite, 0);
        }
    }

    fn plan_degenerate(self, plan: &mut Plan) {
        let family = self.family;
        family.add(plan, Once, input(&[0, 3, 3]), 3);
        let rectangles = [[2, 0, 3], [2, 3, 0]].into_iter().filter(|_| !family.is_square());
        for shape in rectangles.chain([[2, 0, 0]]) {
            let sample = family.add(plan, Once, input(&shape), 3);
            if family == Family::Condition {
                sample.fails(Shape);
            }
        }
        family.add(plan, Once, input(&[3]), 3).fails(Shape);
        if family.is_square() {
            family.add(plan, Once, input(&[3, 4]), 3).fails(Shape);
        }
    }
}

/// Adds a system whose solution overflows.
pub fn plan_overflow(plan: &mut Plan) -> &mut Sample {
    plan.add(Spread, [Family::Solve.matrices(&[5, 5], Tiny), Family::Solve.matrices(&[5, 3], Huge)])
}

/// The matrices have no greater rank than the sketch is wide, so the answer is exact.
fn plan_truncated(plan: &mut Plan) {
    let matrices = |shape| Family::Truncated.usual(shape);
    plan.add(Spread, [matrices(&[9, 5])]).k(2);
    plan.add(Spread, [matrices(&[130, 40])]).k(12);
    plan.add(Full, [matrices(&[2, 40, 130]).layout(Layout::Transposed)]).k(12);
    plan.add(Once, [matrices(&[9, 5])]).k(0);
    plan.add(Once, [matrices(&[9, 5])]).k(6).fails(InvalidArgument);
    plan.add(Once, [matrices(&[9, 5]).plant(7, f64::NAN)]).k(2).fails_at(NonFinite, 0);
}
