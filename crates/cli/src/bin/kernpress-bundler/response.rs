//! Response files: `@FILE` stands for the words in FILE, quoted as in a GNU shell.

use kernpress_engine::internal::{BACKSLASH_ESCAPES, decode_text, name_from};
use std::ffi::OsString;
use std::path::PathBuf;

/// How many response files one command may read. This also ends a file that includes itself.
const MAX_FILES: usize = 1000;
const MAX_BYTES: u64 = 16 << 20;

pub fn expand(mut pending: Vec<OsString>) -> Result<Vec<OsString>, String> {
    pending.reverse();
    let mut words = Vec::new();
    let mut files = 0;
    let mut bytes = 0;
    while let Some(word) = pending.pop() {
        let path = word.as_encoded_bytes().strip_prefix(b"@").map(|name| PathBuf::from(name_from(name)));
        // As in LLVM, a word that names no file stays a word.
        let Some((path, metadata)) = path.as_ref().and_then(|path| Some((path, path.metadata().ok()?)))
        else {
            words.push(word);
            continue;
        };
        let fault = |why: &dyn std::fmt::Display| format!("error: '{}': {why}", path.display());
        files += 1;
        bytes += metadata.len();
        if files > MAX_FILES || bytes > MAX_BYTES {
            return Err(fault(&"recursive expansion, or more than 1000 response files or 16 MiB of them"));
        }
        let text = decode_text(&std::fs::read(path).map_err(|error| fault(&error))?);
        if text.contains(&0) {
            return Err(fault(&"it has zero bytes; save it as UTF-8, or as UTF-16 with a byte-order mark"));
        }
        pending.extend(split(&text).into_iter().rev());
    }
    Ok(words)
}

fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    let mut quote = None;
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            // On Windows, a backslash is part of a path, unless it stands before a quote or another backslash.
            b'\\' if BACKSLASH_ESCAPES || matches!(bytes.peek(), Some(b'"' | b'\\')) => {
                word.push(bytes.next().unwrap_or(byte))
            }
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(byte),
        }
    }
    words.into_iter().chain([word]).filter(|word| !word.is_empty()).map(|word| name_from(&word)).collect()
}
