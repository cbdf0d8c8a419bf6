//! Cuts source into logical lines, knowing comments, literals and line continuations.
//!
//! In C, a backslash at the end of a line joins it to the next before anything else is recognised. So a
//! continuation may stand anywhere, even between the two characters of `/*`. Trigraphs are not read.

use super::language::Language;
use crate::base::text::BYTE_ORDER_MARK;

const CONTINUATION: &[u8] = b"\\\n";
/// What else ends a line in WGSL, and so a comment.
const OTHER_LINE_ENDS: [&str; 5] = ["\x0b", "\x0c", "\u{85}", "\u{2028}", "\u{2029}"];
/// C++ allows no more characters between the `"` and the `(` of a raw string.
const MAX_RAW_DELIMITER: usize = 16;
/// How far back the start of a number is looked for. This keeps the work linear.
const MAX_NUMBER_LEN: usize = 64;

/// A line as the preprocessor sees it. Continuations and comments may make it span several.
#[derive(Debug)]
pub struct Line<'a> {
    /// The number of its first physical line.
    pub number: usize,
    /// All of it but its last line end.
    pub text: &'a [u8],
    /// The text with a space in place of each comment.
    pub code: Vec<u8>,
}

impl Line<'_> {
    pub fn is_blank(&self) -> bool {
        self.code.trim_ascii().is_empty()
    }
}

/// A `/*` with no `*/`.
#[derive(Debug)]
pub struct UnendedComment {
    /// The number of the logical line that it is on.
    pub line: usize,
}

/// The text with `\n` for line ends, and with no byte-order mark.
pub fn normalise(text: &[u8], language: Language) -> Vec<u8> {
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    let mut unix = Vec::with_capacity(text.len());
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'\r' if text.get(at + 1) == Some(&b'\n') => {}
            b'\r' => unix.push(b'\n'),
            _ => unix.push(byte),
        }
    }
    if language != Language::C {
        return unix;
    }
    let lines = unix.split(|&byte| byte == b'\n').map(|line| {
        // Compilers continue a line even if blanks follow its backslash.
        let trimmed = line.trim_ascii_end();
        if trimmed.ends_with(b"\\") { trimmed } else { line }
    });
    Vec::from_iter(lines).join(&b'\n')
}

/// The logical lines of normalised text.
pub fn lines(text: &[u8], language: Language) -> Result<Vec<Line<'_>>, UnendedComment> {
    let scanner = Scanner { text, language };
    let mut lines = Vec::new();
    let mut at = 0;
    let mut number = 1;
    while at < text.len() {
        let start = at;
        let mut code = Vec::new();
        while !scanner.ends_line(at) {
            match scanner.token(at, &code) {
                Token::Code { end } => {
                    code.extend(&text[at..end]);
                    at = end;
                }
                Token::Comment { end } => {
                    code.push(b' ');
                    at = end;
                }
                Token::UnendedComment => return Err(UnendedComment { line: number }),
            }
        }
        let line = Line { number, text: &text[start..at], code };
        number += 1 + memchr::memchr_iter(b'\n', line.text).count();
        lines.push(line);
        at += 1;
    }
    Ok(lines)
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
    UnendedComment,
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
        while self.language != Language::Wgsl && self.text[at..].starts_with(CONTINUATION) {
            at += CONTINUATION.len();
        }
        at
    }

    /// The position of the character that follows the one at `at`.
    fn after(&self, at: usize) -> usize {
        self.skip_continuations(at + 1)
    }

    /// The token at `at`, which follows `code` on its line.
    fn token(&self, at: usize, code: &[u8]) -> Token {
        let end = match self.text[at] {
            b'/' => match self.byte(self.after(at)) {
                Some(b'/') => return self.line_comment(at),
                Some(b'*') => return self.block_comment(at),
                _ => at + 1,
            },
            b'\\' => self.skip_continuations(at).max(at + 1),
            // Only a directive of some preprocessor has a string there.
            b'"' if self.language != Language::C => self.literal_end(at),
            _ if self.language != Language::C => at + 1,
            b'"' if ends_with_raw_prefix(code) => {
                self.raw_string_end(at).unwrap_or_else(|| self.literal_end(at))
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
        Token::UnendedComment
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

    /// The end of `"delimiter( ... )delimiter"`, if that begins at `start`. One with no end takes the rest.
    fn raw_string_end(&self, start: usize) -> Option<usize> {
        let after_quote = &self.text[start + 1..];
        let delimiter_len = after_quote.iter().take(MAX_RAW_DELIMITER + 1).position(|&byte| byte == b'(')?;
        let delimiter = &after_quote[..delimiter_len];
        if delimiter.iter().any(|byte| b" \n\\)\"".contains(byte)) {
            return None;
        }
        let close = [b")", delimiter, b"\""].concat();
        Some(match memchr::memmem::find(&self.text[start..], &close) {
            Some(offset) => start + offset + close.len(),
            None => self.text.len(),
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
