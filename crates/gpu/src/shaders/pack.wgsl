// Fetches the bytes that come from before the slab, and packs four cells into each output word.

@group(0) @binding(2) var<storage, read_write> cells: array<vec4<u32>>;
// The part of the output from `slab.bound_start` to `slab.bound_end`.
@group(0) @binding(3) var<storage, read_write> output: array<atomic<u32>>;

fn fetched(cell: u32) -> u32 {
    if cell < slab.bound_start || cell >= min(slab.bound_end, slab.start) {
        return cell;
    }
    return KNOWN | byte_of(atomicLoad(&output[(cell - slab.bound_start) / 4u]), cell);
}

fn fetched_word(index: u32) -> vec4<u32> {
    let four = cells[index];
    return vec4(fetched(four.x), fetched(four.y), fetched(four.z), fetched(four.w));
}

fn word_index(id: u32, lane: u32, step: u32) -> u32 {
    return (id - lane) * (CELLS_PER_LANE / 4u) + step * LANES + lane;
}

// For history that is too far back to share one binding with the slab.
@compute @workgroup_size(LANES)
fn fetch(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    for (var step = 0u; step < CELLS_PER_LANE / 4u; step++) {
        let index = word_index(id.x, lane, step);
        cells[index] = fetched_word(index);
    }
}

// Counts the bytes that are known, which also tells whether `jump` and `fetch` finished.
@compute @workgroup_size(LANES)
fn pack(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    var known = 0u;
    for (var step = 0u; step < CELLS_PER_LANE / 4u; step++) {
        let index = word_index(id.x, lane, step);
        let position = slab_base() + index * 4u;
        let four = fetched_word(index);
        known += dot(four >> vec4(31u), vec4(1u));
        if position < slab.end {
            let word = dot(four & vec4(255u), vec4(1u, 0x100u, 0x10000u, 0x1000000u));
            atomicStore(&output[(position - slab.bound_start) / 4u], word);
        }
    }
    let total = group_sum(lane, known);
    if lane == 0u {
        atomicAdd(&slab.packed, total);
    }
}
