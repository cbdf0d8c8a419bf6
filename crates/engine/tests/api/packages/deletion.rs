//! Deleting the files that only other GPUs use, in each kind of package.

use super::calls::*;
use super::{conda, debian};
use crate::harness::assert_fails;
use kernpress_engine::{Gpu, ShrinkOptions, ShrinkReport};
use kernpress_fixtures::*;

fn deleting(gpus: &str) -> ShrinkOptions {
    let mut options = ShrinkOptions::default();
    options.drop = Gpu::parse_list(gpus).unwrap();
    options.delete_files = true;
    options
}

fn deleted(report: &ShrinkReport) -> Vec<&str> {
    report.deleted.iter().map(|file| file.path.to_str().unwrap()).collect()
}

#[track_caller]
fn check(dir: &Dir, directory: &str) {
    dir.run(&format!("diff -r --no-dereference expected/lib {directory}/lib"));
}

#[test]
fn what_a_library_opens_on_another_gpu_stays() {
    let dir = Dir::new();
    dir.write("tree/all.co", bundle(&["gfx908", "gfx1031", "gfx1100", "gfx1250", "gfx1250-strict"]));
    dir.write("tree/k_gfx1030.co", bundle(&["gfx1030"]));
    let [model, debian, kernel, strict, plain, nested] = [
        "gfx908_ConvAsm1x1U_encoder.ktn.model",
        "TensileLibrary_lazy_gfx1030.dat",
        "k_gfx1030.co",
        "TensileLibrary_lazy_gfx1250-strict.dat",
        "TensileLibrary_lazy_gfx1250.dat",
        "gfx1100/t_gfx942.dat",
    ];
    let never_deleted = ["gfx908.tn.model", "gfx908_metadata.tn.model", "gfx942/0700_wavefront.yaml"];
    for name in [model, debian, strict, plain, nested].iter().chain(&never_deleted) {
        dir.write(&format!("tree/{name}"), name);
    }
    for (mut options, gone) in [
        (deleting_all_but("gfx1100"), &[debian, strict, plain, model, kernel][..]),
        (deleting_all_but("gfx1031"), &[strict, plain, nested, model]),
        (deleting_all_but("gfx1250-strict"), &[debian, nested, model, kernel]),
        (deleting_all_but("gfx1250"), &[debian, nested, model, kernel]),
        (deleting("gfx908,gfx1030"), &[model]),
        (deleting("gfx1030,gfx1031"), &[debian, kernel]),
    ] {
        options.dry_run = true;
        assert_eq!(deleted(&shrink(&dir, "tree", "tree", &options)), gone, "{options:?}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn whatever_a_kept_gpu_reaches_through_links_stays() {
    let dir = Dir::new();
    dir.write("tree/k.co", sample_code("gfx1100"));
    for name in ["gfx90a/t.dat", "a_gfx942.dat", "b_gfx942.dat", "c_gfx942.dat", "gone_gfx942.dat"] {
        dir.write(&format!("tree/{name}"), name);
    }
    dir.run(
        "mkdir top tree/shared; cd tree; ln -s shared gfx1100; ln -s ../gfx90a/t.dat shared/t.dat
         ln -s ../tree/a_gfx942.dat a_gfx1100.dat; ln -s /opt/prefix/b_gfx942.dat b_gfx1100.dat
         ln -s gone_gfx942.dat link; ln -P link second; cd ..; ln -s c_gfx942.dat top/c_gfx1100.dat
         umoci init --layout in; umoci new --image in:a; tar cf in.tar -C tree .
         umoci insert --rootless --image in:a tree /app; umoci insert --rootless --image in:a top /app",
    );
    let report = shrink(&dir, "in", "out.oci", &deleting_all_but("gfx1100"));
    assert_eq!(deleted(&report)[0], "layer-1/app/gone_gfx942.dat");
    assert_lacks(&deleted(&report).concat(), "c_gfx942");
    let report = shrink(&dir, "in.tar", "out.tar", &deleting_all_but("gfx1100"));
    assert_eq!(deleted(&report), ["c_gfx942.dat", "gone_gfx942.dat", "link", "second"]);
    dir.run("mkdir out; tar xf out.tar -C out; cat out/gfx1100/t.dat");
}

#[test]
#[ignore = "needs the peers"]
fn tar_and_zip_files_and_images_unpack_to_the_same() {
    let dir = rocm_tree();
    let options = deleting_all_but("gfx1100");
    for (name, pack, unpack) in [
        ("tar", "tar cJf in.tar -C tree lib", "tar xf out.tar -C out"),
        ("zip", "cd tree; zip -qry ../in.zip lib", "unzip -q out.zip -d out"),
        (
            "oci",
            "umoci init --layout in.oci; umoci new --image in.oci:a; umoci insert --rootless --image in.oci:a tree/lib /lib",
            "umoci unpack --rootless --image out.oci:a bundle; mv bundle/rootfs/lib out",
        ),
    ] {
        dir.run(pack);
        shrink_and_verify(&dir, &format!("in.{name}"), &format!("out.{name}"), &options);
        dir.run(&format!("rm -rf out; mkdir out; {unpack}"));
        check(&dir, "out");
    }
    // What a removed entry's headers say of all entries stays.
    dir.run("tar cf in.pax --format=pax --pax-option=comment=all -C tree 'lib/k 1.co' lib/k2.co");
    shrink(&dir, "in.pax", "out.pax", &options);
    assert_eq!(dir.run("tar tf out.pax"), "lib/k2.co\n");
    assert!(find(&dir.read("out.pax"), b"comment=all").is_some());
}

#[test]
#[ignore = "needs the peers"]
fn dpkg_finds_its_lists_true() {
    let dir = rocm_tree();
    dir.write("tree/DEBIAN/control", CONTROL);
    dir.write("tree/DEBIAN/conffiles", "/lib/TensileLibrary_lazy_gfx90a.dat\n/lib/gfx90a_tuning.py\n");
    dir.run("cd tree; find lib -type f -exec md5sum {} + >DEBIAN/md5sums; cd ..; dpkg-deb -b tree in.deb");
    shrink(&dir, "in.deb", "out.deb", &deleting_all_but("gfx1100"));
    debian::install(&dir);
    check(&dir, "root");
    assert_eq!(dir.run("dpkg-deb -I out.deb conffiles"), "/lib/gfx90a_tuning.py\n");
    assert_lacks(&dir.run("cat root/var/lib/dpkg/info/demo.md5sums"), "k 1.co");
}

#[test]
#[ignore = "needs the peers"]
fn micromamba_finds_its_lists_true() {
    let dir = rocm_tree();
    let mut options = deleting_all_but("gfx1100");
    options.wrap_code_objects = true;
    for name in pack_for_conda(&dir, None) {
        shrink(&dir, name, name, &options);
        conda::install(&dir, name);
        for list in ["info/files", "info/paths.json"] {
            let list = String::from_utf8(conda::cached(&dir, list)).unwrap();
            assert_eq!(list.matches("lib/k2.co").count(), 1);
            UNUSED_BY_GFX1100.iter().for_each(|name| assert_lacks(&list, name));
        }
        expand(&dir, "env/lib", "env/lib");
        check(&dir, "env");
    }
}

#[test]
fn a_wheel_keeps_a_true_record_and_a_signed_package_its_files() {
    let dir = Dir::new();
    let options = deleting_all_but("gfx1100");
    let (gone, kept) = (sample_code("gfx942"), sample_code("gfx1100"));
    let files: [(&str, &[u8]); 3] = [("p/a.co", &gone), ("p/b.co", &kept), ("p/t_gfx942.dat", b"table")];
    dir.write("outer/in.whl", wheel(&files));
    dir.write("expected.whl", wheel(&files[1..2]));
    let report = shrink(&dir, "outer", "out", &options);
    assert_eq!(deleted(&report), ["in.whl/p/a.co", "in.whl/p/t_gfx942.dat"]);
    let wheel = &report.files[0];
    let saved = wheel.installed_bytes_before.unwrap() - wheel.installed_bytes_after.unwrap();
    assert_eq!(saved, (gone.len() + 5 + record(&[files[0], files[2]]).len()) as u64);
    dir.run("python3 -m zipfile -e out/in.whl ours; python3 -m zipfile -e expected.whl theirs; diff -r ours theirs");

    dir.write("in.nupkg", zip(&[files[0], files[1], files[2], (".signature.p7s", b"signed")]));
    assert_fails(&dir, "pass --drop-signature", || try_shrink(&dir, "in.nupkg", "out.nupkg", &options));
}
