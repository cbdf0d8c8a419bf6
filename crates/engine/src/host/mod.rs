//! Finds the containers in the file that carries the device code.

pub mod archives;
pub mod compare;
pub mod detected;
pub mod file_kind;
pub mod links;
pub mod members;
pub mod parts;
pub mod pins;
pub mod skipped;
pub mod small_gain;
pub mod trims;
pub mod triple;

use crate::base::error::{Context, Result, fail};
use crate::base::output::Output;
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::device::area::{Area, Descriptors};
use crate::device::container::Container;
use crate::device::place::{Family, Place};
use crate::device::{cuda, hip};
use crate::host::file_kind::{FileKind, Unread};
use crate::host::pins::Pin;
use crate::host::skipped::Skipped;
use kernpress_binary::elf::Elf;
use kernpress_binary::pe::{self, Coff};
use kernpress_binary::{Appended, Binary, Plan, ar};
use kernpress_format::target::Target;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

/// The most images in one file. The largest real libraries have some ten thousand.
const MAX_IMAGES: usize = 1 << 20;

/// What a Windows image keeps of the name of a section with SYCL's images, or with unlinked code.
const BUNDLED_SECTION: &str = "__CLANG_";

/// A section, or a bare file, with containers of one family.
#[derive(Debug)]
pub struct Region {
    pub family: Family,
    /// The index of its section. A bare file has none.
    pub section: Option<usize>,
    /// Its bytes in the file.
    pub range: Range<usize>,
    /// Indices into the host's containers.
    pub containers: Range<usize>,
    pub descriptors: Descriptors,
    /// What `pins::find` has found. That reads all of the host's code, so it is done once.
    pins: OnceLock<Result<Vec<Option<Pin>>>>,
}

/// A shared library, an executable, an object, a static library or a bare container.
#[derive(Debug)]
pub struct Host<'a> {
    pub data: &'a [u8],
    map: Option<&'a Mapped>,
    /// Its name, if it is a member of a static library.
    member: Arc<str>,
    /// A static library and a bare container have none.
    pub binary: Option<Box<dyn Binary + 'a>>,
    /// A static library has none: its members each have their own.
    pub regions: Vec<Region>,
    pub containers: Vec<Container<'a>>,
    /// The `.comment` section of an ELF file.
    pub comment: &'a [u8],
    /// The parts that may hold device code, and are not read.
    pub skipped: Vec<Skipped>,
    /// How many unknown bytes follow the end of the file, or the ends of its members.
    pub appended_len: u64,
    image_count: usize,
    is_bare: bool,
    /// What `trims::possible` has found.
    trims: OnceLock<Vec<Vec<cuda::trim::Trim>>>,
}

impl<'a> Host<'a> {
    pub fn from_map(map: &'a Mapped) -> Result<Self> {
        Self::parse(map, Some(map), "")
    }

    pub fn from_bytes(data: &'a [u8]) -> Result<Self> {
        Self::parse(data, None, "")
    }

    /// A member of this static library, if it is an object that may hold device code.
    pub fn member(&self, name: &[u8], content: &'a [u8]) -> Result<Option<Self>> {
        let name = name.escape_ascii().to_string();
        if member_kind(&name, content) != FileKind::Host {
            return Ok(None);
        }
        Self::parse(content, self.map, &name).map(Some)
    }

    fn parse(data: &'a [u8], map: Option<&'a Mapped>, member: &str) -> Result<Self> {
        let mut host = Self {
            data,
            map,
            member: member.into(),
            binary: None,
            regions: Vec::new(),
            containers: Vec::new(),
            comment: &[],
            skipped: Vec::new(),
            appended_len: 0,
            image_count: 0,
            is_bare: false,
            trims: OnceLock::new(),
        };
        if FileKind::of(data, Path::new("")) != FileKind::Host {
            let expected =
                "an ELF or Windows file, a static library, a package, or a bare bundle, fat binary or kernel";
            fail!(Unsupported, "{}", file_kind::refusal(data, expected));
        }
        if let Some(family) = Family::of_bare_file(data) {
            host.is_bare = true;
            host.add_region(family, None, None, 0..data.len(), "")?;
            if let (Family::Kernel, true, Ok(elf)) = (family, member.is_empty(), Elf::parse(data)) {
                host.comment = elf.content_of(".comment");
            }
        } else if data.starts_with(Elf::MAGIC) {
            let elf = if member.is_empty() { Elf::parse(data)? } else { Elf::parse(data).at(member)? };
            host.add_sections(&elf)?;
            host.comment = elf.content_of(".comment");
            if hip::is_split_by_kpack(&elf) {
                host.skipped.push(Skipped::new("", Unread::SplitByKpack));
            }
            if hip::has_unlinked_entries(&elf) {
                host.skipped.push(Skipped::new("", Unread::RelocatableCode));
            }
            host.binary = Some(Box::new(elf));
        } else if pe::begins_file(data) {
            let coff = if member.is_empty() { Coff::parse(data)? } else { Coff::parse(data).at(member)? };
            host.add_windows_sections(&coff)?;
            host.binary = Some(Box::new(coff));
        } else {
            host.add_members()?;
        }
        if let Some(appended) = host.appended() {
            if !host.containers.is_empty() {
                host.appended_len = appended.bytes(data).len() as u64;
            }
            if archives::holds_archive(appended.bytes(data)) {
                host.skipped.push(Skipped::new("", Unread::AppendedArchive));
            }
        }
        Ok(host)
    }

