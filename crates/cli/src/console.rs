//! The terminal: results to stdout, errors and progress to stderr, and signals.

use crate::pipes;
use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use kernpress_engine::internal::{Printable, is_unprintable, prepare_process};
use kernpress_engine::{Error, ErrorKind, Skipped, Work};
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

const BAR_REFRESH: Duration = Duration::from_millis(250);

/// Prints an error or a warning. There is nowhere to report that this failed.
pub fn complain(label: &str, message: impl Display) {
    let message = pipes::with_given_names(Printable(message).to_string());
    let _ = writeln!(io::stderr(), "kernpress: {label}: {message}");
}

/// Warns of the files in `input` that were not opened.
pub fn warn_of_skipped(input: &Path, skipped: &[Skipped]) {
    for warning in Skipped::warnings(skipped) {
        complain("warning", format_args!("{}: {warning}", input.display()));
    }
}

pub struct Console {
    pub json: bool,
    failed: AtomicBool,
    /// The file that is being worked on, which the message of a signal names.
    current: Arc<Mutex<Option<PathBuf>>>,
    pub work: Work,
}

impl Console {
    /// From here on, a signal removes the temporary files and ends the program.
    pub fn new(json: bool, threads: Option<NonZeroUsize>) -> Self {
        let mut work = Work::default();
        work.threads = threads;
        let current = Arc::new(Mutex::new(None::<PathBuf>));
        let interrupted = current.clone();
        prepare_process(move || {
            let Some(path) = interrupted.lock().unwrap_or_else(PoisonError::into_inner).take() else {
                return;
            };
            let error = Err::<(), _>(Error::new(ErrorKind::Interrupted, "interrupted"));
            if let Err(error) = kernpress_engine::internal::Context::in_file(error, &path) {
                complain("error", &error);
                if json {
                    let _ = print_error_json(&path, &error);
                }
            }
        });
        Self { json, failed: false.into(), current, work }
    }

    fn set_current(&self, path: Option<&Path>) {
        *self.current.lock().unwrap_or_else(PoisonError::into_inner) = path.map(PathBuf::from);
    }

    /// Reports an error after which the work goes on.
    pub fn fail(&self, error: impl Display) {
        self.failed.store(true, Relaxed);
        complain("error", error);
    }

    pub fn exit_code(&self) -> ExitCode {
        if self.failed.load(Relaxed) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }

    /// Runs one file's operation and prints its result, a line at a time, or its errors.
    /// Only an unwritable stdout stops the files that follow.
    pub fn report<T: serde::Serialize>(
        &self,
        path: &Path,
        operation: impl FnOnce() -> kernpress_engine::Result<T>,
        lines: impl FnOnce(&T) -> Vec<String>,
    ) -> anyhow::Result<()> {
        self.set_current(Some(path));
        let result = operation();
        self.set_current(None);
        match result {
            Ok(result) if self.json => print_json(&result),
            Ok(result) => {
                let lines = Vec::from_iter(lines(&result).iter().map(|line| Printable(line).to_string()));
                print(pipes::with_given_names(lines.join("\n")))
            }
            Err(error) => {
                self.fail(&error);
                error.others().iter().for_each(|other| self.fail(other));
                if self.json { print_error_json(path, &error) } else { Ok(()) }
            }
        }
    }

    /// Shows a progress bar on a terminal, if `operation` lasts long enough to need one.
    pub fn with_bar<T>(&self, operation: impl FnOnce() -> T) -> T {
        if !io::stderr().is_terminal() {
            return operation();
        }
        let (running, finished) = mpsc::channel::<()>();
        thread::scope(|scope| {
            // With no thread to be had, there is no bar.
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                let template = "{wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left";
                let bar = ProgressBar::new(0)
                    .with_style(ProgressStyle::with_template(template).expect("a valid template"));
                while finished.recv_timeout(BAR_REFRESH) == Err(RecvTimeoutError::Timeout) {
                    let (done, total) = self.work.progress.position();
                    bar.set_length(total);
                    bar.set_position(done);
                }
                bar.finish_and_clear();
            });
            let _running = running;
            operation()
        })
    }
}

fn print_error_json(path: &Path, error: &Error) -> anyhow::Result<()> {
    print_json(&serde_json::json!({ "path": path.to_string_lossy(), "error": error }))
}

/// JSON needs only the control characters below a space escaped. A terminal acts on others too.
fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut line = String::new();
    for c in pipes::with_given_names_in_json(serde_json::to_string(value)?).chars() {
        if is_unprintable(c) {
            line += &format!("\\u{:04x}", u32::from(c));
        } else {
            line.push(c);
        }
    }
    print(line)
}

/// Prints to stdout, unless that carries the resulting file. A reader that has gone away, as `head` does, is no failure.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    let (printed, stream) = if pipes::is_stdout_claimed() {
        (writeln!(io::stderr(), "{text}"), "standard error")
    } else {
        (writeln!(io::stdout(), "{text}"), "standard output")
    };
    match printed {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context(stream),
    }
}

/// Names the text files that `--inline-includes` or `--strip-comments` has passed over.
pub fn warn_of_unprepared(names: &[String]) {
    const MOST_NAMED: usize = 10;
    if names.is_empty() {
        return;
    }
    let (named, rest) = names.split_at(names.len().min(MOST_NAMED));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    let named = named.join(", ");
    complain(
        "warning",
        format_args!("{named}{more}: not taken for source, and left as it is; --extension adds a kind"),
    );
}
