//! Opens an input or a member, and tells the formats apart. This is the one place that names them all.

use super::directory::Directory;
use super::format::{Format, Properties, Storage};
use super::image::{self, detect};
use super::listing::{Entry, Listing};
use super::merged::Stack;
use super::spool::MOST_KEPT;
use super::tar::file::Tar;
use super::tar::package::TarPackage;
use super::zip::archive::Zip;
use super::zip::detect::is_zip;
use super::zip::package::ZipPackage;
use super::{conda, debian, rpm};
use crate::base::error::{Context, ErrorKind, Result};
use crate::base::glob::Glob;
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::host::file_kind::{DEBIAN_MAGIC, FileKind, RPM_MAGIC, begins_tar, has_extension};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// A member with such a name is meant to be installed, and is no test's data. So damage in it is an error.
const INSTALLABLE: &str = "whl conda deb rpm";

/// An input, or a member of one, that has been opened.
pub enum Node {
    File(Mapped),
    /// A package or a directory.
    Package(Box<Package>),
}

pub struct Package {
    /// Its path in the input, which is empty for the input itself.
    pub path: PathBuf,
    /// The indices of the entries that lead to it.
    pub(super) position: Vec<usize>,
    /// Whether it is a layer of an image.
    pub(super) is_layer: bool,
    /// Whether its bytes lie in the input as they are, and not in a temporary file.
    pub(super) is_on_disk: bool,
    /// How many packages lie around it. A directory is none.
    pub(super) depth: usize,
    first: Opened,
    /// A stream is taken for a plain tar file until its end shows otherwise. This is what it has turned out to be.
    corrected: OnceLock<Opened>,
    guessed: Option<Arc<Tar>>,
}

/// Which file or package of an input is meant. A path alone does not tell, as a tar file may have a name twice.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    position: Vec<usize>,
    pub path: PathBuf,
}

impl Address {
    pub fn of_member(&self, entry: &Entry) -> Self {
        Self { position: [&self.position[..], &[entry.index]].concat(), path: self.path.join(&entry.name) }
    }

    /// Its index in the package at `outer`, if it is a member of that.
    pub fn index_in(&self, outer: &Self) -> Option<usize> {
        let (&index, start) = self.position.split_last()?;
        (start == outer.position).then_some(index)
    }

    /// That of the image, if this is a layer's.
    pub fn outer(mut self) -> Self {
        self.position.pop();
        self.path.pop();
        self
    }

    pub fn lies_in(&self, outer: &Self) -> bool {
        self.position.len() > outer.position.len() && self.position.starts_with(&outer.position)
    }
}

struct Opened {
    format: Box<dyn Format>,
    properties: Properties,
}

impl From<Box<dyn Format>> for Opened {
    fn from(format: Box<dyn Format>) -> Self {
        Self { properties: format.properties(), format }
    }
}

/// Whether a file of this content, or else this directory, is read as one package.
pub fn is_package(path: &Path, content: Option<&Mapped>, work: &Work) -> bool {
    let Some(bytes) = content else { return detect::is_directory(path) };
    is_zip(bytes, Path::new(""))
        || bytes.starts_with(DEBIAN_MAGIC)
        || bytes.starts_with(RPM_MAGIC)
        || begins_tar(bytes)
        || Tar::begins(bytes, work)
}

impl Node {
    /// Opens an input, which needs no particular name.
    pub fn open(path: &Path, work: &Work) -> Result<Self> {
        let package = if detect::is_directory(path) {
            image::package::from_directory(path).map(Package::new)
        } else if path.is_dir() {
            Directory::open(path).map(|directory| Package::new(Box::new(directory)))
        } else {
            let bytes = Mapped::open(path)?;
            // A package's name counts too, so that damage in its first bytes is not taken for another format.
            let is_named = FileKind::of(&bytes, path) == FileKind::Package || is_zip(&bytes, path);
            if !is_named && !is_package(path, Some(&bytes), work) {
                return Ok(Self::File(bytes));
            }
            Outer::open(path, bytes, work).and_then(|outer| outer.refine(work))
        };
        Ok(Self::Package(Box::new(package.in_file(path)?)))
    }

    /// The bytes that it takes on disk.
    pub fn len(&self) -> u64 {
        match self {
            Self::File(bytes) => bytes.len() as u64,
            Self::Package(package) => package.properties().len,
        }
    }
}

/// The outermost form of a package.
enum Outer {
    Zip(Box<Zip>),
    Tar(Arc<Tar>),
    Other(Box<dyn Format>),
}

impl Outer {
    fn open(name: &Path, bytes: Mapped, work: &Work) -> Result<Self> {
        if is_zip(&bytes, name) {
            return Zip::new(bytes).map(|zip| Self::Zip(Box::new(zip)));
        } else if bytes.starts_with(DEBIAN_MAGIC) {
            return debian::open(bytes, work).map(Self::Other);
        } else if bytes.starts_with(RPM_MAGIC) {
            return rpm::package::open(bytes, work).map(Self::Other);
        }
        let tar = Tar::new(bytes);
        // The manifests of these are needed before the files that come before them.
        let needs_listing = |name: PathBuf| name.starts_with(conda::INFO) || detect::may_begin(&name);
        if !tar.is_stream() || tar.first_file(work)?.is_some_and(needs_listing) {
            tar.list(work)?;
        }
        Ok(Self::Tar(Arc::new(tar)))
    }

