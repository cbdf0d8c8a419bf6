//! What takes the place of a bare cubin in a data section, where its address and its length must stay.
//!
//! It is the cubin's ELF header and zeros. The last of those are its one section header, which marks its end.

use kernpress_binary::elf::raw::{EM_CUDA, Header, SECTION_LEN};
use kernpress_format::zstd::{Block, MAX_BLOCK};
use zerocopy::{FromBytes, IntoBytes};

/// The magic number, and a descriptor that announces a content size of four bytes, which is the window too.
const FRAME_START: [u8; 5] = [0x28, 0xb5, 0x2f, 0xfd, 0xa0];
const FRAME_HEADER_LEN: usize = FRAME_START.len() + size_of::<u32>();
const RAW_BLOCK_COST: usize = 3;
const RUN_BLOCK_COST: usize = 4;
/// Anything shorter is not worth clearing.
const LEAST_LEN: usize = 256;

pub fn is_cleared(head: &[u8]) -> bool {
    Header::read_from_prefix(head)
        .is_ok_and(|(own, _)| own.machine == EM_CUDA && own.shnum == 1 && own.phnum == 0)
}

/// Whether a cubin of `len` bytes can be cleared. It may be in a Zstandard frame of `frame_len` bytes.
pub fn can_clear(len: usize, frame_len: Option<usize>) -> bool {
    len >= LEAST_LEN && frame_len.is_none_or(|frame_len| Blocks::new(len, frame_len).is_some())
}

/// The header for a cubin of `len` bytes that begins with `head`.
fn header(head: &[u8], len: usize) -> Option<Header> {
    let (old, _) = Header::read_from_prefix(head).ok()?;
    let shoff = (len as u64).checked_sub(SECTION_LEN)?;
    Some(Header { shoff, shnum: 1, shstrndx: 0, phoff: 0, phnum: 0, ..old })
}

pub fn cleared_cubin(cubin: &[u8]) -> Option<Vec<u8>> {
    let mut cleared = vec![0; cubin.len()];
    header(cubin, cubin.len())?.write_to_prefix(&mut cleared).ok()?;
    Some(cleared)
}

/// A frame of exactly `frame_len` bytes that holds the same for a cubin of `len` bytes, which begins with `head`.
pub fn cleared_frame(head: &[u8], len: usize, frame_len: usize) -> Option<Vec<u8>> {
    let Blocks { raw, raw_len, runs } = Blocks::new(len, frame_len)?;
    let mut stored = vec![0; raw_len];
    header(head, len)?.write_to_prefix(&mut stored).ok()?;
    let mut frame = [&FRAME_START[..], &u32::try_from(len).ok()?.to_le_bytes()].concat();
    // The bytes are shared out evenly.
    let edge =
        |total: usize, count: usize, index: usize| (total as u64 * index as u64 / count as u64) as usize;
    for index in 0..raw {
        Block::Raw(&stored[edge(raw_len, raw, index)..edge(raw_len, raw, index + 1)])
            .write(false, &mut frame);
    }
    for index in 0..runs {
        let run_len = edge(len - raw_len, runs, index + 1) - edge(len - raw_len, runs, index);
        Block::Rle(0, run_len).write(index + 1 == runs, &mut frame);
    }
    Some(frame)
}

/// Raw blocks give a frame its length, and runs of zeros give the content the rest of its own.
struct Blocks {
    raw: usize,
    raw_len: usize,
    runs: usize,
}

impl Blocks {
    fn new(len: usize, frame_len: usize) -> Option<Self> {
        let (raw, runs) = (frame_len.div_ceil(MAX_BLOCK), len.div_ceil(MAX_BLOCK));
        let raw_len =
            frame_len.checked_sub(FRAME_HEADER_LEN + raw * RAW_BLOCK_COST + runs * RUN_BLOCK_COST)?;
        (raw_len >= raw * size_of::<Header>() && raw_len + runs <= len).then_some(Self { raw, raw_len, runs })
    }
}
