//! What zstd's entropy coder will charge for each symbol, judged from the symbols so far.
//!
//! A block codes four alphabets: literals with Huffman codes, and literal lengths, match lengths and
//! offsets with FSE. A length or offset is a symbol, and then extra bits that are stored as they are
//! (RFC 8878, 3.1.1.3.2.1.1).

use crate::sys::zstd::{MIN_MATCH, Sequence};
use std::ops::Range;
use std::sync::LazyLock;

/// The price of one bit. Prices are whole numbers, so that every CPU agrees on them.
pub const BIT: u32 = 256;

// The symbols of all four alphabets share one array.
const LITERALS: Range<usize> = 0..256;
const LITERAL_LENGTHS: Range<usize> = LITERALS.end..LITERALS.end + 36;
const MATCH_LENGTHS: Range<usize> = LITERAL_LENGTHS.end..LITERAL_LENGTHS.end + 53;
const OFFSETS: Range<usize> = MATCH_LENGTHS.end..MATCH_LENGTHS.end + 32;
const SYMBOLS: usize = OFFSETS.end;

struct Alphabet {
    symbols: Range<usize>,
    min_price: u32,
    max_price: u32,
    /// About what each symbol that occurs adds to the table in the block's header.
    table_price: u32,
}

impl Alphabet {
    /// No Huffman code is shorter than one bit, or longer than eleven.
    const fn huffman(symbols: Range<usize>) -> Self {
        Self { symbols, min_price: BIT, max_price: 11 * BIT, table_price: 3 * BIT }
    }

    const fn fse(symbols: Range<usize>) -> Self {
        Self { symbols, min_price: 0, max_price: 10 * BIT, table_price: 5 * BIT }
    }
}

const ALPHABETS: [Alphabet; 4] = [
    Alphabet::huffman(LITERALS),
    Alphabet::fse(LITERAL_LENGTHS),
    Alphabet::fse(MATCH_LENGTHS),
    Alphabet::fse(OFFSETS),
];

/// What a block costs besides its symbols and tables: 45 bytes, with a margin for the estimate.
const BLOCK_PRICE: u64 = 45 * 8 * BIT as u64;
/// Added to each tabulated match. Fewer sequences come out smaller, and decode faster.
const SEQUENCE_PENALTY: u32 = BIT / 5;
/// Lengths below these have their whole price in a table.
const TABULATED_LITERAL_LENGTHS: usize = 64;
const TABULATED_MATCH_LENGTHS: usize = 132;
/// The longest run of literals that has a symbol. A block of nothing else is one longer.
const MAX_LITERAL_LENGTH: u32 = 0x1_ffff;

/// How a length or an offset is written.
#[derive(Clone, Copy)]
struct Code {
    /// An index into the shared array.
    symbol: usize,
    extra_bits: u32,
}

/// The codes of the tabulated lengths, which are needed at each renewal of the prices.
static LITERAL_LENGTH_CODES: LazyLock<[Code; TABULATED_LITERAL_LENGTHS]> =
    LazyLock::new(|| std::array::from_fn(|len| Code::of_literal_length(len as u32)));
static MATCH_LENGTH_CODES: LazyLock<[Code; TABULATED_MATCH_LENGTHS]> =
    LazyLock::new(|| std::array::from_fn(|len| Code::of_match_length((len as u32).max(MIN_MATCH))));

impl Code {
    fn of_literal_length(len: u32) -> Self {
        const BASELINES: &[u32] = &[16, 18, 20, 22, 24, 28, 32, 40, 48, 64];
        Self::of_length(len.min(MAX_LITERAL_LENGTH), LITERAL_LENGTHS.start, BASELINES)
    }

    fn of_match_length(len: u32) -> Self {
        const BASELINES: &[u32] = &[32, 34, 36, 38, 40, 44, 48, 56, 64, 80, 96, 128];
        Self::of_length(len - MIN_MATCH, MATCH_LENGTHS.start, BASELINES)
    }

    /// Each value below the first of the `baselines` has a symbol of its own. A further symbol starts
    /// at each baseline, and after the last at each power of two.
    #[inline]
    fn of_length(value: u32, first_symbol: usize, baselines: &[u32]) -> Self {
        let direct = baselines[0];
        if value < direct {
            return Self { symbol: first_symbol + value as usize, extra_bits: 0 };
        }
        let first_symbol = first_symbol + direct as usize;
        let last = baselines.len() - 1;
        if value >= baselines[last] {
            let doublings = value.ilog2() - baselines[last].ilog2();
            return Self { symbol: first_symbol + last + doublings as usize, extra_bits: value.ilog2() };
        }
        let index = baselines.partition_point(|&baseline| baseline <= value) - 1;
        Self { symbol: first_symbol + index, extra_bits: (baselines[index + 1] - baselines[index]).ilog2() }
    }