    fn add_members(&mut self) -> Result<()> {
        for ar::Member { name, content } in ar::members(self.data)? {
            let shown = name.escape_ascii().to_string();
            if let FileKind::Unread(what) = member_kind(&shown, content) {
                self.skipped.push(Skipped::new(shown, what));
            } else if let Some(member) = self.member(name, content)? {
                self.skipped.extend(member.skipped.iter().map(|skipped| skipped.under(Path::new(&shown))));
                self.appended_len += member.appended_len;
                for container in member.containers {
                    self.add(container)?;
                }
            }
        }
        Ok(())
    }

    fn add_sections(&mut self, elf: &Elf) -> Result<()> {
        for (index, family) in Family::of_sections(elf) {
            let section = &elf.sections[index];
            // An empty section need not lie within the file.
            let [start, end] = [section.file_range().start, section.file_range().end]
                .map(|at| self.data.len().min(at as usize));
            self.add_region(family, Some(index), Some(elf), start..end, &elf.name(section))?;
        }
        Ok(())
    }

    fn add_windows_sections(&mut self, coff: &Coff) -> Result<()> {
        let mut claimed = Vec::new();
        for (index, section) in coff.sections.iter().enumerate() {
            let name = coff.name(section);
            if name.starts_with(BUNDLED_SECTION) && self.skipped.is_empty() {
                self.skipped.push(Skipped::new("", Unread::WindowsBundles));
            }
            if let Some(family) = Family::of_windows_section(section, &name) {
                claimed.push((family, index, name));
            }
        }
        // A section that grows becomes the last. Its containers keep their numbers all the same.
        claimed.sort();
        for (family, index, name) in claimed {
            self.add_region(family, Some(index), None, coff.file_range(&coff.sections[index]), &name)?;
        }
        Ok(())
    }

    fn add_region(
        &mut self,
        family: Family,
        section: Option<usize>,
        elf: Option<&Elf>,
        range: Range<usize>,
        name: &str,
    ) -> Result<()> {
        let area = Area {
            data: &self.data[..range.end],
            start: Place::first(family, self.member.clone(), name, range.start),
            section: elf.zip(section).map(|(elf, index)| (elf, &elf.sections[index])),
        };
        let first = self.containers.len();
        let descriptors = family.find(&area, |container| self.add(container))?;
        self.release(&self.data[range.clone()]);
        let containers = first..self.containers.len();
        if !containers.is_empty() {
            self.regions.push(Region {
                family,
                section,
                range,
                containers,
                descriptors,
                pins: OnceLock::new(),
            });
        }
        Ok(())
    }

    fn add(&mut self, container: Container<'a>) -> Result<()> {
        self.image_count += container.images().len().max(1);
        if self.image_count > MAX_IMAGES {
            fail!(Limit, "{}: the file has more than {MAX_IMAGES} entries", container.place());
        }
        self.release(container.stored());
        self.containers.push(container);
        Ok(())
    }

    /// Whether it is a library or a program.
    pub fn is_linked(&self) -> bool {
        self.binary.as_ref().is_some_and(|binary| binary.is_linked())
    }

    /// Whether code in its data sections can be overwritten. A Windows file has a checksum, which would have to follow.
    pub fn can_clear_data(&self) -> bool {
        // The host's code is searched once for each section. Real files have one or two.
        const MAX_SECTIONS: usize = 16;
        let mut sections = self.regions.iter().filter(|region| region.family == Family::AmongData);
        self.is_linked() && self.data.starts_with(Elf::MAGIC) && sections.nth(MAX_SECTIONS).is_none()
    }

    /// How to write it without the host's symbols and debug sections, if it is a linked ELF file that has any.
    pub fn plan_strip(&self) -> Result<Option<Plan>> {
        Ok(self.binary.as_ref().map(|binary| binary.plan_strip()).transpose()?.flatten())
    }

    /// What that would save. It is nothing if the file cannot be stripped.
    pub fn strip_saving(&self) -> u64 {
        self.plan_strip().ok().flatten().map_or(0, |plan| self.data.len() as u64 - plan.len)
    }

    /// Whether it has an Authenticode signature, which any change would break.
    pub fn is_signed(&self) -> bool {
        self.binary.as_ref().is_some_and(|binary| binary.is_signed())
    }

    /// The step by which the file can shrink.
    pub fn page_size(&self) -> u64 {
        self.binary.as_ref().map_or(1, |binary| binary.page_size())
    }

