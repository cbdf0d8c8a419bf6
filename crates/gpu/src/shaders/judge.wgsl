// Decides which inputs are sound, and gives their blocks a place in the output, so that the host need not look.

struct Span {
    owner: u32,
    first_block: u32,
    first_ordinal: u32,
    last_block: u32,
    max_block: u32,
    max_offset: u32,
    room_start: u32,
    frame_at: u32,
    frame_size: u32,
}

const UNKNOWN_SIZE: u32 = 0xffffffffu;
const LANES: u32 = 64u;

@group(0) @binding(0) var<storage, read> blocks: array<Block>;
@group(0) @binding(1) var<storage, read> spans: array<Span>;
@group(0) @binding(2) var<storage, read_write> outcomes: array<Outcome>;
@group(0) @binding(3) var<storage, read_write> literals_outcomes: array<LiteralsOutcome>;
@group(0) @binding(4) var<storage, read_write> verdicts: Verdicts;
@group(0) @binding(5) var<storage, read_write> pieces: array<Piece>;

// Where block `index` starts in its frame.
fn start_in_frame(index: u32) -> u32 {
    // Block 0 has none before it, but its `initial` is absolute, so it may read any.
    let previous = max(index, 1u) - 1u;
    return compose(outcomes[previous].carry, blocks[index].initial).position & LARGEST;
}

// The cause that the lowest of some FAULT bits stands for.
fn cause_of_faults(faults: u32) -> u32 {
    return firstTrailingBit(faults) + 1u;
}

// The first thing that went wrong in the first stage, or SOUND. A kernel that follows an unfinished one
// works on stale scratch, so its faults count only once the earlier kernels are known to be complete.
fn first_stage_failure(index: u32) -> u32 {
    let block = blocks[index];
    let outcome = &outcomes[index];
    let faults = atomicLoad(&(*outcome).faults) | atomicLoad(&literals_outcomes[index].faults);
    if (faults & FAULT_NO_TABLE) != 0u {
        return TABLES_STOPPED;
    }
    // These faults end their kernel early, so they come before its count.
    if (faults & ~FAULT_OFFSET) != 0u {
        return cause_of_faults(faults);
    }
    let coded_literals = select(0u, block.literals.len, block.literals.mode == LITERALS_CODED);
    if atomicLoad(&literals_outcomes[index].done) != coded_literals {
        return LITERALS_STOPPED;
    }
    if (*outcome).sequences_done != block.sequence_count + 1u {
        return SEQUENCES_STOPPED;
    }
    if (*outcome).carry.position != (ABSOLUTE | min(start_in_frame(index) + (*outcome).size, LARGEST)) {
        return SCAN_STOPPED;
    }
    if atomicLoad(&(*outcome).offsets_done) != block.sequence_count {
        return RESOLVE_STOPPED;
    }
    return select(SOUND, cause_of_faults(faults), faults != 0u);
}

fn cause_of_failure(index: u32, span: Span) -> u32 {
    // Until the first stage is sound, the sizes and offsets say nothing about the frame.
    let earlier = first_stage_failure(index);
    if earlier != SOUND {
        return earlier;
    }
    let outcome = &outcomes[index];
    if (*outcome).size > span.max_block {
        return BLOCK_TOO_LARGE;
    }
    if atomicLoad(&(*outcome).reach) > span.max_offset {
        return PAST_THE_WINDOW;
    }
    let end = (*outcome).carry.position & LARGEST;
    let ends_short = index == span.last_block && end < span.frame_size;
    if span.frame_size != UNKNOWN_SIZE && (end > span.frame_size || ends_short) {
        return WRONG_SIZE;
    }
    return SOUND;
}

fn judge_block(index: u32) {
    let span = spans[blocks[index].span];
    let cause = cause_of_failure(index, span);
    if cause != SOUND {
        let ordinal = span.first_ordinal + index - span.first_block;
        atomicMax(&verdicts.inputs[span.owner], make_status(ordinal, cause));
    }
}

fn place_block(index: u32) {
    let block = blocks[index];
    let span = spans[block.span];
    var piece = Piece(span.room_start, 0u, span.frame_at, block.sequence_at, block.sequence_count, block.literals);
    if atomicLoad(&verdicts.inputs[span.owner]) == SOUND {
        piece.at = span.frame_at + start_in_frame(index);
        piece.size = outcomes[index].size;
    }
    pieces[index] = piece;
}

@compute @workgroup_size(LANES)
fn judge(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    if id.x < arrayLength(&blocks) {
        judge_block(id.x);
    }
    finish_workgroup(lane);
}

// It follows `judge`, as one bad block makes every piece of its input empty. So the pieces are always in
// order, and each lies in the room of its own input.
@compute @workgroup_size(LANES)
fn place(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    if id.x < arrayLength(&blocks) {
        place_block(id.x);
    }
    finish_workgroup(lane);
}
