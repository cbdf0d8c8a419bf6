//! Reads a zip file's members, and checks them.

use super::headers::LOCAL;
use super::reader::{PART, Reader, damaged};
use super::record::{Fields, Record};
use crate::base::error::{Context, Error, ErrorKind, Faults, Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::sys::os;
use crate::base::text::decode_text;
use crate::base::work::Work;
use crate::host::file_kind::{FileKind, HEAD_LEN, has_extension};
use crate::package::kind;
use crate::package::limits::{self, MAX_MANIFEST};
use crate::package::manifest::for_each_chunk;
use crate::package::spool::Spool;
use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

/// The signature of a NuGet package, and the extensions of a JAR file's.
const NUGET_SIGNATURE: &str = ".signature.p7s";
const JAR_SIGNATURES: &str = "sf rsa dsa ec";
/// The signatures of a wheel's RECORD, which lie beside it.
const WHEEL_SIGNATURES: [&str; 2] = ["RECORD.jws", "RECORD.p7s"];

fn zip_error(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => error.into(),
        ZipError::InvalidArchive(_) => Error::new(ErrorKind::Damaged, error),
        _ => Error::new(ErrorKind::Unsupported, error),
    }
}

/// What the central directory says of a member.
#[derive(Debug)]
pub struct ZipMember {
    pub name: String,
    pub mode: Option<u32>,
    /// Its size in the zip file. `len` is that once inflated.
    pub stored: u64,
    pub len: u64,
    pub is_deflated: bool,
    /// Whether it is neither encrypted nor compressed in another way.
    is_readable: bool,
    /// Whether it is neither a directory nor a symbolic link.
    pub is_file: bool,
    /// The offsets of its own header, and of its record in the central directory.
    pub(super) header_at: usize,
    pub(super) record_at: usize,
}

#[derive(Debug)]
pub struct Zip {
    pub bytes: Mapped,
    pub(super) archive: ZipArchive<Reader>,
    pub members: Vec<ZipMember>,
    record: OnceLock<Result<Record>>,
}

impl Zip {
    pub fn new(bytes: Mapped) -> Result<Self> {
        let mut archive = ZipArchive::new(Reader::new(&bytes)).map_err(zip_error)?;
        check_names(bytes.get(archive.central_directory_start() as usize..).unwrap_or_default())?;
        let count = archive.len();
        let member = |index| {
            let file = archive.by_index_raw(index).map_err(zip_error)?;
            let mode = file.unix_mode().map(|mode| mode & 0o777);
            Ok(ZipMember {
                name: String::from_utf8_lossy(file.name_raw()).into(),
                mode,
                stored: file.compressed_size(),
                len: file.size(),
                is_deflated: file.compression() == CompressionMethod::Deflated,
                is_readable: !file.encrypted()
                    && matches!(file.compression(), CompressionMethod::Deflated | CompressionMethod::Stored),
                is_file: file.is_file(),
                header_at: file.header_start() as usize,
                record_at: file.central_header_start() as usize,
            })
        };
        let members = (0..count).map(member).collect::<Result<Vec<_>>>()?;
        if members.iter().map(|member| u128::from(member.stored)).sum::<u128>() > bytes.len() as u128 {
            fail!(Damaged, "its members overlap");
        }
        members.iter().try_for_each(|member| limits::check_member(Path::new(&member.name), member.len))?;
        limits::check_totals(members.len(), members.iter().map(|member| u128::from(member.len)).sum())?;
        Ok(Self { bytes, archive, members, record: OnceLock::new() })
    }

    pub fn is_readable(&self) -> bool {
        self.members.iter().all(|member| member.is_readable)
    }

    /// The members with which a wheel, a NuGet package or a JAR file is signed.
    pub fn signatures(&self) -> BTreeSet<usize> {
        let is_signature = |name: &Path| {
            name == NUGET_SIGNATURE
                || (name.parent() == Some(Path::new("META-INF")) && has_extension(name, JAR_SIGNATURES))
                || (name.parent().is_some_and(|parent| has_extension(parent, "dist-info"))
                    && WHEEL_SIGNATURES.iter().any(|signature| name.ends_with(signature)))
        };
        (0..self.members.len()).filter(|&index| is_signature(Path::new(&self.members[index].name))).collect()
    }

    /// What a member is, by its name and its first bytes.
    pub fn kind(&self, index: usize) -> Result<FileKind> {
        let mut head = Vec::new();
        self.archive
            .clone()
            .by_index(index)
            .map_err(zip_error)?
            .take(HEAD_LEN as u64)
            .read_to_end(&mut head)
            .map_err(damaged)?;
        Ok(kind::of_member(&head, Path::new(&self.members[index].name), self.members[index].len))
    }

    /// The content of a member, which has been checked against its checksum.
    pub fn open(&self, index: usize, work: &Work) -> Result<Mapped> {
        let member = &self.members[index];
        if !member.is_deflated {
            self.read(index, work, |_| Ok(()))?;
            let start = LOCAL.range(&self.bytes, member.header_at)?.end;
            return Ok(self.bytes.part(start..start + member.len as usize));
        }
        let mut spool = Spool::new(member.len)?;
        self.read(index, work, |part| spool.push(part))?;
        spool.finish()
    }

