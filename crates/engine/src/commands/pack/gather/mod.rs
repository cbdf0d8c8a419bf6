//! Reads the inputs of `pack` into named, distinct contents.

#[cfg(feature = "full")]
mod device_code;

use super::PackOptions;
use super::names::named_inputs;
use crate::archive::set::{Set, SetBuilder};
use crate::base::error::{Context, Result, fail};
use crate::base::glob::Glob;
use crate::base::output::check_apart;
use crate::base::sys::map::Mapped;
use crate::base::sys::os;
use crate::device::kind::identify;
#[cfg(feature = "full")]
use crate::host::skipped::Skipped;
use crate::source::prepare;
use kernpress_loader::Kind;
use std::borrow::Cow;
use std::collections::BTreeSet;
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
    #[cfg(feature = "full")]
    pub skipped: Vec<Skipped>,
    /// The names of the text files that were not taken for source.
    pub unprepared: BTreeSet<String>,
}

pub fn gather(inputs: &[&Path], output: &Path, options: &PackOptions) -> Result<Gathered> {
    let inputs = named_inputs(inputs, options)?;
    check_apart(output, inputs.iter().map(|&(input, _)| input))?;
    let mut walk = Walk {
        set: SetBuilder::default(),
        dependencies: BTreeSet::new(),
        #[cfg(feature = "full")]
        skipped: Vec::new(),
        unprepared: BTreeSet::new(),
        options,
        output: fs::canonicalize(output).ok(),
        open: Vec::new(),
    };
    for (input, name) in inputs {
        walk.visit(input, &name).in_file(input)?;
    }
    let set = walk.set.finish();
    check_extractable(&set)?;
    Ok(Gathered {
        set,
        dependencies: walk.dependencies,
        #[cfg(feature = "full")]
        skipped: walk.skipped,
        unprepared: walk.unprepared,
    })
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
    #[cfg(feature = "full")]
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
        if self.is_excluded(name) {
            return Ok(());
        }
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
        if self.open.is_empty() && self.add_device_code(path, &os::with_slashes(name), None)? {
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

    /// The top of the archive has no name, and is never excluded.
    fn is_excluded(&self, name: &Path) -> bool {
        name != "" && Glob::any_matches(&self.options.exclude, name)
    }

    fn add_file(&mut self, path: &Path, name: &str) -> Result<()> {
        let map = Mapped::open(path)?;
        let is_unprepared = self.options.source.passes_over(path, &map);
        self.unprepared.extend(is_unprepared.then(|| name.into()));
        // A library in a folder is stored whole, like any other file there.
        let was_named = self.open.is_empty();
        // A code object or cubin is an ELF file too, but is a kernel itself.
        if was_named && identify(&map).kind == Kind::Binary && self.add_device_code(path, name, Some(&map))? {
            return Ok(());
        }
        let content = prepare(path, &map, &self.options.source, &mut self.dependencies)?;
        let unchanged = matches!(content, Cow::Borrowed(_)).then_some(path);
        self.set.add(name, identify(&content).gpu.unwrap_or_default(), &content, unchanged)
    }

    /// Refuses a named file whose entries would be others in a full build.
    #[cfg(not(feature = "full"))]
    fn add_device_code(&mut self, _: &Path, _: &str, content: Option<&Mapped>) -> Result<bool> {
        if content.is_some() {
            fail!(
                Unsupported,
                "looking for device code in it needs kernpress-engine's feature `full`; to store it whole, name its folder"
            );
        }
        Ok(false)
    }
}
