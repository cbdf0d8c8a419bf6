//! What zstd's entropy coder will charge for each symbol, judged from the symbols so far.

use zstd_sys::ZSTD_Sequence as Sequence;

/// Prices are in this fraction of a bit.
pub const BIT: u32 = 256;
const LITERAL_LENGTHS: usize = 256;
const MATCH_LENGTHS: usize = LITERAL_LENGTHS + 36;
const OFFSETS: usize = MATCH_LENGTHS + 53;
const SYMBOLS: usize = OFFSETS + 32;
const ALPHABETS: [usize; 5] = [0, LITERAL_LENGTHS, MATCH_LENGTHS, OFFSETS, SYMBOLS];
/// What a block costs besides its symbols and tables, with a margin for the estimate.
const BLOCK_BYTES: u64 = 45;
/// Match lengths below this have their whole price in a table.
const TABULATED: usize = 132;

/// The code and the extra bits of a length, where the codes from `direct` on start at `steps`,
/// and then at each power of two (RFC 8878, 3.1.1.3.2.1.1).
fn code(value: u32, direct: u32, steps: &[u32]) -> (usize, u32) {
    let last = steps[steps.len() - 1];
    let (code, bits) = if value < direct {
        (value, 0)
    } else if value >= last {
        (direct + steps.len() as u32 - 1 + value.ilog2() - last.ilog2(), value.ilog2())
    } else {
        let step = steps.partition_point(|&start| start <= value) - 1;
        (direct + step as u32, (steps[step + 1] - steps[step]).ilog2())
    };
    (code as usize, bits)
}

fn literal_length(len: u32) -> (usize, u32) {
    let (code, bits) = code(len.min(0x1_ffff), 16, &[16, 18, 20, 22, 24, 28, 32, 40, 48, 64]);
    (LITERAL_LENGTHS + code, bits)
}

fn match_length(len: u32) -> (usize, u32) {
    let (code, bits) = code(len - 3, 32, &[32, 34, 36, 38, 40, 44, 48, 56, 64, 80, 96, 128]);
    (MATCH_LENGTHS + code, bits)
}

/// log2, to within a hundredth. It uses no floating point, so that every CPU agrees.
fn log2(value: u32) -> u32 {
    let fraction = (value << value.leading_zeros() >> 23) & 255;
    value.ilog2() * BIT + fraction + fraction * (256 - fraction) * 88 / 65536
}

/// How often each symbol has occurred.
#[derive(Clone)]
pub struct Counts([u32; SYMBOLS]);

impl Counts {
    pub fn new() -> Self {
        Self([0; SYMBOLS])
    }

    /// Counts a sequence whose `rep` field holds its offset as zstd codes it.
    pub fn add(&mut self, sequence: &Sequence, literals: &[u8]) {
        literals.iter().for_each(|&byte| self.0[usize::from(byte)] += 1);
        if sequence.matchLength > 0 {
            self.0[literal_length(sequence.litLength).0] += 1;
            self.0[match_length(sequence.matchLength).0] += 1;
            self.0[OFFSETS + sequence.rep.ilog2() as usize] += 1;
        }
    }

    pub fn sequences(&self) -> u32 {
        self.0[OFFSETS..].iter().sum()
    }

    pub fn minus(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|symbol| self.0[symbol] - other.0[symbol]))
    }

    pub fn halve(&mut self) {
        self.0.iter_mut().for_each(|count| *count /= 2);
    }

    /// The price of these symbols in a block of their own, with its tables but not its extra bits.
    pub fn block_price(&self) -> u64 {
        let alphabet = |bounds: &[usize]| {
            let counts = &self.0[bounds[0]..bounds[1]];
            let total = log2(counts.iter().sum::<u32>().max(1));
            let table = u64::from(BIT) * if bounds[0] == 0 { 3 } else { 5 };
            counts
                .iter()
                .filter(|&&count| count > 0)
                .map(|&count| u64::from(count) * u64::from(total - log2(count)) + table)
                .sum::<u64>()
        };
        ALPHABETS.windows(2).map(alphabet).sum::<u64>() + u64::from(BIT) * 8 * BLOCK_BYTES
    }
}

pub struct Prices {
    symbols: [u32; SYMBOLS],
    short_literal_lengths: [u32; 64],
    match_lengths: [u32; TABULATED],
}

impl Prices {
    pub fn new(counts: &Counts) -> Self {
        let mut symbols = [0; SYMBOLS];
        for bounds in ALPHABETS.windows(2) {
            let weight = |symbol: usize| 2 * counts.0[symbol] + 1;
            let total = log2((bounds[0]..bounds[1]).map(weight).sum());
            // No Huffman code is shorter than one bit, or longer than eleven.
            let (least, most) = if bounds[0] == 0 { (BIT, 11 * BIT) } else { (0, 10 * BIT) };
            (bounds[0]..bounds[1])
                .for_each(|symbol| symbols[symbol] = (total - log2(weight(symbol))).clamp(least, most));
        }
        let price = |(symbol, bits): (usize, u32)| symbols[symbol] + bits * BIT;
        Self {
            short_literal_lengths: std::array::from_fn(|len| price(literal_length(len as u32))),
            // A fifth of a bit more for each sequence comes out smaller, and decodes faster.
            match_lengths: std::array::from_fn(|len| price(match_length(len.max(3) as u32)) + BIT / 5),
            symbols,
        }
    }

    pub fn literal(&self, byte: u8) -> u32 {
        self.symbols[usize::from(byte)]
    }

    #[inline]
    pub fn literal_length(&self, len: u32) -> u32 {
        self.short_literal_lengths.get(len as usize).copied().unwrap_or_else(|| {
            let (symbol, bits) = literal_length(len);
            self.symbols[symbol] + bits * BIT
        })
    }

    #[inline]
    pub fn match_length(&self, len: u32) -> u32 {
        self.match_lengths.get(len as usize).copied().unwrap_or_else(|| {
            let (symbol, bits) = match_length(len);
            self.symbols[symbol] + bits * BIT
        })
    }

    pub fn offset(&self, coded: u32) -> u32 {
        self.symbols[OFFSETS + coded.ilog2() as usize] + coded.ilog2() * BIT
    }
}
