//! Tells what a file is from its first bytes or its name.

use super::archives::{self, EMPTY_ZIP_MAGIC, ZIP_MAGIC};
use crate::device::kind::{LONG_PTX_HEAD, PTX_HEAD, begins_long_comment};
use crate::device::place::Family;
use crate::device::{compressed_file, kernel};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{ET_DYN, ET_EXEC, ET_REL, Header};
use kernpress_binary::{ar, pe};
use kernpress_format::{archive, bitcode};
use std::path::Path;
use zerocopy::FromBytes;

/// How many of a file's first bytes `FileKind::of` needs.
pub const HEAD_LEN: usize = PTX_HEAD;
/// How many it needs if `needs_long_head`. The scripts of installers take some 20 kB, and their licences a few hundred.
pub const LONG_HEAD_LEN: usize = LONG_PTX_HEAD;

pub const DEBIAN_MAGIC: &[u8] = b"!<arch>\ndebian-binary";
pub const RPM_MAGIC: &[u8] = b"\xed\xab\xee\xdb";
/// ELF's magic, then the marks for 64 bits and for little-endian.
pub const ELF64_MAGIC: &[u8] = b"\x7fELF\x02\x01";
/// The kinds that their first bytes alone give away.
const MAGICS: [(&[u8], Unread); 10] = [
    (ar::THIN_MAGIC, Unread::ThinArchive),
    (&archive::MAGIC, Unread::KernpressArchive),
    (bitcode::MAGIC, Unread::Bitcode),
    (ZIP_MAGIC, Unread::Zip),
    (b"7z\xbc\xaf", Unread::SevenZip),
    (b"hsqs", Unread::SquashFs),
    // With 32 or 64 bits, in either byte order.
    (b"\xce\xfa\xed\xfe", Unread::MachO),
    (b"\xcf\xfa\xed\xfe", Unread::MachO),
    (b"\xfe\xed\xfa\xce", Unread::MachO),
    (b"\xfe\xed\xfa\xcf", Unread::MachO),
];
/// Those of gzip, xz, Zstandard and bzip2.
const COMPRESSED_MAGICS: [&[u8]; 4] = [b"\x1f\x8b", b"\xfd7zX", b"\x28\xb5\x2f\xfd", b"BZh"];
/// A Windows object begins with its machine, x86-64 or AArch64, or as one for link-time code generation does.
const COFF_STARTS: [&[u8]; 3] = [b"\x64\x86", b"\x64\xaa", b"\0\0\xff\xff\x01"];
/// A Java class has a universal Mach-O file's magic, and then its version where that has a small count.
const FIRST_JAVA_VERSION: u8 = 45;
/// Where a tar file has its magic.
const TAR_MAGIC_AT: usize = 257;
/// Inside a package, only a name says that a zip or tar file is a package too. Any other may be a file format of
/// its own, with checksums or offsets that are not known here.
pub const ZIP_EXTENSIONS: &str = "whl zip conda nupkg jar";
const TAR_EXTENSIONS: &str = "tar tgz txz tbz tbz2 tzst";
/// What a name has before `.gz` and the like, if the file may hold device code. Manual pages do not.
const WORTH_UNPACKING: &str = "tar tgz txz cpio zip whl deb so dll a o co hsaco hipfb cubin fatbin ptx";
/// The names of what has no magic, or has that far from its start: compressed files, compressed tar files, and archives.
const COMPRESSED_EXTENSIONS: &str = "lzma br z lz lz4 lzo lrz bz3 zz gz xz zst bz2";
const OTHER_TAR_EXTENSIONS: &str = "tlz taz tbr";
const OTHER_ARCHIVE_EXTENSIONS: &str = "cpio iso dmg msi sif erofs";
/// Besides zip and tar files, these may have a stub that does not begin with `#!`.
const STUB_EXTENSIONS: &str = "sh run shar bat cmd ps1 pyz pyzw pex par egg war deb rpm";
/// macOS keeps a file's attributes in another of this kind, with the same extension.
const APPLE_DOUBLE_MAGIC: &[u8] = b"\0\x05\x16\x07";

/// What is done with a file that is found in a package.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    /// An ELF or Windows file, a static library, a bare container or a bare kernel.
    Host,
    /// A zip or tar file, or a package of Debian or RPM.
    Package,
    Unread(Unread),
    /// Text, plain or compressed. It holds no device code, but may list other files. Only members get this kind.
    Text,
    /// A picture, or anything else that holds no device code.
    Other,
}

