//! Files that are one kernel: how they are seen, wrapped and stripped. `packages/deletion.rs` removes them.

use crate::device::cuda_debug::{has_debug, sass};
use crate::device::properties::{edits, seeded, survives};
use kernpress_fixtures::*;
use proptest::prelude::*;

const COMPILE: &str = r#"co() { clang-22 -x hip -nogpulib -nogpuinc -O2 --offload-device-only "$ROOT/samples/power.hip" "$@"; }
    bare() { co --no-gpu-bundle-output "$@"; }
"#;
const KERNEL: &str = "_Z4blurIfLi2EEvPKT_PS0_j";

fn device_rows(inspection: &serde_json::Value) -> Vec<String> {
    let rows = inspection["rows"].as_array().unwrap().iter().filter(|row| row["kind"] == "device");
    rows.map(|row| format!("{} {}", row["count"], row["name"].as_str().unwrap())).collect()
}

#[test]
fn kernels_are_known_by_their_content_in_every_command() {
    let dir = Dir::new();
    let spirv = std::fs::read(format!("{ROOT}/examples/rust/shaders/square.spv")).unwrap();
    let code = sample_code("gfx90a:xnack-");
    let windows_ptx = format!("\u{feff}{}", PTX_TEXT.replace('\n', "\r\n"));
    let source = format!("const char *ptx = R\"(\n{PTX_TEXT})\";");
    let files: [(&str, &[u8]); 5] = [
        ("p/a", &code),
        ("p/b.txt", PTX_TEXT.as_bytes()),
        ("p/c", windows_ptx.as_bytes()),
        ("p/d.bin", &spirv),
        ("p/no.ptx", source.as_bytes()),
    ];
    files.iter().for_each(|(name, content)| dir.write(&format!("tree/{name}"), content));
    dir.write("in.whl", wheel(&files));
    dir.run("tar czf in.tgz -C tree p");
    for input in ["tree", "in.whl", "in.tgz"] {
        let inspection = dir.json(&format!("kernpress inspect --kernels {input}"));
        assert_eq!(device_rows(&inspection), ["1 gfx90a:xnack-", "1 SPIR-V", "2 compute_80"]);
        assert_has(&inspection["files"].to_string(), "blur");
        assert_has(&dir.run(&format!("kernpress verify {input}")), "ok: 4 code objects");
        let extracted = dir.run(&format!("kernpress extract {input} -o code --gpu gfx90a"));
        assert_eq!(dir.read(extracted.trim()), code);
        // No flag that is not for loose files changes one.
        dir.run(&format!(
            "rm -rf out; kernpress shrink {input} -o out --best --rocm 7.0 --keep gfx90a:xnack-,sm_90 --ptx none
             diff -r {input} out"
        ));
    }
    assert_eq!(device_rows(&dir.json("kernpress inspect tree/p/a")), ["1 gfx90a:xnack-"]);
    assert_has(&dir.run("kernpress shrink --in-place tree/p/a"), "which other code opens by name");

    dir.run("kernpress pack in.whl -o all.kpa");
    let bytes = dir.read("all.kpa");
    let archive = kernpress_loader::Archive::open(&bytes).unwrap();
    let gpus = Vec::from_iter(archive.entries().map(|entry| entry.unwrap().gpu));
    assert_eq!(gpus, ["gfx90a:xnack-", "compute_80", "compute_80", ""]);
}

#[test]
fn the_target_of_ptx_is_read_by_tokens() {
    for head in
        ["/*\n.target sm_50\n*/ .version 8.0\n  .target sm_90\n", ".version 8.0 .target\n sm_90, debug\n"]
    {
        assert_eq!(device_rows(&Dir::with(head.as_bytes()).json("kernpress inspect in")), ["1 compute_90"]);
    }
}

#[test]
fn a_damaged_kernel_fails_a_check_and_is_only_copied_by_a_shrink() {
    let dir = Dir::new();
    dir.write("tree/k.co", &sample_code("gfx1100")[..5000]);
    dir.fails("kernpress verify tree", "k.co: code object: damaged");
    let printed = dir.run("kernpress shrink tree -o out --wrap-code-objects; diff -r tree out");
    assert_has(&printed, "k.co: only a linked code object");
}

