//! The framing of an xz stream: its header, its blocks' headers, its index and its footer.
//! See <https://tukaani.org/xz/xz-file-format.txt>. The `liblzma` crate gives no access to these.

use liblzma::stream::Check;
use std::ops::Range;

const HEADER_MAGIC: &[u8] = b"\xfd7zXZ\0";
const FOOTER_MAGIC: &[u8] = b"YZ";
/// The length of the stream's header, and also of its footer.
const HEADER_LEN: usize = 12;
/// Where the header names the kind of checksum.
const CHECK_AT: usize = 7;
/// Each kind of checksum that liblzma computes, and its length.
const CHECKS: [(Check, usize); 4] =
    [(Check::None, 0), (Check::Crc32, 4), (Check::Crc64, 8), (Check::Sha256, 32)];
const CRC_LEN: usize = 4;
/// Everything is padded to a multiple of this.
const ALIGNMENT: usize = 4;
/// The flags of a block header that has the compressed size and the plain size.
const HAS_SIZES: u8 = 0xc0;
/// The number of the LZMA2 filter and the length of its one setting, the window.
const LZMA2_FILTER: &[u8] = &[0x21, 1];
/// A longer index is not worth holding in memory. It lists about a million blocks.
const MAX_INDEX_LEN: usize = 8 << 20;

/// A block's entry in the index.
#[derive(Debug, Clone, Copy)]
pub struct Record {
    /// The block's header, data and checksum, without the padding between the last two.
    pub unpadded_len: usize,
    pub plain_len: u64,
}

#[derive(Debug, Clone)]
pub struct Block {
    pub check: u8,
    pub record: Record,
    /// Where it lies in the file, and where its content lies in the plain stream.
    pub stored: Range<usize>,
    pub plain: Range<u64>,
}

/// The checksum with this number and its length, if liblzma computes it.
pub fn known_check(check: u8) -> Option<(Check, usize)> {
    CHECKS.into_iter().find(|&(known, _)| known as u8 == check)
}

/// The window of a stream's first block.
pub fn window(stream: &[u8]) -> Option<u64> {
    const MAX_SETTING: u8 = 40;
    let header = block_header(stream.get(HEADER_LEN..)?)?;
    let setting = *header.get(memchr::memmem::rfind(header, LZMA2_FILTER)? + LZMA2_FILTER.len())?;
    (setting <= MAX_SETTING).then(|| (2 | u64::from(setting) & 1) << (setting / 2 + 11))
}

/// A block's header, without its checksum.
fn block_header(block: &[u8]) -> Option<&[u8]> {
    block.get(..ALIGNMENT * usize::from(*block.first()?))
}

/// The blocks that the index lists, if `file` is exactly one stream with a sound header, index and footer.
/// The blocks themselves are not checked.
pub fn blocks(file: &[u8]) -> Option<Vec<Block>> {
    let check = *file.get(CHECK_AT)?;
    known_check(check)?;
    let (before, footer) = file.split_last_chunk::<HEADER_LEN>()?;
    let backward_size = usize::try_from(u32::from_le_bytes(*footer[CRC_LEN..].first_chunk()?)).ok()?;
    if backward_size >= MAX_INDEX_LEN / ALIGNMENT || !file.starts_with(&header(check)) {
        return None;
    }
    let index_at = before.len().checked_sub((backward_size + 1) * ALIGNMENT)?;
    let mut index = &before[index_at + 1..];
    let mut blocks = Vec::new();
    let mut stored = HEADER_LEN..HEADER_LEN;
    let mut plain = 0..0_u64;
    for _ in 0..read_number(&mut index)? {
        let unpadded_len = usize::try_from(read_number(&mut index)?).ok()?;
        let record = Record { unpadded_len, plain_len: read_number(&mut index)? };
        stored = stored.end..stored.end.checked_add(unpadded_len.checked_next_multiple_of(ALIGNMENT)?)?;
        plain = plain.end..plain.end.checked_add(record.plain_len)?;
        if stored.is_empty() {
            return None;
        }
        blocks.push(Block { check, record, stored: stored.clone(), plain: plain.clone() });
    }
    // There is only one way to write these records, so this checks every other field of the index and the footer.
    let records = Vec::from_iter(blocks.iter().map(|block| block.record));
    (stored.end == index_at && file[index_at..] == trailer(check, &records)).then_some(blocks)
}

impl Block {
    /// What goes before and after the block to make it a stream of its own.
    pub fn framing(&self) -> (Vec<u8>, Vec<u8>) {
        (header(self.check), trailer(self.check, &[self.record]))
    }

    /// Writes the block, which lies in `file`, with both its sizes in its header. With those, xz unpacks blocks in parallel.
    pub fn write(&self, file: &[u8], stream: &mut Vec<u8>) -> Option<Record> {
        let block = file.get(self.stored.clone())?;
        let old_header = block_header(block)?;
        let old_len = old_header.len() + CRC_LEN;
        let body_len = self.record.unpadded_len.checked_sub(old_len)?;
        let (&flags, mut filters) = old_header.get(1..)?.split_first()?;
        for _ in 0..(flags & HAS_SIZES).count_ones() {
            read_number(&mut filters)?;
        }
        let mut header = vec![0, flags | HAS_SIZES];
        write_number(body_len.checked_sub(known_check(self.check)?.1)? as u64, &mut header);
        write_number(self.record.plain_len, &mut header);
        header.extend(filters);
        header[0] = u8::try_from(header.len().div_ceil(ALIGNMENT)).ok()?;
        pad_and_add_crc(&mut header);
        stream.extend(&header);
        stream.extend(&block[old_len..]);
        Some(Record { unpadded_len: header.len() + body_len, ..self.record })
    }
}

pub fn header(check: u8) -> Vec<u8> {
    let flags = [0, check];
    [HEADER_MAGIC, &flags, &crc(&flags)].concat()
}

/// The index and the footer.
pub fn trailer(check: u8, records: &[Record]) -> Vec<u8> {
    let mut index = vec![0];
    write_number(records.len() as u64, &mut index);
    for record in records {
        write_number(record.unpadded_len as u64, &mut index);
        write_number(record.plain_len, &mut index);
    }
    pad_and_add_crc(&mut index);
    let backward_size = (index.len() / ALIGNMENT - 1) as u32;
    let fields = [&backward_size.to_le_bytes()[..], &[0, check]].concat();
    [&index[..], &crc(&fields), &fields, FOOTER_MAGIC].concat()
}

fn crc(bytes: &[u8]) -> [u8; CRC_LEN] {
    crc32fast::hash(bytes).to_le_bytes()
}

fn pad_and_add_crc(bytes: &mut Vec<u8>) {
    bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
    bytes.extend(crc(bytes));
}

/// A number takes up to nine bytes. Each holds seven bits, the lowest first, and has its top bit set if more follow.
fn read_number(bytes: &mut &[u8]) -> Option<u64> {
    let len = bytes.iter().take(9).position(|&byte| byte < 0x80)? + 1;
    let digits = bytes.split_off(..len)?;
    Some(digits.iter().rfold(0, |number, &byte| (number << 7) | u64::from(byte & 0x7f)))
}

fn write_number(mut number: u64, bytes: &mut Vec<u8>) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}
