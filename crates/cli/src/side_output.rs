//! Guards for the files that a command writes beside its result.
//!
//! `--html *.so` makes the first library the flag's value, so such a flag replaces only its own kind of file.

use crate::flags::WrongUsage;
use kernpress_engine::internal::{Mapped, decode_text, resolve};
use std::path::{Path, PathBuf};

/// How much of a file is read to tell its kind. The file may be a large library.
const HEAD_LEN: usize = 1 << 20;

/// Refuses a `path` that is one of the `inputs`.
pub fn check_apart(flag: &str, path: &Path, inputs: &[PathBuf]) -> Result<(), WrongUsage> {
    if inputs.iter().any(|input| resolve(input) == resolve(path)) {
        return Err(WrongUsage(format!("{flag} names one of the inputs")));
    }
    Ok(())
}

/// Refuses a `path` that holds anything but a file of the `kind` that `is_kind` knows.
pub fn check_replaceable(
    flag: &str,
    path: &Path,
    kind: &str,
    is_kind: fn(&[u8]) -> bool,
) -> Result<(), WrongUsage> {
    // What is no regular file is refused when it is written.
    if !path.is_file() {
        return Ok(());
    }
    let is_replaceable = Mapped::open(path).is_ok_and(|old| {
        let head = decode_text(&old[..old.len().min(HEAD_LEN)]);
        let text = head.trim_ascii();
        text.is_empty() || is_kind(text)
    });
    if !is_replaceable {
        return Err(WrongUsage(format!("{flag} would replace {}, which is not {kind}", path.display())));
    }
    Ok(())
}

pub fn is_html(text: &[u8]) -> bool {
    let starts_with =
        |tag: &str| text.get(..tag.len()).is_some_and(|head| head.eq_ignore_ascii_case(tag.as_bytes()));
    starts_with("<!doctype html") || starts_with("<html")
}

/// Whether `text` is one rule with no recipe: a target, a colon, and lines that are all continued.
pub fn is_make_rule(text: &[u8]) -> bool {
    let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
    let first = lines.clone().next().unwrap_or_default();
    // A space in the target has a backslash before it.
    let mut words = first.split(|&byte| byte == b' ');
    let target = words.find(|word| !word.ends_with(b"\\")).unwrap_or_default();
    // The last line is not continued.
    lines.next_back();
    target.ends_with(b":") && lines.all(|line| line.ends_with(b"\\")) && !text.contains(&0)
}
