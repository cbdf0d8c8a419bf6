//! What every kind of container of device code has in common.

use crate::base::error::{Result, fail};
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::codec::Level;
use crate::device::cuda::Fatbin;
use crate::device::gpu::Gpu;
use crate::device::hip::Bundle;
use crate::device::policy::Policy;
use crate::device::release::Release;
use crate::device::vendor::Family;
use kernpress_format::target::Target;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// Where a container is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub family: Family,
    /// Its member of a static library, or nothing.
    pub member: Arc<str>,
    /// Its section, or nothing in a bare file.
    pub section: Arc<str>,
    /// Its position among the containers of that section or file.
    pub index: usize,
    /// The offset in the file, or in the member of a static library.
    pub offset: usize,
}

impl Place {
    /// Whether it is that of a fatbin or a bare kernel among a host's data.
    pub fn is_embedded(&self) -> bool {
        self.family == Family::AmongData || self.is_embedded_kernel()
    }

    /// Whether it is that of a bare kernel among a host's data.
    pub fn is_embedded_kernel(&self) -> bool {
        self.family == Family::Kernel && !self.section.is_empty()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for outer in [&self.member, &self.section].into_iter().filter(|outer| !outer.is_empty()) {
            write!(f, "{outer}: ")?;
        }
        write!(f, "{} {} at {:#x}", self.family.vendor().noun(), self.index, self.offset)
    }
}

/// One piece of code, as its container's headers describe it.
#[derive(Debug, Clone)]
pub struct Image {
    pub id: String,
    /// The GPU that it is for, if that is known.
    pub target: Option<Target>,
    pub len: usize,
    /// Its share of the container's stored bytes. Content that several images have counts for the first.
    pub stored_share: usize,
    /// The same of the container's plain bytes.
    pub plain_share: usize,
}

impl Image {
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

    /// Adds an image that is all of `buffer`.
    pub fn add_whole(&mut self, buffer: Bytes<'a>) {
        let range = 0..buffer.len();
        self.add(buffer, [range]);
    }

    /// The content of an image, by its position in the container.
    pub fn get(&self, image: usize) -> &[u8] {
        let Span { buffer, range } = &self.images[image];
        &self.buffers[*buffer][range.clone()]
    }
}

/// A container in its new form.
#[derive(Debug)]
pub struct Stored<'a> {
    pub bytes: Bytes<'a>,
    /// Whether the change was called for whatever it saves: pruning, or a form that more runtimes read.
    pub required: bool,
    /// About how much more a newer runtime's codec would save.
    pub missed_saving: usize,
    /// The format that its descriptors must now name, if that has changed.
    pub new_format: Option<u8>,
}

impl<'a> Stored<'a> {
    pub fn unchanged(bytes: &'a [u8]) -> Self {
        Self { bytes: Bytes::Borrowed(bytes), required: false, missed_saving: 0, new_format: None }
    }
}

/// How an image is stored.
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

/// One bundle, fat binary or SYCL image, whose headers have been read.
pub trait Container: fmt::Debug + Sync {
    fn place(&self) -> &Place;
    /// The bytes that it takes in the file.
    fn stored(&self) -> &[u8];
    /// How it is stored, such as `zstd bundle v2`.
    fn form(&self) -> String;
    fn is_compressed(&self) -> bool;
    fn images(&self) -> Vec<Image>;
    /// Its size once decompressed, which is about the memory that handling it takes.
    fn plain_len(&self) -> usize;
    /// Decodes the images. Leave `check_hash` off only if the hash was just computed from its source.
    fn read(&self, check_hash: bool, work: &Work) -> Result<Plain<'_>>;
    /// Its smallest form that `policy` allows.
    fn store(&self, policy: &Policy) -> Result<Stored<'_>>;

    /// For each image, how it is stored, and the stored bytes that hold it. Others may share those.
    fn holders(&self) -> Vec<(Packing, &[u8])> {
        let packing = if self.is_compressed() { Packing::Zstd } else { Packing::Plain };
        vec![(packing, self.stored()); self.images().len()]
    }

