//! The structure that both headers have: an index of tags, and their values. All numbers are big-endian.
//!
//! See <https://rpm-software-management.github.io/rpm/manual/format_header.html>.

use super::tags::Tag;
use crate::base::error::{Context, Result, fail};
use kernpress_format::Cursor;
use std::collections::BTreeMap;
use zerocopy::big_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// It ends with the version, 1, and four reserved bytes.
const MAGIC: &[u8] = b"\x8e\xad\xe8\x01\0\0\0\0";
/// rpm's own limits.
const MAX_TAGS: u64 = 0xffff;
const MAX_DATA_LEN: u64 = 256 << 20;
const MAX_ITEMS: u32 = 0xf_ffff;

/// The types of values.
const CHAR: u32 = 1;
const INT8: u32 = 2;
const INT16: u32 = 3;
const INT32: u32 = 4;
const INT64: u32 = 5;
const STRING: u32 = 6;
const BIN: u32 = 7;
const STRING_ARRAY: u32 = 8;
const I18N_STRING: u32 = 9;

#[derive(FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct IndexEntry {
    tag: U32,
    kind: U32,
    offset: U32,
    count: U32,
}

const ENTRY_LEN: usize = 16;
const _: () = assert!(size_of::<IndexEntry>() == ENTRY_LEN);

impl IndexEntry {
    /// Each number is within the limits, or has been negated on purpose.
    fn new(tag: Tag, kind: u32, offset: usize, count: usize) -> Self {
        Self {
            tag: tag.into(),
            kind: kind.into(),
            offset: (offset as u32).into(),
            count: (count as u32).into(),
        }
    }
}

/// An array of numbers or of strings, as it is stored.
#[derive(Debug, Clone)]
struct Value {
    kind: u32,
    count: usize,
    data: Vec<u8>,
}

