//! Debian's packages: an `ar` file with one tar file that describes the package, and one with its files.
//!
//! See <https://manpages.debian.org/deb.5>, <https://manpages.debian.org/deb-md5sums.5> and
//! <https://manpages.debian.org/deb-control.5>.

use super::member_name;
use super::tar::{Role, Tar, TarWriter};
use crate::base::error::{Context, Error, ErrorKind, Faults, Result, fail};
use crate::base::output::{Finished, Output};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::codec::Level;
use kernpress_binary::ar::{self, RawMember};
use md5::Md5;
use std::path::PathBuf;

const CONTROL_MEMBER: &str = "control.tar";
const DATA_MEMBER: &str = "data.tar";
/// How the members begin that debsigs and dpkg-sig add.
const SIGNATURE_MEMBER: &[u8] = b"_gpg";
const SUMS: &str = "md5sums";
const SUM_LEN: usize = 32;
/// The list of configuration files.
const CONFIGURATION: &str = "conffiles";
const FIELDS: &str = "control";
/// Its value counts KiB, rounded up for each file.
const INSTALLED_SIZE: &[u8] = b"Installed-Size:";

pub struct Debian {
    pub bytes: Mapped,
    control: Tar,
    pub data: Tar,
    pub is_signed: bool,
}

fn is(member: &RawMember, name: &str) -> bool {
    member.name().starts_with(name.as_bytes())
}

/// The file that a line of md5sums is about. The sum comes first, then a space, and another or a star.
fn summed_name(line: &[u8]) -> Option<PathBuf> {
    let name = line.strip_suffix(b"\n").unwrap_or(line).get(SUM_LEN..)?.strip_prefix(b" ")?.get(1..)?;
    Some(member_name(name.strip_suffix(b"\r").unwrap_or(name)))
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

fn installed_size(tar: &Tar) -> u64 {
    tar.entries.iter().filter(|entry| entry.role == Role::File).map(|entry| entry.len().div_ceil(1024)).sum()
}

impl Debian {
    pub fn open(bytes: Mapped, work: &Work) -> Result<Self> {
        let members = ar::raw_members(&bytes)?;
        let open = |name: &str| {
            let found = Vec::from_iter(members.iter().filter(|member| is(member, name)));
            let [member] = found[..] else { fail!(Damaged, "it has {} members named {name}", found.len()) };
            if member.name().strip_suffix(b"/").unwrap_or(member.name()).ends_with(b".lzma") {
                fail!(Unsupported, "{name} is compressed with lzma; build it with xz");
            }
            Tar::open(bytes.part(member.content.clone()), work).at(member.name().escape_ascii())
        };
        let (control, data) = (open(CONTROL_MEMBER)?, open(DATA_MEMBER)?);
        let is_signed = members.iter().any(|member| member.name().starts_with(SIGNATURE_MEMBER));
        Ok(Self { bytes, control, data, is_signed })
    }

    /// Checks each file that md5sums lists.
    pub fn check(&self, work: &Work) -> Result<()> {
        let Some((_, sums)) = self.control.manifest(SUMS, work)? else { return Ok(()) };
        let listings = self.data.listings::<Md5>(work)?;
        let mut faults = Faults::default();
        for (line, name) in lines(&sums).filter_map(|line| Some((line, summed_name(line)?))) {
            let cause = match listings.get(name.as_path()) {
                Some(listing) if line[..SUM_LEN].eq_ignore_ascii_case(listing.hash.as_bytes()) => continue,
                Some(_) => "does not have the sum in md5sums",
                // Some tools list symbolic links too.
                None if self.data.find(&name).is_some() => continue,
                None => "is in md5sums, but not in the package",
            };
            faults.add(Error::new(ErrorKind::Damaged, format_args!("{} {cause}", name.display())));
        }
        faults.into_result()
    }

    /// Writes the package with the files in `data`, and without its signatures. The result is read back.
    pub fn rewrite(&self, data: &Tar, output: Output, level: Level, work: &Work) -> Result<Finished> {
        let control = self.new_control(data, level, work)?;
        output.write_at(0, ar::MAGIC)?;
        let mut offset = ar::MAGIC.len() as u64;
        for member in
            ar::raw_members(&self.bytes)?.iter().filter(|member| !member.name().starts_with(SIGNATURE_MEMBER))
        {
            let content = if is(member, CONTROL_MEMBER) {
                control.bytes.clone()
            } else if is(member, DATA_MEMBER) {
                data.bytes.clone()
            } else {
                self.bytes.part(member.content.clone())
            };
            for part in [&member.header_for(content.len())?[..], &content, &b"\n"[..content.len() % 2]] {
                output.copy_at(offset, part, work, |chunk| content.release(chunk))?;
                offset += part.len() as u64;
            }
        }
        let output = output.finish();
        Self::open(output.map()?, work).and_then(|new| new.check(work)).at(super::FAILED_CHECK)?;
        Ok(output)
    }

    fn new_control(&self, data: &Tar, level: Level, work: &Work) -> Result<Tar> {
        let mut changed = Vec::new();
        if let Some((index, sums)) = self.control.manifest(SUMS, work)? {
            let listings = data.listings::<Md5>(work)?;
            let mend = |line: &[u8]| match summed_name(line).and_then(|name| listings.get(name.as_path())) {
                Some(listing) => [listing.hash.as_bytes(), &line[SUM_LEN..]].concat(),
                None => line.to_vec(),
            };
            let stays = |line: &&[u8]| {
                summed_name(line)
                    .is_none_or(|name| !self.data.has_lost(name.as_os_str().as_encoded_bytes(), data))
            };
            changed.push((index, Vec::from_iter(lines(&sums).filter(stays).flat_map(mend))));
        }
        if let Some((index, fields)) = self.control.manifest(FIELDS, work)? {
            changed.push((index, lines(&fields).flat_map(|line| self.new_field(line, data)).collect()));
        }
        if let Some((index, list)) = self.control.manifest(CONFIGURATION, work)? {
            let kept = lines(&list).filter(|line| !self.data.has_lost(line.trim_ascii_end(), data));
            changed.push((index, kept.flatten().copied().collect()));
        }
        changed.sort();
        let mut writer = TarWriter::new(&self.control, Output::scratch()?, level, work)?;
        for (index, content) in changed {
            writer.replace(index, &content, |_| {})?;
        }
        Ok(writer.finish()?.1)
    }

    /// The installed size moves by the files' difference, as tools differ in what else they count.
    fn new_field(&self, line: &[u8], data: &Tar) -> Vec<u8> {
        let (name, value) = line.split_at(INSTALLED_SIZE.len().min(line.len()));
        let old = str::from_utf8(value).ok().and_then(|value| value.trim().parse::<u64>().ok());
        let Some(old) = old.filter(|_| name.eq_ignore_ascii_case(INSTALLED_SIZE)) else { return line.into() };
        let new = old.saturating_add(installed_size(data)).saturating_sub(installed_size(&self.data));
        [name, format!(" {new}").as_bytes(), &value[value.trim_ascii_end().len()..]].concat()
    }
}
