// Keeps the tables of `sequences` in workgroup memory. A look-up is quickest there, but there is room
// for few blocks: all lanes copy the tables, and then most of them leave.

// Where each kind of table starts among a block's rows. They take up to 512, 256 and 512 rows.
const FIRST_ROWS = vec3<u32>(0u, 512u, 768u);
const ROWS_PER_BLOCK: u32 = 1280u;
var<workgroup> rows: array<u32, ROWS_PER_BLOCK * STREAMS>;

// Copies this lane's share of the tables of the blocks from `first_block` on.
fn prepare_tables(first_block: u32, lane: u32) {
    for (var row = lane; row < ROWS_PER_BLOCK * STREAMS; row += LANES) {
        // The last workgroup may have fewer blocks than STREAMS.
        let block = min(first_block + row / ROWS_PER_BLOCK, arrayLength(&blocks) - 1u);
        let within = row % ROWS_PER_BLOCK;
        let kind = u32(within >= FIRST_ROWS[OFFSETS]) + u32(within >= FIRST_ROWS[MATCH_LENGTHS]);
        rows[row] = tables[blocks[block].tables[kind] * TABLE_ROWS + within - FIRST_ROWS[kind]];
    }
    workgroupBarrier();
}

fn first_rows_of(block: Block, lane: u32) -> vec3<u32> {
    return FIRST_ROWS + lane * ROWS_PER_BLOCK;
}

fn row_at(index: u32) -> u32 {
    return rows[index];
}
