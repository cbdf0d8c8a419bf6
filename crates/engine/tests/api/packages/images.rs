//! Container images, made by umoci and skopeo, which check every digest as they read the result.

use super::calls::*;
use crate::harness::assert_fails;
use kernpress_fixtures::*;
use serde_json::json;
use std::path::Path;

const SKOPEO: &str = "skopeo --insecure-policy copy -q";

/// A directory whose `in` is a layout. Its images `a` and `b` share two layers, of which the second has device code.
pub fn layout() -> Dir {
    let dir = Dir::new();
    dir.run(&format!(
        "{TREE}mkdir base top; seq 5000 >base/numbers; seq 9 >top/more
         umoci init --layout in; umoci new --image in:a
         umoci insert --rootless --image in:a base /base; umoci insert --rootless --image in:a tree /app
         umoci insert --rootless --image in:a --tag b top /top"
    ));
    shrink(&dir, "tree", "expected", &compressing());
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
    let report = shrink_and_verify(&dir, "in", "out", &compressing());
    assert_eq!(report.bytes_after, inspect(&dir, "out").bytes);
    assert_eq!(report.files[0].path, Path::new("layer-2"));
    check(&dir, "oci:out:a");
    check(&dir, "oci:out:b");
    // One layer, and each image's configuration and manifest.
    let (before, after) = (dir.names("in/blobs/sha256"), dir.names("out/blobs/sha256"));
    assert_eq!((after.len(), after.iter().filter(|name| !before.contains(name)).count()), (before.len(), 5));

    dir.run("cp -a in same");
    shrink(&dir, "same", "same", &compressing());
    dir.run("diff -r same out");
    shrink_to_a_copy(&dir, "out", &compressing());
    expand(&dir, "same", "same");
    verify_against(&dir, "same", "in");
    extract(&dir, "out", "code");
    assert!(dir.path("code/layer-2/app/usr/lib/liba.so.1").is_dir());
    pack(&dir, "out");

    dir.run("mkdir outer; cp -a in outer");
    assert_has(&warnings(&shrink(&dir, "outer", "outer", &compressing())), "a part of a container image");
    dir.run("diff -r in outer/in");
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
        dir.run(&format!("rm -f in.tar; {make}"));
        shrink_and_verify(&dir, "in.tar", "out.tar", &installed(compressing()));
        // This skopeo reads no compressed tarball.
        dir.run("zcat -f out.tar >plain.tar");
        check(&dir, &format!("{transport}:plain.tar"));
    }
}

#[test]
#[ignore = "needs the peers"]
fn both_manifests_of_a_newer_docker_are_updated() {
    let dir = layout();
    dir.run(&format!("{SKOPEO} oci:in:a oci:one:a"));
    let mut old = OciLayout::read(&dir, "one");
    old.add_docker_manifest();
    dir.write("in.tar", old.tarball());
    shrink(&dir, "in.tar", "out.tar", &compressing());
    dir.run("mkdir out; tar xf out.tar -C out");
    let new = OciLayout::read(&dir, "out");
    let mut expected = new.clone();
    expected.add_docker_manifest();
    for name in ["manifest.json", "repositories"] {
        assert_eq!(new.get(name), expected.get(name));
        assert_ne!(new.get(name), old.get(name));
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
        assert_fails(&dir, "does not have", || try_shrink(&dir, "in", "in", &compressing()));
        dir.run("diff -r in kept");
        dir.write(&path, good);
    }
}

#[test]
#[ignore = "needs the peers"]
fn nothing_is_taken_from_another_image() {
    let dir = layout();
    dir.run(
        "cp -a in kept; mkdir linked; cp in/index.json in/oci-layout linked; ln -s ../in/blobs linked
         cp -a in other; umoci tag --image other:a c",
    );
    assert_fails(&dir, "blobs is a symbolic link", || try_shrink(&dir, "linked", "out", &compressing()));
    assert_fails(&dir, "a layout with another image, c", || try_shrink(&dir, "in", "other", &compressing()));
    dir.run("diff -r in kept");

    let mut layout = OciLayout::read(&dir, "in");
    let mut cache = layout.get(&blob_path(&layout.manifests()[0]));
    cache["config"]["mediaType"] = json!("application/vnd.buildkit.cacheconfig.v0");
    let cache = layout.add_document(OCI_MANIFEST, &cache);
    layout.add_to_index(cache);
    layout.write(&dir, "in");
    let report = shrink(&dir, "in", "in", &compressing());
    assert_has(&warnings(&report), "a layer that a cache or another artifact has too");
    assert_eq!(dir.read("in/index.json"), layout.files["index.json"]);
}

#[test]
#[ignore = "needs the peers"]
fn an_image_in_another_form_is_left_and_named() {
    let dir = layout();
    dir.run(&format!(
        "{SKOPEO} oci:in:a dir:plain; {SKOPEO} oci:in:a docker-archive:in.tar; mkdir unpacked; tar xf in.tar -C unpacked"
    ));
    for name in ["plain", "unpacked"] {
        assert_has(&warnings(&shrink_to_a_copy(&dir, name, &compressing())), "a part of a container image");
    }
    let mut options = compressing();
    options.exclude = vec!["layer-2/app/usr/lib".parse().unwrap()];
    assert_lacks(&warnings(&shrink_and_verify(&dir, "in.tar", "out.tar", &options)), "matches no member");
    dir.run("cmp in.tar out.tar");
}

#[test]
fn what_is_no_layer_is_named_as_not_opened() {
    let (dir, plain) = (Dir::new(), tar(&[("text", b"text")]));
    let mut layout = OciLayout::new(&[&plain], Compression::None);
    layout.write(&dir, "plain");
    assert!(inspect(&dir, "plain").skipped.is_empty());

    let library = layout.add_blob("application/octet-stream", &sample());
    let config = layout.add_blob("application/vnd.oci.empty.v1+json", b"{}");
    let artifact = serde_json::json!({"schemaVersion": 2, "config": config, "layers": [library]});
    let artifact = layout.add_document(OCI_MANIFEST, &artifact);
    layout.add_to_index(artifact);
    layout.files.insert("beside.so".into(), sample());
    layout.write(&dir, "image");
    dir.write("image.tar", layout.tarball());
    for input in ["image", "image.tar"] {
        let skipped = Vec::from_iter(inspect(&dir, input).skipped.into_iter().map(|file| file.path));
        assert_eq!(skipped, ["beside.so", &blob_path(&library)].map(std::path::PathBuf::from));
        assert_fails(&dir, "nothing to work on", || try_shrink(&dir, input, input, &keeping("gfx942")));
    }
}
