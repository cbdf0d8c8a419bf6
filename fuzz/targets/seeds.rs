//! Gives a fuzz target its first inputs.

use std::path::Path;
use std::{env, fs};

/// Writes `seeds` into the directory that `$KERNPRESS_CORPUS` names, before libFuzzer reads that.
pub fn plant(seeds: impl IntoIterator<Item = Vec<u8>>) {
    let Some(folder) = env::var_os("KERNPRESS_CORPUS") else { return };
    for (index, seed) in seeds.into_iter().enumerate() {
        fs::write(Path::new(&folder).join(format!("seed-{index}")), seed).expect("the corpus is writable");
    }
}
