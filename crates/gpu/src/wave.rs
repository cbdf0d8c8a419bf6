//! Collects the blocks of one wave, and uploads what the kernels need for them.

use crate::gpu::Gpu;
use crate::headers::{Bounds, Place};
use crate::records::{self, Carry, Literals, LiteralsJob, SEQUENCE_BYTES, TABLE_BYTES, TableJob};
use crate::sections::{self, Steps, TableKind, TableRecipe};
use std::collections::HashMap;
use std::ops::Range;
use wgpu::Buffer;
use zerocopy::IntoBytes;

/// Keeps every dispatch and every loop over a wave's blocks far below 65,535, which is wgpu's default
/// limit on workgroups and some drivers' cap on a loop's trips.
const MAX_WAVE_BLOCKS: usize = 16_384;
/// No block needs more of any one buffer than this. The most is for 43,690 sequences of 12 bytes.
pub const MAX_BLOCK_NEED: usize = 640 << 10;
/// The kernels read a few words past either end of a stream, so the input starts and ends with this.
const INPUT_PADDING: [u8; 16] = [0; 16];
/// A table job that is always sound and reads no bytes. Blocks point at it for what they do not have.
const NO_TABLE: u32 = 0;

/// Consecutive blocks that go through each kernel together. A frame may span waves.
#[derive(Debug)]
pub struct Wave {
    /// Just the parts of the frames that the kernels read.
    pub input: Buffer,
    pub block_records: Buffer,
    pub table_jobs: Buffer,
    pub literals_jobs: Buffer,
    pub plan: Plan,
}

/// The host's copy of a wave's records, and the scratch that they need.
#[derive(Debug, Default)]
pub struct Plan {
    pub blocks: Vec<records::Block>,
    pub spans: Vec<Span>,
    pub table_jobs: Vec<TableJob>,
    pub literals_jobs: Vec<LiteralsJob>,
    pub literal_bytes: usize,
    pub sequence_count: usize,
}

/// The blocks of one frame in one wave.
#[derive(Debug)]
pub struct Span {
    /// The index of the input in its batch, and of the frame in its input.
    pub owner: usize,
    pub frame: usize,
    /// Their indices in the wave.
    pub blocks: Range<usize>,
    /// How many blocks of the input come before them.
    pub first_ordinal: usize,
    pub ends_frame: bool,
    /// Where they start and end in the frame's output.
    pub start: Bounds,
    pub end: Bounds,
}

/// Blocks that repeat a table, or use a predefined one, share its job.
#[derive(PartialEq, Eq, Hash)]
struct TableKey {
    descriptions_at: u32,
    steps: Steps,
}

pub struct WaveBuilder {
    input: Vec<u8>,
    plan: Plan,
    /// Where descriptions are in `input`, by their address in the host's memory.
    copied: HashMap<usize, u32>,
    job_indices: HashMap<TableKey, u32>,
}

impl WaveBuilder {
    pub fn new() -> Self {
        let mut builder = Self {
            input: INPUT_PADDING.to_vec(),
            plan: Plan::default(),
            copied: HashMap::new(),
            job_indices: HashMap::new(),
        };
        // As the first job, this is `NO_TABLE`.
        builder.add_table(TableRecipe::predefined(TableKind::LiteralLengths));
        builder
    }

    pub fn is_empty(&self) -> bool {
        self.plan.blocks.is_empty()
    }

    /// Whether one more block could take a buffer past `limit` bytes.
    pub fn is_full(&self, limit: usize) -> bool {
        let plan = &self.plan;
        let buffer_lens = [
            self.input.len(),
            plan.blocks.len() * size_of::<records::Block>(),
            plan.table_jobs.len() * TABLE_BYTES,
            plan.literal_bytes,
            plan.sequence_count * SEQUENCE_BYTES,
        ];
        plan.blocks.len() == MAX_WAVE_BLOCKS || buffer_lens.iter().any(|len| len + MAX_BLOCK_NEED > limit)
    }

