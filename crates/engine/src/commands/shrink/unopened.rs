//! Refuses a change that has nothing to work on, because any device code is in what was not opened.

use crate::base::error::{Error, ErrorKind, Result, fail};
use crate::base::glob::Glob;
use crate::device::file_name;
use crate::device::selection::Ptx;
use crate::host::file_kind::Unread;
use crate::host::skipped::Skipped;
use crate::package::bitcode;
use crate::package::open::Node;
use crate::package::scan::Event;
use crate::package::walk::Walk;
use crate::plan::options::ShrinkOptions;
use crate::report::findings::Findings;

/// A flag or command that asks for a change.
pub struct Demand<'a> {
    name: &'static str,
    options: &'a ShrinkOptions,
}

impl<'a> Demand<'a> {
    /// A runtime's version alone only allows a change, as far as can be told without the code.
    pub fn of(options: &'a ShrinkOptions, expands: bool) -> Option<Self> {
        let all = [
            ("expand", expands),
            ("--for", !options.for_gpus.is_empty()),
            ("--keep", !options.keep.is_empty()),
            ("--drop", !options.drop.is_empty()),
            ("--ptx", options.ptx != Ptx::All),
            ("--strip", options.strip),
            ("--strip-debug", options.strip_debug),
            ("--trim", options.trim),
        ];
        all.into_iter().find(|&(_, is_given)| is_given).map(|(name, _)| Self { name, options })
    }

    /// Checks what a shrink has found, before its result takes its name.
    pub fn check(&self, findings: &Findings) -> Result<()> {
        if has_work(findings) { Ok(()) } else { self.refuse(skipped(findings)) }
    }

    /// Checks a directory before its copy is begun. It is read only up to the first device code.
    pub fn check_ahead(&self, directory: &Node) -> Result<()> {
        let ShrinkOptions { for_gpus, exclude, strip, delete_files, work, .. } = self.options;
        let mut has_work = false;
        let scanned = directory.scan(Walk { exclude, ..Walk::new(work) }, &mut |event| {
            has_work |= match event {
                Event::File(leaf) => {
                    let is_stripped = *strip && leaf.host.strip_saving() > 0;
                    !leaf.around.is_excluded && (is_stripped || !leaf.host.containers.is_empty())
                }
                Event::Package(own) => own.listing.files().any(|file| {
                    (*delete_files && file_name::is_table(&file.name))
                        || (!for_gpus.is_empty() && bitcode::is_named_for_gpus(&file.name))
                }),
            };
            // No fault but this one ends a scan.
            if has_work { Err(Error::new(ErrorKind::Interrupted, "enough")) } else { Ok(()) }
        });
        if has_work {
            return Ok(());
        }
        let unseen = scanned?;
        // The shrink reports a bad file, and copies the others.
        if unseen.errors.is_empty() { self.refuse(unseen.skipped) } else { Ok(()) }
    }

    fn refuse(&self, mut skipped: Vec<Skipped>) -> Result<()> {
        // The first is the user's own choice, and the second was opened and found to need no change.
        let harmless = [Unread::Excluded, Unread::UnderOtherManifest].map(Unread::describe);
        skipped.retain(|file| {
            !harmless.contains(&file.what) && !Glob::any_matches(&self.options.exclude, &file.path)
        });
        if skipped.is_empty() {
            return Ok(());
        }
        let causes = Skipped::warnings(&skipped).join(". ");
        fail!(
            Request,
            "{} has nothing to work on, as any device code is in what was not opened. {causes}",
            self.name
        )
    }
}

/// Whether there was device code, a table or symbols to work on. A file that could not be read has an error of its own.
fn has_work(findings: &Findings) -> bool {
    let members = findings.members.as_ref();
    findings.before.device > 0
        || findings.stripped > 0
        || findings.is_deleted
        || members.is_some_and(|members| !members.errors.is_empty() || members.files.iter().any(has_work))
}

fn skipped(findings: &Findings) -> Vec<Skipped> {
    let mut all = findings.skipped.clone();
    for file in findings.members.iter().flat_map(|members| &members.files) {
        all.extend(skipped(file).iter().map(|skipped| skipped.under(&file.name)));
    }
    all
}
