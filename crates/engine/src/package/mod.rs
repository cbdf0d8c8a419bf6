//! What a path may hold: one file, a folder, or a package. The last two hold any of these again.

pub mod conda;
pub mod debian;
mod formats;
pub mod image;
mod limits;
mod links;
mod reader;
pub mod removal;
pub mod tar;
mod visit;
mod walk;
pub mod zip;

pub use crate::base::glob::Glob;
pub use crate::host::compare::FAILED_CHECK;
pub use formats::Format;
pub use visit::{Leaf, Passed};
pub use walk::{Found, Linked, group_names, walk};

use crate::base::error::{Context, Error, ErrorKind, Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::sys::os;
use crate::base::text::BYTE_ORDER_MARK;
use crate::base::work::Work;
use crate::host::Host;
use crate::host::file_kind::{FileKind, Unread, has_extension};
use image::Image;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// A member with such a name is meant to be installed, and is no test's data. So damage in it is an error.
const INSTALLABLE: &str = "whl conda deb";

/// An input, or a member of one, that has been opened.
pub enum Node {
    File(Mapped),
    Folder(PathBuf),
    Package(Box<Package>),
}

pub struct Package {
    pub format: Format,
    /// How many packages lie around it.
    depth: usize,
}

/// A regular file in a package or folder.
#[derive(Debug, Clone)]
pub struct Member {
    /// Its path in there.
    pub name: PathBuf,
    /// The bytes that it takes there, and those once it is unpacked.
    pub stored: u64,
    pub len: u64,
    /// Whether it is a hard link to an earlier member.
    pub is_repeat: bool,
    pub is_deflated: bool,
    /// Whether it belongs to an image that is only a part of the package or folder.
    is_in_image: bool,
    /// Its own name, and those of the hard links to it.
    pub names: Arc<[PathBuf]>,
    /// Its position among the entries of a zip or tar file, or the layers of an image.
    pub index: usize,
}

impl Member {
    fn new(name: PathBuf, index: usize, stored: u64, len: u64) -> Self {
        let names = Arc::from([name.clone()]);
        Self { name, stored, len, is_repeat: false, is_deflated: false, is_in_image: false, names, index }
    }

    /// This member once for each of its `names`.
    fn under_each(self, names: &Arc<[PathBuf]>) -> impl Iterator<Item = Self> {
        names.iter().enumerate().map(move |(position, name)| Self {
            name: name.clone(),
            is_repeat: position > 0,
            names: names.clone(),
            ..self
        })
    }

    /// A file has one content, so a pattern for any of its names leaves it alone under all. `outer` is the path of its
    /// package within the input.
    pub fn is_excluded(&self, globs: &[Glob], outer: &Path) -> bool {
        self.names.iter().any(|name| Glob::any_matches(globs, &outer.join(name)))
    }
}

/// What a member turns out to be.
pub enum Content {
    Node(Node),
    /// It may hold device code, but is not read.
    Unread(Unread),
    Other,
}

/// A name from a package as a relative path. It may still have `..` in it.
fn member_name(bytes: &[u8]) -> PathBuf {
    let name = PathBuf::from(os::name_from(bytes));
    let parts = name.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    os::name_from(&Vec::from_iter(parts.map(|part| part.as_os_str().as_encoded_bytes())).join(&b'/')).into()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn json(text: &[u8]) -> Result<serde_json::Value> {
    serde_json::from_slice(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text))
        .map_err(|error| Error::new(ErrorKind::Damaged, error))
}

/// The bytes that the files under `root` take. Hard links count once.
fn folder_len(root: &Path) -> Result<u64> {
    Ok(group_names(&walk(root)?).iter().map(|file| file.len).sum())
}

impl Node {
    /// Opens an input, which needs no particular name.
    pub fn open(path: &Path, work: &Work) -> Result<Self> {
        let package = |format| Self::Package(Box::new(Package { format, depth: 0 }));
        if Image::is_folder(path) {
            return Ok(package(Format::Image(Image::from_folder(path).in_file(path)?)));
        } else if path.is_dir() {
            return Ok(Self::Folder(path.into()));
        }
        let map = Mapped::open(path)?;
        // A package's name counts too, so that damage in its first bytes is not taken for another format.
        let has_package_name = FileKind::of(&map, path) == FileKind::Package;
        if !has_package_name && !Format::begins(&map, work) {
            return Ok(Self::File(map));
        }
        Format::open(map, work).and_then(|format| format.refine(work)).map(package).in_file(path)
    }

    pub fn host(&self) -> Result<Host<'_>> {
        match self {
            Self::File(map) => Host::from_map(map),
            Self::Package(_) | Self::Folder(_) => {
                fail!(Request, "a package or folder where one file is expected")
            }
        }
    }

    /// The bytes that it takes on disk.
    pub fn len(&self) -> Result<u64> {
        match self {
            Self::File(map) => Ok(map.len() as u64),
            Self::Folder(root) => folder_len(root),
            Self::Package(package) => package.format.len(),
        }
    }

    /// The files directly in a package, or anywhere under a folder.
    pub fn members(&self) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        match self {
            Self::File(_) => {}
            Self::Package(package) => members = package.format.members(),
            Self::Folder(root) => {
                for Linked { names, len } in group_names(&walk(root)?) {
                    let names = names.iter().map(PathBuf::from).collect();
                    members.extend(Member::new(PathBuf::new(), 0, len, len).under_each(&names));
                }
                members.sort_by(|a, b| a.name.cmp(&b.name));
            }
        }
        let roots = image::roots(members.iter().map(|member| member.name.as_path()));
        if !roots.is_empty() {
            for member in &mut members {
                member.is_in_image = member.name.ancestors().any(|folder| roots.contains(folder));
            }
        }
        Ok(members)
    }

    /// What one of its members is, by its name and its first bytes.
    pub fn kind(&self, member: &Member) -> Result<FileKind> {
        let kind = match self {
            Self::File(_) => FileKind::Other,
            Self::Folder(_) if has_extension(&member.name, "whl") => FileKind::Package,
            Self::Folder(root) => FileKind::of(&Mapped::open(&root.join(&member.name))?, &member.name),
            Self::Package(package) => package.format.kind(member.index)?,
        };
        Ok(match kind {
            // A compressed layer has no name that tells what it is, so the image's mark stands for those.
            FileKind::Other if !image::is_mark(&member.name) => kind,
            _ if member.is_in_image => FileKind::Unread(Unread::PartOfImage),
            FileKind::Package if self.depth_within() > limits::MAX_DEPTH => FileKind::Unread(Unread::TooDeep),
            kind => kind,
        })
    }

    /// How many packages lie around its members.
    fn depth_within(&self) -> usize {
        if let Self::Package(package) = self { package.depth + 1 } else { 0 }
    }

    /// Opens one of its members, if that is of a kind that is read.
    pub fn content(&self, member: &Member, work: &Work) -> Result<Content> {
        let kind = self.kind(member)?;
        if let (Self::Package(package), FileKind::Package) = (self, kind)
            && let Format::Image(image) = &package.format
        {
            let (tar, _) = image.open_layer(&image.layers[member.index], work)?;
            return Ok(Content::Node(self.inner(Format::Tar(tar))));
        }
        self.content_from(member, kind, || self.bytes(member, work), work)
    }

    /// The same for a member of this `kind`, whose bytes come from `open`.
    pub fn content_from(
        &self,
        member: &Member,
        kind: FileKind,
        open: impl FnOnce() -> Result<Mapped>,
        work: &Work,
    ) -> Result<Content> {
        let format = match kind {
            FileKind::Host => return Ok(Content::Node(Self::File(open()?))),
            FileKind::Unread(what) => return Ok(Content::Unread(what)),
            FileKind::Other => return Ok(Content::Other),
            FileKind::Package => Format::open(open()?, work),
        };
        let is_unreadable = match &format {
            Ok(Format::Zip(zip)) => !zip.is_readable(),
            Ok(_) => false,
            Err(error) => matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Unsupported),
        };
        if is_unreadable && !has_extension(&member.name, INSTALLABLE) {
            return Ok(Content::Unread(Unread::UnreadablePackage));
        }
        Ok(Content::Node(self.inner(format?.refine(work)?)))
    }

    /// A package that is one of its members.
    pub fn inner(&self, format: Format) -> Self {
        Self::Package(Box::new(Package { format, depth: self.depth_within() }))
    }

    /// The bytes of one of its members, whatever that is.
    pub fn bytes(&self, member: &Member, work: &Work) -> Result<Mapped> {
        match self {
            Self::File(_) => fail!(Request, "one file where a package or folder is expected"),
            Self::Folder(root) => Mapped::open(&root.join(&member.name)),
            Self::Package(package) => package.format.bytes(member.index, work),
        }
    }

    /// Says in an error which of its members is at fault.
    pub fn blame<T>(&self, member: &Member, result: Result<T>) -> Result<T> {
        match self {
            Self::Folder(root) => result.in_file(&root.join(&member.name)),
            Self::File(_) | Self::Package(_) => result.at(member.name.display()),
        }
    }
}
