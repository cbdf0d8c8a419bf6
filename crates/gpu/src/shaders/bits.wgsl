// Reads a bitstream backward, as FSE and Huffman streams are read (sections 4.1 and 4.2.2).
//
// No read is checked, which keeps the hot loops free of exits. Reading past the start of the stream
// yields arbitrary bits and makes `left` negative, and the caller looks at that afterward.

struct BitReader {
    // Three consecutive words of the input. Bits are taken from the top of `high`, then of `low`.
    // `ahead` is loaded a word early, so that a device may overlap the load with decoding.
    high: u32,
    low: u32,
    ahead: u32,
    // The index of the word to load next.
    next_word: u32,
    // How many bits of `high` are used up, from 0 to 31.
    used: u32,
    // How many bits of the stream remain.
    left: i32,
}

var<private> bits: BitReader;

// Starts at the end of the input's bytes `start..end`. The highest set bit of the last byte marks
// where the data begins, so a stream that is empty or ends with 0 starts out as overrun.
fn open_bits(start: u32, end: u32) {
    let last = end - 1u;
    let last_byte = input_byte(last);
    let marker = firstLeadingBit(last_byte | 1u);
    let word = last / 4u;
    bits = BitReader(input[word], input[word - 1u], input[word - 2u], word - 3u, 0u, 0);
    let data_bits_in_word = (last % 4u) * 8u + marker;
    skip_bits(32u - data_bits_in_word);
    bits.left = select(-1, i32((last - start) * 8u + marker), end > start && last_byte != 0u);
}

// The next 32 bits, the first of them highest.
fn peek_bits() -> u32 {
    return join_bits(bits.high, bits.low, bits.used);
}

// The index of the word that `high` came from.
fn word_of_next_bit() -> u32 {
    return bits.next_word + 3u;
}

// The 32 bits that follow the first `skipped` of `high` and `low`, for 0 to 31 of those.
fn join_bits(high: u32, low: u32, skipped: u32) -> u32 {
    return (high << skipped) | top_bits(low, skipped);
}

// `count` is at most 32, so one refill is enough and there is no loop.
fn skip_bits(count: u32) {
    bits.left -= i32(count);
    bits.used += count;
    if bits.used >= 32u {
        bits.high = bits.low;
        bits.low = bits.ahead;
        bits.ahead = input[bits.next_word];
        bits.next_word -= 1u;
        bits.used -= 32u;
    }
}

// The highest `count` bits of `word`, for a count from 0 to 31. It takes two shifts because WGSL
// shifts by the amount modulo 32: for a count of 0, one shift would keep the whole word.
fn top_bits(word: u32, count: u32) -> u32 {
    return (word >> 1u) >> (31u - count);
}

fn read_bits(count: u32) -> u32 {
    let value = top_bits(peek_bits(), count);
    skip_bits(count);
    return value;
}
