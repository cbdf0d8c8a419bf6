//! Container images: an OCI layout, as a directory or a tar file, or what `docker save` writes.
//!
//! Its members are its layers. A layer's own name changes with its content, so they are called `layer-1` and so on.

mod annotations;
pub mod detect;
mod documents;
mod history;
mod layout;
pub mod mark;
pub mod package;
mod writer;
