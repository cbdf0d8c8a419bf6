//! Small packages that stand for very many names or very large manifests are refused, or read as plain text.

use super::calls::*;
use crate::harness::assert_fails;
use kernpress_fixtures::*;

#[track_caller]
fn refused(package: &[u8], cause: &str) {
    let dir = Dir::with(package);
    assert_fails(&dir, cause, || try_inspect(&dir, "in"));
    assert_fails(&dir, cause, || try_verify(&dir, "in"));
    assert_fails(&dir, cause, || try_shrink(&dir, "in", "out", &deleting_all_but("gfx1100")));
}

fn named(key: &str, name: &str) -> Vec<u8> {
    [pax_header(&[(key, name)]), tar_symbolic_link("a", "b")].concat()
}

#[test]
fn names_are_limited_in_length_depth_and_sum() {
    let (long, deep) = ("n".repeat(4097), "d/".repeat(257) + "a");
    refused(&tar_of(&[named("path", &long)]), "more than 4096 bytes");
    refused(&tar_of(&[named("linkpath", &long)]), "more than 4096 bytes");
    refused(&zip(&[(&long, b"")]), "more than 4096 bytes");
    refused(&tar_of(&[named("path", &deep)]), "more than 256 directories deep");
    refused(&zip(&[(&deep, b"")]), "more than 256 directories deep");
    let thousand = zstd(&named("path", &long[1..]).repeat(1000), 1);
    refused(&thousand.repeat(33), "names of its members take more than 128 MiB");

    let dir = Dir::with(&tar_of(&[named("path", &long[1..]), named("path", &deep[2..])]));
    inspect(&dir, "in");
}

#[test]
fn a_packages_own_manifest_is_limited() {
    let (library, lines) = (sample(), "a,,\n".repeat(1_000_001));
    let dir = Dir::with(&deflated_zip(&[("a.so", &library), (RECORD, lines.as_bytes())]));
    assert_fails(&dir, "at most 1000000 lines", || try_shrink(&dir, "in", "out", &compressing()));
    let control = tar(&[("md5sums", &vec![b'\n'; (64 << 20) + 1])]);
    refused(&deb_of(&control, &tar(&[]), Compression::Zstd), "at most 64 MiB");
    let mut layout = OciLayout::new(&[], Compression::None);
    layout.files.insert("index.json".into(), format!("[{}0]", "0,".repeat(100_000)).into_bytes());
    refused(&layout.tarball(), "more than 100000 values");
}

#[test]
fn an_installed_manifest_past_the_limit_counts_as_any_other_list() {
    let library = sample();
    let rows = record(&[("a.so", &library)]) + &"a,,\n".repeat(1_000_000);
    let dir = Dir::with(&tar(&[("a.so", &library), (RECORD, rows.as_bytes())]));
    assert_has(&shrink_to_a_copy(&dir, "in", &compressing()).notes.join("\n"), "its hash is in");
}
