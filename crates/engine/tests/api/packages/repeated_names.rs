//! A tar file that has a name twice, as GNU tar writes it, and what `verify` accepts of a result.

use super::calls::*;
use crate::harness::assert_fails;
use kernpress_engine::VerifyOptions;
use kernpress_fixtures::*;

#[test]
fn a_file_that_is_given_twice_or_appended_is_shrunk() {
    let dir = Dir::new();
    dir.write("p/a.so", sample());
    dir.write("p/b.hipfb", bundle(&["gfx942"]));
    dir.write("older/p/a.so", bundle(&["gfx1100", "gfx942"]));
    shrink(&dir, "p", "expected/p", &deleting_all_but("gfx1100"));
    for make in ["find p | tar c -T -", "tar cf x -C older p; tar rf x p; cat x"] {
        for compress in ["cat", "gzip"] {
            dir.run(&format!("({make}) | {compress} >in; rm -rf new code; mkdir new"));
            shrink_and_verify(&dir, "in", "out", &deleting_all_but("gfx1100"));
            dir.run("tar xf out -C new; diff -r expected new");
            verify_against(&dir, "new", "out");
            verify_against(&dir, "out", "new");
            extract(&dir, "in", "code");
        }
    }
    assert_eq!(dir.names("code/p"), ["a.so", "a.so~2", "b.hipfb"]);
}

#[test]
fn the_last_file_of_a_name_is_the_one_that_counts() {
    let (dir, kept, other) = (Dir::new(), bundle(&["gfx1100"]), bundle(&["gfx942"]));
    let write =
        |name: &str, files: &[(&str, &[u8])]| dir.write(name, Compression::Gzip.compress(&tar(files)));
    write("in", &[("a", &kept), ("a", &other), ("b", &other), ("b", &kept)]);
    let report = shrink_and_verify(&dir, "in", "out", &deleting_all_but("gfx1100"));
    assert_eq!((report.deleted.len(), dir.run("tar tf out")), (1, "a\na\nb\n".into()));

    write("swapped", &[("a", &other), ("a", &kept), ("b", &other), ("b", &kept)]);
    let mut options = VerifyOptions::default();
    options.against = Some(dir.path("in"));
    assert_fails(&dir, "a: ", || kernpress_engine::verify(dir.path("swapped"), &options));
}

#[test]
fn an_emptied_package_verifies() {
    let (dir, other) = (Dir::new(), bundle(&["gfx942"]));
    let files = [("b.hipfb", &other[..])];
    dir.write("in/a.hipfb", bundle(&["gfx1100"]));
    dir.write("in/a.tar", tar(&files));
    dir.write("in/a.tar.gz", Compression::Gzip.compress(&tar(&files)));
    dir.write("in/a.zip", zip(&files));
    dir.write("in/a.deb", deb(&files, Compression::None));
    dir.write("in/a.conda", conda(&files));
    dir.write("in/image.tar", OciLayout::new(&[&tar(&files)], Compression::None).tarball());
    assert_eq!(shrink_and_verify(&dir, "in", "out", &deleting_all_but("gfx1100")).deleted.len(), 6);
    assert!(try_verify(&dir, "out").unwrap().skipped.is_empty());
}

#[test]
fn a_library_that_cannot_be_read_is_named_before_the_gpu_that_it_may_have() {
    let (dir, library, other) = (Dir::new(), sample(), bundle(&["gfx906"]));
    let files = [("a.so", &library[..5000]), ("b.hipfb", &other)];
    files.iter().for_each(|(name, content)| dir.write(&format!("tree/{name}"), content));
    dir.write("in", tar(&files));
    for input in ["tree", "in"] {
        let error = try_shrink(&dir, input, "out", &deleting_all_but("gfx1100")).unwrap_err();
        assert_has(&error.to_string(), "a.so: damaged");
    }
}
