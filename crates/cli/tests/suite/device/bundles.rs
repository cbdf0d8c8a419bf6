//! Bare bundles in every stored form, and the choice of entries.

use kernpress_engine::{ErrorKind, code_object, code_objects};
use kernpress_fixtures::*;

fn gpus_of(dir: &Dir, name: &str) -> Vec<String> {
    let report = dir.json(&format!("kernpress inspect {name}"));
    let devices = report["rows"].as_array().unwrap().iter().filter(|row| row["kind"] == "device");
    devices.map(|row| row["name"].as_str().unwrap().into()).collect()
}

#[test]
fn every_version_and_method_is_read_when_joined_or_padded() {
    let plain = bundle(&["gfx906", "gfx1100"]);
    let skippable = b"\x50\x2a\x4d\x18\x01\0\0\0x";
    let frames = [skippable, &zstd(&plain[..50], 1)[..], &zstd(&plain[50..], 1)].concat();
    let mut forms = vec![plain.clone()];
    for version in 1..=3 {
        forms.extend([
            packed(version, &plain),
            ccob(version, 0, &plain, &zlib(&plain)),
            ccob(version, 1, &plain, &frames),
        ]);
    }
    for padding in [&[][..], &[0; 7]] {
        let dir = Dir::with(&forms.join(padding));
        dir.run("kernpress verify in; kernpress shrink in -o out --rocm 6.2");
        assert_eq!(dir.json("kernpress inspect out")["containers"]["zstd bundle v2"], 10);
        assert_eq!(
            code_objects(&dir.read("out"), &"gfx1100".parse().unwrap()).unwrap(),
            vec![code("gfx1100"); 10]
        );
    }
}

#[test]
fn compressed_input_keeps_its_version_unless_a_runtime_is_named() {
    for (version, needs) in [(1, None), (2, Some("6.2")), (3, Some("7.1"))] {
        let dir = Dir::with(&packed(version, &bundle(&["gfx906"])));
        assert_eq!(newest_need(&dir.json("kernpress shrink in -o out")).as_str(), needs);
        assert!(dir.len("out") < dir.len("in"));
        assert_eq!(dir.read("out")[4], version as u8);
        dir.run("kernpress shrink in -o out --rocm 7.2");
        assert_eq!(dir.read("out")[4], 2);
    }
}

#[test]
fn a_smaller_payload_survives_conversion() {
    let plain = bundle(&["gfx906", "gfx908"]);
    let payload = zstd(&plain, 22);
    let dir = Dir::with(&ccob(3, 1, &plain, &payload));
    dir.run("kernpress shrink in -o out --rocm 6.2 --level 1");
    let out = dir.read("out");
    assert_eq!(out[29..out.len() - 4], payload[5..]);
    assert_eq!((out[4], out[28] & 4), (2, 4));
    dir.run("kernpress verify out");
}

#[test]
fn output_has_the_true_hash_and_a_checksum() {
    let plain = bundle(&["gfx906"]);
    let dir = Dir::with(&plain);
    dir.run("kernpress shrink --rocm 6.2 in -o out");
    let out = dir.read("out");
    assert_eq!(out, ccob(2, 1, &plain, &out[24..]));
    assert_eq!(out[28] & 4, 4);
}

#[test]
fn the_magic_never_occurs_in_a_payload() {
    let mut content = noise(1, 600_000);
    for at in (100..content.len() - 4).step_by(40_003) {
        content[at..at + 4].copy_from_slice(b"CCOB");
    }
    let plain = bundle_of(&[(id("gfx906"), content.clone()), (id("gfx908"), content)]);
    assert!(find(&packed(2, &plain)[4..], b"CCOB").is_some());
    for (input, level) in
        [(&plain, 1), (&plain, 6), (&plain, 20), (&ccob(2, 1, &plain, &zstd(&plain, 19)), 1)]
    {
        let dir = Dir::with(input);
        dir.run(&format!("kernpress shrink --rocm 6.2 in -o out --level {level}"));
        assert!(dir.len("out") < 620_000);
        assert_eq!(find(&dir.read("out")[1..], b"CCOB"), None);
    }
}

#[test]
fn the_window_reaches_the_previous_code_object_at_every_speed() {
    let content = noise(2, 12 << 20);
    let dir = Dir::with(&bundle_of(&[(id("gfx906"), content.clone()), (id("gfx908"), content)]));
    for level in [1, 3, 6, 9] {
        let report = dir.json(&format!("kernpress shrink --rocm 6.2 in --dry-run --level {level}"));
        assert!(report["bytes_after"].as_u64().unwrap() < (12 << 20) + 100_000, "level {level}");
    }
}

