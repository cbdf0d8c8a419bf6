//! A signed package is left as it is, unless its signature may be dropped.

use super::calls::*;
use super::images::layout;
use kernpress_fixtures::*;
use serde_json::json;

/// Checks that `input` is left alone and cannot be pruned, and then writes `out` without the signature.
#[track_caller]
fn is_respected(dir: &Dir, input: &str) {
    let cause = "it is signed; pass --drop-signature";
    dir.run("rm -rf out");
    assert_has(why_unchanged(&shrink_to_a_copy(dir, input, &installed(compressing()))), cause);
    dir.run("rm -rf out");
    assert_has(&try_shrink(dir, input, "out", &keeping("gfx942")).unwrap_err().to_string(), cause);
    assert!(!dir.path("out").exists());
    let report = shrink_and_verify(dir, input, "out", &dropping_signature(installed(compressing())));
    assert_has(&warnings(&report), "its signature has been dropped");
}

#[test]
fn the_signature_of_a_zip_file() {
    for signature in
        [".signature.p7s", "META-INF/A.RSA", "p-1.dist-info/RECORD.jws", "p-1.dist-info/RECORD.p7s"]
    {
        let dir = Dir::with(&zip(&[("runtimes/a.so", &sample()), (signature, b"signed")]));
        is_respected(&dir, "in");
        assert!(dir.len("out") < dir.len("in") && find(&dir.read("out"), signature.as_bytes()).is_none());
    }
}

#[test]
fn the_signature_of_a_deb() {
    let dir = Dir::with(&deb(&[("usr/lib/liba.so", &sample())], Compression::None));
    dir.run("echo signed >_gpgorigin; ar r in _gpgorigin");
    is_respected(&dir, "in");
    assert_eq!(dir.run("ar t out"), "debian-binary\ncontrol.tar\ndata.tar\n");
}

/// The tools that add a manifest about an image to its layout.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Attester {
    BuildKit,
    Cosign,
    CosignForAnotherImage,
    Referrer,
    ReferrerInAnIndex,
}

/// The same layout, with an attestation of its first image.
fn attested(layout: &OciLayout, attester: Attester) -> OciLayout {
    use Attester::*;
    let mut layout = layout.clone();
    let image = layout.manifests().remove(0);
    let media_type = match attester {
        BuildKit => "application/vnd.in-toto+json",
        Cosign | CosignForAnotherImage => "application/vnd.dev.cosign.simplesigning.v1+json",
        Referrer | ReferrerInAnIndex => "application/spdx+json",
    };
    let (config, layer) = (layout.add_blob(OCI_CONFIG, b"{}"), layout.add_blob(media_type, b"[]"));
    let mut manifest = json!({"schemaVersion": 2, "config": config, "layers": [layer]});
    if matches!(attester, Referrer | ReferrerInAnIndex) {
        manifest["subject"] = image.clone();
    }
    let mut descriptor = layout.add_document(OCI_MANIFEST, &manifest);
    match attester {
        BuildKit => descriptor["annotations"] = json!({"vnd.docker.reference.digest": image["digest"]}),
        CosignForAnotherImage => {
            let tag = format!("sha256-{}.sig", "0".repeat(64));
            descriptor["annotations"] = json!({"org.opencontainers.image.ref.name": tag});
        }
        ReferrerInAnIndex => {
            descriptor =
                layout.add_document(OCI_INDEX, &json!({"schemaVersion": 2, "manifests": [descriptor]}));
        }
        Cosign | Referrer => {}
    }
    layout.add_to_index(descriptor);
    layout
}

#[test]
#[ignore = "needs the peers"]
fn the_attestations_of_an_image() {
    let dir = layout();
    let plain = OciLayout::read(&dir, "in");
    let manifests = |name: &str| OciLayout::read(&dir, name).manifests().len();
    let sign = |attester| {
        let signed = attested(&plain, attester);
        dir.run("rm -rf signed");
        signed.write(&dir, "signed");
        dir.write("signed.tar", signed.tarball());
    };
    sign(Attester::CosignForAnotherImage);
    shrink(&dir, "signed", "other", &keeping("gfx942"));
    assert_eq!(manifests("other"), manifests("signed"));
    sign(Attester::ReferrerInAnIndex);
    is_respected(&dir, "signed");
    for attester in [Attester::BuildKit, Attester::Referrer, Attester::Cosign] {
        sign(attester);
        is_respected(&dir, "signed.tar");
        is_respected(&dir, "signed");
        assert_eq!(manifests("out"), manifests("in"), "{attester:?}");
        dir.run(
            "rm -rf bundle; umoci unpack --rootless --image out:a bundle; diff -r bundle/rootfs/app expected",
        );
    }
}
