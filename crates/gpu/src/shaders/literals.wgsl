// Decodes the Huffman-coded literals of BLOCKS blocks in each workgroup (section 4.2). The host defines BLOCKS.
//
// Each block has a team of lanes. One reads the tree, all fill the decoding table, and then one takes each stream.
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
@group(0) @binding(2) var<storage, read_write> literals: array<atomic<u32>>;
@group(0) @binding(3) var<storage, read_write> outcomes: array<LiteralsOutcome>;

const LANES: u32 = 32u;
const TEAM_LANES: u32 = LANES / BLOCKS;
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

// A tree has a row for each value of the next `depth` bits of a stream, up to 2,048. But the long codes
// come first, and only 256 symbols can have them. So from row 256 on each symbol has at least two rows,
// from 512 four, and from 1,024 eight, and one entry stands for that many.
const TABLE_ENTRIES: u32 = 256u + 3u * 128u;

fn entry_of_row(row: u32) -> u32 {
    let shift = firstLeadingBit(row | 128u) - 7u;
    return (row >> shift) + 128u * shift;
}

struct Tree {
    // For each symbol: its weight, and then its first row as well.
    symbols: array<u32, 256>,
    // For each entry: the symbol, and the length of its code. Until then, the FSE table for the weights
    // borrows the space. Its counts follow it, and then the starts of `place_symbols`.
    table: array<u32, TABLE_ENTRIES>,
    symbol_count: u32,
    // This is 0 if the description is bad.
    depth: u32,
}

const COUNTS_AT: u32 = 1u << MAX_WEIGHTS_LOG;
const STARTS_AT: u32 = COUNTS_AT + MAX_FSE_SYMBOLS;
const STARTS_LEN: u32 = 16u;

var<workgroup> trees: array<Tree, BLOCKS>;
// This lane's team. It is a global because fse.wgsl calls the next five functions.
var<private> team: u32;

fn get_count(symbol: u32) -> i32 {
    return bitcast<i32>(get_row(COUNTS_AT + symbol));
}

fn set_count(symbol: u32, count: i32) {
    set_row(COUNTS_AT + symbol, bitcast<u32>(count));
}

fn get_row(index: u32) -> u32 {
    return trees[team].table[index];
}

fn set_row(index: u32, value: u32) {
    trees[team].table[index] = value;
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
        trees[team].symbols[index] = (pair >> (4u - 4u * (index % 2u))) & 0xfu;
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
        let row = get_row(state);
        trees[team].symbols[count] = row_payload(row);
        count += 1u;
        state = other_state;
        other_state = row_next_base(row) + read_bits(row_width(row));
    }
    trees[team].symbols[count] = row_payload(get_row(state));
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
    let tree = &trees[team];
    // This is a counting sort. At first, the start at w + 1 is the number of rows of weight w.
    for (var at = 0u; at < STARTS_LEN; at++) {
        (*tree).table[STARTS_AT + at] = 0u;
    }
    var total = 0u;
    for (var symbol = 0u; symbol < stored; symbol++) {
        // The cap keeps the shift and the index in range, and still makes the tree too deep.
        let weight = min((*tree).symbols[symbol], MAX_DEPTH + 2u);
        total += rows_of(weight);
        (*tree).table[STARTS_AT + weight + 1u] += rows_of(weight);
    }

    // The last symbol takes the rows that are missing to the next power of two.
    let depth = firstLeadingBit(total | 1u) + 1u;
    let missing = (1u << depth) - total;
    if total == 0u || depth > MAX_DEPTH || countOneBits(missing) != 1u {
        return 0u;
    }
    let last_weight = firstLeadingBit(missing) + 1u;
    (*tree).symbols[stored] = last_weight;
    (*tree).table[STARTS_AT + last_weight + 1u] += missing;
    let symbols_of_weight_one = (*tree).table[STARTS_AT + 2u];

    for (var weight = 2u; weight <= MAX_DEPTH; weight++) {
        (*tree).table[STARTS_AT + weight] += (*tree).table[STARTS_AT + weight - 1u];
    }
    for (var symbol = 0u; symbol <= stored; symbol++) {
        let weight = (*tree).symbols[symbol];
        (*tree).symbols[symbol] = weight | ((*tree).table[STARTS_AT + weight] << NUMBER_SHIFT);
        (*tree).table[STARTS_AT + weight] += rows_of(weight);
    }
    (*tree).symbol_count = stored + 1u;
    // In a full tree, at least two codes have the greatest length.
    return select(0u, depth, symbols_of_weight_one >= 2u);
}

