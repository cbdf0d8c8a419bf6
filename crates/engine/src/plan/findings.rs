//! The findings on one shrunk file.

use super::decide::Plan;
use super::description::{Description, LooseKernel};
use super::runtimes::Runtimes;
use super::settings::Settings;
use super::{estimate, pruning, trimmed, verdicts};
use crate::base::error::Result;
use crate::device::container::Container;
use crate::device::cuda::{self, Form};
use crate::device::decision::ImageOutline;
use crate::device::hip::Bundle;
use crate::device::place::Family;
use crate::device::runtime::{Floor, Runtime};
use crate::device::verdict;
use crate::host::Host;
use crate::report::findings::{Findings, Sizes};
use crate::report::loose_savings::LooseSavings;
use crate::report::notes::Note;
use crate::report::reason::Reason;
use crate::report::trimmed::Trimmed;
use kernpress_format::ccob::Version;
use std::collections::BTreeSet;

fn device_len(host: &Host) -> u64 {
    host.containers.iter().map(|container| container.stored().len() as u64).sum()
}

/// A plan that has been executed.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub old: &'a Host<'a>,
    pub file: &'a Description,
    pub plan: &'a Plan,
    pub settings: &'a Settings,
    /// About how much more zstd would have saved on the fatbins.
    pub missed_saving: usize,
    /// What the host's symbols and debug sections took.
    pub stripped: u64,
}

/// The findings on a file that became `new`, or was left as it is.
pub fn findings(run: Run, new: Option<&Host>) -> Result<Findings> {
    let Run { old, file, plan, settings, missed_saving, .. } = run;
    let work = &settings.options.work;
    let mut findings = compared(run, new);
    if missed_saving > 0
        && let Some(release) = Form::Zstd.needs()
    {
        findings.notes.push(Note::MissedSaving {
            runtime: Runtime::Cuda,
            release,
            bytes: missed_saving as u64,
        });
    }
    if !settings.expands {
        findings.notes.extend(estimate::rocm_savings(new.unwrap_or(old), &plan.runtimes.rocm, work)?);
        findings.notes.extend(estimate::worth_packing(old, work)?);
    }
    if let Some(kernel) = file.loose_kernel {
        findings.notes.extend(kernel_notes(run, kernel, new));
    }
    if let Some((Container::Kernel(kernel), _)) = old.loose_kernel()
        && settings.reports_loose_savings()
    {
        let (len, target) = (kernel.stored.len(), file.groups[0].outline.targets().next().cloned());
        let stripped_len = kernel.without_debug(kernel.stored).map_or(len, |stripped| stripped.len());
        findings.loose_savings =
            LooseSavings::of_kernel(target, len, estimate::wrapped_len(kernel, work)?, stripped_len);
    }
    if is_compressed_file(old) {
        let (len, targets) = (old.data.len(), old.targets());
        if settings.reports_loose_savings() {
            let target = targets.first().filter(|_| targets.len() == 1).cloned();
            findings.loose_savings = LooseSavings::of_kernel(target, len, len, len);
        }
        if settings.options.delete_files && targets.iter().any(|target| settings.selection.drops(target)) {
            findings.notes.push(Note::StillNeeded);
        }
    }
    Ok(findings)
}

fn is_compressed_file(host: &Host) -> bool {
    host.of_family(Family::CompressedFile).next().is_some()
}

/// What the input and the result show by themselves.
fn compared(run: Run, new: Option<&Host>) -> Findings {
    let Run { old, file, plan, settings, .. } = run;
    let runtimes = &plan.runtimes;
    let after = new.unwrap_or(old);
    let mut reasons = plan.reasons.clone();
    // The flag that would lift another obstacle would still leave such a file alone.
    if new.is_none()
        && old.appended_len > 0
        && reasons.iter().any(|reason| matches!(reason, Reason::Hip(_) | Reason::Sycl(_)))
    {
        reasons = vec![Reason::AppendedBytes];
    }
    if new.is_none() && reasons.is_empty() {
        reasons.push(why_unchanged(run));
    }
    let mut notes = Vec::new();
    if new.is_some() {
        notes.extend(reasons.drain(..).filter(Reason::is_notable).map(Note::Left));
    }

    let changes =
        new.map_or_else(|| verdicts::unchanged(file, runtimes), |new| verdicts::written(file, plan, new));
    let floors = if new.is_some() { verdict::floors(&changes) } else { Vec::new() };
    if old.loose_kernel().is_none() {
        notes.extend(new_needs(old, after, &floors));
        notes.extend(pruning::spares_code(old, &settings.selection).then_some(Note::StillNeeded));
    }
    notes.extend(rises(&floors, runtimes));
    notes.extend(mismatched_runtimes(after, runtimes));
    if !after.is_linked() && after.of_family(Family::RelocatableCuda).next().is_some() {
        let risen = floors.iter().filter(|floor| floor.runtime == Runtime::Cuda && floor.rises());
        notes.extend(risen.filter_map(|floor| floor.after).max().map(Note::NewerDeviceLinker));
    }
    if after.bundles().any(|bundle| bundle.version() == Some(Version::V1)) {
        notes.push(Note::BundleVersion1);
    }
    if new.is_some() && old.is_signed() {
        notes.push(Note::SignatureDropped);
    }
    if old.appended_len > 0 && appended_end(after) != appended_end(old) {
        notes.push(Note::AppendedBytesMoved(old.appended_len));
    }
    if new.is_some() && after.fatbins().any(|fatbin| fatbin.has_concatenated) {
        notes.push(Note::Concatenated);
    }
    let trimmed = new.map(|new| trimmed::saved(old, new, &plan.by_container(file))).unwrap_or_default();
    notes.extend((trimmed != Trimmed::default()).then_some(Note::Trimmed));

    let sizes =
        |host: &Host| Sizes { bytes: host.data.len() as u64, installed: None, device: device_len(host) };
    Findings {
        before: sizes(old),
        after: sizes(after),
        unchanged: reasons,
        is_loose: old.is_bare(),
        notes,
        changes,
        trimmed,
        stripped: run.stripped,
        skipped: old.skipped.clone(),
        ..Findings::default()
    }
}

