//! Edits a zip file's headers in place. The zip crate would build them anew, and drop the extra fields that hold owners
//! and exact dates.

use crate::base::error::{Result, fail};
use std::ops::Range;

/// Where one of the two kinds of header has the fields that both have. They follow each other from `version_at`.
#[derive(Clone, Copy)]
pub struct Shape {
    version_at: usize,
    /// The name follows this much, and the extra fields follow that.
    fixed_len: usize,
}

pub const LOCAL: Shape = Shape { version_at: 4, fixed_len: 30 };
pub const CENTRAL: Shape = Shape { version_at: 6, fixed_len: 46 };
/// These count from `version_at`.
const FLAGS_AT: usize = 2;
const CRC_AT: usize = 10;
const STORED_AT: usize = 14;
const LEN_AT: usize = 18;
const NAME_LEN_AT: usize = 22;
const EXTRA_LEN_AT: usize = 24;
/// These count from the start of a record in the central directory.
pub const COMMENT_LEN_AT: usize = 32;
const OFFSET_AT: usize = 42;

/// The flag that puts the sizes and the checksum after the content.
const HAS_DESCRIPTOR: u16 = 8;
/// The extra field with the numbers that take more than 32 bits, and the version that reads it.
const ZIP64_FIELD: u16 = 1;
const ZIP64_VERSION: u16 = 45;

pub fn u16_at(bytes: &[u8], at: usize) -> u16 {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |&field| u16::from_le_bytes(field))
}

fn set(bytes: &mut [u8], at: usize, value: &[u8]) {
    bytes[at..at + value.len()].copy_from_slice(value);
}

/// What a header is to say.
#[derive(Clone, Copy)]
pub struct Numbers {
    pub len: u64,
    pub stored: u64,
    /// Only changed content has one.
    pub new_crc: Option<u32>,
    /// Only the central directory has one.
    pub offset: Option<u64>,
}

impl Shape {
    /// The header at `at`, up to the end of its extra fields.
    pub fn range(self, bytes: &[u8], at: usize) -> Result<Range<usize>> {
        let [name, extra] =
            [NAME_LEN_AT, EXTRA_LEN_AT].map(|field| usize::from(u16_at(bytes, at + self.version_at + field)));
        let end = at + self.fixed_len + name + extra;
        if end > bytes.len() {
            fail!(Damaged, "the header at {at:#x} is cut short");
        }
        Ok(at..end)
    }

    pub fn edited(self, old: &[u8], numbers: Numbers) -> Result<Vec<u8>> {
        let at = self.version_at;
        let (start, mut extra) = old.split_at(self.fixed_len + usize::from(u16_at(old, at + NAME_LEN_AT)));
        let mut header = start.to_vec();
        if let Some(crc) = numbers.new_crc {
            set(&mut header, at + CRC_AT, &crc.to_le_bytes());
            set(&mut header, at + FLAGS_AT, &(u16_at(old, at + FLAGS_AT) & !HAS_DESCRIPTOR).to_le_bytes());
        }
        let fields = [(at + LEN_AT, numbers.len), (at + STORED_AT, numbers.stored)];
        let fields =
            Vec::from_iter(fields.into_iter().chain(numbers.offset.map(|offset| (OFFSET_AT, offset))));
        let is_large = fields.iter().any(|&(_, value)| value >= u32::MAX.into());
        if is_large {
            set(&mut header, at, &u16_at(old, at).max(ZIP64_VERSION).to_le_bytes());
            header.extend([ZIP64_FIELD, 8 * fields.len() as u16].map(u16::to_le_bytes).as_flattened());
            header.extend(fields.iter().flat_map(|(_, value)| value.to_le_bytes()));
        }
        for (field, value) in fields {
            set(&mut header, field, &if is_large { u32::MAX } else { value as u32 }.to_le_bytes());
        }
        // Each extra field begins with its kind and the length of the rest.
        while !extra.is_empty() {
            let (field, rest) = extra.split_at(extra.len().min(4 + usize::from(u16_at(extra, 2))));
            if u16_at(field, 0) != ZIP64_FIELD {
                header.extend(field);
            }
            extra = rest;
        }
        let Ok(extra_len) = u16::try_from(header.len() - start.len()) else {
            fail!(Limit, "its extra fields take over 64 KiB")
        };
        set(&mut header, at + EXTRA_LEN_AT, &extra_len.to_le_bytes());
        Ok(header)
    }
}

/// What follows a central directory of `count` records, at `directory`.
pub fn ending(count: u64, directory: Range<u64>, comment: &[u8]) -> Vec<u8> {
    let len = directory.end - directory.start;
    let mut bytes = Vec::new();
    if count >= u16::MAX.into() || directory.end >= u32::MAX.into() {
        const REST_OF_RECORD: u64 = 44;
        bytes.extend([&b"PK\x06\x06"[..], &REST_OF_RECORD.to_le_bytes()].concat());
        bytes.extend([ZIP64_VERSION; 2].map(u16::to_le_bytes).as_flattened());
        // The zeros are the numbers of two disks.
        bytes.extend([0, count, count, len, directory.start].map(u64::to_le_bytes).as_flattened());
        bytes.extend(
            [&b"PK\x06\x07\0\0\0\0"[..], &directory.end.to_le_bytes(), &1_u32.to_le_bytes()].concat(),
        );
    }
    bytes.extend(b"PK\x05\x06\0\0\0\0");
    bytes.extend([u16::try_from(count).unwrap_or(u16::MAX); 2].map(u16::to_le_bytes).as_flattened());
    bytes.extend(
        [len, directory.start]
            .map(|value| u32::try_from(value).unwrap_or(u32::MAX).to_le_bytes())
            .as_flattened(),
    );
    bytes.extend((comment.len() as u16).to_le_bytes());
    bytes.extend(comment);
    bytes
}
