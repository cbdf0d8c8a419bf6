//! Frames of made-up cubins and PTX, read back by libzstd.

use super::*;
use kernpress_binary::elf::raw::{EM_CUDA, Header, SHF_EXECINSTR, SHT_PROGBITS, Section};
use std::num::NonZeroUsize;
use zerocopy::IntoBytes;

const HEADER_LEN: usize = size_of::<Header>();
const SECTION_LEN: usize = size_of::<Section>();

/// A xorshift generator.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0 as usize % limit
    }

    fn bytes(&mut self, len: usize) -> Vec<u8> {
        (0..len).map(|_| self.below(256) as u8).collect()
    }
}

/// A cubin with `len` bytes of code, in which a few runs of instructions recur with other registers.
fn cubin(gpu: u32, len: usize, random: &mut Random) -> Vec<u8> {
    let runs = Vec::from_iter((0..40).map(|_| random.bytes(96)));
    let mut code = Vec::new();
    while code.len() < len {
        let mut run = runs[random.below(runs.len())].clone();
        run.iter_mut().skip(2).step_by(16).for_each(|register| *register = random.below(8) as u8);
        code.extend(run);
    }
    code.truncate(len);
    let header = Header {
        ident: *b"\x7fELF\x02\x01\x01\x33\x07\0\0\0\0\0\0\0",
        kind: 2,
        machine: EM_CUDA,
        version: 1,
        entry: 0,
        phoff: 0,
        shoff: (HEADER_LEN + len) as u64,
        flags: gpu,
        ehsize: HEADER_LEN as u16,
        phentsize: 0,
        phnum: 0,
        shentsize: SECTION_LEN as u16,
        shnum: 2,
        shstrndx: 0,
    };
    let text = Section {
        name: 0,
        kind: SHT_PROGBITS,
        flags: SHF_EXECINSTR,
        addr: 0,
        offset: HEADER_LEN as u64,
        size: len as u64,
        link: 0,
        info: 0,
        align: 1,
        entsize: 0,
    };
    [header.as_bytes(), &code, &[0; SECTION_LEN], text.as_bytes()].concat()
}

fn ptx(lines: usize, random: &mut Random) -> Vec<u8> {
    let mut text = String::from(".version 8.0\n.target sm_80\n");
    for line in 0..lines {
        let operation = ["add.s32", "mul.lo.s32", "xor.b32"][line % 3];
        text += &format!("\t{operation} %r{line}, %r{}, {};\n", random.below(line + 1), random.below(9));
    }
    text.into_bytes()
}

/// The frame, once libzstd has read it back and the progress has been checked.
fn round_trip(plain: &[u8], starts: &[usize], level: u8, threads: usize) -> Vec<u8> {
    let work = Work { threads: NonZeroUsize::new(threads), ..Work::default() };
    // The total is too high, so that it hides no surplus.
    work.progress.start(4 * plain.len());
    let frame = compress_images(plain, starts, Level::new(level).unwrap(), &work).unwrap();
    let (done, total) = work.progress.position();
    assert_eq!(total - done, 3 * plain.len() as u64);

    let mut decoded = vec![0; plain.len()];
    assert_eq!(zstd_safe::decompress(&mut decoded[..], &frame), Ok(plain.len()));
    assert!(decoded == plain);
    assert_eq!(zstd_safe::find_frame_compressed_size(&frame), Ok(frame.len()));
    // `Content_Checksum_flag`, in the byte after the magic.
    assert_eq!(frame[4] & 4, 0);
    frame
}

fn stock(plain: &[u8], level: u8) -> Vec<u8> {
    compress_after(&[], plain, Level::new(level).unwrap(), &Work::default()).unwrap()
}

#[test]
fn each_kind_of_image_decodes_at_each_effort() {
    let random = &mut Random(1);
    for image in [cubin(61, 20_000, random), cubin(80, 20_000, random), ptx(800, random)] {
        assert!(round_trip(&image, &[0], 12, 1) == stock(&image, 12));
        for level in [13, 16, 20, 21] {
            assert!(round_trip(&image, &[0], level, 1).len() < stock(&image, 12).len(), "level {level}");
        }
        assert!(round_trip(&image, &[0], 22, 1).len() <= stock(&image, 22).len());
        for len in [0, 1, TINY - 1, TINY] {
            round_trip(&image[..len], &[0], 20, 1);
        }
    }
}

#[test]
fn most_of_the_bytes_decide_the_content() {
    let random = &mut Random(2);
    let mut blackwell = cubin(0x0600_7802, 800, random);
    blackwell[8] = 8;
    let cases = [
        (cubin(62, 800, random), Content::NarrowSass),
        (cubin(70, 800, random), Content::WideSass),
        (blackwell, Content::WideSass),
        (ptx(50, random), Content::Text),
    ];
    let small = cubin(80, 16, random);
    for (image, content) in cases {
        let plain = [&small[..], &image].concat();
        let starts = [0, small.len()];
        assert_eq!(Content::of_images(&plain, &starts), content);
        let sections = if content == Content::Text { 0 } else { 2 };
        assert_eq!(content.instructions(&plain, &starts).len(), sections);
    }
}

#[test]
fn concatenated_images_share_repeats_whatever_the_threads() {
    let random = &mut Random(3);
    // The odd lengths make a round and its blocks begin inside instructions.
    let first = cubin(80, 100_008, random);
    let images =
        [first.clone(), ptx(99, random), cubin(60, 4_000, random), cubin(90, 2_200_000, random), first];
    let starts = Vec::from_iter((0..images.len()).map(|count| images[..count].iter().map(Vec::len).sum()));
    let plain = images.concat();
    let frame = round_trip(&plain, &starts, 16, 1);
    assert!(round_trip(&plain, &starts, 16, 2) == frame);
    let without_copy = round_trip(&plain[..starts[4]], &starts[..4], 16, 2);
    assert!(frame.len() < without_copy.len() + 500);
}

#[test]
fn a_damaged_cubin_is_kept_as_it_is() {
    let random = &mut Random(4);
    let whole = cubin(80, TINY, random);
    let headers = (0..HEADER_LEN).chain(whole.len() - SECTION_LEN..whole.len());
    for at in headers {
        for change in [1, 0x80] {
            let mut damaged = whole.clone();
            damaged[at] ^= change;
            round_trip(&damaged, &[0], 13, 1);
        }
    }
    round_trip(&whole[..whole.len() - 1], &[0], 13, 1);
    round_trip(&whole, &[0, 0, 30, whole.len()], 13, 1);
}
