//! SYCL device images, as Intel's runtime finds and reads them.

mod descriptors;
mod runtime;
mod vendor;

pub use runtime::{COMPRESSION, Obstacle, Readers, Sycl};
pub use vendor::Images;

use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::codec;
use crate::device::container::{Container, Image, Packing, Place, Plain, Stored};
use crate::device::policy::Policy;
use crate::device::release::Release;
use kernpress_format::Cursor;
use kernpress_format::bundle::MAX_LEN;
use kernpress_format::zstd::FrameHeader;

/// How the name of each target's section begins.
const SECTION_PREFIX: &str = "__CLANG_OFFLOAD_BUNDLE__sycl-";

#[derive(Debug)]
struct SyclImage<'a> {
    place: Place,
    stored: &'a [u8],
    /// The size that its frame declares, if it is compressed.
    declared: Option<usize>,
}

impl<'a> SyclImage<'a> {
    fn new(stored: &'a [u8], is_compressed: bool, place: Place) -> Result<Self> {
        if !is_compressed {
            return Ok(Self { place, stored, declared: None });
        }
        match FrameHeader::read(&mut Cursor::new(stored))?.and_then(|frame| frame.content_size) {
            Some(size @ ..=MAX_LEN) => Ok(Self { place, stored, declared: Some(size as usize) }),
            Some(_) | None => fail!(Damaged, "its zstd frame declares no size, or one over 16 GiB"),
        }
    }

    fn decode(&self, work: &Work) -> Result<Bytes<'a>> {
        match self.declared {
            Some(len) => codec::unzstd(self.stored, len, work).at(&self.place),
            None => Ok(Bytes::Borrowed(self.stored)),
        }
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

    fn is_compressed(&self) -> bool {
        self.declared.is_some()
    }

    fn images(&self) -> Vec<Image> {
        let id = format!("sycl-{}", self.place.section.trim_start_matches(SECTION_PREFIX));
        let len = self.plain_len();
        vec![Image { id, target: None, len, stored_share: self.stored.len(), plain_share: len }]
    }

    fn plain_len(&self) -> usize {
        self.declared.unwrap_or(self.stored.len())
    }

    fn read(&self, _: bool, work: &Work) -> Result<Plain<'_>> {
        let mut plain = Plain::default();
        plain.add_whole(self.decode(work)?);
        Ok(plain)
    }

    fn new_packings(&self, policy: &Policy) -> Vec<Option<Packing>> {
        vec![(!self.is_idle(policy) && !policy.sycl.rules_out_compression()).then_some(Packing::Zstd)]
    }

    fn minimum_releases(&self, packings: &[Packing]) -> Vec<Option<Release>> {
        vec![(packings == [Packing::Zstd]).then_some(COMPRESSION)]
    }

    fn needs_older_form(&self, policy: &Policy) -> bool {
        !self.is_idle(policy) && (policy.expands || policy.sycl.rules_out_compression())
    }

    fn is_idle(&self, policy: &Policy) -> bool {
        if policy.sycl.frozen {
            true
        } else if policy.expands || policy.sycl.rules_out_compression() {
            !self.is_compressed()
        } else {
            (policy.sycl.obstacle().is_some() && !self.is_compressed()) || self.plain_len() < policy.threshold
        }
    }

    fn store(&self, policy: &Policy) -> Result<Stored<'_>> {
        let unchanged = Stored::unchanged(self.stored);
        if self.is_idle(policy) {
            return Ok(unchanged);
        }
        let work = policy.work;
        if policy.expands || policy.sycl.rules_out_compression() {
            let bytes = self.decode(work)?;
            work.progress.advance(bytes.len());
            return Ok(Stored { bytes, required: true, new_format: Some(descriptors::UNNAMED), ..unchanged });
        }
        let frame = codec::compress_after(&[], &self.decode(work)?, policy.level.for_small_images(), work)?;
        if frame.len() >= self.stored.len() {
            return Ok(unchanged);
        }
        Ok(Stored { bytes: Bytes::Small(frame), new_format: Some(descriptors::COMPRESSED), ..unchanged })
    }
}
