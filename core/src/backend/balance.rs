//! Exact similarity transforms that make eigenvalues less sensitive to rounding (Parlett and Reinsch).
//!
//! Scales are held as exponents, and a matrix is brought near 1 only once it is balanced. So nothing underflows that
//! balancing would have made large.

use std::ops::Range;

use num_complex::Complex64;

/// Elements that do not affect the eigenvalues are scaled down if they pass the others by this power of two.
const MAX_EXCESS: i32 = 20;
/// Terms of sums are divided by this power of two, so that they cannot overflow.
const HEADROOM: i32 = 32;

/// A finite square matrix on the host, by row and column.
pub type Elements<'a> = &'a dyn Fn(usize, usize) -> Complex64;

/// The permutation and scaling of a matrix, for an [`Eig`](super::job::Eig) routine that does not balance by itself.
#[derive(Clone, Debug)]
pub struct Balance {
    /// Element `[i, j]` of the balanced matrix is `a[order[i], order[j]] * 2^(scales[j] − scales[i] − exponent)`.
    order: Vec<usize>,
    scales: Vec<i32>,
    exponent: i32,
}

impl Balance {
    /// Makes the `n` × `n` matrix `a` as nearly triangular as exchanges can, evens out its rows and columns if
    /// `equilibrates` is set, and brings its largest element near 1.
    pub fn new(a: Elements, n: usize, equilibrates: bool) -> Self {
        let mut balance = Self { order: (0..n).collect(), scales: vec![0; n], exponent: 0 };
        let block = balance.isolate(a);
        if equilibrates {
            balance.follow_strongest_pairs(a, block.clone());
            while balance.sweep(a, block.clone()) {}
            balance.scale_down_border(a, block);
        }
        balance.exponent = balance.peak(a, (0..n).flat_map(|j| (0..n).map(move |i| (i, j)))).unwrap_or(0);
        balance
    }

    /// An element of the balanced matrix.
    pub fn element(&self, a: Elements, i: usize, j: usize) -> Complex64 {
        times_power_of_two(a(self.order[i], self.order[j]), self.scales[j] - self.scales[i] - self.exponent)
    }

    /// The eigenvalues of `a` are those of the balanced matrix times 2 to this power.
    pub fn exponent(&self) -> i32 {
        self.exponent
    }

    /// Turns an eigenvector of the `balanced` matrix into one of `a`, whose largest element is near 1.
    pub fn restore(&self, balanced: &dyn Fn(usize) -> Complex64, vector: &mut [Complex64]) {
        let levels = self.scales.iter().enumerate().filter_map(|(i, scale)| Some(exponent_of(balanced(i))? + scale));
        let peak = levels.max().unwrap_or(0);
        for (i, (&row, scale)) in self.order.iter().zip(&self.scales).enumerate() {
            vector[row] = times_power_of_two(balanced(i), scale - peak);
        }
    }

    /// The largest exponent among some elements, as they are scaled so far.
    fn peak(&self, a: Elements, indices: impl Iterator<Item = (usize, usize)>) -> Option<i32> {
        let level = |(i, j): (usize, usize)| {
            Some(exponent_of(a(self.order[i], self.order[j]))? + self.scales[j] - self.scales[i])
        };
        indices.filter_map(level).max()
    }

    /// Moves eigenvalues that stand on the diagonal already to its ends. Returns the block between them.
    fn isolate(&mut self, a: Elements) -> Range<usize> {
        let mut block = 0..self.order.len();
        loop {
            let rows = &self.order[block.clone()];
            let is_isolated = |i: usize, a: Elements| rows.iter().all(|&j| i == j || a(i, j) == Complex64::ZERO);
            if let Some(row) = rows.iter().rposition(|&i| is_isolated(i, a)) {
                block.end -= 1;
                self.order.swap(block.start + row, block.end);
            } else if let Some(column) = rows.iter().position(|&i| is_isolated(i, &|i, j| a(j, i))) {
                self.order.swap(block.start + column, block.start);
                block.start += 1;
            } else {
                return block;
            }
        }
    }

    /// The size of an element as it is scaled so far, with room for sums.
    fn size(&self, a: Elements, i: usize, j: usize) -> f64 {
        times_power_of_two(a(self.order[i], self.order[j]), self.scales[j] - self.scales[i] - HEADROOM).l1_norm()
    }

