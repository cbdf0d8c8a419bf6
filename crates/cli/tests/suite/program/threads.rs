//! A run keeps to its threads and its memory, however deep its input nests.

use crate::KERNPRESS;
use kernpress_fixtures::*;
use std::fs;
use std::process::Stdio;

/// Runs a command that must succeed, and returns the highest that a field of its `/proc` status was seen at.
fn peak(dir: &Dir, command: &str, field: &str) -> usize {
    let mut child =
        dir.command(&format!("exec {command}")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        peak = peak.max(value.map_or(0, |value| value.parse().unwrap()));
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "{command}");
    peak
}

#[test]
fn a_folder_of_wheels_runs_on_as_many_threads_as_asked_for() {
    let dir = Dir::new();
    let content = bundle_of(&[(id("gfx906"), code("gfx906").repeat(20))]);
    for index in 0..4 {
        dir.write(
            &format!("dist/{index}.whl"),
            wheel(&[("p/a", &content), ("p/b", &content), ("p/c", &sample())]),
        );
    }
    for jobs in [1, 3] {
        let threads = peak(
            &dir,
            &format!("kernpress shrink --rocm 6.2 dist --dry-run --level 13 -j {jobs}"),
            "Threads:",
        );
        // One more sleeps until a signal comes.
        assert_eq!(threads, jobs + 1);
    }
}

#[test]
fn small_files_with_large_bundles_share_one_budget() {
    let dir = Dir::new();
    let small = packed(2, &bundle_of(&[(id("gfx906"), vec![1; 100 << 20])]));
    (0..12).for_each(|index| dir.write(&format!("tree/{index}"), &small));
    let kilobytes = peak(&dir, "kernpress shrink --rocm 6.2 tree --dry-run --level 1 -j 12", "VmHWM:");
    // Three bundles fit the budget, and one more may start ahead of it.
    assert!((100_000..700_000).contains(&kilobytes), "{kilobytes} kB");
}

#[test]
#[ignore = "needs root, or sudo"]
fn a_limit_on_threads_only_slows_a_run_down() {
    let dir = Dir::with(&sample());
    dir.write("code", code("gfx906"));
    dir.run(&format!(
        "cp {KERNPRESS} {KERNPRESS}-bundler .; kernpress shrink --rocm 6.2 in -o expected --best; chmod -R a+rwX ."
    ));
    for limit in 1..=4 {
        // The limit counts all of a user's threads, and does not bind root.
        let limited = format!(
            "{ROOT_COMMAND}\nroot setpriv --reuid=61235 --regid=61235 --clear-groups prlimit --nproc={limit}"
        );
        dir.run(&format!("{limited} ./kernpress shrink --rocm 6.2 in -o out --best -j 8; cmp out expected"));
        let flags = format!("-type=o -compress -targets={} -input=code -output=bundle", id("gfx906"));
        dir.run(&format!("{limited} ./kernpress-bundler {flags}; kernpress verify bundle"));
    }
}
