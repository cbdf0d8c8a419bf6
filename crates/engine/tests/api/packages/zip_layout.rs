//! All that a zip file has besides its members' content: their names and alignment, and the bytes around them.

use super::calls::*;
use crate::harness::assert_fails;
use kernpress_engine::ErrorKind;
use kernpress_fixtures::*;

/// What the scripts share. `build` calls `before` ahead of each member and of the central directory.
const PYTHON: &str = r#"
import io, random, struct, zipfile, zlib
from zipfile import ZipFile, ZipInfo
CODE, OTHER = open("code", "rb").read(), open("other", "rb").read()
FILES = [("first", b"1"), ("a.co", CODE), ("other.co", OTHER), ("empty", b""), ("b.co", CODE), ("lib.so", b"x" * 33), ("last", b"2")]

def build(files=FILES, start=b"", before=lambda out, info: None, sink=io.BytesIO, zip64=False):
    out = sink()
    out.write(start)
    with ZipFile(out, "w") as archive:
        for name, content in [*files, (None, None)]:
            info = name and ZipInfo(name)
            before(archive.fp, info)
            archive.start_dir = archive.fp.tell()
            if info:
                with archive.open(info, "w", force_zip64=zip64) as member: member.write(content)
                info.extra = info.extra if info.extra.startswith(b"up") else b""
        archive.comment = b"COMMENT"
    return out.getvalue()

class Pipe(io.BytesIO):
    def seek(self, *_): raise OSError

def save(data): open("in", "wb").write(data)

def positions(name):
    data = open(name, "rb").read()
    at = lambda info: info.header_offset + 30 + sum(struct.unpack_from("<HH", data, info.header_offset + 26))
    return {info.filename: at(info) for info in ZipFile(name).infolist()}
"#;

/// A directory whose `in` a Python `script` has saved.
fn made_by(script: &str) -> Dir {
    let dir = Dir::new();
    dir.write("code", bundle(&["gfx906", "gfx1100"]));
    dir.write("other", bundle(&["gfx906"]));
    python(&dir, script);
    dir
}

#[track_caller]
fn python(dir: &Dir, script: &str) {
    dir.write("script.py", format!("{PYTHON}\n{script}"));
    dir.run("python3 script.py");
}

/// Changes two members of `in` and removes one. Python and unzip must read `out`, and a second shrink must not change it.
#[track_caller]
fn shrink_and_read(dir: &Dir) {
    let options = installed(deleting_all_but("gfx1100"));
    assert_eq!(shrink_and_verify(dir, "in", "out", &options).deleted.len(), 1);
    python(
        dir,
        "assert ZipFile('out').testzip() is None\nassert len(ZipFile('out').read('b.co')) < len(CODE)",
    );
    let unzip = |name: &str| dir.command(&format!("unzip -qt {name}")).output().unwrap().status;
    assert_eq!(unzip("out"), unzip("in"));
    shrink_to_a_copy(dir, "out", &options);
}

#[test]
#[ignore = "needs the peers"]
fn the_bytes_around_the_members_stay() {
    let front = "build([('x', b'FRONT')])";
    let gaps = "before=lambda out, info: out.write(b'<gap %a>' % (info and info.filename))";
    for (prelude, input) in [
        ("", format!("{front} + build({gaps})")),
        ("", format!("build(start={front}, {gaps})")),
        ("", format!("{front} + build({gaps}, sink=Pipe)")),
        ("zipfile.ZIP_FILECOUNT_LIMIT = 0", format!("{front} + build({gaps}, sink=Pipe, zip64=True)")),
        ("zipfile.ZIP64_LIMIT = 10", format!("build(start={front}, {gaps}, zip64=True)")),
    ] {
        let dir = made_by(&format!("{prelude}\nsave({input} + b'TRAILER')"));
        shrink_and_read(&dir);
        let check = r#"
import re
old, new = open("in", "rb").read(), open("out", "rb").read()
assert new.startswith(build([("x", b"FRONT")])[:40]) and new.endswith(b"COMMENTTRAILER")
assert old[:old.index(b"<gap")] == new[:new.index(b"<gap")]
# No descriptor is left over from a member that has changed or gone.
marks = lambda data: re.findall(rb"<gap [^>]*>|PK\x06[\x06\x07]", data)
assert marks(old) == marks(new) and b"<gap 'other.co'><gap 'empty'>" in new
assert new.count(b"PK\7\x08") == max(0, old.count(b"PK\7\x08") - 3)
origin = lambda name, data: ZipFile(name).start_dir - struct.unpack_from("<I", data, data.rindex(b"PK\5\6") + 16)[0]
assert origin("in", old) == origin("out", new)
"#;
        python(&dir, check);
    }
}

