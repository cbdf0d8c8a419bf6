//! Tests of reading, rewriting and comparing ELF files.

mod bodies;
mod damage;
mod harness;
mod layouts;
mod linkers;
#[path = "../mutation/mod.rs"]
mod mutation;
mod object_files;
mod pointers;
mod reading;
mod references;
mod self_check;

use bodies::{fixtures, shrink};
