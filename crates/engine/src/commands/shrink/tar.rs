//! Shrinks the members of a tar file, one after another, and of the packages that keep their files in one.

use super::package::{Handled, Members, Rewritten};
use super::summary::Summary;
use crate::base::error::{Context, Result};
use crate::base::output::{Finished, Output, Start};
use crate::base::sys::map::Mapped;
use crate::package::conda::Conda;
use crate::package::debian::Debian;
use crate::package::tar::{Tar, TarWriter};
use crate::package::{Content, Member, Node};
use crate::plan::file::{Extent, Shrunk};
use crate::report::notes::Note;
use crate::report::reason::Reason;

/// Says whether a file may have its new content in place of its old.
type Allows<'a> = &'a dyn Fn(&Member, &Mapped, &Mapped) -> bool;

/// The new tar file, if any member has changed. Nothing is compressed until one has.
fn rewrite(
    tar: &Tar,
    members: &Members,
    allows: Allows,
    start: Start,
) -> Result<(Summary, Option<(Finished, Tar)>)> {
    let options = &members.job.options;
    let work = &options.work;
    let mut summary = members.summary()?;
    let removed = (0..tar.entries.len()).filter(|&index| members.deletion.takes(&tar.entries[index].name));
    let mut removed = removed.peekable();
    let begin = || TarWriter::new(tar, start()?, options.level, work);
    let mut writer = removed.peek().map(|_| begin()).transpose()?;
    for member in &members.list()? {
        let shrink = || {
            let content = members.package.content_from(
                member,
                members.kind(member)?,
                || tar.content(member.index, work),
                work,
            )?;
            let mut shrunk = match members.shrink(member, &content, Extent::All)? {
                Handled::Shrunk(shrunk) => shrunk,
                other => return Ok((other, None)),
            };
            let mut new = shrunk.output.take().map(|output| output.map()).transpose()?;
            let Some(bytes) = &new else { return Ok((Handled::Shrunk(shrunk), None)) };
            let is_signed = tar.entries[member.index].is_signed;
            let obstacle = match &content {
                _ if is_signed && !options.drop_signature => Some(Reason::Signed),
                Content::Node(Node::File(old)) if !allows(member, old, bytes) => Some(Reason::PrefixInCode),
                _ => None,
            };
            if let Some(reason) = obstacle {
                *shrunk = Shrunk::left(shrunk.findings.refused(reason, shrunk.is_required)?);
                new = None;
            } else if is_signed {
                shrunk.findings.notes.push(Note::SignatureDropped);
            }
            Result::Ok((Handled::Shrunk(shrunk), new))
        };
        let (handled, new) = shrink().at(member.name.display())?;
        members.count(member, handled, &mut summary);
        let Some(new) = new else { continue };
        let writer = match &mut writer {
            Some(writer) => writer,
            None => writer.insert(begin()?),
        };
        while let Some(index) = removed.next_if(|&index| index < member.index) {
            writer.remove(index)?;
        }
        writer.replace(member.index, &new, |part| new.release(part))?;
    }
    if let Some(writer) = &mut writer {
        removed.try_for_each(|index| writer.remove(index))?;
    }
    Ok((summary, writer.map(TarWriter::finish).transpose()?))
}

pub fn shrink(tar: &Tar, members: &Members, start: Start) -> Result<Rewritten> {
    let (summary, new) = rewrite(tar, members, &|_, _, _| true, start)?;
    Ok(Rewritten { summary, output: new.map(|(output, _)| output), was_signed: false })
}

pub fn shrink_debian(package: &Debian, members: &Members, start: Start) -> Result<Rewritten> {
    let options = &members.job.options;
    package.check(&options.work)?;
    let (summary, new) = rewrite(&package.data, members, &|_, _, _| true, &Output::scratch)?;
    let output =
        new.map(|(_, data)| package.rewrite(&data, start()?, options.level, &options.work)).transpose()?;
    Ok(Rewritten { summary, output, was_signed: package.is_signed })
}

pub fn shrink_conda(package: &Conda, members: &Members, start: Start) -> Result<Rewritten> {
    let options = &members.job.options;
    package.check(&options.work)?;
    let allows = |member: &Member, old: &Mapped, new: &Mapped| {
        member.names.iter().all(|name| package.keeps_placeholder(name, old, new))
    };
    let (summary, new) = rewrite(&package.files, members, &allows, &Output::scratch)?;
    let output =
        new.map(|(_, files)| package.rewrite(&files, start()?, options.level, &options.work)).transpose()?;
    Ok(Rewritten { summary, output, was_signed: false })
}
