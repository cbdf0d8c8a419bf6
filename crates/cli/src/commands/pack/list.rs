//! List files: `@FILE` stands for the lines of FILE.

use anyhow::{Context, Result, anyhow, bail};
use kernpress_engine::internal::{decode_text, name_from};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// The lists that have been read.
#[derive(Debug, Default)]
pub struct Lists {
    pub paths: Vec<PathBuf>,
}

impl Lists {
    /// Parses each argument, or each line of the list that it names.
    pub fn expand<T>(&mut self, arguments: &[OsString], parse: fn(&[u8]) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for argument in arguments {
            match argument.as_encoded_bytes() {
                // A file or directory whose own name begins with @ is no list.
                [b'@', name @ ..] if !Path::new(argument).exists() => {
                    let path = PathBuf::from(name_from(name));
                    items.extend(read(&path, parse).with_context(|| path.display().to_string())?);
                    self.paths.push(path);
                }
                bytes => items.push(parse(bytes)?),
            }
        }
        Ok(items)
    }
}

fn read<T>(path: &Path, parse: fn(&[u8]) -> Result<T>) -> Result<Vec<T>> {
    let text = decode_text(&fs::read(path)?);
    if text.contains(&0) {
        bail!("it has zero bytes; a list is text, with one path on each line");
    }
    let mut items = Vec::new();
    for (index, line) in text.split(|&byte| byte == b'\n').enumerate() {
        // A carriage return comes before a line feed, or ends a line by itself.
        for line in line.split(|&byte| byte == b'\r').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
        {
            let unquoted = line.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
            // As text, since a fault in a list is not one of the command line.
            items.push(
                parse(unquoted.unwrap_or(line)).map_err(|fault| anyhow!("line {}: {fault}", index + 1))?,
            );
        }
    }
    if items.is_empty() {
        bail!("the list is empty");
    }
    Ok(items)
}
