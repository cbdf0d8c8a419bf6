//! Recognises the archives and compressions that are not read, and archives that lie behind other bytes.

use memchr::memmem;

pub const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// A zip file with no members is nothing but its end record.
pub const EMPTY_ZIP_MAGIC: &[u8] = b"PK\x05\x06";

/// Those of RAR, Microsoft's cabinets and WIM files, Apple's xar and Nix's archives.
const OTHER_ARCHIVES: [&[u8]; 5] =
    [b"Rar!\x1a\x07", b"MSCF\0\0\0\0", b"MSWIM\0\0\0", b"xar!\0\x1c", b"\x0d\0\0\0\0\0\0\0nix-archive-1"];
/// Those of LZ4's two formats, lzip, lzop, Snappy, and `compress` with its usual 16 bits.
const OTHER_COMPRESSIONS: [&[u8]; 6] = [
    b"\x04\x22\x4d\x18",
    b"\x02\x21\x4c\x18",
    b"LZIP\x01",
    b"\x89LZO\0",
    b"\xff\x06\0\0sNaPpY",
    b"\x1f\x9d\x90",
];
/// Each form of cpio's header that is text begins so, and has at least this many digits.
const CPIO_MAGIC: &[u8] = b"07070";
const CPIO_DIGITS: usize = 76;

/// What gives an archive or code away at any offset. Each has at least four bytes, so as to be rare by chance.
const TELLING: [&[u8]; 19] = [
    // POSIX's and GNU's tar, and the name that ends a cpio file.
    b"ustar\x0000",
    b"ustar  \0",
    b"TRAILER!!!\0",
    // gzip without and with a name, xz, lzma, zstd and bzip2.
    b"\x1f\x8b\x08\0",
    b"\x1f\x8b\x08\x08",
    b"\xfd7zXZ\0",
    b"\x5d\0\0\x80\0",
    b"\x28\xb5\x2f\xfd",
    b"1AY&SY",
    // 7-Zip, SquashFS as in an AppImage, RPM, and `ar` as in a Debian package.
    b"7z\xbc\xaf",
    b"hsqs",
    b"\xed\xab\xee\xdb",
    b"!<arch>\n",
    // The installers of NSIS, Inno Setup and PyInstaller.
    b"NullsoftInst",
    b"zlb\x1a",
    b"MEI\x0c\x0b\x0a\x0b\x0e",
    // An ELF file, an offload bundle and a fatbin.
    b"\x7fELF",
    b"__CLANG_OFFLOAD_BUNDLE__",
    b"\x50\xed\x55\xba",
];
/// How far from either end of a payload those are looked for.
const REACH: usize = 64 << 10;
/// An archive has its first zero within this many bytes.
const BEFORE_FIRST_ZERO: usize = 4096;

/// How zip, gzip, xz, zstd and bzip2 begin a line of Base64, and the length of the shortest lines that tools write.
const BASE64_STARTS: [&[u8]; 5] = [b"\nUEsDB", b"\nH4sI", b"\n/Td6WFoA", b"\nKLUv/", b"\nQlpoO"];
const BASE64_LINE: usize = 60;

pub fn begins_other_archive(head: &[u8]) -> bool {
    let is_cpio = head.starts_with(CPIO_MAGIC)
        && head.get(..CPIO_DIGITS).is_some_and(|header| header.iter().all(u8::is_ascii_hexdigit))
        && !is_text(head);
    is_cpio || OTHER_ARCHIVES.iter().any(|magic| head.starts_with(magic))
}

pub fn begins_other_compression(head: &[u8]) -> bool {
    OTHER_COMPRESSIONS.iter().any(|magic| head.starts_with(magic))
}

/// Whether these first bytes are UTF-8 with no zeros. Their last character may be cut short.
pub fn is_text(head: &[u8]) -> bool {
    !head.contains(&0) && str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none())
}

fn has_near_an_end(bytes: &[u8], magic: &[u8]) -> bool {
    let (start, rest) = bytes.split_at(bytes.len().min(REACH));
    let end = &bytes[bytes.len() - (rest.len() + magic.len()).min(REACH).min(bytes.len())..];
    memmem::find(start, magic).is_some() || memmem::find(end, magic).is_some()
}

/// Whether these bytes are seen to hold an archive, or a file that may have device code.
pub fn holds_archive(bytes: &[u8]) -> bool {
    has_near_an_end(bytes, ZIP_MAGIC) || holds_other_than_zip(bytes)
}

pub fn holds_other_than_zip(bytes: &[u8]) -> bool {
    TELLING
        .iter()
        .chain(&OTHER_ARCHIVES)
        .chain(&OTHER_COMPRESSIONS)
        .any(|magic| has_near_an_end(bytes, magic))
}

/// Whether a script carries an archive, as it is or in Base64.
pub fn script_has_archive(script: &[u8]) -> bool {
    if let Some(zero) = memchr::memchr(0, script) {
        return holds_archive(&script[zero.saturating_sub(BEFORE_FIRST_ZERO)..]);
    }
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let mut lines = BASE64_STARTS.iter().flat_map(|start| memmem::find_iter(script, start));
    lines.any(|at| script[at + 1..].get(..BASE64_LINE).is_some_and(|line| line.iter().all(is_base64)))
}
