//! Whether two containers hold the same images.

use super::{Changed, Comparison};
use crate::base::error::{Error, ErrorKind, Faults, Result, fail};
use crate::base::sys::map::{Bytes, CHUNK};
use crate::device::container::{Container, Reader};
use crate::device::cuda::IMAGE_PADDING;
use crate::device::cuda::trim::{Trim, without_tables};
use crate::device::image::{Image, Packing};
use crate::device::place::Family;
use kernpress_format::entry_id::padded_host;
use std::collections::BTreeSet;

/// An image, by its position in its container.
struct Listed {
    position: usize,
    /// Its ID, with an old host ID padded as a shrink pads it.
    id: String,
    has_target: bool,
    packing: Packing,
    len: usize,
}

/// The images that pass `wanted`, in the order in which they are compared.
fn list(container: &Container, wanted: impl Fn(usize, &Image) -> bool) -> Vec<Listed> {
    let mut images = Vec::new();
    for (position, image) in
        container.images().into_iter().enumerate().filter(|(at, image)| wanted(*at, image))
    {
        images.push(Listed {
            position,
            has_target: image.target.is_some(),
            packing: image.storage.packing,
            len: image.len,
            id: padded_host(&image.id).unwrap_or(image.id),
        });
    }
    // Concatenating puts the PTX first.
    if let Container::Fatbin(_) = container {
        images.sort_by(|a, b| a.id.cmp(&b.id));
    }
    images
}

fn check_ids(images: &[Listed], expected: &[Listed], container: &Container) -> Result<()> {
    if images.iter().map(|image| &image.id).eq(expected.iter().map(|image| &image.id)) {
        return Ok(());
    }
    let place = container.place();
    let present: BTreeSet<&String> = images.iter().map(|image| &image.id).collect();
    if let Some(missing) = expected.iter().find(|image| !present.contains(&image.id)) {
        let flags = if let Container::Fatbin(_) = container {
            "--keep, --drop, --ptx or --trim"
        } else if container.place().is_embedded() {
            "--trim with --keep or --drop"
        } else {
            "--keep or --drop"
        };
        fail!(Mismatch, "{place}: {} is missing; if it was pruned, pass {flags}", missing.id);
    }
    let (count, expected) = (images.len(), expected.len());
    let advice =
        if count > expected { "; pass only the flags that it was shrunk with" } else { ", or another order" };
    fail!(Mismatch, "{place}: it has {count} entries where {expected} are expected{advice}");
}

/// `code` without the zeros that have taken `old` to a multiple of `padding`.
fn without_padding<'a>(code: &'a [u8], old: &[u8], padding: usize) -> &'a [u8] {
    let is_padded =
        code.len() == old.len().next_multiple_of(padding) && code[old.len()..].iter().all(|&byte| byte == 0);
    if is_padded { &code[..old.len()] } else { code }
}

