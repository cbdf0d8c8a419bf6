//! The main header's list of files. It is stored as one array for each property, and rpm believes it over the payload.

use super::header::Header;
use super::integrity;
use super::tags::{self, Tag};
use crate::base::error::{Context, Result, fail};
use crate::base::sys::os;
use crate::package::hash::Algorithm;
use crate::package::limits;
use crate::package::limits::{MAX_NAME_LEN, MAX_NAMES_LEN};
use crate::package::listing::member_name;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// The bits of a mode that give the file's type, and two of their values.
const TYPE_MASK: u64 = 0o170_000;
const REGULAR: u64 = 0o100_000;
const SYMBOLIC_LINK: u64 = 0o120_000;
const GHOST_FLAG: u64 = 1 << 6;

/// The lengths of the other arrays matter only to a deletion. rpmbuild has written some too long, and rpm takes that.
const ARRAYS_READ: [Tag; 9] = [
    tags::DIR_INDEXES,
    tags::FILE_MODES,
    tags::FILE_SIZES,
    tags::LONG_FILE_SIZES,
    tags::FILE_DEVICES,
    tags::FILE_INODES,
    tags::FILE_DIGESTS,
    tags::FILE_LINK_TOS,
    tags::FILE_FLAGS,
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    Regular,
    SymbolicLink(PathBuf),
    /// The package owns it, but does not install it.
    Ghost,
    /// A directory, a device or a pipe.
    Other,
}

#[derive(Debug, PartialEq, Eq)]
pub struct File {
    pub name: PathBuf,
    pub kind: Kind,
    pub size: u64,
    /// In hexadecimal. It is empty if the package has none.
    pub digest: Vec<u8>,
    /// The indices of the first and the last of its hard links. Without any, both are its own.
    pub first_link: usize,
    pub last_link: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Files {
    pub list: Vec<File>,
    pub algorithm: Algorithm,
}

/// A file's new content, as the header lists it.
#[derive(Debug, Clone)]
pub struct NewContent {
    pub size: u64,
    pub digest: String,
}

/// What becomes of the files, by their indices. Hard links share the new content of the first.
#[derive(Debug, Default)]
pub struct Edits {
    pub replaced: BTreeMap<usize, NewContent>,
    pub removed: BTreeSet<usize>,
}

fn sizes_tag(header: &Header) -> Tag {
    if header.has(tags::LONG_FILE_SIZES) { tags::LONG_FILE_SIZES } else { tags::FILE_SIZES }
}

fn check_names(len: usize, total_len: usize) -> Result<()> {
    if len > MAX_NAME_LEN || total_len > MAX_NAMES_LEN {
        fail!(
            Limit,
            "its names are over the limit of {MAX_NAME_LEN} bytes each, or {} MiB together",
            MAX_NAMES_LEN >> 20
        );
    }
    Ok(())
}

fn read_names(header: &Header) -> Result<Vec<PathBuf>> {
    let directories = header.strings(tags::DIR_NAMES)?;
    let mut names = Vec::new();
    let mut total_len = 0;
    for (base, index) in header.strings(tags::BASE_NAMES)?.into_iter().zip(header.numbers(tags::DIR_INDEXES)?)
    {
        let Some(directory) = usize::try_from(index).ok().and_then(|index| directories.get(index)) else {
            fail!(Damaged, "a file is in directory {index} of {}", directories.len());
        };
        let len = directory.len() + base.len();
        total_len += len;
        check_names(len, total_len)?;
        names.push(member_name(&[directory, base].concat()));
    }
    Ok(names)
}

impl Files {
    pub fn read(header: &Header) -> Result<Self> {
        let count = header.strings(tags::BASE_NAMES)?.len();
        for tag in ARRAYS_READ {
            header.check_count(tag, count)?;
        }
        let needed = [tags::DIR_INDEXES, tags::FILE_MODES, sizes_tag(header)];
        if let Some(tag) = needed.into_iter().find(|&tag| count > 0 && !header.has(tag)) {
            fail!(Damaged, "it has files, but lacks tag {tag}");
        }
        let (modes, sizes) = (header.numbers(tags::FILE_MODES)?, header.numbers(sizes_tag(header))?);
        let (devices, inodes) = (header.numbers(tags::FILE_DEVICES)?, header.numbers(tags::FILE_INODES)?);
        let (digests, targets) = (header.strings(tags::FILE_DIGESTS)?, header.strings(tags::FILE_LINK_TOS)?);
        let flags = header.numbers(tags::FILE_FLAGS)?;

        let mut list = Vec::<File>::new();
        let mut first_links = BTreeMap::new();
        for (index, name) in read_names(header)?.into_iter().enumerate() {
            let kind = match modes[index] & TYPE_MASK {
                _ if flags.get(index).is_some_and(|flags| flags & GHOST_FLAG != 0) => Kind::Ghost,
                REGULAR => Kind::Regular,
                SYMBOLIC_LINK => {
                    Kind::SymbolicLink(os::name_from(targets.get(index).unwrap_or(&&[][..])).into())
                }
                _ => Kind::Other,
            };
            let mut first_link = index;
            // Inode 0 is no inode.
            if let (Kind::Regular, Some(device), Some(inode @ 1..)) =
                (&kind, devices.get(index), inodes.get(index))
            {
                first_link = *first_links.entry((device, inode)).or_insert(index);
            }
            let digest = digests.get(index).map(|digest| digest.to_ascii_lowercase()).unwrap_or_default();
            list.push(File { name, kind, size: sizes[index], digest, first_link, last_link: index });
            list[first_link].last_link = index;
        }
        let mut targets_len = 0;
        for index in 0..count {
            let (file, first) = (&list[index], &list[list[index].first_link]);
            // In the listing, each hard link has a copy of the first one's name.
            targets_len += first.name.as_os_str().len();
            check_names(0, targets_len)?;
            if (file.size, &file.digest) != (first.size, &first.digest) {
                let (name, other) = (file.name.display(), first.name.display());
                fail!(Damaged, "{name} is a hard link to {other}, but has another size or digest");
            }
            list[index].last_link = first.last_link;
        }
        let algorithm = integrity::algorithm(header, tags::FILE_DIGEST_ALGO)?.unwrap_or(Algorithm::Md5);
        let files = Self { list, algorithm };
        limits::check_totals(count, (0..count).map(|index| u128::from(files.len_in_payload(index))).sum())?;
        Ok(files)
    }

