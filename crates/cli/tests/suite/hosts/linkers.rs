//! Each way of linking the sample must shrink and expand, survive the packaging tools, and still load.

use super::expansion::check_rounds_settle;
use crate::device::vendors::dump;
use kernpress_fixtures::*;
use std::collections::BTreeSet;

pub const PATCHELFS: [&str; 3] =
    ["patchelf", r#""$PEERS/patchelf-0.17/bin/patchelf""#, r#""$PEERS/python/bin/patchelf""#];
pub const LONG_RPATH: &str = r#"--set-rpath "$(printf '/a/long/path%.0s' {1..40})""#;

/// Compiles the sample into `blur.o` and `power.o`.
pub fn compile(flags: &str) -> Dir {
    let dir = Dir::new();
    dir.run(&format!(
        r#"clang-22 -x hip -nogpulib -nogpuinc -O2 --offload-arch=gfx90a,gfx942,gfx1030,gfx1100,gfx1200 {flags} \
             -c "$ROOT"/samples/{{blur,power}}.hip"#
    ));
    dir
}

/// What readelf and eu-elflint object to, without the numbers, which a rewrite may change.
pub fn complaints(dir: &Dir, name: &str) -> BTreeSet<String> {
    let text = dir.run(&format!(
        "eu-elflint --gnu-ld -q {name} 2>&1 || [ $? = 1 ]; readelf -aW {name} 2>&1 >/dev/null"
    ));
    text.lines()
        .map(|line| line.replace(name, "").replace(|c: char| c.is_ascii_digit() || c == ' ', ""))
        .collect()
}

/// Shrinks `original` to `shrunk` and expands that, and makes the checks that do not depend on the processor.
fn shrink_and_lint(dir: &Dir, what: &str) {
    dir.run("kernpress shrink --rocm 6.2 original -o shrunk; kernpress expand shrunk -o expanded; kernpress verify expanded --against original");
    assert!(dir.len("shrunk") + 60_000 < dir.len("original").min(dir.len("expanded")), "{what}");
    for name in ["shrunk", "expanded"] {
        let new: Vec<_> = complaints(dir, name).difference(&complaints(dir, "original")).cloned().collect();
        assert!(new.is_empty(), "{what}: {name}: {new:?}");
    }
    // Without section headers, readelf finds the ID as a core dump does: through the segments.
    let build_id = |name| {
        dir.run(&format!(
            "cp {name} bare; printf '\\0\\0\\0\\0' | dd of=bare bs=1 seek=60 conv=notrunc 2>/dev/null"
        ));
        dir.run("readelf -n bare 2>/dev/null | grep 'Build ID'")
    };
    assert_eq!(build_id("shrunk"), build_id("original"), "{what}");
}

/// The full check of the file `original`, for this machine's processor.
fn check(dir: &Dir, what: &str) {
    shrink_and_lint(dir, what);
    let expected = load(dir, "gfx1100", "original");
    assert_has(&expected, "answer 42");
    let mut tools =
        vec!["true f".to_owned(), "strip f".into(), "llvm-strip-22 f".into(), "eu-strip f".into()];
    tools.push("kernpress shrink --rocm 6.2 --in-place f --keep gfx1100; strip f".into());
    tools.extend(PATCHELFS.map(|patchelf| format!("{patchelf} {LONG_RPATH} f")));
    tools.push(format!("strip f; {} {LONG_RPATH} f", PATCHELFS[1]));
    tools.push(format!("{} {LONG_RPATH} f; strip f", PATCHELFS[2]));
    for (index, tool) in tools.iter().enumerate() {
        let loads = |from: &str| {
            let script = format!(r#"cp {from} f; {{ {tool}; }} >&2; "$ROOT/tests/hip/load" gfx1100 f"#);
            let output = dir.command(&script).output().unwrap();
            output.status.success().then(|| sorted_lines(&String::from_utf8_lossy(&output.stdout)))
        };
        for name in ["shrunk", "expanded"] {
            if let Some(printed) = loads(name) {
                assert_eq!(printed, expected, "{what}: {name}: {tool}");
            } else {
                // patchelf breaks some layouts all by itself.
                let may_break = (index > 4 || what.contains("patchelf")) && index > 0;
                assert!(may_break && loads("original").is_none(), "{what}: {name}: {tool}");
            }
        }
    }
}

fn check_links(dir: &Dir, common: &str, variants: &[&str]) {
    for flags in variants {
        dir.run(&format!("clang-22 blur.o power.o -Wl,--build-id {common} {flags} -o original"));
        check(dir, flags);
    }
}

const PROGRAM: &str = r#""$ROOT/tests/hip/main.c" -L"$PEERS/hip/lib" -lamdhip64 -Wl,--allow-shlib-undefined"#;

#[test]
#[ignore = "needs the peers"]
fn libraries_from_gnu_linkers() {
    let variants = [
        "-fuse-ld=bfd",
        "-fuse-ld=bfd -Wl,-z,noseparate-code,--hash-style=both",
        "-fuse-ld=bfd -Wl,-z,pack-relative-relocs",
        "-fuse-ld=bfd -Wl,-z,max-page-size=65536",
        "-fuse-ld=gold",
    ];
    check_links(&compile("-fPIC -g"), "-shared", &variants);
}

#[test]
#[ignore = "needs the peers"]
fn libraries_from_lld_and_mold() {
    let variants = [
        "-fuse-ld=lld",
        "-fuse-ld=lld -Wl,-z,pack-relative-relocs",
        "-fuse-ld=lld -Wl,--no-rosegment,-z,max-page-size=65536",
        "-fuse-ld=mold",
    ];
    check_links(&compile("-fPIC"), "-shared", &variants);
}

#[test]
#[ignore = "needs the peers"]
fn cuda_libraries_from_each_linker() {
    let dir = Dir::new();
    let gpus = "-Xcompiler -fPIC -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90";
    dir.run(&format!(
        r#"{NVCC}nvcc {gpus} -c "$ROOT/tests/cuda/kernels.cu" -o whole.o
           nvcc {gpus} -rdc=true -c "$ROOT/tests/cuda/kernels.cu" -o part.o; nvcc {gpus} -dlink part.o -o link.o -L"$(dirname "$(command -v nvcc)")/../lib"
           cp "$(dirname "$(command -v nvcc)")"/../lib/libcudart_static.a ."#
    ));
    for linker in ["bfd", "gold", "lld", "mold"] {
        for objects in ["whole.o", "part.o link.o"] {
            let what = format!("{linker} {objects}");
            dir.run(&format!(
                "clang++-22 -shared -fuse-ld={linker} {objects} libcudart_static.a -o original
                 kernpress shrink original -o shrunk; kernpress expand shrunk -o expanded"
            ));
            assert!(dir.len("shrunk") + 20_000 < dir.len("original"), "{what}");
            for name in ["shrunk", "expanded"] {
                assert!(complaints(&dir, name).is_subset(&complaints(&dir, "original")), "{what}: {name}");
                assert!(dump(&dir, name) == dump(&dir, "original"), "{what}: {name}");
                dir.run(&format!("python3 -c 'import ctypes; ctypes.CDLL(\"./{name}\")'"));
            }
            check_rounds_settle(&dir, "original", "");
        }
    }
}

#[test]
#[ignore = "needs the peers"]
fn programs() {
    let linkers = ["-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld"];
    check_links(&compile("-fPIE"), &format!("-pie {PROGRAM}"), &linkers);
    check_links(&compile("-fno-pic"), &format!("-no-pie {PROGRAM}"), &linkers);
}

#[test]
#[ignore = "needs the peers"]
fn relocatable_device_code() {
    let link = "-shared -fgpu-rdc --hip-link -no-hip-rt -nogpulib --offload-arch=gfx90a,gfx942,gfx1030,gfx1100,gfx1200";
    check_links(&compile("-fPIC -fgpu-rdc"), link, &["-fuse-ld=bfd", "-fuse-ld=lld"]);
    check_links(
        &compile("-fPIC -fgpu-rdc --offload-new-driver"),
        link,
        &["--offload-new-driver --offload-link"],
    );
}

#[test]
#[ignore = "needs the peers"]
fn files_that_patchelf_has_changed() {
    let dir = compile("-fPIC");
    for (patchelf, link) in
        [(0, "-shared"), (1, "-shared"), (2, "-shared"), (1, "-shared -fuse-ld=lld"), (2, "-no-pie")]
    {
        let program = if link == "-no-pie" { PROGRAM } else { "" };
        let patchelf = PATCHELFS[patchelf];
        dir.run(&format!(
            "clang-22 blur.o power.o -Wl,--build-id {link} {program} -o original
             {patchelf} --add-needed libm.so.6 original; {patchelf} {LONG_RPATH} original"
        ));
        check(&dir, &format!("{link} {patchelf}"));
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_library_can_be_linked_against_after_shrinking() {
    let dir = compile("-fPIC");
    dir.run("clang-22 -shared -fuse-ld=lld blur.o power.o -o libx.so; kernpress shrink --rocm 6.2 --in-place libx.so");
    for linker in ["bfd", "gold", "lld"] {
        dir.run(&format!(r#"clang-22 -fuse-ld={linker} {PROGRAM} -L. -lx -Wl,-rpath,"$PWD" -o program"#));
        assert_has(&load(&dir, "gfx1100", "program"), "answer 42");
    }
}

/// Runs the program `shrunk` over the dumping runtime, and has LLVM read what was registered.
fn check_dumps(dir: &Dir, runner: &str) {
    dir.run("rm -rf *.bundle code; kernpress extract original -o code --gpu gfx1100");
    assert_eq!(dir.run(&format!("{runner} ./shrunk")), "answer 42\n");
    for index in 0..2 {
        dir.run(&format!(
            "clang-offload-bundler-22 -unbundle -type=o -targets=hipv4-amdgcn-amd-amdhsa--gfx1100 -input={index}.bundle -output=co
             cmp co code/000{index}-*"
        ));
    }
}

const DUMPING_PROGRAM: &str =
    r#"blur.o power.o "$ROOT"/tests/hip/{main,dump_runtime}.c -Wl,--build-id -o original"#;

#[test]
#[ignore = "needs the peers"]
fn wrappers_padded_by_address_sanitizer() {
    let dir = compile("-fPIC -Xarch_host -fsanitize=address");
    dir.run(&format!("clang-22 -fsanitize=address {DUMPING_PROGRAM}"));
    let file = dir.read("original");
    let elf = kernpress_binary::elf::Elf::parse(&file).unwrap();
    assert!(elf.sections[elf.find(".hipFatBinSegment").unwrap().unwrap()].size > 48);
    shrink_and_lint(&dir, "asan");
    check_dumps(&dir, "ASAN_OPTIONS=detect_leaks=0 setarch -R");
}

#[test]
#[ignore = "needs the peers"]
fn aarch64() {
    let qemu = "qemu-aarch64 -L /usr/aarch64-linux-gnu";
    let dir = compile("--target=aarch64-linux-gnu -fPIC");
    let library = r#"-shared blur.o power.o -Wl,--build-id -o original"#;
    for flags in [
        "-fuse-ld=bfd",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=lld -Wl,--pack-dyn-relocs=relr,-z,pack-relative-relocs",
    ] {
        let clang = format!("clang-22 --target=aarch64-linux-gnu {flags}");
        for kind in ["-pie", "-no-pie"] {
            dir.run(&format!("{clang} {kind} {DUMPING_PROGRAM}"));
            shrink_and_lint(&dir, flags);
            for strip in ["true", "aarch64-linux-gnu-strip", "llvm-strip-22"] {
                dir.run(&format!("kernpress shrink --rocm 6.2 original -o shrunk; {strip} shrunk"));
                check_dumps(&dir, qemu);
            }
        }
        dir.run(&format!("{clang} {library}"));
        shrink_and_lint(&dir, flags);
        dir.run(&format!(
            r#"mv shrunk libx.so; aarch64-linux-gnu-strip libx.so; {} {LONG_RPATH} libx.so
               {clang} "$ROOT"/tests/hip/{{main,dump_runtime}}.c -L. -lx -Wl,-rpath,'$ORIGIN' -o shrunk"#,
            PATCHELFS[2]
        ));
        check_dumps(&dir, qemu);
    }
}
