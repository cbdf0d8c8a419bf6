//! The records that the host shares with the kernels. The shaders declare the same layouts.
//! Positions in the input count from the start of the wave's input buffer.

use zerocopy::{FromBytes, Immutable, IntoBytes};

pub const TABLE_BYTES: usize = 512 * 4;
pub const SEQUENCE_BYTES: usize = 12;
/// Marks a state's position as counted from the start of its frame.
pub const ABSOLUTE: u32 = 1 << 31;
/// The state that changes nothing: each repeat offset is its incoming self.
pub const UNCHANGED: [u32; 4] = [0x9fff_ffff, 0xbfff_ffff, 0xdfff_ffff, 0];

/// What each bit of [`Outcome::faults`] means, from the lowest.
pub const FAULTS: [&str; 5] = [
    "an FSE table description is invalid",
    "the Huffman tree description is invalid",
    "a literals stream does not end with its last literal",
    "the sequences do not match their bitstream or their literals",
    "a match has offset 0 or starts before the frame",
];

macro_rules! records {
    ($($record:item)*) => {
        $(#[derive(Debug, Clone, Copy, Default, FromBytes, IntoBytes, Immutable)] #[repr(C)] $record)*
    };
}

records! {
    /// Where a block's literals are.
    pub struct Literals {
        /// `RAW`, `RLE` or `CODED`.
        pub mode: u32,
        /// A position in the input, the repeated byte, or a position in the literals buffer.
        pub at: u32,
        pub len: u32,
        /// The length of each Huffman stream's output but the last.
        pub segment: u32,
    }

    /// A block. Raw and RLE blocks are literals with no sequences.
    pub struct Block {
        pub literals: Literals,
        pub sequence_at: u32,
        pub sequence_count: u32,
        /// The table descriptions, and the bitstream after them.
        pub start: u32,
        pub end: u32,
        /// The jobs for the literal length, offset and match length tables.
        pub tables: [u32; 3],
        /// The job whose description the bitstream follows.
        pub last_described: u32,
        /// The state at the start of a frame or a wave, and `UNCHANGED` elsewhere.
        pub initial: [u32; 4],
    }

    /// What the kernels found for a block.
    pub struct Outcome {
        /// The repeat offsets and the position after the block.
        pub state: [u32; 4],
        pub size: u32,
        pub faults: u32,
        pub literals_done: u32,
        pub sequences_done: u32,
        pub offsets_done: u32,
        /// The largest offset.
        pub reach: u32,
        pub padding: [u32; 2],
    }

    pub struct TableJob {
        pub start: u32,
        pub end: u32,
        /// Five bits for each description up to this table's: 16, plus 4 times the mode, plus the kind.
        pub steps: u32,
        /// 0 on failure, or the accuracy log, plus 16, plus 32 times the bytes that were read.
        pub outcome: u32,
    }

    pub struct LiteralsJob {
        pub block: u32,
        pub tree: u32,
        pub tree_end: u32,
        pub streams: u32,
        pub bounds: [u32; 5],
        pub literals: Literals,
    }

    /// A sound, non-empty block with its place in an output buffer.
    pub struct Piece {
        pub at: u32,
        pub size: u32,
        pub frame_at: u32,
        pub sequence_at: u32,
        pub sequence_count: u32,
        pub literals: Literals,
    }

    /// One dispatch's view of a slab. Positions are in the output buffer.
    pub struct Slab {
        pub start: u32,
        pub end: u32,
        pub first_piece: u32,
        pub piece_end: u32,
        /// The part of the output that is bound.
        pub bound_start: u32,
        pub bound_end: u32,
        pub dictionary_len: u32,
        /// How many cells each kernel completed.
        pub expanded: u32,
        pub packed: u32,
    }
}

impl Literals {
    pub const RAW: u32 = 0;
    pub const RLE: u32 = 1;
    pub const CODED: u32 = 2;
}

const _: () = assert!(size_of::<Block>() == 64 && size_of::<Outcome>() == 48);
