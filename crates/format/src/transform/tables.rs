//! The tables that lld derives from a symbol table: `.dynsym`, `.hash` and `.gnu.hash`.
//!
//! Each function makes the choices that lld makes. Where another linker chose otherwise, the result
//! differs from the file's table, which is then stored like any other bytes.

use super::symbols::{SYMBOL_LEN, Symbol, name_budget};
use alloc::{collections::BTreeMap, vec, vec::Vec};
use zerocopy::IntoBytes;

/// What the derived tables are made from.
pub struct Sources<'a> {
    /// The names of `symtab`.
    pub strtab: &'a [u8],
    pub symtab: &'a [u8],
    /// The names of `dynsym`.
    pub dynstr: &'a [u8],
    pub dynsym: &'a [u8],
    pub gnu_hash: GnuHashHeader,
}

impl<'a> Sources<'a> {
    /// Whether reading every symbol's name is work in proportion to the tables.
    pub fn are_in_proportion(&self) -> bool {
        names(self.symtab, self.strtab).is_some() && self.dynamic_names().is_some()
    }

    fn dynamic_names(&self) -> Option<Vec<&'a [u8]>> {
        names(self.dynsym, self.dynstr)
    }
}

/// The name of each symbol in `table`, or `None` if they are over its budget.
fn names<'a>(table: &[u8], strings: &'a [u8]) -> Option<Vec<&'a [u8]>> {
    let mut budget = name_budget(strings, table.len());
    let mut names = Vec::new();
    for symbol in Symbol::all_in(table) {
        let name = symbol.name(strings);
        budget = budget.checked_sub(name.len())?;
        names.push(name);
    }
    Some(names)
}

/// The first words of `.gnu.hash`. A linker is free to choose them, so they are stored.
#[derive(Clone, Copy)]
pub struct GnuHashHeader {
    bucket_count: u32,
    /// The index in `.dynsym` of the first symbol that is hashed.
    first_symbol: u32,
    /// The number of 64-bit masks in the Bloom filter.
    mask_count: u32,
    /// How far a hash is shifted to give its second bit in the filter.
    shift: u32,
}

impl GnuHashHeader {
    pub const WORDS: usize = 4;

    /// The header of `section`. The words that it lacks are 0.
    pub fn read(section: &[u8]) -> Self {
        let (stored, _) = section.as_chunks();
        let mut words = [0; Self::WORDS];
        for (word, bytes) in words.iter_mut().zip(stored) {
            *word = u32::from_le_bytes(*bytes);
        }
        Self::from_words(words)
    }

    pub fn from_words([bucket_count, first_symbol, mask_count, shift]: [u32; Self::WORDS]) -> Self {
        Self { bucket_count, first_symbol, mask_count, shift }
    }

    pub fn to_words(self) -> [u32; Self::WORDS] {
        [self.bucket_count, self.first_symbol, self.mask_count, self.shift]
    }
}

/// `.dynsym`: a null symbol, then those that are not local, ordered by their GNU hash bucket.
///
/// Their names lie one after another in `.dynstr`, in the order of `.symtab`, after an empty one.
pub fn dynamic_symbols(sources: &Sources) -> Option<Vec<u8>> {
    let mut by_bucket = BTreeMap::new();
    let mut name_offset: u32 = 1;
    let named = Symbol::all_in(sources.symtab).iter().zip(names(sources.symtab, sources.strtab)?);
    for (symbol, name) in named.filter(|(symbol, _)| !symbol.is_local()) {
        let bucket = gnu_hash_of(name).checked_rem(sources.gnu_hash.bucket_count)?;
        by_bucket.insert((bucket, name_offset), symbol);
        name_offset = name_offset.checked_add(name.len() as u32 + 1)?;
    }
    let mut table = vec![0; SYMBOL_LEN];
    for ((_, name_offset), original) in by_bucket {
        let mut symbol = *original;
        symbol.name_offset = name_offset.into();
        table.extend(symbol.as_bytes());
    }
    Some(table)
}

/// `.hash`, with as many buckets as symbols: the two counts, the buckets, and the chains.
///
/// A bucket holds the index of a symbol, and that symbol's place in the chains holds the next. See
/// <https://docs.oracle.com/en/operating-systems/solaris/oracle-solaris/11.4/linkers-libraries/hash-table-section.html>.
pub fn hash(sources: &Sources) -> Option<Vec<u8>> {
    const HEADER_WORDS: usize = 2;
    let count = sources.dynsym.len() / SYMBOL_LEN;
    let mut words = vec![0; HEADER_WORDS + 2 * count];
    let (header, rest) = words.split_at_mut(HEADER_WORDS);
    let (buckets, chains) = rest.split_at_mut(count);
    header.fill(u32::try_from(count).ok()?);
    // Index 0 is the null symbol, which ends a chain.
    for (index, hash) in system_v_hashes(&sources.dynamic_names()?).into_iter().enumerate().skip(1) {
        let bucket = &mut buckets[hash as usize % count];
        chains[index] = *bucket;
        *bucket = index as u32;
    }
    Some(to_bytes(&words))
}

