//! Tar files, plain or compressed.
//!
//! Opening one reads all of it, and keeps a list of its entries. A member is later decoded into a temporary file, by
//! a stream that only goes forward. So members are best asked for in order.

mod headers;
mod stream;
mod writer;

pub use headers::{Headers, Role};
pub use writer::TarWriter;

use super::limits::{self, MAX_MANIFEST};
use super::{hex, member_name};
use crate::base::error::{Context, Result, fail};
use crate::base::output::Output;
use crate::base::sys::map::Mapped;
use crate::base::sys::os;
use crate::base::work::Work;
use crate::codec::Compression;
use crate::host::file_kind::{FileKind, HEAD_LEN, Unread};
use headers::BLOCK;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use stream::Stream;
use xxhash_rust::xxh64::Xxh64;

/// How often a compressed file is decoded again from its start. One command takes a handful.
const MAX_RESTARTS: usize = 32;

#[derive(Debug)]
pub struct Entry {
    pub name: PathBuf,
    pub role: Role,
    /// The target of a link. That of a hard link is another entry's name.
    pub link: PathBuf,
    pub kind: FileKind,
    /// Whether it begins as JSON does.
    pub may_be_json: bool,
    pub is_signed: bool,
    /// About how many bytes of the file its content takes.
    pub stored: u64,
    /// These count plain bytes.
    headers_at: u64,
    content: Range<u64>,
    hash: u64,
}

impl Entry {
    pub fn len(&self) -> u64 {
        self.content.end - self.content.start
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        (self.len(), self.hash) != (other.len(), other.hash)
    }

    fn read(headers: &Headers, headers_at: u64, stream: &mut Stream) -> Result<Self> {
        let name = member_name(&headers.name());
        let len = headers.content_len()?;
        limits::check_totals(0, u128::from(stream.position) + u128::from(len))?;
        let start = stream.position;
        let stored_start = stream.stored_position();
        let mut head = Vec::new();
        let mut hash = Xxh64::default();
        let see = |part: &[u8]| {
            head.extend(part.iter().take(HEAD_LEN - head.len()));
            hash.update(part);
            Ok(())
        };
        stream.pass(len, see).at(name.display())?;
        let stored = stream.stored_position() - stored_start;
        // umoci ends a layer with no padding.
        stream.next(len.next_multiple_of(BLOCK as u64) - len)?;
        let role = headers.role();
        Ok(Self {
            kind: match role {
                Role::File => FileKind::of(&head, &name),
                Role::Sparse => FileKind::Unread(Unread::SparseFile),
                Role::HardLink | Role::SymbolicLink | Role::Other => FileKind::Other,
            },
            link: if role == Role::HardLink {
                member_name(headers.link())
            } else {
                os::name_from(headers.link()).into()
            },
            may_be_json: matches!(head.trim_ascii_start(), [b'{' | b'[', ..]),
            is_signed: headers.is_signed(),
            content: start..start + len,
            hash: hash.digest(),
            name,
            role,
            stored,
            headers_at,
        })
    }
}

/// A file's hash in hexadecimal, and its length, as a manifest lists them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listing {
    pub hash: String,
    pub len: u64,
}

#[derive(Default)]
struct Cursor {
    stream: Option<Stream>,
    restarts: usize,
}

pub struct Tar {
    pub bytes: Mapped,
    pub compression: Compression,
    pub entries: Vec<Entry>,
    /// The SHA-256 of the plain bytes, if that was asked for.
    pub plain_hash: Option<String>,
    plain_len: u64,
    /// The last entry of each name, which is the one that unpacking leaves.
    by_name: BTreeMap<PathBuf, usize>,
    cursor: Mutex<Cursor>,
}

impl Tar {
    /// Whether `bytes` begin as a tar file does, once they are decoded.
    pub fn begins(bytes: &Mapped, work: &Work) -> bool {
        let first = Stream::new(bytes, &work.progress).and_then(|mut stream| stream.block());
        first.is_ok_and(|block| block.is_some_and(|block| headers::is_header(&block)))
    }

    pub fn open(bytes: Mapped, work: &Work) -> Result<Self> {
        Self::read(bytes, None, work)
    }

    /// As `open`, and fills in `plain_hash`. A layer may lack the zeros that end a tar file, as that hash shows
    /// whether it is whole.
    pub fn open_layer(bytes: Mapped, work: &Work) -> Result<Self> {
        Self::read(bytes, Some(Sha256::new()), work)
    }

