//! The declaration of a bound array in WGSL, with its accessors from `kernels/access/`.

use ndkeel_core::Result;

use super::files;
use super::linker::kernel_bug;
use crate::element::ElementType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayBinding {
    pub(super) name: &'static str,
    pub(super) element: ElementType,
    pub(super) access: AccessWidth,
    pub(super) is_written: bool,
    /// Whether the array may share a binding with others in its buffer.
    pub(super) may_share: bool,
    /// The number of its binding, among those of arrays.
    pub(super) binding: usize,
}

/// How much of an array one access moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessWidth {
    Elements,
    /// Aligned packs of four elements, of at most a word each.
    Quads,
    /// Words, atomically.
    Counters,
}

impl ArrayBinding {
    pub(super) fn definitions(&self) -> Result<String> {
        // The type that the binding is an array of, and the file whose accessors override the common ones.
        let (unit, file) = match (self.access, self.element.size) {
            (AccessWidth::Counters, 4) => ("atomic<u32>", "access/counters"),
            (AccessWidth::Quads, 1) => ("u32", "access/byte_quads"),
            (AccessWidth::Quads, 2) => ("vec2<u32>", "access/short_quads"),
            (AccessWidth::Quads, 4) => ("vec4<u32>", "access/word_quads"),
            (AccessWidth::Elements, 1 | 2) if self.is_written => ("atomic<u32>", "access/atomic_narrow"),
            (AccessWidth::Elements, 1 | 2) => ("u32", "access/narrow"),
            (AccessWidth::Elements, 4..) => (self.element.name, "access/common"),
            (_, size) => return Err(kernel_bug(format_args!("there are no accessors for elements of {size} bytes"))),
        };
        let (name, mode) = (self.name, if self.is_written { "read_write" } else { "read" });
        let accessors = [files::text(file)?, files::text("access/common")?].concat();
        let data = format!("binding{}", self.binding);
        let accessors = (accessors.replace("NAME_data", &data).replace("NAME", name))
            .replace("ELEMENT_BITS", &format!("{}u", 8 * self.element.size))
            .replace("ELEMENT", self.element.name);
        // The linker keeps one declaration of a shared binding.
        Ok(format!("@group(0) @binding({}) var<storage, {mode}> {data}: array<{unit}>;\n{accessors}", self.binding + 1))
    }
}
