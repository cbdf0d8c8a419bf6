//! IMA signatures, which only root may set. The engine's tests have the other signatures.

use kernpress_fixtures::*;

/// Checks that `input` is left alone, that a flag which asks for a change fails, and writes `out` without the signature.
#[track_caller]
fn is_respected(dir: &Dir, input: &str) {
    let shrink = format!(
        "{ROOT_COMMAND}\nrm -rf out; root kernpress shrink --rocm 6.2 --minimize installed {input} -o out"
    );
    assert_has(&dir.run(&format!("{shrink}; diff -r {input} out")), "it is signed; pass --drop-signature");
    assert_has(&dir.exits(1, &format!("{shrink} --keep gfx942")).1, "it is signed; pass --drop-signature");
    assert_has(&dir.exits(0, &format!("{shrink} --drop-signature")).1, "its signature has been dropped");
    dir.run(&format!("kernpress verify out --against {input}"));
}

#[test]
#[ignore = "needs root, or sudo"]
fn an_ima_signature_on_disk_or_in_a_tar_file() {
    let dir = Dir::with(&sample());
    let run = |script: &str| dir.run(&format!("{ROOT_COMMAND}\n{script}"));
    run("root setfattr -n security.ima -v 0x030204aabb in; setfattr -n user.note -v kept in
         root tar cf in.tar --xattrs --xattrs-include='*' in");
    for (input, list) in
        [("in", "root getfattr -m - out"), ("in.tar", "tar tvvf out --xattrs --xattrs-include='*'")]
    {
        is_respected(&dir, input);
        assert_has(&run(list), "user.note");
        assert_lacks(&run(list), "security.ima");
    }
    // A bare digest signs nothing.
    assert_has(
        &run("root setfattr -n security.ima -v 0x0404aabb in; root kernpress shrink --rocm 6.2 in -o out"),
        "->",
    );
}
