//! Shrinks one file: write, check, and leave the rename to the caller.

use super::region::{self, Outcome};
use super::{ShrinkOptions, ShrinkReport, advice};
use crate::compare::compare;
use crate::container::Need;
use crate::error::Context;
use crate::host::Host;
use crate::objects::archive;
use crate::output::Output;
use crate::policy::Policy;
use crate::sys::map::Mapped;
use crate::{Gpu, Result};
use std::borrow::Cow;

/// Returns the checked result, or `None` if there is nothing to gain. The report has no paths yet.
pub fn shrink(
    host: &Host,
    options: &ShrinkOptions,
    start: &dyn Fn() -> Result<Output>,
) -> Result<(Option<Output>, ShrinkReport)> {
    let (work, policy) = (&options.work, Policy::new(host, options)?);
    work.progress.start(host.weights().iter().sum());
    let (mut result, mut total) = (None::<(Output, Mapped)>, Outcome::default());
    let mut accept = |output: Output, outcome: Outcome, before: usize| {
        total.add(outcome);
        let map = Mapped::new(output.file())?;
        Ok::<_, crate::Error>((outcome.required || map.len() < before).then_some((output, map)))
    };
    if archive::is_archive(host.data) && !host.containers.is_empty() {
        let (output, (bytes, outcome)) = (start()?, static_library(host, &policy)?);
        output.write_at(0, &bytes)?;
        result = accept(output, outcome, host.data.len())?;
    }
    // Each region is a pass of its own over what the last one wrote.
    for index in (0..host.regions.len()).filter(|&index| has_work(host, index, &policy)) {
        let reopened = result.as_ref().map(|(_, map)| Host::from_map(map)).transpose()?;
        let (current, output) = (reopened.as_ref().unwrap_or(host), start()?);
        let outcome = region::to_file(current, &current.regions[index], &policy, &output)?;
        let next = accept(output, outcome, current.data.len())?;
        drop(reopened);
        result = next.or(result);
    }

    let Some((output, map)) = result else {
        return Ok((None, advice::report(host, None, &policy, total.missed_saving)));
    };
    let check = || {
        let new = Host::from_map(&map)?;
        compare(&new, host, None, &options.keep, work)?;
        Ok::<_, crate::Error>(advice::report(host, Some(&new), &policy, total.missed_saving))
    };
    let (report, synced) = work.join(check, || output.sync());
    let report = report.at("the result failed its check and was discarded")?;
    synced.map(|()| (Some(output), report))
}

/// Whether a region may change. It is worth knowing that gigabytes of plain bundles will not.
fn has_work(host: &Host, index: usize, policy: &Policy) -> bool {
    let (region, options) = (&host.regions[index], policy.options);
    let idle = policy.rocm.bars_compression().is_some()
        && !options.strip_debug
        && host.containers[region.containers.clone()].iter().all(|container| {
            container.need() == Some(Need::PlainBundle)
                && container.targets().iter().all(|target| Gpu::keeps(&options.keep, Some(target)))
        });
    region.family.can_shrink() && !idle
}

fn static_library(host: &Host, policy: &Policy) -> Result<(Vec<u8>, Outcome)> {
    let members = archive::members(host.data)?;
    let shrink_member = |index: usize| {
        let (name, original) = members[index];
        let (mut content, mut total) = (Cow::Borrowed(original), Outcome::default());
        let regions = host.member(name, original)?.map_or(0, |member| member.regions.len());
        for index in 0..regions {
            let member = Host::from_bytes(&content)?;
            if member.regions[index].family.can_shrink() {
                let (bytes, outcome) =
                    region::in_memory(&member, &member.regions[index], policy).at(name.escape_ascii())?;
                drop(member);
                total.add(outcome);
                if outcome.required || bytes.len() < content.len() {
                    content = bytes.into();
                }
            }
        }
        host.release(original);
        Ok((content, total))
    };
    let (mut shrunk, mut total) = (Vec::new(), Outcome::default());
    let weights: Vec<_> = members.iter().map(|(_, content)| content.len()).collect();
    policy.options.work.in_order(&weights, shrink_member, |index, (content, outcome)| {
        shrunk.push((members[index].0, content));
        total.add(outcome);
        Ok(())
    })?;
    if shrunk.iter().all(|(_, content)| matches!(content, Cow::Borrowed(_))) {
        return Ok((host.data.into(), total));
    }
    Ok((archive::write_indexed(&shrunk, archive::index(host.data)?)?, total))
}
