//! What is not opened is named, and never passes as sound or as free of device code.

use kernpress_fixtures::*;

/// The start of a file of each kind that may hold device code, and what it is called.
const UNREAD: [(&str, &[u8], &str); 7] = [
    ("k.dll", b"MZ", "a Windows file with no PE header"),
    ("k.OBJ", b"\x64\x86", "a Windows object"),
    ("k.dylib", b"\xcf\xfa\xed\xfe", "a Mach-O file"),
    ("thin.a", b"!<thin>\n", "a thin archive"),
    ("k.7z", b"7z\xbc\xaf", "a 7-Zip file; run `kernpress shrink --in-place` on the directory"),
    ("k.so.gz", b"\x1f\x8b", "a compressed package"),
    ("k32.so", b"\x7fELF\x01\x01", "an ELF file that is not 64-bit"),
];

#[test]
fn every_command_names_what_it_skipped_in_a_package() {
    for (name, head, what) in UNREAD {
        let dir = Dir::new();
        dir.write(&format!("tree/p/{name}"), head);
        dir.write("in.whl", wheel(&[(&format!("p/{name}"), head), ("p/page.1.gz", b"\x1f\x8b")]));
        for package in ["tree", "in.whl"] {
            for command in ["inspect", "verify", "shrink --dry-run", "extract -o code"] {
                let command = format!("kernpress {command} {package}");
                let (printed, warnings) = dir.exits(0, &command);
                assert_has(&warnings, &format!("p/{name}: not opened, as it is {what}"));
                ["ok", "no device code", "no linked"].iter().for_each(|claim| assert_lacks(&printed, claim));
                assert_eq!(dir.json(&command)["skipped"].as_array().unwrap().len(), 1, "{command}");
            }
        }
        dir.fails(&format!("kernpress verify tree/p/{name}"), what);
    }
}

#[test]
fn a_skipped_file_must_have_the_originals_bytes() {
    let dir = Dir::new();
    dir.write("a.whl", wheel(&[("p/k.dll", b"MZ one")]));
    dir.write("b.whl", wheel(&[("p/k.dll", b"MZ two")]));
    dir.write("empty.whl", wheel(&[]));
    assert_has(&dir.run("kernpress verify a.whl --against a.whl"), "1 file not opened");
    dir.fails("kernpress verify b.whl --against a.whl", "p/k.dll: it differs from the original's");
    dir.fails("kernpress verify empty.whl --against a.whl", "p/k.dll is missing");
    dir.fails("kernpress verify a.whl --against empty.whl", "the original has no such file");
}

#[test]
fn members_of_a_static_library_and_of_a_packed_wheel_are_named() {
    let dir = Dir::new();
    dir.write("k.obj", [0x64, 0x86, 0, 0]);
    dir.run("ar rcS k.lib k.obj");
    assert_has(&dir.exits(0, "kernpress inspect k.lib").1, "k.obj: not opened");
    dir.write("in.whl", wheel(&[("p/k.dll", b"MZ"), ("p/a", &bundle(&["gfx906"]))]));
    assert_has(&dir.exits(0, "kernpress pack in.whl -o x.kpa --level 1").1, "in.whl/p/k.dll: not opened");
}

#[test]
fn an_object_with_unlinked_gpu_code_is_not_called_ok() {
    let dir = Dir::with(b"BC\xc0\xde");
    dir.write("host.c", "int x;");
    let targets = format!("{HOST},{}", id("gfx906"));
    dir.run(&format!(
        "cc -c host.c; kernpress-bundler -type=o -targets={targets} -input=host.o -input=in -output=rdc.o; ar rc rdc.a rdc.o"
    ));
    assert_has(&dir.run("kernpress verify host.o"), "ok");
    for name in ["rdc.o", "rdc.a"] {
        let (printed, warnings) = dir.exits(0, &format!("kernpress verify {name}"));
        assert_has(&printed, "checked in part");
        assert_has(&warnings, "an object with unlinked GPU code");
    }
}

#[test]
fn many_skipped_files_take_one_line() {
    let dir = Dir::new();
    (0..40).for_each(|index| dir.write(&format!("tree/{index:02}.dll"), "MZ"));
    let (_, warnings) = dir.exits(0, "kernpress inspect tree");
    assert_has(&warnings, "02.dll and 37 more: not opened");
    assert_eq!(warnings.lines().count(), 1);
}

#[test]
fn a_library_that_kpack_has_split_says_so() {
    let dir = Dir::new();
    dir.write(
        "lib.s",
        ".section .hip_fatbin,\"a\",%nobits\n.zero 4096\n.section .hipFatBinSegment,\"aw\"\n.long 0x4b504948,1\n.quad 0,0
         .section .note.GNU-stack,\"\",%progbits\n",
    );
    dir.run("cc -shared lib.s -o in");
    for command in ["inspect", "verify", "shrink --dry-run"] {
        let (printed, warnings) = dir.exits(0, &format!("kernpress {command} in"));
        assert_has(&warnings, "split by kpack");
        ["ok", "no offload bundles", "no linked"].iter().for_each(|claim| assert_lacks(&printed, claim));
    }
}

#[test]
fn a_broken_tar_file_among_other_data_is_named_and_a_broken_package_is_an_error() {
    let dir = Dir::with(&wheel(&[("p/test.tar.gz", b"\x1f\x8b")]));
    assert_has(&dir.exits(0, "kernpress shrink in -o out").1, "a package that cannot be read");
    let dir = Dir::with(&wheel(&[("p/k.deb", b"!<arch>\ndebian-binary   ")]));
    dir.fails("kernpress shrink in -o out", "p/k.deb: damaged");
}
