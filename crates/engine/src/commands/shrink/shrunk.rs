//! Decides whether the new version of a file or package is kept.

use crate::base::error::Result;
use crate::package::format::{NewFile, Proposal, Replacement};
use crate::package::lists::layers::Layer;
use crate::package::lists::update::Outcome;
use crate::plan::accept::{self, Download};
use crate::plan::options::ShrinkOptions;
use crate::plan::settings::Settings;
use crate::report::findings::Findings;
use crate::report::notes::Note;
use crate::report::reason::Reason;

/// What has become of a file or a package.
#[derive(Default)]
pub struct Shrunk {
    /// The checked result, until it is offered to its place.
    pub new: Option<NewFile>,
    pub findings: Findings,
    /// Whether a flag has called for the result, whatever it saves.
    pub is_required: bool,
    /// What the manifests around it need to know, if it has taken a member's place.
    pub outcome: Option<Outcome>,
    /// What the other layers need to know, if it is one of an image's.
    pub layer: Option<Layer>,
}

impl Shrunk {
    /// Gives the result up. That is an error if a flag has called for it.
    pub fn reject(&mut self, reason: Reason) -> Result<()> {
        accept::give_up(&reason, self.is_required)?;
        (self.new, self.outcome) = (None, None);
        self.findings.rejected = Some(reason);
        Ok(())
    }

    /// Whether the result may take the place of an input that is signed, or is not.
    fn may_replace(&mut self, is_signed: bool, options: &ShrinkOptions) -> Result<bool> {
        if accept::keeps_signature(is_signed, options) {
            return self.reject(Reason::Signed).map(|()| false);
        }
        self.findings.notes.extend(is_signed.then_some(Note::SignatureDropped));
        Ok(true)
    }

    /// Has the result made ready for its place, unless there is none or something forbids it.
    pub fn offer<'w>(
        &mut self,
        is_signed: bool,
        options: &ShrinkOptions,
        prepare: impl FnOnce(NewFile) -> Result<Replacement<'w>>,
    ) -> Result<Option<Replacement<'w>>> {
        let Some(new) = self.new.take() else { return Ok(None) };
        if !self.may_replace(is_signed, options)? {
            return Ok(None);
        }
        match prepare(new)? {
            Replacement { obstacle: Some(reason), .. } => self.reject(reason).map(|()| None),
            replacement => Ok(Some(replacement)),
        }
    }

    /// Whether a changed package is kept.
    pub fn accept(
        &mut self,
        Proposal { len, drops_signature }: Proposal,
        settings: &Settings,
    ) -> Result<bool> {
        let old_len = self.findings.before.bytes;
        self.findings.after.bytes = len;
        if !self.may_replace(drops_signature, &settings.options)? {
            return Ok(false);
        }
        if accept::by_download(len < old_len, self.is_required, &settings.options) == Download::GiveUp {
            return self.reject(DOWNLOAD_WOULD_GROW).map(|()| false);
        }
        if len > old_len && !settings.expands {
            self.findings.notes.push(Note::PackageGrew(len - old_len));
        }
        Ok(true)
    }
}

/// The report fills in the saving.
pub const DOWNLOAD_WOULD_GROW: Reason = Reason::DownloadWouldGrow { installed_saving: 0 };
