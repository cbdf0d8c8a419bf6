//! `--delete-files`, in folders and in each kind of package.

use kernpress_fixtures::*;

const FLAGS: &str = "--delete-files --keep gfx1100";
/// What goes with `FLAGS`, but for folders.
const GONE: [&str; 9] = [
    "lib/TensileLibrary_lazy_gfx90a.dat",
    "lib/also",
    "lib/aotriton.images/amd-gfx120x/flash/a.aks2",
    "lib/bundled.co",
    "lib/db/gfx90a68.HIP.fdb.txt",
    "lib/k 1.co",
    "lib/link",
    "lib/link2",
    "lib/newest",
];

/// A folder whose `tree` is laid out as AMD's libraries are, and whose `expected` is what `FLAGS` leave of that.
fn tree() -> Dir {
    let dir = Dir::new();
    dir.write("tree/lib/k 1.co", sample_code("gfx90a:xnack+"));
    dir.write("tree/lib/k2.co", sample_code("gfx1100"));
    dir.write("tree/lib/k.ptx", PTX_TEXT);
    dir.write("tree/lib/bundled.co", packed(2, &bundle(&["gfx906", "gfx908"])));
    for name in [
        "TensileLibrary_lazy_gfx90a.dat",
        "TensileLibrary_lazy_gfx1100.dat",
        "TensileLibrary_Type_SS_fallback.dat",
        "aotriton.images/amd-gfx120x/flash/a.aks2",
        "aotriton.images/amd-gfx11xx/flash/a.aks2",
        "db/gfx90a68.HIP.fdb.txt",
        "db/gfx1030_36.db",
        "gfx90a_tuning.py",
    ] {
        dir.write(&format!("tree/lib/{name}"), name);
    }
    dir.run(
        r#"cd tree/lib; ln "k 1.co" also; ln -s "k 1.co" link; ln -s db/../link link2; ln -s k2.co kept
           ln -s aotriton.images/amd-gfx120x newest; ln -s gfx1030_36.db db/gfx1100_48.db; cp -a .. ../../expected"#,
    );
    dir.run(&format!("cd expected; rm -r '{}' lib/aotriton.images/amd-gfx120x", GONE.join("' '")));
    dir
}

#[track_caller]
fn check(dir: &Dir, folder: &str) {
    dir.run(&format!("diff -r --no-dereference expected/lib {folder}/lib"));
}

fn deleted(report: &serde_json::Value) -> Vec<&str> {
    report["deleted"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap()).collect()
}

#[test]
fn a_folder_loses_what_serves_other_gpus_and_nothing_else() {
    let dir = tree();
    let (listed, warnings) =
        dir.exits(0, &format!("cp -a tree same; kernpress shrink same --dry-run --verbose {FLAGS}"));
    dir.run("diff -r --no-dereference tree same");
    GONE.iter().for_each(|name| assert_has(&listed, &format!("    {name}\n")));
    assert_has(
        &listed,
        "GPUs lost: gfx906 (MI50/Radeon VII), gfx908 (MI100), gfx90a (MI210/MI250), gfx120*\n",
    );
    assert_has(&warnings, "gfx90a_tuning.py: not deleted");
    assert_has(&warnings, "gfx1030_36.db: not deleted");

    // A copy may have the files from an earlier run.
    let report = dir.json(&format!("cp -a tree old; kernpress shrink tree -o old {FLAGS}"));
    assert_eq!(deleted(&report), GONE);
    assert_eq!(report["bytes_before"], dir.json("kernpress inspect tree")["bytes"]);
    assert_eq!(report["bytes_after"], dir.json("kernpress inspect old")["bytes"]);
    dir.run(&format!("kernpress shrink tree -o new {FLAGS}; kernpress shrink same --in-place {FLAGS}"));
    ["old", "new", "same"].iter().for_each(|folder| check(&dir, folder));

    dir.run(&format!("kernpress verify new --against tree {FLAGS}"));
    dir.fails("kernpress verify new --against tree --keep gfx1100", "the table lib/db/gfx90a68");
    dir.fails(&format!("kernpress verify tree --against tree {FLAGS}"), "k 1.co serves no GPU that stays");
    dir.fails(&format!("rm new/lib/k2.co; kernpress verify new --against tree {FLAGS}"), "k2.co is missing");
}

