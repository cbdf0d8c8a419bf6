//! Writes a zip file again with some members changed.
//!
//! Headers are copied with their extra fields, which hold owners and exact dates. Only sizes, checksums and offsets
//! change.

use super::{Packed, Record, Zip, ZipMember};
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Finished, Output};
use crate::base::work::Work;
use crate::codec::Level;
use crate::host::file_kind::ZIP_MAGIC;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Where one of the two kinds of header has the fields that both have. They follow each other from `version_at`.
#[derive(Clone, Copy)]
struct Shape {
    version_at: usize,
    /// The name follows this much, and the extra fields follow that.
    fixed_len: usize,
}

const LOCAL: Shape = Shape { version_at: 4, fixed_len: 30 };
const CENTRAL: Shape = Shape { version_at: 6, fixed_len: 46 };
/// These count from `version_at`.
const FLAGS_AT: usize = 2;
const CRC_AT: usize = 10;
const STORED_AT: usize = 14;
const LEN_AT: usize = 18;
const NAME_LEN_AT: usize = 22;
const EXTRA_LEN_AT: usize = 24;
/// These count from the start of a record in the central directory.
const COMMENT_LEN_AT: usize = 32;
const OFFSET_AT: usize = 42;

/// The flag that puts the sizes and the checksum after the content.
const HAS_DESCRIPTOR: u16 = 8;
/// The extra field with the numbers that take more than 32 bits, and the version that reads it.
const ZIP64_FIELD: u16 = 1;
const ZIP64_VERSION: u16 = 45;

fn u16_at(bytes: &[u8], at: usize) -> u16 {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |&field| u16::from_le_bytes(field))
}

fn set(bytes: &mut [u8], at: usize, value: &[u8]) {
    bytes[at..at + value.len()].copy_from_slice(value);
}

/// What a header is to say.
#[derive(Clone, Copy)]
struct Numbers {
    len: u64,
    stored: u64,
    /// Only changed content has one.
    new_crc: Option<u32>,
    /// Only the central directory has one.
    offset: Option<u64>,
}

impl Shape {
    /// The header at `at`, up to the end of its extra fields.
    fn range(self, bytes: &[u8], at: usize) -> Result<Range<usize>> {
        let [name, extra] =
            [NAME_LEN_AT, EXTRA_LEN_AT].map(|field| usize::from(u16_at(bytes, at + self.version_at + field)));
        let end = at + self.fixed_len + name + extra;
        if end > bytes.len() {
            fail!(Damaged, "the header at {at:#x} is cut short");
        }
        Ok(at..end)
    }

    fn edited(self, old: &[u8], numbers: Numbers) -> Result<Vec<u8>> {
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
fn ending(count: u64, directory: Range<u64>, comment: &[u8]) -> Vec<u8> {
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

impl Zip {
    pub(super) fn header(&self, member: &ZipMember) -> Result<Range<usize>> {
        LOCAL.range(&self.bytes, member.header_at)
    }

    /// Writes the file with the `changed` members, by index, and without the `removed` and its signatures. A wheel
    /// gets a RECORD to match. The result is read back.
    pub fn rewrite(
        &self,
        record: &Record,
        changed: &BTreeMap<usize, &Packed>,
        removed: &BTreeSet<usize>,
        output: Output,
        work: &Work,
    ) -> Result<Finished> {
        let dropped = &self.signatures() | removed;
        let new_record;
        let mut changed = changed.clone();
        if let Some(index) = record.member {
            let rows =
                changed.iter().map(|(&index, new)| (self.members[index].name.as_bytes(), new.fields.clone()));
            let text = Output::scratch()?;
            let gone = dropped.iter().map(|&index| self.members[index].name.as_bytes());
            text.write_at(0, &record.updated(rows.collect(), &gone.collect())?)?;
            new_record = self.pack(index, text.finish().map()?, Level::BEST, work)?;
            changed.insert(index, &new_record);
        }
        self.write(&changed, &dropped, &output, work)?;
        let output = output.finish();
        self.check_result(&Self::new(output.map()?)?, &changed, &dropped, work)
            .at(crate::package::FAILED_CHECK)?;
        Ok(output)
    }

    fn write(
        &self,
        changed: &BTreeMap<usize, &Packed>,
        dropped: &BTreeSet<usize>,
        output: &Output,
        work: &Work,
    ) -> Result<()> {
        let directory_at = self.bytes.len().min(self.archive.central_directory_start() as usize);
        let mut order = Vec::from_iter(0..self.members.len());
        order.sort_by_key(|&index| self.members[index].header_at);
        let ends = order.iter().skip(1).map(|&next| self.members[next].header_at).chain([directory_at]);
        let mut records = BTreeMap::new();
        let mut offset = 0;
        for (&index, end) in order.iter().zip(ends).filter(|(index, _)| !dropped.contains(index)) {
            let member = &self.members[index];
            let header = self.header(member)?;
            if end > directory_at
                || header.end + member.stored as usize > end
                || !self.bytes[header.clone()].starts_with(ZIP_MAGIC)
            {
                fail!(Damaged, "{} overlaps what follows it", member.name);
            }
            let mut numbers = Numbers { len: member.len, stored: member.stored, new_crc: None, offset: None };
            let start = offset;
            let mut source = self.bytes.part(header.start..end);
            if let Some(new) = changed.get(&index) {
                numbers =
                    Numbers { len: new.plain_len, stored: new.len(), new_crc: Some(new.crc), offset: None };
                let header = LOCAL.edited(&self.bytes[header], numbers)?;
                output.write_at(offset, &header)?;
                offset += header.len() as u64;
                source = new.bytes.clone();
            }
            output.copy_at(offset, &source, work, |chunk| source.release(chunk))?;
            offset += source.len() as u64;

            let old = CENTRAL.range(&self.bytes, member.record_at)?;
            let mut record =
                CENTRAL.edited(&self.bytes[old.clone()], Numbers { offset: Some(start), ..numbers })?;
            record.extend(self.bytes[old.end..].iter().take(u16_at(&record, COMMENT_LEN_AT).into()));
            records.insert(index, record);
        }
        let count = records.len() as u64;
        let mut directory = Vec::from_iter(records.into_values().flatten());
        directory.extend(ending(count, offset..offset + directory.len() as u64, self.archive.comment()));
        output.write_at(offset, &directory)
    }

    fn check_result(
        &self,
        new: &Self,
        changed: &BTreeMap<usize, &Packed>,
        dropped: &BTreeSet<usize>,
        work: &Work,
    ) -> Result<()> {
        let kept = Vec::from_iter((0..self.members.len()).filter(|index| !dropped.contains(index)));
        let facts = |member: &'_ ZipMember| (member.name.clone(), member.mode, member.is_file);
        if !kept.iter().map(|&index| facts(&self.members[index])).eq(new.members.iter().map(facts)) {
            fail!(Mismatch, "the members' names or modes differ from the input's");
        }
        let record = new.record(work)?;
        new.check_complete(&record)?;
        let check = |at: usize| {
            let result = if changed.contains_key(&kept[at]) {
                new.check_member(at, &record, work)
            } else {
                new.kind(at).map(drop)
            };
            result.at(&new.members[at].name)
        };
        work.in_order(&vec![0; kept.len()], check, |_, ()| Ok(()))
    }
}
