// Fills the cells of a slab, one segment in each workgroup. Afterward each cell is KNOWN, or points before
// its segment. The host defines SEGMENT_BYTES.

@group(0) @binding(7) var<storage, read_write> cells: array<atomic<u32>>;

fn load_written(positions: vec4<u32>, wanted: vec4<bool>) -> vec4<u32> {
    return load_cells(positions, wanted);
}

fn write_cells(position: u32, four: vec4<u32>) {
    store_cells(position, four);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    var segment = view.task;
    segment.start += workgroup.x * SEGMENT_BYTES;
    segment.end = min(segment.end, segment.start + SEGMENT_BYTES);
    segment = narrowed(segment);
    execute(segment, segment.start, lane);
}
