//! Decodes a frame on the GPU and counts its bytes in a further compute pass, all in one submission.
//! The content never reaches the host: only the 256 counts come back.
//!
//! `cargo run -p kernpress-gpu --example histogram FILE.zst`

use kernpress_gpu::{Decoder, Options, Output, wgpu};
use wgpu::BufferUsages as Usages;
use wgpu::util::DeviceExt;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SHADER: &str = "
@group(0) @binding(0) var<storage, read> content: array<u32>;
@group(0) @binding(1) var<uniform> len: u32;
@group(0) @binding(2) var<storage, read_write> counts: array<atomic<u32>, 256>;

const LANES: u32 = 256u;

@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    for (var at = id.x; at < len; at += workgroups.x * LANES) {
        let byte = extractBits(content[at / 4u], at % 4u * 8u, 8u);
        atomicAdd(&counts[byte], 1u);
    }
}";
const WORKGROUPS: u32 = 1024;
const COUNTS_BYTES: usize = 256 * size_of::<u32>();

fn histogram(frame: &[u8]) -> Result<Vec<u32>> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;

    let mut decoder = Decoder::new(&device, &queue, &Options::default())?;
    let batch = decoder.upload(&[frame], None)?;
    if batch.wants_measuring() {
        decoder.measure(&batch)?;
    }
    let mut encoder = device.create_command_encoder(&Default::default());
    let recorded = decoder.record(&mut encoder, &batch);
    let content = recorded.frames[0].as_ref().map_err(Clone::clone)?;
    if content.len > device.limits().max_storage_buffer_binding_size {
        return Err("this example binds all of the content at once, and it is too large for that".into());
    }
    let counts = count_bytes(&device, &mut encoder, content);
    let staging = buffer(&device, &[0; COUNTS_BYTES], Usages::MAP_READ | Usages::COPY_DST);
    encoder.copy_buffer_to_buffer(&counts, 0, &staging, 0, counts.size());
    queue.submit([encoder.finish()]);

    // The counts mean nothing if the device found the frame corrupt.
    decoder.finish(recorded)?.frames.remove(0)?;
    read_counts(&device, &staging)
}

/// Records a pass over the decoded content, and returns the buffer that it counts in.
fn count_bytes(device: &wgpu::Device, encoder: &mut wgpu::CommandEncoder, content: &Output) -> wgpu::Buffer {
    let source = wgpu::ShaderSource::Wgsl(SHADER.into());
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });

    // Other outputs may share the buffer, so only this one's words are bound.
    let decoded = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
        buffer: &content.buffer,
        offset: content.offset,
        size: wgpu::BufferSize::new(content.len.next_multiple_of(4)),
    });
    let len = buffer(device, &(content.len as u32).to_le_bytes(), Usages::UNIFORM);
    let counts = buffer(device, &[0; COUNTS_BYTES], Usages::STORAGE | Usages::COPY_SRC);
    let bind_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[
            wgpu::BindGroupEntry { binding: 0, resource: decoded },
            wgpu::BindGroupEntry { binding: 1, resource: len.as_entire_binding() },
            wgpu::BindGroupEntry { binding: 2, resource: counts.as_entire_binding() },
        ],
    });

    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &bind_group, &[]);
    pass.dispatch_workgroups(WORKGROUPS, 1, 1);
    counts
}

fn read_counts(device: &wgpu::Device, staging: &wgpu::Buffer) -> Result<Vec<u32>> {
    // If the mapping fails, so does `get_mapped_range`.
    staging.map_async(wgpu::MapMode::Read, .., |_| {});
    device.poll(wgpu::PollType::wait_indefinitely())?;
    let bytes = staging.get_mapped_range(..)?;
    let (words, _) = bytes.as_chunks();
    Ok(words.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

fn buffer(device: &wgpu::Device, contents: &[u8], usage: Usages) -> wgpu::Buffer {
    device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
}

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).ok_or("usage: histogram FILE.zst")?;
    let counts = histogram(&std::fs::read(path)?)?;
    for (byte, count) in counts.into_iter().enumerate() {
        if count > 0 {
            println!("{byte:#04x} {count}");
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs an adapter"]
fn counts_each_byte() {
    let mut frame = Vec::with_capacity(1000);
    zstd_safe::compress(&mut frame, &b"abb".repeat(100_001), 3).unwrap();
    let mut expected = [0; 256];
    expected[usize::from(b'a')] = 100_001;
    expected[usize::from(b'b')] = 200_002;
    assert_eq!(histogram(&frame).unwrap(), expected);
}
