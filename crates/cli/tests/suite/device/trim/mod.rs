//! `--trim`, on what nvcc builds. cuobjdump and nvdisasm say what the results hold.

mod data_sections;
mod duplicates;
mod relocatable;
mod tables;

use kernpress_fixtures::*;
use serde_json::Value;

/// Defines `code`, which prints nvcc's flags for the cubins of some GPUs.
const BUILD: &str = r#"code() { for gpu in "$@"; do echo "-gencode arch=compute_$gpu,code=sm_$gpu"; done; }
"#;

#[track_caller]
fn build(dir: &Dir, script: &str) -> String {
    dir.run(&format!("{NVCC}{BUILD}{script}"))
}

/// Trims a file to `out`, and checks that against it. Returns the report.
#[track_caller]
fn trim(dir: &Dir, name: &str, flags: &str) -> Value {
    let report = dir.json(&format!("kernpress shrink {name} -o out --trim {flags}"));
    let is_for_verify = |flag: &&str| !flag.starts_with("--cuda") && *flag != "--best";
    let flags = Vec::from_iter(flags.split(' ').filter(is_for_verify)).join(" ");
    dir.run(&format!("kernpress verify out --against {name} --trim {flags}"));
    report
}

#[track_caller]
fn assert_no_gpu_is_worse_off(report: &Value) {
    let verdicts = report["verdicts"].as_array().unwrap();
    assert!(!verdicts.is_empty());
    assert!(
        verdicts.iter().all(|own| own["status"] == "unchanged" && own["raised_to"].is_null()),
        "{verdicts:#?}"
    );
}

/// The targets of the cubins that cuobjdump lists with these arguments, in order.
fn cubins_in(dir: &Dir, arguments: &str) -> String {
    // It exits with 255 if there are none.
    let listed = build(dir, &format!("if cuobjdump -lelf {arguments} 2>&1; then :; fi"));
    assert_lacks(&listed, "fatal");
    let targets = listed.lines().filter_map(|line| Some(line.strip_suffix(".cubin")?.rsplit_once(".sm_")?.1));
    Vec::from_iter(targets).join(" ")
}
