//! LLVM's OffloadBinary, from OpenMP and from clang's new driver. It is never compressed, as LLVM's runtime refuses that.
//!
//! Each has the code for one GPU. Before the link, nothing but their section leads to them, so all of a section count
//! as one container from which some can go. A linked file has a table of them, and keeps them all.

use crate::base::error::Result;
use crate::base::sys::map::Bytes;
use crate::device::area::Area;
use crate::device::decision::{Decision, Fate, ImageOutline, Stored};
use crate::device::image::{Image, Plain};
use crate::device::place::{Mobility, Place};
use crate::device::selection::{Kept, Selection};
use kernpress_format::offload_binary::{self, Entry};
use kernpress_format::target::Target;

pub const SECTION: &str = ".llvm.offloading";
/// `clang -r` links the device code, and moves it here so that no later link takes it again.
pub const LINKED_SECTION: &str = ".llvm.offloading.relocatable";
pub const ALIGNMENT: usize = 8;

#[derive(Debug)]
struct Binary<'a> {
    stored: &'a [u8],
    entries: Vec<Entry<'a>>,
}

impl<'a> Binary<'a> {
    fn parse(rest: &'a [u8]) -> Result<Self> {
        let (len, entries) = offload_binary::parse(rest)?;
        Ok(Self { stored: &rest[..len], entries })
    }
}

#[derive(Debug)]
pub struct OffloadBinary<'a> {
    pub place: Place,
    pub stored: &'a [u8],
    binaries: Vec<Binary<'a>>,
}

fn target(entry: &Entry) -> Option<Target> {
    let gpu = Target::from_name(&entry.arch)?;
    match entry.kind {
        offload_binary::PTX => Target::split(&gpu.processor.replacen("sm_", "compute_", 1)),
        // It may have PTX for any GPU.
        offload_binary::FATBIN => None,
        _ => Some(gpu),
    }
}

/// The targets that stay. A file of its own is never emptied, as it would then be of no known kind.
pub fn kept(targets: Vec<Target>, is_loose: bool, selection: &Selection) -> Kept {
    if is_loose && selection.leaves_nothing(&targets) {
        return Kept::all(targets);
    }
    selection.apply_to_each(targets)
}

pub fn decide(images: &[ImageOutline], is_loose: bool, selection: &Selection) -> Decision {
    let kept = kept(images.iter().filter_map(|image| image.target.clone()).collect(), is_loose, selection);
    let fate =
        |image: &ImageOutline| if kept.has(image.target.as_ref()) { Fate::Kept } else { Fate::Dropped };
    let fates = Vec::from_iter(images.iter().map(fate));
    Decision { is_idle: !fates.contains(&Fate::Dropped), fates, needs_older_form: false }
}

impl<'a> OffloadBinary<'a> {
    /// The one binary that `rest` begins with.
    pub fn parse(rest: &'a [u8], place: Place) -> Result<Self> {
        let binary = Binary::parse(rest)?;
        Ok(Self { place, stored: binary.stored, binaries: vec![binary] })
    }

    /// All binaries of an `area`, which may be empty.
    pub fn parse_all(area: &Area<'a, '_>) -> Result<Self> {
        let mut binaries = Vec::new();
        let add = |binary| {
            binaries.push(binary);
            Ok(())
        };
        area.step_through(|rest, _| Binary::parse(rest), |binary| binary.stored.len(), add)?;
        let mut place = area.start.clone();
        // Version 2 may have several GPUs' code in one binary. Those share their tables, and are not pruned.
        if binaries.iter().any(|binary| binary.entries.len() != 1) {
            place.mobility = Mobility::Frozen;
        }
        Ok(Self { stored: &area.data[place.offset..], place, binaries })
    }

    pub fn is_loose(&self) -> bool {
        self.place.section.is_empty()
    }

    pub fn form(&self) -> String {
        "OffloadBinary".into()
    }

    fn entries(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.binaries.iter().flat_map(|binary| &binary.entries)
    }

    pub fn images(&self) -> Vec<Image> {
        let image = |entry: &Entry| {
            let id = format!("{}-{}", entry.triple, entry.arch).trim_end_matches('-').into();
            Image::plain(id, target(entry), entry.image.len())
        };
        self.entries().map(image).collect()
    }

    pub fn holders(&self) -> Vec<&'a [u8]> {
        self.entries().map(|entry| entry.image).collect()
    }

    pub fn plain_len(&self) -> usize {
        self.stored.len()
    }

    pub fn read(&self) -> Plain<'a> {
        Plain::of_whole(self.holders().into_iter().map(Bytes::Borrowed))
    }

    /// The binaries that stay. `fates` has one for each.
    pub fn pruned(&self, fates: &[Fate]) -> Stored<'a> {
        let mut bytes = Vec::new();
        for (binary, _) in self.binaries.iter().zip(fates).filter(|(_, fate)| **fate != Fate::Dropped) {
            bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
            bytes.extend(binary.stored);
        }
        Stored { bytes: Bytes::Small(bytes), required: true, ..Stored::unchanged(self.stored) }
    }
}