    fn read(bytes: Mapped, hash: Option<Sha256>, work: &Work) -> Result<Self> {
        let compression = Compression::of(&bytes);
        let mut stream = Stream::new(&bytes, &work.progress)?;
        stream.hash = hash;
        let mut entries: Vec<Entry> = Vec::new();
        let mut by_name = BTreeMap::new();
        let mut headers_at = 0;
        while let Some(headers) = Headers::read(&mut stream)? {
            let entry = Entry::read(&headers, headers_at, &mut stream)?;
            let is_opened = |entry: &Entry| matches!(entry.kind, FileKind::Host | FileKind::Package);
            if let Some(earlier) = by_name.insert(entry.name.clone(), entries.len())
                && (is_opened(&entry) || is_opened(&entries[earlier]))
            {
                fail!(Unsupported, "it has more than one member named {}", entry.name.display());
            }
            entries.push(entry);
            limits::check_totals(entries.len(), 0)?;
            headers_at = stream.position;
        }
        // A compressed stream has an end of its own.
        if stream.position == headers_at && compression == Compression::None && stream.hash.is_none() {
            fail!(Damaged, "cut short: it lacks the zeros that end a tar file");
        }
        while let part @ [_, ..] = stream.next(u64::MAX)? {
            if part.iter().any(|&byte| byte != 0) {
                fail!(Unsupported, "more data follows the zeros that end it");
            }
            limits::check_totals(0, stream.position.into())?;
        }
        let plain_hash = stream.hash.map(|hash| hex(&hash.finalize()));
        Ok(Self {
            bytes,
            compression,
            entries,
            plain_hash,
            plain_len: stream.position,
            by_name,
            cursor: Mutex::default(),
        })
    }

    /// The index of the entry with this name.
    pub fn find(&self, name: impl AsRef<Path>) -> Option<usize> {
        self.by_name.get(name.as_ref()).copied()
    }

    /// Whether it has the entry that a manifest calls `name`, and `new` does not.
    pub fn has_lost(&self, name: &[u8], new: &Self) -> bool {
        let name = member_name(name);
        self.find(&name).is_some() && new.find(&name).is_none()
    }

    /// The index of the entry that has the content for `name`, which may be a link.
    pub fn resolve(&self, name: &Path) -> Option<usize> {
        const MAX_LINKS: usize = 40;
        let mut index = self.find(name)?;
        for _ in 0..MAX_LINKS {
            let entry = &self.entries[index];
            let mut target = match entry.role {
                Role::HardLink => PathBuf::new(),
                Role::SymbolicLink => entry.name.parent()?.into(),
                Role::File | Role::Sparse | Role::Other => return Some(index),
            };
            for part in entry.link.components() {
                match part {
                    Component::Normal(part) => target.push(part),
                    Component::CurDir => {}
                    Component::ParentDir if target.pop() => {}
                    Component::ParentDir | Component::RootDir | Component::Prefix(_) => return None,
                }
            }
            index = self.find(target)?;
        }
        None
    }

    pub fn content(&self, index: usize, work: &Work) -> Result<Mapped> {
        let entry = &self.entries[index];
        if self.compression == Compression::None {
            return Ok(self.bytes.part(entry.content.start as usize..entry.content.end as usize));
        }
        limits::check_member(&entry.name, entry.len())?;
        let mut cursor = self.cursor.lock().unwrap_or_else(PoisonError::into_inner);
        let mut stream = match cursor.stream.take() {
            Some(stream) if stream.position <= entry.content.start => stream,
            _ if cursor.restarts == MAX_RESTARTS => {
                fail!(Limit, "its members are needed in another order than it has them; unpack it first")
            }
            _ => {
                cursor.restarts += 1;
                Stream::new(&self.bytes, &work.progress)?
            }
        };
        stream.skip_to(entry.content.start)?;
        let scratch = Output::scratch()?;
        let mut offset = 0;
        stream.pass(entry.len(), |part| {
            offset += part.len() as u64;
            scratch.write_at(offset - part.len() as u64, part)
        })?;
        cursor.stream = Some(stream);
        scratch.finish().map()
    }

    /// The content of a file that describes the package, if there is one of that name.
    pub fn manifest(&self, name: &str, work: &Work) -> Result<Option<(usize, Mapped)>> {
        let Some(index) = self.find(name) else { return Ok(None) };
        if self.entries[index].len() > MAX_MANIFEST {
            fail!(Limit, "its {name} is over the limit of 256 MiB");
        }
        Ok(Some((index, self.content(index, work)?)))
    }

    /// Hashes each regular file, under all of its names.
    pub fn listings<D: Digest>(&self, work: &Work) -> Result<BTreeMap<&Path, Listing>> {
        let mut stream = Stream::new(&self.bytes, &work.progress)?;
        let mut listings = BTreeMap::<&Path, Listing>::new();
        for entry in &self.entries {
            if entry.role == Role::File {
                let mut hash = D::new();
                stream.skip_to(entry.content.start)?;
                stream.pass(entry.len(), |part| {
                    hash.update(part);
                    Ok(())
                })?;
                listings.insert(&entry.name, Listing { hash: hex(&hash.finalize()), len: entry.len() });
            } else if entry.role == Role::HardLink
                && let Some(listing) = listings.get(entry.link.as_path())
            {
                listings.insert(&entry.name, listing.clone());
            }
        }
        Ok(listings)
    }
}
