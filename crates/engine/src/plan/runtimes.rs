//! Which runtimes a file needs now, and so which ones its result must suit.

use super::settings::Settings;
use crate::device::container::{Container, Packing};
use crate::device::cuda::{self, Form};
use crate::device::floor::Runtime;
use crate::device::policy::Policy;
use crate::device::release::Release;
use crate::device::vendor::Family;
use crate::device::verdict::{Change, Code, runtime_of, sycl_device};
use crate::device::{hip, sycl};
use crate::host::Host;
use crate::host::signs::Signs;
use crate::report::reason::Reason;
use std::collections::{BTreeMap, BTreeSet};

pub fn policy<'a>(host: &Host, signs: &Signs, settings: &'a Settings) -> Policy<'a> {
    let options = &settings.options;
    // Other code opens a bare container in a package by name, and only a flag says which runtime reads it.
    let is_loose = settings.is_member && host.is_bare() && !settings.expands;
    Policy {
        level: options.level,
        selection: &settings.selection,
        expands: settings.expands,
        is_deflated: settings.is_deflated,
        trials: cuda::Trials::default(),
        threshold: options.threshold,
        strip_debug: options.strip_debug,
        work: &options.work,
        rocm: hip::Readers {
            requested: options.rocm.map(|rocm| rocm.0),
            frozen: is_loose && options.rocm.is_none(),
            linked: signs.hip_library,
            compiled: signs.rocm_compiler,
            present: signs.rocm_headers,
        },
        cuda: cuda::Driver {
            requested: options.cuda.map(|cuda| cuda.0),
            frozen: is_loose && options.cuda.is_none(),
            toolkit: signs.cuda_toolkit.map(Release::first_of_major),
        },
        sycl: sycl::Readers {
            requested: options.sycl.map(|sycl| sycl.0),
            frozen: false,
            library: signs.sycl_library,
            compiled: signs.sycl_compiler,
        },
    }
}

/// The oldest ROCm that reads all of a file's bundles, if not every one does.
pub fn bundles_need(host: &Host) -> Option<Release> {
    host.bundles().filter_map(hip::Bundle::needs).max()
}

pub fn sycl_images_need(host: &Host) -> Option<Release> {
    host.of_family(Family::Sycl).any(|image| image.is_compressed()).then_some(sycl::COMPRESSION)
}

/// The driver that the file needs beyond `requested`, on some GPU that `requested` could drive.
pub fn fatbins_need_beyond(host: &Host, requested: Release) -> Option<Release> {
    host.fatbins().filter_map(|fatbin| fatbin.needs_beyond(requested)).max()
}

/// Why `--cuda` cannot be met, if the toolkit that built the file needs more in any form.
pub fn cuda_beyond_flag(host: &Host, driver: &cuda::Driver) -> Option<Reason> {
    let requested = driver.requested?;
    let toolkit = driver.toolkit.filter(|&toolkit| toolkit > requested)?;
    // Such a file may as well have any form that the flag allows. An older one would only make it larger.
    let is_before_zstd = Some(requested) < Form::Zstd.needs();
    let needed = fatbins_need_beyond(host, requested).max(is_before_zstd.then_some(toolkit))?;
    Some(Reason::AlreadyNeeds { runtime: Runtime::Cuda, needed, requested })
}

/// Why decompressing a file's SYCL images would not meet `--sycl`, if it would not.
pub fn sycl_beyond_flag(host: &Host, readers: &sycl::Readers) -> Option<Reason> {
    let requested = readers.requested?;
    let needed = readers.built_for().filter(|&built| built >= sycl::COMPRESSION)?;
    let would_decompress = readers.rules_out_compression() && sycl_images_need(host).is_some();
    would_decompress.then_some(Reason::AlreadyNeeds { runtime: Runtime::Sycl, needed, requested })
}

/// How each image of a container is stored now.
pub fn present_packings(container: &dyn Container) -> Vec<Packing> {
    container.holders().into_iter().map(|(packing, _)| packing).collect()
}

/// For each container of a file, its images by vendor. Each has the oldest runtime that loads it when the container is
/// stored as `packings` says.
pub fn codes(
    host: &Host,
    policy: &Policy,
    packings: &dyn Fn(usize) -> Vec<Packing>,
) -> Vec<BTreeMap<Runtime, Vec<Code>>> {
    let mut all = Vec::new();
    for (index, container) in host.containers.iter().enumerate() {
        let minimums = container.minimum_releases(&packings(index));
        let is_sycl = container.place().family == Family::Sycl;
        let mut own = BTreeMap::<Runtime, Vec<Code>>::new();
        for (image, minimum) in container.images().into_iter().zip(minimums) {
            let Some(target) = image.target.or_else(|| is_sycl.then(sycl_device)) else { continue };
            let runtime = runtime_of(&target);
            own.entry(runtime)
                .or_default()
                .push(Code { target, minimum: minimum.max(policy.built_for(runtime)) });
        }
        all.push(own);
    }
    // A HIP runtime that meets a bundle that it cannot read fails on all of the file, or of a static library's member.
    let mut by_member = BTreeMap::<&str, Vec<&mut Code>>::new();
    for (container, own) in host.containers.iter().zip(&mut all) {
        by_member
            .entry(&container.place().member)
            .or_default()
            .extend(own.get_mut(&Runtime::Rocm).into_iter().flatten());
    }
    for mut codes in by_member.into_values() {
        let newest = codes.iter().filter_map(|code| code.minimum).max();
        codes.iter_mut().for_each(|code| code.minimum = newest);
    }
    all
}

/// What has become of the containers of `old` in `new`. The two have been compared, so their containers pair up.
pub fn changes(old: &Host, new: &Host, policy: &Policy) -> BTreeSet<Change> {
    let [before, after] =
        [old, new].map(|host| codes(host, policy, &|index| present_packings(&*host.containers[index])));
    let mut changes = BTreeSet::new();
    for ((before, mut after), container) in before.into_iter().zip(after).zip(&old.containers) {
        let is_embedded = container.place().is_embedded();
        let is_hollow = container.as_fatbin().is_some_and(|fatbin| fatbin.is_hollow(policy.work));
        for (runtime, before) in before {
            let after = after.remove(&runtime).unwrap_or_default();
            changes.insert(Change { runtime, before, after, is_embedded, is_hollow });
        }
    }
    changes
}
