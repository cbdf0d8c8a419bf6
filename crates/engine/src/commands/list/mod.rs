//! `list`: the entries of an archive, from its index alone.

pub(super) mod choice;

use crate::archive::read;
use crate::base::error::{Context, Result, fail, lossy};
use crate::base::work::Work;
use crate::device::gpu::Gpu;
use crate::package::open::Node;
use kernpress_loader::{Entry, Kind};
use std::path::{Path, PathBuf};

/// The choices for [`list`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ListOptions {
    /// List only these entries, as [`ExtractOptions::names`](crate::commands::extract::ExtractOptions::names)
    /// chooses them.
    pub names: Vec<String>,
    /// List only the code that can serve one of these GPUs. If the list is empty, list all.
    pub gpus: Vec<Gpu>,
}

/// What [`list`] found.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// The archive.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// Its entries, by name and then by GPU.
    pub entries: Vec<Listed>,
}

/// One entry of a [`Listing`].
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// Its name, with `/` between directories.
    pub name: String,
    /// The target that it is built for, such as `gfx90a:xnack-` or `sm_86`, if it names one.
    pub gpu: Option<String>,
    /// `cubin`, `ptx`, `code_object`, `spirv`, `bitcode`, `text` or `binary`. Later releases may add kinds.
    pub kind: &'static str,
    /// Its size once decoded.
    pub bytes: u64,
}

impl Listed {
    fn new(entry: &Entry) -> Self {
        let gpu = if entry.gpu.is_empty() { None } else { Some(entry.gpu.into()) };
        let kind = match entry.kind {
            Kind::Text => "text",
            Kind::Spirv => "spirv",
            Kind::Ptx => "ptx",
            Kind::Bitcode => "bitcode",
            Kind::CodeObject => "code_object",
            Kind::Cubin => "cubin",
            _ => "binary",
        };
        Self { name: entry.name.into(), gpu, kind, bytes: entry.size as u64 }
    }
}

/// Lists the entries of an archive that [`pack`](crate::commands::pack::pack) wrote. Nothing is decoded.
pub fn list(archive: impl AsRef<Path>, options: &ListOptions) -> Result<Listing> {
    let path = archive.as_ref();
    let node = Node::open(path, &Work::default())?;
    let run = || {
        let Some(archive) = read::open_node(&node)? else {
            fail!(
                Request,
                "not an archive that `kernpress pack` wrote; `kernpress inspect` shows other files"
            );
        };
        let entries = choice::choose(&archive, &options.names, &options.gpus)?;
        Ok(Listing { path: path.into(), entries: entries.iter().map(Listed::new).collect() })
    };
    run().in_file(path)
}
