//! `--delete-files`, on a directory. The engine's tests have each kind of package.

use kernpress_fixtures::*;

const FLAGS: &str = "--delete-files --keep gfx1100";

#[track_caller]
fn check(dir: &Dir, folder: &str) {
    dir.run(&format!("diff -r --no-dereference expected/lib {folder}/lib"));
}

fn deleted(report: &serde_json::Value) -> Vec<&str> {
    report["deleted"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap()).collect()
}

#[test]
fn a_folder_loses_what_serves_other_gpus_and_nothing_else() {
    let dir = rocm_tree();
    let (listed, warnings) =
        dir.exits(0, &format!("cp -a tree same; kernpress shrink same --dry-run --verbose {FLAGS}"));
    dir.run("diff -r --no-dereference tree same");
    UNUSED_BY_GFX1100.iter().for_each(|name| assert_has(&listed, &format!("    {name}\n")));
    assert_has(
        &listed,
        "GPUs lost: gfx906 (MI50/Radeon VII), gfx908 (MI100), gfx90a (MI210/MI250), gfx120*\n",
    );
    assert_has(&warnings, "gfx90a_tuning.py: not deleted");
    assert_has(&warnings, "gfx1030_36.db: not deleted");

    // A copy may have the files from an earlier run.
    let report = dir.json(&format!("cp -a tree old; kernpress shrink tree -o old {FLAGS}"));
    assert_eq!(deleted(&report), UNUSED_BY_GFX1100);
    assert_eq!(report["bytes_before"], dir.json("kernpress inspect tree")["bytes"]);
    assert_eq!(report["bytes_after"], dir.json("kernpress inspect old")["bytes"]);
    dir.run(&format!("kernpress shrink tree -o new {FLAGS}; kernpress shrink same --in-place {FLAGS}"));
    ["old", "new", "same"].iter().for_each(|folder| check(&dir, folder));

    dir.run(&format!("kernpress verify new --against tree {FLAGS}"));
    dir.fails("kernpress verify new --against tree --keep gfx1100", "the table lib/db/gfx90a68");
    dir.fails(&format!("kernpress verify tree --against tree {FLAGS}"), "k 1.co is for no GPU that stays");
    dir.fails(&format!("rm new/lib/k2.co; kernpress verify new --against tree {FLAGS}"), "k2.co is missing");
}

#[test]
fn nothing_goes_unless_the_request_is_clear() {
    let dir = rocm_tree();
    dir.exits(2, "kernpress shrink --in-place tree --delete-files");
    dir.fails(
        "kernpress shrink --in-place tree --delete-files --keep gfx1010",
        "nothing here runs on gfx1010",
    );
    dir.fails(
        "kernpress shrink --in-place tree/lib/db --delete-files --keep gfx1010",
        "nothing here runs on",
    );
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
        "nothing here runs on gfx1030",
    );
    let report = dry(&format!(
        "{FLAGS} --exclude link2 --exclude '*.txt' --exclude aotriton.images --exclude bundled.co"
    ));
    assert_eq!(deleted(&report), ["lib/TensileLibrary_lazy_gfx90a.dat"]);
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

/// A tree with a file to prune, and three to delete. One of those has a link to it.
fn tree_to_delete_from() -> Dir {
    let dir = Dir::new();
    dir.write("tree/both.hipfb", bundle(&["gfx906", "gfx1100"]));
    for name in ["a", "locked", "z"] {
        dir.write(&format!("tree/{name}/other.hipfb"), bundle(&["gfx906"]));
    }
    dir.run("ln -s other.hipfb tree/locked/link; cp -a tree before");
    dir
}

#[test]
#[ignore = "needs the peers"]
fn nothing_changes_if_a_file_may_not_be_deleted() {
    for lock in ["chmod 555 tree/locked", "chmod 1777 tree/locked; root chown -hR 61238 tree/locked"] {
        let dir = tree_to_delete_from();
        let (_, errors) = dir.exits(
            1,
            &format!(
                r#"{ROOT_COMMAND}
                cp "$(command -v kernpress)" .; chmod 777 .; root chown -hR 61237 tree; root {lock}
                root setpriv --reuid=61237 --regid=61237 --clear-groups env TMPDIR=. ./kernpress shrink --in-place tree --keep gfx1100 --delete-files"#
            ),
        );
        assert_has(&errors, "tree/locked/link: it cannot be deleted, so no file was changed");
        dir.run(&format!("{ROOT_COMMAND}\nroot chmod -R 777 tree; diff -r before tree"));
    }
}

#[test]
fn a_removal_that_fails_all_the_same_is_an_error_beside_what_has_gone() {
    let dir = tree_to_delete_from();
    dir.write(
        "busy.c",
        "#include <errno.h>\n#include <fcntl.h>\n#include <string.h>\n#include <unistd.h>
         int unlink(const char *path) {
           if (!strstr(path, \"locked/\")) return unlinkat(AT_FDCWD, path, 0);
           errno = EBUSY;
           return -1;
         }",
    );
    dir.run("cc -shared -fPIC busy.c -o busy.so");
    let shrink = "LD_PRELOAD=$PWD/busy.so kernpress shrink --in-place --keep gfx1100 --delete-files";
    let report: serde_json::Value =
        serde_json::from_str(&dir.exits(1, &format!("{shrink} tree --json")).0).unwrap();
    let deleted = report["deleted"].as_array().unwrap().iter().map(|file| &file["path"]);
    assert_eq!(Vec::from_iter(deleted), ["a/other.hipfb", "z/other.hipfb"]);
    for name in ["other.hipfb", "link"] {
        assert_has(&report["errors"].to_string(), &format!("tree/locked/{name}: it was not deleted"));
    }
    assert_eq!(report["bytes_after"], dir.len("tree/both.hipfb") + dir.len("tree/locked/other.hipfb"));
    let (printed, errors) = dir.exits(1, &format!("{shrink} before"));
    assert_has(&errors, "before/locked/other.hipfb: it was not deleted");
    ["a/other.hipfb", "z/other.hipfb"].iter().for_each(|name| assert_has(&printed, name));
}
