//! Conda's packages in both forms, installed by micromamba.

use super::calls::*;
use crate::harness::assert_fails;
use kernpress_fixtures::*;

const PLACEHOLDER: &str = "/placehold_placehold_placehold_placehold_placehold_placehold_placehold_placehold";

/// Installs the package at `path` into `env`, with every check that micromamba has.
#[track_caller]
pub fn install(dir: &Dir, path: &str) {
    dir.run(&format!(
        r#"rm -rf env mamba; printf '@EXPLICIT\nfile://%s#%s\n' "$PWD/{path}" $(md5sum <{path} | cut -c-32) >list
           CONDA_PKGS_DIRS=$PWD/mamba micromamba create -qy --no-rc --offline --no-env -r mamba -p "$PWD/env" --safety-checks=enabled --extra-safety-checks -f list"#
    ));
}

/// A file of the package that was installed last, from micromamba's cache.
#[track_caller]
pub fn cached(dir: &Dir, name: &str) -> Vec<u8> {
    dir.read(dir.run(&format!("find mamba -path '*demo-1-0/{name}'")).trim_end())
}

#[test]
#[ignore = "needs the peers"]
fn micromamba_installs_the_result_and_replaces_its_prefix() {
    let dir = Dir::new();
    let in_device_code = bundle_of(&[(id("gfx906"), [PLACEHOLDER.as_bytes(), &[0; 9000]].concat())]);
    dir.write("tree/lib/kernels", &in_device_code);
    dir.write("tree/lib/liba.so.1", sample());
    dir.run(&format!(
        "mkdir out; ln -s liba.so.1 tree/lib/liba.so; patchelf --set-rpath {PLACEHOLDER}/lib tree/lib/liba.so.1"
    ));
    let expected = load(&dir, "gfx1100", "tree/lib/liba.so");
    for name in pack_for_conda(&dir, Some(PLACEHOLDER)) {
        let output = format!("out/{name}");
        let report = shrink_and_verify(&dir, name, &output, &installed(compressing()));
        assert_has(&report.notes.join("\n"), "lib/kernels: conda's placeholder");
        install(&dir, &output);
        assert_has(&dir.run("patchelf --print-rpath env/lib/liba.so"), "/env/lib\n");
        assert!(dir.len("env/lib/liba.so") < 100_000 && load(&dir, "gfx1100", "env/lib/liba.so") == expected);
        // The link is listed with its target's hash.
        let listed = String::from_utf8(cached(&dir, "info/paths.json")).unwrap();
        assert_eq!(listed.matches(&sha256(&cached(&dir, "lib/liba.so.1"))).count(), 2, "{listed}");
    }
    dir.run("echo >>tree/lib/kernels; tar cjf bad -C tree info lib");
    assert_fails(&dir, "lib/kernels does not match its entry in paths.json", || {
        try_shrink(&dir, "bad", "new", &compressing())
    });
}
