//! Other values for the decoder's options. A choice is a list such as `workgroup_size=8,slab_kib=8192`.

use crate::Result;
use kernpress_gpu::Options;

/// Each default, tried the other way. `$CHOICES` replaces this list, with spaces between its choices.
const OTHERS: &[&str] = &[
    "large_wave_blocks=99999,streams_per_group=1",
    "large_wave_blocks=99999,streams_per_group=2",
    "large_wave_blocks=99999,streams_per_group=4",
    "large_wave_blocks=0,wide_streams=2",
    "large_wave_blocks=0,wide_streams=8",
    "large_wave_blocks=0,wide_streams=32",
    "small_frame_kib=0",
    "small_frame_kib=512",
    "scratch_kib=131072",
    "scratch_kib=1048576",
    "slab_kib=8192",
    "slab_kib=32768",
    "segment_kib=32",
    "segment_kib=256",
    "step_kib=512",
    "step_kib=8192",
];

pub fn list() -> Vec<String> {
    match std::env::var("CHOICES") {
        Ok(choices) => choices.split_whitespace().map(String::from).collect(),
        Err(_) => OTHERS.iter().copied().map(String::from).collect(),
    }
}

pub fn options_of(choice: &str) -> Result<Options> {
    let mut options = Options::default();
    for setting in choice.split(',') {
        let (name, value) = setting.split_once('=').ok_or("a setting is NAME=NUMBER")?;
        let value: u32 = value.parse()?;
        let bytes = (value as usize) << 10;
        match name {
            "workgroup_size" => options.workgroup_size = value,
            "streams_per_group" => options.streams_per_group = value,
            "wide_streams" => options.guesses.wide_streams = value,
            "large_wave_blocks" => options.guesses.large_wave_blocks = value as usize,
            "small_frame_kib" => options.small_frame_bytes = bytes,
            "scratch_kib" => options.scratch_bytes = bytes,
            "slab_kib" => options.slab_bytes = bytes,
            "segment_kib" => options.guesses.segment_bytes = bytes,
            "step_kib" => options.guesses.step_bytes = bytes,
            _ => return Err(format!("there is no setting called {name}").into()),
        }
    }
    Ok(options)
}
