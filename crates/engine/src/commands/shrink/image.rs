//! Shrinks the layers of a container image, one after another, and writes the documents that lead to them anew.

use super::folder::Folders;
use super::job::Job;
use super::package::{Handled, Members, Rewritten};
use super::summary::Summary;
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Attributes, Finished, Likeness, Output, Start, temporary};
use crate::base::sys::map::Mapped;
use crate::host::file_kind::FileKind;
use crate::package::image::{Change, Image, Layer, NewLayer, Store, sha256};
use crate::package::tar::{Headers, Role, Tar, TarWriter};
use crate::package::{Content, Format, Found, Member, Node, walk};
use crate::plan::file::Extent;
use crate::report::findings::Findings;
use crate::report::notes::Note;
use crate::report::reason::Reason;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The new layers, by their old names.
type Changed = BTreeMap<PathBuf, NewLayer>;

/// Hands each layer that changes to `write`, as soon as it has.
fn shrink_layers(
    image: &Image,
    members: &Members,
    mut write: impl FnMut(&Layer, &Change, &Mapped) -> Result<()>,
) -> Result<(Summary, Changed)> {
    let mut summary = Summary::default();
    let mut changed = Changed::new();
    for member in &members.list()? {
        let layer = &image.layers[member.index];
        let (handled, new) = shrink_layer(image, member, members).at(member.name.display())?;
        members.count(member, handled, &mut summary);
        if let Some((new, bytes)) = new {
            write(layer, &new.change, &bytes)?;
            changed.insert(layer.name.clone(), new);
        }
    }
    Ok((summary, changed))
}

fn shrink_layer(
    image: &Image,
    member: &Member,
    members: &Members,
) -> Result<(Handled, Option<(NewLayer, Mapped)>)> {
    let work = &members.job.options.work;
    if let FileKind::Unread(what) = members.kind(member)? {
        return Ok((Handled::Unread(what), None));
    }
    let (tar, old_hash) = image.open_layer(&image.layers[member.index], work)?;
    let mut handled =
        members.shrink(member, &Content::Node(members.package.inner(Format::Tar(tar))), Extent::All)?;
    let Handled::Shrunk(shrunk) = &mut handled else { return Ok((handled, None)) };
    let Some(output) = shrunk.output.take() else { return Ok((handled, None)) };
    let bytes = output.map()?;
    let change = Change { old_hash, hash: sha256(&bytes, work)?, len: bytes.len() as u64 };
    let plain_hash = Tar::open_layer(bytes.clone(), work)?.plain_hash.unwrap_or_default();
    Ok((handled, Some((NewLayer { change, plain_hash }, bytes))))
}

/// Writes a tarball in one pass. Its documents and links depend on every layer, so they are held back until the end.
struct Tarball<'a> {
    writer: TarWriter<'a>,
    /// The positions of those that are still to be met.
    waiting: BTreeSet<usize>,
    held: Vec<(usize, Headers)>,
}

impl Tarball<'_> {
    fn hold_back_before(&mut self, position: usize) -> Result<()> {
        while let Some(next) = self.waiting.first().copied().filter(|&next| next < position) {
            self.waiting.remove(&next);
            self.held.push((next, self.writer.take(next)?));
        }
        Ok(())
    }
}

pub fn shrink_tarball(image: &Image, members: &Members, start: Start) -> Result<Rewritten> {
    let Store::Tarball { tar, .. } = &image.store else {
        fail!(Request, "a folder where a tar file is expected")
    };
    let options = &members.job.options;
    let depends_on_layers = |&position: &usize| {
        let entry = &tar.entries[position];
        image.documents.contains(&entry.name) || matches!(entry.role, Role::SymbolicLink | Role::HardLink)
    };
    let mut tarball: Option<Tarball> = None;
    let (summary, changed) = shrink_layers(image, members, |layer, change, bytes| {
        let tarball = match &mut tarball {
            Some(tarball) => tarball,
            None => tarball.insert(Tarball {
                writer: TarWriter::new(tar, start()?, options.level, &options.work)?,
                waiting: (0..tar.entries.len()).filter(depends_on_layers).collect(),
                held: Vec::new(),
            }),
        };
        tarball.hold_back_before(layer.position)?;
        let mut headers = tarball.writer.take(layer.position)?;
        headers.substitute(&change.old_hash, &change.hash);
        tarball.writer.put(&headers, bytes, |part| bytes.release(part))
    })?;
    let Some(Tarball { mut writer, waiting, held }) = tarball else {
        return Ok(Rewritten { summary, output: None, was_signed: false });
    };

    let documents = image.new_documents(&changed)?;
    let put = |writer: &mut TarWriter, position: usize, mut headers: Headers| {
        let entry = &tar.entries[position];
        if entry.role != Role::File {
            let all = changed
                .values()
                .map(|new| &new.change)
                .chain(documents.values().flatten().map(|new| &new.change));
            all.for_each(|change| headers.substitute(&change.old_hash, &change.hash));
            return writer.put(&headers, &[], |_| {});
        }
        for new in documents.get(&entry.name).into_iter().flatten() {
            let mut headers = headers.clone();
            headers.substitute(&new.change.old_hash, &new.change.hash);
            writer.put(&headers, &new.text, |_| {})?;
        }
        Ok(())
    };
    held.into_iter().try_for_each(|(position, headers)| put(&mut writer, position, headers))?;
    for position in waiting {
        let headers = writer.take(position)?;
        put(&mut writer, position, headers)?;
    }
    let (output, new) = writer.finish()?;
    // This finds every document and layer under its new name.
    Image::from_tar(new, &options.work).at(crate::package::FAILED_CHECK)?;
    Ok(Rewritten { summary, output: Some(output), was_signed: image.is_signed_for(&changed)? })
}

