//! The choices that apply to a model's input, and the sizes that any set of them would give.

use super::{Class, File, Group, Model, Sizes, TIERS, is_deleted, tier};
use crate::base::error::Result;
use crate::commands::inspect::savings::choice::{Choice, Choices};
use crate::commands::inspect::savings::trial::{Outcome, Recipe};
use crate::commands::shrink::ShrinkOptions;
use crate::device::container::Packing;
use crate::device::floor::Runtime;
use crate::device::gpu::Gpu;
use crate::device::products;
use crate::device::selection::Selection;
use kernpress_format::target::{Fit, Target};
use std::collections::BTreeSet;

impl Model {
    /// Everything that could be chosen, the cheapest first.
    pub fn choices(&self) -> Vec<Choice> {
        let classes = Vec::from_iter(self.trials.keys());
        let has = |runtime: Runtime| classes.iter().any(|class| class.runtime == Some(runtime));
        let wraps = classes.iter().any(|class| class.runtime.is_none() && class.to[TIERS - 1].is_some());
        let applies = |choice: &Choice| match choice {
            Choice::Rocm6 | Choice::Rocm7 => has(Runtime::Rocm) || wraps,
            Choice::Cuda12 | Choice::Cuda13 | Choice::NewestPtx | Choice::NoPtx => has(Runtime::Cuda),
            Choice::Sycl => has(Runtime::Sycl),
            Choice::Wrap => wraps,
            Choice::DropSignature => self.has_signed_code(),
            Choice::Best | Choice::StripDebug | Choice::Drop { .. } => !classes.is_empty(),
        };
        let mut all = Choices::from_iter(Choice::GENERAL.into_iter().filter(applies));
        let loose = self.files.iter().filter(|file| file.is_loose).flat_map(|file| file.groups.keys());
        let loose =
            BTreeSet::from_iter(loose.map(|group| &group.neighbours).filter(|targets| !targets.is_empty()));
        let groups = self.files.iter().flat_map(|file| file.groups.keys());
        let targets = BTreeSet::from_iter(groups.filter_map(|group| group.target.as_ref()));
        for target in targets.into_iter().filter(|target| !target.is_ptx()) {
            let name = target.nvidia_gpu().map_or(target.processor.clone(), |number| format!("sm_{number}"));
            if let Ok(gpu) = name.parse::<Gpu>() {
                let has_files = loose.iter().any(|targets| targets.iter().all(|target| gpu.names(target)));
                let deletes = has_files || (!self.tables.is_empty() && !gpu.0.is_nvidia());
                all.insert(Choice::Drop { age: products::age(&name), gpu: name, deletes });
            }
        }
        all.into_iter().collect()
    }

    /// A choice to drop a GPU, with those of `all` that drop the GPUs which have only its code in some container.
    /// That code goes only with them.
    pub fn with_dependents(&self, choice: &Choice, all: &[Choice]) -> Choices {
        let target =
            |choice: &Choice| if let Choice::Drop { gpu, .. } = choice { Target::split(gpu) } else { None };
        let mut together = Choices::from([choice.clone()]);
        let Some(own) = target(choice) else { return together };
        let is_own = |code: &Target| code.fit(&own) == Some(Fit::Native);
        let groups = self.files.iter().flat_map(|file| file.groups.keys());
        let containers = BTreeSet::from_iter(groups.map(|group| &group.neighbours));
        let depends = |other: &&Choice| {
            let Some(gpu) = target(other) else { return false };
            containers.iter().any(|targets| {
                let mut serving =
                    targets.iter().filter(|code| !code.is_ptx() && code.fit(&gpu).is_some()).peekable();
                serving.peek().is_some() && serving.all(is_own)
            })
        };
        together.extend(all.iter().filter(depends).cloned());
        together
    }

