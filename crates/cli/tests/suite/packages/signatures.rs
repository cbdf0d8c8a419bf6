//! IMA signatures and an image's attestations. The other signatures are tested with their formats.

use crate::packages::images::layout;
use kernpress_fixtures::*;

/// Checks that `input` is left alone, that a flag which asks for a change fails, and writes `out` without the signature.
#[track_caller]
fn is_respected(dir: &Dir, input: &str, prefix: &str) {
    let shrink = format!(
        "{ROOT_COMMAND}\nrm -rf out; {prefix} kernpress shrink --rocm 6.2 --minimize installed {input} -o out"
    );
    assert_has(&dir.run(&format!("{shrink}; diff -r {input} out")), "it is signed; pass --drop-signature");
    assert_has(&dir.exits(1, &format!("{shrink} --keep gfx942")).1, "it is signed; pass --drop-signature");
    assert_has(&dir.exits(0, &format!("{shrink} --drop-signature")).1, "its signature has been dropped");
    dir.run(&format!("kernpress verify out --against {input}"));
}

#[test]
#[ignore = "needs root, or sudo"]
fn an_ima_signature_on_disk_or_in_a_tar_file() {
    let dir = Dir::with(&sample());
    let run = |script: &str| dir.run(&format!("{ROOT_COMMAND}\n{script}"));
    run("root setfattr -n security.ima -v 0x030204aabb in; setfattr -n user.note -v kept in
         root tar cf in.tar --xattrs --xattrs-include='*' in");
    for (input, list) in
        [("in", "root getfattr -m - out"), ("in.tar", "tar tvvf out --xattrs --xattrs-include='*'")]
    {
        is_respected(&dir, input, "root");
        assert_has(&run(list), "user.note");
        assert_lacks(&run(list), "security.ima");
    }
    // A bare digest signs nothing.
    assert_has(
        &run("root setfattr -n security.ima -v 0x0404aabb in; root kernpress shrink --rocm 6.2 in -o out"),
        "->",
    );
}

/// Adds a manifest about the first image to the layout, as BuildKit, an OCI referrer or cosign would.
const ATTEST: &str = r#"
import hashlib, json, sys
def blob(value, kind):
    text = json.dumps(value).encode()
    digest = hashlib.sha256(text).hexdigest()
    open("blobs/sha256/" + digest, "wb").write(text)
    return {"mediaType": kind, "digest": "sha256:" + digest, "size": len(text)}
index = json.load(open("index.json"))
image = index["manifests"][0]
kind = {"buildkit": "vnd.in-toto+json", "referrer": "spdx+json", "cosign": "vnd.dev.cosign.simplesigning.v1+json"}[sys.argv[1].split("-")[0]]
manifest = {"schemaVersion": 2, "config": blob({}, "application/vnd.oci.image.config.v1+json"), "layers": [blob([], "application/" + kind)]}
if sys.argv[1].startswith("referrer"):
    manifest["subject"] = image
descriptor = blob(manifest, image["mediaType"])
if sys.argv[1] == "buildkit":
    descriptor["annotations"] = {"vnd.docker.reference.digest": image["digest"]}
if sys.argv[1] == "cosign-for-another":
    descriptor["annotations"] = {"org.opencontainers.image.ref.name": "sha256-" + "0" * 64 + ".sig"}
if sys.argv[1] == "referrer-in-an-index":
    descriptor = blob({"schemaVersion": 2, "manifests": [descriptor]}, "application/vnd.oci.image.index.v1+json")
index["manifests"].insert(0, descriptor)
json.dump(index, open("index.json", "w"))
"#;

#[test]
#[ignore = "needs the peers"]
fn the_attestations_of_an_image() {
    let dir = layout();
    dir.write("attest.py", ATTEST);
    let manifests = |name: &str| {
        let index = serde_json::from_slice::<serde_json::Value>(&dir.read(name)).unwrap();
        index["manifests"].as_array().unwrap().len()
    };
    let sign = |kind: &str| {
        dir.run(&format!(
            "rm -rf signed; cp -a in signed; cd signed; python3 ../attest.py {kind}; tar cf ../signed.tar *"
        ));
    };
    sign("cosign-for-another");
    dir.run("kernpress shrink signed -o other --keep gfx942");
    assert_eq!(manifests("other/index.json"), manifests("signed/index.json"));
    sign("referrer-in-an-index");
    is_respected(&dir, "signed", "");
    for kind in ["buildkit", "referrer", "cosign"] {
        sign(kind);
        is_respected(&dir, "signed.tar", "");
        is_respected(&dir, "signed", "");
        assert_eq!(manifests("out/index.json"), manifests("in/index.json"), "{kind}");
        dir.run(
            "rm -rf bundle; umoci unpack --rootless --image out:a bundle; diff -r bundle/rootfs/app expected",
        );
    }
}
