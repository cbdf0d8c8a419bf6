//! Dictionaries, formatted or raw.
//!
//! See section 5 of [RFC 8878](https://www.rfc-editor.org/rfc/rfc8878). A formatted one holds a magic
//! number, an ID, a Huffman tree, three FSE tables, three repeat offsets, and then its content.

use crate::gpu::{Gpu, records_in, whole};
use crate::kernels::Kernels;
use crate::records::{Carry, TABLE_BYTES, TableResult};
use crate::sections::{EntropyTables, TableKind, TableMode, TableRecipe, read_tree};
use crate::wave::WaveBuilder;
use crate::{Error, Result, damaged, status};
use kernpress_format::Cursor;
use std::sync::Arc;

const MAGIC: [u8; 4] = 0xEC30_A437_u32.to_le_bytes();
/// The magic number and the ID. Anything shorter is raw content.
const MIN_FORMATTED_LEN: usize = 8;
/// The kernels add a dictionary's length to a 31-bit position, in 32 bits.
const MAX_LEN: u64 = 1 << 30;

/// A dictionary on the device, from [`Decoder::dictionary_async`](crate::Decoder::dictionary_async).
#[derive(Debug, Clone)]
pub struct Dictionary {
    /// This is 0 for raw content.
    pub(crate) id: u32,
    pub(crate) repeats: [u32; 3],
    pub(crate) content: wgpu::Buffer,
    /// The length of the content.
    pub(crate) len: u32,
    /// The descriptions of its Huffman tree and FSE tables. Raw content has none.
    tree: Arc<[u8]>,
    fse_descriptions: Arc<[u8]>,
}

/// What precedes a dictionary's content.
struct Header<'a> {
    id: u32,
    tree: &'a [u8],
    fse_descriptions: &'a [u8],
    repeats: [u32; 3],
}

impl Dictionary {
    pub(crate) async fn load(gpu: &Gpu, kernels: &Kernels, bytes: &[u8]) -> Result<Self> {
        if bytes.len() as u64 > gpu.max_binding.min(MAX_LEN) {
            return Err(Error::Limit(format!(
                "the dictionary has {} bytes, but the most is 1 GiB or the device's max_storage_buffer_binding_size, {}",
                bytes.len(),
                gpu.max_binding
            )));
        }
        let mut cursor = Cursor::new(bytes);
        let header = if bytes.len() >= MIN_FORMATTED_LEN && bytes.starts_with(&MAGIC) {
            Header::read(gpu, kernels, &mut cursor).await?
        } else {
            Header::RAW
        };
        let content = cursor.rest();
        Ok(Self {
            id: header.id,
            repeats: header.repeats,
            content: gpu.guarded(|| Ok(gpu.upload(content))).await?,
            len: content.len() as u32,
            tree: header.tree.into(),
            fse_descriptions: header.fse_descriptions.into(),
        })
    }

    /// The tables that a frame's first block may reuse.
    pub(crate) fn tables(&self) -> EntropyTables<'_> {
        if self.tree.is_empty() {
            return EntropyTables::default();
        }
        EntropyTables { tree: &self.tree, fse: recipes(&self.fse_descriptions) }
    }
}

impl<'a> Header<'a> {
    const RAW: Self = Self { id: 0, tree: &[], fse_descriptions: &[], repeats: Carry::FIRST_REPEATS };

    async fn read(gpu: &Gpu, kernels: &Kernels, cursor: &mut Cursor<'a>) -> Result<Self> {
        cursor.take(MAGIC.len() as u64, "the dictionary's magic")?;
        let id = cursor.int(4, "the dictionary ID")? as u32;
        let tree = read_tree(cursor)?;
        let descriptions_len = measure_descriptions(gpu, kernels, cursor.rest()).await?;
        let fse_descriptions = cursor.take(descriptions_len.into(), "the dictionary's tables")?;
        let mut repeats = [0; 3];
        for repeat in &mut repeats {
            *repeat = cursor.int(4, "the dictionary's repeat offsets")? as u32;
        }
        let content_len = cursor.rest().len();
        if repeats.iter().any(|&repeat| repeat == 0 || repeat as usize > content_len) {
            return damaged("a repeat offset of the dictionary is outside its content");
        }
        Ok(Self { id, tree, fse_descriptions, repeats })
    }
}

/// A dictionary's tables, indexed by [`TableKind`]. It describes them in another order than a block.
fn recipes(descriptions: &[u8]) -> [TableRecipe<'_>; 3] {
    let offsets = TableRecipe::start(descriptions).then(TableKind::Offsets, TableMode::Described);
    let match_lengths = offsets.then(TableKind::MatchLengths, TableMode::Described);
    let literal_lengths = match_lengths.then(TableKind::LiteralLengths, TableMode::Described);
    [literal_lengths, offsets, match_lengths]
}

/// The length of the three descriptions that `bytes` starts with. Only reading them shows it, and
/// only the device has the code for that.
async fn measure_descriptions(gpu: &Gpu, kernels: &Kernels, bytes: &[u8]) -> Result<u32> {
    let last_described = recipes(bytes)[TableKind::LiteralLengths as usize];
    let mut builder = WaveBuilder::new();
    let index = builder.add_table(last_described) as usize;
    let submit = || {
        let wave = builder.upload(gpu);
        let tables = gpu.buffer((wave.plan.table_jobs.len() * TABLE_BYTES) as u64);
        let results = gpu.buffer((wave.plan.table_jobs.len() * size_of::<TableResult>()) as u64);
        let call =
            kernels.tables.call(gpu, &[&wave.input, &wave.table_jobs, &tables, &results].map(whole), 1);
        let mut encoder = gpu.encoder();
        call.record(&mut encoder.begin_compute_pass(&Default::default()));
        let staging = gpu.stage(&mut encoder, &results, results.size());
        gpu.submit(encoder);
        Ok([staging])
    };
    let staging = gpu.guarded(submit).await?;
    gpu.map(&staging).await?;
    let result = records_in::<TableResult>(&staging[0])?[index];
    if !result.has_run() {
        return Err(status::unfinished("tables"));
    }
    match result.bytes_read() {
        Some(len) => Ok(len),
        None => damaged("an FSE table description of the dictionary is invalid"),
    }
}
