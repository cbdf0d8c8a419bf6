//! Debian's packages, built and installed by dpkg.

use super::calls::*;
use crate::harness::assert_fails;
use kernpress_fixtures::*;

fn debian_tree() -> Dir {
    let dir = Dir::new();
    dir.write("tree/DEBIAN/control", CONTROL);
    dir.run(&format!("{TREE}cd tree; find usr -type f -exec md5sum {{}} + >DEBIAN/md5sums"));
    dir
}

/// Installs `out.deb` under `root`, and checks that dpkg finds each file's sum true.
#[track_caller]
pub fn install(dir: &Dir) {
    dir.run(
        "rm -rf root; mkdir -p root/var/lib/dpkg; dpkg --root=root --log=log --force-not-root -i out.deb",
    );
    assert_eq!(dir.run("dpkg --root=root --verify demo"), "");
}

#[test]
#[ignore = "needs the peers"]
fn dpkg_installs_and_verifies_the_result() {
    let dir = debian_tree();
    let expected = load(&dir, "gfx1100", "tree/usr/lib/liba.so");
    for compression in ["xz", "zstd", "gzip", "none"] {
        dir.run(&format!("dpkg-deb -Z{compression} -b tree in.deb"));
        shrink_and_verify(&dir, "in.deb", "out.deb", &installed(compressing()));
        install(&dir);
        assert_eq!(load(&dir, "gfx1100", "root/usr/lib/liba.so"), expected);
        let saved = 2 * (sample().len().div_ceil(1024) - dir.len("root/usr/lib/liba.so").div_ceil(1024));
        assert_eq!(dir.run("dpkg-deb -f out.deb Installed-Size"), format!("{}\n", 1000 - saved));
        assert!(saved > 300 && dir.run("ar t out.deb") == dir.run("ar t in.deb"));
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_wrong_sum_is_an_error() {
    let dir = debian_tree();
    dir.run("echo >>tree/usr/text; dpkg-deb -b tree bad.deb");
    let cause = "usr/text does not match its entry in md5sums";
    assert_fails(&dir, cause, || try_shrink(&dir, "bad.deb", "bad.deb", &Default::default()));
    assert_fails(&dir, cause, || try_verify(&dir, "bad.deb"));
}
