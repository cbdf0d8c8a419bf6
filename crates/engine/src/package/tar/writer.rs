//! Writes a tar file again with some entries changed. Every byte of the others stays, their headers too.

use super::backlog::Backlog;
use super::file::Tar;
use super::headers::{BLOCK, Headers};
use super::reader::Options;
use super::source::Source;
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Finished, Output, Start};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::codec::{Encoder, Level};
use crate::host::compare::FAILED_CHECK;
use crate::package::format::{Bytes, Piece, Stream};
use crate::package::hash::for_each_chunk;
use crate::package::listing::{Listing, member_name};
use crate::package::spool::{MOST_KEPT, Spool};
use std::collections::BTreeMap;
use std::path::PathBuf;
use xxhash_rust::xxh64::Xxh64;

/// An entry that takes the place of an old one, and has its headers.
#[derive(Debug, Clone)]
pub struct NewEntry {
    pub content: Mapped,
    /// Texts of one length to exchange in the name and the link: the old and the new.
    pub renames: Vec<(String, String)>,
}

impl From<Mapped> for NewEntry {
    fn from(content: Mapped) -> Self {
        Self { content, renames: Vec::new() }
    }
}

/// For each old entry that does not stay, by its index, what takes its place. That may be nothing.
pub type Edits = BTreeMap<usize, Vec<NewEntry>>;

/// A new tar file that has been read back.
pub struct NewTar {
    pub file: Finished,
    pub tar: Tar,
    /// Its entries, with the hashes that were asked for.
    pub listing: Listing,
}

/// Compresses what it is given into a file.
struct Sink {
    encoder: Encoder,
    output: Output,
    len: u64,
}

impl Sink {
    /// Writes `len` bytes that lie at `origin` in the input.
    fn copy(&mut self, source: &mut Source, len: u64, mut origin: u64, work: &Work) -> Result<()> {
        source.pass(len, work, |part| {
            self.write(part, Some(origin), work)?;
            origin += part.len() as u64;
            Ok(())
        })
    }

    /// `origin` is where the same bytes lie in the input, if they do.
    fn write(&mut self, plain: &[u8], origin: Option<u64>, work: &Work) -> Result<()> {
        let ready = self.encoder.push(plain, origin, work)?;
        self.output.write_at(self.len, &ready)?;
        self.len += ready.len() as u64;
        Ok(())
    }
}

pub struct TarWriter<'a> {
    old: &'a Tar,
    start: Start<'a>,
    level: Level,
    work: &'a Work,
    /// Nothing is compressed until an entry has changed, as most layers of an image never do.
    sink: Option<Sink>,
    /// How much of the input came before that, and a copy of it. A long start is decompressed again instead.
    waiting_len: u64,
    waiting: Option<Spool>,
    /// The first entry that is left for the end. A tar file that is no stream is left as a whole.
    paused_at: Option<usize>,
    /// The edits since then, and the bytes. If there are too many of those, the input is decompressed again instead.
    postponed: Edits,
    backlog: Option<Backlog>,
    /// For each old entry that has not stayed, the names and quick hashes of what took its place.
    edited: BTreeMap<usize, Vec<(PathBuf, u64)>>,
}

impl<'a> TarWriter<'a> {
    pub fn new(old: &'a Tar, start: Start<'a>, level: Level, work: &'a Work) -> Self {
        let waiting = if old.is_stream() { Spool::in_file().ok() } else { None };
        let paused_at = (!old.is_stream()).then_some(0);
        Self {
            old,
            start,
            level,
            work,
            sink: None,
            waiting_len: 0,
            waiting,
            paused_at,
            postponed: Edits::new(),
            backlog: None,
            edited: BTreeMap::new(),
        }
    }

    /// Writes nothing more as the stream goes by, from the entry at `index` on. That comes next.
    pub fn pause(&mut self, index: usize) {
        if self.paused_at.is_some() {
            return;
        }
        if self.sink.is_some() || self.waiting.is_some() {
            self.paused_at = Some(index);
            self.backlog = Backlog::new().ok();
        } else {
            (self.paused_at, self.waiting_len) = (Some(0), 0);
        }
    }

    /// Puts the `new` entries in place of an old one. That comes next and has these `headers`, or has been paused at.
    pub fn edit(&mut self, index: usize, headers: Vec<u8>, new: Vec<NewEntry>) -> Result<()> {
        if self.paused_at.is_none() {
            return self.write_edit(index, headers.into(), &new);
        }
        // An entry that has gone by comes without its headers, which are in the backlog.
        if !headers.is_empty() {
            self.hold(&Bytes { entry: Some(index), offset: 0, plain: headers.into(), stored: 0 });
        }
        self.postponed.insert(index, new);
        Ok(())
    }

    fn hold(&mut self, bytes: &Bytes) {
        // A full temporary directory is no fault here, as the bytes can be had again.
        self.backlog.take_if(|backlog| backlog.push(bytes, self.work).is_err());
    }