    /// Makes mirrored elements equal in size along a spanning tree of the strongest pairs, if that halves the block.
    ///
    /// Sweeps cannot balance a long chain, in which every inner row is as large as its column already.
    fn follow_strongest_pairs(&mut self, a: Elements, block: Range<usize>) {
        let at = |i: usize, j: usize| a(self.order[i], self.order[j]);
        let mut levels = vec![0.0; self.order.len()];
        // For each row outside the tree, its strongest link into it.
        let mut outside: Vec<(Option<(i32, usize)>, usize)> = block.clone().map(|j| (None, j)).collect();
        while let Some(next) = (0..outside.len()).max_by_key(|&slot| outside[slot].0) {
            let (link, i) = outside.swap_remove(next);
            if let Some((_, parent)) = link {
                levels[i] = levels[parent] + (log_size(at(i, parent)) - log_size(at(parent, i))) / 2.0;
            }
            for (link, j) in &mut outside {
                let strength = exponent_of(at(i, *j)).zip(exponent_of(at(*j, i))).map(|(to, from)| (to + from, i));
                *link = strength.max(*link);
            }
        }
        let tried = Self { scales: levels.into_iter().map(nearest).collect(), ..self.clone() };
        let total = |it: &Self| block.clone().flat_map(|j| block.clone().map(move |i| it.size(a, i, j))).sum::<f64>();
        if total(&tried) < total(self) / 2.0 {
            *self = tried;
        }
    }

    /// One sweep that brings each row of `block` near its column in size. Says whether it changed anything.
    fn sweep(&mut self, a: Elements, block: Range<usize>) -> bool {
        let mut has_changed = false;
        for i in block.clone() {
            let size = |i: usize, j: usize| self.size(a, i, j);
            // Counting the diagonal in stops the scaling where it would only harm the vectors.
            let (row, column) =
                block.clone().fold((0.0, 0.0), |(row, column), j| (row + size(i, j), column + size(j, i)));
            let step = nearest((row.log2() - column.log2()) / 2.0);
            if libm::scalbn(column, step) + libm::scalbn(row, -step) < 0.95 * (column + row) {
                self.scales[i] += step;
                has_changed = true;
            }
        }
        has_changed
    }

    /// Scales the isolated rows and columns, so that their elements do not dwarf those that make the eigenvalues.
    fn scale_down_border(&mut self, a: Elements, block: Range<usize>) {
        let n = self.order.len();
        let inner = block.clone().flat_map(|j| block.clone().map(move |i| (i, j)));
        let Some(size) = self.peak(a, inner.chain((0..n).map(|i| (i, i)))) else { return };
        let excess = |peak: Option<i32>| peak.map_or(0, |peak| (peak - size - MAX_EXCESS).max(0));
        for j in block.end..n {
            self.scales[j] -= excess(self.peak(a, (block.start..j).map(|i| (i, j))));
        }
        for i in (0..block.start).rev() {
            self.scales[i] += excess(self.peak(a, (i + 1..n).map(|j| (i, j))));
        }
    }
}

/// The trace of `a²`, which is the sum of the squared eigenvalues. Without vectors, nothing else exposes wrong values.
#[derive(Clone, Copy, Debug)]
pub struct Checksum {
    trace_of_square: Complex64,
    slack: f64,
}

impl Checksum {
    /// For an `n` × `n` matrix whose squared elements do not overflow, and values good to the precision `epsilon`.
    pub fn of(a: Elements, n: usize, epsilon: f64) -> Self {
        let sum = |term: Elements| (0..n).map(|j| (0..n).map(|i| term(i, j)).sum::<Complex64>()).sum::<Complex64>();
        let squares = sum(&|i, j| a(i, j).norm_sqr().into()).re;
        Self { trace_of_square: sum(&|i, j| a(i, j) * a(j, i)), slack: 16.0 * (4 + n) as f64 * epsilon * squares }
    }

    /// Whether `values` can be all of the matrix's eigenvalues.
    pub fn admits(&self, values: impl Iterator<Item = Complex64>) -> bool {
        (values.map(|value| value * value).sum::<Complex64>() - self.trace_of_square).l1_norm() <= self.slack
    }
}

fn log_size(z: Complex64) -> f64 {
    z.re.abs().max(z.im.abs()).log2()
}

/// The nearest whole exponent, or 0 if a row or column of zeros has made it infinite or NaN.
#[expect(clippy::cast_possible_truncation, reason = "exponents are far from the limits of i32")]
fn nearest(exponent: f64) -> i32 {
    if exponent.is_finite() { exponent.round() as i32 } else { 0 }
}

/// `z * 2^exponent`, rounded once.
pub fn times_power_of_two(z: Complex64, exponent: i32) -> Complex64 {
    Complex64::new(libm::scalbn(z.re, exponent), libm::scalbn(z.im, exponent))
}

/// The exponent of the larger part, unless `z` is zero or not finite.
pub fn exponent_of(z: Complex64) -> Option<i32> {
    (z != Complex64::ZERO && z.is_finite()).then(|| libm::ilogb(z.re.abs().max(z.im.abs())))
}
