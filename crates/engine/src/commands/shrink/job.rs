//! Shrinks a file, or each member of a package.

use super::gpus::Gpus;
use super::shrunk::{DOWNLOAD_WOULD_GROW, Shrunk};
use super::{deletion, sample};
use crate::base::error::{Faults, Result};
use crate::host::Host;
use crate::host::file_kind::{FileKind, Unread};
use crate::host::skipped::Skipped;
use crate::package::format::{Destination, NewFile, Replacement, Storage, Writer};
use crate::package::member::{Content, Member};
use crate::package::open::{Node, Package};
use crate::package::removal::Removal;
use crate::package::scan::{Event, Scanned};
use crate::package::walk::{Answer, Walk, Walked};
use crate::plan::accept::{self, Download};
use crate::plan::decide::Extent;
use crate::plan::file::{self, is_change_required};
use crate::plan::options::ShrinkOptions;
use crate::plan::settings::Settings;
use crate::report::findings::{Findings, Members, Sizes};
use crate::report::reason::Reason;
use std::path::{Path, PathBuf};

/// What has become of a member that may hold device code.
enum Handled {
    Shrunk(Box<Shrunk>),
    Skipped(Unread),
    Other,
}

pub struct Job<'a> {
    pub settings: Settings,
    pub gpus: &'a Gpus<'a>,
}

