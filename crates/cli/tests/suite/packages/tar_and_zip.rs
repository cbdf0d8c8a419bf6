//! Tar and zip files, judged by tar and unzip.

use crate::device::properties::{edits, seeded, survives};
use kernpress_fixtures::*;
use proptest::prelude::*;

/// A listing without the column that has the sizes.
fn without_column(listing: &str, column: usize) -> Vec<Vec<&str>> {
    let words = |line| {
        str::split_whitespace(line)
            .enumerate()
            .filter(|&(at, _)| at != column)
            .map(|(_, word)| word)
            .collect()
    };
    listing.lines().map(words).collect()
}

#[test]
#[ignore = "needs the peers"]
fn a_tar_file_keeps_all_but_the_code() {
    let dir = Dir::new();
    dir.run(&format!("{TREE}kernpress shrink --rocm 6.2 tree -o expected"));
    for (format, compress) in [
        ("--format=pax --xattrs", "cat"),
        ("--format=gnu", "gzip -1"),
        ("--format=ustar", "xz -0 --check=crc32"),
        ("--format=pax", "zstd -1"),
        ("--format=oldgnu", "bzip2 -3"),
    ] {
        dir.run(&format!(
            "rm -rf site; mkdir site; tar c {format} --owner=me:1234 --sort=name -C tree . | {compress} >in
             kernpress shrink --rocm 6.2 in -o out --minimize installed -j1; kernpress shrink --rocm 6.2 in -o other --minimize installed -j3; cmp out other
             kernpress verify out --against in; kernpress verify out --against tree; tar xf out --xattrs -C site; diff -r site expected
             kernpress extract out -o code; kernpress pack out -o x.kpa --level 1; kernpress expand out -o back; kernpress verify back --against in"
        ));
        let [before, after] =
            ["in", "out"].map(|name| dir.run(&format!("tar tvvf {name} --xattrs --full-time")));
        assert_eq!(without_column(&after, 2), without_column(&before, 2), "{compress}");
        assert_eq!(dir.read("out")[..4], dir.read("in")[..4]);
        assert_eq!(dir.json("kernpress inspect out")["files"].as_array().unwrap().len(), 2);
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_size_in_an_extended_header_is_mended() {
    let dir = Dir::with(&sample());
    dir.run(
        r#"python3 -c 'import tarfile
with tarfile.open("in.tar", "w") as tar:
    info = tar.gettarinfo("in"); info.pax_headers = {"size": str(info.size)}; tar.addfile(info, open("in", "rb"))'
           kernpress shrink --rocm 6.2 in.tar -o out.tar; kernpress shrink --rocm 6.2 in -o out; tar xOf out.tar | cmp - out"#,
    );
}

#[test]
#[ignore = "needs the peers"]
fn a_zip_file_keeps_its_extra_fields_and_links() {
    let dir = Dir::new();
    dir.run(&format!("{TREE}kernpress shrink --rocm 6.2 tree -o expected"));
    // `-fz` writes ZIP64's fields, and `-fd` puts the sizes after each member.
    for zip in ["zip -qry ../in.zip .", "zip -qry -fz ../in.zip .", "zip -qr -fd ../in.zip ."] {
        dir.run(&format!(
            "rm -rf in.zip site; (cd tree; {zip}); kernpress shrink --rocm 6.2 in.zip -o out.zip; kernpress verify out.zip --against in.zip
             unzip -qt out.zip; python3 -m zipfile -t out.zip; unzip -q out.zip -d site; diff -r site expected"
        ));
        let facts = |name: &str| {
            dir.run(&format!("unzip -Zv {name} | grep -E 'modified on|file attributes|ID 0x(5455|7875)'"))
        };
        assert_eq!(facts("out.zip"), facts("in.zip"));
        assert!(dir.len("out.zip") < dir.len("in.zip"));
    }
}

#[test]
fn a_signed_zip_file_is_left_unless_its_signature_may_go() {
    for signature in
        [".signature.p7s", "META-INF/A.RSA", "p-1.dist-info/RECORD.jws", "p-1.dist-info/RECORD.p7s"]
    {
        let dir = Dir::with(&zip(&[("runtimes/a.so", &sample()), (signature, b"signed")]));
        assert_has(&dir.run("kernpress shrink --rocm 6.2 in -o out; cmp in out"), "pass --drop-signature");
        dir.fails("kernpress shrink in -o new --keep gfx942", "pass --drop-signature");
        assert_has(
            &dir.exits(0, "kernpress shrink --rocm 6.2 in -o out --drop-signature").1,
            "signature has been dropped",
        );
        assert!(dir.len("out") < dir.len("in") && find(&dir.read("out"), signature.as_bytes()).is_none());
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_stream_that_would_grow_is_left() {
    let bits = Vec::from_iter(noise(1, 60_000).iter().map(|byte| byte & 1));
    let dir = Dir::new();
    dir.write("a.fatbin", fatbin(&[entry_of(CUBIN, 80, 0, &bits, 0)]));
    dir.run("tar cJf in a.fatbin");
    let report = dir.json("kernpress shrink --cuda 12.0 in -o out");
    assert_has(report["unchanged"].as_str().unwrap(), "the download would not get smaller");
    assert_eq!(report["files"][0]["bytes_after"], dir.len("a.fatbin"));
    assert_eq!(dir.read("out"), dir.read("in"));
    let (printed, warnings) = dir.exits(0, "kernpress shrink --cuda 12.0 in -o out --minimize installed");
    assert_has(&printed, "installed: 60.1 kB ->");
    assert_has(&warnings, "the package grew");
}

#[test]
#[ignore = "needs the peers"]
fn packages_within_packages_are_opened_to_a_depth() {
    let dir = Dir::new();
    dir.write("0.whl", wheel(&[("p/a.so", &sample())]));
    dir.run(
        "tar czf 1.tgz 0.whl; zip -q 2.zip 1.tgz; tar cf 3.tar 2.zip; tar cf 4.tar 3.tar; tar cf 5.tar 4.tar",
    );
    let printed =
        dir.run("kernpress shrink --rocm 6.2 4.tar -o out --verbose; kernpress verify out --against 4.tar");
    assert_has(&printed, "\n          p/a.so: 244.0 kB ->");
    dir.run("mkdir site; cd site; tar xf ../out; tar xf 3.tar; unzip -q 2.zip; tar xf 1.tgz; kernpress verify 0.whl --against ../0.whl");
    assert!(dir.len("site/0.whl") < 100_000);
    let report = dir.json("kernpress inspect 4.tar");
    assert!(report["files"][0]["bytes"].as_u64().unwrap() < dir.len("2.zip") as u64);
    assert_has(
        &dir.exits(0, "kernpress shrink --rocm 6.2 5.tar -o out; cmp 5.tar out").1,
        "0.whl: not opened, as it is a package within too many",
    );
}

#[test]
#[ignore = "needs the peers"]
fn damage_is_an_error_and_no_name_leads_out() {
    let dir = Dir::new();
    dir.write("a.so", sample());
    dir.write("noise", noise(1, 50_000));
    for compress in ["cat", "gzip", "xz", "zstd", "bzip2"] {
        dir.run(&format!("tar c a.so noise | {compress} >in"));
        let good = dir.read("in");
        let flipped = patched(&good, if compress == "cat" { 30 } else { good.len() - 3000 }, b"oops");
        for bad in [&good[..good.len() - 20_000], &flipped] {
            dir.write("bad.tar", bad);
            for command in ["shrink --in-place", "verify", "inspect"] {
                dir.fails(&format!("kernpress {command} bad.tar"), "damaged");
            }
            assert_eq!(dir.read("bad.tar"), bad);
        }
    }
    dir.run("tar cf in a.so; tar rf in a.so; tar cPf up.tar --transform 's,^,../,' a.so; mkdir code");
    dir.fails("kernpress shrink --rocm 6.2 in -o out", "more than one member named a.so");
    dir.fails("kernpress extract up.tar -o code", "leads out of the output folder");
}

#[test]
fn a_package_with_a_manifest_of_another_kind_is_read_and_not_changed() {
    let dir = Dir::with(&zip(&[("a.so", &sample()), ("AppxBlockMap.xml", b"")]));
    dir.write("a.so", sample());
    dir.run("touch .PKGINFO; tar cf in.tar .PKGINFO a.so");
    for name in ["in", "in.tar"] {
        assert_has(
            &dir.exits(0, &format!("kernpress shrink --rocm 6.2 {name} -o out; cmp {name} out")).1,
            "before it is built",
        );
        assert_has(&dir.run(&format!("kernpress inspect {name}")), "gfx1100");
        dir.fails(
            &format!("kernpress shrink {name} -o new --keep gfx942"),
            "whose manifest cannot be updated",
        );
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
    dir.run("kernpress shrink --rocm 6.2 in -o out; kernpress verify out --against in");
    assert!(dir.len("out") < 50_000);
}

#[test]
#[ignore = "needs the peers"]
fn streams_may_follow_each_other_and_zeros_the_last() {
    let dir = Dir::with(&sample());
    for compress in ["gzip", "bzip2", "xz"] {
        dir.run(&format!(
            "tar cf in.tar in; {{ head -c 9000 in.tar | {compress}; tail -c +9001 in.tar | {compress}; head -c 700 /dev/zero; }} >padded
             kernpress shrink --rocm 6.2 padded -o out --minimize installed; tar xOf out >library; kernpress verify library --against in"
        ));
        assert!(dir.len("library") < 50_000);
    }
}

#[test]
fn an_inner_wheel_must_match_its_record_only_if_it_has_device_code() {
    let stale = |content: &[u8]| zip(&[("p/a", content), (RECORD, record(&[("p/a", b"other")]).as_bytes())]);
    let dir = Dir::with(&zip(&[("pip.whl", &stale(b"patched")), ("a.so", &sample())]));
    dir.run("kernpress shrink --rocm 6.2 in -o out; kernpress verify out --against in");
    let dir = Dir::with(&zip(&[("gpu.whl", &stale(&sample()))]));
    for command in ["shrink -o out", "verify"] {
        dir.fails(&format!("kernpress {command} in"), "gpu.whl: p/a: damaged");
    }
}

#[test]
fn a_size_past_the_limit_is_refused_at_once() {
    let dir = Dir::with(b"x");
    dir.run("tar cf in.tar --format=gnu in");
    let mut header = patched(&dir.read("in.tar"), 124, &[0x80, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0]);
    header[148..156].fill(b' ');
    let sum: u32 = header[..512].iter().map(|&byte| u32::from(byte)).sum();
    dir.write("in.tar", patched(&header, 148, format!("{sum:06o}\0").as_bytes()));
    dir.fails("kernpress inspect in.tar", "unpacks to more than 512 GiB");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn mutated_packages(edits in edits(), is_zip: bool) {
        static TAR: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| {
            let dir = Dir::with(&bundle(&["gfx906"]));
            dir.run("ln in twin; tar cf in.tar --format=pax --pax-option=exthdr.name=x,delete=atime,delete=ctime --mtime=@1.5 in twin");
            dir.read("in.tar")
        });
        let mut bytes = if is_zip { zip(&[("a", &bundle(&["gfx906"])), ("b", b"text")]) } else { TAR.clone() };
        let headers = if is_zip { bytes.len() - 160..bytes.len() } else { 0..1400 };
        for (at, value) in edits {
            bytes[headers.start + at.index(headers.len())] = value;
        }
        // With a wrong checksum, a tar header is read no further.
        for header in bytes.chunks_mut(512).take(3).step_by(2).filter(|_| !is_zip) {
            header[148..156].fill(b' ');
            let sum: u32 = header.iter().map(|&byte| u32::from(byte)).sum();
            header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
        }
        survives(&bytes);
    }
}
