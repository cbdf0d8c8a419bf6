//! The engine's operations on files that are named within a scratch directory, and their usual options.

use kernpress_engine as engine;
use kernpress_engine::{Gpu, Inspection, Level, Minimize, PackOptions, Result, ShrinkOptions, ShrinkReport};
use kernpress_engine::{Verified, VerifyOptions};
use kernpress_fixtures::Dir;

/// Lets `shrink` compress HIP's bundles.
pub fn compressing() -> ShrinkOptions {
    let mut options = ShrinkOptions::default();
    options.rocm = Some("6.2".parse().unwrap());
    options
}

/// Prunes the code of all other GPUs.
pub fn keeping(gpus: &str) -> ShrinkOptions {
    let mut options = ShrinkOptions::default();
    options.keep = Gpu::parse_list(gpus).unwrap();
    options
}

/// Also deletes the files that only other GPUs use.
pub fn deleting_all_but(gpus: &str) -> ShrinkOptions {
    let mut options = keeping(gpus);
    options.delete_files = true;
    options
}

/// Makes the members smaller, even if the package then grows.
pub fn installed(mut options: ShrinkOptions) -> ShrinkOptions {
    options.minimize = Minimize::Installed;
    options
}

pub fn dropping_signature(mut options: ShrinkOptions) -> ShrinkOptions {
    options.drop_signature = true;
    options
}

pub fn on_threads(count: usize, mut options: ShrinkOptions) -> ShrinkOptions {
    options.work.threads = Some(count.try_into().unwrap());
    options
}

pub fn try_shrink(dir: &Dir, input: &str, output: &str, options: &ShrinkOptions) -> Result<ShrinkReport> {
    engine::shrink(dir.path(input), dir.path(output), options)
}

/// A shrink that must succeed, for each file of a directory too.
#[track_caller]
pub fn shrink(dir: &Dir, input: &str, output: &str, options: &ShrinkOptions) -> ShrinkReport {
    let report = try_shrink(dir, input, output, options).unwrap();
    assert!(report.errors.is_empty(), "{:?}", report.errors);
    report
}

/// A shrink whose result must pass `verify` against the input, with the same choice of code and files.
#[track_caller]
pub fn shrink_and_verify(dir: &Dir, input: &str, output: &str, options: &ShrinkOptions) -> ShrinkReport {
    let report = shrink(dir, input, output, options);
    let mut check = VerifyOptions::default();
    check.against = Some(dir.path(input));
    check.keep.clone_from(&options.keep);
    check.drop.clone_from(&options.drop);
    check.exclude.clone_from(&options.exclude);
    check.delete_files = options.delete_files;
    engine::verify(dir.path(output), &check).unwrap();
    report
}

/// A shrink whose result must be a copy of the input, which may be a directory.
#[track_caller]
pub fn shrink_to_a_copy(dir: &Dir, input: &str, options: &ShrinkOptions) -> ShrinkReport {
    dir.run("rm -rf unchanged");
    let report = shrink(dir, input, "unchanged", options);
    dir.run(&format!("diff -r {input} unchanged"));
    report
}

pub fn try_verify(dir: &Dir, name: &str) -> Result<Verified> {
    engine::verify(dir.path(name), &VerifyOptions::default())
}

#[track_caller]
pub fn verify_against(dir: &Dir, name: &str, original: &str) {
    let mut options = VerifyOptions::default();
    options.against = Some(dir.path(original));
    engine::verify(dir.path(name), &options).unwrap();
}

pub fn try_inspect(dir: &Dir, name: &str) -> Result<Inspection> {
    engine::inspect(dir.path(name), &Default::default())
}

#[track_caller]
pub fn inspect(dir: &Dir, name: &str) -> Inspection {
    let inspection = try_inspect(dir, name).unwrap();
    assert!(inspection.errors.is_empty(), "{:?}", inspection.errors);
    inspection
}

#[track_caller]
pub fn expand(dir: &Dir, input: &str, output: &str) {
    let report = engine::expand(dir.path(input), dir.path(output), &Default::default()).unwrap();
    assert!(report.errors.is_empty(), "{:?}", report.errors);
}

#[track_caller]
pub fn extract(dir: &Dir, input: &str, directory: &str) {
    engine::extract(dir.path(input), dir.path(directory), &Default::default()).unwrap();
}

#[track_caller]
pub fn pack(dir: &Dir, input: &str) {
    let mut options = PackOptions::default();
    options.level = Level::new(1).unwrap();
    engine::pack(&[dir.path(input)], dir.path("packed.kpa"), &options).unwrap();
}

/// The report's warnings, one on each line.
pub fn warnings(report: &ShrinkReport) -> String {
    report.warnings.iter().map(|warning| format!("{warning}\n")).collect()
}

/// Why a file or a package was left as it is.
#[track_caller]
pub fn why_unchanged(report: &ShrinkReport) -> &str {
    report.unchanged.as_deref().expect("it is unchanged")
}
