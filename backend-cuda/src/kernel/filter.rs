//! The geometry of a correlation's tiles.

use ndkeel_core::DType;

use super::THREADS;

/// Leaves room for the weights within the shared memory that every card gives a block.
const MAX_TILE_BYTES: usize = 38 << 10;
/// Fewer results than this fill a card only if each thread takes few.
const FEW_RESULTS: usize = 1 << 18;

/// The shape of one instance of `correlate.cu`. Pairs hold the rows and the columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FilterTile {
    pub threads: usize,
    /// The threads that lie side by side.
    across: usize,
    /// Whether a thread's results lie in a column, rather than in a row.
    slides_down: bool,
    /// The results of a thread.
    run: usize,
    /// The weights of a stage.
    taps: [usize; 2],
    /// The weights that slide together, and those of a line that are left over.
    group: usize,
    tail: usize,
}

impl FilterTile {
    /// The tile that covers results of this `shape` at the least cost.
    pub fn new(dtype: DType, shape: &[usize], taps: [usize; 2]) -> Self {
        let results = &shape[shape.len() - 2..];
        let slides_down = taps[0] >= taps[1].max(2);
        let (run, group, [down, across]) = match dtype.size() {
            ..=4 => (15, 16, if slides_down { [64, 32] } else { [8, 256] }),
            8 => (7, 16, if slides_down { [32, 16] } else { [8, 128] }),
            _ => (3, 8, if slides_down { [32, 8] } else { [4, 128] }),
        };
        let run = if shape.iter().product::<usize>() < FEW_RESULTS { 3 } else { run };
        let (tail, taps) = (taps[usize::from(!slides_down)] % group, [taps[0].min(down), taps[1].min(across)]);
        let halves = |most: usize| (0..=most.ilog2()).map(move |shift| most >> shift);
        let blocks = halves(THREADS).filter(|&threads| threads >= 32);
        let tiles = blocks.flat_map(|threads| {
            halves(threads).map(move |across| Self { threads, across, slides_down, run, taps, group, tail })
        });
        // In loads of one element. The start of a row, and that of a block, cost extra.
        let cost = |tile: &Self| {
            let ([rows, columns], [staged_rows, staged_columns]) = (tile.shape(), tile.staged());
            let each = staged_rows * (staged_columns + 16) + rows * columns * taps[0] * taps[1] / 16 + 512;
            (results[0].div_ceil(rows) * results[1].div_ceil(columns)).saturating_mul(each)
        };
        let fits = |tile: &Self| tile.staged()[0] * tile.pitch() * dtype.size() <= MAX_TILE_BYTES;
        tiles.filter(fits).min_by_key(cost).expect("a warp's tile fits")
    }

    /// The results of a block.
    pub fn shape(&self) -> [usize; 2] {
        let mut shape = [self.threads / self.across, self.across];
        shape[usize::from(!self.slides_down)] *= self.run;
        shape
    }

    /// The values of a stage.
    fn staged(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.shape()[axis] + self.taps[axis] - 1)
    }

    fn pitch(&self) -> usize {
        let columns = self.staged()[1];
        if self.across >= 32 { columns } else { (columns.div_ceil(self.across) | 1) * self.across }
    }

    /// The loads that a thread has in flight: its share of a stage, in even rounds.
    pub fn depth(&self) -> usize {
        let share = self.staged().iter().product::<usize>().div_ceil(self.threads);
        share.div_ceil(share.div_ceil(self.run + 5))
    }

    pub(super) fn constants(&self) -> [(&'static str, usize); 8] {
        [
            ("ACROSS", self.across),
            ("SLIDES_DOWN", self.slides_down.into()),
            ("RUN", self.run),
            ("TAP_ROWS", self.taps[0]),
            ("TAP_COLUMNS", self.taps[1]),
            ("GROUP", self.group),
            ("TAIL", self.tail),
            ("PITCH", self.pitch()),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_filter_has_a_tile_that_fits_shared_memory() {
        let lengths = [1, 2, 3, 8, 16, 17, 32, 33, 64, 128, 256, 1 << 30];
        for dtype in [DType::U8, DType::F32, DType::F64, DType::Complex64] {
            for taps in lengths.iter().flat_map(|&rows| lengths.map(|columns| [rows, columns])) {
                let tile = FilterTile::new(dtype, &[1000, 1000], taps);
                let weights = tile.taps.map(|len| len.next_multiple_of(4)).iter().product::<usize>();
                assert!((tile.staged()[0] * tile.pitch() + weights) * dtype.size() <= 48 << 10, "{tile:?}");
            }
        }
    }
}
