//! NVIDIA's fat binaries, as the CUDA driver finds and reads them.

mod debug;
mod driver;
mod hollow;
mod plan;
mod store;
mod toolkit;
mod trials;
mod vendor;

pub use debug::strip_file;
pub use driver::{Cuda, Driver, Form, ORIN_SHARES_CUBINS, first_driver, known_gpus};
pub use trials::Trials;
pub use vendor::Fatbins;

use crate::base::error::{Context, Result};
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::codec;
use crate::device::container::{Container, Image, Packing, Place, Plain, Stored, share};
use crate::device::policy::Policy;
use crate::device::release::Release;
use kernpress_format::fatbin::{self, Codec, Entry};
use kernpress_format::target::Target;
use std::collections::BTreeMap;

/// A concatenated entry pads each image with zeros to a multiple of this.
const IMAGE_PADDING: usize = 8;

#[derive(Debug)]
pub struct Fatbin<'a> {
    place: Place,
    pub stored: &'a [u8],
    entries: Vec<Entry<'a>>,
    /// Without any concatenated entry, each image has the index of its entry.
    has_concatenated: bool,
}

impl<'a> Fatbin<'a> {
    pub fn parse(rest: &'a [u8], place: Place) -> Result<Self> {
        let (len, entries) = fatbin::parse(rest)?;
        let has_concatenated = entries.iter().any(|entry| entry.is_concatenated);
        Ok(Self { place, stored: &rest[..len], entries, has_concatenated })
    }

    fn all_images(&self) -> impl Iterator<Item = (&Entry<'a>, &fatbin::Image<'a>)> {
        self.entries.iter().flat_map(|entry| entry.images.iter().map(move |image| (entry, image)))
    }

    /// The newest form of any of its entries.
    pub fn newest_form(&self) -> Form {
        self.entries.iter().map(Form::of).max().unwrap_or(Form::Basic)
    }

    /// The release that it needs beyond `requested`, on some GPU that `requested` could drive.
    pub fn needs_beyond(&self, requested: Release) -> Option<Release> {
        let is_drivable = |image: &fatbin::Image| {
            let gpu = target(image).and_then(|target| target.compute_capability());
            gpu.is_some_and(|gpu| first_driver(gpu) <= Some(requested))
        };
        let drivable = self.all_images().filter(|(_, image)| is_drivable(image));
        drivable.filter_map(|(entry, _)| Form::of(entry).needs()).max().filter(|&needed| needed > requested)
    }

    fn decode(&self, entry: &Entry<'a>, work: &Work) -> Result<Bytes<'a>> {
        match entry.codec {
            Codec::Stored => Ok(Bytes::Borrowed(entry.payload)),
            Codec::Lz4 => codec::unlz4(entry.payload, entry.plain_len).at(&self.place),
            Codec::Zstd => codec::unzstd(entry.payload, entry.plain_len, work).at(&self.place),
        }
    }
}

fn packing(codec: Codec) -> Packing {
    match codec {
        Codec::Stored => Packing::Plain,
        Codec::Lz4 => Packing::Lz4,
        Codec::Zstd => Packing::Zstd,
    }
}

fn target(image: &fatbin::Image) -> Option<Target> {
    Target::split(&image.name()).filter(Target::is_nvidia)
}

impl Container for Fatbin<'_> {
    fn place(&self) -> &Place {
        &self.place
    }

    fn stored(&self) -> &[u8] {
        self.stored
    }

    fn form(&self) -> String {
        let codec = self.entries.iter().map(|entry| entry.codec).max().unwrap_or(Codec::Stored);
        let prefix = if self.newest_form() == Form::Concatenated { "concatenated " } else { "" };
        format!("{prefix}{codec:?} fatbin").to_lowercase()
    }

    fn is_compressed(&self) -> bool {
        self.entries.iter().any(|entry| entry.codec != Codec::Stored)
    }

    fn images(&self) -> Vec<Image> {
        let describe = |(entry, image): (&Entry, &fatbin::Image)| Image {
            id: image.name(),
            target: target(image),
            len: image.range.len(),
            stored_share: share(image.range.len(), entry.plain_len, entry.payload.len()),
            plain_share: image.range.len(),
        };
        self.all_images().map(describe).collect()
    }

    fn plain_len(&self) -> usize {
        self.entries.iter().fold(self.stored.len(), |len, entry| len - entry.payload.len() + entry.plain_len)
    }

    fn read(&self, _: bool, work: &Work) -> Result<Plain<'_>> {
        let mut plain = Plain::default();
        for entry in &self.entries {
            plain.add(self.decode(entry, work)?, entry.images.iter().map(|image| image.range.clone()));
        }
        Ok(plain)
    }

    fn store(&self, policy: &Policy) -> Result<Stored<'_>> {
        store::store(self, policy)
    }

    fn holders(&self) -> Vec<(Packing, &[u8])> {
        let packing =
            |entry: &Entry| if entry.is_concatenated { Packing::Joined } else { packing(entry.codec) };
        self.all_images().map(|(entry, _)| (packing(entry), entry.payload)).collect()
    }

    fn new_packings(&self, policy: &Policy) -> Vec<Option<Packing>> {
        let plan = plan::Plan::new(self, policy);
        let mut new = BTreeMap::new();
        for run in plan.runs() {
            for item in run.iter().filter(|item| !item.keeps_entry) {
                let packing = if run.len() > 1 { Packing::Joined } else { packing(item.codec()) };
                new.insert((item.position, item.image.range.start), packing);
            }
        }
        let entries = self.entries.iter().enumerate();
        let images =
            entries.flat_map(|(at, entry)| entry.images.iter().map(move |image| (at, image.range.start)));
        images.map(|key| new.get(&key).copied()).collect()
    }

    fn minimum_releases(&self, packings: &[Packing]) -> Vec<Option<Release>> {
        let minimum = |((_, image), packing): ((&Entry, &fatbin::Image), &Packing)| {
            let form = match packing {
                Packing::Joined => Form::Concatenated,
                Packing::Zstd => Form::Zstd,
                Packing::Plain | Packing::Lz4 | Packing::Bundle => Form::Basic,
            };
            let compiler = if image.is_ptx() { driver::first_compiler(image.code_version()) } else { None };
            form.needs().max(compiler)
        };
        self.all_images().zip(packings).map(minimum).collect()
    }

    fn needs_older_form(&self, policy: &Policy) -> bool {
        plan::Plan::new(self, policy).items.iter().any(plan::Item::needs_older_form)
    }

    fn read_alone(&self, image: usize, work: &Work) -> Result<Option<Bytes<'_>>> {
        if self.has_concatenated {
            return Ok(None);
        }
        self.decode(&self.entries[image], work).map(Some)
    }

    fn without_debug(&self, image: &[u8]) -> Option<Vec<u8>> {
        debug::strip(image)
    }

    fn is_idle(&self, policy: &Policy) -> bool {
        store::is_idle(self, policy)
    }

    /// Concatenating puts the PTX first.
    fn may_reorder(&self) -> bool {
        true
    }

    fn image_padding(&self) -> usize {
        IMAGE_PADDING
    }

    fn as_fatbin(&self) -> Option<&Fatbin<'_>> {
        Some(self)
    }
}
