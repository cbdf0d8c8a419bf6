//! Each kind of package. Where a format has tools of its own, they make the input and judge the result.

mod calls;
mod conda;
mod debian;
mod deletion;
mod download_size;
mod fuzz_bodies;
mod images;
mod mutations;
mod rpm;
mod rpm_damage;
mod signatures;
mod tar;
mod wheels;
mod zip;
mod zip_layout;
