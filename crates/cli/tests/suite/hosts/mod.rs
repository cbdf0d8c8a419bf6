//! The files that carry GPU code: ELF and Windows libraries, programs, objects and static libraries.

mod appended_data;
mod expansion;
pub mod linkers;
mod objects;
mod pinned_containers;
mod verify_device_code;
mod verify_host_code;
mod windows;
