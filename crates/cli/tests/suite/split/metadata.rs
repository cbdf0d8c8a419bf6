//! The names and the metadata of the parts.

use super::*;
use serde_json::json;

/// Prints a wheel's `.dist-info` directory and its version, after it has checked each member against the RECORD.
const CHECK: &str = r#"
import base64, csv, email, hashlib, io, sys, zipfile
wheel = zipfile.ZipFile(sys.argv[1])
[record] = [name for name in wheel.namelist() if name.endswith("/RECORD")]
rows = {row[0]: row[1:] for row in csv.reader(io.StringIO(wheel.read(record).decode())) if row}
assert sorted({*rows, record}) == sorted(wheel.namelist()), (rows, wheel.namelist())
for name in rows.keys() - {record}:
    digest = base64.urlsafe_b64encode(hashlib.sha256(wheel.read(name)).digest()).decode().rstrip("=")
    assert rows[name] == [f"sha256={digest}", str(len(wheel.read(name)))], name
metadata = email.message_from_bytes(wheel.read(record.replace("RECORD", "METADATA")))
print(record, metadata["Version"], metadata.get_payload().strip())
"#;

fn checked(dir: &Dir, wheel: &str) -> String {
    dir.write("check.py", CHECK);
    dir.run(&format!("python3 check.py {wheel}")).trim().into()
}

#[test]
#[ignore = "needs the peers"]
fn a_variant_has_its_own_properties_and_a_true_record() {
    let dir = with_cuda_wheel("sm_80 sm_86 sm_90");
    split(&dir, "--group A100,H100");
    assert_eq!(
        dir.names("out"),
        [&part_path("sm80_90")[4..], &part_path("sm86")[4..], WHEEL, "p-1-variants.json"]
    );
    assert_eq!(dir.read(&format!("out/{WHEEL}")), dir.read(WHEEL));
    assert_eq!(checked(&dir, &part_path("sm86")), "p-1.dist-info/RECORD 1 Version: 1 is the first.");
    let own = dir.run(&format!("unzip -p {} p-1.dist-info/variant.json", part_path("sm80_90")));
    let properties =
        json!({ "nvidia": { "cuda_version_lower_bound": ["12.0"], "sm_arch": ["80_real", "90_real"] } });
    assert_eq!(serde_json::from_str::<Value>(&own).unwrap()["variants"], json!({ "sm80_90": properties }));
}

#[test]
#[ignore = "needs the peers"]
fn a_local_version_is_the_same_everywhere() {
    // As a tool on Windows may write it, for a version that is local already.
    let library = cuda_library("sm_80 sm_90");
    let members = [
        ("My_P-2.0+cu12.data/platlib/a.so", &library[..]),
        ("My_P-2.0+cu12.database/b", b"b"),
        (
            "My_P-2.0+cu12.dist-info/METADATA",
            b"Name: My.P\r\nSummary: a\r\n Version: 7\r\nversion:  2.0+cu12 \r\n\r\nText",
        ),
    ];
    let quoted =
        Vec::from_iter(record(&members).lines().map(|row| format!("\"{}", row.replacen(',', "\",", 1))));
    let rows = quoted.join("\r\n") + "\r\nMy_P-2.0+cu12.dist-info/RECORD,,";
    let (dir, name) = (Dir::new(), "My_P-2.0+cu12-1-cp39-abi3-win_amd64.whl");
    dir.write(
        name,
        deflated_zip(&[&members[..], &[("My_P-2.0+cu12.dist-info/RECORD", rows.as_bytes())]].concat()),
    );
    let report = dir.json(&format!("kernpress split {name} -o out --local-version"));
    assert_eq!(report["warning_codes"], json!(["local-version-ignores-gpu"]));
    let parts = ["sm80", "sm90"].map(|label| name.replace("cu12", &format!("cu12.{label}")));
    assert_eq!(dir.names("out"), parts);
    assert_eq!(
        checked(&dir, &format!("out/{}", parts[1])),
        "My_P-2.0+cu12.sm90.dist-info/RECORD 2.0+cu12.sm90  Text"
    );
    let names = dir.run(&format!("unzip -Z1 out/{}", parts[1]));
    assert_has(&names, "My_P-2.0+cu12.sm90.data/platlib/a.so");
    assert_has(&names, "My_P-2.0+cu12.database/b");
    dir.run(&format!("kernpress verify out --against {name}; cp out/{} {}", parts[0], parts[1]));
    dir.fails(
        &format!("kernpress verify {} --against {name}", parts[1]),
        "does not have the version in the file's name",
    );
}

#[test]
fn only_a_sound_plain_wheel_is_split() {
    let library = cuda_library("sm_80 sm_90");
    let whole = installable(&[("p/a.so", &library)]);
    let stale = record(&[("p/a.so", b"other")]);
    for (name, content, cause) in [
        ("a.whl", whole.clone(), "takes a wheel under its own name"),
        ("p-1-py3-none-any-sm80.whl", whole.clone(), "a variant already"),
        (WHEEL, installable(&[("p-1.dist-info/variant.json", b"{}")]), "a variant already"),
        (WHEEL, whole[..whole.len() / 2].into(), "cut short"),
        (WHEEL, zip(&[("p/a.so", &library)]), "exactly one .dist-info"),
        (
            WHEEL,
            zip(&[("p/a.so", &library), (RECORD, stale.as_bytes())]),
            "p/a.so: damaged: it does not have the hash",
        ),
        (
            WHEEL,
            installable(&[("p/a.so", &library), ("p-1.dist-info/RECORD.jws", b"{}")]),
            "--drop-signature",
        ),
    ] {
        let dir = Dir::new();
        dir.write(name, content);
        dir.fails(&format!("kernpress split {name} -o out"), cause);
    }
}

#[test]
fn a_signature_goes_with_its_row() {
    let dir = with_wheel(&[("p/a.fatbin", &cubins(&[80])), ("p-1.dist-info/RECORD.jws", b"{}")]);
    for flag in ["", "--local-version"] {
        let report = split(&dir, &format!("--drop-signature {flag}"));
        assert_eq!(report["warning_codes"][0], "signature-dropped");
        assert_eq!(find(&dir.read(report["parts"][0]["path"].as_str().unwrap()), b"RECORD.jws"), None);
    }
}

#[test]
fn a_damaged_wheel_is_split_or_refused() {
    let images = fatbin(&[80, 90].map(|gpu| entry_of(CUBIN, gpu, 0, &[1; 64], 0)));
    let metadata = b"Name: p\nVersion: 1\n";
    let seed = wheel(&[("p/a.fatbin", &images), ("p-1.dist-info/METADATA", metadata)]);
    mutation::run(&[seed], 300, |bytes| {
        let dir = Dir::new();
        dir.write(WHEEL, bytes);
        let mut options = kernpress_engine::SplitOptions::default();
        options.local_version = bytes.len() % 2 == 0;
        let is_split = kernpress_engine::split(dir.path(WHEEL), dir.path("out"), &options).is_ok();
        assert_eq!(dir.path("out").exists(), is_split);
        let mut options = kernpress_engine::VerifyOptions::default();
        options.against = Some(dir.path(WHEEL));
        if is_split {
            kernpress_engine::verify(dir.path("out"), &options).unwrap();
        }
    });
}
