//! Tests of the loader: released archives, lookups, the reader's cache, damage and limits.

mod bodies;
mod released;

use bodies::fixtures::{Builder, KERNEL, seal, tree};
use kernpress_fixtures::mutation;
use kernpress_format::archive::{MAX_ENTRY, NO_PARENT, ZSTD};
use kernpress_format::transform::Transform;
use kernpress_loader::{Archive, Error, Kind};
use released::{CUBINS, MACHINE_CODE, SAMPLES};

fn read(bytes: &[u8], index: usize) -> Result<Vec<u8>, Error> {
    let archive = Archive::open(bytes)?;
    archive.reader().read(&archive.entry(index)?)
}

/// The error for one entry of [`tree`], after a change that its checksums do not give away.
#[track_caller]
fn error_after(index: usize, change: impl FnOnce(&mut Builder)) -> Error {
    let mut builder = tree();
    change(&mut builder);
    read(&builder.write(), index).unwrap_err()
}

#[test]
fn released_archives_give_their_contents_at_any_alignment() {
    for released in [SAMPLES, MACHINE_CODE, CUBINS] {
        let shifted = [&[0], released.bytes, b"ignored"].concat();
        let archive = Archive::open(&shifted[1..]).unwrap();
        let mut reader = archive.reader();
        let entries = archive.entries().map(Result::unwrap);
        let lines = entries.map(|entry| released::line(entry.name, entry.gpu, &reader.read(&entry).unwrap()));
        released.assert_holds(lines.collect());
    }
}

#[test]
fn entries_are_found_by_name() {
    let archive = Archive::open(SAMPLES.bytes).unwrap();
    assert_eq!(archive.find("kernels/saxpy.cl").unwrap().kind, Kind::Text);
    assert_eq!(archive.find("shaders/square.spv").unwrap().kind, Kind::Spirv);
    let first = archive.find("libsample.so/1").unwrap();
    assert_eq!((first.gpu, first.kind), ("gfx1030", Kind::CodeObject));
    for absent in ["", "kernels", "zzz"] {
        assert_eq!(archive.find(absent), Err(Error::NotFound));
    }
}

#[test]
fn entries_are_found_by_gpu() {
    let archive = Archive::open(MACHINE_CODE.bytes).unwrap();
    let find = |name, gpu| archive.find_for_gpu(name, gpu).map(|entry| (entry.name, entry.gpu));
    let name = "libsample.so/1";
    assert_eq!(find(Some(name), "gfx1201"), Ok((name, "gfx12-generic")));
    assert_eq!(find(Some(name), "gfx90a:xnack-"), Ok((name, "gfx90a:xnack-")));
    assert_eq!(find(Some(name), "gfx90a"), Err(Error::Ambiguous));
    assert_eq!(find(None, "8.6"), Ok(("kernels.fatbin", "sm_80")));
    assert_eq!(find(Some("blur.so"), "8.6"), Err(Error::NotFound));
    assert_eq!(find(None, "a GPU"), Err(Error::InvalidArgument));
}

#[test]
fn a_reader_decodes_only_the_groups_that_it_lacks() {
    let sizes = Vec::from_iter(tree().groups.iter().map(|group| u64::from(group.payload_len.get())));
    let bytes = tree().write();
    let archive = Archive::open(&bytes).unwrap();
    let mut reader = archive.reader();
    let mut cost = |index| {
        let before = reader.decoded_bytes();
        reader.read(&archive.entry(index).unwrap()).unwrap();
        reader.decoded_bytes() - before
    };
    assert_eq!(cost(3), sizes[0] + sizes[1] + sizes[2], "a group and its ancestors");
    assert_eq!(cost(0), 0, "the root");
    assert_eq!(cost(4), sizes[3], "another child of the root");
    assert_eq!(cost(5), 0, "a neighbour");
    assert_eq!(cost(2), sizes[1], "the child that lost its place");
}

#[test]
fn in_the_order_of_their_keys_entries_decode_each_group_once() {
    // Two roots, whose children and grandchildren alternate both by name and by group.
    let mut builder = Builder::default();
    for (name, parent) in
        [("a", NO_PARENT), ("b", NO_PARENT), ("c", 0), ("d", 1), ("e", 0), ("f", 2), ("g", 3)]
    {
        builder.add(Transform::None, ZSTD, parent, &[(name, "", KERNEL)]);
    }
    let payloads: u64 = builder.groups.iter().map(|group| u64::from(group.payload_len.get())).sum();
    let bytes = builder.write();
    let archive = Archive::open(&bytes).unwrap();
    let mut entries = Vec::from_iter(archive.entries().map(Result::unwrap));
    entries.sort_by_cached_key(|entry| archive.reading_key(entry));
    let mut reader = archive.reader();
    for entry in entries {
        assert_eq!(reader.read(&entry).unwrap(), KERNEL);
    }
    assert_eq!(reader.decoded_bytes(), payloads);
}

