//! Reads the inputs of `pack` into named, distinct contents.

use super::PackOptions;
use crate::archive::set::{Set, SetBuilder};
use crate::base::error::{Context, Result, fail};
use crate::base::output::check_apart;
use crate::base::sys::map::Mapped;
use crate::base::sys::os;
use crate::device::kind::identify;
use crate::host::Host;
use crate::host::file_kind::FileKind;
use crate::host::skipped::Skipped;
use crate::package::image::Image;
use crate::package::{Format, Node};
use crate::source::prepare;
use kernpress_loader::Kind;
use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

/// How deep folders may nest. This also ends a loop of symbolic links.
const MAX_DEPTH: usize = 32;

/// What the inputs came to.
pub struct Gathered {
    pub set: Set,
    /// Every file and folder that was read.
    pub dependencies: BTreeSet<PathBuf>,
    /// The members that may hold device code, and were left out unopened.
    pub skipped: Vec<Skipped>,
    /// The names of the text files that were not taken for source.
    pub unprepared: BTreeSet<String>,
}

pub fn gather(inputs: &[&Path], output: &Path, options: &PackOptions) -> Result<Gathered> {
    check_apart(output, inputs.iter().copied())?;
    let mut walk = Walk {
        set: SetBuilder::default(),
        dependencies: BTreeSet::new(),
        skipped: Vec::new(),
        unprepared: BTreeSet::new(),
        options,
        output: fs::canonicalize(output).ok(),
        open: Vec::new(),
    };
    for &input in inputs {
        // The files in a folder are named from below it.
        let name = if input.is_dir() { Path::new("") } else { input.file_name().map_or(input, Path::new) };
        walk.visit(input, name).in_file(input)?;
    }
    let set = walk.set.finish();
    check_extractable(&set)?;
    Ok(Gathered { set, dependencies: walk.dependencies, skipped: walk.skipped, unprepared: walk.unprepared })
}

/// Fails if one entry's name is a folder in another's.
fn check_extractable(set: &Set) -> Result<()> {
    let names: BTreeSet<&Path> = set.entries.keys().map(|key| Path::new(&key.name)).collect();
    let mut folders = names.iter().flat_map(|name| name.ancestors().skip(1));
    if let Some(name) = folders.find(|folder| names.contains(folder)) {
        fail!(Request, "{} would be both a file and a folder in the archive", name.display());
    }
    Ok(())
}

struct Walk<'a> {
    set: SetBuilder,
    dependencies: BTreeSet<PathBuf>,
    skipped: Vec<Skipped>,
    unprepared: BTreeSet<String>,
    options: &'a PackOptions,
    /// An earlier archive, which may lie in a folder that is being packed.
    output: Option<PathBuf>,
    /// The folders that are being walked.
    open: Vec<PathBuf>,
}

impl Walk<'_> {
    /// Adds the file or folder at `path`, which is called `name` in the archive.
    fn visit(&mut self, path: &Path, name: &Path) -> Result<()> {
        self.options.work.progress.check()?;
        let real = fs::canonicalize(path)?;
        if Some(&real) == self.output.as_ref() {
            return Ok(());
        }
        self.dependencies.insert(path.into());
        if !path.is_dir() {
            if name.to_str().is_none() {
                fail!(Unsupported, "its name is not UTF-8");
            }
            return self.add_file(path, &os::with_slashes(name));
        }
        if self.open.is_empty() && Image::is_folder(path) && self.add_device_code(path, "")? {
            return Ok(());
        }
        if self.open.len() == MAX_DEPTH || self.open.contains(&real) {
            fail!(Limit, "folders loop, or nest more than {MAX_DEPTH} deep");
        }
        self.open.push(real);
        for child in fs::read_dir(path)? {
            let child = child?;
            self.visit(&child.path(), &name.join(child.file_name())).in_file(&child.path())?;
        }
        self.open.pop();
        Ok(())
    }

    fn add_file(&mut self, path: &Path, name: &str) -> Result<()> {
        let map = Mapped::open(path)?;
        let is_unprepared = self.options.source.passes_over(path, &map);
        self.unprepared.extend(is_unprepared.then(|| name.into()));
        // A library in a folder is stored whole, like any other file there.
        let was_named = self.open.is_empty();
        let is_host = FileKind::of(&map, path) == FileKind::Host;
        // A code object or cubin is an ELF file too, but is a kernel itself.
        let may_hold_containers =
            || identify(&map).kind == Kind::Binary && (is_host || Format::begins(&map, &self.options.work));
        if was_named && may_hold_containers() && self.add_device_code(path, name)? {
            return Ok(());
        }
        let content = prepare(path, &map, &self.options.source, &mut self.dependencies)?;
        let unchanged = matches!(content, Cow::Borrowed(_)).then_some(path);
        self.set.add(name, identify(&content).gpu.unwrap_or_default(), &content, unchanged)
    }

    /// Adds the device code of a library, container or package. Returns whether that had any.
    fn add_device_code(&mut self, path: &Path, name: &str) -> Result<bool> {
        let mut found = false;
        let skipped = Node::open(path, &self.options.work)?.for_each(&self.options.work, &mut |leaf| {
            found |= !leaf.host.containers.is_empty();
            self.add_images(leaf.host, &Path::new(name).join(leaf.name))
        })?;
        // A file with no device code is stored whole, so nothing of it is left out.
        if found {
            self.skipped.extend(skipped.iter().map(|skipped| skipped.under(Path::new(name))));
        }
        Ok(found)
    }

    /// Adds an entry for each image in a host file that is called `name`.
    fn add_images(&mut self, host: &Host, name: &Path) -> Result<()> {
        let name = os::with_slashes(name);
        let name = name.trim_end_matches('/');
        for (index, container) in host.containers.iter().enumerate() {
            let name = if host.containers.len() == 1 { name.into() } else { format!("{name}/{index}") };
            let plain = container.read(true, &self.options.work)?;
            // A fat binary may have several images for one GPU. The later ones get a number.
            let mut counts = HashMap::<String, usize>::new();
            for (at, image) in container.images().iter().enumerate().filter(|(_, image)| image.len > 0) {
                let earlier = counts.entry(image.label()).or_default();
                let name = if *earlier == 0 { name.clone() } else { format!("{name}.{earlier}") };
                *earlier += 1;
                // A loose kernel gets the entry that it would get in a folder.
                let is_untagged = image.target.is_none() && container.loose_kernel().is_some();
                let gpu = if is_untagged { String::new() } else { image.label() };
                self.set.add(&name, gpu, plain.get(at), None)?;
            }
        }
        Ok(())
    }
}