#[test]
fn a_large_tree_is_summed_by_folder() {
    let dir = Dir::new();
    let codes = [sample_code("gfx1100"), sample_code("gfx942")];
    for index in 0..60 {
        dir.write(&format!("tree/cache/{}/{index}/k", ["a", "b", "b"][index % 3]), &codes[index % 2]);
    }
    dir.write("tree/lib.so", sample());
    let printed = dir.run("kernpress inspect tree");
    for line in ["in lib.so", "in 20 loose files in cache/a/", "in 40 loose files in cache/b/"] {
        assert_has(&printed, line);
    }
    assert_lacks(&printed, "/k");
    assert_eq!(dir.json("kernpress inspect tree")["files"].as_array().unwrap().len(), 61);
    let printed = dir.run("kernpress shrink --dry-run tree --wrap-code-objects");
    assert_has(&printed, "40 loose files in cache/b/: 1.1 MB -> ");
    assert_lacks(&printed, "/k");
    for command in ["inspect", "shrink --dry-run"] {
        assert_eq!(dir.run(&format!("kernpress {command} tree --verbose")).matches("/k").count(), 60);
    }
}

#[test]
#[ignore = "needs the peers"]
fn the_default_says_what_each_flag_would_save() {
    let dir = Dir::new();
    dir.run(&format!(
        "{COMPILE}mkdir tree; for gpu in gfx90a gfx1100; do bare -g --offload-arch=$gpu -o tree/$gpu; done"
    ));
    dir.write("tree/gfx90a.dat", [0; 50_000]);
    let kilobytes = |flags: &str, phrase: &str| {
        let advice = dir.run(&format!("kernpress shrink --dry-run tree {flags}"));
        assert_has(&advice, phrase);
        advice.split(phrase).nth(1).unwrap().split(" kB").next().unwrap().trim().parse::<f64>().unwrap()
    };
    let saved = |flags: &str| {
        let report = dir.json(&format!("kernpress shrink --dry-run tree {flags}"));
        (report["bytes_before"].as_f64().unwrap() - report["bytes_after"].as_f64().unwrap()) / 1e3
    };
    for (said, saved) in [
        (kilobytes("", "--wrap-code-objects would save about"), saved("--wrap-code-objects")),
        (kilobytes("", "--strip-debug would save"), saved("--strip-debug")),
        (kilobytes("", "would save at least"), saved("--delete-files --keep gfx90a")),
        (kilobytes("--keep gfx1100", "--delete-files would save"), saved("--delete-files --keep gfx1100")),
    ] {
        assert!((said / saved - 1.0).abs() < 0.05, "{said} {saved}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn every_processor_and_feature_is_read_from_the_header() {
    let dir = Dir::new();
    let listed = dir.run("clang-22 --target=amdgcn-amd-amdhsa --print-supported-cpus 2>&1");
    let mut targets = Vec::from_iter(listed.split_whitespace().filter(|word| word.starts_with("gfx")));
    targets.extend(["gfx90a:sramecc+:xnack-", "gfx90a:sramecc-", "gfx942:xnack+"]);
    assert!(targets.len() > 50);
    // As with Tensile's kernels, no metadata names the target.
    dir.run(&format!(
        "mkdir tree; for gpu in {}; do
           clang-22 --target=amdgcn-amd-amdhsa -mcpu=$gpu -c -x assembler /dev/null -o tree/$gpu
         done",
        targets.join(" ")
    ));
    let inspection = dir.json("kernpress inspect tree");
    let files = inspection["files"].as_array().unwrap();
    assert_eq!(files.len(), targets.len());
    files.iter().for_each(|file| assert_eq!(file["rows"][0]["name"], file["path"]));
}

#[test]
#[ignore = "needs the peers"]
fn the_runtime_loads_a_wrapped_file_by_name_and_expand_undoes_it() {
    let dir = Dir::new();
    dir.run(
        r#"cc "$ROOT/tests/hip/module.c" -L"$PEERS/hip/lib" -lamdhip64 -Wl,--allow-shlib-undefined -o module"#,
    );
    let load = |gpu: &str, file: &str| format!(r#""$ROOT/tests/hip/load" {gpu} module {file} {KERNEL}"#);
    for (target, gpu, other) in [
        ("gfx1030", "gfx1030", "gfx1100"),
        ("gfx90a:xnack-", "gfx90a:sramecc+:xnack-", "gfx90a:sramecc+:xnack+"),
    ] {
        dir.write("in", sample_code(target));
        let (printed, warnings) = dir.exits(0, "kernpress shrink in -o out --wrap-code-objects");
        assert_has(&printed, "now needs ROCm 6.2 or later");
        assert_has(&warnings, "a loader that calls HSA");
        assert!(dir.read("out").starts_with(b"CCOB") && dir.len("out") < dir.len("in") / 3);
        let expected = dir.run(&load(gpu, "in"));
        assert_has(&expected, &format!("code {} ", dir.len("in")));
        assert_eq!(dir.run(&load(gpu, "out")), expected);
        // Tensile tries each variant of a processor in turn, and goes by the error.
        if other.starts_with("gfx90a") {
            let [before, after] = ["in", "out"].map(|file| dir.exits(2, &load(other, file)).0);
            assert_eq!(after, before);
        } else {
            assert_has(&dir.exits(134, &load(other, "out")).1, "Cannot unmap the file");
        }
        dir.run(&format!(
            "for llvm in 19 22; do
               clang-offload-bundler-$llvm -unbundle -type=o -targets=hipv4-amdgcn-amd-amdhsa--{target} -input=out -output=back
               cmp in back
             done
             kernpress verify out --against in; kernpress expand out -o back; cmp in back
             kernpress shrink out -o back --rocm 6.1; cmp in back; kernpress shrink out -o again; cmp out again"
        ));
    }
    dir.write("other", patched(&dir.read("in"), 3000, b"oops"));
    dir.fails("kernpress verify out --against other", "differs from the original's");
}

#[test]
#[ignore = "needs the peers"]
fn what_an_old_runtime_or_its_compiler_expects_is_not_changed() {
    let dir = Dir::new();
    dir.run(&format!(
        "{COMPILE}bare --offload-arch=gfx11-generic -o generic; bare --offload-arch=gfx1100 -o new
         co --offload-arch=gfx1100 --offload-compress -o bundled
         echo 'roc-5.7.0' >comment; llvm-objcopy-22 --update-section .comment=comment new old"
    ));
    for (input, cause) in [
        ("generic", "ROCm before 7.0"),
        ("old", "ROCm before 6.2"),
        ("new --rocm 6.1", "ROCm 6.1 cannot read"),
    ] {
        dir.fails(&format!("kernpress shrink --wrap-code-objects -o out {input}"), cause);
    }
    let script = "mkdir tree; cp generic tree; kernpress shrink --wrap-code-objects --in-place tree; cmp generic tree/generic";
    assert_has(&dir.run(script), "note: generic: it may have to run on ROCm before 7.0");
    dir.run("kernpress expand bundled -o out");
    assert!(dir.read("out").starts_with(b"__CLANG_OFFLOAD_BUNDLE__"));
}

#[test]
#[ignore = "needs the peers"]
fn debug_information_leaves_loose_files() {
    let dir = Dir::new();
    dir.run(&format!(
        r#"{NVCC}{COMPILE}mkdir in; bare -g --offload-arch=gfx1100 -o in/k.co
           for kind in cubin ptx; do nvcc -$kind -lineinfo -arch=sm_80 "$ROOT/tests/cuda/kernels.cu" -o in/k.$kind; done
           kernpress shrink in -o out --strip-debug; ptxas -arch=sm_80 out/k.ptx -o assembled
           kernpress shrink in -o both --strip-debug --wrap-code-objects; kernpress expand both -o back; diff -r out back"#
    ));
    for name in ["k.co", "k.cubin", "k.ptx"] {
        assert!(has_debug(&dir.read(&format!("in/{name}"))) && !has_debug(&dir.read(&format!("out/{name}"))));
    }
    assert!(!dir.read("out/k.ptx").contains(&0));
    assert_eq!(sass(&dir, "out/k.cubin"), sass(&dir, "in/k.cubin"));
    assert_has(&dir.run("kernpress verify both --against in --strip-debug"), "debug sections of 3");
    dir.fails("kernpress verify in --against in --strip-debug", "still has its debug information");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_mutated_code_object_is_wrapped_whole_or_left(edits in edits()) {
        let dir = Dir::new();
        let mut code = sample_code("gfx1100");
        let headers = [0..64, code.len() - 1000..code.len()];
        for (index, (at, value)) in edits.into_iter().enumerate() {
            let range = &headers[index % 2];
            code[range.start + at.index(range.len())] = value;
        }
        survives(&code);
        dir.write("in", &code);
        let mut options = kernpress_engine::ShrinkOptions::default();
        options.wrap_code_objects = true;
        if kernpress_engine::shrink(dir.path("in"), dir.path("out"), &options).is_ok() {
            kernpress_engine::expand(dir.path("out"), dir.path("back"), &Default::default()).unwrap();
            prop_assert!(dir.read("back") == code);
        }
    }
}
