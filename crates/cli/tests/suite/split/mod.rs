//! `split`: one wheel for each GPU.

mod directory;
mod installers;
mod metadata;
mod parts;

use crate::deploy::targets;
use kernpress_fixtures::*;
use serde_json::Value;

const STEM: &str = "p-1-py3-none-any";
const WHEEL: &str = "p-1-py3-none-any.whl";

/// A wheel that installers take, with these `members` too.
fn installable(members: &[(&str, &[u8])]) -> Vec<u8> {
    let metadata = "Metadata-Version: 2.1\nName: p\nVersion: 1\n\nVersion: 1 is the first.\n";
    let wheel = "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n";
    let own = [("p-1.dist-info/METADATA", metadata.as_bytes()), ("p-1.dist-info/WHEEL", wheel.as_bytes())];
    deflated_wheel(&[members, &own].concat())
}

fn with_wheel(members: &[(&str, &[u8])]) -> Dir {
    let dir = Dir::new();
    dir.write(WHEEL, installable(members));
    dir
}

/// A CUDA 12 library with these images, such as `sm_80 compute_90`.
fn cuda_library(images: &str) -> Vec<u8> {
    CUDA.library(&fatbin_for(images), "libcudart.so.12", "").read("in")
}

fn with_cuda_wheel(images: &str) -> Dir {
    with_wheel(&[("p/a.so", &cuda_library(images))])
}

/// Splits the wheel into `out`, and checks that against it. Returns the report.
#[track_caller]
fn split(dir: &Dir, flags: &str) -> Value {
    let report = dir.json(&format!("rm -rf out; kernpress split {WHEEL} -o out {flags}"));
    dir.run(&format!("kernpress verify out --against {WHEEL}"));
    report
}

fn part_path(label: &str) -> String {
    format!("out/{STEM}-{label}.whl")
}

/// Such as "sm80: sm_80; sm90: sm_90 compute_90".
fn contents(dir: &Dir, report: &Value) -> String {
    let describe = |part: &Value| {
        format!("{}: {}", part["label"].as_str().unwrap(), targets(dir, part["path"].as_str().unwrap()))
    };
    Vec::from_iter(report["parts"].as_array().unwrap().iter().map(describe)).join("; ")
}

/// The variants in the index.
fn variants(dir: &Dir) -> Value {
    serde_json::from_slice::<Value>(&dir.read("out/p-1-variants.json")).unwrap()["variants"].take()
}
