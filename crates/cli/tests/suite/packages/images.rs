//! Container images, made by umoci and skopeo, which check every digest as they read the result.

use kernpress_fixtures::*;

const SKOPEO: &str = "skopeo --insecure-policy copy -q";

/// A folder whose `in` is a layout. Its images `a` and `b` share two layers, of which the second has device code.
pub fn layout() -> Dir {
    let dir = Dir::new();
    dir.run(&format!(
        "{TREE}mkdir base top; seq 5000 >base/numbers; seq 9 >top/more; kernpress shrink --rocm 6.2 tree -o expected
         umoci init --layout in; umoci new --image in:a
         umoci insert --rootless --image in:a base /base; umoci insert --rootless --image in:a tree /app
         umoci insert --rootless --image in:a --tag b top /top"
    ));
    dir
}

/// Checks that the image `from` unpacks to the shrunk tree.
#[track_caller]
fn check(dir: &Dir, from: &str) {
    dir.run(&format!(
        "rm -rf copy bundle plain; {SKOPEO} --dest-decompress {from} dir:plain; {SKOPEO} dir:plain oci:copy:x
         umoci unpack --rootless --image copy:x bundle
         diff -r bundle/rootfs/app expected; diff -r bundle/rootfs/base base"
    ));
}

#[test]
#[ignore = "needs the peers"]
fn a_layout_gets_new_digests_only_where_it_has_changed() {
    let dir = layout();
    let report = dir.json("kernpress shrink --rocm 6.2 in -o out");
    dir.run("cp -a in same; kernpress shrink --rocm 6.2 --in-place same; diff -r same out; kernpress verify out --against in");
    assert_eq!(report["bytes_after"], dir.json("kernpress inspect out")["bytes"]);
    assert_eq!(report["files"][0]["path"], "layer-2");
    check(&dir, "oci:out:a");
    check(&dir, "oci:out:b");
    // One layer, and each image's configuration and manifest.
    let (before, after) = (dir.names("in/blobs/sha256"), dir.names("out/blobs/sha256"));
    assert_eq!((after.len(), after.iter().filter(|name| !before.contains(name)).count()), (before.len(), 5));
    dir.run("kernpress extract out -o code; test -d code/layer-2/app/usr/lib/liba.so.1; kernpress pack out -o x.kpa --level 1");
    dir.run("kernpress shrink --rocm 6.2 out -o again; diff -r out again; kernpress expand --in-place again; kernpress verify again --against in");

    dir.run("mkdir outer; cp -a in outer");
    assert_has(
        &dir.exits(0, "kernpress shrink --rocm 6.2 --in-place outer; diff -r in outer/in").1,
        "a part of a container image",
    );
}

#[test]
#[ignore = "needs the peers"]
fn tarballs_of_each_form_load() {
    let dir = layout();
    for (make, transport) in [
        (format!("{SKOPEO} oci:in:a docker-archive:in.tar:demo:1"), "docker-archive"),
        (format!("{SKOPEO} oci:in:a docker-archive:/dev/stdout:demo:1 | gzip >in.tar"), "docker-archive"),
        (format!("{SKOPEO} --dest-compress-format zstd oci:in:a oci-archive:in.tar:a"), "oci-archive"),
    ] {
        dir.run(&format!("rm -f in.tar; {make}; kernpress shrink --rocm 6.2 in.tar -o out.tar --minimize installed; kernpress verify out.tar --against in.tar"));
        // This skopeo reads no compressed tarball.
        dir.run("zcat -f out.tar >plain.tar");
        check(&dir, &format!("{transport}:plain.tar"));
    }
}

/// Docker 25 and later save an OCI layout, with their own manifest beside it.
const ADD_DOCKER_MANIFEST: &str = r#"
import json
path = lambda descriptor: "blobs/" + descriptor["digest"].replace(":", "/")
manifest = json.load(open(path(json.load(open("index.json"))["manifests"][0])))
ids = json.load(open(path(manifest["config"])))["rootfs"]["diff_ids"]
image = {"Config": path(manifest["config"]), "RepoTags": ["demo:1"], "Layers": [*map(path, manifest["layers"])]}
json.dump([{**image, "LayerSources": dict(zip(ids, manifest["layers"]))}], open("manifest.json", "w"))
json.dump({"demo": {"1": manifest["layers"][-1]["digest"][7:]}}, open("repositories", "w"))
"#;

