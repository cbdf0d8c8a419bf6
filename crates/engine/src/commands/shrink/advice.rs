//! The findings on one shrunk file.

use super::ShrinkReport;
use super::findings::Findings;
use super::notes::{Reason, Warning};
use super::region::Outcome;
use super::{pruning, runtimes};
use crate::device::container::Container;
use crate::device::cuda::{Cuda, Form};
use crate::device::floor::{Floor, Runtime};
use crate::device::hip::Rocm;
use crate::device::policy::Policy;
use crate::device::sycl;
use crate::device::vendor::Family;
use crate::host::Host;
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
    if new.is_none() && reasons.is_empty() {
        reasons.push(why_unchanged(old, policy));
    }
    let mut warnings = Vec::new();
    if new.is_some() {
        warnings.extend(reasons.drain(..).map(Warning::PartLeft));
    }

    let floors = runtimes::floors(old, after, policy);
    if old.loose_kernel().is_none() {
        warnings.extend(pruning::warnings(old, after, &floors, policy.selection));
    }
    warnings.extend(rises(&floors, policy));
    warnings.extend(mismatched_runtimes(after, policy));
    if !after.is_linked() && after.of_family(Family::RelocatableCuda).next().is_some() {
        let risen = floors.iter().filter(|floor| floor.runtime == Runtime::Cuda && floor.rises());
        warnings.extend(risen.filter_map(|floor| floor.after).max().map(Warning::NewerDeviceLinker));
    }
    if after.bundles().any(|bundle| bundle.version() == Some(Version::V1)) {
        warnings.push(Warning::BundleVersion1);
    }
    if let Some(coff) = old.coff().filter(|coff| coff.is_linked() && new.is_some()) {
        if coff.is_signed() {
            warnings.push(Warning::SignatureDropped);
        }
        if let len @ 1.. = coff.unknown_overlay_len() {
            warnings.push(Warning::OverlayMoved(len));
        }
    }
    if outcome.missed_saving > 0 {
        warnings.push(Warning::MissedSaving(outcome.missed_saving));
    }
    if new.is_some() && after.fatbins().any(|fatbin| fatbin.newest_form() == Form::Concatenated) {
        warnings.push(Warning::Concatenated);
    }

    let format_rocm = runtimes::bundles_need(after);
    let linked_rocm = policy.rocm.linked.map(|linked| linked.release);
    let figures = ShrinkReport {
        bytes_before: old.data.len() as u64,
        bytes_after: after.data.len() as u64,
        device_bytes_before: device_len(old),
        device_bytes_after: device_len(after),
        oldest_rocm: format_rocm.max(linked_rocm).map(Rocm),
        format_rocm: format_rocm.map(Rocm),
        oldest_cuda: runtimes::fatbins_need(after).map(Cuda),
        oldest_sycl: runtimes::sycl_images_need(after).map(|_| sycl::COMPRESSION_NAME),
        floors,
        skipped: old.skipped.clone(),
        loose: old.is_bare(),
        ..ShrinkReport::default()
    };
    Findings { figures, unchanged: reasons, warnings, ..Findings::default() }
}

/// Why some of the containers of the result could not be compressed.
fn obstacles(host: &Host, policy: &Policy) -> Vec<Reason> {
    let plain = host.bundles().filter(|bundle| !bundle.is_compressed() && !policy.expands);
    let hip: BTreeSet<_> =
        plain.filter_map(|bundle| policy.rocm.version_for(None, bundle.shape()).err()).collect();
    let mut reasons = Vec::from_iter(hip.into_iter().map(Reason::Hip));
    if host.of_family(Family::Sycl).next().is_some() && !policy.sycl.has_compressed_images && !policy.expands
    {
        reasons.extend(policy.sycl.obstacle().map(Reason::Sycl));
    }
    if host.of_family(Family::OffloadBinary).next().is_some() && !policy.expands {
        reasons.push(Reason::OffloadBinary);
    }
    let loose = Vec::from_iter(host.of_family(Family::AmongData));
    for fatbins in loose.chunk_by(|a, b| a.place().section == b.place().section) {
        reasons.push(Reason::LooseFatbins {
            count: fatbins.len(),
            bytes: fatbins.iter().map(|fatbin| fatbin.stored().len()).sum(),
            section: fatbins[0].place().section.to_string(),
        });
    }
    let embedded =
        Vec::from_iter(host.of_family(Family::Kernel).filter(|kernel| kernel.place().is_embedded_kernel()));
    if !embedded.is_empty() && !policy.expands {
        let bytes = embedded.iter().map(|kernel| kernel.stored().len()).sum();
        reasons.push(Reason::KernelsAmongData { count: embedded.len(), bytes });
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

/// Warns of each runtime whose floor rises further than its flag asked.
fn rises(floors: &[Floor], policy: &Policy) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for own in floors.chunk_by(|a, b| a.runtime == b.runtime) {
        let runtime = own[0].runtime;
        let Some(to) = own.iter().filter(|floor| floor.rises()).filter_map(|floor| floor.after).max() else {
            continue;
        };
        if policy.requested(runtime) < Some(to) {
            warnings.push(Warning::FloorRose { runtime, to });
        } else if runtime == Runtime::Cuda
            && let Some(built) = policy.cuda.before.toolkit.filter(|built| built.major < to.major)
        {
            warnings.push(Warning::OldToolkit { built, to });
        }
    }
    warnings
}

/// Warns where the host code is built for one runtime, and a flag or the device code for another.
fn mismatched_runtimes(host: &Host, policy: &Policy) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for family in Family::ALL {
        let Some(runtime) = family.vendor().runtime() else { continue };
        let built = match runtime {
            Runtime::Rocm => policy.rocm.built_for(),
            // The reason for which it was frozen says as much.
            Runtime::Cuda if policy.cuda.frozen => None,
            Runtime::Cuda => policy.cuda.before.toolkit,
            Runtime::Sycl => policy.sycl.built_for(),
        };
        if let (Some(built), Some(requested)) = (built, policy.requested(runtime))
            && requested < built
            && host.of_family(family).next().is_some()
        {
            warnings.push(Warning::BuiltForNewer { runtime, built, requested });
        }
    }
    if let (Some(linked), Some(needed)) = (policy.rocm.linked, runtimes::bundles_need(host))
        && needed.major > linked.release.major
    {
        warnings.push(Warning::LinksOlderRocm { linked: linked.release, needed });
    }
    warnings
}
