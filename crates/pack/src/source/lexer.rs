//! Cuts source into logical lines, knowing comments, literals and line continuations.
//!
//! In C, a backslash at the end of a line joins it to the next before anything else is recognised. So a
//! continuation may stand anywhere, even between the two characters of `/*`. Trigraphs are refused where they
//! would matter, since OpenCL C reads them and C++17 does not.

use super::directive::{Directive, FILE_DIRECTIVES};
use super::language::Language;
use super::macros::FILE_TESTS;
use kernpress_base::error::{Result, fail};
use kernpress_base::text::decode_text;

/// White space within a line.
pub const BLANKS: &[u8] = b" \t\x0b\x0c";
/// The last characters of the trigraphs for `#`, `\` and `^`. The others change no directive, comment or literal.
const TRIGRAPH_ENDS: &[u8] = b"=/'";
/// What else ends a line in WGSL, and so a comment.
const OTHER_LINE_ENDS: [&str; 5] = ["\x0b", "\x0c", "\u{85}", "\u{2028}", "\u{2029}"];
/// C++ allows no more characters between the `"` and the `(` of a raw string.
const MAX_RAW_DELIMITER: usize = 16;
/// How far back the start of a number is looked for. This keeps the work linear.
const MAX_NUMBER_LEN: usize = 64;
/// How far into a line a `<header>` is looked for, for the same reason.
const MAX_HEADER_COLUMN: usize = 1024;

/// A line as the preprocessor sees it. Continuations and comments may make it span several.
#[derive(Debug)]
pub struct Line<'a> {
    /// The number of its first physical line.
    pub number: usize,
    /// The number of the physical line after its last.
    pub next_number: usize,
    /// All of it but its last line end.
    pub text: &'a [u8],
    /// The text with a space in place of each comment.
    pub code: Vec<u8>,
    /// The code without its continuations.
    pub joined: Vec<u8>,
}

impl Line<'_> {
    pub fn is_blank(&self) -> bool {
        self.code.trim_ascii().is_empty()
    }
}

/// A file's text, with `\n` for line ends.
pub fn normalise(content: &[u8]) -> Vec<u8> {
    let text = decode_text(content);
    let mut unix = Vec::with_capacity(text.len());
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'\r' if text.get(at + 1) == Some(&b'\n') => {}
            b'\r' => unix.push(b'\n'),
            _ => unix.push(byte),
        }
    }
    unix
}

/// The logical lines of normalised text.
pub fn lines(text: &[u8], language: Language) -> Result<Vec<Line<'_>>> {
    let scanner = Scanner { text, language };
    let mut lines = Vec::new();
    let mut at = 0;
    let mut number = 1;
    while at < text.len() {
        let start = at;
        let (mut code, mut joined) = (Vec::new(), Vec::new());
        while !scanner.ends_line(at) {
            match scanner.token(at, &joined) {
                Token::Code { end } => {
                    code.extend(&text[at..end]);
                    scanner.join(at, end, &mut joined);
                    at = end;
                }
                Token::Comment { end } => {
                    code.push(b' ');
                    joined.push(b' ');
                    at = end;
                }
                Token::Unended(what) => fail!(Damaged, "line {number}: {what} never ends"),
            }
        }
        let next_number = number + 1 + memchr::memchr_iter(b'\n', &text[start..at]).count();
        let line = Line { number, next_number, text: &text[start..at], code, joined };
        if language == Language::C && has_trigraph(&line) {
            fail!(
                Unsupported,
                "line {number}: only some compilers read the trigraph here; put a space between the ??"
            );
        }
        if language == Language::C && is_warning_with_long_comment(&line) {
            fail!(
                Unsupported,
                "line {number}: compilers differ on whether /* begins a comment in a #warning"
            );
        }
        lines.push(line);
        number = next_number;
        at += 1;
    }
    Ok(lines)
}

/// Whether a trigraph could change the line's meaning. In a comment, only one that continues the line can.
fn has_trigraph(line: &Line) -> bool {
    let continues = |physical: &[u8]| physical.trim_ascii_end().ends_with(b"??/");
    line.code.windows(3).any(|three| three.starts_with(b"??") && TRIGRAPH_ENDS.contains(&three[2]))
        || line.text.split(|&byte| byte == b'\n').any(continues)
}

/// clang takes the rest of a `#warning` as it is, so the lines that such a comment goes on to are code there.
fn is_warning_with_long_comment(line: &Line) -> bool {
    let code_lines = 1 + memchr::memchr_iter(b'\n', &line.code).count();
    code_lines < line.next_number - line.number
        && Directive::of(line).is_some_and(|directive| directive.name == "warning")
        && !line.text.trim_ascii_start().starts_with(b"/*")
}

/// Bytes that are taken together, up to the position `end`.
enum Token {
    /// A literal, some continuations, or any other single byte.
    Code {
        end: usize,
    },
    Comment {
        end: usize,
    },
    /// It says what has begun.
    Unended(&'static str),
}

/// Finds where things end. No position that it returns is past the end of the text.
struct Scanner<'a> {
    text: &'a [u8],
    language: Language,
}

