//! Text from input: how it is decoded, and how it is made safe to show.

use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fmt::{self, Display, Write};
use std::io::Read;

/// The text of a file, without its byte-order mark. UTF-16 with such a mark becomes UTF-8.
///
/// Any other bytes stay as they are, even if they are not UTF-8: a list may name any file, and a string in a
/// Latin-1 source must keep its value.
pub fn decode_text(bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(bytes.len());
    // Reading from memory cannot fail, and damaged UTF-16 becomes U+FFFD.
    let _ = text_reader(bytes).read_to_end(&mut text);
    text
}

/// Gives the same text as `decode_text`, in parts.
pub fn text_reader(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Whether a terminal would act on a character instead of showing it. The last two ranges reverse the
/// direction of the text around them.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Displays a number of bytes in round figures, such as `26.0 MB`.
#[derive(Debug, Clone, Copy)]
pub struct Size(pub u64);

impl Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let bytes = self.0 as f64;
        f.pad(&match self.0 {
            ..1000 => format!("{} bytes", self.0),
            1000..999_950 => format!("{:.1} kB", bytes / 1e3),
            999_950..999_950_000 => format!("{:.1} MB", bytes / 1e6),
            _ => format!("{:.2} GB", bytes / 1e9),
        })
    }
}

/// Displays its content with control characters, line breaks among them, escaped as in Rust.
#[derive(Debug, Clone, Copy)]
pub struct Printable<T>(pub T);

impl<T: Display> Display for Printable<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut shown = String::new();
        for c in self.0.to_string().chars() {
            if is_unprintable(c) {
                write!(shown, "{}", c.escape_default())?;
            } else {
                shown.push(c);
            }
        }
        f.pad(&shown)
    }
}

#[test]
fn only_a_byte_order_mark_changes_text() {
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(unit));
    for text in ["", "a", "größe\r\n", &"核𝛼".repeat(10_000)] {
        let marked = format!("\u{feff}{text}");
        assert_eq!(decode_text(text.as_bytes()), text.as_bytes());
        assert_eq!(decode_text(marked.as_bytes()), text.as_bytes());
        assert_eq!(decode_text(&utf16(&marked, u16::to_le_bytes)), text.as_bytes());
        assert_eq!(decode_text(&utf16(&marked, u16::to_be_bytes)), text.as_bytes());
    }
    for kept in [&b"gr\xf6\xdfe"[..], b"\xef\xbb", b"\xff", b"a\0b\0"] {
        assert_eq!(decode_text(kept), kept);
    }
    assert_eq!(decode_text(b"\xef\xbb\xbfgr\xf6\xdfe"), b"gr\xf6\xdfe");
    assert_eq!(decode_text(b"\xff\xfea\0b"), "a\u{fffd}".as_bytes());
}
