// Fills the cells of a slab, one segment in each workgroup. Afterward each cell is KNOWN, or points before
// its segment. The host defines SEGMENT_BYTES.

// A cell for each byte of output, from `view.cells_start` on.
@group(0) @binding(7) var<storage, read_write> cells: array<atomic<u32>>;

fn load_written(position: u32) -> u32 {
    return atomicLoad(&cells[position - view.cells_start]);
}

fn cell_of_written(cell: u32, position: u32) -> u32 {
    return cell;
}

fn write_cells(position: u32, four: vec4<u32>) {
    let index = position - view.cells_start;
    atomicStore(&cells[index], four.x);
    atomicStore(&cells[index + 1u], four.y);
    atomicStore(&cells[index + 2u], four.z);
    atomicStore(&cells[index + 3u], four.w);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    var segment = view.task;
    segment.start += workgroup.x * SEGMENT_BYTES;
    segment.end = min(segment.end, segment.start + SEGMENT_BYTES);
    segment = narrowed(segment);
    execute(segment, segment.start, lane);
}
