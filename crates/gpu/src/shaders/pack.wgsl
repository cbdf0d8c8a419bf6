// Turns a slab's cells into output, a step at a time. What lies before a step is final.

@group(0) @binding(3) var<storage, read_write> cells: array<atomic<u32>>;
// It is atomic because a wave's first word may hold final bytes, which some lanes read while another writes that word.
@group(0) @binding(4) var<storage, read_write> output: array<atomic<u32>>;

// Makes each cell KNOWN that points at a bound byte.
fn fetch_cells(four: vec4<u32>) -> vec4<u32> {
    let is_bound = (four >= vec4(view.bound_start)) & (four < vec4(view.bound_end));
    return select(four, load_output(four, is_bound), is_bound);
}

fn cells_of_word(position: u32) -> vec4<u32> {
    return load_cells(position + vec4(0u, 1u, 2u, 3u), vec4(true));
}

// Whether the word at `position` has a byte of the task.
fn has_word(task: Task, position: u32) -> bool {
    return max(position, task.start) < min(position + 4u, task.end);
}

// Reads history that is too far back to share one binding with the slab, and leaves it in the cells.
fn fetch_word(position: u32) {
    if !has_word(narrowed(view.task), position) {
        return;
    }
    let four = cells_of_word(position);
    let fetched = fetch_cells(four);
    if any(fetched != four) {
        store_cells(position, fetched);
    }
}

// Follows each cell out of the step, reads the byte there, and writes the output.
fn pack_word(position: u32) {
    let step = narrowed(view.task);
    if !has_word(step, position) {
        return;
    }
    // Each hop leads to an earlier segment. Counting them shows that the loop ends, even on cells that `expand`
    // did not reach.
    let most_hops = (view.task.end - view.task.start) / SEGMENT_BYTES + 1u;
    var four = cells_of_word(position);
    for (var hops = 0u; hops < most_hops && any(point_from(four, step.start)); hops++) {
        let inside = point_from(four, step.start);
        four = select(four, load_cells(four, inside), inside);
    }
    let bytes = fetch_cells(four);
    if any(point_from(four, step.start)) || any(bytes < KNOWN4) {
        atomicStore(&verdicts.stopped_early, 1u);
    }
    store_output(position, bytes);
}

@compute @workgroup_size(LANES)
fn fetch(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    fetch_word(view.task.start + 4u * id.x);
    finish_workgroup(lane);
}

@compute @workgroup_size(LANES)
fn pack(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    pack_word(view.task.start + 4u * id.x);
    finish_workgroup(lane);
}
