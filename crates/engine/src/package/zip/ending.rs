//! The records after the central directory, which say where that is. See sections 4.3.14 to 4.3.16 of the APPNOTE.

use super::headers::{CENTRAL_MAGIC, Local, ZIP64_VERSION};
use crate::base::error::{Result, fail};
use crate::host::archives::{EMPTY_ZIP_MAGIC as END_MAGIC, ZIP_MAGIC};
use memchr::memmem::rfind_iter;
use std::ops::Range;
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

const ZIP64_MAGIC: [u8; 4] = *b"PK\x06\x06";
const LOCATOR_MAGIC: [u8; 4] = *b"PK\x06\x07";
/// The size in zip64's record does not count itself and the magic.
const ZIP64_UNCOUNTED: u64 = 12;

/// How far back a record is looked for. It is as far as unzip looks, and covers the longest comment.
const REACH: usize = 66_000;
/// How many lookalikes of the end record are passed over, in a comment or in what follows.
const MOST_TRIED: usize = 64;

#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct End {
    magic: [u8; 4],
    disk_number: U16,
    directory_disk: U16,
    count_on_disk: U16,
    count: U16,
    directory_len: U32,
    directory_offset: U32,
    comment_len: U16,
}

#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Zip64End {
    magic: [u8; 4],
    size: U64,
    version_made_by: U16,
    version_needed: U16,
    disk_number: U32,
    directory_disk: U32,
    count_on_disk: U64,
    count: U64,
    directory_len: U64,
    directory_offset: U64,
}

#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Locator {
    magic: [u8; 4],
    zip64_end_disk: U32,
    zip64_end_offset: U64,
    disk_count: U32,
}

const _: () = assert!(size_of::<End>() == 22 && size_of::<Zip64End>() == 56 && size_of::<Locator>() == 20);

#[derive(Debug, Clone, Copy)]
struct Zip64 {
    at: usize,
    record: Zip64End,
    locator: Locator,
}

#[derive(Debug)]
pub struct Ending {
    /// Where the central directory is in the file.
    pub directory: Range<usize>,
    /// The position from which offsets count. Behind a stub, that is either the zip file's start or the stub's. It is
    /// negative if it was the stub's, and the stub has been cut off.
    pub origin: i64,
    /// The end record, with its comment.
    pub record: Range<usize>,
    fields: End,
    zip64: Option<Zip64>,
}

impl Ending {
    /// Finds the last zip file in `bytes`.
    pub fn find(bytes: &[u8]) -> Result<Self> {
        // What begins as a zip file is one, however much has been appended to it.
        let from = if bytes.starts_with(ZIP_MAGIC) { 0 } else { bytes.len().saturating_sub(REACH) };
        let mut first_error = None;
        for at in rfind_iter(&bytes[from..], END_MAGIC).take(MOST_TRIED) {
            match Self::parse(bytes, from + at) {
                Ok(ending) if ending.is_of_a_member(bytes) => break,
                Ok(ending) => return Ok(ending),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        match first_error {
            Some(error) => Err(error),
            None if bytes.starts_with(ZIP_MAGIC) => {
                fail!(Damaged, "cut short: it lacks the record that ends a zip file")
            }
            None => fail!(Damaged, "it neither begins nor ends as a zip file does"),
        }
    }

    fn parse(bytes: &[u8], at: usize) -> Result<Self> {
        let Ok((fields, _)) = End::read_from_prefix(&bytes[at..]) else {
            fail!(Damaged, "cut short within the record that ends a zip file")
        };
        let record = at..bytes.len().min(at + size_of::<End>() + usize::from(fields.comment_len));
        let zip64 = Zip64::before(&bytes[..at]);
        let (disk, len, offset) = match zip64 {
            Some(Zip64 { record, .. }) => {
                (record.disk_number.get(), record.directory_len.get(), record.directory_offset.get())
            }
            None => {
                let End { disk_number, directory_len, directory_offset, .. } = fields;
                (disk_number.get().into(), directory_len.get().into(), directory_offset.get().into())
            }
        };
        let latest_end = zip64.map_or(at, |zip64| zip64.at);
        // The directory usually ends where these records begin, whatever its offset says. Python relies on that.
        let starts = [(latest_end as u64).checked_sub(len), Some(offset)];
        let directory = starts.into_iter().flatten().find_map(|start| {
            let range = usize::try_from(start).ok()?..usize::try_from(start.checked_add(len)?).ok()?;
            let records = bytes[..latest_end].get(range.clone())?;
            // Zeros after the magic must not pass for a zip file with no members.
            let is_empty =
                records.is_empty() && fields.count == 0 && (start == offset || record.end == bytes.len());
            (records.starts_with(CENTRAL_MAGIC) || is_empty).then_some(range)
        });
        let (Some(directory), Ok(offset)) = (directory, i64::try_from(offset)) else {
            fail!(Damaged, "its central directory is not where the record at {at:#x} says")
        };
        let origin = directory.start as i64 - offset;
        // Python does not look at this number, and some tools count from one.
        if disk > 0 && !bytes.starts_with(ZIP_MAGIC) {
            fail!(Unsupported, "it is the last part of a split zip file; join the parts with `zip -s 0`");
        }
        Ok(Self { directory, origin, record, fields, zip64 })
    }

    /// Whether it ends a zip file that is a member of another. That is all there is to find if the outer one is cut short.
    fn is_of_a_member(&self, bytes: &[u8]) -> bool {
        /// What deflate puts in front of bytes that it cannot compress.
        const STORED_BLOCK_HEADER: usize = 5;
        let Ok(start) = usize::try_from(self.origin) else { return false };
        let from = start.saturating_sub(REACH);
        let Some(at) = rfind_iter(&bytes[from..start], ZIP_MAGIC).next() else { return false };
        let content_at = Local::parse(&bytes[from + at..]).map(|header| from + at + header.len());
        content_at.is_some_and(|at| at == start || at + STORED_BLOCK_HEADER == start)
    }

    /// The offset that a header gives for this position in the file.
    pub fn offset_of(&self, position: u64) -> u64 {
        position.saturating_add_signed(-self.origin)
    }

    pub fn has_zip64(&self) -> bool {
        self.zip64.is_some()
    }

    pub fn comment<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.record.start + size_of::<End>()..self.record.end]
    }

