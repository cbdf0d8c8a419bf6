//! `--depfile`: what an archive depends on, as one rule that Make, Ninja and CMake all read.
//!
//! The three agree on no escape for a colon, a bar and several other characters. So the rule names such a file through a
//! symbolic link with a plain name, which lies in a directory beside the depfile.

use crate::flags::WrongUsage;
use kernpress_engine::Result;
use kernpress_engine::internal::{Context, Output, Printable, symbolic_link};
use std::collections::BTreeSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{self, Component, Path, PathBuf};

/// The punctuation that all three take in a name. CMake loses the escapes of `#` and `$`, but not that of a space.
const PLAIN: &str = " +,-.@_~!%(){}";
/// What Make takes for syntax anywhere in a rule.
const SYNTAX: &str = ":;|";

/// Refuses a path for the archive or the depfile, for which no link can stand in.
pub fn check_name(path: &Path) -> std::result::Result<(), WrongUsage> {
    let path = absolute(path);
    if breaks_make(&path) {
        return Err(WrongUsage(format!(
            "--depfile: Make cannot name {}; choose a path in UTF-8 with none of {SYNTAX} and no control character",
            Printable(path.display())
        )));
    }
    Ok(())
}

pub fn write<'a>(depfile: &Path, archive: &Path, inputs: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let directory = absolute(depfile).with_added_extension("links");
    let mut links = BTreeSet::new();
    let mut words = Vec::new();
    for input in inputs.map(|input| absolute(input)) {
        if is_plain(&input) {
            words.push(word(&input));
            continue;
        }
        match link_to(&input, &directory) {
            Ok(link) => {
                words.push(word(&link));
                links.insert(link);
            }
            // Windows lets few users make links. At worst, Ninja then packs again in every build.
            Err(_) if !breaks_make(&input) => words.push(word(&input)),
            Err(error) => {
                return Err(error).at("making a link to it, as Make cannot read its name").in_file(&input);
            }
        }
    }
    let rule = format!("{}: {}\n", word(&absolute(archive)), words.join(" \\\n  "));
    Output::holding(depfile, rule.as_bytes())?.commit()?;

    // A link that is no longer used does no harm, so a failure to delete it is none either.
    for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
        let path = entry.path();
        if !links.contains(&path)
            && fs::read_link(&path).is_ok_and(|input| link_name(&input) == *entry.file_name())
        {
            fs::remove_file(path).ok();
        }
    }
    Ok(())
}

fn link_name(input: &Path) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    format!("{:016x}", hasher.finish()).into()
}

fn link_to(input: &Path, directory: &Path) -> std::io::Result<PathBuf> {
    let link = directory.join(link_name(input));
    if !fs::read_link(&link).is_ok_and(|old| old == input) {
        fs::create_dir_all(directory)?;
        symbolic_link(input, &link)?;
    }
    Ok(link)
}

fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.into())
}

/// The name of each directory and of the file, where that is UTF-8. A drive is not among them.
fn names(path: &Path) -> impl Iterator<Item = Option<&str>> {
    path.components()
        .filter(|part| matches!(part, Component::Normal(_)))
        .map(|part| part.as_os_str().to_str())
}

fn breaks_make(path: &Path) -> bool {
    let is_syntax = |c: char| c.is_control() || SYNTAX.contains(c);
    names(path).any(|name| name.is_none_or(|name| name.contains(is_syntax)))
}

fn is_plain(path: &Path) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || !c.is_ascii() || PLAIN.contains(c);
    // Make takes `a(b)` for a member of a static library, and drops a space at the end of a line.
    let ends_badly = path.to_string_lossy().ends_with([')', ' ']);
    !ends_badly && names(path).all(|name| name.is_some_and(|name| name.chars().all(is_plain)))
}

fn word(path: &Path) -> String {
    path.to_string_lossy().replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$")
}
