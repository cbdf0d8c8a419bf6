// Fills the cells. Each lane searches for the sequence at its first byte, then walks forward.

struct Piece { at: u32, size: u32, frame_at: u32, sequence_at: u32, sequence_count: u32, literals: Literals }

@group(0) @binding(2) var<storage, read> pieces: array<Piece>;
@group(0) @binding(3) var<storage, read> literals: array<u32>;
@group(0) @binding(4) var<storage, read> sequences: array<Sequence>;
@group(0) @binding(5) var<storage, read> dictionary: array<u32>;
@group(0) @binding(6) var<storage, read_write> cells: array<vec4<u32>>;
@group(0) @binding(7) var<storage, read_write> pending: array<u32>;

var<private> piece_index: u32;
var<private> piece: Piece;
var<private> next_piece_at: u32;
var<private> sequence_index: u32;
var<private> before: Sequence;
var<private> current: Sequence;

fn enter_piece(index: u32) {
    piece_index = index;
    piece = pieces[index];
    next_piece_at = select(0xffffffffu, pieces[min(index + 1u, slab.piece_end - 1u)].at, index + 1u < slab.piece_end);
}

// The literals after a block's last sequence count as one more sequence, with no match.
fn enter_sequence(index: u32) {
    sequence_index = index;
    before = Sequence();
    current = Sequence(piece.size, piece.literals.len, 1u);
    if index > 0u {
        before = sequences[piece.sequence_at + index - 1u];
    }
    if index < piece.sequence_count {
        current = sequences[piece.sequence_at + index];
    }
}

fn literal(index: u32) -> u32 {
    let place = piece.literals;
    if place.mode == LITERALS_RAW {
        return input_byte(place.at + index);
    }
    if place.mode == LITERALS_RLE {
        return place.at;
    }
    let stream = u32(index >= place.segment) + u32(index >= 2u * place.segment) + u32(index >= 3u * place.segment);
    let at = place.at + index + stream * ((0u - place.segment) & 3u);
    return byte_of(literals[at >> 2u], at);
}

// The cell for the byte after the one last asked for.
fn cell_at(position: u32) -> u32 {
    if position >= next_piece_at {
        enter_piece(piece_index + 1u);
        enter_sequence(0u);
    }
    if position < piece.at {
        return position;
    }
    let within = position - piece.at;
    if within >= piece.size {
        return KNOWN;
    }
    if within >= current.end {
        enter_sequence(sequence_index + 1u);
    }
    let match_start = before.end + current.literals - before.literals;
    if within < match_start {
        return KNOWN | literal(before.literals + within - before.end);
    }
    // A match that overlaps itself repeats its first `offset` bytes, so it needs no chain.
    var step = within - match_start;
    if step >= current.offset {
        step %= current.offset;
    }
    let ahead = piece.at + match_start + step;
    if ahead - piece.frame_at >= current.offset {
        return ahead - current.offset;
    }
    let at = slab.dictionary_len + (ahead - piece.frame_at) - current.offset;
    return KNOWN | byte_of(dictionary[at >> 2u], at);
}

@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let position = slab_base() + id.x * CELLS_PER_LANE;
    var low = slab.first_piece;
    var high = slab.piece_end;
    while low + 1u < high {
        let middle = (low + high) / 2u;
        if pieces[middle].at <= position { low = middle; } else { high = middle; }
    }
    enter_piece(low);
    low = 0u;
    high = piece.sequence_count;
    while low < high {
        let middle = (low + high) / 2u;
        if piece.at + sequences[piece.sequence_at + middle].end <= position { low = middle + 1u; } else { high = middle; }
    }
    enter_sequence(low);

    var done = 0u;
    var four = vec4(0u);
    for (; done < CELLS_PER_LANE; done++) {
        four = vec4(four.yzw, cell_at(position + done));
        if (done & 3u) == 3u {
            cells[(id.x * CELLS_PER_LANE + done) / 4u] = four;
        }
    }
    pending[id.x] = (1u << CELLS_PER_LANE) - 1u;
    let total = group_sum(lane, done);
    if lane == 0u {
        atomicAdd(&slab.expanded, total);
    }
}