#[test]
fn a_buffer_must_hold_the_entry_whatever_the_caller_says() {
    let bytes = tree().write();
    let archive = Archive::open(&bytes).unwrap();
    let mut entry = archive.entry(0).unwrap();
    entry.size = 1;
    let mut buffer = vec![0; KERNEL.len()];
    assert_eq!(archive.reader().read_into(&entry, &mut buffer[1..]), Err(Error::BufferTooSmall));
    assert_eq!(archive.reader().read_into(&entry, &mut buffer), Ok(()));
    assert_eq!(buffer, KERNEL);
}

#[test]
fn every_changed_bit_is_noticed_and_gives_no_wrong_bytes() {
    let bytes = tree().write();
    let contents = Vec::from_iter((0..6).map(|index| read(&bytes, index).unwrap()));
    for bit in 0..8 * bytes.len() {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let mut errors = 0;
        for (index, content) in contents.iter().enumerate() {
            match read(&damaged, index) {
                Ok(found) => assert_eq!(&found, content, "bit {bit}"),
                Err(Error::Damaged) => errors += 1,
                Err(other) => panic!("bit {bit} gives {other:?}"),
            }
        }
        assert!(errors > 0, "bit {bit}");
    }
}

#[test]
fn an_archive_that_is_cut_short_does_not_open() {
    let bytes = tree().write();
    for len in 0..bytes.len() {
        assert_eq!(Archive::open(&bytes[..len]).err(), Some(Error::Damaged), "{len} bytes");
    }
}

#[test]
fn what_a_later_release_may_write_is_not_called_damage() {
    assert_eq!(error_after(0, |tree| tree.groups[0].codec = 2), Error::Unsupported);
    assert_eq!(error_after(0, |tree| tree.groups[0].transform = 5), Error::Unsupported);

    let mut builder = tree();
    builder.entries[0].kind = 200;
    let mut bytes = builder.write();
    assert_eq!(Archive::open(&bytes).unwrap().entry(0).unwrap().kind, Kind::Binary);
    let version_offset = 4;
    bytes[version_offset] = 2;
    seal(&mut bytes, u32::MAX);
    assert_eq!(Archive::open(&bytes).err(), Some(Error::Unsupported));
}

#[test]
fn records_that_contradict_each_other_are_damage() {
    let errors = [
        error_after(0, |tree| tree.names[1] = b'!'),
        error_after(0, |tree| tree.names[0] = 0xff),
        error_after(0, |tree| tree.entries[0].size += 1),
        error_after(0, |tree| tree.entries[0].size -= 1),
        error_after(0, |tree| tree.entries[0].position = 2.into()),
        error_after(0, |tree| tree.entries[0].group = 4.into()),
        error_after(0, |tree| tree.groups[0].contents = u32::MAX.into()),
        error_after(0, |tree| tree.groups[0].payload_len += 1),
        error_after(2, |tree| tree.groups[1].payload_len += 1),
        error_after(0, |tree| tree.groups[0].parent = 1.into()),
    ];
    assert_eq!(errors, [Error::Damaged; 10]);
}

#[test]
fn the_limits_hold() {
    let fourth_in_a_chain = |tree: &mut Builder| tree.add(Transform::None, ZSTD, 2, &[("e", "", KERNEL)]);
    assert_eq!(error_after(6, fourth_in_a_chain), Error::Damaged);

    let mut builder = tree();
    builder.entries[0].size = (MAX_ENTRY as u32).into();
    builder.entries[1].size = (MAX_ENTRY as u32 + 1).into();
    let bytes = builder.write();
    let archive = Archive::open(&bytes).unwrap();
    assert_eq!(archive.entry(0).unwrap().size, MAX_ENTRY);
    assert_eq!(archive.entry(1), Err(Error::Damaged));
}

#[test]
fn a_failed_read_leaves_the_reader_sound() {
    let mut builder = tree();
    builder.groups[3].payload_len += 1;
    let bytes = builder.write();
    let archive = Archive::open(&bytes).unwrap();
    let mut reader = archive.reader();
    let [before, failed, after] = [2, 4, 2].map(|index| reader.read(&archive.entry(index).unwrap()));
    assert_eq!(before, Ok([KERNEL, b" on"].concat()));
    assert_eq!(failed, Err(Error::Damaged));
    assert_eq!(after, before);
}

#[test]
fn mutated_archives_keep_their_invariants() {
    // The released archives take far longer to read, so they get fewer rounds.
    let (small, large): (Vec<_>, Vec<_>) =
        bodies::archive_seeds().into_iter().partition(|seed| seed.len() < 20_000);
    mutation::run(&small, 8000, bodies::archives);
    mutation::run(&large, 60, bodies::archives);
}
