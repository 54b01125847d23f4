//! Stable sorts of rows.

use ndkeel_core::backend::job::{Fold, Sort};
use ndkeel_core::{DType, Result};

use super::JobPlanner;
use crate::element::ElementType;
use crate::kernel::KernelCall;
use crate::view::DeviceView;

/// The longest row that is sorted in workgroup memory.
const BITONIC_TILE: usize = 1024;
const DIGIT_BITS: usize = 4;
const RADIX_THREADS: usize = 128;

/// A run of rows, and the outputs that are wanted of it.
struct SortRows {
    dtype: DType,
    descends: bool,
    keys: DeviceView,
    values: Option<DeviceView>,
    indices: Option<DeviceView>,
}

impl SortRows {
    fn kernel(&self, file: &'static str, entry: &'static str, source: &DeviceView) -> KernelCall {
        (KernelCall::new(&[file, "sort/keys"], entry, self.dtype).read("source", source))
            .argument("len", self.keys.shape()[1])
            .argument("descends", self.descends)
            .argument("wants_indices", self.indices.is_some())
    }
}

impl JobPlanner<'_> {
    pub fn sort(&self, job: &Sort) -> Result<()> {
        let views = [&job.keys, job.values.as_ref().unwrap_or(&job.keys), job.indices.as_ref().unwrap_or(&job.keys)];
        let [keys, values, indices] = views.map(DeviceView::bits);
        self.in_batches(&[keys?, values?, indices?], 0, |[keys, values, indices]| {
            let (values, indices) = (job.values.is_some().then_some(values), job.indices.is_some().then_some(indices));
            let rows = SortRows { dtype: job.keys.dtype(), descends: job.descending, keys, values, indices };
            if rows.keys.shape()[1] <= BITONIC_TILE { self.sort_short(&rows) } else { self.sort_long(&rows) }
        })
    }

    /// The output, or one element to bind in its place if it is not wanted.
    fn or_placeholder(&self, output: Option<&DeviceView>, dtype: DType) -> Result<DeviceView> {
        output.map_or_else(|| self.scratch(ElementType::bits(dtype), &[1]), |output| Ok(output.clone()))
    }

    fn sort_short(&self, rows: &SortRows) -> Result<()> {
        let [count, len] = rows.keys.dims();
        let padded = len.next_power_of_two();
        let kernel = (rows.kernel("sort/bitonic", "sort_rows", &rows.keys).constant("TILE", BITONIC_TILE))
            .write("values", &self.or_placeholder(rows.values.as_ref(), rows.dtype)?)
            .write("indices", &self.or_placeholder(rows.indices.as_ref(), DType::I64)?)
            .argument("wants_values", rows.values.is_some())
            .argument("rows", count)
            .argument("padded", padded);
        self.gpu.launch(kernel, count.div_ceil(BITONIC_TILE / padded))
    }

    fn sort_long(&self, rows: &SortRows) -> Result<()> {
        let ([count, len], like) = (rows.keys.dims(), |view: &DeviceView| self.scratch(view.element, view.shape()));
        // These fit WebGPU's 16 KiB of workgroup memory. Larger tiles are slower, since fewer are under way at once.
        let per_thread = if rows.dtype.size() <= 4 { 11 } else { 9 };
        let tiles = len.div_ceil(RADIX_THREADS * per_thread);
        let counts = self.scratch(ElementType::WORD, &[count, 1 << DIGIT_BITS, tiles])?;
        // The number of passes is even, so the last one writes the second of each pair.
        let values = [like(&rows.keys)?, rows.values.clone().map_or_else(|| like(&rows.keys), Ok)?];
        let last_indices = self.or_placeholder(rows.indices.as_ref(), DType::I64)?;
        let indices = [like(&last_indices)?, last_indices];

        for pass in 0..8 * rows.dtype.size() / DIGIT_BITS {
            let (to, from) = (pass % 2, 1 - pass % 2);
            let radix = |entry| {
                (rows.kernel("sort/radix", entry, if pass == 0 { &rows.keys } else { &values[from] }))
                    .constant("LOG_THREADS", RADIX_THREADS.ilog2() as usize)
                    .constant("PER_THREAD", per_thread)
                    .argument("tiles", tiles)
                    .argument("shift", pass * DIGIT_BITS)
            };
            self.gpu.launch(radix("count_digits").write("counts", &counts), count * tiles)?;
            self.scan_in_place(Fold::Sum, DType::U32, &counts.reshaped(&[count, tiles << DIGIT_BITS, 1]))?;
            let kernel = (radix("move_tile").read("counts", &counts).write("values", &values[to]))
                .read("earlier_indices", &indices[from])
                .write("indices", &indices[to]);
            self.gpu.launch(kernel, count * tiles)?;
        }
        Ok(())
    }
}
