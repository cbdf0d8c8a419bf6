//! Wheels, folders, objects, static libraries, and debug sections.

use crate::hosts::linkers::compile;
use kernpress_fixtures::*;

const MAKE_WHEEL: &str = r#"
import base64, csv, hashlib, io, zipfile
files = {"demo/lib, one.so": open("in", "rb").read(), "demo/__init__.py": b"x = 1\n" * 99,
         "demo-1.dist-info/METADATA": b"Metadata-Version: 2.1\nName: demo\nVersion: 1\n",
         "demo-1.dist-info/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n"}
text = io.StringIO()
digest = lambda data: "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
csv.writer(text).writerows([*([name, digest(data), len(data)] for name, data in files.items()), ["demo-1.dist-info/RECORD", "", ""]])
files.update({"demo-1.dist-info/RECORD": text.getvalue().encode()})
with zipfile.ZipFile("in.whl", "w") as wheel:
    for name, data in files.items():
        info = zipfile.ZipInfo(name, (2020, 2, 3, 4, 5, 6))
        info.external_attr = (0o100755 if name.endswith(".so") else 0o100644) << 16
        wheel.writestr(info, data, zipfile.ZIP_DEFLATED, 1)
"#;

const CHECK_WHEEL: &str = r#"
import base64, csv, hashlib, zipfile
old, new = zipfile.ZipFile("in.whl"), zipfile.ZipFile("demo-1-py3-none-any.whl")
facts = lambda info: (info.filename, info.external_attr, info.date_time, info.compress_size if info.filename.endswith(".py") else 0)
assert [*map(facts, old.infolist())] == [*map(facts, new.infolist())]
for name, digest, size in csv.reader(new.read("demo-1.dist-info/RECORD").decode().splitlines()):
    data = new.read(name)
    assert not digest or (digest[7:], int(size)) == (base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("="), len(data))
"#;

