//! Checks what `split` has written against the whole wheel: one part, or the directory with all of them.

use super::comparison::compare;
use super::options::{Verified, VerifyOptions};
use super::packages::Original;
use crate::base::error::{Context, Error, ErrorKind, Faults, Result, fail};
use crate::base::sys::map::Mapped;
use crate::device::selection::Ptx;
use crate::package::open::Node;
use crate::package::wheel::architectures::{Architectures, Group, names_gpus};
use crate::package::wheel::dist_info::Wheel;
use crate::package::wheel::name::{Naming, WheelName};
use crate::package::wheel::variants::Variants;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

struct Part {
    path: PathBuf,
    label: String,
    naming: Naming,
    group: Group,
}

struct Whole<'a> {
    path: &'a Path,
    name: WheelName,
    wheel: Wheel,
    node: Node,
    architectures: Architectures,
    options: &'a VerifyOptions,
}

/// It is `None` unless `path` is named as a part of the wheel `against` is, or is a directory with such a file.
pub fn verify(path: &Path, against: &Path, options: &VerifyOptions) -> Result<Option<Verified>> {
    let Some(name) = WheelName::of(against).filter(|_| against.is_file()) else { return Ok(None) };
    let is_directory = path.is_dir();
    let wheels = if is_directory { WheelName::all_in(path)? } else { Vec::from_iter(WheelName::of(path)) };
    let mut named = Vec::from_iter(wheels.iter().filter_map(|own| Some((own, own.as_part_of(&name)?))));
    named.retain(|(_, (label, _))| names_gpus(label));
    if named.is_empty() {
        if is_directory && wheels.contains(&name) {
            fail!(Mismatch, "{} has no part of {name}", path.display());
        }
        return Ok(None);
    }
    let whole = Whole::open(against, name, options).in_file(against)?;
    let mut parts = Vec::new();
    for (own, (label, naming)) in named {
        let path = if is_directory { path.join(own.to_string()) } else { path.into() };
        match whole.architectures.parse_label(&label) {
            Some(group) => parts.push(Part { path, label, naming, group }),
            None if is_directory => return Err(unknown_label(&label)).in_file(&path),
            // Another tool may have made it, from all of the original's code.
            None => return Ok(None),
        }
    }
    parts.sort_by(|a, b| a.group.cmp(&b.group));

    let (mut verified, mut faults) = (Verified::default(), Faults::default());
    faults.note(whole.check_named_gpus(&parts).in_file(path))?;
    for part in &parts {
        if let Some(own) = faults.note(whole.check_part(part).in_file(&part.path))? {
            verified.add(part.path.strip_prefix(path).unwrap_or(&part.path), own);
        }
        verified.parts.push(part.label.clone());
    }
    if is_directory && parts.iter().any(|part| part.naming == Naming::Variant) {
        faults.note(whole.check_choice(&parts).in_file(path))?;
        faults.note(whole.check_index(path, &parts).in_file(path))?;
        faults.note(whole.check_fallback(path).in_file(path))?;
    }
    faults.into_result().map(|()| Some(verified))
}

fn unknown_label(label: &str) -> Error {
    Error::new(ErrorKind::Mismatch, format_args!("{label} does not name GPUs that the original has code for"))
}

impl<'a> Whole<'a> {
    fn open(path: &'a Path, name: WheelName, options: &'a VerifyOptions) -> Result<Self> {
        let wheel = Wheel::new(Mapped::open(path)?)?;
        let node = wheel.inflate(&options.work)?;
        let architectures = Architectures::of(&node, &options.work)?;
        Ok(Self { path, name, wheel, node, architectures, options })
    }

