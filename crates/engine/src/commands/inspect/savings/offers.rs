//! The choices that apply to an input.

use super::choice::{Choice, Choices};
use super::model::Model;
use crate::device::gpu::{Gpu, Maker};
use crate::device::place::Mobility;
use crate::device::runtime::Runtime;
use crate::device::{intel, products};
use crate::plan::description::{Description, Group};
use kernpress_format::target::{Fit, Target};
use std::collections::BTreeSet;

/// Nearly every library has a few symbols, and those are worth no row.
const LEAST_SYMBOLS: f64 = 100e3;

/// The groups of a file that some flag can change or delete.
fn changeable(file: &Description) -> impl Iterator<Item = &Group> {
    file.groups.iter().filter(|group| group.mobility == Mobility::Free || file.is_bare)
}

/// Everything that could be chosen beyond the flags that were given, the cheapest first.
pub fn choices(model: &Model) -> Vec<Choice> {
    let given = &model.options;
    let groups = || model.descriptions().flat_map(changeable);
    let has = |runtime: Runtime| groups().any(|group| group.family.runtime() == Some(runtime));
    let mut kernels = model.descriptions().filter_map(|file| file.loose_kernel);
    let wraps = kernels.any(|kernel| !kernel.is_wrapped && kernel.shape.is_some());
    let applies = |choice: &Choice| match choice {
        Choice::Rocm6 | Choice::Rocm7 => has(Runtime::Rocm) || wraps,
        Choice::Cuda12 | Choice::Cuda13 | Choice::NewestPtx | Choice::NoPtx => has(Runtime::Cuda),
        Choice::Trim => has(Runtime::Cuda) || model.descriptions().any(|file| file.clearable_bytes > 0),
        Choice::Sycl => has(Runtime::Sycl),
        Choice::Strip => {
            model.files().iter().map(|file| file.symbols.installed).sum::<f64>() >= LEAST_SYMBOLS
        }
        Choice::Wrap => wraps,
        Choice::DropSignature => model.has_signed_code(),
        Choice::DeleteFiles => !given.keep.is_empty() || !given.drop.is_empty(),
        Choice::Best | Choice::StripDebug | Choice::Drop { .. } => groups().next().is_some(),
    };
    let mut all = Choices::from_iter(Choice::GENERAL.into_iter().filter(applies));

    let loose = model.descriptions().filter(|file| file.is_bare).flat_map(changeable).map(targets);
    let loose = BTreeSet::from_iter(loose.filter(|targets| !targets.is_empty()));
    // Intel's code for a family goes only with all of its GPUs.
    let as_gpus = |target: &Target| match intel::members(target) {
        members if members.is_empty() => vec![target.clone()],
        members => members,
    };
    let all_targets = BTreeSet::from_iter(groups().flat_map(|group| group.outline.targets()));
    for target in &BTreeSet::from_iter(all_targets.into_iter().flat_map(as_gpus)) {
        // With `--keep`, the user has said which of this maker's GPUs stay.
        let is_portable = target.is_ptx() || intel::is_generic_ir(target);
        if is_portable || given.keep.iter().any(|gpu| Maker::of(&gpu.0) == Maker::of(target)) {
            continue;
        }
        let name = target.nvidia_gpu().map_or(target.processor.clone(), |number| format!("sm_{number}"));
        if let Ok(gpu) = name.parse::<Gpu>() {
            let has_files = loose.iter().any(|targets| targets.iter().all(|target| gpu.names(target)));
            let deletes =
                !given.delete_files && (has_files || (model.has_tables() && Maker::of(&gpu.0) == Maker::Amd));
            all.insert(Choice::Drop { age: products::age(&name), gpu: name, deletes });
        }
    }
    all.into_iter().filter(|choice| !choice.is_part_of(given)).collect()
}

fn targets(group: &Group) -> BTreeSet<&Target> {
    group.outline.targets().collect()
}

/// A choice to drop a GPU, with those of `all` that drop the GPUs which have only its code in some container.
/// That code goes only with them.
pub fn with_dependents(model: &Model, choice: &Choice, all: &[Choice]) -> Choices {
    let target =
        |choice: &Choice| if let Choice::Drop { gpu, .. } = choice { Target::split(gpu) } else { None };
    let mut together = Choices::from([choice.clone()]);
    let Some(own) = target(choice) else { return together };
    let containers = BTreeSet::from_iter(model.descriptions().flat_map(changeable).map(targets));
    let depends = |other: &&Choice| {
        let Some(gpu) = target(other) else { return false };
        containers.iter().any(|targets| {
            let mut running = targets
                .iter()
                .filter(|code| !code.is_ptx() && !code.is_lto() && code.fit(&gpu).is_some())
                .peekable();
            running.peek().is_some() && running.all(|code| code.fit(&own) == Some(Fit::Native))
        })
    };
    together.extend(all.iter().filter(depends).cloned());
    together
}
