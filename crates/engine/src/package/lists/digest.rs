//! A digest as a text spells it.

use crate::package::hash::{Algorithm, hex};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alphabet {
    Standard,
    UrlSafe,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Spelling {
    Hex {
        is_upper_case: bool,
    },
    Base64(Alphabet),
    /// A hash in a RECORD by some other algorithm, with the name of that.
    Unknown,
}

/// One digest in a text.
#[derive(Debug, Clone)]
pub struct Field {
    /// Where it is. Base64's padding is left out, as a new digest has the same.
    pub range: Range<usize>,
    pub algorithm: Algorithm,
    pub digest: Vec<u8>,
    spelling: Spelling,
}

impl Field {
    /// Reads the hexadecimal digest at `range`, whose length tells its algorithm.
    pub fn hex(text: &[u8], range: Range<usize>) -> Option<Self> {
        let digits = &text[range.clone()];
        let algorithm = Algorithm::ALL.into_iter().find(|own| 2 * own.digest_len() == digits.len())?;
        let value = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
        let digest = digits.chunks(2).map(|pair| Some(value(pair[0])? << 4 | value(pair[1])?));
        let spelling = Spelling::Hex { is_upper_case: digits.iter().any(u8::is_ascii_uppercase) };
        Some(Self { range, algorithm, digest: digest.collect::<Option<_>>()?, spelling })
    }

    /// Reads the base64 digest at `range`. Many fit both alphabets, and are taken to be in the `usual` one.
    pub fn base64(text: &[u8], range: Range<usize>, usual: Alphabet) -> Option<Self> {
        let digits = &text[range.clone()];
        let has_len = |own: &Algorithm| base64::encoded_len(own.digest_len(), false) == Some(digits.len());
        let algorithm = Algorithm::ALL.into_iter().find(has_len)?;
        [usual, Alphabet::Standard, Alphabet::UrlSafe].into_iter().find_map(|alphabet| {
            let digest = alphabet.engine().decode(digits).ok()?;
            Some(Self { range: range.clone(), algorithm, digest, spelling: Spelling::Base64(alphabet) })
        })
    }

    /// A hash in a RECORD that cannot be checked. For new content, a SHA-256 takes its place.
    pub fn unknown(range: Range<usize>) -> Self {
        Self { range, algorithm: Algorithm::Sha256, digest: Vec::new(), spelling: Spelling::Unknown }
    }

    pub fn is_unknown(&self) -> bool {
        self.spelling == Spelling::Unknown
    }

    /// Another digest, spelled as this one is.
    pub fn spell(&self, digest: &[u8]) -> String {
        match self.spelling {
            Spelling::Hex { is_upper_case: false } => hex(digest),
            Spelling::Hex { is_upper_case: true } => hex(digest).to_uppercase(),
            Spelling::Base64(alphabet) => alphabet.engine().encode(digest),
            Spelling::Unknown => format!("sha256={}", Alphabet::UrlSafe.engine().encode(digest)),
        }
    }
}

impl Alphabet {
    fn engine(self) -> &'static impl Engine {
        match self {
            Self::Standard => &BASE64_STANDARD_NO_PAD,
            Self::UrlSafe => &BASE64_URL_SAFE_NO_PAD,
        }
    }
}
