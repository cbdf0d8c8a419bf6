//! What an input is called in the archive.

use crate::options::PackOptions;
use kernpress_base::error::{Context, Result, fail};
use std::fs;
use std::path::{self, Component, Path, PathBuf};

/// Each file or directory to pack, with its name. The files in a directory are named from below that name.
pub fn named_inputs<'a>(inputs: &[&'a Path], options: &'a PackOptions) -> Result<Vec<(&'a Path, PathBuf)>> {
    let mut named = Vec::new();
    for &input in inputs {
        let name = match &options.base {
            Some(base) => under(base, input)?,
            None if input.is_dir() => PathBuf::new(),
            None => input.file_name().map_or(input, Path::new).into(),
        };
        named.push((input, name));
    }
    for (name, input) in &options.entries {
        named.push((input, explicit(name).in_file(input)?));
    }
    Ok(named)
}

fn goes_only_down(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

fn explicit(name: &str) -> Result<PathBuf> {
    let path = Path::new(name);
    if name.is_empty() || name.contains('\0') || name.ends_with('/') || !goes_only_down(path) {
        fail!(Request, "{name:?} cannot name an entry; give a relative path with no . or .. and no final /");
    }
    Ok(path.components().collect())
}

/// The path of `input` below `base`. A symbolic link keeps its own name, wherever it leads.
fn under(base: &Path, input: &Path) -> Result<PathBuf> {
    let real_base = fs::canonicalize(base).in_file(base)?;
    if !real_base.is_dir() {
        fail!(Request, "the base {} is not a directory", base.display());
    }
    let whole = path::absolute(input).in_file(input)?;
    fs::metadata(&whole).in_file(input)?;
    let is_base = |directory: &&Path| fs::canonicalize(directory).is_ok_and(|real| real == real_base);
    let rest = whole.ancestors().find(is_base).and_then(|directory| whole.strip_prefix(directory).ok());
    if let Some(rest) = rest.filter(|rest| goes_only_down(rest)) {
        return Ok(rest.components().collect());
    }
    match fs::canonicalize(input).in_file(input)?.strip_prefix(&real_base) {
        Ok(rest) => Ok(rest.into()),
        Err(_) => fail!(Request, "{} is not in the base directory {}", input.display(), base.display()),
    }
}
