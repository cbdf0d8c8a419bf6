//! Which GPUs a whole input has code for, and what else decides which of its files can be deleted.

use super::bitcode;
use super::format::Storage;
use super::limits::Tally;
use super::listing::{Entry, Listing};
use super::merged::Stack;
use super::open::{Address, Node};
use super::scan::{Event, Scanned};
use super::walk::Walk;
use crate::base::error::{Error, ErrorKind, Result, fail};
use crate::base::work::Work;
use crate::device::file_name::{self, Named};
use crate::device::gpu::{Gpu, Maker, check_kept};
use crate::device::selection::Selection;
use crate::host::Host;
use crate::host::file_kind::{FileKind, Unread};
use crate::plan::options::ShrinkOptions;
use kernpress_format::target::Target;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Debug, Default)]
pub struct Survey {
    pub targets: BTreeSet<Target>,
    /// The targets of the code that can be removed. Code in data sections stays anyway, and so holds nothing else back.
    pub removable: BTreeSet<Target>,
    /// The targets of the code in data sections that can be removed with `--trim`.
    clearable: BTreeSet<Target>,
    /// The packages from which files may be deleted, and the images that some of them are the layers of.
    pub listings: BTreeMap<Address, Arc<Listing>>,
    pub(super) images: BTreeMap<Address, Images>,
    tally: Tally,
    /// The files that hold nothing but device code, each with all of its targets. There are none if one is not known.
    loose: BTreeMap<Address, Vec<Target>>,
    /// The files of bitcode that are named for certain GPUs.
    pub(super) bitcode: BTreeSet<Address>,
    /// Why the first file that was passed over could not be read.
    fault: Option<Error>,
}

#[derive(Debug)]
pub(super) struct Images {
    pub stacks: Vec<Stack>,
    pub layers: Vec<Address>,
}

impl Survey {
    /// Reads the headers of every file, or of as many as it takes until `is_enough`. A bad file is passed over.
    pub fn of(input: &Node, work: &Work, is_enough: impl Fn(&Self) -> bool + Sync) -> Result<Self> {
        let mut survey = Self::default();
        let scanned = input.scan(Walk::new(work), &mut |event| {
            match event {
                Event::File(leaf) => survey.add_file(leaf.address, leaf.host),
                Event::Package(package) => survey.add_package(&package),
            }
            // No fault but this one ends a scan.
            if is_enough(&survey) { Err(Error::new(ErrorKind::Interrupted, "enough")) } else { Ok(()) }
        });
        if !is_enough(&survey) {
            survey.fault = scanned?.errors.into_iter().next();
        }
        Ok(survey)
    }

    pub fn add_file(&mut self, address: &Address, host: &Host) {
        self.targets.extend(host.own_targets());
        self.removable.extend(host.removable_targets());
        self.clearable.extend(host.clearable().flat_map(|container| container.targets()));
        if host.is_bare() {
            let images = host.containers.iter().flat_map(|container| container.images());
            let targets = images.filter(|image| image.len > 0).map(|image| image.target);
            self.loose.insert(address.clone(), targets.collect::<Option<_>>().unwrap_or_default());
        }
    }

    /// Takes in a package after its files.
    pub fn add_package(&mut self, &Scanned { package, listing, is_read_only, .. }: &Scanned) {
        let address = package.address();
        if package.properties().has_layers {
            let layers = listing.entries.iter().map(|entry| address.of_member(entry)).collect();
            self.images.insert(address, Images { stacks: package.stacks().into(), layers });
            return;
        }
        let is_bitcode = |file: &&Entry| {
            bitcode::is_named_for_gpus(&file.name)
                && package.kind(file).is_ok_and(|kind| kind == FileKind::Unread(Unread::Bitcode))
        };
        self.bitcode.extend(listing.files().filter(is_bitcode).map(|file| address.of_member(file)));
        let may_go = |file: &Entry| {
            !file_name::gpus(&file.name).is_empty()
                || bitcode::is_named_for_gpus(&file.name)
                || self.loose.contains_key(&address.of_member(file))
        };
        if is_read_only || !(package.is_layer || listing.files().any(may_go)) {
            return;
        }
        if package.properties().storage != Storage::SeparateFiles && !self.listings.contains_key(&address) {
            self.tally.add(listing.tally);
        }
        if self.check_size().is_ok() {
            self.listings.insert(address, listing.clone());
        }
    }

    /// Fails if the listings were too many to be kept, so that it is not known which files can be deleted.
    pub fn check_size(&self) -> Result<()> {
        self.tally.check()
    }

    /// Counts the GPUs that tables are named for, if the input has no AMD code. Those names are then all that a GPU to
    /// `keep` can be checked against.
    pub fn add_tables(&mut self, keep: &[Gpu]) {
        let listing = self
            .listings
            .get(&Address::default())
            .filter(|_| self.targets.iter().all(|own| Maker::of(own) != Maker::Amd));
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

    /// The targets of the code that can be removed, with `--trim` or without it.
    pub fn removable_with(&self, trim: bool) -> BTreeSet<Target> {
        if trim { &self.removable | &self.clearable } else { self.removable.clone() }
    }

    /// The code that stays under `options`. Fails if they name GPUs in a way that the input rules out.
    pub fn checked_selection(&self, options: &ShrinkOptions) -> Result<Selection> {
        // The code that a flag names may be in the file that could not be read.
        self.selection(options).map_err(|error| match &self.fault {
            Some(fault) if options.exclude.is_empty() => fault.clone(),
            // If that file is excluded, its fault alone would hide a wrong name for good.
            Some(fault) => fault.clone().followed_by(error),
            None => error,
        })
    }

    fn selection(&self, options: &ShrinkOptions) -> Result<Selection> {
        let removable = self.removable_with(options.trim);
        // A stray cubin in a data section does not make a library run on its GPU, unless there is no other code.
        check_kept(if self.targets.is_empty() { &removable } else { &self.targets }, &options.keep)?;
        let selection = options.selection(&removable)?;
        if !selection.names_gpus() {
            if options.delete_files {
                fail!(Request, "--delete-files needs --keep or --drop");
            }
        } else if removable.is_empty() && selection.prunes(&Vec::from_iter(self.targets.iter().cloned())) {
            let advice =
                if self.clearable.is_empty() { "" } else { "; --trim can clear the CUDA code there" };
            fail!(
                Request,
                "none of its GPU code can be pruned, as all of it is in data sections or linked OffloadBinary images{advice}"
            );
        }
        Ok(selection)
    }

    /// The targets of a loose file.
    pub(super) fn targets_of(&self, file: &Address) -> Option<&[Target]> {
        self.loose.get(file).map(Vec::as_slice)
    }
}
