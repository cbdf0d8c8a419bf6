//! Calls the engine on the files of a scratch directory.

use kernpress_engine::{Error, Result};
use kernpress_fixtures::{Dir, assert_has};
use std::fmt::Debug;

/// Checks that `operation` fails, names `cause`, and leaves no new file in `dir`.
#[track_caller]
pub fn assert_fails<T: Debug>(dir: &Dir, cause: &str, operation: impl FnOnce() -> Result<T>) {
    let before = dir.names(".");
    let error = operation().expect_err(cause);
    let messages = Vec::from_iter([&error].into_iter().chain(error.others()).map(Error::to_string));
    assert_has(&messages.join("\n"), cause);
    assert_eq!(dir.names("."), before);
}
