//! The headers of one entry: its own, after those that extend it.
//!
//! See <https://pubs.opengroup.org/onlinepubs/9699919799/utilities/pax.html> and
//! <https://www.gnu.org/software/tar/manual/html_node/Standard.html>.

use super::Stream;
use crate::base::error::{Result, fail};
use std::ops::Range;

pub const BLOCK: usize = 512;
const NAME: Range<usize> = 0..100;
const SIZE: Range<usize> = 124..136;
const CHECKSUM: Range<usize> = 148..156;
const TYPE_AT: usize = 156;
const LINK: Range<usize> = 157..257;
const MAGIC: Range<usize> = 257..263;
/// With this magic, a name may begin in the prefix. GNU's form has other fields there.
const POSIX_MAGIC: &[u8] = b"ustar\0";
const PREFIX: Range<usize> = 345..500;
/// Where the header of GNU's sparse file says that another block of its map follows, and where that block does.
const MORE_MAP_AT: usize = 482;
const MAP_GOES_ON_AT: usize = 504;
/// A size that begins with this byte is binary, and not octal.
const BINARY: u8 = 0x80;

/// The types of the headers that extend the next: with a long name, a long link, or records of the form
/// `LENGTH KEY=VALUE`. Global records say nothing that is needed here.
const LONG_NAME: u8 = b'L';
const LONG_LINK: u8 = b'K';
const RECORDS: u8 = b'x';
const GLOBAL_RECORDS: u8 = b'g';
const SPARSE: u8 = b'S';
/// All the headers of one entry. Linux allows 64 KiB for a file's extended attributes.
const MAX_LEN: u64 = 4 << 20;

/// What an entry is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    File,
    HardLink,
    SymbolicLink,
    Sparse,
    /// A folder, a device or a pipe.
    Other,
}

#[derive(Debug, Clone)]
struct Extension {
    header: [u8; BLOCK],
    content: Vec<u8>,
}

#[derive(Debug, Clone)]
pub struct Headers {
    extensions: Vec<Extension>,
    own: [u8; BLOCK],
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

fn number(field: &[u8]) -> Option<u64> {
    if let [BINARY, 0, 0, 0, rest @ ..] = field {
        return Some(u64::from_be_bytes(rest.try_into().ok()?));
    }
    match str::from_utf8(until_nul(field)).ok()?.trim() {
        "" => Some(0),
        digits => u64::from_str_radix(digits, 8).ok(),
    }
}

/// The sum of the bytes, with the checksum's own taken for spaces. Some old programs took the bytes for signed.
fn checksum(header: &[u8; BLOCK], value: fn(u8) -> i64) -> i64 {
    header.iter().enumerate().map(|(at, &byte)| value(if CHECKSUM.contains(&at) { b' ' } else { byte })).sum()
}

pub fn is_header(header: &[u8; BLOCK]) -> bool {
    let sums = [checksum(header, i64::from), checksum(header, |byte| byte.cast_signed().into())];
    number(&header[CHECKSUM]).is_some_and(|stated| sums.contains(&stated.cast_signed()))
}

fn set_size(header: &mut [u8; BLOCK], len: u64) {
    if number(&header[SIZE]) != Some(len) {
        let octal = format!("{len:011o}\0").into_bytes();
        let field = if octal.len() == SIZE.len() {
            octal
        } else {
            [&[BINARY, 0, 0, 0][..], &len.to_be_bytes()].concat()
        };
        header[SIZE].copy_from_slice(&field);
    }
    let sum = checksum(header, i64::from);
    header[CHECKSUM].copy_from_slice(format!("{sum:06o}\0 ").as_bytes());
}

struct Record<'a> {
    range: Range<usize>,
    key: &'a [u8],
    value: &'a [u8],
}

/// The records, as far as they are well formed.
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

impl Headers {
    /// Reads them. There are none at the block of zeros that ends a tar file, nor at the end of the stream.
    pub fn read(stream: &mut Stream) -> Result<Option<Self>> {
        let start = stream.position;
        let mut extensions: Vec<Extension> = Vec::new();
        loop {
            let at = stream.position;
            let Some(header) = stream.block()?.filter(|header| *header != [0; BLOCK]) else {
                if extensions.iter().any(|extension| extension.header[TYPE_AT] != GLOBAL_RECORDS) {
                    fail!(Damaged, "cut short after the header at {start:#x}");
                }
                return Ok(None);
            };
            let (true, Some(len)) = (is_header(&header), number(&header[SIZE])) else {
                fail!(Damaged, "no tar header at {at:#x}")
            };
            if !matches!(header[TYPE_AT], LONG_NAME | LONG_LINK | RECORDS | GLOBAL_RECORDS) {
                let mut has_more_map = header[TYPE_AT] == SPARSE && header[MORE_MAP_AT] != 0;
                while has_more_map && stream.position - start < MAX_LEN {
                    has_more_map = stream.block()?.is_some_and(|map| map[MAP_GOES_ON_AT] != 0);
                }
                return Ok(Some(Self { extensions, own: header }));
            }
            if (at - start).saturating_add(len) > MAX_LEN {
                fail!(Limit, "the headers at {start:#x} take over 4 MiB");
            }
            let mut content = Vec::new();
            stream.pass(len.next_multiple_of(BLOCK as u64), |part| {
                content.extend_from_slice(part);
                Ok(())
            })?;
            content.truncate(len as usize);
            if header[TYPE_AT] == RECORDS
                && records(&content).last().map_or(0, |last| last.range.end) != content.len()
            {
                fail!(Damaged, "the records at {at:#x} are malformed");
            }
            extensions.push(Extension { header, content });
        }
    }

