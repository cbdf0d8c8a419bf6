//! How hard each level searches.

use super::content::Content;
use super::prices::BIT;
use super::table::Key::{self, Bytes, Opcodes, Outline, Words};
use crate::codec::Level;

#[derive(Clone, Copy)]
pub struct Effort {
    /// One hash table for each.
    pub keys: &'static [Key],
    /// A path is dropped once this many others are as far on, and no dearer.
    pub paths: u32,
    /// It is also dropped once one of them is cheaper by this much.
    pub margin: u32,
    /// What each byte of a lead is worth when two paths are compared.
    pub lead_per_byte: u32,
    /// How many matches are tried at one position although a nearer one is as long.
    pub spares: u32,
    /// How many bytes a match may take over from the one before it.
    pub max_taken: u32,
    /// Whether new offsets are looked for even where a path that is further on is cheaper.
    pub searches_behind: bool,
    /// How many blocks one thread parses in a row, each with the prices and repeat offsets of the last.
    pub chained_blocks: usize,
}

const FEW: &[Key] = &[Bytes(3), Bytes(6), Words(1), Words(3), Words(8), Words(24), Opcodes(12)];
const SOME: &[Key] = &[Bytes(3), Bytes(6), Words(1), Words(2), Words(4), Words(8), Words(24), Opcodes(12)];
#[rustfmt::skip]
const MANY: &[Key] = &[
    Bytes(3), Bytes(5), Bytes(7), Words(1), Words(2), Words(3), Words(4), Words(6), Words(8), Words(16),
    Words(32), Opcodes(8), Opcodes(24),
];

/// Most matches in SASS run from one register field to the next, so they are short and begin anywhere.
const SASS: &[Key] = &[Bytes(3), Bytes(5), Bytes(8), Bytes(13), Words(3), Opcodes(2), Opcodes(4)];
#[rustfmt::skip]
const MORE_SASS: &[Key] = &[
    Bytes(3), Bytes(4), Bytes(5), Bytes(6), Bytes(7), Bytes(9), Bytes(11), Bytes(13), Bytes(16), Bytes(20),
    Bytes(28), Words(2), Words(4), Words(8), Opcodes(2), Opcodes(3), Opcodes(4), Opcodes(8),
];
const TEXT: &[Key] = &[Bytes(4), Bytes(7), Bytes(12), Bytes(24), Bytes(64), Outline(96)];
#[rustfmt::skip]
const MORE_TEXT: &[Key] = &[
    Bytes(3), Bytes(5), Bytes(8), Bytes(12), Bytes(18), Bytes(28), Bytes(48), Bytes(96), Outline(48),
    Outline(160),
];

impl Effort {
    /// It is `None` for the levels that do not use this parser.
    pub fn of(level: Level, content: Content) -> Option<Self> {
        if level < Level::OWN_PARSER {
            return None;
        }
        Some(match content {
            Content::Amd => Self::for_amd(level),
            Content::NarrowSass | Content::WideSass => Self::for_nvidia(level, SASS, MORE_SASS),
            Content::Text => Self::for_nvidia(level, TEXT, MORE_TEXT),
        })
    }

    /// A library may be one large bundle, so each block can go to a thread of its own.
    fn for_amd(level: Level) -> Self {
        let least = Self {
            keys: FEW,
            paths: 1,
            margin: 10 * BIT,
            lead_per_byte: BIT / 2,
            spares: 0,
            max_taken: 8,
            searches_behind: true,
            chained_blocks: 1,
        };
        match level.number() {
            ..=15 => least,
            16..=17 => Self { paths: 2, spares: 1, ..least },
            18..=20 => Self { keys: SOME, paths: 3, margin: 12 * BIT, spares: 1, ..least },
            21 => Self { keys: MANY, paths: 8, margin: 24 * BIT, spares: 4, ..least },
            _ => Self { keys: MANY, paths: 32, margin: 32 * BIT, spares: 16, ..least },
        }
    }

    /// Each image is compressed alone and so has few long repeats. Paths are dropped sooner, to make
    /// up for the many more stops.
    fn for_nvidia(level: Level, keys: &'static [Key], more_keys: &'static [Key]) -> Self {
        let least = Self {
            keys,
            paths: 1,
            margin: 8 * BIT,
            lead_per_byte: BIT,
            spares: 0,
            max_taken: 16,
            searches_behind: false,
            chained_blocks: 4,
        };
        match level.number() {
            ..=15 => least,
            16..=17 => Self { paths: 2, spares: 1, ..least },
            18..=20 => Self { paths: 3, spares: 1, ..least },
            _ => Self { keys: more_keys, chained_blocks: least.chained_blocks, ..Self::for_amd(level) },
        }
    }
}
