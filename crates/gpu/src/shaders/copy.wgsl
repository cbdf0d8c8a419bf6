// Executes one small input in each workgroup, straight into the output.

// The part of the output from `view.bound_start` on.
@group(0) @binding(7) var<storage, read_write> output: array<atomic<u32>>;
@group(0) @binding(8) var<storage, read> tasks: array<Task>;

fn load_written(position: u32) -> u32 {
    return atomicLoad(&output[(position - view.bound_start) / 4u]);
}

fn cell_of_written(word: u32, position: u32) -> u32 {
    return KNOWN | byte_of(word, position);
}

fn write_cells(position: u32, four: vec4<u32>) {
    atomicStore(&output[(position - view.bound_start) / 4u], join_bytes(four));
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    execute(narrowed(tasks[workgroup.x]), 0u, lane);
}
