//! A preprocessor directive, such as `#ifndef NAME`.

use super::lexer::Line;
use super::tokens::{Tokens, is_word};

/// The directives that read a file.
pub const FILE_DIRECTIVES: [&str; 5] = ["include", "include_next", "import", "embed", "__include_macros"];

#[derive(Debug)]
pub struct Directive {
    /// The token after the `#`, if there is one.
    pub name: String,
    /// The rest of the line, with no comments, continuations or blanks around it.
    pub argument: String,
}

/// What a directive does to the nesting of conditionals.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nesting {
    Opens,
    /// It ends one branch of a conditional, and begins the next.
    Switches,
    Closes,
    Keeps,
}

impl Directive {
    /// The directive on `line`, if it has one.
    pub fn of(line: &Line) -> Option<Self> {
        let code = String::from_utf8_lossy(&line.joined);
        let code = code.trim();
        // `%:` is another spelling of `#`.
        let mut tokens = Tokens(code.strip_prefix('#').or(code.strip_prefix("%:"))?);
        let name = tokens.next().unwrap_or_default();
        Some(Self { name: name.into(), argument: tokens.0.trim().into() })
    }

    pub fn tokens(&self) -> Tokens<'_> {
        Tokens(&self.argument)
    }

    pub fn nesting(&self) -> Nesting {
        match self.name.as_str() {
            "if" | "ifdef" | "ifndef" => Nesting::Opens,
            "else" | "elif" | "elifdef" | "elifndef" => Nesting::Switches,
            "endif" => Nesting::Closes,
            _ => Nesting::Keeps,
        }
    }

    /// The one condition that is known to be false whatever macros are set.
    pub fn is_if_zero(&self) -> bool {
        self.name == "if" && self.argument == "0"
    }

    pub fn reads_file(&self) -> bool {
        FILE_DIRECTIVES.contains(&self.name.as_str())
    }

    /// Whether it is a `#pragma` that begins with these words. Compilers only warn about further ones.
    pub fn is_pragma(&self, words: &[&str]) -> bool {
        self.name == "pragma" && self.tokens().accept(words)
    }

    pub fn is_pragma_once(&self) -> bool {
        self.is_pragma(&["once"])
    }

    /// Whether it is `#line 7`, or the `# 7` that a preprocessor writes.
    pub fn sets_line_number(&self) -> bool {
        self.name == "line" || self.name.starts_with(|c: char| c.is_ascii_digit())
    }

    /// `NAME`, from `#pragma pop_macro("NAME")`.
    pub fn popped_macro(&self) -> Option<&str> {
        let mut tokens = self.tokens();
        if self.name != "pragma" || !tokens.accept(&["pop_macro", "(", "\""]) {
            return None;
        }
        let name = tokens.next()?;
        if tokens.accept(&["\"", ")"]) { Some(name) } else { None }
    }

    /// `NAME`, from `#ifndef NAME` or `#if !defined(NAME)`. It is in ASCII, as other names have several spellings.
    pub fn macro_tested_for_absence(&self) -> Option<&str> {
        let name = match (self.name.as_str(), &Vec::from_iter(self.tokens())[..]) {
            ("ifndef", &[name]) | ("if", &["!", "defined", name] | &["!", "defined", "(", name, ")"]) => name,
            _ => return None,
        };
        if is_word(name) && name.is_ascii() && !name.contains('\\') { Some(name) } else { None }
    }
}
