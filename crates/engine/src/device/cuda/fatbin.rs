//! A fat binary in a file.

use super::driver::{Form, first_compiler};
use crate::base::error::{Context, Result};
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::codec;
use crate::device::image::{Image, Packing, Plain, Storage, share};
use crate::device::place::Place;
use crate::device::release::Release;
use kernpress_format::fatbin::{self, Codec, Entry};
use kernpress_format::target::Target;

/// A concatenated entry pads each image with zeros to a multiple of this.
pub const IMAGE_PADDING: usize = 8;

#[derive(Debug)]
pub struct Fatbin<'a> {
    pub place: Place,
    pub stored: &'a [u8],
    pub(super) entries: Vec<Entry<'a>>,
    /// Without any concatenated entry, each image has the index of its entry.
    pub has_concatenated: bool,
}

impl<'a> Fatbin<'a> {
    pub fn parse(rest: &'a [u8], place: Place) -> Result<Self> {
        let (len, mut entries) = fatbin::parse(rest)?;
        entries.retain(|entry| !entry.is_filler());
        let has_concatenated = entries.iter().any(|entry| entry.is_concatenated);
        Ok(Self { place, stored: &rest[..len], entries, has_concatenated })
    }

    pub fn all_images(&self) -> impl Iterator<Item = (&Entry<'a>, &fatbin::Image<'a>)> {
        self.entries.iter().flat_map(|entry| entry.images.iter().map(move |image| (entry, image)))
    }

    pub fn form(&self) -> String {
        let codec = self.entries.iter().map(|entry| entry.codec).max().unwrap_or(Codec::Stored);
        let prefix = if self.has_concatenated { "concatenated " } else { "" };
        format!("{prefix}{codec:?} fatbin").to_lowercase()
    }

    pub fn images(&self) -> Vec<Image> {
        let describe = |(entry, image): (&Entry, &fatbin::Image)| Image {
            id: image.name(),
            target: target(image),
            storage: storage(packing(entry), compiler_needed(image)),
            len: image.range.len(),
            stored_share: share(image.range.len(), entry.plain_len, entry.payload.len()),
            plain_share: image.range.len(),
        };
        self.all_images().map(describe).collect()
    }

    pub fn plain_len(&self) -> usize {
        self.entries.iter().fold(self.stored.len(), |len, entry| len - entry.payload.len() + entry.plain_len)
    }

    pub fn read(&self, work: &Work) -> Result<Plain<'a>> {
        let mut plain = Plain::default();
        for entry in &self.entries {
            plain.add(self.decode(entry, work)?, entry.images.iter().map(|image| image.range.clone()));
        }
        Ok(plain)
    }

    /// A fatbin of the same length, with only the entries at the positions that are `kept`.
    pub fn with_only(&self, kept: impl Fn(usize) -> bool) -> Vec<u8> {
        fatbin::with_same_length(self.stored.len(), &self.entries, kept)
    }

    /// Decodes one image, if that can be done without the others.
    pub fn read_alone(&self, image: usize, work: &Work) -> Result<Option<Bytes<'a>>> {
        if self.has_concatenated {
            return Ok(None);
        }
        self.decode(&self.entries[image], work).map(Some)
    }

    pub(super) fn decode(&self, entry: &Entry<'a>, work: &Work) -> Result<Bytes<'a>> {
        match entry.codec {
            Codec::Stored => Ok(Bytes::Borrowed(entry.payload)),
            Codec::Lz4 => codec::unlz4(entry.payload, entry.plain_len).at(&self.place),
            Codec::Zstd => codec::unzstd(entry.payload, entry.plain_len, work).at(&self.place),
        }
    }
}

pub fn packing(entry: &Entry) -> Packing {
    match entry.codec {
        _ if entry.is_concatenated => Packing::Joined,
        Codec::Stored => Packing::Plain,
        Codec::Lz4 => Packing::Lz4,
        Codec::Zstd => Packing::Zstd,
    }
}

/// The first driver that compiles an image, if it is PTX.
pub fn compiler_needed(image: &fatbin::Image) -> Option<Release> {
    if image.is_ptx() { first_compiler(image.code_version()) } else { None }
}

pub fn storage(packing: Packing, compiler_needed: Option<Release>) -> Storage {
    Storage { packing, minimum: Form::of(packing).needs().max(compiler_needed) }
}

pub fn target(image: &fatbin::Image) -> Option<Target> {
    Target::split(&image.name()).filter(Target::is_nvidia)
}
