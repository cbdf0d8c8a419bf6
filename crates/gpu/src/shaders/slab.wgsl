// What the kernels that execute matches share. They work on a slab of output with one cell for
// each byte: either KNOWN with the byte's value, or the position in the output to copy it from.

const KNOWN: u32 = 0x80000000u;
const LANES: u32 = 128u;
const CELLS_PER_LANE: u32 = 16u;

struct Slab {
    start: u32,
    end: u32,
    first_piece: u32,
    piece_end: u32,
    bound_start: u32,
    bound_end: u32,
    dictionary_len: u32,
    expanded: atomic<u32>,
    packed: atomic<u32>,
}

@group(0) @binding(1) var<storage, read_write> slab: Slab;

// The position of cell 0. The cells before `slab.start` stand for bytes that are already final.
fn slab_base() -> u32 {
    return slab.start & ~3u;
}

var<workgroup> tally: atomic<u32>;

// The sum of `count` over the workgroup.
fn group_sum(lane: u32, count: u32) -> u32 {
    if lane == 0u {
        atomicStore(&tally, 0u);
    }
    workgroupBarrier();
    atomicAdd(&tally, count);
    workgroupBarrier();
    return atomicLoad(&tally);
}
