//! The payload: a cpio archive with a record for each of the main header's files, and then a trailer.
//!
//! A record is a header, the content, and padding. The header is either cpio's "new ASCII" one, with the file's name, or
//! rpm's own short one, with only the file's index. RPM v6 always has the latter, and v4 if a file has 4 GiB or more.

use super::files::{Files, Kind};
use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::package::hash::{Hasher, for_each_chunk};
use crate::package::limits;
use crate::package::limits::MAX_NAME_LEN;
use crate::package::listing::{Checkpoint, member_name};
use crate::package::spool::Spool;
use crate::package::tar::source::Source;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

const MAGIC_LEN: usize = 6;
const NEW_ASCII: &[u8] = b"070701";
/// The same, with a sum of the content's bytes.
const NEW_ASCII_WITH_SUM: &[u8] = b"070702";
const SHORT: &[u8] = b"07070X";

/// The fields follow the magic number. Each is eight hexadecimal digits.
const FIELD_LEN: usize = 8;
const NEW_ASCII_FIELD_COUNT: usize = 13;
const FILE_SIZE_FIELD: usize = 6;
const NAME_SIZE_FIELD: usize = 11;
const CHECK_FIELD: usize = 12;
/// The only field of a short header.
const INDEX_FIELD: usize = 0;

const TRAILER_NAME: &[u8] = b"TRAILER!!!";
const TRAILER_INDEX: u64 = 0xffff_ffff;
/// Headers and contents begin at multiples of this.
pub const ALIGNMENT: u64 = 4;
/// cpio pads an archive to a whole block.
const MAX_AFTER_TRAILER: usize = 1 << 20;

#[derive(Debug)]
pub struct Record {
    /// The index of its file in the main header.
    pub file: usize,
    /// Where it begins, and where its content lies, in the uncompressed payload.
    pub start: usize,
    pub content: Range<usize>,
    /// About how many compressed bytes it takes.
    pub stored: u64,
}

/// A payload that has been unpacked, and has been found to hold the main header's files.
pub struct Payload {
    pub plain: Mapped,
    pub records: Vec<Record>,
    /// The position of each file's record. A ghost need not have one.
    positions: Vec<Option<usize>>,
    pub trailer_start: usize,
    pub checkpoints: Vec<Checkpoint>,
}

fn field_range(field: usize) -> Range<usize> {
    let start = MAGIC_LEN + field * FIELD_LEN;
    start..start + FIELD_LEN
}

fn get_field(header: &[u8], field: usize) -> Result<u64> {
    let digits = &header[field_range(field)];
    match str::from_utf8(digits).ok().and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
        Some(value) => Ok(value),
        None => fail!(Damaged, "\"{}\" is not a hexadecimal number", digits.escape_ascii()),
    }
}

fn set_field(header: &mut [u8], field: usize, value: u64) -> Result<()> {
    if value > u32::MAX.into() {
        fail!(Limit, "a cpio header cannot hold {value}; build the package again from the new files");
    }
    header[field_range(field)].copy_from_slice(format!("{value:08x}").as_bytes());
    Ok(())
}

/// Makes a record's `header` that of the file with this `index`, and with the `new` content if there is one.
pub fn update_header(header: &mut [u8], index: usize, new: Option<&Mapped>, work: &Work) -> Result<()> {
    if header.starts_with(SHORT) {
        // The digits keep their case unless they change.
        if get_field(header, INDEX_FIELD)? != index as u64 {
            set_field(header, INDEX_FIELD, index as u64)?;
        }
        return Ok(());
    }
    let Some(content) = new else { return Ok(()) };
    if header.starts_with(NEW_ASCII_WITH_SUM) {
        let mut sum = 0_u32;
        for_each_chunk(content, work, |chunk| {
            sum = chunk.iter().fold(sum, |sum, &byte| sum.wrapping_add(byte.into()));
            Ok(())
        })?;
        set_field(header, CHECK_FIELD, sum.into())?;
    }
    set_field(header, FILE_SIZE_FIELD, content.len() as u64)
}

impl Payload {
    /// Decompresses the `stored` payload into a temporary file. It stops at the first record that the `files` do not
    /// account for, so it writes no more than they declare.
    pub fn unpack(stored: &Mapped, files: &Files, work: &Work) -> Result<Self> {
        let mut by_name = BTreeMap::new();
        for (index, file) in files.list.iter().enumerate() {
            if by_name.insert(file.name.as_path(), index).is_some() {
                fail!(Unsupported, "it has more than one member named {}", file.name.display());
            }
        }
        let mut source = Source::new(stored)?;
        if source.is_compressed() {
            source.copy = Some(Spool::in_file()?);
        }
        let mut reader = Reader { source, files, by_name, work };
        let mut records = Vec::new();
        let mut positions = vec![None; files.list.len()];
        let trailer_start = loop {
            let start = reader.position();
            let Some(record) = reader.record().at(format_args!("payload at {start:#x}"))? else {
                break start;
            };
            if positions[record.file].replace(records.len()).is_some() {
                fail!(Damaged, "{} is in the payload twice", files.list[record.file].name.display());
            }
            records.push(record);
        };
        for (file, position) in files.list.iter().zip(&positions) {
            if position.is_none() && file.kind != Kind::Ghost {
                fail!(Damaged, "{} is in the main header, but not in the payload", file.name.display());
            }
        }
        let mut source = reader.source;
        // Reading to the end checks the compression's own checksum.
        if source.read(MAX_AFTER_TRAILER + 1, work).at("payload")?.len() > MAX_AFTER_TRAILER {
            fail!(Unsupported, "more data follows the end of its payload");
        }
        let plain = source.copy.map_or_else(|| Ok(stored.clone()), Spool::finish)?;
        Ok(Self { plain, records, positions, trailer_start, checkpoints: source.checkpoints })
    }

