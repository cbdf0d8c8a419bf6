//! What each vendor is asked to do with a container, and what it answers.

use crate::base::sys::map::Bytes;
use crate::device::image::{Image, Storage};
use crate::device::selection::Selection;
use kernpress_format::target::Target;

/// The part of the user's request that is the same for every vendor.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub selection: &'a Selection,
    /// Whether all code is to be stored plain.
    pub expands: bool,
    pub strip_debug: bool,
    pub trim: bool,
}

impl Request<'_> {
    /// For each of a container's images, whether it stays.
    pub fn kept(&self, images: &[ImageOutline]) -> Vec<bool> {
        let kept = self.selection.apply(images.iter().filter_map(|image| image.target.clone()));
        images.iter().map(|image| kept.has(image.target.as_ref())).collect()
    }
}

/// An image without its name and its sizes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImageOutline {
    pub target: Option<Target>,
    pub storage: Storage,
}

impl From<Image> for ImageOutline {
    fn from(image: Image) -> Self {
        Self { target: image.target, storage: image.storage }
    }
}

/// What is to become of one image.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Dropped,
    /// It keeps its storage, though it may lose its debug information.
    Kept,
    /// It gets this storage, unless its present one is allowed too and turns out to be smaller.
    Rewritten(Storage),
}

/// What is to become of one container.
#[derive(Debug, Clone)]
pub struct Decision {
    /// One for each image.
    pub fates: Vec<Fate>,
    /// Whether a flag asks for a form that more runtimes read than the present one.
    pub needs_older_form: bool,
    /// Whether the container can be copied without reading its images.
    pub is_idle: bool,
}

impl Decision {
    /// The decision to copy a container of `count` images.
    pub fn leave(count: usize) -> Self {
        Self { fates: vec![Fate::Kept; count], needs_older_form: false, is_idle: true }
    }

    pub fn prunes(&self) -> bool {
        self.fates.contains(&Fate::Dropped)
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
    /// The plain size that the host's table of images must now give, if that has changed.
    pub new_plain_len: Option<usize>,
}

impl<'a> Stored<'a> {
    pub fn unchanged(bytes: &'a [u8]) -> Self {
        Self {
            bytes: Bytes::Borrowed(bytes),
            required: false,
            missed_saving: 0,
            new_format: None,
            new_plain_len: None,
        }
    }
}
