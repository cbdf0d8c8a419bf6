//! Makes a file's plan from its description and the settings. Nothing is read, compressed or written here.

use super::accept::{give_up, keeps_signature};
use super::container::ContainerPlan;
use super::description::{Description, Group, LooseKernel};
use super::runtimes::Runtimes;
use super::settings::Settings;
use crate::base::error::{Result, fail};
use crate::device::cuda::{self, Form};
use crate::device::decision::{Decision, Fate};
use crate::device::image::{Packing, Storage};
use crate::device::place::{Family, Mobility};
use crate::device::runtime::Runtime;
use crate::device::sycl;
use crate::report::reason::{NoRoom, Pinned, Reason};
use kernpress_format::ccob::Version;
use std::collections::BTreeSet;

/// How much of a file is stored again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Extent {
    #[default]
    All,
    /// CUDA images that stay keep their entries. They can grow in a zip file as they shrink outside it.
    Required,
}

/// What a sample of the file, or an earlier plan for it, has ruled out.
#[derive(Debug, Default)]
pub struct Limits {
    pub extent: Extent,
    pub not_worth_trying: BTreeSet<cuda::Class>,
    /// The sections that had no room for their containers' new form.
    pub no_room: Vec<NoRoom>,
}

/// What is to become of one file.
#[derive(Debug)]
pub struct Plan {
    /// One for each group of the file's description.
    pub groups: Vec<ContainerPlan>,
    /// The header version of the bundle that a loose kernel is to be in.
    pub wrap: Option<Version>,
    /// Why some or all of the code is left as it is.
    pub reasons: Vec<Reason>,
    /// Whether a flag asks for a change, as opposed to allowing one.
    pub is_required: bool,
    pub runtimes: Runtimes,
}

impl Plan {
    /// Whether the file is left as it is without reading its code.
    pub fn is_idle(&self) -> bool {
        self.groups.iter().all(|group| group.decision.is_idle)
    }

    /// Whether the file takes another form for the sake of its reader, whatever that saves.
    pub fn changes_who_reads_it(&self) -> bool {
        self.groups.iter().any(|group| group.decision.needs_older_form)
    }

    /// The plan of each of the file's containers.
    pub fn by_container(&self, file: &Description) -> Vec<&ContainerPlan> {
        file.group_of.iter().map(|&group| &self.groups[group]).collect()
    }

    fn leave(&mut self, reason: Reason) {
        for group in &mut self.groups {
            group.decision = Decision::leave(group.decision.fates.len());
        }
        self.wrap = None;
        self.reasons = vec![reason];
    }
}

/// The plan, or the refusal if a flag asks for a change that cannot be made.
pub fn decide(file: &Description, settings: &Settings, limits: &Limits) -> Result<Plan> {
    let mut plan = draft(file, settings, limits);
    if let (Some(_), [reason]) = (file.loose_kernel, &plan.reasons[..])
        && settings.options.wrap_code_objects
        && !settings.is_member
    {
        fail!(Request, "{reason}");
    }
    if !plan.is_idle() {
        if keeps_signature(file.is_signed, &settings.options) {
            give_up(&Reason::Signed, plan.is_required)?;
            plan.leave(Reason::Signed);
        } else if file.has_appended_bytes && !plan.is_required {
            plan.leave(Reason::AppendedBytes);
        } else if let Some(fault) = &file.fault {
            return Err(fault.clone());
        } else {
            apply_pins(&mut plan, file, settings)?;
        }
    }
    let obstacles = BTreeSet::from_iter(plan.groups.iter().filter_map(|group| group.obstacle.clone()));
    plan.reasons.extend(obstacles);
    let is_offload_binary =
        |group: &Group| matches!(group.family, Family::OffloadBinary | Family::UnlinkedOffloadBinary);
    let mut groups = file.groups.iter().zip(&plan.groups);
    if !settings.expands && groups.any(|(group, own)| is_offload_binary(group) && own.is_copied()) {
        plan.reasons.push(Reason::OffloadBinary);
    }
    plan.reasons.extend(in_data_sections(file, settings));
    Ok(plan)
}

/// What there is to say of the code in a file's data sections.
fn in_data_sections(file: &Description, settings: &Settings) -> Option<Reason> {
    let mut bytes = file.embedded_bytes;
    if settings.selection.names_gpus() && !settings.expands && file.clearable_bytes > 0 {
        if !settings.options.trim {
            return Some(Reason::InDataSections { bytes, can_be_trimmed: true });
        }
        bytes -= file.clearable_bytes;
    }
    (bytes > 0).then_some(Reason::InDataSections { bytes, can_be_trimmed: false })
}

/// The plan as it would be if no signature, appended data or pin stood in its way.
pub fn draft(file: &Description, settings: &Settings, limits: &Limits) -> Plan {
    let (keeping_form, reasons) = runtimes_keeping_form(file, settings, limits);
    let runtimes = Runtimes::new(&file.detected, &settings.options, &keeping_form);
    let is_stripped = settings.options.strip_debug && file.has_debug_info;
    let mut plan = Plan { groups: Vec::new(), wrap: None, reasons, is_required: is_stripped, runtimes };
    if let Some(kernel) = file.loose_kernel {
        plan_kernel(&mut plan, file, kernel, settings);
        return plan;
    }
    for group in &file.groups {
        let own = ContainerPlan::new(&group.outline, settings.request(), &runtimes, &limits.not_worth_trying);
        plan.is_required |= own.decision.prunes() || own.decision.needs_older_form || own.is_trimmed();
        plan.groups.push(own);
    }
    plan
}

