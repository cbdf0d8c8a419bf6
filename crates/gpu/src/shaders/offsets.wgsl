// Carries repeat offsets and positions from block to block, then makes every offset concrete.

@group(0) @binding(1) var<storage, read> blocks: array<Block>;
@group(0) @binding(2) var<storage, read_write> outcomes: array<Outcome>;
@group(0) @binding(3) var<storage, read_write> sequences: array<Sequence>;
@group(0) @binding(4) var<uniform> dictionary_len: u32;

const LANES: u32 = 128u;

// The state after `before` and then `after`. An absolute state has nothing symbolic left in it.
fn compose(before: vec4<u32>, after: vec4<u32>) -> vec4<u32> {
    if after.w >= ABSOLUTE {
        return after;
    }
    let position = min((before.w & LARGEST) + after.w, LARGEST) | (before.w & ABSOLUTE);
    return vec4(substitute(after.x, before), substitute(after.y, before), substitute(after.z, before), position);
}

fn pass_block(state: vec4<u32>, index: u32) -> vec4<u32> {
    return compose(compose(state, blocks[index].initial), outcomes[index].state);
}

var<workgroup> totals: array<vec4<u32>, LANES>;

// One workgroup. Each lane sums a run of blocks, the sums are scanned, and the runs are walked again.
@compute @workgroup_size(LANES)
fn scan(@builtin(local_invocation_index) lane: u32) {
    let count = arrayLength(&blocks);
    let run = (count + LANES - 1u) / LANES;
    let end = min(count, (lane + 1u) * run);
    var state = UNCHANGED;
    for (var index = lane * run; index < end; index++) {
        state = pass_block(state, index);
    }
    totals[lane] = state;
    workgroupBarrier();
    state = UNCHANGED;
    for (var earlier = 0u; earlier < lane; earlier++) {
        state = compose(state, totals[earlier]);
    }
    for (var index = lane * run; index < end; index++) {
        state = pass_block(state, index);
        outcomes[index].state = state;
    }
}

// One workgroup for each block.
@compute @workgroup_size(LANES)
fn resolve(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let block = blocks[group.x];
    if lane >= block.sequence_count {
        return;
    }
    let incoming = compose(outcomes[max(group.x, 1u) - 1u].state, block.initial);
    var done = 0u;
    var reach = 0u;
    var valid = true;
    for (var index = lane; index < block.sequence_count; index += LANES) {
        let at = block.sequence_at + index;
        var start = sequences[at].literals;
        if index > 0u {
            start += sequences[at - 1u].end - sequences[at - 1u].literals;
        }
        let offset = substitute(sequences[at].offset, incoming);
        sequences[at].offset = offset;
        valid = valid && offset != 0u && offset <= (incoming.w & LARGEST) + start + dictionary_len;
        reach = max(reach, offset);
        done += 1u;
    }
    atomicAdd(&outcomes[group.x].offsets_done, done);
    atomicMax(&outcomes[group.x].reach, reach);
    if !valid {
        atomicOr(&outcomes[group.x].faults, FAULT_OFFSET);
    }
}
