//! Real builds through `kernpress toolchain` and `kernpress hip-object`, loaded by the HIP runtime.

use kernpress_fixtures::*;

const FLAGS: &str = "-nogpulib -nogpuinc -no-hip-rt --offload-arch=gfx1030,gfx1100 -O2 -fPIC -w";

/// Builds the sample as one object and one archive member, and returns what the runtime loads.
fn build(dir: &Dir, clang: &str, compile: &str, link: &str) -> String {
    dir.run(&format!(
        r#"rm -f libpower.a; {clang} -x hip {FLAGS} {compile} -cuid=1 -c "$ROOT/samples/blur.hip"
           {clang} -x hip {FLAGS} {compile} -cuid=2 -c "$ROOT/samples/power.hip"; ar rc libpower.a power.o
           {clang} {FLAGS} {link} -shared blur.o -Wl,-u,sample_answer libpower.a -o lib.so"#
    ));
    load(dir, "gfx1100", "lib.so")
}

#[test]
#[ignore = "needs the peers"]
fn clang_builds_through_the_toolchain_folder() {
    let rdc = ("-fgpu-rdc", "-fgpu-rdc --hip-link");
    let new_rdc = ("-fgpu-rdc --offload-new-driver", "-fgpu-rdc --offload-new-driver --hip-link");
    for (version, (compile, link)) in [
        (19, ("", "")),
        (19, rdc),
        (22, ("", "")),
        (22, rdc),
        (22, ("--offload-new-driver", "")),
        (22, new_rdc),
    ] {
        let (dir, clang) = (Dir::new(), format!("clang-{version}"));
        let expected = build(&dir, &clang, compile, link);
        assert_has(&expected, "kernels 11/11");
        let set_up = format!(r#"kernpress toolchain "it's here" --clang {clang}"#);
        dir.run(&format!(r#"{set_up}; eval "$({set_up})"; echo "exec {clang} $HIPFLAGS" '"$@"' >ours"#));
        assert_eq!(build(&dir, "sh ours", compile, link), expected, "{version} {compile}");
        // Only our bundler writes a checksum.
        let library = dir.read("lib.so");
        assert_eq!(library[find(&library, b"CCOB\x02").unwrap() + 28] & 4, 4, "{version} {compile}");
    }
}

#[test]
fn toolchain_leaves_other_folders_alone() {
    let dir = Dir::with(b"");
    dir.fails("kernpress toolchain . --clang true", "has other files");
    dir.fails("kernpress toolchain new --clang ./absent", "--clang");
}

/// Compiles the sample for `target`, and links its device code into `gfx1030.co` and `gfx1100.co`.
fn rdc_objects(target: &str) -> Dir {
    let dir = Dir::new();
    dir.run(&format!(
        r#"clang-22 --target={target} -x hip {} -fgpu-rdc -c "$ROOT"/samples/{{blur,power}}.hip
           for gpu in gfx1030 gfx1100; do
             for f in blur power; do kernpress-bundler -type=o -unbundle -targets=hip-amdgcn-amd-amdhsa--$gpu -input=$f.o -output=$f.bc; done
             ld.lld-22 -m elf64_amdgpu -shared -plugin-opt=mcpu=$gpu blur.bc power.bc -o $gpu.co
           done"#,
        FLAGS.replace("-fPIC", if target.contains("windows") { "" } else { "-fPIC" })
    ));
    dir
}

const HIP_OBJECT: &str =
    "kernpress hip-object --rocm 6.2 --code gfx1100=gfx1100.co --code GFX1030=gfx1030.co";

#[test]
#[ignore = "needs the peers"]
fn the_hip_object_takes_the_place_of_clangs() {
    let dir = rdc_objects("x86_64-pc-linux-gnu");
    dir.run("ar rc inner.a power.o; ar rc outer.a inner.a");
    assert_eq!(
        dir.json(&format!("{HIP_OBJECT} blur.o outer.a -o fatbin.o"))["symbols"].as_array().unwrap().len(),
        4
    );
    let described = dir.run("readelf -SsW fatbin.o");
    assert_eq!(described.matches("PROTECTED").count(), 2);
    assert!(described.lines().any(|line| line.contains(".hip_fatbin") && line.ends_with("4096")));
    for linker in ["bfd", "lld"] {
        dir.run(&format!(
            "clang-22 -fuse-ld={linker} -Wl,--fatal-warnings -shared blur.o power.o fatbin.o -o lib.so"
        ));
        let loaded = load(&dir, "gfx1100", "lib.so");
        assert_has(&loaded, "kernels 11/11");
        assert_has(&loaded, &format!("code {} ", dir.len("gfx1100.co")));
        assert_has(&dir.run("readelf -lW lib.so | grep STACK"), "RW ");
    }
    dir.run("echo roc-7.0.2 >comment; llvm-objcopy-22 --update-section .comment=comment gfx1100.co new.co");
    for (flags, needs) in
        [("gfx1100.co", None), ("gfx1100.co --rocm 6.2", Some("6.2")), ("new.co", Some("6.2"))]
    {
        let report = dir.json(&format!("kernpress hip-object blur.o -o y.o --code gfx1100={flags}"));
        assert_eq!(report["format_rocm"].as_str(), needs, "{flags}");
        assert_eq!(report["notes"].to_string().contains("--rocm 6.2 allows"), needs.is_none());
    }
    dir.run(&format!("{HIP_OBJECT} blur.o -o part.o --no-compress"));
    assert_eq!(
        dir.json(&format!("{HIP_OBJECT} blur.o power.o part.o -o rest.o"))["symbols"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    dir.fails(&format!("{HIP_OBJECT} blur.o power.o fatbin.o -o x.o"), "no input needs");
    dir.fails(&format!("{HIP_OBJECT} blur.o -o blur.o"), "both an input and the output");
    dir.fails(&format!("{HIP_OBJECT} blur.o -o x.o --host aarch64-linux"), "another host");
    dir.fails(
        "kernpress hip-object --code gfx1100=gfx1030.co blur.o -o x.o",
        "code for gfx1030, not for gfx1100",
    );
    dir.fails(&format!("{HIP_OBJECT} --code gfx1100=gfx1100.co blur.o -o x.o"), "cannot be in one bundle");

    dir.run(&format!(r#"clang-22 -x hip {FLAGS} -fgpu-rdc -flto -c "$ROOT/samples/blur.hip" -o lto.o"#));
    assert_eq!(dir.json(&format!("{HIP_OBJECT} lto.o -o x.o"))["symbols"].as_array().unwrap().len(), 2);
}

#[test]
#[ignore = "needs the peers"]
fn hip_objects_for_other_hosts_link() {
    let check = "clang-offload-bundler-22 -type=o -unbundle -targets=hipv4-amdgcn-amd-amdhsa--gfx1100 -input=0.bundle -output=co; cmp co gfx1100.co";
    rdc_objects("aarch64-linux-gnu").run(&format!(
        r#"{HIP_OBJECT} blur.o power.o -o fatbin.o
           aarch64-linux-gnu-gcc blur.o power.o fatbin.o "$ROOT"/tests/hip/{{main,dump_runtime}}.c -o program
           qemu-aarch64 -L /usr/aarch64-linux-gnu ./program; {check}"#
    ));
    let dir = rdc_objects("x86_64-pc-windows-msvc");
    let link = "lld-link-22 /dll /noentry /nodefaultlib /out:x.dll /opt:noref blur.o power.o stubs.o";
    dir.run(&format!(
        r#"{HIP_OBJECT} blur.o power.o -o fatbin.obj
           llvm-nm-22 -uj blur.o power.o | grep -E '^\w+$' | grep -v '^__hip_' | sort -u | sed 's/.*/int &;/' >stubs.c
           clang-22 --target=x86_64-pc-windows-msvc -fno-builtin -w -c stubs.c -o stubs.o
           {link} fatbin.obj; llvm-objcopy-22 --dump-section .hip_fat=section x.dll
           head -c $(od -An -tu4 -j8 -N4 section) section >0.bundle; {check}"#
    ));
    assert_has(&dir.exits(1, link).1, "undefined symbol: __hip_fatbin");
}
