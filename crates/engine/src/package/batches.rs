//! Reads a stream for the walk. Each member is treated by what has been seen up to it, and the end shows if that was right.

use super::format::{Bytes, Item, Piece, Stream};
use super::listing::Listing;
use super::open::Package;
use super::rules::{Rules, Treatment};
use crate::base::error::Result;
use crate::base::glob::Glob;
use crate::base::work::Work;
use crate::host::file_kind::FileKind;

/// Small pieces are passed on together, as each step of the walk has a cost of its own.
const BATCH: usize = 1 << 20;
const LEAST_WEIGHT: usize = 512;
/// Larger members lie in temporary files, and what is done with them declares its own memory.
const MOST_WEIGHT: usize = 8 << 20;

pub enum Treated {
    Entry(Box<Item>, Treatment),
    Bytes(Bytes),
}

pub struct Batches<'a> {
    package: &'a Package,
    stream: Box<dyn Stream>,
    rules: Rules<'a>,
    passes_bytes_on: bool,
    /// Those of the entries that have been passed on.
    treatments: Vec<Treatment>,
    was_anything_opened: bool,
    /// Whether it has stopped early, as the package must be listed first.
    needs_listing: bool,
    has_failed: bool,
}

pub struct End {
    pub listing: Listing,
    pub is_read_only: bool,
    /// Whether a member would be treated otherwise, now that all entries are known.
    pub is_mistaken: bool,
    pub was_anything_opened: bool,
}

impl<'a> Batches<'a> {
    pub fn new(
        package: &'a Package,
        stream: Box<dyn Stream>,
        exclude: &'a [Glob],
        passes_bytes_on: bool,
    ) -> Self {
        Self {
            package,
            rules: Rules::new(package, exclude, stream.listing()),
            stream,
            passes_bytes_on,
            treatments: Vec::new(),
            was_anything_opened: false,
            needs_listing: false,
            has_failed: false,
        }
    }

    /// The next pieces, with the memory that they take.
    pub fn next(&mut self, work: &Work) -> Result<Option<(usize, Vec<Treated>)>> {
        let (mut weight, mut pieces) = (0, Vec::new());
        while weight < BATCH && !self.needs_listing {
            let len = match self.stream.next(work).inspect_err(|_| self.has_failed = true)? {
                None => break,
                Some(Piece::Bytes(_)) if !self.passes_bytes_on => continue,
                Some(Piece::Bytes(bytes)) => {
                    let len = bytes.plain.len();
                    pieces.push(Treated::Bytes(bytes));
                    len
                }
                Some(Piece::Entry(item))
                    if !self.was_anything_opened && self.package.may_have_layer(&item.entry) =>
                {
                    self.needs_listing = true;
                    0
                }
                Some(Piece::Entry(item)) => {
                    self.rules.add(&item.entry);
                    let treatment = self.rules.treatment(&item.names, self.package.kind(&item.entry)?);
                    self.treatments.push(treatment);
                    self.was_anything_opened |= matches!(treatment.kind, FileKind::Host | FileKind::Package);
                    let len = item.headers.len() + item.content.as_ref().map_or(0, |content| content.len());
                    pieces.push(Treated::Entry(item, treatment));
                    len
                }
            };
            weight += len.clamp(LEAST_WEIGHT, MOST_WEIGHT);
        }
        Ok((!pieces.is_empty()).then_some((weight, pieces)))
    }

    /// Reads what is left, if the walk has ended early.
    pub fn finish(mut self, work: &Work) -> Result<End> {
        while !self.needs_listing
            && !self.has_failed
            && let Some(piece) = self.stream.next(work)?
        {
            if let Piece::Entry(item) = piece {
                self.rules.add(&item.entry);
            }
        }
        let listing = self.stream.into_listing();
        let mut is_mistaken = self.needs_listing || self.package.may_be_mistaken(&listing);
        for (entry, treatment) in listing.entries.iter().zip(&self.treatments) {
            if entry.seen.kind.is_some() {
                is_mistaken |=
                    self.rules.treatment(&listing.names(entry), self.package.kind(entry)?) != *treatment;
            }
        }
        Ok(End {
            listing,
            is_read_only: self.rules.is_read_only,
            is_mistaken: is_mistaken && !self.has_failed,
            was_anything_opened: self.was_anything_opened,
        })
    }
}
