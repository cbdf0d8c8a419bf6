use super::{Compression, Decoder, Encoder, xz_blocks};
use crate::base::error::{ErrorKind, Result};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::codec::Level;
use std::num::NonZeroUsize;
use std::process::Command;

const MB: usize = 1 << 20;

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }
}

/// Noise, runs of every length, and repeats from near and far.
fn content(len: usize) -> Vec<u8> {
    let mut random = Random(len as u64);
    let mut bytes = vec![1];
    while bytes.len() < len {
        match random.below(4) {
            0 => bytes.extend((0..random.below(20)).map(|_| random.below(256) as u8)),
            1 => bytes.resize(
                bytes.len() + [4, random.below(9), random.below(600)][random.below(3)],
                random.below(3) as u8,
            ),
            kind => {
                let reach = if kind == 2 { 8 } else { 3 * MB };
                let distance = 1 + random.below(reach.min(bytes.len()));
                (0..random.below(100)).for_each(|_| bytes.push(bytes[bytes.len() - distance]));
            }
        }
    }
    bytes.truncate(len);
    bytes
}

fn work(threads: usize) -> Work {
    let mut work = Work::default();
    work.threads = NonZeroUsize::new(threads);
    work
}

fn file(bytes: &[u8]) -> tempfile::TempPath {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, bytes).unwrap();
    path
}

fn mapped(bytes: &[u8]) -> Mapped {
    Mapped::open(&file(bytes)).unwrap()
}