impl Comparison<'_> {
    /// `trims` has one for each of the original's images.
    pub(super) fn compare_container(&self, index: usize, is_pinned: bool, trims: &[Trim]) -> Result<Changed> {
        let new = &self.new.containers[index];
        let old = &self.old.containers[index];
        let removed = trims.iter().filter(|trim| trim.removal.is_some()).count();
        let is_cleared = old.place().is_embedded() && removed > 0;
        // What cannot be moved is not pruned either.
        if (is_pinned || !new.place().is_free()) && !is_cleared && new.stored() == old.stored() {
            // A shrink answers for what it has changed, and a library may have gigabytes of bare cubins.
            if self.old_path.is_some() || new.place().family != Family::Kernel {
                new.read(true, self.work)?;
            }
            return Ok(Changed::default());
        }
        let images = list(new, |_, _| true);
        let kept = old.kept(self.selection);
        let is_kept = |image: &Image| old.place().is_embedded() || kept.has(image.target.as_ref());
        let expected = list(old, |position, image| is_kept(image) && trims[position].removal.is_none());
        check_ids(&images, &expected, new)?;
        if is_cleared {
            self.check_cleared(new, old, trims)?;
        }
        // A shrink answers for what it has changed.
        if self.old_path.is_none() && self.same_bytes(new.stored(), old.stored()) {
            return Ok(Changed::default());
        }

        let check_hash = self.old_path.is_some();
        let [reader, old_reader] = [new, old].map(|container| Reader::new(container, check_hash, self.work));
        if images.is_empty() {
            reader.all()?;
        }
        // Many entries may share one content, and it is compared once.
        let mut compared = BTreeSet::new();
        let mut faults = Faults::default();
        let mut changed = Changed { stripped: 0, trimmed: removed };
        let [holders, old_holders] = [new, old].map(Container::holders);
        for (image, old_image) in images.iter().zip(&expected) {
            let is_copied = matches!(image.packing, Packing::Lz4 | Packing::Zstd)
                && (image.packing, image.len) == (old_image.packing, old_image.len)
                && holders[image.position] == old_holders[old_image.position];
            if is_copied && self.old_path.is_none() {
                continue;
            }
            let padded = reader.get(image.position)?;
            let old_code = self.blame_old(old_reader.get(old_image.position))?;
            let padding = if let Container::Fatbin(_) = new { IMAGE_PADDING } else { 1 };
            let code = without_padding(&padded, &old_code, padding);
            // The address of an image that is decoded alone is soon another's.
            let is_repeat = matches!((&padded, &old_code), (Bytes::Borrowed(_), Bytes::Borrowed(_)))
                && !compared.insert((code.as_ptr_range().start, old_code.as_ptr_range().start, code.len()));
            let mut fault = |what: &str| {
                faults.add(Error::new(
                    ErrorKind::Mismatch,
                    format_args!("{}: {} {what}", new.place(), image.id),
                ));
            };
            if code.len() == old_code.len() && (is_repeat || self.same_bytes(code, &old_code)) {
                if self.is_stripped && !is_repeat && image.has_target && old.without_debug(code).is_some() {
                    fault("still has its debug information");
                }
                continue;
            }
            let is_stripped_from =
                |source: &[u8]| old.without_debug(source).is_some_and(|own| own == *padded);
            if is_stripped_from(&old_code) {
                changed.stripped += 1;
                continue;
            }
            match without_tables(&old_code).filter(|zeroed| zeroed == code || is_stripped_from(zeroed)) {
                None => fault("differs from the original's"),
                Some(_) if !self.is_trimmed => {
                    fault("has lost cuRAND's tables; if it was trimmed, pass --trim")
                }
                Some(zeroed) if self.is_stripped && zeroed == code && old.without_debug(code).is_some() => {
                    fault("still has its debug information");
                }
                Some(zeroed) => {
                    changed.trimmed += 1;
                    changed.stripped += usize::from(zeroed != code);
                }
            }
        }
        self.new.release(new.stored());
        self.old.release(old.stored());
        faults.into_result()?;
        Ok(changed)
    }

    /// Compares two files that are each one kernel, at these positions in their containers. Either may be wrapped,
    /// and neither is ever pruned. Returns 1 if the kernel has lost its debug sections.
    pub(super) fn compare_kernels(
        &self,
        (new, position): (&Container, usize),
        (old, old_position): (&Container, usize),
    ) -> Result<usize> {
        let id = &old.images()[old_position].id;
        let plain = new.read(true, self.work)?;
        let old_plain = self.blame_old(old.read(true, self.work))?;
        let (code, old_code) = (plain.get(position), old_plain.get(old_position));
        if new.images()[position].id == *id {
            if code == old_code {
                if self.is_stripped && old.without_debug(code).is_some() {
                    fail!(Mismatch, "{id} still has its debug information");
                }
                return Ok(0);
            }
            if old.without_debug(old_code).is_some_and(|expected| expected == code) {
                return Ok(1);
            }
        }
        fail!(Mismatch, "{id} differs from the original's")
    }

    /// Compares with little of either file in memory at a time.
    pub(super) fn same_bytes(&self, new: &[u8], old: &[u8]) -> bool {
        let same_chunk = |(new, old): (&[u8], &[u8])| {
            let same = new == old;
            self.new.release(new);
            self.old.release(old);
            same
        };
        new.len() == old.len() && new.chunks(CHUNK).zip(old.chunks(CHUNK)).all(same_chunk)
    }
}
