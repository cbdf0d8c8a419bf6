// Reads a bitstream backward, a whole word at a time and one word ahead (RFC 8878, 4.1).
// Reading past the start yields arbitrary bits and makes `left` negative.

struct Bits { high: u32, low: u32, next: u32, index: u32, used: u32, left: i32 }
var<private> bits: Bits;

fn open_bits(start: u32, end: u32) {
    let last = input_byte(end - 1u);
    let marker = firstLeadingBit(last | 1u);
    let word = (end - 1u) >> 2u;
    bits = Bits(input[word], input[word - 1u], input[word - 2u], word - 3u, 0u, 0);
    skip_bits(32u - ((end - 1u) & 3u) * 8u - marker);
    bits.left = select(-1, i32((end - 1u - start) * 8u + marker), end > start && last != 0u);
}

// The next 32 bits, the first of them highest.
fn peek_bits() -> u32 {
    return (bits.high << bits.used) | ((bits.low >> 1u) >> (31u - bits.used));
}

fn skip_bits(count: u32) {
    bits.left -= i32(count);
    bits.used += count;
    if bits.used >= 32u {
        bits = Bits(bits.low, bits.next, input[bits.index], bits.index - 1u, bits.used - 32u, bits.left);
    }
}

// The first `count` bits of `word`, for a count from 0 to 31.
fn top(word: u32, count: u32) -> u32 {
    return (word >> 1u) >> (31u - count);
}

fn read_bits(count: u32) -> u32 {
    let value = top(peek_bits(), count);
    skip_bits(count);
    return value;
}
