//! kernpress's own archive as an input of a command. `kernpress-pack` writes it.

pub mod read;
