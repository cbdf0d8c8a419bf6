//! ELF symbol tables coded by prediction, and the tables that lld derives from them.

use super::{put_varint, take, take_varint};
use alloc::{vec, vec::Vec};

const SYMBOL_LEN: usize = 24;
/// Only this much of a name is read, so that hostile offsets cannot make the work quadratic.
const MAX_NAME: usize = 1 << 14;

/// What the derived tables are made from.
pub struct Sources<'a> {
    pub strtab: &'a [u8],
    pub symtab: &'a [u8],
    pub dynstr: &'a [u8],
    pub dynsym: &'a [u8],
    /// The header of the GNU hash table: buckets, first symbol, filter words and filter shift.
    pub shape: [u32; 4],
}

fn int(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn name(strings: &[u8], offset: u64) -> &[u8] {
    let rest = strings.get(offset as usize..).unwrap_or_default();
    let rest = &rest[..rest.len().min(MAX_NAME)];
    core::ffi::CStr::from_bytes_until_nul(rest).map_or(rest, |name| name.to_bytes())
}

/// How many bytes of names a table may have in all. Real ones share few of their strings.
fn name_budget(strings: &[u8], table_len: usize) -> usize {
    strings.len().saturating_add(table_len).saturating_mul(16)
}

impl Sources<'_> {
    /// Whether reading every symbol's name is work in proportion to the tables.
    pub fn are_in_proportion(&self) -> bool {
        [(self.symtab, self.strtab), (self.dynsym, self.dynstr)].into_iter().all(|(table, strings)| {
            let mut lens =
                table.chunks_exact(SYMBOL_LEN).map(|symbol| name(strings, int(&symbol[..4])).len());
            lens.try_fold(name_budget(strings, table.len()), usize::checked_sub).is_some()
        })
    }
}

/// What the next symbol is expected to be: named by the next string, and placed after the last of its type.
#[derive(Default)]
struct Expected {
    name: u64,
    values: [u64; 16],
    /// The bytes of names that may still be read.
    budget: usize,
}

impl Expected {
    fn learn(&mut self, symbol: &[u8], strings: &[u8]) -> Option<()> {
        let len = name(strings, int(&symbol[..4])).len();
        self.budget = self.budget.checked_sub(len)?;
        self.name = int(&symbol[..4]) + len as u64 + 1;
        // Functions are aligned to 256 bytes, and an absolute symbol's value is no place.
        let end = int(&symbol[8..16]).wrapping_add(int(&symbol[16..]));
        self.values[usize::from(symbol[4] & 15)] = match symbol[4] & 15 {
            0 => 0,
            2 => end.wrapping_add(255) & !255,
            _ => end,
        };
        Some(())
    }
}

pub fn split_symbols(table: &[u8], strings: &[u8], stream: &mut Vec<u8>) -> Option<()> {
    let mut expected = Expected { budget: name_budget(strings, table.len()), ..Expected::default() };
    for symbol in table.chunks_exact(SYMBOL_LEN) {
        stream.extend(&symbol[4..8]);
        for (value, guess) in [
            (int(&symbol[..4]), expected.name),
            (int(&symbol[8..16]), expected.values[usize::from(symbol[4] & 15)]),
        ] {
            let difference = value.wrapping_sub(guess) as i64;
            put_varint(stream, (difference << 1 ^ difference >> 63) as u64);
        }
        put_varint(stream, int(&symbol[16..]));
        expected.learn(symbol, strings)?;
    }
    Some(())
}

pub fn join_symbols(stream: &mut &[u8], strings: &[u8], len: usize) -> Option<Vec<u8>> {
    let (mut expected, mut table) =
        (Expected { budget: name_budget(strings, len), ..Expected::default() }, Vec::new());
    while table.len() < len {
        let fixed = take(stream, 4)?;
        let mut correct = |guess: u64| {
            take_varint(stream).map(|step| guess.wrapping_add(step >> 1 ^ (step & 1).wrapping_neg()))
        };
        let (name, value) = (correct(expected.name)?, correct(expected.values[usize::from(fixed[0] & 15)])?);
        for field in
            [&name.to_le_bytes()[..4], fixed, &value.to_le_bytes(), &take_varint(stream)?.to_le_bytes()]
        {
            table.extend(field);
        }
        expected.learn(&table[table.len() - SYMBOL_LEN..], strings)?;
    }
    Some(table)
}

fn gnu_hash_of(name: &[u8]) -> u32 {
    name.iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()))
}

fn dynamic_names<'a>(sources: &Sources<'a>) -> impl Iterator<Item = &'a [u8]> {
    sources.dynsym.chunks_exact(SYMBOL_LEN).map(|symbol| name(sources.dynstr, int(&symbol[..4])))
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The symbols that are not local, named one after another, and ordered by their GNU hash bucket.
pub fn dynamic_symbols(sources: &Sources) -> Option<Vec<u8>> {
    let (mut keyed, mut offset) = (alloc::collections::BTreeMap::new(), 1u32);
    for symbol in sources.symtab.chunks_exact(SYMBOL_LEN).filter(|symbol| symbol[4] >> 4 != 0) {
        let name = name(sources.strtab, int(&symbol[..4]));
        keyed.insert((gnu_hash_of(name).checked_rem(sources.shape[0])?, offset), &symbol[4..]);
        offset = offset.checked_add(name.len() as u32 + 1)?;
    }
    let mut table = vec![0; SYMBOL_LEN];
    for (&(_, offset), rest) in &keyed {
        table.extend(offset.to_le_bytes());
        table.extend(*rest);
    }
    Some(table)
}

/// The System V hash table, with as many buckets as symbols.
pub fn hash(sources: &Sources) -> Option<Vec<u8>> {
    let count = sources.dynsym.len() / SYMBOL_LEN;
    let mut words = vec![0; 2 + 2 * count];
    words[..2].fill(u32::try_from(count).ok()?);
    for (index, name) in dynamic_names(sources).enumerate().skip(1) {
        let hash = name.iter().fold(0u32, |hash, &byte| {
            let hash = (hash << 4).wrapping_add(byte.into());
            (hash ^ (hash >> 24 & 0xf0)) & 0x0fff_ffff
        });
        words[2 + count + index] = core::mem::replace(&mut words[2 + hash as usize % count], index as u32);
    }
    Some(bytes(&words))
}

/// The GNU hash table, which must come to `len` bytes.
pub fn gnu_hash(sources: &Sources, len: usize) -> Option<Vec<u8>> {
    let [buckets, first, filter, shift] = sources.shape;
    let hashes: Vec<u32> = dynamic_names(sources).skip(first as usize).map(gnu_hash_of).collect();
    let count = 4 + 2 * u64::from(filter) + u64::from(buckets) + hashes.len() as u64;
    (4 * count == len as u64 && buckets > 0 && filter > 0 && shift < 32).then_some(())?;
    let mut words = vec![0; count as usize];
    words[..4].copy_from_slice(&sources.shape);
    let (bucket_at, chain_at) = (4 + 2 * filter as usize, words.len() - hashes.len());
    for (index, &hash) in hashes.iter().enumerate().rev() {
        for bit in [hash % 64, (hash >> shift) % 64] {
            words[(4 + 2 * (hash / 64 % filter) + bit / 32) as usize] |= 1 << (bit % 32);
        }
        words[bucket_at + (hash % buckets) as usize] = first.wrapping_add(index as u32);
        let is_last = hashes.get(index + 1).is_none_or(|next| next % buckets != hash % buckets);
        words[chain_at + index] = hash & !1 | u32::from(is_last);
    }
    Some(bytes(&words))
}
