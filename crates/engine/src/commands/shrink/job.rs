//! Shrinks a file, or each member of a package.

use super::add_up::add_up;
use super::gpus::Gpus;
use super::handled::Handled;
use super::manifests::ManifestWriter;
use super::shrunk::{DOWNLOAD_WOULD_GROW, Shrunk};
use super::{deletion, sample};
use crate::base::error::{Faults, Result};
use crate::base::work::lock;
use crate::host::file_kind::{FileKind, Unread};
use crate::host::{Host, pins};
use crate::package::deletion::Deletions;
use crate::package::format::{Destination, Item, NewFile, Replacement, Writer};
use crate::package::limits::Tally;
use crate::package::lists::index::{Index, OldFile};
use crate::package::lists::update::Outcome;
use crate::package::member::{Content, Member};
use crate::package::open::{Address, Node, Package};
use crate::package::scan::{Event, Scanned};
use crate::package::walk::{Answer, Walk};
use crate::plan::accept::{self, Download};
use crate::plan::decide::Extent;
use crate::plan::file::{self, is_change_required};
use crate::plan::options::ShrinkOptions;
use crate::plan::settings::Settings;
use crate::plan::trials::Trials;
use crate::report::notes::Note;
use crate::report::reason::Reason;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub struct Job<'a> {
    pub settings: Settings,
    pub gpus: &'a Gpus<'a>,
    pub deletions: &'a Deletions,
    pub lists: &'a Index,
    /// The entries of the layers that wait for the rest of their images.
    pub layers: &'a Mutex<BTreeMap<Address, Tally>>,
    /// It is there if the input is shrunk several times.
    pub learned: Option<&'a Mutex<BTreeMap<Address, Learned>>>,
}

/// What one shrink of a file has found out for the next.
#[derive(Default)]
pub struct Learned {
    trials: Trials,
    pins: pins::Found,
}

