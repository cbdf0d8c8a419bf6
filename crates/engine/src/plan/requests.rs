//! Which changes a flag asks for, as opposed to allowing them. One that cannot be made is an error.

use super::runtimes;
use super::settings::Settings;
use crate::base::error::{Result, fail};
use crate::device::container::Container;
use crate::device::policy::Policy;
use crate::host::signs::Signs;
use crate::host::{Host, pins};
use crate::report::reason::Reason;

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
pub fn reason_to_leave(host: &Host, policy: &Policy, settings: &Settings) -> Result<Option<Reason>> {
    if host.is_signed() && !settings.options.drop_signature {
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
pub fn check_pins(host: &Host, policy: &Policy, settings: &Settings) -> Result<()> {
    let is_pruned =
        |container: &dyn Container| !settings.is_member && policy.selection.prunes(&container.targets());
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

/// Whether a flag asks for a change to the file, as opposed to allowing one.
pub fn is_change_required(host: &Host, settings: &Settings) -> Result<bool> {
    asks_for_change(host, &runtimes::policy(host, &Signs::read(host, &settings.options.work)?, settings))
}
