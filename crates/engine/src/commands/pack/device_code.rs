//! The entries that a library or package gives when it is named as an input.

use crate::base::error::Result;
use crate::base::sys::os;
use crate::device::intel;
use crate::device::place::Family;
use crate::host::Host;
use crate::host::file_kind::FileKind;
use crate::host::skipped::Skipped;
use crate::package::open::{Node, is_package};
use kernpress_pack::PackOptions;
use kernpress_pack::internal::{NamedInput, SetBuilder};
use std::collections::HashMap;
use std::path::Path;

/// Whether a file is one that its program needs byte for byte: a `.zst` file, or one for Intel's driver.
fn is_stored_whole(bytes: &[u8]) -> bool {
    matches!(Family::of_bare_file(bytes), Some(Family::CompressedFile | Family::Sycl))
        || intel::starts_binary(bytes)
}

pub struct DeviceCodeReader<'a> {
    pub options: &'a PackOptions,
    /// The members that may hold device code, and were left out unopened.
    pub skipped: Vec<Skipped>,
}

impl DeviceCodeReader<'_> {
    /// Adds the device code of a library, container or package. Returns whether that had any.
    pub fn add(&mut self, input: NamedInput, set: &mut SetBuilder) -> Result<bool> {
        let NamedInput { path, name, content } = input;
        let is_host = content
            .is_some_and(|bytes| FileKind::of(bytes, path) == FileKind::Host && !is_stored_whole(bytes));
        if !is_host && !is_package(path, content, &self.options.work) {
            return Ok(false);
        }
        let mut found = false;
        let skipped = Node::open(path, &self.options.work)?.for_each(&self.options.work, &mut |leaf| {
            found |= !leaf.host.own_containers().is_empty();
            self.add_images(leaf.host, &Path::new(name).join(leaf.name), set)
        })?;
        // A file with no device code is stored whole, so nothing of it is left out.
        if found {
            self.skipped.extend(skipped.iter().map(|skipped| skipped.under(Path::new(name))));
        }
        Ok(found)
    }

    /// Adds an entry for each image in a host file that is called `name`.
    fn add_images(&self, host: &Host, name: &Path, set: &mut SetBuilder) -> Result<()> {
        let name = os::with_slashes(name);
        let name = name.trim_end_matches('/');
        if self.options.excludes(Path::new(name)) {
            return Ok(());
        }
        let containers = host.own_containers();
        for (index, container) in containers.iter().enumerate() {
            let name = if containers.len() == 1 { name.into() } else { format!("{name}/{index}") };
            let plain = container.read(true, &self.options.work)?;
            // A fat binary may have several images for one GPU. The later ones get a number.
            let mut counts = HashMap::<String, usize>::new();
            for (at, image) in container.images().iter().enumerate().filter(|(_, image)| image.len > 0) {
                let earlier = counts.entry(image.label()).or_default();
                let name = if *earlier == 0 { name.clone() } else { format!("{name}.{earlier}") };
                *earlier += 1;
                // A loose kernel gets the entry that it would get in a directory.
                let is_untagged = image.target.is_none() && container.loose_kernel().is_some();
                let gpu = if is_untagged { String::new() } else { image.label() };
                set.add(&name, gpu, plain.get(at), None)?;
            }
        }
        Ok(())
    }
}