/// `.gnu.hash`, which must come to `len` bytes: the header, a Bloom filter, the buckets, and the chains.
///
/// It has no specification; <https://flapenguin.me/elf-dt-gnu-hash> describes it.
pub fn gnu_hash(sources: &Sources, len: usize) -> Option<Vec<u8>> {
    let GnuHashHeader { bucket_count, first_symbol, mask_count, shift } = sources.gnu_hash;
    if bucket_count == 0 || mask_count == 0 || shift >= u32::BITS {
        return None;
    }
    let hashes: Vec<u32> =
        sources.dynamic_names()?.into_iter().skip(first_symbol as usize).map(gnu_hash_of).collect();
    // The counts come from input, so they are compared with `len` before anything is allocated for them.
    let filter_words = 2 * u64::from(mask_count);
    let word_count =
        GnuHashHeader::WORDS as u64 + filter_words + u64::from(bucket_count) + hashes.len() as u64;
    if 4 * word_count != len as u64 {
        return None;
    }
    let mut words = vec![0; word_count as usize];
    let (header, rest) = words.split_at_mut(GnuHashHeader::WORDS);
    let (filter, rest) = rest.split_at_mut(filter_words as usize);
    let (buckets, chains) = rest.split_at_mut(bucket_count as usize);
    header.copy_from_slice(&sources.gnu_hash.to_words());

    // Backwards, so that each bucket is left with its first symbol.
    for (index, &hash) in hashes.iter().enumerate().rev() {
        // Each name sets two bits of one mask, which is two of these words.
        let mask = hash / 64 % mask_count;
        for bit in [hash % 64, (hash >> shift) % 64] {
            filter[(2 * mask + bit / 32) as usize] |= 1 << (bit % 32);
        }
        let bucket = hash % bucket_count;
        buckets[bucket as usize] = first_symbol.wrapping_add(index as u32);
        // A chain holds hashes, whose lowest bit is given up to mark the bucket's last symbol.
        let is_last = hashes.get(index + 1).is_none_or(|next| next % bucket_count != bucket);
        chains[index] = (hash & !1) | u32::from(is_last);
    }
    Some(to_bytes(&words))
}

/// The System V hash of each name.
///
/// Each byte's step waits for the last one's, so two names are hashed side by side.
fn system_v_hashes(names: &[&[u8]]) -> Vec<u32> {
    // The top four bits, which the definition clears at each step, are shifted out by the next anyway.
    const KEPT_BITS: u32 = 0x0fff_ffff;
    let step = |hash: u32, byte: &u8| {
        let hash = (hash << 4).wrapping_add(u32::from(*byte));
        hash ^ (hash >> 24 & 0xf0)
    };
    let mut hashes = Vec::new();
    for pair in names.chunks(2) {
        let (first, last) = (pair[0], pair[pair.len() - 1]);
        let mut states = [0; 2];
        for (of_first, of_last) in first.iter().zip(last) {
            states = [step(states[0], of_first), step(states[1], of_last)];
        }
        let done = first.len().min(last.len());
        for (name, state) in pair.iter().zip(states) {
            hashes.push(name[done..].iter().fold(state, step) & KEPT_BITS);
        }
    }
    hashes
}

/// The name's bytes as the digits of a number in base 33, after a leading 5381.
fn gnu_hash_of(name: &[u8]) -> u32 {
    const BASE: u32 = 33;
    const EVEN_BYTES: u64 = 0x00ff_00ff_00ff_00ff;
    const EVEN_PAIRS: u64 = 0x0000_ffff_0000_ffff;
    let (words, rest) = name.as_chunks();
    let mut hash: u32 = 5381;
    for word in words {
        // Eight digits become four of twice the width, then two, then one. None overflows its width.
        let bytes = u64::from_le_bytes(*word);
        let pairs = (bytes & EVEN_BYTES) * u64::from(BASE) + (bytes >> 8 & EVEN_BYTES);
        let halves = (pairs & EVEN_PAIRS) * u64::from(BASE * BASE) + (pairs >> 16 & EVEN_PAIRS);
        let digits = (halves as u32).wrapping_mul(const { BASE.pow(4) }).wrapping_add((halves >> 32) as u32);
        hash = hash.wrapping_mul(const { BASE.wrapping_pow(8) }).wrapping_add(digits);
    }
    rest.iter().fold(hash, |hash, &byte| hash.wrapping_mul(BASE).wrapping_add(byte.into()))
}

fn to_bytes(words: &[u32]) -> Vec<u8> {
    let mut bytes = vec![0; size_of_val(words)];
    for (bytes, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
        *bytes = word.to_le_bytes();
    }
    bytes
}
