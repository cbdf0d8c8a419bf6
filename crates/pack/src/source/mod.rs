//! Kernel source: its includes and its comments.
//!
//! The `lexer` cuts text into lines as a C preprocessor does, and some of those are a `directive`. `includes` follows
//! them through the files that `search` finds, asks `guards` and `scopes` which headers it may leave out, and hands the
//! lines to `output`. Meanwhile `macros` collects what the source could expand to, and `checks` then decides whether
//! the result means the same.

mod checks;
mod directive;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod guards;
mod includes;
mod language;
mod lexer;
mod macros;
mod options;
mod output;
mod scopes;
mod search;
mod stand_ins;
mod tokens;

pub use includes::prepare;
pub use language::SourceExtension;
pub use options::SourceOptions;