    fn contents(&self, kind: u8) -> impl Iterator<Item = &[u8]> {
        self.extensions
            .iter()
            .filter(move |extension| extension.header[TYPE_AT] == kind)
            .map(|found| &found.content[..])
    }

    fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.contents(RECORDS).flat_map(records)
    }

    fn value(&self, key: &str) -> Option<&[u8]> {
        self.records().filter(|record| record.key == key.as_bytes()).last().map(|record| record.value)
    }

    pub fn name(&self) -> Vec<u8> {
        if let Some(name) =
            self.value("GNU.sparse.name").or(self.value("path")).or(self.contents(LONG_NAME).last())
        {
            return until_nul(name).into();
        }
        let prefix = if self.own[MAGIC] == *POSIX_MAGIC { until_nul(&self.own[PREFIX]) } else { &[] };
        [prefix, b"/", until_nul(&self.own[NAME])].concat()
    }

    /// The target of a link.
    pub fn link(&self) -> &[u8] {
        until_nul(self.value("linkpath").or(self.contents(LONG_LINK).last()).unwrap_or(&self.own[LINK]))
    }

    /// The headers among them that speak of all later entries too.
    pub fn global_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for Extension { header, content } in &self.extensions {
            if header[TYPE_AT] == GLOBAL_RECORDS {
                bytes.extend(header.iter().chain(content));
                bytes.resize(bytes.len().next_multiple_of(BLOCK), 0);
            }
        }
        bytes
    }

    pub fn role(&self) -> Role {
        match self.own[TYPE_AT] {
            SPARSE => Role::Sparse,
            _ if self.records().any(|record| record.key.starts_with(b"GNU.sparse.")) => Role::Sparse,
            0 | b'0' | b'7' => Role::File,
            b'1' => Role::HardLink,
            b'2' => Role::SymbolicLink,
            _ => Role::Other,
        }
    }

    /// The length of the content that follows. A link, a device or a folder has none, whatever its header says.
    pub fn content_len(&self) -> Result<u64> {
        let len = match self.value("size") {
            _ if (b'1'..=b'6').contains(&self.own[TYPE_AT]) => Some(0),
            Some(digits) => str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()),
            None => number(&self.own[SIZE]),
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

    /// Removes the extended attributes that sign the content.
    pub fn drop_signatures(&mut self) {
        for Extension { content, .. } in
            self.extensions.iter_mut().filter(|own| own.header[TYPE_AT] == RECORDS)
        {
            let others = records(content).filter(|record| !is_signature(record.key));
            *content = others.flat_map(|record| content[record.range].to_vec()).collect();
        }
        self.extensions.retain(|own| own.header[TYPE_AT] != RECORDS || !own.content.is_empty());
    }

    /// Puts `new` in place of `old` in the name and the link. The two are of one length.
    pub fn substitute(&mut self, old: &str, new: &str) {
        let fields =
            self.extensions.iter_mut().flat_map(|found| [&mut found.header[NAME], &mut found.content[..]]);
        for bytes in fields.chain([&mut self.own[..]]) {
            for at in Vec::from_iter(memchr::memmem::find_iter(bytes, old)) {
                bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
            }
        }
    }

    /// Their bytes, for content of `len` bytes.
    pub fn to_bytes(&self, len: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        for Extension { mut header, mut content } in self.extensions.iter().cloned() {
            let size =
                records(&content).filter(|record| record.key == b"size").last().map(|record| record.range);
            if let (RECORDS, Some(range)) = (header[TYPE_AT], size) {
                // A record's length counts its own two digits.
                let rest = format!(" size={len:02}\n");
                content.splice(range, format!("{}{rest}", rest.len() + 2).into_bytes());
            }
            set_size(&mut header, content.len() as u64);
            bytes.extend(header);
            bytes.extend(content);
            bytes.resize(bytes.len().next_multiple_of(BLOCK), 0);
        }
        let mut own = self.own;
        set_size(&mut own, len);
        bytes.extend(own);
        bytes
    }
}

/// Whether a PAX record holds an IMA or EVM signature. GNU tar and libarchive each put their own prefix before its name.
fn is_signature(key: &[u8]) -> bool {
    key.ends_with(b".security.ima") || key.ends_with(b".security.evm")
}
