//! Which size of a wheel counts, and that other programs read what is deflated into it.

use kernpress_fixtures::*;

/// Writes `in`, a wheel that Python has deflated as hard as it can.
fn deflated_wheel(members: &[(&str, &[u8])]) -> Dir {
    let dir = Dir::new();
    dir.write("stored.zip", wheel(members));
    dir.run(
        "python3 -c 'import zipfile as z
with z.ZipFile(\"stored.zip\") as old, z.ZipFile(\"in\", \"w\", z.ZIP_DEFLATED, compresslevel=9) as new:
    for name in old.namelist(): new.writestr(name, old.read(name))'",
    );
    dir
}

/// Unpacks `out` with Python, and returns one member.
fn installed(dir: &Dir, name: &str) -> Vec<u8> {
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
    let dir = deflated_wheel(&[("p/grows", &grows), ("p/gains", &gains)]);
    let report = dir.json("kernpress shrink --cuda 12.0 in -o out");
    assert_has(report["files"][0]["unchanged"].as_str().unwrap(), "--minimize installed would save");
    assert_eq!(report["files"][0]["bytes_after"], grows.len());
    assert_eq!(installed(&dir, "p/grows"), grows);
    assert_eq!(codecs(&installed(&dir, "p/gains")), [(80, LZ4)]);
    assert!(dir.len("out") < dir.len("in"));

    let dir = deflated_wheel(&[("p/grows", &grows)]);
    dir.run("kernpress shrink --cuda 12.0 in -o out; cmp in out");
    assert_has(
        &dir.exits(0, "kernpress shrink --cuda 12.0 in -o out --minimize installed").1,
        "the package grew",
    );
    assert_eq!(codecs(&installed(&dir, "p/grows")), [(80, LZ4)]);
}

#[test]
#[ignore = "needs the peers"]
fn a_member_that_compressing_would_grow_is_still_pruned() {
    let small = entry_of(CUBIN, 75, 0, &noise(1, 400), 0);
    let dir = deflated_wheel(&[("p/a", &fatbin(&[small, suits_deflate(80)]))]);
    dir.run("kernpress shrink --cuda 12.0 in -o out --keep sm_80 --best; kernpress verify out --against in --keep sm_80");
    assert_eq!(codecs(&installed(&dir, "p/a")), [(80, 0)]);
    assert!(dir.len("out") < dir.len("in"));
}

#[test]
fn a_wheel_does_not_grow_by_its_own_headers() {
    // The member gains eight bytes, and its size gets no shorter. The RECORD had no hash for it, and gets one.
    let content = [noise(1, 960), vec![0; 32]].concat();
    let member = fatbin(&[entry_of(CUBIN, 80, 0, &content, 0)]);
    let dir = Dir::with(&zip(&[("p/a", &member), (RECORD, b"p/a,,\n")]));
    let report = dir.json("kernpress shrink --cuda 12.0 in -o out");
    assert_eq!(dir.read("out"), dir.read("in"));
    assert_has(report["files"][0]["unchanged"].as_str().unwrap(), "the download would not get smaller");
}

#[test]
#[ignore = "needs the peers"]
fn a_member_of_several_parts_is_the_same_on_any_number_of_threads() {
    let filler = entry_of(77, 80, 0, &code("filler").repeat(700), 0);
    let dir = deflated_wheel(&[("p/a", &fatbin(&[suits_lz4(80), filler.clone()]))]);
    dir.run("kernpress shrink --cuda 12.0 in -o out -j1; kernpress shrink --cuda 12.0 in -o other -j3; cmp out other");
    let member = installed(&dir, "p/a");
    assert!(member.len() > 8 << 20 && member.ends_with(&filler) && codecs(&member)[0] == (80, LZ4));
}

#[test]
fn lz4_entries_are_compressed_anew_where_that_wins() {
    // A block of nothing but literals: a token, the rest of their count, and the bytes.
    let plain = image();
    let count = [vec![0xf0], vec![0xff; (plain.len() - 15) / 255], vec![((plain.len() - 15) % 255) as u8]];
    let dir = Dir::with(&fatbin(&[entry_of(
        CUBIN,
        80,
        LZ4,
        &[count.concat(), plain.clone()].concat(),
        plain.len(),
    )]));
    dir.run("kernpress shrink in -o out --best; kernpress verify out --against in");
    assert!(dir.len("out") < dir.len("in") / 4 && codecs(&dir.read("out")) == [(80, LZ4)]);
    dir.run("kernpress shrink out -o again --level 1; cmp out again");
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
    dir.run("kernpress shrink in -o out; cmp in out");
    dir.run("kernpress shrink in -o asked --rocm 6.2");
    assert!(dir.len("asked") > dir.len("in"));
}