#[test]
fn keep_retains_whatever_can_serve_the_gpu() {
    let gpus = ["gfx1030", "gfx11-generic", "gfx9-generic", "gfx90a:sramecc+:xnack-", "gfx90a:xnack+"];
    let mut entries: Vec<_> = gpus.iter().map(|gpu| (id(gpu), code(gpu))).collect();
    entries.push(("hip-spirv64-amd-amdhsa--amdgcnspirv".into(), code("spirv")));
    let dir = Dir::with(&bundle_of(&entries));
    for (keep, expected) in [
        ("GFX90A", &[gpus[3], gpus[4], "amdgcnspirv"][..]),
        ("gfx90a:xnack-", &[gpus[3], "amdgcnspirv"]),
        ("'gfx1101; gfx906\r'", &[gpus[2], gpus[1], "amdgcnspirv"]),
        ("gfx1030 --keep gfx942", &[gpus[0], "amdgcnspirv"]),
    ] {
        dir.run(&format!("kernpress shrink --rocm 6.2 in -o out --keep {keep}"));
        assert_eq!(gpus_of(&dir, "out"), expected);
    }
}

#[test]
fn keep_accepts_a_bundle_that_never_had_the_gpu_and_refuses_an_absent_one() {
    let dir = Dir::with(&[bundle(&["gfx906", "gfx908"]), bundle(&["gfx908"])].concat());
    assert_eq!(dir.exits(0, "kernpress shrink in -o out --keep gfx906").1, "");
    dir.fails(
        "kernpress shrink --rocm 6.2 in -o new --keep gfx906,gfx1100",
        "nothing here runs on gfx1100; the file has gfx906, gfx908",
    );
}

#[test]
fn entries_that_share_content_survive_pruning() {
    let plain = bundle_of(&[(id("gfx900"), code("a")), (id("gfx906"), code("b")), (id("gfx908"), code("c"))]);
    let shared = patched(&plain, 32 + 24 + id("gfx900").len(), &plain[32..48]);
    let dir = Dir::with(&shared);
    dir.run("kernpress shrink in -o out --keep gfx900,gfx906 --rocm 6.0");
    assert_eq!(dir.len("out"), 4096 + code("a").len());
    for gpu in ["gfx900", "gfx906"] {
        assert_eq!(code_object(&dir.read("out"), &gpu.parse().unwrap()).unwrap(), code("a"));
    }
}

#[test]
fn lookup_prefers_the_closest_code_and_never_guesses() {
    let bytes = bundle(&["gfx11-generic", "gfx1100", "gfx90a:xnack+", "gfx90a:xnack-"]);
    let get = |gpu: &str| code_object(&bytes, &gpu.parse().unwrap()).map_err(|error| error.kind());
    assert_eq!(get("gfx1100"), Ok(code("gfx1100")));
    assert_eq!(get("gfx1151"), Ok(code("gfx11-generic")));
    assert_eq!(get("gfx90a:sramecc+:xnack-"), Ok(code("gfx90a:xnack-")));
    assert_eq!(get("gfx90a"), Err(ErrorKind::Request));
    assert_eq!(get("gfx1030"), Err(ErrorKind::Request));
    assert!(code_object(&sample(), &"gfx1100".parse().unwrap()).is_err());
}

#[test]
fn extract_keeps_hostile_ids_inside_its_folder() {
    let dir = Dir::with(&bundle_of(&[("../../a".into(), code("a")), ("__/__/a".into(), code("b"))]));
    dir.run("kernpress extract in -o code");
    assert_eq!(dir.names("code"), ["0000-______a.1.bin", "0000-______a.bin"]);
    assert_eq!(dir.read("code/0000-______a.bin"), code("a"));
}

#[test]
#[ignore = "needs the peers"]
fn llvm_reads_our_bundles_and_we_read_its() {
    let dir = Dir::new();
    dir.write("code", code("gfx906"));
    let target = format!("-type=o -targets={}", id("gfx906"));
    for llvm in [19, 22] {
        dir.run(&format!(
            "clang-offload-bundler-{llvm} {target} -input=code -output=theirs -compress -compression-level=1"
        ));
        assert_eq!(code_object(&dir.read("theirs"), &"gfx906".parse().unwrap()).unwrap(), code("gfx906"));
        dir.write("plain", bundle(&["gfx906", "gfx908"]));
        dir.run("kernpress verify theirs; kernpress shrink --rocm 6.2 plain -o ours");
        let unbundle = format!(
            "clang-offload-bundler-{llvm} {target} -unbundle -verbose -input=ours -output=back; cmp code back"
        );
        assert_has(&dir.exits(0, &unbundle).1, "Hashes match: Yes");
    }
}

#[test]
fn the_dash_that_llvm_19_appends_does_not_switch_a_feature_off() {
    let dir = Dir::with(&bundle(&["gfx950:xnack+-", "gfx950:xnack--"]));
    dir.run("kernpress extract in --gpu gfx950:xnack- -o out");
    assert_eq!(dir.names("out"), ["0000-hipv4-amdgcn-amd-amdhsa--gfx950_xnack--.bin"]);
}
