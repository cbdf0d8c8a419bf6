//! What `--delete-files` takes from each package of an input. The layers of an image are judged together.

use super::bitcode;
use super::listing::{Listing, Role};
use super::merged::{self, Merged, Origin, Stack};
use super::open::Address;
use super::removal::{Fate, Fates, Rule};
use super::survey::Survey;
use crate::base::error::{Result, fail};
use crate::base::glob::Glob;
use crate::device::selection::Selection;
use crate::device::verdict::{Change, table_targets};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Images that share layers agree after two or three rounds.
const MAX_ROUNDS: usize = 16;

/// What becomes of the entries of one package, by their indices.
#[derive(Debug, Default)]
pub struct Deletion {
    pub fates: Fates,
    /// The regular files among those that are removed.
    pub files: BTreeMap<usize, DeletedFile>,
    /// The files with a fate that hold nothing but device code.
    pub kernels: BTreeSet<usize>,
}

#[derive(Debug)]
pub struct DeletedFile {
    pub len: u64,
    /// What each GPU loses with it.
    pub changes: Arc<BTreeSet<Change>>,
}

static NO_DELETION: Deletion =
    Deletion { fates: Fates::new(), files: BTreeMap::new(), kernels: BTreeSet::new() };

impl Deletion {
    pub fn removes(&self, index: usize) -> bool {
        self.fates.get(&index) == Some(&Fate::Removed)
    }

    pub fn removed(&self) -> BTreeSet<usize> {
        self.fates.keys().copied().filter(|&index| self.removes(index)).collect()
    }
}

#[derive(Debug, Default)]
pub struct Deletions(BTreeMap<Address, Deletion>);

impl Deletions {
    pub fn new(survey: &Survey, selection: &Selection, exclude: &[Glob]) -> Result<Self> {
        let mut all = Self::default();
        if !selection.names_gpus() {
            return Ok(all);
        }
        survey.check_size()?;
        let judge = Judge { survey, selection, exclude };
        for image in survey.images.values() {
            for (origin, fate) in judge.image(&image.stacks, &image.layers)? {
                all.add(survey, &image.layers[origin.layer], origin.entry, fate);
            }
        }
        let layers = BTreeSet::from_iter(survey.images.values().flat_map(|image| &image.layers));
        for (package, listing) in survey.listings.iter().filter(|(own, _)| !layers.contains(own)) {
            for (index, fate) in judge.fates(listing, &BTreeSet::new(), |index| (package, index)) {
                all.add(survey, package, index, fate);
            }
        }
        Ok(all)
    }

    fn add(&mut self, survey: &Survey, package: &Address, index: usize, fate: Fate) {
        let deletion = self.0.entry(package.clone()).or_default();
        let entry = &survey.listings[package].entries[index];
        let targets = survey.targets_of(&package.of_member(entry));
        deletion.fates.insert(index, fate);
        deletion.kernels.extend(targets.map(|_| index));
        if fate == Fate::Removed && entry.role == Role::File {
            let named = || match bitcode::nvidia_target(&entry.name) {
                Some(target) if bitcode::is_named_for_gpus(&entry.name) => vec![target],
                _ => table_targets(&entry.name),
            };
            let changes = Change::of_deleted_file(&targets.map_or_else(named, Vec::from));
            deletion.files.insert(index, DeletedFile { len: entry.len, changes: Arc::new(changes) });
        }
    }

    pub fn of(&self, package: &Address) -> &Deletion {
        self.0.get(package).unwrap_or(&NO_DELETION)
    }

    /// The bytes of all deleted files, once installed.
    pub fn bytes(&self) -> u64 {
        self.0.values().flat_map(|own| own.files.values()).map(|file| file.len).sum()
    }
}

struct Judge<'a> {
    survey: &'a Survey,
    selection: &'a Selection,
    exclude: &'a [Glob],
}

impl Judge<'_> {
    /// `origin` gives the package that an entry of the `listing` is stored in, and its index there.
    fn fates<'a>(
        &self,
        listing: &Listing,
        held: &BTreeSet<usize>,
        origin: impl Fn(usize) -> (&'a Address, usize),
    ) -> Fates {
        let address = |index: usize| {
            let (package, index) = origin(index);
            package.of_member(&self.survey.listings[package].entries[index])
        };
        let targets_of = |index| self.survey.targets_of(&address(index));
        let is_excluded =
            |index| !self.exclude.is_empty() && Glob::any_matches(self.exclude, &address(index).path);
        let Self { survey, selection, .. } = *self;
        let other_bitcode =
            &bitcode::needless(listing, selection, |index| survey.bitcode.contains(&address(index)));
        Rule { listing, selection, targets_of: &targets_of, other_bitcode, is_excluded: &is_excluded, held }
            .apply()
    }

    /// An entry goes only if it can go from every image that has its layer. What one of them keeps is held in the next
    /// round, and may hold more back.
    fn image(&self, stacks: &[Stack], layers: &[Address]) -> Result<BTreeMap<Origin, Fate>> {
        merged::check_size(stacks, |layer| {
            self.survey.listings.get(&layers[layer]).map_or(0, |own| own.entries.len())
        })?;
        let mut held = BTreeSet::new();
        for _ in 0..MAX_ROUNDS {
            let mut fates = BTreeMap::new();
            // For each entry, how often it is removed. A layer may be in one image twice.
            let mut removals = BTreeMap::<Origin, usize>::new();
            for stack in stacks {
                for (origin, fate) in self.stack(stack, layers, &held)? {
                    fates.entry(origin).or_insert(fate);
                    *removals.entry(origin).or_default() += usize::from(fate == Fate::Removed);
                }
            }
            let mut uses = vec![0; layers.len()];
            stacks.iter().flatten().flatten().for_each(|&layer| uses[layer] += 1);
            removals.retain(|origin, count| (1..uses[origin.layer]).contains(count));
            if removals.is_empty() {
                return Ok(fates);
            }
            held.extend(removals.into_keys());
        }
        fail!(Limit, "its images share their layers in too many ways to tell which files can be deleted")
    }

    fn stack(
        &self,
        stack: &Stack,
        layers: &[Address],
        held: &BTreeSet<Origin>,
    ) -> Result<Vec<(Origin, Fate)>> {
        let listing = |&layer: &usize| Some((layer, &**self.survey.listings.get(&layers[layer])?));
        let opened = Vec::from_iter(stack.iter().flatten().filter_map(listing));
        // A layer that was not opened may have a hard link to any file, or an older version of it.
        let is_known = opened.len() == stack.len();
        let Merged { listing, origins, mut covering } = Merged::new(opened)?;
        covering.extend((0..origins.len()).filter(|&index| !is_known || held.contains(&origins[index])));
        let fates =
            self.fates(&listing, &covering, |index| (&layers[origins[index].layer], origins[index].entry));
        Ok(fates.into_iter().map(|(index, fate)| (origins[index], fate)).collect())
    }
}
