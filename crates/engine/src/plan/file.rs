//! Shrinks one file: write, check, and leave the rename to the caller.

use super::region::{Outcome, Rewrite};
use super::settings::Settings;
use super::{advice, estimate, kernel, requests, runtimes, static_library};
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Finished, Output, Start};
use crate::base::sys::map::Mapped;
use crate::device::cuda::Trials;
use crate::device::floor::Runtime;
use crate::device::policy::Policy;
use crate::host::compare::{Comparison, FAILED_CHECK};
use crate::host::signs::Signs;
use crate::host::{Host, Region, pins};
use crate::report::findings::Findings;
use crate::report::reason::{NoRoom, Reason};
use kernpress_binary::ar;

/// How much of a file is stored anew.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    All,
    /// CUDA images that stay keep their entries. They can grow in a zip file as they shrink outside it.
    Required,
}

/// A complete file that is still to be checked.
pub struct Written {
    /// It is dropped first, as Windows removes no file that is mapped.
    map: Mapped,
    output: Box<Finished>,
}

impl Written {
    pub fn new(output: Output) -> Result<Self> {
        let output = output.finish();
        Ok(Self { map: output.map()?, output: Box::new(output) })
    }
}

/// What has become of a file or a package. The findings have no paths yet.
pub struct Shrunk {
    /// The checked result. There is none if there is nothing to gain.
    pub output: Option<Finished>,
    pub findings: Findings,
    /// Whether a flag has called for the result, whatever it saves.
    pub is_required: bool,
}

impl Shrunk {
    pub fn left(findings: Findings) -> Self {
        Self { output: None, findings, is_required: false }
    }
}

/// How one try at writing the new file has ended.
enum Attempt {
    /// There is a file only if it is smaller or was called for.
    Done {
        written: Option<Written>,
        outcome: Outcome,
    },
    NoRoom(NoRoom),
}

pub fn shrink(host: &Host, extent: Extent, settings: &Settings, start: Start) -> Result<Shrunk> {
    let work = &settings.options.work;
    let mut policy = runtimes::policy(host, &Signs::read(host, work)?, settings);
    if let Some(loose) = host.loose_kernel() {
        return kernel::shrink(host, loose, &policy, settings, start);
    }
    let mut reasons = Vec::new();
    if policy.cuda.frozen && host.fatbins().next().is_some() {
        reasons.push(Reason::LooseFatbin);
    }
    policy.cuda.frozen |= extent == Extent::Required;
    if settings.is_member {
        for (runtime, reason) in [
            (Runtime::Sycl, runtimes::sycl_beyond_flag(host, &policy.sycl)),
            (Runtime::Cuda, runtimes::cuda_beyond_flag(host, &policy.cuda)),
        ] {
            if let Some(reason) = reason {
                policy.freeze(runtime);
                reasons.push(reason);
            }
        }
    }
    if host.shrinkable().any(|container| !container.is_idle(&policy))
        && let Some(reason) = requests::reason_to_leave(host, &policy, settings)?
    {
        return Ok(Shrunk::left(advice::findings(host, None, &policy, &Outcome::default(), vec![reason])));
    }
    requests::check_pins(host, &policy, settings)?;

    policy.trials = Trials::of_file(&host.movable_fatbins(), &policy)?.or(&settings.trials);

    // A vendor whose new form has no room keeps its old one, and the rest is tried again.
    let (written, outcome) = loop {
        work.progress.start(host.weights().iter().sum());
        let no_room = match write(host, &policy, start)? {
            Attempt::Done { written, outcome } => break (written, outcome),
            Attempt::NoRoom(no_room) => no_room,
        };
        if policy.may_grow(no_room.runtime) || !policy.freeze(no_room.runtime) {
            fail!(Request, "{no_room}");
        }
        reasons.push(Reason::NoRoom(no_room));
    };

    let Some(written) = written else {
        let mut findings = advice::findings(host, None, &policy, &outcome, reasons);
        findings.notes.extend(estimate::rocm_savings(host, &policy)?);
        return Ok(Shrunk::left(findings));
    };
    checked(host, written, &policy, &outcome, reasons, settings)
}

