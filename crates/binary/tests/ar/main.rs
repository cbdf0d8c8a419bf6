//! Tests of reading and writing static libraries.

mod bodies;
#[path = "../mutation/mod.rs"]
mod mutation;

use bodies::*;
use kernpress_binary::Error;
use kernpress_binary::ar::{self, Member};
use kernpress_fixtures::raw_archive;
use object::BinaryFormat;
use std::fs;
use std::process::Command;

/// The name of each symbol in the index, with the position of its member.
fn index(archive: &[u8]) -> Option<Vec<(&str, usize)>> {
    let entries = ar::index(archive).unwrap()?;
    Some(entries.iter().map(|entry| (str::from_utf8(entry.name).unwrap(), entry.member)).collect())
}

fn members<'a>(contents: [&'a [u8]; 2]) -> [Member<'a>; 2] {
    [
        Member { name: b"a.o", content: contents[0] },
        Member { name: LONG_NAME.as_bytes(), content: contents[1] },
    ]
}

#[test]
fn every_form_keeps_its_names_and_its_stored_index() {
    for (old, symbols) in [
        (gnu_archive(), [("b", 1), ("a", 0)]),
        (microsoft_archive(), [("a", 0), ("b", 1)]),
        (bsd_archive(), [("a", 0), ("b", 1)]),
    ] {
        assert_eq!(ar::members(&old).unwrap(), members([b"one", b"three"]));
        assert_eq!(index(&old).unwrap(), symbols);
        let contents: [&[u8]; 2] = [b"much longer than it was", b""];
        let new = ar::with_contents(&old, &contents).unwrap();
        assert_eq!(ar::members(&new).unwrap(), members(contents));
        assert_eq!(index(&new).unwrap(), symbols);
    }
}

#[test]
fn microsofts_form_changes_only_in_lengths_and_offsets() {
    let old = microsoft_archive();
    let new = ar::with_contents(&old, &[b"longer", b"x"]).unwrap();
    assert_eq!(ar::with_contents(&new, &[b"one", b"three"]).unwrap(), old);
    // The reader uses the second index, so the first is checked here.
    let raw = ar::raw_members(&new).unwrap();
    let last_header = raw[4].content.start as u32 - 60;
    assert_eq!(new[raw[0].content.clone()][8..12], last_header.to_be_bytes());
}

/// The reader ends the name of an index at its first space, so the writer must too.
#[test]
fn an_index_with_stray_bytes_after_its_name_is_updated() {
    let mut old = microsoft_archive();
    let second_header = ar::raw_members(&old).unwrap()[1].content.start - 60;
    old[second_header + 5] = b'W';
    let new = ar::with_contents(&old, &[&[0; 200], b"x"]).unwrap();
    assert_eq!(index(&new).unwrap(), [("a", 0), ("b", 1)]);
}

#[test]
fn an_archive_with_no_index_gets_none() {
    let object = object_file(BinaryFormat::Elf, "a");
    assert_eq!(index(&ar::with_contents(&raw_archive(&[("a.o/", &object)]), &[&object]).unwrap()), None);
}

#[test]
fn a_new_archive_has_an_index_if_it_has_an_object() {
    let object = object_file(BinaryFormat::Coff, "b");
    assert_eq!(index(&ar::create(&members([b"text", b"more text"])).unwrap()), None);
    assert_eq!(index(&ar::create(&members([b"text", &object])).unwrap()).unwrap(), [("b", 1)]);
    assert_eq!(ar::create(&[]).unwrap(), ar::MAGIC);
}

#[test]
fn a_name_need_not_be_ascii() {
    let content = &object_file(BinaryFormat::Elf, "a");
    for name in ["größe.o".as_bytes(), b"gr\xf6\xdfe_in_latin_1.o"] {
        let archive = ar::create(&[Member { name, content }]).unwrap();
        assert_eq!(ar::members(&archive).unwrap(), [Member { name, content }]);
        assert_eq!(index(&archive).unwrap(), [("a", 0)]);
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_new_archive_is_llvms() {
    let object = object_file(BinaryFormat::Elf, "a");
    let cases: [&[(&str, &[u8])]; 4] = [
        &[("a.o", &object), (LONG_NAME, b"odd")],
        &[(LONG_NAME, &object), (LONG_NAME, &object)],
        &[("größe.o", &object)],
        &[("text", b"no object")],
    ];
    for case in cases {
        let dir = tempfile::tempdir().unwrap();
        for (name, content) in case {
            fs::write(dir.path().join(name), content).unwrap();
        }
        let names = case.iter().map(|(name, _)| name);
        let status =
            Command::new("llvm-ar-22").args(["qcD", "llvm.a"]).args(names).current_dir(&dir).status();
        assert!(status.unwrap().success());
        let members =
            Vec::from_iter(case.iter().map(|&(name, content)| Member { name: name.as_bytes(), content }));
        assert!(
            ar::create(&members).unwrap() == fs::read(dir.path().join("llvm.a")).unwrap(),
            "{}",
            case[0].0
        );
    }
}

#[test]
fn a_raw_member_gives_its_header_for_another_length() {
    let archive = raw_archive(&[("debian-binary", b"2.0\n")]);
    let [member] = &ar::raw_members(&archive).unwrap()[..] else { panic!("not one member") };
    assert_eq!((member.name(), &archive[member.content.clone()]), (&b"debian-binary"[..], &b"2.0\n"[..]));
    assert_eq!(member.header_for(2).unwrap(), raw_archive(&[("debian-binary", b"xx")])[8..68]);
    assert!(matches!(member.header_for(10_000_000_000), Err(Error::Limit(_))));
}

#[test]
fn an_archive_that_is_cut_short_is_damaged() {
    let archive = gnu_archive();
    for len in [archive.len() - 2, archive.len() - 30] {
        assert!(matches!(ar::members(&archive[..len]), Err(Error::Damaged(_))));
        assert!(matches!(ar::raw_members(&archive[..len]), Err(Error::Damaged(_))));
    }
}

#[test]
fn a_damaged_archive_is_refused_or_stays_whole() {
    mutation::run_damaged(&ar_seeds(), |_| 0..0, ar);
}
