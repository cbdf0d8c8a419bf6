//! NVIDIA's images in a file, of which each is decoded at most once, and only if it is needed.

use crate::base::error::Result;
use crate::base::work::Work;
use crate::device::container::{Container, Reader};
use crate::device::cuda::trim::Contents;
use crate::device::image::Image;
use crate::host::Host;
use kernpress_format::target::Target;
use std::collections::{BTreeMap, BTreeSet};

/// An image, by the index of its container and its position in that.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct At {
    pub container: usize,
    pub position: usize,
}

pub struct Images<'a> {
    pub host: &'a Host<'a>,
    pub work: &'a Work,
    /// The images of each container. One that has none for an NVIDIA GPU is left empty.
    pub listed: Vec<Vec<Image>>,
    contents: BTreeMap<At, Contents>,
}

impl<'a> Images<'a> {
    pub fn new(host: &'a Host<'a>, work: &'a Work) -> Self {
        let list = |container: &Container| match container {
            Container::Fatbin(_) | Container::PackedCubin(_) => container.images(),
            Container::Kernel(kernel) if kernel.is_cubin() => container.images(),
            _ => Vec::new(),
        };
        Self { host, work, listed: host.containers.iter().map(list).collect(), contents: BTreeMap::new() }
    }

    pub fn get(&self, at: At) -> &Image {
        &self.listed[at.container][at.position]
    }

    /// The images of a container that have a target.
    pub fn targets(&self, container: usize) -> impl Iterator<Item = (At, &Target)> {
        let images = self.listed[container].iter().enumerate();
        images.filter_map(move |(position, image)| Some((At { container, position }, image.target.as_ref()?)))
    }

    pub fn cubins(&self, container: usize) -> impl Iterator<Item = At> {
        self.targets(container).filter(|(_, target)| target.is_cubin()).map(|(at, _)| at)
    }

    pub fn cubin_targets(&self, container: usize) -> BTreeSet<&Target> {
        self.targets(container).map(|(_, target)| target).filter(|target| target.is_cubin()).collect()
    }

    /// The image must have been given to `decode`.
    pub fn contents(&self, at: At) -> &Contents {
        &self.contents[&at]
    }

    /// It is `None` unless the image has been decoded, and is a cubin that needs no more linking.
    pub fn code_hash(&self, at: At) -> Option<u64> {
        self.contents.get(&at)?.code_hash
    }

    /// Whether a container's images can only be decoded all at once.
    pub fn is_concatenated(&self, container: usize) -> bool {
        matches!(&self.host.containers[container], Container::Fatbin(fatbin) if fatbin.has_concatenated)
    }

    pub fn decode(&mut self, wanted: &[At]) -> Result<()> {
        let missing =
            BTreeSet::from_iter(wanted.iter().filter(|at| !self.contents.contains_key(at)).copied());
        let missing = Vec::from_iter(missing);
        let contents =
            self.each(&missing, |&at| at, |reader, at| Ok(Contents::of(&reader.get(at.position)?)))?;
        self.contents.extend(missing.into_iter().zip(contents));
        Ok(())
    }

    /// Runs `task` on each of the `items` side by side, with a reader of its container. They are in the order of those.
    pub fn each<I: Sync, T: Send>(
        &self,
        items: &[I],
        image_of: impl Fn(&I) -> At + Sync,
        task: impl Fn(&Reader, &I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let container_of = |item: &I| image_of(item).container;
        let together =
            |a: &I, b: &I| container_of(a) == container_of(b) && self.is_concatenated(container_of(a));
        let batches = Vec::from_iter(items.chunk_by(together));
        // A task may decode a second image of about the same size.
        let weight = |batch: &&[I]| match image_of(&batch[0]) {
            at if self.is_concatenated(at.container) => self.host.containers[at.container].plain_len(),
            at => 2 * self.get(at).len,
        };
        let run = |index: usize| {
            let container = &self.host.containers[container_of(&batches[index][0])];
            let reader = Reader::new(container, false, self.work);
            let results = batches[index].iter().map(|item| task(&reader, item)).collect::<Result<Vec<_>>>();
            self.host.release(container.stored());
            results
        };
        let mut all = Vec::new();
        self.work.in_order(&Vec::from_iter(batches.iter().map(weight)), run, |_, results| {
            all.extend(results);
            Ok(())
        })?;
        Ok(all)
    }
}
