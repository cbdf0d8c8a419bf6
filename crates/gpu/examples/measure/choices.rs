//! The decoder's defaults that are still guesses. Each is tried the other way, one at a time.

use kernpress_gpu::Options;

pub const DEFAULT: &str = "default";

pub type Change = fn(&mut Options);

pub const OTHERS: &[(&str, Change)] = &[
    ("tables in workgroup memory, 1 stream", |options| near_tables(options, 1)),
    ("tables in workgroup memory, 2 streams", |options| near_tables(options, 2)),
    ("tables in workgroup memory, 4 streams", |options| near_tables(options, 4)),
    ("tables in workgroup memory, 8 streams", |options| near_tables(options, 8)),
    ("wide sequences, 8 lanes", |options| wide_sequences(options, 8)),
    ("wide sequences, 32 lanes", |options| wide_sequences(options, 32)),
    ("no frame in place", |options| options.small_frame_bytes = 0),
    ("frames of 1 MiB in place", |options| options.small_frame_bytes = 1 << 20),
    ("scratch of 128 MiB", |options| options.scratch_bytes = 128 << 20),
    ("scratch of 1 GiB", |options| options.scratch_bytes = 1 << 30),
    ("slabs of 8 MiB", |options| options.slab_bytes = 8 << 20),
    ("slabs of 64 MiB", |options| options.slab_bytes = 64 << 20),
    ("segments of 32 KiB", |options| options.guesses.segment_bytes = 32 << 10),
    ("segments of 256 KiB", |options| options.guesses.segment_bytes = 256 << 10),
    ("steps of 256 KiB", |options| options.guesses.step_bytes = 256 << 10),
    ("steps of 2 MiB", |options| options.guesses.step_bytes = 2 << 20),
];

fn near_tables(options: &mut Options, streams: u32) {
    options.guesses.large_wave_blocks = usize::MAX;
    options.streams_per_group = streams;
}

fn wide_sequences(options: &mut Options, lanes: u32) {
    options.guesses.large_wave_blocks = 0;
    options.workgroup_size = lanes;
}
