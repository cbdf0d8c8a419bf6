//! Writes a zip file again with some members changed.
//! Only their sizes and checksums change, with the offsets and the padding that follow from those.

use super::alignment::Alignments;
use super::archive::Zip;
use super::check::check_result;
use super::edits::{Added, ZipEdits};
use super::packed::Packed;
use crate::base::error::{Context, Result};
use crate::base::output::{Finished, Output};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::host::compare::FAILED_CHECK;
use std::collections::BTreeMap;
use std::ops::Range;

/// Writes the file with the `edits`, and without its signatures. The result is read back.
pub fn rewrite(zip: &Zip, mut edits: ZipEdits, output: Output, work: &Work) -> Result<Finished> {
    zip.check_movable(work)?;
    edits.removed.extend(zip.signatures());
    write(zip, &edits, &output, work)?;
    let output = output.finish();
    let bytes = output.map()?;
    Zip::new(bytes).and_then(|new| check_result(zip, &new, &edits, work)).at(FAILED_CHECK)?;
    Ok(output)
}

/// Writes a file from its start.
struct Appender<'a> {
    output: &'a Output,
    len: u64,
    work: &'a Work,
}

impl Appender<'_> {
    fn push(&mut self, bytes: &[u8]) -> Result<()> {
        self.output.write_at(self.len, bytes)?;
        self.len += bytes.len() as u64;
        Ok(())
    }

    fn copy(&mut self, source: &Mapped, range: Range<usize>) -> Result<()> {
        self.output.copy_at(self.len, &source[range.clone()], self.work, |chunk| source.release(chunk))?;
        self.len += range.len() as u64;
        Ok(())
    }
}

fn write(zip: &Zip, edits: &ZipEdits, output: &Output, work: &Work) -> Result<()> {
    let Zip { bytes, ending, .. } = zip;
    let alignments = Alignments::new(zip)?;
    let mut file = Appender { output, len: 0, work };
    let mut records = BTreeMap::new();
    for index in zip.file_order() {
        let member = &zip.members[index];
        file.copy(bytes, member.gap.clone())?;
        if edits.removed.contains(&index) {
            continue;
        }
        let new = edits.changed.get(&index);
        let headers = || {
            let local = match new {
                Some(new) => member.local(bytes)?.with_content(new.content())?,
                None => bytes[member.gap.end..member.data.start].into(),
            };
            let central =
                member.central(bytes)?.edited(ending.offset_of(file.len), new.map(Packed::content))?;
            Result::Ok((alignments.padded(member, local, file.len)?, central))
        };
        let (local, central) = headers().at(&member.name)?;
        records.insert(index, central);
        file.push(&local)?;
        match new {
            Some(new) => file.copy(&new.bytes, 0..new.bytes.len())?,
            None => file.copy(bytes, member.data.start..member.end)?,
        }
    }
    for (Added { name, like, content }, index) in edits.added.iter().zip(zip.members.len()..) {
        let member = &zip.members[*like];
        let local = member.local(bytes)?.named(name)?.with_content(content.content())?;
        let central = member.central(bytes)?.named(name)?;
        records.insert(index, central.edited(ending.offset_of(file.len), Some(content.content()))?);
        file.push(&alignments.padded(member, local, file.len)?)?;
        file.copy(&content.bytes, 0..content.bytes.len())?;
    }
    file.copy(bytes, zip.gap_before_directory())?;
    let (count, start) = (records.len() as u64, file.len);
    file.push(&Vec::from_iter(records.into_values().flatten()))?;
    let directory = start..file.len;
    file.copy(bytes, ending.gap())?;
    file.push(&ending.edited(bytes, count, directory))?;
    file.copy(bytes, zip.trailer())
}