#[test]
fn nothing_goes_unless_the_request_is_clear() {
    let dir = tree();
    dir.exits(2, "kernpress shrink --in-place tree --delete-files");
    dir.fails(
        "kernpress shrink --in-place tree --delete-files --keep gfx1010",
        "nothing here serves gfx1010",
    );
    dir.fails("kernpress shrink --in-place tree/lib/db --delete-files --keep gfx1010", "nothing here serves");
    let dry = |flags: &str| dir.json(&format!("kernpress shrink --dry-run tree {flags}"));
    assert!(deleted(&dry("--keep gfx1100")).is_empty());
    assert!(deleted(&dry("--delete-files --keep sm_90 --ptx none")).is_empty());
    // The tables serve the other variant too.
    assert_eq!(
        deleted(&dry("--delete-files --drop gfx90a:xnack+")),
        ["lib/also", "lib/k 1.co", "lib/link", "lib/link2"]
    );
    assert!(deleted(&dry("--delete-files --drop gfx1101,gfx1200")).is_empty());
    // A table is no code.
    dir.fails(
        "kernpress shrink --in-place tree --delete-files --keep gfx1030",
        "nothing here serves gfx1030",
    );
    let report = dry(&format!(
        "{FLAGS} --exclude link2 --exclude '*.txt' --exclude aotriton.images --exclude bundled.co"
    ));
    assert_eq!(deleted(&report), ["lib/TensileLibrary_lazy_gfx90a.dat"]);
}

