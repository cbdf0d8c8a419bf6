//! Zip files that are not wheels, judged by unzip.

use super::calls::*;
use crate::harness::assert_fails;
use kernpress_fixtures::*;

#[test]
#[ignore = "needs the peers"]
fn a_zip_file_keeps_its_extra_fields_and_links() {
    let dir = Dir::new();
    dir.run(TREE);
    shrink(&dir, "tree", "expected", &compressing());
    // `-fz` writes ZIP64's fields, and `-fd` puts the sizes after each member.
    for zip in ["zip -qry ../in.zip .", "zip -qry -fz ../in.zip .", "zip -qr -fd ../in.zip ."] {
        dir.run(&format!("rm -rf in.zip site; cd tree; {zip}"));
        shrink_and_verify(&dir, "in.zip", "out.zip", &compressing());
        dir.run("unzip -qt out.zip; python3 -m zipfile -t out.zip; unzip -q out.zip -d site; diff -r site expected");
        let facts = |name: &str| {
            dir.run(&format!("unzip -Zv {name} | grep -E 'modified on|file attributes|ID 0x(5455|7875)'"))
        };
        assert_eq!(facts("out.zip"), facts("in.zip"));
        assert!(dir.len("out.zip") < dir.len("in.zip"));
    }
}

#[test]
fn a_package_with_a_manifest_of_another_kind_is_read_and_not_changed() {
    let library = sample();
    let msix = zip(&[("a.so", &library), ("AppxBlockMap.xml", b"")]);
    let for_arch_linux = tar(&[(".PKGINFO", b""), ("a.so", &library)]);
    for package in [msix, for_arch_linux] {
        let dir = Dir::with(&package);
        assert_has(&warnings(&shrink_to_a_copy(&dir, "in", &compressing())), "before it is built");
        assert!(inspect(&dir, "in").rows.iter().any(|row| row.name == "gfx1100"));
        assert_fails(&dir, "whose manifest cannot be updated", || {
            try_shrink(&dir, "in", "new", &keeping("gfx942"))
        });
    }
}

#[test]
fn a_zip_file_of_what_pip_has_installed_is_no_wheel() {
    let library = sample();
    let listed = record(&[("../../bin/tool", b""), ("p/a.so", &library)]);
    let dir = Dir::with(&zip(&[
        ("p/a.so", &library),
        (RECORD, listed.as_bytes()),
        ("p-1.dist-info/INSTALLER", b"pip"),
    ]));
    shrink_and_verify(&dir, "in", "out", &compressing());
    assert!(dir.len("out") < 50_000);
}
