//! The checksum of an image: the 16-bit ones' complement sum of its words, plus its length.

/// How much of a large file is read at a time.
pub const CHUNK: usize = 8 << 20;

/// The sum of the 16-bit words of `bytes`, which begin at an even offset.
pub fn sum(bytes: &[u8]) -> u64 {
    let (words, last) = bytes.as_chunks();
    let whole: u64 = words.iter().map(|&word| u64::from(u16::from_le_bytes(word))).sum();
    whole + last.first().map_or(0, |&byte| u64::from(byte))
}

/// The checksum of a file of `len` bytes whose words have this `sum`, not counting the checksum's own.
pub fn finish(mut sum: u64, len: u64) -> u32 {
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    (sum + len) as u32
}
