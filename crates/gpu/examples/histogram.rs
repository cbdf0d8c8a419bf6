//! Decodes a frame on the GPU and counts its bytes in a further compute pass.
//! The content never reaches the host: only the 256 counts come back.
//!
//! `cargo run -p kernpress-gpu --example histogram FILE.zst`

use kernpress_gpu::{Decoder, Options, wgpu};
use std::error::Error;
use wgpu::BufferUsages as Usages;
use wgpu::util::DeviceExt;

const SHADER: &str = "
@group(0) @binding(0) var<storage, read> content: array<u32>;
@group(0) @binding(1) var<uniform> len: u32;
@group(0) @binding(2) var<storage, read_write> counts: array<atomic<u32>, 256>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    for (var at = id.x; at < len; at += groups.x * 256u) {
        atomicAdd(&counts[extractBits(content[at / 4u], at % 4u * 8u, 8u)], 1u);
    }
}";

fn histogram(frame: &[u8]) -> Result<Vec<u32>, Box<dyn Error>> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;

    let mut decoder = Decoder::new(&device, &queue, &Options::default())?;
    let batch = decoder.upload(&[frame], None)?;
    let content = decoder.decode(&batch)?.frames.remove(0)?;
    if content.len > device.limits().max_storage_buffer_binding_size {
        return Err("this example binds all of the content at once, and it is too large for that".into());
    }

    let buffer = |contents, usage| {
        device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
    };
    let len = (content.len as u32).to_le_bytes();
    let len = buffer(&len, Usages::UNIFORM);
    let counts = buffer(&[0; 1024], Usages::STORAGE | Usages::COPY_SRC);
    let staging = buffer(&[0; 1024], Usages::MAP_READ | Usages::COPY_DST);
    let source = wgpu::ShaderSource::Wgsl(SHADER.into());
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let size = wgpu::BufferSize::new(content.len.next_multiple_of(4));
    let decoded = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
        buffer: &content.buffer,
        offset: content.offset,
        size,
    });
    let resources = [decoded, len.as_entire_binding(), counts.as_entire_binding()];
    let entries: Vec<_> =
        (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
    let layout = &pipeline.get_bind_group_layout(0);

    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(
        0,
        &device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries }),
        &[],
    );
    pass.dispatch_workgroups(1024, 1, 1);
    drop(pass);
    encoder.copy_buffer_to_buffer(&counts, 0, &staging, 0, 1024);
    queue.submit([encoder.finish()]);
    staging.map_async(wgpu::MapMode::Read, .., drop);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    Ok(staging.get_mapped_range(..)?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: histogram FILE.zst")?;
    for (byte, count) in histogram(&std::fs::read(path)?)?.iter().enumerate().filter(|(_, count)| **count > 0)
    {
        println!("{byte:#04x} {count}");
    }
    Ok(())
}

#[test]
#[ignore = "needs an adapter"]
fn counts_each_byte() {
    let mut frame = Vec::with_capacity(1000);
    zstd_safe::compress(&mut frame, &b"abb".repeat(100_001), 3).unwrap();
    let counts = histogram(&frame).unwrap();
    assert_eq!((counts[97], counts[98], counts.iter().sum()), (100_001, 200_002, 300_003));
}
