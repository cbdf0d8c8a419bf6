//! Text from input: how it may begin, and how it is made safe to show.

use std::fmt::{self, Display, Write};

/// What some editors put before UTF-8.
pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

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
