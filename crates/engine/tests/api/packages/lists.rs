//! A member whose digest is in a text file of unknown format is left alone, unless a flag calls for the change.

use super::calls::*;
use kernpress_engine::{InspectOptions, ShrinkReport};
use kernpress_fixtures::*;

const SPELL: &str = r#"
import base64, gzip, hashlib, lzma, os
data = open("a.so", "rb").read()
hexed = lambda name: hashlib.new(name, data).hexdigest()
b64 = lambda name: base64.b64encode(hashlib.new(name, data).digest()).decode()
sums = hexed("sha256") + "  a.so\n"
os.mkdir("lists")
for name, content in {
    "requirements.txt": f"p==1 --hash=sha256:{hexed('sha256')}".encode(),
    "a.so.md5": hexed("md5").encode(),
    "a.spdx": f"FileChecksum: SHA1: {hexed('sha1')}\r\n".encode(),
    "by-hash": f"https://example.org/sha384/{hexed('sha384')}/download".encode(),
    "package-lock.json": f'{{"integrity":"sha512-{b64("sha512")}"}}'.encode(),
    "a.sha512": b64("sha512").encode(),
    "headers": f"Content-MD5: {b64('md5')}\n".encode(),
    "other.csv": b"a.so," + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"="),
    "powershell.txt": f"SHA256  {hexed('sha256').upper()}\r\n".encode("utf-16"),
    "installed": f"Z:Q1{b64('sha1')}\n".encode(),
    "escaped.json": b64("sha512").replace("/", "\\/").replace("+", "\\u002B").replace("=", "\\u003D").encode(),
    "url": f"blobs?digest=sha256%3A{hexed('sha256')}".encode(),
    "zeros": sums.replace("\n", "\0").encode(),
    "latin1.txt": b"gr\xf6\xdfe " + sums.encode(),
    "across-two-parts": (" " * (2**20 - 20) + sums).encode(),
    "Packages.gz": gzip.compress(sums.encode()),
    "primary.xml.xz": lzma.compress(os.urandom(600_000).hex(" ").encode() + b" " + sums.encode()),
}.items():
    open("lists/" + name, "wb").write(content)
"#;

fn notes(report: &ShrinkReport) -> String {
    report.notes.join("\n")
}

#[test]
fn a_digest_is_found_in_each_spelling() {
    let (dir, library) = (Dir::new(), sample());
    dir.write("a.so", &library);
    dir.write("spell.py", SPELL);
    dir.run("python3 spell.py");
    for name in dir.names("lists") {
        let list = dir.read(&format!("lists/{name}"));
        let files = [("a.so", &library[..]), (&name, &list)];
        for package in [zip(&files), Compression::Zstd.compress(&tar(&files))] {
            dir.write("in", package);
            let report = shrink_to_a_copy(&dir, "in", &installed(compressing()));
            assert_has(&notes(&report), &format!("a.so: its hash is in {name}"));
        }
    }
}

/// Each kind of input, with the list after the files that it may have.
fn inputs(dir: &Dir, files: &[(&str, &[u8])]) -> [&'static str; 7] {
    dir.run("rm -rf tree image");
    files.iter().for_each(|(name, content)| dir.write(&format!("tree/{name}"), content));
    dir.write("in.tgz", Compression::Gzip.compress(&tar(files)));
    dir.write("in.whl", wheel(files));
    dir.write("in.deb", deb(files, Compression::Zstd));
    dir.write("in.conda", conda(files));
    let (last, others) = files.split_last().unwrap();
    OciLayout::new(&[&tar(others), &tar(&[*last])], Compression::Gzip).write(dir, "image");
    dir.write("in.tar", tar(&[others, &[("locks.zip", &zip(&[*last]))]].concat()));
    ["tree", "in.tgz", "in.whl", "in.deb", "in.conda", "image", "in.tar"]
}

