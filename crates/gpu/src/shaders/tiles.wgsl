// Takes one workgroup through a stretch of output, a tile of LANES words at a time.
//
// A copy from an earlier tile reads what the workgroup wrote there. Copies inside the tile are followed
// in workgroup memory. The kernel that includes this file says what is written and read back, with
// `write_cells` and `load_written`.
//
// Those must use atomics. In Vulkan a storage barrier orders only coherent accesses, and wgpu marks no
// buffer coherent, so a plain load may find stale bytes in a cache, as on AMD's GPUs.

const TILE_BYTES: u32 = 4u * LANES;
var<workgroup> tile_cells: array<atomic<u32>, TILE_BYTES>;

struct Tile {
    // The bytes to produce.
    start: u32,
    end: u32,
    // Where its first word starts. The bytes from there to `start` are written again as they are.
    base: u32,
    // Nothing before this can be read back, so a cell that points there stays as it is.
    floor: u32,
}

// Replaces each cell that points at what this workgroup has written by what it wrote there.
fn read_back(tile: Tile, positions: vec4<u32>, four: vec4<u32>) -> vec4<u32> {
    // Only the lane that writes the first word reads it back. The others find it in the tile.
    let is_old = positions < vec4(tile.start);
    let sources = select(four, positions, is_old);
    let is_written = (sources >= vec4(tile.floor)) & (is_old | (sources < vec4(tile.base)));
    return select(sources, load_written(sources, is_written), is_written);
}

fn store_in_tile(indices: vec4<u32>, four: vec4<u32>) {
    atomicStore(&tile_cells[indices.x], four.x);
    atomicStore(&tile_cells[indices.y], four.y);
    atomicStore(&tile_cells[indices.z], four.z);
    atomicStore(&tile_cells[indices.w], four.w);
}

fn load_from_tile(indices: vec4<u32>) -> vec4<u32> {
    return vec4(
        atomicLoad(&tile_cells[indices.x]),
        atomicLoad(&tile_cells[indices.y]),
        atomicLoad(&tile_cells[indices.z]),
        atomicLoad(&tile_cells[indices.w]),
    );
}

fn execute_tile(tile: Tile, lane: u32) {
    let positions = tile.base + 4u * lane + vec4(0u, 1u, 2u, 3u);
    let own = lane + LANES * vec4(0u, 1u, 2u, 3u);
    var four = cells_in_runs(positions, tile.end);
    // The tile before this one has had until now to finish its stores.
    storageBarrier();
    workgroupBarrier();
    four = read_back(tile, positions, four);
    store_in_tile(own, four);
    workgroupBarrier();

    // Pointer jumping. Lanes read cells that others are writing, which is harmless: the old content and
    // the new both lead to the same byte. Every pointer goes back, so no lane waits for another.
    // Counting the jumps shows that the loop ends even on stale scratch, after a kernel that did not run.
    let inside = max(tile.base, tile.floor);
    for (var jumps = 0u; jumps < TILE_BYTES && any(point_from(four, inside)); jumps++) {
        let targets = cell_indices((four - tile.base) % TILE_BYTES);
        four = load_from_tile(select(own, targets, point_from(four, inside)));
        store_in_tile(own, four);
    }
    if positions.x < tile.end {
        write_cells(positions.x, four);
    }
}

// A driver that caps loops gives each later one a single trip. This one needs two or three, and `seed` keeps
// the compiler from knowing which.
fn loops_are_capped(seed: u32) -> bool {
    let bits = 3u | (seed & 4u);
    var trips = 0u;
    for (var rest = bits; rest != 0u; rest &= rest - 1u) {
        trips += 1u;
    }
    return trips != countOneBits(bits);
}

fn execute(task: Task, floor: u32, lane: u32) {
    enter_piece(task.first_piece);
    var position = task.start;
    var next_run = 0u;
    var runs_end = position;
    // At the start, and after runs that were all empty: an input that failed may have millions of those.
    var must_search = true;
    while position < task.end {
        if position == runs_end {
            // A search always leads to a further byte. Holding it to that shows that this loop ends.
            let least_end = position + u32(must_search);
            if must_search {
                next_run = find_run(task, position);
            }
            runs_end = max(load_runs(task, next_run, lane), least_end);
            next_run += LANES;
            must_search = runs_end == position;
        }
        let base = position & ~3u;
        let end = min(min(base + TILE_BYTES, runs_end), task.end);
        execute_tile(Tile(position, end, base, floor), lane);
        position = end;
    }
    if loops_are_capped(task.end) {
        atomicStore(&verdicts.stopped_early, 1u);
    }
    finish_workgroup(lane);
}
