//! Compiles each kernel once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use ndkeel_core::backend::exit;
use ndkeel_core::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use super::Gpu;
use crate::kernel::Recipe;

/// A program that keeps building new expressions must not hold every one for ever.
const MAX_PIPELINES: usize = 4096;

#[derive(Clone)]
pub struct Pipeline {
    pub compute: wgpu::ComputePipeline,
    pub bindings: wgpu::BindGroupLayout,
}

/// Many recipes link to one source, such as the copies of all types of one size.
#[derive(Default)]
pub struct Cache {
    by_recipe: Memo<Recipe>,
    by_code: Memo<Code>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Code {
    source: String,
    /// For each array.
    are_written: Vec<bool>,
}

/// Each slot has its own lock, so that threads compile different kernels at once, and the same one only once.
struct Memo<K>(Mutex<HashMap<K, Slot>>);

type Slot = Arc<Mutex<Option<Pipeline>>>;

impl<K> Default for Memo<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash> Memo<K> {
    fn get_or_make(&self, key: &K, make: impl FnOnce() -> Result<Pipeline>) -> Result<Pipeline> {
        let slot = self.slot(key);
        let mut slot = slot.lock();
        match &*slot {
            Some(pipeline) => Ok(pipeline.clone()),
            None => Ok(slot.insert(make()?).clone()),
        }
    }

    fn slot(&self, key: &K) -> Slot {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.get(key) {
            return slot.clone();
        }
        if slots.len() >= MAX_PIPELINES {
            slots.clear();
        }
        slots.entry(key.clone()).or_default().clone()
    }
}

impl Gpu {
    pub(super) fn pipeline(&self, recipe: &Recipe) -> Result<Pipeline> {
        self.pipelines.by_recipe.get_or_make(recipe, || {
            if recipe.needs_f64() && !self.adapter.has_f64 {
                let message = format!(
                    "{} has no 64-bit floats (SHADER_F64); use f32 or Complex32, or another device",
                    self.adapter.description
                );
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            let are_written = recipe.arrays.iter().map(|array| array.is_written).collect();
            let code = Code { source: recipe.link()?, are_written };
            self.pipelines
                .by_code
                .get_or_make(&code, || self.compile(recipe.entry, &code).inspect(|_| exit::go_first()))
        })
    }

    fn module(&self, name: &str, source: &str) -> Result<wgpu::ShaderModule> {
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let (descriptor, mut diagnostics) = (wgpu::ShaderModuleDescriptor { label: Some(name), source }, String::new());
        let compiled = self.scoped(|| {
            let module = self.device.create_shader_module(descriptor);
            diagnostics
                .extend(pollster::block_on(module.get_compilation_info()).messages.into_iter().map(|it| it.message));
            module
        });
        compiled.map_err(|error| Error::new(error.kind(), format!("{error}{diagnostics}")))
    }

    fn compile(&self, name: &str, code: &Code) -> Result<Pipeline> {
        let storage = code.are_written.iter().map(|written| wgpu::BufferBindingType::Storage { read_only: !written });
        let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
            count: None,
        };
        let entries: Vec<_> =
            (0..).zip([wgpu::BufferBindingType::Uniform].into_iter().chain(storage)).map(entry).collect();
        let (device, label, module) = (&self.device, Some(name), self.module(name, &code.source)?);
        self.scoped(|| {
            let bindings =
                device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
            let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label,
                bind_group_layouts: &[Some(&bindings)],
                immediate_size: 0,
            });
            let compute = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&layout),
                module: &module,
                entry_point: Some("main"),
                // No kernel reads workgroup memory that it has not written.
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            });
            Pipeline { compute, bindings }
        })
    }
}
