//! Decides, once all of a source has been read, what its text needs in order to mean the same, or that it cannot.

use super::language::Language;
use super::macros::{FILE_TESTS, FileTest, Macros, ONCE, POP_MACRO, Place};
use super::options::SourceOptions;
use super::output::Positions;
use super::search::{FileId, Found, find};
use super::tokens::Tokens;
use kernpress_base::error::{Context, Error, ErrorKind, Result};
use std::collections::BTreeSet;

const LINE_WORDS: [&str; 2] = ["__LINE__", "__builtin_LINE"];
const FILE_WORDS: [&str; 3] = ["__FILE__", "__FILE_NAME__", "__builtin_FILE"];
/// These depend on which file they are in, and `#line` cannot restore them.
const NESTING_WORDS: [&str; 3] = ["__INCLUDE_LEVEL__", "__BASE_FILE__", "__TIMESTAMP__"];
const PRAGMA_OPERATORS: [&str; 2] = ["_Pragma", "__pragma"];

/// The precautions that a source needs. Most need none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Precautions {
    pub positions: Positions,
    /// Whether a macro may undefine a guard, so that no guarded header may be left out.
    pub distrusts_guards: bool,
}

/// What one pass over a source has seen.
#[derive(Default)]
pub struct Seen {
    pub macros: Macros,
    /// The files whose text was written more than once.
    pub repeated: BTreeSet<FileId>,
    /// Whether any directive was replaced.
    pub has_replaced: bool,
    /// Whether it includes files that were not read, as comments are only being stripped.
    pub has_unread_includes: bool,
}

fn refuse<T>(place: &Place, cause: &str) -> Result<T> {
    Err(Error::new(ErrorKind::Unsupported, cause))
        .at(format_args!("line {}", place.line))
        .in_file(&place.path)
}

impl Seen {
    /// Fails if no precaution is enough.
    pub fn precautions(&self, options: &SourceOptions, language: Language) -> Result<Precautions> {
        if options.inline_includes {
            self.check_file_tests(options)?;
            self.check_hidden_once()?;
        }
        let everywhere = self.macros.everywhere();
        let (line, file) = (everywhere.find(&LINE_WORDS), everywhere.find(&FILE_WORDS));
        if !self.has_replaced {
            // A header that was not read may use `__LINE__` in a macro.
            let keeps_lines = line.is_some() || self.has_unread_includes;
            let positions = if keeps_lines { Positions::LinesKept } else { Positions::Ignored };
            return Ok(Precautions { positions, distrusts_guards: false });
        }
        if let Some((word, place)) = everywhere.find(&NESTING_WORDS) {
            return refuse(place, &format!("{word} would change once the includes are inlined"));
        }
        let mut positions = Positions::Ignored;
        if let Some((word, place)) = file.or(line) {
            self.check_marking(word, place, language)?;
            positions = if file.is_some() { Positions::FilesMarked } else { Positions::LinesMarked };
        }
        Ok(Precautions { positions, distrusts_guards: everywhere.find(&[POP_MACRO]).is_some() })
    }

    /// Only a test for one of the compiler's own headers has the same answer once the files are gone.
    fn check_file_tests(&self, options: &SourceOptions) -> Result<()> {
        let is_compilers_own = |name: &String| {
            matches!(find(name, None, &options.include_folders), Found::CompilersOwn)
                && !Tokens(name).any(|token| self.macros.is_defined(token))
        };
        for FileTest { operator, name, place } in &self.macros.file_tests {
            if !name.as_ref().is_some_and(is_compilers_own) {
                return refuse(place, &format!("{operator} cannot be answered once the files are gone"));
            }
        }
        if let Some((operator, place)) = self.macros.in_conditions().find(&FILE_TESTS) {
            let cause = format!(
                "## may form {operator} from this line, which cannot be answered once the files are gone"
            );
            return refuse(place, &cause);
        }
        Ok(())
    }

    /// `_Pragma("once")` matters only in a file that is included again.
    fn check_hidden_once(&self) -> Result<()> {
        let expansion = self.macros.in_files(&self.repeated);
        if let (Some((operator, _)), Some((_, place))) =
            (expansion.find(&PRAGMA_OPERATORS), expansion.find(&[ONCE]))
        {
            let cause = format!(
                "{operator} may be given \"once\" in a header that is included again; write #pragma once"
            );
            return refuse(place, &cause);
        }
        Ok(())
    }

    /// Fails unless `#line` can keep the value of `word`, which is used at `place`.
    fn check_marking(&self, word: &str, place: &Place, language: Language) -> Result<()> {
        // GLSL's versions disagree on which line `#line` numbers.
        if language != Language::C {
            return refuse(place, &format!("{word} would change once the includes are inlined"));
        }
        if let Some(place) = &self.macros.line_directive {
            return refuse(
                place,
                &format!("after this #line, {word} would change once the includes are inlined"),
            );
        }
        // An `#elif` is read straight after a skipped branch, in which no `#line` counts.
        if let Some((word, place)) = self.macros.in_elif_conditions().find(&LINE_WORDS) {
            return refuse(
                place,
                &format!(
                    "{word} may be used by an #elif, where it would change once the includes are inlined"
                ),
            );
        }
        Ok(())
    }
}
