//! What reaches the terminal: no control characters from input, and the true cause of an error.

use kernpress_fixtures::*;

const HOSTILE: &str = "\x1b]0;T\x07\u{9b}2J\u{202e}";

#[test]
fn names_from_input_are_escaped() {
    let dir = Dir::new();
    let library = bundle(&["gfx906"]);
    let name = |suffix: &str| format!("p/{HOSTILE}{suffix}");
    dir.write("a.whl", wheel(&[(&name(".so"), &library), (&name(".dll"), b"MZ")]));
    dir.write(&format!("d/{HOSTILE}.so"), &sample()[..5000]);
    dir.write(&format!("e/{HOSTILE}"), "text");
    dir.write("f/z", "z");
    dir.write("a.cl", format!("#include \"{HOSTILE}\"\n"));
    dir.run("kernpress pack e -o e.kpa; kernpress pack f -o f.kpa");
    for (code, command) in [
        (0, "shrink a.whl -o b.whl"),
        (0, "inspect a.whl --kernels"),
        (0, "extract a.whl -o x"),
        (0, "verify a.whl"),
        (1, "inspect d"),
        (1, "shrink d -o d2"),
        (1, "verify d/*"),
        (0, "extract e.kpa -o y"),
        (1, "verify e.kpa --against f.kpa"),
        (1, "pack a.cl --inline-includes -o g.kpa"),
    ] {
        for json in ["", "--json"] {
            let (printed, said) = dir.exits(code, &format!("kernpress {command} {json}"));
            let shown = printed + &said;
            assert_has(&shown, "]0;T");
            ["\x1b", "\x07", "\u{9b}", "\u{202e}"].iter().for_each(|raw| assert_lacks(&shown, raw));
        }
    }
    let (_, said) = dir.exits(1, "kernpress-bundler -list -type=o -input d/*");
    assert_has(&said, "'d/\\u{1b}]0;T");
}

#[test]
fn an_error_names_the_limit_or_folder_at_fault() {
    let dir = Dir::with(&wheel(&[("p/a.so", &sample()), ("p/noise", &noise(1, 400_000))]));
    dir.fails("TMPDIR=/absent kernpress shrink --rocm 6.2 in -o out", "the temporary directory /absent");
    let (_, said) = dir.exits(1, "prlimit --fsize=300000 kernpress shrink --rocm 6.2 in -o out");
    assert_has(&said, "out: File too large");
    assert_has(&said, "ulimit -f");
    assert_eq!(said.lines().count(), 1, "{said}");

    dir.write("tree/a.so", sample());
    let at_limit = |files: u32| {
        dir.command(&format!("prlimit --nofile={files} kernpress shrink --rocm 6.2 tree -o copy -j1"))
            .output()
    };
    // With descriptors inherited, the lowest limits stop the dynamic loader, which exits with 127.
    let runs = (4..16).map(|files| at_limit(files).unwrap());
    let failures = Vec::from_iter(runs.filter(|run| !matches!(run.status.code(), Some(0 | 127))));
    assert!(!failures.is_empty());
    failures.iter().for_each(|run| assert_has(&String::from_utf8_lossy(&run.stderr), "ulimit -n"));
}
