//! Shrinks one file: decide, write, check, and leave the rename to the caller.

use super::check::check;
use super::decide::{Extent, Limits, Plan, decide, draft};
use super::description::Description;
use super::findings::{Run, findings};
use super::settings::Settings;
use super::strip;
use super::trials::{Candidates, Trials};
use super::write::{Attempt, write};
use crate::base::error::{Result, fail};
use crate::base::output::{Finished, Start};
use crate::host::{Host, small_gain};
use crate::report::findings::Findings;
use crate::report::reason::Reason;

/// What has become of a file. The findings have no path yet.
pub struct Shrunk {
    /// The checked result. There is none if there is nothing to gain.
    pub output: Option<Finished>,
    pub findings: Findings,
    /// Whether a flag has called for the result, whatever it saves.
    pub is_required: bool,
}

/// `trials` has the samples that have been taken of this file, and gets the new ones.
pub fn shrink(
    host: &Host,
    extent: Extent,
    settings: &Settings,
    trials: &mut Trials,
    start: Start,
) -> Result<Shrunk> {
    let work = &settings.options.work;
    let mut file = Description::read(host, work)?;
    if settings.options.strip_debug && file.needs_debug_info() {
        file.find_debug_info(host, work)?;
    }
    if settings.options.trim {
        file.find_trims(host, &settings.selection, work)?;
    }
    // The sample and the search for pins take time, so each is done only if the plan so far leaves something to do.
    let mut limits = Limits { extent, ..Limits::default() };
    let mut plan = decide(&file, settings, &limits)?;
    let may_strip = settings.options.strip && host.strip_saving() > 0;
    if !plan.is_idle() || may_strip {
        limits.not_worth_trying =
            candidates(host, &file, &plan, settings).not_worth_trying(trials, &settings.trials, work)?;
        if may_strip || !decide(&file, settings, &limits)?.is_idle() {
            file.find_pins(host);
        }
        plan = decide(&file, settings, &limits)?;
    }

    // A vendor whose new form has no room keeps its old one, and the rest is planned again.
    let (mut written, outcome) = loop {
        work.progress.start(host.weights().iter().sum());
        let no_room = match write(host, &file, &plan, settings, start)? {
            Attempt::Done { written, outcome } => break (written, outcome),
            Attempt::NoRoom(no_room) => no_room,
        };
        let is_repeat = limits.no_room.iter().any(|earlier| earlier.runtime == no_room.runtime);
        if settings.may_grow(no_room.runtime) || is_repeat {
            fail!(Request, "{no_room}");
        }
        limits.no_room.push(no_room);
        plan = decide(&file, settings, &limits)?;
    };

    let mut stripped = 0;
    if settings.options.strip {
        match strip::has_work(host, file.fault.as_ref()) {
            Ok(false) => {}
            Ok(true) => {
                if let Some(new) = strip::write(host, written.as_ref(), start, work)? {
                    (written, stripped) = (Some(new.written), new.saving);
                }
            }
            Err(cause) => plan.reasons.push(Reason::NotStripped(cause.to_string())),
        }
    }
    if let Some(new) = &written
        && !settings.expands
        && !plan.changes_who_reads_it()
        && small_gain::is_too_small(host, new.map.len(), settings.asked(), work)?
    {
        (written, stripped) = (None, 0);
        plan.reasons.push(Reason::GainsTooLittle);
    }

    let run =
        Run { old: host, file: &file, plan: &plan, settings, missed_saving: outcome.missed_saving, stripped };
    let Some(written) = written else {
        return Ok(Shrunk { output: None, findings: findings(run, None)?, is_required: false });
    };
    let (output, findings) = check(host, written, settings, |new| findings(run, Some(new)))?;
    let is_required =
        stripped > 0 || (outcome.required && (plan.is_required || settings.calls_for_changes()));
    Ok(Shrunk { output: Some(output), findings, is_required })
}

/// Whether a flag asks for a change to the file, as opposed to allowing one.
pub fn is_change_required(host: &Host, settings: &Settings) -> Result<bool> {
    let work = &settings.options.work;
    let mut file = Description::read(host, work)?;
    if settings.options.strip_debug {
        file.find_debug_info(host, work)?;
    }
    if settings.options.trim {
        file.find_trims(host, &settings.selection, work)?;
    }
    let is_stripped = settings.options.strip && host.strip_saving() > 0;
    Ok(is_stripped || draft(&file, settings, &Limits::default()).is_required)
}

/// What one of a package's many small binaries shows of the rest.
pub fn sample_member(host: &Host, settings: &Settings) -> Result<Trials> {
    let work = &settings.options.work;
    let file = Description::read(host, work)?;
    candidates(host, &file, &draft(&file, settings, &Limits::default()), settings).try_one_of_each(work)
}

fn candidates<'a>(host: &'a Host, file: &Description, plan: &Plan, settings: &Settings) -> Candidates<'a> {
    Candidates::new(host, &plan.by_container(file), settings.options.level, settings.is_deflated)
}
