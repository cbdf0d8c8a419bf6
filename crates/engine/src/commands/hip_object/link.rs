//! Which of HIP's symbols the inputs of a link leave undefined.

use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::device::hip;
use crate::host::members::for_each_member;
use crate::host::triple::HostTriple;
use kernpress_binary::{ar, symbols};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// How the names begin of the symbols for the bundle, and for the runtime's handle to it.
pub const FATBIN: &[u8] = b"__hip_fatbin";
pub const HANDLE: &[u8] = b"__hip_gpubin_handle";
/// How deep archives may lie within archives.
const MAX_DEPTH: usize = 8;

/// What the inputs of a link need.
pub struct Link<'a> {
    /// Each HIP symbol, and whether an input defines it.
    defined: BTreeMap<Vec<u8>, bool>,
    pub host: Option<HostTriple>,
    work: &'a Work,
}

impl<'a> Link<'a> {
    /// Reads the `inputs`. Without a `host`, the first that names one decides.
    pub fn read(inputs: &[PathBuf], host: Option<HostTriple>, work: &'a Work) -> Result<Self> {
        let mut link = Self { defined: BTreeMap::new(), host, work };
        for input in inputs {
            link.add(&Mapped::open(input)?, input, 0).in_file(input)?;
        }
        Ok(link)
    }

    /// The symbols that begin with `prefix`, and that an input uses but none defines.
    pub fn undefined(&self, prefix: &[u8]) -> Vec<&[u8]> {
        let undefined =
            self.defined.iter().filter(|&(name, &is_defined)| !is_defined && name.starts_with(prefix));
        undefined.map(|(name, _)| name.as_slice()).collect()
    }

    fn add(&mut self, bytes: &[u8], path: &Path, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            fail!(Limit, "archives are nested more than {MAX_DEPTH} deep");
        }
        if ar::is_archive(bytes) {
            return for_each_member(bytes, path, |_, member| self.add(member, path, depth + 1));
        }
        // With -flto, the host's bitcode is an entry of a binary bundle.
        if hip::starts_bundle(bytes) {
            for bundle in hip::bare_bundles(bytes)? {
                let plain = bundle.decode(true, self.work)?;
                for entry in &bundle.table.entries {
                    if let Some(triple) = entry.id.strip_prefix("host-") {
                        self.host = self.host.or(triple.parse().ok());
                        self.add(&plain[entry.range.clone()], path, depth + 1)?;
                    }
                }
            }
            return Ok(());
        }
        let Some(globals) = symbols::globals(bytes)? else {
            if depth == 0 {
                fail!(Unsupported, "not an object file, bitcode or an archive");
            }
            return Ok(());
        };
        if let Some(own) = HostTriple::of_object(bytes)
            && *self.host.get_or_insert(own) != own
        {
            fail!(Request, "it is for {}, but the link is for another host", own.canonical());
        }
        for (name, defined) in
            globals.into_iter().filter(|(name, _)| name.starts_with(FATBIN) || name.starts_with(HANDLE))
        {
            *self.defined.entry(name.into()).or_default() |= defined;
        }
        Ok(())
    }
}
