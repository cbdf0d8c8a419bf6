//! Windows libraries, programs, objects and static libraries, run under wine over a stand-in runtime.

use crate::device::properties::{edits, seeded, survives};
use crate::device::vendors::dump;
use kernpress_fixtures::*;
use proptest::prelude::*;

/// The code for one GPU that LLVM finds in what a file registers.
#[track_caller]
fn registered(dir: &Dir, name: &str) -> Vec<Vec<u8>> {
    assert_has(&dir.run(&format!(r#""$ROOT/tests/windows/load" {name}"#)), "answer 42");
    let unbundle = |container: &String| {
        let target = id("gfx1100");
        dir.run(&format!("clang-offload-bundler-22 -unbundle -type=o -targets={target} -input=registered/{container} -output=co"));
        dir.read("co")
    };
    let mut code = Vec::from_iter(dir.names("registered").iter().map(unbundle));
    code.sort();
    assert!(code.len() == 2 && code.iter().all(|code| code.starts_with(b"\x7fELF")));
    code
}

fn is_compressed(dir: &Dir) -> bool {
    dir.read("registered/00.container").starts_with(b"CCOB")
}

#[test]
#[ignore = "needs the peers"]
fn a_dll_gets_shorter_and_comes_back() {
    let dir = hip_dll("", "/debug /release");
    let expected = registered(&dir, "in.dll");
    let (printed, warnings) =
        dir.exits(0, "kernpress shrink in.dll -o out.dll; kernpress verify out.dll --against in.dll");
    assert_has(&printed, "needs no newer driver or runtime");
    assert_eq!(warnings, "");
    assert!(dir.len("out.dll") * 3 < dir.len("in.dll"));
    assert!(registered(&dir, "out.dll") == expected && is_compressed(&dir));
    let debug =
        |name: &str| dir.run(&format!("llvm-readobj-22 --coff-debug-directory {name} | grep -A5 PDBInfo"));
    assert_eq!(debug("out.dll"), debug("in.dll"));
    dir.run("kernpress expand out.dll -o back.dll; cmp back.dll in.dll");
    dir.run("kernpress extract in.dll -o a; kernpress extract out.dll -o b; diff -r a b; kernpress pack out.dll -o x.kpa --level 1");

    let out = dir.read("out.dll");
    for (offset, cause) in
        [(find(&out, b"RSDS").unwrap() + 4, "debug data differs"), (0x400, "checksum is wrong")]
    {
        dir.write("bad.dll", patched(&out, offset, b"oops"));
        dir.fails("kernpress verify bad.dll --against in.dll", cause);
    }
}

#[test]
#[ignore = "needs the peers"]
fn only_the_results_checksum_must_be_true() {
    let dir = hip_dll("", "/release");
    dir.run("kernpress shrink in.dll -o small.dll --rocm 6.2");
    let with_wrong_checksum = |name: &str| {
        let file = dir.read(name);
        let at = find(&file, b"PE\0\0").unwrap() + 88;
        dir.write(name, patched(&file, at, &[file[at] ^ 1]));
    };
    with_wrong_checksum("small.dll");
    dir.run("kernpress expand small.dll -o plain.dll; kernpress verify plain.dll --against small.dll");
    with_wrong_checksum("plain.dll");
    dir.fails("kernpress verify plain.dll --against small.dll", "checksum is wrong");
    super::expansion::check_rounds_settle(&dir, "in.dll", "--rocm 6.2");
}

#[test]
#[ignore = "needs the peers"]
fn a_section_that_outgrows_its_addresses_moves() {
    // With 16 sections, the headers have no room for another.
    let sections: String =
        (0..8).map(|n| format!("__attribute__((section(\".s{n}\"), used)) int in{n} = 1;\n")).collect();
    for more in ["", &sections] {
        let dir = hip_dll("--offload-compress", "");
        dir.write("start.c", format!("{DLL_START}{more}"));
        dir.run(&format!("clang-22 -target x86_64-pc-windows-msvc -c start.c -o start.obj; {LINK_DLL} blur.obj power.obj /out:in.dll"));
        let expected = registered(&dir, "in.dll");
        dir.run("kernpress expand in.dll -o out.dll; kernpress verify out.dll --against in.dll; kernpress verify in.dll --against out.dll");
        assert_has(&dir.run("llvm-objdump-22 -h out.dll"), ".vacated");
        assert!(registered(&dir, "out.dll") == expected && !is_compressed(&dir));
        dir.run("llvm-strip-22 out.dll; kernpress shrink --in-place out.dll");
        assert!(registered(&dir, "out.dll") == expected && is_compressed(&dir));
        dir.run("echo appended >>in.dll; kernpress expand in.dll -o out.dll");
        assert!(registered(&dir, "out.dll") == expected && dir.read("out.dll").ends_with(b"appended\n"));
        assert_eq!((dir.len("out.dll") - dir.len("in.dll")) % (64 << 10), 0);
    }
}

#[test]
#[ignore = "needs the peers"]
fn objects_and_static_libraries_still_link() {
    let dir = hip_dll("-g", "");
    let expected = registered(&dir, "in.dll");
    dir.run(&format!(
        r#"{COMPILE_HIP} -target x86_64-pc-windows-msvc -g -c "$ROOT/samples/power.hip" -o plain.obj
           x86_64-w64-mingw32-objcopy -O pe-bigobj-x86-64 power.obj big.obj
           llvm-lib-22 /out:in.lib blur.obj power.obj; cp in.lib out.lib; llvm-lib-22 /out:mixed.lib blur.obj amdhip64_7.lib
           kernpress shrink --rocm 6.2 --in-place out.lib blur.obj power.obj big.obj; kernpress verify out.lib --against in.lib"#
    ));
    assert!(dir.len("out.lib") * 2 < dir.len("in.lib") && dir.len("big.obj") * 2 < dir.len("plain.obj"));
    let index = |name: &str| dir.run(&format!("llvm-nm-22 --print-armap {name} | grep ' in '"));
    assert_eq!(index("out.lib"), index("in.lib"));
    assert_eq!(dir.exits(0, "kernpress shrink mixed.lib -o small.lib --rocm 6.2").1, "");
    assert_has(
        &dir.exits(0, "kernpress inspect amdhip64_7.lib").1,
        "an import library, whose code is in its DLL",
    );
    assert_eq!(index("small.lib"), index("mixed.lib"));
    for inputs in ["blur.obj power.obj", "blur.obj big.obj", "/wholearchive:out.lib"] {
        dir.run(&format!("{LINK_DLL} {inputs} /out:out.dll"));
        assert!(registered(&dir, "out.dll") == expected && is_compressed(&dir), "{inputs}");
    }
    dir.run("kernpress expand out.lib -o back.lib; cmp back.lib in.lib");
}

#[test]
#[ignore = "needs the peers"]
fn a_program_from_mingw_keeps_its_symbols_and_its_overlay() {
    let dir = hip_dll("", "");
    dir.run(&format!(
        r#"{COMPILE_HIP} -target x86_64-w64-mingw32 -c "$ROOT"/samples/{{blur,power}}.hip
           x86_64-w64-mingw32-gcc "$ROOT/tests/hip/main.c" power.o blur.o amdhip64_7.lib -o in.exe; echo appended >>in.exe"#
    ));
    let expected = registered(&dir, "in.exe");
    assert_has(&dir.run("kernpress shrink in.exe -o out.exe; cmp in.exe out.exe"), "unknown bytes appended");
    let (_, warnings) = dir.exits(
        0,
        "kernpress shrink in.exe -o out.exe --keep gfx1100; kernpress verify out.exe --against in.exe --keep gfx1100",
    );
    assert_has(&warnings, "9 bytes of unknown appended data moved");
    assert_eq!(dir.len("in.exe") - dir.len("out.exe"), 64 << 10);
    assert!(registered(&dir, "out.exe") == expected && dir.read("out.exe").ends_with(b"appended\n"));
    let symbols = |name: &str| dir.run(&format!("x86_64-w64-mingw32-nm {name} | grep ' [Tt] '"));
    assert_eq!(symbols("out.exe"), symbols("in.exe"));
}

#[test]
#[ignore = "needs the peers"]
fn a_signed_file_is_left_unless_its_signature_may_go() {
    let dir = hip_dll("", "");
    let expected = registered(&dir, "in.dll");
    dir.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out certificate -subj /CN=test
         osslsigncode sign -certs certificate -key key -in in.dll -out signed.dll",
    );
    assert_has(
        &dir.run("kernpress shrink signed.dll -o out.dll; cmp signed.dll out.dll"),
        "pass --drop-signature",
    );
    dir.fails("kernpress shrink signed.dll -o new.dll --keep gfx1100", "pass --drop-signature");
    let script = "kernpress shrink signed.dll -o out.dll --drop-signature; kernpress verify out.dll --against signed.dll";
    assert_has(&dir.exits(0, script).1, "its signature has been dropped");
    assert!(registered(&dir, "out.dll") == expected && is_compressed(&dir));
    let (printed, complaints) = dir.exits(1, "osslsigncode verify -in out.dll");
    assert_has(&format!("{printed}{complaints}"), "No signature found");
    assert_has(&printed, "PE checksum");
    assert_lacks(&printed, "invalid PE checksum");
    dir.run("osslsigncode sign -certs certificate -key key -in out.dll -out again.dll; osslsigncode verify -CAfile certificate -in again.dll");
}

#[test]
#[ignore = "needs the peers"]
fn whatever_else_reaches_a_container_pins_it() {
    for (more, cause) in [
        ("lea c1+8(%rip), %rax", "takes its address"),
        ("mov c1@imgrel(%rax,%rcx), %dl", "takes its address"),
        (".data\n.quad c1", "is no wrapper"),
        (".globl c1\n.section .drectve\n.ascii \"/export:c1,DATA\"", "the export at"),
    ] {
        let dir = cuda_dll(more, "other.dll");
        assert_has(&dir.exits(0, "kernpress shrink in -o out --keep sm_80 2>&1").0, cause);
        assert!(find(&dir.read("out"), &cubins(&[80])).is_some());
        assert_has(&dir.run("kernpress shrink lib.obj -o out; cmp lib.obj out"), "stay as they are");
    }
}

#[test]
#[ignore = "needs the peers"]
fn symbols_and_addends_follow_their_containers() {
    let by_addend =
        format!(".section .nvFatBinSegment,\"dr\"\n.long 0x466243b1,1\n.quad c0+{},0", cubins(&[80]).len());
    let dir = cuda_dll(&by_addend, "other.dll");
    dir.run("kernpress shrink --in-place lib.obj; lld-link-22 /dll /noentry lib.obj imports.lib /out:out");
    let out = dir.read("out");
    let wrappers = &out[find(&out, &0x4662_43b1_u32.to_le_bytes()).unwrap()..];
    let [first, second, third] =
        [8, 40, 64].map(|at| u64::from_le_bytes(wrappers[at..at + 8].try_into().unwrap()));
    let len = dir.json("kernpress shrink container --dry-run")["bytes_after"].as_u64().unwrap();
    assert!(len < 32_000 && [second, third] == [first + len; 2]);
}

#[test]
#[ignore = "needs the peers"]
fn an_imported_runtime_is_a_sign() {
    for (runtime, codec) in
        [("cudart64_13.dll", ZSTD), ("CUBLAS64_13-0f3c.dll", ZSTD), ("cudart64_110.dll", LZ4)]
    {
        let dir = cuda_dll("", runtime);
        dir.run("kernpress shrink in -o out");
        assert_eq!(codecs(&dir.read("out")), [(80, codec)], "{runtime}");
    }
    let dir = hip_dll("", "");
    dir.run(&format!("llvm-dlltool-22 -m i386:x86-64 -d amdhip64_7.def -D amdhip64.dll -l amdhip64_7.lib; {LINK_DLL} blur.obj power.obj /out:in.dll"));
    assert_has(
        &dir.run("kernpress shrink in.dll -o out; cmp in.dll out"),
        "may have to run on ROCm before 6.2",
    );
}

#[test]
#[ignore = "needs the peers"]
fn a_real_dll_registers_the_same_images() {
    let dir = Dir::new();
    dir.run(r#"cp "$PEERS/windows-wheel/bitsandbytes/libbitsandbytes_cuda124.dll" in.dll"#);
    let registered = |name: &str| {
        dir.run(&format!(r#""$ROOT/tests/windows/load" {name}"#));
        Vec::from_iter(dir.names("registered").iter().map(|name| dump(&dir, &format!("registered/{name}"))))
    };
    // The cuobjdump for Linux reads no DLL.
    let listed = |name: &str| {
        dir.run(&format!(
            r#"rm -rf d; mkdir d; cp {name} d/subject; cd d
               for flag in -xelf -xptx; do "$ROOT/tests/windows/wine" $(find "$PEERS/windows-cuobjdump" -name '*.exe') -all $flag all subject; done >/dev/null
               rm subject; sha256sum *"#
        ))
    };
    let expected = (listed("in.dll"), registered("in.dll"));
    assert!(expected.0.lines().count() > 40 && expected.1.len() > 1);
    dir.run(
        "kernpress shrink in.dll -o small.dll --cuda 12.4 --level 3; kernpress expand small.dll -o plain.dll",
    );
    assert!(dir.len("small.dll") * 3 < dir.len("in.dll") && dir.len("plain.dll") > dir.len("in.dll"));
    for name in ["small.dll", "plain.dll"] {
        dir.run(&format!("kernpress verify {name} --against in.dll"));
        assert!((listed(name), registered(name)) == expected, "{name}");
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    #[ignore = "needs the peers"]
    fn mutated_dlls_and_objects(edits in edits(), is_object: bool) {
        static FILES: std::sync::LazyLock<[Vec<u8>; 2]> = std::sync::LazyLock::new(|| {
            let dir = cuda_dll("", "other.dll");
            [dir.read("in"), dir.read("lib.obj")]
        });
        let mut bytes = FILES[usize::from(is_object)].clone();
        let ends = [0..700, bytes.len() - 1100..bytes.len()];
        for (index, (at, value)) in edits.into_iter().enumerate() {
            let range = &ends[index % 2];
            bytes[range.start + at.index(range.len())] = value;
        }
        survives(&bytes);
    }
}
