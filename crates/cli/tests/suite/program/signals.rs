//! Signals, and an input that changes while it is read.

use kernpress_fixtures::*;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::time::Duration;

const SIGNALS: [(&str, i32); 4] = [("HUP", 1), ("INT", 2), ("KILL", 9), ("TERM", 15)];

/// A directory whose `in` is a bundle that takes a while at a high level.
fn slow_input(len: usize) -> Dir {
    let content = noise(3, len).iter().map(|byte| byte & 7).collect();
    Dir::with(&bundle_of(&[(id("gfx906"), content)]))
}

/// Starts a command, and returns once it has mapped `in`.
fn start(dir: &Dir, command: &str) -> Child {
    let mut command = dir.command(&format!("exec env --default-signal {command}"));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let input = dir.path("in").canonicalize().unwrap().display().to_string();
    while !fs::read_to_string(format!("/proc/{}/maps", child.id())).unwrap().contains(&input) {
        assert!(child.try_wait().unwrap().is_none(), "it ended too soon");
        std::thread::sleep(Duration::from_millis(2));
    }
    child
}

#[test]
fn each_program_dies_of_the_signal_and_leaves_nothing() {
    let dir = slow_input(48 << 20);
    dir.write("out", "");
    let bundler = format!(
        "kernpress-bundler -type=bc -compress -compression-level=22 -targets={} -input=in -output=out",
        id("gfx906")
    );
    for command in
        ["kernpress shrink --rocm 6.2 in -o out --best", "kernpress pack in -o out --best", &bundler]
    {
        for (name, number) in SIGNALS {
            let child = start(&dir, command);
            dir.run(&format!("sleep 0.05; kill -{name} {}", child.id()));
            let output = child.wait_with_output().unwrap();
            assert_eq!(output.status.signal(), Some(number), "{command}");
            assert_eq!((dir.names("."), dir.len("out")), (vec!["in".into(), "out".into()], 0));
        }
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let dir = slow_input(2 << 20);
    let child = start(&dir, "nohup kernpress shrink --rocm 6.2 in -o out --level 19");
    dir.run(&format!("kill -HUP {}", child.id()));
    assert!(child.wait_with_output().unwrap().status.success());
}

#[test]
fn an_input_that_changes_is_not_overwritten() {
    let slow = slow_input(2 << 20).read("in");
    let changed = patched(&slow, slow.len() - 3, b"new");
    for change in ["mv new in", "dd if=new of=in conv=notrunc status=none"] {
        let dir = Dir::with(&slow);
        dir.write("new", &changed);
        let child = start(&dir, "kernpress shrink --rocm 6.2 --in-place in --level 19");
        dir.run(&format!("kill -STOP {0}; {change}; kill -CONT {0}", child.id()));
        let output = child.wait_with_output().unwrap();
        assert_has(&String::from_utf8_lossy(&output.stderr), "it changed while kernpress was reading it");
        assert!(output.status.code() == Some(1) && dir.read("in") == changed);
    }
}
