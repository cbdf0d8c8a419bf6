//! Choosing what stays: `--keep`'s spellings, `--drop`, `--ptx` and `--exclude`.

use kernpress_fixtures::*;

/// Shrinks `in`, and checks the result with the same flags. Returns what is left, and all that was printed.
#[track_caller]
fn left(dir: &Dir, flags: &str) -> (String, String) {
    let script =
        format!("rm -rf code; kernpress shrink in -o out {flags}; kernpress verify out --against in {flags}");
    let (printed, warnings) = dir.exits(0, &script);
    let extracted = dir.json("kernpress extract out -o code");
    let ids = extracted["files"].as_array().unwrap().iter().map(|file| file["id"].as_str().unwrap());
    (Vec::from_iter(ids.map(|id| id.rsplit("--").next().unwrap())).join(" "), printed + &warnings)
}

#[test]
fn lists_are_taken_as_cmake_and_pytorch_spell_them() {
    let dir = Dir::with(&fatbin_for("sm_75 sm_80 sm_90a sm_100f sm_120 compute_90"));
    for (list, expected) in [
        ("80-real;90-virtual", "sm_80 sm_90a compute_90"),
        ("75;80", "sm_75 sm_80"),
        ("8.0 9.0+PTX", "sm_80 sm_90a compute_90"),
        ("compute_90", "sm_90a compute_90"),
        ("90a-REAL", "sm_90a compute_90"),
        ("9.0a", "sm_90a compute_90"),
        ("sm_100f", "sm_100f compute_90"),
        ("Turing;Ampere+PTX\r\n", "sm_75 sm_80"),
    ] {
        assert_eq!(left(&dir, &format!("--keep '{list}'")).0, expected, "{list}");
    }
    for name in ["all", "all-major", "8", "80-fake"] {
        assert_has(
            &dir.exits(2, &format!("kernpress shrink in -o out --keep {name}")).1,
            "is not a GPU name",
        );
    }
}

#[test]
fn drop_takes_the_code_that_a_name_would_have_built() {
    let dir = Dir::with(&fatbin_for("sm_75 sm_80 sm_90 sm_90a compute_75"));
    for (flags, expected) in [
        ("--drop sm_75", "sm_80 sm_90 sm_90a compute_75"),
        ("--drop 7.5+PTX", "sm_80 sm_90 sm_90a"),
        ("--drop 75", "sm_80 sm_90 sm_90a"),
        ("--drop 75-real", "sm_80 sm_90 sm_90a compute_75"),
        ("--drop 75-virtual", "sm_75 sm_80 sm_90 sm_90a"),
        ("--drop 90 --drop 80", "sm_75 compute_75"),
        ("--drop sm_90a", "sm_75 sm_80 sm_90 compute_75"),
        ("--keep sm_90 --drop compute_75", "sm_90 sm_90a"),
    ] {
        assert_eq!(left(&dir, flags).0, expected, "{flags}");
        dir.fails("kernpress verify out --against in", "is missing");
    }
    assert_has(&left(&dir, "--drop sm_70").1, "--drop names sm_70, for which nothing here is built");
    dir.fails(
        "kernpress shrink in -o new --keep 8.0 --drop sm_80",
        "sm_80 is both to be kept and to be dropped",
    );
    dir.fails("kernpress shrink in -o new --drop 7.5+PTX,80,90", "--drop names every GPU");

    let dir = Dir::with(&bundle(&["gfx90a:xnack+", "gfx90a:xnack-", "gfx1100", "gfx11-generic"]));
    assert_eq!(left(&dir, "--drop gfx90a,gfx1100").0, "gfx11-generic");
    assert_eq!(left(&dir, "--drop gfx90a:xnack+,gfx11-generic").0, "gfx90a:xnack- gfx1100");
}

#[test]
fn drop_spares_the_code_that_another_gpu_relies_on() {
    let (full, partial) = (fatbin_for("sm_80 sm_86"), fatbin_for("sm_80 compute_80"));
    for input in [[&full[..], &partial].concat(), wheel(&[("p/a", &full), ("p/b", &partial)])] {
        let (ids, warnings) = left(&Dir::with(&input), "--drop sm_80");
        assert_eq!(ids, "sm_86 sm_80 compute_80");
        assert_has(&warnings, "some code that --drop or --ptx names stays");
    }
    let dir = Dir::with(&fatbin_for("sm_90 compute_75 compute_90"));
    assert_eq!(left(&dir, "--keep sm_100 --drop compute_90,compute_75").0, "compute_90");
    // Nothing shows that sm_86 matters here, so it goes, and is named.
    let (_, warnings) = left(&Dir::with(&fatbin_for("sm_80 sm_90")), "--drop sm_80");
    assert_has(&warnings, "GPUs lost: sm_80 (A100), sm_86 (A10/RTX 30), sm_87 (Jetson Orin), sm_88, sm_89");
}

