//! Runs an embedded SPIR-V shader on the first Vulkan device, and checks the numbers.

use std::error::Error;
use wgpu::BufferUsages as Usages;

fn main() -> Result<(), Box<dyn Error>> {
    let archive = kernpress_loader::include_archive!("shaders")?;
    let spirv = archive.reader().read(&archive.find("square.spv")?)?;
    if run(&spirv)? != Vec::from_iter((0..64).map(|index| index * index)) {
        return Err("the shader's numbers are wrong".into());
    }
    println!("all 64 squares are right");
    Ok(())
}

fn run(spirv: &[u8]) -> Result<Vec<u32>, Box<dyn Error>> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let wanted = wgpu::DeviceDescriptor {
        required_features: wgpu::Features::PASSTHROUGH_SHADERS,
        ..Default::default()
    };
    let (device, queue) = pollster::block_on(adapter.request_device(&wanted))?;
    let module = wgpu::ShaderModuleDescriptorPassthrough {
        spirv: Some(wgpu::util::make_spirv_raw(spirv)),
        entry_points: vec![wgpu::PassthroughShaderEntryPoint {
            name: "main".into(),
            workgroup_size: (64, 1, 1),
        }]
        .into(),
        ..Default::default()
    };
    #[allow(unsafe_code)]
    // SAFETY: the shader is our own, and it writes only the 64 words that are bound below.
    let module = unsafe { device.create_shader_module_passthrough(module) };

    let buffer = |usage| {
        device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 256,
            usage,
            mapped_at_creation: false,
        })
    };
    let (values, staging) =
        (buffer(Usages::STORAGE | Usages::COPY_SRC), buffer(Usages::MAP_READ | Usages::COPY_DST));
    let storage = wgpu::BufferBindingType::Storage { read_only: false };
    let ty = wgpu::BindingType::Buffer { ty: storage, has_dynamic_offset: false, min_binding_size: None };
    let entries = &[wgpu::BindGroupLayoutEntry {
        binding: 0,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty,
        count: None,
    }];
    let layout = &device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
    let layouts =
        wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(layout)], ..Default::default() };
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: Some(&device.create_pipeline_layout(&layouts)),
        module: &module,
        entry_point: Some("main"),
        compilation_options: Default::default(),
        cache: None,
    });
    let entries = &[wgpu::BindGroupEntry { binding: 0, resource: values.as_entire_binding() }];

    let mut encoder = device.create_command_encoder(&Default::default());
    {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_bind_group(
            0,
            &device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries }),
            &[],
        );
        pass.set_pipeline(&pipeline);
        pass.dispatch_workgroups(1, 1, 1);
    }
    encoder.copy_buffer_to_buffer(&values, 0, &staging, 0, 256);
    encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., drop);
    queue.submit([encoder.finish()]);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    Ok(staging.get_mapped_range(..)?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

#[test]
#[ignore = "needs an adapter"]
fn the_embedded_shader_computes_squares() {
    main().unwrap();
}
