//! What must hold of the parsers and transforms for any bytes. The seeded tests and the fuzzer share it.

#[path = "fixtures.rs"]
pub mod fixtures;

use fixtures::*;
use kernpress_fixtures::{CUBIN, HOST, LZ4, PTX, ZSTD, bundle_table, fatbin};
use kernpress_format::bundle::Table;
use kernpress_format::entry_id::{self, EntryId};
use kernpress_format::fatbin::{self, Codec, Image};
use kernpress_format::target::{Choice, Fit, Target};
use kernpress_format::transform::Transform;
use kernpress_format::{Cursor, bitcode, ccob, offload_binary, zstd};

const TRANSFORMS: [Transform; 5] =
    [Transform::None, Transform::Spirv, Transform::Amdgcn, Transform::Sass, Transform::Cubin];

/// Takes `data` as each of LLVM's formats in turn, and as lines that are entry IDs and GPU names.
pub fn bundles(data: &[u8]) {
    check_plain_bundle(data);
    check_compressed_bundle(data);
    check_offload_binary(data);
    for (name, _) in bitcode::symbols(data).unwrap_or_default() {
        assert!(lies_within(name, data));
    }
    if let Ok(text) = str::from_utf8(data) {
        check_names(&Vec::from_iter(text.lines().take(8)));
    }
}

pub fn bundle_seeds() -> Vec<Vec<u8>> {
    let mut seeds = vec![
        bundle_table(&[(HOST, 256, 0), (GPU_ID, 256, 8), ("hip-amdgcn-amd-amdhsa-gfx906", 272, 16)], 288),
        bitcode(&[("defined", 0x400), ("used", 0x408)]),
        format!("{GPU_ID}\nhip-amdgcn-amd-amdhsa-gfx90a\nhost-x86_64-unknown-linux\n{HOST}").into(),
        b"openmp-nvptx64-nvidia-cuda-sm_80\nhip-spirv64-amd-amdhsa--amdgcnspirv\nhost-arm64-linux-gnu".into(),
        b"gfx90a:xnack+\ngfx90a:sramecc-:xnack-\nGFX90A\ngfx11-generic\ngfx1100\ngfx1250-strict".into(),
        b"sm_86\n9.0+PTX\ncompute_90a\nsm_100f\nsm103\nsm_87".into(),
    ];
    seeds.extend([1, 2, 3].map(compressed_bundle));
    seeds.extend([1, 2].map(fixtures::offload_binary));
    seeds
}

fn lies_within(part: &[u8], whole: &[u8]) -> bool {
    let part = part.as_ptr_range();
    let whole = whole.as_ptr_range();
    whole.start <= part.start && part.end <= whole.end
}

fn check_plain_bundle(data: &[u8]) {
    let Ok(table) = Table::parse(data, data.len()) else { return };
    let stored = table.to_bytes();
    assert!(data.starts_with(&stored));
    assert_eq!(Table::parse(&data[..table.len], table.len).as_ref(), Ok(&table));
    assert!(Table::parse(&data[..table.len - 1], table.len - 1).is_err(), "the length is not the least");

    let filled =
        Vec::from_iter(table.entries.iter().map(|entry| &entry.range).filter(|range| !range.is_empty()));
    for &range in &filled {
        assert!(range.start >= stored.len() && range.start.is_multiple_of(table.alignment()));
        for &other in &filled {
            assert!(range == other || range.end <= other.start || other.end <= range.start);
        }
    }

    let items = Vec::from_iter(table.entries.iter().map(|entry| (entry.id.as_str(), entry.range.len())));
    let laid_out = Table::lay_out(&items, table.alignment()).unwrap();
    assert_eq!(Table::parse(&laid_out.to_bytes(), laid_out.len).as_ref(), Ok(&laid_out));
    check_names(&Vec::from_iter(items.iter().map(|&(id, _)| id).take(8)));
}

