//! Reads the entries of a tar file in their order, and hashes them as they go by.

use super::headers::{BLOCK, Headers};
use super::source::Source;
use crate::base::error::{Context, Result};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::host::file_kind::{FileKind, HEAD_LEN, LONG_HEAD_LEN, Unread, needs_long_head};
use crate::package::format::{Bytes, Item, Piece, Stream};
use crate::package::hash::Hasher;
use crate::package::listing::{Entry, Listing, Role, Seen, member_name};
use crate::package::spool::Spool;
use crate::package::{kind, limits};
use std::collections::VecDeque;
use std::path::Path;
use xxhash_rust::xxh64::Xxh64;

/// What a reader finds out, besides the entries' headers.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub wants: Option<fn(&Path, FileKind) -> bool>,
    pub quick_hashes: bool,
    pub digest: Option<Hasher>,
    pub plain_hash: bool,
    /// Whether a result that is read back stays unpacked, as its files are needed afterward.
    pub unpacks: bool,
    pub is_deflated: bool,
}

/// The content that is going by.
struct Content {
    index: usize,
    left: u64,
    stored_start: u64,
    quick_hash: Option<Xxh64>,
    digest: Option<Hasher>,
}

enum State {
    BeforeHeaders,
    InContent(Box<Content>),
    AfterEntries,
    Ended,
}

pub struct Reader {
    pub source: Source,
    options: Options,
    listing: Listing,
    state: State,
    ready: VecDeque<Piece>,
    /// The compressed bytes that the pieces so far account for.
    stored_position: u64,
}

impl Content {
    fn add(&mut self, part: &[u8]) {
        self.left -= part.len() as u64;
        self.quick_hash.iter_mut().for_each(|hash| hash.update(part));
        self.digest.iter_mut().for_each(|hash| hash.add(part));
    }
}

impl Reader {
    pub fn new(mut source: Source, options: Options) -> Self {
        source.hash = options.plain_hash.then(Hasher::sha256);
        let (listing, ready) = Default::default();
        Self { source, options, listing, state: State::BeforeHeaders, ready, stored_position: 0 }
    }

    /// Reads the rest, only for the listing.
    pub fn drain(&mut self, work: &Work) -> Result<Listing> {
        while self.next(work)?.is_some() {}
        Ok(std::mem::take(&mut self.listing))
    }

    /// Passes on the bytes that were read last.
    fn queue(&mut self, entry: Option<usize>, plain: Mapped) {
        if plain.is_empty() {
            return;
        }
        let offset = self.source.position - plain.len() as u64;
        let stored = self.source.stored_position() - self.stored_position;
        self.stored_position += stored;
        self.ready.push_back(Piece::Bytes(Bytes { entry, offset, plain, stored }));
    }

    fn read_headers(&mut self, work: &Work) -> Result<State> {
        let mut raw = Vec::new();
        let Some(headers) = Headers::read(&mut self.source, &mut raw, work)? else {
            self.queue(None, raw.into());
            return Ok(State::AfterEntries);
        };
        let index = self.listing.entries.len();
        let (name, len) = (member_name(&headers.name()), headers.content_len()?);
        limits::check_name(&name)?;
        limits::check_totals(index + 1, u128::from(self.source.position) + u128::from(len))?;
        self.queue(Some(index), raw.clone().into());
        let seen = Seen { offset: self.source.position, is_signed: headers.is_signed(), ..Seen::default() };
        let is_deflated = self.options.is_deflated;
        let mut entry = Entry { index, name, role: headers.role(), len, stored: 0, is_deflated, seen };
        let mut content = Content {
            index,
            left: len,
            stored_start: self.stored_position,
            quick_hash: self.options.quick_hashes.then(Xxh64::default),
            digest: self.options.digest.clone(),
        };
        let wanted = self.read_start(&mut entry, headers.is_sparse(), &mut content, work);
        let wanted = wanted.at(entry.name.display())?;
        entry.stored = self.stored_position - content.stored_start;

        let entry = self.listing.push_within_limits(entry)?.clone();
        let item = Item { names: vec![entry.name.clone()], entry, headers: raw, content: wanted };
        self.ready.push_front(Piece::Entry(Box::new(item)));
        Ok(State::InContent(Box::new(content)))
    }

    /// Reads as much as tells what an entry is. If its content is wanted, reads and returns all of that.
    fn read_start(
        &mut self,
        entry: &mut Entry,
        is_sparse: bool,
        content: &mut Content,
        work: &Work,
    ) -> Result<Option<Mapped>> {
        let mut head = self.source.read(entry.len.min(HEAD_LEN as u64) as usize, work)?;
        if needs_long_head(&head, &entry.name) {
            head.extend(self.source.read(entry.len.min(LONG_HEAD_LEN as u64) as usize - head.len(), work)?);
        }
        content.add(&head);
        if entry.role == Role::File {
            let kind = if is_sparse {
                FileKind::Unread(Unread::SparseFile)
            } else {
                kind::of_member(&head, &entry.name, entry.len)
            };
            entry.seen.kind = Some(kind);
        }
        let wants = self.options.wants.zip(entry.seen.kind);
        if !wants.is_some_and(|(wants, kind)| wants(&entry.name, kind)) {
            self.queue(Some(entry.index), head.into());
            return Ok(None);
        }
        limits::check_member(&entry.name, entry.len)?;
        let mut spool = Spool::new(entry.len)?;
        spool.push(&head)?;
        self.source.pass(content.left, work, |part| {
            content.add(part);
            spool.push(part)
        })?;
        let whole = spool.finish()?;
        self.queue(Some(entry.index), whole.clone());
        Ok(Some(whole))
    }

    fn read_content(&mut self, mut content: Box<Content>, work: &Work) -> Result<State> {
        let index = content.index;
        let entry = &mut self.listing.entries[index];
        if content.left > 0 {
            let part = self.source.next_of(content.left, work).at(entry.name.display())?;
            content.add(&part);
            self.queue(Some(index), part);
            return Ok(State::InContent(content));
        }
        entry.stored = self.stored_position - content.stored_start;
        entry.seen.quick_hash = content.quick_hash.map_or(0, |hash| hash.digest());
        entry.seen.digest = content.digest.map(Hasher::finish);
        // umoci ends a layer with no padding.
        let padding =
            self.source.read((entry.len.next_multiple_of(BLOCK as u64) - entry.len) as usize, work)?;
        self.queue(Some(index), padding.into());
        Ok(State::BeforeHeaders)
    }

    fn read_end(&mut self, work: &Work) -> Result<State> {
        let part = self.source.next(u64::MAX, work)?;
        if part.is_empty() {
            self.listing.checkpoints = std::mem::take(&mut self.source.checkpoints);
            self.listing.plain_hash = self.source.hash.take().map(Hasher::finish);
            return Ok(State::Ended);
        }
        self.listing.has_trailer |= part.iter().any(|&byte| byte != 0);
        limits::check_totals(0, self.source.position.into())?;
        self.queue(None, part);
        Ok(State::AfterEntries)
    }
}

impl Stream for Reader {
    fn next(&mut self, work: &Work) -> Result<Option<Piece>> {
        while self.ready.is_empty() {
            self.state = match std::mem::replace(&mut self.state, State::Ended) {
                State::BeforeHeaders => self.read_headers(work)?,
                State::InContent(content) => self.read_content(content, work)?,
                State::AfterEntries => self.read_end(work)?,
                State::Ended => break,
            };
        }
        Ok(self.ready.pop_front())
    }

    fn listing(&self) -> &Listing {
        &self.listing
    }

    fn into_listing(self: Box<Self>) -> Listing {
        self.listing
    }
}
