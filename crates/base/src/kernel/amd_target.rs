//! The target of an AMD code object, from its ELF header. That is what AMD's loader goes by, and code that was
//! written in assembly need not name its target anywhere else.
//!
//! See <https://llvm.org/docs/AMDGPUUsage.html#header>.

use kernpress_binary::elf::raw::Header;

/// Where an ELF header has its ABI, and the version of that.
const EI_OSABI: usize = 7;
const EI_ABIVERSION: usize = 8;
const HSA_ABI: u8 = 64;
/// That of code object version 4, from which a feature may be on, off or either.
const FEATURES_ABI: u8 = 2;

/// Each feature takes two bits of the flags, from this one.
const FEATURES: [(&str, u32); 2] = [("sramecc", 10), ("xnack", 8)];
const FEATURE_MASK: u32 = 3;
const OFF: u32 = 2;
const ON: u32 = 3;

/// The processors by the low byte of the flags.
#[rustfmt::skip]
const PROCESSORS: [(u8, &str); 55] = [
    (0x20, "gfx600"), (0x21, "gfx601"), (0x3a, "gfx602"),
    (0x22, "gfx700"), (0x23, "gfx701"), (0x24, "gfx702"), (0x25, "gfx703"), (0x26, "gfx704"), (0x3b, "gfx705"),
    (0x28, "gfx801"), (0x29, "gfx802"), (0x2a, "gfx803"), (0x3c, "gfx805"), (0x2b, "gfx810"),
    (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"), (0x30, "gfx908"), (0x31, "gfx909"),
    (0x3f, "gfx90a"), (0x32, "gfx90c"), (0x40, "gfx940"), (0x4b, "gfx941"), (0x4c, "gfx942"), (0x4f, "gfx950"),
    (0x33, "gfx1010"), (0x34, "gfx1011"), (0x35, "gfx1012"), (0x42, "gfx1013"),
    (0x36, "gfx1030"), (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"), (0x3e, "gfx1034"),
    (0x3d, "gfx1035"), (0x45, "gfx1036"),
    (0x41, "gfx1100"), (0x46, "gfx1101"), (0x47, "gfx1102"), (0x44, "gfx1103"),
    (0x43, "gfx1150"), (0x4a, "gfx1151"), (0x55, "gfx1152"), (0x58, "gfx1153"),
    (0x48, "gfx1200"), (0x4e, "gfx1201"), (0x49, "gfx1250"), (0x5a, "gfx1251"),
    (0x51, "gfx9-generic"), (0x5f, "gfx9-4-generic"), (0x52, "gfx10-1-generic"), (0x53, "gfx10-3-generic"),
    (0x54, "gfx11-generic"), (0x59, "gfx12-generic"),
];

/// The names of AMD's processors, the generic ones among them.
pub fn processors() -> impl Iterator<Item = &'static str> {
    PROCESSORS.iter().map(|&(_, name)| name)
}

/// Whether the code is for ROCm's runtime, in a version whose header gives all of its target.
pub fn names_features(header: &Header) -> bool {
    header.ident[EI_OSABI] == HSA_ABI && header.ident[EI_ABIVERSION] >= FEATURES_ABI
}

/// Such as `gfx90a:xnack-`. It is `None` for a processor that is not known here.
pub fn of(header: &Header) -> Option<String> {
    let [low_byte, ..] = header.flags.to_le_bytes();
    let (_, processor) = PROCESSORS.iter().find(|&&(number, _)| number == low_byte)?;
    let mut target = processor.to_string();
    if names_features(header) {
        for (name, shift) in FEATURES {
            match (header.flags >> shift) & FEATURE_MASK {
                OFF => target += &format!(":{name}-"),
                ON => target += &format!(":{name}+"),
                _ => {}
            }
        }
    }
    Some(target)
}
