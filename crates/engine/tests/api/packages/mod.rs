//! Each kind of package. Where a format has tools of its own, they make the input and judge the result.

mod calls;
mod conda;
mod debian;
mod deletion;
mod download_size;
mod fuzz_bodies;
mod images;
mod limits;
mod lists;
mod manifests;
mod merged_view;
mod mutations;
mod random_packages;
mod repeated_names;
mod rpm;
mod rpm_damage;
mod signatures;
mod tar;
mod wheels;
mod zip;
mod zip_layout;
