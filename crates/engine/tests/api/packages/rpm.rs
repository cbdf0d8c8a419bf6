//! RPM packages, built and installed by rpm.

use super::calls::*;
use crate::harness::assert_fails;
use kernpress_fixtures::*;

const LIBRARY: &str = "root/usr/lib/liba.so";

fn with_files<T>(build: impl FnOnce(&[(&str, RpmFile)]) -> T) -> T {
    build(&[
        ("usr/gfx90a/k.co", RpmFile::Regular(&sample_code("gfx90a:xnack+"))),
        ("usr/lib/liba.so", RpmFile::SymbolicLink("liba.so.1")),
        ("usr/lib/liba.so.1", RpmFile::Regular(&sample())),
        ("usr/lib/libb.so", RpmFile::Regular(&sample())),
        ("usr/lib/libz.so", RpmFile::HardLink("usr/lib/liba.so.1")),
        ("usr/text", RpmFile::Regular(b"odd length.")),
        ("var/log", RpmFile::Ghost),
    ])
}

fn built(macros: &[&str]) -> Dir {
    let dir = Dir::new();
    dir.write("in.rpm", with_files(|files| rpmbuild(files, macros)));
    dir
}

#[track_caller]
fn query(dir: &Dir, package: &str, format: &str) -> String {
    dir.run(&format!("{RPM} -qp --nosignature --qf '{format}' {package}"))
}

/// rpm passes a package whose sizes are wrong, or one of whose two payload digests is. So they are checked here.
#[track_caller]
fn check_sizes_and_digests(dir: &Dir, package: &str, root: &str) {
    let bytes = dir.read(package);
    let number = |at: usize| u32::from_be_bytes(*bytes[at..].first_chunk().unwrap()) as usize;
    let header_end = |start: usize| start + 16 + 16 * number(start + 8) + number(start + 12);
    let main_start = header_end(96).next_multiple_of(8);
    dir.run(&format!("rpm2cpio {package} >cpio"));
    // Hard links have the same line.
    let sizes = dir.run(&format!("find {root} -not -type d -printf '%s %i\\n' | sort -u | cut -d' ' -f1"));
    let installed: usize = sizes.lines().map(|size| size.parse::<usize>().unwrap()).sum();
    let (stored, plain) = (sha256(&bytes[header_end(main_start)..]), sha256(&dir.read("cpio")));
    assert_eq!(
        query(dir, package, "%{size} %{sigsize} %{archivesize} %{payloaddigest} %{payloaddigestalt}"),
        format!("{installed} {} {} {stored} {plain}", bytes.len() - main_start, dir.len("cpio"))
    );
}