impl Job<'_> {
    /// Shrinks the file or package at this `address`.
    pub fn node(
        &self,
        node: &Node,
        address: &Address,
        extent: Extent,
        destination: &Destination,
    ) -> Result<Shrunk> {
        let bytes = match node {
            Node::File(bytes) => bytes,
            Node::Package(package) => return self.package(package, destination),
        };
        let host = Host::from_map(bytes)?;
        self.gpus.gather(|survey| survey.add_file(address, &host));
        let Learned { mut trials, pins } =
            self.learned.and_then(|all| lock(all).remove(address)).unwrap_or_default();
        pins.pass_to(&host);
        let file::Shrunk { output, findings, is_required } =
            file::shrink(&host, extent, &self.settings, &mut trials, destination.start)?;
        if let Some(all) = self.learned {
            lock(all).insert(address.clone(), Learned { trials, pins: pins::Found::in_host(&host) });
        }
        let new = output.map(|file| NewFile { file, plain_hash: None });
        Ok(Shrunk { new, findings, is_required, ..Shrunk::default() })
    }

    fn package(&self, package: &Package, destination: &Destination) -> Result<Shrunk> {
        let options = &self.settings.options;
        // The package counts its progress by whole members.
        let mut settings = self.settings.clone();
        settings.options.work = options.work.uncounted();
        settings.trials = sample::sample(package, &settings)?;
        let deletion = self.deletions.of(&package.address());
        let removed = deletion.removed();
        let ((mut walked, writer), manifests) = loop {
            let wants = self.lists.wants(!removed.is_empty());
            let walk = Walk { exclude: &options.exclude, wants, ..Walk::new(&options.work) };
            let pass = package.rewrite(walk, destination, &removed, |member, writer| {
                let job = Job { settings: settings.for_member(member.item.entry.is_deflated), ..*self };
                job.member(member, writer, destination)
            })?;
            let manifests = self.lists.end_package(package, &pass.0.listing, &options.work)?;
            // Only now is it known whether a list has one of the files that have been changed.
            if !package.is_input() || self.lists.complete(&options.work)?.is_empty() {
                break (pass, manifests);
            }
            lock(self.layers).clear();
        };
        let listing = walked.listing.clone();
        let has_faults = !walked.faults.is_empty();
        let scanned =
            Scanned { package, listing: &listing, is_read_only: walked.is_read_only, has_faults, scale: 1.0 };
        self.gpus.gather(|survey| survey.add_package(&scanned));
        if has_faults {
            self.gpus.note_gap();
        }
        if package.is_input() {
            self.gpus.check_gathered()?;
        }
        let updated = ManifestWriter { package, writer: &*writer, lists: self.lists, work: &options.work }
            .update(&mut walked, manifests, deletion)?;
        let mut shrunk = add_up(package, walked, deletion, &updated, &self.settings);
        let written = writer.finish(&listing, &mut |proposal| shrunk.accept(proposal, &self.settings))?;
        shrunk.findings.members.get_or_insert_default().notes.extend(written.notes);
        deletion::take_back(written.not_removed, &mut shrunk.findings);
        self.count_layers(package, listing.tally)?;
        Ok(Shrunk { new: written.new, layer: package.is_layer().then_some(updated.own), ..shrunk })
    }

    /// The listings of an image's layers stay in memory until its end, so the limits hold for them together.
    fn count_layers(&self, package: &Package, own: Tally) -> Result<()> {
        let mut layers = lock(self.layers);
        if package.properties().has_layers {
            layers.remove(&package.address());
        } else if package.is_layer() {
            let tally = layers.entry(package.address().outer()).or_default();
            tally.add(own);
            tally.check()?;
        }
        Ok(())
    }

    fn member<'w>(
        &self,
        member: &Member,
        writer: &'w dyn Writer,
        outer: &Destination,
    ) -> Result<Answer<'w, Handled>> {
        let work = &self.settings.options.work;
        if member.is_removed {
            let stale_lists = self.lists.lists_of(&*self.lists.old_file(member, work)?, work)?;
            return Ok((Handled::Removed { stale_lists }, None));
        }
        if member.treatment.kind == FileKind::Text {
            return self.text(member, writer);
        }
        if member.treatment.is_excluded || member.treatment.is_read_only {
            self.gpus.note_gap();
            return self.leave(member).map(|why| (Handled::Skipped(why), None));
        }
        member.open(work, |content| {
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

    /// A manifest is kept for now, and may be replaced after the walk.
    fn text<'w>(&self, member: &Member, writer: &'w dyn Writer) -> Result<Answer<'w, Handled>> {
        let work = &self.settings.options.work;
        if !self.lists.read(member, work)? {
            return Ok((Handled::Other, None));
        }
        let item =
            Item { entry: member.item.entry.clone(), names: member.item.names.clone(), ..Item::default() };
        let apply = Box::new(move || {
            writer.postpone(&item.entry);
            writer.keep(&item, false)
        });
        let keep = Replacement { stored: None, obstacle: None, apply };
        Ok((Handled::Other, Some(keep)))
    }

    /// Tells the lists of a member's new version, and gives that up if one of them could not follow.
    fn check_lists(
        &self,
        member: &Member,
        old: &mut Option<Arc<OldFile>>,
        shrunk: &mut Shrunk,
    ) -> Result<()> {
        let work = &self.settings.options.work;
        // What names a layer is the image's own documents.
        let Some(new) = shrunk.new.as_ref().filter(|_| !member.package.properties().has_layers) else {
            return Ok(());
        };
        let old = match old {
            Some(old) => old,
            None => old.insert(self.lists.old_file(member, work)?),
        };
        let lists = self.lists.lists_of(old, work)?;
        if let Some(list) = lists.first().filter(|_| !shrunk.is_required) {
            return shrunk.reject(Reason::Listed(list.clone()));
        }
        shrunk.findings.notes.extend(lists.into_iter().map(Note::StaleList));
        let versions = Some([old.fingerprint.clone(), Arc::new(self.lists.new_file(new.file.map()?, work)?)]);
        shrunk.outcome = Some(Outcome {
            versions,
            changes: Arc::new(shrunk.findings.changes.clone()),
            ..Outcome::default()
        });
        Ok(())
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
        let mut old = None;
        let mut attempt = |extent: Extent| {
            let mut shrunk = self.node(node, &member.address(), extent, &destination)?;
            if let (Some(placeholder), Node::File(old), Some(new)) = (member.placeholder(), node, &shrunk.new)
                && !placeholder.survives(old, &new.file.map()?)
            {
                shrunk.reject(Reason::PrefixInCode)?;
            }
            self.check_lists(member, &mut old, &mut shrunk)?;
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
}
