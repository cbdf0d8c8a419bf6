// The output, for the kernels that write it. They declare `output`, which is the part from `view.bound_start` on.

// The cells of those bytes that are wanted. No load is used until all have started.
fn load_output(positions: vec4<u32>, wanted: vec4<bool>) -> vec4<u32> {
    let indices = (positions - view.bound_start) / 4u;
    var words = vec4(0u);
    if wanted.x {
        words.x = atomicLoad(&output[indices.x]);
    }
    if wanted.y {
        words.y = atomicLoad(&output[indices.y]);
    }
    if wanted.z {
        words.z = atomicLoad(&output[indices.z]);
    }
    if wanted.w {
        words.w = atomicLoad(&output[indices.w]);
    }
    return KNOWN4 | bytes_of(words, positions);
}

fn store_output(position: u32, four: vec4<u32>) {
    atomicStore(&output[(position - view.bound_start) / 4u], join_bytes(four));
}
