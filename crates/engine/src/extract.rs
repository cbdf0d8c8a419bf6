//! `extract`: code objects out of a file, into a folder.

use crate::container::check_served;
use crate::error::{Context, lossy};
use crate::output::{Output, make_room};
use crate::pack::{identify, unpack};
use crate::package::{Leaf, Node};
use crate::{Gpu, Result, Work};
use kernpress_loader::Kind;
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
/// Each is named by its container's index and its ID, under its file's path if the input is a wheel
/// or folder. None takes its name until all of the input has been read and found sound.
pub fn extract(
    input: impl AsRef<Path>,
    folder: impl AsRef<Path>,
    options: &ExtractOptions,
) -> Result<Vec<Extracted>> {
    let (input, folder) = (input.as_ref(), folder.as_ref());
    let (node, work) = (Node::open(input)?, &options.work);
    let run = || {
        if let Some(archive) = unpack::open_node(&node)? {
            return unpack::extract(&archive, folder, options);
        }
        if !options.gpus.is_empty() {
            let targets = node.targets(work)?;
            options.gpus.iter().try_for_each(|gpu| check_served(&targets, gpu))?;
        }
        let (mut files, mut pending) = (Vec::new(), Vec::new());
        node.for_each(work, &mut |Leaf { name, host, .. }| {
            fs::create_dir_all(folder).in_file(folder)?;
            work.in_order(
                &host.weights(),
                |index| host.containers[index].read(true, work),
                |index, plain| {
                    let mut taken = BTreeSet::new();
                    for (at, image) in host.containers[index]
                        .images()
                        .into_iter()
                        .enumerate()
                        .filter(|(_, image)| image.len > 0)
                    {
                        let serves =
                            |gpu: &Gpu| image.target.as_ref().is_some_and(|target| gpu.is_served_by(target));
                        if options.gpus.is_empty() || options.gpus.iter().any(serves) {
                            let name = name.join(file_name(index, &image.id, plain.get(at), &mut taken));
                            let path = make_room(folder, &name.to_string_lossy())?;
                            pending.push(Output::holding(&path, plain.get(at))?.close()?);
                            files.push(Extracted {
                                path,
                                container: index,
                                id: image.id,
                                bytes: image.len as u64,
                            });
                        }
                    }
                    host.release(host.containers[index].stored());
                    Ok(())
                },
            )
        })?;
        work.progress.check()?;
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
    let extension = match identify(code).0 {
        Kind::CodeObject => "co",
        Kind::Cubin => "cubin",
        Kind::Ptx => "ptx",
        Kind::Bitcode => "bc",
        Kind::Spirv => "spv",
        _ => "bin",
    };
    format!("{bundle:04}-{stem}.{extension}")
}
