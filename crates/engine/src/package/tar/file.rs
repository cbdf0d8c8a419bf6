//! A tar file. A compressed one is read as a stream, unless it has been unpacked into a temporary file.

use super::headers::{self, BLOCK};
use super::reader::{Options, Reader};
use super::source::Source;
use crate::base::error::Result;
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::codec::Compression;
use crate::host::file_kind::FileKind;
use crate::package::format::{Piece, Stream};
use crate::package::listing::{Entry, Listing, Role};
use crate::package::spool::Spool;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub struct Tar {
    pub bytes: Mapped,
    pub compression: Compression,
    unpacked: OnceLock<Unpacked>,
}

struct Unpacked {
    plain: Mapped,
    listing: Arc<Listing>,
}

impl Tar {
    pub fn new(bytes: Mapped) -> Self {
        Self { compression: Compression::of(&bytes), bytes, unpacked: OnceLock::new() }
    }

    /// Whether `bytes` begin as a tar file does, once they are decompressed.
    pub fn begins(bytes: &Mapped, work: &Work) -> bool {
        let first = Source::new(bytes).and_then(|mut source| source.read(BLOCK, work));
        first.is_ok_and(|block| headers::is_header(&block))
    }

    pub fn is_stream(&self) -> bool {
        self.compression != Compression::None && self.unpacked.get().is_none()
    }

    /// Goes through its uncompressed bytes. That decompresses them only if it is a stream.
    pub(super) fn source(&self) -> Result<Source> {
        match self.unpacked.get() {
            Some(unpacked) => Ok(Source::plain(unpacked.plain.clone())),
            None => Source::new(&self.bytes),
        }
    }

    /// Its uncompressed bytes, once it has been listed.
    pub fn plain(&self) -> Option<Mapped> {
        self.unpacked.get().map(|unpacked| unpacked.plain.clone())
    }

    pub fn reader(&self, options: Options) -> Result<Reader> {
        let is_deflated = matches!(self.compression, Compression::Gzip { .. });
        Ok(Reader::new(self.source()?, Options { is_deflated, ..options }))
    }

    /// The name of the first regular file.
    pub fn first_file(&self, work: &Work) -> Result<Option<PathBuf>> {
        let mut reader = self.reader(Options::default())?;
        while let Some(piece) = reader.next(work)? {
            if let Piece::Entry(item) = piece
                && item.entry.role == Role::File
            {
                return Ok(Some(item.entry.name));
            }
        }
        Ok(None)
    }

    fn unpacked(&self, work: &Work) -> Result<&Unpacked> {
        if self.unpacked.get().is_none() {
            self.preview(u64::MAX, work)?;
        }
        Ok(self.unpacked.wait())
    }

    /// Reads all entries. If it has no more than `most` bytes once unpacked, that ends its being a stream.
    pub fn preview(&self, most: u64, work: &Work) -> Result<Arc<Listing>> {
        let mut reader = self.reader(Options::default())?;
        if self.is_stream() {
            reader.source.copy = Some(Spool::in_file()?);
        }
        while reader.next(work)?.is_some() {
            reader.source.copy.take_if(|copy| copy.len > most);
        }
        let listing = Arc::new(reader.drain(work)?);
        let plain = match reader.source.copy {
            Some(copy) => copy.finish()?,
            None if self.compression == Compression::None => self.bytes.clone(),
            None => return Ok(listing),
        };
        Ok(self.unpacked.get_or_init(|| Unpacked { plain, listing }).listing.clone())
    }

    /// All entries, without hashes. This ends its being a stream.
    pub fn list(&self, work: &Work) -> Result<Arc<Listing>> {
        Ok(self.unpacked(work)?.listing.clone())
    }

    pub fn content(&self, entry: &Entry, work: &Work) -> Result<Mapped> {
        let start = entry.seen.offset as usize;
        Ok(self.unpacked(work)?.plain.part(start..start + entry.len as usize))
    }

    /// Its text files, but for the `known` manifest, under the name of a `directory`.
    pub fn texts(&self, directory: &str, known: &str, work: &Work) -> Result<Vec<(PathBuf, Mapped)>> {
        let listing = self.list(work)?;
        let texts = listing
            .files()
            .filter(|file| file.seen.kind == Some(FileKind::Text) && file.name != Path::new(known));
        texts.map(|file| Ok((Path::new(directory).join(&file.name), self.content(file, work)?))).collect()
    }

    /// The index and the content of a file that describes the package, if there is one of that name.
    pub fn manifest(&self, name: &str, work: &Work) -> Result<Option<(usize, Mapped)>> {
        let Some(entry) = self.unpacked(work)?.listing.find(name) else { return Ok(None) };
        let entry = self.unpacked(work)?.listing.link_target(entry.index);
        Ok(Some((entry.index, self.content(entry, work)?)))
    }
}
