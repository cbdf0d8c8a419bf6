//! Debian's and conda's packages, installed by dpkg and micromamba.

use kernpress_fixtures::*;

fn debian_tree() -> Dir {
    let dir = Dir::new();
    dir.write("tree/DEBIAN/control", CONTROL);
    dir.run(&format!("{TREE}cd tree; find usr -type f -exec md5sum {{}} + >DEBIAN/md5sums"));
    dir
}

#[test]
#[ignore = "needs the peers"]
fn dpkg_installs_and_verifies_the_result() {
    let dir = debian_tree();
    let expected = load(&dir, "gfx1100", "tree/usr/lib/liba.so");
    for compression in ["xz", "zstd", "gzip", "none"] {
        let complaints = dir.run(&format!(
            "exec 3>&1 >/dev/null; rm -rf root; mkdir -p root/var/lib/dpkg; dpkg-deb -Z{compression} -b tree in.deb
             kernpress shrink --rocm 6.2 in.deb -o out.deb --minimize installed; kernpress verify out.deb --against in.deb
             dpkg --root=root --log=log --force-not-root -i out.deb; dpkg --root=root --verify demo >&3"
        ));
        assert_eq!(complaints, "");
        assert_eq!(load(&dir, "gfx1100", "root/usr/lib/liba.so"), expected);
        let saved = 2 * (sample().len().div_ceil(1024) - dir.len("root/usr/lib/liba.so").div_ceil(1024));
        assert_eq!(dir.run("dpkg-deb -f out.deb Installed-Size"), format!("{}\n", 1000 - saved));
        assert!(saved > 300 && dir.run("ar t out.deb") == dir.run("ar t in.deb"));
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_wrong_sum_is_an_error_and_a_signature_is_respected() {
    let dir = debian_tree();
    dir.run("dpkg-deb -Znone -b tree in.deb; echo signed >_gpgorigin; ar r in.deb _gpgorigin; echo >>tree/usr/text; dpkg-deb -b tree bad.deb");
    for command in ["shrink --in-place", "verify"] {
        dir.fails(&format!("kernpress {command} bad.deb"), "usr/text does not have the sum in md5sums");
    }
    assert_has(&dir.run("kernpress shrink --rocm 6.2 in.deb -o out.deb; cmp in.deb out.deb"), "it is signed");
    assert_lacks(
        &dir.run("kernpress shrink --rocm 6.2 in.deb -o out.deb --drop-signature; ar t out.deb"),
        "_gpg",
    );
}

const PLACEHOLDER: &str = "/placehold_placehold_placehold_placehold_placehold_placehold_placehold_placehold";
const MAKE_CONDA: &str = r#"
import hashlib, json, os, sys
paths = []
for name in sorted(os.listdir("tree/lib")):
    data = open(f"tree/lib/{name}", "rb").read()
    kind = "softlink" if os.path.islink(f"tree/lib/{name}") else "hardlink"
    paths.append({"_path": f"lib/{name}", "path_type": kind, "sha256": hashlib.sha256(data).hexdigest(), "size_in_bytes": len(data)})
    if kind == "hardlink":
        paths[-1].update(file_mode="binary", prefix_placeholder=sys.argv[1])
json.dump({"paths": paths, "paths_version": 1}, open("tree/info/paths.json", "w"))
json.dump({"name": "demo", "version": "1", "build": "0", "build_number": 0, "depends": [], "subdir": "linux-64"}, open("tree/info/index.json", "w"))
"#;

#[test]
#[ignore = "needs the peers"]
fn micromamba_installs_the_result_and_replaces_its_prefix() {
    let dir = Dir::new();
    dir.write("make.py", MAKE_CONDA);
    let in_device_code = bundle_of(&[(id("gfx906"), [PLACEHOLDER.as_bytes(), &[0; 9000]].concat())]);
    dir.write("tree/lib/kernels", &in_device_code);
    dir.write("metadata.json", r#"{"conda_pkg_format_version": 2}"#);
    dir.run(&format!(
        r#"mkdir tree/info in out; cp "$ROOT/samples/libsample.so" tree/lib/liba.so.1; ln -s liba.so.1 tree/lib/liba.so
           patchelf --set-rpath {PLACEHOLDER}/lib tree/lib/liba.so.1; python3 make.py {PLACEHOLDER}
           tar cjf in/demo-1-0.tar.bz2 -C tree info lib
           tar c -C tree lib | zstd >pkg-demo-1-0.tar.zst; tar c -C tree info | zstd >info-demo-1-0.tar.zst
           zip -q0 in/demo-1-0.conda metadata.json *.tar.zst"#
    ));
    let expected = load(&dir, "gfx1100", "tree/lib/liba.so");
    for name in ["demo-1-0.conda", "demo-1-0.tar.bz2"] {
        let printed = dir.run(&format!(
            r#"rm -rf env mamba; kernpress shrink --rocm 6.2 in/{name} -o out/{name} --minimize installed --verbose; kernpress verify out/{name} --against in/{name}
               printf '@EXPLICIT\nfile://%s#%s\n' "$PWD/out/{name}" $(md5sum <out/{name} | cut -c-32) >list
               CONDA_PKGS_DIRS=$PWD/mamba micromamba create -qy --no-rc --offline --no-env -r mamba -p "$PWD/env" --safety-checks=enabled --extra-safety-checks -f list
               patchelf --print-rpath env/lib/liba.so"#
        ));
        assert_has(&printed, "note: lib/kernels: conda's placeholder");
        assert_has(&printed, "/env/lib\n");
        assert!(dir.len("env/lib/liba.so") < 100_000 && load(&dir, "gfx1100", "env/lib/liba.so") == expected);
        let listed = dir.run("cd env; cat $(find .. -path '*demo-1-0/info/paths.json')");
        let hash = dir.run("sha256sum $(find . -path '*demo-1-0/lib/liba.so.1')");
        assert_eq!(listed.matches(&hash[..64]).count(), 2, "{listed}");
    }
    dir.fails(
        "echo >>tree/lib/kernels; tar cjf in/bad -C tree info lib; kernpress shrink --rocm 6.2 in/bad -o bad",
        "lib/kernels does not have the hash",
    );
}