    /// How many bytes follow a file's header in the payload. Of hard links, only the last has the content.
    pub fn len_in_payload(&self, index: usize) -> u64 {
        let file = &self.list[index];
        match file.kind {
            Kind::Regular | Kind::SymbolicLink(_) if file.last_link == index => file.size,
            _ => 0,
        }
    }

    /// The installed size, in which hard links count once.
    fn total_size(&self) -> u64 {
        let firsts = self.list.iter().enumerate().filter(|(index, file)| file.first_link == *index);
        firsts.fold(0, |total, (_, file)| total.saturating_add(file.size))
    }

    /// Makes the `edits` in the `header` that these files were read from, and returns its new files.
    pub fn edit(&self, header: &mut Header, edits: &Edits) -> Result<Self> {
        let (mut sizes, mut digests) = (Vec::new(), Vec::new());
        for file in &self.list {
            let new = edits.replaced.get(&file.first_link);
            sizes.push(new.map_or(file.size, |new| new.size));
            let new = new.filter(|_| !file.digest.is_empty());
            digests.push(new.map_or(&file.digest[..], |new| new.digest.as_bytes()));
        }
        header.set_numbers(tags::FILE_SIZES, &sizes)?;
        header.set_numbers(tags::LONG_FILE_SIZES, &sizes)?;
        header.set_strings(tags::FILE_DIGESTS, &digests);
        if !edits.removed.is_empty() {
            for tag in tags::PER_FILE {
                header.check_count(tag, self.list.len()).at("no file can be deleted")?;
                header.retain(tag, |index| !edits.removed.contains(&index));
            }
            drop_unused_directories(header)?;
        }

        // The size moves by the files' difference, as tools differ in what else they count.
        let new = Self::read(header)?;
        if let Some(old_size) = header.number(tags::LONG_SIZE)?.or(header.number(tags::SIZE)?) {
            let size = old_size.saturating_add(new.total_size()).saturating_sub(self.total_size());
            header.set_size(tags::SIZE, tags::LONG_SIZE, size)?;
        }
        Ok(new)
    }
}

/// rpm refuses a header that has more directories than files.
fn drop_unused_directories(header: &mut Header) -> Result<()> {
    let indices = header.numbers(tags::DIR_INDEXES)?;
    let used = Vec::from_iter(BTreeSet::from_iter(indices.iter().copied()));
    header.retain(tags::DIR_NAMES, |index| used.binary_search(&(index as u64)).is_ok());
    let new_index = |old: &u64| used.partition_point(|index| index < old) as u64;
    header.set_numbers(tags::DIR_INDEXES, &Vec::from_iter(indices.iter().map(new_index)))
}