// Fills the entries of this lane's share of the symbols.
fn fill_table(member: u32, depth: u32) {
    let tree = &trees[team];
    for (var symbol = member; symbol < (*tree).symbol_count; symbol += TEAM_LANES) {
        let weight = (*tree).symbols[symbol] & BYTE_MASK;
        let first_row = (*tree).symbols[symbol] >> NUMBER_SHIFT;
        let code_bits = depth + 1u - weight;
        let end = entry_of_row(first_row + rows_of(weight));
        for (var entry = entry_of_row(first_row); entry < end; entry++) {
            (*tree).table[entry] = symbol | (code_bits << NUMBER_SHIFT);
        }
    }
}

// Decodes two symbols from one peek, into the low 16 bits. Only the first `wanted` of them use up
// bits, so the ends of a stream need no loop of their own.
fn read_pair(depth: u32, wanted: i32) -> u32 {
    let shift = 32u - depth;
    let word = peek_bits();
    let first = trees[team].table[entry_of_row(word >> shift)];
    let first_bits = first >> NUMBER_SHIFT;
    let second = trees[team].table[entry_of_row((word << first_bits) >> shift)];
    let second_bits = second >> NUMBER_SHIFT;
    skip_bits(select(0u, first_bits, wanted > 0) + select(0u, second_bits, wanted > 1));
    return (first & BYTE_MASK) | ((second & BYTE_MASK) << 8u);
}

// Decodes up to four symbols, the first into the lowest byte.
fn read_word(depth: u32, wanted: u32) -> u32 {
    let low = read_pair(depth, i32(wanted));
    let high = read_pair(depth, i32(wanted) - 2);
    return low | (high << 16u);
}

// Stores the low `count` bytes of `word`, which all go into one word of the buffer.
fn store_literals(position: u32, word: u32, count: u32) {
    if count == 4u {
        atomicStore(&literals[position / 4u], word);
        return;
    }
    // Another stream's lane may be writing the rest of this word.
    let shift = position % 4u * 8u;
    let mask = ((1u << (count * 8u)) - 1u) << shift;
    atomicAnd(&literals[position / 4u], ~mask);
    atomicOr(&literals[position / 4u], (word << shift) & mask);
}

// Section 4.2.2. The streams of a block have equal shares of its literals, but the last may have fewer.
fn decode_stream(job_index: u32, stream: u32, depth: u32) {
    let job = &jobs[job_index];
    let place = (*job).literals;
    let share = (place.len + (*job).stream_count - 1u) / (*job).stream_count;
    let count = min(share, place.len - stream * share);
    var position = place.at + stream * share;
    let end = position + count;
    open_bits((*job).stream_bounds[stream], (*job).stream_bounds[stream + 1u]);
    while position < end {
        let in_word = min(end - position, 4u - position % 4u);
        store_literals(position, read_word(depth, in_word), in_word);
        position += in_word;
    }
    // A loop that the driver cut short adds nothing, and is no fault of the stream.
    if position < end {
        return;
    }
    atomicAdd(&outcomes[(*job).block].done, count);
    if bits.left != 0 {
        atomicOr(&outcomes[(*job).block].faults, FAULT_LITERALS);
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    team = lane / TEAM_LANES;
    let member = lane % TEAM_LANES;
    let index = workgroup.x * BLOCKS + team;
    if member == 0u {
        // The last workgroup may have fewer blocks than teams. Every lane must reach the barriers.
        var depth = 0u;
        if index < arrayLength(&jobs) {
            depth = place_symbols(read_weights(jobs[index].tree, jobs[index].tree_end));
            if depth == 0u {
                atomicOr(&outcomes[jobs[index].block].faults, FAULT_TREE);
            }
        }
        trees[team].depth = depth;
    }
    workgroupBarrier();
    let depth = trees[team].depth;
    if depth > 0u {
        fill_table(member, depth);
    }
    workgroupBarrier();
    if depth > 0u && member < jobs[index].stream_count {
        decode_stream(index, member, depth);
    }
}
