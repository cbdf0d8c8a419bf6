//! SYCL device images, as Intel's runtime finds and reads them.

mod descriptors;

pub use descriptors::{Descriptor, find};

use crate::container::{Container, Image, Need, Place, Plain, Stored};
use crate::error::{Context, fail};
use crate::policy::Policy;
use crate::sys::map::Bytes;
use crate::{Result, Work, codec};
use kernpress_elf::Elf;
use kernpress_format::Cursor;
use kernpress_format::bundle::MAX_LEN;
use kernpress_format::zstd::FrameHeader;

/// How the name of each target's section begins.
pub const SECTION_PREFIX: &str = "__CLANG_OFFLOAD_BUNDLE__sycl-";
/// The first runtime that decompresses images.
pub const FIRST_RUNTIME: &str = "2025.0.1";

/// Why a file's images must stay uncompressed, if they must.
pub fn bars_compression(elf: &Elf) -> Result<Option<String>> {
    let major = |name: &[u8]| {
        str::from_utf8(name.strip_prefix(b"libsycl.so.")?).ok()?.split('.').next()?.parse::<u32>().ok()
    };
    let old = elf.needed()?.into_iter().filter_map(major).find(|&major| major <= 7);
    Ok(old.map(|major| format!("the file links libsycl.so.{major}, which cannot read compressed images")))
}

#[derive(Debug)]
pub struct SyclImage<'a> {
    place: Place,
    stored: &'a [u8],
    /// The size that its frame declares, if it is compressed.
    declared: Option<usize>,
}

impl<'a> SyclImage<'a> {
    pub fn new(stored: &'a [u8], compressed: bool, place: Place) -> Result<Self> {
        let declared = match compressed.then(|| FrameHeader::read(&mut Cursor::new(stored))).transpose()? {
            None => None,
            Some(Some(FrameHeader { content_size: Some(size @ ..=MAX_LEN), .. })) => Some(size as usize),
            Some(_) => fail!(Damaged, "its zstd frame declares no size, or one over 16 GiB"),
        };
        Ok(Self { place, stored, declared })
    }

    fn decode(&self, work: &Work) -> Result<Bytes<'a>> {
        self.declared.map_or(Ok(Bytes::Borrowed(self.stored)), |len| {
            codec::unzstd(self.stored, len, work).at(&self.place)
        })
    }
}

impl Container for SyclImage<'_> {
    fn place(&self) -> &Place {
        &self.place
    }

    fn stored(&self) -> &[u8] {
        self.stored
    }

    fn form(&self) -> String {
        if self.declared.is_some() { "zstd SYCL image" } else { "plain SYCL image" }.into()
    }

    fn need(&self) -> Option<Need> {
        self.declared.map(|_| Need::CompressedSycl)
    }

    fn images(&self) -> Vec<Image> {
        let id = format!("sycl-{}", self.place.section.trim_start_matches(SECTION_PREFIX));
        vec![Image { id, target: None, len: self.plain_len(), share: (self.stored.len(), self.plain_len()) }]
    }

    fn plain_len(&self) -> usize {
        self.declared.unwrap_or(self.stored.len())
    }

    fn read(&self, _: bool, work: &Work) -> Result<Plain<'_>> {
        Ok(Plain::default().with(self.decode(work)?, Some(0..self.plain_len())))
    }

    fn store(&self, policy: &Policy) -> Result<Stored<'_>> {
        let options = policy.options;
        let mut stored = Stored {
            bytes: Bytes::Borrowed(self.stored),
            need: self.need(),
            required: false,
            missed_saving: 0,
        };
        if policy.sycl_barred.is_none() && self.plain_len() >= options.threshold {
            let frame = codec::compress_after(
                &[],
                &self.decode(&options.work)?,
                options.level.for_small_images(),
                &options.work,
            )?;
            if frame.len() < self.stored.len() {
                (stored.bytes, stored.need) = (Bytes::Small(frame), Some(Need::CompressedSycl));
            }
        }
        Ok(stored)
    }
}
