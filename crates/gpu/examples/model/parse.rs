//! The sequences that libzstd finds in some content.
#![allow(unsafe_code)]

use crate::Result;
use zstd_sys::ZSTD_cParameter::ZSTD_c_compressionLevel;
use zstd_sys::*;

/// The cell of a literal. Any other is the position that its byte is a copy of.
pub const KNOWN: u32 = 1 << 31;

pub struct Frame {
    /// One for each byte, as the kernels first make them.
    pub cells: Vec<u32>,
    /// Where each sequence ends. The literals at the end of a block count as one.
    pub run_ends: Vec<usize>,
    pub block_count: usize,
}

impl Frame {
    pub fn parse(content: &[u8], level: i32) -> Result<Self> {
        let mut frame = Self { cells: Vec::new(), run_ends: Vec::new(), block_count: 0 };
        for sequence in sequences(content, level)? {
            frame.cells.extend((0..sequence.litLength).map(|_| KNOWN));
            let source = frame.cells.len() as u32 - sequence.offset;
            frame.cells.extend((0..sequence.matchLength).map(|index| source + index % sequence.offset));
            frame.run_ends.push(frame.cells.len());
            frame.block_count += usize::from(sequence.matchLength == 0);
        }
        if frame.cells.len() != content.len() {
            return Err("libzstd's sequences do not add up to the content".into());
        }
        Ok(frame)
    }
}

fn sequences(content: &[u8], level: i32) -> Result<Vec<ZSTD_Sequence>> {
    // SAFETY: the context is checked, and freed once. libzstd reads `content`, and writes at most `room`
    // sequences. It returns how many, unless that is an error code.
    unsafe {
        let room = ZSTD_sequenceBound(content.len());
        let mut found = Vec::with_capacity(room);
        let context = ZSTD_createCCtx();
        if context.is_null() {
            return Err("libzstd has no memory".into());
        }
        ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level);
        let count =
            ZSTD_generateSequences(context, found.as_mut_ptr(), room, content.as_ptr().cast(), content.len());
        ZSTD_freeCCtx(context);
        if ZSTD_isError(count) != 0 {
            return Err(zstd_safe::get_error_name(count).into());
        }
        found.set_len(count);
        Ok(found)
    }
}
