//! Shrinks the members of a wheel, and keeps its RECORD true.

use super::{ShrinkOptions, ShrinkReport, file};
use crate::Result;
use crate::error::{Context, fail};
use crate::file_kind::foreign_library;
use crate::output::Output;
use crate::package::{Node, Wheel, record};
use crate::sys::map::Mapped;
use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::Path;
use zip::ZipWriter;

pub fn shrink(
    wheel: &Wheel,
    options: &ShrinkOptions,
    start: &dyn Fn() -> Result<Output>,
) -> Result<(Option<Output>, ShrinkReport)> {
    let (work, members) = (&options.work, wheel.members());
    let len = wheel.bytes().len() as u64;
    let mut report = ShrinkReport { bytes_before: len, bytes_after: len, ..ShrinkReport::default() };
    let weights: Vec<usize> = members.iter().map(|member| member.len as usize).collect();
    work.progress.start(weights.iter().sum());
    let shrink_member = |index: usize| {
        let Some(map) = wheel.open_candidate(index, work)? else { return Ok(None) };
        let (node, options) =
            (Node::File(map), ShrinkOptions { work: work.for_part(weights[index]), ..options.clone() });
        let Some(host) = node.host_if_supported()? else { return Ok(None) };
        let (output, report) = file::shrink(&host, &options, &Output::scratch)?;
        Ok::<_, crate::Error>(Some((output.map(|output| Mapped::new(output.file())).transpose()?, report)))
    };
    let mut changed = BTreeMap::new();
    work.in_order(
        &weights,
        |index| shrink_member(index).at(members[index].name.escape_debug()),
        |index, result| {
            let name = Path::new(&members[index].name);
            work.progress.advance(weights[index]);
            if let Some((content, file)) = result {
                changed.extend(content.map(|content| (index, content)));
                report.add(name, file);
            } else {
                report.warnings.extend(foreign_library(name));
            }
            Ok(())
        },
    )?;
    report.note_if_unchanged();
    if changed.is_empty() {
        return Ok((None, report));
    }

    let Some((record_index, old_record)) = wheel.record(work)? else {
        fail!(Unsupported, "a zip file with no RECORD; only wheels are rewritten")
    };
    let updates = changed.iter().map(|(&index, content)| (members[index].name.as_str(), &content[..]));
    let new_record = record::update(&old_record, updates)?;
    let signatures = members
        .iter()
        .filter(|member| ["RECORD.jws", "RECORD.p7s"].iter().any(|name| member.name.ends_with(name)));
    report.warnings.extend(
        signatures
            .map(|member| format!("the signature {} is no longer valid; sign the wheel again", member.name)),
    );

    let output = start()?;
    let write = || {
        let (mut source, mut writer) = (wheel.archive(), ZipWriter::new(BufWriter::new(output.file())));
        writer.set_raw_comment(source.comment().into())?;
        for (index, member) in members.iter().enumerate() {
            work.progress.check()?;
            let old = source.by_index_raw(index)?;
            let content = if index == record_index {
                Some(&new_record[..])
            } else {
                changed.get(&index).map(|map| &map[..])
            };
            if let Some(content) = content {
                let settings = old.options().large_file(content.len() >= 0xf000_0000).compression_level(None);
                writer.start_file(&member.name, settings)?;
                writer.write_all(content)?;
            } else {
                writer.raw_copy_file(old)?;
            }
        }
        Ok::<_, crate::Error>(writer.finish()?.flush()?)
    };
    write().in_file(output.path())?;
    let check = || {
        let new = Wheel::new(Mapped::new(output.file())?)?;
        new.check_record(|index| changed.contains_key(&index), work)?;
        if !new
            .members()
            .iter()
            .map(|member| (&member.name, member.mode))
            .eq(members.iter().map(|member| (&member.name, member.mode)))
        {
            fail!(Mismatch, "the members' names or modes differ from the input's");
        }
        Ok(new.bytes().len() as u64)
    };
    report.bytes_after = check().at("the result failed its check and was discarded")?;
    if report.bytes_after > len {
        report.warnings.push(format!(
            "the wheel grew by {} bytes, as zip did better on its old files",
            report.bytes_after - len
        ));
    }
    output.sync().map(|()| (Some(output), report))
}
