//! Whether the new version of a file or package is kept. `shrink` asks this of what it has written, and
//! `inspect --savings` of what it has priced.

use super::options::{Minimize, ShrinkOptions};
use crate::base::error::{Result, fail};
use crate::host::file_kind::{Unread, recipe};
use crate::report::reason::Reason;

/// Fails if a change cannot be given up for this `reason`, because a flag has called for it.
pub fn give_up(reason: &Reason, is_required: bool) -> Result<()> {
    if is_required {
        fail!(Request, "{reason}");
    }
    Ok(())
}

/// Fails if a flag has called for a change under a manifest that cannot be updated.
pub fn leave_under_manifest(is_required: bool) -> Result<()> {
    if is_required {
        let what = Unread::UnderOtherManifest.describe();
        fail!(
            Request,
            "a flag asks for a change to {what}, whose manifest cannot be updated{}",
            recipe(what)
        );
    }
    Ok(())
}

/// Whether a signature forbids any change.
pub fn keeps_signature(is_signed: bool, options: &ShrinkOptions) -> bool {
    is_signed && !options.drop_signature
}

/// What the size of the download says about a new version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Download {
    Accept,
    GiveUp,
    /// What the flags call for must be done, but perhaps nothing else.
    TryLess,
}

pub fn by_download(is_smaller: bool, is_required: bool, options: &ShrinkOptions) -> Download {
    if is_smaller || options.minimize != Minimize::Download {
        Download::Accept
    } else if is_required {
        Download::TryLess
    } else {
        Download::GiveUp
    }
}
