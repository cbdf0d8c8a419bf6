//! The rows of the HIP runtimes, and of LLVM's unbundlers, which they use for compressed bundles.

use crate::hip_libraries::{self, Library, Request};
use crate::outcome::Outcome;
use crate::table::{Row, assert_documented};
use kernpress_fixtures::*;

#[derive(Clone, Copy)]
pub enum Reader<'a> {
    /// `tests/hip/load`, with these variables set.
    Runtime(&'a str),
    /// `clang-offload-bundler` of this LLVM release.
    Unbundler(u8),
}

pub const READERS: [(&str, Reader); 4] = [
    ("HIP 5.2.3", Reader::Runtime("KERNPRESS_HIP=5.2.3")),
    ("HIP 6.3.3", Reader::Runtime("KERNPRESS_HIP=6.3.3")),
    ("LLVM 19's unbundler", Reader::Unbundler(19)),
    ("LLVM 22's unbundler", Reader::Unbundler(22)),
];

impl Reader<'_> {
    pub fn row(self, name: &'static str, libraries: &[Library]) -> Row {
        Row::new(name, libraries.iter().map(|library| (library.form, self.read(library))))
    }

    pub fn read(self, library: &Library) -> Outcome {
        Outcome::of_all(library.requests.iter().map(|request| self.serve(library, request)))
    }

    fn serve(self, Library { dir, .. }: &Library, Request { gpu, target, code }: &Request) -> Outcome {
        match self {
            Self::Runtime(variables) => {
                let script = format!(r#"{variables} "$ROOT/tests/hip/load" {gpu} library"#);
                Outcome::of(dir, &script, |printed| printed == printed_for(code))
            }
            Self::Unbundler(llvm) => {
                // The unbundler stops once it has all that it was asked for, and may not have met the
                // host's entry by then. A GPU that no bundle has makes it read every ID.
                let [wanted, absent] = [target, "gfx700"].map(id);
                let script = format!(
                    "rm -f code
                     clang-offload-bundler-{llvm} --unbundle --type=o --input=bundle --allow-missing-bundles \
                       --targets={wanted},{absent} --output=code --output=absent
                     test -s code"
                );
                Outcome::of(dir, &script, |_| dir.read("code") == *code)
            }
        }
    }
}

/// What the mock GPU prints when `code` alone reaches the loader, and every kernel resolves.
fn printed_for(code: &[u8]) -> String {
    let digest = code.iter().fold(0_u64, |sum, &byte| sum.wrapping_mul(1_000_003).wrapping_add(byte.into()));
    format!("code {} {digest:016x}\nkernels 9/9\n", code.len())
}

#[test]
#[ignore = "needs the peers"]
fn runtimes_and_unbundlers_read_what_the_table_says() {
    let libraries = hip_libraries::build("-O2");
    assert_documented(READERS.map(|(name, reader)| reader.row(name, &libraries)));
}