    /// The unknown bytes at its end, which its own code may read at a fixed offset.
    pub fn appended(&self) -> Option<Appended> {
        self.binary.as_ref()?.appended()
    }

    /// Whether the file is nothing but containers.
    pub fn is_bare(&self) -> bool {
        self.is_bare
    }

    pub fn is_static_library(&self) -> bool {
        ar::is_archive(self.data) && !self.is_bare
    }

    /// The container of a file that is one kernel, bare or wrapped, and the position of the kernel in that.
    pub fn loose_kernel(&self) -> Option<(&Container<'a>, usize)> {
        let [container] = &self.containers[..] else { return None };
        Some((container, container.loose_kernel().filter(|_| self.is_bare())?))
    }

    pub fn of_family(&self, family: Family) -> impl Iterator<Item = &Container<'a>> {
        self.containers.iter().filter(move |container| container.place().family == family)
    }

    /// The containers of the families that a shrink can store anew.
    pub fn shrinkable(&self) -> impl Iterator<Item = &Container<'a>> {
        self.containers.iter().filter(|container| container.place().is_free())
    }

    pub fn bundles(&self) -> impl Iterator<Item = &hip::Bundle<'_>> {
        self.containers.iter().filter_map(|container| {
            if let Container::Bundle(bundle) = container { Some(bundle) } else { None }
        })
    }

    pub fn fatbins(&self) -> impl Iterator<Item = &cuda::Fatbin<'_>> {
        self.containers.iter().filter_map(|container| {
            if let Container::Fatbin(fatbin) = container { Some(fatbin) } else { None }
        })
    }

    /// The size of the fatbins and kernels that lie among its data.
    pub fn embedded_bytes(&self) -> u64 {
        let embedded = self.containers.iter().filter(|container| container.place().is_embedded());
        embedded.map(|container| container.stored().len() as u64).sum()
    }

    pub fn containers_of(&self, region: &Region) -> &[Container<'a>] {
        &self.containers[region.containers.clone()]
    }

    /// Where each container of a region lies, counted from the region's start.
    pub fn extents(&self, region: &Region) -> impl Iterator<Item = Range<u64>> {
        self.containers_of(region).iter().map(|container| {
            let start = (container.place().offset - region.range.start) as u64;
            start..start + container.stored().len() as u64
        })
    }

    /// The containers but for the kernels among its data. Those are few, and say little of what the file is for.
    pub fn own_containers(&self) -> Vec<&Container<'a>> {
        self.containers.iter().filter(|container| !container.place().is_embedded_kernel()).collect()
    }

    /// The targets of those, against which a choice of GPUs is checked.
    pub fn own_targets(&self) -> impl Iterator<Item = Target> {
        self.own_containers().into_iter().flat_map(|container| container.targets())
    }

    /// The containers that pruning or deleting can reach.
    pub fn removable(&self) -> impl Iterator<Item = &Container<'a>> {
        let is_loose = self.is_bare();
        self.containers.iter().filter(move |container| is_loose || container.place().is_free())
    }

    pub fn removable_targets(&self) -> impl Iterator<Item = Target> {
        self.removable().flat_map(|container| container.targets())
    }

    /// The containers in its data sections that are of a kind which `--trim` can clear.
    pub fn clearable(&self) -> impl Iterator<Item = &Container<'a>> {
        let can_clear = self.can_clear_data();
        self.containers.iter().filter(move |container| can_clear && container.can_be_cleared())
    }

    pub fn targets(&self) -> BTreeSet<Target> {
        self.containers.iter().flat_map(|container| container.targets()).collect()
    }

    /// Says that part of the file is not needed for now.
    pub fn release(&self, part: &[u8]) {
        if let Some(map) = self.map {
            map.release(part);
        }
    }

    /// Copies part of the file to `offset` in `output`, with little of it in memory at a time.
    pub fn copy(&self, range: Range<usize>, output: &Output, offset: u64, work: &Work) -> Result<()> {
        output.copy_at(offset, &self.data[range], work, |chunk| self.release(chunk))
    }

    /// The plain size of each container, which is about the memory that handling it takes.
    pub fn weights(&self) -> Vec<usize> {
        self.containers.iter().map(|container| container.plain_len()).collect()
    }
}

fn member_kind(name: &str, content: &[u8]) -> FileKind {
    match FileKind::of(content, Path::new(name)) {
        _ if ar::is_archive(content) => FileKind::Unread(Unread::NestedLibrary),
        // The members of a Windows library may have any name.
        FileKind::Text | FileKind::Other => FileKind::of(content, Path::new("member.obj")),
        FileKind::Host if Family::of_bare_file(content) == Some(Family::CompressedFile) => {
            FileKind::Unread(Unread::Compressed)
        }
        FileKind::Package => FileKind::Unread(Unread::PackageInLibrary),
        kind => kind,
    }
}
