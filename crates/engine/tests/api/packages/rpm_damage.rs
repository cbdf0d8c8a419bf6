//! RPM packages that are damaged, not understood, or over a limit.

use super::calls::*;
use crate::harness::assert_fails;
use kernpress_fixtures::*;

fn parts() -> RpmParts {
    let code = bundle(&["gfx906", "gfx1100"]);
    RpmParts::new(
        &[("lib/k.co", RpmFile::Regular(&code)), ("text", RpmFile::Regular(b"words"))],
        Cpio::NewAscii,
    )
}

fn with_main(tag: u32, value: RpmValue) -> RpmParts {
    let mut parts = parts();
    parts.main.insert(tag, value);
    parts
}

fn with_signature(tag: u32, value: RpmValue) -> RpmParts {
    let mut parts = parts();
    parts.signature.insert(tag, value);
    parts
}

fn with_cpio(change: impl FnOnce(&[u8]) -> Vec<u8>) -> RpmParts {
    let parts = parts();
    RpmParts { cpio: change(&parts.cpio), compression: Compression::Zstd, ..parts }
}

fn replaced(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    patched(bytes, find(bytes, old.as_bytes()).unwrap(), new.as_bytes())
}

fn text(text: &str) -> RpmValue {
    RpmValue::String(text.into())
}

#[track_caller]
fn refused(package: &[u8], cause: &str) {
    let dir = Dir::with(package);
    assert_fails(&dir, cause, || try_shrink(&dir, "in", "out", &keeping("gfx1100")));
    assert_fails(&dir, cause, || try_verify(&dir, "in"));
}

#[test]
fn each_digest_is_checked() {
    for tag in [269, 273, 279] {
        refused(&with_signature(tag, text("00")).build(), &format!("does not have the digest in tag {tag}"));
    }
    refused(&with_signature(1004, RpmValue::Binary(vec![0; 16])).build(), "the MD5 digest");
    for tag in 5121..=5124 {
        refused(&with_main(tag, text("00")).build(), "its payload does not have the digest");
    }
    refused(
        &with_cpio(|cpio| replaced(cpio, "words", "wards")).build(),
        "text: damaged: it does not have the digest",
    );

    // rpm takes either digest of the payload.
    let mut recompressed = with_main(5092, text("00"));
    try_verify(&Dir::with(&recompressed.build()), "in").unwrap();
    recompressed.main.insert(5097, text("00"));
    refused(&recompressed.build(), "its payload does not have the digest");
}

#[test]
fn the_payload_must_hold_the_headers_files() {
    let second = |cpio: &[u8]| 1 + find(&cpio[1..], b"070701").unwrap();
    for (parts, cause) in [
        (with_cpio(|cpio| replaced(cpio, "./text", "./test")), "test is not in the main header"),
        (
            with_cpio(|cpio| cpio[second(cpio)..].into()),
            "lib/k.co is in the main header, but not in the payload",
        ),
        (with_cpio(|cpio| [&cpio[..second(cpio)], cpio].concat()), "lib/k.co is in the payload twice"),
        (with_cpio(|cpio| cpio[..200].into()), "lib/k.co: damaged: cut short"),
        (with_cpio(|cpio| [cpio, &vec![0; 2 << 20]].concat()), "more data follows"),
        (with_main(1028, RpmValue::Int32(vec![1, 5])), "but 1 by the main header"),
        (with_main(1030, RpmValue::Int16(vec![1])), "tag 1030 has 1 values for 2 files"),
        (
            with_main(1096, RpmValue::Int32(vec![1, 1])),
            "text is a hard link to lib/k.co, but has another size",
        ),
        (with_main(1116, RpmValue::Int32(vec![0, 9])), "a file is in directory 9 of 2"),
    ] {
        refused(&parts.build(), cause);
    }
}

#[test]
fn a_package_that_is_cut_short_anywhere_is_damaged() {
    let whole = with_cpio(<[u8]>::to_vec).build();
    for len in (4..whole.len()).step_by(37).chain([whole.len() - 1]) {
        refused(&whole[..len], "damaged");
    }
}

#[test]
fn what_is_not_understood_is_refused() {
    refused(&with_main(1124, text("drpm")).build(), "unsupported: its payload has the format drpm");
    refused(&with_main(5114, RpmValue::Int32(vec![7])).build(), "unsupported: it has version 7");
    refused(
        &with_main(5011, RpmValue::Int32(vec![6])).build(),
        "unsupported: it uses the digest algorithm 6",
    );
    let lzma = RpmParts { cpio: b"\x5d\0\0\x80".into(), ..with_main(1125, text("lzma")) };
    refused(&lzma.build(), "unsupported: its payload is compressed with lzma");

    // An unknown tag stops only a change.
    for (parts, tag) in [(with_main(5999, text("?")), 5999), (with_signature(280, text("?")), 280)] {
        let dir = Dir::with(&parts.build());
        try_verify(&dir, "in").unwrap();
        assert_fails(&dir, &format!("unknown tag {tag}"), || {
            try_shrink(&dir, "in", "out", &keeping("gfx1100"))
        });
    }
}

#[test]
fn an_array_of_the_wrong_length_that_rpm_ignores_stops_only_a_deletion() {
    let code = bundle(&["gfx906", "gfx1100"]);
    let files = [("k.co", RpmFile::Regular(&code)), ("table_gfx906.dat", RpmFile::Regular(b"table"))];
    let mut parts = RpmParts::new(&files, Cpio::NewAscii);
    parts.main.insert(1143, RpmValue::Int32(vec![0; 3]));
    let dir = Dir::with(&parts.build());
    shrink_and_verify(&dir, "in", "out", &keeping("gfx1100"));
    let cause = "no file can be deleted: damaged: tag 1143 has 3 values for 2 files";
    assert_fails(&dir, cause, || try_shrink(&dir, "in", "less", &deleting_all_but("gfx1100")));
}

#[test]
fn limits_are_checked_before_anything_is_unpacked() {
    refused(&with_main(5008, RpmValue::Int64(vec![1 << 40, u64::MAX])).build(), "more than 512 GiB");
    let directories = RpmValue::Strings(vec!["/".repeat(5000), "/".into()]);
    refused(&with_main(1118, directories).build(), "its names are over the limit");
    let parts = parts();
    refused(&parts.with_main_header(&patched(&parts.main_header(), 8, &[0xff; 4])), "main header: too large");
}

#[test]
fn damage_within_a_directory_is_an_error_only_under_the_usual_name() {
    let dir = Dir::new();
    dir.write("tree/delta.drpm", with_main(1124, text("drpm")).build());
    assert_eq!(try_verify(&dir, "tree").unwrap().skipped.len(), 1);
    dir.write("tree/cut.rpm", &parts().build()[..200]);
    assert_fails(&dir, "cut.rpm: signature header: damaged", || try_verify(&dir, "tree"));
}
