//! A table of 32-bit words, each coded as a step from the word above it.
//!
//! When code grows, every later address in such a table changes, but only one step does.

use super::varint;
use alloc::vec::Vec;

const WORD_LEN: usize = size_of::<u32>();
const MAX_COLUMNS: usize = 6;

/// How the words of a table are arranged.
#[derive(Clone, Copy)]
pub struct Rows {
    /// From 1 to [`MAX_COLUMNS`].
    columns: usize,
    /// How many low bits of the first column are expected to be 0. They are rotated to the top.
    zero_bits: u32,
}

impl Rows {
    /// `Elf64_Sym` and `Elf64_Rela`, which both have 24 bytes.
    pub const ELF: Self = Self { columns: 6, zero_bits: 0 };

    /// Rows that start with the address of a 16-byte instruction.
    pub const fn by_address(columns: usize) -> Self {
        Self { columns, zero_bits: 4 }
    }

    /// Whether `len` bytes are whole rows.
    pub fn fit(self, len: usize) -> bool {
        len.is_multiple_of(self.columns * WORD_LEN)
    }

    /// Appends the first column of `table` to `keys`, and the other columns to `values`.
    pub fn split(self, table: &[u8], keys: &mut Vec<u8>, values: &mut Vec<u8>) {
        let mut above = [0; MAX_COLUMNS];
        for row in table.as_chunks::<WORD_LEN>().0.chunks_exact(self.columns) {
            let key = u32::from_le_bytes(row[0]).rotate_right(self.zero_bits);
            varint::put(keys, varint::step_32(above[0], key));
            above[0] = key;
            for (word, above) in row.iter().zip(&mut above).skip(1) {
                let value = u32::from_le_bytes(*word);
                varint::put(values, varint::step_32(*above, value));
                *above = value;
            }
        }
    }

    /// Fills `table`, which is whole rows.
    pub fn join(self, keys: &mut &[u8], values: &mut &[u8], table: &mut [u8]) -> Option<()> {
        let mut above = [0; MAX_COLUMNS];
        for row in table.as_chunks_mut::<WORD_LEN>().0.chunks_exact_mut(self.columns) {
            above[0] = varint::apply_step_32(above[0], varint::take(keys)?);
            row[0] = above[0].rotate_left(self.zero_bits).to_le_bytes();
            for (word, above) in row.iter_mut().zip(&mut above).skip(1) {
                *above = varint::apply_step_32(*above, varint::take(values)?);
                *word = above.to_le_bytes();
            }
        }
        Some(())
    }
}
