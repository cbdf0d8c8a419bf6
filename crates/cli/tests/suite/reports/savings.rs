//! `inspect --savings`, beside what `shrink` then gives.

use crate::device::verdicts::with_status;
use kernpress_fixtures::*;
use serde_json::Value;

fn flags(saving: &Value) -> String {
    Vec::from_iter(saving["flags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap())).join(" ")
}

/// Checks each row against a shrink, and returns their flags.
#[track_caller]
fn checked_rows(dir: &Dir, input: &str, is_estimated: bool) -> Vec<String> {
    let inspection = dir.json(&format!("kernpress inspect --savings {input}"));
    let savings = inspection["savings"].as_array().unwrap();
    assert!(savings.is_sorted_by_key(|saving| saving["bytes_after"].as_u64()));
    for saving in savings {
        assert_eq!(saving["estimated"], is_estimated);
        let report = dir.json(&format!("kernpress shrink --dry-run {input} {}", flags(saving)));
        assert_eq!(saving["verdicts"], report["verdicts"], "{}", flags(saving));
        for size in
            ["bytes_after", "installed_bytes_after"].into_iter().filter(|&size| !report[size].is_null())
        {
            let error = saving[size].as_f64().unwrap() / report[size].as_f64().unwrap() - 1.0;
            assert!(error.abs() <= if is_estimated { 0.05 } else { 0.0 }, "{saving} {}", report[size]);
        }
    }
    savings.iter().map(flags).collect()
}

/// Bytes that repeat beyond the reach of deflate, and within that of LZ4.
fn compressible(seed: u64, len: usize) -> Vec<u8> {
    let parts = (0..).flat_map(|part| noise(1000 * seed + part + 1, 33_000).repeat(3));
    parts.take(len).collect()
}

#[test]
fn a_small_input_gets_the_very_sizes() {
    let dir = Dir::new();
    dir.write("in.whl", wheel(&[("p/lib.so", &sample())]));
    let rows = checked_rows(&dir, "in.whl", false);
    assert_eq!(rows.len(), 7, "{rows:?}");
    assert!(["", "--rocm 6.2", "--drop gfx90a"].iter().all(|flags| rows.contains(&flags.to_string())));
    let printed = dir.run("kernpress inspect in.whl --savings");
    assert_has(&printed, "loses gfx942 (MI300)\n");
    assert_has(&printed, "now needs ROCm 6.2 or later\n");
}

#[test]
fn the_flags_of_shrink_hold_for_every_row() {
    let dir = Dir::with(&sample());
    let inspection = dir.json("kernpress inspect in --savings --rocm 6.2 --keep gfx942,gfx1100");
    let savings = inspection["savings"].as_array().unwrap();
    assert_eq!(Vec::from_iter(savings.iter().map(flags)).last().unwrap(), "");
    assert!(!savings.iter().map(flags).any(|flags| flags.contains("--drop") || flags.contains("6.2")));
    let report = dir.json("kernpress shrink in --dry-run --rocm 6.2 --keep gfx942,gfx1100");
    assert_eq!(savings.last().unwrap()["bytes_after"], report["bytes_after"]);
    assert_has(&dir.run("kernpress inspect in --savings --rocm 6.2"), "(your flags)");
    assert_has(&dir.exits(2, "kernpress inspect in --rocm 6.2").1, "--savings");
}

#[test]
fn a_large_one_gets_estimates() {
    let dir = Dir::new();
    let entry = |kind, sm, seed: u64| {
        let len = 50_000 + 8_000 * (seed as usize % 7);
        entry_of(kind, sm, 0, &compressible(seed, len), len)
    };
    let fatbins =
        (0..12).flat_map(|at| fatbin(&[entry(2, 70, at), entry(2, 80, at + 100), entry(1, 80, at + 200)]));
    let fatbins = Vec::from_iter(fatbins);
    dir.write("tree/cuda", &fatbins);
    dir.write(
        "tree/lib.so",
        CUDA.library(&fatbin(&[entry(2, 70, 300), entry(2, 80, 301), entry(1, 80, 302)]), NO_SIGN, "")
            .read("in"),
    );
    dir.write("tree/other", noise(1, 300_000));
    dir.run("python3 -m zipfile -c in.whl tree");
    for input in ["tree", "in.whl"] {
        let rows = checked_rows(&dir, input, true);
        for flags in ["--cuda 12.4", "--ptx none", "--drop sm_70", "--drop sm_80"] {
            assert!(rows.contains(&flags.to_string()), "{flags} {rows:?}");
        }
        assert!(!rows.iter().any(|flags| flags.contains("rocm") || flags.contains("strip")), "{rows:?}");
    }
    let printed = dir.run("kernpress inspect tree --savings");
    ["loses sm_70 (V100)", "now needs a driver for CUDA 12.4", "generic or older code on sm_80 (A100)"]
        .iter()
        .for_each(|cost| assert_has(&printed, cost));
}

#[test]
fn near_copies_that_lz4_brings_within_reach_of_deflate_are_foreseen() {
    let dir = Dir::new();
    let entries = (1..40).flat_map(|seed| {
        let code =
            Vec::from_iter(noise(seed, 12_000).chunks(100).flat_map(|part| [part, &[0; 400]].concat()));
        [80, 86, 89].map(|sm| entry_of(2, sm, 0, &patched(&code, 50, &[sm as u8]), code.len()))
    });
    dir.write("tree/lib.so", CUDA.library(&fatbin(&Vec::from_iter(entries)), NO_SIGN, "").read("in"));
    dir.write("tree/other", noise(100, 300_000));
    dir.run("python3 -m zipfile -c in.whl tree");
    let inspection = dir.json("kernpress inspect --savings in.whl");
    let default = inspection["savings"].as_array().unwrap().iter().find(|row| flags(row).is_empty()).unwrap();
    let size = dir.json("kernpress shrink --dry-run in.whl")["bytes_after"].as_f64().unwrap();
    assert!(size < 0.6 * dir.len("in.whl") as f64);
    let forecast = default["bytes_after"].as_f64().unwrap();
    // Each image here gains all or nothing, so the few samples scatter. Taken alone, they give more than twice the size.
    assert!((forecast / size - 1.0).abs() < 0.2, "{forecast} {size}");

    let advice =
        |limit: f64| dir.exits(1, &format!("kernpress inspect --savings in.whl --max-size {limit:.0}")).0;
    assert_has(&advice(forecast * 1.01), "too close to be sure");
    let roomy = advice(forecast * 1.2);
    assert_has(&roomy, "That gives about");
    assert_lacks(&roomy, "too close");
}

#[test]
fn dropping_one_of_two_sister_gpus_saves_little() {
    let code = [1, 2].map(|seed| {
        noise(seed, 300_000).chunks(100).flat_map(|part| [part, &[0; 200]].concat()).collect::<Vec<_>>()
    });
    let sister = patched(&code[1], 5000, b"other");
    let [first, second] = code;
    let plain = bundle_of(&[(id("gfx942"), first), (id("gfx1200"), second), (id("gfx1201"), sister)]);
    let dir = HIP.library(&plain, "libamdhip64.so.7", "");
    let rows = checked_rows(&dir, "in", true);
    assert_eq!(rows[0], "--drop gfx942");
}

#[test]
fn code_that_a_later_gpu_relies_on_has_a_row_with_that_gpu() {
    let dir = Dir::with(&[cubins(&[75, 80, 86]), cubins(&[75, 80])].concat());
    assert!(checked_rows(&dir, "in", false).contains(&"--drop sm_80,sm_86".to_string()));
    let printed = dir.run("kernpress inspect in --savings");
    assert_has(
        &printed,
        "loses sm_80 (A100), sm_86 (A10/RTX 30), sm_87 (Jetson Orin), sm_88, sm_89 (L4/RTX 40)\n",
    );
    assert_has(&printed, "generic or older code on sm_86 (A10/RTX 30)");
}

#[test]
fn a_library_gives_back_only_whole_pages() {
    let dir = Dir::new();
    let code = compressible(1, 2_500_000);
    dir.write("code", bundle_of(&[(id("gfx942"), code)]));
    dir.write(
        "lib.s",
        ".section .hip_fatbin,\"a\"\n.balign 4096\ncode: .incbin \"code\"\n\
         .section .hipFatBinSegment,\"aw\"\n.long 0x48495046, 1\n.quad code, 0\n.section .note.GNU-stack\n.ident \"roc-7.0\"\n",
    );
    let has_changed = ["0x1000", "0x100000", "0x400000"].map(|page| {
        dir.run(&format!("cc -shared lib.s -Wl,-z,max-page-size={page},-z,noseparate-code -o lib.so"));
        let inspection = dir.json("kernpress inspect --savings lib.so");
        let default =
            inspection["savings"].as_array().unwrap().iter().find(|saving| flags(saving).is_empty());
        let report = dir.json("kernpress shrink --dry-run lib.so");
        let error =
            default.unwrap()["bytes_after"].as_f64().unwrap() / report["bytes_after"].as_f64().unwrap() - 1.0;
        assert!(error.abs() < 0.01, "{page} {error}");
        report["unchanged"].is_null()
    });
    assert_eq!(has_changed, [true, true, false]);
    dir.write("cut.so", &dir.read("lib.so")[..5000]);
    let (printed, _) =
        dir.exits(1, "python3 -m zipfile -c in.zip lib.so cut.so; kernpress inspect in.zip --savings");
    assert_has(&printed, "shrink does not take this input");
}

#[test]
fn loose_files_and_their_tables_have_rows() {
    let dir = Dir::new();
    for gpu in ["gfx942", "gfx1100"] {
        (0..45).for_each(|index| dir.write(&format!("tree/{index}_{gpu}.co"), sample_code(gpu)));
        dir.write(&format!("tree/{gpu}.dat"), [0; 500_000]);
    }
    let rows = checked_rows(&dir, "tree", true);
    assert_eq!(
        rows,
        ["--wrap-code-objects", "--drop gfx1100 --delete-files", "--drop gfx942 --delete-files", ""]
    );
}

#[test]
fn a_budget_gets_the_cheapest_flags_that_meet_it() {
    let dir = Dir::with(&sample());
    let size = |flags: &str| {
        dir.json(&format!("kernpress shrink --dry-run in {flags}"))["bytes_after"].as_u64().unwrap()
    };
    let fit = |budget: u64| {
        let (printed, _) =
            dir.exits(1, &format!("kernpress inspect in --savings --json --max-size {budget}"));
        let fit = serde_json::from_str::<Value>(&printed).unwrap()["fit"].take();
        (!fit.is_null()).then(|| flags(&fit))
    };
    let (compressed, best) = (size("--rocm 6.2"), size("--rocm 6.2 --best"));
    assert_eq!(fit(size("") - 1).unwrap(), "--rocm 6.2");
    assert_eq!(fit(compressed - 1).unwrap(), "--best --rocm 6.2");
    let pruned = fit(best - 1).unwrap();
    assert!(pruned.contains("--drop gfx") && !pruned.contains("gfx1200") && size(&pruned) < best, "{pruned}");
    assert_eq!(fit(10_000), None);
    let (printed, _) = dir.exits(1, "kernpress inspect in --savings --max-size 10kB");
    assert_has(&printed, "No flags make it fit in 10.0 kB. The smallest is ");
    assert_has(&printed, "The rest is 15.4 kB of host data, ");
    assert_lacks(&dir.run("kernpress inspect in --savings --max-size 1MB"), "fit in");
}

/// `fit`, or `smallest` if nothing fits.
fn advice(dir: &Dir, budget: u64) -> (Value, bool) {
    let (printed, _) = dir.exits(1, &format!("kernpress inspect in --savings --json --max-size {budget}"));
    let mut inspection = serde_json::from_str::<Value>(&printed).unwrap();
    let fits = !inspection["fit"].is_null();
    (inspection[if fits { "fit" } else { "smallest" }].take(), fits)
}

#[test]
fn a_budget_loses_no_gpu_while_anything_else_fits() {
    // The older PTX is all that the T4 and the A100 have, and compresses only with zstd.
    let text = Vec::from_iter(noise(1, 40_000).iter().map(|byte| b'a' + byte % 16));
    let cubin = |sm: u32, len| entry_of(CUBIN, sm, 0, &noise(sm.into(), len), 0);
    let [first, second, third] = [75, 80, 90].map(|sm| entry_of(PTX, sm, 0, &text, 0));
    let dir = Dir::with(&fatbin(&[cubin(86, 40_000), cubin(120, 30_000), first, second, third]));
    let worst = |saving: &Value| {
        ["lost", "fallback"].into_iter().find(|worst| !with_status(saving, worst).is_empty())
    };

    let (saving, _) = advice(&dir, 150_000);
    assert_eq!((flags(&saving).as_str(), worst(&saving)), ("--cuda 12.4", None));
    let (saving, _) = advice(&dir, 60_000);
    assert_eq!((flags(&saving).as_str(), worst(&saving)), ("--cuda 13.4 --drop sm_86", Some("fallback")));

    let (smallest, fits) = advice(&dir, 1000);
    let size = smallest["bytes_after"].as_u64().unwrap();
    assert!(
        !fits
            && dir.json(&format!("kernpress shrink in --dry-run {}", flags(&smallest)))["bytes_after"]
                == size
    );
    assert!(advice(&dir, size).1 && !advice(&dir, size - 1).1);

    // To drop the oldest GPU would fit too.
    let dir = Dir::with(&fatbin(&[70, 80, 86].map(|sm| cubin(sm, 20_000))));
    assert_eq!(flags(&advice(&dir, 45_000).0), "--drop sm_86");
}

#[test]
fn a_budget_that_loses_gpus_names_them_and_keeps_the_one_that_fits() {
    let cubin = |sm: u32, len| entry_of(CUBIN, sm, 0, &noise(sm.into(), len), 0);
    let dir = Dir::with(&fatbin(&[cubin(70, 20_000), cubin(75, 5000), cubin(90, 20_000)]));
    assert_eq!(with_status(&advice(&dir, 30_000).0, "lost"), "sm_70");
    assert_eq!(with_status(&advice(&dir, 6000).0, "lost"), "sm_70 sm_90");
    let (printed, _) = dir.exits(1, "kernpress inspect in --savings --max-size 6000 --html page.html");
    assert_has(&printed, "It costs: loses sm_70 (V100), sm_90 (H100/H200)\n");
    assert_has(&String::from_utf8(dir.read("page.html")).unwrap(), "loses sm_70 (V100), sm_90 (H100/H200)");
}

#[test]
fn the_rows_of_signed_code_and_of_appended_bytes_hold() {
    let entry = |sm: u32| entry_of(CUBIN, sm, 0, &compressible(sm.into(), 400_000), 0);
    let dir = CUDA.library(&fatbin(&[entry(75), entry(80), entry(86)]), NO_SIGN, "");
    dir.write("in.whl", wheel(&[("p/a.so", &dir.read("in")), ("p-1.dist-info/RECORD.jws", b"{}")]));
    let rows = checked_rows(&dir, "in.whl", true);
    assert!(
        rows.len() > 3 && rows.iter().all(|flags| flags.is_empty() || flags.starts_with("--drop-signature"))
    );
    dir.run("echo appended >>in");
    assert_eq!(checked_rows(&dir, "in", true).len(), 4);
}
