//! The last pass over a library or a program, which removes the host's symbols and debug sections.

use super::region::apply;
use super::write::Written;
use crate::base::error::{Error, Result};
use crate::base::output::Start;
use crate::base::work::Work;
use crate::host::Host;

/// A file without its symbols.
pub struct Stripped {
    pub written: Written,
    pub saving: u64,
}

/// Strips the `latest` version of `host`, if there is one, or else `host` itself. It is `None` if that gains nothing.
pub fn write(host: &Host, latest: Option<&Written>, start: Start, work: &Work) -> Result<Option<Stripped>> {
    let reopened = latest.map(|written| Host::from_map(&written.map)).transpose()?;
    let current = reopened.as_ref().unwrap_or(host);
    let Some(plan) = current.plan_strip()? else { return Ok(None) };
    let output = start()?;
    apply(current, &plan.edits, &output, work)?;
    output.set_len(plan.len)?;
    Ok(Some(Stripped { written: Written::new(output)?, saving: current.data.len() as u64 - plan.len }))
}

/// Whether there is anything to strip, or else why that cannot be done. `fault` is why the file cannot be rewritten.
pub fn has_work(host: &Host, fault: Option<&Error>) -> Result<bool> {
    match (host.plan_strip()?, fault) {
        (Some(_), Some(fault)) => Err(fault.clone()),
        (plan, _) => Ok(plan.is_some()),
    }
}