/// What a program prints when it reads `input`.
fn run(command: &str, input: &[u8]) -> Vec<u8> {
    let input = file(input);
    let output = Command::new("sh")
        .args(["-c", command])
        .stdin(std::fs::File::open(&input).unwrap())
        .output()
        .unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// A tiny stream of each format, with small windows and blocks so that little content makes several parts.
fn originals() -> [Vec<u8>; 4] {
    [
        Compression::Gzip { header: vec![0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3] },
        Compression::Xz { window: 256 << 10, check: 4 },
        Compression::Zstd { window: 512 << 10, is_whole: false },
        Compression::Bzip2 { level: 1 },
    ]
    .map(|compression| {
        let mut format = compression.format(Level::default()).unwrap();
        let mut stream = format.header();
        let part = format.compress(b"x", 0, &Default::default()).unwrap();
        format.append(b"x", &part, &mut stream).unwrap();
        [stream, format.trailer()].concat()
    })
}

/// Pushes each run of bytes, with its origin, in pieces of random lengths up to `longest`.
fn encode(original: &[u8], runs: &[(&[u8], Option<usize>)], longest: usize, threads: usize) -> Vec<u8> {
    let work = work(threads);
    let mut encoder = Encoder::new(&mapped(original), Level::default()).unwrap();
    let mut random = Random(1);
    let mut stream = Vec::new();
    for &(run, origin) in runs {
        let mut at = 0;
        while at < run.len() {
            let end = run.len().min(at + 1 + random.below(longest));
            stream.extend(
                encoder.push(&run[at..end], origin.map(|origin| (origin + at) as u64), &work).unwrap(),
            );
            at = end;
        }
    }
    [stream, encoder.finish(&work).unwrap()].concat()
}

fn encode_whole(original: &[u8], plain: &[u8]) -> Vec<u8> {
    encode(original, &[(plain, None)], 8 * MB, 4)
}

fn decode(stream: &[u8], threads: usize) -> Result<Vec<u8>> {
    let mut decoder = Decoder::new(&mapped(stream))?;
    let mut plain = Vec::new();
    let mut position = 0;
    while let Some(piece) = decoder.next(100_000, &work(threads))? {
        assert!(!piece.is_empty() && (position..=stream.len() as u64).contains(&decoder.position()));
        position = decoder.position();
        plain.extend(piece);
    }
    assert_eq!(decoder.position(), stream.len() as u64);
    Ok(plain)
}

#[test]
fn threads_and_pushes_do_not_change_the_bytes() {
    let plain = content(9 * MB);
    for original in originals() {
        let stream = encode_whole(&original, &plain);
        assert!(stream == encode(&original, &[(&plain, None)], 3000, 1));
        assert_eq!(Compression::of(&stream), Compression::of(&original));
        assert!(decode(&stream, 4).unwrap() == plain);
        let forecast = Compression::of(&original).compressed_len(&plain, Level::default()).unwrap();
        assert!(forecast.abs_diff(stream.len()) < stream.len() / 100);
    }
}

#[test]
fn thorough_zstd_parts_match_into_the_part_before() {
    let period = content(MB / 8);
    let plain = period.repeat(8 * 33);
    // Empty frames with windows of 8 and 128 MiB.
    for window in [0x68, 0x88] {
        let stream = encode_whole(&[0x28, 0xb5, 0x2f, 0xfd, 0, window, 1, 0, 0], &plain);
        let alone = Compression::of(&stream).compressed_len(&period, Level::default()).unwrap();
        assert!(stream.len() < alone * 3 / 2);
        assert!(decode(&stream, 1).unwrap() == plain);
    }
}

#[test]
fn a_stream_without_compression_is_passed_through() {
    assert_eq!(encode_whole(b"plain", b"other bytes"), b"other bytes");
}

#[test]
#[ignore = "needs the peers"]
fn the_usual_programs_read_our_streams_and_we_read_theirs() {
    // Each reader stops after one member, frame or stream, or fails if there is a second.
    let python = |decoder| {
        format!(
            "python3 -c 'import sys, bz2, zlib; d = {decoder}; \
             sys.stdout.buffer.write(d.decompress(sys.stdin.buffer.read())); assert d.eof and not d.unused_data'"
        )
    };
    let (one_member, one_stream) = (python("zlib.decompressobj(31)"), python("bz2.BZ2Decompressor()"));
    for (writer, readers, len) in [
        ("gzip -1", &["gzip -d", &one_member][..], 5 * MB),
        ("gzip -9", &["gzip -d"], MB),
        ("bzip2 -1", &["bzip2 -d", &one_stream], MB),
        ("xz -0 -T1 --check=none", &["xz -d --single-stream"], 3 * MB),
        ("xz -0 -T2 --check=sha256", &["xz -d --single-stream -T2"], 3 * MB),
        ("xz -6 --check=crc32", &["xz -d --single-stream"], MB / 4),
        ("zstd -1", &["zstd -d --memory=512KB"], 9 * MB),
        ("zstd --zstd=wlog=10", &["zstd -d --memory=1KB"], 5 * MB),
        ("zstd -3", &["zstd -d --memory=2MB"], 9 * MB),
        ("zstd -9", &["zstd -d --memory=4MB"], 17 * MB),
        ("zstd --long=27", &["zstd -d"], MB / 4),
    ] {
        let plain = content(len);
        let original = run(writer, &plain);
        assert!(decode(&original, 4).unwrap() == plain, "{writer}");
        for plain in [&plain[..], &plain[..1], &[]] {
            let stream = encode_whole(&original, plain);
            readers.iter().for_each(|reader| assert!(run(reader, &stream) == plain, "{writer} | {reader}"));
            if writer.starts_with("zstd") {
                assert_eq!(zstd_safe::find_frame_compressed_size(&stream), Ok(stream.len()));
            }
        }
    }
}

#[test]
#[ignore = "needs the peers"]
fn unchanged_xz_blocks_are_copied() {
    const BLOCK: usize = 400_000;
    let plain = content(8 * BLOCK);
    // We never write this filter, so a block that has it was copied. With one thread, xz puts no sizes in the headers.
    for threads in [1, 2] {
        let original = run(&format!("xz -T{threads} --block-size={BLOCK} --delta --lzma2=preset=0"), &plain);
        let run_of = |start: usize, end: usize| (&plain[start..end], Some(start));
        // Blocks 1 to 4 each have a fault: an insertion, a gap, no origin, and a missing last byte. Then 7 comes early.
        let runs = [
            run_of(0, BLOCK + 5),
            (&b"new"[..], None),
            run_of(BLOCK + 5, 2 * BLOCK + 5),
            run_of(2 * BLOCK + 6, 3 * BLOCK),
            (&plain[3 * BLOCK..4 * BLOCK], None),
            run_of(4 * BLOCK, 5 * BLOCK - 1),
            run_of(7 * BLOCK, 8 * BLOCK),
            run_of(5 * BLOCK, 7 * BLOCK - 1),
        ];
        let stream = encode(&original, &runs, 8 * MB, 4);
        assert!(stream == encode(&original, &runs, 100, 1));
        assert!(run("xz -d --single-stream", &stream) == runs.map(|(bytes, _)| bytes).concat());
        let flags = Vec::from_iter(
            xz_blocks::blocks(&stream).unwrap().iter().map(|block| stream[block.stored.start + 1]),
        );
        // Both sizes, and two filters or one.
        let (copied, new) = (0xc1, 0xc0);
        assert_eq!(flags, [copied, new, new, copied, copied, new]);
    }
}

#[test]
fn streams_that_follow_each_other_are_read_as_one() {
    let plain = content(3000);
    for original in originals() {
        let stream = encode_whole(&original, &plain);
        assert_eq!(decode(&stream.repeat(2), 4).unwrap(), plain.repeat(2));
    }
}

#[test]
fn long_xz_blocks_are_read_in_steps() {
    let mut format = Compression::Xz { window: 4096, check: 1 }.format(Level::default()).unwrap();
    let mut stream = format.header();
    let blocks = [vec![1; 26 * MB], vec![2; 26 * MB], vec![3; 10]];
    for block in &blocks {
        let compressed = format.compress(block, 0, &Default::default()).unwrap();
        format.append(block, &compressed, &mut stream).unwrap();
    }
    stream.extend(format.trailer());
    assert!(decode(&stream, 2).unwrap() == blocks.concat());
}

#[test]
fn damage_is_found() {
    let mut random = Random(7);
    for original in originals() {
        // An xz stream gets a second block.
        let zeros = if matches!(Compression::of(&original), Compression::Xz { .. }) { MB } else { 0 };
        let plain = [vec![0; zeros], content(3000)].concat();
        let stream = encode_whole(&original, &plain);
        let near_end = stream.len() - 40..stream.len();
        for at in (8..30).chain(near_end).chain([0; 40].map(|_| 8 + random.below(stream.len() - 8))) {
            assert_eq!(decode(&stream[..at], 4).unwrap_err().kind(), ErrorKind::Damaged);
            let mut changed = stream.clone();
            changed[at] ^= 1 << random.below(8);
            match decode(&changed, 4) {
                // A few bits are not covered by a checksum, and mean nothing.
                Ok(decoded) => assert!(decoded == plain),
                Err(error) => assert!(matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Limit)),
            }
        }
    }
}

#[test]
fn an_xz_index_is_not_trusted() {
    let [_, original, ..] = originals();
    let stream = encode_whole(&original, &content(3000));
    let block = xz_blocks::blocks(&stream).unwrap().remove(0);
    for plain_len in [0, 2999, 1 << 60] {
        let trailer = xz_blocks::trailer(block.check, &[xz_blocks::Record { plain_len, ..block.record }]);
        let false_index = [&stream[..block.stored.end], &trailer].concat();
        assert_eq!(decode(&false_index, 4).unwrap_err().kind(), ErrorKind::Damaged);
    }
}

#[test]
fn a_huge_window_is_over_the_limit() {
    assert_eq!(decode(&[0x28, 0xb5, 0x2f, 0xfd, 0, 0xf8, 1, 0, 0], 1).unwrap_err().kind(), ErrorKind::Limit);
}
