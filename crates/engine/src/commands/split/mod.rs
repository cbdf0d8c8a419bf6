//! `split`: one wheel for each GPU, from one build.

mod directory;
mod fewest;
mod groups;
mod options;
mod parts;
mod report;

pub use options::SplitOptions;
pub use report::{Part, SplitReport};

use crate::base::error::{Context, Result, fail};
use crate::base::output::{Attributes, Finished, Stamp, is_same_file};
use crate::base::sys::map::Mapped;
use crate::commands::shrink::prepared::Prepared;
use crate::package::wheel::architectures::{Architectures, Group};
use crate::package::wheel::dist_info::Wheel;
use crate::package::wheel::name::{Naming, WheelName};
use crate::package::wheel::variants::Variants;
use crate::plan::options::ShrinkOptions;
use crate::report::notes::Note;
use crate::report::reason::Reason;
use directory::Directory;
use parts::Parts;
use std::path::Path;

/// Writes a wheel for each GPU that the wheel `input` has machine code for, into `directory`.
///
/// Each part has what `shrink` with `for_gpus` keeps for every GPU on which an installer takes that part. Variants
/// come with their index, and with a copy of the input for pip and for all other GPUs. No file appears until all have
/// been checked.
pub fn split(
    input: impl AsRef<Path>,
    directory: impl AsRef<Path>,
    options: &SplitOptions,
) -> Result<SplitReport> {
    run(input.as_ref(), directory.as_ref(), options).in_file(input.as_ref())
}

fn run(input: &Path, directory: &Path, options: &SplitOptions) -> Result<SplitReport> {
    let work = &options.shrink.work.with_memo()?;
    let stamp = Stamp::of(&Attributes::of(input)?.metadata);
    let bytes = Mapped::open(input)?;
    let (name, wheel) = open(input, &bytes, options)?;
    let directory = Directory::open(directory, &name, options.shrink.dry_run)?;
    let naming = options.naming();
    let mut index = if naming == Naming::Variant { directory.index()? } else { Variants::default() };

    let node = wheel.inflate(work)?;
    let architectures = &Architectures::of(&node, work)?;
    let mut groups = groups::smallest(architectures, options)?;
    groups.iter().for_each(|group| index.add_provider(architectures.maker(group)));
    let (for_gpus, keep, drop) = Default::default();
    let shrink = ShrinkOptions { for_gpus, keep, drop, work: work.clone(), ..options.shrink.clone() };
    let prepared = Prepared::new(input, &node, &shrink)?;
    let built = Default::default();
    let mut parts = Parts { input: &bytes, architectures, prepared, naming, index: &index, work, built };
    if let Some(limit) = options.max_size {
        groups = parts.fit(&groups, limit)?;
    }
    let labels = Vec::from_iter(groups.iter().map(|group| architectures.label(group)));
    directory.check_no_part_is_left(&labels, naming)?;
    groups.iter().try_for_each(|group| parts.build(group))?;

    let mut report = SplitReport {
        path: input.into(),
        output: directory.path.into(),
        dry_run: shrink.dry_run,
        bytes: bytes.len() as u64,
        ..SplitReport::default()
    };
    let files = write(&parts, &groups, &name, &directory, &mut report)?;
    if let Some(limit) = options.max_size {
        parts.check_sizes(groups.iter().zip(report.parts.iter().map(|part| part.bytes)), limit)?;
    }
    if wheel.is_signed() {
        report.add_warning(&Note::SignatureDropped);
    }
    report.conclude(&name, options.max_size, architectures.has_several_makers());
    work.progress.check()?;
    stamp.check(input)?;
    directory.commit(files, input)?;
    Ok(report)
}

fn open(input: &Path, bytes: &Mapped, options: &SplitOptions) -> Result<(WheelName, Wheel)> {
    let Some(name) = WheelName::of(input) else {
        fail!(Request, "split takes a wheel under its own name, such as name-1.0-py3-none-linux_x86_64.whl")
    };
    let wheel = Wheel::new(bytes.clone())?;
    if name.label.is_some() || wheel.is_variant() {
        fail!(Request, "it is a variant already; split the plain wheel");
    }
    if wheel.is_signed() && !options.shrink.drop_signature {
        fail!(Request, "{}", Reason::Signed);
    }
    if options.local_version {
        wheel.check_versions_agree(&name, &options.shrink.work)?;
    }
    Ok((name, wheel))
}

/// Writes all files, and adds them to the `report`. They still wait for their names.
fn write(
    parts: &Parts,
    groups: &[Group],
    whole: &WheelName,
    directory: &Directory,
    report: &mut SplitReport,
) -> Result<Vec<Finished>> {
    let mut files = Vec::new();
    let mut index = parts.index.clone();
    for group in groups {
        let (built, variant) = (&parts.built[group], parts.variant(group, groups));
        directory.add_to_index(&mut index, &variant)?;
        let path = directory.path.join(whole.part(&variant.label, parts.naming).to_string());
        let file = parts.write(group, &variant, directory.start(&path)?)?;
        report.add_messages(&built.report);
        report.parts.push(Part {
            path,
            label: variant.label,
            bytes: file.map()?.len() as u64,
            device_bytes: built.report.device_bytes_after,
            minimum_driver: variant.oldest_driver,
            verdicts: built.gpus.clone(),
        });
        files.push(file);
    }
    if parts.naming == Naming::LocalVersion {
        return Ok(files);
    }
    let (fallback, index_path) = (directory.path.join(whole.to_string()), directory.index_path());
    for (path, content) in [(&fallback, parts.input), (&index_path, &index.to_text().into())] {
        if !is_same_file(&report.path, path) {
            let output = directory.start(path)?;
            output.copy_at(0, content, parts.work, |chunk| content.release(chunk))?;
            files.push(output.finish());
        }
    }
    (report.fallback, report.index) = (Some(fallback), Some(index_path));
    Ok(files)
}
