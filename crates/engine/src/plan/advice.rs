//! The findings on one shrunk file.

use super::region::Outcome;
use super::{pruning, runtimes};
use crate::device::container::Container;
use crate::device::cuda::Form;
use crate::device::floor::{Floor, Runtime};
use crate::device::policy::Policy;
use crate::device::vendor::Family;
use crate::device::verdict;
use crate::host::Host;
use crate::report::findings::{Findings, Sizes};
use crate::report::notes::Note;
use crate::report::reason::Reason;
use kernpress_format::ccob::Version;
use std::collections::BTreeSet;

fn device_len(host: &Host) -> u64 {
    host.containers.iter().map(|container| container.stored().len() as u64).sum()
}

/// The findings on `old`, which became `new` or was left as it is. `reasons` are those known so far.
pub fn findings(
    old: &Host,
    new: Option<&Host>,
    policy: &Policy,
    outcome: &Outcome,
    mut reasons: Vec<Reason>,
) -> Findings {
    let after = new.unwrap_or(old);
    reasons.extend(outcome.pinned.clone().map(Reason::Pinned));
    reasons.extend(obstacles(after, policy));
    // The flag that would lift another obstacle would still leave such a file alone.
    if new.is_none()
        && old.appended_len > 0
        && reasons.iter().any(|reason| matches!(reason, Reason::Hip(_) | Reason::Sycl(_)))
    {
        reasons = vec![Reason::AppendedBytes];
    }
    if new.is_none() && reasons.is_empty() {
        reasons.push(why_unchanged(old, policy));
    }
    let mut notes = Vec::new();
    if new.is_some() {
        notes.extend(reasons.drain(..).filter(Reason::is_notable).map(Note::Left));
    }

    let changes = runtimes::changes(old, after, policy);
    let floors = if new.is_some() { verdict::floors(&changes) } else { Vec::new() };
    if old.loose_kernel().is_none() {
        notes.extend(new_needs(old, after, &floors));
        notes.extend(pruning::spares_code(old, policy.selection).then_some(Note::StillNeeded));
    }
    notes.extend(rises(&floors, policy));
    notes.extend(mismatched_runtimes(after, policy));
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
    if outcome.missed_saving > 0
        && let Some(release) = Form::Zstd.needs()
    {
        notes.push(Note::MissedSaving {
            runtime: Runtime::Cuda,
            release,
            bytes: outcome.missed_saving as u64,
        });
    }
    if new.is_some() && after.fatbins().any(|fatbin| fatbin.newest_form() == Form::Concatenated) {
        notes.push(Note::Concatenated);
    }

    let sizes =
        |host: &Host| Sizes { bytes: host.data.len() as u64, installed: None, device: device_len(host) };
    Findings {
        before: sizes(old),
        after: sizes(after),
        unchanged: reasons,
        is_loose: old.is_bare(),
        notes,
        changes,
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

/// Why some of the containers of the result could not be compressed.
fn obstacles(host: &Host, policy: &Policy) -> Vec<Reason> {
    let plain = host.bundles().filter(|bundle| !bundle.is_compressed() && !policy.expands);
    let hip: BTreeSet<_> =
        plain.filter_map(|bundle| policy.rocm.version_for(None, bundle.shape()).err()).collect();
    let mut reasons = Vec::from_iter(hip.into_iter().map(Reason::Hip));
    if host.of_family(Family::Sycl).any(|image| !image.is_compressed()) && !policy.expands {
        reasons.extend(policy.sycl.obstacle().map(Reason::Sycl));
    }
    if host.of_family(Family::OffloadBinary).next().is_some() && !policy.expands {
        reasons.push(Reason::OffloadBinary);
    }
    if let bytes @ 1.. = host.embedded_bytes() {
        reasons.push(Reason::InDataSections(bytes));
    }
    reasons
}

/// Why a file is unchanged although nothing stood in the way.
fn why_unchanged(host: &Host, policy: &Policy) -> Reason {
    if policy.expands && !host.containers.is_empty() {
        Reason::AlreadyPlain
    } else if policy.trials.rule_out_any(&host.movable_fatbins(), policy) {
        Reason::SampleGainsNothing { is_deflated: policy.is_deflated }
    } else if !host.containers.is_empty() {
        Reason::NothingToGain {
            is_compressed: host.containers.iter().any(|container| container.is_compressed()),
            is_linked: host.is_linked(),
        }
    } else if host.skipped.is_empty() {
        Reason::NoContainers
    } else {
        Reason::NotOpened
    }
}

/// Warns of each runtime whose minimum version rises further than its flag says. Without a flag, only pruning can
/// raise one, and the verdicts say so.
fn rises(floors: &[Floor], policy: &Policy) -> Vec<Note> {
    let mut notes = Vec::new();
    for own in floors.chunk_by(|a, b| a.runtime == b.runtime) {
        let runtime = own[0].runtime;
        let risen = own.iter().filter(|floor| floor.rises()).filter_map(|floor| floor.after).max();
        let (Some(to), Some(requested)) = (risen, policy.requested(runtime)) else { continue };
        if requested < to {
            notes.push(Note::NewerThanFlag { runtime, to });
        } else if runtime == Runtime::Cuda
            && let Some(built) = policy.cuda.toolkit.filter(|built| built.major < to.major)
        {
            notes.push(Note::OldToolkit { built, to });
        }
    }
    notes
}

/// Warns where the host code is built for one runtime, and a flag or the device code for another.
fn mismatched_runtimes(host: &Host, policy: &Policy) -> Vec<Note> {
    let mut notes = Vec::new();
    for runtime in
        BTreeSet::from_iter(host.shrinkable().filter_map(|own| own.place().family.vendor().runtime()))
    {
        // The reason for which it was frozen says as much.
        let built = policy.built_for(runtime).filter(|_| runtime != Runtime::Cuda || !policy.cuda.frozen);
        if let (Some(built), Some(requested)) = (built, policy.requested(runtime))
            && requested < built
        {
            notes.push(Note::BuiltForNewer { runtime, built, requested });
        }
    }
    // What is left in too new a form lies in data sections.
    if let Some(requested) = policy.cuda.requested.filter(|&requested| Some(requested) >= policy.cuda.toolkit)
        && let Some(needed) = runtimes::fatbins_need_beyond(host, requested)
    {
        notes.push(Note::Left(Reason::AlreadyNeeds { runtime: Runtime::Cuda, needed, requested }));
    }
    if let (Some(linked), Some(needed)) = (policy.rocm.linked, runtimes::bundles_need(host))
        && needed.major > linked.major
    {
        notes.push(Note::LinksOlderRocm { linked, needed });
    }
    notes
}
