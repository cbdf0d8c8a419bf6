// Builds the FSE tables for sequences, one table in each lane (section 3.1.1.3.2.1).

@group(0) @binding(1) var<storage, read> jobs: array<TableJob>;
@group(0) @binding(2) var<storage, read_write> tables: array<u32>;
@group(0) @binding(3) var<storage, read_write> results: array<u32>;

const LANES: u32 = 32u;

// The fields of each step in TableJob.steps.
const STEP_BITS: u32 = 5u;
const STEP_MODE_SHIFT: u32 = 2u;
const STEP_FIELD_MASK: u32 = 3u;

// A step with neither of these modes asks for the predefined table.
const MODE_RLE: u32 = 1u;
const MODE_DESCRIBED: u32 = 2u;

// These are indexed by the kind of table.
const SYMBOL_COUNTS = vec3(36u, 32u, 53u);
const MAX_LOGS = vec3(9u, 8u, 9u);
const PREDEFINED_LOGS = vec3(6u, 5u, 6u);

// The predefined distributions (section 3.1.1.3.2.2), and where each kind's starts.
const PREDEFINED_STARTS = vec4(0u, 36u, 65u, 118u);
var<private> PREDEFINED_COUNTS: array<i32, 118> = array(
    // Literal lengths.
    4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1,
    -1, -1, -1, -1,
    // Offsets.
    1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1,
    // Match lengths.
    1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1,
);

// The symbols for a length fall into three ranges (section 3.1.1.3.2.1.1). A small one stands for
// one length, a middle one is listed in MIDDLE_CODES, and each large one has one more extra bit.
struct LengthSymbols {
    shortest: u32,
    first_middle: u32,
    // The index of `first_middle` in MIDDLE_CODES.
    listed_at: u32,
    first_large: u32,
    first_large_extra_bits: u32,
}

const LITERAL_LENGTH_SYMBOLS = LengthSymbols(0u, 16u, 0u, 25u, 6u);
const MATCH_LENGTH_SYMBOLS = LengthSymbols(3u, 32u, 9u, 43u, 7u);

// Each is a baseline and its extra bits, as a vector so that one load gets both.
var<private> MIDDLE_CODES: array<vec2<u32>, 20> = array(
    // Literal length symbols 16 to 24.
    vec2(16u, 1u), vec2(18u, 1u), vec2(20u, 1u), vec2(22u, 1u), vec2(24u, 2u), vec2(28u, 2u),
    vec2(32u, 3u), vec2(40u, 3u), vec2(48u, 4u),
    // Match length symbols 32 to 42.
    vec2(35u, 1u), vec2(37u, 1u), vec2(39u, 1u), vec2(41u, 1u), vec2(43u, 2u), vec2(47u, 2u),
    vec2(51u, 3u), vec2(59u, 3u), vec2(67u, 4u), vec2(83u, 4u), vec2(99u, 5u),
);

// This lane's table. They are globals because fse.wgsl calls the next five functions.
var<private> first_row: u32;
var<private> kind: u32;
var<private> own_lane: u32;

// The lanes' counts of one symbol are neighbours, so that they lie in different banks of memory.
var<workgroup> counts: array<i32, SYMBOL_COUNTS[MATCH_LENGTHS] * LANES>;

fn get_count(symbol: u32) -> i32 {
    return counts[symbol * LANES + own_lane];
}

fn set_count(symbol: u32, count: i32) {
    counts[symbol * LANES + own_lane] = count;
}

fn get_row(index: u32) -> u32 {
    return tables[first_row + index];
}

fn set_row(index: u32, value: u32) {
    tables[first_row + index] = value;
}

fn payload_of(symbol: u32) -> u32 {
    if kind == OFFSETS {
        return pack_large_code(symbol, 0u);
    }
    var ranges = MATCH_LENGTH_SYMBOLS;
    if kind == LITERAL_LENGTHS {
        ranges = LITERAL_LENGTH_SYMBOLS;
    }
    if symbol < ranges.first_middle {
        return pack_small_code(Code(ranges.shortest + symbol, 0u));
    }
    if symbol < ranges.first_large {
        let listed = MIDDLE_CODES[ranges.listed_at + symbol - ranges.first_middle];
        return pack_small_code(Code(listed.x, listed.y));
    }
    return pack_large_code(ranges.first_large_extra_bits + symbol - ranges.first_large, ranges.shortest);
}

fn load_predefined_counts() {
    clear_counts(SYMBOL_COUNTS[kind]);
    let start = PREDEFINED_STARTS[kind];
    for (var at = start; at < PREDEFINED_STARTS[kind + 1u]; at++) {
        set_count(at - start, PREDEFINED_COUNTS[at]);
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= arrayLength(&jobs) {
        return;
    }
    let job = jobs[id.x];
    first_row = id.x * TABLE_ROWS;
    own_lane = id.x % LANES;

    // Descriptions have no stored length, so the ones before this table's are read as well. The last
    // step is the table's own, and it leaves `kind`, `mode` and the counts as they are needed.
    var description = Description(0u, job.start);
    var mode = 0u;
    var valid = true;
    for (var steps = job.steps; steps != 0u && valid; steps >>= STEP_BITS) {
        kind = steps & STEP_FIELD_MASK;
        mode = (steps >> STEP_MODE_SHIFT) & STEP_FIELD_MASK;
        let start = description.end;
        let symbol_count = SYMBOL_COUNTS[kind];
        if mode == MODE_RLE {
            // One byte gives the only symbol. Its table has one row, and its state takes no bits.
            valid = start < job.end && input_byte(start) < symbol_count;
            description = Description(0u, start + 1u);
        } else if mode == MODE_DESCRIBED {
            description = read_counts(start, job.end, symbol_count, MAX_LOGS[kind]);
            valid = description.accuracy_log != 0u;
        } else {
            load_predefined_counts();
            description.accuracy_log = PREDEFINED_LOGS[kind];
        }
    }

    if valid && mode == MODE_RLE {
        let symbol = input_byte(description.end - 1u);
        set_row(0u, make_row(0u, 0u, payload_of(symbol)));
    } else if valid {
        let rows_done = build_table(description.accuracy_log, SYMBOL_COUNTS[kind]);
        valid = rows_done == 1u << description.accuracy_log;
    }
    let bytes_read = description.end - job.start;
    let result = description.accuracy_log | RESULT_BUILT | (bytes_read << RESULT_LEN_SHIFT);
    results[id.x] = select(RESULT_BAD, result, valid);
}