#[test]
fn what_a_library_opens_on_another_gpu_stays() {
    let dir = Dir::new();
    dir.write("tree/all.co", bundle(&["gfx908", "gfx1031", "gfx1100", "gfx1250", "gfx1250-strict"]));
    dir.write("tree/k_gfx1030.co", bundle(&["gfx1030"]));
    let [model, debian, kernel, strict, plain, nested] = [
        "gfx908_ConvAsm1x1U_encoder.ktn.model",
        "TensileLibrary_lazy_gfx1030.dat",
        "k_gfx1030.co",
        "TensileLibrary_lazy_gfx1250-strict.dat",
        "TensileLibrary_lazy_gfx1250.dat",
        "gfx1100/t_gfx942.dat",
    ];
    let never_deleted = ["gfx908.tn.model", "gfx908_metadata.tn.model", "gfx942/0700_wavefront.yaml"];
    for name in [model, debian, strict, plain, nested].iter().chain(&never_deleted) {
        dir.write(&format!("tree/{name}"), name);
    }
    for (flags, gone) in [
        ("--keep gfx1100", &[debian, strict, plain, model, kernel][..]),
        ("--keep gfx1031", &[strict, plain, nested, model]),
        ("--keep gfx1250-strict", &[debian, nested, model, kernel]),
        ("--keep gfx1250", &[debian, nested, model, kernel]),
        ("--drop gfx908,gfx1030", &[model]),
        ("--drop gfx1030,gfx1031", &[debian, kernel]),
    ] {
        let report = dir.json(&format!("kernpress shrink --dry-run tree --delete-files {flags}"));
        assert_eq!(deleted(&report), gone, "{flags}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn whatever_a_kept_gpu_reaches_through_links_stays() {
    let dir = Dir::new();
    dir.write("tree/k.co", sample_code("gfx1100"));
    for name in ["gfx90a/t.dat", "a_gfx942.dat", "b_gfx942.dat", "c_gfx942.dat", "gone_gfx942.dat"] {
        dir.write(&format!("tree/{name}"), name);
    }
    dir.run(
        "mkdir top tree/shared; cd tree; ln -s shared gfx1100; ln -s ../gfx90a/t.dat shared/t.dat
         ln -s ../tree/a_gfx942.dat a_gfx1100.dat; ln -s /opt/prefix/b_gfx942.dat b_gfx1100.dat
         ln -s gone_gfx942.dat link; ln -P link second; cd ..; ln -s c_gfx942.dat top/c_gfx1100.dat
         umoci init --layout in; umoci new --image in:a; tar cf in.tar -C tree .
         umoci insert --rootless --image in:a tree /app; umoci insert --rootless --image in:a top /app",
    );
    let report = dir.json(&format!("kernpress shrink in --dry-run {FLAGS}"));
    assert_eq!(deleted(&report)[0], "layer-1/app/gone_gfx942.dat");
    assert_lacks(&deleted(&report).concat(), "c_gfx942");
    let report = dir.json(&format!("kernpress shrink in.tar -o out.tar {FLAGS}"));
    assert_eq!(deleted(&report), ["c_gfx942.dat", "gone_gfx942.dat", "link", "second"]);
    dir.run("mkdir out; tar xf out.tar -C out; cat out/gfx1100/t.dat");
}

#[test]
#[ignore = "needs the peers"]
fn cubins_stay_for_every_gpu_that_runs_them() {
    let dir = Dir::new();
    dir.run(&format!(
        r#"{NVCC}mkdir tree
           for gpu in sm_80 sm_86 sm_90a sm_100f; do nvcc -cubin -arch=$gpu "$ROOT/tests/cuda/kernels.cu" -o tree/$gpu; done"#
    ));
    for (flags, gone, lost) in [
        ("--keep sm_89,sm_103", &["sm_90a"][..], "sm_90"),
        ("--keep 9.0", &["sm_100f", "sm_80", "sm_86"], "sm_80 sm_86 sm_87 sm_88 sm_89 sm_100 sm_103 sm_107"),
        ("--drop sm_80", &[], ""),
        ("--drop sm_100", &["sm_100f"], "sm_100 sm_103 sm_107"),
    ] {
        let report = dir.json(&format!("kernpress shrink --dry-run tree --delete-files {flags}"));
        assert_eq!(deleted(&report), gone, "{flags}");
        assert_eq!(crate::device::verdicts::with_status(&report, "lost"), lost, "{flags}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn tar_and_zip_files_and_images_unpack_to_the_same() {
    let dir = tree();
    for (name, pack, unpack) in [
        ("tar", "tar cJf in.tar -C tree lib", "tar xf out.tar -C out"),
        ("zip", "cd tree; zip -qry ../in.zip lib; cd ..", "unzip -q out.zip -d out"),
        (
            "oci",
            "umoci init --layout in.oci; umoci new --image in.oci:a; umoci insert --rootless --image in.oci:a tree/lib /lib",
            "umoci unpack --rootless --image out.oci:a bundle; mv bundle/rootfs/lib out",
        ),
    ] {
        dir.run(&format!(
            "rm -rf out; mkdir out; {pack}; kernpress shrink in.{name} -o out.{name} {FLAGS}
             kernpress verify out.{name} --against in.{name} {FLAGS}; {unpack}"
        ));
        check(&dir, "out");
    }
    // What a removed entry's headers say of all entries stays.
    let listed = dir.run(&format!(
        "tar cf in.pax --format=pax --pax-option=comment=all -C tree 'lib/k 1.co' lib/k2.co
         kernpress shrink in.pax -o out.pax {FLAGS} >/dev/null; tar tf out.pax"
    ));
    assert_eq!(listed, "lib/k2.co\n");
    assert!(find(&dir.read("out.pax"), b"comment=all").is_some());
}

const MAKE_CONDA: &str = r#"
import hashlib, json, os
names = sorted(os.path.join(folder, name) for folder, folders, files in os.walk("lib") for name in files)
paths = []
for name in names:
    data = open(name, "rb").read()
    kind = "softlink" if os.path.islink(name) else "hardlink"
    paths.append({"_path": name, "path_type": kind, "sha256": hashlib.sha256(data).hexdigest(), "size_in_bytes": len(data)})
os.mkdir("info")
open("info/files", "w").write("".join(name + "\n" for name in names))
json.dump({"paths": paths, "paths_version": 1}, open("info/paths.json", "w"))
json.dump({"name": "demo", "version": "1", "build": "0", "build_number": 0, "depends": [], "subdir": "linux-64"}, open("info/index.json", "w"))
"#;

#[test]
#[ignore = "needs the peers"]
fn each_installer_finds_its_manifest_true() {
    let dir = tree();
    dir.write("tree/DEBIAN/control", CONTROL);
    dir.write("tree/DEBIAN/conffiles", "/lib/TensileLibrary_lazy_gfx90a.dat\n/lib/gfx90a_tuning.py\n");
    let complaints = dir.run(&format!(
        "exec 3>&1 >/dev/null; cd tree; find lib -type f -exec md5sum {{}} + >DEBIAN/md5sums; cd ..
         mkdir -p root/var/lib/dpkg; dpkg-deb -b tree in.deb; kernpress shrink in.deb -o out.deb {FLAGS}
         dpkg --root=root --log=log --force-not-root -i out.deb; dpkg --root=root --verify demo >&3"
    ));
    assert_eq!(complaints, "");
    check(&dir, "root");
    assert_eq!(dir.run("dpkg-deb -I out.deb conffiles"), "/lib/gfx90a_tuning.py\n");
    assert_lacks(&dir.run("cat root/var/lib/dpkg/info/demo.md5sums"), "k 1.co");

    dir.write("make.py", MAKE_CONDA);
    dir.write("metadata.json", r#"{"conda_pkg_format_version": 2}"#);
    dir.run(
        "cd tree; python3 ../make.py; cd ..; tar cjf demo-1-0.tar.bz2 -C tree lib info
         tar c -C tree lib | zstd >pkg-demo-1-0.tar.zst; tar c -C tree info | zstd >info-demo-1-0.tar.zst
         zip -q0 demo-1-0.conda metadata.json *.tar.zst",
    );
    for name in ["demo-1-0.conda", "demo-1-0.tar.bz2"] {
        let manifests = dir.run(&format!(
            r#"rm -rf env mamba; kernpress shrink --in-place {name} {FLAGS} --wrap-code-objects >/dev/null
               printf '@EXPLICIT\nfile://%s#%s\n' "$PWD/{name}" $(md5sum <{name} | cut -c-32) >list
               CONDA_PKGS_DIRS=$PWD/mamba micromamba create -qy --no-rc --offline --no-env -r mamba -p "$PWD/env" --safety-checks=enabled --extra-safety-checks -f list
               cat $(find . -path '*demo-1-0/info/files' -o -path '*demo-1-0/info/paths.json')"#
        ));
        assert_eq!(manifests.matches("lib/k2.co").count(), 2);
        GONE.iter().for_each(|name| assert_lacks(&manifests, name));
        dir.run("kernpress expand --in-place env/lib");
        check(&dir, "env");
    }
}

#[test]
fn a_wheel_keeps_a_true_record_and_a_signed_package_its_files() {
    let dir = Dir::new();
    let (gone, kept) = (sample_code("gfx942"), sample_code("gfx1100"));
    let files: [(&str, &[u8]); 3] = [("p/a.co", &gone), ("p/b.co", &kept), ("p/t_gfx942.dat", b"table")];
    dir.write("outer/in.whl", wheel(&files));
    dir.write("expected.whl", wheel(&files[1..2]));
    let report = dir.json(&format!("kernpress shrink outer -o out {FLAGS}"));
    assert_eq!(deleted(&report), ["in.whl/p/a.co", "in.whl/p/t_gfx942.dat"]);
    let wheel = &report["files"][0];
    let saved =
        wheel["installed_bytes_before"].as_u64().unwrap() - wheel["installed_bytes_after"].as_u64().unwrap();
    assert_eq!(saved, gone.len() as u64 + 5);
    dir.run("python3 -m zipfile -e out/in.whl ours; python3 -m zipfile -e expected.whl theirs; diff -r ours theirs");

    dir.write("in.nupkg", zip(&[files[0], files[1], files[2], (".signature.p7s", b"signed")]));
    dir.fails(&format!("kernpress shrink in.nupkg -o out.nupkg {FLAGS}"), "pass --drop-signature");
}
