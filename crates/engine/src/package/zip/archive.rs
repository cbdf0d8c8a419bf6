//! Reads a zip file's members, and checks them.

use super::ending::Ending;
use super::members::{self, ZipMember};
use super::reader::{self, PART, damaged};
use super::record::Record;
use crate::base::error::{Context, Error, ErrorKind, Faults, Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::host::file_kind::{FileKind, HEAD_LEN, LONG_HEAD_LEN, has_extension, needs_long_head};
use crate::package::hash::{Hasher, for_each_chunk};
use crate::package::kind;
use crate::package::limits::MOST_FAULTS;
use crate::package::listing::member_name;
use crate::package::lists::rows;
use crate::package::spool::Spool;
use std::collections::{BTreeSet, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The signature of a NuGet package, and the extensions of a JAR file's.
const NUGET_SIGNATURE: &str = ".signature.p7s";
const JAR_SIGNATURES: &str = "sf rsa dsa ec";
/// The signatures of a wheel's RECORD, which lie beside it.
const WHEEL_SIGNATURES: [&str; 2] = ["RECORD.jws", "RECORD.p7s"];

impl ZipMember {
    /// A RECORD is UTF-8, whatever the zip file's names are.
    fn name_in_record(&self) -> PathBuf {
        member_name(self.name.replace('\\', "/").as_bytes())
    }
}

#[derive(Debug)]
pub struct Zip {
    pub bytes: Mapped,
    pub(super) ending: Ending,
    /// In the order of the central directory.
    pub members: Vec<ZipMember>,
    record: OnceLock<Result<Record>>,
}

impl Zip {
    pub fn new(bytes: Mapped) -> Result<Self> {
        let ending = Ending::find(&bytes)?;
        let members = members::read(&bytes, &ending)?;
        Ok(Self { bytes, ending, members, record: OnceLock::new() })
    }

    pub fn is_readable(&self) -> bool {
        self.members.iter().all(|member| member.check_readable().is_ok())
    }

    pub(super) fn file_order(&self) -> Vec<usize> {
        members::file_order(&self.members)
    }

    /// The members with which a wheel, a NuGet package or a JAR file is signed.
    pub fn signatures(&self) -> BTreeSet<usize> {
        let is_signature = |name: &Path| {
            name == NUGET_SIGNATURE
                || (name.parent() == Some(Path::new("META-INF")) && has_extension(name, JAR_SIGNATURES))
                || (name.parent().is_some_and(|parent| has_extension(parent, "dist-info"))
                    && WHEEL_SIGNATURES.iter().any(|signature| name.ends_with(signature)))
        };
        (0..self.members.len()).filter(|&index| is_signature(&self.members[index].path)).collect()
    }

    /// What a member is, by its name and its first bytes.
    pub fn kind(&self, index: usize) -> Result<FileKind> {
        let member = &self.members[index];
        let mut head = Vec::new();
        let mut content = reader::content(&self.bytes, member)?;
        content.by_ref().take(HEAD_LEN as u64).read_to_end(&mut head).map_err(damaged)?;
        if needs_long_head(&head, &member.path) {
            content.take((LONG_HEAD_LEN - head.len()) as u64).read_to_end(&mut head).map_err(damaged)?;
        }
        let kind = kind::of_member(&head, &member.path, member.len);
        if member.is_ambiguous && kind.may_hold_code() {
            fail!(
                Unsupported,
                "the zip file has more than one member named so, and installers differ in which they take"
            );
        }
        Ok(kind)
    }

    /// The content of a member, which has been checked against its checksum.
    pub fn open(&self, index: usize, work: &Work) -> Result<Mapped> {
        let member = &self.members[index];
        if !member.is_deflated() {
            self.read(index, work, |_| Ok(()))?;
            return Ok(self.bytes.part(member.data.clone()));
        }
        let mut spool = Spool::new(member.len)?;
        self.read(index, work, |part| spool.push(part))?;
        spool.finish()
    }

    /// Checks a member against its checksum and the RECORD. `content` is what `open` gave, if that was called.
    pub fn check_member(&self, index: usize, content: Option<&Mapped>, work: &Work) -> Result<()> {
        self.check_and_take(index, content, work, |_| Ok(()))
    }

    /// The same, and hands each part of the member to `take`.
    pub(super) fn check_and_take(
        &self,
        index: usize,
        content: Option<&Mapped>,
        work: &Work,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        // A RECORD that cannot be read is reported once, and not for each member.
        let member = &self.members[index];
        let expected = self.record(work).ok().and_then(|record| record.expected(&member.name_in_record()));
        let expected = expected.filter(|_| !member.is_replaced);
        let mut hasher = expected.map(|field| Hasher::new(field.algorithm));
        let add = |part: &[u8]| {
            hasher.iter_mut().for_each(|hasher| hasher.add(part));
            take(part)
        };
        match content {
            Some(content) => for_each_chunk(content, work, add)?,
            None => self.read(index, work, add)?,
        }
        if expected.zip(hasher).is_some_and(|(expected, hasher)| expected.digest != hasher.into_bytes()) {
            fail!(Damaged, "it does not have the hash in the RECORD");
        }
        Ok(())
    }

    /// Hands each part of a member to `take`.
    fn read(&self, index: usize, work: &Work, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let member = &self.members[index];
        // One byte after the declared ones shows that there are more.
        let mut content = reader::content(&self.bytes, member)?.take(member.len + 1);
        let mut part = vec![0; PART.min(member.len as usize + 1)];
        let mut crc = crc32fast::Hasher::new();
        let mut read = 0;
        while let count @ 1.. = content.read(&mut part).map_err(damaged)? {
            work.progress.check()?;
            work.progress.count_unpacked(if member.is_deflated() { count } else { 0 });
            crc.update(&part[..count]);
            take(&part[..count])?;
            read += count as u64;
        }
        if read != member.len {
            fail!(Damaged, "it does not have the {} bytes that the zip file declares", member.len);
        }
        if crc.finalize() != member.crc {
            fail!(Damaged, "it does not have the checksum that the zip file declares");
        }
        Ok(())
    }

    /// A member's name as it is stored.
    pub fn stored_name(&self, index: usize) -> Result<&[u8]> {
        Ok(self.members[index].central(&self.bytes)?.name)
    }

    pub(super) fn record(&self, work: &Work) -> Result<&Record> {
        self.record.get_or_init(|| self.read_record(work)).as_ref().map_err(Clone::clone)
    }

    /// A wheel's own RECORD. Those of the packages that it vendors lie deeper.
    fn read_record(&self, work: &Work) -> Result<Record> {
        let is_record = |member: &ZipMember| {
            !member.is_replaced
                && member.name.strip_suffix(".dist-info/RECORD").is_some_and(|stem| !stem.contains('/'))
        };
        let Some(index) = self.members.iter().position(is_record) else { return Ok(Record::default()) };
        let read = || {
            rows::check_len(self.members[index].len)?;
            Record::parse(&self.open(index, work)?)
        };
        let record = read().at(&self.members[index].name)?;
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
        let names: HashSet<_> = self.members.iter().map(ZipMember::name_in_record).collect();
        // Some tools strip the bytecode from a wheel, and pip makes that again.
        let is_missing = |name: &&Path| !names.contains(*name) && !has_extension(name, "pyc");
        let mut faults = Faults::default();
        for name in record.hashed_paths().filter(is_missing).take(MOST_FAULTS) {
            let cause = format_args!("{} is in the RECORD, but not in the wheel", name.display());
            faults.add(Error::new(ErrorKind::Damaged, cause));
        }
        faults.into_result()
    }
}
