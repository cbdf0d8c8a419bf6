//! What `kernpress-bundler` does: clang-offload-bundler's contract, without its faults.
//!
//! Where LLVM reports the same error, the message is LLVM's, since scripts match it.

mod archives;
mod contents;
mod job;
mod sections;
mod statistics;
mod streams;
mod text;

pub use job::{FileType, Job};

use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::Bytes;
use crate::device::hip;
use contents::Contents;
use kernpress_binary::is_object;
use kernpress_format::bundle::Table;
use kernpress_format::entry_id::EntryId;
use std::time::Instant;
use streams::{Source, write_all};

impl Job {
    /// Writes the inputs into one bundle.
    pub fn bundle(&self) -> Result<()> {
        let sources = self.inputs.iter().map(|path| Source::open(path)).collect::<Result<Vec<_>>>()?;
        let entries: Vec<_> =
            self.targets.iter().zip(&sources).map(|(id, source)| (id.to_string(), &source[..])).collect();
        let host = self.targets.iter().position(EntryId::is_host);
        match self.file_type {
            FileType::Text(leader) => {
                let text = text::write(leader, &entries, &self.inputs)?;
                self.write_bundle(&text, &Table { entries: Vec::new(), len: text.len() })
            }
            FileType::Object if is_object(&sources[host.unwrap_or(0)]) => {
                let Some(host) = host else {
                    fail!(
                        Request,
                        "the first input is an object file, but no target is a host; add one with -input=/dev/null"
                    );
                };
                match sections::add(self, host, &entries).in_file(&self.inputs[host])? {
                    Some(object) => write_all(&[(&self.outputs[0], &object)]),
                    None => Ok(()),
                }
            }
            FileType::Binary | FileType::Object | FileType::Archive => {
                let release = |part: &[u8]| sources.iter().for_each(|source| source.release(part));
                let paths = Vec::from_iter(self.inputs.iter().map(|path| path.as_path()));
                let (table, plain) = hip::assemble_files(&entries, &paths, self.align, &self.work, release)?;
                self.write_bundle(&plain, &table)
            }
        }
    }

    /// Writes the output, compressed if that was asked for. `table` tells the compressor where the code is.
    fn write_bundle(&self, plain: &[u8], table: &Table) -> Result<()> {
        let Some(level) = self.compress else { return write_all(&[(&self.outputs[0], plain)]) };
        let version = self.version.unwrap_or(hip::widest_read(plain.len()));
        if !version.holds(plain.len()) {
            fail!(Limit, "uncompressed size exceeds version 2 limit of 4 GiB");
        }
        let started = Instant::now();
        let packed = hip::compress_checked(plain, table, version, level, &self.work)?;
        if self.verbose
            && let Some(packed) = &packed
        {
            (self.log)(&statistics::compressed(&hip::Packed::parse(packed)?, level, started.elapsed()));
        }
        write_all(&[(&self.outputs[0], packed.as_deref().unwrap_or(plain))])
    }

    /// The entry IDs, in file order.
    pub fn list(&self) -> Result<Vec<String>> {
        let source = Source::open(&self.inputs[0])?;
        let list = || {
            if self.file_type == FileType::Archive {
                return archives::list(self, &source);
            }
            let contents = Contents::read(self, &source, self.file_type)?;
            contents.check_listable()?;
            Ok(contents.entries.into_iter().map(|entry| entry.id).collect())
        };
        list().in_file(&self.inputs[0])
    }

    /// Writes each target's entry to its output.
    pub fn unbundle(&self) -> Result<()> {
        let input = &self.inputs[0];
        let source = Source::open(input)?;
        if self.file_type == FileType::Archive {
            return archives::unbundle(self, &source);
        }
        let contents = Contents::read(self, &source, self.file_type).in_file(input)?;
        let found: Vec<_> = self.targets.iter().map(|target| contents.best_for(target)).collect();
        let missing = self.targets.iter().zip(&found).filter(|(_, found)| found.is_none());
        let missing = Vec::from_iter(missing.map(|(target, _)| target.to_string()));
        if !self.allow_missing && !missing.is_empty() {
            fail!(Request, "Can't find bundles for {}", in_words(missing));
        }
        // A file with none of the targets is taken to be the host's own.
        let is_hosts = found.iter().all(Option::is_none);
        let content = |(target, entry): (&EntryId, &Option<&contents::Item>)| match entry {
            Some(entry) => contents.get(entry),
            None if is_hosts && target.is_host() => contents.whole(),
            None => Ok(Bytes::Borrowed(&[])),
        };
        let files =
            self.targets.iter().zip(&found).map(content).collect::<Result<Vec<_>>>().in_file(input)?;
        write_all(&Vec::from_iter(self.outputs.iter().zip(files.iter().map(|file| &file[..]))))
    }
}

/// "a", "a and b" or "a, b, and c", in sorted order.
fn in_words(mut names: Vec<String>) -> String {
    names.sort();
    match &names[..] {
        [first, second] => format!("{first} and {second}"),
        [others @ .., last] if !others.is_empty() => format!("{}, and {last}", others.join(", ")),
        _ => names.concat(),
    }
}
