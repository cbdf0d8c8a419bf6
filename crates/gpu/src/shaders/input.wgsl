// The compressed bytes, for the kernels that decode them.

@group(0) @binding(0) var<storage, read> input: array<u32>;

fn input_byte(position: u32) -> u32 {
    return byte_of(input[position / 4u], position);
}
