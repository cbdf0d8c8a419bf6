//! The level of compression, as a user chooses it.

use crate::error::{Result, fail};

/// How hard to compress, from 1 to 22. The default is 6, but 5 for bundles from 256 KiB to 16 MiB,
/// and 12 for SYCL and CUDA images.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Level {
    number: u8,
    /// Whether this is the default, which adapts to the content.
    automatic: bool,
}

impl Level {
    /// The level of `--best`. Level 21 takes twice as long, for about 2% more.
    pub const BEST: Self = Self { number: 20, automatic: false };

    /// The first that uses our own parser.
    #[doc(hidden)]
    pub const OWN_PARSER: Self = Self { number: 13, automatic: false };

    /// The highest, at which every parser is tried.
    #[doc(hidden)]
    pub const LAST: Self = Self { number: 22, automatic: false };

    /// The default for archives, which are written once and shipped often.
    #[doc(hidden)]
    pub const ARCHIVE: Self = Self { number: 19, automatic: false };

    /// Checks that `level` is from 1 to 22.
    pub fn new(level: u8) -> Result<Self> {
        if !(1..=22).contains(&level) {
            fail!(Request, "level {level} is not from 1 to 22");
        }
        Ok(Self { number: level, automatic: false })
    }

    /// The level for images that are compressed one by one. The default is then above Intel's 10.
    #[doc(hidden)]
    pub fn for_small_images(self) -> Self {
        if self.automatic { Self { number: 12, automatic: false } } else { self }
    }

    /// The level for a frame of several cubins. Their many near repeats reward the next level's search, without
    /// which `--best` would be larger than libzstd's level 20.
    #[doc(hidden)]
    pub fn for_concatenated(self) -> Self {
        if self == Self::BEST { Self { number: self.number + 1, ..self } } else { self.for_small_images() }
    }

    #[doc(hidden)]
    pub fn number(self) -> u8 {
        self.number
    }

    pub(super) fn is_automatic(self) -> bool {
        self.automatic
    }
}

impl Default for Level {
    fn default() -> Self {
        Self { number: 6, automatic: true }
    }
}
