//! Calls the C ABI through the declarations of `include/kernpress.h`, as a C program does.
#![allow(unsafe_code)]

// Nothing names the crate, so this is what links it.
extern crate kernpress_capi;

#[path = "../../loader/tests/reading/released.rs"]
mod released;

use released::{CUBINS, MACHINE_CODE, SAMPLES};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

#[derive(Default)]
#[repr(C)]
struct Archive {
    data: *const u8,
    size: usize,
    count: usize,
}

#[derive(Default)]
#[repr(C)]
struct Entry {
    index: usize,
    name: *const c_char,
    gpu: *const c_char,
    size: usize,
    kind: c_int,
}

unsafe extern "C" {
    fn kernpress_open(data: *const u8, size: usize, archive: *mut Archive) -> c_int;
    fn kernpress_entry_at(archive: *const Archive, index: usize, entry: *mut Entry) -> c_int;
    fn kernpress_find(archive: *const Archive, name: *const c_char, entry: *mut Entry) -> c_int;
    fn kernpress_find_for_gpu(
        archive: *const Archive,
        name: *const c_char,
        gpu: *const c_char,
        entry: *mut Entry,
    ) -> c_int;
    fn kernpress_reading_order(archive: *const Archive, indices: *mut usize, capacity: usize) -> c_int;
    fn kernpress_reader_new(archive: *const Archive) -> *mut c_void;
    fn kernpress_reader_free(reader: *mut c_void);
    fn kernpress_read(reader: *mut c_void, index: usize, buffer: *mut u8, capacity: usize) -> c_int;
    safe fn kernpress_status_text(status: c_int) -> *const c_char;
}

/// The value that the header gives to `KERNPRESS_` and `name`.
fn constant(name: &str) -> c_int {
    let header = include_str!("../include/kernpress.h");
    let (_, rest) = header.split_once(&format!("KERNPRESS_{name} = ")).unwrap();
    rest.split([',', '\n']).next().unwrap().parse().unwrap()
}

fn open(bytes: &'static [u8]) -> Archive {
    let mut archive = Archive::default();
    // SAFETY: the bytes are static, and the struct is ours.
    assert_eq!(unsafe { kernpress_open(bytes.as_ptr(), bytes.len(), &mut archive) }, constant("OK"));
    archive
}

/// # Safety
///
/// `string` came from the library, and its archive is static.
unsafe fn text(string: *const c_char) -> &'static str {
    // SAFETY: the library ends its strings with a NUL.
    unsafe { CStr::from_ptr(string) }.to_str().unwrap()
}

#[test]
fn released_archives_give_their_contents() {
    for released in [SAMPLES, MACHINE_CODE, CUBINS] {
        let archive = open(released.bytes);
        let mut entry = Entry::default();
        let mut lines = Vec::new();
        // SAFETY: each pointer is to a live value, and each buffer has the size that is passed.
        unsafe {
            let reader = kernpress_reader_new(&archive);
            for index in 0..archive.count {
                assert_eq!(kernpress_entry_at(&archive, index, &mut entry), constant("OK"));
                let mut content = vec![0; entry.size];
                assert_eq!(
                    kernpress_read(reader, entry.index, content.as_mut_ptr(), entry.size),
                    constant("OK")
                );
                lines.push(released::line(text(entry.name), text(entry.gpu), &content));
            }
            assert_eq!(kernpress_entry_at(&archive, archive.count, &mut entry), constant("NOT_FOUND"));
            kernpress_reader_free(reader);
        }
        released.assert_holds(lines);
    }
}

#[test]
fn lookups_fill_the_entry_only_if_they_succeed() {
    let archive = open(MACHINE_CODE.bytes);
    let name = c"libsample.so/1".as_ptr();
    let mut entry = Entry::default();
    // SAFETY: each pointer is to a live value or a C string, or is null where the header allows it.
    unsafe {
        assert_eq!(kernpress_find(&archive, name, &mut entry), constant("OK"));
        assert_eq!((text(entry.gpu), entry.kind), ("gfx1030", constant("KIND_CODE_OBJECT")));
        assert_eq!(kernpress_find_for_gpu(&archive, name, c"gfx1201".as_ptr(), &mut entry), constant("OK"));
        assert_eq!((text(entry.name), text(entry.gpu)), ("libsample.so/1", "gfx12-generic"));
        assert_eq!(kernpress_find_for_gpu(&archive, null(), c"8.6".as_ptr(), &mut entry), constant("OK"));

        assert_eq!(
            kernpress_find_for_gpu(&archive, name, c"gfx90a".as_ptr(), &mut entry),
            constant("AMBIGUOUS")
        );
        assert_eq!(kernpress_find(&archive, c"absent".as_ptr(), &mut entry), constant("NOT_FOUND"));
        assert_eq!(kernpress_find(&archive, c"\xff".as_ptr(), &mut entry), constant("INVALID_ARGUMENT"));
        assert_eq!((text(entry.gpu), entry.kind), ("sm_80", constant("KIND_CUBIN")));
    }
}

