//! Reads a new zip file back, and compares it with the input.

use super::alignment::Alignments;
use super::archive::Zip;
use super::edits::ZipEdits;
use super::members::ZipMember;
use super::reader::PART;
use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;

/// Fails unless `new` differs from `old` only in the `edits`. A fault that `old` has too is none of this check's business.
pub fn check_result(old: &Zip, new: &Zip, edits: &ZipEdits, work: &Work) -> Result<()> {
    let ZipEdits { changed, removed, added } = edits;
    let kept = Vec::from_iter((0..old.members.len()).filter(|index| !removed.contains(index)));
    let old_order = old.file_order().into_iter().filter(|index| !removed.contains(index));
    let new_order = new.file_order().into_iter().map_while(|at| kept.get(at).copied());
    if kept.len() + added.len() != new.members.len() || !old_order.eq(new_order) {
        fail!(Mismatch, "the number or the order of the members differs from the input's");
    }
    check_outside(old, new)?;
    if old.check_complete(old.record(work)?).is_ok() {
        new.check_complete(new.record(work)?)?;
    }
    let alignments = Alignments::new(old)?;
    let check = |at: usize| {
        if at >= kept.len() {
            return new.check_member(at, None, work);
        }
        let (before, after) = (&old.members[kept[at]], &new.members[at]);
        if !has_same_headers((old, before), (new, after))? {
            fail!(Mismatch, "its name, date or attributes differ from the input's");
        }
        if !(before.data.start.abs_diff(after.data.start) as u64).is_multiple_of(alignments.of(before)) {
            fail!(Mismatch, "it has lost its alignment");
        }
        if after.gap.len() < before.gap.len() {
            fail!(Mismatch, "the bytes in front of it have moved");
        }
        if changed.contains_key(&kept[at]) {
            return new.check_member(at, None, work);
        }
        let stored = |zip: &Zip, member: &ZipMember| zip.bytes.part(member.data.start..member.end);
        let (was, is) = (stored(old, before), stored(new, after));
        // Releasing the pages of a small member costs more than it saves.
        let is_same = if was.len() < PART { *was == *is } else { was.has_same_bytes(&is) };
        if before.content() != after.content() || !is_same {
            fail!(Mismatch, "it differs from the input's");
        }
        work.progress.check()
    };
    work.in_order(&vec![0; new.members.len()], |at| check(at).at(&new.members[at].name), |_, ()| Ok(()))
}

fn has_same_headers(old: (&Zip, &ZipMember), new: (&Zip, &ZipMember)) -> Result<bool> {
    let mut facts = Vec::new();
    for (zip, member) in [old, new] {
        let (local, central) = (member.local(&zip.bytes)?, member.central(&zip.bytes)?);
        let fields = central.fields;
        let common = [local.common, fields.common].map(|common| (common.method, common.modified));
        facts.push((local.name, central.name, central.comment, common, fields.external_attributes));
    }
    Ok(facts[0] == facts[1])
}

fn check_outside(old: &Zip, new: &Zip) -> Result<()> {
    let gaps =
        |zip: &Zip| Vec::from_iter(zip.gaps().filter(|gap| !gap.is_empty()).map(|gap| zip.bytes.part(gap)));
    if !join_alike(&gaps(old), &gaps(new)) || old.trailer().len() != new.trailer().len() {
        fail!(Mismatch, "the bytes outside its members differ from the input's");
    }
    let (before, after) = (&old.ending, &new.ending);
    if before.origin != after.origin
        || before.comment(&old.bytes) != after.comment(&new.bytes)
        || (before.has_zip64() && !after.has_zip64())
    {
        fail!(Mismatch, "its end record differs from the input's");
    }
    Ok(())
}

/// Whether the `new` gaps are the `old` ones. Those on either side of a removed member have become one.
fn join_alike(old: &[Mapped], new: &[Mapped]) -> bool {
    let mut old = old.iter();
    for joined in new {
        let mut at = 0;
        while at < joined.len() {
            match old.next() {
                Some(gap) if gap.has_same_bytes(&joined.part(at..joined.len().min(at + gap.len()))) => {
                    at += gap.len()
                }
                _ => return false,
            }
        }
    }
    old.next().is_none()
}
