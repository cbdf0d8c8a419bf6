// Turns a slab's cells into output, a step at a time. What lies before a step is final.

// Four cells for each word of output, from `view.cells_start` on.
@group(0) @binding(3) var<storage, read_write> cells: array<vec4<u32>>;
// The part of the output from `view.bound_start` to `view.bound_end`. It is atomic because a wave's
// first word may hold final bytes, which some lanes read while another writes that word.
@group(0) @binding(4) var<storage, read_write> output: array<atomic<u32>>;

fn load_output(position: u32, is_bound: bool) -> u32 {
    if is_bound {
        return atomicLoad(&output[(position - view.bound_start) / 4u]);
    }
    return 0u;
}

// Makes each cell KNOWN that points at a bound byte. All four loads start before any is used.
fn fetch_cells(four: vec4<u32>) -> vec4<u32> {
    let bound = (four >= vec4(view.bound_start)) & (four < vec4(view.bound_end));
    let words = vec4(
        load_output(four.x, bound.x),
        load_output(four.y, bound.y),
        load_output(four.z, bound.z),
        load_output(four.w, bound.w),
    );
    let bytes = (words >> (four % 4u * 8u)) & vec4(0xffu);
    return select(four, vec4(KNOWN) | bytes, bound);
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
    let index = (position - view.cells_start) / 4u;
    let four = cells[index];
    let fetched = fetch_cells(four);
    if any(fetched != four) {
        cells[index] = fetched;
    }
}

fn hop(cell: u32, step_start: u32) -> u32 {
    if cell < step_start || cell >= KNOWN {
        return cell;
    }
    return cells[(cell - view.cells_start) / 4u][cell % 4u];
}

// Follows each cell out of the step, reads the byte there, and writes the output.
fn pack_word(position: u32) {
    let step = narrowed(view.task);
    if !has_word(step, position) {
        return;
    }
    // Each hop leads to an earlier segment, and a step has few. Counting them shows that the loop ends,
    // even on cells that `expand` did not reach.
    let most_hops = (view.task.end - view.task.start) / SEGMENT_BYTES + 1u;
    var four = cells[(position - view.cells_start) / 4u];
    for (var hops = 0u; hops < most_hops && any(point_from(four, step.start)); hops++) {
        four = vec4(hop(four.x, step.start), hop(four.y, step.start), hop(four.z, step.start), hop(four.w, step.start));
    }
    let bytes = fetch_cells(four);
    if any(point_from(four, step.start)) || any(bytes < vec4(KNOWN)) {
        atomicStore(&verdicts.stopped_early, 1u);
    }
    atomicStore(&output[(position - view.bound_start) / 4u], join_bytes(bytes));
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
