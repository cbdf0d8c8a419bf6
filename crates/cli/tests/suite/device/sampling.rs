//! A sample decides what is worth compressing anew. Each input has one small image that would gain, and that
//! no sample meets, so it shows whether the rest were passed over.

use kernpress_fixtures::*;

/// Noise and then zeros, of which every level makes about the same.
fn content(seed: u64, len: usize) -> Vec<u8> {
    let mut content = noise(seed, 4000);
    content.resize(len, 0);
    content
}

fn entry(content: &[u8], level: i32) -> Vec<u8> {
    entry_of(CUBIN, 90, ZSTD, &zstd(content, level), content.len())
}

/// A frame that has its content as it is, in blocks of 128 KiB.
fn raw_frame(content: &[u8]) -> Vec<u8> {
    let mut frame = b"\x28\xb5\x2f\xfd\x00\x58".to_vec();
    let blocks = content.chunks(128 << 10);
    let last = blocks.len() - 1;
    for (index, block) in blocks.enumerate() {
        frame.extend(&((block.len() as u32) << 3 | u32::from(index == last)).to_le_bytes()[..3]);
        frame.extend(block);
    }
    frame
}

fn raw_entry(content: &[u8]) -> Vec<u8> {
    entry_of(CUBIN, 90, ZSTD, &raw_frame(content), content.len())
}

fn telltale() -> Vec<u8> {
    raw_entry(&[7; 400])
}

/// Whether the telltale is still there after a shrink, which is the same on any number of threads.
fn is_passed_over(input: &[u8]) -> bool {
    let dir = Dir::with(input);
    dir.run("kernpress shrink in -o out -j1 --cuda 12.4; kernpress shrink in -o other -j4 --cuda 12.4; cmp out other");
    find(&dir.read("out"), &telltale()).is_some()
}

#[test]
fn a_library_is_judged_by_some_of_its_images() {
    let library = |count: u64, gains: bool| {
        let make = |seed| match content(seed, 1 << 20) {
            content if gains => raw_entry(&content),
            content => entry(&content, 19),
        };
        fatbin(&Vec::from_iter([telltale()].into_iter().chain((0..count).map(make))))
    };
    assert!(is_passed_over(&library(20, false)));
    assert_has(&Dir::with(&library(20, false)).run("kernpress shrink in --dry-run"), "a sample of its code");
    assert!(!is_passed_over(&library(20, true)));
    // There is too little here for a sample to save any time.
    assert!(!is_passed_over(&library(3, false)));
}

#[test]
fn a_package_is_judged_by_some_of_its_small_files() {
    let package = |count: u64, gains: bool| {
        let mut members = vec![("p/telltale".to_owned(), fatbin(&[telltale()]))];
        for seed in 0..count {
            let content = content(seed, 20_000);
            let entry = if gains { raw_entry(&content) } else { entry(&content, 19) };
            members.push((format!("p/{seed}"), fatbin(&[entry])));
        }
        wheel(&Vec::from_iter(members.iter().map(|(name, bytes)| (name.as_str(), &bytes[..]))))
    };
    assert!(is_passed_over(&package(60, false)));
    assert!(!is_passed_over(&package(60, true)));
    assert!(!is_passed_over(&package(10, false)));
}

#[test]
fn a_large_image_is_judged_by_its_head() {
    let head = Vec::from_iter(
        noise(1, 40_000).iter().flat_map(|byte| format!("MOV R{}, R{};\n", byte & 7, byte >> 5).into_bytes()),
    );
    let tail = vec![0; 5 << 20];
    let with_head = |level| {
        let frames = [zstd(&head, level), raw_frame(&tail)].concat();
        fatbin(&[entry_of(CUBIN, 90, ZSTD, &frames, head.len() + tail.len())])
    };
    for (level, is_left) in [(19, true), (1, false)] {
        let dir = Dir::with(&with_head(level));
        dir.run("kernpress shrink in -o out --level 5");
        assert_eq!(dir.read("out") == dir.read("in"), is_left, "{level}");
    }
}

#[test]
fn a_member_that_is_not_deflated_is_not_sampled_as_if_it_were() {
    // Deflate does far better on these bits than LZ4 and deflate together.
    let bits = Vec::from_iter(noise(1, 1 << 20).iter().map(|byte| byte & 1));
    let entries = vec![entry_of(CUBIN, 80, 0, &bits, 0); 20];
    let dir = Dir::with(&wheel(&[("p/a", &fatbin(&entries))]));
    dir.run("kernpress shrink --cuda 12.0 in -o out --level 1");
    assert!(dir.len("out") < dir.len("in") / 4 * 3);
}
