//! The bytes of a zip file that belong to no member. They are copied, so nothing in them may depend on what changes.

use super::archive::Zip;
use super::headers::Local;
use super::members::{DEFLATED, STORED};
use crate::base::error::{Result, fail};
use crate::base::work::Work;
use crate::host::archives;
use crate::host::file_kind::{ELF64_MAGIC, FileKind, HEAD_LEN};
use crate::package::hash::{Algorithm, Hasher};
use crate::package::listing::member_name;
use flate2::bufread::DeflateDecoder;
use kernpress_binary::{Binary, pe};
use memchr::memmem;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

/// The end of Android's signature, which lies before the central directory, and the start of a Chrome extension.
const APK_SIGNATURE_MAGIC: &[u8] = b"APK Sig Block 42";
const CHROME_MAGIC: &[u8] = b"Cr24";

/// A header or a footer has its numbers within this many bytes of its ends.
const EDGE: usize = 256;
/// How much of a script in front is read.
const MOST_TEXT: usize = 1 << 20;
/// A smaller number occurs too often by chance.
const LEAST_TELLING: usize = 1000;

impl Zip {
    /// Each stretch of such bytes, in order. There is one in front of each member, and most are empty.
    pub(super) fn gaps(&self) -> impl Iterator<Item = Range<usize>> {
        let before_members = self.file_order().into_iter().map(|index| self.members[index].gap.clone());
        before_members.chain([self.gap_before_directory(), self.ending.gap(), self.trailer()])
    }

    pub(super) fn gap_before_directory(&self) -> Range<usize> {
        self.members.iter().map(|member| member.end).max().unwrap_or(0)..self.ending.directory.start
    }

    pub(super) fn trailer(&self) -> Range<usize> {
        self.ending.record.end..self.bytes.len()
    }

    /// How many bytes come before the first member.
    fn stub_len(&self) -> usize {
        self.members.iter().map(|member| member.gap.end).min().unwrap_or(self.ending.directory.start)
    }

    /// Whether any of these bytes may hold device code, such as another zip file in front.
    pub(super) fn has_unopened_gap(&self) -> bool {
        self.gaps().filter(|gap| !gap.is_empty()).any(|gap| {
            let bytes = &self.bytes[gap.clone()];
            // A program in front has been opened, and has the magics of what it can unpack.
            if gap.start == 0 && begins_program(bytes) {
                return FileKind::of(bytes, Path::new("")) != FileKind::Host;
            }
            may_hold_code(bytes)
        })
    }

    /// Fails if any of these bytes are seen to depend on the members.
    pub(super) fn check_movable(&self, work: &Work) -> Result<()> {
        let stub = &self.bytes[..self.stub_len()];
        let is_signed_program =
            pe::begins_file(stub) && pe::Coff::parse(&self.bytes).is_ok_and(|own| own.is_signed());
        if is_signed_program
            || stub.starts_with(CHROME_MAGIC)
            || self.bytes[self.gap_before_directory()].ends_with(APK_SIGNATURE_MAGIC)
        {
            fail!(
                Unsupported,
                "a signature outside its members covers the whole zip file; shrink it before it is signed"
            );
        }
        let (file_len, end) = (self.bytes.len(), self.ending.record.end);
        let mut numbers =
            vec![file_len, end, file_len - stub.len(), end - stub.len(), self.ending.directory.start];
        numbers.retain(|&number| number >= LEAST_TELLING);
        // A program's own headers are full of numbers, and it is built before the zip file is.
        let is_program = begins_program(stub);
        for gap in self.gaps().filter(|gap| !(gap.is_empty() || (is_program && gap.start == 0))) {
            let bytes = &self.bytes[gap.clone()];
            let text = &bytes[..bytes.len().min(MOST_TEXT)];
            let is_around = gap.start == 0 || gap.end == file_len;
            let found = if numbers
                .iter()
                .any(|&number| has_decimal(text, number) || (is_around && has_binary(bytes, number)))
            {
                "size, or an offset in it"
            } else if is_around && self.has_digest(text, stub.len()..end, work)? {
                "digest"
            } else {
                continue;
            };
            fail!(
                Unsupported,
                "the {} bytes at {:#x} belong to no member, and have the zip file's {found}, which would go stale; shrink the zip \
                 file before they are added",
                gap.len(),
                gap.start
            );
        }
        Ok(())
    }

    /// Whether `text` has a digest of this part of the file, in hexadecimal.
    fn has_digest(&self, text: &[u8], part: Range<usize>, work: &Work) -> Result<bool> {
        for algorithm in Algorithm::ALL {
            let words = text.split(|byte| !byte.is_ascii_hexdigit());
            let words = Vec::from_iter(words.filter(|word| word.len() == 2 * algorithm.digest_len()));
            if !words.is_empty() {
                let digest = Hasher::new(algorithm).of(&self.bytes.part(part.clone()), work)?;
                if words.iter().any(|word| word.eq_ignore_ascii_case(digest.as_bytes())) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// A tool that replaces a member in place leaves the old one behind. Such members are judged by their first bytes.
fn may_hold_code(mut gap: &[u8]) -> bool {
    while let Some(header) = Local::parse(gap) {
        let Some((content, rest)) = header.stored().and_then(|len| gap[header.len()..].split_at_checked(len))
        else {
            return true;
        };
        let mut head = Vec::new();
        let is_read = match header.common.method.get() {
            STORED => content.take(HEAD_LEN as u64).read_to_end(&mut head).is_ok(),
            DEFLATED => DeflateDecoder::new(content).take(HEAD_LEN as u64).read_to_end(&mut head).is_ok(),
            _ => false,
        };
        if !is_read || FileKind::of(&head, &member_name(header.name)).may_hold_code() {
            return true;
        }
        gap = rest;
    }
    FileKind::of(gap, Path::new("")).may_hold_code() || archives::holds_archive(gap)
}

fn begins_program(stub: &[u8]) -> bool {
    pe::begins_file(stub) || stub.starts_with(ELF64_MAGIC)
}

fn has_decimal(text: &[u8], number: usize) -> bool {
    let digits = number.to_string();
    let mut words = text.split(|byte| !byte.is_ascii_alphanumeric());
    words.any(|word| {
        word.strip_suffix(digits.as_bytes()).is_some_and(|zeros| zeros.iter().all(|&byte| byte == b'0'))
    })
}

/// Whether the lower 32 bits of `number` are near either end of `bytes`, in either byte order.
fn has_binary(bytes: &[u8], number: usize) -> bool {
    let edges = [&bytes[..bytes.len().min(EDGE)], &bytes[bytes.len().saturating_sub(EDGE)..]];
    let forms = [(number as u32).to_le_bytes(), (number as u32).to_be_bytes()];
    edges.iter().any(|edge| forms.iter().any(|form| memmem::find(edge, form).is_some()))
}
