//! Cuts PTX into tokens as ptxas does. Line ends are white space like any other, and strings have no escapes.

use memchr::memmem;
use std::ops::Range;

pub struct Token<'a> {
    pub text: &'a [u8],
    /// Where it lies in the module.
    pub range: Range<usize>,
}

/// A comment or a string that never ends is the last token.
#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a [u8],
    /// The end of the last token.
    pub at: usize,
}

#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$%".contains(&byte)
}

/// The length of `text` up to the end of the first `close` that follows `open`.
fn enclosed_len(text: &[u8], open: &[u8], close: &[u8]) -> Option<usize> {
    Some(open.len() + memmem::find(&text[open.len()..], close)? + close.len())
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    /// Moves past the next token and returns it, if it passes the `test`.
    pub fn next_if(&mut self, test: impl Fn(&[u8]) -> bool) -> Option<Token<'a>> {
        let mut ahead = self.clone();
        let token = ahead.next().filter(|token| test(token.text))?;
        *self = ahead;
        Some(token)
    }

    pub fn accept(&mut self, expected: &str) -> Option<Token<'a>> {
        self.next_if(|text| text == expected.as_bytes())
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    #[inline]
    fn next(&mut self) -> Option<Token<'a>> {
        let mut rest = &self.text[self.at..];
        let len = loop {
            rest = rest.trim_ascii_start();
            let comment_len = match rest {
                [] => return None,
                [b'/', b'/', ..] => enclosed_len(rest, b"//", b"\n").unwrap_or(rest.len()),
                [b'/', b'*', ..] => match enclosed_len(rest, b"/*", b"*/") {
                    Some(len) => len,
                    None => break rest.len(),
                },
                [b'"', ..] => break enclosed_len(rest, b"\"", b"\"").unwrap_or(rest.len()),
                [first, others @ ..] if *first == b'.' || is_word_byte(*first) => {
                    break 1 + others.iter().take_while(|&&byte| is_word_byte(byte)).count();
                }
                _ => break 1,
            };
            rest = &rest[comment_len..];
        };
        let start = self.text.len() - rest.len();
        self.at = start + len;
        Some(Token { text: &rest[..len], range: start..self.at })
    }
}