/// The size of one number, which is its alignment too. Strings have none.
fn width(kind: u32) -> Option<usize> {
    match kind {
        CHAR | INT8 | BIN => Some(1),
        INT16 => Some(2),
        INT32 => Some(4),
        INT64 => Some(8),
        _ => None,
    }
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl Value {
    /// Reads the value with which `data` begins.
    fn read(entry: &IndexEntry, data: &[u8]) -> Result<Self> {
        let (kind, count) = (entry.kind.get(), entry.count.get());
        if kind != BIN && count > MAX_ITEMS {
            fail!(Limit, "it has {count} values, over the limit of {MAX_ITEMS}");
        }
        let Some(last) = (count as usize).checked_sub(1) else { fail!(Damaged, "it has no value") };
        let len = match (kind, width(kind)) {
            (_, Some(width)) => Some(u64::from(count) * width as u64),
            (STRING | STRING_ARRAY | I18N_STRING, _) => {
                memchr::memchr_iter(0, data).nth(last).map(|end| end as u64 + 1)
            }
            _ => fail!(Damaged, "it has the unknown type {kind}"),
        };
        let Some(len) = len else { fail!(Damaged, "a string has no end") };
        Ok(Self { kind, count: count as usize, data: Cursor::new(data).take(len, "its value")?.into() })
    }

    /// The stored bytes of each number or string.
    fn items(&self) -> Vec<&[u8]> {
        match width(self.kind) {
            Some(width) => self.data.chunks(width).collect(),
            None => self.data.split_inclusive(|&byte| byte == 0).collect(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Header {
    /// The tag that marks all the others as the original ones. Headers from before rpm 4 have none.
    pub region: Option<Tag>,
    values: BTreeMap<Tag, Value>,
}

impl Header {
    /// Reads the next header, whose first tag should be `region`.
    pub fn read(cursor: &mut Cursor, region: Tag) -> Result<Self> {
        if cursor.take(MAGIC.len() as u64, "the magic number")? != MAGIC {
            fail!(Damaged, "it lacks the magic number");
        }
        let tag_count = big_endian(cursor.take(4, "the number of tags")?);
        let data_len = big_endian(cursor.take(4, "the size of the data")?);
        check_size(tag_count, data_len)?;
        let index = cursor.take(tag_count * ENTRY_LEN as u64, "the index")?;
        let data = cursor.take(data_len, "the data")?;
        let mut entries = <[IndexEntry]>::ref_from_bytes(index).expect("whole entries");
        let region = entries.first().map(|first| first.tag.get()).filter(|&tag| tag == region);
        if region.is_some() {
            entries = &entries[1..];
        }

        let mut values = BTreeMap::new();
        let mut end = 0;
        for entry in entries {
            let (tag, offset) = (entry.tag.get(), entry.offset.get() as usize);
            // As no two values overlap, their copies take no more memory than the header has bytes.
            let Some(rest) = data.get(offset..).filter(|_| offset >= end) else {
                fail!(Damaged, "tag {tag} overlaps the one before it, or lies past the end");
            };
            let value = Value::read(entry, rest).at(format_args!("tag {tag}"))?;
            end = offset + value.data.len();
            if values.insert(tag, value).is_some() {
                fail!(Damaged, "tag {tag} occurs twice");
            }
        }
        Ok(Self { region, values })
    }

    /// Lays the header out as rpm does, in the order of its tags.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (mut index, mut data) = (Vec::new(), Vec::new());
        for (&tag, value) in &self.values {
            data.resize(data.len().next_multiple_of(width(value.kind).unwrap_or(1)), 0);
            index.push(IndexEntry::new(tag, value.kind, data.len(), value.count));
            data.extend_from_slice(&value.data);
        }
        if let Some(tag) = self.region {
            index.insert(0, IndexEntry::new(tag, BIN, data.len(), ENTRY_LEN));
            // The region's value is one more entry, whose offset is the size of the index, negated.
            let offset = (index.len() * ENTRY_LEN).wrapping_neg();
            data.extend_from_slice(IndexEntry::new(tag, BIN, offset, ENTRY_LEN).as_bytes());
        }
        check_size(index.len() as u64, data.len() as u64)?;
        let sizes = [index.len(), data.len()].map(|size| U32::new(size as u32));
        Ok([MAGIC, sizes.as_bytes(), index.as_bytes(), &data].concat())
    }

    pub fn tags(&self) -> impl Iterator<Item = Tag> {
        self.values.keys().copied()
    }

    pub fn has(&self, tag: Tag) -> bool {
        self.values.contains_key(&tag)
    }

    pub fn remove(&mut self, tag: Tag) {
        self.values.remove(&tag);
    }

    /// Fails if the tag is there, and does not have one value for each of so many files.
    pub fn check_count(&self, tag: Tag, file_count: usize) -> Result<()> {
        match self.values.get(&tag) {
            Some(Value { count, .. }) if *count != file_count => {
                fail!(Damaged, "tag {tag} has {count} values for {file_count} files")
            }
            _ => Ok(()),
        }
    }

    /// A tag that is missing has no numbers.
    pub fn numbers(&self, tag: Tag) -> Result<Vec<u64>> {
        let Some(value) = self.values.get(&tag) else { return Ok(Vec::new()) };
        if !matches!(value.kind, INT16 | INT32 | INT64) {
            fail!(Damaged, "tag {tag} should hold numbers");
        }
        Ok(value.items().into_iter().map(big_endian).collect())
    }

    pub fn number(&self, tag: Tag) -> Result<Option<u64>> {
        Ok(self.numbers(tag)?.first().copied())
    }

    /// A tag that is missing has no strings.
    pub fn strings(&self, tag: Tag) -> Result<Vec<&[u8]>> {
        let Some(value) = self.values.get(&tag) else { return Ok(Vec::new()) };
        if width(value.kind).is_some() {
            fail!(Damaged, "tag {tag} should hold strings");
        }
        Ok(value.items().into_iter().map(|string| &string[..string.len() - 1]).collect())
    }

    pub fn string(&self, tag: Tag) -> Result<Option<&[u8]>> {
        Ok(self.strings(tag)?.first().copied())
    }

    /// The value of a tag that holds raw bytes.
    pub fn binary(&self, tag: Tag) -> Option<&[u8]> {
        self.values.get(&tag).filter(|value| value.kind == BIN).map(|value| &value.data[..])
    }

    /// Gives a tag that is there new items of the same type. A tag cannot be empty, so with no items it goes.
    fn set_items(&mut self, tag: Tag, count: usize, data: Vec<u8>) {
        if count == 0 {
            self.remove(tag);
        } else if let Some(value) = self.values.get_mut(&tag) {
            *value = Value { kind: value.kind, count, data };
        }
    }

    /// Replaces the numbers of a tag, if it is there.
    pub fn set_numbers(&mut self, tag: Tag, numbers: &[u64]) -> Result<()> {
        let Some(value) = self.values.get(&tag) else { return Ok(()) };
        let Some(width) = width(value.kind) else { fail!(Damaged, "tag {tag} should hold numbers") };
        let mut data = Vec::new();
        for &number in numbers {
            let bytes = &number.to_be_bytes()[size_of::<u64>() - width..];
            if big_endian(bytes) != number {
                fail!(Limit, "tag {tag} cannot hold {number}; build the package again from the new files");
            }
            data.extend_from_slice(bytes);
        }
        self.set_items(tag, numbers.len(), data);
        Ok(())
    }

    /// Sets a size in whichever of its two tags is there. One that outgrows the 32 bits of `short` moves to `long`.
    pub fn set_size(&mut self, short: Tag, long: Tag, size: u64) -> Result<()> {
        if size >= u32::MAX.into() && self.values.remove(&short).is_some() {
            self.values.insert(long, Value { kind: INT64, count: 1, data: vec![0; size_of::<u64>()] });
        }
        self.set_numbers(short, &[size])?;
        self.set_numbers(long, &[size])
    }

    /// Replaces the strings of a tag that `strings` has read.
    pub fn set_strings(&mut self, tag: Tag, strings: &[&[u8]]) {
        let data = strings.iter().flat_map(|string| string.iter().copied().chain([0])).collect();
        self.set_items(tag, strings.len(), data);
    }

    /// Replaces the value of a tag that `binary` has read.
    pub fn set_binary(&mut self, tag: Tag, bytes: Vec<u8>) {
        self.set_items(tag, bytes.len(), bytes);
    }

    /// Keeps those of a tag's values whose positions `stays` accepts.
    pub fn retain(&mut self, tag: Tag, stays: impl Fn(usize) -> bool) {
        let Some(value) = self.values.get(&tag) else { return };
        let items = value.items().into_iter().enumerate();
        let kept = Vec::from_iter(items.filter(|&(index, _)| stays(index)).map(|(_, item)| item));
        self.set_items(tag, kept.len(), kept.concat());
    }
}

fn check_size(tag_count: u64, data_len: u64) -> Result<()> {
    if tag_count > MAX_TAGS || data_len >= MAX_DATA_LEN {
        fail!(Limit, "it has {tag_count} tags in {data_len} bytes, over the limit of {MAX_TAGS} in 256 MiB");
    }
    Ok(())
}

#[test]
fn a_size_moves_to_its_long_tag_and_other_numbers_must_fit() {
    let (short, long, array) = (1009, 5009, 1028);
    let value = Value { kind: INT32, count: 1, data: vec![0; 4] };
    let mut header = Header { region: Some(63), values: [(short, value.clone()), (array, value)].into() };
    for (size, expected) in [(7, [Some(7), None]), (5 << 30, [None, Some(5 << 30)]), (7, [None, Some(7)])] {
        header.set_size(short, long, size).unwrap();
        let read = Header::read(&mut Cursor::new(&header.to_bytes().unwrap()), 63).unwrap();
        assert_eq!([short, long].map(|tag| read.number(tag).unwrap()), expected);
    }
    let error = header.set_numbers(array, &[1, 5 << 30]).unwrap_err();
    assert!(error.to_string().starts_with("too large: tag 1028 cannot hold"), "{error}");
}
