// Makes every offset concrete: `scan` finds each block's carry, and `resolve` applies it.

@group(0) @binding(0) var<storage, read> blocks: array<Block>;
@group(0) @binding(1) var<storage, read_write> outcomes: array<Outcome>;
@group(0) @binding(2) var<storage, read_write> sequences: array<Sequence>;
@group(0) @binding(3) var<uniform> dictionary_len: u32;

const LANES: u32 = 128u;

// The carry after block `index`, given the one before it.
fn pass_block(carry: Carry, index: u32) -> Carry {
    let incoming = compose(carry, blocks[index].initial);
    return compose(incoming, outcomes[index].carry);
}

// The effect of each lane's blocks.
var<workgroup> effects: array<Carry, LANES>;

// Replaces each block's own effect by the absolute carry after it. It is one workgroup, because WGSL
// gives no safe way to wait for another.
@compute @workgroup_size(LANES)
fn scan(@builtin(local_invocation_index) lane: u32) {
    let block_count = arrayLength(&blocks);
    let blocks_per_lane = (block_count + LANES - 1u) / LANES;
    let start = lane * blocks_per_lane;
    let end = min(block_count, start + blocks_per_lane);

    var effect = UNCHANGED;
    for (var index = start; index < end; index++) {
        effect = pass_block(effect, index);
    }
    effects[lane] = effect;
    workgroupBarrier();

    // The first block of a wave starts from an absolute carry, so everything after it is absolute.
    var carry = UNCHANGED;
    for (var earlier = 0u; earlier < lane; earlier++) {
        carry = compose(carry, effects[earlier]);
    }
    for (var index = start; index < end; index++) {
        carry = pass_block(carry, index);
        outcomes[index].carry = carry;
    }
}

// Where the match of a block's sequence `index` starts in the block's output.
fn match_start(block: Block, index: u32) -> u32 {
    let at = block.sequence_at + index;
    var start = sequences[at].literals_end;
    if index > 0u {
        let earlier_match_bytes = sequences[at - 1u].end - sequences[at - 1u].literals_end;
        start += earlier_match_bytes;
    }
    return start;
}

// Resolves one block in each workgroup, and checks that no match starts before the frame and its
// dictionary (section 3.1.1.4). `judge` checks the window, against `reach`.
@compute @workgroup_size(LANES)
fn resolve(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let block = blocks[workgroup.x];
    if lane >= block.sequence_count {
        return;
    }
    // Block 0 has none before it, but its `initial` is absolute, so it may read any.
    let previous = max(workgroup.x, 1u) - 1u;
    let incoming = compose(outcomes[previous].carry, block.initial);
    let history_len = dictionary_len + (incoming.position & LARGEST);

    var done = 0u;
    var reach = 0u;
    var valid = true;
    for (var index = lane; index < block.sequence_count; index += LANES) {
        let at = block.sequence_at + index;
        let max_offset = history_len + match_start(block, index);
        let offset = substitute(sequences[at].offset, incoming.repeats);
        sequences[at].offset = offset;
        valid = valid && offset != 0u && offset <= max_offset;
        reach = max(reach, offset);
        done += 1u;
    }
    atomicAdd(&outcomes[workgroup.x].offsets_done, done);
    atomicMax(&outcomes[workgroup.x].reach, reach);
    if !valid {
        atomicOr(&outcomes[workgroup.x].faults, FAULT_OFFSET);
    }
}