#[test]
#[ignore = "needs the peers"]
fn a_wheel_stays_valid_installs_and_loads() {
    let dir = Dir::with(&sample());
    dir.write("make.py", MAKE_WHEEL);
    dir.write("check.py", CHECK_WHEEL);
    let name = "demo-1-py3-none-any.whl";
    dir.run(&format!("python3 make.py; kernpress shrink --rocm 6.2 in.whl -o {name}"));
    assert!(dir.len(name) < dir.len("in.whl"));
    dir.run(&format!(
        r#"python3 check.py; kernpress shrink --rocm 6.2 in.whl -o again.whl -j1; cmp {name} again.whl; kernpress shrink --rocm 6.2 --in-place again.whl; cmp {name} again.whl
           kernpress verify {name} --against in.whl; kernpress extract {name} -o code; kernpress extract in -o plain; diff -r plain code/demo/lib*
           "$PEERS/python/bin/pip" install -q --no-index --target site {name}; test -x site/demo/lib*.so; cp site/demo/lib*.so lib.so; kernpress pack {name} -o x.kpa"#
    ));
    assert_eq!(load(&dir, "gfx1100", "lib.so"), load(&dir, "gfx1100", "in"));
    let report = dir.json("kernpress inspect in.whl");
    assert_eq!(
        report["rows"].as_array().unwrap().iter().map(|row| row["stored"].as_u64().unwrap()).sum::<u64>(),
        dir.len("in.whl") as u64
    );
    dir.write("bad.whl", patched(&dir.read("in.whl"), 3000, b"oops"));
    dir.fails("kernpress shrink --rocm 6.2 bad.whl -o x.whl", "bad.whl: demo/lib, one.so: damaged");
    dir.fails("kernpress inspect bad.whl", "bad.whl: demo/lib, one.so: damaged");
    dir.run("mkdir house; cp bad.whl house");
    dir.fails("kernpress inspect house", "house/bad.whl: demo/lib, one.so: damaged");
    for (edit, cause) in [
        ("del files['demo/__init__.py']", "but not in the wheel"),
        ("files['demo/__init__.py'] = b''", "does not have the hash"),
    ] {
        dir.write("make.py", MAKE_WHEEL.replace("with zipfile", &format!("{edit}\nwith zipfile")));
        dir.run("python3 make.py; mv in.whl house/bad.whl");
        dir.fails("kernpress verify house", cause);
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_wheel_that_grows_says_so() {
    let twins = ["gfx1100", "gfx1101"].map(|gpu| (id(gpu), noise(1, 100_000)));
    let dir = Dir::with(&packed(2, &bundle_of(&twins)));
    dir.write("make.py", MAKE_WHEEL);
    assert_has(
        &dir.exits(0, "python3 make.py; kernpress shrink in.whl -o out.whl --rocm 6.1").1,
        "the package grew by",
    );
}

#[test]
#[ignore = "needs the peers"]
fn a_fault_in_a_static_library_names_its_member() {
    let good = packed(2, &bundle(&["gfx1100"]));
    let dir = Dir::with(&patched(&good, 16, b"hash"));
    dir.run("mv in member.o; ar rcS lib.a member.o");
    dir.fails("kernpress verify lib.a", "lib.a: member.o: bundle 0 at 0x0: damaged");
}

#[test]
fn a_folder_keeps_its_links_and_goes_on_after_a_bad_file() {
    let dir = Dir::new();
    dir.write("tree/lib/a.so.1", sample());
    dir.write("tree/bad.so", &sample()[..5000]);
    dir.write("tree/notes.txt", "text");
    dir.run("cd tree; ln -s a.so.1 lib/a.so; ln -s ../.. lib/up; ln lib/a.so.1 hard.so; mkdir -m 700 empty; chmod 664 notes.txt; cp -a . ../original");
    let listing = |folder: &str| {
        dir.run(&format!("cd {folder}; find . -mindepth 1 -printf '%p %y %m %l %n\\n' | sort"))
    };
    for (flags, result) in
        [("tree --dry-run", "original"), ("tree -o copy", "copy"), ("--in-place tree", "tree")]
    {
        let (printed, errors) = dir.exits(1, &format!("kernpress shrink --rocm 6.2 {flags}"));
        assert_has(&printed, "hard.so: 244.0 kB ->");
        assert!(errors.contains("bad.so: damaged") && !errors.contains("hard link"), "{errors}");
        assert_eq!(listing(result), listing("original"));
        assert_eq!(dir.len(&format!("{result}/lib/a.so")) < 100_000, result != "original");
        assert_eq!(dir.len(&format!("{result}/bad.so")), 5000);
    }
    assert_has(&dir.exits(1, "kernpress inspect tree").0, "in hard.so");
    dir.run("rm copy/notes.txt; ln -s ../tree/hard.so copy/notes.txt; rm tree/bad.so; kernpress shrink --rocm 6.2 tree -o copy; cmp tree/hard.so copy/hard.so");
    dir.fails("kernpress shrink --rocm 6.2 tree/lib -o tree", "or holds it");
    dir.exits(2, "kernpress inspect tree --html tree/hard.so");
    dir.run("rm */bad.so; kernpress verify copy --against original; kernpress inspect copy");
    dir.fails("kernpress shrink --rocm 6.2 tree -o tree/lib/inner", "lies inside it");
    dir.fails("kernpress shrink --rocm 6.2 --in-place tree --keep gfx900", "nothing here serves gfx900");
    dir.fails(
        "rm copy/hard.so copy/lib/a.so.1; kernpress verify copy --against original",
        "hard.so is missing",
    );
}

#[test]
#[ignore = "needs the peers"]
fn objects_and_static_libraries_link_and_load() {
    let dir = compile("-fPIC");
    dir.run("clang-22 -shared blur.o power.o -o plain.so; ld -r blur.o power.o -o both.o; echo text >notes; ar rc lib.a blur.o notes power.o");
    let (expected, sizes) =
        (load(&dir, "gfx1100", "plain.so"), ["both.o", "lib.a"].map(|name| dir.len(name)));
    dir.run("nm -s lib.a 2>/dev/null | grep ' in ' >index; kernpress shrink --rocm 6.2 --in-place both.o lib.a; nm -s lib.a 2>/dev/null | grep ' in ' | cmp - index");
    assert!(dir.len("both.o") * 3 < sizes[0] && dir.len("lib.a") * 3 < sizes[1]);
    for inputs in [
        "-fuse-ld=bfd both.o",
        "-fuse-ld=lld both.o",
        "-Wl,-u,sample_answer,-u,_Z4blurIfLi2EEvPKT_PS0_j lib.a",
    ] {
        dir.run(&format!("clang-22 -shared {inputs} -o out.so"));
        assert_eq!(load(&dir, "gfx1100", "out.so"), expected, "{inputs}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn strip_debug_drops_only_debug_sections() {
    let dir = compile("-fPIC -g");
    dir.run("clang-22 -shared blur.o power.o -o in; kernpress extract in -o before");
    for flags in ["--rocm 6.2", "--rocm 6.0"] {
        dir.run(&format!("kernpress shrink in -o out --strip-debug {flags}; kernpress shrink out -o again --strip-debug {flags}; cmp out again"));
        assert_eq!(dir.json("kernpress verify out --against in")["stripped"], 10);
        assert_has(&load(&dir, "gfx1100", "out"), "kernels 11/11");
        dir.run("kernpress extract out -o after");
        let [before, after] = ["before", "after"].map(|folder| {
            let facts = "llvm-readelf-22 -lnW --dyn-syms 0000*1100.co 2>&1; llvm-objdump-22 -d 0000*1100.co";
            dir.run(&format!("cd {folder}; {facts}"))
        });
        assert_has(&before, "s_endpgm");
        assert_eq!(before, after);
        assert!(dir.run("cat after/*").len() < dir.run("cat before/*").len());
        assert_has(&dir.run("llvm-dwarfdump-22 before/*"), "DW_TAG");
        assert_lacks(&dir.run("llvm-dwarfdump-22 after/*"), "DW_TAG");
    }
}