fn check_compressed_bundle(data: &[u8]) {
    let Ok((header, payload)) = ccob::Header::parse(data) else { return };
    let stored = header.to_bytes(payload.len()).unwrap();
    assert_eq!(stored.len(), header.version.header_len());
    assert!(data.starts_with(&[&stored, payload].concat()));

    let mut cursor = Cursor::new(payload);
    if let Ok(bound) = zstd::skip_frame(&mut cursor) {
        let frame = &payload[..cursor.position()];
        assert_eq!(zstd::skip_frame(&mut Cursor::new(frame)), Ok(bound));
        assert!(zstd::skip_frame(&mut Cursor::new(&frame[..frame.len() - 1])).is_err());
    }
}

fn check_offload_binary(data: &[u8]) {
    let Ok((len, entries)) = offload_binary::parse(data) else { return };
    assert!(len >= 32, "a caller must get past the header");
    let (_, alone) = offload_binary::parse(&data[..len]).unwrap();
    assert_eq!(format!("{alone:?}"), format!("{entries:?}"), "bytes after the binary were read");
    for entry in entries {
        assert!(lies_within(entry.image, &data[..len]));
        assert!(entry.triple.bytes().chain(entry.arch.bytes()).all(|byte| byte.is_ascii_graphic()));
    }
}

fn check_names(names: &[&str]) {
    check_entry_ids(names);
    let mut targets = Vec::new();
    for name in names {
        if let Some(gpu) = Target::from_name(name) {
            assert_eq!(Target::from_name(&gpu.to_string()).as_ref(), Some(&gpu));
            targets.push(gpu);
        }
        targets.extend(Target::split(name));
        targets.extend(Target::of_entry(name));
    }
    for gpu in &targets {
        assert_eq!(Target::split(&gpu.to_string()).as_ref(), Some(gpu));
        let mut choice = Choice::new(gpu.clone());
        for code in &targets {
            choice.offer(code.clone(), code);
        }
        // The GPU's own code is among those offered, so nothing less may win.
        assert_eq!(choice.best().unwrap().unwrap().fit(gpu), Some(Fit::Native));
    }
}

fn check_entry_ids(names: &[&str]) {
    let mut ids = Vec::new();
    for name in names {
        let id = EntryId::parse(name);
        if let Ok(request) = EntryId::parse_request(name) {
            assert_eq!(id.as_ref(), Some(&request));
        }
        let Some(id) = id else { continue };
        assert!(matches!(id.rank(&id, false), Some((_, true))), "{name} does not answer to itself");
        if let Some(padded) = entry_id::padded_host(name) {
            assert_eq!(entry_id::padded_host(&padded), None);
            assert!(EntryId::parse(&padded).unwrap().rank(&id, false).is_some());
        }
        ids.push(id);
    }
    let conflict = EntryId::find_conflict(&ids).map(|[a, b]| [a.target.clone(), b.target.clone()]);
    assert!(conflict.as_ref().is_none_or(|[a, b]| a != b));
    ids.reverse();
    assert_eq!(EntryId::find_conflict(&ids).is_some(), conflict.is_some());
}

/// Takes `data` as a fat binary, and writes its images again, alone and concatenated.
pub fn fatbins(data: &[u8]) {
    let Ok((len, entries)) = fatbin::parse(data) else { return };
    let stored = Vec::from_iter(entries.iter().map(|entry| entry.stored)).concat();
    assert_eq!(fatbin::write(&stored), data[..len]);

    let mut images = Vec::new();
    for entry in &entries {
        assert!(lies_within(entry.payload, entry.stored));
        assert!(entry.codec != Codec::Stored || entry.plain_len == entry.payload.len());
        let mut end = 0;
        for image in &entry.images {
            assert!(end <= image.range.start && image.range.end <= entry.plain_len);
            end = image.range.end;
            if image.is_opaque() {
                assert!(entry.codec == Codec::Stored && entry.images.len() == 1 && image.class().is_none());
            } else {
                check_rewritten(&[image], &image.to_entry(Codec::Lz4, b"block"), 1);
                images.push(image);
            }
        }
    }
    images.retain(|image| image.class().is_some());
    let plain_len: u64 = images.iter().map(|image| image.range.len() as u64 + 8).sum();
    if plain_len < fatbin::MAX_IMAGE {
        check_rewritten(&images, &fatbin::concatenate(&images, Codec::Zstd, b"block"), 8);
    }
}