#[test]
#[ignore = "needs the peers"]
fn stored_members_keep_their_alignment() {
    let pages = "16384 if name.endswith('.so') else 4";
    for (alignment, least, padding) in [
        ("64", 4, "info.extra = b'FB' + struct.pack('<H', count) + b'Z' * count"),
        (pages, 0, "info.extra = bytes(count)"),
        (
            pages,
            6,
            "info.extra = struct.pack('<3H', 0xd935, count + 2, alignment(info.filename)) + bytes(count)",
        ),
        ("4096", 4, "info.extra = struct.pack('<2H', 0x1234, count) + bytes(count)"),
        ("512", 4, "info.extra = struct.pack('<2H', 0x1234, count) + random.randbytes(count)"),
        ("4096", 0, "out.write(bytes(count))"),
    ] {
        let alignment = format!("alignment = lambda name: {alignment}");
        let dir = made_by(&format!(
            "{alignment}
def pad(out, info):
    if info:
        count = -(out.tell() + 30 + len(info.filename) + {least}) % alignment(info.filename)
        {padding}
save(build(before=pad))"
        ));
        shrink_and_read(&dir);
        let check = "for own in 'in', 'out': assert all(at % alignment(name) == 0 for name, at in positions(own).items())";
        python(&dir, &format!("{alignment}\n{check}"));
    }
}

