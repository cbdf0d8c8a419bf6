// The cells of a slab, for the kernels that use them. They declare `cells`, which starts at `view.cells_start`.

// Those cells that are wanted, and zeros for the rest. No load is used until all have started.
fn load_cells(positions: vec4<u32>, wanted: vec4<bool>) -> vec4<u32> {
    let indices = cell_indices(positions - view.cells_start);
    var four = vec4(0u);
    if wanted.x {
        four.x = atomicLoad(&cells[indices.x]);
    }
    if wanted.y {
        four.y = atomicLoad(&cells[indices.y]);
    }
    if wanted.z {
        four.z = atomicLoad(&cells[indices.z]);
    }
    if wanted.w {
        four.w = atomicLoad(&cells[indices.w]);
    }
    return four;
}

// Stores the cells of the word at `position`.
fn store_cells(position: u32, four: vec4<u32>) {
    let first = cell_indices(vec4(position - view.cells_start)).x;
    atomicStore(&cells[first], four.x);
    atomicStore(&cells[first + LANES], four.y);
    atomicStore(&cells[first + 2u * LANES], four.z);
    atomicStore(&cells[first + 3u * LANES], four.w);
}