/// Compares the `written` file with `host`, which it was made from.
pub fn checked(
    host: &Host,
    written: Written,
    policy: &Policy,
    outcome: &Outcome,
    reasons: Vec<Reason>,
    settings: &Settings,
) -> Result<Shrunk> {
    let work = &settings.options.work;
    let check = || -> Result<Findings> {
        let new = Host::from_map(&written.map)?;
        Comparison {
            new: &new,
            old: host,
            old_path: None,
            selection: &settings.selection,
            is_stripped: false,
            work,
        }
        .run()?;
        let mut findings = advice::findings(host, Some(&new), policy, outcome, reasons);
        findings.notes.extend(estimate::rocm_savings(&new, policy)?);
        Ok(findings)
    };
    let (findings, synced) = work.join(check, || written.output.sync());
    let findings = findings.at(FAILED_CHECK)?;
    synced?;
    let is_required = outcome.required && settings.calls_for_changes();
    Ok(Shrunk { output: Some(*written.output), findings, is_required })
}

fn write(host: &Host, policy: &Policy, start: Start) -> Result<Attempt> {
    if ar::is_archive(host.data) {
        let (bytes, outcome) = static_library::shrink(host, policy)?;
        let Some(bytes) = bytes else { return Ok(Attempt::Done { written: None, outcome }) };
        let output = start()?;
        output.write_at(0, &bytes)?;
        return Ok(Attempt::Done { written: worth_keeping(output, &outcome, host)?, outcome });
    }

    // Each region is a pass of its own over what the last one wrote.
    let mut latest: Option<Written> = None;
    let mut total = Outcome::default();
    for (index, region) in host.regions.iter().enumerate() {
        let Some(runtime) = runtime_with_work(host, region, policy) else { continue };
        if let Some(binary) = &host.binary {
            binary.check_supported()?;
        }
        let pins = pins::find(host, region)?;
        total.add(&Outcome::of_pins(host, region, pins));
        if pins.iter().all(Option::is_some) {
            continue;
        }
        let reopened = latest.as_ref().map(|written| Host::from_map(&written.map)).transpose()?;
        let current = reopened.as_ref().unwrap_or(host);
        let rewrite = Rewrite { host: current, region: &current.regions[index], pins, policy };
        let Some((output, outcome)) = rewrite.to_file(start)? else {
            let section = host.containers[region.containers.start].place().section.to_string();
            let pinned = Outcome::of_pins(host, region, pins).pinned;
            return Ok(Attempt::NoRoom(NoRoom {
                runtime,
                requested: policy.requested(runtime),
                section,
                pinned,
            }));
        };
        total.add(&outcome);
        let next = worth_keeping(output, &outcome, current)?;
        drop(reopened);
        latest = next.or(latest);
    }
    Ok(Attempt::Done { written: latest, outcome: total })
}

fn worth_keeping(output: Output, outcome: &Outcome, old: &Host) -> Result<Option<Written>> {
    let written = Written::new(output)?;
    Ok((outcome.required || written.map.len() < old.data.len()).then_some(written))
}

/// The runtime that reads a region, unless none of its containers would change.
pub fn runtime_with_work(host: &Host, region: &Region, policy: &Policy) -> Option<Runtime> {
    let is_idle = host.containers_of(region).iter().all(|container| container.is_idle(policy));
    if is_idle { None } else { region.family.vendor().runtime() }
}

/// What one of a package's many small binaries shows of the rest.
pub fn sample_member(host: &Host, settings: &Settings) -> Result<Trials> {
    let policy = runtimes::policy(host, &Signs::read(host, &settings.options.work)?, settings);
    Trials::of_member(&host.movable_fatbins(), &policy)
}