/// Where a file's appended bytes end. In a static library, they move with their members.
fn appended_end(host: &Host) -> u64 {
    let appended = host.appended();
    appended.map_or(host.data.len() as u64, |appended| appended.range.end)
}

/// What HIP needs of a machine for the result, and did not for the input.
fn new_needs(old: &Host, new: &Host, floors: &[Floor]) -> Vec<Note> {
    let mut notes = Vec::new();
    // The members of a static library each count as a file.
    let with_compressed = |host: &Host| {
        let compressed = host.bundles().filter(|bundle| bundle.is_compressed());
        BTreeSet::from_iter(compressed.map(|bundle| bundle.place.member.clone()))
    };
    if !with_compressed(new).is_subset(&with_compressed(old)) {
        notes.push(Note::NeedsTemporaryDirectory);
    }
    if floors.iter().any(|floor| floor.runtime == Runtime::Rocm && floor.dropped) {
        notes.push(Note::HideDroppedGpus);
    }
    notes
}

/// What has become of a file that is one kernel.
fn kernel_notes(Run { file, plan, settings, .. }: Run, kernel: LooseKernel, new: Option<&Host>) -> Vec<Note> {
    let mut notes = Vec::new();
    let mut targets = file.groups[0].outline.targets();
    if settings.options.delete_files && targets.any(|target| settings.selection.drops(target)) {
        notes.push(Note::StillNeeded);
    }
    match new {
        Some(new) if !kernel.is_wrapped && new.bundles().next().is_some() => {
            notes.extend([Note::Wrapped, Note::NeedsTemporaryDirectory]);
        }
        Some(_) => notes.extend(file.has_debug_info.then_some(Note::LooseFileChanged)),
        // No other note says why the flag has passed over this file.
        None if settings.options.wrap_code_objects => {
            notes.extend(plan.reasons.iter().filter(|reason| !reason.is_notable()).cloned().map(Note::Left));
        }
        None => {}
    }
    notes
}

/// Why a file is unchanged although nothing stood in the way.
fn why_unchanged(Run { old, file, plan, settings, .. }: Run) -> Reason {
    if old.containers.is_empty() {
        if old.skipped.is_empty() { Reason::NoContainers } else { Reason::NotOpened }
    } else if is_compressed_file(old) {
        Reason::OpenedByName
    } else if settings.expands {
        Reason::AlreadyPlain
    } else if file.loose_kernel.is_some_and(|kernel| !kernel.is_wrapped) {
        Reason::OpenedByName
    } else if plan.groups.iter().any(|group| group.fatbin().is_some_and(cuda::Plan::skips_an_image)) {
        Reason::SampleGainsNothing { is_deflated: settings.is_deflated }
    } else {
        let is_compressed = file.groups.iter().any(|group| group.outline.is_compressed());
        Reason::NothingToGain { is_compressed, is_linked: old.is_linked() }
    }
}

/// Warns of each runtime whose minimum version rises further than its flag says. Without a flag, only pruning can
/// raise one, and the verdicts say so.
fn rises(floors: &[Floor], runtimes: &Runtimes) -> Vec<Note> {
    let mut notes = Vec::new();
    for own in floors.chunk_by(|a, b| a.runtime == b.runtime) {
        let runtime = own[0].runtime;
        let risen = own.iter().filter(|floor| floor.rises()).filter_map(|floor| floor.after).max();
        let (Some(to), Some(requested)) = (risen, runtimes.requested(runtime)) else { continue };
        if requested < to {
            notes.push(Note::NewerThanFlag { runtime, to });
        } else if runtime == Runtime::Cuda
            && let Some(built) = runtimes.cuda.toolkit.filter(|built| built.major < to.major)
        {
            notes.push(Note::OldToolkit { built, to });
        }
    }
    notes
}

/// Warns where the host code is built for one runtime, and a flag or the device code for another.
fn mismatched_runtimes(host: &Host, runtimes: &Runtimes) -> Vec<Note> {
    let mut notes = Vec::new();
    for runtime in BTreeSet::from_iter(host.shrinkable().filter_map(|own| own.place().family.runtime())) {
        // The reason for which it keeps its form says as much.
        let built =
            runtimes.built_for(runtime).filter(|_| runtime != Runtime::Cuda || !runtimes.cuda.keeps_form);
        if let (Some(built), Some(requested)) = (built, runtimes.requested(runtime))
            && requested < built
        {
            notes.push(Note::BuiltForNewer { runtime, built, requested });
        }
    }
    let outlines =
        |fatbin: &cuda::Fatbin| Vec::from_iter(fatbin.images().into_iter().map(ImageOutline::from));
    // What is left in too new a form lies in data sections.
    if let Some(requested) =
        runtimes.cuda.requested.filter(|&requested| Some(requested) >= runtimes.cuda.toolkit)
        && let Some(needed) =
            host.fatbins().filter_map(|fatbin| cuda::needs_beyond(&outlines(fatbin), requested)).max()
    {
        notes.push(Note::Left(Reason::AlreadyNeeds { runtime: Runtime::Cuda, needed, requested }));
    }
    if let (Some(linked), Some(needed)) =
        (runtimes.rocm.linked, host.bundles().filter_map(Bundle::needs).max())
        && needed.major > linked.major
    {
        notes.push(Note::LinksOlderRocm { linked, needed });
    }
    notes
}
