//! `embed`, `sdk`, the C loader and the CMake package, with real compilers and linkers.

use crate::archives::packing::packed_set;
use kernpress_fixtures::*;

const DUMP: &str = r#"#include "k.h"
#include <stdio.h>
int main(void) { return fwrite(kernels, 1, kernels_size, stdout) != kernels_size; }"#;

#[test]
fn objects_and_source_hold_the_archive() {
    let dir = packed_set();
    dir.write("main.c", DUMP);
    dir.run("for out in k.o k.c; do kernpress embed set.kpa --name kernels -o $out; cc -Wall -Werror -Wl,--fatal-warnings main.c $out; ./a.out | cmp - set.kpa; done");
    dir.fails("kernpress embed set.kpa --name 'x;evil' -o x.c", "not a C identifier");
    dir.fails("kernpress embed lib.so --name x -o x.c", "not a kernpress archive");
    dir.write("mine.h", "precious");
    dir.fails("kernpress embed set.kpa --name x -o mine.o", "would replace mine.h");
}

#[test]
#[ignore = "needs the peers"]
fn objects_for_other_hosts_link() {
    let dir = packed_set();
    dir.write("main.c", DUMP);
    dir.write("use.c", "#include \"k.h\"\nint use(void) { return kernels[kernels_size - 1]; }");
    dir.run(
        "embed() { kernpress embed set.kpa --name kernels -o k.o --host $1; clang-22 --target=$1 -ffreestanding -c use.c; }
         embed aarch64-linux-android; aarch64-linux-gnu-gcc main.c k.o; qemu-aarch64 -L /usr/aarch64-linux-gnu a.out | cmp - set.kpa
         for arch in x86_64 arm64; do
           embed $arch-pc-windows-msvc; lld-link-22 /dll /noentry /nodefaultlib /export:use use.o k.o /out:$arch.dll
           embed $arch-apple-macos11; ld64.lld-22 -dylib -arch $arch -platform_version macos 11 11 use.o k.o -o $arch.dylib
         done
         kernpress embed set.kpa --name kernels -o k.cpp; c++ -Wall -Werror -pedantic -xc++ main.c k.cpp; ./a.out | cmp - set.kpa",
    );
    for name in ["x86_64.dll", "arm64.dll", "x86_64.dylib", "arm64.dylib"] {
        assert!(find(&dir.read(name), &dir.read("set.kpa")).is_some(), "{name}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn an_object_keeps_control_flow_protection() {
    let dir = packed_set();
    dir.write("f.c", "int f(void) { return 1; }");
    for (host, flag, features) in [
        ("x86_64", "-fcf-protection=full", "IBT, SHSTK"),
        ("aarch64", "-mbranch-protection=standard", "BTI, PAC"),
    ] {
        let notes = dir.run(&format!(
            "kernpress embed set.kpa --name k -o k.o --host {host}-linux
             {host}-linux-gnu-gcc -fPIC {flag} -shared -nostdlib f.c k.o -o f.so; readelf -n f.so"
        ));
        assert_has(&notes, features);
    }
}

#[test]
fn each_format_defines_the_name_unless_given_a_symbol() {
    let dir = packed_set();
    dir.write("main.c", DUMP);
    for (format, output) in [("object", "k.o"), ("c", "k.c"), ("incbin", "k.c")] {
        for (flags, symbols) in [("", "kernels\nkernels_size\n"), ("--symbol own", "own\nown_size\n")] {
            let defined = dir.run(&format!(
                "kernpress embed set.kpa --name kernels --format {format} {flags} -o {output} >log
                 cc -Wall -Werror -pedantic -r {output} -o one.o; cc main.c one.o; ./a.out | cmp - set.kpa
                 nm -gj --defined-only one.o"
            ));
            assert_eq!(defined, symbols, "{format}");
        }
    }
    dir.fails("kernpress embed set.kpa --name k --symbol 'a\"b' -o x.c", "not a C identifier");
}

#[test]
fn a_name_compiles_or_is_refused() {
    let dir = packed_set();
    let header = std::fs::read_to_string(format!("{ROOT}/crates/capi/include/kernpress.h")).unwrap();
    let words = header.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let declared = words.filter(|word| word.to_lowercase().starts_with("kernpress_"));
    let others =
        ["main", "linux", "NULL", "std", "wchar_t", "co_await", "_Bool", "__asm", "malloc", "ptrdiff_t"];
    for name in std::collections::BTreeSet::from_iter(declared.chain(others)) {
        dir.fails(&format!("kernpress embed set.kpa --name {name} -o x.c"), name);
        dir.fails(&format!("kernpress embed set.kpa --name k --symbol {name} -o x.o"), name);
    }
    dir.run(
        r#"for name in _k kernpress_kernels size final; do
             kernpress embed set.kpa --name $name -o k.c
             cc -Wall -Werror -include "$ROOT/crates/capi/include/kernpress.h" -c k.c
           done"#,
    );
}

#[test]
fn only_no_verify_lets_a_damaged_entry_pass() {
    let dir = packed_set();
    let mut archive = dir.read("set.kpa");
    *archive.last_mut().unwrap() ^= 1;
    dir.write("bad.kpa", archive);
    dir.fails("kernpress embed bad.kpa --name k -o k.o", "bad.kpa");
    dir.fails("kernpress embed lib.so --name k -o k.o --no-verify", "not a kernpress archive");
    dir.run("kernpress embed bad.kpa --name k -o k.o --no-verify");
}

#[test]
#[ignore = "needs the peers"]
fn incbin_takes_any_path_and_assembles_for_each_system() {
    let dir = packed_set();
    dir.write("main.c", DUMP);
    dir.write("use.c", "#include \"k.h\"\nint use(void) { return kernels[kernels_size - 1]; }");
    let archive = dir.read("set.kpa");
    dir.write("odd/a \"b\" 'c' \\n ??= %s é\n.kpa", &archive);
    dir.run(
        "kernpress embed odd/* --name kernels --symbol own --format incbin -o k.c
         for compiler in 'cc -std=c99' 'c++ -xc++' clang-22; do $compiler -Wall -Werror main.c k.c; ./a.out | cmp - set.kpa; done
         compile() { clang-22 --target=$1 -Wall -Werror -ffreestanding -fPIC -c use.c k.c; }
         compile armv7a-linux-androideabi; ld.lld-22 -shared --no-undefined use.o k.o -o android
         compile arm64-apple-macos11; ld64.lld-22 -dylib -arch arm64 -platform_version macos 11 11 use.o k.o -o apple
         clang-22 --target=i686-pc-windows-msvc -ffreestanding -c use.c k.c
         lld-link-22 /dll /noentry /nodefaultlib /export:use use.o k.o /out:msvc.dll
         x86_64-w64-mingw32-gcc -Wall -Werror -shared use.c k.c -o mingw.dll",
    );
    for name in ["android", "apple", "msvc.dll", "mingw.dll"] {
        assert!(find(&dir.read(name), &archive).is_some(), "{name}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn zlib_strings_compile_and_inflate() {
    let dir = Dir::new();
    dir.write("a.cl", [&code("a")[..], b")\" quote"].concat());
    dir.write("main.cpp", "#include <cstdio>\nint main() { std::puts(\n#include \"a.clembed\"\n); }");
    dir.run("kernpress embed --format zlib-base64 a.cl; c++ main.cpp
             ./a.out | base64 -d | python3 -c 'import sys, zlib; sys.stdout.buffer.write(zlib.decompress(sys.stdin.buffer.read()))' | cmp - a.cl");
}

#[test]
#[ignore = "needs the peers"]
fn the_c_api_is_clean_under_valgrind() {
    packed_set().run(
        r#"kernpress sdk sdk; cc -g -Wall -Werror "$ROOT/tests/c/check.c" $(PKG_CONFIG_PATH=sdk/lib/pkgconfig pkg-config --cflags --libs kernpress)
           ./a.out set.kpa 3000; valgrind -q --error-exitcode=9 --leak-check=full ./a.out set.kpa 100"#,
    );
}

#[test]
#[ignore = "needs the peers"]
fn the_library_is_small_and_keeps_to_itself() {
    let dir = packed_set();
    let exported = dir.run("kernpress sdk sdk >/dev/null; nm -gj --defined-only sdk/lib/libkernpress.a");
    assert!(
        exported.lines().count() == 9 && exported.lines().all(|name| name.starts_with("kernpress_")),
        "{exported}"
    );
    dir.write(
        "other.rs",
        "#[unsafe(no_mangle)] extern \"C\" fn other() -> usize { format!(\"{:?}\", std::env::args()).len() }",
    );
    dir.write("both.c", "#include <zstd.h>\nsize_t other(void);\nsize_t both(void) { return other() + ZSTD_decompress(0, 0, 0, 0); }");
    dir.run(
        r#"echo 'int main(void) {}' | cc -s -xc - -o without; cc -s -O2 "$ROOT/tests/c/check.c" -Isdk/include sdk/lib/libkernpress.a -o with
           rustc --edition 2024 --crate-type staticlib other.rs
           for linker in bfd lld; do
             clang-22 -fuse-ld=$linker "$ROOT/tests/c/check.c" both.c -Isdk/include sdk/lib/libkernpress.a libother.a -l:libzstd.a; ./a.out set.kpa 10
           done"#,
    );
    assert_eq!(dir.run("readelf -d with").matches("NEEDED").count(), 1);
    assert!(dir.len("with") - dir.len("without") <= 200_000, "{}", dir.len("with") - dir.len("without"));
}

#[test]
#[ignore = "needs the peers"]
fn the_cmake_example_runs_and_follows_its_includes() {
    for generator in ["Ninja", "Unix Makefiles"] {
        let dir = Dir::new();
        dir.run(&format!(r#"cp -r "$ROOT/examples/c" "my project"; kernpress sdk sdk; cmake -G "{generator}" -S "my project" -B build -DCMAKE_PREFIX_PATH="$PWD/sdk""#));
        assert_has(&dir.run("cmake --build build; build/saxpy"), "1000 of 1000");
        assert!(!dir.run("cmake --build build").contains("Generating"));
        assert_has(
            &dir.exits(
                1,
                "sed -i s/3.0f/4.0f/ 'my project/kernels/factor.h'; cmake --build build; build/saxpy",
            )
            .0,
            "\n1 of 1000",
        );
    }
}