/// A kind of file that may hold device code, but is not read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unread {
    Zip,
    SevenZip,
    Tar,
    SquashFs,
    Compressed,
    OtherCompression,
    OtherArchive,
    BehindStub,
    AppendedArchive,
    OutsideMembers,
    AfterTar,
    LinkOut,
    ThinArchive,
    NestedLibrary,
    KernpressArchive,
    Bitcode,
    WindowsPe,
    WindowsObject,
    MachO,
    UniversalMachO,
    ElfOfOtherClass,
    ElfOfOtherType,
    ElfWithoutSections,
    SplitByKpack,
    RelocatableCode,
    WindowsBundles,
    ImportLibrary,
    PackageInLibrary,
    UnreadablePackage,
    TooDeep,
    PartOfImage,
    IndexedLayer,
    SharedLayer,
    OtherBlob,
    SparseFile,
    UnderOtherManifest,
    /// The user has said to leave it alone.
    Excluded,
}

impl Unread {
    /// Completes "it is ...".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Excluded => "excluded",
            Self::Zip => "a zip file whose name is not a package's",
            Self::WindowsBundles => "a Windows file with SYCL images or unlinked GPU code",
            Self::ImportLibrary => "an import library, whose code is in its DLL",
            Self::PackageInLibrary => "a package within a static library",
            Self::UnreadablePackage => "a package that cannot be read",
            Self::TooDeep => "a package within too many others",
            Self::PartOfImage => "a part of a container image",
            Self::IndexedLayer => "a layer with an index of its own, for lazy pulling",
            Self::OtherBlob => "a foreign or encrypted layer, an artifact, or another file beside an image",
            Self::SharedLayer => "a layer that a cache or another artifact has too",
            Self::UnderOtherManifest => {
                "a part of a gem, an MSIX file, or a package for Alpine, Android, Arch or BSD"
            }
            Self::SparseFile => "a sparse file in a tar file",
            Self::SevenZip => "a 7-Zip file",
            Self::Tar => "a tar file whose name is not a package's",
            Self::SquashFs => "a SquashFS image",
            Self::Compressed => "a compressed package or library",
            Self::OtherCompression => {
                "a file in a compression that is not read, such as LZ4, lzip, LZMA or Brotli"
            }
            Self::OtherArchive => "an archive of a kind that is not read, such as cpio, RAR or CAB",
            Self::BehindStub => "an archive behind a script or other bytes",
            Self::AppendedArchive => "a program with an archive or more code appended",
            Self::OutsideMembers => "a zip file with an archive or code outside its members",
            Self::AfterTar => "a tar file with more data after its end",
            Self::LinkOut => "a symbolic link that leads out of the directory",
            Self::ThinArchive => "a thin archive, whose members are files of their own",
            Self::NestedLibrary => "a static library within another",
            Self::KernpressArchive => "a kernpress archive",
            Self::Bitcode => "LLVM bitcode",
            Self::WindowsPe => "a Windows file with no PE header near its start",
            Self::WindowsObject => "a Windows object of an unknown form, such as one from /GL",
            Self::MachO => "a Mach-O file",
            Self::UniversalMachO => "a universal Mach-O file",
            Self::ElfOfOtherClass => "an ELF file that is not 64-bit little-endian",
            Self::ElfOfOtherType => "an ELF file that is no library, program or object",
            Self::ElfWithoutSections => "an ELF file with no section headers",
            Self::RelocatableCode => {
                "an object with unlinked GPU code; relocatable device code is shrunk after its link"
            }
            Self::SplitByKpack => {
                "a library split by kpack, whose device code is in separate .kpack archives"
            }
        }
    }
}

/// What a packager can do in place of opening a kind of file.
const RECIPES: &[(Unread, &str)] = &[
    (Unread::SevenZip, "run `kernpress shrink --in-place` on the directory before it is packed"),
    (Unread::SquashFs, "run `kernpress shrink --in-place` on the directory before mksquashfs"),
    (Unread::Compressed, "shrink its content before that is compressed"),
    (Unread::OtherCompression, "shrink its content before that is compressed"),
    (Unread::OtherArchive, "run `kernpress shrink --in-place` on the directory before it is packed"),
    (
        Unread::BehindStub,
        "name it as an input if the archive is a zip file, or else shrink its files before they are packed",
    ),
    (
        Unread::AppendedArchive,
        "shrink that before it is appended; a zip file is opened if you name a program with no device code",
    ),
    (Unread::OutsideMembers, "shrink each part before they are joined"),
    (Unread::AfterTar, "shrink each part before they are joined"),
    (Unread::LinkOut, "shrink a copy made with `cp -rL`, or install with `uv --link-mode copy`"),
    (Unread::ThinArchive, "shrink those"),
    (Unread::Zip, "to open it, name it as an input"),
    (Unread::Tar, "to open it, name it as an input"),
    (Unread::UnreadablePackage, "to see why, name it as an input"),
    (Unread::PartOfImage, "name the image as the input, as an OCI layout or a tarball"),
    (Unread::UnderOtherManifest, "run `kernpress shrink --in-place` on its files before it is built"),
    (Unread::IndexedLayer, "shrink the image before it is converted"),
];

