//! The verdicts that a shrink with any set of choices would give.

use super::{Model, TIERS, is_deleted, tier};
use crate::base::error::Result;
use crate::commands::inspect::savings::choice::{Choice, Choices};
use crate::commands::shrink::ShrinkOptions;
use crate::device::floor::Runtime;
use crate::device::verdict::{Change, Changes, Code, Verdict, table_targets};
use std::path::Path;

/// One vendor's images in one container, and what each set of minimum versions would make of them.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outlook {
    pub runtime: Runtime,
    pub before: Vec<Code>,
    /// With no image pruned.
    pub after: [Vec<Code>; TIERS],
    pub can_be_pruned: bool,
    pub is_embedded: bool,
    pub is_hollow: bool,
    /// A bare kernel gets its `after` only by being wrapped.
    pub is_bare_kernel: bool,
}

impl Model {
    /// The verdicts after a shrink with these `choices`, for which `options` stand. `input` is the input's path.
    pub fn verdicts(&self, choices: &Choices, options: &ShrinkOptions, input: &Path) -> Result<Vec<Verdict>> {
        let selection = self.selection(options)?;
        let mut changes = Changes::default();
        for file in &self.files {
            let is_deleted = options.delete_files && file.is_deleted_by(&selection);
            let change = |outlook: &Outlook| {
                let Outlook { runtime, before, after, can_be_pruned, is_embedded, is_hollow, is_bare_kernel } =
                    outlook;
                let stays_bare = *is_bare_kernel && !choices.contains(&Choice::Wrap);
                let mut after =
                    if stays_bare { before.clone() } else { after[tier(*runtime, choices)].clone() };
                if is_deleted {
                    after.clear();
                } else if *can_be_pruned {
                    let kept = selection.apply(after.iter().map(|code| code.target.clone()));
                    after.retain(|code| kept.has(Some(&code.target)));
                }
                Change {
                    runtime: *runtime,
                    before: before.clone(),
                    after,
                    is_embedded: *is_embedded,
                    is_hollow: *is_hollow,
                }
            };
            changes.add(
                if file.name == Path::new("") { input } else { &file.name },
                file.outlooks.iter().map(change),
            );
        }
        for table in self.tables.iter().filter(|table| options.delete_files && is_deleted(table, &selection))
        {
            changes.add(&table.name, Change::of_whole_file(&table_targets(&table.name), true));
        }
        Ok(changes.verdicts(&[]))
    }
}
