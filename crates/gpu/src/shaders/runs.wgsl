// Loads runs into workgroup memory, and says where each of their bytes comes from.
//
// A run is a sequence with its place in the output. The literals after a block's last sequence are one
// more, whose match is empty. A wave's runs are numbered through all of its pieces, so a lane can load
// any one by itself, and small blocks cost no more than large ones.

@group(0) @binding(3) var<storage, read> input: array<u32>;
@group(0) @binding(4) var<storage, read> literals: array<u32>;
@group(0) @binding(5) var<storage, read> sequences: array<Sequence>;
@group(0) @binding(6) var<storage, read> dictionary: array<u32>;

// The fields of a run. It is a vector so that one load gets them all.
const RUN_START: u32 = 0u;
const RUN_MATCH_START: u32 = 1u;
const RUN_OFFSET: u32 = 2u;
// What to add to the position of one of its literals to get that literal's address.
const RUN_LITERALS: u32 = 3u;

// A literal's address has the mode of its Literals in the top two bits. The rest is a position in the input or
// in the literals buffer, each of which has at most 1 GiB. Or it is the repeated byte, above a count to ignore.
const MODE_SHIFT: u32 = 30u;
const POSITION_MASK: u32 = (1u << MODE_SHIFT) - 1u;
const REPEATED_BYTE_SHIFT: u32 = 20u;

var<workgroup> runs: array<vec4<u32>, LANES>;
var<workgroup> run_ends: array<u32, LANES>;
// Where each run's frame starts.
var<workgroup> run_frames: array<u32, LANES>;

// The piece of the last run that this lane loaded. The next one mostly lies in it too.
var<private> piece_index: u32;
var<private> piece: Piece;

fn enter_piece(index: u32) {
    piece_index = index;
    piece = pieces[index];
}

fn first_run_of(index: u32) -> u32 {
    return pieces[index].sequence_at + index;
}

// The first run that ends after `position`, or an empty one just before that.
fn find_run(task: Task, position: u32) -> u32 {
    var low = task.first_piece;
    var high = task.piece_end;
    while low + 1u < high {
        let middle = (low + high) / 2u;
        if pieces[middle].at <= position {
            low = middle;
        } else {
            high = middle;
        }
    }
    let found = pieces[low];
    // The sequences of a piece that failed mean nothing, and are all passed.
    var passed = select(0u, found.sequence_count, found.size == 0u);
    var limit = found.sequence_count;
    while passed < limit {
        let middle = (passed + limit) / 2u;
        if found.at + sequences[found.sequence_at + middle].end <= position {
            passed = middle + 1u;
        } else {
            limit = middle;
        }
    }
    return first_run_of(low) + passed;
}

// Enters the piece that holds run `number`, or else the task's last. No lane goes back.
fn seek_piece(task: Task, number: u32) {
    if number - piece_index - piece.sequence_at <= piece.sequence_count {
        return;
    }
    var low = piece_index;
    var high = task.piece_end;
    while low + 1u < high {
        let middle = (low + high) / 2u;
        if first_run_of(middle) <= number {
            low = middle;
        } else {
            high = middle;
        }
    }
    enter_piece(low);
}

// The address of a block's first literal.
fn address_of(place: Literals) -> u32 {
    return (place.mode << MODE_SHIFT) | select(place.at, place.at << REPEATED_BYTE_SHIFT, place.mode == LITERALS_RLE);
}

// Loads the LANES runs from `first_run` on, and returns where the last of them ends.
fn load_runs(task: Task, first_run: u32, lane: u32) -> u32 {
    seek_piece(task, first_run + lane);
    let index = first_run + lane - piece_index - piece.sequence_at;
    var current = Sequence(piece.size, piece.literals.len, 1u);
    // These make the run empty, as it is in a piece that failed, and past the task's last piece.
    var start = current.end;
    var first_literal = current.literals_end;
    if piece.size > 0u && index <= piece.sequence_count {
        start = 0u;
        first_literal = 0u;
        if index > 0u {
            start = sequences[piece.sequence_at + index - 1u].end;
            first_literal = sequences[piece.sequence_at + index - 1u].literals_end;
        }
        if index < piece.sequence_count {
            current = sequences[piece.sequence_at + index];
        }
    }
    start += piece.at;
    let match_start = start + current.literals_end - first_literal;
    runs[lane] = vec4(start, match_start, current.offset, address_of(piece.literals) + first_literal - start);
    run_frames[lane] = piece.frame_at;
    run_ends[lane] = piece.at + current.end;
    return workgroupUniformLoad(&run_ends[LANES - 1u]);
}

