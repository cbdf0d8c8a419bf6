//! One GPU's code out of a file that is in memory.

use crate::base::error::{Result, fail};
use crate::base::work::Work;
use crate::device::container::Container;
use crate::device::gpu::{Gpu, check_has_code};
use crate::host::Host;
use kernpress_format::target::Choice;

/// The code object that best serves `gpu`, from the bytes of a library, executable or bundle file.
///
/// Code for the GPU's own processor is preferred to a generic target's, and that to SPIR-V. It is
/// an error if several bundles serve the GPU; use [`code_objects`] for such files.
pub fn code_object(bytes: &[u8], gpu: &Gpu) -> Result<Vec<u8>> {
    let host = Host::from_bytes(bytes)?;
    match best_images(&host, gpu)?[..] {
        [only] => read(only),
        ref all => fail!(Request, "{} bundles each have a code object for {gpu}", all.len()),
    }
}

/// The code object that best serves `gpu` from each bundle that has one, in file order.
pub fn code_objects(bytes: &[u8], gpu: &Gpu) -> Result<Vec<Vec<u8>>> {
    best_images(&Host::from_bytes(bytes)?, gpu)?.into_iter().map(read).collect()
}

#[derive(Clone, Copy)]
struct Found<'h> {
    container: &'h Container<'h>,
    /// The position of an image in it.
    image: usize,
}

fn read(Found { container, image }: Found) -> Result<Vec<u8>> {
    Ok(container.read(true, &Work::default())?.get(image).to_vec())
}

fn best_images<'h>(host: &'h Host, gpu: &Gpu) -> Result<Vec<Found<'h>>> {
    check_has_code(&host.targets(), gpu)?;
    let mut found: Vec<Found> = Vec::new();
    for container in &host.containers {
        let mut choice = Choice::new(gpu.0.clone());
        for (index, image) in container.images().into_iter().enumerate() {
            if let Some(target) = image.target {
                choice.offer(target, index);
            }
        }
        match choice.best() {
            Ok(best) => found.extend(best.map(|image| Found { container, image })),
            Err([a, b]) => {
                fail!(Request, "{}: {gpu} could mean {a} or {b}; name the features", container.place())
            }
        }
    }
    if found.is_empty() {
        fail!(Request, "nothing here is known to run on {gpu}");
    }
    Ok(found)
}