#[test]
#[ignore = "needs the peers"]
fn rpm_installs_and_verifies_the_result() {
    let others = "%{nevra} %{buildtime} %{payloadcompressor} [%{filenames} %{filemodes} %{filemtimes} %{fileflags}\\n]";
    let expected = load(&Dir::with(&sample()), "gfx1100", "./in");
    // The digests are MD5, SHA-1, SHA-256, SHA-384 and SHA-512.
    for (payload, digest) in
        [("w9.gzdio", 1), ("w9.bzdio", 2), ("w2T2.xzdio", 8), ("w.ufdio", 9), ("w19.zstdio", 10)]
    {
        let dir = built(&[
            &format!("_binary_payload {payload}"),
            &format!("_binary_filedigest_algorithm {digest}"),
        ]);
        let report = shrink_and_verify(&dir, "in.rpm", "out.rpm", &installed(compressing()));
        assert_lacks(&warnings(&report), "signature");
        rpm_install(&dir, "out.rpm", "root");
        check_sizes_and_digests(&dir, "out.rpm", "root");
        assert!(dir.len(LIBRARY) < sample().len() / 4, "{payload}");
        assert_eq!(load(&dir, "gfx1100", LIBRARY), expected);
        assert_eq!(dir.run("stat -c %h root/usr/lib/libz.so"), "2\n");
        assert_eq!(query(&dir, "out.rpm", others), query(&dir, "in.rpm", others));

        expand(&dir, "out.rpm", "plain.rpm");
        rpm_install(&dir, "plain.rpm", "root");
        check_sizes_and_digests(&dir, "plain.rpm", "root");
        assert!(dir.len(LIBRARY) > sample().len() / 2, "{payload}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn every_form_of_cpio_header_is_kept() {
    for form in Cpio::ALL {
        let dir = Dir::new();
        dir.write("in.rpm", with_files(|files| RpmParts::new(files, form)).build());
        rpm_install(&dir, "in.rpm", "root");
        shrink_and_verify(&dir, "in.rpm", "out.rpm", &deleting_all_but("gfx1100"));
        rpm_install(&dir, "out.rpm", "root");
        assert_eq!(dir.names("root/usr"), ["lib", "text"]);
        assert!(dir.len(LIBRARY) < sample().len() / 2, "{form:?}");
        if form == Cpio::Summed {
            let sum: u32 = dir.read(LIBRARY).iter().map(|&byte| u32::from(byte)).sum();
            assert!(find(&dir.read("out.rpm"), format!("{sum:08x}./usr/lib/libz.so").as_bytes()).is_some());
        }
    }
}

#[test]
#[ignore = "needs the peers"]
fn deleted_files_leave_every_list() {
    let dir = rocm_tree();
    dir.write("tree/lib/libz.so", sample());
    dir.run("chmod +x tree/lib/libz.so");
    rpmbuild_tree(&dir, &["lib/ghost"], &[]);
    shrink_and_verify(&dir, "in.rpm", "out.rpm", &deleting_all_but("gfx1100"));
    rpm_install(&dir, "out.rpm", "root");
    check_sizes_and_digests(&dir, "out.rpm", "root");
    dir.run("diff -r --no-dereference -x libz.so expected/lib root/lib");

    let format = "[%{filenames} %{filemodes} %{fileflags} %{filecolors} %{fileclass} <%{fileprovide}> %{filelangs}\\n]";
    let [old, new] = ["in.rpm", "out.rpm"].map(|package| query(&dir, package, format));
    assert_has(&new, "/lib/ghost");
    assert_has(&new, "()(64bit)>");
    // One directory goes with the files, and one within it.
    assert_eq!(new.lines().count(), old.lines().count() - UNUSED_BY_GFX1100.len() - 2);
    new.lines().for_each(|line| assert_has(&old, line));
}

#[test]
#[ignore = "needs the peers"]
fn a_package_may_have_no_files_or_lose_them_all() {
    let dir = Dir::new();
    dir.write("none.rpm", rpmbuild(&[], &[]));
    shrink_to_a_copy(&dir, "none.rpm", &compressing());
    dir.write("tree/other.rpm", rpmbuild(&[("k.co", RpmFile::Regular(&sample_code("gfx1030")))], &[]));
    dir.write("tree/lib.so", sample());
    shrink_and_verify(&dir, "tree", "out", &deleting_all_but("gfx1100"));
    rpm_install(&dir, "out/other.rpm", "root");
    assert!(dir.names("root").is_empty());
}

#[test]
#[ignore = "needs the peers"]
fn each_command_opens_one_within_a_directory_or_a_package() {
    let dir = built(&[]);
    let len = dir.len("in.rpm") as u64;
    assert_eq!(inspect(&dir, "in.rpm").rows.iter().map(|row| row.stored).sum::<u64>(), len);
    dir.run("mkdir tree unpacked; cp in.rpm tree; tar czf in.tgz in.rpm");
    for (input, output) in [("tree", "out"), ("in.tgz", "out.tgz")] {
        assert_eq!(try_verify(&dir, input).unwrap().code_objects, 25);
        shrink_and_verify(&dir, input, output, &keeping("gfx1100"));
    }
    dir.run("tar xf out.tgz -C unpacked; cmp out/in.rpm unpacked/in.rpm");
    rpm_install(&dir, "out/in.rpm", "root");
    assert!(dir.len(LIBRARY) < sample().len() / 2);
    extract(&dir, "in.rpm", "code");
    assert_eq!(dir.names("code/usr/lib/libb.so").len(), 12);
}

#[test]
#[ignore = "needs the peers"]
fn a_source_package_installs_its_sources() {
    let dir = Dir::new();
    dir.write("SOURCES/blob.so", sample());
    dir.write(
        "demo.spec",
        format!("{RPM_SPEC}Source0: blob.so\nSource1: big\nNoSource: 1\n%description\ndemo\n"),
    );
    dir.run(r#"touch SOURCES/big; rpmbuild --quiet --dbpath "$PWD/db" -D "_topdir $PWD" -bs demo.spec; mv SRPMS/* in.rpm"#);
    shrink_and_verify(&dir, "in.rpm", "out.rpm", &installed(compressing()));
    dir.run(&format!(
        r#"{RPM} -K out.rpm; {RPM} -D "_topdir $PWD/top" -i out.rpm; cmp demo.spec top/SPECS/demo.spec"#
    ));
    verify_against(&dir, "top/SOURCES/blob.so", "SOURCES/blob.so");
    assert!(dir.len("top/SOURCES/blob.so") < sample().len() / 4);
}

/// Makes a key, which rpm then trusts, and defines `sign`. The agent that gpg starts ends with the script.
const SIGNING: &str = r#"export GNUPGHOME=$PWD/gpg; trap 'gpgconf --kill all' EXIT
    if mkdir -m 700 gpg 2>/dev/null; then
      gpg -q --batch --passphrase '' --quick-generate-key demo rsa2048; gpg --armor --export >key
      rpm --dbpath "$PWD/db" --import key
    fi
    sign() { rpmsign -D '_gpg_name demo' -D "__gpg $(command -v gpg)" --addsign "$@" >/dev/null; }
"#;

#[test]
#[ignore = "needs the peers"]
fn a_signature_is_dropped_only_on_request() {
    let dir = built(&[]);
    dir.run(&format!("{SIGNING}sign --rpmv3 in.rpm"));
    assert_eq!(dir.run(&format!("{RPM} -K in.rpm")), "in.rpm: digests signatures OK\n");
    assert_has(why_unchanged(&shrink_to_a_copy(&dir, "in.rpm", &installed(compressing()))), "it is signed");
    assert_fails(&dir, "it is signed", || try_shrink(&dir, "in.rpm", "out.rpm", &keeping("gfx1100")));

    let report = shrink_and_verify(&dir, "in.rpm", "out.rpm", &dropping_signature(keeping("gfx1100")));
    assert_has(&warnings(&report), "its signature has been dropped");
    assert_eq!(dir.run(&format!("{RPM} -K out.rpm")), "out.rpm: digests OK\n");
    dir.run(&format!("{SIGNING}sign out.rpm"));
    assert_eq!(dir.run(&format!("{RPM} -K out.rpm")), "out.rpm: digests signatures OK\n");
    rpm_install(&dir, "out.rpm", "root");
}

#[test]
#[ignore = "needs the peers"]
fn only_a_changed_file_loses_its_signature() {
    // IMA's are in the signature header, or else in the main one. The last are fs-verity's.
    for (tag, name) in [(274, "filesignatures"), (5090, "filesignatures"), (276, "veritysignatures")] {
        let mut parts = with_files(|files| RpmParts::new(files, Cpio::NewAscii));
        let signatures = ["0301", "", "0302", "0303", "0302", "0304", ""].map(String::from);
        let header = if tag == 5090 { &mut parts.main } else { &mut parts.signature };
        header.insert(tag, RpmValue::Strings(signatures.into()));
        let dir = Dir::with(&parts.build());
        let report = shrink_to_a_copy(&dir, "in", &compressing());
        assert_has(why_unchanged(report.files.last().unwrap()), "it is signed");
        assert_fails(&dir, "it is signed", || try_shrink(&dir, "in", "out.rpm", &keeping("gfx1100")));

        let report =
            shrink_and_verify(&dir, "in", "out.rpm", &dropping_signature(deleting_all_but("gfx1100")));
        assert_has(&warnings(&report), "its signature has been dropped");
        assert_eq!(query(&dir, "out.rpm", &format!("[%{{{name}}},]")), ",,,,0304,,");
        rpm_install(&dir, "out.rpm", "root");
    }
}