impl Job<'_> {
    /// Shrinks the file or package that has this `path` in the input.
    pub fn node(
        &self,
        node: &Node,
        path: &Path,
        extent: Extent,
        destination: &Destination,
    ) -> Result<Shrunk> {
        let bytes = match node {
            Node::File(bytes) => bytes,
            Node::Package(package) => return self.package(package, destination),
        };
        let host = Host::from_map(bytes)?;
        self.gpus.gather(|survey| survey.add_file(path, &host));
        let file::Shrunk { output, findings, is_required } =
            file::shrink(&host, extent, &self.settings, destination.start)?;
        Ok(Shrunk { new: output.map(|file| NewFile { file, plain_hash: None }), findings, is_required })
    }

    fn package(&self, package: &Package, destination: &Destination) -> Result<Shrunk> {
        let Settings { options, selection, .. } = &self.settings;
        // The package counts its progress by whole members.
        let mut settings = self.settings.clone();
        settings.options.work = options.work.uncounted();
        settings.trials = sample::sample(package, &settings)?;
        let mut removal = Removal::default();
        if options.delete_files {
            removal = self.gpus.with_rule(&package.path, selection, |rule| rule.apply());
        }
        let walk = Walk { exclude: &options.exclude, ..Walk::new(&options.work) };
        let (walked, writer) = package.rewrite(walk, destination, &removal.names, |member, writer| {
            let job = Job { settings: settings.for_member(member.item.entry.is_deflated), gpus: self.gpus };
            job.member(member, writer, destination)
        })?;
        let listing = walked.listing.clone();
        let has_faults = !walked.faults.is_empty();
        let scanned = Scanned { package, listing: &listing, is_read_only: walked.is_read_only, has_faults };
        self.gpus.gather(|survey| survey.add_package(&scanned));
        if has_faults {
            self.gpus.note_gap();
        }
        if package.path == Path::new("") {
            self.gpus.check_gathered()?;
        }
        let mut shrunk = self.add_up(package, walked, &removal);
        let written = writer.finish(&listing, &mut |proposal| shrunk.accept(proposal, &self.settings))?;
        shrunk.findings.members.get_or_insert_default().notes.extend(written.notes);
        deletion::take_back(written.not_removed, &mut shrunk.findings);
        Ok(Shrunk { new: written.new, ..shrunk })
    }

    fn member<'w>(
        &self,
        member: &Member,
        writer: &'w dyn Writer,
        outer: &Destination,
    ) -> Result<Answer<'w, Handled>> {
        if member.treatment.is_excluded || member.treatment.is_read_only {
            self.gpus.note_gap();
            return self.leave(member).map(|why| (Handled::Skipped(why), None));
        }
        member.open(&self.settings.options.work, |content| {
            Ok(match content {
                Content::Node(node) => {
                    let (shrunk, replacement) = self.best_version(member, node, writer, outer)?;
                    (Handled::Shrunk(Box::new(shrunk)), replacement)
                }
                Content::Unread(what) => (Handled::Skipped(what), None),
                Content::Other => (Handled::Other, None),
            })
        })
    }

    /// Why a member is not changed. Fails if a flag asks for a change that its package's manifest forbids.
    fn leave(&self, member: &Member) -> Result<Unread> {
        if member.treatment.is_excluded {
            return Ok(Unread::Excluded);
        }
        if !self.settings.calls_for_changes() {
            return Ok(Unread::UnderOtherManifest);
        }
        let ShrinkOptions { exclude, work, .. } = &self.settings.options;
        let is_asked = member.open(work, |content| {
            let Content::Node(node) = content else { return Ok(false) };
            let mut is_asked = false;
            let scanned = node.scan(Walk { exclude, ..Walk::new(work) }, &mut |event| {
                if let Event::File(leaf) = event {
                    is_asked |= !leaf.around.is_excluded && is_change_required(leaf.host, &self.settings)?;
                }
                Ok(())
            });
            // A bad file is only copied.
            Faults::default().note(scanned).map(|_| is_asked)
        })?;
        accept::leave_under_manifest(is_asked)?;
        Ok(Unread::UnderOtherManifest)
    }

    /// Where members are compressed one by one, a smaller file may take more room in its package.
    fn best_version<'w>(
        &self,
        member: &Member,
        node: &Node,
        writer: &'w dyn Writer,
        outer: &Destination,
    ) -> Result<Answer<'w, Shrunk>> {
        let options = &self.settings.options;
        let destination =
            Destination { start: &|| writer.start(&member.item.entry), work: &options.work, ..*outer };
        let attempt = |extent: Extent| {
            let mut shrunk = self.node(node, &member.path(), extent, &destination)?;
            if let (Some(placeholder), Node::File(old), Some(new)) = (member.placeholder(), node, &shrunk.new)
                && !placeholder.survives(old, &new.file.map()?)
            {
                shrunk.reject(Reason::PrefixInCode)?;
            }
            let is_signed = shrunk.new.is_some() && member.is_signed();
            let replacement = shrunk.offer(is_signed, options, |new| writer.prepare(&member.item, new))?;
            Result::Ok((shrunk, replacement))
        };
        let stored = |replacement: &Option<Replacement>| replacement.as_ref().and_then(|own| own.stored);
        let (mut shrunk, all) = attempt(Extent::All)?;
        let is_smaller = stored(&all).is_none_or(|len| len < member.item.entry.stored);
        match accept::by_download(is_smaller, shrunk.is_required, options) {
            Download::GiveUp => return shrunk.reject(DOWNLOAD_WOULD_GROW).map(|()| (shrunk, None)),
            Download::TryLess if member.treatment.kind == FileKind::Host => {
                let (less_shrunk, less) = attempt(Extent::Required)?;
                if stored(&less) < stored(&all) {
                    return Ok((less_shrunk, less));
                }
            }
            Download::TryLess | Download::Accept => {}
        }
        Ok((shrunk, all))
    }

    /// The findings on a package, but for its new size.
    fn add_up(&self, package: &Package, walked: Walked<Handled>, removal: &Removal) -> Shrunk {
        let Walked { listing, mut answers, mut notes, faults, .. } = walked;
        let Settings { options, selection, .. } = &self.settings;
        let properties = package.properties();
        let mut members = Members { errors: faults, ..Members::default() };
        let mut skipped = self.gpus.with_rule(&package.path, selection, |rule| {
            deletion::add_findings(rule, removal, &listing, &mut members)
        });
        skipped.extend(package.unopened(&options.exclude));
        let mut is_required = !removal.names.is_empty();
        let (mut installed_before, mut installed_after) = (0, 0);
        for entry in &listing.entries {
            let notes = notes.remove(&entry.index).unwrap_or_default();
            let (mut before, mut after) =
                (entry.len, if removal.names.contains(&entry.name) { 0 } else { entry.len });
            match answers.remove(&entry.index) {
                Some(Handled::Shrunk(shrunk)) => {
                    let mut findings = Findings { name: entry.name.clone(), ..shrunk.findings };
                    after = findings.kept().bytes;
                    // A layer is unpacked too, where any other package within a package stays a file.
                    if properties.has_layers {
                        before = findings.before.installed.unwrap_or_default();
                        after = findings.kept().installed.unwrap_or_default();
                    }
                    is_required |= shrunk.is_required;
                    findings.notes.extend(notes);
                    members.files.push(findings);
                }
                handled => {
                    members.notes.extend(notes.into_iter().map(|note| (entry.name.clone(), note)));
                    if let Some(Handled::Skipped(what)) = handled {
                        // An excluded member goes by the names that a pattern matches.
                        let is_excluded = |name: &PathBuf| package.excludes(&options.exclude, name);
                        let mut names = vec![entry.name.clone()];
                        if what == Unread::Excluded {
                            names = listing.names(entry).into_iter().filter(is_excluded).collect();
                        }
                        skipped.extend(names.into_iter().map(|name| Skipped::new(name, what)));
                    }
                }
            }
            installed_before += before;
            installed_after += after;
        }
        let sizes = |installed: u64| match properties.storage {
            Storage::SeparateFiles => Sizes { bytes: installed, installed: None, device: 0 },
            Storage::File | Storage::Tree => {
                Sizes { bytes: properties.len, installed: Some(installed), device: 0 }
            }
        };
        let (before, after) = (sizes(installed_before), sizes(installed_after));
        let mut findings = Findings { before, after, skipped, members: Some(members), ..Findings::default() };
        if self.settings.reports_loose_savings() {
            findings.loose_savings = deletion::table_sizes(&listing);
        }
        Shrunk { new: None, findings, is_required }
    }
}