    /// Counts the next block into its span. `ordinal` is its index among the blocks of the input `owner`.
    pub fn extend_span(&mut self, owner: usize, ordinal: usize, place: Place) {
        let index = self.plan.blocks.len();
        match self.plan.spans.last_mut() {
            Some(span) if !place.is_first => {
                span.blocks.end += 1;
                span.ends_frame = place.is_last;
                span.end = place.end;
            }
            _ => self.plan.spans.push(Span {
                owner,
                frame: place.frame,
                blocks: index..index + 1,
                first_ordinal: ordinal,
                ends_frame: place.is_last,
                start: place.start,
                end: place.end,
            }),
        }
    }

    /// Adds a block to the last span.
    pub fn add_block(&mut self, block: &sections::Block, initial: Carry) {
        let mut record = records::Block {
            literals: self.add_literals(block),
            sequence_at: self.plan.sequence_count as u32,
            tables: [NO_TABLE; 3],
            last_described: NO_TABLE,
            initial,
            span: self.plan.spans.len() as u32 - 1,
            ..Default::default()
        };
        if block.sequence_count > 0 {
            record.sequence_count = block.sequence_count as u32;
            self.plan.sequence_count += block.sequence_count;

            record.start = self.append(block.sequences);
            record.end = self.input.len() as u32;
            // Those bytes start with the block's own descriptions, which need no second copy.
            self.copied.insert(block.sequences.as_ptr().addr(), record.start);
            record.tables = block.tables.fse.map(|recipe| self.add_table(recipe));
            if let Some(kind) = block.last_described {
                record.last_described = record.tables[kind as usize];
            }
        }
        self.plan.blocks.push(record);
    }

    /// Returns the index of the job that builds the table.
    pub fn add_table(&mut self, recipe: TableRecipe) -> u32 {
        let start = self.append_once(recipe.descriptions);
        let key = TableKey { descriptions_at: start, steps: recipe.steps };
        *self.job_indices.entry(key).or_insert_with(|| {
            let index = self.plan.table_jobs.len() as u32;
            let end = start + recipe.descriptions.len() as u32;
            self.plan.table_jobs.push(TableJob { start, end, steps: recipe.steps.0 });
            index
        })
    }

    fn add_literals(&mut self, block: &sections::Block) -> Literals {
        let len = block.literal_count as u32;
        match block.literals {
            sections::Literals::Raw(bytes) => Literals { mode: Literals::RAW, at: self.append(bytes), len },
            sections::Literals::Rle(byte) => Literals { mode: Literals::RLE, at: byte.into(), len },
            sections::Literals::Coded { streams, stream_count } => {
                let at = self.plan.literal_bytes as u32;
                let literals = Literals { mode: Literals::CODED, at, len };
                self.plan.literal_bytes += block.literal_count;

                let tree = self.append_once(block.tables.tree);
                let [first, second, third, fourth] = streams.map(|stream| self.append(stream));
                self.plan.literals_jobs.push(LiteralsJob {
                    block: self.plan.blocks.len() as u32,
                    tree,
                    tree_end: tree + block.tables.tree.len() as u32,
                    stream_count,
                    stream_bounds: [first, second, third, fourth, self.input.len() as u32],
                    literals,
                });
                literals
            }
        }
    }

    /// Copies bytes to the input, and returns their position.
    fn append(&mut self, bytes: &[u8]) -> u32 {
        let at = self.input.len() as u32;
        self.input.extend_from_slice(bytes);
        at
    }

    /// Like `append`, for descriptions that many blocks use. They may come from an earlier wave's
    /// block or from the dictionary, so each wave copies them on first use.
    fn append_once(&mut self, descriptions: &[u8]) -> u32 {
        if descriptions.is_empty() {
            return 0;
        }
        let address = descriptions.as_ptr().addr();
        if let Some(&at) = self.copied.get(&address) {
            return at;
        }
        let at = self.append(descriptions);
        self.copied.insert(address, at);
        at
    }

    pub fn upload(mut self, gpu: &Gpu) -> Wave {
        self.append(&INPUT_PADDING);
        Wave {
            input: gpu.upload(&self.input),
            block_records: gpu.upload(self.plan.blocks.as_bytes()),
            table_jobs: gpu.upload(self.plan.table_jobs.as_bytes()),
            literals_jobs: gpu.upload(self.plan.literals_jobs.as_bytes()),
            plan: self.plan,
        }
    }
}