#[test]
fn a_kept_gpu_keeps_the_code_that_it_borrows_where_it_has_none() {
    let dir = Dir::with(&[bundle(&["gfx1030", "gfx1031"]), bundle(&["gfx1030", "gfx1100"])].concat());
    assert_eq!(left(&dir, "--keep gfx1031").0, "gfx1031 gfx1030");
}

#[test]
fn the_newest_ptx_is_that_which_serves_what_is_kept() {
    for (input, flags, expected) in [
        ("sm_90 compute_75 compute_80 compute_90", "", "sm_90 compute_90"),
        ("sm_80 compute_75 compute_80 compute_90", "--keep 8.0", "sm_80 compute_80"),
        ("sm_80 compute_75 compute_80 compute_90", "--keep 8.0,9.0", "sm_80 compute_90"),
        ("compute_75 compute_80 compute_90", "--keep 8.0,9.0", "compute_80 compute_90"),
        ("compute_90 compute_90a compute_100a", "", "compute_90"),
    ] {
        assert_eq!(
            left(&Dir::with(&fatbin_for(input)), &format!("--ptx newest {flags}")).0,
            expected,
            "{flags}"
        );
    }
}

#[test]
fn excluded_members_are_left_alone() {
    let library = cubins(&[80, 90]);
    let members = [("p/a.so", &library[..]), ("p/lib/b c.so", &library), ("p/lib/bad.so", &library[..99])];
    let dir = Dir::new();
    dir.write("p.whl", wheel(&members));
    members.iter().for_each(|(name, content)| dir.write(&format!("tree/{name}"), content));
    for input in ["p.whl", "tree"] {
        for pattern in ["b*.so", "lib", "./p/lib/", "p/*/*.so"] {
            let flags = format!("--keep sm_90 --exclude '{pattern}'");
            let report = dir.json(&format!("rm -rf out; kernpress shrink {input} -o out {flags}"));
            assert_eq!(report["files"].as_array().unwrap().len(), 1, "{input} {pattern}");
            assert_eq!(report["skipped"][0], serde_json::json!({"path": "p/lib/b c.so", "what": "excluded"}));
            dir.run(&format!("kernpress verify out --against {input} {flags}"));
        }
        dir.fails(&format!("kernpress verify out --against {input} --keep sm_90"), "b c.so");
        dir.fails(&format!("kernpress verify out --against {input} --exclude '*.so'"), "a.so: it differs");
    }
    assert_eq!(dir.read("out/p/lib/b c.so"), library);
    let (_, warnings) = dir.exits(0, "kernpress shrink p.whl --dry-run --exclude lib --exclude '*.dll'");
    assert_has(&warnings, "--exclude *.dll matches no member");
    assert_lacks(&warnings, "--exclude lib");
    assert_has(&dir.exits(2, "kernpress shrink p.whl --dry-run --exclude '[a'").1, "is not a pattern");
}

#[test]
fn a_file_is_excluded_by_any_of_its_names() {
    let dir = Dir::new();
    dir.write("tree/a.so", cubins(&[80, 90]));
    dir.write("tree/c.so", cubins(&[80, 90]));
    let (_, warnings) = dir.exits(
        0,
        "ln tree/a.so tree/b.so; kernpress shrink tree -o out --keep sm_90 --exclude b.so; cmp tree/a.so out/a.so
         kernpress verify out --against tree --keep sm_90 --exclude b.so",
    );
    assert_lacks(&warnings, "matches no member");
}

#[test]
fn a_gpu_that_falls_back_on_ptx_needs_the_driver_that_compiles_it() {
    for (version, release) in [([8, 4], "12.4"), ([8, 7], "12.8"), ([9, 1], "13.1")] {
        let ptx = patched(&stored_entry(PTX, 75), 24, &[version[1], 0, version[0], 0]);
        let dir = Dir::with(&fatbin(&[stored_entry(CUBIN, 75), stored_entry(CUBIN, 80), ptx]));
        assert_has(&left(&dir, "").1, "needs no newer driver");
        for flags in ["--drop sm_75", "--drop sm_75 --cuda 12.0"] {
            assert_has(
                &left(&dir, flags.trim_end_matches(" --cuda 12.0")).1,
                &format!("now needs a driver for CUDA {release} or later on sm_75"),
            );
            let (_, warnings) = dir.exits(0, &format!("kernpress shrink in -o out {flags}"));
            assert_eq!(warnings.contains("more than --cuda names"), flags.contains("--cuda"));
            let floors = &dir.json(&format!("kernpress shrink in -o out {flags}"))["floors"];
            assert_eq!(
                [&floors[0]["gpu"], &floors[0]["after"], &floors[1]["after"]],
                ["sm_75", release, "11.0"]
            );
        }
    }
}
