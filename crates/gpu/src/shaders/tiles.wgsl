// Takes one workgroup through a stretch of output, a tile of LANES words at a time.
//
// A copy from an earlier tile reads what the workgroup wrote there. Copies inside the tile are followed
// in workgroup memory. The kernel that includes this file says what is written and read back, with
// `write_cells`, `load_written` and `cell_of_written`.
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

// A source that is read back from an earlier tile. FROM_OUTPUT is left for those that are not.
const FROM_WRITTEN: u32 = 5u;

fn source_of(tile: Tile, position: u32, run: u32) -> Source {
    var source = source_in_run(runs[run], position);
    source = choose(source, Source(FROM_OUTPUT, position), position < tile.start);
    source = choose(source, PADDING, position >= tile.end);
    // Only the lane that writes the first word reads it back. The others find it in the tile.
    let is_written = source.at < tile.base || position < tile.start;
    if source.kind == FROM_OUTPUT && source.at >= tile.floor && is_written {
        source.kind = FROM_WRITTEN;
    }
    return source;
}

// The word that a source lies in, in one of the fields. The others are 0.
struct Loaded {
    written: u32,
    literals: u32,
    input: u32,
    dictionary: u32,
}

// Nothing here uses what it loads, and no two loads share a variable. Either would make a lane wait for
// each load before it starts the next.
fn load_source(source: Source) -> Loaded {
    var loaded = Loaded();
    if source.kind == FROM_WRITTEN {
        loaded.written = load_written(source.at);
    }
    if source.kind == FROM_LITERALS {
        loaded.literals = literals[source.at / 4u];
    }
    if source.kind == FROM_INPUT {
        loaded.input = input[source.at / 4u];
    }
    if source.kind == FROM_DICTIONARY {
        loaded.dictionary = dictionary[source.at / 4u];
    }
    return loaded;
}

fn cell_of(source: Source, loaded: Loaded) -> u32 {
    var cell = KNOWN | byte_of(loaded.literals | loaded.input | loaded.dictionary, source.at);
    cell = select(cell, KNOWN | source.at, source.kind == FROM_NOWHERE);
    cell = select(cell, source.at, source.kind == FROM_OUTPUT);
    return select(cell, cell_of_written(loaded.written, source.at), source.kind == FROM_WRITTEN);
}

fn first_cells(tile: Tile, positions: vec4<u32>) -> vec4<u32> {
    let found = runs_at(min(positions, vec4(tile.end - 1u)));
    let x = source_of(tile, positions.x, found.x);
    let y = source_of(tile, positions.y, found.y);
    let z = source_of(tile, positions.z, found.z);
    let w = source_of(tile, positions.w, found.w);
    let loaded = array(load_source(x), load_source(y), load_source(z), load_source(w));
    return vec4(cell_of(x, loaded[0]), cell_of(y, loaded[1]), cell_of(z, loaded[2]), cell_of(w, loaded[3]));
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
    let own = 4u * lane + vec4(0u, 1u, 2u, 3u);
    var four = first_cells(tile, tile.base + own);
    store_in_tile(own, four);
    workgroupBarrier();

    // Pointer jumping. Lanes read cells that others are writing, which is harmless: the old content and
    // the new both lead to the same byte. Every pointer goes back, so no lane waits for another.
    // Counting the jumps shows that the loop ends even on stale scratch, after a kernel that did not run.
    let inside = max(tile.base, tile.floor);
    for (var jumps = 0u; jumps < TILE_BYTES && any(point_from(four, inside)); jumps++) {
        four = load_from_tile(select(own, four - tile.base, point_from(four, inside)));
        store_in_tile(own, four);
    }
    if tile.base + own.x < tile.end {
        write_cells(tile.base + own.x, four);
    }
    storageBarrier();
    workgroupBarrier();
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
