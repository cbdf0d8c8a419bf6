//! What the fuzzer and the seeded test do with each input.
//!
//! The fuzz target includes this file by its path, so it uses only std and the fuzz crate's dependencies.

use kernpress_binary::ar::{self, Member};
use kernpress_binary::data_object::{self, Data};
use kernpress_fixtures::raw_archive;
use object::{Architecture, BinaryFormat};

pub const LONG_NAME: &str = "a_name_that_fits_no_header.o";

/// An object that defines `symbol`.
pub fn object_file(format: BinaryFormat, symbol: &str) -> Vec<u8> {
    let symbols = vec![(symbol.as_bytes(), 0..3)];
    let data = Data { section: ".data", writable: true, align: 1, content: b"abc", exported: false, symbols };
    data_object::write(format, Architecture::X86_64, &[data]).unwrap()
}

/// An archive whose members hold `one` and `three`. It is built twice, since its indices need their offsets.
fn with_offsets(build: impl Fn([u32; 2]) -> Vec<u8>) -> Vec<u8> {
    let draft = build([0; 2]);
    let members = ar::raw_members(&draft).unwrap();
    let header_at = |from_end: usize| members[members.len() - from_end].content.start as u32 - 60;
    build([header_at(2), header_at(1)])
}

/// Its index lists the second member's symbol first, and neither member is an object.
pub fn gnu_archive() -> Vec<u8> {
    with_offsets(|[first, second]| {
        let index = [&[2, second, first].map(u32::to_be_bytes).concat()[..], b"b\0a\0"].concat();
        let names = format!("{LONG_NAME}/\n");
        raw_archive(&[("/", &index), ("//", names.as_bytes()), ("a.o/", b"one"), ("/0", b"three")])
    })
}

pub fn microsoft_archive() -> Vec<u8> {
    with_offsets(|[first, second]| {
        let index = [&[2, first, second].map(u32::to_be_bytes).concat()[..], b"a\0b\0"].concat();
        let sorted =
            [&[2, first, second, 2].map(u32::to_le_bytes).concat()[..], b"\x01\0\x02\0a\0b\0"].concat();
        let names = format!("{LONG_NAME}\0");
        raw_archive(&[
            ("/", &index),
            ("/", &sorted),
            ("//", names.as_bytes()),
            ("a.o/", b"one"),
            ("/0", b"three"),
        ])
    })
}

pub fn bsd_archive() -> Vec<u8> {
    with_offsets(|[first, second]| {
        let index = [&[16, 0, first, 2, second, 4].map(u32::to_le_bytes).concat()[..], b"a\0b\0"].concat();
        let named = format!("{LONG_NAME}three");
        raw_archive(&[
            ("__.SYMDEF", &index),
            ("a.o", b"one"),
            (&format!("#1/{}", LONG_NAME.len()), named.as_bytes()),
        ])
    })
}

/// A small archive in each form, and one of real objects.
pub fn ar_seeds() -> Vec<Vec<u8>> {
    let objects =
        [(BinaryFormat::Elf, "a"), (BinaryFormat::Coff, "b")].map(|(format, name)| object_file(format, name));
    let members = objects.each_ref().map(|content| Member { name: LONG_NAME.as_bytes(), content });
    vec![gnu_archive(), microsoft_archive(), bsd_archive(), ar::create(&members).unwrap()]
}

/// Reads any bytes that pass for an archive, gives its members other contents, and makes a new archive of them.
///
/// Any step may refuse, and none may panic. Members with ordinary names must come back as they were written.
pub fn ar(file: &[u8]) {
    if !ar::is_archive(file) {
        return;
    }
    for member in ar::raw_members(file).unwrap_or_default() {
        assert!(member.name().len() <= 16 && member.content.end <= file.len());
        member.header_for(member.content.len()).unwrap();
    }
    let Ok(members) = ar::members(file) else { return };
    let is_ordinary = |name: &[u8]| {
        name.first().is_some_and(u8::is_ascii_alphanumeric)
            && !name.iter().any(|byte| b"/\n\0".contains(byte))
    };
    let has_ordinary_names = members.iter().all(|member| is_ordinary(member.name));

    let created = ar::create(&members).unwrap();
    if has_ordinary_names {
        assert_eq!(ar::members(&created).unwrap(), members);
        ar::index(&created).unwrap();
    }

    let halves = Vec::from_iter(
        members.iter().map(|old| Member { content: &old.content[old.content.len() / 2..], ..*old }),
    );
    let rewritten = ar::with_contents(file, &Vec::from_iter(halves.iter().map(|member| member.content)));
    if let (Ok(rewritten), Ok(index), true) = (rewritten, ar::index(file), has_ordinary_names) {
        assert_eq!(ar::members(&rewritten).unwrap(), halves);
        assert_eq!(ar::index(&rewritten).unwrap(), index);
    }
}