/// The recipe for the kind of file that has this description, as the end of a message.
pub fn recipe(description: &str) -> String {
    let found = RECIPES.iter().find(|(what, _)| what.describe() == description);
    found.map_or(String::new(), |(_, recipe)| format!("; {recipe}"))
}

impl FileKind {
    pub fn may_hold_code(self) -> bool {
        !matches!(self, Self::Text | Self::Other)
    }

    pub fn of(head: &[u8], name: &Path) -> Self {
        if pe::begins_file(head) {
            return Self::Host;
        }
        if is_package(head, name) {
            return Self::Package;
        }
        let is_compressed = head.starts_with(compressed_file::MAGIC);
        if is_compressed && may_be_compressed_kernel(name) && Family::of_bare_file(head).is_some() {
            return Self::Host;
        }
        if let Some(what) = unread(head, name) {
            return Self::Unread(what);
        }
        let is_binary = head.starts_with(ELF64_MAGIC) || head.starts_with(ar::MAGIC);
        if is_binary || (!is_compressed && Family::of_bare_file(head).is_some()) {
            Self::Host
        } else {
            Self::of_rest(head, name)
        }
    }

    /// What a file is whose start has no magic that is known.
    fn of_rest(head: &[u8], name: &Path) -> Self {
        if head.starts_with(APPLE_DOUBLE_MAGIC) {
            return Self::Other;
        }
        // Text of any name is no archive. Git LFS leaves some in a large file's place.
        let is_binary = || !archives::is_text(&head[..head.len().min(HEAD_LEN)]);
        let is_compressed = has_extension(name, COMPRESSED_EXTENSIONS) && is_worth_unpacking(name);
        let stub = if may_have_stub(head, name) { &head[..head.len().min(LONG_HEAD_LEN)] } else { &[] };
        if archives::script_has_archive(stub) {
            let is_zip =
                has_extension(name, ZIP_EXTENSIONS) && memchr::memmem::find(stub, ZIP_MAGIC).is_some();
            if is_zip { Self::Package } else { Self::Unread(Unread::BehindStub) }
        } else if (is_compressed || has_extension(name, OTHER_TAR_EXTENSIONS)) && is_binary() {
            Self::Unread(Unread::OtherCompression)
        } else if has_extension(name, OTHER_ARCHIVE_EXTENSIONS) && is_binary() {
            Self::Unread(Unread::OtherArchive)
        } else if (has_extension(name, ZIP_EXTENSIONS) || has_extension(name, TAR_EXTENSIONS)) && is_binary()
        {
            Self::Unread(Unread::UnreadablePackage)
        } else {
            Self::Other
        }
    }
}

/// An input has no name here. Other members that are Zstandard frames are formats of their own.
fn may_be_compressed_kernel(name: &Path) -> bool {
    name == "" || has_extension(name, "zst zstd")
}

/// Whether the first `HEAD_LEN` bytes of a file are too few to tell what it is.
pub fn needs_long_head(head: &[u8], name: &Path) -> bool {
    let is_compressed = head.starts_with(compressed_file::MAGIC) && may_be_compressed_kernel(name);
    may_have_stub(head, name) || begins_long_comment(head) || (is_compressed && !is_package(head, name))
}

/// Whether an archive may lie further in than `HEAD_LEN`: in a script, or in a file that has only the name of a package.
fn may_have_stub(head: &[u8], name: &Path) -> bool {
    let is_named =
        [STUB_EXTENSIONS, ZIP_EXTENSIONS, TAR_EXTENSIONS].iter().any(|known| has_extension(name, known))
            || (has_extension(name, "gz xz zst bz2") && has_extension(&name.with_extension(""), "tar"));
    head.starts_with(b"#!") || (is_named && !is_package(head, name))
}

pub fn begins_zip(head: &[u8]) -> bool {
    head.starts_with(ZIP_MAGIC) || head.starts_with(EMPTY_ZIP_MAGIC)
}

/// Whether these are the first bytes of a tar file that is not compressed.
pub fn begins_tar(head: &[u8]) -> bool {
    head.get(TAR_MAGIC_AT..).is_some_and(|rest| rest.starts_with(b"ustar"))
}

