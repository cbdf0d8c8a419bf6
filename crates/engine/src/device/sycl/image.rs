//! One SYCL image, which is either plain or one Zstandard frame. It may be an archive with a binary for each Intel GPU.

use super::runtime::COMPRESSION;
use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::codec;
use crate::device::image::{Image, Packing, Plain, Storage, share};
use crate::device::intel::{self, Archive};
use crate::device::place::Place;
use kernpress_binary::elf::Elf;
use kernpress_format::Cursor;
use kernpress_format::bundle::MAX_LEN;
use kernpress_format::zstd::FrameHeader;

/// The target of the images that are only SPIR-V.
const PORTABLE: &str = "spir64";
/// The compiler's target for Intel's GPUs.
const AHEAD_OF_TIME: &str = "spir64_gen";
/// A larger image is not looked into. Real ones have up to some 100 MB.
const MAX_ARCHIVE_LEN: usize = 1 << 30;
/// Enough to tell an archive and an ELF file from SPIR-V.
const HEAD_LEN: usize = 64;

#[derive(Debug)]
enum Content {
    /// One piece of code, with its name. It stays whatever GPU it is for.
    One(String),
    Archive(Archive),
}

#[derive(Debug)]
pub struct SyclImage<'a> {
    pub place: Place,
    pub stored: &'a [u8],
    /// The size that its frame declares, if it is compressed.
    declared: Option<usize>,
    content: Content,
}

/// How the members of an archive are stored once that is compressed, or else an image of one piece.
pub fn compressed(is_archive: bool) -> Storage {
    Storage { packing: if is_archive { Packing::Bundle } else { Packing::Zstd }, minimum: Some(COMPRESSION) }
}

impl<'a> SyclImage<'a> {
    /// `target` is the compiler's, such as `spir64_gen`.
    pub fn new(stored: &'a [u8], is_compressed: bool, target: &str, place: Place) -> Result<Self> {
        let mut image =
            Self { place, stored, declared: None, content: Content::One(format!("sycl-{target}")) };
        if is_compressed {
            match FrameHeader::read(&mut Cursor::new(stored))?.and_then(|frame| frame.content_size) {
                Some(size @ ..=MAX_LEN) => image.declared = Some(size as usize),
                Some(_) | None => fail!(Damaged, "its zstd frame declares no size, or one over 16 GiB"),
            }
        }
        if let Some(content) = image.intel_content(target) {
            image.content = content;
        }
        Ok(image)
    }

    pub fn of_loose_archive(file: &'a [u8], place: Place) -> Result<Self> {
        Self::new(file, false, AHEAD_OF_TIME, place)
    }

    /// A damaged frame has none, and is refused only by a command that needs its code.
    fn intel_content(&self, target: &str) -> Option<Content> {
        if self.plain_len() > MAX_ARCHIVE_LEN || (self.declared.is_some() && target == PORTABLE) {
            return None;
        }
        if let Some(len) = self.declared {
            let head = codec::unzstd_head(self.stored, len, HEAD_LEN).ok()?.plain;
            if !intel::starts_archive(&head) && !head.starts_with(Elf::MAGIC) {
                return None;
            }
        }
        let plain = self.decode(&Work::default()).ok()?;
        let one = || Some(Content::One(intel::Binary::parse(&plain)?.gpu?.to_string()));
        Archive::parse(&plain).map(Content::Archive).or_else(one)
    }

    pub fn is_archive(&self) -> bool {
        matches!(self.content, Content::Archive(_))
    }

    pub fn is_compressed(&self) -> bool {
        self.declared.is_some()
    }

    /// Whether it is a file of its own, which goes to the GPU's driver as it is.
    pub fn is_loose(&self) -> bool {
        self.place.section.is_empty()
    }

    pub fn form(&self) -> String {
        match self.declared {
            _ if self.is_loose() => "ocloc archive",
            Some(_) => "zstd SYCL image",
            None => "plain SYCL image",
        }
        .into()
    }

    pub fn images(&self) -> Vec<Image> {
        let storage = if self.is_compressed() { compressed(self.is_archive()) } else { Storage::PLAIN };
        let image = |id: &String, target, len| {
            let stored_share = share(len, self.plain_len(), self.stored.len());
            Image { storage, stored_share, ..Image::plain(id.clone(), target, len) }
        };
        match &self.content {
            Content::One(id) => {
                vec![Image { stored_share: self.stored.len(), ..image(id, None, self.plain_len()) }]
            }
            Content::Archive(Archive(members)) => {
                members.iter().map(|own| image(&own.name, own.target.clone(), own.content.len())).collect()
            }
        }
    }

    /// For each image, the stored bytes that hold it.
    pub fn holders(&self) -> Vec<&'a [u8]> {
        match &self.content {
            Content::Archive(Archive(members)) if !self.is_compressed() => {
                members.iter().map(|member| &self.stored[member.content.clone()]).collect()
            }
            _ => vec![self.stored; self.images().len()],
        }
    }

    pub fn plain_len(&self) -> usize {
        self.declared.unwrap_or(self.stored.len())
    }

    pub fn decode(&self, work: &Work) -> Result<Bytes<'a>> {
        match self.declared {
            Some(len) => codec::unzstd(self.stored, len, work).at(&self.place),
            None => Ok(Bytes::Borrowed(self.stored)),
        }
    }

    pub fn read(&self, work: &Work) -> Result<Plain<'a>> {
        let bytes = self.decode(work)?;
        let Content::Archive(Archive(members)) = &self.content else { return Ok(Plain::of_whole([bytes])) };
        let mut plain = Plain::default();
        plain.add(bytes, members.iter().map(|member| member.content.clone()));
        Ok(plain)
    }
}
