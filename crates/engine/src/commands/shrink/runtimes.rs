//! Which runtimes a file needs now, and so which ones its result must suit.

use super::job::Job;
use super::notes::Reason;
use crate::device::cuda::{self, Form, Needs};
use crate::device::floor::{self, Device, Floor, Floors, Runtime, Support};
use crate::device::policy::Policy;
use crate::device::release::Release;
use crate::device::vendor::Family;
use crate::device::{hip, sycl};
use crate::host::Host;
use crate::host::signs::Signs;

pub fn policy<'a>(host: &Host, signs: &Signs, job: &'a Job) -> Policy<'a> {
    let options = &job.options;
    Policy {
        level: options.level,
        selection: &job.selection,
        expands: job.expands,
        is_deflated: job.is_deflated,
        trials: cuda::Trials::default(),
        threshold: options.threshold,
        strip_debug: options.strip_debug,
        work: &options.work,
        rocm: hip::Readers {
            requested: options.rocm.map(|rocm| rocm.0),
            frozen: false,
            linked: signs.hip_library,
            compiled: signs.rocm_compiler,
            present: bundles_need(host),
        },
        cuda: cuda::Driver {
            requested: options.cuda.map(|cuda| cuda.0),
            frozen: false,
            before: Needs::new(host.fatbins(), signs.cuda_toolkit),
        },
        sycl: sycl::Readers {
            requested: options.sycl.map(|sycl| sycl.0),
            frozen: false,
            library: signs.sycl_library,
            compiled: signs.sycl_compiler,
            has_compressed_images: sycl_images_need(host).is_some(),
        },
    }
}

/// The oldest ROCm that reads all of a file's bundles, if not every one does.
pub fn bundles_need(host: &Host) -> Option<Release> {
    host.bundles().filter_map(hip::Bundle::needs).max()
}

/// The oldest driver that reads all of a file's fat binaries, whichever GPU they are for.
pub fn fatbins_need(host: &Host) -> Option<Release> {
    host.fatbins().filter_map(|fatbin| fatbin.newest_form().needs()).max()
}

pub fn sycl_images_need(host: &Host) -> Option<Release> {
    host.of_family(Family::Sycl).any(|image| image.is_compressed()).then_some(sycl::COMPRESSION)
}

/// Why `--cuda` cannot be met, if the toolkit that built the file needs more in any form.
pub fn cuda_beyond_flag(driver: &cuda::Driver) -> Option<Reason> {
    let requested = driver.requested?;
    let toolkit = driver.before.toolkit.filter(|&toolkit| toolkit > requested)?;
    // Such a file may as well have any form that the flag allows. An older one would only make it larger.
    let is_before_zstd = Some(requested) < Form::Zstd.needs();
    let needed = driver.before.beyond(requested).max(is_before_zstd.then_some(toolkit))?;
    Some(Reason::AlreadyNeeds { runtime: Runtime::Cuda, needed, requested })
}

/// Why decompressing a file's SYCL images would not meet `--sycl`, if it would not.
pub fn sycl_beyond_flag(readers: &sycl::Readers) -> Option<Reason> {
    let requested = readers.requested?;
    let needed = readers.built_for().filter(|&built| built >= sycl::COMPRESSION)?;
    let would_decompress = readers.rules_out_compression() && readers.has_compressed_images;
    would_decompress.then_some(Reason::AlreadyNeeds { runtime: Runtime::Sycl, needed, requested })
}

/// The floors of `old` beside those of `new`.
pub fn floors(old: &Host, new: &Host, policy: &Policy) -> Vec<Floor> {
    let before = &policy.cuda.before;
    let after = Needs::new(new.fatbins(), before.toolkit);
    let mut cuda = floor::side_by_side(Runtime::Cuda, &before.floors(), &after.floors());
    // PTX serves every later GPU. Those are listed only where something changes for them.
    let named = Vec::from_iter(before.named.iter().map(|&gpu| Device::Nvidia(gpu).name()));
    cuda.retain(|floor| named.contains(&floor.gpu) || floor.before != floor.after || floor.dropped);
    [
        floor::side_by_side(Runtime::Rocm, &rocm_floors(old, policy), &rocm_floors(new, policy)),
        cuda,
        floor::side_by_side(Runtime::Sycl, &sycl_floors(old, policy), &sycl_floors(new, policy)),
    ]
    .concat()
}

/// A runtime that meets a bundle that it cannot read fails on every GPU, so all have one floor.
fn rocm_floors(host: &Host, policy: &Policy) -> Floors {
    let floor = policy.rocm.built_for().max(bundles_need(host));
    let mut floors = Floors::new();
    let all = host.of_family(Family::Hip).chain(host.of_family(Family::Kernel));
    for target in all.flat_map(|container| container.targets()).filter(|target| !target.is_nvidia()) {
        floors
            .entry(Device::Amd(target.to_string()))
            .or_insert(Support { floor, containers: 0 })
            .containers += 1;
    }
    floors
}

fn sycl_floors(host: &Host, policy: &Policy) -> Floors {
    let containers = host.of_family(Family::Sycl).count();
    if containers == 0 {
        return Floors::new();
    }
    let floor = policy.sycl.built_for().max(sycl_images_need(host));
    Floors::from([(Device::Unnamed, Support { floor, containers })])
}
