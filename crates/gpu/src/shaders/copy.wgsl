// Executes one small input in each workgroup, straight into the output.

@group(0) @binding(7) var<storage, read_write> output: array<atomic<u32>>;
@group(0) @binding(8) var<storage, read> tasks: array<Task>;

fn load_written(positions: vec4<u32>, wanted: vec4<bool>) -> vec4<u32> {
    return load_output(positions, wanted);
}

fn write_cells(position: u32, four: vec4<u32>) {
    store_output(position, four);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    execute(narrowed(tasks[workgroup.x]), 0u, lane);
}
