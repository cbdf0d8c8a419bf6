//! Shrinks the members of a static library.

use super::container::ContainerPlan;
use super::region::{Outcome, Rewrite, has_work};
use super::settings::Settings;
use crate::base::error::{Context, Result};
use crate::host::Host;
use kernpress_binary::ar;
use std::borrow::Cow;

/// The new library, or `None` if no member has changed. `plans` has one for each of its containers.
pub fn shrink(
    host: &Host,
    plans: &[&ContainerPlan],
    settings: &Settings,
) -> Result<(Option<Vec<u8>>, Outcome)> {
    let mut total = Outcome::default();
    let members = ar::members(host.data)?;
    let weights = Vec::from_iter(members.iter().map(|member| member.content.len()));
    let mut contents = Vec::new();
    settings.options.work.in_order(
        &weights,
        |index| shrink_member(host, members[index], plans, settings),
        |_, (content, outcome)| {
            contents.push(content);
            total.add(&outcome);
            Ok(())
        },
    )?;
    if contents.iter().all(|content| matches!(content, Cow::Borrowed(_))) {
        return Ok((None, total));
    }
    let library = ar::with_contents(host.data, &Vec::from_iter(contents.iter().map(|content| &**content)))?;
    Ok((Some(library), total))
}

/// The member's content, which is borrowed if it has not changed.
fn shrink_member<'a>(
    library: &Host,
    member: ar::Member<'a>,
    plans: &[&ContainerPlan],
    settings: &Settings,
) -> Result<(Cow<'a, [u8]>, Outcome)> {
    let ar::Member { name, content: original } = member;
    let mut content = Cow::Borrowed(original);
    let mut total = Outcome::default();
    let Some(member) = library.member(name, original)? else { return Ok((content, total)) };
    let start = library.range_of(original).start;
    let first =
        library.containers.partition_point(|container| library.range_of(container.stored()).start < start);
    for (index, region) in member.regions.iter().enumerate() {
        let plans = &plans[first..][region.containers.clone()];
        if !region.family.can_shrink() || !has_work(plans) {
            continue;
        }
        let current = Host::from_bytes(&content)?;
        let rewrite = Rewrite { host: &current, region: &current.regions[index], plans, settings };
        let (bytes, outcome) = rewrite.in_memory().at(name.escape_ascii())?;
        drop(current);
        total.add(&outcome);
        if outcome.required || bytes.len() < content.len() {
            content = bytes.into();
        }
    }
    library.release(original);
    Ok((content, total))
}
