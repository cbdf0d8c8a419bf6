//! Fills each cell of the table in `docs/runtime-tests.md` with the real reader, the failures too.

mod cuda;
mod debian_testing;
mod hip;
mod hip_libraries;
mod outcome;
mod sycl;
mod table;

const KERNPRESS: &str = env!("CARGO_BIN_EXE_kernpress");

#[test]
fn every_row_of_the_table_has_a_test() {
    let mut tested = Vec::from(hip::READERS.map(|(row, _)| row));
    tested.extend([debian_testing::CACHE_OFF, debian_testing::CACHE_ON]);
    tested.extend(cuda::READERS);
    tested.extend(sycl::READERS.map(|(row, ..)| row));
    let mut documented = Vec::from_iter(table::rows().into_iter().map(|row| row.reader));
    tested.sort_unstable();
    documented.sort_unstable();
    assert_eq!(documented, tested);
}
