//! Reads the inputs of `pack` into named, distinct contents.

use crate::archive::set::{Set, SetBuilder};
use crate::names::named_inputs;
use crate::options::PackOptions;
use crate::source::prepare;
use kernpress_base::error::{Context, Error, ErrorKind, Result, fail};
use kernpress_base::kernel::kind::identify;
use kernpress_base::output::check_apart;
use kernpress_base::sys::map::Mapped;
use kernpress_base::sys::os;
use kernpress_loader::Kind;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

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
    /// Every file and directory that was read.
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
    let mut gatherer = Gatherer {
        set: SetBuilder::default(),
        dependencies: BTreeSet::new(),
        read_library,
        unprepared: BTreeSet::new(),
        options,
        output: fs::canonicalize(output).ok(),
    };
    for (input, name) in inputs {
        gatherer.add_input(input, &name).in_file(input)?;
    }
    let set = gatherer.set.finish();
    check_extractable(&set)?;
    Ok(Gathered { set, dependencies: gatherer.dependencies, unprepared: gatherer.unprepared })
}

/// Fails if one entry's name is a directory in another's.
fn check_extractable(set: &Set) -> Result<()> {
    let names: BTreeSet<&Path> = set.entries.keys().map(|key| Path::new(&key.name)).collect();
    let mut directories = names.iter().flat_map(|name| name.ancestors().skip(1));
    if let Some(name) = directories.find(|directory| names.contains(directory)) {
        fail!(Request, "{} would be both a file and a directory in the archive", name.display());
    }
    Ok(())
}

struct Gatherer<'a> {
    set: SetBuilder,
    dependencies: BTreeSet<PathBuf>,
    read_library: LibraryReader<'a>,
    unprepared: BTreeSet<String>,
    options: &'a PackOptions,
    /// An earlier archive, which may lie in a directory that is being packed.
    output: Option<PathBuf>,
}

impl Gatherer<'_> {
    /// Adds a file or directory that the user named. Only such an input can give its GPU code: a library inside a
    /// directory is stored whole, like any other file there.
    fn add_input(&mut self, path: &Path, name: &Path) -> Result<()> {
        if !self.admit(path, name)? {
            return Ok(());
        }
        if path.is_dir() {
            let input = NamedInput { path, name: &os::with_slashes(name), content: None };
            if (self.read_library)(input, &mut self.set)? {
                return Ok(());
            }
            return self.add_directory(path, name);
        }
        let name = entry_name(name)?;
        let content = Mapped::open(path)?;
        // A code object or cubin is an ELF file too, but is a kernel itself.
        if identify(&content).kind == Kind::Binary {
            let input = NamedInput { path, name: &name, content: Some(&content) };
            if (self.read_library)(input, &mut self.set)? {
                return Ok(());
            }
        }
        self.add_file(path, &name, &content)
    }

    /// Adds all that is under `root`, which is called `root_name` in the archive. Symbolic links are followed.
    fn add_directory(&mut self, root: &Path, root_name: &Path) -> Result<()> {
        let name_of = |path: &Path| root_name.join(path.strip_prefix(root).unwrap_or(path));
        let mut entries = WalkDir::new(root).min_depth(1).follow_links(true).into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                // A link that is excluded may be broken, or lead in a circle.
                Err(error) if error.path().is_some_and(|path| self.options.excludes(&name_of(path))) => {
                    continue;
                }
                Err(error) => return Err(walk_error(error, root)),
            };
            let path = entry.path();
            let name = name_of(path);
            let is_admitted = self.admit(path, &name).in_file(path)?;
            if entry.file_type().is_dir() {
                if !is_admitted {
                    entries.skip_current_dir();
                }
            } else if is_admitted {
                let name = entry_name(&name).in_file(path)?;
                self.add_file(path, &name, &Mapped::open(path)?).in_file(path)?;
            }
        }
        Ok(())
    }

    /// Whether `path` is to be packed. If so, it is noted as a dependency.
    fn admit(&mut self, path: &Path, name: &Path) -> Result<bool> {
        self.options.work.progress.check()?;
        if self.options.excludes(name) || Some(fs::canonicalize(path)?) == self.output {
            return Ok(false);
        }
        self.dependencies.insert(path.into());
        Ok(true)
    }

    fn add_file(&mut self, path: &Path, name: &str, content: &[u8]) -> Result<()> {
        if self.options.source.passes_over(path, content) {
            self.unprepared.insert(name.into());
        }
        let content = prepare(path, content, &self.options.source, &mut self.dependencies)?;
        let unchanged = matches!(content, Cow::Borrowed(_)).then_some(path);
        self.set.add(name, identify(&content).gpu.unwrap_or_default(), &content, unchanged)
    }
}

fn entry_name(name: &Path) -> Result<String> {
    if name.to_str().is_none() {
        fail!(Unsupported, "its name is not UTF-8");
    }
    Ok(os::with_slashes(name))
}

fn walk_error(error: walkdir::Error, root: &Path) -> Error {
    let path = error.path().unwrap_or(root).to_path_buf();
    let error = match error.into_io_error() {
        Some(error) => error.into(),
        None => Error::new(ErrorKind::Limit, "symbolic links make the directories loop"),
    };
    error.in_file(&path)
}
