//! What must hold of the loader for any bytes. The seeded test and the fuzzer share it.

#[path = "fixtures.rs"]
pub mod fixtures;

use kernpress_format::archive::{NO_PARENT, STORED};
use kernpress_format::target::Target;
use kernpress_format::transform::Transform;
use kernpress_loader::{Archive, Entry, Error, Reader};

/// The loader allocates a small multiple of a payload's length, so this bounds its memory.
const MAX_PAYLOAD: u32 = 1 << 20;
const MAX_READS: usize = 48;
const OLD_BYTE: u8 = 0xa5;

const MACHINE_CODE: &[u8] = include_bytes!("../../../../tests/archives/v1-machine-code.kpa");
const SAMPLES: &[u8] = include_bytes!("../../../../tests/archives/v1.kpa");

/// Takes `data` as an archive, after mending its checksums so that its changes reach the decoder.
pub fn archives(data: &[u8]) {
    let mut bytes = data.to_vec();
    fixtures::seal(&mut bytes, MAX_PAYLOAD);
    let Ok(archive) = Archive::open(&bytes) else { return };
    assert_eq!(archive.entry(archive.len()), Err(Error::NotFound));

    let entries = Vec::from_iter(archive.entries().flatten());
    let is_index_sound = entries.len() == archive.len() && entries.is_sorted_by_key(|entry| entry.name);
    let mut reader = archive.reader();
    for entry in entries.iter().take(MAX_READS) {
        for text in [entry.name, entry.gpu] {
            let end = text.as_ptr().addr() - bytes.as_ptr().addr() + text.len();
            assert_eq!(bytes[end], 0, "C would read past a string");
        }
        let found = archive.find(entry.name);
        if is_index_sound {
            assert_eq!(found.as_ref().ok(), entries.iter().find(|other| other.name == entry.name));
        } else if let Ok(found) = found {
            assert_eq!(found.name, entry.name);
        }
        check_read(&archive, &mut reader, entry);
    }
    for name in ["gfx90a:xnack-", "gfx1201", "sm_86"] {
        if let Ok(entry) = archive.find_for_gpu(None, name) {
            let gpu = Target::from_name(name).unwrap();
            assert!(Target::split(entry.gpu).unwrap().fit(&gpu).is_some());
        }
    }
}

/// Neither what a reader has read before, nor what a buffer held, may change a result.
fn check_read(archive: &Archive, used_reader: &mut Reader, entry: &Entry) {
    let result = used_reader.read(entry);
    let mut new_reader = archive.reader();
    let Ok(content) = result else {
        assert_eq!(new_reader.read(entry), result);
        return;
    };
    assert_eq!(content.len(), entry.size);
    let mut buffer = vec![OLD_BYTE; entry.size + 1];
    assert_eq!(new_reader.read_into(entry, &mut buffer), Ok(()));
    assert_eq!(buffer.pop(), Some(OLD_BYTE));
    assert!(buffer == content);
}

pub fn archive_seeds() -> Vec<Vec<u8>> {
    // A change to a zstd frame seldom decodes, so each transform also gets a stored group of real code.
    vec![
        fixtures::tree().write(),
        stored_again(SAMPLES, "shaders/square.spv", Transform::Spirv),
        stored_again(MACHINE_CODE, "blur.so", Transform::Amdgcn),
        stored_again(MACHINE_CODE, "kernels.fatbin", Transform::Sass),
        stored_again(MACHINE_CODE, "kernels.fatbin", Transform::Cubin),
        SAMPLES.to_vec(),
        MACHINE_CODE.to_vec(),
    ]
}

/// An archive of one entry from `source`, split but not compressed.
fn stored_again(source: &[u8], name: &str, transform: Transform) -> Vec<u8> {
    let archive = Archive::open(source).unwrap();
    let entry = archive.find(name).unwrap();
    let content = archive.reader().read(&entry).unwrap();
    let mut builder = fixtures::Builder::default();
    builder.add(transform, STORED, NO_PARENT, &[(name, entry.gpu, &content)]);
    builder.write()
}
