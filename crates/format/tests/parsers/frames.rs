//! Zstandard's frame and block headers, against the values of RFC 8878.

use crate::assert_damaged;
use crate::fixtures::FRAME;
use kernpress_fixtures::patched;
use kernpress_format::zstd::{Block, FrameHeader, skip_frame};
use kernpress_format::{Cursor, Result};

fn header(after_magic: &[u8]) -> FrameHeader {
    let bytes = [&FRAME[..4], after_magic].concat();
    let mut cursor = Cursor::new(&bytes);
    let header = FrameHeader::read(&mut cursor).unwrap().unwrap();
    assert!(cursor.rest().is_empty());
    header
}

fn skip(frame: &[u8]) -> Result<u64> {
    skip_frame(&mut Cursor::new(frame))
}

#[test]
fn a_frame_header_has_fields_of_each_width() {
    let least = FrameHeader { window: 1024, dictionary_id: 0, content_size: None, has_checksum: false };
    assert_eq!(header(&[0, 0]), least);
    assert_eq!(
        header(&[4, 0xff]),
        FrameHeader { window: (1 << 41) + 7 * (1 << 38), has_checksum: true, ..least }
    );
    assert_eq!(header(&[0x20, 9]), FrameHeader { window: 9, content_size: Some(9), ..least });
    assert_eq!(
        header(&[0x41, 0, 7, 0, 0]),
        FrameHeader { dictionary_id: 7, content_size: Some(256), ..least }
    );
    assert_eq!(header(&[0x82, 0, 0, 1, 0, 0, 0, 1]).content_size, Some(1 << 24));
    assert_eq!(header(&[0xe3, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1]).window, 1 << 56);
}

#[test]
fn blocks_bound_a_frame() {
    let mut blocks = Cursor::new(&FRAME[6..]);
    assert_eq!(Block::read(&mut blocks), Ok((Block::Raw(b"abcd"), false)));
    assert_eq!(Block::read(&mut blocks), Ok((Block::Rle(b'x', 5), true)));
    assert_eq!(skip(FRAME), Ok(9));
    let compressed = patched(FRAME, 6, &[0x24]);
    assert_eq!(skip(&compressed), Ok((128 << 10) + 5));
    let skippable = b"\x5f\x2a\x4d\x18\x02\0\0\0ab";
    assert_eq!(skip(skippable), Ok(0));
}

#[test]
fn what_is_reserved_or_missing_is_damage() {
    assert_damaged(skip(&patched(FRAME, 0, &[0])), "no zstd frame starts at byte 0");
    assert_damaged(skip(&patched(FRAME, 4, &[0x28])), "the reserved bit");
    assert_damaged(skip(&patched(FRAME, 4, &[0x24])), "the zstd checksum");
    assert_damaged(skip(&patched(FRAME, 6, &[0x26])), "the reserved type");
    assert_damaged(skip(&patched(FRAME, 6, &[0x0a, 0, 0x10])), "declares 131073 bytes");
}
