//! `extract`: code objects out of a file, into a folder or into memory.

use crate::error::{Context, fail, lossy};
use crate::hip::{self, Bundle};
use crate::host::Host;
use crate::output::Output;
use crate::pack::unpack;
use crate::sys::map::Mapped;
use crate::{Gpu, Result, Work};
use kernpress_format::bundle::Entry;
use kernpress_format::target::Choice;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The choices for [`extract`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ExtractOptions {
    /// Extract only the code that can serve one of these GPUs. If the list is empty, extract all.
    pub gpus: Vec<Gpu>,
    /// Threads and cancellation.
    pub work: Work,
}

/// One file that [`extract`] wrote.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Extracted {
    /// The file.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// The index of its container in the input.
    pub container: usize,
    /// Its entry ID, as stored.
    pub id: String,
    /// Its size.
    pub bytes: u64,
}

/// Writes the code objects of `input` into `folder`, which is created if need be.
///
/// Each is named by its bundle's index and its entry ID. None takes its name until all of the input
/// has been read and found sound.
pub fn extract(
    input: impl AsRef<Path>,
    folder: impl AsRef<Path>,
    options: &ExtractOptions,
) -> Result<Vec<Extracted>> {
    let (input, folder) = (input.as_ref(), folder.as_ref());
    let map = Mapped::open(input)?;
    let run = || {
        if let Some(archive) = unpack::open(&map)? {
            return unpack::extract(&archive, folder, options);
        }
        let host = Host::from_map(&map)?;
        options.gpus.iter().try_for_each(|gpu| hip::check_served(&host.bundles, gpu))?;
        fs::create_dir_all(folder).in_file(folder)?;
        let (mut files, mut pending) = (Vec::new(), Vec::new());
        options.work.in_order(
            &host.weights(),
            |index| host.bundles[index].plain(&options.work),
            |index, plain| {
                let bundle = &host.bundles[index];
                let mut taken = BTreeSet::new();
                for (entry, target) in bundle.entries().filter(|(entry, _)| !entry.range.is_empty()) {
                    if options.gpus.is_empty()
                        || target.is_some_and(|target| Gpu::keeps(&options.gpus, Some(&target)))
                    {
                        let code = &plain[entry.range.clone()];
                        let path = folder.join(file_name(index, &entry.id, code, &mut taken));
                        pending.push(Output::holding(&path, code)?.close()?);
                        files.push(Extracted {
                            path,
                            container: index,
                            id: entry.id.clone(),
                            bytes: code.len() as u64,
                        });
                    }
                }
                host.release(bundle.stored);
                Ok(())
            },
        )?;
        options.work.progress.check()?;
        pending.into_iter().try_for_each(|file| file.commit()).map(|()| files)
    };
    run().in_file(input)
}

/// A name that is safe on any file system, whatever the ID holds, and is not yet `taken`.
fn file_name(bundle: usize, id: &str, code: &[u8], taken: &mut BTreeSet<String>) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' || c == '+' { c } else { '_' };
    let mut stem: String = id.chars().take(200).map(safe).collect();
    if !taken.insert(stem.to_lowercase()) {
        stem = format!("{stem}.{}", taken.len());
        taken.insert(stem.clone());
    }
    let extension = match code {
        [0x7f, b'E', b'L', b'F', ..] => "co",
        [b'B', b'C', 0xc0, 0xde, ..] => "bc",
        [3, 2, 0x23, 7, ..] => "spv",
        _ => "bin",
    };
    format!("{bundle:04}-{stem}.{extension}")
}

/// The code object that best serves `gpu`, from the bytes of a library, executable or bundle file.
///
/// Code for the GPU's own processor is preferred to a generic target's, and that to SPIR-V. It is
/// an error if several bundles serve the GPU; use [`code_objects`] for such files.
pub fn code_object(bytes: &[u8], gpu: &Gpu) -> Result<Vec<u8>> {
    let host = Host::from_bytes(bytes)?;
    match best_entries(&host, gpu)?[..] {
        [only] => read(only),
        ref all => fail!(Request, "{} bundles serve {gpu}, each with its own code object", all.len()),
    }
}

/// The code object that best serves `gpu` from each bundle that has one, in file order.
pub fn code_objects(bytes: &[u8], gpu: &Gpu) -> Result<Vec<Vec<u8>>> {
    best_entries(&Host::from_bytes(bytes)?, gpu)?.into_iter().map(read).collect()
}

fn read((bundle, entry): (&Bundle, &Entry)) -> Result<Vec<u8>> {
    Ok(bundle.plain(&Work::default())?[entry.range.clone()].to_vec())
}

fn best_entries<'a>(host: &'a Host, gpu: &Gpu) -> Result<Vec<(&'a Bundle<'a>, &'a Entry)>> {
    hip::check_served(&host.bundles, gpu)?;
    let mut found = Vec::new();
    for bundle in &host.bundles {
        let mut choice = Choice::new(gpu.0.clone());
        bundle
            .entries()
            .for_each(|(entry, target)| target.into_iter().for_each(|target| choice.offer(target, entry)));
        match choice.best() {
            Ok(best) => found.extend(best.map(|entry| (bundle, entry))),
            Err([a, b]) => fail!(Request, "{}: {gpu} could mean {a} or {b}; name the features", bundle.place),
        }
    }
    if found.is_empty() {
        fail!(Request, "nothing here is known to run on {gpu}");
    }
    Ok(found)
}
