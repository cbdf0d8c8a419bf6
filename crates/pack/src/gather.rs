//! Reads the inputs of `pack` into named, distinct contents.

use crate::archive::set::{Set, SetBuilder};
use crate::names::named_inputs;
use crate::options::PackOptions;
use crate::source::prepare;
use kernpress_base::error::{Context, Result, fail};
use kernpress_base::kernel::kind::identify;
use kernpress_base::output::check_apart;
use kernpress_base::sys::map::Mapped;
use kernpress_base::sys::os;
use kernpress_loader::Kind;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// How deep folders may nest. This also ends a loop of symbolic links.
const MAX_DEPTH: usize = 32;

/// A file or directory that the user named, and that may be a library, a package or a container image.
pub struct NamedInput<'a> {
    /// Where it is.
    pub path: &'a Path,
    /// What it is called in the archive.
    pub name: &'a str,
    /// The bytes of a file. A directory has none.
    pub content: Option<&'a Mapped>,
}

/// Adds an input's GPU code to the archive, and returns whether it had any. If not, the input is stored whole.
pub type LibraryReader<'a> = &'a mut dyn FnMut(NamedInput, &mut SetBuilder) -> Result<bool>;

/// What the inputs came to.
pub struct Gathered {
    pub set: Set,
    /// Every file and folder that was read.
    pub dependencies: BTreeSet<PathBuf>,
    /// The names of the text files that were not taken for source.
    pub unprepared: BTreeSet<String>,
}

pub fn gather(
    inputs: &[&Path],
    output: &Path,
    options: &PackOptions,
    read_library: LibraryReader,
) -> Result<Gathered> {
    let inputs = named_inputs(inputs, options)?;
    check_apart(output, inputs.iter().map(|&(input, _)| input))?;
    let mut walk = Walk {
        set: SetBuilder::default(),
        dependencies: BTreeSet::new(),
        read_library,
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
    Ok(Gathered { set, dependencies: walk.dependencies, unprepared: walk.unprepared })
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
    read_library: LibraryReader<'a>,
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
        if self.options.excludes(name) {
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
        if self.open.is_empty()
            && (self.read_library)(
                NamedInput { path, name: &os::with_slashes(name), content: None },
                &mut self.set,
            )?
        {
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
        // A code object or cubin is an ELF file too, but is a kernel itself.
        if was_named
            && identify(&map).kind == Kind::Binary
            && (self.read_library)(NamedInput { path, name, content: Some(&map) }, &mut self.set)?
        {
            return Ok(());
        }
        let content = prepare(path, &map, &self.options.source, &mut self.dependencies)?;
        let unchanged = matches!(content, Cow::Borrowed(_)).then_some(path);
        self.set.add(name, identify(&content).gpu.unwrap_or_default(), &content, unchanged)
    }
}