    /// For each image, how `store` would try to store it anew, if it would. `policy` must keep them all.
    fn new_packings(&self, _: &Policy) -> Vec<Option<Packing>> {
        vec![None; self.images().len()]
    }

    /// For each image, the oldest runtime that reads it when it is stored as in `packings`, if not every one does.
    fn minimum_releases(&self, packings: &[Packing]) -> Vec<Option<Release>> {
        vec![None; packings.len()]
    }

    /// Whether a flag asks for a form that more runtimes read than the present one.
    fn needs_older_form(&self, _: &Policy) -> bool {
        false
    }

    /// Decodes one image, if that can be done without the others.
    fn read_alone(&self, _image: usize, _: &Work) -> Result<Option<Bytes<'_>>> {
        Ok(None)
    }

    /// One of its images without debug information, if it has any and that can be dropped.
    fn without_debug(&self, _image: &[u8]) -> Option<Vec<u8>> {
        None
    }

    /// Whether `store` is known to change nothing, without reading the images.
    fn is_idle(&self, _: &Policy) -> bool {
        false
    }

    /// About the memory that `store` takes.
    fn memory_to_store(&self, _: Level) -> usize {
        self.plain_len()
    }

    /// Whether `store` may put the images in another order.
    fn may_reorder(&self) -> bool {
        false
    }

    /// `store` may pad an image with zeros, to a multiple of this.
    fn image_padding(&self) -> usize {
        1
    }

    /// The position of its one image, if it is a bare kernel or only wraps one.
    fn loose_kernel(&self) -> Option<usize> {
        None
    }

    fn as_fatbin(&self) -> Option<&Fatbin<'_>> {
        None
    }

    fn as_bundle(&self) -> Option<&Bundle<'_>> {
        None
    }

    fn targets(&self) -> Vec<Target> {
        self.images().into_iter().filter_map(|image| image.target).collect()
    }
}

/// Decodes the images of a container one by one where it can, and else all at once.
pub struct Reader<'a> {
    container: &'a dyn Container,
    all: OnceCell<Plain<'a>>,
    check_hash: bool,
    work: &'a Work,
}

impl<'a> Reader<'a> {
    pub fn new(container: &'a dyn Container, check_hash: bool, work: &'a Work) -> Self {
        Self { container, all: OnceCell::new(), check_hash, work }
    }

    pub fn all(&self) -> Result<&Plain<'a>> {
        if let Some(all) = self.all.get() {
            return Ok(all);
        }
        let all = self.container.read(self.check_hash, self.work)?;
        Ok(self.all.get_or_init(|| all))
    }

    pub fn get(&self, position: usize) -> Result<Bytes<'_>> {
        match self.container.read_alone(position, self.work)? {
            Some(image) => Ok(image),
            None => Ok(Bytes::Borrowed(self.all()?.get(position))),
        }
    }
}

/// Refuses a GPU that none of `targets` can serve, and lists what there is.
pub fn check_served(targets: &BTreeSet<Target>, gpu: &Gpu) -> Result<()> {
    if targets.iter().any(|target| gpu.is_served_by(target)) {
        return Ok(());
    }
    let mut targets = Vec::from_iter(targets);
    targets.sort_by_key(|target| target.sort_key());
    let names = Vec::from_iter(targets.into_iter().map(Target::to_string));
    let names = if names.is_empty() { "no code for a named GPU".into() } else { names.join(", ") };
    fail!(Request, "nothing here serves {gpu}; the file has {names}");
}

/// Refuses a GPU to keep that none of `targets` can serve. With no targets, nothing would be pruned.
pub fn check_kept(targets: &BTreeSet<Target>, keep: &[Gpu]) -> Result<()> {
    if targets.is_empty() {
        return Ok(());
    }
    keep.iter().try_for_each(|gpu| check_served(targets, gpu))
}