/// A file of a layout that waits for its name.
struct Pending {
    old_name: PathBuf,
    name: PathBuf,
    output: Finished,
}

pub fn shrink_folder(node: &Node, image: &Image, input: &Path, output: &Path, job: &Job) -> Result<Findings> {
    let options = &job.options;
    let members = Members::new(node, job)?;
    let folders = Folders::new(input, output, options);
    let listing = walk(input)?;
    let len = node.len()?;
    check_layouts(image, &listing, input, (!options.dry_run).then_some(output))?;
    let mut notes = Summary::default();
    folders.begin(&listing, &mut notes)?;

    let mut pending = Vec::new();
    let mut added = 0;
    let mut write = |old_name: &Path, change: &Change, bytes: &[u8], done: &dyn Fn(&[u8])| {
        added += change.len;
        if !options.dry_run {
            let name = change.rename(old_name);
            let new = Output::create(&output.join(&name), 0o600)?;
            new.copy_at(0, bytes, &options.work, done)?;
            new.sync()?;
            pending.push(Pending { old_name: old_name.into(), name, output: new.finish() });
        }
        Ok(())
    };
    let (mut summary, changed) = shrink_layers(image, &members, |layer, change, bytes| {
        write(&layer.name, change, bytes, &|part| bytes.release(part))
    })?;
    if image.is_signed_for(&changed)? {
        if !options.drop_signature {
            let is_required = summary.is_required;
            let mut findings = summary.finish(job.expands);
            findings.figures.bytes_before = len;
            let mut findings = findings.refused(Reason::Signed, is_required)?;
            folders.copy_all_but(&listing, &BTreeSet::new(), &mut notes)?;
            folders.end(&listing, &mut notes)?;
            findings.notes.extend(notes.finish(job.expands).notes);
            return Ok(findings);
        }
        summary.total.notes.push(Note::SignatureDropped);
    }
    let mut replaced = BTreeSet::from_iter(changed.keys().cloned());
    for (name, successors) in image.new_documents(&changed)? {
        let (same, new): (Vec<_>, Vec<_>) =
            successors.iter().partition(|new| new.change.hash == new.change.old_hash);
        new.iter().try_for_each(|new| write(&name, &new.change, &new.text, &|_| {}))?;
        if same.is_empty() {
            replaced.insert(name);
        }
    }
    let removed: u64 =
        listing.iter().filter(|found| replaced.contains(&found.name)).map(|found| found.metadata.len()).sum();

    folders.copy_all_but(&listing, &replaced, &mut summary)?;
    if !options.dry_run {
        temporary::uninterrupted(|| commit(pending, &replaced, input, output, &mut summary))?;
    }
    folders.end(&listing, &mut summary)?;
    let mut findings = summary.finish(job.expands);
    findings.notes.extend(notes.finish(job.expands).notes);
    findings.figures.bytes_before = len;
    findings.figures.bytes_after = (len + added).saturating_sub(removed);
    Ok(findings)
}

/// Refuses to write where that would take something from another layout, or from the one in `output`.
fn check_layouts(image: &Image, listing: &[Found], input: &Path, output: Option<&Path>) -> Result<()> {
    let names = image.documents.iter().chain(image.layers.iter().map(|layer| &layer.name));
    let used = BTreeSet::from_iter(names.flat_map(|name| name.ancestors()));
    if let Some(link) =
        listing.iter().find(|found| found.metadata.is_symlink() && used.contains(found.name.as_path()))
    {
        fail!(
            Unsupported,
            "{} is a symbolic link, so other layouts may share it; copy the image first",
            link.name.display()
        );
    }
    if let Some(output) = output
        && let Some(tag) = Image::tags(output).in_file(output)?.difference(&Image::tags(input)?).next()
    {
        fail!(Request, "the output is a layout with another image, {tag}; name a new folder");
    }
    Ok(())
}

/// The blobs come first, then the documents at the top, and last the old blobs go. So the layout is whole throughout.
fn commit(
    mut pending: Vec<Pending>,
    replaced: &BTreeSet<PathBuf>,
    input: &Path,
    output: &Path,
    summary: &mut Summary,
) -> Result<()> {
    pending.sort_by_key(|file| file.name == file.old_name);
    let kept = BTreeSet::from_iter(pending.iter().map(|file| file.name.clone()));
    for Pending { old_name, name, output } in pending {
        let old = input.join(old_name);
        let attributes = Attributes::of(&old).in_file(&old)?;
        for loss in output.take_attributes(&attributes, Likeness::Mirror { same_content: false })? {
            summary.note(&name, Note::Lost(loss));
        }
        output.commit_as_it_is()?;
    }
    for old in replaced.difference(&kept).map(|name| output.join(name)).filter(|old| old.exists()) {
        fs::remove_file(&old).in_file(&old)?;
    }
    Ok(())
}
