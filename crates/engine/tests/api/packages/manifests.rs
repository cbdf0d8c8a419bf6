//! The manifests that are known follow their files, wherever they lie, and nothing else in them changes.

use super::calls::*;
use super::{conda, debian};
use crate::harness::assert_fails;
use kernpress_engine::ShrinkReport;
use kernpress_fixtures::*;
use serde_json::json;

fn updated(report: &ShrinkReport) -> Vec<&str> {
    report.updated.iter().map(|path| path.to_str().unwrap()).collect()
}

fn text(dir: &Dir, name: &str) -> String {
    String::from_utf8(dir.read(name)).unwrap()
}

/// The library after a shrink with `compressing`.
fn shrunk_sample() -> Vec<u8> {
    let dir = Dir::with(&sample());
    shrink(&dir, "in", "out", &compressing());
    dir.read("out")
}

/// An environment in which conda has installed a Python package with an SBOM. Each manifest lists those before it.
fn environment(library: &[u8]) -> Vec<(String, Vec<u8>)> {
    let sbom =
        format!(r#"{{"bomFormat":"CycloneDX", "n": 1.10, "content": "{}"}}"#, sha256(library).to_uppercase());
    let rows = record(&[("p/a.so", library), ("p-1.dist-info/sboms/p.json", sbom.as_bytes())]);
    let rows = format!("\u{feff}{}p/stale.so,sha256={},1\r\n", rows.replace('\n', "\r\n"), "A".repeat(43));
    let mut files = vec![
        ("lib/site/p-1.dist-info/RECORD".to_owned(), rows.into_bytes()),
        ("lib/site/p-1.dist-info/sboms/p.json".into(), sbom.into_bytes()),
        ("lib/site/p/a.so".into(), library.into()),
        ("lib/site/p/stale.so".into(), library.into()),
    ];
    let item = |(name, content): &(String, Vec<u8>)| {
        let (hash, len) = (sha256(content), content.len());
        format!(
            r#"{{ "sha256_in_prefix": "{hash}", "_path": "{name}", "sha256": "{hash}", "size_in_bytes": {len} }}"#
        )
    };
    let items = Vec::from_iter(files.iter().map(item)).join(" ,\n");
    let meta = format!(r#"{{"z": 12345678901234567890123, "paths_data": {{"paths": [{items}]}}}}"#);
    files.insert(0, ("conda-meta/p-1-0.json".into(), meta.into_bytes()));
    files.push(("var/lib/dpkg/info/p.md5sums".into(), md5sums(&borrowed(&files)).into_bytes()));
    files
}

fn borrowed(files: &[(String, Vec<u8>)]) -> Vec<(&str, &[u8])> {
    files.iter().map(|(name, content)| (name.as_str(), content.as_slice())).collect()
}

#[test]
fn installed_manifests_are_updated_in_each_kind_of_package() {
    let (old, new) = (environment(&sample()), environment(&shrunk_sample()));
    let (files, dir) = (borrowed(&old), Dir::new());
    let reversed = Vec::from_iter(files.iter().rev().copied());
    files.iter().for_each(|(name, content)| dir.write(&format!("tree/{name}"), content));
    new.iter().for_each(|(name, content)| dir.write(&format!("expected/{name}"), content));
    let unzip = "python3 -m zipfile -e out new";
    for (package, unpack) in [
        (tar(&files), "tar xf out -C new"),
        (Compression::Gzip.compress(&tar(&files)), "tar xf out -C new"),
        (Compression::Zstd.compress(&tar(&reversed)), "tar xf out -C new"),
        (deflated_zip(&files), unzip),
        (deb(&files, Compression::Xz), "dpkg-deb -x out new; dpkg-deb -I out md5sums | (cd new; md5sum -c)"),
        (wheel(&files), &format!("{unzip}; rm -r new/p-1.dist-info")),
    ] {
        dir.write("in", package);
        let report = shrink_and_verify(&dir, "in", "out", &installed(compressing()));
        assert!(report.updated.len() >= 4 && !report.warning_codes.contains(&"list-not-updated"));
        dir.run(&format!("rm -rf new; mkdir new; {unpack}; diff -r expected new"));
    }
    for output in ["copy", "tree"] {
        let report = shrink(&dir, "tree", output, &compressing());
        assert_eq!(report.updated.len(), 4);
        assert_eq!(report.bytes_after, new.iter().map(|(_, content)| content.len() as u64).sum::<u64>());
        dir.run(&format!("diff -r expected {output}"));
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_manifest_may_lie_in_any_layer() {
    let (old, new) = (environment(&sample()), environment(&shrunk_sample()));
    let (files, dir) = (borrowed(&old), Dir::new());
    new.iter().for_each(|(name, content)| dir.write(&format!("expected/{name}"), content));
    let apart = Vec::from_iter(files.chunks(1).map(tar));
    // A later layer has the libraries again, as after `chown`, and only that one changes.
    let copied = vec![tar(&files), tar(&files[3..5])];
    let mut only_the_copies = installed(compressing());
    only_the_copies.exclude = vec!["layer-1/lib/site/p/*".parse().unwrap()];
    for (layers, options) in [
        (vec![tar(&files)], installed(compressing())),
        (apart, installed(compressing())),
        (copied, only_the_copies),
    ] {
        dir.run("rm -rf in out bundle");
        OciLayout::new(&Vec::from_iter(layers.iter().map(Vec::as_slice)), Compression::Gzip)
            .write(&dir, "in");
        let report = shrink_and_verify(&dir, "in", "out", &options);
        assert_eq!(report.updated.len(), 4);
        dir.run("umoci unpack --rootless --image out:a bundle; diff -r expected bundle/rootfs");
    }
}

#[test]
#[ignore = "needs the peers"]
fn dpkg_verifies_a_root_that_was_shrunk_after_the_install() {
    let (dir, other) = (Dir::new(), bundle(&["gfx942"]));
    dir.write("tree/DEBIAN/control", CONTROL);
    dir.write("tree/lib/a.so", sample());
    dir.write("tree/lib/b.hipfb", other);
    dir.run("cd tree; md5sum lib/* >DEBIAN/md5sums; cd ..; dpkg-deb -b tree out.deb");
    debian::install(&dir);
    dir.run("cd root; mkdir usr; mv lib usr; ln -s usr/lib lib");
    let report = shrink(&dir, "root", "root", &deleting_all_but("gfx1100"));
    assert_eq!(updated(&report), ["var/lib/dpkg/info/demo.list", "var/lib/dpkg/info/demo.md5sums"]);
    assert_eq!(dir.run("dpkg --root=root --verify demo"), "");
    assert_eq!(dir.names("root/usr/lib"), ["a.so"]);
}

#[test]
#[ignore = "needs the peers"]
fn an_environment_from_micromamba_has_true_records_afterward() {
    let (dir, library, other) = (Dir::new(), sample(), bundle(&["gfx942"]));
    dir.write("demo-1-0.conda", conda(&[("lib/a.so", &library), ("lib/b.hipfb", &other)]));
    conda::install(&dir, "demo-1-0.conda");
    shrink(&dir, "env", "env", &deleting_all_but("gfx1100"));
    let meta: serde_json::Value = serde_json::from_slice(&dir.read("env/conda-meta/demo-1-0.json")).unwrap();
    let (new, paths) = (dir.read("env/lib/a.so"), meta["paths_data"]["paths"].as_array().unwrap());
    assert!(new.len() < library.len());
    assert_eq!((&meta["files"], paths.len()), (&json!(["lib/a.so"]), 1));
    assert_eq!(
        (&paths[0]["sha256_in_prefix"], &paths[0]["size_in_bytes"]),
        (&json!(sha256(&new)), &json!(new.len()))
    );
}

const SPELL_RECORDS: &str = r#"
import base64, hashlib, json, sys
data = open(sys.argv[1], "rb").read()
url = lambda name: base64.urlsafe_b64encode(hashlib.new(name, data).digest()).decode()
bare, size = url("sha256").rstrip("="), len(data)
print(json.dumps([
    f"p/a.so,sha256={hashlib.sha256(data).hexdigest()},{size}\n",
    f"p/a.so,sha256={url('sha256')},{size}",
    f"p/a.so,sha512={url('sha512').rstrip('=')},{size}\n",
    f"p/a.so,md5={url('md5').rstrip('=')},\n",
    f'p/,,\r\r\n"p/a.so","sha256={bare}","{size}"\r\r\n',
    f"p\\a.so,SHA256={bare},{size}\n\n",
    f"./p/a.so,sha256={bare},{size}\np/a.so,sha256={bare},{size}\n",
    f"p/a.so,,{size}\n",
    "p/a.so,,\n",
    "",
]))
"#;

#[test]
fn a_record_keeps_the_spelling_of_the_tool_that_wrote_it() {
    let (dir, library) = (Dir::new(), sample());
    dir.write("spell.py", SPELL_RECORDS);
    let [old, new]: [Vec<String>; 2] = [library.clone(), shrunk_sample()].map(|content| {
        dir.write("a.so", content);
        serde_json::from_str(&dir.run("python3 spell.py a.so")).unwrap()
    });
    let unknown = ("p/a.so,blake2b=AAAA,1\n".to_owned(), record(&[("p/a.so", &shrunk_sample())]));
    for (old, new) in old.into_iter().zip(new).chain([unknown]) {
        dir.write("in", zip(&[("p/a.so", &library), (RECORD, old.as_bytes())]));
        shrink_and_verify(&dir, "in", "out", &compressing());
        dir.run("python3 -m zipfile -e out new");
        assert_eq!(text(&dir, &format!("new/{RECORD}")), new);
    }
}

#[test]
fn a_stale_manifest_matters_only_beside_device_code() {
    let dir = Dir::new();
    let stale = record(&[("p/a", b"before the patch"), ("p/gone", b"")]);
    let control =
        tar(&[("control", CONTROL.as_bytes()), ("md5sums", md5sums(&[("p/a", b"before")]).as_bytes())]);
    for (content, is_accepted) in [(b"patched".to_vec(), true), (sample(), false)] {
        dir.write("tree/p.whl", zip(&[("p/a", &content), (RECORD, stale.as_bytes())]));
        dir.write("tree/p.deb", deb_of(&control, &tar(&[("p/a", &content)]), Compression::Gzip));
        for input in ["tree", "tree/p.whl", "tree/p.deb"] {
            let report = try_shrink(&dir, input, input, &compressing());
            assert_eq!(report.is_ok_and(|report| report.errors.is_empty()), is_accepted, "{input}");
            assert_eq!(try_verify(&dir, input).is_ok(), is_accepted, "{input}");
        }
    }
    let whole = wheel(&[("p/a", b"some text")]);
    dir.write("in", patched(&whole, find(&whole, b"some text").unwrap(), b"S"));
    assert_fails(&dir, "checksum", || try_verify(&dir, "in"));
}

#[test]
fn a_file_that_only_has_the_name_of_a_manifest_stays() {
    let dir = Dir::new();
    let library = sample();
    for content in
        [r#"{"z": 1, "paths": ["a.so"], "version": 1.10}"#, "// ours\n{}", r#"[{"Config": 1}]"#, ""]
    {
        let hashed = format!("{}.json", sha256(b""));
        let names =
            ["info/paths.json", "conda-meta/a.json", "manifest.json", "p.dist-info/variant.json", &hashed];
        let files = Vec::from_iter(
            names.map(|name| (name, content.as_bytes())).into_iter().chain([("a.so", &library[..])]),
        );
        dir.write("in", Compression::Gzip.compress(&tar(&files)));
        let report = shrink(&dir, "in", "out", &keeping("gfx1100"));
        assert!(report.unchanged.is_none() && report.updated.is_empty() && report.skipped.is_empty());
        for name in names {
            assert_eq!(dir.run(&format!("tar xOf out {name}")), content);
        }
    }
}

#[test]
fn a_variant_offers_only_the_gpus_and_drivers_that_are_left() {
    let dir = Dir::new();
    let name = "p-1.dist-info/variant.json";
    let variant = |vendor: &str| format!("{{\"z\": 1.0, \"variants\": {{\"v\": {{{vendor}}}}}}}\n");
    let shrink_wheel = |code: &[u8], vendor: &str, options| {
        dir.write("in", wheel(&[("p/a", code), (name, variant(vendor).as_bytes())]));
        let report = try_shrink(&dir, "in", "out", &installed(options))?;
        dir.run("python3 -m zipfile -e out new");
        try_verify(&dir, "out")
            .map(|_| (text(&dir, &format!("new/{name}")), report.warning_codes.contains(&"variant-changed")))
    };
    let amd = r#""amd": {"gfx_arch": ["gfx1100", "gfx90a", "gfx942"]}"#;
    assert_eq!(shrink_wheel(&sample(), amd, compressing()).unwrap(), (variant(amd), false));
    let left = variant(r#""amd": {"gfx_arch": ["gfx942"]}"#);
    assert_eq!(shrink_wheel(&sample(), amd, keeping("gfx942")).unwrap(), (left, true));
    assert_has(
        &shrink_wheel(&sample(), amd, keeping("gfx1030")).unwrap_err().to_string(),
        "only for GPUs that lose",
    );

    let cubins = fatbin(&[80, 90].map(|sm| entry_of(CUBIN, sm, 0, &code("cubin"), 0)));
    let nvidia = |gpus: &str, driver: &str| {
        format!(r#""nvidia": {{"sm_arch": [{gpus}], "cuda_version_lower_bound": ["{driver}"]}}"#)
    };
    let mut options = keeping("sm_90");
    options.cuda = Some("12.4".parse().unwrap());
    let (new, _) = shrink_wheel(&cubins, &nvidia(r#""80_real", "90_real""#, "12.0"), options).unwrap();
    assert_eq!(new, variant(&nvidia(r#""90_real""#, "12.4")));
}

#[test]
fn an_image_keeps_no_old_digest_and_its_documents_their_other_bytes() {
    let (dir, plain) = (Dir::new(), tar(&[("a.so", &sample())]));
    let diff_id = format!("sha256:{}", sha256(&plain));
    let mut layout = OciLayout::new(&[], Compression::Gzip);
    let own = r#"{ "z": 12345678901234567890123, "a": 1.10, "#;
    let config = format!(
        r#"{own}"config": {{"Labels": {{"l": "{{\"top\":\"{diff_id}\"}}"}}}}, "rootfs": {{"diff_ids": ["{diff_id}"]}}}}"#
    );
    let config = layout.add_blob(OCI_CONFIG, config.as_bytes());
    let mut layer =
        layout.add_blob("application/vnd.oci.image.layer.v1.tar+gzip", &Compression::Gzip.compress(&plain));
    layer["annotations"] =
        json!({"containerd.io/uncompressed": diff_id, "uncompressed-size": "1", "title": "mine"});
    let annotations = json!({"top": layer["digest"], "config.digest": config["digest"]});
    let manifest =
        json!({"schemaVersion": 2, "config": config, "layers": [layer], "annotations": annotations});
    let mut manifest = layout.add_document(OCI_MANIFEST, &manifest);
    manifest["annotations"] = annotations;
    layout.add_to_index(manifest);
    layout.write(&dir, "in");
    shrink_and_verify(&dir, "in", "out", &keeping("gfx942"));

    let new = OciLayout::read(&dir, "out");
    let all = String::from_utf8_lossy(&Vec::from_iter(new.files.values().flatten().copied())).into_owned();
    [&diff_id, layer["digest"].as_str().unwrap(), config["digest"].as_str().unwrap()]
        .iter()
        .for_each(|old| assert_lacks(&all, old));
    let manifest = new.get(&blob_path(&new.manifests()[0]));
    let config = blob_path(&manifest["config"]);
    let new_id = &new.get(&config)["rootfs"]["diff_ids"][0];
    assert_eq!(
        manifest["layers"][0]["annotations"],
        json!({"containerd.io/uncompressed": new_id, "title": "mine"})
    );
    assert!(new.files[&config].starts_with(own.as_bytes()));
}

const SPELL_JAR_MANIFEST: &str = r#"
import base64, hashlib, sys
def header(line): return "\r\n ".join([line[:72], line[72:]] if len(line) > 72 else [line]) + "\r\n"
digest = lambda name, data: base64.b64encode(hashlib.new(name, data).digest()).decode()
text = "Manifest-Version: 1.0\r\n\r\n"
for name in sys.argv[1:]:
    data = open(name, "rb").read()
    text += header("Name: " + "d" * 70 + "/" + name)
    text += "".join(header(f"SHA-{bits}-Digest: {digest(f'sha{bits}', data)}") for bits in (256, 384, 512)) + "\r\n"
open("MANIFEST.MF", "w", newline="").write(text)
"#;

#[test]
fn a_jar_manifest_keeps_its_line_breaks() {
    let (dir, library, directory) = (Dir::new(), sample(), "d".repeat(70));
    dir.write("spell.py", SPELL_JAR_MANIFEST);
    dir.write("a.so", &library);
    dir.write("t_gfx942.dat", "table");
    dir.run("python3 spell.py t_gfx942.dat a.so");
    let names = ["a.so", "t_gfx942.dat"].map(|name| format!("{directory}/{name}"));
    dir.write(
        "in",
        zip(&[
            ("META-INF/MANIFEST.MF", &dir.read("MANIFEST.MF")),
            (&names[0], &library),
            (&names[1], b"table"),
        ]),
    );
    assert!(shrink(&dir, "in", "out", &deleting_all_but("gfx1100")).warnings.is_empty());
    dir.run("python3 -m zipfile -e out new; cp new/d*/a.so .; python3 spell.py a.so; cmp MANIFEST.MF new/META-INF/MANIFEST.MF");
}

#[test]
fn a_row_follows_a_file_that_was_moved_and_a_users_notes_stay() {
    let (dir, library, notes) = (Dir::new(), sample(), "t_gfx942.dat\n");
    dir.write("tree/a.so.distrib", &library);
    dir.write("tree/a.so", "what a diversion has put here");
    dir.write("tree/t_gfx942.dat", "table");
    dir.write("tree/info/files", notes);
    dir.write("tree/var/lib/dpkg/info/p.md5sums", md5sums(&[("a.so", &library)]));
    assert_eq!(
        updated(&shrink(&dir, "tree", "tree", &deleting_all_but("gfx1100"))),
        ["var/lib/dpkg/info/p.md5sums"]
    );
    assert_eq!(
        text(&dir, "tree/var/lib/dpkg/info/p.md5sums"),
        md5sums(&[("a.so", &dir.read("tree/a.so.distrib"))])
    );
    assert_eq!(text(&dir, "tree/info/files"), notes);
}

#[test]
fn rows_for_files_that_are_never_installed_are_no_damage() {
    let (dir, library) = (Dir::new(), sample());
    let listed = [("a.so", &library[..]), ("DEBIAN/control", b"")];
    let control = tar(&[("control", CONTROL.as_bytes()), ("md5sums", md5sums(&listed).as_bytes())]);
    let rows = record(&[listed[0], ("__pycache__/a.pyc", b"")]);
    for package in [
        deb_of(&control, &tar(&listed[..1]), Compression::None),
        zip(&[listed[0], (RECORD, rows.as_bytes())]),
    ] {
        dir.write("in", package);
        assert_eq!(shrink_and_verify(&dir, "in", "out", &compressing()).unchanged, None);
    }
}
