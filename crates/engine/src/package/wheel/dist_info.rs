//! Opens a wheel, and gives it the metadata of a part: a `variant.json`, or a local version.

use super::name::{WheelName, is_plain, local_version};
use super::variants::{self, Variants};
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Finished, Output};
use crate::base::sys::map::Mapped;
use crate::base::text::decode_text;
use crate::base::work::Work;
use crate::codec::Level;
use crate::device::file_name;
use crate::package::hash::Hasher;
use crate::package::limits::MAX_MANIFEST;
use crate::package::lists::known::Known;
use crate::package::open::{Node, Package};
use crate::package::zip::archive::Zip;
use crate::package::zip::edits::{Added, ZipEdits};
use crate::package::zip::members::MemberType;
use crate::package::zip::package::ZipPackage;
use crate::package::zip::packed::Packed;
use crate::package::zip::rewrite::rewrite;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// The directories whose names have the version.
const VERSIONED: [&str; 2] = [".dist-info", ".data"];

pub struct Wheel {
    zip: Zip,
    /// The name of its `.dist-info` directory, without that ending.
    stem: String,
}

impl Wheel {
    pub fn new(bytes: Mapped) -> Result<Self> {
        let zip = Zip::new(bytes)?;
        let records = zip.members.iter().filter_map(|member| member.name.strip_suffix(".dist-info/RECORD"));
        let [stem] = Vec::from_iter(records.filter(|stem| !stem.contains('/')))[..] else {
            fail!(Damaged, "a wheel has exactly one .dist-info directory with a RECORD, and this has not")
        };
        if !is_plain(stem) || !stem.contains('-') {
            fail!(Damaged, "the name of {stem}.dist-info is not a project's name and a version");
        }
        Ok(Self { stem: stem.into(), zip })
    }

    pub fn is_signed(&self) -> bool {
        !self.zip.signatures().is_empty()
    }

    pub fn is_variant(&self) -> bool {
        self.find(variants::FILE_NAME).is_ok()
    }

    /// The wheel as a package that is cheap to walk many times. Each member has been checked.
    pub fn inflate(&self, work: &Work) -> Result<Node> {
        Ok(node(ZipPackage::inflated(Zip::new(self.zip.bytes.clone())?, work)?))
    }

    /// A part whose members have the paths that they have in the `whole` wheel.
    pub fn with_names_of(mut self, whole: &Self) -> Self {
        for member in &mut self.zip.members {
            for ending in VERSIONED {
                if let Ok(rest) = member.path.strip_prefix(format!("{}{ending}", self.stem)) {
                    member.path = Path::new(&format!("{}{ending}", whole.stem)).join(rest);
                }
            }
        }
        self
    }

    pub fn into_package(self, work: &Work) -> Result<Node> {
        Ok(node(ZipPackage::new(self.zip, work)?))
    }

    /// The first file that no split changes, and that the `whole` wheel lacks or has with other content.
    pub fn other_file_that_differs(&self, whole: &Self, has_local_version: bool) -> Result<Option<PathBuf>> {
        let metadata = PathBuf::from(whole.path_of("METADATA"));
        let other_files = |zip: &Zip| {
            let (signatures, mut files) = (zip.signatures(), BTreeSet::new());
            for (index, member) in zip.members.iter().enumerate() {
                let path = &member.path;
                let may_change = member.member_type != MemberType::File
                    || member.is_replaced
                    || signatures.contains(&index)
                    || Known::by_name(path).is_some()
                    || file_name::is_table(path)
                    || (has_local_version && *path == metadata);
                if !may_change && !zip.kind(index).at(&member.name)?.may_hold_code() {
                    files.insert((path.clone(), member.len, member.crc));
                }
            }
            Result::Ok(files)
        };
        Ok((&other_files(&self.zip)? ^ &other_files(&whole.zip)?).pop_first().map(|(path, ..)| path))
    }

    /// The index of a file in the `.dist-info` directory.
    fn find(&self, name: &str) -> Result<usize> {
        let name = self.path_of(name);
        match self.zip.members.iter().rposition(|member| member.name == name) {
            Some(index) => Ok(index),
            None => fail!(Damaged, "it has no {name}"),
        }
    }

    fn path_of(&self, name: &str) -> String {
        format!("{}.dist-info/{name}", self.stem)
    }

    fn read(&self, name: &str, work: &Work) -> Result<Vec<u8>> {
        let index = self.find(name)?;
        if self.zip.members[index].len > MAX_MANIFEST {
            fail!(Limit, "{} has more than {} MiB", self.path_of(name), MAX_MANIFEST >> 20);
        }
        Ok(decode_text(&self.zip.open(index, work).at(self.path_of(name))?))
    }

    pub fn variants(&self, work: &Work) -> Result<Variants> {
        Variants::parse(&self.read(variants::FILE_NAME, work)?).at(self.path_of(variants::FILE_NAME))
    }

    /// Fails unless it has the version that the part with this `label` of the `whole` wheel must have.
    pub fn check_local_version(&self, whole: &Self, label: &str, work: &Work) -> Result<()> {
        if self.stem != local_version(&whole.stem, label) {
            fail!(Mismatch, "{}.dist-info does not have the version in the file's name", self.stem);
        }
        if self.read("METADATA", work)? != whole.local_metadata(label, work)? {
            fail!(Mismatch, "its METADATA is not the original's with the version in the file's name");
        }
        Ok(())
    }

