//! `--strip`, beside GNU strip.

use super::{host_library, library, shrink};
use crate::device::properties::seeded;
use crate::hosts::linkers::{LONG_RPATH, PATCHELFS, complaints};
use kernpress_engine::{ErrorKind, ShrinkOptions};
use kernpress_fixtures::*;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;

const SOURCE: &str = r#"#include <stdio.h>
static __thread int count = 41;
char zeros[100000];
static int hidden(void) { return ++count + zeros[7]; }
int main(void) { printf("%d\n", hidden()); return 0; }"#;

fn sections(dir: &Dir, name: &str) -> String {
    let names = dir.run(&format!(r"readelf -SW {name} | sed -n 's/^ *\[ *[0-9]*\] \([^ ]\+\).*/\1/p'"));
    sorted_lines(&names)
}

/// Strips `in`, and compares the result with it and with GNU strip's.
fn check(dir: &Dir, what: &str, run: &str) {
    let report = shrink(dir, "--strip");
    assert_eq!(report["stripped_bytes"], dir.len("in") - dir.len("out"), "{what}");
    assert!(dir.len("out") + 10_000 < dir.len("in"), "{what}");
    assert_eq!(dir.run(run), "42\n", "{what}");
    dir.run("strip --strip-unneeded in -o gnu");
    let known = &complaints(dir, "in") | &complaints(dir, "gnu");
    let new = &complaints(dir, "out") - &known;
    assert!(new.is_empty(), "{what}: {new:?}");
    assert_eq!(sections(dir, "out"), sections(dir, "gnu"), "{what}");
    let marks =
        |name| dir.run(&format!("readelf -n {name} | grep 'Build ID'; readelf -x .gnu_debuglink {name}"));
    assert_eq!(marks("out"), marks("in"), "{what}");
    dir.fails("kernpress verify in --against in --strip", "it still has the host's symbols");
}

fn link(dir: &Dir, flags: &str) {
    dir.write("a.c", SOURCE);
    dir.run(&format!("cc -g3 -Wl,--build-id a.c {flags} -o in; objcopy --add-gnu-debuglink=a.c in"));
}

#[test]
#[ignore = "needs the peers"]
fn each_way_of_linking_loses_what_gnu_strip_takes_and_still_runs() {
    let dir = Dir::new();
    for flags in ["", "-no-pie", "-static", "-static-pie", "-fuse-ld=gold -Wl,--gdb-index", "-fuse-ld=mold"] {
        link(&dir, flags);
        check(&dir, flags, "./out");
    }
    let run = r#"python3 -c 'import ctypes; ctypes.CDLL("./out").main()'"#;
    link(&dir, "-shared -fPIC -Wl,-z,max-page-size=0x200000");
    check(&dir, "library", run);
    dir.run("cp out libout.so; cc -xc /dev/null -L. -lout -o program");
    // These put loaded sections after the symbols.
    for patchelf in PATCHELFS {
        link(&dir, "-shared -fPIC");
        dir.run(&format!("{patchelf} {LONG_RPATH} in"));
        check(&dir, patchelf, run);
        dir.run(&format!("{patchelf} --add-needed libm.so.6 out"));
        assert_eq!(dir.run(run), "42\n");
    }
}

#[test]
fn it_reaches_into_a_wheel_and_goes_with_pruning() {
    let debug = ".section .debug_line,\"\",%progbits\n.fill 50000,1,7";
    let members =
        [("gpu.so", &library(&CUDA, &cubins(&[80, 90]), debug)[..]), ("host.so", &host_library(70_000))];
    let dir = Dir::with(&wheel(&members));
    let report = shrink(&dir, "--strip --keep sm_90");
    assert_eq!(report["stripped_bytes"].as_u64().unwrap() / 10_000, 12);
    assert_eq!(report["files"].as_array().unwrap().len(), 2);
    assert_has(
        &dir.run("kernpress shrink in --dry-run --strip"),
        "kB of the host's symbols and debug sections",
    );
    assert_has(&dir.run("kernpress shrink out --dry-run --strip"), "unchanged at");
}

#[test]
fn a_folder_with_no_device_code_and_a_link_out_is_stripped() {
    let dir = Dir::new();
    dir.write("in/host.so", host_library(70_000));
    dir.run("ln -s /bin/sh in/python");
    shrink(&dir, "--for L4 --strip");
    assert!(dir.len("out/host.so") + 70_000 < dir.len("in/host.so"));
}

#[test]
fn what_needs_its_symbols_keeps_them() {
    let dir = Dir::new();
    dir.write("a.c", SOURCE);
    let library = host_library(70_000);
    dir.write("in/appended.so", [&library[..], b"a payload"].concat());
    // Its machine is RISC-V.
    dir.write("in/firmware.elf", patched(&library, 18, &[243]));
    dir.run(
        "cc -g -c a.c -o in/a.o; ar rc in/a.a in/a.o; cc -g a.c -o a; objcopy --only-keep-debug a in/a.debug
         cc -g a.c -Wl,--emit-relocs -o in/relocations",
    );
    let report = shrink(&dir, "--strip");
    dir.run("diff -r in out");
    assert_has(&report["notes"].to_string(), "appended.so: it keeps its symbols: ");
}

#[test]
fn verify_sees_a_lost_debug_link_or_a_changed_byte() {
    let dir = Dir::new();
    link(&dir, "-shared -fPIC");
    shrink(&dir, "--strip");
    let stripped = dir.read("out");
    for (section, cause) in [
        (".gnu_debuglink", ".gnu_debuglink is missing, or differs"),
        (".note.gnu.build-id", "differs"),
        (".text", "differs"),
    ] {
        let at = section_offset(&stripped, section) + if section == ".gnu_debuglink" { 0 } else { 20 };
        dir.write("bad", patched(&stripped, at, &[!stripped[at]]));
        dir.fails("kernpress verify bad --against in --strip", cause);
    }
}

#[test]
fn damaged_headers_are_stripped_left_or_refused() {
    let dir = Dir::new();
    let whole = host_library(5000);
    let shoff = u64::from_le_bytes(whole[40..48].try_into().unwrap()) as usize;
    let places = Vec::from_iter((16..600).chain(shoff..whole.len()));
    let mut options = ShrinkOptions::default();
    options.strip = true;
    let edits =
        prop::collection::vec((any::<Index>(), prop_oneof![Just(0), Just(1), Just(0x20), any::<u8>()]), 1..6);
    let result = TestRunner::new(seeded(1000)).run(&edits, |edits| {
        let mut damaged = whole.clone();
        edits.into_iter().for_each(|(at, value)| damaged[*at.get(&places)] = value);
        dir.write("in", damaged);
        if let Err(error) = kernpress_engine::shrink(dir.path("in"), dir.path("out"), &options) {
            prop_assert_ne!(error.kind(), ErrorKind::Mismatch, "{}", error);
        }
        Ok(())
    });
    result.unwrap();
}