/// `entry` must hold `images`, each padded to a multiple of `alignment`.
fn check_rewritten(images: &[&Image], entry: &[u8], alignment: usize) {
    let written = fatbin::write(entry);
    let (_, entries) = fatbin::parse(&written).unwrap();
    let [entry] = &entries[..] else { panic!("one entry became {}", entries.len()) };
    assert_eq!(entry.payload, b"block");
    let expected = images.iter().map(|image| (image.name(), image.range.len().next_multiple_of(alignment)));
    let found = entry.images.iter().map(|image| (image.name(), image.range.len()));
    assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
}

pub fn fatbin_seeds() -> Vec<Vec<u8>> {
    vec![
        fatbin(&[fatbin_entry(CUBIN, 80, 0, b"a cubin!"), fatbin_entry(PTX, 90, LZ4 | 0x10_0000, b"ptx")]),
        fatbin(&[fatbin_entry(CUBIN, 120, ZSTD | 0x120_0000, b"frame"), fatbin_entry(8, 90, 0, b"LTO")]),
        fatbin(&[concatenated_entry()]),
    ]
}

/// Takes `data` as content for each transform to split, and then as streams for one of them to join.
pub fn transforms(data: &[u8]) {
    for transform in TRANSFORMS {
        check_round_trip(transform, data);
    }
    let Some(Streams { transform, content_len, streams }) = Streams::parse(data) else { return };
    let content = join(transform, &streams, content_len, 0);
    assert_eq!(join(transform, &streams, content_len, 0xff), content, "the buffer's old bytes show through");
    if let Some(content) = content {
        check_round_trip(transform, &content);
    }
}

pub fn transform_seeds() -> Vec<Vec<u8>> {
    let branches = [0x0000_0004_0010_7947, 0x03ff_fff0_0000_7947].map(instruction).concat();
    let mut contents = vec![spirv_module(), cubin(&[branches, varied_code(64)].concat())];
    contents
        .extend([GFX900, GFX1030, GFX1100, GFX1200].map(|machine| code_object(machine, &varied_code(256))));
    let mut seeds = contents.clone();
    for content in contents {
        for transform in &TRANSFORMS[1..] {
            if let Some(streams) = transform.split(&content) {
                seeds.push(Streams { transform: *transform, content_len: content.len(), streams }.to_bytes());
            }
        }
    }
    seeds
}

/// What `streams` make in a buffer of `len` bytes that are all `old_byte` at first.
pub fn join(transform: Transform, streams: &[Vec<u8>], len: usize, old_byte: u8) -> Option<Vec<u8>> {
    let mut content = vec![old_byte; len];
    transform.join(&mut Vec::from_iter(streams.iter().map(Vec::as_slice)), &mut content)?;
    Some(content)
}

fn check_round_trip(transform: Transform, content: &[u8]) {
    let Some(mut streams) = transform.split(content) else { return };
    assert_eq!(streams.len(), transform.streams());
    assert_eq!(join(transform, &streams, content.len(), 0xa5).as_deref(), Some(content));
    assert_eq!(join(transform, &streams, content.len() + 4, 0), None, "too few bytes were accepted");
    streams[content.len() % transform.streams()].push(0);
    assert_eq!(join(transform, &streams, content.len(), 0), None, "a byte was left over");
}

/// The arguments of a join. As bytes, they are the transform's id, the content's length, and each stream
/// after its length. A length has two bytes, which bounds the memory.
struct Streams {
    transform: Transform,
    content_len: usize,
    streams: Vec<Vec<u8>>,
}

impl Streams {
    fn parse(data: &[u8]) -> Option<Self> {
        let mut cursor = Cursor::new(data);
        let transform = Transform::from_id(cursor.byte("the id").ok()?)?;
        let content_len = cursor.int(2, "a length").ok()? as usize;
        let mut streams = Vec::new();
        for _ in 0..transform.streams() {
            let len = cursor.int(2, "a length").unwrap_or(0).min(cursor.rest().len() as u64);
            streams.push(cursor.take(len, "a stream").ok()?.to_vec());
        }
        Some(Self { transform, content_len, streams })
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![self.transform as u8];
        bytes.extend((self.content_len as u16).to_le_bytes());
        for stream in &self.streams {
            bytes.extend((stream.len() as u16).to_le_bytes());
            bytes.extend(stream);
        }
        bytes
    }
}
