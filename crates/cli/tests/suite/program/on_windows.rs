//! The programs that are built for Windows write what those for Linux do. `scripts/test-other-systems` builds them.

use kernpress_fixtures::*;

/// Runs `script` with each build, in a copy of `dir`'s files, and compares all that they leave.
#[track_caller]
fn same_on_both(dir: &Dir, script: &str) {
    let windows = r#"kernpress() { "$ROOT/tests/windows/wine" "$WINDOWS_PROGRAMS/kernpress.exe" "$@"; }
        kernpress-bundler() { "$ROOT/tests/windows/wine" "$WINDOWS_PROGRAMS/kernpress-bundler.exe" "$@"; }"#;
    dir.run(&format!(
        "files=$(ls); mkdir linux windows; cp -r $files linux; cp -r $files windows
         (cd linux; {script}); {windows}
         (cd windows; {script}); diff -r linux windows"
    ));
}

#[test]
#[ignore = "needs the Windows build"]
fn the_sample() {
    let dir = Dir::with(&sample());
    same_on_both(
        &dir,
        "kernpress shrink --rocm 6.2 in -o 'small é.so'; kernpress verify 'small é.so' --against in; kernpress inspect 'small é.so' >report
         cp in own; kernpress shrink --rocm 6.2 --in-place own --keep gfx1100; kernpress expand --in-place own; kernpress extract in -o code",
    );
    assert!(dir.len("windows/small é.so") < 50_000);
}

#[test]
#[ignore = "needs the Windows build"]
fn packages_and_folders() {
    let dir = Dir::new();
    dir.write("tree/p/a.whl", wheel(&[("p/lib/a.so", &sample()), ("p/lib/b.so", &sample())]));
    dir.run("tar cJf tree/b.tar.xz tree/p; cp tree/p/a.whl .");
    same_on_both(
        &dir,
        "kernpress shrink --rocm 6.2 --in-place a.whl --exclude 'lib/b*'; kernpress verify a.whl --against tree/p/a.whl
         kernpress shrink --rocm 6.2 tree -o copy --minimize installed; kernpress shrink --rocm 6.2 --in-place tree; kernpress extract a.whl -o code",
    );
    assert!(dir.len("windows/a.whl") < dir.len("a.whl") - 150_000);
}

#[test]
#[ignore = "needs the Windows build"]
fn archives_and_bundles() {
    let dir = Dir::with(&code("gfx906"));
    dir.write("kernels/deep/a.cl", "#include \"../b.h\"\nkernel void a() {}\n");
    dir.write("kernels/b.h", "int b; // text\n");
    dir.write("flags", format!("-type=o -targets={HOST},{} -input=in -input=in -compress", id("gfx906")));
    same_on_both(
        &dir,
        "kernpress pack kernels -o k.kpa --inline-includes --strip-comments; kernpress extract k.kpa -o back
         kernpress-bundler @flags -output=bundle",
    );
    assert!(dir.len("windows/back/deep/a.cl") > 20 && dir.read("windows/bundle").starts_with(b"CCOB"));
}

#[test]
#[ignore = "needs the Windows build"]
fn a_name_that_windows_takes_for_a_device_or_a_stream_is_refused() {
    for name in ["NUL.so", "a.so:stream", "..\\a.so"] {
        let dir = Dir::with(&zip(&[(name, &sample())]));
        let script = r#""$ROOT/tests/windows/wine" "$WINDOWS_PROGRAMS/kernpress.exe" extract in -o code"#;
        assert_has(&dir.exits(1, script).1, "leads out of the output directory");
    }
}
