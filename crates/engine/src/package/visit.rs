//! Goes through every file of a package that may hold device code.

use super::{Content, Node};
use crate::base::error::{Error, Faults, Result};
use crate::base::work::Work;
use crate::host::Host;
use crate::host::file_kind::{Unread, is_import_library};
use crate::host::skipped::Skipped;
use kernpress_format::target::Target;
use std::collections::BTreeSet;
use std::path::Path;

/// A file that may hold device code.
#[derive(Debug)]
pub struct Leaf<'a> {
    /// Its path in the package. It is empty if the package is this file.
    pub name: &'a Path,
    /// The bytes that it takes there, which may be compressed.
    pub stored: u64,
    pub host: &'a Host<'a>,
}

/// The files of a package that a visit did not see.
#[derive(Debug, Default)]
pub struct Passed {
    pub skipped: Vec<Skipped>,
    pub errors: Vec<Error>,
}

struct Visit<'a> {
    see: &'a mut dyn FnMut(Leaf) -> Result<()>,
    see_package: &'a mut dyn FnMut(&Node, &Path) -> Result<()>,
    stops_at_fault: bool,
    skipped: Vec<Skipped>,
    /// What a byte of the package at hand takes in the outermost one.
    scale: f64,
    work: &'a Work,
}

impl Node {
    /// Shows `see` each file that may hold device code. Its errors get the file's name.
    /// Returns the files that were not opened.
    pub fn for_each(&self, work: &Work, see: &mut dyn FnMut(Leaf) -> Result<()>) -> Result<Vec<Skipped>> {
        let mut visit = Visit {
            see,
            see_package: &mut |_, _| Ok(()),
            stops_at_fault: true,
            skipped: Vec::new(),
            scale: 1.0,
            work,
        };
        visit.node(self, Path::new(""), None)?;
        Ok(visit.skipped)
    }

    /// As `for_each`, but a bad file in a package does not stop the rest.
    pub fn for_each_sound(&self, work: &Work, see: &mut dyn FnMut(Leaf) -> Result<()>) -> Result<Passed> {
        self.for_each_sound_and_package(work, see, &mut |_, _| Ok(()))
    }

    /// The same, and shows `see_package` each package or folder, with its path, before its files.
    pub fn for_each_sound_and_package(
        &self,
        work: &Work,
        see: &mut dyn FnMut(Leaf) -> Result<()>,
        see_package: &mut dyn FnMut(&Node, &Path) -> Result<()>,
    ) -> Result<Passed> {
        let mut visit =
            Visit { see, see_package, stops_at_fault: false, skipped: Vec::new(), scale: 1.0, work };
        let mut faults = Faults::default();
        match self {
            Self::File(_) => visit.node(self, Path::new(""), None)?,
            Self::Package(_) | Self::Folder(_) => faults = visit.package(self, Path::new(""))?,
        }
        Ok(Passed { skipped: visit.skipped, errors: faults.into_list() })
    }

    /// Whether it is a package within another, and seen to have no device code. It is then only copied, and a stale
    /// manifest in it does not matter. Distributions patch pip's wheel without mending that one's.
    pub fn is_bystander(&self, work: &Work) -> bool {
        if !matches!(self, Self::Package(package) if package.depth > 0) {
            return false;
        }
        let mut has_code = false;
        let passed = self.for_each_sound(work, &mut |leaf| {
            has_code |= !leaf.host.containers.is_empty();
            Ok(())
        });
        passed.is_ok_and(|passed| passed.errors.is_empty()) && !has_code
    }

    /// Every GPU target with code in the files that can be read.
    pub fn targets(&self, work: &Work) -> Result<BTreeSet<Target>> {
        let mut targets = BTreeSet::new();
        self.for_each_sound(work, &mut |leaf| {
            targets.extend(leaf.host.targets());
            Ok(())
        })?;
        Ok(targets)
    }
}

impl Visit<'_> {
    fn node(&mut self, node: &Node, name: &Path, stored: Option<u64>) -> Result<()> {
        self.work.progress.check()?;
        let Node::File(map) = node else {
            let outer = self.scale;
            if let Some(stored) = stored {
                self.scale *= stored as f64 / node.len()?.max(1) as f64;
            }
            let faults = self.package(node, name);
            self.scale = outer;
            return faults?.into_result();
        };
        let host = Host::from_map(map)?;
        self.skipped.extend(host.skipped.iter().map(|skipped| skipped.under(name)));
        // It has the name that a static library would, and may have been named in its DLL's place.
        if name == "" && host.containers.is_empty() && is_import_library(map) {
            self.skipped.push(Skipped::new("", Unread::ImportLibrary));
        }
        (self.see)(Leaf {
            name,
            stored: (stored.unwrap_or(map.len() as u64) as f64 * self.scale) as u64,
            host: &host,
        })
    }

    fn package(&mut self, package: &Node, outer: &Path) -> Result<Faults> {
        (self.see_package)(package, outer)?;
        let mut faults = Faults::default();
        for member in package.members()?.iter().filter(|member| !member.is_repeat) {
            self.work.progress.check()?;
            let name = outer.join(&member.name);
            let result = package.content(member, self.work).and_then(|content| match content {
                Content::Node(node) => self.node(&node, &name, Some(member.stored)),
                Content::Unread(what) => {
                    self.skipped.push(Skipped::new(&name, what));
                    Ok(())
                }
                Content::Other => Ok(()),
            });
            if faults.note(package.blame(member, result))?.is_none() && self.stops_at_fault {
                break;
            }
        }
        Ok(faults)
    }
}
