//! One SYCL image, which is either plain or one Zstandard frame.

use super::descriptors::{self, SECTION_PREFIX};
use super::runtime::{COMPRESSION, Readers};
use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::codec::{self, Level};
use crate::device::decision::{Decision, Fate, ImageOutline, Request, Stored};
use crate::device::image::{Image, Packing, Storage};
use crate::device::place::Place;
use kernpress_format::Cursor;
use kernpress_format::bundle::MAX_LEN;
use kernpress_format::zstd::FrameHeader;

const COMPRESSED: Storage = Storage { packing: Packing::Zstd, minimum: Some(COMPRESSION) };

#[derive(Debug)]
pub struct SyclImage<'a> {
    pub place: Place,
    pub stored: &'a [u8],
    /// The size that its frame declares, if it is compressed.
    declared: Option<usize>,
}

impl<'a> SyclImage<'a> {
    pub fn new(stored: &'a [u8], is_compressed: bool, place: Place) -> Result<Self> {
        if !is_compressed {
            return Ok(Self { place, stored, declared: None });
        }
        match FrameHeader::read(&mut Cursor::new(stored))?.and_then(|frame| frame.content_size) {
            Some(size @ ..=MAX_LEN) => Ok(Self { place, stored, declared: Some(size as usize) }),
            Some(_) | None => fail!(Damaged, "its zstd frame declares no size, or one over 16 GiB"),
        }
    }

    pub fn form(&self) -> String {
        if self.declared.is_some() { "zstd SYCL image" } else { "plain SYCL image" }.into()
    }

    pub fn images(&self) -> Vec<Image> {
        let id = format!("sycl-{}", self.place.section.trim_start_matches(SECTION_PREFIX));
        let storage = if self.declared.is_some() { COMPRESSED } else { Storage::PLAIN };
        vec![Image { storage, stored_share: self.stored.len(), ..Image::plain(id, None, self.plain_len()) }]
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
}

/// How an image is to be stored, unless it is left alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Plan {
    Compress,
    Decompress,
}

impl Plan {
    pub fn new(
        image: &ImageOutline,
        plain_len: usize,
        request: Request,
        readers: &Readers,
    ) -> (Decision, Self) {
        let is_compressed = image.storage == COMPRESSED;
        let (plan, storage, is_idle) = if request.expands || readers.rules_out_compression() {
            (Self::Decompress, Storage::PLAIN, !is_compressed)
        } else {
            let must_stay_plain = !is_compressed && readers.obstacle().is_some();
            (Self::Compress, COMPRESSED, must_stay_plain || plain_len < readers.threshold)
        };
        if is_idle || readers.keeps_form {
            return (Decision::leave(1), plan);
        }
        let needs_older_form = plan == Self::Decompress;
        (Decision { fates: vec![Fate::Rewritten(storage)], needs_older_form, is_idle: false }, plan)
    }

    pub fn store<'a>(self, image: &SyclImage<'a>, level: Level, work: &Work) -> Result<Stored<'a>> {
        let unchanged = Stored::unchanged(image.stored);
        let bytes = image.decode(work)?;
        if self == Self::Decompress {
            work.progress.advance(bytes.len());
            return Ok(Stored { bytes, required: true, new_format: Some(descriptors::UNNAMED), ..unchanged });
        }
        let compress = || codec::compress_after(&[], &bytes, level.for_small_images(), work);
        let frame = codec::always_once(("sycl", level, &*bytes), work, compress)?;
        if frame.len() >= image.stored.len() {
            return Ok(unchanged);
        }
        Ok(Stored { bytes: Bytes::Small(frame), new_format: Some(descriptors::COMPRESSED), ..unchanged })
    }
}
