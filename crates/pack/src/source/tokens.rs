//! Cuts a line that has no comments into words and punctuation.
//!
//! The text of a literal is cut like any other, since `_Pragma` turns it into tokens.

/// The operator that pastes two tokens into one.
pub const PASTE: &str = "##";
const PASTE_DIGRAPH: &str = "%:%:";

/// Compilers allow `$`, other alphabets and `\u` escapes in a name.
fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_$\\".contains(c) || !(c.is_ascii() || c.is_whitespace())
}

/// Whether a token is a name or a number.
pub fn is_word(token: &str) -> bool {
    token.starts_with(is_word_character)
}

/// The tokens of the text that it holds.
#[derive(Clone)]
pub struct Tokens<'a>(pub &'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        if let Some(rest) = text.strip_prefix(PASTE).or(text.strip_prefix(PASTE_DIGRAPH)) {
            self.0 = rest;
            return Some(PASTE);
        }
        let len = if is_word(text) {
            text.find(|c| !is_word_character(c)).unwrap_or(text.len())
        } else {
            text.chars().next()?.len_utf8()
        };
        let (token, rest) = text.split_at(len);
        self.0 = rest;
        Some(token)
    }
}

impl Tokens<'_> {
    /// Moves past the `expected` tokens if they all come next, and returns whether they did.
    pub fn accept(&mut self, expected: &[&str]) -> bool {
        let mut ahead = self.clone();
        let is_found = expected.iter().all(|&token| ahead.next() == Some(token));
        if is_found {
            *self = ahead;
        }
        is_found
    }
}
