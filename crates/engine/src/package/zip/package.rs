//! A zip file as a package. Each member is compressed by itself, and so is kept or replaced by itself.

use super::archive::Zip;
use super::edits::ZipEdits;
use super::inflated::Inflated;
use super::members::MemberType;
use super::packed::Packed;
use super::rewrite::rewrite;
use crate::base::error::Result;
use crate::base::sys::map::Mapped;
use crate::base::sys::os;
use crate::base::work::{Work, into_inner, lock};
use crate::host::file_kind::{FileKind, Unread};
use crate::host::skipped::Skipped;
use crate::package::format::{
    Accept, Destination, Format, Item, NewFile, Properties, Replacement, Writer, Written,
};
use crate::package::listing::{Entry, Listing, Role};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

/// The longest text of a symbolic link, as in Linux.
const MAX_LINK_LEN: u64 = 4096;

pub struct ZipPackage {
    zip: Zip,
    listing: Arc<Listing>,
    inflated: Option<Inflated>,
}

impl ZipPackage {
    pub fn new(zip: Zip, work: &Work) -> Result<Self> {
        let mut listing = Listing::default();
        for (index, member) in zip.members.iter().enumerate() {
            let role = match member.member_type {
                MemberType::File => Role::File,
                // Damage in a link is reported when the package is checked.
                MemberType::SymbolicLink if member.len <= MAX_LINK_LEN => zip
                    .open(index, work)
                    .map_or(Role::Other, |text| Role::SymbolicLink(os::name_from(&text).into())),
                MemberType::SymbolicLink | MemberType::Directory => Role::Other,
            };
            listing.push_within_limits(Entry {
                name: member.path.clone(),
                role,
                len: member.len,
                stored: member.stored,
                is_deflated: member.is_deflated(),
                ..Entry::default()
            })?;
        }
        Ok(Self { zip, listing: Arc::new(listing), inflated: None })
    }

    /// The same, for a package that is to be walked many times. Fails if a member is damaged.
    pub fn inflated(zip: Zip, work: &Work) -> Result<Self> {
        let own = Self::new(zip, work)?;
        Ok(Self { inflated: Some(Inflated::new(&own.zip, work)?), ..own })
    }
}

impl Format for ZipPackage {
    fn properties(&self) -> Properties {
        Properties {
            len: self.zip.bytes.len() as u64,
            is_signed: !self.zip.signatures().is_empty(),
            is_generic: true,
            has_random_access: true,
            ..Properties::default()
        }
    }

    fn list(&self, _work: &Work) -> Result<Arc<Listing>> {
        Ok(self.listing.clone())
    }

    fn kind(&self, entry: &Entry) -> Result<FileKind> {
        match &self.inflated {
            Some(inflated) => Ok(inflated.kinds[entry.index]),
            None => self.zip.kind(entry.index),
        }
    }

    fn content(&self, entry: &Entry, work: &Work) -> Result<Mapped> {
        let known = self.inflated.as_ref().and_then(|inflated| inflated.content(entry.index));
        known.map_or_else(|| self.zip.open(entry.index, work), Ok)
    }

    fn unopened(&self) -> Vec<Skipped> {
        Vec::from_iter(self.zip.has_unopened_gap().then(|| Skipped::new("", Unread::OutsideMembers)))
    }

    fn check_entry(&self, entry: &Entry, content: Option<&Mapped>, work: &Work) -> Result<()> {
        if self.inflated.is_some() {
            return Ok(());
        }
        self.zip.check_member(entry.index, content, work)
    }

    fn check(&self, _listing: &Listing, work: &Work) -> Result<()> {
        self.zip.check_complete(self.zip.record(work)?)
    }

    fn signatures(&self) -> BTreeSet<usize> {
        self.zip.signatures()
    }

    fn writer<'a>(&'a self, destination: &'a Destination) -> Result<Box<dyn Writer + 'a>> {
        let (changed, removed) = Default::default();
        Ok(Box::new(ZipWriter { zip: &self.zip, destination, changed, removed }))
    }
}

/// The RECORD may lie anywhere and depends on every member, so all is written at the end.
struct ZipWriter<'a> {
    zip: &'a Zip,
    destination: &'a Destination<'a>,
    changed: Mutex<BTreeMap<usize, Packed>>,
    removed: Mutex<BTreeSet<usize>>,
}

impl Writer for ZipWriter<'_> {
    fn prepare(&self, item: &Item, new: NewFile) -> Result<Replacement<'_>> {
        let Destination { level, work, .. } = *self.destination;
        let index = item.entry.index;
        let packed = Packed::new(self.zip, index, new.file.map()?, level, work)?;
        let stored = Some(packed.len());
        let apply = move || {
            lock(&self.changed).insert(index, packed);
            Ok(())
        };
        Ok(Replacement { stored, ..Replacement::new(apply) })
    }

    fn remove(&self, item: &Item) -> Result<()> {
        lock(&self.removed).insert(item.entry.index);
        Ok(())
    }

    fn finish(self: Box<Self>, _old: &Listing, accept: Accept) -> Result<Written> {
        let Destination { start, work, .. } = *self.destination;
        let (changed, removed) = (into_inner(self.changed), into_inner(self.removed));
        if changed.is_empty() && removed.is_empty() {
            return Ok(Written::default());
        }
        let file = rewrite(self.zip, ZipEdits { changed, removed, added: Vec::new() }, start()?, work)?;
        Written::propose(NewFile { file, plain_hash: None }, !self.zip.signatures().is_empty(), accept)
    }
}
