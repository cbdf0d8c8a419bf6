//! Whether two hosts are the same, but for the edits that storing their containers anew calls for.

use super::Comparison;
use crate::base::error::{Context, Error, ErrorKind, Faults, Result, fail};
use crate::device::place::Family;
use crate::host::links::{self, Links};
use crate::host::{Host, Region, pins};
use kernpress_binary::{Binary, Expected, Move, Rewritten, ar};

/// The bytes of the sections that a shrink rewrites.
fn shrinkable_len(host: &Host) -> usize {
    host.regions.iter().filter(|region| region.family.can_shrink()).map(|region| region.range.len()).sum()
}

/// Whether `new` looks like the file that `old` was made from. A section only ever moves to a later address, and
/// one that stays in an ELF file only ever gets shorter.
fn is_reversed(new: &Host, old: &Host) -> bool {
    let addresses = |host: &Host| -> u128 {
        let sections = host
            .regions
            .iter()
            .filter(|region| region.family.can_shrink())
            .filter_map(|region| region.section);
        sections
            .filter_map(|index| Some(u128::from(host.binary.as_ref()?.section_info(index).addresses.start)))
            .sum()
    };
    (addresses(new), shrinkable_len(old)) < (addresses(old), shrinkable_len(new))
}

impl<'a> Comparison<'a> {
    pub(super) fn compare_hosts(&self) -> Result<()> {
        let Self { new, old, .. } = *self;
        if self.same_bytes(new.data, old.data) {
            return links::check(new);
        }
        self.compare_appended()?;
        match (&new.binary, &old.binary) {
            (Some(new), Some(old)) if new.format() != old.format() => {
                fail!(Mismatch, "only one of the two files is for Windows")
            }
            // The files may be named in either order, but only the edits of a shrink and an expansion are known.
            (Some(new_binary), Some(old_binary)) if self.old_path.is_some() && is_reversed(new, old) => {
                links::check(new)?;
                let reversed = Comparison { new: old, old: new, old_path: None, ..*self };
                reversed.compare_binaries(&**old_binary, &**new_binary, true)
            }
            (Some(new), Some(old)) => self.compare_binaries(&**new, &**old, false),
            _ if new.is_static_library() && old.is_static_library() => self.compare_members(),
            // A bare container has no host to compare.
            _ if new.is_bare() || old.is_bare() => links::check(new),
            _ => fail!(Mismatch, "only one of the two files is a static library"),
        }
    }

    pub(super) fn check_stripped(&self) -> Result<()> {
        let (Some(new), Some(old)) = (&self.new.binary, &self.old.binary) else { return Ok(()) };
        if new.format() != old.format() || self.old.strip_saving() == 0 {
            return Ok(());
        }
        if let Some(section) = new.lost_section(self.old.data)? {
            fail!(Mismatch, "its section {section} is missing, or differs from the original's");
        }
        // A shrink leaves a file whose containers it cannot account for.
        if self.new.strip_saving() > 0 && pins::of_all(self.old).is_ok() {
            fail!(Mismatch, "it still has the host's symbols or debug sections");
        }
        Ok(())
    }

