//! Finds all that looks like a digest in a text of unknown format.

use super::digest::{Alphabet, Field};
use crate::base::error::Result;
use crate::base::sys::map::Mapped;
use crate::base::text::text_reader;
use crate::base::work::Work;
use crate::codec::{Compression, Decoder};
use crate::host::file_kind::HEAD_LEN;
use crate::package::hash::Algorithm;
use crate::package::limits::MAX_TEXT;
use std::io::{self, Cursor, Read};
use std::ops::Range;

/// The shortest digest, which is an MD5 in base64.
const SHORTEST: usize = 22;
const ALPINE_LEN: usize = 29;
/// How JSON and URLs spell the signs in and before a digest.
const ESCAPES: [(&[u8], u8); 8] = [
    (b"\\/", b'/'),
    (b"\\u002b", b'+'),
    (b"\\u002f", b'/'),
    (b"\\u003d", b'='),
    (b"%2b", b'+'),
    (b"%2f", b'/'),
    (b"%3a", b':'),
    (b"%3d", b'='),
];
/// Digests do not compress, so a file that unpacks to more than this many times its size, and one part, is no list.
const MAX_RATIO: u64 = 200;
/// How much text is searched at a time.
const PART: u64 = 1 << 20;
/// The names that stand before a digest, as in `sha512-...` and `sha256=...`.
const LABELS: [&[u8]; 5] = [b"md5", b"sha1", b"sha256", b"sha384", b"sha512"];

/// UTF-16, as PowerShell writes it, has zeros and is text all the same.
const UTF16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];

pub fn begins_text(head: &[u8]) -> bool {
    // `sha256sum -z` ends its lines with zeros.
    let is_sums =
        head.iter().take_while(|byte| byte.is_ascii_hexdigit()).count() >= 2 * Algorithm::Md5.digest_len();
    memchr::memchr(0, head).is_none() || is_sums || UTF16_MARKS.iter().any(|mark| head.starts_with(mark))
}

/// Whether a byte is a digit in one of the alphabets of base64. That takes in those of hexadecimal.
fn is_digit(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

/// The runs of digits that are long enough. Text has few, so it is probed at every `SHORTEST`th byte.
fn long_runs(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        while let Some(gap) = text.get(start..start + SHORTEST)?.iter().rposition(|&byte| !is_digit(byte)) {
            start += gap + 1;
        }
        let run = start..start + text[start..].iter().take_while(|&&byte| is_digit(byte)).count();
        start = run.end;
        Some(run)
    })
}

fn hex_fields(text: &[u8], run: Range<usize>) -> impl Iterator<Item = Field> {
    let mut next = run.start;
    text[run].split(|byte| !byte.is_ascii_hexdigit()).filter_map(move |digits| {
        let start = next;
        next += digits.len() + 1;
        // A long number is no digest, and every algorithm that seems to be in use costs a pass over each library.
        let is_mixed = digits.iter().any(u8::is_ascii_digit) && digits.iter().any(u8::is_ascii_alphabetic);
        is_mixed.then(|| Field::hex(text, start..start + digits.len())).flatten()
    })
}

fn base64_field(text: &[u8], mut run: Range<usize>) -> Option<Field> {
    let has_label = |start: usize| {
        let is_label = |before: &[u8], label: &[u8]| {
            before.len().checked_sub(label.len()).is_some_and(|at| before[at..].eq_ignore_ascii_case(label))
        };
        matches!(&text[..start], [before @ .., b'-' | b'=' | b':'] if LABELS.iter().any(|own| is_label(before, own)))
    };
    // A hyphen is a digit too, so the run has the label of `sha512-...` in it.
    if let Some(label) = LABELS.iter().find(|label| has_label(run.start + label.len() + 1)) {
        run.start += label.len() + 1;
    }
    // Alpine's database has `Q1` before a SHA-1.
    if run.len() == ALPINE_LEN && text[run.start..].starts_with(b"Q1") {
        run.start += 2;
    }
    let digits = &text[run.clone()];
    if !digits.iter().any(u8::is_ascii_uppercase) || !digits.iter().any(u8::is_ascii_lowercase) {
        return None;
    }
    let field = Field::base64(text, run.clone(), Alphabet::Standard)?;
    // Many names in source code, and each line of a certificate, have the length of some digest.
    let padding = text[run.end..].iter().take_while(|&&byte| byte == b'=').count();
    let is_padded = padding > 0 && (run.len() + padding).is_multiple_of(4);
    (is_padded || has_label(run.start) || field.algorithm == Algorithm::Sha256).then_some(field)
}

pub fn fields(text: &[u8]) -> impl Iterator<Item = Field> {
    long_runs(text).flat_map(|run| hex_fields(text, run.clone()).chain(base64_field(text, run)))
}

fn unescaped(text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    let mut copied = 0;
    for at in memchr::memchr2_iter(b'\\', b'%', text) {
        let is_here = |(escape, _): &&(&[u8], u8)| {
            text[at..].get(..escape.len()).is_some_and(|own| own.eq_ignore_ascii_case(escape))
        };
        if let Some((escape, sign)) = ESCAPES.iter().find(is_here) {
            plain.extend(&text[copied..at]);
            plain.push(*sign);
            copied = at + escape.len();
        }
    }
    plain.extend(&text[copied..]);
    plain
}

/// Shows `see` the digests in a file, which may be compressed. A damaged one is searched as far as it can be read.
pub fn in_file(content: &Mapped, work: &Work, mut see: impl FnMut(Field) -> Result<()>) -> Result<()> {
    let mut plain: Box<dyn Read> = Box::new(&content[..]);
    if Compression::of(content) != Compression::None {
        let Ok(decoder) = Decoder::new(content) else { return Ok(()) };
        let mut decoded = Decoded { decoder, piece: Cursor::default(), work };
        let mut head = Vec::new();
        if decoded.by_ref().take(HEAD_LEN as u64).read_to_end(&mut head).is_err() || !begins_text(&head) {
            return work.progress.check();
        }
        plain = Box::new(
            Cursor::new(head).chain(decoded).take(MAX_TEXT.min(PART + MAX_RATIO * content.len() as u64)),
        );
    }
    let mut reader = text_reader(plain);
    let mut part = Vec::new();
    loop {
        let is_last = !reader.by_ref().take(PART).read_to_end(&mut part).is_ok_and(|len| len as u64 == PART);
        work.progress.check()?;
        // The last word may go on in the next part.
        let gap = part.iter().rposition(|byte| byte.is_ascii_whitespace() || b"\",<".contains(byte));
        let end = gap.filter(|&gap| !is_last && gap > 0).unwrap_or(part.len());
        fields(&unescaped(&part[..end])).try_for_each(&mut see)?;
        if is_last {
            return Ok(());
        }
        part.drain(..end);
        content.release(content);
    }
}

struct Decoded<'a> {
    decoder: Decoder,
    piece: Cursor<Vec<u8>>,
    work: &'a Work,
}

impl Read for Decoded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            let piece = self.decoder.next(buffer.len().max(HEAD_LEN), self.work).map_err(io::Error::other)?;
            self.piece = Cursor::new(piece.unwrap_or_default());
        }
        self.piece.read(buffer)
    }
}