    /// Checks a member against its checksum and the RECORD. `content` is what `open` gave, if that was called.
    pub fn check_member(&self, index: usize, content: Option<&Mapped>, work: &Work) -> Result<()> {
        // A RECORD that cannot be read is reported once, and not for each member.
        let expected = self.record(work).ok().and_then(|record| record.expected(&self.members[index].name));
        let mut fields = Fields::default();
        let add = |part: &[u8]| {
            if expected.is_some() {
                fields.add(part);
            }
            Ok(())
        };
        match content {
            Some(content) => for_each_chunk(content, work, add)?,
            None => self.read(index, work, add)?,
        }
        if expected.is_some_and(|expected| expected != fields.finish().as_bytes()) {
            fail!(Damaged, "it does not have the hash and size in the RECORD");
        }
        Ok(())
    }

    /// Hands each part of a member to `take`.
    fn read(&self, index: usize, work: &Work, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let ZipMember { len, is_deflated, .. } = self.members[index];
        let mut archive = self.archive.clone();
        // The byte after the declared ones makes the reader check the CRC, or shows that there are more.
        let mut member = archive.by_index(index).map_err(zip_error)?.take(len + 1);
        let mut part = vec![0; PART.min(len as usize + 1)];
        let mut read = 0;
        while let count @ 1.. = member.read(&mut part).map_err(damaged)? {
            work.progress.check()?;
            work.progress.count_unpacked(if is_deflated { count } else { 0 });
            take(&part[..count])?;
            read += count as u64;
        }
        if read != len {
            fail!(Damaged, "it does not have the {len} bytes that the zip file declares");
        }
        Ok(())
    }

    pub(super) fn record(&self, work: &Work) -> Result<&Record> {
        self.record.get_or_init(|| self.read_record(work)).as_ref().map_err(Clone::clone)
    }

    /// A wheel's own RECORD. Those of the packages that it vendors lie deeper.
    fn read_record(&self, work: &Work) -> Result<Record> {
        let is_record = |member: &ZipMember| {
            member.name.strip_suffix(".dist-info/RECORD").is_some_and(|stem| !stem.contains('/'))
        };
        let Some(index) = self.members.iter().position(is_record) else { return Ok(Record::default()) };
        if self.members[index].len > MAX_MANIFEST {
            fail!(Limit, "its RECORD is over the limit of 256 MiB");
        }
        let text = self.open(index, work).at(&self.members[index].name)?;
        let record = Record::parse(index, &decode_text(&text));
        // pip marks what it has installed. A zip file of that is no wheel, and its RECORDs need not fit it.
        let installer = self.members[index].name.replace("/RECORD", "/INSTALLER");
        let is_installed = self.members.iter().any(|member| member.name == installer);
        let has_others = self.members[index + 1..].iter().any(is_record);
        if is_installed && (has_others || self.check_complete(&record).is_err()) {
            return Ok(Record::default());
        }
        Ok(record)
    }

    /// Checks that every file with a hash in the RECORD is there.
    pub(super) fn check_complete(&self, record: &Record) -> Result<()> {
        let names: BTreeSet<&[u8]> = self.members.iter().map(|member| member.name.as_bytes()).collect();
        let mut faults = Faults::default();
        for name in record.hashed_paths().filter(|name| !names.contains(name)) {
            let cause = format_args!("{} is in the RECORD, but not in the wheel", name.escape_ascii());
            faults.add(Error::new(ErrorKind::Damaged, cause));
        }
        faults.into_result()
    }
}

/// Refuses a central directory that lists a file twice. Installers differ in which one they take, and
/// the zip crate shows only one. See section 4.3.12 of PKWARE's APPNOTE.
fn check_names(directory: &[u8]) -> Result<()> {
    const MAGIC: &[u8] = b"PK\x01\x02";
    // The lengths of the name, the extra field and the comment, which follow each other from `NAME_AT`.
    const LENGTHS_AT: usize = 28;
    const NAME_AT: usize = 46;
    let mut rest = directory;
    let mut seen = BTreeSet::new();
    while rest.starts_with(MAGIC) && rest.len() >= NAME_AT {
        let [name_len, extra_len, comment_len] = [0, 2, 4]
            .map(|at| usize::from(u16::from_le_bytes([rest[LENGTHS_AT + at], rest[LENGTHS_AT + at + 1]])));
        let name = rest.get(NAME_AT..NAME_AT + name_len).unwrap_or_default();
        // As a path, `a//b` is `a/b`.
        if !name.ends_with(b"/") && !seen.insert(PathBuf::from(os::name_from(name))) {
            fail!(Damaged, "it has more than one member named {}", name.escape_ascii());
        }
        rest = rest.get(NAME_AT + name_len + extra_len + comment_len..).unwrap_or_default();
    }
    Ok(())
}