#[test]
fn only_what_is_listed_is_left_and_a_flag_overrides_that() {
    let (dir, library, other) = (Dir::new(), sample(), bundle(&["gfx1100", "gfx942"]));
    let inner = wheel(&[("p/a.so", &library)]);
    // The list has the wheel, or a library within that.
    for listed in [&inner, &library] {
        let sums = sha256(listed);
        for input in inputs(&dir, &[("p.whl", &inner), ("b.hipfb", &other), ("SUMS", sums.as_bytes())]) {
            dir.run("rm -rf out");
            let report = shrink_and_verify(&dir, input, "out", &installed(compressing()));
            assert_has(&notes(&report), "SUMS, which would no longer match");
            assert!(report.device_bytes_after > 225_000 && report.unchanged.is_none(), "{input}");
            assert!(!report.warning_codes.contains(&"list-not-updated"), "{input}");

            dir.run("rm -rf out");
            let report = shrink_and_verify(&dir, input, "out", &keeping("gfx942"));
            assert!(report.device_bytes_after < 100_000, "{input}");
            assert_has(&warnings(&report), "SUMS; make that list again");
        }
    }
}

#[test]
fn a_deleted_file_and_a_signature_beside_a_file_are_named() {
    let (dir, library) = (Dir::new(), sample());
    let (table, sums) = (noise(1, 5000), sha256(&noise(1, 5000)));
    for input in inputs(
        &dir,
        &[("a.so", &library), ("a.so.sig", b"\0"), ("t_gfx942.dat", &table), ("SUMS", sums.as_bytes())],
    ) {
        dir.run("rm -rf out");
        let warnings = warnings(&shrink(&dir, input, "out", &deleting_all_but("gfx1100")));
        assert_has(&warnings, "t_gfx942.dat: its old hash is still in ");
        assert_has(&warnings, "a.so.sig; make that list again");
        shrink_to_a_copy(&dir, input, &installed(compressing()));
    }
}

#[test]
fn a_manifest_that_cannot_follow_holds_its_files() {
    let (dir, library) = (Dir::new(), sample());
    let rows = record(&[("a.so", &library)]);
    let sealed = format!(
        "SPDXVersion: SPDX-2.3\nPackageVerificationCode: 1\nFileChecksum: SHA256: {}",
        sha256(&library)
    );
    for others in [
        &[("s/p-1.dist-info/RECORD", rows.as_bytes()), ("SUMS", sha256(rows.as_bytes()).as_bytes())][..],
        &[("s/p-1.dist-info/sboms/p.spdx", sealed.as_bytes())],
    ] {
        for input in inputs(&dir, &[&[("s/a.so", &library[..])], others].concat()) {
            assert_has(&notes(&shrink_to_a_copy(&dir, input, &installed(compressing()))), "its hash is in");
        }
    }
}