    pub fn record_of(&self, file: usize) -> Option<&Record> {
        self.positions[file].map(|position| &self.records[position])
    }

    /// The content of a regular file, by the index of any of its names.
    pub fn content(&self, files: &Files, index: usize) -> Mapped {
        let record = self.record_of(files.list[index].last_link);
        self.plain.part(record.map_or(0..0, |record| record.content.clone()))
    }

    /// Checks a regular file against its digest. Its later names have the same one, and pass unread.
    pub fn check_file(&self, files: &Files, index: usize, work: &Work) -> Result<()> {
        let file = &files.list[index];
        if file.kind != Kind::Regular || file.first_link != index || file.digest.is_empty() {
            return Ok(());
        }
        if Hasher::new(files.algorithm).of(&self.content(files, index), work)?.as_bytes() != file.digest {
            fail!(Damaged, "it does not have the digest in the main header");
        }
        Ok(())
    }
}

struct Reader<'a> {
    source: Source,
    files: &'a Files,
    by_name: BTreeMap<&'a Path, usize>,
    work: &'a Work,
}

impl Reader<'_> {
    fn position(&self) -> usize {
        self.source.position as usize
    }

    fn take(&mut self, len: usize) -> Result<Vec<u8>> {
        let bytes = self.source.read(len, self.work)?;
        if bytes.len() < len {
            fail!(Damaged, "cut short");
        }
        Ok(bytes)
    }

    /// Passes over `len` bytes and the padding after them.
    fn skip_padded(&mut self, len: u64) -> Result<()> {
        let position = self.source.position;
        limits::check_totals(0, u128::from(position) + u128::from(len))?;
        self.source.pass((position + len).next_multiple_of(ALIGNMENT) - position, self.work, |_| Ok(()))
    }

    /// The next record, or `None` at the trailer.
    fn record(&mut self) -> Result<Option<Record>> {
        let (start, stored_start) = (self.position(), self.source.stored_position());
        let magic = self.take(MAGIC_LEN)?;
        let found = match &magic[..] {
            SHORT => self.short_header()?,
            NEW_ASCII | NEW_ASCII_WITH_SUM => self.new_ascii_header()?,
            _ => fail!(Damaged, "no cpio header begins here"),
        };
        let Some((file, len)) = found else { return Ok(None) };
        self.skip_padded(0)?;
        let content_start = self.position();
        self.skip_padded(len).at(self.files.list[file].name.display())?;
        let content = content_start..content_start + len as usize;
        Ok(Some(Record { file, start, content, stored: self.source.stored_position() - stored_start }))
    }

    /// Reads the rest of a header, and returns the file's index and the length of its content.
    fn short_header(&mut self) -> Result<Option<(usize, u64)>> {
        let index = get_field(&[SHORT, &self.take(FIELD_LEN)?].concat(), INDEX_FIELD)?;
        if index == TRAILER_INDEX {
            return Ok(None);
        }
        if index >= self.files.list.len() as u64 {
            fail!(Damaged, "the main header has no file {index}");
        }
        Ok(Some((index as usize, self.files.len_in_payload(index as usize))))
    }

    fn new_ascii_header(&mut self) -> Result<Option<(usize, u64)>> {
        let header = [NEW_ASCII, &self.take(NEW_ASCII_FIELD_COUNT * FIELD_LEN)?].concat();
        let (len, name_len) = (get_field(&header, FILE_SIZE_FIELD)?, get_field(&header, NAME_SIZE_FIELD)?);
        if name_len > MAX_NAME_LEN as u64 {
            fail!(Limit, "a name has {name_len} bytes, over the limit of {MAX_NAME_LEN}");
        }
        let name = self.take(name_len as usize)?;
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        if name == TRAILER_NAME {
            return Ok(None);
        }
        let name = member_name(name);
        let Some(&index) = self.by_name.get(name.as_path()) else {
            fail!(Damaged, "{} is not in the main header", name.display());
        };
        let (file, expected) = (&self.files.list[index], self.files.len_in_payload(index));
        // Before 4.11, rpm sometimes stored a ghost.
        let is_stored_ghost = file.kind == Kind::Ghost && len == file.size;
        if len != expected && !is_stored_ghost {
            fail!(Damaged, "{} has {len} bytes, but {expected} by the main header", name.display());
        }
        Ok(Some((index, len)))
    }
}
