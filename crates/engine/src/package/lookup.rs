//! Finds a package's members by name. A stream is read only once if they are asked for in its own order.

use super::format::{Item, Piece, Reading, Stream};
use super::listing::{Listing, Role};
use super::member::Member;
use super::open::Package;
use super::rules::Rules;
use super::walk::Walk;
use crate::base::error::Result;
use std::path::Path;
use std::sync::Arc;

pub struct Lookup<'a> {
    package: &'a Package,
    walk: Walk<'a>,
    rules: Rules<'a>,
    /// There is none once it has ended, or has had to be unpacked.
    stream: Option<Box<dyn Stream>>,
    listing: Option<Arc<Listing>>,
}

impl<'a> Lookup<'a> {
    pub fn new(package: &'a Package, walk: Walk<'a>) -> Result<Self> {
        let reading = Reading { wants: walk.wants, checks: false };
        let stream = package.format().stream(reading)?;
        let rules = Rules::new(package, walk.exclude, &Listing::default());
        Ok(Self { package, walk, rules, stream, listing: None })
    }

    /// The regular file that has this name, perhaps as a hard link.
    pub fn find(&mut self, name: &Path) -> Result<Option<Member<'a>>> {
        let is_ahead = self.stream.as_ref().is_some_and(|stream| stream.listing().find(name).is_none());
        let mut item = if is_ahead { self.read_up_to(Some(name))? } else { None };
        if item.as_ref().is_none_or(|item| item.entry.role != Role::File) {
            if self.listing()?.find(name).is_none() {
                return Ok(None);
            }
            let listing = self.package.list(self.walk.work)?;
            let entry = listing.find_file(name).filter(|entry| entry.role == Role::File);
            item = entry.map(|entry| Item {
                entry: entry.clone(),
                names: listing.names(entry),
                ..Item::default()
            });
        }
        item.map(|item| self.member(item)).transpose()
    }

    /// The entry at `index`, which a later one of its name may have replaced.
    pub fn get(&mut self, index: usize) -> Result<Member<'a>> {
        self.listing()?;
        let listing = self.package.list(self.walk.work)?;
        let entry = listing.entries[index].clone();
        self.member(Item { names: listing.names(&entry), entry, ..Item::default() })
    }

    fn member(&self, item: Item) -> Result<Member<'a>> {
        let kind = self.package.blame(&item.entry, self.package.kind(&item.entry))?;
        let treatment = self.rules.treatment(&item.names, kind);
        Ok(Member { package: self.package, treatment, item, is_removed: false })
    }

    fn read_up_to(&mut self, name: Option<&Path>) -> Result<Option<Item>> {
        // A stream that fails is not put back, so that the rest is not taken to be missing.
        let Some(mut stream) = self.stream.take() else { return Ok(None) };
        let mut found = None;
        while found.is_none()
            && let Some(piece) = stream.next(self.walk.work)?
        {
            if let Piece::Entry(item) = piece {
                self.rules.add(&item.entry);
                found = (name == Some(&item.entry.name)).then_some(*item);
            }
        }
        self.stream = Some(stream);
        Ok(found)
    }

    /// All entries. This reads a stream to its end.
    pub fn listing(&mut self) -> Result<Arc<Listing>> {
        if let Some(listing) = &self.listing {
            return Ok(listing.clone());
        }
        self.read_up_to(None)?;
        let listing = match self.stream.take().map(|stream| stream.into_listing()) {
            Some(listing) if !self.package.may_be_mistaken(&listing) => Arc::new(listing),
            _ => self.package.list(self.walk.work)?,
        };
        self.rules = Rules::new(self.package, self.walk.exclude, &listing);
        Ok(self.listing.insert(listing).clone())
    }
}