    fn check_part(&self, Part { path, label, naming, group }: &Part) -> Result<Verified> {
        let work = &self.options.work;
        let wheel = Wheel::new(Mapped::open(path)?)?;
        if *naming == Naming::LocalVersion {
            wheel.check_local_version(&self.wheel, label, work)?;
        } else if !wheel.variants(work)?.has_gpus_of(&self.architectures.variant(group)) {
            fail!(Mismatch, "its variant.json does not have the GPUs of the label {label}");
        }
        let (keep, drop, ptx) = (Vec::new(), Vec::new(), Ptx::All);
        let for_gpus = self.architectures.gpus(group);
        let options = VerifyOptions { for_gpus, keep, drop, ptx, ..self.options.clone() };
        let original = Original { node: &self.node, path: self.path };
        let wheel = wheel.with_names_of(&self.wheel);
        let is_local = *naming == Naming::LocalVersion;
        if let Some(name) = wheel.other_file_that_differs(&self.wheel, is_local)? {
            fail!(Mismatch, "its {} is missing, new, or not the original's", name.display());
        }
        Ok(compare(&wheel.into_package(work)?, Some(original), &options)?.0)
    }

    /// A part's own name says which GPUs it is for, so a flag can only ask that some are among those.
    fn check_named_gpus(&self, parts: &[Part]) -> Result<()> {
        for gpu in self.options.for_gpus.iter().chain(&self.options.keep) {
            let position = self.architectures.position(gpu)?;
            if !parts.iter().any(|part| part.group.contains(&position)) {
                fail!(Mismatch, "it has no part for {gpu}");
            }
        }
        Ok(())
    }

    /// Fails if an installer could take one of the `parts` on a GPU that it is not for.
    fn check_choice(&self, parts: &[Part]) -> Result<()> {
        if let Some(part) = parts.iter().find(|part| part.naming == Naming::LocalVersion) {
            fail!(Mismatch, "every GPU would get the local version {}, in place of a variant", part.label);
        }
        let architectures = &self.architectures;
        let offered = Group::from_iter(parts.iter().flat_map(|part| &part.group).copied());
        for position in 0..architectures.all.len() {
            let Some(stand_in) = architectures.stand_in(position, &offered).filter(|&own| own != position)
            else {
                continue;
            };
            let [missing, taken] = [position, stand_in].map(|own| architectures.label(&[own].into()));
            fail!(Mismatch, "the part for {missing} is missing, so its GPUs would get the one for {taken}");
        }
        Ok(())
    }

    fn check_index(&self, directory: &Path, parts: &[Part]) -> Result<()> {
        let path = directory.join(Variants::index_name(&self.name));
        let index = Variants::parse(&Mapped::open(&path)?).in_file(&path)?;
        for part in parts {
            // A part that cannot be read has an error of its own.
            let own = Mapped::open(&part.path)
                .and_then(Wheel::new)
                .and_then(|own| own.variants(&self.options.work));
            if own.is_ok_and(|own| !own.agrees_on(&index, &part.label)) {
                fail!(
                    Mismatch,
                    "{} differs from the variant.json of the part {}",
                    path.display(),
                    part.label
                );
            }
            let generations = |part: &Part| {
                BTreeSet::from_iter(self.architectures.members(&part.group).filter_map(|own| own.generation))
            };
            let mut rivals = parts.iter().filter(|other| !generations(other).is_disjoint(&generations(part)));
            if let Some(other) = rivals.find(|other| !index.has_one_driver([&part.label, &other.label])) {
                fail!(
                    Mismatch,
                    "{} and {} name different drivers, so an installer would take one of them for the other's GPUs",
                    part.label,
                    other.label
                );
            }
        }
        Ok(())
    }

    /// The fallback may have been shrunk since, but must have all of the code.
    fn check_fallback(&self, directory: &Path) -> Result<()> {
        let path = directory.join(self.name.to_string());
        if !path.exists() {
            fail!(Mismatch, "it lacks {}, which pip and all other GPUs need", self.name);
        }
        if !Mapped::open(&path)?.has_same_bytes(&Mapped::open(self.path)?) {
            let options = VerifyOptions { work: self.options.work.clone(), ..VerifyOptions::default() };
            let original = Original { node: &self.node, path: self.path };
            compare(&Node::open(&path, &options.work)?, Some(original), &options).in_file(&path)?;
        }
        Ok(())
    }
}
