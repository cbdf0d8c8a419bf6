//! Reads a wheel. A member is inflated into a temporary file, so that it takes no memory.

use super::record;
use crate::error::{Context, fail};
use crate::file_kind::is_candidate;
use crate::sys::map::{CHUNK, Mapped};
use crate::{Error, ErrorKind, Result, Work};
use kernpress_format::bundle::MAX_LEN;
use std::io::{self, Cursor, Read};
use std::sync::Arc;
use zip::ZipArchive;
use zip::result::ZipError;

#[doc(hidden)]
impl From<ZipError> for Error {
    fn from(error: ZipError) -> Self {
        match error {
            ZipError::Io(error) => error.into(),
            ZipError::InvalidArchive(_) => Self::new(ErrorKind::Damaged, error),
            _ => Self::new(ErrorKind::Unsupported, error),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Shared(Arc<Mapped>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

#[derive(Debug)]
pub struct Member {
    pub name: String,
    pub mode: Option<u32>,
    pub stored: u64,
    pub len: u64,
}

#[derive(Debug)]
pub struct Wheel {
    bytes: Shared,
    archive: ZipArchive<Cursor<Shared>>,
    members: Vec<Member>,
}

impl Wheel {
    pub fn new(map: Mapped) -> Result<Self> {
        let bytes = Shared(Arc::new(map));
        let mut archive = ZipArchive::new(Cursor::new(bytes.clone()))?;
        let count = archive.len();
        let member = |index| {
            let file = archive.by_index_raw(index)?;
            let mode = file.unix_mode().map(|mode| mode & 0o777);
            Ok(Member {
                name: String::from_utf8_lossy(file.name_raw()).into(),
                mode,
                stored: file.compressed_size(),
                len: file.size(),
            })
        };
        let members = (0..count).map(member).collect::<Result<Vec<_>>>()?;
        if members.iter().map(|member| u128::from(member.stored)).sum::<u128>() > bytes.0.len() as u128 {
            fail!(Damaged, "its members overlap");
        }
        if let Some(member) = members.iter().find(|member| member.len > MAX_LEN) {
            fail!(
                Limit,
                "{} declares {} bytes, over the limit of 16 GiB",
                member.name.escape_debug(),
                member.len
            );
        }
        Ok(Self { bytes, archive, members })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes.0
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn archive(&self) -> ZipArchive<Cursor<Shared>> {
        self.archive.clone()
    }

    pub fn open(&self, index: usize, work: &Work) -> Result<Mapped> {
        let (mut archive, mut file) = (self.archive(), tempfile::tempfile()?);
        let mut member = archive.by_index(index)?.take(self.members[index].len + 1);
        loop {
            work.progress.check()?;
            match io::copy(&mut member.by_ref().take(CHUNK as u64), &mut file) {
                Ok(0) => return Mapped::new(&file),
                Ok(_) => {}
                Err(error) if error.raw_os_error().is_none() => fail!(Damaged, "{error}"),
                Err(error) => return Err(error).at("the temporary folder"),
            }
        }
    }

    /// Opens a member, unless its first bytes show that it has no device code.
    pub fn open_candidate(&self, index: usize, work: &Work) -> Result<Option<Mapped>> {
        let mut head = Vec::new();
        self.archive().by_index(index)?.take(32).read_to_end(&mut head)?;
        is_candidate(&head).then(|| self.open(index, work)).transpose()
    }

    /// The index and the text of the wheel's own RECORD.
    pub fn record(&self, work: &Work) -> Result<Option<(usize, Mapped)>> {
        let is_record = |member: &Member| {
            member.name.strip_suffix(".dist-info/RECORD").is_some_and(|stem| !stem.contains('/'))
        };
        self.members.iter().position(is_record).map(|index| Ok((index, self.open(index, work)?))).transpose()
    }

    /// Checks that every file with a hash in the RECORD is there.
    pub fn check_complete(&self, work: &Work) -> Result<()> {
        let Some((_, text)) = self.record(work)? else { return Ok(()) };
        let mut rows = record::parse(&text);
        for member in &self.members {
            rows.remove(member.name.as_bytes());
        }
        match rows.iter().find(|(_, fields)| fields.starts_with(b"sha")) {
            Some((name, _)) => {
                fail!(Damaged, "{} is in the RECORD, but not in the wheel", name.escape_ascii())
            }
            None => Ok(()),
        }
    }

    /// Checks the `wanted` members against the RECORD, if there is one.
    pub fn check_record(&self, wanted: impl Fn(usize) -> bool, work: &Work) -> Result<()> {
        let Some((_, text)) = self.record(work)? else { return Ok(()) };
        let rows = record::parse(&text);
        for (index, member) in self.members.iter().enumerate().filter(|(index, _)| wanted(*index)) {
            if let Some(fields) =
                rows.get(member.name.as_bytes()).filter(|fields| fields.starts_with(b"sha256="))
                && record::fields(&self.open(index, work).at(member.name.escape_debug())?).as_bytes()
                    != *fields
            {
                fail!(
                    Damaged,
                    "{} does not have the hash and size in the RECORD",
                    member.name.escape_debug()
                );
            }
        }
        Ok(())
    }
}
