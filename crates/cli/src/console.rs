//! The terminal: results to stdout, errors and progress to stderr, and signals.

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use kernpress_engine::{ErrorKind, Work};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

const BAR_REFRESH: Duration = Duration::from_millis(250);

/// Prints an error or a warning. There is nowhere to report that this failed.
pub fn complain(label: &str, message: impl Display) {
    let _ = writeln!(io::stderr(), "kernpress: {label}: {message}");
}

pub struct Console {
    json: bool,
    failed: AtomicBool,
    pub work: Work,
}

impl Console {
    /// From here on, a signal cancels the work, so that temporary files are removed.
    pub fn new(json: bool, threads: Option<NonZeroUsize>) -> anyhow::Result<Self> {
        let mut work = Work::default();
        work.threads = threads;
        let progress = work.progress.clone();
        // Catching SIGXFSZ turns a write past the file-size limit into an ordinary error.
        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGXFSZ])?;
        thread::spawn(move || {
            signals.forever().filter(|&signal| signal != SIGXFSZ).for_each(|_| progress.cancel())
        });
        Ok(Self { json, failed: false.into(), work })
    }

    /// Reports an error after which the work goes on.
    pub fn fail(&self, error: impl Display) {
        self.failed.store(true, Relaxed);
        complain("error", error);
    }

    pub fn exit_code(&self) -> ExitCode {
        if self.failed.load(Relaxed) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }

    /// Runs one file's operation and prints its result or its error.
    /// Only an interrupt or an unwritable stdout stops the files that follow.
    pub fn report<T: serde::Serialize>(
        &mut self,
        path: &Path,
        operation: impl FnOnce(&Self) -> kernpress_engine::Result<T>,
        text: impl FnOnce(&T) -> String,
    ) -> anyhow::Result<()> {
        let error = match operation(self) {
            Ok(result) if self.json => return print(serde_json::to_string(&result)?),
            Ok(result) => return print(text(&result)),
            Err(error) => error,
        };
        if self.json {
            print(serde_json::json!({ "path": path.to_string_lossy(), "error": error }))?;
        }
        if error.kind() == ErrorKind::Interrupted {
            return Err(error.into());
        }
        self.fail(error);
        Ok(())
    }

    /// Shows a progress bar on a terminal, if `operation` lasts long enough to need one.
    pub fn with_bar<T>(&self, operation: impl FnOnce() -> T) -> T {
        if !io::stderr().is_terminal() {
            return operation();
        }
        let (running, finished) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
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

/// A reader that has gone away, as `head` does, is no failure.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("standard output"),
    }
}
