//! `extract`: code objects out of a file, into a directory.

mod archive;
mod options;
mod report;

pub use options::ExtractOptions;
pub use report::{Extracted, Extraction};

use crate::archive::read;
use crate::base::error::{Context, Error, Result, fail};
use crate::base::output::{Batch, make_room};
use crate::device::gpu::{Gpu, check_has_code};
use crate::device::image::Image;
use crate::device::kind::identify;
use crate::package::open::Node;
use crate::package::scan::Leaf;
use kernpress_loader::Kind;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// How much of an ID goes into a file's name, of the 255 bytes that file systems allow.
const MAX_STEM: usize = 200;

/// Writes the code objects of `input` into `directory`, which is created if need be.
///
/// Each is named by its container's index and its ID, under its file's path if the input is a wheel
/// or directory. The files appear only once all of the input has been read without an error.
pub fn extract(
    input: impl AsRef<Path>,
    directory: impl AsRef<Path>,
    options: &ExtractOptions,
) -> Result<Extraction> {
    let input = input.as_ref();
    let directory = directory.as_ref();
    let node = Node::open(input, &options.work)?;
    let work = &options.work;
    let run = || {
        let mut writer = Writer {
            directory,
            options,
            batch: Mutex::new(Batch::new([input])),
            files: Vec::new(),
            names: BTreeMap::new(),
        };
        let mut skipped = Vec::new();
        if let Some(archive) = read::open_node(&node)? {
            writer.files = archive::extract(&archive, directory, options, &writer.batch)?;
        } else {
            if let Some(name) = options.names.first() {
                fail!(Request, "not an archive, so it has no entry {name:?}; choose its code with --gpu");
            }
            let mut targets = BTreeSet::new();
            skipped = node.for_each(work, &mut |leaf| {
                targets.extend(leaf.host.targets());
                writer.add_file(&leaf)
            })?;
            options.gpus.iter().try_for_each(|gpu| check_has_code(&targets, gpu))?;
        }
        work.progress.check()?;
        writer.batch.into_inner().unwrap_or_else(PoisonError::into_inner).commit()?;
        Ok::<_, Error>(Extraction { path: input.into(), files: writer.files, skipped })
    };
    run().in_file(input)
}

struct Writer<'a> {
    directory: &'a Path,
    options: &'a ExtractOptions,
    batch: Mutex<Batch>,
    files: Vec<Extracted>,
    /// How often each name has come up. A tar file may have one twice.
    names: BTreeMap<PathBuf, usize>,
}

impl Writer<'_> {
    fn add_file(&mut self, &Leaf { name, host, .. }: &Leaf) -> Result<()> {
        let ExtractOptions { gpus, work, .. } = self.options;
        let count = *self.names.entry(name.into()).and_modify(|count| *count += 1).or_insert(1);
        let mut name = name.to_owned();
        if count > 1 {
            name.as_mut_os_string().push(format!("~{count}"));
        }
        let is_wanted = |image: &Image| {
            let serves = |gpu: &Gpu| image.target.as_ref().is_some_and(|target| gpu.runs(target));
            image.len > 0 && (gpus.is_empty() || gpus.iter().any(serves))
        };
        fs::create_dir_all(self.directory).in_file(self.directory)?;
        // Most of the time goes into writing, so each thread writes what it has read.
        let write = |container: usize| {
            let plain = host.containers[container].read(true, work)?;
            let mut taken = BTreeSet::new();
            let mut files = Vec::new();
            let images = host.containers[container].images().into_iter().enumerate();
            for (position, image) in images.filter(|(_, image)| is_wanted(image)) {
                let code = plain.get(position);
                let name = name.join(file_name(container, &image.id, code, &mut taken));
                let path = make_room(self.directory, name)?;
                Batch::add_shared(&self.batch, &path, code)?;
                files.push(Extracted { path, container, id: image.id, bytes: image.len as u64 });
            }
            host.release(host.containers[container].stored());
            Ok(files)
        };
        work.in_order(&host.weights(), write, |_, files| {
            self.files.extend(files);
            Ok(())
        })
    }
}

/// A name that is safe on any file system, whatever the ID holds, and is not yet `taken`.
fn file_name(container: usize, id: &str, code: &[u8], taken: &mut BTreeSet<String>) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' || c == '+' { c } else { '_' };
    let mut stem: String = id.chars().take(MAX_STEM).map(safe).collect();
    // Some file systems ignore letter case.
    if !taken.insert(stem.to_lowercase()) {
        stem = format!("{stem}.{}", taken.len());
        taken.insert(stem.clone());
    }
    let extension = match identify(code).kind {
        Kind::CodeObject => "co",
        Kind::Cubin => "cubin",
        Kind::Ptx => "ptx",
        Kind::Bitcode => "bc",
        Kind::Spirv => "spv",
        _ => "bin",
    };
    format!("{container:04}-{stem}.{extension}")
}
