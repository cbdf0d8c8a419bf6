//! Compares a new file with its input. This works from the two files and never sees the plan, so that it can catch the
//! planner's faults.

use super::settings::Settings;
use super::write::Written;
use crate::base::error::{Context, Result};
use crate::base::output::Finished;
use crate::host::Host;
use crate::host::compare::{Comparison, FAILED_CHECK};

/// Checks the `written` file while it goes to disk. `then` is shown the file once it has passed.
pub fn check<T: Send>(
    old: &Host,
    written: Written,
    settings: &Settings,
    then: impl FnOnce(&Host) -> Result<T> + Send,
) -> Result<(Finished, T)> {
    let (selection, work) = (&settings.selection, &settings.options.work);
    let compare = || {
        let new = Host::from_map(&written.map)?;
        Comparison {
            new: &new,
            old,
            old_path: None,
            selection,
            is_stripped: false,
            is_host_stripped: settings.options.strip,
            is_trimmed: settings.options.trim,
            work,
        }
        .run()?;
        then(&new)
    };
    let (result, synced) = work.join(compare, || written.output.sync());
    let result = result.at(FAILED_CHECK)?;
    synced?;
    Ok((*written.output, result))
}
