//! Which size of a wheel counts, and that Python reads what is deflated into it.

use super::calls::*;
use kernpress_engine::{Level, ShrinkOptions};
use kernpress_fixtures::*;

/// Lets `shrink` use LZ4, and not Zstandard.
fn for_cuda_12() -> ShrinkOptions {
    let mut options = ShrinkOptions::default();
    options.cuda = Some("12.0".parse().unwrap());
    options
}

/// Unpacks `out` with Python, and returns one member.
fn unpacked(dir: &Dir, name: &str) -> Vec<u8> {
    dir.run("rm -rf site; python3 -m zipfile -e out site");
    dir.read(&format!("site/{name}"))
}

/// A cubin that LZ4 makes smaller, but that deflates far better as it is.
fn suits_deflate(sm: u32) -> Vec<u8> {
    entry_of(CUBIN, sm, 0, &Vec::from_iter(noise(sm.into(), 60_000).iter().map(|byte| byte & 1)), 0)
}

/// One whose repeats are too far apart for deflate, and near enough for LZ4.
fn suits_lz4(sm: u32) -> Vec<u8> {
    entry_of(CUBIN, sm, 0, &noise(sm.into(), 40_000).repeat(4), 0)
}

#[test]
#[ignore = "needs the peers"]
fn a_member_that_would_grow_in_the_wheel_is_left() {
    let (grows, gains) = (fatbin(&[suits_deflate(80)]), fatbin(&[suits_lz4(80)]));
    let dir = Dir::with(&deflated_wheel(&[("p/grows", &grows), ("p/gains", &gains)]));
    let report = shrink(&dir, "in", "out", &for_cuda_12());
    assert_has(why_unchanged(&report.files[0]), "--minimize installed would save");
    assert_eq!(report.files[0].bytes_after, grows.len() as u64);
    assert_eq!(unpacked(&dir, "p/grows"), grows);
    assert_eq!(codecs(&unpacked(&dir, "p/gains")), [(80, LZ4)]);
    assert!(dir.len("out") < dir.len("in"));

    let dir = Dir::with(&deflated_wheel(&[("p/grows", &grows)]));
    shrink_to_a_copy(&dir, "in", &for_cuda_12());
    assert_has(&warnings(&shrink(&dir, "in", "out", &installed(for_cuda_12()))), "the package grew");
    assert_eq!(codecs(&unpacked(&dir, "p/grows")), [(80, LZ4)]);
}

#[test]
#[ignore = "needs the peers"]
fn a_member_that_compressing_would_grow_is_still_pruned() {
    let small = entry_of(CUBIN, 75, 0, &noise(1, 400), 0);
    let dir = Dir::with(&deflated_wheel(&[("p/a", &fatbin(&[small, suits_deflate(80)]))]));
    let mut options = for_cuda_12();
    options.keep = keeping("sm_80").keep;
    options.level = Level::BEST;
    shrink_and_verify(&dir, "in", "out", &options);
    assert_eq!(codecs(&unpacked(&dir, "p/a")), [(80, 0)]);
    assert!(dir.len("out") < dir.len("in"));
}

#[test]
fn a_wheel_does_not_grow_by_its_own_headers() {
    // The member gains eight bytes, and its size gets no shorter. The RECORD had a short hash of an unknown kind, and gets a SHA-256.
    let content = [noise(1, 960), vec![0; 32]].concat();
    let member = fatbin(&[entry_of(CUBIN, 80, 0, &content, 0)]);
    let dir = Dir::with(&zip(&[("p/a", &member), (RECORD, b"p/a,crc=1,\n")]));
    let report = shrink_to_a_copy(&dir, "in", &for_cuda_12());
    assert_has(why_unchanged(&report.files[0]), "the download would not get smaller");
}

#[test]
#[ignore = "needs the peers"]
fn a_member_of_several_parts_is_the_same_on_any_number_of_threads() {
    let filler = entry_of(77, 80, 0, &code("filler").repeat(700), 0);
    let dir = Dir::with(&deflated_wheel(&[("p/a", &fatbin(&[suits_lz4(80), filler.clone()]))]));
    shrink(&dir, "in", "out", &on_threads(1, for_cuda_12()));
    shrink(&dir, "in", "other", &on_threads(3, for_cuda_12()));
    assert!(dir.read("out") == dir.read("other"));
    let member = unpacked(&dir, "p/a");
    assert!(member.len() > 8 << 20 && member.ends_with(&filler) && codecs(&member)[0] == (80, LZ4));
}

#[test]
fn padding_an_old_host_id_is_no_reason_to_grow() {
    let host = ("host-x86_64-unknown-linux".into(), Vec::new());
    let plain = bundle_of(&[host, (id("gfx906"), noise(1, 3000))]);
    let best = ccob(2, 1, &plain, &zstd(&plain, 19));
    let dir = Dir::new();
    // In an object, as no default changes a bare bundle in a package.
    HIP.source(&dir, &best, 1, "");
    dir.run("cc -c lib.s -o a.o");
    dir.write("in", wheel(&[("p/a.o", &dir.read("a.o"))]));
    shrink_to_a_copy(&dir, "in", &Default::default());
    shrink(&dir, "in", "asked", &compressing());
    assert!(dir.len("asked") > dir.len("in"));
}

#[test]
fn a_wheel_that_grows_says_so() {
    let twins = ["gfx1100", "gfx1101"].map(|gpu| (id(gpu), noise(1, 100_000)));
    let dir = Dir::with(&deflated_wheel(&[("p/a.so", &packed(2, &bundle_of(&twins)))]));
    let mut options = ShrinkOptions::default();
    options.rocm = Some("6.1".parse().unwrap());
    assert_has(&warnings(&shrink(&dir, "in", "out", &options)), "the package grew by");
}