/// Whether a file is a static library that leads to the functions of a DLL.
pub fn is_import_library(data: &[u8]) -> bool {
    /// The section with a DLL's record in the table of imports.
    const IMPORT_SECTION: [u8; 8] = *b".idata$2";
    let describes_dll = |member: &ar::Member| {
        pe::begins_file(member.content)
            && pe::Coff::parse(member.content)
                .is_ok_and(|object| object.sections.iter().any(|section| section.name == IMPORT_SECTION))
    };
    ar::is_archive(data) && ar::members(data).is_ok_and(|members| members.iter().any(describes_dll))
}

fn is_package(head: &[u8], name: &Path) -> bool {
    let is_compressed = COMPRESSED_MAGICS.iter().any(|magic| head.starts_with(magic));
    let has_tar_name = has_extension(name, TAR_EXTENSIONS) || has_extension(&name.with_extension(""), "tar");
    // A tar file with no members has only the two blocks of zeros that end it.
    let is_empty_tar = head.get(..1024).is_some_and(|blocks| blocks.iter().all(|&byte| byte == 0));
    head.starts_with(DEBIAN_MAGIC)
        || head.starts_with(RPM_MAGIC)
        || (begins_zip(head) && has_extension(name, ZIP_EXTENSIONS))
        || ((is_compressed || begins_tar(head) || is_empty_tar) && has_tar_name)
}

fn unread(head: &[u8], name: &Path) -> Option<Unread> {
    if head.starts_with(Elf::MAGIC) {
        return unread_elf(head);
    }
    if let Some(&(_, what)) = MAGICS.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Some(what);
    }
    // Most other marks are short, so the name or a second field must agree with them.
    let starts_with_any = |starts: &[&[u8]]| starts.iter().any(|start| head.starts_with(start));
    if begins_tar(head) {
        Some(Unread::Tar)
    } else if head.starts_with(b"MZ") && has_extension(name, "dll pyd exe sys") {
        Some(Unread::WindowsPe)
    } else if starts_with_any(&COFF_STARTS) && has_extension(name, "obj o") {
        Some(Unread::WindowsObject)
    } else if let [0xca, 0xfe, 0xba, 0xbe | 0xbf, 0, 0, 0, ..FIRST_JAVA_VERSION, ..] = head {
        Some(Unread::UniversalMachO)
    } else if starts_with_any(&COMPRESSED_MAGICS) && is_worth_unpacking(name) {
        Some(Unread::Compressed)
    } else if archives::begins_other_compression(head) {
        Some(Unread::OtherCompression)
    } else if archives::begins_other_archive(head) {
        Some(Unread::OtherArchive)
    } else {
        None
    }
}

fn unread_elf(head: &[u8]) -> Option<Unread> {
    if !head.starts_with(ELF64_MAGIC) {
        return Some(Unread::ElfOfOtherClass);
    }
    // One that is cut short is opened, and found damaged.
    let (header, _) = Header::read_from_prefix(head).ok()?;
    if kernel::starts_elf_kernel(head) {
        None
    } else if !matches!(header.kind, ET_EXEC | ET_DYN | ET_REL) {
        Some(Unread::ElfOfOtherType)
    } else if header.shoff == 0 {
        Some(Unread::ElfWithoutSections)
    } else {
        None
    }
}

fn is_worth_unpacking(name: &Path) -> bool {
    // The page `ld.so.8.gz` is named as a library would be.
    let is_manual = name.parent().and_then(Path::parent).is_some_and(|above| above.ends_with("man"));
    let name = name.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    !is_manual && name.split('.').skip(1).any(|part| WORTH_UNPACKING.split(' ').any(|known| known == part))
}

/// Whether `path` ends in one of the space-separated `extensions`, in any letter case.
pub fn has_extension(path: &Path, extensions: &str) -> bool {
    path.extension().is_some_and(|own| extensions.split(' ').any(|known| own.eq_ignore_ascii_case(known)))
}

/// Says what an input that is not read seems to be. It was named, so its first bytes need no help from its name.
pub fn refusal(data: &[u8], expected: &str) -> String {
    let mut names = ["input.dll", "input.obj", "input.tgz"].into_iter();
    let what = match names.find_map(|name| unread(data, Path::new(name))) {
        _ if data.starts_with(ZIP_MAGIC) || is_package(data, Path::new("")) || begins_tar(data) => {
            return "a package, where one file is expected".into();
        }
        Some(what) => what.describe(),
        None if FileKind::of(data, Path::new("")) == FileKind::Unread(Unread::BehindStub) => {
            return "a script with an archive that is not read; shrink its files before they are packed"
                .into();
        }
        None if data.is_empty() => "an empty file",
        None => "a file of unknown format",
    };
    match recipe(what) {
        recipe if recipe.is_empty() => format!("{what}; expected {expected}"),
        recipe => format!("{what}{recipe}"),
    }
}
