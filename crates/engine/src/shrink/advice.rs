//! What the user should know about a shrunk file.

use super::ShrinkReport;
use crate::container::{Family, Need};
use crate::host::Host;
use crate::policy::Policy;
use crate::{Cuda, Rocm, offload_binary, sycl};
use kernpress_elf::raw::ET_REL;
use kernpress_format::ccob::Version;
use kernpress_format::target::Fit;
use std::collections::BTreeSet;

fn device_len(host: &Host) -> u64 {
    host.containers.iter().map(|container| container.stored().len() as u64).sum()
}

/// The report for `old`, which became `new` or was left as it is.
pub fn report(old: &Host, new: Option<&Host>, policy: &Policy, missed_saving: usize) -> ShrinkReport {
    let after = new.unwrap_or(old);
    let needs: BTreeSet<Need> = after.containers.iter().filter_map(|container| container.need()).collect();
    let version = |need: &Need| if let Need::Bundle(version) = *need { Rocm::reading(version) } else { None };
    let format_rocm = needs.iter().filter_map(version).max();
    let has = |family| old.containers.iter().any(|container| container.place().family == family);

    // The reasons why some code was left as it is.
    let mut reasons =
        Vec::from_iter(policy.rocm.bars_compression().filter(|_| needs.contains(&Need::PlainBundle)));
    reasons.extend(policy.sycl_barred.clone().filter(|_| has(Family::Sycl)));
    reasons.extend(has(Family::OffloadBinary).then(|| offload_binary::WHY_FIXED.into()));
    let sections = old.containers.chunk_by(|a, b| a.place().section == b.place().section);
    for containers in sections.filter(|containers| containers[0].place().family == Family::LooseCuda) {
        let len: usize = containers.iter().map(|container| container.stored().len()).sum();
        reasons.push(format!(
            "{} fatbins ({len} bytes) lie in {}, where they cannot be moved",
            containers.len(),
            containers[0].place().section
        ));
    }
    let unchanged = new.is_none().then(|| match () {
        () if !reasons.is_empty() => std::mem::take(&mut reasons).join("; "),
        () if old.containers.is_empty() => "it has no offload bundles, fatbins or SYCL images; relocatable device code is shrunk after its link".into(),
        () => {
            let state = if needs.iter().any(|&need| need > Need::PlainBundle) { "it is already compressed, and " } else { "" };
            let is_linked = old.elf.as_ref().is_some_and(|elf| elf.header.kind != ET_REL);
            let why = if is_linked { "the saving would be less than the file can give back, which is whole pages" } else { "it would not get smaller" };
            format!("{state}{why}")
        }
    });

    let mut warnings = [reasons, pruning(old, policy), rocm(policy, format_rocm, &needs)].concat();
    if missed_saving > 0 {
        warnings
            .push(format!("--cuda 12.4 would allow zstd, which would save about {missed_saving} bytes more"));
    }
    if needs.contains(&Need::CudaConcatenated) && new.is_some() {
        warnings.push("concatenated entries are untried on an NVIDIA driver".into());
    }
    ShrinkReport {
        bytes_before: old.data.len() as u64,
        bytes_after: after.data.len() as u64,
        device_bytes_before: device_len(old),
        device_bytes_after: device_len(after),
        unchanged,
        oldest_rocm: format_rocm.max(policy.rocm.linked),
        format_rocm,
        oldest_cuda: needs.iter().filter_map(|&need| Cuda::reading(need)).max(),
        oldest_sycl: needs.contains(&Need::CompressedSycl).then_some(sycl::FIRST_RUNTIME),
        warnings,
        ..ShrinkReport::default()
    }
}

/// Warns of a named GPU that only some containers serve, or that has no code of its own.
fn pruning(host: &Host, policy: &Policy) -> Vec<String> {
    let mut warnings = Vec::new();
    let movable = host.containers.iter().filter(|container| container.place().family.can_shrink());
    let containers = Vec::from_iter(movable.map(|container| (container.place(), container.targets())));
    for gpu in &policy.options.keep {
        let mut own: Vec<_> = containers.iter().collect();
        own.retain(|(_, targets)| targets.iter().any(|target| target.is_nvidia() == gpu.0.is_nvidia()));
        let best = own.iter().flat_map(|(_, targets)| targets).filter_map(|target| target.fit(&gpu.0)).max();
        if best.is_some_and(|fit| fit < Fit::Native) && !gpu.0.is_nvidia() {
            warnings.push(format!(
                "only generic code or SPIR-V serves {gpu}, and ROCm 6.3 falls back to neither; check the name"
            ));
        } else if best == Some(Fit::Portable) {
            warnings.push(format!(
                "only PTX serves {gpu}, which the driver compiles on first use; check the name"
            ));
        }
        let lacking: Vec<_> = own
            .iter()
            .filter(|(_, targets)| !targets.iter().any(|target| gpu.is_served_by(target)))
            .collect();
        if let Some((place, _)) = lacking.first() {
            let (count, all, noun) = (lacking.len(), own.len(), place.family.noun());
            warnings.push(format!("nothing serves {gpu} in {count} of {all} {noun}s, first in {place}; their kernels cannot run on it"));
        }
    }
    warnings
}

fn rocm(policy: &Policy, format: Option<Rocm>, needs: &BTreeSet<Need>) -> Vec<String> {
    let mut warnings = Vec::new();
    if needs.contains(&Need::Bundle(Version::V1)) {
        warnings
            .push("no ROCm is known to load compressed header version 1; --rocm 6.2 converts it".to_owned());
    }
    if let Some(linked) = policy.rocm.linked.filter(|_| !needs.is_empty()) {
        let name = format!("the file links the HIP runtime of ROCm {linked}");
        if let Some(requested) = policy.options.rocm.filter(|&requested| requested < linked) {
            warnings.push(format!("{name}, so ROCm {requested} will not load it, compressed or not"));
        }
        if let Some(format) = format.filter(|format| format.major() > linked) {
            warnings.push(format!("{name}, but needs that of {format} or later under the same name"));
        }
    }
    warnings
}
