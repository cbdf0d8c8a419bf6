// Decodes one block's Huffman-coded literals in each workgroup (section 4.2).
//
// One lane reads the tree, all lanes fill the decoding table, and then one lane takes each stream.
// The tree is given as weights: a symbol of weight w > 0 has a code of depth + 1 - w bits, where the
// depth is the length of the longest code. A symbol of weight 0 does not occur.

struct LiteralsJob {
    block: u32,
    tree: u32,
    tree_end: u32,
    stream_count: u32,
    stream_bounds: array<u32, 5>,
    literals: Literals,
}

@group(0) @binding(1) var<storage, read> jobs: array<LiteralsJob>;
@group(0) @binding(2) var<storage, read_write> literals: array<u32>;
@group(0) @binding(3) var<storage, read_write> outcomes: array<Outcome>;

const LANES: u32 = 32u;
const MAX_DEPTH: u32 = 11u;
// The last symbol's weight is never stored.
const MAX_STORED_WEIGHTS: u32 = 255u;
// A description whose first byte is this or more stores its weights directly.
const DIRECT_WEIGHTS: u32 = 128u;
const MAX_WEIGHTS_LOG: u32 = 6u;
const MAX_FSE_SYMBOLS: u32 = 64u;

// Both arrays hold a byte and a number in each word.
const BYTE_MASK: u32 = 0xffu;
const NUMBER_SHIFT: u32 = 8u;

// For each symbol: its weight, and then its first row in `table` as well.
var<workgroup> symbols: array<u32, 256>;
// Indexed by the next `depth` bits of a stream: the symbol, and the length of its code.
// Until then, the FSE table for the weights borrows the space. Its counts follow it, and then the
// starts of `place_symbols`.
var<workgroup> table: array<u32, 1u << MAX_DEPTH>;
const COUNTS_AT: u32 = 1u << MAX_WEIGHTS_LOG;
const STARTS_AT: u32 = COUNTS_AT + MAX_FSE_SYMBOLS;
const STARTS_LEN: u32 = 16u;
var<workgroup> tree_symbols: u32;
// This is 0 if the description is bad.
var<workgroup> tree_depth: u32;

// These five are for fse.wgsl.
fn get_count(symbol: u32) -> i32 {
    return bitcast<i32>(table[COUNTS_AT + symbol]);
}

fn set_count(symbol: u32, count: i32) {
    table[COUNTS_AT + symbol] = bitcast<u32>(count);
}

fn get_row(index: u32) -> u32 {
    return table[index];
}

fn set_row(index: u32, value: u32) {
    table[index] = value;
}

fn payload_of(weight: u32) -> u32 {
    return weight;
}

// Reads the weights into `symbols`. Returns how many are stored, or 0 if they are bad.
fn read_weights(start: u32, end: u32) -> u32 {
    let header = input_byte(start);
    if header < DIRECT_WEIGHTS {
        return read_compressed_weights(start + 1u, end);
    }
    // Two weights to a byte, the first in the high half (section 4.2.1.1).
    let count = header - DIRECT_WEIGHTS + 1u;
    for (var index = 0u; index < count; index++) {
        let pair = input_byte(start + 1u + index / 2u);
        symbols[index] = (pair >> (4u - 4u * (index % 2u))) & 0xfu;
    }
    return count;
}

// Two FSE states take turns. No count is stored: when updating one state overruns the stream, the
// other gives the last weight (section 4.2.1.2).
fn read_compressed_weights(start: u32, end: u32) -> u32 {
    let description = read_counts(start, end, MAX_FSE_SYMBOLS, MAX_WEIGHTS_LOG);
    if description.accuracy_log == 0u || build_table(description.accuracy_log, MAX_FSE_SYMBOLS) == 0u {
        return 0u;
    }
    open_bits(description.end, end);
    var state = read_bits(description.accuracy_log);
    var other_state = read_bits(description.accuracy_log);
    var count = 0u;
    while bits.left >= 0 && count < MAX_STORED_WEIGHTS - 1u {
        let row = table[state];
        symbols[count] = row_payload(row);
        count += 1u;
        state = other_state;
        other_state = row_next_base(row) + read_bits(row_width(row));
    }
    symbols[count] = row_payload(table[state]);
    // It is bad if the stream could not even fill the two states, or if it has too many weights.
    return select(0u, count + 1u, count > 0u && bits.left < 0);
}

// How many rows of the table a symbol takes: 2^(weight - 1), or none for weight 0.
fn rows_of(weight: u32) -> u32 {
    return (1u << weight) >> 1u;
}

