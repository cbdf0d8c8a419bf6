//! A bundle in a file, plain or compressed.

use super::decode::{Packed, starts_bundle};
use super::rocm::Shape;
use super::wrap::{MARK, entry_id};
use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::device::area::Area;
use crate::device::image::{Image, Packing, Plain, Storage, share};
use crate::device::place::{Family, Place};
use crate::device::release::Release;
use kernpress_format::bundle::{Entry, Table};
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
    /// The position of the code object in a bundle that wraps one.
    pub const WRAPPED: usize = 1;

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

    pub fn shape(&self) -> Shape {
        Shape::new(&self.table.entries, self.packed.map_or(self.table.len, |packed| packed.header.plain_len))
    }

    /// The oldest release that reads it, if not every one does.
    pub fn needs(&self) -> Option<Release> {
        let version = self.version()?;
        self.shape().needs(version)
    }

    pub fn form(&self) -> String {
        match self.packed {
            Some(packed) => {
                format!("{:?} bundle {:?}", packed.header.method, packed.header.version).to_lowercase()
            }
            None => "plain bundle".into(),
        }
    }

    pub fn is_compressed(&self) -> bool {
        self.packed.is_some()
    }

    pub fn images(&self) -> Vec<Image> {
        let packing = if self.is_compressed() { Packing::Bundle } else { Packing::Plain };
        let storage = Storage { packing, minimum: self.needs() };
        let mut seen = BTreeSet::new();
        let image = |Entry { id, range }: &Entry| {
            let own = if seen.insert((range.start, range.end)) { range.len() } else { 0 };
            Image {
                id: id.clone(),
                target: Target::of_entry(id),
                storage,
                len: range.len(),
                stored_share: share(own, self.plain_len(), self.stored.len()),
                plain_share: own,
            }
        };
        let mut images = Vec::from_iter(self.table.entries.iter().map(image));
        if let Some(target) = self.wrapped_target() {
            images[Self::WRAPPED].id = entry_id(&target);
            images[Self::WRAPPED].target = Some(target);
        }
        images
    }

    pub fn plain_len(&self) -> usize {
        self.packed.map_or(self.stored.len(), |packed| packed.header.plain_len)
    }

    pub fn read(&self, check_hash: bool, work: &Work) -> Result<Plain<'a>> {
        let mut plain = Plain::default();
        plain.add(self.decode(check_hash, work)?, self.table.entries.iter().map(|entry| entry.range.clone()));
        Ok(plain)
    }

    /// For each entry, the stored bytes that hold it.
    pub fn holders(&self) -> Vec<&'a [u8]> {
        let holder = |entry: &Entry| match self.packed {
            Some(_) => self.stored,
            None => &self.stored[entry.range.clone()],
        };
        self.table.entries.iter().map(holder).collect()
    }

    /// The target of the code object that it wraps, if it was made from a bare file.
    pub fn wrapped_target(&self) -> Option<Target> {
        let [host, _] = &self.table.entries[..] else { return None };
        Target::split(host.id.strip_prefix(MARK)?).filter(|_| host.range.is_empty())
    }
}

/// The bundles of a file that holds nothing else.
pub fn bare_bundles(file: &[u8]) -> Result<Vec<Bundle<'_>>> {
    let start = Place::first(Family::Hip, "".into(), "", 0);
    let mut bundles = Vec::new();
    Area { data: file, start, section: None }.step_through(
        Bundle::parse,
        |bundle| bundle.stored.len(),
        |bundle| {
            bundles.push(bundle);
            Ok(())
        },
    )?;
    Ok(bundles)
}
