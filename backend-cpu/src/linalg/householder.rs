//! Blocked Householder QR, in faer's compact form, that keeps every column however small.

use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::householder::{
    apply_block_householder_on_the_left_in_place_scratch as apply_scratch,
    apply_block_householder_on_the_left_in_place_with_conj as apply,
    apply_block_householder_transpose_on_the_left_in_place_with_conj as apply_transpose, make_householder_in_place,
    upgrade_householder_factor,
};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{ColRef, Conj, MatMut, MatRef, Par};
use ndkeel_core::Result;
use ndkeel_core::backend::Memory;
use num_traits::Float;

use super::field::Field;
use crate::parallel::pieces;
use crate::raw::ScratchSlice;

/// The multiplications from which threads share the application of a block.
const SHAREABLE: usize = 1 << 21;
/// Up to this many elements, setting up matrix products costs more than applying the reflectors one at a time.
const SMALL: usize = 512;

/// An `m` × `n` matrix, and after [`factor`](Self::factor) its R with the reflectors below.
pub struct Householder<T> {
    /// Column-major.
    pub elements: ScratchSlice<T>,
    /// The triangular factor of each block of reflectors, side by side.
    triangles: ScratchSlice<T>,
    m: usize,
    n: usize,
    block: usize,
}

impl<T: Field> Householder<T> {
    pub fn new(memory: &Memory, m: usize, n: usize) -> Result<Self> {
        let block = if m * n <= SMALL { 1 } else { recommended_block_size::<T>(m, n) };
        let elements = ScratchSlice::new(memory, m * n)?;
        Ok(Self { elements, triangles: ScratchSlice::new(memory, block * m.min(n))?, m, n, block })
    }

    /// The workspace needed to factor, and to multiply a matrix of `columns` by Q.
    pub fn requirement(&self, columns: usize) -> StackReq {
        apply_scratch::<T>(self.m, self.block, columns.max(self.n))
    }

    pub fn matrix(&self) -> MatRef<'_, T> {
        MatRef::from_column_major_slice(&self.elements, self.m, self.n)
    }

    pub fn factor(&mut self, par: Par, stack: &mut MemStack) {
        let (size, is_small) = (self.m.min(self.n), self.is_small());
        self.triangles.fill(T::zero());
        let mut matrix = MatMut::from_column_major_slice_mut(&mut self.elements, self.m, self.n);
        let mut triangles = MatMut::from_column_major_slice_mut(&mut self.triangles, self.block, size);
        for block in pieces(0..size, self.block) {
            let (mut panel, rest) = matrix.rb_mut().get_mut(block.start.., block.start..).split_at_col_mut(block.len());
            let mut triangle = triangles.rb_mut().get_mut(..block.len(), block);
            factor_panel(panel.rb_mut(), triangle.rb_mut(), par, stack);
            if is_small {
                reflect_once(panel.rb().col(0), triangle[(0, 0)], rest);
            } else {
                reflect(panel.rb(), triangle.rb(), rest, par, stack);
            }
        }
    }

    /// Replaces `x` by `Q x`.
    pub fn multiply(&self, x: MatMut<T>, par: Par, stack: &mut MemStack) {
        self.apply_blocks(x, false, par, stack);
    }

    /// Fills `q` with the leading columns of Q.
    pub fn expand(&self, mut q: MatMut<T>, par: Par, stack: &mut MemStack) {
        q.fill(T::zero());
        q.rb_mut().diagonal_mut().fill(T::one());
        self.apply_blocks(q, true, par, stack);
    }

    /// Multiplies `x` by Q. If `x` is the identity, each block skips the columns before its own, which stay unchanged.
    fn apply_blocks(&self, mut x: MatMut<T>, is_identity: bool, par: Par, stack: &mut MemStack) {
        let size = self.m.min(self.n);
        let triangles = MatRef::from_column_major_slice(&self.triangles, self.block, size);
        for block in pieces(0..size, self.block).rev() {
            let x = x.rb_mut().get_mut(block.start.., if is_identity { block.start } else { 0 }..);
            let panel = self.matrix().get(block.start.., block.clone());
            if self.is_small() {
                reflect_once(panel.col(0), triangles[(0, block.start)], x);
            } else {
                let par = if_shareable(par, panel, x.ncols());
                apply(panel, triangles.get(..block.len(), block), Conj::No, x, par, stack);
            }
        }
    }

    fn is_small(&self) -> bool {
        self.elements.len() <= SMALL
    }
}

/// Factors a panel by halves, so that even within it most of the work is in matrix products.
fn factor_panel<T: Field>(mut panel: MatMut<T>, mut triangle: MatMut<T>, par: Par, stack: &mut MemStack) {
    let width = panel.ncols();
    if width == 1 {
        let (mut head, tail) = panel.col_mut(0).split_at_row_mut(1);
        triangle[(0, 0)] = T::from_real_impl(&make_householder_in_place(&mut head[0], tail).tau);
        return;
    }
    let half = width.div_ceil(2);
    let (mut left, mut right) = panel.rb_mut().split_at_col_mut(half);
    let (mut first, _, _, second) = triangle.rb_mut().split_at_mut(half, half);
    factor_panel(left.rb_mut(), first.rb_mut(), par, stack);
    reflect(left.rb(), first.rb(), right.rb_mut(), par, stack);
    factor_panel(right.get_mut(half.., ..), second, par, stack);
    upgrade_householder_factor(triangle, panel.rb(), width, half, if_shareable(par, panel.rb(), half));
}

/// Multiplies `x` by the adjoint of a block of reflectors.
fn reflect<T: Field>(panel: MatRef<T>, triangle: MatRef<T>, x: MatMut<T>, par: Par, stack: &mut MemStack) {
    if x.ncols() > 0 {
        let par = if_shareable(par, panel, x.ncols());
        apply_transpose(panel, triangle, Conj::Yes, x, par, stack);
    }
}

/// Multiplies `x` by `I − v vᴴ / tau`, which is its own adjoint. The first element of `v` counts as 1.
fn reflect_once<T: Field>(v: ColRef<T>, tau: T, x: MatMut<T>) {
    let (tail, weight) = (v.get(1..), Float::recip(tau.real_part()));
    for column in x.col_iter_mut() {
        let (mut head, mut rest) = column.split_at_row_mut(1);
        let overlap = (0..tail.nrows()).fold(head[0], |sum, row| sum + T::conj_impl(&tail[row]) * rest[row]);
        let factor = T::mul_real_impl(&overlap, &weight);
        head[0] -= factor;
        (0..tail.nrows()).for_each(|row| rest[row] -= tail[row] * factor);
    }
}

fn if_shareable<T>(par: Par, panel: MatRef<T>, columns: usize) -> Par {
    if (panel.nrows() * panel.ncols()).saturating_mul(columns) >= SHAREABLE { par } else { Par::Seq }
}
