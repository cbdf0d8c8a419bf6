//! zstd's own test files and frames from its generator, which are not part of this repository.
//!
//! They are read from `$ZSTD_TEST_FILES`: the folders `valid` and `invalid`, and `generated.tar`.

use crate::harness::*;
use std::path::{Path, PathBuf};

fn frames(folder: &Path) -> Vec<Vec<u8>> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => frames(&path),
        Some(extension) if extension == "zst" => vec![std::fs::read(path).unwrap()],
        _ => Vec::new(),
    };
    paths.flat_map(read).collect()
}

#[test]
#[ignore = "needs an adapter and $ZSTD_TEST_FILES"]
fn valid_files_decode_and_invalid_ones_are_refused() {
    let folder = PathBuf::from(std::env::var_os("ZSTD_TEST_FILES").expect("ZSTD_TEST_FILES is not set"));
    let scratch = tempfile::tempdir().unwrap();
    let mut tar = std::process::Command::new("tar");
    assert!(
        tar.arg("xf")
            .arg(folder.join("generated.tar"))
            .arg("-C")
            .arg(scratch.path())
            .status()
            .unwrap()
            .success()
    );
    let (valid, invalid) =
        ([frames(&folder.join("valid")), frames(scratch.path())].concat(), frames(&folder.join("invalid")));
    assert!(valid.len() > 300 && invalid.len() >= 3);
    let mut decoder = decoder();
    assert_all(
        &decompress(&mut decoder, &valid),
        &Vec::from_iter(valid.iter().map(|frame| libzstd(frame).unwrap())),
    );
    for result in decompress(&mut decoder, &invalid) {
        assert!(matches!(result, Err(kernpress_gpu::Error::Damaged(_))), "{result:?}");
    }
}
