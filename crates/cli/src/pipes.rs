//! `-` as stdin or stdout. The engine works on files, so each stream goes through one in the temporary directory.
//!
//! The user never sees that file's path: all that is printed passes through [`with_given_names`].

use crate::flags::WrongUsage;
use clap::builder::{PathBufValueParser, TypedValueParser};
use kernpress_engine::Result;
use kernpress_engine::internal::{Context, Named, Printable, create_private_folder, folder_label, resolve};
use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

const DASH: &str = "-";
const STDIN_NAMES: [&str; 3] = [DASH, "/dev/stdin", "/dev/fd/0"];
const STDOUT_NAMES: [&str; 3] = [DASH, "/dev/stdout", "/dev/fd/1"];
/// Where a shell puts the pipe of `<(...)`. Any other pipe may have no writer, and is refused by the engine.
const OPEN_FILES: [&str; 2] = ["/dev/fd", "/proc/self/fd"];
const COPY_BUFFER_LEN: usize = 1 << 20;

/// The path of each temporary file, and the name that the user gave its stream. A report outlives its file.
static GIVEN_NAMES: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());
static IS_STDOUT_CLAIMED: AtomicBool = AtomicBool::new(false);

fn is_stdin(path: &Path) -> bool {
    STDIN_NAMES.iter().any(|name| path.as_os_str() == *name)
}

pub fn is_stdout(path: &Path) -> bool {
    STDOUT_NAMES.iter().any(|name| path.as_os_str() == *name)
}

/// Whether an input can be read only once, and cannot be replaced.
pub fn is_stream(path: &Path) -> bool {
    let is_open_file = OPEN_FILES.iter().any(|directory| path.parent() == Some(Path::new(directory)));
    is_stdin(path) || (is_open_file && !path.is_file() && !path.is_dir())
}

/// Parses an output that cannot go to stdout, so that `-` does not become the name of a file.
pub fn not_stdout() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| {
        if path.as_os_str() == DASH {
            return Err("this cannot go to stdout; write ./- for a file or directory of that name");
        }
        Ok(path)
    })
}

/// Refuses to read stdin twice, or if nothing is piped into it. This waits for stdin's first byte.
pub fn check_inputs<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> std::result::Result<(), WrongUsage> {
    let fault = match inputs.into_iter().filter(|input| is_stdin(input)).count() {
        0 => return Ok(()),
        2.. => "stdin can be read only once",
        1 if io::stdin().is_terminal() => "stdin is a terminal; pipe the input in, or name a file",
        // A failure to read shows again when the input is opened.
        1 if io::stdin().lock().fill_buf().is_ok_and(<[u8]>::is_empty) => "stdin is empty",
        1 => return Ok(()),
    };
    Err(WrongUsage(fault.into()))
}

/// If `output` is stdout, keeps everything else from being printed there.
pub fn claim_output(output: &Path) -> std::result::Result<(), WrongUsage> {
    if !is_stdout(output) {
        return Ok(());
    }
    if io::stdout().is_terminal() {
        return Err(WrongUsage("stdout is a terminal; redirect it, or name a file with -o".into()));
    }
    IS_STDOUT_CLAIMED.store(true, Relaxed);
    Ok(())
}

pub fn is_stdout_claimed() -> bool {
    IS_STDOUT_CLAIMED.load(Relaxed)
}

/// `text` with the user's names in place of the temporary paths. Control characters must be escaped already.
pub fn with_given_names(text: String) -> String {
    replace_paths(text, |name| Printable(name).to_string())
}

/// The same for JSON.
pub fn with_given_names_in_json(text: String) -> String {
    replace_paths(text, |name| {
        let quoted = serde_json::Value::from(name).to_string();
        quoted[1..quoted.len() - 1].into()
    })
}

/// Each path has a random part, so no other text is taken for it.
fn replace_paths(mut text: String, spell: fn(&str) -> String) -> String {
    for (path, given) in GIVEN_NAMES.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        text = text.replace(&spell(path), &spell(given));
    }
    text
}

/// Makes a private directory, which a signal removes too, and returns the path for a stream's file in it.
fn temporary_path(given: &Path) -> Result<(Named, PathBuf)> {
    // The engine reports some paths with their links resolved.
    let parent = resolve(&std::env::temp_dir());
    let (directory, ()) = Named::make(&parent, create_private_folder).in_file(&folder_label())?;
    let path = directory.path().join(DASH);
    let names = (path.to_string_lossy().into(), given.to_string_lossy().into());
    GIVEN_NAMES.lock().unwrap_or_else(PoisonError::into_inner).push(names);
    Ok((directory, path))
}

/// Unlike `io::copy`, this says which side has failed.
fn copy(mut from: impl Read, from_name: &Path, mut to: impl Write, to_name: &Path) -> Result<()> {
    let mut buffer = vec![0; COPY_BUFFER_LEN];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return to.flush().in_file(to_name),
            Ok(len) => to.write_all(&buffer[..len]).in_file(to_name)?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error).in_file(from_name),
        }
    }
}

/// An input that the engine can open by its `path`, until this is dropped.
pub struct Input {
    pub path: PathBuf,
    _directory: Option<Named>,
}

impl Input {
    /// Reads a stream to its end. Any other input is left where it is.
    pub fn open(given: &Path) -> Result<Self> {
        if !is_stream(given) {
            return Ok(Self { path: given.into(), _directory: None });
        }
        let (directory, path) = temporary_path(given)?;
        let label = folder_label();
        let file = File::create_new(&path).in_file(&label)?;
        if is_stdin(given) {
            copy(io::stdin().lock(), given, file, &label)?;
        } else {
            copy(File::open(given).in_file(given)?, given, file, &label)?;
        }
        Ok(Self { path, _directory: Some(directory) })
    }
}

/// The `path` to which the engine writes a result.
pub struct Destination {
    pub path: PathBuf,
    /// There is one if the result is for stdout.
    directory: Option<Named>,
}

impl Destination {
    pub fn new(given: &Path) -> Result<Self> {
        if !is_stdout(given) {
            return Ok(Self { path: given.into(), directory: None });
        }
        let (directory, path) = temporary_path(given)?;
        Ok(Self { path, directory: Some(directory) })
    }

    /// Sends the checked result to stdout, if it is for stdout. A reader that leaves early has only a part of the
    /// result, so here a broken pipe is a failure.
    pub fn deliver(self) -> Result<()> {
        if self.directory.is_none() {
            return Ok(());
        }
        let label = folder_label();
        let file = File::open(&self.path).in_file(&label)?;
        copy(file, &label, io::stdout().lock(), Path::new("standard output"))
    }
}
