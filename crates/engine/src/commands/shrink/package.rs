//! What all packages have in common: shrinking one member, and deciding whether the result is kept.

use super::deletion::Deletion;
use super::job::Job;
use super::summary::Summary;
use super::{Minimize, image, tar, zip};
use crate::base::error::{ErrorKind, Result, fail};
use crate::base::output::{Finished, Output, Start};
use crate::host::file_kind::{FileKind, Unread, recipe};
use crate::package::{Content, Format, Member, Node};
use crate::plan::file::{self, Extent, Shrunk};
use crate::plan::requests;
use crate::report::notes::Note;
use crate::report::reason::Reason;

/// A package whose members have been shrunk.
pub struct Rewritten {
    pub summary: Summary,
    /// The checked result. There is none if no member has changed.
    pub output: Option<Finished>,
    /// Whether the input has a signature that the result lacks.
    pub was_signed: bool,
}

/// What became of one member.
pub enum Handled {
    Shrunk(Box<Shrunk>),
    Unread(Unread),
    Other,
}

/// Shrinks a file or a package.
pub fn shrink(node: &Node, extent: Extent, job: &Job, start: Start) -> Result<Shrunk> {
    let Node::Package(package) = node else {
        return file::shrink(&node.host()?, extent, job, start);
    };
    let members = Members::new(node, job)?;
    let rewritten = match &package.format {
        Format::Zip(own) => zip::shrink(own, &members, start)?,
        Format::Tar(own) => tar::shrink(own, &members, start)?,
        Format::Debian(own) => tar::shrink_debian(own, &members, start)?,
        Format::Conda(own) => tar::shrink_conda(own, &members, start)?,
        Format::Image(own) => image::shrink_tarball(own, &members, start)?,
    };
    settle(rewritten, node.len()?, job)
}

/// Keeps the new package, or the old one of `len` bytes.
fn settle(rewritten: Rewritten, len: u64, job: &Job) -> Result<Shrunk> {
    let Rewritten { summary, output, was_signed } = rewritten;
    let is_required = summary.is_required;
    let mut findings = summary.finish(job.expands);
    findings.figures.bytes_before = len;
    findings.figures.bytes_after = len;
    let Some(output) = output else { return Ok(Shrunk::left(findings)) };
    if was_signed && !job.options.drop_signature {
        return Ok(Shrunk::left(findings.refused(Reason::Signed, is_required)?));
    }
    let download = output.map()?.len() as u64;
    if download >= len && !is_required && job.options.minimize == Minimize::Download {
        return Ok(Shrunk::left(
            findings.undone(&|installed_saving| Reason::DownloadWouldGrow { installed_saving }),
        ));
    }
    output.sync()?;
    findings.figures.bytes_after = download;
    if was_signed {
        findings.notes.push(Note::SignatureDropped);
    }
    if download > len && !job.expands {
        findings.notes.push(Note::PackageGrew(download - len));
    }
    Ok(Shrunk { output: Some(output), findings, is_required })
}

/// The members of one package.
pub struct Members<'a> {
    pub package: &'a Node,
    /// Their job, and the package's own, which counts the progress.
    pub job: Job,
    pub outer: &'a Job,
    may_change: bool,
    pub deletion: Deletion,
}

impl<'a> Members<'a> {
    pub fn new(package: &'a Node, job: &'a Job) -> Result<Self> {
        let may_change = !matches!(package, Node::Package(own) if own.format.has_other_manifest());
        let own = job.within(package)?;
        if !may_change {
            check_read_only(package, &own)?;
        }
        Ok(Self { package, deletion: Deletion::plan(package, &own)?, job: own, outer: job, may_change })
    }

    /// A summary of the members that are deleted, to which `count` adds the rest.
    pub fn summary(&self) -> Result<Summary> {
        let mut summary = self.deletion.summary(&self.package.members()?, &self.job);
        summary.count_installed(self.deletion.removal.bytes, 0);
        Ok(summary)
    }

    /// Lists those that stay, with each file once, and starts the count of progress.
    pub fn list(&self) -> Result<Vec<Member>> {
        let mut members = self.package.members()?;
        members.retain(|member| !member.is_repeat && !self.deletion.takes(&member.name));
        self.outer.options.work.progress.start(members.iter().map(|member| member.len as usize).sum());
        Ok(members)
    }

    pub fn kind(&self, member: &Member) -> Result<FileKind> {
        Ok(match self.package.kind(member)? {
            FileKind::Other => FileKind::Other,
            _ if self.job.excludes_member(member) => FileKind::Unread(Unread::Excluded),
            _ if !self.may_change => FileKind::Unread(Unread::UnderOtherManifest),
            kind => kind,
        })
    }

    /// Shrinks a member into the temporary folder.
    pub fn shrink(&self, member: &Member, content: &Content, extent: Extent) -> Result<Handled> {
        Ok(match content {
            Content::Node(node) => {
                let job = self.job.for_member(member);
                let shrunk = match shrink(node, extent, &job, &Output::scratch) {
                    Err(error)
                        if error.kind() == ErrorKind::Damaged && node.is_bystander(&job.options.work) =>
                    {
                        return Ok(Handled::Other);
                    }
                    result => result?,
                };
                if let Node::File(map) = node {
                    map.release(map);
                }
                Handled::Shrunk(Box::new(shrunk))
            }
            Content::Unread(what) => Handled::Unread(*what),
            Content::Other => Handled::Other,
        })
    }

    /// Adds what became of a member to the `summary`.
    pub fn count(&self, member: &Member, handled: Handled, summary: &mut Summary) {
        self.outer.options.work.progress.advance(member.len as usize);
        let mut installed = [member.len; 2];
        match handled {
            Handled::Shrunk(shrunk) => {
                let figures = &shrunk.findings.figures;
                installed[1] = figures.bytes_after;
                // A layer is unpacked too, where any other package within a package stays a file.
                if matches!(self.package, Node::Package(own) if matches!(own.format, Format::Image(_))) {
                    installed = [figures.installed_bytes_before, figures.installed_bytes_after]
                        .map(Option::unwrap_or_default);
                }
                summary.is_required |= shrunk.is_required;
                summary.add(&member.name, shrunk.findings);
            }
            Handled::Unread(what) => summary.skip_member(member, what, &self.job),
            Handled::Other => {}
        }
        summary.count_installed(installed[0], installed[1]);
    }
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
            is_asked |= requests::is_change_required(leaf.host, &job.for_path(leaf.name))?;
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
