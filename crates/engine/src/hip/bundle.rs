//! A bundle in a file, plain or compressed, and the walk that finds each one.

use super::decode::Packed;
use crate::error::{Context, fail};
use crate::sys::map::Bytes;
use crate::{Gpu, Result, Work};
use kernpress_format::bundle::{self, Entry, Table};
use kernpress_format::ccob::{self, Version};
use kernpress_format::target::Target;
use std::collections::BTreeSet;
use std::fmt;

/// The most entries in one file. The largest real libraries have some ten thousand.
const MAX_FILE_ENTRIES: usize = 1 << 20;

/// Where a bundle is, for messages.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    in_section: bool,
    index: usize,
    /// The offset in the file.
    pub offset: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.in_section {
            write!(f, "{}: ", super::SECTION)?;
        }
        write!(f, "bundle {} at {:#x}", self.index, self.offset)
    }
}

/// A bundle whose entry table has been read. Its code is decoded on demand.
#[derive(Debug)]
pub struct Bundle<'a> {
    pub place: Place,
    /// The bytes that it takes in the file.
    pub stored: &'a [u8],
    pub packed: Option<Packed<'a>>,
    pub table: Table,
}

impl<'a> Bundle<'a> {
    fn parse(rest: &'a [u8], place: Place) -> Result<Self> {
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

    pub fn plain_len(&self) -> usize {
        self.packed.map_or(self.stored.len(), |packed| packed.header.plain_len)
    }

    /// The plain bundle, with its checksum and hash checked.
    pub fn plain(&self, work: &Work) -> Result<Bytes<'a>> {
        self.decode(true, work)
    }

    /// The plain bundle. Leave `check_hash` off only if the hash was just computed from its source.
    pub fn decode(&self, check_hash: bool, work: &Work) -> Result<Bytes<'a>> {
        match &self.packed {
            Some(packed) => packed.decode(check_hash, work).map(Bytes::Large).at(self.place),
            None => Ok(Bytes::Borrowed(self.stored)),
        }
    }

    /// Each entry, with the GPU target that it names.
    pub fn entries(&self) -> impl Iterator<Item = (&Entry, Option<Target>)> {
        self.table.entries.iter().map(|entry| (entry, Target::of_entry(&entry.id)))
    }

    /// The entries that stay when only the GPUs in `keep` are wanted.
    pub fn kept(&self, keep: &[Gpu]) -> Vec<&Entry> {
        self.entries()
            .filter(|(_, target)| Gpu::keeps(keep, target.as_ref()))
            .map(|(entry, _)| entry)
            .collect()
    }

    pub fn serves(&self, gpu: &Gpu) -> bool {
        self.entries().filter_map(|(_, target)| target).any(|target| gpu.is_served_by(&target))
    }
}

/// Whether `data` starts with a bundle of either kind.
pub fn starts_bundle(data: &[u8]) -> bool {
    data.starts_with(bundle::MAGIC) || data.starts_with(ccob::MAGIC)
}

/// Finds the bundles in `region` of a file, and calls `done` with each part that it has read.
///
/// It steps by each bundle's own length, as either magic may also occur inside a payload. Only
/// zeros may lie between bundles.
pub fn scan<'a>(
    data: &'a [u8],
    region: std::ops::Range<usize>,
    in_section: bool,
    done: impl Fn(&[u8]),
) -> Result<Vec<Bundle<'a>>> {
    let (mut bundles, mut offset, mut entries) = (Vec::new(), region.start, 0);
    while let Some(padding) = data[offset..region.end].iter().position(|&byte| byte != 0) {
        offset += padding;
        let place = Place { in_section, index: bundles.len(), offset };
        let rest = &data[offset..region.end];
        if !starts_bundle(rest) {
            fail!(
                Damaged,
                "{place}: expected a bundle or padding, found \"{}\"",
                rest[..rest.len().min(8)].escape_ascii()
            );
        }
        let bundle = Bundle::parse(rest, place).at(place)?;
        entries += bundle.table.entries.len().max(1);
        if entries > MAX_FILE_ENTRIES {
            fail!(Limit, "{place}: the file has more than {MAX_FILE_ENTRIES} entries");
        }
        offset += bundle.stored.len();
        done(bundle.stored);
        bundles.push(bundle);
    }
    Ok(bundles)
}

/// Refuses a GPU that no bundle can serve, and lists what there is.
pub fn check_served(bundles: &[Bundle], gpu: &Gpu) -> Result<()> {
    if bundles.iter().any(|bundle| bundle.serves(gpu)) {
        return Ok(());
    }
    let targets = bundles.iter().flat_map(Bundle::entries).filter_map(|(_, target)| target);
    let names = Vec::from_iter(targets.map(|target| target.to_string()).collect::<BTreeSet<_>>());
    let names = if names.is_empty() { "no AMD GPU code".into() } else { names.join(", ") };
    fail!(Request, "nothing here serves {gpu}; the file has {names}");
}
