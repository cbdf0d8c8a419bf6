// Reads an FSE distribution and builds its decoding table (RFC 8878, 4.1.1).
// The including shader provides get_cell, set_cell and symbol_fields.

var<private> counts: array<i32, 64>;

fn forward_bits(start: u32, bit: u32) -> u32 {
    let position = start + (bit >> 3u);
    let shift = (position & 3u) * 8u + (bit & 7u);
    return (input[position >> 2u] >> shift) | ((input[(position >> 2u) + 1u] << 1u) << (31u - shift));
}

// Fills `counts`. Returns the accuracy log and where the description ends, or zeros if it is bad.
fn read_counts(start: u32, end: u32, symbols: u32, max_log: u32) -> vec2<u32> {
    counts = array<i32, 64>();
    let log = (forward_bits(start, 0u) & 15u) + 5u;
    var bit = 4u;
    var remaining = 1u << log;
    var symbol = 0u;
    var in_zero_run = false;
    while remaining > 0u && symbol < symbols {
        let word = forward_bits(start, bit);
        if in_zero_run {
            symbol += word & 3u;
            bit += 2u;
            in_zero_run = (word & 3u) == 3u;
        } else {
            let width = firstLeadingBit(remaining + 1u);
            let half = 1u << width;
            let short_values = 2u * half - 2u - remaining;
            var value = word & (half - 1u);
            bit += width;
            if value >= short_values {
                value += select(0u, half - short_values, (word & half) != 0u);
                bit += 1u;
            }
            counts[symbol] = i32(value) - 1;
            remaining -= u32(abs(counts[symbol]));
            in_zero_run = value == 1u;
            symbol += 1u;
        }
    }
    let after = start + (bit + 7u) / 8u;
    return select(vec2(0u), vec2(log, after), remaining == 0u && log <= max_log && after <= end);
}

// A cell holds the next state's base in bits 0 to 8, the bits to read in 9 to 12, and above them
// what symbol_fields makes of its symbol. Returns how many cells were finished.
fn build_table(log: u32, symbols: u32) -> u32 {
    let size = 1u << log;
    var free = size;
    for (var symbol = 0u; symbol < symbols; symbol++) {
        if counts[symbol] < 0 {
            free -= 1u;
            set_cell(free, symbol);
        }
    }
    var position = 0u;
    var symbol = 0u;
    var placed = 0;
    var steps = 0u;
    while steps < size && symbol < symbols {
        if placed >= counts[symbol] {
            symbol += 1u;
            placed = 0;
        } else {
            if position < free {
                set_cell(position, symbol);
                placed += 1;
            }
            position = (position + (size >> 1u) + (size >> 3u) + 3u) & (size - 1u);
            steps += 1u;
        }
    }
    var cell = 0u;
    for (; cell < size; cell++) {
        let owner = get_cell(cell);
        let rank = u32(abs(counts[owner]));
        counts[owner] = i32(rank + 1u);
        let width = log - firstLeadingBit(rank);
        set_cell(cell, ((rank << width) - size) | (width << 9u) | (symbol_fields(owner) << 13u));
    }
    return cell;
}