#[test]
#[ignore = "needs the peers"]
fn members_that_are_aligned_by_chance_get_no_padding() {
    let dir = made_by("save(build(FILES + [(str(index), bytes(index % 7)) for index in range(5000)]))");
    shrink_and_read(&dir);
    python(&dir, "at = positions('out')
assert all(at[info.filename] == info.header_offset + 30 + len(info.filename) for info in ZipFile('out').infolist())");
}

#[test]
fn bytes_that_depend_on_the_members_are_refused() {
    let plain = zip(&[("a.co", &bundle(&["gfx906", "gfx1100"]))]);
    let directory = find(&plain, b"PK\x01\x02").unwrap();
    let signature = b"APK Sig Block 42";
    let signed = [&plain[..directory], signature, &plain[directory..]].concat();
    let signed = patched(&signed, signed.len() - 6, &u32s(&[(directory + signature.len()) as u32]));
    for (input, cause) in [
        (signed, "a signature outside its members"),
        ([&plain[..], &(plain.len() as u64).to_be_bytes()].concat(), "have the zip file's size"),
        ([&plain[..], format!("size={:08}", plain.len()).as_bytes()].concat(), "have the zip file's size"),
        ([&plain[..], sha256(&plain).as_bytes()].concat(), "have the zip file's digest"),
    ] {
        let dir = Dir::with(&input);
        try_verify(&dir, "in").unwrap();
        assert_fails(&dir, cause, || try_shrink(&dir, "in", "out", &keeping("gfx1100")));
    }
}

#[test]
#[ignore = "needs the peers"]
fn names_that_differ_are_two_files() {
    let dir = made_by(
        r#"
def unicode(out, info):
    if info and info.filename == "?.co":
        name = f"{out.tell()}\u00e9.co".encode()
        info.extra = b"up" + struct.pack("<HBI", 5 + len(name), 1, zlib.crc32(b"?.co")) + name
names = ["k<1>.co", "k<2>.co", "k\u00e9\u00e9\u00e9.co", "?.co", "?.co", "d/k.co", "d\\k.co"]
data = build(FILES + [(name, CODE) for name in names], before=unicode)
save(data.replace(b"k<1>", b"k\x82\x82\x82").replace(b"k<2>", b"k\x83\x83\x83"))"#,
    );
    shrink_and_read(&dir);
    python(
        &dir,
        "names = lambda own: [(info.orig_filename, info.extra) for info in ZipFile(own).infolist() if info.filename != 'other.co']
assert names('in') == names('out')
assert all(info.file_size < len(CODE) for info in ZipFile('out').infolist())",
    );
    extract(&dir, "out", "found");
    assert_eq!(dir.run("find found -type f | wc -l").trim(), "9");
    pack(&dir, "out");
    assert_eq!(kernpress_engine::list(dir.path("packed.kpa"), &Default::default()).unwrap().entries.len(), 9);
}

#[test]
fn a_backslash_separates_directories() {
    let (code, other) = (bundle(&["gfx906", "gfx1100"]), bundle(&["gfx906"]));
    let members = [
        (r"app-gfx906-build\", &b""[..]),
        (r"app-gfx906-build\library\TensileLibrary_fallback.dat", b"shared"),
        (r"app-gfx906-build\library\a.co", &code),
        (r"app-gfx906-build\library\b.co", &other),
    ];
    let dir = Dir::with(&zip(&members));
    let mut options = deleting_all_but("gfx1100");
    let deleted = shrink_and_verify(&dir, "in", "out", &options).deleted;
    assert_eq!(
        Vec::from_iter(deleted.iter().map(|file| file.path.to_str().unwrap())),
        ["app-gfx906-build/library/b.co"]
    );
    assert!(find(&dir.read("out"), members[2].0.as_bytes()).is_some());
    extract(&dir, "out", "found");
    assert_eq!(dir.names("found/app-gfx906-build/library"), ["a.co"]);
    options.exclude = vec!["library".parse().unwrap()];
    shrink_to_a_copy(&dir, "in", &options);

    dir.write("in", zip(&[("a.co", &code), (r"META-INF\KEY.RSA", b"")]));
    assert_fails(&dir, "it is signed", || try_shrink(&dir, "in", "new", &keeping("gfx1100")));
    dir.write("in", zip(&[(r"..\a.co", &code)]));
    assert_fails(&dir, "leads out", || {
        kernpress_engine::extract(dir.path("in"), dir.path("found"), &Default::default())
    });
}

#[test]
fn a_fault_is_blamed_on_the_input() {
    let code = bundle(&["gfx906", "gfx1100"]);
    let inner = zip(&[("a.co", &code)]);
    let good = zip(&[("a.co", &code), ("text", b"text")]);
    let record = find(&good, b"PK\x01\x02").unwrap();
    let outer = zip(&[("inner.zip", &inner)]);
    for (input, kind, cause) in [
        (good[..good.len() - 30].to_vec(), ErrorKind::Damaged, "cut short"),
        (good[..good.len() - 10].to_vec(), ErrorKind::Damaged, "cut short"),
        (outer[..outer.len() - 30].to_vec(), ErrorKind::Damaged, "cut short"),
        (
            patched(&good, record + 42, &u32s(&[1 << 30])),
            ErrorKind::Damaged,
            "a.co: damaged: its header is not at",
        ),
        (
            patched(&good, record + 20, &u32s(&[1 << 30])),
            ErrorKind::Damaged,
            "do not end before the central directory",
        ),
        (patched(&good, record + 20, &u32s(&[code.len() as u32 + 1])), ErrorKind::Damaged, "a.co overlaps"),
        (patched(&good, record + 28, &[0xff, 0xff]), ErrorKind::Damaged, "no whole record"),
        (patched(&good, record + 10, &[12]), ErrorKind::Unsupported, "compressed with bzip2"),
        (patched(&good, record + 8, &[1]), ErrorKind::Unsupported, "it is encrypted"),
    ] {
        let dir = Dir::with(&input);
        let error = try_shrink(&dir, "in", "out", &keeping("gfx1100")).unwrap_err();
        assert_has(&error.to_string(), cause);
        assert_eq!(error.kind(), kind, "{error}");
    }
}
