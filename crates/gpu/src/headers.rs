//! Walks the frames and blocks of an input. The CPU reads only their headers.
//!
//! See section 3.1 of [RFC 8878](https://www.rfc-editor.org/rfc/rfc8878).

use crate::sections::Block;
use crate::{Dictionary, Error, Result, damaged};
use kernpress_format::Cursor;
use kernpress_format::zstd::{self, FrameHeader, MAX_BLOCK};

/// The kernels keep an offset in 31 bits.
const MAX_WINDOW: u64 = 1 << 31;

/// How many bytes some blocks can decode to. Only the device can tell how long their matches are.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bounds {
    pub least: u64,
    pub most: u64,
}

impl Bounds {
    fn and(self, block: &Block, max_block: usize) -> Self {
        const MIN_MATCH: usize = 3;
        let most = if block.sequence_count == 0 { block.literal_count } else { max_block };
        let least = most.min(block.literal_count + MIN_MATCH * block.sequence_count);
        Self { least: self.least + least as u64, most: self.most + most as u64 }
    }
}

/// Where a block is in its input.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    /// The index of its frame.
    pub frame: usize,
    pub is_first: bool,
    pub is_last: bool,
    /// Where it starts and ends in its frame's output.
    pub start: Bounds,
    pub end: Bounds,
}

/// What is checked about a frame once its blocks are decoded.
#[derive(Debug, Clone, Copy)]
pub struct Frame {
    pub block_count: usize,
    /// The most bytes that a block may decode to.
    pub max_block: usize,
    pub max_offset: u64,
    pub content_size: Option<u64>,
    pub bounds: Bounds,
    pub checksum: Option<u32>,
}

/// Walks the frames of one input, and hands `visit` each block.
pub fn walk<'a>(
    input: &'a [u8],
    dictionary: Option<&'a Dictionary>,
    max_output: u64,
    mut visit: impl FnMut(Block<'a>, Place),
) -> Result<Vec<Frame>> {
    if input.is_empty() {
        return damaged("the input is empty");
    }
    let mut cursor = Cursor::new(input);
    let mut frames = Vec::new();
    while !cursor.rest().is_empty() {
        // A skippable frame gives no header.
        if let Some(header) = FrameHeader::read(&mut cursor)? {
            check_dictionary(&header, dictionary)?;
            frames.push(walk_frame(&mut cursor, &header, frames.len(), dictionary, max_output, &mut visit)?);
        }
    }
    Ok(frames)
}

/// A frame that names no dictionary is decoded with whichever is given.
fn check_dictionary(header: &FrameHeader, dictionary: Option<&Dictionary>) -> Result<()> {
    let given_id = dictionary.map(|given| u64::from(given.id));
    if header.dictionary_id != 0 && given_id != Some(header.dictionary_id) {
        return Err(Error::Dictionary(header.dictionary_id as u32));
    }
    Ok(())
}

/// Walks what follows a frame's header.
fn walk_frame<'a>(
    cursor: &mut Cursor<'a>,
    header: &FrameHeader,
    index: usize,
    dictionary: Option<&'a Dictionary>,
    max_output: u64,
    visit: &mut impl FnMut(Block<'a>, Place),
) -> Result<Frame> {
    let max_block = header.window.min(MAX_BLOCK as u64) as usize;
    let mut tables = dictionary.map(Dictionary::tables).unwrap_or_default();
    let mut block_count = 0;
    let mut bounds = Bounds::default();
    loop {
        let (stored, is_last) = zstd::Block::read(cursor)?;
        let block = Block::read(stored, tables, max_block).map_err(|error| match error {
            Error::Damaged(why) => Error::Damaged(format!("block {block_count}: {why}")),
            other => other,
        })?;
        let end = bounds.and(&block, max_block);
        tables = block.tables;
        visit(block, Place { frame: index, is_first: block_count == 0, is_last, start: bounds, end });
        bounds = end;
        block_count += 1;
        if is_last {
            break;
        }
    }
    let checksum = if header.has_checksum { Some(cursor.int(4, "the checksum")? as u32) } else { None };
    check_sizes(header, bounds.most, max_output)?;
    // All of a dictionary stays in reach, whatever the window.
    let max_offset = header.window + dictionary.map_or(0, |given| given.len.into());
    Ok(Frame { block_count, max_block, max_offset, content_size: header.content_size, bounds, checksum })
}

/// Checks the declared sizes against the most that the blocks can produce, and against our limits.
fn check_sizes(header: &FrameHeader, most_output: u64, max_output: u64) -> Result<()> {
    if let Some(size) = header.content_size {
        if size > most_output {
            return damaged(format!(
                "the frame declares {size} bytes, but its blocks hold at most {most_output}"
            ));
        }
        if size > max_output {
            return Err(too_large("the output", size, max_output));
        }
    }
    if header.window > MAX_WINDOW {
        return Err(too_large("the window", header.window, max_output));
    }
    Ok(())
}

pub fn too_large(what: &str, size: u64, max_output: u64) -> Error {
    Error::Limit(format!(
        "{what} takes {size} bytes, but one buffer holds {max_output} (the device's max_buffer_size, up to 2 GiB)"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Walks an empty frame whose window is 2^`log` bytes, for a device with buffers of 1 MiB.
    fn walk_with_window(log: u8) -> Result<Vec<Frame>> {
        let frame = [0x28, 0xb5, 0x2f, 0xfd, 0, (log - 10) << 3, 1, 0, 0];
        walk(&frame, None, 1 << 20, |_, _| {})
    }

    #[test]
    fn a_window_may_exceed_a_buffer_but_not_2_gib() {
        assert_eq!(walk_with_window(31).unwrap()[0].max_offset, 1 << 31);
        assert!(matches!(walk_with_window(32), Err(Error::Limit(_))));
    }
}