    /// Fails if a label that is added to each of its versions would leave them different.
    pub fn check_versions_agree(&self, name: &WheelName, work: &Work) -> Result<()> {
        let metadata = self.read("METADATA", work)?;
        let is_local = metadata[version_in(&metadata)?].contains(&b'+');
        if name.version.contains('+') != is_local || self.stem.contains('+') != is_local {
            fail!(
                Damaged,
                "its name, its .dist-info directory and its METADATA differ in their local versions"
            );
        }
        Ok(())
    }

    fn local_metadata(&self, label: &str, work: &Work) -> Result<Vec<u8>> {
        let mut metadata = self.read("METADATA", work)?;
        let place = version_in(&metadata)?;
        let version = local_version(&String::from_utf8_lossy(&metadata[place.clone()]), label);
        metadata.splice(place, version.into_bytes());
        Ok(metadata)
    }

    /// Writes it with this `variant.json`.
    pub fn write_variant(&self, variants: &Variants, output: Output, work: &Work) -> Result<Finished> {
        let (record, text) = (self.find("RECORD")?, variants.to_text());
        let name = self.path_of(variants::FILE_NAME);
        let rows = self.record_with(&self.stem, variants::FILE_NAME, &text, work)?;
        let added = Added { name: name.into(), like: record, content: self.pack(record, text, work)? };
        let changed = [(record, self.pack(record, rows, work)?)].into();
        rewrite(&self.zip, ZipEdits { changed, removed: BTreeSet::new(), added: vec![added] }, output, work)
    }

    /// Writes it with the `label` as its local version.
    pub fn write_local_version(&self, label: &str, output: Output, work: &Work) -> Result<Finished> {
        let stem = local_version(&self.stem, label);
        let metadata = self.local_metadata(label, work)?;
        let rows = self.record_with(&stem, "METADATA", &metadata, work)?;
        let mut texts = vec![(self.find("METADATA")?, metadata), (self.find("RECORD")?, rows)];
        let mut edits = ZipEdits { removed: self.zip.signatures(), ..ZipEdits::default() };
        for (index, member) in self.zip.members.iter().enumerate() {
            let Some(name) = self.renamed(self.zip.stored_name(index)?, &stem) else { continue };
            if !edits.removed.insert(index) || member.is_replaced {
                continue;
            }
            let content = match texts.iter().position(|&(own, _)| own == index) {
                Some(at) => self.pack(index, texts.remove(at).1, work)?,
                None => Packed::of_member(&self.zip, index),
            };
            edits.added.push(Added { name, like: index, content });
        }
        rewrite(&self.zip, edits, output, work)
    }

    fn pack(&self, like: usize, text: Vec<u8>, work: &Work) -> Result<Packed> {
        Packed::new(&self.zip, like, text.into(), Level::default(), work)
    }

    /// A name or a row of the RECORD with the new `stem`, if it is in a directory that has the version.
    fn renamed(&self, name: &[u8], stem: &str) -> Option<Vec<u8>> {
        let rest = name.strip_prefix(self.stem.as_bytes())?;
        let is_within =
            |ending: &&str| matches!(rest.strip_prefix(ending.as_bytes()), Some([b'/' | b'\\', ..]));
        VERSIONED.iter().any(is_within).then(|| [stem.as_bytes(), rest].concat())
    }

    /// The RECORD with the new `stem`, and with a new row for the file `name` in the `.dist-info` directory.
    fn record_with(&self, stem: &str, name: &str, content: &[u8], work: &Work) -> Result<Vec<u8>> {
        let old = self.read("RECORD", work)?;
        let signatures = self.zip.signatures().into_iter().map(|index| self.zip.members[index].name.clone());
        let gone = Vec::from_iter(signatures.chain([self.path_of(name)]));
        let mut hasher = Hasher::sha256();
        hasher.add(content);
        let hash = BASE64_URL_SAFE_NO_PAD.encode(hasher.into_bytes());
        let line_end = if old.ends_with(b"\r\n") { "\r\n" } else { "\n" };
        // The new row comes first, as the last may lack its line break.
        let mut new =
            format!("{stem}.dist-info/{name},sha256={hash},{}{line_end}", content.len()).into_bytes();
        for line in old.split_inclusive(|&byte| byte == b'\n') {
            let (quote, row) = line.split_at(usize::from(line.starts_with(b"\"")));
            let path = row.split(|byte| b"\",".contains(byte)).next().unwrap_or_default();
            if !gone.contains(&String::from_utf8_lossy(path).replace('\\', "/")) {
                new.extend(quote);
                new.extend(self.renamed(row, stem).as_deref().unwrap_or(row));
            }
        }
        Ok(new)
    }
}

fn node(package: ZipPackage) -> Node {
    Node::Package(Box::new(Package::new(Box::new(package))))
}

/// Where the version is in a METADATA file. The description, after the first empty line, has no fields.
fn version_in(metadata: &[u8]) -> Result<Range<usize>> {
    const FIELD: &[u8] = b"version:";
    let mut start = 0;
    for line in metadata
        .split_inclusive(|&byte| byte == b'\n')
        .take_while(|line| !matches!(line, [b'\r' | b'\n', ..]))
    {
        if line.get(..FIELD.len()).is_some_and(|name| name.eq_ignore_ascii_case(FIELD)) {
            let end = start + line.trim_ascii_end().len();
            return Ok(end - line[FIELD.len()..].trim_ascii().len()..end);
        }
        start += line.len();
    }
    fail!(Damaged, "its METADATA has no Version")
}
