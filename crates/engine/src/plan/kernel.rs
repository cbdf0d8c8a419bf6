//! Shrinks a file that is one kernel. Other code opens it by name and may expect its very bytes, so only a flag
//! changes it.

use super::advice;
use super::file::{Shrunk, Written, checked};
use super::region::Outcome;
use super::settings::Settings;
use crate::base::error::{Result, fail};
use crate::base::output::Start;
use crate::device::container::Container;
use crate::device::hip::Wrapping;
use crate::device::kernel;
use crate::device::policy::Policy;
use crate::host::Host;
use crate::report::notes::Note;
use crate::report::prospects::Prospects;
use crate::report::reason::Reason;
use kernpress_binary::elf::raw::EM_AMDGPU;
use kernpress_format::target::Target;
use std::borrow::Cow;

/// The file's one container, and the position of the kernel in that.
pub type Loose<'a> = (&'a dyn Container, usize);

pub fn shrink(
    host: &Host,
    (container, position): Loose,
    policy: &Policy,
    settings: &Settings,
    start: Start,
) -> Result<Shrunk> {
    let options = &settings.options;
    let target = container.images().swap_remove(position).target;
    let bundle = container.as_bundle();
    let decoded = bundle.map(|_| container.read(true, &options.work)).transpose()?;
    let old_code = decoded.as_ref().map_or(host.data, |plain| plain.get(position));
    let stripped = if options.strip_debug { container.without_debug(old_code) } else { None };
    let code = stripped.as_deref().unwrap_or(old_code);

    let mut reasons = Vec::new();
    let mut new = Cow::Borrowed(code);
    let is_for_amd = kernel::machine(code) == Some(EM_AMDGPU);
    if bundle.is_some() && policy.rocm.frozen && !options.wrap_code_objects && stripped.is_none() {
        return Ok(Shrunk::left(advice::findings(
            host,
            None,
            policy,
            &Outcome::default(),
            vec![Reason::OpenedByName],
        )));
    }
    if is_for_amd && !settings.expands && (options.wrap_code_objects || bundle.is_some()) {
        match wrap(code, target.as_ref(), container, policy)? {
            Ok(wrapped) => new = wrapped.into(),
            Err(reason) if options.wrap_code_objects && !settings.is_member => fail!(Request, "{reason}"),
            Err(reason) => reasons.push(reason),
        }
    }
    let is_wrapped = matches!(new, Cow::Owned(_));
    let is_required = stripped.is_some() || is_wrapped != bundle.is_some();

    let mut notes = Vec::new();
    if options.delete_files && target.as_ref().is_some_and(|target| settings.selection.drops(target)) {
        notes.push(Note::StillNeeded);
    }
    let mut shrunk = if is_required || new.len() < host.data.len() {
        if is_wrapped && bundle.is_none() {
            notes.extend([Note::Wrapped, Note::NeedsTemporaryDirectory]);
        } else if stripped.is_some() {
            notes.push(Note::LooseFileChanged);
        }
        let output = start()?;
        output.write_at(0, &new)?;
        let outcome = Outcome { required: is_required, ..Outcome::default() };
        Shrunk { is_required, ..checked(host, Written::new(output)?, policy, &outcome, reasons, settings)? }
    } else {
        // No other note says why the flag has passed over this file.
        notes.extend(reasons.iter().filter(|reason| !reason.is_notable()).cloned().map(Note::Left));
        if reasons.is_empty() && bundle.is_none() && !settings.expands {
            reasons.push(Reason::OpenedByName);
        }
        Shrunk::left(advice::findings(host, None, policy, &Outcome::default(), reasons))
    };
    if settings.gives_prospects() && bundle.is_none() {
        shrunk.findings.prospects = Prospects::of_kernel(container, target, &options.work)?;
    }
    shrunk.findings.notes.extend(notes);
    options.work.progress.advance(container.plain_len());
    Ok(shrunk)
}

/// `code` in a compressed bundle, or why it must be bare. `old` is the container that it is in now.
fn wrap(
    code: &[u8],
    target: Option<&Target>,
    old: &dyn Container,
    policy: &Policy,
) -> Result<std::result::Result<Vec<u8>, Reason>> {
    let Some(wrapping) = target.and_then(|target| Wrapping::new(code, target)) else {
        return Ok(Err(Reason::NotWrappable));
    };
    let present = old.as_bundle().and_then(|old| old.version());
    let readers = if present.is_some() { policy.rocm } else { policy.rocm.for_wrapping() };
    let version = match readers.version_for(present, wrapping.shape()) {
        Ok(version) => version,
        Err(obstacle) => return Ok(Err(Reason::Hip(obstacle))),
    };
    Ok(wrapping.compress(version, policy.level, policy.work)?.ok_or(Reason::NotWrappable))
}
