//! Shrinking for the GPUs that the result will run on: `--for`, their names, and `--strip`.

mod images;
mod names;
mod selection;
mod strip;

use kernpress_fixtures::*;
use serde_json::Value;

/// A library with these containers, and then `more`.
fn library(vendor: &Vendor, container: &[u8], more: &str) -> Vec<u8> {
    vendor.library(container, NO_SIGN, more).read("in")
}

/// A library with no device code, and so many bytes of debug information.
fn host_library(debug_len: usize) -> Vec<u8> {
    let dir = Dir::new();
    let stack = ".section .note.GNU-stack,\"\",%progbits";
    dir.write("a.s", format!(".section .debug_info,\"\",%progbits\n.fill {debug_len},1,7\n{stack}\n"));
    dir.run("cc -shared a.s -o a.so");
    dir.read("a.so")
}

/// Shrinks `in` to `out`, and checks that against it. Returns the report.
#[track_caller]
fn shrink(dir: &Dir, flags: &str) -> Value {
    let report = dir.json(&format!("rm -rf out; kernpress shrink in -o out {flags}"));
    dir.run(&format!("kernpress verify out --against in {flags}"));
    report
}

/// The targets that have code in a file or directory.
pub fn targets(dir: &Dir, name: &str) -> String {
    let inspection = dir.json(&format!("kernpress inspect {name}"));
    let rows = inspection["rows"].as_array().unwrap().iter().filter(|row| row["kind"] == "device");
    Vec::from_iter(rows.map(|row| row["name"].as_str().unwrap())).join(" ")
}
