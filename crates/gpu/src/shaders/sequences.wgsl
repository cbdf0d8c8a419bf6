// Decodes the sequences of STREAMS blocks in each workgroup of LANES lanes (section 3.1.1.3.2.1.2).
//
// A block's bitstream can only be decoded serially, so it gets one lane. The host defines STREAMS and
// LANES, and says where the tables are read from, by including near_tables.wgsl or far_tables.wgsl.

@group(0) @binding(1) var<storage, read> blocks: array<Block>;
@group(0) @binding(2) var<storage, read> table_results: array<u32>;
@group(0) @binding(3) var<storage, read> tables: array<u32>;
@group(0) @binding(4) var<storage, read_write> sequences: array<Sequence>;
@group(0) @binding(5) var<storage, read_write> outcomes: array<Outcome>;

// Offset values from 1 up to this name a repeat offset. A larger one is an offset plus this.
const REPEAT_VALUES: u32 = 3u;

// The choices 0 to 2 are the repeat offsets, and this is the one after them.
const FIRST_REPEAT_LESS_ONE: u32 = 3u;

// A sequence as the bitstream gives it.
struct Values {
    literal_length: u32,
    match_length: u32,
    offset_value: u32,
}

// The stream's next 96 bits, the first of them highest. A sequence takes at most 89. These loads depend on
// no row, so they run beside the look-ups, and the loop needs no branch to refill.
fn load_window(word: u32, used: u32) -> vec3<u32> {
    let words = vec4(input[word], input[word - 1u], input[word - 2u], input[word - 3u]);
    return vec3(
        join_bits(words.x, words.y, used),
        join_bits(words.y, words.z, used),
        join_bits(words.z, words.w, used),
    );
}

// What a sequence takes from the stream.
struct Step {
    values: Values,
    states: vec3<u32>,
    // How many bits the values take, and how many the states after them.
    value_bits: u32,
    state_bits: u32,
}

// `current` is each kind's row. The extra bits come first: the offset's, the match length's, then the
// literal length's. The next states follow: the literal length's, the match length's, then the offset's.
fn read_step(window: vec3<u32>, current: vec3<u32>) -> Step {
    let literal_row = current[LITERAL_LENGTHS];
    let offset_row = current[OFFSETS];
    let match_row = current[MATCH_LENGTHS];

    // Each length has at most 16 extra bits, so one word holds both. An offset's baseline is a power of two.
    let offset_bits = row_extra_bits(offset_row);
    let for_match = join_bits(window.x, window.y, offset_bits);
    let values = Values(
        row_value(literal_row, for_match << row_extra_bits(match_row)),
        row_value(match_row, for_match),
        (1u << offset_bits) + top_bits(window.x, offset_bits),
    );

    // The states take at most 9, 9 and 8 bits, so one word holds all three.
    let value_bits = offset_bits + row_extra_bits(match_row) + row_extra_bits(literal_row);
    let state_bits = row_width(literal_row) + row_width(match_row) + row_width(offset_row);
    let pair = select(window.xy, window.yz, value_bits >= 32u);
    let for_offset_state = top_bits(join_bits(pair.x, pair.y, value_bits % 32u), state_bits);
    let for_match_state = for_offset_state >> row_width(offset_row);
    let states = vec3(
        row_next_base(literal_row) + (for_match_state >> row_width(match_row)),
        row_next_base(offset_row) + low_bits(for_offset_state, row_width(offset_row)),
        row_next_base(match_row) + low_bits(for_match_state, row_width(match_row)),
    );
    return Step(values, states, value_bits, state_bits);
}

fn low_bits(word: u32, count: u32) -> u32 {
    return word & ((1u << count) - 1u);
}

