// Reads an FSE table description, and builds its decoding table (section 4.1.1).
//
// The kernel that includes this file says where the table is, with `get_row` and `set_row`, and what
// a row holds for a symbol, with `payload_of`.
//
// It also keeps the counts, with `get_count` and `set_count`. A count is how many rows a symbol gets, and
// -1 is the probability "less than 1", which gets one row. They must not be in a private array: compilers
// keep that in registers, and make a tree of selects of each look-up.

const MIN_ACCURACY_LOG: u32 = 5u;
const ACCURACY_LOG_BITS: u32 = 4u;

struct Description {
    // The table has 2^accuracy_log rows. This is 0 if the description is bad.
    accuracy_log: u32,
    // Where the description ends in the input.
    end: u32,
}

// The 32 bits that lie `bit` bits after the input's byte `start`, the first of them lowest.
fn forward_bits(start: u32, bit: u32) -> u32 {
    let position = start + bit / 8u;
    let word = position / 4u;
    let shift = (position % 4u) * 8u + bit % 8u;
    // Two shifts, as one by 32 would shift by 0.
    return (input[word] >> shift) | ((input[word + 1u] << 1u) << (31u - shift));
}

fn clear_counts(symbol_count: u32) {
    for (var symbol = 0u; symbol < symbol_count; symbol++) {
        set_count(symbol, 0);
    }
}

// Reads the counts from the description that starts at the input's byte `start`.
fn read_counts(start: u32, end: u32, symbol_count: u32, max_log: u32) -> Description {
    clear_counts(symbol_count);
    let accuracy_log = forward_bits(start, 0u) % (1u << ACCURACY_LOG_BITS) + MIN_ACCURACY_LOG;
    var bit = ACCURACY_LOG_BITS;
    var rows_left = 1u << accuracy_log;
    var symbol = 0u;
    var in_zero_run = false;
    while rows_left > 0u && symbol < symbol_count {
        let word = forward_bits(start, bit);
        if in_zero_run {
            // Two bits say how many more zeros follow. After a 3 come two more bits.
            let zeros = word & 3u;
            symbol += zeros;
            bit += 2u;
            in_zero_run = zeros == 3u;
        } else {
            // The value is the count plus 1, from 0 to rows_left + 1. Small values take `width` bits,
            // and the others one more.
            let width = firstLeadingBit(rows_left + 1u);
            let top_bit = 1u << width;
            let small_values = 2u * top_bit - 2u - rows_left;
            var value = word & (top_bit - 1u);
            bit += width;
            if value >= small_values {
                value += select(0u, top_bit - small_values, (word & top_bit) != 0u);
                bit += 1u;
            }
            let count = i32(value) - 1;
            set_count(symbol, count);
            rows_left -= u32(abs(count));
            in_zero_run = count == 0;
            symbol += 1u;
        }
    }
    let after = start + (bit + 7u) / 8u;
    let valid = rows_left == 0u && accuracy_log <= max_log && after <= end;
    return Description(select(0u, accuracy_log, valid), select(0u, after, valid));
}

// Writes into each row the symbol that owns it.
fn spread_symbols(size: u32, symbol_count: u32) {
    // The symbols of probability "less than 1" take the last rows.
    var free_rows = size;
    for (var symbol = 0u; symbol < symbol_count; symbol++) {
        if get_count(symbol) < 0 {
            free_rows -= 1u;
            set_row(free_rows, symbol);
        }
    }
    // The others take the rest, at the stride that the format sets, which visits each row once.
    // This is one flat loop because nested ones use up a driver's cap on trips several times as fast.
    let stride = size / 2u + size / 8u + 3u;
    var row = 0u;
    var visited = 0u;
    var symbol = 0u;
    var placed = 0;
    while visited < size && symbol < symbol_count {
        if placed >= get_count(symbol) {
            symbol += 1u;
            placed = 0;
        } else {
            if row < free_rows {
                set_row(row, symbol);
                placed += 1;
            }
            row = (row + stride) & (size - 1u);
            visited += 1u;
        }
    }
}

// Builds the table from the counts, which it overwrites. Returns how many rows it completed.
fn build_table(accuracy_log: u32, symbol_count: u32) -> u32 {
    let size = 1u << accuracy_log;
    spread_symbols(size, symbol_count);
    // The n rows of a symbol get the ranks n to 2n - 1, in order. Each rank, doubled until it lies in
    // size..2 * size, is the start of a range of next states, and together these cover the table.
    var row = 0u;
    for (; row < size; row++) {
        let symbol = get_row(row);
        let rank = u32(abs(get_count(symbol)));
        set_count(symbol, i32(rank + 1u));
        let width = accuracy_log - firstLeadingBit(rank);
        set_row(row, make_row((rank << width) - size, width, payload_of(symbol)));
    }
    return row;
}
