//! Runs the shaders against libzstd, on whichever adapter wgpu offers first.
//!
//! `scripts/test` runs these on two builds of lavapipe, and on SwiftShader.

mod bad_frames;
mod conformance;
mod differential;
mod harness;
mod libzstd;
mod limits;
mod recording;
mod samples;
mod unfinished;