impl Scanner<'_> {
    fn byte(&self, at: usize) -> Option<u8> {
        self.text.get(at).copied()
    }

    fn ends_line(&self, at: usize) -> bool {
        matches!(self.byte(at), None | Some(b'\n'))
    }

    fn skip_continuations(&self, at: usize) -> usize {
        let mut at = at.min(self.text.len());
        while self.language != Language::Wgsl && self.byte(at) == Some(b'\\') {
            // C compilers continue a line even if blanks follow its backslash.
            let is_skipped = |byte: &&u8| self.language == Language::C && BLANKS.contains(byte);
            let line_end = at + 1 + self.text[at + 1..].iter().take_while(is_skipped).count();
            if self.byte(line_end) != Some(b'\n') {
                break;
            }
            at = line_end + 1;
        }
        at
    }

    /// Appends the text from `start` to `end`, without its continuations.
    fn join(&self, start: usize, end: usize, joined: &mut Vec<u8>) {
        let mut at = self.skip_continuations(start);
        while at < end {
            joined.push(self.text[at]);
            at = self.after(at);
        }
    }

    /// The position of the character that follows the one at `at`.
    fn after(&self, at: usize) -> usize {
        self.skip_continuations(at + 1)
    }

    /// The token at `at`, which follows the joined `code` on its line.
    fn token(&self, at: usize, code: &[u8]) -> Token {
        let end = match self.text[at] {
            b'/' => match self.byte(self.after(at)) {
                Some(b'/') => return self.line_comment(at),
                Some(b'*') => return self.block_comment(at),
                _ => at + 1,
            },
            b'\\' => self.skip_continuations(at).max(at + 1),
            b'<' => self.header_name_end(at, code).unwrap_or(at + 1),
            // Only a directive of some preprocessor has a string there.
            b'"' if self.language != Language::C => self.literal_end(at),
            _ if self.language != Language::C => at + 1,
            b'"' if ends_with_raw_prefix(code) => {
                return self.raw_string(at).unwrap_or_else(|| Token::Code { end: self.literal_end(at) });
            }
            // A quote inside a number separates digits.
            b'\'' if ends_with_number(code) => at + 1,
            b'"' | b'\'' => self.literal_end(at),
            _ => at + 1,
        };
        Token::Code { end }
    }

    fn line_comment(&self, start: usize) -> Token {
        let is_other_end = |at: usize| {
            self.language == Language::Wgsl
                && OTHER_LINE_ENDS.iter().any(|end| self.text[at..].starts_with(end.as_bytes()))
        };
        let mut end = start;
        while !self.ends_line(end) && !is_other_end(end) {
            end = self.after(end);
        }
        // The next line is code before GLSL 4.20, and a comment from then on. As it is, it stays right for both.
        if self.language == Language::Glsl && self.text[start..end].contains(&b'\n') {
            return Token::Code { end };
        }
        Token::Comment { end }
    }

    fn block_comment(&self, start: usize) -> Token {
        let mut depth = 1;
        let mut at = self.after(self.after(start));
        while let Some(byte) = self.byte(at) {
            at = self.after(at);
            match (byte, self.byte(at)) {
                (b'*', Some(b'/')) if depth == 1 => return Token::Comment { end: at + 1 },
                (b'*', Some(b'/')) => depth -= 1,
                (b'/', Some(b'*')) if self.language == Language::Wgsl => depth += 1,
                _ => continue,
            }
            at = self.after(at);
        }
        Token::Unended("a comment")
    }

    /// The end of the string or character whose quote is at `start`. One that is not closed ends with
    /// its line, as an apostrophe in the text of an `#error` does.
    fn literal_end(&self, start: usize) -> usize {
        let quote = self.text[start];
        let mut at = self.after(start);
        while !self.ends_line(at) {
            match self.text[at] {
                byte if byte == quote => return at + 1,
                b'\\' => at = self.after(self.after(at)),
                _ => at = self.after(at),
            }
        }
        at
    }

    /// The end of the `<header>` at `start`, if the `code` before it calls for one. It holds no comments or literals.
    fn header_name_end(&self, start: usize, code: &[u8]) -> Option<usize> {
        let room = MAX_HEADER_COLUMN.checked_sub(code.len())?;
        let code = code.trim_ascii();
        let directive = code.strip_prefix(b"#").or(code.strip_prefix(b"%:"))?.trim_ascii_start();
        let operator = directive.strip_suffix(b"(").unwrap_or_default().trim_ascii_end();
        if !FILE_DIRECTIVES.iter().any(|name| directive == name.as_bytes())
            && !FILE_TESTS.iter().any(|name| operator.ends_with(name.as_bytes()))
        {
            return None;
        }
        let mut rest = self.text[start..].iter().take(room).take_while(|&&byte| byte != b'\n');
        Some(start + rest.position(|&byte| byte == b'>')? + 1)
    }

    /// `"delimiter( ... )delimiter"`, if that begins at `start`.
    fn raw_string(&self, start: usize) -> Option<Token> {
        let after_quote = &self.text[start + 1..];
        let delimiter_len = after_quote.iter().take(MAX_RAW_DELIMITER + 1).position(|&byte| byte == b'(')?;
        let delimiter = &after_quote[..delimiter_len];
        if delimiter.iter().any(|byte| b" \n\\)\"".contains(byte)) {
            return None;
        }
        let close = [b")", delimiter, b"\""].concat();
        Some(match memchr::memmem::find(&self.text[start..], &close) {
            Some(offset) => Token::Code { end: start + offset + close.len() },
            None => Token::Unended("a raw string"),
        })
    }
}

/// Whether the last word of `code` makes the string after it a raw one.
fn ends_with_raw_prefix(code: &[u8]) -> bool {
    // One byte more than the longest prefix is enough to rule out a longer word.
    let last_bytes = code.iter().rev().take("u8R".len() + 1);
    let len = last_bytes.take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    matches!(&code[code.len() - len..], b"R" | b"LR" | b"uR" | b"UR" | b"u8R")
}

/// Whether the last word of `code` begins with a decimal digit, and ends with a digit of any base.
fn ends_with_number(code: &[u8]) -> bool {
    let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_'".contains(byte);
    let first = code.iter().rev().take(MAX_NUMBER_LEN).take_while(is_in_word).last();
    first.is_some_and(u8::is_ascii_digit) && code.last().is_some_and(u8::is_ascii_hexdigit)
}