// For four positions in a row, the first loaded run that ends after each.
fn runs_at(positions: vec4<u32>) -> vec4<u32> {
    var first = 0u;
    for (var step = LANES / 2u; step > 0u; step /= 2u) {
        first = select(first, first + step, run_ends[first + step - 1u] <= positions.x);
    }
    // Few runs end inside a word, so the others walk on from there.
    var found = vec4(first);
    for (var run = first; run < LANES - 1u && run_ends[run] <= positions.w; run++) {
        found += vec4<u32>(vec4(run_ends[run]) <= positions);
    }
    return found;
}

// The literals at those of four addresses that are wanted, and zeros for the rest.
fn load_literals(addresses: vec4<u32>, wanted: vec4<bool>) -> vec4<u32> {
    let modes = addresses >> vec4(MODE_SHIFT);
    // A load that is not wanted reads the first word, which costs less than a branch.
    let at = select(vec4(0u), addresses & vec4(POSITION_MASK), wanted);
    let index = at / 4u;
    let is_coded = modes == vec4(LITERALS_CODED);
    let coded = select(vec4(0u), index, is_coded);
    var bytes = bytes_of(vec4(literals[coded.x], literals[coded.y], literals[coded.z], literals[coded.w]), at);
    if any(wanted & !is_coded) {
        let is_raw = modes == vec4(LITERALS_RAW);
        let raw = select(vec4(0u), index, is_raw);
        bytes = select(at >> vec4(REPEATED_BYTE_SHIFT), bytes, is_coded);
        bytes = select(bytes, bytes_of(vec4(input[raw.x], input[raw.y], input[raw.z], input[raw.w]), at), is_raw);
    }
    return select(vec4(0u), bytes, wanted);
}

// `index % offset`, for an index within a block. No GPU divides integers in one step. The half keeps the
// quotient 2^-18 of itself away from a whole number, and WGSL's division errs by less than 2^-21.
fn fold(index: vec4<u32>, offset: vec4<u32>) -> vec4<u32> {
    return index - offset * vec4<u32>((vec4<f32>(index) + 0.5) / vec4<f32>(offset));
}

// The cells of four positions in a row, as their runs give them. From `end` on, and in the gap between two
// outputs, they are zeros.
fn cells_in_runs(positions: vec4<u32>, end: u32) -> vec4<u32> {
    let found = runs_at(min(positions, vec4(end - 1u)));
    let four = array(runs[found.x], runs[found.y], runs[found.z], runs[found.w]);
    let start = field_of(four, RUN_START);
    let match_start = field_of(four, RUN_MATCH_START);
    let offset = field_of(four, RUN_OFFSET);
    let in_run = (positions >= start) & (positions < vec4(end));
    let in_match = in_run & (positions >= match_start);
    let known = KNOWN4 | load_literals(positions + field_of(four, RUN_LITERALS), in_run & !in_match);

    // A match that overlaps itself repeats its first `offset` bytes, so it needs no chain of copies.
    var copies = positions;
    if any(in_match & (positions - match_start >= offset)) {
        copies = match_start + fold(positions - match_start, offset);
    }
    var sources = copies - offset;

    // The dictionary's content counts as lying just before the frame (section 5).
    if view.dictionary_len > 0u {
        let frames = vec4(run_frames[found.x], run_frames[found.y], run_frames[found.z], run_frames[found.w]);
        let in_frame = copies - frames;
        let in_dictionary = in_match & (in_frame < offset);
        let at = select(vec4(0u), view.dictionary_len + in_frame - offset, in_dictionary);
        let index = at / 4u;
        let words = vec4(dictionary[index.x], dictionary[index.y], dictionary[index.z], dictionary[index.w]);
        sources = select(sources, KNOWN4 | bytes_of(words, at), in_dictionary);
    }
    return select(known, sources, in_match);
}

fn field_of(four: array<vec4<u32>, 4>, field: u32) -> vec4<u32> {
    return vec4(four[0][field], four[1][field], four[2][field], four[3][field]);
}
