//! Programs from the system's compiler and linkers still run.

use crate::harness::*;
use std::fs;
use std::path::Path;
use std::process::Command;

/// Prints the first byte of each container, which it reaches only through `wrappers`.
const PROGRAM: &str = r#"
#include <stdio.h>
__attribute__((section(".gpu"))) static const char gpu[3][100000] = {"a", "b", "c"};
__attribute__((section(".wrappers"))) const char *volatile wrappers[] = {gpu[0], gpu[1], gpu[2]};
int main(void) { printf("%c%c%c", *wrappers[0], *wrappers[1], *wrappers[2]); }
"#;
const LEN: u64 = 100_000;

fn shrinks_and_runs(flags: &str) {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let run = |script: &str| output(dir.path(), script);
    fs::write(dir.path().join("main.c"), PROGRAM).unwrap();
    run(&format!("cc main.c {flags} -o old"));
    let old = fs::read(dir.path().join("old")).unwrap();
    let moves = (0..3).map(|n| Move { from: n * LEN..(n + 1) * LEN, to: n * SHORT..(n + 1) * SHORT });
    let starts = section(&old, ".wrappers").addresses().step_by(8).collect();
    let shrink = Shrink { section: index(&old, ".gpu"), moves: moves.collect(), starts, ..Shrink::default() };
    let new = checked(&old, &shrink);
    assert!(new.len() + 200_000 < old.len(), "{flags}");
    fs::write(dir.path().join("new"), new).unwrap();
    // A file that this process has had open for writing may be "busy" while another test forks.
    assert_eq!(run("install new program && ./program && strip program && ./program"), "abcabc", "{flags}");
}

fn output(dir: &Path, script: &str) -> String {
    let output = Command::new("sh").args(["-c", script]).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_default_linker() {
    for flags in ["-fPIE -pie", "-no-pie", "-fPIE -pie -Wl,-z,noseparate-code"] {
        shrinks_and_runs(flags);
    }
}

#[test]
#[ignore = "needs the peers"]
fn gold_and_mold() {
    for flags in ["-fuse-ld=gold", "-fuse-ld=gold -no-pie", "-fuse-ld=mold"] {
        shrinks_and_runs(flags);
    }
}