    /// Reads the input, and writes what has not been written yet with the `edits`. `hashes` are taken of the result.
    pub fn apply(mut self, edits: &Edits, hashes: Options) -> Result<Option<NewTar>> {
        if self.sink.is_none() {
            if edits.is_empty() {
                return Ok(None);
            }
            self.sink = Some(self.begin()?);
        }
        let first = self.paused_at.take().unwrap_or(0);
        let mut reader = self.old.reader(Options { quick_hashes: true, ..Options::default() })?;
        while let Some(piece) = reader.next(self.work)? {
            match piece {
                Piece::Bytes(bytes) if bytes.entry.is_none_or(|index| index >= first) => self.copy(&bytes)?,
                Piece::Bytes(_) => {}
                Piece::Entry(item) => {
                    if let Some(new) = edits.get(&item.entry.index) {
                        self.write_edit(item.entry.index, item.headers.into(), new)?;
                    }
                }
            }
        }
        self.read_back(reader.listing(), hashes)
    }

    /// Takes the next bytes of the input, and writes them unless their entry has been edited.
    pub fn copy(&mut self, bytes: &Bytes) -> Result<()> {
        let is_edited = |index| self.edited.contains_key(&index) || self.postponed.contains_key(&index);
        if bytes.entry.is_some_and(is_edited) {
            return Ok(());
        }
        if self.paused_at.is_some() {
            self.hold(bytes);
            return Ok(());
        }
        let work = self.work;
        if let Some(sink) = &mut self.sink {
            return sink.copy(
                &mut Source::plain(bytes.plain.clone()),
                bytes.plain.len() as u64,
                bytes.offset,
                work,
            );
        }
        self.waiting_len += bytes.plain.len() as u64;
        // A full temporary directory is no fault here, as the bytes can be had again.
        if let Some(spool) = &mut self.waiting
            && (self.waiting_len > MOST_KEPT
                || for_each_chunk(&bytes.plain, work, |chunk| spool.push(chunk)).is_err())
        {
            self.waiting = None;
        }
        Ok(())
    }

    /// Begins the result with what has waited.
    fn begin(&mut self) -> Result<Sink> {
        let encoder = Encoder::new(&self.old.bytes, self.level)?;
        let mut sink = Sink { encoder, output: (self.start)()?, len: 0 };
        let mut source = match self.waiting.take() {
            Some(spool) => Source::plain(spool.finish()?),
            None => self.old.source()?,
        };
        sink.copy(&mut source, self.waiting_len, 0, self.work)?;
        Ok(sink)
    }

    /// Writes the `new` entries in place of the one at `index`, which comes next and begins with the bytes `old`.
    fn write_edit(&mut self, index: usize, old: Mapped, new: &[NewEntry]) -> Result<()> {
        let work = self.work;
        let Some(headers) = Headers::read(&mut Source::plain(old), &mut Vec::new(), work)? else {
            fail!(Mismatch, "an entry has no headers")
        };
        let sink = match self.sink.take() {
            Some(sink) => sink,
            None => self.begin()?,
        };
        let sink = self.sink.insert(sink);
        let written = self.edited.entry(index).or_default();
        if new.is_empty() {
            sink.write(&headers.global_bytes(), None, work)?;
        }
        for NewEntry { content, renames } in new {
            let mut headers = headers.clone();
            renames.iter().for_each(|(old, new)| headers.substitute(old, new));
            sink.write(&headers.for_content(content.len() as u64), None, work)?;
            let mut hash = Xxh64::default();
            for_each_chunk(content, work, |chunk| {
                hash.update(chunk);
                sink.write(chunk, None, work)
            })?;
            sink.write(&[0; BLOCK][..content.len().next_multiple_of(BLOCK) - content.len()], None, work)?;
            written.push((member_name(&headers.name()), hash.digest()));
        }
        Ok(())
    }

    /// Ends a walk, and returns the result if there is one. `old` lists the input, with its quick hashes if it is a stream.
    pub fn finish(mut self, old: &Listing, hashes: Options) -> Result<Option<NewTar>> {
        let edits = std::mem::take(&mut self.postponed);
        if self.paused_at.is_some() && (self.sink.is_some() || !edits.is_empty()) {
            let Some(backlog) = self.backlog.take() else { return self.apply(&edits, hashes) };
            self.paused_at = None;
            if self.sink.is_none() {
                self.sink = Some(self.begin()?);
            }
            for bytes in backlog.finish()? {
                match bytes.entry.and_then(|index| edits.get_key_value(&index)) {
                    Some((&index, new)) => self.write_edit(index, bytes.plain, new)?,
                    None => self.copy(&bytes)?,
                }
            }
        }
        self.read_back(old, hashes)
    }

    fn read_back(self, old: &Listing, hashes: Options) -> Result<Option<NewTar>> {
        let Self { sink, edited, work, .. } = self;
        let Some(Sink { encoder, output, len }) = sink else { return Ok(None) };
        output.write_at(len, &encoder.finish(work)?)?;
        let file = output.finish();
        let tar = Tar::new(file.map()?);
        let check = || {
            if hashes.unpacks {
                tar.list(work)?;
            }
            let listing = tar.reader(Options { quick_hashes: true, ..hashes })?.drain(work)?;
            let expected = old.entries.iter().flat_map(|entry| match edited.get(&entry.index) {
                Some(new) => Vec::from_iter(new.iter().map(|(name, hash)| (name, *hash))),
                None => vec![(&entry.name, entry.seen.quick_hash)],
            });
            if !listing.entries.iter().map(|entry| (&entry.name, entry.seen.quick_hash)).eq(expected) {
                fail!(Mismatch, "its members are not those that were written");
            }
            Ok(listing)
        };
        let (listing, synced) = work.join(check, || file.sync());
        let listing = listing.at(FAILED_CHECK)?;
        synced?;
        Ok(Some(NewTar { file, tar, listing }))
    }
}