/// The runtimes whose containers change only if they are pruned or stripped, and the reasons that the user is told.
fn runtimes_keeping_form(
    file: &Description,
    settings: &Settings,
    limits: &Limits,
) -> (Vec<Runtime>, Vec<Reason>) {
    let options = &settings.options;
    let (mut runtimes, mut reasons) = (Vec::new(), Vec::new());
    // Other code opens a bare container in a package by name, and only a flag says which runtime reads it.
    if settings.is_member && file.is_bare && !settings.expands {
        if options.rocm.is_none() {
            runtimes.push(Runtime::Rocm);
        }
        if options.cuda.is_none() && file.groups_of(Runtime::Cuda).next().is_some() {
            runtimes.push(Runtime::Cuda);
            reasons.push(Reason::LooseFatbin);
        }
    }
    if limits.extent == Extent::Required {
        runtimes.push(Runtime::Cuda);
    }
    if settings.is_member {
        let Runtimes { cuda, sycl, .. } = Runtimes::new(&file.detected, options, &[]);
        let beyond =
            [(Runtime::Sycl, sycl_beyond_flag(file, &sycl)), (Runtime::Cuda, cuda_beyond_flag(file, &cuda))];
        for (runtime, reason) in beyond {
            if let Some(reason) = reason {
                runtimes.push(runtime);
                reasons.push(reason);
            }
        }
    }
    for no_room in &limits.no_room {
        runtimes.push(no_room.runtime);
        reasons.push(Reason::NoRoom(no_room.clone()));
    }
    (runtimes, reasons)
}

/// Why `--cuda` cannot be met, if the toolkit that built the file needs more in any form.
fn cuda_beyond_flag(file: &Description, driver: &cuda::Driver) -> Option<Reason> {
    let requested = driver.requested?;
    let toolkit = driver.toolkit.filter(|&toolkit| toolkit > requested)?;
    let fatbins = file.groups_of(Runtime::Cuda);
    let by_form = fatbins.filter_map(|group| cuda::needs_beyond(&group.outline.images, requested)).max();
    // Such a file may as well have any form that the flag allows. An older one would only make it larger.
    let is_before_zstd = Some(requested) < Form::Zstd.needs();
    let needed = by_form.max(is_before_zstd.then_some(toolkit))?;
    Some(Reason::AlreadyNeeds { runtime: Runtime::Cuda, needed, requested })
}

/// Why decompressing a file's SYCL images would not meet `--sycl`, if it would not.
fn sycl_beyond_flag(file: &Description, readers: &sycl::Readers) -> Option<Reason> {
    let requested = readers.requested?;
    let needed = readers.built_for().filter(|&built| built >= sycl::COMPRESSION)?;
    let is_compressed = file.groups_of(Runtime::Sycl).any(|group| group.outline.is_compressed());
    let would_decompress = readers.rules_out_compression() && is_compressed;
    would_decompress.then_some(Reason::AlreadyNeeds { runtime: Runtime::Sycl, needed, requested })
}

/// Other code opens a loose kernel by name and may expect its very bytes, so only a flag changes it.
fn plan_kernel(plan: &mut Plan, file: &Description, kernel: LooseKernel, settings: &Settings) {
    let rocm = plan.runtimes.rocm;
    let wraps = settings.options.wrap_code_objects;
    let mut decision = Decision::leave(file.groups[0].outline.images.len());
    if kernel.is_wrapped && rocm.keeps_form && !wraps && !plan.is_required {
        plan.reasons.push(Reason::OpenedByName);
        plan.groups.push(ContainerPlan::of_kernel(decision));
        return;
    }
    let mut storage = Storage::PLAIN;
    if kernel.is_code_object && !settings.expands && (wraps || kernel.is_wrapped) {
        let readers = if kernel.version.is_some() { rocm } else { rocm.for_wrapping() };
        match kernel.shape.map(|shape| (shape, readers.version_for(kernel.version, shape))) {
            Some((shape, Ok(version))) => {
                plan.wrap = Some(version);
                storage = Storage { packing: Packing::Bundle, minimum: shape.needs(version) };
            }
            Some((_, Err(obstacle))) => plan.reasons.push(Reason::Hip(obstacle)),
            None => plan.reasons.push(Reason::NotWrappable),
        }
    }
    plan.is_required |= plan.wrap.is_some() != kernel.is_wrapped;
    if plan.wrap.is_some() || kernel.is_wrapped {
        decision.fates[kernel.position] = Fate::Rewritten(storage);
    }
    decision.is_idle = !plan.is_required && plan.wrap.is_none();
    plan.groups.push(ContainerPlan::of_kernel(decision));
}

/// Takes the pinned containers out of the plan. Fails if one is in too new a form, or if pruning can reach nothing in
/// a file that the user has named. Other code that stays unpruned only takes room.
fn apply_pins(plan: &mut Plan, file: &Description, settings: &Settings) -> Result<()> {
    for (own, group) in plan.groups.iter_mut().zip(&file.groups) {
        own.is_pinned = group.is_pinned();
    }
    let pinned = |wanted: fn(&Decision) -> bool| {
        file.pinned(|container| wanted(&plan.groups[file.group_of[container]].decision))
    };
    if let Some(Pinned { first, pin, .. }) = pinned(|decision| decision.needs_older_form) {
        fail!(Request, "{first} cannot be stored in the form that was asked for: {pin}");
    }
    if !settings.is_member
        && file.groups.iter().all(|group| group.mobility != Mobility::Free)
        && let Some(Pinned { first, pin, .. }) = pinned(Decision::prunes)
    {
        fail!(Request, "{first} cannot be pruned: {pin}");
    }
    let left = pinned(|decision| !decision.is_idle);
    plan.reasons.extend(left.map(Reason::Pinned));
    Ok(())
}
