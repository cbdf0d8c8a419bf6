//! Recognises the file that carries the device code, and finds the bundles in it.

use crate::error::fail;
use crate::hip::{self, Bundle};
use crate::output::Output;
use crate::sys::map::Mapped;
use crate::{Result, Work};
use kernpress_elf::Elf;
use kernpress_elf::raw::{ET_DYN, ET_EXEC, ET_REL, SHT_PROGBITS};
use std::ops::Range;

/// How much of a file is copied or compared before its pages are released.
pub const CHUNK: usize = 8 << 20;

/// A shared library, an executable or a bare bundle file.
#[derive(Debug)]
pub struct Host<'a> {
    pub data: &'a [u8],
    map: Option<&'a Mapped>,
    pub elf: Option<Elf<'a>>,
    /// The index of the ELF section that holds the bundles.
    pub section: Option<usize>,
    /// The bytes of the file that are bundles and the padding between them.
    pub region: Range<usize>,
    pub bundles: Vec<Bundle<'a>>,
}

impl<'a> Host<'a> {
    pub fn from_map(map: &'a Mapped) -> Result<Self> {
        Self::parse(map, Some(map))
    }

    pub fn from_bytes(data: &'a [u8]) -> Result<Self> {
        Self::parse(data, None)
    }

    fn parse(data: &'a [u8], map: Option<&'a Mapped>) -> Result<Self> {
        let mut host = Self { data, map, elf: None, section: None, region: 0..0, bundles: Vec::new() };
        if hip::starts_bundle(data) {
            host.region = 0..data.len();
        } else if data.starts_with(Elf::MAGIC) {
            let elf = Elf::parse(data)?;
            match elf.header.kind {
                ET_EXEC | ET_DYN => {}
                ET_REL => fail!(Unsupported, "an object file; use the linked library or program"),
                kind => fail!(Unsupported, "an ELF file of type {kind}"),
            }
            // A separate debug file has the section's header, but none of its content.
            host.section = elf.find(hip::SECTION)?.filter(|&index| elf.sections[index].kind == SHT_PROGBITS);
            if let Some(index) = host.section {
                let range = elf.sections[index].file_range();
                host.region = range.start as usize..range.end as usize;
            }
            host.elf = Some(elf);
        } else {
            fail!(
                Unsupported,
                "{}; expected an ELF library or program, or an offload bundle",
                describe(data)
            );
        }
        if !host.region.is_empty() {
            host.bundles =
                hip::scan(data, host.region.clone(), host.section.is_some(), |part| host.release(part))?;
        }
        Ok(host)
    }

    /// Says that part of the file is not needed for now.
    pub fn release(&self, part: &[u8]) {
        if let Some(map) = self.map {
            map.release(part);
        }
    }

    /// Copies part of the file to `offset` in `output`, with little of it in memory at a time.
    pub fn copy(&self, range: Range<usize>, output: &Output, mut offset: u64, work: &Work) -> Result<()> {
        for chunk in self.data[range].chunks(CHUNK) {
            work.progress.check()?;
            output.write_at(offset, chunk)?;
            self.release(chunk);
            offset += chunk.len() as u64;
        }
        Ok(())
    }

    /// The plain size of each bundle, which is about the memory that handling it takes.
    pub fn weights(&self) -> Vec<usize> {
        self.bundles.iter().map(Bundle::plain_len).collect()
    }
}

fn describe(data: &[u8]) -> &'static str {
    match data {
        [] => "an empty file",
        [b'M', b'Z', ..] => "a Windows PE file",
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..] => "a Mach-O file",
        [0xca, 0xfe, 0xba, 0xbe | 0xbf, ..] => "a universal Mach-O file",
        [0x89, b'K', b'P', b'A', ..] => "a kernpress archive",
        [b'!', b'<', ..] => "a static library",
        [b'P', b'K', 3, 4, ..] => "a zip file or wheel",
        _ => "a file of unknown format",
    }
}
