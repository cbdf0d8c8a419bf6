//! The kinds of package, and what each answers in its own way.

use super::conda::Conda;
use super::debian::Debian;
use super::image::{Image, Store};
use super::links::Skeleton;
use super::tar::{Role, Tar};
use super::zip::Zip;
use super::{Member, folder_len, member_name};
use crate::base::error::Result;
use crate::base::sys::map::Mapped;
use crate::base::sys::os;
use crate::base::work::Work;
use crate::codec::Compression;
use crate::host::file_kind::{DEBIAN_MAGIC, FileKind, ZIP_MAGIC, begins_tar};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A zip or tar file with one of these at its top has checksums, signatures or alignments that are not mended here.
const OTHER_MANIFESTS: [&str; 6] =
    ["checksums.yaml.gz", "AppxBlockMap.xml", ".PKGINFO", "AndroidManifest.xml", "+MANIFEST", "+CONTENTS"];

/// The longest text of a symbolic link, as in Linux.
const MAX_LINK_LEN: u64 = 4096;

pub enum Format {
    Zip(Zip),
    Tar(Tar),
    Debian(Debian),
    Conda(Conda),
    Image(Image),
}

/// What holds a package's members.
enum Holder<'a> {
    Zip(&'a Zip),
    Tar(&'a Tar),
    Image(&'a Image),
}

impl Format {
    /// Whether `bytes` begin as a package does.
    pub fn begins(bytes: &Mapped, work: &Work) -> bool {
        bytes.starts_with(ZIP_MAGIC)
            || bytes.starts_with(DEBIAN_MAGIC)
            || begins_tar(bytes)
            || Tar::begins(bytes, work)
    }

    /// Opens the outermost form alone. `refine` then looks at what that holds.
    pub fn open(bytes: Mapped, work: &Work) -> Result<Self> {
        if bytes.starts_with(ZIP_MAGIC) {
            Zip::new(bytes).map(Self::Zip)
        } else if bytes.starts_with(DEBIAN_MAGIC) {
            Debian::open(bytes, work).map(Self::Debian)
        } else {
            Tar::open(bytes, work).map(Self::Tar)
        }
    }

    /// Takes a zip or tar file for a conda package or an image, if it is one.
    pub fn refine(self, work: &Work) -> Result<Self> {
        Ok(match self {
            Self::Zip(zip) => match Conda::parts(&zip) {
                Some(parts) => Self::Conda(Conda::from_zip(zip, parts, work)?),
                None => Self::Zip(zip),
            },
            Self::Tar(tar) if Conda::is_in(&tar) => Self::Conda(Conda::from_tar(tar, work)?),
            Self::Tar(tar) if Image::is_in(&tar, work)? => Self::Image(Image::from_tar(tar, work)?),
            Self::Tar(_) | Self::Debian(_) | Self::Conda(_) | Self::Image(_) => self,
        })
    }

    fn holder(&self) -> Holder<'_> {
        match self {
            Self::Zip(zip) => Holder::Zip(zip),
            Self::Tar(tar) => Holder::Tar(tar),
            Self::Debian(package) => Holder::Tar(&package.data),
            Self::Conda(package) => Holder::Tar(&package.files),
            Self::Image(image) => Holder::Image(image),
        }
    }

    /// The bytes that it takes on disk.
    pub fn len(&self) -> Result<u64> {
        let bytes = match self {
            Self::Zip(zip) => zip.bytes(),
            Self::Tar(tar) => &tar.bytes,
            Self::Debian(package) => &package.bytes,
            Self::Conda(package) => package.bytes(),
            Self::Image(Image { store: Store::Tarball { tar, .. }, .. }) => &tar.bytes,
            Self::Image(Image { store: Store::Folder(root), .. }) => return folder_len(root),
        };
        Ok(bytes.len() as u64)
    }

    /// Whether its members can be read, but not changed.
    pub fn has_other_manifest(&self) -> bool {
        match self {
            Self::Zip(zip) => {
                zip.members().iter().any(|member| OTHER_MANIFESTS.contains(&member.name.as_str()))
            }
            Self::Tar(tar) => OTHER_MANIFESTS.iter().any(|name| tar.find(name).is_some()),
            Self::Debian(_) | Self::Conda(_) | Self::Image(_) => false,
        }
    }

    /// The members that a signature covers. An empty path stands for all of them.
    pub fn signed_paths(&self) -> Vec<PathBuf> {
        let is_signed = match self {
            Self::Zip(zip) => !zip.signatures().is_empty(),
            Self::Debian(package) => package.is_signed,
            Self::Image(image) => image.has_signatures,
            Self::Tar(_) | Self::Conda(_) => false,
        };
        match self.holder() {
            _ if is_signed => vec![PathBuf::new()],
            Holder::Tar(tar) => {
                tar.entries.iter().filter(|entry| entry.is_signed).map(|entry| entry.name.clone()).collect()
            }
            Holder::Zip(_) | Holder::Image(_) => Vec::new(),
        }
    }

    /// Checks every member against the package's manifest. Opening has checked a tar file, and checks a layer.
    pub fn check(&self, work: &Work) -> Result<()> {
        match self {
            Self::Zip(zip) => zip.check(work),
            Self::Debian(package) => package.check(work),
            Self::Conda(package) => package.check(work),
            Self::Tar(_) | Self::Image(_) => Ok(()),
        }
    }

    pub(super) fn members(&self) -> Vec<Member> {
        let mut members = Vec::new();
        match self.holder() {
            Holder::Zip(zip) => {
                for (index, member) in zip.members().iter().enumerate() {
                    let own =
                        Member::new(member_name(member.name.as_bytes()), index, member.stored, member.len);
                    members.push(Member { is_deflated: member.is_deflated, ..own });
                }
            }
            Holder::Tar(tar) => members = tar_members(tar),
            Holder::Image(image) => {
                for (index, layer) in image.layers.iter().enumerate() {
                    members.push(Member::new(layer.label.clone(), index, layer.stored, layer.stored));
                }
            }
        }
        members
    }

    pub(super) fn skeleton(&self, work: &Work) -> Result<Skeleton> {
        let mut skeleton = Skeleton::default();
        match self.holder() {
            Holder::Zip(zip) => {
                for (index, member) in zip.members().iter().enumerate().filter(|(_, member)| !member.is_file)
                {
                    let name = member_name(member.name.as_bytes());
                    if member.name.ends_with('/') {
                        skeleton.folders.push(name);
                    } else if member.len <= MAX_LINK_LEN {
                        skeleton.links.insert(name, os::name_from(&zip.open(index, None, work)?).into());
                    }
                }
            }
            Holder::Tar(tar) => {
                for entry in &tar.entries {
                    match entry.role {
                        Role::SymbolicLink => {
                            drop(skeleton.links.insert(entry.name.clone(), entry.link.clone()))
                        }
                        // It can be unpacked only while that link is there.
                        Role::HardLink if skeleton.links.contains_key(&entry.link) => {
                            skeleton.links.insert(entry.name.clone(), Path::new("/").join(&entry.link));
                        }
                        Role::Other => skeleton.folders.push(entry.name.clone()),
                        Role::File | Role::HardLink | Role::Sparse => {}
                    }
                }
            }
            Holder::Image(_) => {}
        }
        Ok(skeleton)
    }

    pub(super) fn kind(&self, index: usize) -> Result<FileKind> {
        Ok(match self.holder() {
            Holder::Zip(zip) if !zip.members()[index].is_file => FileKind::Other,
            Holder::Zip(zip) => zip.kind(index)?,
            Holder::Tar(tar) => tar.entries[index].kind,
            Holder::Image(image) => image.layers[index].unread().map_or(FileKind::Package, FileKind::Unread),
        })
    }

    pub(super) fn bytes(&self, index: usize, work: &Work) -> Result<Mapped> {
        match self.holder() {
            Holder::Zip(zip) => zip.open(index, None, work),
            Holder::Tar(tar) => tar.content(index, work),
            Holder::Image(image) => image.layer_bytes(&image.layers[index], work),
        }
    }
}

/// A hard link is a repeat of the entry that has its content.
fn tar_members(tar: &Tar) -> Vec<Member> {
    let mut names = BTreeMap::<usize, Vec<PathBuf>>::new();
    for (index, entry) in tar.entries.iter().enumerate() {
        let holder = match entry.role {
            Role::File | Role::Sparse => Some(index),
            Role::HardLink => tar.find(&entry.link).filter(|&holder| names.contains_key(&holder)),
            Role::SymbolicLink | Role::Other => None,
        };
        if let Some(holder) = holder {
            names.entry(holder).or_default().push(entry.name.clone());
        }
    }
    let is_deflated = matches!(tar.compression, Compression::Gzip { .. });
    let mut members = Vec::new();
    for (index, names) in names {
        let entry = &tar.entries[index];
        let first =
            Member { is_deflated, ..Member::new(entry.name.clone(), index, entry.stored, entry.len()) };
        members.extend(first.under_each(&Arc::from(names)));
    }
    members
}
