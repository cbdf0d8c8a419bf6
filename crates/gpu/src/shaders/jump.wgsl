// One round of pointer jumping. A cell that points into the slab takes over the content of the
// cell that it points at, up to HOPS times, so a round divides every chain's length by HOPS + 1.
// Whichever content a racing read sees, it is true of that cell.

@group(0) @binding(2) var<storage, read_write> cells: array<atomic<u32>>;
// For each lane, a bit for each of its cells that may still point into the slab.
@group(0) @binding(3) var<storage, read_write> pending: array<u32>;

@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    var todo = pending[id.x];
    if todo == 0u {
        return;
    }
    let start = slab.start;
    let base = slab_base();
    var unfinished = 0u;
    for (; todo != 0u; todo &= todo - 1u) {
        let bit = firstTrailingBit(todo);
        // Neighbouring lanes take neighbouring cells.
        let index = (id.x - lane) * CELLS_PER_LANE + bit * LANES + lane;
        var cell = atomicLoad(&cells[index]);
        var hops = 0u;
        for (; hops < HOPS && cell >= start && cell < KNOWN; hops++) {
            cell = atomicLoad(&cells[cell - base]);
        }
        if hops > 0u {
            atomicStore(&cells[index], cell);
        }
        unfinished |= u32(cell >= start && cell < KNOWN) << bit;
    }
    pending[id.x] = unfinished;
}
