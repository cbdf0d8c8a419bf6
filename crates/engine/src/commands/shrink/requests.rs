//! Which changes a flag asks for, as opposed to allowing them. One that cannot be made is an error.

use super::job::Job;
use super::reason::Reason;
use super::runtimes;
use crate::base::error::{Result, fail};
use crate::binary::coff::Coff;
use crate::device::container::Container;
use crate::device::policy::Policy;
use crate::host::file_kind::{Unread, recipe};
use crate::host::signs::Signs;
use crate::host::{Host, pins};
use crate::package::Node;

/// Whether a flag prunes the file, strips it, or asks for a form that more runtimes read.
fn asks_for_change(host: &Host, policy: &Policy) -> Result<bool> {
    let must_change = |container: &dyn Container| {
        container.needs_older_form(policy) || policy.selection.prunes(&container.targets())
    };
    if host.shrinkable().any(must_change) {
        return Ok(true);
    }
    for container in host.shrinkable().filter(|_| policy.strip_debug) {
        let plain = container.read(false, policy.work)?;
        if (0..container.images().len()).any(|image| container.without_debug(plain.get(image)).is_some()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Why a file that could be made smaller must keep its bytes, if it must.
pub fn reason_to_leave(host: &Host, policy: &Policy, job: &Job) -> Result<Option<Reason>> {
    if host.coff().is_some_and(Coff::is_signed) && !job.options.drop_signature {
        if asks_for_change(host, policy)? {
            fail!(Request, "{}", Reason::Signed);
        }
        return Ok(Some(Reason::Signed));
    }
    if host.appended_len > 0 && !asks_for_change(host, policy)? {
        return Ok(Some(Reason::AppendedBytes));
    }
    Ok(None)
}

/// Fails if a container that cannot change is in too new a form, or if pruning can reach nothing in a file that the
/// user has named. Other code that stays unpruned only takes room.
pub fn check_pins(host: &Host, policy: &Policy, job: &Job) -> Result<()> {
    let is_pruned =
        |container: &dyn Container| !job.is_member() && policy.selection.prunes(&container.targets());
    if !host.shrinkable().any(|container| container.needs_older_form(policy) || is_pruned(container)) {
        return Ok(());
    }
    let pins = pins::of_all(host)?;
    let is_all_pinned = pins.iter().flatten().count() == host.shrinkable().count();
    for (container, pin) in host.containers.iter().zip(&pins) {
        let Some(pin) = pin else { continue };
        let place = container.place();
        if container.needs_older_form(policy) {
            fail!(Request, "{place} cannot be stored in the form that was asked for: {pin}");
        }
        if is_all_pinned && is_pruned(&**container) {
            fail!(Request, "{place} cannot be pruned: {pin}");
        }
    }
    Ok(())
}

/// Fails if a flag asks for a change in a package whose manifest cannot be updated.
pub fn check_read_only(package: &Node, job: &Job) -> Result<()> {
    if !job.calls_for_changes() {
        return Ok(());
    }
    let work = &job.options.work;
    let mut is_asked = false;
    package.for_each_sound(work, &mut |leaf| {
        if !job.excludes(leaf.name) {
            let job = job.for_path(leaf.name);
            is_asked |= asks_for_change(
                leaf.host,
                &runtimes::policy(leaf.host, &Signs::read(leaf.host, work)?, &job),
            )?;
        }
        Ok(())
    })?;
    if is_asked {
        let what = Unread::UnderOtherManifest.describe();
        fail!(
            Request,
            "a flag asks for a change to {what}, whose manifest cannot be updated{}",
            recipe(what)
        );
    }
    Ok(())
}
