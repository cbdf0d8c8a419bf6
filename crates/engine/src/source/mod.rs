//! Kernel source: its includes and its comments.
//!
//! The `lexer` cuts text into lines as a C preprocessor does, and some of those are a `directive`.
//! `includes` writes the lines out again, and asks `guards` and `scopes` which headers it may leave out.

mod directive;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod guards;
mod includes;
mod language;
mod lexer;
mod scopes;

pub use includes::{SourceOptions, prepare};
pub use language::SourceExtension;