    /// The sizes after a shrink with these `choices`, for which `options` stand.
    pub fn forecast(&self, choices: &Choices, options: &ShrinkOptions) -> Result<Sizes> {
        let selection = self.selection(options)?;
        let mut download = self.before.download as f64;
        let mut installed = self.len as f64;
        for file in &self.files {
            let (new_download, new_len) = self.forecast_file(file, choices, options, &selection);
            download += new_download - file.stored as f64;
            installed += new_len - file.len as f64;
        }
        for table in self.tables.iter().filter(|table| options.delete_files && is_deleted(table, &selection))
        {
            download -= table.stored as f64;
            installed -= table.len as f64;
        }
        Ok(Sizes { download: download as u64, installed: self.before.installed.map(|_| installed as u64) })
    }

    /// What a file then takes in its package, and once installed.
    fn forecast_file(
        &self,
        file: &File,
        choices: &Choices,
        options: &ShrinkOptions,
        selection: &Selection,
    ) -> (f64, f64) {
        let before = (file.stored as f64, file.len as f64);
        if options.delete_files && file.is_deleted_by(selection) {
            return (0.0, 0.0);
        }
        if file.is_signed && !options.drop_signature {
            return before;
        }
        let (mut download, mut len) = before;
        // The same if only what the flags call for is done.
        let mut pruned = before;
        let mut is_required = false;
        for (Group { neighbours, target, class }, total) in &file.groups {
            let recipe = class.recipe(choices);
            let trial = file.trials.get(class).or(self.trials.get(class));
            let is_dropped =
                class.runtime.is_some() && !selection.apply(neighbours.iter().cloned()).has(target.as_ref());
            // What its neighbours in one frame have in common with a dropped image stays.
            let mut staying = 1.0;
            if is_dropped {
                let in_frame = trial.filter(|_| recipe.packing == Some(Packing::Bundle));
                staying =
                    in_frame.zip(target.as_ref()).map_or(0.0, |(trial, target)| trial.shared_part(target));
                let gone = if class.from == Packing::Bundle { 1.0 - staying } else { 1.0 };
                pruned = (pruned.0 - gone * total.download, pruned.1 - gone * total.stored);
            }
            let Some(outcome) = trial.and_then(|trial| trial.outcomes.get(&recipe)) else { continue };
            is_required |= outcome.is_stripped || (class.runtime.is_none() && recipe.packing.is_some());
            let Outcome { before, after, .. } = outcome;
            let is_same = after.stored == before.stored;
            let stored = if is_same { total.stored } else { total.images * after.stored / before.stored };
            len += staying * stored - total.stored;
            download -= total.download;
            // No package compresses a Zstandard frame further, however well it did on the old bytes.
            let becomes_frame = !is_same && recipe.packing > Some(Packing::Lz4) && class.from <= Packing::Lz4;
            download += staying
                * if file.stored == file.len || becomes_frame {
                    stored
                } else {
                    total.download * after.deflated / before.deflated
                };
        }
        // As in a shrink, all of the work is kept if it beats the input, and otherwise only what a flag calls for.
        let is_pruned = pruned != before;
        if file.has_appended_bytes && !is_pruned && !is_required {
            return before;
        }
        if download >= before.0 && !is_required {
            (download, len) = pruned;
        }
        // The rest of the last page is zeros, which take no room in a package.
        let len = before.1 - ((before.1 - len) / file.page as f64).floor() * file.page as f64;
        if file.stored == file.len {
            (len, len)
        } else if len == before.1 && !is_required && !is_pruned {
            before
        } else {
            (download, len)
        }
    }
}

impl Class {
    fn recipe(&self, choices: &Choices) -> Recipe {
        let tier = tier(self.runtime.unwrap_or(Runtime::Rocm), choices);
        let may_change = self.runtime.is_some() || choices.contains(&Choice::Wrap);
        Recipe {
            packing: self.to[tier].filter(|_| may_change),
            best: choices.contains(&Choice::Best),
            strip: choices.contains(&Choice::StripDebug),
        }
    }
}