#[test]
fn in_the_reading_order_each_group_is_decoded_once() {
    let archive = open(SAMPLES.bytes);
    let mut order = vec![usize::MAX; archive.count];
    // SAFETY: each pointer is null, or to a live value with room for as many as is said.
    unsafe {
        let fill = |indices, capacity| kernpress_reading_order(&archive, indices, capacity);
        assert_eq!(fill(order.as_mut_ptr(), order.len() - 1), constant("BUFFER_TOO_SMALL"));
        assert_eq!(fill(null_mut(), order.len()), constant("INVALID_ARGUMENT"));
        assert_eq!(fill(order.as_mut_ptr(), order.len()), constant("OK"));
    }

    let archive = kernpress_loader::Archive::open(SAMPLES.bytes).unwrap();
    let decoded_bytes = |order: &[usize]| {
        let mut reader = archive.reader();
        for &index in order {
            reader.read(&archive.entry(index).unwrap()).unwrap();
        }
        reader.decoded_bytes()
    };
    let groups = (0..).map_while(|index| archive.group(index).ok());
    let all_groups: u64 = groups.map(|group| u64::from(group.payload_len.get())).sum();
    assert_eq!(decoded_bytes(&order), all_groups);

    order.sort();
    assert_eq!(order, Vec::from_iter(0..archive.len()));
    assert!(decoded_bytes(&order) > all_groups, "the order of the names would pass too");
}

#[test]
fn a_read_stays_inside_its_entry_and_its_buffer() {
    let archive = open(SAMPLES.bytes);
    let mut entry = Entry::default();
    // SAFETY: each pointer is to a live value, and no capacity is more than its buffer has.
    unsafe {
        let reader = kernpress_reader_new(&archive);
        assert_eq!(kernpress_find(&archive, c"kernels/factor.h".as_ptr(), &mut entry), constant("OK"));
        let mut buffer = vec![0xff; entry.size + 1];
        let status = kernpress_read(reader, entry.index, buffer.as_mut_ptr(), entry.size - 1);
        assert_eq!(status, constant("BUFFER_TOO_SMALL"));
        assert!(buffer.iter().all(|&byte| byte == 0xff));
        assert_eq!(kernpress_read(reader, entry.index, buffer.as_mut_ptr(), buffer.len()), constant("OK"));
        assert_eq!(buffer[entry.size - 1..], [b'\n', 0xff]);

        assert_eq!(kernpress_find(&archive, c"empty".as_ptr(), &mut entry), constant("OK"));
        assert_eq!(kernpress_read(reader, entry.index, null_mut(), 0), constant("OK"));
        kernpress_reader_free(reader);
    }
}

#[test]
fn null_pointers_and_unopened_archives_give_a_status() {
    let archive = open(MACHINE_CODE.bytes);
    let mut unopened = Archive::default();
    let mut entry = Entry::default();
    // SAFETY: the header allows null for any pointer, and the others are to live values.
    unsafe {
        assert_eq!(kernpress_open(archive.data, archive.size - 1, &mut unopened), constant("DAMAGED"));
        let reader = kernpress_reader_new(&archive);
        let statuses = [
            kernpress_open(null(), 0, &mut unopened),
            kernpress_open(archive.data, archive.size, null_mut()),
            kernpress_entry_at(null(), 0, &mut entry),
            kernpress_entry_at(&unopened, 0, &mut entry),
            kernpress_entry_at(&archive, 0, null_mut()),
            kernpress_find(&archive, null(), &mut entry),
            kernpress_find_for_gpu(&archive, null(), null(), &mut entry),
            kernpress_read(null_mut(), 0, [0].as_mut_ptr(), 1),
            kernpress_read(reader, 0, null_mut(), usize::MAX),
        ];
        assert_eq!(statuses, [constant("INVALID_ARGUMENT"); 9]);
        assert!(kernpress_reader_new(null()).is_null() && kernpress_reader_new(&unopened).is_null());
        kernpress_reader_free(null_mut());
        kernpress_reader_free(reader);
    }
}

#[test]
fn each_status_of_the_header_has_its_text() {
    // SAFETY: the string is the library's, and is static.
    let describe = |status| unsafe { text(kernpress_status_text(status)) };
    let expected = [
        ("OK", "success"),
        ("DAMAGED", "damaged"),
        ("UNSUPPORTED", "later release"),
        ("NOT_FOUND", "no such entry"),
        ("AMBIGUOUS", "several entries"),
        ("BUFFER_TOO_SMALL", "too small"),
        ("OUT_OF_MEMORY", "out of memory"),
        ("INVALID_ARGUMENT", "invalid"),
    ];
    for (name, words) in expected {
        assert!(describe(constant(name)).contains(words), "{name}");
    }
    assert_eq!([describe(-1), describe(8)], ["unknown status"; 2]);
}
