//! Compiles one entry point, and calls it. This holds the crate's only unsafe code.
#![allow(unsafe_code)]

use crate::gpu::Gpu;
use crate::options::DispatchFilter;
use wgpu::{BindGroup, BindGroupLayout, BufferBinding, BufferBindingType, ComputePass, ComputePipeline};

/// How a shader declares a binding.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Binding {
    Read,
    Write,
    /// Each launch says where in the buffer it is. A kernel has one at most.
    Uniform,
}

/// An entry point to compile.
pub struct Definition<'a> {
    pub name: &'static str,
    pub source: &'a str,
    pub entry_point: &'a str,
    /// In the order of their `@binding` numbers, from 0.
    pub bindings: &'a [Binding],
}

/// A compiled entry point.
#[derive(Debug)]
pub struct Kernel {
    pub name: &'static str,
    pipeline: ComputePipeline,
    layout: BindGroupLayout,
    has_uniform: bool,
    dispatch_filter: DispatchFilter,
}

/// A kernel with its buffers, to be dispatched once or more.
pub struct Call<'a> {
    pub kernel: &'a Kernel,
    bind_group: BindGroup,
    launches: Vec<Launch>,
}

pub struct Launch {
    pub uniform_at: usize,
    pub workgroups: usize,
}

impl Kernel {
    pub fn compile(device: &wgpu::Device, definition: &Definition, dispatch_filter: DispatchFilter) -> Self {
        let &Definition { name, source, entry_point, bindings } = definition;
        let descriptor = wgpu::ShaderModuleDescriptor {
            label: Some(name),
            source: wgpu::ShaderSource::Wgsl(source.into()),
        };
        // wgpu would add a counter of its own to every loop, the hot ones too.
        let checks =
            wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
        // SAFETY: bounds checks stay on. Leaving out the counters is sound if every loop ends: each
        // one here counts toward a constant, or toward a number that the host has checked, whatever
        // the input holds.
        let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
        let entries: Vec<_> =
            std::iter::zip(0.., bindings).map(|(number, binding)| binding.entry(number)).collect();
        let layout = device
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&layout)],
            ..Default::default()
        });
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(name),
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: Some(entry_point),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                // No result depends on workgroup memory that the kernel has not written.
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        Self { name, pipeline, layout, has_uniform: bindings.contains(&Binding::Uniform), dispatch_filter }
    }

    /// One dispatch. `buffers` are in the order of the kernel's bindings.
    pub fn call(&self, gpu: &Gpu, buffers: &[BufferBinding], workgroups: usize) -> Call<'_> {
        self.calls(gpu, buffers, vec![Launch { uniform_at: 0, workgroups }])
    }

    /// Several dispatches with the same buffers.
    pub fn calls(&self, gpu: &Gpu, buffers: &[BufferBinding], launches: Vec<Launch>) -> Call<'_> {
        let entries: Vec<_> = std::iter::zip(0.., buffers)
            .map(|(binding, buffer)| wgpu::BindGroupEntry {
                binding,
                resource: wgpu::BindingResource::Buffer(buffer.clone()),
            })
            .collect();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &self.layout, entries: &entries };
        Call { kernel: self, bind_group: gpu.device.create_bind_group(&descriptor), launches }
    }
}

impl Binding {
    fn entry(self, number: u32) -> wgpu::BindGroupLayoutEntry {
        let ty = match self {
            Self::Read => BufferBindingType::Storage { read_only: true },
            Self::Write => BufferBindingType::Storage { read_only: false },
            Self::Uniform => BufferBindingType::Uniform,
        };
        wgpu::BindGroupLayoutEntry {
            binding: number,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty,
                has_dynamic_offset: self == Self::Uniform,
                min_binding_size: None,
            },
            count: None,
        }
    }
}

impl Call<'_> {
    pub fn workgroups(&self) -> usize {
        self.launches.iter().map(|launch| launch.workgroups).sum()
    }

    pub fn record(&self, pass: &mut ComputePass) {
        pass.set_pipeline(&self.kernel.pipeline);
        for launch in &self.launches {
            let offset = self.kernel.has_uniform.then_some(launch.uniform_at as u32);
            pass.set_bind_group(0, &self.bind_group, offset.as_slice());
            let workgroups = (self.kernel.dispatch_filter)(self.kernel.name, launch.workgroups);
            pass.dispatch_workgroups(workgroups as u32, 1, 1);
        }
    }
}