    /// Takes a zip or tar file for a conda package or an image, if it is one.
    fn refine(self, work: &Work) -> Result<Package> {
        Ok(match self {
            Self::Zip(zip) => Package::new(match conda::parts(&zip) {
                Some(parts) => conda::from_zip(*zip, parts, work)?,
                None => Box::new(ZipPackage::new(*zip, work)?),
            }),
            Self::Tar(tar) if tar.is_stream() => {
                Package { guessed: Some(tar.clone()), ..Package::new(plain_tar(tar)) }
            }
            Self::Tar(tar) => Package::new(listed_tar(tar, work)?),
            Self::Other(format) => Package::new(format),
        })
    }
}

fn plain_tar(tar: Arc<Tar>) -> Box<dyn Format> {
    Box::new(TarPackage { tar, manifest: None })
}

fn may_be_special(tar: &Listing) -> bool {
    conda::may_be_in(tar) || detect::may_be_in(tar)
}

fn listed_tar(tar: Arc<Tar>, work: &Work) -> Result<Box<dyn Format>> {
    if conda::is_in(&tar, work)? {
        conda::from_tar(tar, work)
    } else if detect::is_in(&tar, work)? {
        image::package::from_tar(tar, work)
    } else {
        Ok(plain_tar(tar))
    }
}

impl Package {
    pub(super) fn new(format: Box<dyn Format>) -> Self {
        Self {
            path: PathBuf::new(),
            position: Vec::new(),
            is_layer: false,
            is_on_disk: true,
            depth: 0,
            first: format.into(),
            corrected: OnceLock::new(),
            guessed: None,
        }
    }

    /// Opens a member of another package. It is `None` if it is passed over, as its members cannot be listed.
    pub(super) fn open_member(name: &Path, bytes: Mapped, work: &Work) -> Result<Option<Self>> {
        let open = || {
            let outer = Outer::open(name, bytes, work)?;
            // Nothing may be concluded from the start of a stream whose end proves unreadable.
            if let Outer::Tar(tar) = &outer
                && tar.is_stream()
                && may_be_special(&*tar.preview(MOST_KEPT, work)?)
            {
                tar.list(work)?;
            }
            Result::Ok(outer)
        };
        let outer = open();
        let is_unreadable = match &outer {
            Ok(outer) => matches!(outer, Outer::Zip(zip) if !zip.is_readable()),
            Err(error) => matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Unsupported),
        };
        if is_unreadable && !has_extension(name, INSTALLABLE) {
            return Ok(None);
        }
        outer?.refine(work).map(Some)
    }

    pub fn address(&self) -> Address {
        Address { position: self.position.clone(), path: self.path.clone() }
    }

    pub fn is_layer(&self) -> bool {
        self.is_layer
    }

    /// Whether it is no directory and no layer, and so may have a manifest of its own.
    pub(super) fn is_one_package(&self) -> bool {
        !self.is_layer && self.properties().storage != Storage::SeparateFiles
    }

    pub fn is_input(&self) -> bool {
        self.position.is_empty()
    }

    /// The path in the input of all that is installed together with its files. For a layer, that is its image.
    pub(super) fn installed_tree(&self) -> &Path {
        self.path.parent().filter(|_| self.is_layer).unwrap_or(&self.path)
    }

    /// The indices of the members that sign it, and that a changed package lacks.
    pub fn signatures(&self) -> BTreeSet<usize> {
        self.format().signatures()
    }

    /// The images that its members are the layers of.
    pub fn stacks(&self) -> &[Stack] {
        self.format().stacks()
    }

    /// How many packages lie around its members.
    pub(super) fn depth_within(&self) -> usize {
        if self.properties().storage == Storage::SeparateFiles { 0 } else { self.depth + 1 }
    }

    /// Whether one of the `globs` matches the entry called `name`.
    pub fn excludes(&self, globs: &[Glob], name: &Path) -> bool {
        !globs.is_empty() && Glob::any_matches(globs, &self.path.join(name))
    }

    pub(super) fn format(&self) -> &dyn Format {
        &*self.corrected.get().unwrap_or(&self.first).format
    }

    pub fn properties(&self) -> &Properties {
        &self.corrected.get().unwrap_or(&self.first).properties
    }

    /// Whether a stream with these entries may be more than the plain tar file that it was taken for.
    pub(super) fn may_be_mistaken(&self, listing: &Listing) -> bool {
        self.guessed.is_some() && may_be_special(listing)
    }

    /// Whether this entry of a stream may be an image's layer, which must not be taken for a package of its own.
    pub(super) fn may_have_layer(&self, entry: &Entry) -> bool {
        self.guessed.is_some() && entry.seen.kind == Some(FileKind::Package) && detect::may_begin(&entry.name)
    }

    /// All entries. A stream is unpacked into a temporary file for this.
    pub fn list(&self, work: &Work) -> Result<Arc<Listing>> {
        if let (Some(tar), None) = (&self.guessed, self.corrected.get()) {
            let format = listed_tar(tar.clone(), work)?;
            self.corrected.get_or_init(|| format.into());
        }
        self.format().list(work)
    }
}
