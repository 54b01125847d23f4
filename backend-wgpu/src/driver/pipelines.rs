//! Compiles each kernel once.

use std::collections::HashMap;
use std::sync::Arc;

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

/// Each slot has its own lock, so that threads compile different kernels at once, and the same one only once.
#[derive(Default)]
pub struct Cache(Mutex<HashMap<Recipe, Slot>>);

type Slot = Arc<Mutex<Option<Pipeline>>>;

impl Cache {
    fn slot(&self, recipe: &Recipe) -> Slot {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.get(recipe) {
            return slot.clone();
        }
        if slots.len() >= MAX_PIPELINES {
            slots.clear();
        }
        slots.entry(recipe.clone()).or_default().clone()
    }
}

impl Gpu {
    pub(super) fn pipeline(&self, recipe: &Recipe) -> Result<Pipeline> {
        let slot = self.pipelines.slot(recipe);
        let mut slot = slot.lock();
        match &*slot {
            Some(pipeline) => Ok(pipeline.clone()),
            None => Ok(slot.insert(self.compile(recipe)?).clone()),
        }
    }

    fn module(&self, recipe: &Recipe) -> Result<wgpu::ShaderModule> {
        let source = wgpu::ShaderSource::Wgsl(recipe.link()?.into());
        let (descriptor, mut diagnostics) =
            (wgpu::ShaderModuleDescriptor { label: Some(recipe.entry), source }, String::new());
        let compiled = self.scoped(|| {
            let module = self.device.create_shader_module(descriptor);
            diagnostics
                .extend(pollster::block_on(module.get_compilation_info()).messages.into_iter().map(|it| it.message));
            module
        });
        compiled.map_err(|error| Error::new(error.kind(), format!("{error}{diagnostics}")))
    }

    fn compile(&self, recipe: &Recipe) -> Result<Pipeline> {
        if recipe.needs_f64() && !self.adapter.has_f64 {
            let message = format!(
                "{} has no 64-bit floats (SHADER_F64); use f32 or Complex32, or another device",
                self.adapter.description
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let storage =
            recipe.arrays.iter().map(|array| wgpu::BufferBindingType::Storage { read_only: !array.is_written });
        let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
            count: None,
        };
        let entries: Vec<_> =
            (0..).zip([wgpu::BufferBindingType::Uniform].into_iter().chain(storage)).map(entry).collect();
        let (device, label, module) = (&self.device, Some(recipe.entry), self.module(recipe)?);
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
