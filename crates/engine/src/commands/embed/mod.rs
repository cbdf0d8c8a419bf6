//! `embed`: an archive as something to link or compile.

mod names;
mod source;

use crate::archive::read;
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Batch, check_apart};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::host::triple::HostTriple;
use kernpress_binary::data_object::{self, Data};
use object::BinaryFormat;
use source::{BANNER, Names};
use std::fs;
use std::path::{Path, PathBuf};

/// What [`embed`] writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum EmbedFormat {
    /// An object file for this host.
    Object(HostTriple),
    /// Source that compiles as C or C++.
    Source,
    /// Source for GCC or Clang, whose assembler reads the archive from its present path with `.incbin`.
    Incbin,
}

/// The choices for [`embed`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct EmbedOptions {
    /// What the linker calls the bytes, if not what C does. Libraries that share a name need their own.
    pub symbol: Option<String>,
    /// Keeps a shared library from exporting the symbols of [`EmbedFormat::Source`]. The others never are.
    pub hidden: bool,
    /// Whether to read every entry first, which is the default. Otherwise only the header is checked.
    pub verify: bool,
}

impl Default for EmbedOptions {
    fn default() -> Self {
        Self { symbol: None, hidden: false, verify: true }
    }
}

/// Writes `output`, which defines `name` as the archive's bytes and `name_size` as their count,
/// and beside it a header with the extension `.h`. Returns both paths.
pub fn embed(
    archive: impl AsRef<Path>,
    name: &str,
    format: EmbedFormat,
    output: impl AsRef<Path>,
    options: &EmbedOptions,
) -> Result<Vec<PathBuf>> {
    let input = archive.as_ref();
    let output = output.as_ref();
    let names = Names { name, symbol: options.symbol.as_deref().unwrap_or(name), hidden: options.hidden };
    names::check(names.name)?;
    names::check(names.symbol)?;
    let bytes = Mapped::open(input)?;
    let check = || match read::open(&bytes)? {
        Some(archive) if options.verify => read::verify(&archive, None, &Work::default()),
        Some(_) => Ok(()),
        None => fail!(Unsupported, "not a kernpress archive; make one with `kernpress pack`"),
    };
    check().in_file(input)?;
    let header = output.with_extension("h");
    check_apart(output, [input])?;
    if header == output || fs::read(&header).is_ok_and(|old| !old.starts_with(BANNER.as_bytes())) {
        fail!(Request, "the header would replace {}; choose another output name", header.display());
    }
    let content = match format {
        EmbedFormat::Object(host) => object(host, names.symbol, &bytes)?,
        EmbedFormat::Source => source::array(names, &bytes).into(),
        EmbedFormat::Incbin => source::incbin(names, &bytes, input)?.into(),
    };
    let mut batch = Batch::new([input]);
    batch.add(output, &content)?;
    batch.add(&header, source::header(names).as_bytes())?;
    batch.commit()?;
    Ok(vec![output.into(), header])
}

/// An object with one section, which has the size and then the bytes.
fn object(host: HostTriple, symbol: &str, archive: &[u8]) -> Result<Vec<u8>> {
    let section = match host.format {
        BinaryFormat::Coff => ".rdata",
        BinaryFormat::MachO => "__const",
        _ => ".rodata",
    };
    let size = (archive.len() as u64).to_le_bytes();
    let size_symbol = format!("{symbol}_size");
    let content = [&size, archive].concat();
    let symbols =
        vec![(size_symbol.as_bytes(), 0..size.len()), (symbol.as_bytes(), size.len()..content.len())];
    Ok(data_object::write(
        host.format,
        host.architecture,
        &[Data { section, writable: false, exported: false, align: 8, content: &content, symbols }],
    )?)
}
