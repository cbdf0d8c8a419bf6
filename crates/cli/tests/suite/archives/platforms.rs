//! `sdk --target`: the C loader on other systems, and the licences that travel with it.

use crate::KERNPRESS;
use kernpress_fixtures::*;
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// What `tests/c/portable.c` calls each archive of `tests/archives`.
const ARCHIVES: [(&str, &str); 3] =
    [("mixed", "v1"), ("machine_code", "v1-machine-code"), ("cubins", "v1-cubins")];

/// All that the library may ask of the system, as `docs/archives.md` lists it.
const LIBC: &str = "abort bcmp bzero calloc free malloc memcmp memcpy memmove memset strlen";
const COMPILER_SUPPORT: &str =
    "__chkstk ___chkstk_ms __stack_chk_fail __stack_chk_guard __indirect_function_table __stack_pointer";

/// The loader's crates as Cargo itself sees them in the checkout: each one's name, version and directory.
fn crates_in_the_loader() -> Vec<(String, String, PathBuf)> {
    let dir = Dir::new();
    let tree =
        dir.run(r#"cd "$ROOT"; cargo tree --locked -p kernpress-capi -e normal,no-proc-macro --prefix none"#);
    let metadata =
        dir.run(r#"cd "$ROOT"; cargo metadata --locked --format-version 1 --filter-platform host-tuple"#);
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap();
    let linked = metadata["packages"].as_array().unwrap().iter().filter_map(|package| {
        let [name, version, manifest] =
            ["name", "version", "manifest_path"].map(|key| package[key].as_str().unwrap());
        let is_linked = tree.lines().any(|line| line.split(' ').take(2).eq([name, &format!("v{version}")]));
        is_linked.then(|| (name.into(), version.into(), Path::new(manifest).parent().unwrap().into()))
    });
    linked.collect()
}

fn zstd_source() -> PathBuf {
    crates_in_the_loader().into_iter().find(|(name, ..)| name == "zstd-sys").unwrap().2.join("zstd")
}

#[track_caller]
fn assert_has_every_notice(dir: &Dir, path: &str) {
    let notices = String::from_utf8(dir.read(path)).unwrap();
    let holds = |file: &Path| notices.contains(fs::read_to_string(file).unwrap().trim());
    let crates = crates_in_the_loader();
    assert!(crates.len() > 3);
    // The library has Zstandard itself, and bindings of its own.
    for (name, version, folder) in crates.into_iter().filter(|(name, ..)| !name.starts_with("zstd-")) {
        assert!(notices.contains(&format!("\n{name} {version}: ")), "{name} has no notice");
        let folder = if name.starts_with("kernpress-") { ROOT.into() } else { folder };
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap());
        let licences: Vec<_> =
            files.filter(|file| file.file_name().to_string_lossy().starts_with("LICEN")).collect();
        assert!(
            !licences.is_empty() && licences.iter().all(|file| holds(&file.path())),
            "{name}: {licences:?}"
        );
    }
    assert!(holds(&zstd_source().join("LICENSE")));
    for part in ["The Rust Project Developers", "compiler-builtins", "LLVM Exceptions", "UNICODE LICENSE"] {
        assert!(notices.contains(part), "{part}");
    }
}

/// Installs the sdk for `spelling`, and checks the symbols of its `library`. Then it compiles
/// `tests/c/portable.c`, all of another Zstandard decoder and another Rust library, as `*.o` and `other.a`.
fn prepared(triple: &str, spelling: &str, library: &str) -> Dir {
    let dir = Dir::new();
    let with_target = format!(r#""$ROOT/scripts/with-rust-target" {triple}"#);
    // Cargo gives its tests a path to the compiler's libraries, which a user does not have.
    dir.run(&format!("unset LD_LIBRARY_PATH; {with_target} kernpress sdk --target {spelling} sdk"));
    assert_keeps_to_itself(&dir, triple, &format!("sdk/lib/{library}"));
    assert_has_every_notice(&dir, "sdk/share/doc/kernpress/NOTICES");

    for (name, file) in ARCHIVES {
        dir.run(&format!(r#"kernpress embed "$ROOT/tests/archives/{file}.kpa" --name {name} -o {name}.c"#));
    }
    let zstd = zstd_source().join("lib").display().to_string();
    dir.run(&format!(
        r#"clang-22 --target={spelling} -c -ffreestanding -nostdlibinc -isystem "$ROOT/crates/capi/zstd/freestanding" \
             -U_MSC_VER -fgnuc-version=4.2.1 -DZSTD_NO_INLINE -DZSTD_NO_INTRINSICS -DZSTD_DISABLE_ASM -DZSTD_TRACE=0 \
             -I. -Isdk/include -I"{zstd}" *.c "$ROOT/tests/c/portable.c" "{zstd}"/decompress/*.c \
             "{zstd}"/common/{{entropy_common,error_private,fse_decompress,xxhash,zstd_common}}.c
           rustc --edition 2024 --target {triple} --sysroot "$PEERS/rust-std-{triple}" --crate-type staticlib \
             -Cpanic=abort -O "$ROOT/tests/c/other.rs" -o other.a"#
    ));
    dir
}

fn assert_keeps_to_itself(dir: &Dir, triple: &str, library: &str) {
    let prefix = if triple.contains("apple") { "_" } else { "" };
    let symbols = |flag: &str| -> BTreeSet<String> {
        let listing = dir.run(&format!("llvm-nm-22 -gj {flag} {library}"));
        let names = listing.lines().filter(|line| !line.is_empty() && !line.ends_with(':'));
        names.map(|name| name.strip_prefix(prefix).unwrap().into()).collect()
    };
    let mut defined = symbols("--defined-only");
    // MSVC's ABI names a constant by its value, so that the linker keeps one of each.
    defined.retain(|name| !["__real@", "__xmm@"].iter().any(|start| name.starts_with(start)));
    assert!(defined.iter().all(|name| name.starts_with("kernpress_")), "{defined:?}");
    assert_eq!(defined.len(), if triple.contains("linux") { 9 } else { 14 }, "{defined:?}");

    let index = dir.run(&format!("llvm-nm-22 --print-armap {library}"));
    for name in &defined {
        assert_has(&index, &format!("\n{prefix}{name} in "));
    }
    for name in symbols("--undefined-only").difference(&defined) {
        assert!(
            LIBC.split(' ').chain(COMPILER_SUPPORT.split(' ')).any(|known| known == name),
            "it needs {name}"
        );
    }
}

/// Compares what `tests/c/portable.c` has printed with the hashes of what was packed.
#[track_caller]
fn assert_read_every_entry(printed: &str) {
    let hash = |line: &str| -> String {
        let bytes = (0..line.len()).step_by(2).map(|at| u8::from_str_radix(&line[at..at + 2], 16).unwrap());
        Sha256::digest(bytes.collect::<Vec<_>>()).iter().map(|byte| format!("{byte:02x}")).collect()
    };
    let mut read: Vec<_> = printed.lines().map(hash).collect();
    let lists =
        ARCHIVES.map(|(_, file)| fs::read_to_string(format!("{ROOT}/tests/archives/{file}.sha256")).unwrap());
    let mut packed: Vec<_> = lists.iter().flat_map(|list| list.lines()).map(|line| &line[..64]).collect();
    read.sort();
    packed.sort();
    assert_eq!(read, packed);
}

/// Links with GNU's linker against glibc, and runs the result.
fn run_under_qemu(dir: &Dir) -> String {
    dir.run(
        "aarch64-linux-gnu-gcc -static -Wl,--fatal-warnings *.o sdk/lib/libkernpress.a other.a
         qemu-aarch64 a.out",
    )
}

#[test]
#[ignore = "needs the peers"]
fn aarch64_linux_runs_under_qemu() {
    let dir = prepared("aarch64-unknown-linux-gnu", "aarch64-linux-gnu", "libkernpress.a");
    assert_read_every_entry(&run_under_qemu(&dir));
}

/// A library of the loader alone must have the notes. QEMU then enforces BTI on its pages. Nothing here enforces IBT,
/// so there the code is read.
#[test]
#[ignore = "needs the peers"]
fn the_loader_keeps_control_flow_protection() {
    let link =
        "-shared -nostdlib -Wl,--whole-archive sdk/lib/libkernpress.a -Wl,--no-whole-archive -o libloader.so";
    let dir = prepared("aarch64-unknown-linux-gnu", "aarch64-linux-gnu", "libkernpress.a");
    assert_has(&dir.run(&format!("aarch64-linux-gnu-gcc {link}; readelf -n libloader.so")), "BTI");
    assert_read_every_entry(&dir.run(
        "aarch64-linux-gnu-gcc *.o other.a ./libloader.so; qemu-aarch64 -cpu max -L /usr/aarch64-linux-gnu a.out",
    ));

    let notes = dir.run(&format!("rm -r sdk; kernpress sdk sdk; cc {link}; readelf -n libloader.so"));
    assert_has(&notes, "IBT, SHSTK");
    let code = dir.run("objdump -d --no-show-raw-insn -j .text libloader.so");
    let mut functions = 0;
    for (label, first) in code.lines().zip(code.lines().skip(1)) {
        if label.contains(" <kernpress_") && label.ends_with(">:") && !label.contains("-0x") {
            assert_has(first, "endbr64");
            functions += 1;
        }
        // A jump through a table adds an offset to the table's address. It needs `notrack`, as it lands on no `endbr64`.
        assert!(!(label.contains("\tadd    %r") && first.contains("\tjmp    *%r")), "{first}");
    }
    assert!(functions >= 9);
}

/// There is no Bionic here, so glibc stands in for it.
#[test]
#[ignore = "needs the peers"]
fn android_links_as_a_shared_library_and_runs_on_glibc() {
    let dir = prepared("aarch64-linux-android", "aarch64-none-linux-android24", "libkernpress.a");
    dir.run(
        "ld.lld-22 -shared -z defs -z text --fatal-warnings *.o sdk/lib/libkernpress.a other.a \
           /usr/aarch64-linux-gnu/lib/{libc.so.6,libgcc_s.so.1} -o libapp.so",
    );
    assert_read_every_entry(&run_under_qemu(&dir));
}

#[test]
#[ignore = "needs the peers"]
fn windows_gnu_runs_under_wine() {
    let dir = prepared("x86_64-pc-windows-gnu", "x86_64-w64-mingw32", "libkernpress.a");
    dir.run("x86_64-w64-mingw32-gcc -Wl,--fatal-warnings *.o sdk/lib/libkernpress.a other.a -o app.exe");
    assert_read_every_entry(&dir.run(r#""$ROOT/tests/windows/wine" app.exe"#));
}

#[test]
#[ignore = "needs the peers"]
fn windows_msvc_runs_under_wine() {
    let dir = prepared("x86_64-pc-windows-msvc", "x86_64-pc-windows-msvc", "kernpress.lib");
    // These import libraries stand in for Microsoft's. Only the other Rust library needs `_fltused`.
    let runtime = format!("{LIBC} exit putchar __CxxFrameHandler3").replace(' ', "\n");
    dir.write("msvcrt.def", format!("LIBRARY msvcrt.dll\nEXPORTS\n{runtime}\n"));
    dir.write("ntdll.def", "LIBRARY ntdll.dll\nEXPORTS\n__chkstk\n_fltused\n");
    dir.run(
        "for name in msvcrt ntdll; do llvm-dlltool-22 -m i386:x86-64 -d $name.def -l $name.lib; done
         lld-link-22 /WX /entry:start /subsystem:console *.o sdk/lib/kernpress.lib other.a msvcrt.lib ntdll.lib /out:app.exe",
    );
    assert_read_every_entry(&dir.run(r#""$ROOT/tests/windows/wine" app.exe"#));
}

#[test]
#[ignore = "needs the peers"]
fn macos_links() {
    let dir = prepared("aarch64-apple-darwin", "arm64-apple-macos11", "libkernpress.a");
    // This list stands in for Apple's libSystem.
    let system =
        format!("{LIBC} exit putchar _Unwind_Resume __stack_chk_fail __stack_chk_guard").replace(' ', ", _");
    dir.write(
        "libSystem.tbd",
        format!(
            "--- !tapi-tbd\ntbd-version: 4\ntargets: [arm64-macos]\ninstall-name: /usr/lib/libSystem.B.dylib\n\
             exports:\n  - targets: [arm64-macos]\n    symbols: [dyld_stub_binder, _{system}]\n...\n"
        ),
    );
    dir.run(
        "ld64.lld-22 -fatal_warnings -dead_strip -arch arm64 -platform_version macos 11 11 \
           *.o sdk/lib/libkernpress.a other.a libSystem.tbd -o app",
    );
    let defined = dir.run("llvm-nm-22 --defined-only app");
    for name in ["_kernpress_read", "_kernpress_ZSTD_decompressDCtx", "_ZSTD_decompress", "_digits_in_rust"] {
        assert_has(&defined, &format!(" {name}\n"));
    }
}

#[test]
#[ignore = "needs the peers"]
fn wasm_runs_in_node() {
    let dir = prepared("wasm32-unknown-unknown", "wasm32", "libkernpress.a");
    dir.run(
        "wasm-ld-22 --fatal-warnings --no-entry --export=start --import-undefined \
           *.o sdk/lib/libkernpress.a other.a -o app.wasm",
    );
    assert_read_every_entry(&dir.run(r#"node "$ROOT/tests/c/run-wasm.mjs" app.wasm"#));
}

#[test]
fn the_checkouts_script_and_the_program_build_the_same_library() {
    let dir = Dir::new();
    dir.run(r#"kernpress sdk sdk; "$ROOT/crates/capi/build-library" built"#);
    assert!(dir.read("sdk/lib/libkernpress.a") == dir.read("built/libkernpress.a"));
    assert_has_every_notice(&dir, "sdk/share/doc/kernpress/NOTICES");
}

/// Otherwise the crates that were vendored for the program would not build the loader.
#[test]
fn the_loaders_dependencies_have_the_versions_of_the_workspace() {
    let read = |name: &str| fs::read_to_string(format!("{ROOT}/{name}")).unwrap();
    let (workspace, loader) = (read("Cargo.lock"), read("crates/capi/builder/manifests/loader.lock"));
    let checksums: Vec<_> = loader.lines().filter(|line| line.starts_with("checksum = ")).collect();
    assert!(checksums.len() > 3);
    for checksum in checksums {
        assert!(workspace.contains(checksum), "{checksum} is stale: run scripts/update-loader-lock");
    }
}

#[test]
#[ignore = "needs the peers"]
fn what_is_missing_is_named() {
    let dir = Dir::new();
    let sdk = format!(r#""{KERNPRESS}" sdk out --target"#);
    dir.fails(&format!("{sdk} toaster"), "toaster is not a known target");
    dir.fails(&format!("PATH=/nowhere {sdk} wasm32"), "https://rustup.rs");
    dir.fails(
        &format!(r#"RUSTC=$(rustc --print sysroot)/bin/rustc PATH=/nowhere {sdk} wasm32"#),
        "needs clang",
    );
    // An empty sysroot lacks the target on any machine, and `true` saves compiling the C code.
    dir.fails(
        &format!("TARGET_CC=true CARGO_TARGET_WASM32_WASIP1_RUSTFLAGS=--sysroot=/nowhere {sdk} wasm32-wasi"),
        "run `rustup target add wasm32-wasip1`",
    );
}
