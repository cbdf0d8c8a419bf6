// One lane builds one table for literal lengths, offsets or match lengths.

@group(0) @binding(1) var<storage, read_write> jobs: array<TableJob>;
@group(0) @binding(2) var<storage, read_write> tables: array<u32>;

const LITERAL_LENGTHS: u32 = 0u;
const OFFSETS: u32 = 1u;
const MODE_RLE: u32 = 1u;
const MODE_DESCRIBED: u32 = 2u;

// RFC 8878, 3.1.1.3.2.2: the three default distributions, one after another.
var<private> DEFAULTS: array<i32, 118> = array(
    4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1, -1, -1, -1, -1,
    1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1,
    1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1,
);
// RFC 8878, 3.1.1.3.2.1.1: baseline and extra bits of literal length codes 16 to 24, then of match
// length codes 32 to 42. The codes below and above those follow a rule.
var<private> MIDDLE: array<vec2<u32>, 20> = array(
    vec2(16u, 1u), vec2(18u, 1u), vec2(20u, 1u), vec2(22u, 1u), vec2(24u, 2u), vec2(28u, 2u), vec2(32u, 3u),
    vec2(40u, 3u), vec2(48u, 4u),
    vec2(35u, 1u), vec2(37u, 1u), vec2(39u, 1u), vec2(41u, 1u), vec2(43u, 2u), vec2(47u, 2u), vec2(51u, 3u),
    vec2(59u, 3u), vec2(67u, 4u), vec2(83u, 4u), vec2(99u, 5u),
);

var<private> base: u32;
var<private> kind: u32;

fn get_cell(index: u32) -> u32 {
    return tables[base + index];
}

fn set_cell(index: u32, value: u32) {
    tables[base + index] = value;
}

// Five bits for the number of extra bits, one bit that adds two to that power, then a small
// baseline. So the whole baseline fits in the table word, and decoding needs no second look-up.
fn symbol_fields(symbol: u32) -> u32 {
    if kind == OFFSETS {
        return symbol | 32u;
    }
    // The first middle code, the first large one, the smallest value, and the place in MIDDLE.
    let shape = select(vec4(32u, 43u, 3u, 9u), vec4(16u, 25u, 0u, 0u), kind == LITERAL_LENGTHS);
    if symbol < shape.x {
        return (symbol + shape.z) << 6u;
    }
    if symbol < shape.y {
        let code = MIDDLE[symbol - shape.x + shape.w];
        return code.y | (code.x << 6u);
    }
    return (symbol - select(36u, 19u, kind == LITERAL_LENGTHS)) | 32u | (shape.z << 6u);
}

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= arrayLength(&jobs) {
        return;
    }
    let job = jobs[id.x];
    base = id.x * TABLE_WORDS;
    // Descriptions have no stored length, so the ones before this table's are read as well.
    var described = vec2(0u, job.start);
    var mode = 0u;
    var valid = true;
    for (var steps = job.steps; steps != 0u && valid; steps >>= 5u) {
        kind = steps & 3u;
        mode = (steps >> 2u) & 3u;
        let symbols = vec3(36u, 32u, 53u)[kind];
        if mode == MODE_RLE {
            valid = described.y < job.end && input_byte(described.y) < symbols;
            described = vec2(0u, described.y + 1u);
        } else if mode == MODE_DESCRIBED {
            described = read_counts(described.y, job.end, symbols, vec3(9u, 8u, 9u)[kind]);
            valid = described.x != 0u;
        } else {
            let range = vec4(0u, 36u, 65u, 118u);
            for (var at = range[kind]; at < range[kind + 1u]; at++) {
                counts[at - range[kind]] = DEFAULTS[at];
            }
            described.x = vec3(6u, 5u, 6u)[kind];
        }
    }
    if valid && mode == MODE_RLE {
        set_cell(0u, symbol_fields(input_byte(described.y - 1u)) << 13u);
    } else if valid {
        valid = build_table(described.x, 53u) == 1u << described.x;
    }
    jobs[id.x].outcome = select(0u, 16u | described.x | ((described.y - job.start) << 5u), valid);
}
