// What the kernels that execute sequences (section 3.1.1.4) share.
//
// They work on cells, one for each byte of output. A cell is either KNOWN plus the byte's value, or the
// position in the output buffer that the byte is a copy of. A lane takes the four cells of one word.
// The host defines LANES.

const KNOWN: u32 = 0x80000000u;
const KNOWN4 = vec4(KNOWN);

struct Task {
    start: u32,
    end: u32,
    first_piece: u32,
    piece_end: u32,
}

struct View {
    task: Task,
    cells_start: u32,
    bound_start: u32,
    bound_end: u32,
    dictionary_len: u32,
}

@group(0) @binding(0) var<uniform> view: View;
@group(0) @binding(1) var<storage, read> pieces: array<Piece>;
@group(0) @binding(2) var<storage, read_write> verdicts: Verdicts;

// The host knows only roughly where a wave starts and ends inside a frame. This leaves of its task what
// the pieces do cover, which may be nothing.
fn narrowed(task: Task) -> Task {
    let last = task.piece_end - 1u;
    let start = max(task.start, pieces[task.first_piece].at);
    let end = min(task.end, pieces[last].at + pieces[last].size);
    return Task(start, end, task.first_piece, task.piece_end);
}

// Which of the cells point at `start` or later.
fn point_from(four: vec4<u32>, start: u32) -> vec4<bool> {
    return (four >= vec4(start)) & (four < KNOWN4);
}

// Where four cells are stored, given their distances from the first. In each stretch of LANES words, the first
// cell of every word comes first, then the second, and so on. So neighbouring lanes use neighbouring addresses.
fn cell_indices(distances: vec4<u32>) -> vec4<u32> {
    let within = distances % (4u * LANES);
    return distances - within + within % 4u * LANES + within / 4u;
}

// The bytes at four positions, given the words that hold them.
fn bytes_of(words: vec4<u32>, positions: vec4<u32>) -> vec4<u32> {
    return (words >> (positions % 4u * 8u)) & vec4(0xffu);
}

// The four bytes as a little-endian word.
fn join_bytes(four: vec4<u32>) -> u32 {
    return dot(four & vec4(0xffu), vec4(1u, 1u << 8u, 1u << 16u, 1u << 24u));
}
