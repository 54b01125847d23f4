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
    pub is_written: bool,
}

/// How much of an array one access moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessWidth {
    Elements,
    /// Aligned packs of four bytes or words.
    Quads,
    /// Words, atomically.
    Counters,
}

impl ArrayBinding {
    pub(super) fn definitions(&self, binding: usize) -> Result<String> {
        // The type that the binding is an array of, and the file whose accessors override the common ones.
        let (unit, file) = match (self.access, self.element.size) {
            (AccessWidth::Counters, 4) => ("atomic<u32>", "access/counters"),
            (AccessWidth::Quads, 1) => ("u32", "access/byte_quads"),
            (AccessWidth::Quads, 4) => ("vec4<u32>", "access/word_quads"),
            (AccessWidth::Elements, 1) if self.is_written => ("atomic<u32>", "access/atomic_bytes"),
            (AccessWidth::Elements, 1) => ("u32", "access/bytes"),
            (AccessWidth::Elements, 4..) => (self.element.name, "access/common"),
            (_, size) => return Err(kernel_bug(format_args!("there are no accessors for elements of {size} bytes"))),
        };
        let (name, mode) = (self.name, if self.is_written { "read_write" } else { "read" });
        let accessors = [files::text(file)?, files::text("access/common")?].concat();
        let accessors = accessors.replace("NAME", name).replace("ELEMENT", self.element.name);
        Ok(format!("@group(0) @binding({binding}) var<storage, {mode}> {name}_data: array<{unit}>;\n{accessors}"))
    }
}
