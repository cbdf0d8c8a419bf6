//! Reads, edits and shrinks the fixtures.

pub use crate::fixtures::*;
pub use crate::shrink::Shrink;
pub use kernpress_binary::Move;
pub use kernpress_binary::elf::Elf;
pub use kernpress_binary::elf::raw::*;
use std::fmt::Debug;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The length of each container after the usual shrink.
pub const SHORT: u64 = 32;

pub fn parse(file: &[u8]) -> Elf<'_> {
    Elf::parse(file).unwrap()
}

pub fn index(file: &[u8], name: &str) -> usize {
    parse(file).find(name).unwrap().unwrap()
}

pub fn section(file: &[u8], name: &str) -> Section {
    parse(file).sections[index(file, name)]
}

pub fn content<'a>(file: &'a [u8], name: &str) -> &'a [u8] {
    parse(file).content(&section(file, name))
}

pub fn record<T: FromBytes>(file: &[u8], name: &str, index: usize) -> T {
    let (_, record) = parse(file).records(&section(file, name)).nth(index).unwrap();
    record
}

pub fn loads(file: &[u8]) -> Vec<Segment> {
    parse(file).segments.into_iter().filter(|segment| segment.kind == PT_LOAD).collect()
}

/// The index of the first segment of a kind.
pub fn segment_index(file: &[u8], kind: u32) -> usize {
    parse(file).segments.iter().position(|segment| segment.kind == kind).unwrap()
}

/// The index of the segment that loads a section.
pub fn load_index(file: &[u8], name: &str) -> usize {
    let offset = section(file, name).offset;
    parse(file).segments.iter().position(|s| s.kind == PT_LOAD && s.file_range().contains(&offset)).unwrap()
}

/// A copy of `file` in which the value at `offset` has been changed.
pub fn edit<T: FromBytes + IntoBytes + Immutable>(
    file: &[u8],
    offset: u64,
    change: impl FnOnce(&mut T),
) -> Vec<u8> {
    let mut file = file.to_vec();
    let (mut value, _) = T::read_from_prefix(&file[offset as usize..]).unwrap();
    change(&mut value);
    value.write_to_prefix(&mut file[offset as usize..]).unwrap();
    file
}

pub fn edit_header(file: &[u8], change: impl FnOnce(&mut Header)) -> Vec<u8> {
    edit(file, 0, change)
}

pub fn edit_section(file: &[u8], name: &str, change: impl FnOnce(&mut Section)) -> Vec<u8> {
    edit(file, parse(file).header.shoff + index(file, name) as u64 * SECTION_LEN, change)
}

pub fn edit_segment(file: &[u8], index: usize, change: impl FnOnce(&mut Segment)) -> Vec<u8> {
    edit(file, parse(file).header.phoff + index as u64 * SEGMENT_LEN, change)
}

/// Changes the segment that loads a section.
pub fn edit_load(file: &[u8], name: &str, change: impl FnOnce(&mut Segment)) -> Vec<u8> {
    edit_segment(file, load_index(file, name), change)
}

pub fn edit_record<T: FromBytes + IntoBytes + Immutable>(
    file: &[u8],
    name: &str,
    index: usize,
    change: impl FnOnce(&mut T),
) -> Vec<u8> {
    edit(file, section(file, name).offset + (index * size_of::<T>()) as u64, change)
}

pub fn edit_tag(file: &[u8], tag: u64, change: impl FnOnce(&mut Dynamic)) -> Vec<u8> {
    let mut records = parse(file).records::<Dynamic>(&section(file, ".dynamic"));
    let (offset, _) = records.find(|(_, record)| record.tag == tag).unwrap();
    edit(file, offset, change)
}

/// A copy of `file` with `bytes` at the start of a section.
pub fn with_bytes(file: &[u8], name: &str, bytes: &[u8]) -> Vec<u8> {
    let offset = section(file, name).offset as usize;
    let mut file = file.to_vec();
    file[offset..][..bytes.len()].copy_from_slice(bytes);
    file
}

/// The address of a container in a fixture.
pub fn container(file: &[u8], index: u64) -> u64 {
    section(file, ".gpu").addr + index * CONTAINER_LEN
}

/// The addresses of a fixture's three pointers.
pub fn sites(file: &[u8]) -> Vec<u64> {
    (section(file, ".data").addr..).step_by(8).take(3).collect()
}

/// The shrink that gives a fixture's containers these lengths, and packs them.
pub fn to_lengths(file: &[u8], lengths: [u64; 3]) -> Shrink {
    let mut moves = Vec::new();
    let mut end = 0;
    for (index, len) in (0..).zip(lengths) {
        moves.push(Move { from: index * CONTAINER_LEN..(index + 1) * CONTAINER_LEN, to: end..end + len });
        end += len;
    }
    let starts = if parse(file).header.kind == ET_REL { Vec::new() } else { sites(file) };
    Shrink { section: index(file, ".gpu"), moves, starts, ..Shrink::default() }
}

pub fn usual(file: &[u8]) -> Shrink {
    to_lengths(file, [SHORT; 3])
}

pub fn differences(old: &[u8], new: &[u8], shrink: &Shrink) -> Vec<String> {
    let old = parse(old);
    let new = parse(new);
    new.differences(&old, &shrink.expected(&old, &new).unwrap(), &|_| {})
}

/// The result of a shrink, which must pass the self-check.
#[track_caller]
pub fn checked(old: &[u8], shrink: &Shrink) -> Vec<u8> {
    parse(old).check_agreement().unwrap();
    let new = shrink.apply(old).unwrap();
    parse(&new).check_agreement().unwrap();
    assert_eq!(differences(old, &new, shrink), [""; 0]);
    new
}

#[track_caller]
pub fn shrunk(old: &[u8]) -> Vec<u8> {
    checked(old, &usual(old))
}

#[track_caller]
pub fn assert_fails<T>(result: kernpress_binary::Result<T>, cause: &str) {
    let Err(error) = result else { panic!("no error, where {cause:?} was due") };
    assert_says(error, cause);
}

/// The usual shrink of `file` must be refused.
#[track_caller]
pub fn assert_refused(file: &[u8], cause: &str) {
    assert_fails(usual(file).apply(file), cause);
}

#[track_caller]
pub fn assert_says(report: impl Debug, cause: &str) {
    let text = format!("{report:?}");
    assert!(text.contains(cause), "{text} lacks {cause:?}");
}

/// A copy of `file` whose stack segment covers these bytes of it.
pub fn with_segment_over(file: &[u8], offset: u64, filesz: u64) -> Vec<u8> {
    edit_segment(file, segment_index(file, PT_GNU_STACK), |segment| {
        *segment = Segment { offset, filesz, ..*segment }
    })
}

/// A copy of `file` with `len` more zeros at its end, and the segment that loads them. That takes the
/// place of the stack segment.
pub fn with_last_load(file: &[u8], len: u64) -> (Vec<u8>, Segment) {
    let offset = file.len() as u64;
    let vaddr = 0x10_0000 + offset;
    let load = Segment {
        kind: PT_LOAD,
        flags: PF_R,
        offset,
        vaddr,
        paddr: vaddr,
        filesz: len,
        memsz: len,
        align: 4096,
    };
    let mut file = edit_segment(file, segment_index(file, PT_GNU_STACK), |segment| *segment = load);
    file.resize((offset + len) as usize, 0);
    (file, load)
}