    #[inline]
    fn of_offset(coded_offset: u32) -> Self {
        let extra_bits = coded_offset.ilog2();
        Self { symbol: OFFSETS.start + extra_bits as usize, extra_bits }
    }

    #[inline]
    fn price(self, symbol_prices: &[u32; SYMBOLS]) -> u32 {
        symbol_prices[self.symbol] + self.extra_bits * BIT
    }
}

/// log2 as a price, to within a hundredth of a bit.
fn log2(value: u32) -> u32 {
    // The eight bits after the leading one: `value` is a power of two times 1 + x, and this is 256 x.
    let fraction = (value << value.leading_zeros() >> 23) & 255;
    // log2(1 + x) is close to x + 88/256 x (1 - x).
    value.ilog2() * BIT + fraction + fraction * (256 - fraction) * 88 / 65536
}

/// How often each symbol has occurred.
#[derive(Clone)]
pub struct Counts([u32; SYMBOLS]);

impl Counts {
    pub fn new() -> Self {
        Self([0; SYMBOLS])
    }

    /// Counts a sequence whose literals are at the start of `bytes`.
    pub fn add(&mut self, sequence: &Sequence, bytes: &[u8]) {
        for &literal in &bytes[..sequence.literal_len as usize] {
            self.0[usize::from(literal)] += 1;
        }
        if sequence.match_len > 0 {
            self.0[Code::of_literal_length(sequence.literal_len).symbol] += 1;
            self.0[Code::of_match_length(sequence.match_len).symbol] += 1;
            self.0[Code::of_offset(sequence.coded_offset).symbol] += 1;
        }
    }

    pub fn sequences(&self) -> u32 {
        self.0[OFFSETS].iter().sum()
    }

    pub fn minus(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|symbol| self.0[symbol] - other.0[symbol]))
    }

    pub fn halve(&mut self) {
        self.0.iter_mut().for_each(|count| *count /= 2);
    }

    /// The price of these symbols in a block of their own, with its tables but not its extra bits.
    pub fn block_price(&self) -> u64 {
        let mut price = BLOCK_PRICE;
        for alphabet in &ALPHABETS {
            let counts = &self.0[alphabet.symbols.clone()];
            let total_log = log2(counts.iter().sum::<u32>().max(1));
            for &count in counts.iter().filter(|&&count| count > 0) {
                let each = total_log - log2(count);
                price += u64::from(count) * u64::from(each) + u64::from(alphabet.table_price);
            }
        }
        price
    }
}

pub struct Prices {
    symbols: [u32; SYMBOLS],
    literal_lengths: [u32; TABULATED_LITERAL_LENGTHS],
    match_lengths: [u32; TABULATED_MATCH_LENGTHS],
}

impl Prices {
    pub fn new(counts: &Counts) -> Self {
        // Half an occurrence is added to each, so that a symbol that has not occurred has a price too.
        let weight = |symbol: usize| 2 * counts.0[symbol] + 1;
        let mut symbols = [0; SYMBOLS];
        for alphabet in &ALPHABETS {
            let total_log = log2(alphabet.symbols.clone().map(weight).sum());
            for symbol in alphabet.symbols.clone() {
                let ideal = total_log - log2(weight(symbol));
                symbols[symbol] = ideal.clamp(alphabet.min_price, alphabet.max_price);
            }
        }
        let literal_lengths = LITERAL_LENGTH_CODES.each_ref().map(|code| code.price(&symbols));
        let match_lengths = MATCH_LENGTH_CODES.each_ref().map(|code| code.price(&symbols) + SEQUENCE_PENALTY);
        Self { symbols, literal_lengths, match_lengths }
    }

    pub fn literal(&self, byte: u8) -> u32 {
        self.symbols[usize::from(byte)]
    }

    #[inline]
    pub fn literal_length(&self, len: u32) -> u32 {
        match self.literal_lengths.get(len as usize) {
            Some(&price) => price,
            None => Code::of_literal_length(len).price(&self.symbols),
        }
    }

    #[inline]
    pub fn match_length(&self, len: u32) -> u32 {
        match self.match_lengths.get(len as usize) {
            Some(&price) => price,
            None => Code::of_match_length(len).price(&self.symbols),
        }
    }

    #[inline]
    pub fn offset(&self, coded_offset: u32) -> u32 {
        Code::of_offset(coded_offset).price(&self.symbols)
    }
}
