//! The headers of one entry: its own, after those that extend it.
//!
//! See <https://pubs.opengroup.org/onlinepubs/9699919799/utilities/pax.html> and
//! <https://www.gnu.org/software/tar/manual/html_node/Standard.html>.

use super::source::Source;
use crate::base::error::{Result, fail};
use crate::base::sys::os;
use crate::base::work::Work;
use crate::package::listing::{Role, member_name};
use std::ops::Range;
use tar::{EntryType, GnuExtSparseHeader, GnuHeader, Header};

pub const BLOCK: usize = 512;
/// All the headers of one entry. Linux allows 64 KiB for a file's extended attributes.
const MAX_LEN: u64 = 4 << 20;

/// A header that gives the next one a long name, a long link, or PAX records.
#[derive(Debug, Clone)]
struct Extension {
    header: Header,
    content: Vec<u8>,
}

#[derive(Debug, Clone)]
pub struct Headers {
    extensions: Vec<Extension>,
    own: Header,
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// Whether a block has the checksum of a header.
pub fn is_header(block: &[u8]) -> bool {
    if block.len() != BLOCK {
        return false;
    }
    let mut header = Header::from_byte_slice(block).clone();
    let Ok(stated) = header.cksum() else { return false };
    header.as_old_mut().cksum.fill(b' ');
    let sum = |value: fn(&u8) -> i64| header.as_bytes().iter().map(value).sum::<i64>();
    // Some old programs took the bytes for signed.
    [sum(|&byte| byte.into()), sum(|byte| byte.cast_signed().into())].contains(&stated.into())
}

/// Some programs leave the field blank where there is no content.
fn size(header: &Header) -> Option<u64> {
    let is_blank = until_nul(&header.as_old().size).trim_ascii().is_empty();
    if is_blank { Some(0) } else { header.entry_size().ok() }
}

fn append(bytes: &mut Vec<u8>, mut header: Header, len: u64) {
    if size(&header) != Some(len) {
        header.set_size(len);
    }
    header.set_cksum();
    bytes.extend(header.as_bytes());
}

impl Extension {
    fn is(&self, kind: EntryType) -> bool {
        self.header.entry_type() == kind
    }

    fn append_to(&self, bytes: &mut Vec<u8>) {
        append(bytes, self.header.clone(), self.content.len() as u64);
        bytes.extend(&self.content);
        bytes.resize(bytes.len().next_multiple_of(BLOCK), 0);
    }
}

/// A PAX record, of the form `LENGTH KEY=VALUE`.
struct Record<'a> {
    range: Range<usize>,
    key: &'a [u8],
    value: &'a [u8],
}

/// The records, as far as they are well formed. The tar crate's `PaxExtensions` ends a record at any line break, and so
/// cannot read binary values such as signatures and capabilities.
fn records(content: &[u8]) -> impl Iterator<Item = Record<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let rest = &content[end..];
        let space = memchr::memchr(b' ', rest)?;
        let len: usize = str::from_utf8(&rest[..space]).ok()?.parse().ok()?;
        let pair = rest.get(space + 1..len)?.strip_suffix(b"\n")?;
        let equals = memchr::memchr(b'=', pair)?;
        end += len;
        Some(Record { range: end - len..end, key: &pair[..equals], value: &pair[equals + 1..] })
    })
}

/// Whether a PAX record holds an IMA or EVM signature. GNU tar and libarchive each put their own prefix before its name.
fn is_signature(key: &[u8]) -> bool {
    key.ends_with(b".security.ima") || key.ends_with(b".security.evm")
}

impl Headers {
    /// Reads them, and adds what it reads to `raw`. There are none at the block of zeros that ends a tar file, nor at
    /// the end of the stream.
    pub fn read(source: &mut Source, raw: &mut Vec<u8>, work: &Work) -> Result<Option<Self>> {
        let start = source.position;
        let mut extensions: Vec<Extension> = Vec::new();
        let mut read = |source: &mut Source, len: usize| {
            let bytes = source.read(len, work)?;
            if !bytes.is_empty() && bytes.len() < len {
                fail!(Damaged, "cut short in a tar header");
            }
            raw.extend(&bytes);
            Ok(bytes)
        };
        loop {
            let at = source.position;
            let block = read(source, BLOCK)?;
            if block.iter().all(|&byte| byte == 0) {
                if !extensions.iter().all(|extension| extension.is(EntryType::XGlobalHeader)) {
                    fail!(Damaged, "cut short after the header at {start:#x}");
                }
                return Ok(None);
            }
            let header = Header::from_byte_slice(&block).clone();
            let (true, Some(len)) = (is_header(&block), size(&header)) else {
                fail!(Damaged, "no tar header at {at:#x}")
            };
            use EntryType::{GNULongLink, GNULongName, GNUSparse, XGlobalHeader, XHeader};
            if !matches!(header.entry_type(), GNULongName | GNULongLink | XHeader | XGlobalHeader) {
                let mut has_more_map =
                    header.entry_type() == GNUSparse && header.as_gnu().is_some_and(GnuHeader::is_extended);
                while has_more_map && source.position - start < MAX_LEN {
                    let mut map = GnuExtSparseHeader::new();
                    let block = read(source, BLOCK)?;
                    map.as_mut_bytes()[..block.len()].copy_from_slice(&block);
                    has_more_map = map.is_extended();
                }
                return Ok(Some(Self { extensions, own: header }));
            }
            if (at - start).saturating_add(len) > MAX_LEN {
                fail!(Limit, "the headers at {start:#x} take over 4 MiB");
            }
            let mut content = read(source, (len as usize).next_multiple_of(BLOCK))?;
            content.truncate(len as usize);
            let parsed = records(&content).last().map_or(0, |last| last.range.end);
            if header.entry_type() == XHeader && parsed != content.len() {
                fail!(Damaged, "the records at {at:#x} are malformed");
            }
            extensions.push(Extension { header, content });
        }
    }

