//! `-` as stdin and stdout, and several inputs of `verify`.

use kernpress_fixtures::*;
use serde_json::Value;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

/// A directory with the sample in the tar file `in`, and an empty `tmp`.
fn with_package() -> Dir {
    let dir = Dir::with(&tar(&[("lib.so", &sample())]));
    dir.run("mkdir tmp");
    dir
}

/// Runs a script that must leave no temporary file, name none, and make no file called `-`.
#[track_caller]
fn exits(dir: &Dir, code: i32, script: &str) -> (String, String) {
    let (stdout, stderr) = dir.exits(code, &format!("export TMPDIR=$PWD/tmp; {script}"));
    assert_lacks(&format!("{stdout}{stderr}"), ".kernpress-");
    assert!(dir.names("tmp").is_empty() && !dir.path("-").exists(), "{script}");
    (stdout, stderr)
}

#[test]
fn a_pipe_gives_the_bytes_that_a_file_does() {
    let dir = with_package();
    for command in ["shrink --rocm 6.2", "expand"] {
        dir.run(&format!("kernpress {command} in -o expected"));
        for (form, name) in [
            ("- -o - <in >out", "-"),
            ("in -o - | cat >out", "in"),
            ("/dev/stdin -o /dev/stdout <in | cat >out", "/dev/stdin"),
        ] {
            let (_, report) = exits(&dir, 0, &format!("kernpress {command} {form}"));
            assert!(report.starts_with(&format!("{name}: ")), "{report}");
            assert_eq!(dir.read("out"), dir.read("expected"), "{command} {form}");
        }
    }
    let (report, _) = exits(&dir, 0, "cat in | kernpress shrink - -o small --rocm 6.2");
    assert!(report.starts_with("-: ") && dir.len("small") < dir.len("in"), "{report}");

    let (_, report) = exits(&dir, 0, "kernpress shrink - -o - --rocm 6.2 --json <in >out");
    let report: Value = serde_json::from_str(&report).unwrap();
    assert!(report["path"] == "-" && report["output"] == "-", "{report}");
    assert_eq!(dir.read("out"), dir.read("small"));
    assert_eq!(exits(&dir, 0, "kernpress shrink - -o - --rocm 6.2 --dry-run <in").0, "");
}

#[test]
fn each_command_reads_stdin_as_it_reads_a_file() {
    let dir = with_package();
    dir.run("kernpress pack in -o k.kpa --level 1; kernpress shrink in -o small --rocm 6.2");
    for (command, input) in [
        ("inspect --savings @", "in"),
        ("extract @ -o code", "in"),
        ("list @", "k.kpa"),
        ("verify @ --against in", "small"),
        ("verify small --against @", "in"),
        ("diff @ small", "in"),
        ("diff in @", "small"),
        ("pack --entry lib=@ -o one.kpa --level 1", "k.kpa"),
    ] {
        dir.run(&format!("cp {input} NAMED"));
        for flag in ["", "--json"] {
            let named = dir.run(&format!("kernpress {} {flag}", command.replace('@', "NAMED")));
            let piped =
                exits(&dir, 0, &format!("cat {input} | kernpress {} {flag}", command.replace('@', "-")));
            assert_eq!(piped.0, named.replace("NAMED", "-"));
        }
    }
    exits(&dir, 0, "kernpress pack in -o - --level 1 | cmp - k.kpa");
    exits(&dir, 0, "kernpress diff in - --html page.html <small");
    assert_has(&String::from_utf8_lossy(&dir.read("page.html")), r#""path":"-""#);
    // This is what a shell's process substitution passes.
    let (printed, _) = exits(&dir, 0, "cat in | kernpress verify small --against /dev/fd/7 7<&0");
    assert_has(&printed, "the same as in /dev/fd/7");
}

#[test]
fn a_failure_leaves_stdout_empty() {
    let dir = with_package();
    for (script, cause) in [
        ("head -c 100000 in | kernpress shrink - -o -", "error: -: lib.so: damaged: cut short"),
        ("head -c 100000 in | kernpress shrink - -o - --json", r#""path":"-""#),
        ("kernpress shrink - -o - --keep gfx803 <in", "error: -: "),
        ("TMPDIR=absent kernpress shrink in -o -", "the temporary directory absent"),
        ("ulimit -f 8; kernpress shrink - -o - <in", "(set by TMPDIR): File too large"),
    ] {
        let (stdout, stderr) = exits(&dir, 1, script);
        assert_has(&stderr, cause);
        assert_eq!(stdout, "");
    }
}

#[test]
fn a_result_that_is_cut_short_is_a_failure() {
    // It is larger than a pipe's buffer.
    let dir = Dir::with(&tar(&[("noise", &noise(1, 4 << 20))]));
    dir.run("mkdir tmp");
    assert_has(&exits(&dir, 1, "kernpress shrink in -o - | head -c 1").1, "standard output: Broken pipe");
    assert_has(&exits(&dir, 1, "kernpress shrink in -o - >/dev/full").1, "standard output: No space");
}

#[test]
fn nonsense_is_wrong_usage() {
    let dir = with_package();
    let on_terminal = |command: &str| format!("script -qec 'kernpress {command}' /dev/null >&2");
    for (script, cause) in [
        ("kernpress shrink --in-place - <in", "cannot replace stdin"),
        ("kernpress inspect - - <in", "only once"),
        ("kernpress verify - --against /dev/stdin <in", "only once"),
        ("kernpress shrink . -o -", "a directory cannot go to stdout"),
        ("kernpress extract in -o -", "cannot go to stdout"),
        ("kernpress inspect in --html -", "cannot go to stdout"),
        ("kernpress pack - -o k.kpa <in", "use --entry NAME=-"),
        ("kernpress pack in -o - --depfile k.d", "no pipes"),
        ("true | kernpress shrink - -o -", "stdin is empty"),
        (&on_terminal("inspect -"), "stdin is a terminal"),
        (&on_terminal("shrink in -o -"), "stdout is a terminal"),
        ("kernpress verify in in --against in", "--against takes one input"),
    ] {
        let (stdout, stderr) = exits(&dir, 2, script);
        assert_has(&stderr, cause);
        assert_eq!(stdout, "");
    }
    dir.run("kernpress shrink in -o ./-; kernpress verify ./-");
}

#[test]
fn the_copy_of_stdin_is_private_and_a_signal_removes_it() {
    let dir = with_package();
    let mut command = dir.command("exec env --default-signal TMPDIR=tmp kernpress shrink - -o -");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(b"the start").unwrap();
    while dir.names("tmp").is_empty() {
        assert!(child.try_wait().unwrap().is_none(), "it ended too soon");
        std::thread::sleep(Duration::from_millis(2));
    }
    let directory = dir.path("tmp").join(&dir.names("tmp")[0]);
    assert_eq!(directory.metadata().unwrap().permissions().mode() & 0o077, 0);
    dir.run(&format!("kill -TERM {}", child.id()));
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(15));
    assert!(output.stdout.is_empty() && dir.names("tmp").is_empty());
}

#[test]
fn verify_goes_on_past_a_bad_input() {
    let dir = with_package();
    dir.write("bad", &dir.read("in")[..100_000]);
    let (stdout, stderr) = exits(&dir, 1, "kernpress verify in bad - <in");
    assert_eq!(stdout, "in: ok: 12 code objects in 2 containers\n-: ok: 12 code objects in 2 containers\n");
    assert_has(&stderr, "error: bad: ");
    assert_eq!(exits(&dir, 1, "kernpress verify bad in --json").0.lines().count(), 2);
}
