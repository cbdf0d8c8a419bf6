//! Writes a zip file again with some members changed.
//! Only their sizes and checksums, and the offsets, change.

use super::archive::{Zip, ZipMember};
use super::headers::{CENTRAL, COMMENT_LEN_AT, LOCAL, Numbers, ending, u16_at};
use super::packed::Packed;
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Finished, Output};
use crate::base::work::Work;
use crate::codec::Level;
use crate::host::compare::FAILED_CHECK;
use crate::host::file_kind::ZIP_MAGIC;
use std::collections::{BTreeMap, BTreeSet};

/// Writes the file with the `changed` members, by index, and without the `removed` and its signatures. A wheel
/// gets a RECORD to match. The result is read back.
pub fn rewrite(
    zip: &Zip,
    mut changed: BTreeMap<usize, Packed>,
    removed: &BTreeSet<usize>,
    output: Output,
    work: &Work,
) -> Result<Finished> {
    let dropped = &zip.signatures() | removed;
    let record = zip.record(work)?;
    if let Some(index) = record.member {
        let name = |index: &usize| zip.members[*index].name.as_bytes();
        let rows = changed.iter().map(|(index, new)| (name(index), new.fields.clone()));
        let text = record.updated(rows.collect(), &dropped.iter().map(name).collect())?;
        changed.insert(index, Packed::new(zip, index, text.into(), Level::BEST, work)?);
    }
    write(zip, &changed, &dropped, &output, work)?;
    let output = output.finish();
    check_result(zip, &Zip::new(output.map()?)?, &changed, &dropped, work).at(FAILED_CHECK)?;
    Ok(output)
}

fn write(
    zip: &Zip,
    changed: &BTreeMap<usize, Packed>,
    dropped: &BTreeSet<usize>,
    output: &Output,
    work: &Work,
) -> Result<()> {
    let directory_at = zip.bytes.len().min(zip.archive.central_directory_start() as usize);
    let mut order = Vec::from_iter(0..zip.members.len());
    order.sort_by_key(|&index| zip.members[index].header_at);
    let ends = order.iter().skip(1).map(|&next| zip.members[next].header_at).chain([directory_at]);
    let mut records = BTreeMap::new();
    let mut offset = 0;
    for (&index, end) in order.iter().zip(ends).filter(|(index, _)| !dropped.contains(index)) {
        let member = &zip.members[index];
        let header = LOCAL.range(&zip.bytes, member.header_at)?;
        if end > directory_at
            || header.end + member.stored as usize > end
            || !zip.bytes[header.clone()].starts_with(ZIP_MAGIC)
        {
            fail!(Damaged, "{} overlaps what follows it", member.name);
        }
        let mut numbers = Numbers { len: member.len, stored: member.stored, new_crc: None, offset: None };
        let start = offset;
        let mut source = zip.bytes.part(header.start..end);
        if let Some(new) = changed.get(&index) {
            numbers = Numbers { len: new.plain_len, stored: new.len(), new_crc: Some(new.crc), offset: None };
            let header = LOCAL.edited(&zip.bytes[header], numbers)?;
            output.write_at(offset, &header)?;
            offset += header.len() as u64;
            source = new.bytes.clone();
        }
        output.copy_at(offset, &source, work, |chunk| source.release(chunk))?;
        offset += source.len() as u64;

        let old = CENTRAL.range(&zip.bytes, member.record_at)?;
        let mut record =
            CENTRAL.edited(&zip.bytes[old.clone()], Numbers { offset: Some(start), ..numbers })?;
        record.extend(zip.bytes[old.end..].iter().take(u16_at(&record, COMMENT_LEN_AT).into()));
        records.insert(index, record);
    }
    let count = records.len() as u64;
    let mut directory = Vec::from_iter(records.into_values().flatten());
    directory.extend(ending(count, offset..offset + directory.len() as u64, zip.archive.comment()));
    output.write_at(offset, &directory)
}

fn check_result(
    zip: &Zip,
    new: &Zip,
    changed: &BTreeMap<usize, Packed>,
    dropped: &BTreeSet<usize>,
    work: &Work,
) -> Result<()> {
    let kept = Vec::from_iter((0..zip.members.len()).filter(|index| !dropped.contains(index)));
    let facts = |member: &'_ ZipMember| (member.name.clone(), member.mode, member.is_file);
    if !kept.iter().map(|&index| facts(&zip.members[index])).eq(new.members.iter().map(facts)) {
        fail!(Mismatch, "the members' names or modes differ from the input's");
    }
    new.check_complete(new.record(work)?)?;
    let check = |at: usize| {
        let result = if changed.contains_key(&kept[at]) {
            new.check_member(at, None, work)
        } else {
            new.kind(at).map(drop)
        };
        result.at(&new.members[at].name)
    };
    work.in_order(&vec![0; kept.len()], check, |_, ()| Ok(()))
}
