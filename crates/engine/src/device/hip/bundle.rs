//! A bundle in a file, plain or compressed.

use super::decode::Packed;
use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::codec::{self, Level};
use crate::device::container::{Container, Image, Packing, Place, Plain, Stored, share};
use crate::device::policy::Policy;
use crate::device::release::Release;
use crate::device::vendor::{Area, Family};
use kernpress_format::bundle::{self, Entry, Table};
use kernpress_format::ccob::{self, Version};
use kernpress_format::target::Target;
use std::collections::BTreeSet;

/// A bundle whose entry table has been read. Its code is decoded on demand.
#[derive(Debug)]
pub struct Bundle<'a> {
    pub place: Place,
    pub stored: &'a [u8],
    pub packed: Option<Packed<'a>>,
    pub table: Table,
}

impl<'a> Bundle<'a> {
    pub fn parse(rest: &'a [u8], place: Place) -> Result<Self> {
        if !starts_bundle(rest) {
            fail!(
                Damaged,
                "expected a bundle or padding, found \"{}\"",
                rest[..rest.len().min(8)].escape_ascii()
            );
        }
        if rest.starts_with(ccob::MAGIC) {
            let packed = Packed::parse(rest)?;
            return Ok(Self {
                place,
                stored: &rest[..packed.stored_len()],
                table: packed.table()?,
                packed: Some(packed),
            });
        }
        let table = Table::parse(rest, rest.len())?;
        Ok(Self { place, stored: &rest[..table.len], packed: None, table })
    }

    /// The header version, if it is compressed.
    pub fn version(&self) -> Option<Version> {
        self.packed.map(|packed| packed.header.version)
    }

    /// The plain bundle.
    pub fn decode(&self, check_hash: bool, work: &Work) -> Result<Bytes<'a>> {
        match &self.packed {
            Some(packed) => packed.decode(check_hash, work).map(Bytes::Large).at(&self.place),
            None => Ok(Bytes::Borrowed(self.stored)),
        }
    }
}

impl Container for Bundle<'_> {
    fn place(&self) -> &Place {
        &self.place
    }

    fn stored(&self) -> &[u8] {
        self.stored
    }

    fn form(&self) -> String {
        match self.packed {
            Some(packed) => {
                format!("{:?} bundle {:?}", packed.header.method, packed.header.version).to_lowercase()
            }
            None => "plain bundle".into(),
        }
    }

    fn is_compressed(&self) -> bool {
        self.packed.is_some()
    }

    fn images(&self) -> Vec<Image> {
        let mut seen = BTreeSet::new();
        let image = |Entry { id, range }: &Entry| {
            let own = if seen.insert((range.start, range.end)) { range.len() } else { 0 };
            Image {
                id: id.clone(),
                target: Target::of_entry(id),
                len: range.len(),
                stored_share: share(own, self.plain_len(), self.stored.len()),
                plain_share: own,
            }
        };
        let mut images = Vec::from_iter(self.table.entries.iter().map(image));
        if let Some(target) = self.wrapped_target() {
            images[Self::WRAPPED].id = super::entry_id(&target);
            images[Self::WRAPPED].target = Some(target);
        }
        images
    }

    fn plain_len(&self) -> usize {
        self.packed.map_or(self.stored.len(), |packed| packed.header.plain_len)
    }

    fn read(&self, check_hash: bool, work: &Work) -> Result<Plain<'_>> {
        let mut plain = Plain::default();
        plain.add(self.decode(check_hash, work)?, self.table.entries.iter().map(|entry| entry.range.clone()));
        Ok(plain)
    }

    fn store(&self, policy: &Policy) -> Result<Stored<'_>> {
        super::store::store(self, policy)
    }

    fn is_idle(&self, policy: &Policy) -> bool {
        super::store::is_idle(self, policy)
    }

    fn holders(&self) -> Vec<(Packing, &[u8])> {
        let holder = |entry: &Entry| match self.packed {
            Some(_) => (Packing::Bundle, self.stored),
            None => (Packing::Plain, &self.stored[entry.range.clone()]),
        };
        self.table.entries.iter().map(holder).collect()
    }

    fn new_packings(&self, policy: &Policy) -> Vec<Option<Packing>> {
        let version = policy.rocm.version_for(self.version(), self.shape());
        vec![version.is_ok().then_some(Packing::Bundle); self.table.entries.len()]
    }

    fn minimum_releases(&self, packings: &[Packing]) -> Vec<Option<Release>> {
        let compressed = if self.packed.is_some() { self.needs() } else { self.shape().needs_compressed() };
        packings.iter().map(|&packing| compressed.filter(|_| packing == Packing::Bundle)).collect()
    }

    fn needs_older_form(&self, policy: &Policy) -> bool {
        let rocm = &policy.rocm;
        let is_unreadable = self.needs().is_none_or(|needed| Some(needed) > rocm.oldest())
            || rocm.version_for(self.version(), self.shape()).is_err();
        self.packed.is_some() && (policy.expands || (rocm.requested.is_some() && is_unreadable))
    }

    fn memory_to_store(&self, level: Level) -> usize {
        self.plain_len() + codec::table_memory(self.plain_len(), level)
    }

    fn without_debug(&self, image: &[u8]) -> Option<Vec<u8>> {
        super::strip_debug(image)
    }

    fn loose_kernel(&self) -> Option<usize> {
        self.wrapped_target().map(|_| Self::WRAPPED)
    }

    fn as_bundle(&self) -> Option<&Bundle<'_>> {
        Some(self)
    }
}

/// Whether `data` starts with a bundle of either kind.
pub fn starts_bundle(data: &[u8]) -> bool {
    data.starts_with(bundle::MAGIC) || data.starts_with(ccob::MAGIC)
}

/// The bundles of a file that holds nothing else.
pub fn bare_bundles(file: &[u8]) -> Result<Vec<Bundle<'_>>> {
    let start = Place { family: Family::Hip, member: "".into(), section: "".into(), index: 0, offset: 0 };
    let mut bundles = Vec::new();
    Area { data: file, start, section: None }.step_through(Bundle::parse, |bundle| {
        bundles.push(bundle);
        Ok(())
    })?;
    Ok(bundles)
}
