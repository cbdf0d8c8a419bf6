//! zstd's own test files and frames from its generator, which are not part of this repository.
//!
//! They are read from `$ZSTD_TEST_FILES`: the directories `valid` and `invalid`, and `generated.tar`.

use crate::harness::*;
use crate::libzstd;
use kernpress_gpu::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Every `.zst` file under `folder`.
fn frames_in(folder: &Path) -> Vec<Vec<u8>> {
    let mut frames = Vec::new();
    for found in fs::read_dir(folder).unwrap() {
        let path = found.unwrap().path();
        if path.is_dir() {
            frames.extend(frames_in(&path));
        } else if path.extension().is_some_and(|extension| extension == "zst") {
            frames.push(fs::read(path).unwrap());
        }
    }
    frames
}

fn frames_in_tar(path: &Path) -> Vec<Vec<u8>> {
    let scratch = tempfile::tempdir().unwrap();
    let status = Command::new("tar").arg("xf").arg(path).arg("-C").arg(scratch.path()).status().unwrap();
    assert!(status.success());
    frames_in(scratch.path())
}

#[test]
#[ignore = "needs an adapter and $ZSTD_TEST_FILES"]
fn valid_files_decode_and_invalid_ones_are_refused() {
    let folder = PathBuf::from(std::env::var_os("ZSTD_TEST_FILES").expect("ZSTD_TEST_FILES is not set"));
    let valid = [frames_in(&folder.join("valid")), frames_in_tar(&folder.join("generated.tar"))].concat();
    assert!(valid.len() > 300);
    let contents: Vec<_> = valid.iter().map(|frame| libzstd::decode(frame).unwrap()).collect();
    let invalid = frames_in(&folder.join("invalid"));
    assert!(invalid.len() >= 3);

    for mut decoder in both_decoders() {
        assert_all(&decompress(&mut decoder, &valid), &contents);
        for result in decompress(&mut decoder, &invalid) {
            assert!(matches!(result, Err(Error::Damaged(_))), "{result:?}");
        }
    }
}
