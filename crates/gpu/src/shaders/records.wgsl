// The records that the host shares with the kernels. Every kernel starts with this file.
//
// records.rs declares the same layouts and constants, and documents each field. Section numbers in
// the shaders are those of RFC 8878: https://www.rfc-editor.org/rfc/rfc8878
//
// A lane is one invocation. Success is something that the kernels have to write, because a device may
// drop work and report nothing: after a reset, or as some drivers end an invocation's loops after 65,535
// trips in all. Each kernel of the first stage leaves counts in buffers that start at zero, and `judge`
// checks those. The later kernels count their finished workgroups, and `report` checks that total.

// The most bytes that a block decodes to.
const MAX_BLOCK: u32 = 131072u;

// What the kernels can find wrong with a block, as bits. The lowest is reported.
const FAULT_TABLE: u32 = 1u;
const FAULT_TREE: u32 = 2u;
const FAULT_LITERALS: u32 = 4u;
const FAULT_SEQUENCES: u32 = 8u;
const FAULT_OFFSET: u32 = 16u;
// This one is no fault of the block: `tables` did not run for it.
const FAULT_NO_TABLE: u32 = 32u;

// The three kinds of FSE table, in the order in which a block describes them.
const LITERAL_LENGTHS: u32 = 0u;
const OFFSETS: u32 = 1u;
const MATCH_LENGTHS: u32 = 2u;

// Each table has this many words of the tables buffer, whatever its size.
const TABLE_ROWS: u32 = 512u;

struct TableJob {
    start: u32,
    end: u32,
    steps: u32,
}

// What `tables` leaves for each job: 0 until it has run, then RESULT_BAD or the three fields after that.
const RESULT_BAD: u32 = 1u;
const RESULT_LOG_MASK: u32 = 15u;
const RESULT_BUILT: u32 = 16u;
const RESULT_LEN_SHIFT: u32 = 5u;

struct Literals {
    mode: u32,
    at: u32,
    len: u32,
}

const LITERALS_RAW: u32 = 0u;
const LITERALS_RLE: u32 = 1u;
const LITERALS_CODED: u32 = 2u;

// Apart from Outcome, because wgpu lets two kernels run together only if no buffer is written by both.
struct LiteralsOutcome {
    faults: atomic<u32>,
    done: atomic<u32>,
}

// What one block hands to the next: the three repeat offsets, and the position in the frame.
// carry.wgsl says how a block is decoded before they are known.
struct Carry {
    repeats: vec3<u32>,
    position: u32,
}

struct Block {
    literals: Literals,
    sequence_at: u32,
    sequence_count: u32,
    start: u32,
    end: u32,
    tables: array<u32, 3>,
    last_described: u32,
    span: u32,
    initial: Carry,
}

struct Outcome {
    carry: Carry,
    size: u32,
    faults: atomic<u32>,
    // One more than the sequences that were decoded, so that a block with none shows the kernel ran.
    sequences_done: u32,
    offsets_done: atomic<u32>,
    reach: atomic<u32>,
}

// Some literals and then a match. It holds running totals in place of the two lengths, so that a
// lane can find the sequence for any byte by a binary search.
struct Sequence {
    // Where the match ends, from the start of the block's output.
    end: u32,
    // How many of the block's literals this sequence and the earlier ones use.
    literals_end: u32,
    offset: u32,
}

struct Piece {
    at: u32,
    size: u32,
    frame_at: u32,
    sequence_at: u32,
    sequence_count: u32,
    literals: Literals,
}

struct Verdicts {
    // Not 0 once a kernel that executes matches has stopped early.
    stopped_early: atomic<u32>,
    // How many workgroups have finished, of the kernels from `judge` to `pack`.
    finished_workgroups: atomic<u32>,
    // The status of each input so far.
    inputs: array<atomic<u32>>,
}

// The byte at `position`, given the word that holds it. WGSL has no 8-bit type, so every buffer of
// bytes is read as words.
fn byte_of(word: u32, position: u32) -> u32 {
    return (word >> ((position % 4u) * 8u)) & 0xffu;
}
