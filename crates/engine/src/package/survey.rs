//! Which GPUs a whole input has code for, and what else decides which of its files can be deleted.

use super::listing::{Listing, Role};
use super::open::Node;
use super::scan::{Event, Scanned};
use super::walk::Walk;
use crate::base::error::{Error, ErrorKind, Result, fail};
use crate::base::work::Work;
use crate::device::file_name::{self, Named};
use crate::device::gpu::{Gpu, check_kept};
use crate::device::selection::Selection;
use crate::host::Host;
use crate::plan::options::ShrinkOptions;
use kernpress_format::target::Target;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Debug, Default)]
pub struct Survey {
    pub targets: BTreeSet<Target>,
    /// The targets of the code that can be removed. Code in data sections stays anyway, and so holds nothing else back.
    pub removable: BTreeSet<Target>,
    /// The packages from which files can be deleted, by their paths in the input.
    pub listings: BTreeMap<PathBuf, Arc<Listing>>,
    /// The files that hold nothing but device code, by their paths in the input, each with all of its targets. There are
    /// none if one is not known.
    loose: BTreeMap<PathBuf, Vec<Target>>,
    /// The links that lead to nothing in their own package, each with the last part of its text. What one leads to may
    /// be in another layer of an image, or under the prefix that a tree is installed at.
    pub(super) stray_links: BTreeSet<(PathBuf, OsString)>,
}

impl Survey {
    /// Reads the headers of every file, or of as many as it takes until `is_enough`. A bad file is passed over.
    pub fn of(input: &Node, work: &Work, is_enough: impl Fn(&Self) -> bool + Sync) -> Result<Self> {
        let mut survey = Self::default();
        let scanned = input.scan(Walk::new(work), &mut |event| {
            survey.add(&event);
            // No fault but this one ends a scan.
            if is_enough(&survey) { Err(Error::new(ErrorKind::Interrupted, "enough")) } else { Ok(()) }
        });
        if !is_enough(&survey) {
            scanned?;
        }
        Ok(survey)
    }

    pub fn add(&mut self, event: &Event) {
        match event {
            Event::File(leaf) => self.add_file(leaf.name, leaf.host),
            Event::Package(package) => self.add_package(package),
        }
    }

    pub fn add_file(&mut self, path: &Path, host: &Host) {
        self.targets.extend(host.own_targets());
        self.removable.extend(host.removable_targets());
        if host.is_bare() {
            let images = host.containers.iter().flat_map(|container| container.images());
            let targets = images.filter(|image| image.len > 0).map(|image| image.target);
            self.loose.insert(path.into(), targets.collect::<Option<_>>().unwrap_or_default());
        }
    }

    pub fn add_package(&mut self, &Scanned { package, listing, is_read_only, .. }: &Scanned) {
        if !is_read_only {
            self.listings.insert(package.path.clone(), listing.clone());
        }
        if listing.links().next().is_none() {
            return;
        }
        let files =
            listing.entries.iter().filter(|entry| matches!(entry.role, Role::File | Role::HardLink(_)));
        let present = BTreeSet::from_iter(files.flat_map(|entry| entry.name.ancestors()));
        for (link, text) in listing.links() {
            if listing.resolve(link).is_none_or(|end| !present.contains(end.as_path())) {
                self.stray_links.extend(text.file_name().map(|name| (link.clone(), name.into())));
            }
        }
    }

    /// Counts the GPUs that tables are named for, if the input has no AMD code. Those names are then all that a GPU to
    /// `keep` can be checked against.
    pub fn add_tables(&mut self, keep: &[Gpu]) {
        let listing = self.listings.get(Path::new("")).filter(|_| self.targets.iter().all(Target::is_nvidia));
        let names =
            listing.into_iter().flat_map(|listing| listing.files().flat_map(|file| listing.names(file)));
        for named in names.filter(|name| file_name::is_table(name)).flat_map(|name| file_name::gpus(&name)) {
            self.targets.extend(keep.iter().map(|gpu| &gpu.0).filter(|gpu| named.covers(gpu)).cloned());
            if let Named::One(target) = named {
                self.removable.insert(target.clone());
                self.targets.insert(target);
            }
        }
    }

    /// The code that stays under `options`. Fails if they name GPUs in a way that the input rules out.
    pub fn checked_selection(&self, options: &ShrinkOptions) -> Result<Selection> {
        check_kept(&self.targets, &options.keep)?;
        let selection = Selection::new(&options.keep, &options.drop, options.ptx, &self.removable)?;
        if !selection.names_gpus() {
            if options.delete_files {
                fail!(Request, "--delete-files needs --keep or --drop");
            }
        } else if self.removable.is_empty() && selection.prunes(&Vec::from_iter(self.targets.iter().cloned()))
        {
            fail!(
                Request,
                "none of its GPU code can be pruned, as all of it is in data sections or OffloadBinary images"
            );
        }
        Ok(selection)
    }

    /// The targets of the loose file at `path` in the input.
    pub fn targets_of(&self, path: &Path) -> Option<&[Target]> {
        self.loose.get(path).map(Vec::as_slice)
    }
}
