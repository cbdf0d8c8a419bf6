//! Writes a frame that may refer to bytes which the reader already has.

use super::{Level, parser};
use crate::Result;
use crate::Work;
use crate::sys::zstd::Compressor;
use zstd_sys::ZSTD_cParameter::*;

const STEP: usize = 1 << 20;

/// Compresses `plain` with `prefix` before it in the window. The archive has its own checksums.
pub fn compress_after(prefix: &[u8], plain: &[u8], level: Level, work: &Work) -> Result<Vec<u8>> {
    let window_log = (prefix.len() + plain.len()).next_power_of_two().ilog2().clamp(10, 31) as i32;
    let parameters = [
        (ZSTD_c_compressionLevel, level.number().into()),
        (ZSTD_c_windowLog, window_log),
        // The output must not depend on whether the prefix happens to lie just before the source.
        (ZSTD_c_experimentalParam15, 1),
        (ZSTD_c_enableLongDistanceMatching, if window_log > 22 || level.number() < 9 { 1 } else { 2 }),
    ];
    let (mut compressor, mut frame) = (Compressor::new(plain, &parameters)?, Vec::new());
    compressor.set_prefix(prefix)?;
    for start in (0..plain.len().max(1)).step_by(STEP) {
        work.progress.check()?;
        let end = plain.len().min(start + STEP);
        compressor.advance(end, false, &mut frame)?;
        work.progress.advance(end - start);
    }
    Ok(frame)
}

/// As `compress_after`, for machine code, where our own parser does better.
///
/// An archive is written once and shipped often, so the parser works one level harder than it is
/// asked to. That is still faster than libzstd, which is tried too at the last level.
pub fn compress_code_after(prefix: &[u8], plain: &[u8], level: Level, work: &Work) -> Result<Vec<u8>> {
    let (data, harder) = ([prefix, plain].concat(), Level::new(level.number() + 1));
    let own = parser::compress(&data, prefix.len(), &[], *harder.as_ref().unwrap_or(&level), false, work)?;
    match own {
        Some(own) if harder.is_ok() => Ok(own),
        _ => {
            let stock = compress_after(prefix, plain, level, work)?;
            Ok(own.filter(|own| own.len() < stock.len()).unwrap_or(stock))
        }
    }
}
