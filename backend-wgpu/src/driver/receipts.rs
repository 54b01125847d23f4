//! Proof that submitted work has run.
//!
//! wgpu does not read the status of Metal's command buffers, so work that timed out or lacked memory counts as done,
//! and a download would return stale data. Each submission therefore ends by counting itself on the device, and each
//! download brings that count along.

use ndkeel_core::Result;
use wgpu::BufferUsages;

use super::Gpu;
use super::pipelines::ShaderCode;
use super::queue::Dispatch;
use crate::limits::GRANULE;

pub struct Receipts {
    pub dispatch: Dispatch,
    /// The number of the submission under way, from 1 on. It wraps around.
    pub number: wgpu::Buffer,
    /// The number of the last submission that ran, as did all before it.
    pub count: wgpu::Buffer,
}

impl Receipts {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let code = ShaderCode { source: include_str!("../../kernels/receipt.wgsl").into(), are_written: vec![true] };
        let pipeline = gpu.compile("receipt", &code)?;
        let number = gpu.create_buffer(GRANULE as u64, BufferUsages::UNIFORM | BufferUsages::COPY_DST)?;
        let count = gpu.create_buffer(GRANULE as u64, BufferUsages::STORAGE | BufferUsages::COPY_SRC)?;
        let entries = [(0, &number), (1, &count)]
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &pipeline.bindings, entries: &entries };
        let bindings = gpu.scoped(|| gpu.device.create_bind_group(&descriptor))?;
        Ok(Self { dispatch: Dispatch { pipeline: pipeline.compute, bindings, grid: [1, 1] }, number, count })
    }
}
