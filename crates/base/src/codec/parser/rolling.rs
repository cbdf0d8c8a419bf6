//! Hashes that slide along a slice: a polynomial one for any length of key, and a faster for short keys.

use std::iter::Zip;
use std::slice::Iter;

/// 2⁶⁴ divided by the golden ratio. Multiplying by it mixes every bit into the top ones.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// The longest key of `short_hashes`.
pub const MAX_SHORT_KEY: usize = size_of::<u64>();

/// The hash of the `key_len` bytes at each position that has `MAX_SHORT_KEY` left. Use its top bits.
pub fn short_hashes(bytes: &[u8], key_len: usize) -> impl Iterator<Item = u64> {
    // This shifts the bytes after the key out, and mixes those of the key.
    let factor = MULTIPLIER << (8 * (MAX_SHORT_KEY - key_len));
    bytes.array_windows().map(move |&window| u64::from_le_bytes(window).wrapping_mul(factor))
}

/// The hash of each run of `key_len` units that has another unit after it. Use its top bits.
pub struct Rolling<'a, T, F> {
    /// The unit that leaves the run at each step, and the one that enters it.
    pairs: Zip<Iter<'a, T>, Iter<'a, T>>,
    hash: u64,
    /// What a unit has been multiplied by when it leaves.
    leaving_factor: u64,
    /// Gives the part of a unit that is hashed.
    value: F,
}

impl<'a, T: Copy, F: Fn(T) -> u64> Rolling<'a, T, F> {
    pub fn new(units: &'a [T], key_len: usize, value: F) -> Self {
        let (first, rest) = units.split_at(key_len.min(units.len()));
        let hash =
            first.iter().fold(0u64, |hash, &unit| hash.wrapping_mul(MULTIPLIER).wrapping_add(value(unit)));
        let leaving_factor = MULTIPLIER.wrapping_pow(key_len as u32);
        Self { pairs: units.iter().zip(rest), hash, leaving_factor, value }
    }
}

impl<T: Copy, F: Fn(T) -> u64> Iterator for Rolling<'_, T, F> {
    type Item = u64;

    #[inline]
    fn next(&mut self) -> Option<u64> {
        let (&leaving, &entering) = self.pairs.next()?;
        // One multiplication both mixes the last unit into the top bits and makes room for the next.
        let mixed = self.hash.wrapping_mul(MULTIPLIER);
        let change =
            (self.value)(entering).wrapping_sub(self.leaving_factor.wrapping_mul((self.value)(leaving)));
        self.hash = mixed.wrapping_add(change);
        Some(mixed)
    }
}
