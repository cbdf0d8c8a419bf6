//! Writes the lines of prepared source.

use super::language::Language;
use super::lexer::{BLANKS, Line};
use kernpress_base::sys::os;
use std::path::Path;

/// How much the compiler must be able to tell of where a line came from. Each level includes those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Positions {
    #[default]
    Ignored,
    /// No line end is dropped.
    LinesKept,
    /// `#line` gives the number wherever inlining has changed it.
    LinesMarked,
    /// `#line` also gives the file's path.
    FilesMarked,
}

pub struct Output {
    pub bytes: Vec<u8>,
    language: Language,
    strip_comments: bool,
    positions: Positions,
    /// Whether a directive or the end of a file has vanished since the last line that was not blank.
    is_after_seam: bool,
}

impl Output {
    pub fn new(language: Language, strip_comments: bool, positions: Positions) -> Self {
        Self { bytes: Vec::new(), language, strip_comments, positions, is_after_seam: false }
    }

    /// Writes a directive that the source does not have.
    pub fn directive(&mut self, text: &str) {
        self.bytes.extend(text.as_bytes());
        self.bytes.push(b'\n');
        self.is_after_seam = false;
    }

    /// Notes that the next line did not directly follow the last one in the source.
    pub fn seam(&mut self) {
        self.is_after_seam = true;
    }

    /// Tells the compiler where the next line came from, if it needs to know.
    pub fn mark(&mut self, path: &Path, number: usize) {
        match self.positions {
            Positions::Ignored | Positions::LinesKept => {}
            Positions::LinesMarked => self.directive(&format!("#line {number}")),
            Positions::FilesMarked => {
                let name = os::with_slashes(path).replace('\\', "\\\\").replace('"', "\\\"");
                let name = name.replace('\n', "\\n").replace('\r', "\\r");
                self.directive(&format!("#line {number} \"{name}\""));
            }
        }
    }

    pub fn line(&mut self, line: &Line) {
        if self.strip_comments && line.is_blank() {
            if self.positions >= Positions::LinesKept {
                self.bytes.resize(self.bytes.len() + line.next_number - line.number, b'\n');
            }
            return;
        }
        // A macro's name before a seam does not take the parentheses after it as its arguments. An empty directive
        // keeps them apart.
        if self.is_after_seam
            && line.joined.trim_ascii_start().starts_with(b"(")
            && self.language != Language::Wgsl
        {
            self.directive("#");
        }
        self.is_after_seam &= line.is_blank();
        let text = if self.strip_comments { self.stripped(line) } else { line.text };
        self.bytes.extend(text);
        self.bytes.push(b'\n');
        // A backslash at the very end of a file must not join the next file's first line.
        if self.ends_in_backslash(text) {
            self.bytes.push(b'\n');
        }
    }

    /// The line without its comments, unless one of them makes a difference.
    fn stripped<'a>(&self, line: &'a Line) -> &'a [u8] {
        let code = without_final_blanks(&line.code);
        let line_ends = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
        let moves_lines = self.positions >= Positions::LinesKept && line_ends(code) != line_ends(line.text);
        // With nothing after it, the backslash would continue the line.
        if moves_lines || self.ends_in_backslash(code) { line.text } else { code }
    }

    fn ends_in_backslash(&self, text: &[u8]) -> bool {
        match self.language {
            Language::C => without_final_blanks(text).ends_with(b"\\"),
            Language::Glsl => text.ends_with(b"\\"),
            Language::Wgsl => false,
        }
    }
}

fn without_final_blanks(text: &[u8]) -> &[u8] {
    let blanks = text.iter().rev().take_while(|byte| BLANKS.contains(byte)).count();
    &text[..text.len() - blanks]
}