    /// The bytes between the central directory and these records.
    pub fn gap(&self) -> Range<usize> {
        self.directory.end..self.zip64.map_or(self.record.start, |zip64| zip64.at)
    }

    /// The records and the comment, for a central directory of `count` members that has moved to `directory`.
    pub fn edited(&self, bytes: &[u8], count: u64, directory: Range<u64>) -> Vec<u8> {
        let (len, offset) = (directory.end - directory.start, self.offset_of(directory.start));
        let mut edited = Vec::new();
        if self.zip64.is_some() || count > u16::MAX.into() || len.max(offset) >= u32::MAX.into() {
            let Zip64 { mut record, mut locator, .. } = self.zip64.unwrap_or_else(Zip64::new);
            record.count_on_disk.set(count);
            record.count.set(count);
            record.directory_len.set(len);
            record.directory_offset.set(offset);
            locator.zip64_end_offset.set(self.offset_of(directory.end + self.gap().len() as u64));
            edited.extend(record.as_bytes());
            if let Some(Zip64 { at, .. }) = self.zip64 {
                edited.extend(&bytes[at + size_of::<Zip64End>()..self.record.start - size_of::<Locator>()]);
            }
            edited.extend(locator.as_bytes());
        }
        // A field that sent readers to zip64's record still does.
        let mut end = self.fields;
        for field in [&mut end.count_on_disk, &mut end.count] {
            if self.zip64.is_none() || *field != u16::MAX {
                field.set(u16::try_from(count).unwrap_or(u16::MAX));
            }
        }
        for (field, value) in [(&mut end.directory_len, len), (&mut end.directory_offset, offset)] {
            if *field != u32::MAX {
                field.set(u32::try_from(value).unwrap_or(u32::MAX));
            }
        }
        edited.extend(end.as_bytes());
        edited.extend(self.comment(bytes));
        edited
    }
}

impl Zip64 {
    fn new() -> Self {
        let record = Zip64End {
            magic: ZIP64_MAGIC,
            size: (size_of::<Zip64End>() as u64 - ZIP64_UNCOUNTED).into(),
            version_made_by: ZIP64_VERSION.into(),
            version_needed: ZIP64_VERSION.into(),
            ..Zip64End::new_zeroed()
        };
        Self {
            at: 0,
            record,
            locator: Locator { magic: LOCATOR_MAGIC, disk_count: 1.into(), ..Locator::new_zeroed() },
        }
    }

    /// The records that `bytes` end with. The locator's offset is of no use, as its origin is not known yet.
    fn before(bytes: &[u8]) -> Option<Self> {
        let (bytes, locator) = Locator::read_from_suffix(bytes).ok()?;
        if locator.magic != LOCATOR_MAGIC {
            return None;
        }
        let from = bytes.len().saturating_sub(REACH);
        rfind_iter(&bytes[from..], &ZIP64_MAGIC).map(|at| from + at).find_map(|at| {
            let (record, _) = Zip64End::read_from_prefix(&bytes[at..]).ok()?;
            (record.size == (bytes.len() - at) as u64 - ZIP64_UNCOUNTED).then_some(Self {
                at,
                record,
                locator,
            })
        })
    }
}
