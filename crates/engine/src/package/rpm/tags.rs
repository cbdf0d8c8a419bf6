//! The numbers of the tags, under rpm's names. See <https://rpm-software-management.github.io/rpm/manual/tags.html>.

use std::ops::RangeInclusive;

pub type Tag = u32;

/// The tags of the signature header. Some have the number of another tag in the main header.
pub mod signature {
    use super::Tag;

    pub const REGION: Tag = 62;
    pub const DSA: Tag = 267;
    pub const RSA: Tag = 268;
    pub const SHA1: Tag = 269;
    pub const LONG_SIZE: Tag = 270;
    pub const LONG_ARCHIVE_SIZE: Tag = 271;
    pub const SHA256: Tag = 273;
    pub const FILE_SIGNATURES: Tag = 274;
    pub const FILE_SIGNATURE_LENGTH: Tag = 275;
    pub const VERITY_SIGNATURES: Tag = 276;
    pub const VERITY_SIGNATURE_ALGO: Tag = 277;
    pub const OPENPGP: Tag = 278;
    pub const SHA3_256: Tag = 279;
    pub const RESERVED: Tag = 999;
    pub const SIZE: Tag = 1000;
    pub const PGP: Tag = 1002;
    pub const MD5: Tag = 1004;
    pub const GPG: Tag = 1005;
    pub const PGP5: Tag = 1006;
    pub const PAYLOAD_SIZE: Tag = 1007;
    pub const RESERVED_SPACE: Tag = 1008;

    /// Those that a rewrite updates, drops, or may leave as they are.
    pub const KNOWN: [Tag; 20] = [
        DSA,
        RSA,
        SHA1,
        LONG_SIZE,
        LONG_ARCHIVE_SIZE,
        SHA256,
        FILE_SIGNATURES,
        FILE_SIGNATURE_LENGTH,
        VERITY_SIGNATURES,
        VERITY_SIGNATURE_ALGO,
        OPENPGP,
        SHA3_256,
        RESERVED,
        SIZE,
        PGP,
        MD5,
        GPG,
        PGP5,
        PAYLOAD_SIZE,
        RESERVED_SPACE,
    ];
}

pub const REGION: Tag = 63;
pub const I18N_TABLE: Tag = 100;
pub const SIZE: Tag = 1009;
pub const OLD_FILE_NAMES: Tag = 1027;
pub const FILE_SIZES: Tag = 1028;
pub const FILE_MODES: Tag = 1030;
pub const FILE_DIGESTS: Tag = 1035;
pub const FILE_LINK_TOS: Tag = 1036;
pub const FILE_FLAGS: Tag = 1037;
pub const ARCHIVE_SIZE: Tag = 1046;
pub const FILE_DEVICES: Tag = 1095;
pub const FILE_INODES: Tag = 1096;
pub const DIR_INDEXES: Tag = 1116;
pub const BASE_NAMES: Tag = 1117;
pub const DIR_NAMES: Tag = 1118;
pub const PAYLOAD_FORMAT: Tag = 1124;
pub const PAYLOAD_COMPRESSOR: Tag = 1125;
pub const LONG_FILE_SIZES: Tag = 5008;
pub const LONG_SIZE: Tag = 5009;
pub const FILE_DIGEST_ALGO: Tag = 5011;
pub const FILE_SIGNATURES: Tag = 5090;
pub const FILE_SIGNATURE_LENGTH: Tag = 5091;
pub const PAYLOAD_DIGEST: Tag = 5092;
pub const PAYLOAD_DIGEST_ALGO: Tag = 5093;
pub const PAYLOAD_DIGEST_ALT: Tag = 5097;
pub const PAYLOAD_SIZE: Tag = 5112;
pub const PAYLOAD_SIZE_ALT: Tag = 5113;
pub const RPM_FORMAT: Tag = 5114;
pub const PAYLOAD_SHA512: Tag = 5121;
pub const PAYLOAD_SHA512_ALT: Tag = 5122;
pub const PAYLOAD_SHA3_256: Tag = 5123;
pub const PAYLOAD_SHA3_256_ALT: Tag = 5124;

/// The main header's tags as of rpm 6.1. Any other may be a digest, or have a value for each file. The gap in the older
/// ones is for the names from before a relocation, which only an installed package has.
pub const KNOWN: [RangeInclusive<Tag>; 4] =
    [I18N_TABLE..=I18N_TABLE, 1000..=1118, 1122..=1196, 5000..=PAYLOAD_SHA3_256_ALT];

/// The main header's tags that have one value for each file, but for the files' signatures.
pub const PER_FILE: [Tag; 26] = [
    FILE_SIZES,
    1029, // FILESTATES
    FILE_MODES,
    1031, // FILEUIDS
    1032, // FILEGIDS
    1033, // FILERDEVS
    1034, // FILEMTIMES
    FILE_DIGESTS,
    FILE_LINK_TOS,
    FILE_FLAGS,
    1039, // FILEUSERNAME
    1040, // FILEGROUPNAME
    1045, // FILEVERIFYFLAGS
    FILE_DEVICES,
    FILE_INODES,
    1097, // FILELANGS
    DIR_INDEXES,
    BASE_NAMES,
    1140, // FILECOLORS
    1141, // FILECLASS
    1143, // FILEDEPENDSX, where a file's dependencies begin in a list that can stay as it is
    1144, // FILEDEPENDSN
    1147, // FILECONTEXTS
    LONG_FILE_SIZES,
    5010, // FILECAPS
    5115, // FILEMIMEINDEX
];

/// The scripts, by their names in a spec file.
pub const SCRIPTS: [(Tag, &str); 12] = [
    (1023, "%pre"),
    (1024, "%post"),
    (1025, "%preun"),
    (1026, "%postun"),
    (1065, "%trigger"),
    (1079, "%verifyscript"),
    (1151, "%pretrans"),
    (1152, "%posttrans"),
    (5066, "%filetrigger"),
    (5076, "%transfiletrigger"),
    (5103, "%preuntrans"),
    (5104, "%postuntrans"),
];