#[test]
#[ignore = "needs the peers"]
fn both_manifests_of_a_newer_docker_are_mended() {
    let dir = layout();
    dir.write("add.py", ADD_DOCKER_MANIFEST);
    dir.run(&format!(
        "{SKOPEO} oci:in:a oci:one:a; (cd one; python3 ../add.py; tar cf ../in.tar --sort=name *)
         kernpress shrink --rocm 6.2 in.tar -o out.tar; mkdir out; tar xf out.tar -C out; cp -a out made; cd made; python3 ../add.py"
    ));
    for name in ["manifest.json", "repositories"] {
        let parsed = |folder: &str| {
            serde_json::from_slice::<serde_json::Value>(&dir.read(&format!("{folder}/{name}"))).unwrap()
        };
        assert!(parsed("out") == parsed("made") && parsed("out") != parsed("one"));
    }
    check(&dir, "docker-archive:out.tar");
    check(&dir, "oci-archive:out.tar");
}

#[test]
#[ignore = "needs the peers"]
fn a_damaged_blob_is_an_error_and_the_layout_stays() {
    let dir = layout();
    dir.run("umoci gc --layout in");
    for name in dir.names("in/blobs/sha256") {
        let path = format!("in/blobs/sha256/{name}");
        let good = dir.read(&path);
        dir.write(&path, patched(&good, good.len() / 2, b"oops"));
        dir.run("rm -rf kept; cp -a in kept");
        dir.fails("kernpress shrink --rocm 6.2 --in-place in", "does not have");
        dir.run("diff -r in kept");
        dir.write(&path, good);
    }
}

#[test]
#[ignore = "needs the peers"]
fn nothing_is_taken_from_another_image() {
    let dir = layout();
    dir.run("cp -a in kept; mkdir linked; cp in/index.json in/oci-layout linked; ln -s ../in/blobs linked; cp -a in other; umoci tag --image other:a c");
    dir.fails("kernpress shrink --rocm 6.2 linked -o out", "blobs is a symbolic link");
    dir.fails("kernpress shrink --rocm 6.2 in -o other", "a layout with another image, c");
    dir.write("add.py", ADD_CACHE);
    let (_, warnings) = dir.exits(0, "diff -r in kept; cd in; python3 ../add.py; cp index.json ../kept; kernpress shrink --rocm 6.2 --in-place .; cmp index.json ../kept/index.json");
    assert_has(&warnings, "a layer that a cache or another artifact has too");
}

const ADD_CACHE: &str = r#"
import hashlib, json
index = json.load(open("index.json"))
manifest = json.load(open("blobs/sha256/" + index["manifests"][0]["digest"][7:]))
manifest["config"]["mediaType"] = "application/vnd.buildkit.cacheconfig.v0"
text = json.dumps(manifest).encode()
digest = hashlib.sha256(text).hexdigest()
open("blobs/sha256/" + digest, "wb").write(text)
index["manifests"].append({"mediaType": index["manifests"][0]["mediaType"], "digest": "sha256:" + digest, "size": len(text)})
json.dump(index, open("index.json", "w"))
"#;

#[test]
#[ignore = "needs the peers"]
fn an_image_in_another_form_is_left_and_named() {
    let dir = layout();
    dir.run(&format!("{SKOPEO} oci:in:a dir:plain; {SKOPEO} oci:in:a docker-archive:in.tar; mkdir unpacked; tar xf in.tar -C unpacked"));
    for name in ["plain", "unpacked"] {
        let (_, warnings) = dir
            .exits(0, &format!("rm -rf out; kernpress shrink --rocm 6.2 {name} -o out; diff -r {name} out"));
        assert_has(&warnings, "a part of a container image");
    }
    let flags = "--exclude layer-2/app/usr/lib";
    let (_, warnings) = dir.exits(0, &format!("kernpress shrink --rocm 6.2 in.tar -o out.tar {flags}; cmp in.tar out.tar; kernpress verify out.tar --against in.tar {flags}"));
    assert_lacks(&warnings, "matches no member");
}
