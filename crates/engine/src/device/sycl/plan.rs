//! Which of an image's binaries stay, and whether it is compressed.

use super::descriptors;
use super::image::{SyclImage, compressed};
use super::runtime::{Obstacle, Readers};
use crate::base::error::Result;
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::codec::{self, Level};
use crate::device::decision::{Decision, Fate, ImageOutline, Request, Stored};
use crate::device::image::Storage;
use crate::device::intel::Archive;

/// What an image's plan depends on, besides the targets of its binaries.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outline {
    plain_len: usize,
    is_archive: bool,
    is_compressed: bool,
    is_loose: bool,
}

impl Outline {
    pub fn of(image: &SyclImage) -> Self {
        Self {
            plain_len: image.plain_len(),
            is_archive: image.is_archive(),
            is_compressed: image.is_compressed(),
            is_loose: image.is_loose(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Plan {
    /// For each binary, whether it stays.
    kept: Vec<bool>,
    compresses: bool,
    /// Why the image is to be plain, unless that was asked for.
    pub obstacle: Option<Obstacle>,
}

impl Plan {
    pub fn new(
        images: &[ImageOutline],
        image: &Outline,
        request: Request,
        readers: &Readers,
    ) -> (Decision, Self) {
        let Outline { plain_len, is_archive, is_compressed, is_loose } = *image;
        let kept = request.kept(images);
        let is_free = !readers.keeps_form && !is_loose;
        let needs_older_form =
            is_free && is_compressed && (request.expands || readers.rules_out_compression());
        let may_compress = !request.expands && (is_compressed || readers.obstacle().is_none());
        let tries = is_free && may_compress && !needs_older_form && plain_len >= readers.threshold;
        let compresses = tries || (is_compressed && !needs_older_form);

        let is_held_back = !request.expands && !is_loose && (!is_compressed || needs_older_form);
        let obstacle = readers.obstacle().filter(|_| is_held_back);
        let mut decision = Decision::leave(images.len());
        if tries || needs_older_form || kept.contains(&false) {
            let storage = if compresses { compressed(is_archive) } else { Storage::PLAIN };
            let fate = |&is_kept: &bool| if is_kept { Fate::Rewritten(storage) } else { Fate::Dropped };
            decision = Decision { fates: kept.iter().map(fate).collect(), needs_older_form, is_idle: false };
        }
        (decision, Self { kept, compresses, obstacle })
    }

    pub fn store<'a>(&self, image: &SyclImage<'a>, level: Level, work: &Work) -> Result<Stored<'a>> {
        let unchanged = Stored::unchanged(image.stored);
        let prunes = self.kept.contains(&false);
        let mut plain = image.decode(work)?;
        if prunes {
            plain = Bytes::Small(Archive::with_only(&plain, &self.kept)?);
            work.progress.advance(image.plain_len().saturating_sub(plain.len()));
        }
        let changed = Stored { required: prunes, new_plain_len: prunes.then_some(plain.len()), ..unchanged };
        if self.compresses {
            let compress = || codec::compress_after(&[], &plain, level.for_small_images(), work);
            let frame = codec::always_once(("sycl", level, &*plain), work, compress)?;
            if frame.len() < if prunes { plain.len() } else { image.stored.len() } {
                return Ok(Stored {
                    bytes: Bytes::Small(frame),
                    new_format: Some(descriptors::COMPRESSED),
                    ..changed
                });
            }
            if !prunes {
                return Ok(Stored::unchanged(image.stored));
            }
        } else {
            work.progress.advance(plain.len());
        }
        let new_format = image.is_compressed().then_some(descriptors::UNNAMED);
        Ok(Stored { bytes: plain, required: true, new_format, ..changed })
    }
}
