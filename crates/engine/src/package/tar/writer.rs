//! Writes a tar file again with some entries changed. Every byte of the others stays, their headers too.

use super::headers::{BLOCK, Headers};
use super::{Stream, Tar};
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Finished, Output};
use crate::base::work::Work;
use crate::codec::{Encoder, Level};
use crate::package::reader::PART;
use crate::package::{FAILED_CHECK, member_name};
use std::path::PathBuf;
use xxhash_rust::xxh64::Xxh64;

/// Compresses what it is given into a file.
struct Sink<'a> {
    encoder: Encoder,
    output: Output,
    len: u64,
    work: &'a Work,
}

impl Sink<'_> {
    fn write(&mut self, plain: &[u8]) -> Result<()> {
        self.work.progress.check()?;
        let ready = self.encoder.push(plain, None, self.work)?;
        self.output.write_at(self.len, &ready)?;
        self.len += ready.len() as u64;
        Ok(())
    }
}

pub struct TarWriter<'a> {
    tar: &'a Tar,
    old: Stream,
    /// The index of the first entry that has been neither copied nor taken.
    next: usize,
    sink: Sink<'a>,
    /// The name and the content's hash of each entry that has been written.
    written: Vec<(PathBuf, u64)>,
}

impl<'a> TarWriter<'a> {
    pub fn new(tar: &'a Tar, output: Output, level: Level, work: &'a Work) -> Result<Self> {
        let sink = Sink { encoder: Encoder::new(&tar.bytes, level)?, output, len: 0, work };
        Ok(Self { tar, old: Stream::new(&tar.bytes, &work.progress)?, next: 0, sink, written: Vec::new() })
    }

    /// Copies the entries before the one at `index`. Past the last, that takes in the zeros at the end.
    fn copy_up_to(&mut self, index: usize) -> Result<()> {
        let entries = &self.tar.entries;
        let end = entries.get(index).map_or(self.tar.plain_len, |entry| entry.headers_at);
        self.old.pass(end - self.old.position, |part| self.sink.write(part))?;
        self.written.extend(entries[self.next..index].iter().map(|entry| (entry.name.clone(), entry.hash)));
        self.next = index;
        Ok(())
    }

    /// Copies the entries before the one at `index`, leaves that one out, and returns its headers.
    pub fn take(&mut self, index: usize) -> Result<Headers> {
        self.copy_up_to(index)?;
        let Some(headers) = Headers::read(&mut self.old)? else {
            fail!(Io, "it changed while it was being read")
        };
        let end = self.tar.entries[index].content.end.next_multiple_of(BLOCK as u64);
        self.old.skip_to(end.min(self.tar.plain_len))?;
        self.next = index + 1;
        Ok(headers)
    }

    /// Copies the entries before the one at `index`, and leaves that one out for good.
    pub fn remove(&mut self, index: usize) -> Result<()> {
        let headers = self.take(index)?;
        self.sink.write(&headers.global_bytes())
    }

    /// Adds an entry. `done` is shown each part of the content that has been written.
    pub fn put(&mut self, headers: &Headers, content: &[u8], done: impl Fn(&[u8])) -> Result<()> {
        self.sink.write(&headers.to_bytes(content.len() as u64))?;
        let mut hash = Xxh64::default();
        for part in content.chunks(PART) {
            self.sink.write(part)?;
            hash.update(part);
            done(part);
        }
        self.written.push((member_name(&headers.name()), hash.digest()));
        self.sink.write(&[0; BLOCK][..content.len().next_multiple_of(BLOCK) - content.len()])
    }

    /// Gives an entry new content. Its signature would not match that, and is left out.
    pub fn replace(&mut self, index: usize, content: &[u8], done: impl Fn(&[u8])) -> Result<()> {
        let mut headers = self.take(index)?;
        headers.drop_signatures();
        self.put(&headers, content, done)
    }

    /// Copies the rest, and reads the result back.
    pub fn finish(mut self) -> Result<(Finished, Tar)> {
        self.copy_up_to(self.tar.entries.len())?;
        let Sink { encoder, output, len, work } = self.sink;
        output.write_at(len, &encoder.finish(work)?)?;
        let output = output.finish();
        let check = || {
            let open = if self.tar.plain_hash.is_some() { Tar::open_layer } else { Tar::open };
            let new = open(output.map()?, work)?;
            let expected = self.written.iter().map(|(name, hash)| (name, hash));
            if !new.entries.iter().map(|entry| (&entry.name, &entry.hash)).eq(expected) {
                fail!(Mismatch, "its members are not those that were written");
            }
            Ok(new)
        };
        let new = check().at(FAILED_CHECK)?;
        Ok((output, new))
    }
}
