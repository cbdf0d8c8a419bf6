// Leaves the tables of `sequences` in their buffer. A look-up may be slower there, but workgroup memory
// does not limit how many blocks are decoded at once.

fn prepare_tables(first_block: u32, lane: u32) {}

fn first_rows_of(block: Block, lane: u32) -> vec3<u32> {
    return vec3(block.tables[LITERAL_LENGTHS], block.tables[OFFSETS], block.tables[MATCH_LENGTHS]) * TABLE_ROWS;
}

fn row_at(index: u32) -> u32 {
    return tables[index];
}
