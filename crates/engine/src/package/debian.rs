//! Debian's packages: an `ar` file with one tar file that describes the package, and one with its files.
//!
//! See <https://manpages.debian.org/deb.5>, <https://manpages.debian.org/deb-md5sums.5> and
//! <https://manpages.debian.org/deb-control.5>.

use super::format::{Destination, Format};
use super::hash::Hasher;
use super::listing::Listing;
use super::lists::dpkg;
use super::lists::rows::{self, List, Row};
use super::tar::file::Tar;
use super::tar::package::{Changes, Manifest, TarPackage, check_rows};
use super::tar::reader::Options;
use super::tar::writer::{Edits, NewTar, TarWriter};
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Finished, Output};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::host::compare::FAILED_CHECK;
use kernpress_binary::ar::{self, RawMember};
use std::path::PathBuf;
use std::sync::Arc;

const CONTROL_MEMBER: &str = "control.tar";
/// Where its files lie while the package is built.
const CONTROL_DIRECTORY: &str = "DEBIAN";
const DATA_MEMBER: &str = "data.tar";
/// How the members begin that debsigs and dpkg-sig add.
const SIGNATURE_MEMBER: &str = "_gpg";
const SUMS: &str = "md5sums";
/// The list of configuration files.
const CONFIGURATION: &str = "conffiles";
const FIELDS: &str = "control";
/// Its value counts KiB, rounded up for each file.
const INSTALLED_SIZE: &[u8] = b"Installed-Size:";

struct Debian {
    bytes: Mapped,
    control: Tar,
    /// It is empty if md5sums is missing.
    sums: List,
    data: Mapped,
    is_signed: bool,
}

pub fn open(bytes: Mapped, work: &Work) -> Result<Box<dyn Format>> {
    let package = Debian::read(bytes, work)?;
    Ok(TarPackage::with(Arc::new(Tar::new(package.data.clone())), package))
}

fn is(member: &RawMember, name: &str) -> bool {
    member.name().starts_with(name.as_bytes())
}

/// The installed size moves by the files' difference, as tools differ in what else they count.
fn new_fields(text: &[u8], old_files: &Listing, new_files: &Listing) -> Vec<u8> {
    let installed_size = |listing: &Listing| listing.files().map(|entry| entry.len.div_ceil(1024)).sum();
    let [old_size, new_size]: [u64; 2] = [old_files, new_files].map(installed_size);
    let new_line = |line: &[u8]| {
        let (name, value) = line.split_at(INSTALLED_SIZE.len().min(line.len()));
        let old = str::from_utf8(value).ok().and_then(|value| value.trim().parse::<u64>().ok());
        let Some(old) = old.filter(|_| name.eq_ignore_ascii_case(INSTALLED_SIZE)) else { return line.into() };
        let new = old.saturating_add(new_size).saturating_sub(old_size);
        [name, format!(" {new}").as_bytes(), &value[value.trim_ascii_end().len()..]].concat()
    };
    text.split_inclusive(|&byte| byte == b'\n').flat_map(new_line).collect()
}

impl Debian {
    fn read(bytes: Mapped, work: &Work) -> Result<Self> {
        let members = ar::raw_members(&bytes)?;
        let find = |name: &str| {
            let found = Vec::from_iter(members.iter().filter(|member| is(member, name)));
            let [member] = found[..] else { fail!(Damaged, "it has {} members named {name}", found.len()) };
            if member.name().strip_suffix(b"/").unwrap_or(member.name()).ends_with(b".lzma") {
                fail!(Unsupported, "{name} is compressed with lzma; build it with xz");
            }
            Ok(bytes.part(member.content.clone()))
        };
        let (control, data) = (Tar::new(find(CONTROL_MEMBER)?), find(DATA_MEMBER)?);
        let sums = control.manifest(SUMS, work).at(CONTROL_MEMBER)?;
        let sums =
            sums.map(|(_, sums)| List::parse(&sums, dpkg::parse)).transpose().at(SUMS)?.unwrap_or_default();
        let is_signed = members.iter().any(|member| is(member, SIGNATURE_MEMBER));
        Ok(Self { bytes, control, sums, data, is_signed })
    }

    fn new_control(&self, new: &Listing, changes: &Changes, destination: &Destination) -> Result<Mapped> {
        let Destination { level, work, .. } = *destination;
        let mut edits = Edits::new();
        let mut edit = |name: &str, update: &dyn Fn(&Mapped) -> Result<Mapped>| {
            if let Some((index, text)) = self.control.manifest(name, work)? {
                rows::check_len(text.len() as u64).at(name)?;
                edits.insert(index, vec![update(&text).at(name)?.into()]);
            }
            Result::Ok(())
        };
        edit(SUMS, &|text| changes.update(text, dpkg::parse))?;
        edit(CONFIGURATION, &|text| changes.update(text, rows::names))?;
        edit(FIELDS, &|text| Ok(new_fields(text, changes.old, new).into()))?;
        let new =
            TarWriter::new(&self.control, &Output::scratch, level, work).apply(&edits, Options::default())?;
        Ok(new.map_or_else(|| self.control.bytes.clone(), |new| new.tar.bytes))
    }
}

impl Manifest for Debian {
    fn hashes(&self) -> Options {
        Options { digest: (!self.sums.text.is_empty()).then(Hasher::md5), ..Options::default() }
    }

    /// Checks each file that md5sums lists.
    fn check(&self, listing: &Listing) -> Result<()> {
        // `find -exec md5sum` lists the control files too.
        let is_installed =
            |row: &&Row| row.member_name().is_none_or(|name| !name.starts_with(CONTROL_DIRECTORY));
        check_rows(self.sums.rows().filter(is_installed), listing, SUMS)
    }

    fn other_texts(&self, work: &Work) -> Result<Vec<(PathBuf, Mapped)>> {
        self.control.texts(CONTROL_DIRECTORY, SUMS, work)
    }

    fn outer_file(&self) -> Option<&Mapped> {
        Some(&self.bytes)
    }

    fn is_signed(&self) -> bool {
        self.is_signed
    }

    /// Writes the package without its signatures.
    fn finish(&self, new: NewTar, changes: &Changes, destination: &Destination) -> Result<Finished> {
        let work = destination.work;
        let control = self.new_control(&new.listing, changes, destination)?;
        let output = (destination.start)()?;
        output.write_at(0, ar::MAGIC)?;
        let mut offset = ar::MAGIC.len() as u64;
        for member in ar::raw_members(&self.bytes)?.iter().filter(|member| !is(member, SIGNATURE_MEMBER)) {
            let content = if is(member, CONTROL_MEMBER) {
                control.clone()
            } else if is(member, DATA_MEMBER) {
                new.tar.bytes.clone()
            } else {
                self.bytes.part(member.content.clone())
            };
            for part in [&member.header_for(content.len())?[..], &content, &b"\n"[..content.len() % 2]] {
                output.copy_at(offset, part, work, |chunk| content.release(chunk))?;
                offset += part.len() as u64;
            }
        }
        let output = output.finish();
        let check = || {
            let written = Self::read(output.map()?, work)?;
            if !written.data.has_same_bytes(&new.tar.bytes) {
                fail!(Mismatch, "its {DATA_MEMBER} is not the one that was checked");
            }
            written.check(&new.listing)
        };
        check().at(FAILED_CHECK)?;
        Ok(output)
    }
}