    /// Appended bytes may have moved, but only by a multiple of their alignment.
    fn compare_appended(&self) -> Result<()> {
        // Zeros may have been put before them.
        let find = |host: &Host<'a>| {
            let appended = host.appended()?;
            let bytes = appended.bytes(host.data);
            let zeros = bytes.iter().position(|&byte| byte != 0)?;
            Some((&bytes[zeros..], appended.range.start + zeros as u64, appended.alignment))
        };
        let is_kept = match (find(self.new), find(self.old)) {
            (Some((new, new_offset, new_alignment)), Some((old, old_offset, old_alignment))) => {
                new_offset.abs_diff(old_offset).is_multiple_of(new_alignment.min(old_alignment))
                    && self.same_bytes(new, old)
            }
            (None, None) => true,
            (Some(_), None) | (None, Some(_)) => false,
        };
        if !is_kept {
            fail!(Mismatch, "the bytes appended to it are not the original's, or have lost their alignment");
        }
        Ok(())
    }

    fn compare_members(&self) -> Result<()> {
        let members = ar::members(self.new.data)?;
        let old_members = self.blame_old(ar::members(self.old.data))?;
        if !members.iter().map(|member| member.name).eq(old_members.iter().map(|member| member.name)) {
            fail!(Mismatch, "its members are not the original's");
        }
        let mut faults = Faults::default();
        if ar::index(self.new.data)? != self.blame_old(ar::index(self.old.data))? {
            faults.add(Error::new(ErrorKind::Mismatch, "its index of symbols differs from the original's"));
        }
        for (&ar::Member { name, content }, old_member) in members.iter().zip(&old_members) {
            let old_content = old_member.content;
            self.work.progress.check()?;
            if self.same_bytes(content, old_content) {
                continue;
            }
            let result = match (self.new.member(name, content)?, self.old.member(name, old_content)?) {
                (Some(new), Some(old)) => Comparison { new: &new, old: &old, ..*self }.compare_hosts(),
                _ => {
                    Err(Error::new(ErrorKind::Mismatch, "it was not opened, and differs from the original's"))
                }
            };
            faults.note(result.at(name.escape_ascii()))?;
        }
        faults.into_result()
    }

    /// Checks the wrappers and the pins of each region, and then all else in the two files.
    fn compare_binaries(
        &self,
        new_binary: &dyn Binary,
        old_binary: &dyn Binary,
        is_reversed: bool,
    ) -> Result<()> {
        let Self { new, old, .. } = *self;
        new_binary.check_supported()?;
        self.blame_old(old_binary.check_supported())?;
        let outline = |host: &Host| {
            Vec::from_iter(host.regions.iter().map(|region| (region.family, region.containers.len())))
        };
        if outline(new) != outline(old) {
            fail!(Mismatch, "its containers are not in the same sections as the original's");
        }
        let mut faults = Faults::default();
        let mut expected = Expected { is_reversed, ..Expected::default() };
        for (region, old_region) in new.regions.iter().zip(&old.regions) {
            let (Some(new_index), Some(old_index)) = (region.section, old_region.section) else { continue };
            if !region.family.can_shrink() {
                if self.is_trimmed && region.family == Family::AmongData {
                    faults.note(self.expect_cleared(&mut expected, region, old_region))?;
                }
                continue;
            }
            let extents = old.extents(old_region).zip(new.extents(region));
            let moves = Vec::from_iter(extents.map(|(from, to)| Move { from, to }));
            let links = self.blame_old(Links::find(old, old_region))?;
            if faults.note(Links::find(new, region))?.is_some_and(|found| found != links) {
                let cause = "its wrappers do not point at the same containers as the original's";
                faults.add(Error::new(ErrorKind::Mismatch, cause));
            }
            let address = new_binary.section_info(new_index).addresses.start;
            let has_section_moved = address != old_binary.section_info(old_index).addresses.start;
            faults.note(self.check_pins(old_region, &moves, has_section_moved))?;
            expect_pointers(&mut expected, &links, address, &moves);
            self.expect_formats(&mut expected, region, old_region);
            expected.sections.push(Rewritten { old: old_index, new: new_index, moves });
        }
        let release = |bytes: &[u8]| {
            new.release(bytes);
            old.release(bytes);
        };
        for difference in new_binary.compare(old.data, &expected, &release) {
            faults.note(Err::<(), _>(difference).at("the host is not the original's"))?;
        }
        faults.into_result()
    }

    /// A descriptor may name another format if its container has been compressed. Whether the container
    /// has that format was seen in reading it.
    fn expect_formats(&self, expected: &mut Expected, region: &Region, old_region: &Region) {
        for (descriptor, old) in region.descriptors.list.iter().zip(&old_region.descriptors.list) {
            if descriptor.is_compressed != old.is_compressed {
                expected.bytes.insert(old.format_address, self.new.data[descriptor.format_offset as usize]);
            }
        }
        // The table of images must have the new size of one that has been pruned.
        let (new, old) = (self.new.containers_of(region), self.old.containers_of(old_region));
        for row in &old_region.descriptors.rows {
            let at = old.partition_point(|own| own.place().offset < old_region.range.start + row.start);
            if let (Some(new), Some(old)) = (new.get(at), old.get(at))
                && new.images().len() != old.images().len()
            {
                expected.bytes.extend((row.len_address..).zip((new.plain_len() as u64).to_le_bytes()));
            }
        }
    }

    /// A container that something besides its wrapper reaches must have kept its place and its bytes.
    fn check_pins(&self, old_region: &Region, moves: &[Move], has_section_moved: bool) -> Result<()> {
        let has_changed = |at: usize| {
            let index = old_region.containers.start + at;
            let new = self.new.containers[index].stored();
            let old = self.old.containers[index].stored();
            has_section_moved || moves[at].from != moves[at].to || !self.same_bytes(new, old)
        };
        // Looking for pins reads all of the host's code.
        if !(0..moves.len()).any(has_changed) {
            return Ok(());
        }
        for (at, pin) in self.blame_old(pins::find(self.old, old_region))?.iter().enumerate() {
            if let Some(pin) = pin
                && has_changed(at)
            {
                let place = self.old.containers[old_region.containers.start + at].place();
                fail!(Mismatch, "{place}: it has been moved or changed, although {pin}");
            }
        }
        Ok(())
    }
}

/// Each pointer must have followed its container, in the section at `address`.
fn expect_pointers(expected: &mut Expected, links: &Links, address: u64, moves: &[Move]) {
    for link in &links.starts {
        expected.pointers.insert(link.site, address + moves[link.container].to.start);
    }
    for link in &links.ends {
        expected.pointers.insert(link.site, address + moves[link.container].to.end);
    }
}
