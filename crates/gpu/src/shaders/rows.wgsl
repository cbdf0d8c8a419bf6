// The layout of a row of an FSE decoding table (section 4.1). A decoder's state is a row's index.
//
//   bits 0 to 12, and 31  the payload: a Huffman weight, or a packed Code
//   bits 13 to 16         how many bits to read and add to the base
//   bits 17 to 25         the base of the next state

const ROW_PAYLOAD_MASK: u32 = 0x80001fffu;
const ROW_WIDTH_SHIFT: u32 = 13u;
const ROW_WIDTH_MASK: u32 = 0xfu;
const ROW_BASE_SHIFT: u32 = 17u;
const ROW_BASE_MASK: u32 = 0x1ffu;

fn make_row(next_base: u32, width: u32, payload: u32) -> u32 {
    return (next_base << ROW_BASE_SHIFT) | (width << ROW_WIDTH_SHIFT) | payload;
}

fn row_next_base(row: u32) -> u32 {
    return (row >> ROW_BASE_SHIFT) & ROW_BASE_MASK;
}

fn row_width(row: u32) -> u32 {
    return (row >> ROW_WIDTH_SHIFT) & ROW_WIDTH_MASK;
}

fn row_payload(row: u32) -> u32 {
    return row & ROW_PAYLOAD_MASK;
}

// A length or an offset is a baseline plus some extra bits from the stream (section 3.1.1.3.2.1.1).
struct Code {
    baseline: u32,
    extra_bits: u32,
}

// A baseline takes up to 32 bits. But every large one is 2^extra_bits plus a small number, so a Code
// fits in a payload, and decoding needs no second look-up.
//
//   bits 0 to 4   extra_bits, where a shift finds them with no step before it
//   bits 5 to 12  the rest of the baseline
//   bit 31        whether the baseline includes 2^extra_bits

const CODE_EXTRA_MASK: u32 = 0x1fu;
const CODE_REST_SHIFT: u32 = 5u;
const CODE_REST_MASK: u32 = 0xffu;
const CODE_POWER: u32 = 0x80000000u;

fn pack_small_code(code: Code) -> u32 {
    return code.extra_bits | (code.baseline << CODE_REST_SHIFT);
}

// The code whose baseline is 2^extra_bits + rest.
fn pack_large_code(extra_bits: u32, rest: u32) -> u32 {
    return extra_bits | CODE_POWER | (rest << CODE_REST_SHIFT);
}

fn row_extra_bits(row: u32) -> u32 {
    return row & CODE_EXTRA_MASK;
}

// The value of a row's code, whose extra bits are the highest of `word`. The power of two is the bit
// above those, so one shift brings both down.
fn row_value(row: u32, word: u32) -> u32 {
    let with_power = (word >> 1u) | (row & CODE_POWER);
    return (with_power >> (31u - row_extra_bits(row))) + ((row >> CODE_REST_SHIFT) & CODE_REST_MASK);
}
