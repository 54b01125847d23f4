//! Sums of weighted neighbours.

use ndkeel_core::Result;
use ndkeel_core::backend::job::{Correlate, Outside};

use super::expression::{DeviceExpression, is_narrow};
use crate::CudaBackend;
use crate::kernel::{Divisor, FilterTile, Kernel, PerAxis, signatures};
use crate::operand::ptr_of;

impl CudaBackend {
    pub(crate) fn run_correlate(&self, job: &Correlate) -> Result<()> {
        let (values, outputs, taps) = (DeviceExpression::of(&job.values)?, job.out.shape(), job.weights.shape());
        let leading = outputs.len() - 2;
        let tile = FilterTile::new(job.out.dtype(), outputs, [taps[leading], taps[leading + 1]]);
        let mut tiles = PerAxis::from(outputs);
        tiles[leading..].iter_mut().zip(tile.shape()).for_each(|(len, side)| *len = len.div_ceil(side));
        let mut plan = values.load_plan(leading + 1, 1, tile.depth());
        plan.is_narrow &= is_narrow(&[job.out.size() + job.weights.size()], &[]);

        // The slope, and what is added before and after an axis of this length.
        let extension = |len: isize| match job.outside {
            Outside::Nothing | Outside::Constant(_) => [1, 0, 0],
            Outside::Edge => [0, 0, len - 1],
            Outside::Reflect => [-1, 0, 2 * len - 2],
            Outside::Symmetric => [-1, -1, 2 * len - 1],
            Outside::Wrap => [1, len, -len],
        };
        let [before, after] =
            [1, 2].map(|end| values.shape.iter().map(|len| extension(len.cast_signed())[end]).collect());
        let filter = &signatures::Filter {
            tiles: Divisor::each(&tiles),
            taps: Divisor::each(taps),
            outputs: outputs.into(),
            origins: job.origins.into(),
            before,
            after,
            slope: extension(1)[0],
            planes: taps[..leading].iter().product(),
            fill: if let Outside::Constant(value) = job.outside { value } else { 0.0 },
            skips_outside: job.outside == Outside::Nothing,
        };
        let (expression, weights, out) = (&values.argument(&plan), ptr_of(&job.weights)?, ptr_of(&job.out)?);
        let kernel = self.kernels.get(&Kernel::Correlate(plan, tile), job.memory)?;
        // SAFETY: the weights and the results are dense, the tiles cover the results, and the kernel checks every
        // position against the shape of the values.
        unsafe {
            kernel.launch([tiles.iter().product(), 1], signatures::correlate { expression, filter, weights, out })
        }
    }
}