// Adds the last weight, and gives each symbol its first row. Rows go to the lowest weight first, and
// within a weight to the lowest symbol (section 4.2.1.3). Returns the depth, or 0 for a bad tree.
fn place_symbols(stored: u32) -> u32 {
    // This is a counting sort. At first, the start at w + 1 is the number of rows of weight w.
    for (var at = 0u; at < STARTS_LEN; at++) {
        table[STARTS_AT + at] = 0u;
    }
    var total = 0u;
    for (var symbol = 0u; symbol < stored; symbol++) {
        // The cap keeps the shift and the index in range, and still makes the tree too deep.
        let weight = min(symbols[symbol], MAX_DEPTH + 2u);
        total += rows_of(weight);
        table[STARTS_AT + weight + 1u] += rows_of(weight);
    }

    // The last symbol takes the rows that are missing to the next power of two.
    let depth = firstLeadingBit(total | 1u) + 1u;
    let missing = (1u << depth) - total;
    if total == 0u || depth > MAX_DEPTH || countOneBits(missing) != 1u {
        return 0u;
    }
    let last_weight = firstLeadingBit(missing) + 1u;
    symbols[stored] = last_weight;
    table[STARTS_AT + last_weight + 1u] += missing;
    let symbols_of_weight_one = table[STARTS_AT + 2u];

    for (var weight = 2u; weight <= MAX_DEPTH; weight++) {
        table[STARTS_AT + weight] += table[STARTS_AT + weight - 1u];
    }
    for (var symbol = 0u; symbol <= stored; symbol++) {
        let weight = symbols[symbol];
        symbols[symbol] = weight | (table[STARTS_AT + weight] << NUMBER_SHIFT);
        table[STARTS_AT + weight] += rows_of(weight);
    }
    tree_symbols = stored + 1u;
    // In a full tree, at least two codes have the greatest length.
    return select(0u, depth, symbols_of_weight_one >= 2u);
}

// Fills the rows of this lane's share of the symbols.
fn fill_table(lane: u32, depth: u32) {
    for (var symbol = lane; symbol < tree_symbols; symbol += LANES) {
        let weight = symbols[symbol] & BYTE_MASK;
        let first_row = symbols[symbol] >> NUMBER_SHIFT;
        let code_bits = depth + 1u - weight;
        for (var row = 0u; row < rows_of(weight); row++) {
            table[first_row + row] = symbol | (code_bits << NUMBER_SHIFT);
        }
    }
}

// Decodes two symbols from one peek, into the low 16 bits. Only the first `wanted` of them use up
// bits, so the end of a stream needs no loop of its own.
fn read_pair(depth: u32, wanted: i32) -> u32 {
    let shift = 32u - depth;
    let word = peek_bits();
    let first = table[word >> shift];
    let first_bits = first >> NUMBER_SHIFT;
    let second = table[(word << first_bits) >> shift];
    let second_bits = second >> NUMBER_SHIFT;
    skip_bits(select(0u, first_bits, wanted > 0) + select(0u, second_bits, wanted > 1));
    return (first & BYTE_MASK) | ((second & BYTE_MASK) << 8u);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let job = &jobs[workgroup.x];
    if lane == 0u {
        tree_depth = place_symbols(read_weights((*job).tree, (*job).tree_end));
    }
    // This is a barrier, and it shows the compiler that all lanes take the next branch alike.
    let depth = workgroupUniformLoad(&tree_depth);
    if depth == 0u {
        atomicOr(&outcomes[(*job).block].faults, FAULT_TREE);
        return;
    }
    fill_table(lane, depth);
    workgroupBarrier();
    if lane >= (*job).stream_count {
        return;
    }

    // Section 4.2.2. Each stream's output starts on a word, so that no two lanes write the same one.
    let place = (*job).literals;
    let count = min(place.per_stream, place.len - lane * place.per_stream);
    let words_per_stream = (place.per_stream + 3u) / 4u;
    var word = place.at / 4u + lane * words_per_stream;
    var wanted = i32(count);
    open_bits((*job).stream_bounds[lane], (*job).stream_bounds[lane + 1u]);
    for (; wanted > 0; wanted -= 4) {
        let low = read_pair(depth, wanted);
        let high = read_pair(depth, wanted - 2);
        literals[word] = low | (high << 16u);
        word += 1u;
    }
    // A loop that the driver cut short adds nothing, and is no fault of the stream.
    if wanted > 0 {
        return;
    }
    // Each sum is the same in every lane that adds it. For one that differs, AMD's compiler adds across
    // the lanes first, and takes all 256 registers for that.
    let last_stream = (*job).stream_count - 1u;
    if lane < last_stream {
        atomicAdd(&outcomes[(*job).block].literals_done, place.per_stream);
    } else {
        atomicAdd(&outcomes[(*job).block].literals_done, place.len - last_stream * place.per_stream);
    }
    if bits.left != 0 {
        atomicOr(&outcomes[(*job).block].faults, FAULT_LITERALS);
    }
}
