//! Describes one dispatch: which code runs, on which arrays, with which arguments.

mod files;
mod linker;
mod printer;
mod recipe;

use ndkeel_core::{DType, Error, ErrorKind, Result};
use smallvec::SmallVec;

pub use printer::Formula;
pub use recipe::Recipe;

use crate::driver::{GRANULE, Gpu};
use crate::region::Region;
use recipe::{Access, Array};

/// A builder. Its arguments are fields of `args` in WGSL, and each array gets the functions of `access/common.wgsl`.
#[derive(Clone)]
#[must_use]
pub struct Kernel {
    recipe: Recipe,
    regions: Vec<Region>,
    rows: Vec<[u32; 4]>,
    words: SmallVec<[u32; 16]>,
    has_overflowed: bool,
}

/// A kernel that is ready to be queued.
pub struct Launch {
    pub recipe: Recipe,
    pub windows: Vec<Window>,
    pub arguments: Vec<u32>,
    pub groups: u32,
}

/// The bytes of a buffer that are bound for a region.
pub struct Window {
    pub region: Region,
    pub start: u64,
    pub size: u64,
}

/// The low and the high word. Kernels index modulo 2³², so the low word alone serves as a stride of either sign.
#[expect(clippy::cast_possible_truncation, reason = "both halves are kept")]
pub fn halves(value: isize) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

impl Kernel {
    /// `entry` is a function in one of `files`, of which the earlier override the later.
    pub fn new(files: &[&'static str], entry: &'static str, dtype: DType) -> Self {
        let recipe = Recipe::new(files, entry, dtype);
        Self { recipe, regions: Vec::new(), rows: Vec::new(), words: SmallVec::new(), has_overflowed: false }
    }

    /// A value that is compiled in.
    pub fn constant(mut self, name: &'static str, value: usize) -> Self {
        self.recipe.constants.push((name, value));
        self
    }

    /// Makes `name` stand for another name.
    pub fn alias(mut self, name: &'static str, meaning: &'static str) -> Self {
        self.recipe.aliases.push((name, meaning));
        self
    }

    pub fn formula(mut self, formula: Formula) -> Self {
        self.recipe.formula = Some(formula);
        self
    }

    pub fn argument(mut self, name: &'static str, value: impl TryInto<u32>) -> Self {
        let word = value.try_into().ok();
        self.has_overflowed |= word.is_none();
        self.recipe.arguments.push(name);
        self.words.push(word.unwrap_or(0));
        self
    }

    /// An argument that is an array of `vec4<u32>`.
    pub fn table(mut self, name: &'static str, rows: impl IntoIterator<Item = [u32; 4]>) -> Self {
        let before = self.rows.len();
        self.rows.extend(rows);
        if self.rows.len() > before {
            self.recipe.tables.push((name, self.rows.len() - before));
        }
        self
    }

    pub fn read(self, name: &'static str, region: &Region) -> Self {
        self.bind(name, region, Access::Elements, false)
    }

    pub fn write(self, name: &'static str, region: &Region) -> Self {
        self.bind(name, region, Access::Elements, true)
    }

    /// Words that the kernel raises atomically.
    pub fn counters(self, name: &'static str, region: &Region) -> Self {
        self.bind(name, region, Access::Counters, true)
    }

    /// An operand that is only accessed in packs, which lie along its last axis.
    pub fn packs(self, name: &'static str, region: &Region, is_written: bool) -> Self {
        let layout = &region.layout;
        let is_quad = layout.shape.last() == Some(&4) && layout.strides.last() == Some(&1);
        let is_aligned = layout.offset.is_multiple_of(4) && layout.strides.iter().rev().skip(1).all(|it| it % 4 == 0);
        let fits = region.element.size <= 4 && region.element.name == "u32";
        self.bind(
            name,
            region,
            if is_quad && is_aligned && fits { Access::Quads } else { Access::Elements },
            is_written,
        )
    }

    fn bind(mut self, name: &'static str, region: &Region, access: Access, is_written: bool) -> Self {
        self.recipe.arrays.push(Array { name, element: region.element, access, is_written });
        self.regions.push(region.clone());
        self
    }

    /// The one place where sizes narrow to 32 bits.
    pub fn prepare(self, groups: usize, gpu: &Gpu) -> Result<Launch> {
        // `zero` is what math/float.wgsl hides values behind.
        let Self { mut recipe, regions, rows, words, has_overflowed } =
            self.argument("groups", groups).argument("zero", 0);
        let (Ok(groups), false) = (u32::try_from(groups), has_overflowed) else {
            let message = format!("a size in `{}` is past WGSL's limit of 32 bits", recipe.entry);
            return Err(Error::new(ErrorKind::SizeOverflow, message));
        };
        // wgpu does not let one dispatch bind a buffer as read-only and as writable.
        let is_written = |index: &usize| recipe.arrays[*index].is_written;
        let written: SmallVec<[_; 4]> = (0..regions.len()).filter(is_written).map(|it| &regions[it].storage).collect();
        for (array, region) in recipe.arrays.iter_mut().zip(&regions) {
            array.is_written = written.contains(&&region.storage);
        }
        drop(written);

        let alignment = (gpu.adapter.limits.min_storage_buffer_offset_alignment as usize).max(GRANULE);
        let (mut arguments, mut windows) = (Vec::new(), Vec::new());
        for region in regions {
            let (layout, size) = (&region.layout, region.element.size);
            let extent = layout.extent();
            if extent.len() * size > gpu.span_limit() {
                return Err(gpu.past_binding(extent.len() * size));
            }
            let bytes = extent.start * size / alignment * alignment..(extent.end * size).next_multiple_of(GRANULE);
            arguments.extend((0..3).map(|axis| halves(layout.strides.get(axis).copied().unwrap_or(0))[0]));
            arguments.push(halves((layout.offset - bytes.start / size).cast_signed())[0]);
            windows.push(Window { region, start: bytes.start as u64, size: bytes.len() as u64 });
        }
        arguments.extend(rows.into_iter().flatten().chain(words));
        arguments.resize(arguments.len().next_multiple_of(4), 0);
        Ok(Launch { recipe, windows, arguments, groups })
    }
}
