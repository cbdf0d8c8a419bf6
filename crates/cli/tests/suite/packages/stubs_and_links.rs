//! Device code behind a stub, in a compression that is not read, or behind a link is opened or named.

use kernpress_fixtures::*;

fn code() -> Vec<u8> {
    bundle(&["gfx906", "gfx1100"])
}

/// The paths that a command reports as not opened.
#[track_caller]
fn skipped(dir: &Dir, command: &str) -> Vec<String> {
    let report = dir.json(&format!("kernpress {command}"));
    let all = report["skipped"].as_array().unwrap().iter();
    let mut paths = Vec::from_iter(all.map(|file| file["path"].as_str().unwrap().to_owned()));
    paths.sort();
    paths
}

/// A script that is longer than the start by which other files are known.
fn script() -> Vec<u8> {
    format!("#!/bin/sh\n{}exit 0\n", "# The licence.\n".repeat(2000)).into_bytes()
}

#[test]
#[ignore = "needs the peers"]
fn each_kind_is_named_in_a_directory_a_zip_file_and_a_stream() {
    let dir = Dir::new();
    dir.write("src/k.hipfb", code());
    dir.write("src/__main__.py", "");
    dir.write("script", script());
    dir.write("in.zip", zip(&[("k.hipfb", &code())]));
    dir.write("tree/a.rar", b"Rar!\x1a\x07\x01\0");
    dir.write("tree/a.cab", b"MSCF\0\0\0\0");
    dir.write("tree/a.tar.Z", b"\x1f\x9d\x90");
    dir.write("tree/a.tar.br", noise(1, 99));
    dir.write("tree/data.lz", b"LZIP\x01\x0c");
    dir.write("tree/initrd", [&b"070701"[..], &[b'0'; 104], b".\0"].concat());
    dir.run(
        "tar cf src.tar src; cd tree; python3 -m zipapp ../src -c -o app -p /usr/bin/python3
         xz -F lzma < ../src.tar > a.tar.lzma
         gzip < ../src.tar | cat ../script - > makeself.run
         gzip < ../src.tar | base64 | cat ../script - > encoded
         tar cf - -C .. in.zip | cat ../script - > conda.sh
         gzip < ../src.tar | cat ../src/__main__.py /etc/passwd - > late.tar.gz
         cat /bin/true ../in.zip > sfx
         cat ../in.zip ../in.zip > two.zip",
    );
    let named = dir.names("tree");
    // These are opened, or have nothing to open.
    dir.write("tree/._a.tar.gz", b"\0\x05\x16\x07\0\x02");
    dir.write("tree/patched.zip", [deflated_zip(&[("a.py", b"old")]), zip(&[("a.py", b"new")])].concat());
    dir.write("tree/lfs.zip", "version https://git-lfs.github.com/spec/v1\n");
    dir.write("tree/zero.sh", [&script()[..], b"printf '\0' | tar xz"].concat());
    dir.write("tree/man/man8/ld.so.8.gz", b"\x1f\x8b");
    dir.run("cp script /bin/true tree; cat script in.zip > tree/boot.jar; tar czf tree.tgz -C tree .; cd tree; zip -qr ../tree.zip .");
    for input in ["tree", "tree.zip", "tree.tgz"] {
        for command in ["inspect", "verify", "shrink --dry-run", "extract -o code"] {
            assert_eq!(skipped(&dir, &format!("{command} {input}")), named, "{command} {input}");
        }
        assert_eq!(dir.names("code/boot.jar"), ["k.hipfb"]);
        dir.run(&format!(
            "rm -r code; kernpress shrink {input} -o new-{input} --keep gfx1100
             kernpress verify new-{input} --against {input} --keep gfx1100"
        ));
    }
    for installer in ["makeself.run", "conda.sh"] {
        dir.fails(
            &format!("kernpress shrink tree/{installer} -o out --keep gfx1100"),
            "a script with an archive",
        );
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_zip_file_behind_a_stub_is_opened_as_the_input_and_still_runs() {
    let dir = Dir::new();
    dir.write("src/k.hipfb", code());
    dir.write("src/__main__.py", "print('ran')");
    dir.run(
        "python3 -m zipapp src -o app -p '/usr/bin/env python3'; python3 -m zipapp src -o plain.zip
         cat /bin/true plain.zip > sfx; cp sfx adjusted; zip -qA adjusted",
    );
    for input in ["app", "sfx", "adjusted"] {
        dir.run(&format!(
            "kernpress shrink {input} -o new-{input} --keep gfx1100; kernpress verify new-{input} --against {input} --keep gfx1100"
        ));
        assert_eq!(skipped(&dir, &format!("inspect new-{input}")), [""; 0]);
        assert_lacks(&dir.run(&format!("kernpress inspect new-{input}")), "gfx906");
        assert_eq!(dir.run(&format!("python3 new-{input}")), "ran\n");
    }
    assert_eq!(dir.run("./new-app; chmod +x new-sfx; ./new-sfx; unzip -qqt new-adjusted"), "ran\n");
}

#[test]
fn links_that_lead_out_are_named_and_nothing_behind_them_changes() {
    let dir = Dir::new();
    dir.write("cache/p/k.hipfb", code());
    dir.write("cache/text", "text");
    dir.write("env/bin/sh", code());
    dir.run(
        "cd env; ln -s $PWD/../cache/p/k.hipfb file; ln -s ../cache/p directory
         ln -s /bin/true python; ln -s ../cache/text text; ln -s /nowhere dangling; ln -s /bin staged; ln -s bin lib64
         ln -s /proc/self/mounts mtab",
    );
    for command in ["inspect", "verify", "shrink --dry-run", "expand --dry-run", "extract -o code"] {
        assert_eq!(skipped(&dir, &format!("{command} env")), ["directory", "file"], "{command}");
    }
    let (_, warnings) = dir.exits(0, "kernpress shrink env -o out --keep gfx1100");
    assert_has(
        &warnings,
        "directory, file: not opened, as each is a symbolic link that leads out of the directory; shrink a copy",
    );
    assert_has(&dir.run("kernpress verify out --against env --keep gfx1100"), "checked in part");
    dir.run("kernpress shrink --in-place env --keep gfx1100");
    assert!(dir.read("cache/p/k.hipfb") == code());
}

#[test]
fn a_flag_with_nothing_to_work_on_is_an_error() {
    let dir = Dir::new();
    dir.write("cache/k.hipfb", code());
    dir.write("in.whl", wheel(&[("p/k.7z", b"7z\xbc\xaf"), ("p/x.py", b"")]));
    dir.run("mkdir env; ln -s ../cache/k.hipfb env/k.7z");
    for input in ["env", "in.whl"] {
        for flags in ["--keep gfx1100", "--drop gfx906", "--strip-debug"] {
            for output in ["-o out", "--in-place", "--dry-run"] {
                dir.fails(&format!("kernpress shrink {input} {output} {flags}"), "has nothing to work on");
            }
            dir.run(&format!("kernpress shrink {input} -o out {flags} --exclude '*.7z'; rm -r out"));
        }
        dir.fails(&format!("kernpress expand {input} -o out"), "k.7z: not opened");
        dir.run(&format!("kernpress shrink {input} -o out --rocm 6.2; rm -r out"));
    }
}
