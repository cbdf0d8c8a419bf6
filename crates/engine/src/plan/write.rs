//! Executes a file's plan.

use super::container::ContainerPlan;
use super::decide::Plan;
use super::description::Description;
use super::region::{Outcome, Rewrite, has_work};
use super::settings::Settings;
use super::static_library;
use crate::base::error::Result;
use crate::base::output::{Finished, Output, Start};
use crate::base::sys::map::Mapped;
use crate::device::container::Container;
use crate::device::decision::Fate;
use crate::device::hip::Wrapping;
use crate::host::Host;
use crate::report::reason::NoRoom;

/// A complete file that is still to be checked.
pub struct Written {
    /// It is dropped first, as Windows removes no file that is mapped.
    pub map: Mapped,
    pub output: Box<Finished>,
}

impl Written {
    pub fn new(output: Output) -> Result<Self> {
        let output = output.finish();
        Ok(Self { map: output.map()?, output: Box::new(output) })
    }
}

/// How one try at writing the new file has ended.
pub enum Attempt {
    /// There is a file only if it is smaller or was called for.
    Done {
        written: Option<Written>,
        outcome: Outcome,
    },
    NoRoom(NoRoom),
}

pub fn write(
    host: &Host,
    file: &Description,
    plan: &Plan,
    settings: &Settings,
    start: Start,
) -> Result<Attempt> {
    let (bytes, outcome) = if plan.is_idle() {
        (None, Outcome::default())
    } else if let Some((container, position)) = host.loose_kernel() {
        kernel(container, position, plan, settings)?
    } else if host.is_static_library() {
        static_library::shrink(host, &plan.by_container(file), settings)?
    } else {
        return regions(host, file, plan, settings, start);
    };
    let mut written = None;
    if let Some(bytes) = bytes {
        let output = start()?;
        output.write_at(0, &bytes)?;
        written = worth_keeping(output, &outcome, host)?;
    }
    Ok(Attempt::Done { written, outcome })
}

/// Each region is a pass of its own over what the last one wrote.
fn regions(
    host: &Host,
    file: &Description,
    plan: &Plan,
    settings: &Settings,
    start: Start,
) -> Result<Attempt> {
    let plans = plan.by_container(file);
    let mut latest: Option<Written> = None;
    let mut total = Outcome::default();
    for (index, region) in host.regions.iter().enumerate() {
        let plans = &plans[region.containers.clone()];
        if !region.family.can_shrink() || !has_work(plans) {
            continue;
        }
        let reopened = latest.as_ref().map(|written| Host::from_map(&written.map)).transpose()?;
        let current = reopened.as_ref().unwrap_or(host);
        let rewrite = Rewrite { host: current, region: &current.regions[index], plans, settings };
        let Some((output, outcome)) = rewrite.to_file(start)? else {
            let runtime =
                region.family.runtime().expect("only a linked file lacks room, and a runtime reads that");
            return Ok(Attempt::NoRoom(NoRoom {
                runtime,
                requested: plan.runtimes.requested(runtime),
                section: host.containers[region.containers.start].place().section.to_string(),
                pinned: file.pinned(|container| region.containers.contains(&container)),
            }));
        };
        total.add(&outcome);
        let next = worth_keeping(output, &outcome, current)?;
        drop(reopened);
        latest = next.or(latest);
    }
    if host.containers.iter().zip(&plans).any(|(container, plan)| is_cleared(container, plan)) {
        let reopened = latest.as_ref().map(|written| Host::from_map(&written.map)).transpose()?;
        let current = reopened.as_ref().unwrap_or(host);
        total.required = true;
        let next = worth_keeping(clear_data(current, &plans, settings, start)?, &total, current)?;
        drop(reopened);
        latest = next;
    }
    Ok(Attempt::Done { written: latest, outcome: total })
}

fn is_cleared(container: &Container, plan: &ContainerPlan) -> bool {
    container.place().is_embedded() && !plan.is_copied()
}

/// Copies the file, and overwrites the containers in its data sections that lose an image.
fn clear_data(host: &Host, plans: &[&ContainerPlan], settings: &Settings, start: Start) -> Result<Output> {
    let work = &settings.options.work;
    let output = start()?;
    host.copy(0..host.data.len(), &output, 0, work)?;
    for (container, plan) in host.containers.iter().zip(plans).filter(|(own, plan)| is_cleared(own, plan)) {
        work.progress.check()?;
        if let Some(bytes) = container.cleared(|position| plan.fate(position) != Fate::Dropped) {
            output.write_at(container.place().offset as u64, &bytes)?;
        }
        host.release(container.stored());
    }
    Ok(output)
}

/// The new content of a file that is one kernel, which is at `position` in its `container`.
fn kernel(
    container: &Container,
    position: usize,
    plan: &Plan,
    settings: &Settings,
) -> Result<(Option<Vec<u8>>, Outcome)> {
    let options = &settings.options;
    let plain = container.read(true, &options.work)?;
    let stripped = if options.strip_debug { container.without_debug(plain.get(position)) } else { None };
    let code = stripped.as_deref().unwrap_or(plain.get(position));
    let mut wrapped = None;
    if let Some(version) = plan.wrap
        && let Some(target) = &container.images()[position].target
        && let Some(wrapping) = Wrapping::new(code, target)
    {
        wrapped = wrapping.compress(version, options.level, &options.work)?;
    }
    let required = stripped.is_some() || wrapped.is_some() != matches!(container, Container::Bundle(_));
    Ok((Some(wrapped.unwrap_or_else(|| code.into())), Outcome { required, missed_saving: 0 }))
}

fn worth_keeping(output: Output, outcome: &Outcome, old: &Host) -> Result<Option<Written>> {
    let written = Written::new(output)?;
    Ok((outcome.required || written.map.len() < old.data.len()).then_some(written))
}
