//! Everything that decides a kernel's code, and the definitions that follow from it.

use ndkeel_core::{DType, Result};
use smallvec::SmallVec;

use super::files;
use super::linker::{Definitions, Linker};
use super::printer::{Formula, signed_name, signless_name};
use crate::region::Element;

/// The key of the pipeline cache. It holds no sizes, but for those of tiny systems.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    files: SmallVec<[&'static str; 4]>,
    pub entry: &'static str,
    dtype: DType,
    pub(super) constants: SmallVec<[(&'static str, usize); 6]>,
    pub(super) aliases: SmallVec<[(&'static str, &'static str); 1]>,
    pub(super) formula: Option<Formula>,
    pub arrays: SmallVec<[Array; 4]>,
    pub(super) tables: SmallVec<[(&'static str, usize); 2]>,
    pub(super) arguments: SmallVec<[&'static str; 12]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    pub(super) name: &'static str,
    pub(super) element: Element,
    pub(super) access: Access,
    pub is_written: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Elements,
    Quads,
    Counters,
}

impl Array {
    /// What the binding is an array of, and the file whose accessors override the common ones.
    fn storage(&self) -> (&'static str, &'static str) {
        match (self.access, self.element.size, self.is_written) {
            (Access::Counters, ..) => ("atomic<u32>", "access/counters"),
            (Access::Quads, 1, _) => ("u32", "access/byte_quads"),
            (Access::Quads, ..) => ("vec4<u32>", "access/word_quads"),
            (Access::Elements, 1, true) => ("atomic<u32>", "access/atomic_bytes"),
            (Access::Elements, 1, false) => ("u32", "access/bytes"),
            (Access::Elements, ..) => (self.element.name, "access/common"),
        }
    }

    fn definitions(&self, binding: usize) -> Result<String> {
        let ((unit, file), name) = (self.storage(), self.name);
        let mode = if self.is_written { "read_write" } else { "read" };
        let accessors = [files::text(file)?, files::text("access/common")?].concat();
        let accessors = accessors.replace("NAME", name).replace("ELEMENT", self.element.name);
        Ok(format!("@group(0) @binding({binding}) var<storage, {mode}> {name}_data: array<{unit}>;\n{accessors}"))
    }
}

impl Recipe {
    pub(super) fn new(files: &[&'static str], entry: &'static str, dtype: DType) -> Self {
        Self {
            files: files.into(),
            entry,
            dtype,
            constants: SmallVec::new(),
            aliases: SmallVec::new(),
            formula: None,
            arrays: SmallVec::new(),
            tables: SmallVec::new(),
            arguments: SmallVec::new(),
        }
    }

    pub fn needs_f64(&self) -> bool {
        let steps = self.formula.iter().flat_map(Formula::steps).map(|step| step.dtype);
        steps.chain([self.dtype]).any(|dtype| dtype.real() == DType::F64)
    }

    /// The complete WGSL source.
    pub fn link(&self) -> Result<String> {
        let own = Definitions::parse(&self.own_definitions()?);
        let field: &[_] = match self.dtype {
            dtype if dtype.is_complex() => &["field/complex", "field/float"],
            dtype if dtype.is_float() => &["field/real", "field/float"],
            _ => &["field/integer"],
        };
        let mut scopes = vec![&own];
        for file in self.files.iter().chain(field).chain(files::LIBRARY) {
            scopes.push(files::definitions(file)?);
        }
        let (signed, signless) = (format!("_{}", signed_name(self.dtype)), format!("_{}", signless_name(self.dtype)));
        let mut replacements = vec![("_#", &*signed), ("_%", &*signless)];
        replacements.push(("$", if self.dtype.real() == DType::F64 { "64" } else { "32" }));
        let directives = if self.needs_f64() { "enable wgpu_f64;\n" } else { "" };
        Ok(directives.to_owned() + &Linker { scopes, replacements }.link("main")?)
    }

    fn own_definitions(&self) -> Result<String> {
        let quad = if self.dtype == DType::F32 { "vec4<T>" } else { "array<T, 4>" };
        let mut lines = vec![
            format!("fn run() {{ {}(); }}", self.entry),
            format!("alias Value = {};", Element::bits(self.dtype).name),
            format!("alias Quad = {quad};"),
            "@group(0) @binding(0) var<uniform> args: Arguments;".into(),
            "struct Arguments {".into(),
        ];
        lines.extend(self.arrays.iter().map(|array| format!("    {}: vec4<u32>,", array.name)));
        lines.extend(self.tables.iter().map(|(name, rows)| format!("    {name}: array<vec4<u32>, {rows}>,")));
        lines.extend(self.arguments.iter().map(|name| format!("    {name}: u32,")));
        lines.push("}".into());
        lines.extend(self.constants.iter().map(|(name, value)| format!("const {name} = {value}u;")));
        lines.extend(self.aliases.iter().map(|(name, meaning)| format!("alias {name} = {meaning};")));
        for (binding, array) in (1..).zip(&self.arrays) {
            lines.push(array.definitions(binding)?);
        }
        if let Some(formula) = &self.formula {
            lines.push(formula.print(&self.arrays)?);
        }
        Ok(lines.join("\n"))
    }
}
