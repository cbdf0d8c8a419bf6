// Decodes the sequences of STREAMS blocks in a workgroup of LANES lanes (RFC 8878, 3.1.1.3.2).
// All lanes load the tables; then one lane stays for each block, and the rest leave.

@group(0) @binding(1) var<storage, read> blocks: array<Block>;
@group(0) @binding(2) var<storage, read> jobs: array<TableJob>;
@group(0) @binding(3) var<storage, read> tables: array<u32>;
@group(0) @binding(4) var<storage, read_write> sequences: array<Sequence>;
@group(0) @binding(5) var<storage, read_write> outcomes: array<Outcome>;

// Literal lengths, offsets and match lengths take 512, 256 and 512 cells.
const CELLS: u32 = 1280u;
const FIRST_CELL = vec3<u32>(0u, 512u, 768u);
var<workgroup> cells: array<u32, CELLS * STREAMS>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    for (var cell = lane; cell < CELLS * STREAMS; cell += LANES) {
        let owner = min(group.x * STREAMS + cell / CELLS, arrayLength(&blocks) - 1u);
        let within = cell % CELLS;
        let kind = u32(within >= FIRST_CELL.y) + u32(within >= FIRST_CELL.z);
        cells[cell] = tables[blocks[owner].tables[kind] * TABLE_WORDS + within - FIRST_CELL[kind]];
    }
    workgroupBarrier();
    let index = group.x * STREAMS + lane;
    if lane >= STREAMS || index >= arrayLength(&blocks) {
        return;
    }

    let block = blocks[index];
    let built = vec3(jobs[block.tables[0]].outcome, jobs[block.tables[1]].outcome, jobs[block.tables[2]].outcome);
    if any(built == vec3(0u)) {
        atomicOr(&outcomes[index].faults, FAULT_TABLE);
        return;
    }
    let first = FIRST_CELL + lane * CELLS;
    if block.sequence_count > 0u {
        open_bits(block.start + (jobs[block.last_described].outcome >> 5u), block.end);
    }
    var state = vec3(0u);
    state.x = read_bits(built.x & 15u);
    state.y = read_bits(built.y & 15u);
    state.z = read_bits(built.z & 15u);

    var repeats = UNCHANGED.xyz;
    var end = 0u;
    var used = 0u;
    var done = 0u;
    var last_update = 0u;
    // The hot loop is flat and has one exit. Errors are found afterward, from where it ended up.
    for (; done < block.sequence_count; done++) {
        let at = first + state;
        let word = vec3(cells[at.x], cells[at.y], cells[at.z]);
        let extra = (word >> vec3(13u)) & vec3(31u);
        let width = (word >> vec3(9u)) & vec3(15u);
        var value = (word >> vec3(19u)) + (((word >> vec3(18u)) & vec3(1u)) << extra);
        value.y += read_bits(extra.y);
        let lengths = peek_bits();
        value.z += top(lengths, extra.z);
        value.x += top(lengths << extra.z, extra.x);
        skip_bits(extra.z + extra.x);
        let update = peek_bits();
        state = (word & vec3(511u))
            + vec3(top(update, width.x), top(update << (width.x + width.z), width.y), top(update << width.x, width.z));
        last_update = width.x + width.y + width.z;
        skip_bits(last_update);

        // 0 to 2 name a repeat offset, 3 is the first of them less one, and 4 is a new offset.
        let choice = select(value.y - u32(value.x != 0u), 4u, value.y > 3u);
        let repeated = select(select(repeats.x, repeats.y, choice == 1u), repeats.z, choice == 2u);
        let offset = select(repeated - u32(choice == 3u && repeated != 0u), min(value.y - 3u, LARGEST), choice == 4u);
        repeats = vec3(offset, select(repeats.x, repeats.y, choice == 0u), select(repeats.y, repeats.z, choice <= 1u));

        used = min(used + value.x, MAX_BLOCK + 1u);
        end = min(end + value.x + value.z, MAX_BLOCK + 1u);
        sequences[block.sequence_at + done] = Sequence(end, used, offset);
    }

    // No state is updated after the last sequence, so those bits are given back.
    let leftover = done > 0u && bits.left + i32(last_update) != 0;
    if done == block.sequence_count && (leftover || used > block.literals.len) {
        atomicOr(&outcomes[index].faults, FAULT_SEQUENCES);
    }
    let size = end + block.literals.len - min(used, block.literals.len);
    outcomes[index].state = vec4(repeats, size);
    outcomes[index].size = size;
    outcomes[index].sequences_done = done;
}