    fn contents(&self, kind: EntryType) -> impl Iterator<Item = &[u8]> {
        self.extensions.iter().filter(move |extension| extension.is(kind)).map(|found| &found.content[..])
    }

    fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.contents(EntryType::XHeader).flat_map(records)
    }

    fn value(&self, key: &str) -> Option<&[u8]> {
        self.records().filter(|record| record.key == key.as_bytes()).last().map(|record| record.value)
    }

    pub fn name(&self) -> Vec<u8> {
        let long = self.value("GNU.sparse.name").or(self.value("path"));
        match long.or(self.contents(EntryType::GNULongName).last()) {
            Some(name) => until_nul(name).into(),
            None => self.own.path_bytes().into(),
        }
    }

    pub fn role(&self) -> Role {
        let long = self.value("linkpath").or(self.contents(EntryType::GNULongLink).last());
        let link = until_nul(long.unwrap_or(&self.own.as_old().linkname));
        match self.own.entry_type() {
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => Role::File,
            EntryType::Link => Role::HardLink(member_name(link)),
            EntryType::Symlink => Role::SymbolicLink(os::name_from(link).into()),
            _ => Role::Other,
        }
    }

    pub fn is_sparse(&self) -> bool {
        self.own.entry_type() == EntryType::GNUSparse
            || self.records().any(|record| record.key.starts_with(b"GNU.sparse."))
    }

    /// The length of the content that follows. A link, a device or a directory has none, whatever its header says.
    pub fn content_len(&self) -> Result<u64> {
        use EntryType::{Block, Char, Directory, Fifo, Link, Symlink};
        let len = match self.value("size") {
            _ if matches!(self.own.entry_type(), Link | Symlink | Char | Block | Directory | Fifo) => Some(0),
            Some(digits) => str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()),
            None => size(&self.own),
        };
        let Some(len) = len else {
            fail!(Damaged, "the size of {} is no number", self.name().escape_ascii())
        };
        Ok(len)
    }

    /// Whether an extended attribute signs the content.
    pub fn is_signed(&self) -> bool {
        self.records().any(|record| is_signature(record.key))
    }

    /// The headers among them that speak of all later entries too.
    pub fn global_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for extension in self.extensions.iter().filter(|extension| extension.is(EntryType::XGlobalHeader)) {
            extension.append_to(&mut bytes);
        }
        bytes
    }

    /// Puts `new` in place of `old` in the name and the link. The two are of one length.
    pub fn substitute(&mut self, old: &str, new: &str) {
        let extensions = self.extensions.iter_mut();
        let fields = extensions.flat_map(|own| [&mut own.header.as_old_mut().name[..], &mut own.content[..]]);
        for bytes in fields.chain([&mut self.own.as_mut_bytes()[..]]) {
            for at in Vec::from_iter(memchr::memmem::find_iter(bytes, old)) {
                bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
            }
        }
    }

    /// Their bytes for new content of `len` bytes. A signature would not match that, and is left out.
    pub fn for_content(&self, len: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        for extension in &self.extensions {
            if !extension.is(EntryType::XHeader) {
                extension.append_to(&mut bytes);
                continue;
            }
            let mut content = Vec::new();
            for record in records(&extension.content).filter(|record| !is_signature(record.key)) {
                if record.key == b"size" {
                    // A record's length counts its own two digits.
                    let rest = format!(" size={len:02}\n");
                    content.extend(format!("{}{rest}", rest.len() + 2).into_bytes());
                } else {
                    content.extend(&extension.content[record.range]);
                }
            }
            if !content.is_empty() {
                Extension { header: extension.header.clone(), content }.append_to(&mut bytes);
            }
        }
        append(&mut bytes, self.own.clone(), len);
        bytes
    }
}
