//! Wheels, judged by pip. One that is damaged anywhere is an error, even where nothing of it is shrunk.

use super::calls::*;
use crate::harness::assert_fails;
use kernpress_fixtures::*;

const MAKE_WHEEL: &str = r#"
import base64, csv, hashlib, io, zipfile
files = {"demo/lib, one.so": open("in", "rb").read(), "demo/__init__.py": b"x = 1\n" * 99,
         "demo-1.dist-info/METADATA": b"Metadata-Version: 2.1\nName: demo\nVersion: 1\n",
         "demo-1.dist-info/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n"}
text = io.StringIO()
digest = lambda data: "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
csv.writer(text).writerows([*([name, digest(data), len(data)] for name, data in files.items()), ["demo-1.dist-info/RECORD", "", ""]])
files.update({"demo-1.dist-info/RECORD": text.getvalue().encode()})
with zipfile.ZipFile("in.whl", "w") as wheel:
    for name, data in files.items():
        info = zipfile.ZipInfo(name, (2020, 2, 3, 4, 5, 6))
        info.external_attr = (0o100755 if name.endswith(".so") else 0o100644) << 16
        wheel.writestr(info, data, zipfile.ZIP_DEFLATED, 1)
"#;

const CHECK_WHEEL: &str = r#"
import base64, csv, hashlib, zipfile
old, new = zipfile.ZipFile("in.whl"), zipfile.ZipFile("demo-1-py3-none-any.whl")
facts = lambda info: (info.filename, info.external_attr, info.date_time, info.compress_size if info.filename.endswith(".py") else 0)
assert [*map(facts, old.infolist())] == [*map(facts, new.infolist())]
for name, digest, size in csv.reader(new.read("demo-1.dist-info/RECORD").decode().splitlines()):
    data = new.read(name)
    assert not digest or (digest[7:], int(size)) == (base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("="), len(data))
"#;

#[test]
#[ignore = "needs the peers"]
fn a_wheel_stays_valid_installs_and_loads() {
    let dir = Dir::with(&sample());
    dir.write("make.py", MAKE_WHEEL);
    dir.write("check.py", CHECK_WHEEL);
    dir.run("python3 make.py");
    let name = "demo-1-py3-none-any.whl";
    shrink_and_verify(&dir, "in.whl", name, &compressing());
    assert!(dir.len(name) < dir.len("in.whl"));
    for input in ["in.whl", "again.whl"] {
        shrink(&dir, input, "again.whl", &on_threads(1, compressing()));
        assert!(dir.read("again.whl") == dir.read(name), "{input}");
    }
    extract(&dir, name, "code");
    extract(&dir, "in", "plain");
    pack(&dir, name);
    dir.run(&format!(
        r#"python3 check.py; diff -r plain code/demo/lib*
           "$PEERS/python/bin/pip" install -q --no-index --target site {name}; test -x site/demo/lib*.so; cp site/demo/lib*.so lib.so"#
    ));
    assert_eq!(load(&dir, "gfx1100", "lib.so"), load(&dir, "gfx1100", "in"));
    let stored: u64 = inspect(&dir, "in.whl").rows.iter().map(|row| row.stored).sum();
    assert_eq!(stored, dir.len("in.whl") as u64);
}

#[test]
fn an_error_names_the_wheel_and_its_member() {
    let dir = Dir::new();
    let members = [("p/lib, one.so", &sample()[..]), ("p/x.py", b"x = 1")];
    dir.write("house/bad.whl", patched(&deflated_wheel(&members), 3000, b"oops"));
    let cause = "house/bad.whl: p/lib, one.so: damaged";
    assert_fails(&dir, cause, || try_shrink(&dir, "house/bad.whl", "x.whl", &compressing()));
    for input in ["house/bad.whl", "house"] {
        assert_has(&try_inspect(&dir, input).unwrap().errors[0].to_string(), cause);
    }

    let listed = record(&members);
    let listed = (RECORD, listed.as_bytes());
    for (wheel, cause) in [
        (zip(&[members[0], listed]), "but not in the wheel"),
        (zip(&[members[0], ("p/x.py", b""), listed]), "does not have the hash"),
    ] {
        dir.write("house/bad.whl", wheel);
        assert_fails(&dir, cause, || try_verify(&dir, "house"));
    }
}

#[track_caller]
fn refused(wheel: &[u8], cause: &str) {
    let dir = Dir::with(wheel);
    assert_fails(&dir, cause, || try_shrink(&dir, "in", "out", &Default::default()));
    assert_fails(&dir, cause, || try_verify(&dir, "in"));
}

#[test]
fn a_repeated_name_is_an_error_only_if_its_device_code_differs() {
    let library = bundle(&["gfx906", "gfx1100"]);
    for twin in ["p/x", "p//x", "p/./x"] {
        let dir = Dir::with(&wheel(&[("p/x", &library), (twin, b"two")]));
        assert_fails(&dir, "more than one member named", || try_shrink(&dir, "in", "out", &compressing()));
        assert_fails(&dir, "more than one member named", || try_verify(&dir, "in"));
    }
    let dir = Dir::with(&wheel(&[("p/a", &library), ("p/x", b"one"), ("p/x", b"two")]));
    shrink_and_verify(&dir, "in", "out", &keeping("gfx1100"));
    dir.write("in", zip(&[("p/a", &library), ("p/a", &library)]));
    shrink_and_verify(&dir, "in", "out", &keeping("gfx1100"));
    assert_eq!(find(&dir.read("out"), b"gfx906"), None);
}

#[test]
fn a_damaged_member_is_an_error() {
    let library = bundle(&["gfx906"]);
    let text = noise(1, 5000);
    let members = [("p/a", &library[..]), ("p/x", &text)];
    let good = wheel(&members);
    refused(&patched(&good, find(&good, &text).unwrap() + 4000, b"oops"), "p/x: damaged");
    let with_record = |members: &[(&str, &[u8])], listed: &[(&str, &[u8])]| {
        zip(&[members, &[(RECORD, record(listed).as_bytes())]].concat())
    };
    refused(
        &with_record(&[members[0], ("p/x", b"other")], &members),
        "p/x: damaged: it does not have the hash",
    );
    refused(&with_record(&members, &[("p/a", b"other")]), "p/a: damaged: it does not have the hash");
    refused(&with_record(&members[..1], &members), "p/x is in the RECORD, but not in the wheel");
}

#[test]
fn an_inner_wheel_must_match_its_record_only_if_it_has_device_code() {
    let stale = |content: &[u8]| zip(&[("p/a", content), (RECORD, record(&[("p/a", b"other")]).as_bytes())]);
    let dir = Dir::with(&zip(&[("pip.whl", &stale(b"patched")), ("a.so", &sample())]));
    shrink_and_verify(&dir, "in", "out", &compressing());
    refused(&zip(&[("gpu.whl", &stale(&sample()))]), "gpu.whl: p/a: damaged");
}

#[test]
fn a_record_that_begins_like_a_magic_number_is_still_a_record() {
    for name in ["hsqs/lib.so", "CCOBRA/lib.so"] {
        let dir = Dir::with(&wheel(&[(name, &sample())]));
        assert!(shrink_and_verify(&dir, "in", "out", &compressing()).skipped.is_empty());
    }
}
