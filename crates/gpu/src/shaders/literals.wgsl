// One workgroup decodes one block's Huffman-coded literals (RFC 8878, 4.2). One lane reads the
// weights, all lanes fill the table, and then one lane takes each stream.

struct Job { block: u32, tree: u32, tree_end: u32, streams: u32, bounds: array<u32, 5>, literals: Literals }

@group(0) @binding(1) var<storage, read> jobs: array<Job>;
@group(0) @binding(2) var<storage, read_write> literals: array<u32>;
@group(0) @binding(3) var<storage, read_write> outcomes: array<Outcome>;

const LANES: u32 = 32u;
const MAX_BITS: u32 = 11u;

// Each symbol's weight, and above bit 8 its first cell in the table.
var<workgroup> symbols: array<u32, 256>;
var<workgroup> symbol_count: u32;
// The longest code's length. It is 0 if the description is bad.
var<workgroup> depth: u32;
// A symbol, and above bit 8 its length. The FSE table for the weights is here before that.
var<workgroup> table: array<u32, 2048>;

fn get_cell(index: u32) -> u32 {
    return table[index];
}

fn set_cell(index: u32, value: u32) {
    table[index] = value;
}

fn symbol_fields(symbol: u32) -> u32 {
    return symbol;
}

// Returns how many weights are stored, or 0 if they are bad.
fn read_weights(start: u32, end: u32) -> u32 {
    let header = input_byte(start);
    if header >= 128u {
        for (var index = 0u; index < header - 127u; index++) {
            symbols[index] = (input_byte(start + 1u + index / 2u) >> (4u - 4u * (index & 1u))) & 15u;
        }
        return header - 127u;
    }
    let described = read_counts(start + 1u, end, 64u, 6u);
    if described.x == 0u || build_table(described.x, 64u) == 0u {
        return 0u;
    }
    open_bits(described.y, end);
    var state = read_bits(described.x);
    var other = read_bits(described.x);
    var count = 0u;
    while bits.left >= 0 && count < 254u {
        let cell = table[state];
        symbols[count] = cell >> 13u;
        count += 1u;
        state = other;
        other = (cell & 511u) + read_bits((cell >> 9u) & 15u);
    }
    symbols[count] = table[state] >> 13u;
    return select(0u, count + 1u, count > 0u && bits.left < 0);
}

// Adds the implied last weight, and gives each symbol its first cell. Returns the depth, or 0.
fn place_symbols(stored: u32) -> u32 {
    var starts = array<u32, 16>();
    var total = 0u;
    for (var index = 0u; index < stored; index++) {
        let weight = min(symbols[index], MAX_BITS + 2u);
        total += (1u << weight) >> 1u;
        starts[weight + 1u] += (1u << weight) >> 1u;
    }
    let bit_count = firstLeadingBit(total | 1u) + 1u;
    let rest = (1u << bit_count) - total;
    if total == 0u || bit_count > MAX_BITS || countOneBits(rest) != 1u {
        return 0u;
    }
    symbols[stored] = firstLeadingBit(rest) + 1u;
    starts[symbols[stored] + 1u] += rest;
    let longest_codes = starts[2];
    for (var weight = 2u; weight <= MAX_BITS; weight++) {
        starts[weight] += starts[weight - 1u];
    }
    for (var index = 0u; index <= stored; index++) {
        let weight = symbols[index];
        symbols[index] = weight | (starts[weight] << 8u);
        starts[weight] += (1u << weight) >> 1u;
    }
    symbol_count = stored + 1u;
    return select(0u, bit_count, longest_codes >= 2u);
}

// Decodes two symbols, of which only the first `wanted` use up bits.
fn read_pair(shift: u32, wanted: i32) -> u32 {
    let word = peek_bits();
    let first = table[word >> shift];
    let second = table[(word << (first >> 8u)) >> shift];
    skip_bits(select(0u, first >> 8u, wanted > 0) + select(0u, second >> 8u, wanted > 1));
    return (first & 255u) | ((second & 255u) << 8u);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let job = &jobs[group.x];
    if lane == 0u {
        depth = place_symbols(read_weights((*job).tree, (*job).tree_end));
    }
    let bit_count = workgroupUniformLoad(&depth);
    if bit_count == 0u {
        atomicOr(&outcomes[(*job).block].faults, FAULT_TREE);
        return;
    }
    for (var symbol = lane; symbol < symbol_count; symbol += LANES) {
        let weight = symbols[symbol] & 255u;
        let first = symbols[symbol] >> 8u;
        for (var cell = 0u; cell < ((1u << weight) >> 1u); cell++) {
            table[first + cell] = symbol | ((bit_count + 1u - weight) << 8u);
        }
    }
    workgroupBarrier();
    if lane >= (*job).streams {
        return;
    }

    // Each stream's output starts on a word, so that no two lanes share one.
    let place = (*job).literals;
    let count = min(place.segment, place.len - lane * place.segment);
    var at = place.at / 4u + lane * ((place.segment + 3u) / 4u);
    var wanted = i32(count);
    open_bits((*job).bounds[lane], (*job).bounds[lane + 1u]);
    for (; wanted > 0; wanted -= 4) {
        let low = read_pair(32u - bit_count, wanted);
        literals[at] = low | (read_pair(32u - bit_count, wanted - 2) << 16u);
        at += 1u;
    }
    atomicAdd(&outcomes[(*job).block].literals_done, count - u32(max(wanted, 0)));
    if wanted <= 0 && bits.left != 0 {
        atomicOr(&outcomes[(*job).block].faults, FAULT_LITERALS);
    }
}
