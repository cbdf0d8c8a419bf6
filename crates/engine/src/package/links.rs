//! The symbolic links and the folders of a package, and where the links lead.

use super::{Member, Node, walk};
use crate::base::error::{Context, Result};
use crate::base::work::Work;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// As in Linux.
pub const MAX_LINKS: usize = 40;

/// The entries that are no regular files.
#[derive(Debug, Default)]
pub struct Skeleton {
    /// Each link, with its text.
    pub links: BTreeMap<PathBuf, PathBuf>,
    pub folders: Vec<PathBuf>,
}

impl Skeleton {
    pub fn of(package: &Node, work: &Work) -> Result<Self> {
        let mut skeleton = Self::default();
        match package {
            Node::File(_) => {}
            Node::Package(package) => skeleton = package.format.skeleton(work)?,
            Node::Folder(root) => {
                let real = fs::canonicalize(root)?;
                for found in walk(root)? {
                    if found.metadata.is_dir() {
                        skeleton.folders.push(found.name);
                    } else if found.metadata.is_symlink() {
                        let path = root.join(&found.name);
                        let text = fs::read_link(&path).in_file(&path)?;
                        let text =
                            text.strip_prefix(&real).map_or(text.clone(), |own| Path::new("/").join(own));
                        skeleton.links.insert(found.name, text);
                    }
                }
            }
        }
        Ok(skeleton)
    }

    /// The links that lead to none of the `members` or their folders, each with the last part of its text.
    pub fn stray_links(&self, members: &[Member]) -> Vec<(PathBuf, OsString)> {
        let present = BTreeSet::from_iter(members.iter().flat_map(|member| member.name.ancestors()));
        let is_stray = |link: &Path| self.resolve(link).is_none_or(|end| !present.contains(end.as_path()));
        let strays = self.links.iter().filter(|(link, _)| is_stray(link));
        strays.filter_map(|(link, text)| Some((link.clone(), text.file_name()?.into()))).collect()
    }

    /// The entry that `name` leads to, unless that is outside or the links loop. An absolute link is taken to begin
    /// at the top, as it will once a package or a staged tree is installed.
    pub fn resolve(&self, name: &Path) -> Option<PathBuf> {
        let mut reached = PathBuf::new();
        let mut pending = Vec::from_iter(name.components().rev());
        let mut followed = 0;
        while let Some(part) = pending.pop() {
            match part {
                Component::Normal(part) => reached.push(part),
                Component::CurDir => continue,
                Component::RootDir | Component::Prefix(_) => reached.clear(),
                Component::ParentDir if reached.pop() => {}
                Component::ParentDir => return None,
            }
            if let Some(text) = self.links.get(&reached) {
                followed += 1;
                if followed > MAX_LINKS {
                    return None;
                }
                reached.pop();
                pending.extend(text.components().rev());
            }
        }
        Some(reached)
    }
}
