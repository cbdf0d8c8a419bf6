//! The pieces of code in a container, and the ways to store them.

use crate::base::error::Result;
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::codec::{self, Level};
use crate::device::release::Release;
use kernpress_format::ccob;
use kernpress_format::target::Target;
use std::ops::Range;

/// How an image is compressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Packing {
    Plain,
    Lz4,
    /// In a Zstandard frame of its own.
    Zstd,
    /// In one frame with others of its fatbin.
    Joined,
    /// In one frame with all of its bundle.
    Bundle,
}

impl Packing {
    /// Compresses the images at the sorted `starts` of `plain`. It is `None` if they have to stay plain.
    pub fn compress(
        self,
        plain: &[u8],
        starts: &[usize],
        level: Level,
        work: &Work,
    ) -> Result<Option<Vec<u8>>> {
        codec::once(("image", self as u8, level, starts, plain), work, || match self {
            Self::Plain => Ok(None),
            Self::Lz4 => Ok(codec::lz4(plain, level.for_small_images())),
            Self::Zstd => codec::compress_images(plain, starts, level.for_small_images(), work).map(Some),
            Self::Joined => codec::compress_images(plain, starts, level.for_concatenated(), work).map(Some),
            Self::Bundle => codec::compress(plain, starts, level, ccob::MAGIC, work),
        })
    }
}

/// How an image is stored, and what that asks of the runtime.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Storage {
    pub packing: Packing,
    /// The oldest runtime that reads the image, if not every one does.
    pub minimum: Option<Release>,
}

impl Storage {
    pub const PLAIN: Self = Self { packing: Packing::Plain, minimum: None };
}

/// One piece of code, as its container's headers describe it.
#[derive(Debug, Clone)]
pub struct Image {
    pub id: String,
    /// The GPU that it is for, if that is known.
    pub target: Option<Target>,
    pub storage: Storage,
    pub len: usize,
    /// Its share of the container's stored bytes. Content that several images have counts for the first.
    pub stored_share: usize,
    /// The same of the container's plain bytes.
    pub plain_share: usize,
}

impl Image {
    /// An image that is not compressed, and shares its bytes with no other.
    pub fn plain(id: String, target: Option<Target>, len: usize) -> Self {
        Self { id, target, storage: Storage::PLAIN, len, stored_share: len, plain_share: len }
    }

    /// The name that it is listed under.
    pub fn label(&self) -> String {
        self.target.as_ref().map_or_else(|| self.id.clone(), Target::to_string)
    }
}

/// The share that `part` of `plain` bytes has in the `stored` bytes that hold them all.
pub fn share(part: usize, plain: usize, stored: usize) -> usize {
    (part as u128 * stored as u128 / plain.max(1) as u128) as usize
}

/// The contents of a container's images.
#[derive(Debug, Default)]
pub struct Plain<'a> {
    buffers: Vec<Bytes<'a>>,
    images: Vec<Span>,
}

/// Where among the buffers an image is.
#[derive(Debug)]
struct Span {
    buffer: usize,
    range: Range<usize>,
}

impl<'a> Plain<'a> {
    /// Adds the images that lie at `ranges` in `buffer`.
    pub fn add(&mut self, buffer: Bytes<'a>, ranges: impl IntoIterator<Item = Range<usize>>) {
        self.images.extend(ranges.into_iter().map(|range| Span { buffer: self.buffers.len(), range }));
        self.buffers.push(buffer);
    }

    /// Images that are each all of their buffer.
    pub fn of_whole(buffers: impl IntoIterator<Item = Bytes<'a>>) -> Self {
        let mut plain = Self::default();
        for buffer in buffers {
            let range = 0..buffer.len();
            plain.add(buffer, [range]);
        }
        plain
    }

    /// The content of an image, by its position in the container.
    pub fn get(&self, image: usize) -> &[u8] {
        let Span { buffer, range } = &self.images[image];
        &self.buffers[*buffer][range.clone()]
    }
}
