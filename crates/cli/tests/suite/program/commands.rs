//! The commands on the sample library: flags, reports and the handling of files.

use kernpress_fixtures::*;

#[test]
fn shrink_shortens_the_sample_and_reports_it() {
    let dir = Dir::with(&sample());
    let report = dir.json("kernpress shrink --rocm 6.2 in -o out");
    assert_eq!(report["bytes_before"], dir.len("in"));
    assert_eq!(report["bytes_after"], dir.len("out"));
    assert_eq!(newest_need(&report), "6.2");
    assert!(dir.len("out") * 4 < dir.len("in"));
    assert_has(&dir.run("kernpress verify out --against in"), "12 code objects in 2 containers");
    dir.run("kernpress extract in -o a; kernpress extract out -o b; diff -r a b");
    assert_eq!(dir.names("a").len(), 12);
}

#[test]
fn a_second_shrink_changes_nothing() {
    let dir = Dir::with(&sample());
    assert_has(
        &dir.run("kernpress shrink --rocm 6.2 in -o once; kernpress shrink --rocm 6.2 once -o twice"),
        "already compressed",
    );
    assert_eq!(dir.read("once"), dir.read("twice"));
}

#[test]
fn the_result_does_not_depend_on_the_thread_count() {
    Dir::with(&sample())
        .run("kernpress shrink --rocm 6.2 in -o a -j1; kernpress shrink --rocm 6.2 in -o b -j7; cmp a b");
}

#[test]
fn paths_may_hold_spaces_and_bytes_that_are_not_utf_8() {
    let dir = Dir::with(&sample());
    let report = dir.json(r"mv in $'a b\xff'; kernpress shrink --rocm 6.2 $'a b\xff' -o 'c d'");
    assert_eq!(report["bytes_after"], dir.len("c d"));
}

#[test]
fn higher_levels_are_smaller() {
    let dir = Dir::with(&sample());
    let size = |flag| {
        dir.json(&format!("kernpress shrink --rocm 6.2 in --dry-run {flag}"))["device_bytes_after"].as_u64()
    };
    assert!(size("--level 1") > size("") && size("") > size("--best"));
    assert_eq!(dir.names("."), ["in"]);
}

#[test]
fn in_place_keeps_modes_and_symbolic_links_and_goes_on_after_a_bad_file() {
    let dir = Dir::with(&sample());
    dir.run("chmod 751 in; ln -s in link; ln in hard; echo text > bad");
    let (_, errors) = dir.exits(1, "kernpress shrink --rocm 6.2 --in-place bad link");
    assert_has(&errors, "bad: unsupported");
    assert_has(&errors, "1 other hard link");
    assert_eq!(dir.run("stat -c %a in; readlink link"), "751\nin\n");
    assert!(dir.len("in") < dir.len("hard"));
}

#[test]
fn a_file_without_device_code_is_copied_unchanged() {
    let dir = Dir::new();
    assert_has(
        &dir.run("kernpress shrink --rocm 6.2 /bin/bash -o out; cmp /bin/bash out; test -x out"),
        "no offload bundles",
    );
}

#[test]
fn inspect_rows_add_up_to_the_file() {
    let dir = Dir::with(&sample());
    dir.run("kernpress shrink --rocm 6.2 in -o out; kernpress extract in -o code --gpu GFX942");
    let gfx942: usize = dir.names("code").iter().map(|name| dir.len(&format!("code/{name}"))).sum();
    for name in ["in", "out"] {
        let report = dir.json(&format!("kernpress inspect {name}"));
        let rows = report["rows"].as_array().unwrap();
        assert_eq!(rows.iter().map(|row| row["stored"].as_u64().unwrap()).sum::<u64>(), dir.len(name) as u64);
        assert_eq!(rows.iter().find(|row| row["name"] == "gfx942").unwrap()["plain"], gfx942);
    }
    assert_has(&dir.run("kernpress inspect out"), "2 x zstd bundle v2");
}

#[test]
fn verify_tells_pruned_and_altered_code_from_the_original() {
    let dir = Dir::with(&sample());
    dir.run("kernpress shrink --rocm 6.2 in -o out --keep gfx1100; kernpress verify out --against in --keep gfx1100");
    dir.fails("kernpress verify out --against in", "gfx1030 is missing");
    dir.write("altered", patched(&sample(), section_offset(&sample(), ".hip_fatbin") + 5000, b"oops"));
    dir.fails("kernpress verify altered --against in", "differs from the original's");
}

#[test]
fn a_library_for_old_rocm_stays_plain_unless_asked() {
    let sample = sample();
    let dir = Dir::with(&patched(&sample, find(&sample, b"Debian clang").unwrap(), b"roc-6.1.2 "));
    assert_has(&dir.run("kernpress shrink in -o out; cmp in out"), "--rocm 6.2 would save about 203.");
    assert_eq!(newest_need(&dir.json("kernpress shrink in -o out --rocm 6.2")), "6.2");
}

#[test]
fn below_rocm_6_2_only_pruning_applies() {
    let dir = Dir::with(&sample());
    dir.run("kernpress shrink in -o out --rocm 5.7; cmp in out");
    assert!(newest_need(&dir.json("kernpress shrink in -o out --rocm 6.1.2 --keep gfx1030")).is_null());
    assert!(dir.len("out") * 3 < dir.len("in"));
    assert_has(&dir.run("kernpress inspect out"), "2 x plain bundle");
    dir.run("kernpress shrink --rocm 6.2 in -o packed");
    assert_has(
        &dir.run("kernpress shrink packed -o plain --rocm 6.1; kernpress inspect plain"),
        "2 x plain bundle",
    );
}

#[test]
fn pruning_a_well_compressed_library_never_makes_it_larger() {
    let dir = Dir::with(&sample());
    dir.run("kernpress shrink --rocm 6.2 --in-place in --best");
    let (printed, _) = dir.exits(
        0,
        "kernpress shrink --rocm 6.2 in -o out --keep gfx90a,gfx942,gfx1100,gfx1200 --level 1 --json",
    );
    let report: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert!(report["device_bytes_after"].as_u64() < report["device_bytes_before"].as_u64());
}

#[test]
fn wrong_usage_exits_with_2() {
    let dir = Dir::with(&sample());
    let cases = [
        "",
        "-o a --in-place",
        "in -o a",
        "-o a --level 23",
        "-o a --level 3 --best",
        "-o a -j0",
        "-o a --rocm x",
    ];
    for flags in cases.into_iter().chain([
        "-o a --keep gfx110",
        "-o a --keep gfx11000",
        "-o a --keep ''",
        "-o a --keep gfx90a:xnack",
    ]) {
        dir.exits(2, &format!("kernpress shrink in {flags}"));
    }
}
