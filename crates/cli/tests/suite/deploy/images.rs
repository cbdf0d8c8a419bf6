//! What an image says of its shrink, and what `inspect` shows of an environment.

use super::{host_library, library, shrink};
use kernpress_fixtures::*;
use serde_json::{Value, json};

fn configuration(dir: &Dir, name: &str) -> Value {
    let layout = OciLayout::read(dir, name);
    layout.get(&blob_path(&layout.get(&blob_path(&layout.manifests()[0]))["config"]))
}

#[test]
fn an_image_without_a_history_gets_a_step_for_each_layer() {
    let dir = Dir::new();
    let layers = [tar(&[("a", b"text")]), tar(&[("a.so", &library(&CUDA, &cubins(&[80, 90]), ""))])];
    let mut layout = OciLayout::new(&[&layers[0], &layers[1]], Compression::Gzip);
    layout.add_docker_manifest();
    layout.write(&dir, "in");
    shrink(&dir, "--for H100 --strip");
    let new = configuration(&dir, "out");
    assert_eq!(new["config"], json!({"Labels": {"kernpress.shrink": "--for sm_90 --strip"}}));
    let steps = Vec::from_iter(new["history"].as_array().unwrap().iter().map(|step| &step["empty_layer"]));
    assert_eq!(json!(steps), json!([null, null, true]));

    // Nothing is recorded unless a layer changes for `--for`.
    dir.run("kernpress shrink out -o again --for H100 --strip; diff -r out again");
    shrink(&dir, "--keep H100");
    assert_eq!(configuration(&dir, "out")["history"], Value::Null);
}

#[test]
#[ignore = "needs the peers"]
fn umoci_and_skopeo_read_the_record() {
    let dir = Dir::new();
    dir.write("tree/a.so", library(&CUDA, &cubins(&[80, 90]), ""));
    dir.write("tree/host.so", host_library(50_000));
    dir.write("tree/a_sm_80.bc", b"BC\xc0\xde");
    dir.write("tree/a_sm_90.bc", b"BC\xc0\xde");
    dir.run(
        "umoci init --layout in; umoci new --image in:a; umoci insert --rootless --image in:a tree /app
         umoci config --image in:a --config.label own=label; umoci gc --layout in",
    );
    shrink(&dir, "--for H100 --trim --strip");
    assert_has(&dir.run("umoci stat --image out:a"), "kernpress shrink --for sm_90 --trim --strip");
    let seen: Value = serde_json::from_str(&dir.run("skopeo inspect oci:out:a")).unwrap();
    assert_eq!(seen["Labels"], json!({"own": "label", "kernpress.shrink": "--for sm_90 --trim --strip"}));
    dir.run(
        "umoci unpack --rootless --image out:a bundle; kernpress shrink tree -o expected --for H100 --trim --strip
         diff -r bundle/rootfs/app expected",
    );
    assert_eq!(dir.names("expected"), ["a.so", "a_sm_90.bc", "host.so"]);
}

#[test]
fn inspect_counts_every_library_and_splits_the_other_files() {
    let dir = Dir::new();
    dir.write("in/gpu.so", library(&CUDA, &cubins(&[80]), ""));
    dir.write("in/host.so", host_library(300_000));
    for (name, len) in [("a.py", 20_000), ("b/c.py", 30_000), ("weights", 40_000), ("d.txt", 10)] {
        dir.write(&format!("in/{name}"), vec![b'x'; len]);
    }
    dir.run("tar cf in.tar in");
    for name in ["in", "in.tar"] {
        let inspection = dir.json(&format!("kernpress inspect {name}"));
        let rows = inspection["rows"].as_array().unwrap();
        let stored = |row: &Value| row["stored"].as_u64().unwrap();
        assert!(rows.iter().any(|row| row["name"] == "host symbols (strip)" && stored(row) > 300_000));
        assert_eq!(rows.iter().map(stored).sum::<u64>(), inspection["bytes"]);
        assert_eq!(inspection["files"].as_array().unwrap().len(), 1);
        let groups = inspection["other_files"].as_array().unwrap().iter();
        let groups =
            Vec::from_iter(groups.map(|own| json!([own["name"], own["count"], stored(own) / 10_000])));
        assert_eq!(json!(groups), json!([["*.py", 2, 5], ["weights", 1, 4], ["*.txt", 1, 0]]));
    }
    let printed = dir.run("kernpress inspect in");
    assert_has(&printed, "of which *.py");
    assert_lacks(&printed, "*.txt");
}

#[test]
fn inspect_names_what_a_later_layer_hides() {
    let dir = Dir::new();
    let lower = tar_of(&[
        tar_file("replaced", &[1; 100]),
        tar_file("cache/deleted", &[1; 2000]),
        tar_file("linked", &[1; 30_000]),
        tar_hard_link("link", "linked"),
        tar_file("seen", &[1; 40_000]),
    ]);
    let upper = tar(&[("replaced", b"new"), (".wh.cache", b""), (".wh.linked", b"")]);
    OciLayout::new(&[&lower, &upper], Compression::Zstd).write(&dir, "in");
    let hidden = json!({"count": 2, "bytes": 2100, "largest": "cache/deleted"});
    assert_eq!(dir.json("kernpress inspect in")["hidden"], hidden);
    assert_has(&dir.run("kernpress inspect in"), "a later layer has deleted or replaced 2.1 kB in 2 files");
    OciLayout::new(&[&lower], Compression::Zstd).write(&dir, "whole");
    assert_eq!(dir.json("kernpress inspect whole")["hidden"], Value::Null);
}
