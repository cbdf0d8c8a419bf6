//! The commands. Each has one file, with its flags, its call of the engine, and its result as text.

mod diff;
mod embed;
mod expand;
mod extract;
mod hip_object;
mod inspect;
mod list;
mod manual;
mod pack;
#[cfg(feature = "sdk")]
mod sdk;
mod shrink;
mod split;
mod toolchain;
#[cfg(feature = "gpu")]
mod unzstd;
mod verify;

use crate::console::Console;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Compress the GPU code in a built library, program, object, package or directory
    Shrink(shrink::Shrink),
    /// Split a wheel into one for each GPU
    Split(split::Split),
    /// Turn compressed GPU code back into plain
    Expand(expand::Expand),
    /// Show where the bytes of a file go, by GPU
    Inspect(inspect::Inspect),
    /// Show what has grown between two builds
    Diff(diff::Diff),
    /// Write the code objects of a file, or the entries of an archive, into a directory
    Extract(extract::Extract),
    /// Check a file's structure, hashes and checksums
    Verify(verify::Verify),
    /// Pack kernels into one archive, for the loader to read
    Pack(pack::Pack),
    /// Show the entries of an archive
    List(list::List),
    /// Turn an archive into an object file or C source, with a header
    Embed(embed::Embed),
    /// Install the C loader's header, library, CMake package and pkg-config file
    #[cfg(feature = "sdk")]
    Sdk(sdk::Sdk),
    /// Print completions for a shell
    Completions(manual::Completions),
    /// Print the manual page
    Man,
    /// Set up a directory so that `clang -B DIR` uses kernpress-bundler
    Toolchain(toolchain::Toolchain),
    /// Write the host object that ends a link with relocatable device code
    HipObject(hip_object::HipObject),
    /// Decode a .zst file or a compressed offload bundle on the GPU
    #[cfg(feature = "gpu")]
    Unzstd(unzstd::Unzstd),
}

impl Command {
    /// `describe` gives the whole command line's description.
    pub fn run(&self, console: &Console, describe: fn() -> clap::Command) -> anyhow::Result<()> {
        match self {
            Self::Shrink(flags) => flags.run(console),
            Self::Split(flags) => flags.run(console),
            Self::Expand(flags) => flags.run(console),
            Self::Inspect(flags) => flags.run(console),
            Self::Diff(flags) => flags.run(console),
            Self::Extract(flags) => flags.run(console),
            Self::Verify(flags) => flags.run(console),
            Self::Pack(flags) => flags.run(console),
            Self::List(flags) => flags.run(console),
            Self::Embed(flags) => flags.run(console),
            #[cfg(feature = "sdk")]
            Self::Sdk(flags) => flags.run(console),
            Self::Completions(flags) => flags.run(describe()),
            Self::Man => manual::print_page(describe()),
            Self::Toolchain(flags) => flags.run(console),
            Self::HipObject(flags) => flags.run(console),
            #[cfg(feature = "gpu")]
            Self::Unzstd(flags) => flags.run(console),
        }
    }
}
