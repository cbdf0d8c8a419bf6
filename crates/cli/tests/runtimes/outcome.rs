//! What a reader did with a stored form.

use kernpress_fixtures::*;
use std::process::Output;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// It gave the code that was stored.
    Reads,
    /// It reported success, and gave other code.
    WrongCode,
    /// It reported an error.
    Fails,
    /// It died of a signal.
    Crashes,
}

impl Outcome {
    /// Runs a reader's `script`. If that succeeds, `is_right` judges the result, given its stdout.
    ///
    /// A reader refuses its input with status 1. Any other status, such as that of a missing peer, is
    /// no outcome, and fails the test.
    pub fn of(dir: &Dir, script: &str, is_right: impl FnOnce(&str) -> bool) -> Self {
        let Output { status, stdout, stderr } = dir.command(script).output().unwrap();
        let [stdout, stderr] = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes));
        println!("$ {script}\n{stdout}{stderr}{status}");
        match status.code() {
            Some(0) if is_right(&stdout) => Self::Reads,
            Some(0) => Self::WrongCode,
            Some(1) => Self::Fails,
            None | Some(129..) => Self::Crashes,
            Some(_) => panic!("the reader did not run: {script}\n{stderr}"),
        }
    }

    /// The outcome of several tries: the first that went wrong, if any did.
    pub fn of_all(tries: impl IntoIterator<Item = Self>) -> Self {
        tries.into_iter().find(|&outcome| outcome != Self::Reads).unwrap_or(Self::Reads)
    }

    /// How the table spells it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Reads => "reads",
            Self::WrongCode => "wrong code",
            Self::Fails => "fails",
            Self::Crashes => "crashes",
        }
    }
}
