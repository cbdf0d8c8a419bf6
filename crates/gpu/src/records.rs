//! The records that the host shares with the kernels. The shaders declare the same layouts.
//!
//! Positions in the input count from the start of the wave's input buffer.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The room for one FSE table: 512 rows of a word each.
pub const TABLE_BYTES: usize = 512 * 4;
/// The size of the shaders' `Sequence`, which the host never reads.
pub const SEQUENCE_BYTES: usize = 12;
/// The size of the shaders' `LiteralsOutcome`, which the host never reads.
pub const LITERALS_OUTCOME_BYTES: usize = 8;
/// A slab has one cell for each byte of output.
pub const CELL_BYTES: usize = 4;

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
        /// By mode: a position in the input, the repeated byte, or a position in the literals buffer.
        pub at: u32,
        pub len: u32,
    }

    /// What one block hands to the next. `carry.wgsl` describes the symbolic and relative forms.
    pub struct Carry {
        /// The last three offsets, the latest first.
        pub repeats: [u32; 3],
        /// A position in the frame's output, marked with `ABSOLUTE`, or else a number of bytes to add.
        pub position: u32,
    }

    /// A block. Raw and RLE blocks are literals with no sequences.
    pub struct Block {
        pub literals: Literals,
        /// How many sequences the wave's earlier blocks have, which is where its own are in their buffer.
        pub sequence_at: u32,
        pub sequence_count: u32,
        /// The bytes of the input that hold its table descriptions, and its bitstream after them.
        pub start: u32,
        pub end: u32,
        /// The jobs for the literal length, offset and match length tables.
        pub tables: [u32; 3],
        /// The job whose description the bitstream follows.
        pub last_described: u32,
        /// The index of its [`Span`].
        pub span: u32,
        /// The carry at the start of a frame or a wave, and `Carry::UNCHANGED` elsewhere.
        pub initial: Carry,
    }

    /// What the kernels found for a block.
    pub struct Outcome {
        /// The carry after the block.
        pub carry: Carry,
        /// How many bytes it decodes to.
        pub size: u32,
        /// The `FAULT` bits of `records.wgsl`.
        pub faults: u32,
        /// How much each of two kernels completed. The first counts from 1.
        pub sequences_done: u32,
        pub offsets_done: u32,
        /// The largest offset.
        pub reach: u32,
        /// WGSL aligns a struct that holds a vector to 16 bytes.
        pub padding: [u32; 3],
    }

    /// The blocks of one frame in one wave, and what they must keep to.
    pub struct Span {
        /// The index of the input in its batch.
        pub owner: u32,
        /// The index of its first block in the wave, and among the blocks of its input.
        pub first_block: u32,
        pub first_ordinal: u32,
        /// The index in the wave of the frame's last block, or `CONTINUES`.
        pub last_block: u32,
        pub max_block: u32,
        pub max_offset: u32,
        /// Where the input and the frame start in their output buffer. The size may be `UNKNOWN_SIZE`.
        pub room_start: u32,
        pub frame_at: u32,
        pub frame_size: u32,
    }

    /// An FSE table to build. Its index among the jobs is also its place in the tables buffer.
    pub struct TableJob {
        /// The bytes of the input that its descriptions must lie in.
        pub start: u32,
        pub end: u32,
        /// See [`Steps`](crate::sections::Steps).
        pub steps: u32,
    }

    /// What `tables` found for a job. For a table that it built, bits 0 to 3 hold the accuracy log, bit 4 is
    /// set, and the bits above hold how many bytes of descriptions were read.
    pub struct TableResult(u32);

    /// A block's Huffman-coded literals to decode.
    pub struct LiteralsJob {
        /// The index of the block in its wave.
        pub block: u32,
        /// The bytes of the input that describe the tree.
        pub tree: u32,
        pub tree_end: u32,
        /// 1 or 4.
        pub stream_count: u32,
        /// Where each stream starts in the input, and where the last one ends.
        pub stream_bounds: [u32; 5],
        pub literals: Literals,
    }

    /// A block with its place in an output buffer. It is empty if its input has failed.
    pub struct Piece {
        pub at: u32,
        pub size: u32,
        /// Where its frame starts. A match that reaches further back reads the dictionary.
        pub frame_at: u32,
        pub sequence_at: u32,
        pub sequence_count: u32,
        pub literals: Literals,
    }

    /// Some positions in an output buffer, and the indices of the pieces that may lie there.
    pub struct Task {
        pub start: u32,
        pub end: u32,
        pub first_piece: u32,
        pub piece_end: u32,
    }

    /// What one dispatch that executes matches works on.
    pub struct View {
        pub task: Task,
        /// The position of the slab's first cell, which starts a word.
        pub cells_start: u32,
        /// The part of the output that is bound.
        pub bound_start: u32,
        pub bound_end: u32,
        pub dictionary_len: u32,
    }
}

impl Literals {
    pub const RAW: u32 = 0;
    pub const RLE: u32 = 1;
    pub const CODED: u32 = 2;
}

impl Carry {
    /// Marks a position as counted from the start of its frame.
    pub const ABSOLUTE: u32 = 1 << 31;
    /// The repeat offsets that a frame starts with, unless a dictionary has others (section 3.1.1.5).
    pub const FIRST_REPEATS: [u32; 3] = [1, 4, 8];
    /// The carry that changes nothing.
    pub const UNCHANGED: Self =
        Self { repeats: [Self::incoming(0), Self::incoming(1), Self::incoming(2)], position: 0 };

    /// The symbolic offset that stands for the incoming repeat offset `slot`.
    const fn incoming(slot: u32) -> u32 {
        const SYMBOLIC: u32 = 1 << 31;
        const SLOT_SHIFT: u32 = 29;
        const NO_DECREMENT: u32 = (1 << SLOT_SHIFT) - 1;
        SYMBOLIC | slot << SLOT_SHIFT | NO_DECREMENT
    }

    pub fn frame_start(repeats: [u32; 3]) -> Self {
        Self { repeats, position: Self::ABSOLUTE }
    }

    pub fn is_absolute(&self) -> bool {
        self.position & Self::ABSOLUTE != 0
    }

    pub fn position_in_frame(&self) -> u64 {
        (self.position & !Self::ABSOLUTE).into()
    }
}

impl Span {
    pub const CONTINUES: u32 = u32::MAX;
    pub const UNKNOWN_SIZE: u32 = u32::MAX;
}

impl TableResult {
    const NOT_RUN: u32 = 0;
    const BAD: u32 = 1;
    const LEN_SHIFT: u32 = 5;

    pub fn has_run(self) -> bool {
        self.0 != Self::NOT_RUN
    }

    /// How many bytes of descriptions the kernel read, or `None` if it built no table.
    pub fn bytes_read(self) -> Option<u32> {
        if self.has_run() && self.0 != Self::BAD { Some(self.0 >> Self::LEN_SHIFT) } else { None }
    }
}