#[test]
fn wheels_with_the_same_library_each_follow_their_own_sbom() {
    let (dir, library) = (Dir::new(), sample());
    let sbom = format!(r#"{{"bomFormat": "CycloneDX", "hash": "{}"}}"#, sha256(&library));
    for name in ["tree/a.whl", "tree/b.whl"] {
        dir.write(name, wheel(&[("p/a.so", &library), ("p-1.dist-info/sboms/p.json", sbom.as_bytes())]));
    }
    assert_eq!(shrink_and_verify(&dir, "tree", "out", &compressing()).updated.len(), 4);
}

#[test]
fn a_large_library_in_a_stream_is_hashed_once_its_list_has_come() {
    let (dir, large) =
        (Dir::new(), bundle_of(&[(id("gfx942"), code("a").repeat(1 + (9 << 20) / code("a").len()))]));
    for (list, is_left) in [(md5sums(&[("a.hipfb", &large)]), true), (md5sums(&[("b", b"other")]), false)] {
        dir.write("in", Compression::Zstd.compress(&tar(&[("a.hipfb", &large), ("SUMS", list.as_bytes())])));
        let mut options = installed(compressing());
        options.level = kernpress_engine::Level::new(1).unwrap();
        assert_eq!(shrink(&dir, "in", "out", &options).unchanged.is_some(), is_left);
    }
}

#[test]
fn a_forecast_promises_nothing_for_a_listed_file() {
    let (dir, large) =
        (Dir::new(), bundle_of(&[(id("gfx942"), code("a").repeat(1 + (3 << 20) / code("a").len()))]));
    dir.write("tree/a.hipfb", &large);
    let mut options = InspectOptions::default();
    options.savings = true;
    let rows = || kernpress_engine::inspect(dir.path("tree"), &options).unwrap().savings.unwrap();
    let saves =
        |rows: Vec<kernpress_engine::Saving>| rows.iter().any(|row| row.bytes_after < large.len() as u64 / 2);
    assert!(saves(rows()));
    dir.write("tree/SUMS", sha256(&large));
    assert!(!saves(rows()));
}

#[test]
fn an_install_script_is_a_list_too() {
    let (dir, library) = (Dir::new(), sample());
    let (files, script) =
        ([("a.so", &library[..])], format!("echo '{}  /a.so' | sha256sum -c", sha256(&library)));
    let control = tar(&[("control", CONTROL.as_bytes()), ("postinst", script.as_bytes())]);
    let mut rpm = RpmParts::new(&[("a.so", RpmFile::Regular(&library))], Cpio::NewAscii);
    rpm.main.insert(1024, RpmValue::String(script.clone()));
    for (package, list) in [
        (deb_of(&control, &tar(&files), Compression::Gzip), "DEBIAN/postinst"),
        (conda_of(&tar(&[("info/test/run.sh", script.as_bytes())]), &tar(&files)), "info/test/run.sh"),
        (rpm.build(), "%post"),
    ] {
        dir.write("in", package);
        assert_has(&notes(&shrink_to_a_copy(&dir, "in", &installed(compressing()))), list);
    }
}

#[test]
fn a_manifest_that_is_out_of_reach_excluded_or_signed_holds_only_its_own_files() {
    let (dir, library) = (Dir::new(), sample());
    let rows = record(&[("a.so", &library)]);
    dir.write("apart/files.tar", tar(&[("a.so", &library)]));
    dir.write("apart/meta.tar", tar(&[(RECORD, rows.as_bytes())]));
    assert_has(&notes(&shrink_to_a_copy(&dir, "apart", &compressing())), "meta.tar/p-1.dist-info/RECORD");

    for environment in ["tree/one", "tree/two"] {
        dir.write(&format!("{environment}/a.so"), &library);
        dir.write(&format!("{environment}/{RECORD}"), &rows);
    }
    let mut options = compressing();
    options.exclude = vec!["one/*/RECORD".parse().unwrap()];
    shrink(&dir, "tree", "out", &options);
    dir.run("diff -r tree/one out/one");
    assert!(dir.len("out/two/a.so") < library.len());

    dir.write(&format!("tree/one/{RECORD}.asc"), "signed");
    shrink_to_a_copy(&dir, "tree/one", &compressing());
    let warnings = warnings(&shrink(&dir, "tree/one", "pruned", &keeping("gfx942")));
    assert_has(&warnings, "RECORD.asc; make that list again");
}

#[test]
fn a_manifest_that_stands_for_a_changed_file_and_an_excluded_copy_is_named() {
    let (dir, library) = (Dir::new(), sample());
    let sbom = format!(r#"{{"bomFormat": "CycloneDX", "hash": "{}"}}"#, sha256(&library));
    let mut options = installed(compressing());
    options.exclude = vec!["b.so".parse().unwrap()];
    let files =
        [("a.so", &library[..]), ("b.so", &library), ("s/p-1.dist-info/sboms/p.json", sbom.as_bytes())];
    for input in &inputs(&dir, &files)[..5] {
        dir.run("rm -rf out");
        assert_has(&warnings(&shrink(&dir, input, "out", &options)), "p.json: it stands for several copies");
    }
    dir.write("linked/one/a.so", &library);
    dir.write("linked/two/b.so", &library);
    dir.write(&format!("linked/one/{RECORD}"), record(&[("a.so", &library), ("b.so", &library)]));
    dir.run(&format!(
        "cd linked; cp two/b.so one; cp -al one/p-1.dist-info two; ln two/b.so two/a.so; test -f two/{RECORD}"
    ));
    assert_has(
        &warnings(&shrink(&dir, "linked", "linked", &options)),
        "RECORD: it stands for several copies",
    );
}
