// The records that the host shares with the kernels. records.rs has the same ones, documented.

const MAX_BLOCK: u32 = 131072u;
const TABLE_WORDS: u32 = 512u;

const FAULT_TABLE: u32 = 1u;
const FAULT_TREE: u32 = 2u;
const FAULT_LITERALS: u32 = 4u;
const FAULT_SEQUENCES: u32 = 8u;
const FAULT_OFFSET: u32 = 16u;

struct Literals { mode: u32, at: u32, len: u32, segment: u32 }
const LITERALS_RAW: u32 = 0u;
const LITERALS_RLE: u32 = 1u;

struct Block {
    literals: Literals,
    sequence_at: u32,
    sequence_count: u32,
    start: u32,
    end: u32,
    tables: array<u32, 3>,
    last_described: u32,
    initial: vec4<u32>,
}

struct Outcome {
    state: vec4<u32>,
    size: u32,
    faults: atomic<u32>,
    literals_done: atomic<u32>,
    sequences_done: u32,
    offsets_done: atomic<u32>,
    reach: atomic<u32>,
}

struct TableJob { start: u32, end: u32, steps: u32, outcome: u32 }

// Where a sequence ends in its block, how many literals are used by then, and its offset.
struct Sequence { end: u32, literals: u32, offset: u32 }

// A state is the three repeat offsets and the position in the frame. Until the scan has run, an
// offset may be symbolic, meaning "incoming slot k, less d", and the position may be relative.
// The low bits of a symbolic offset hold SYMBOL_ZERO - d, so that either kind is decremented alike.
const SYMBOLIC: u32 = 0x80000000u;
const SYMBOL_ZERO: u32 = 0x1fffffffu;
const ABSOLUTE: u32 = 0x80000000u;
const LARGEST: u32 = 0x7fffffffu;
const UNCHANGED = vec4<u32>(0x9fffffffu, 0xbfffffffu, 0xdfffffffu, 0u);

fn substitute(offset: u32, incoming: vec4<u32>) -> u32 {
    if offset < SYMBOLIC {
        return offset;
    }
    let value = incoming[(offset >> 29u) & 3u];
    return value - min(value, SYMBOL_ZERO - (offset & SYMBOL_ZERO));
}

@group(0) @binding(0) var<storage, read> input: array<u32>;

fn byte_of(word: u32, position: u32) -> u32 {
    return (word >> ((position & 3u) * 8u)) & 255u;
}

fn input_byte(position: u32) -> u32 {
    return byte_of(input[position >> 2u], position);
}