// The repeat offsets after a sequence, the first of which is its own offset (section 3.1.1.5).
// It selects and never branches, so that the lanes of different blocks stay in step.
fn next_repeats(repeats: vec3<u32>, values: Values) -> vec3<u32> {
    // The values 1 to 3 are the choices 0 to 2, or 1 to 3 in a sequence with no literals. A new offset
    // gives a choice of 3 or more, all of which move the repeats alike.
    let choice = values.offset_value - u32(values.literal_length != 0u);
    let is_new = values.offset_value > REPEAT_VALUES;

    var offset = repeats[0];
    offset = select(offset, repeats[1], choice == 1u);
    offset = select(offset, repeats[2], choice == 2u);
    // An offset of 0 is invalid. It stays 0 for `resolve` to find, and must not wrap round.
    offset = select(offset, max(repeats[0], 1u) - 1u, choice == FIRST_REPEAT_LESS_ONE);
    offset = select(offset, min(values.offset_value - REPEAT_VALUES, LARGEST), is_new);

    // It moves to the front, and those that were before it move back.
    let second = select(repeats[0], repeats[1], choice == 0u);
    let third = select(repeats[1], repeats[2], choice <= 1u);
    return vec3(offset, second, third);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let first_block = workgroup.x * STREAMS;
    prepare_tables(first_block, lane);
    let index = first_block + lane;
    if lane >= STREAMS || index >= arrayLength(&blocks) {
        return;
    }

    let block = blocks[index];
    let results = vec3(
        table_results[block.tables[LITERAL_LENGTHS]],
        table_results[block.tables[OFFSETS]],
        table_results[block.tables[MATCH_LENGTHS]],
    );
    if any(results == vec3(0u)) || table_results[block.last_described] == 0u {
        atomicOr(&outcomes[index].faults, FAULT_NO_TABLE);
        return;
    }
    if any(results == vec3(RESULT_BAD)) {
        atomicOr(&outcomes[index].faults, FAULT_TABLE);
        return;
    }
    let first_rows = first_rows_of(block, lane);
    if block.sequence_count > 0u {
        let descriptions_len = table_results[block.last_described] >> RESULT_LEN_SHIFT;
        open_bits(block.start + descriptions_len, block.end);
    }
    var states = vec3(0u);
    states[LITERAL_LENGTHS] = read_bits(results[LITERAL_LENGTHS] & RESULT_LOG_MASK);
    states[OFFSETS] = read_bits(results[OFFSETS] & RESULT_LOG_MASK);
    states[MATCH_LENGTHS] = read_bits(results[MATCH_LENGTHS] & RESULT_LOG_MASK);

    var at = first_rows + states;
    var repeats = UNCHANGED.repeats;
    var end = 0u;
    var literals_end = 0u;
    var last_state_bits = 0u;
    var done = 0u;
    // The loop keeps its own place in the stream: a word, and how many of its bits are used up.
    let first_word = word_of_next_bit();
    var word = first_word;
    var used = bits.used;
    // A block may have 43,690 sequences, so an inner loop would pass a driver's cap on trips. This
    // one has none, and one exit. Errors are found afterward, from where it ended up.
    for (; done < block.sequence_count; done++) {
        let current = vec3(row_at(at[LITERAL_LENGTHS]), row_at(at[OFFSETS]), row_at(at[MATCH_LENGTHS]));
        let step = read_step(load_window(word, used), current);
        let values = step.values;
        at = first_rows + step.states;
        last_state_bits = step.state_bits;
        used += step.value_bits + step.state_bits;
        word -= used / 32u;
        used %= 32u;
        repeats = next_repeats(repeats, values);

        // `end` stops just past what is valid, so that it cannot wrap round into range. It gets there long
        // before `literals_end` can wrap, and then fails the block.
        literals_end += values.literal_length;
        end = min(end + values.literal_length + values.match_length, MAX_BLOCK + 1u);
        sequences[block.sequence_at + done] = Sequence(end, literals_end, repeats[0]);
    }

    // The format has no states after the last sequence, so the bits read for them are given back.
    let bits_read = (first_word - word) * 32u + used - bits.used - last_state_bits;
    let misses_stream_start = done > 0u && bits.left != i32(bits_read);
    // A loop that the driver cut short is no fault of the stream.
    if done == block.sequence_count && (misses_stream_start || literals_end > block.literals.len) {
        atomicOr(&outcomes[index].faults, FAULT_SEQUENCES);
    }
    // The literals that no sequence used come last.
    let size = end + block.literals.len - min(literals_end, block.literals.len);
    outcomes[index].carry = Carry(repeats, size);
    outcomes[index].size = size;
    outcomes[index].sequences_done = done + 1u;
}
