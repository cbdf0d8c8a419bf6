//! Empties the debug sections of a cubin.
//!
//! They lie before the code, so their bytes are cut out and all that follows moves up. Every section keeps
//! its number, as NVIDIA's own records refer to sections and symbols in ways that are not documented.

use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{EM_CUDA, Header, Section, Segment};
use std::ops::Range;
use zerocopy::IntoBytes;

/// Real cubins have their debug sections in at most a handful of runs.
const MAX_CUTS: usize = 64;

fn is_debug(elf: &Elf, section: &Section) -> bool {
    let name = elf.name(section);
    // From `sm_100` on, many sections have a twin with this prefix.
    let name = name.strip_prefix(".nv.merc").unwrap_or(&name);
    let name = [".rela", ".rel"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    // Every cubin has `.debug_frame`, whatever the flags.
    let is_added = (name.starts_with(".debug_") && name != ".debug_frame") || name.starts_with(".nv_debug_");
    is_added && !section.is_loaded() && !section.file_range().is_empty()
}

/// `ranges` in order, with those that touch or overlap made one. Twins may share their bytes.
fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    let mut merged: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}

pub fn strip(image: &[u8]) -> Option<Vec<u8>> {
    let elf = Elf::parse(image).ok()?;
    let (debug, others): (Vec<&Section>, Vec<_>) =
        elf.sections.iter().partition(|section| is_debug(&elf, section));
    let runs = merged(debug.iter().map(|section| section.file_range()).collect());
    if elf.header.machine != EM_CUDA || runs.is_empty() || runs.len() > MAX_CUTS {
        return None;
    }
    let table = |offset: u64, bytes: &[u8]| offset..offset.saturating_add(bytes.len() as u64);
    let mut needed = vec![
        table(0, elf.header.as_bytes()),
        table(elf.header.shoff, elf.sections.as_bytes()),
        table(elf.header.phoff, elf.segments.as_bytes()),
    ];
    needed.extend(others.iter().map(|section| section.file_range()));
    needed.extend(elf.segments.iter().map(Segment::file_range));
    let overlaps_run =
        |range: &Range<u64>| runs.iter().any(|run| range.start.max(run.start) < range.end.min(run.end));
    if needed.iter().any(overlaps_run) {
        return None;
    }

    // Each cut is a multiple of the largest alignment, and what it leaves of a run is zeroed.
    let aligns =
        others.iter().filter(|section| !section.file_range().is_empty()).map(|section| section.align);
    let align = aligns.fold(align_of::<Section>() as u64, u64::max);
    let cuts = Vec::from_iter(runs.iter().map(|run| run.start..run.end - (run.end - run.start) % align));
    let mut file = Vec::new();
    let mut copied = 0;
    for (run, cut) in runs.iter().zip(&cuts) {
        file.extend_from_slice(&image[copied..run.start as usize]);
        file.resize(file.len() + (run.end - cut.end) as usize, 0);
        copied = run.end as usize;
    }
    file.extend_from_slice(&image[copied..]);
    write_tables(&elf, &cuts, &mut file)?;
    Some(file)
}

/// Makes the headers in `file` true of what is left of `elf` after the `cuts`.
fn write_tables(elf: &Elf, cuts: &[Range<u64>], file: &mut [u8]) -> Option<()> {
    let moved = |offset: u64| {
        offset - cuts.iter().map(|cut| offset.clamp(cut.start, cut.end) - cut.start).sum::<u64>()
    };
    let header = Header { shoff: moved(elf.header.shoff), phoff: moved(elf.header.phoff), ..elf.header };
    let sections = Vec::from_iter(elf.sections.iter().map(|section| Section {
        offset: moved(section.offset),
        size: if is_debug(elf, section) { 0 } else { section.size },
        ..*section
    }));
    let segments =
        Vec::from_iter(elf.segments.iter().map(|old| Segment { offset: moved(old.offset), ..*old }));
    for (offset, bytes) in
        [(0, header.as_bytes()), (header.shoff, sections.as_bytes()), (header.phoff, segments.as_bytes())]
    {
        bytes.write_to_prefix(file.get_mut(offset as usize..)?).ok()?;
    }
    Some(())
}
