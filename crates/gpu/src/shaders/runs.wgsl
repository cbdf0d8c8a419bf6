// Loads runs into workgroup memory, and says where each of their bytes comes from.
//
// A run is a sequence with its place in the output. The literals after a block's last sequence are one
// more, whose match is empty. A wave's runs are numbered through all of its pieces, so a lane can load
// any one by itself, and small blocks cost no more than large ones.

@group(0) @binding(3) var<storage, read> input: array<u32>;
@group(0) @binding(4) var<storage, read> literals: array<u32>;
@group(0) @binding(5) var<storage, read> sequences: array<Sequence>;
@group(0) @binding(6) var<storage, read> dictionary: array<u32>;

struct Run {
    start: u32,
    match_start: u32,
    offset: u32,
    frame_at: u32,
    // The index of its first literal among the block's, and where those are.
    first_literal: u32,
    literals: Literals,
}

var<workgroup> runs: array<Run, LANES>;
var<workgroup> run_ends: array<u32, LANES>;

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
    runs[lane] = Run(start, match_start, current.offset, piece.frame_at, first_literal, piece.literals);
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

// Where a byte comes from. The first three kinds are the modes of Literals.
struct Source {
    kind: u32,
    // A position in that buffer, or the byte itself.
    at: u32,
}

const FROM_INPUT: u32 = LITERALS_RAW;
const FROM_NOWHERE: u32 = LITERALS_RLE;
const FROM_LITERALS: u32 = LITERALS_CODED;
const FROM_DICTIONARY: u32 = 3u;
const FROM_OUTPUT: u32 = 4u;

// What fills the gap between two outputs, and the last word of one.
const PADDING = Source(FROM_NOWHERE, 0u);

// Neighbouring lanes differ in every choice here, so a branch would save them nothing.
fn choose(otherwise: Source, chosen: Source, condition: bool) -> Source {
    return Source(select(otherwise.kind, chosen.kind, condition), select(otherwise.at, chosen.at, condition));
}

fn literal_source(place: Literals, index: u32) -> Source {
    // The stream is index / per_stream, found with no division. Its output is padded to a word. Raw
    // literals have a `per_stream` of 0, and so no padding.
    let len = place.per_stream;
    let stream = u32(index >= len) + u32(index >= 2u * len) + u32(index >= 3u * len);
    let distance = index + stream * ((0u - len) % 4u);
    return Source(place.mode, place.at + select(distance, 0u, place.mode == LITERALS_RLE));
}

// `index % offset`, for an index within a block. No GPU divides integers in one step. The half keeps the
// quotient 2^-18 of itself away from a whole number, and WGSL's division errs by less than 2^-21.
fn fold(index: u32, offset: u32) -> u32 {
    return index - offset * u32((f32(index) + 0.5) / f32(offset));
}

fn match_source(run: Run, index: u32) -> Source {
    // A match that overlaps itself repeats its first `offset` bytes, so it needs no chain of copies.
    let position = run.match_start + fold(index, run.offset);
    let in_frame = position - run.frame_at;
    // The dictionary's content counts as lying just before the frame (section 5).
    let in_dictionary = Source(FROM_DICTIONARY, view.dictionary_len + in_frame - run.offset);
    return choose(in_dictionary, Source(FROM_OUTPUT, position - run.offset), in_frame >= run.offset);
}

fn source_in_run(run: Run, position: u32) -> Source {
    let literal = literal_source(run.literals, run.first_literal + position - run.start);
    let source = choose(match_source(run, position - run.match_start), literal, position < run.match_start);
    return choose(source, PADDING, position < run.start);
}
