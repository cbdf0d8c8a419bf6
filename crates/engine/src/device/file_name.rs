//! What the path of a file says of the AMD GPUs that it is for. Tables of tuned kernels have no other mark.

use kernpress_format::target::Target;
use std::fmt;
use std::path::Path;

/// One of these is among the extensions of a table: Tensile's `.dat` and `.yaml`, and MIOpen's `.db`, `.db.txt`,
/// `.HIP.fdb.txt`, `.kdb` and `.tn.model`. Source code and libraries may be needed whatever they are named for.
const TABLE_EXTENSIONS: [&str; 6] = ["dat", "yaml", "db", "fdb", "kdb", "model"];
/// AOTriton keeps a folder of packed kernels for each GPU in this one.
const AOTRITON: &str = "aotriton.images";
/// In a layer of an image, such a file hides that of a lower layer.
const WHITEOUT: &[u8] = b".wh.";
const AMD_PREFIX: &str = "gfx";
const GENERIC: &str = "-generic";

/// The GPUs that one name stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Named {
    One(Target),
    /// Those whose names begin so. `gfx110x` gives `gfx110`.
    Family(String),
}

impl Named {
    /// Reads the name that `text` begins with, after its `gfx`.
    fn parse(text: &str) -> Option<Self> {
        let one = |model: &str| Target::from_name(&[AMD_PREFIX, model].concat()).map(Self::One);
        if let Some(generic) = text.find(GENERIC).and_then(|at| one(&text[..at + GENERIC.len()]))
            && text.split(GENERIC).next()?.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
        {
            return Some(generic);
        }
        let word = text.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
        let model_len = if word.starts_with('1') { 4 } else { 3 };
        let stem = word.trim_end_matches('x');
        if stem.len() < model_len {
            let is_family = !stem.is_empty() && stem.bytes().all(|byte| byte.is_ascii_digit());
            return is_family.then(|| Self::Family([AMD_PREFIX, stem].concat()));
        }
        // MIOpen appends the number of compute units, in hexadecimal: `gfx90a68`.
        let (model, units) = word.split_at(model_len);
        one(model).filter(|_| units.bytes().all(|byte| byte.is_ascii_hexdigit()))
    }

    /// Whether a file of this name may be opened on `gpu`, which may be a generic target.
    pub fn covers(&self, gpu: &Target) -> bool {
        match self {
            Self::One(own) => own.fit(gpu).is_some() || gpu.fit(own).is_some(),
            Self::Family(stem) => {
                let generation = gpu.processor.split('-').next().unwrap_or_default();
                generation.starts_with(stem) || (gpu.is_generic() && stem.starts_with(generation))
            }
        }
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::One(target) => target.fmt(f),
            Self::Family(stem) => write!(f, "{stem}*"),
        }
    }
}

/// The GPUs that a file is named for, or else the nearest folder whose whole name is a GPU's. The list is empty
/// if a name is not understood.
pub fn gpus(path: &Path) -> Vec<Named> {
    if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(WHITEOUT)) {
        return Vec::new();
    }
    let mut parts = path.iter().rev().map(|part| part.to_string_lossy().to_ascii_lowercase());
    let own = parts.next().filter(|name| name.contains(AMD_PREFIX));
    let is_gpu = |folder: &String| {
        let name = folder.strip_prefix("amd-").unwrap_or(folder);
        let name = name.strip_suffix(GENERIC).map_or(name.into(), |generic| generic.replace('-', ""));
        name.starts_with(AMD_PREFIX) && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let Some(name) = own.or_else(|| parts.find(is_gpu)) else { return Vec::new() };
    name.split(AMD_PREFIX).skip(1).map(Named::parse).collect::<Option<_>>().unwrap_or_default()
}

/// Whether a file is of a kind that is opened only on the GPUs that it is named for.
pub fn is_table(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let mut extensions = name.rsplit('.').take(name.matches('.').count());
    // These may follow the extension that counts.
    let own = extensions.find(|extension| !["txt", "bz2", "gz", "zlib"].contains(extension));
    own.is_some_and(|own| TABLE_EXTENSIONS.contains(&own)) || path.iter().any(|part| part == AOTRITON)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(path: &str) -> String {
        Vec::from_iter(gpus(Path::new(path)).iter().map(Named::to_string)).join(" ")
    }

    #[test]
    fn the_names_that_real_libraries_use_are_read() {
        for (path, expected) in [
            ("library/TensileLibrary_Type_HH_CU104_gfx90a.dat", "gfx90a"),
            ("Kernels.so-000-gfx90a-xnack+.hsaco", "gfx90a"),
            ("TensileLibrary_lazy_gfx10-3-generic.dat", "gfx10-3-generic"),
            ("db/gfx90a68.HIP.fdb.txt", "gfx90a"),
            ("db/gfx942130.db", "gfx942"),
            ("db/GFX1030_36.kdb", "gfx1030"),
            ("aotriton.images/amd-gfx120x/flash/a.aks2", "gfx120*"),
            ("aotriton.images/amd-gfx11xx", "gfx11*"),
            ("gfx11-generic/a.dat", "gfx11-generic"),
            ("gfx942/gfx90a_gfx908.dat", "gfx90a gfx908"),
            ("rocm-gfx90a/TensileLibrary_fallback.dat", ""),
            ("gfx90a_gfxother.dat", ""),
            ("gfx90abuild.dat", ""),
            ("gfx.dat", ""),
            ("gfx942/.wh.gfx942.db", ""),
            ("gfx\u{e9}\u{e9}-generic.dat", ""),
        ] {
            assert_eq!(named(path), expected, "{path}");
        }
    }

    #[test]
    fn only_data_is_a_table() {
        for path in ["a.dat", "a.HIP.fdb.txt", "a.db.txt.bz2", "a.tn.model", "aotriton.images/amd-gfx90a/a"] {
            assert!(is_table(Path::new(path)), "{path}");
        }
        for path in ["gfx90a.py", "a.db.py", "gfx90a.txt", "libgfx90a.so", "dat"] {
            assert!(!is_table(Path::new(path)), "{path}");
        }
    }
}
