//! Shrinks the members of a static library.

use super::file::runtime_with_work;
use super::region::{Outcome, Rewrite};
use crate::base::error::{Context, Result};
use crate::device::policy::Policy;
use crate::host::{Host, pins};
use kernpress_binary::ar;
use std::borrow::Cow;

/// The new library, or `None` if no member has changed.
pub fn shrink(host: &Host, policy: &Policy) -> Result<(Option<Vec<u8>>, Outcome)> {
    let mut total = Outcome::default();
    if host.containers.is_empty() {
        return Ok((None, total));
    }
    let members = ar::members(host.data)?;
    let weights = Vec::from_iter(members.iter().map(|member| member.content.len()));
    let mut contents = Vec::new();
    policy.work.in_order(
        &weights,
        |index| shrink_member(host, members[index], policy),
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
    policy: &Policy,
) -> Result<(Cow<'a, [u8]>, Outcome)> {
    let ar::Member { name, content: original } = member;
    let mut content = Cow::Borrowed(original);
    let mut total = Outcome::default();
    let Some(member) = library.member(name, original)? else { return Ok((content, total)) };
    for (index, region) in member.regions.iter().enumerate() {
        if runtime_with_work(&member, region, policy).is_none() {
            continue;
        }
        let pins = pins::find(&member, region).at(name.escape_ascii())?;
        total.add(&Outcome::of_pins(&member, region, pins));
        if pins.iter().all(Option::is_some) {
            continue;
        }
        let current = Host::from_bytes(&content)?;
        let rewrite = Rewrite { host: &current, region: &current.regions[index], pins, policy };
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
