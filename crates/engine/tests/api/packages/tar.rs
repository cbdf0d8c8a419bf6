//! Tar files, judged by tar.

use super::calls::*;
use crate::harness::assert_fails;
use kernpress_fixtures::*;

/// A listing without the column that has the sizes.
fn without_column(listing: &str, column: usize) -> Vec<Vec<&str>> {
    let words = |line| {
        str::split_whitespace(line)
            .enumerate()
            .filter(|&(at, _)| at != column)
            .map(|(_, word)| word)
            .collect()
    };
    listing.lines().map(words).collect()
}

#[test]
#[ignore = "needs the peers"]
fn a_tar_file_keeps_all_but_the_code() {
    let dir = Dir::new();
    dir.run(TREE);
    shrink(&dir, "tree", "expected", &compressing());
    for (format, compress) in [
        ("--format=pax --xattrs", "cat"),
        ("--format=gnu", "gzip -1"),
        ("--format=ustar", "xz -0 --check=crc32"),
        ("--format=pax", "zstd -1"),
        ("--format=oldgnu", "bzip2 -3"),
    ] {
        dir.run(&format!("tar c {format} --owner=me:1234 --sort=name -C tree . | {compress} >in"));
        shrink_and_verify(&dir, "in", "out", &on_threads(1, installed(compressing())));
        shrink(&dir, "in", "other", &on_threads(3, installed(compressing())));
        verify_against(&dir, "out", "tree");
        dir.run("cmp out other; rm -rf site; mkdir site; tar xf out --xattrs -C site; diff -r site expected");
        let [before, after] =
            ["in", "out"].map(|name| dir.run(&format!("tar tvvf {name} --xattrs --full-time")));
        assert_eq!(without_column(&after, 2), without_column(&before, 2), "{compress}");
        assert_eq!(dir.read("out")[..4], dir.read("in")[..4]);
        assert_eq!(inspect(&dir, "out").files.len(), 2);

        extract(&dir, "out", "code");
        pack(&dir, "out");
        expand(&dir, "out", "back");
        verify_against(&dir, "back", "in");
    }
}

#[test]
fn a_size_in_an_extended_header_is_updated() {
    let dir = Dir::with(&sample());
    let size = sample().len().to_string();
    dir.write("in.tar", tar_of(&[pax_header(&[("size", &size)]), tar_file("in", &sample())]));
    shrink(&dir, "in.tar", "out.tar", &compressing());
    shrink(&dir, "in", "out", &compressing());
    dir.run("tar xOf out.tar | cmp - out");
}

#[test]
#[ignore = "needs the peers"]
fn damage_is_an_error_and_no_name_leads_out() {
    let dir = Dir::new();
    dir.write("a.so", sample());
    dir.write("noise", noise(1, 50_000));
    for compress in ["cat", "gzip", "xz", "zstd", "bzip2"] {
        dir.run(&format!("tar c a.so noise | {compress} >in"));
        let good = dir.read("in");
        let flipped = patched(&good, if compress == "cat" { 30 } else { good.len() - 3000 }, b"oops");
        for bad in [&good[..good.len() - 20_000], &flipped] {
            dir.write("bad.tar", bad);
            assert_fails(&dir, "damaged", || try_shrink(&dir, "bad.tar", "bad.tar", &Default::default()));
            assert_fails(&dir, "damaged", || try_verify(&dir, "bad.tar"));
            assert_fails(&dir, "damaged", || try_inspect(&dir, "bad.tar"));
            assert_eq!(dir.read("bad.tar"), bad);
        }
    }
    dir.run("tar cPf up.tar --transform 's,^,../,' a.so; mkdir code");
    assert_fails(&dir, "leads out of the output", || {
        kernpress_engine::extract(dir.path("up.tar"), dir.path("code"), &Default::default())
    });
}

#[test]
#[ignore = "needs the peers"]
fn streams_may_follow_each_other_and_zeros_the_last() {
    let dir = Dir::with(&sample());
    let plain = tar(&[("in", &sample())]);
    for compression in [Compression::Gzip, Compression::Bzip2, Compression::Xz] {
        let [first, second] = [&plain[..9000], &plain[9000..]].map(|part| compression.compress(part));
        dir.write("padded", [first, second, vec![0; 700]].concat());
        shrink(&dir, "padded", "out", &installed(compressing()));
        dir.run("tar xOf out >library");
        verify_against(&dir, "library", "in");
        assert!(dir.len("library") < 50_000);
    }
}

#[test]
fn a_size_past_the_limit_is_refused_at_once() {
    // One tebibyte, in GNU's binary notation.
    let size = [0x80, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0];
    let mut bytes = patched(&tar(&[("a", b"x")]), TAR_SIZE.start, &size);
    repair_tar_checksums(&mut bytes);
    let dir = Dir::with(&bytes);
    assert_fails(&dir, "unpacks to more than 512 GiB", || try_inspect(&dir, "in"));
}

#[test]
fn an_end_that_gnu_tar_takes_is_kept_as_it_is() {
    let (dir, entry) = (Dir::new(), tar_file("a.so", &sample()));
    let second = tar(&[("b.so", &sample())]);
    for (end, unopened) in [(Vec::new(), 0), ([&[0; 1024], &second[..]].concat(), 1)] {
        dir.write("in", [&entry[..], &end].concat());
        assert_eq!(shrink_and_verify(&dir, "in", "out", &compressing()).skipped.len(), unopened);
        assert_eq!(dir.run("tar tf out"), "a.so\n");
        assert!(dir.read("out").ends_with(&end) && dir.len("out") < dir.len("in"));
    }
}
