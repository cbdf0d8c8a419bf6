//! Shrinks the members of a zip file. Each is compressed by itself, and so is kept or left by itself.

use super::Minimize;
use super::package::{Handled, Members, Rewritten};
use crate::base::error::{Context, Result};
use crate::base::output::Start;
use crate::host::file_kind::FileKind;
use crate::package::zip::{Packed, Record, Zip};
use crate::package::{Content, Member};
use crate::plan::file::{Extent, Shrunk};
use crate::report::reason::Reason;
use std::collections::{BTreeMap, BTreeSet};

/// What became of a member, and its new content.
struct Attempt {
    handled: Handled,
    packed: Option<Packed>,
}

pub fn shrink(zip: &Zip, members: &Members, start: Start) -> Result<Rewritten> {
    let work = &members.outer.options.work;
    let record = zip.record(work)?;
    zip.check_complete(&record)?;
    let list = members.list()?;
    let weights = Vec::from_iter(list.iter().map(|member| member.len as usize));
    let mut summary = members.summary()?;
    let mut changed = BTreeMap::new();
    let handle =
        |at: usize| handle_member(zip, &list[at], &record, members).at(&zip.members()[list[at].index].name);
    work.in_order(&weights, handle, |at, Attempt { handled, packed }| {
        changed.extend(packed.map(|packed| (list[at].index, packed)));
        members.count(&list[at], handled, &mut summary);
        Ok(())
    })?;
    let mut output = None;
    let all = members.package.members()?;
    let removed = all.iter().filter(|member| members.deletion.takes(&member.name));
    let removed = BTreeSet::from_iter(removed.map(|member| member.index));
    if !changed.is_empty() || !removed.is_empty() {
        output = Some(zip.rewrite(
            &record,
            &changed.iter().map(|(&at, packed)| (at, packed)).collect(),
            &removed,
            start()?,
            work,
        )?);
    }
    Ok(Rewritten { summary, output, was_signed: !zip.signatures().is_empty() })
}

fn handle_member(zip: &Zip, member: &Member, record: &Record, members: &Members) -> Result<Attempt> {
    let options = &members.job.options;
    let work = &options.work;
    let kind = members.kind(member)?;
    // A member that is only copied is checked too, as its damage would pass into the result.
    if !matches!(kind, FileKind::Host | FileKind::Package) {
        zip.check_member(member.index, record, work)?;
    }
    let content =
        members.package.content_from(member, kind, || zip.open(member.index, Some(record), work), work)?;
    let attempt = |content: &Content, extent: Extent| -> Result<Attempt> {
        let mut handled = members.shrink(member, content, extent)?;
        let mut packed = None;
        if let Handled::Shrunk(shrunk) = &mut handled
            && let Some(output) = shrunk.output.take()
        {
            packed = Some(zip.pack(member.index, output.map()?, options.level, work)?);
        }
        Ok(Attempt { handled, packed })
    };
    let all = attempt(&content, Extent::All)?;
    let stored = |attempt: &Attempt| attempt.packed.as_ref().map_or(0, Packed::len);
    if all.packed.is_none() || stored(&all) < member.stored || options.minimize != Minimize::Download {
        return Ok(all);
    }
    match all.handled {
        Handled::Shrunk(shrunk) if !shrunk.is_required => {
            let left =
                shrunk.findings.undone(&|installed_saving| Reason::DownloadWouldGrow { installed_saving });
            Ok(Attempt { handled: Handled::Shrunk(Box::new(Shrunk::left(left))), packed: None })
        }
        // What the flags call for must be done, but perhaps nothing else.
        _ if kind == FileKind::Host => {
            let less = attempt(&content, Extent::Required)?;
            Ok(if stored(&less) < stored(&all) { less } else { all })
        }
        _ => Ok(all),
    }
}
