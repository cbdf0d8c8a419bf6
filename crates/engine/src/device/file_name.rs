//! What the path of a file says of the AMD GPUs that it is for. Tables of tuned kernels have no other mark.

use kernpress_format::target::Target;
use std::fmt;
use std::path::Path;

/// One of these is among the extensions of a table: Tensile's and rocFFT's `.dat`, and MIOpen's `.db`, `.db.txt`,
/// `.HIP.fdb.txt`, `.kdb` and `.tn.model`. Source code and libraries may be needed whatever they are named for.
const TABLE_EXTENSIONS: [&str; 5] = ["dat", "db", "fdb", "kdb", "model"];
/// Tensile's tables may be YAML too. Other YAML is not a table: rocprof-compute has a directory of it for each GPU,
/// to analyse profiles that were taken on any machine.
const TENSILE: &str = "tensilelibrary";
/// Many releases of MIOpen load this model on every GPU that has none of its own. See `GetModel` in `ai_heuristics.cpp`.
const MIOPEN_DEFAULT_MODEL: [&str; 2] = ["gfx908.tn.model", "gfx908_metadata.tn.model"];
/// Processors, each with the other GPUs on which a library opens its files.
const SHARED_WITH: [(&str, &[&str]); 6] = [
    // MIOpen renames these GPUs in `target_properties.cpp`. So does Debian's rocBLAS, from gfx902 on.
    ("gfx803", &["gfx800", "gfx802", "gfx804"]),
    ("gfx900", &["gfx901", "gfx902", "gfx909", "gfx90c"]),
    ("gfx1010", &["gfx1011", "gfx1012", "gfx1013"]),
    ("gfx1030", &["gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    // The chip's first revision reports either name, depending on `HSA_DISABLE_GFX12_STRICT`.
    ("gfx1250", &["gfx1250-strict"]),
    ("gfx1250-strict", &["gfx1250"]),
];
/// AOTriton keeps a directory of packed kernels for each GPU in this one.
const AOTRITON: &str = "aotriton.images";
/// In a layer of an image, such a file hides that of a lower layer.
const WHITEOUT: &str = ".wh.";
const AMD_PREFIX: &str = "gfx";
const GENERIC: &str = "-generic";
const STRICT: &str = "-strict";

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
        if text[word.len()..].starts_with(STRICT) {
            return one(&[word, STRICT].concat());
        }
        // MIOpen appends the number of compute units, in hexadecimal: `gfx90a68`.
        let (model, units) = word.split_at(model_len);
        one(model).filter(|_| units.bytes().all(|byte| byte.is_ascii_hexdigit()))
    }

    /// Whether a file of this name may be opened on `gpu`, which may be a generic target.
    pub fn covers(&self, gpu: &Target) -> bool {
        self.includes(gpu) || matches!(self, Self::One(own) if is_shared_with(own, gpu))
    }

    /// Whether the name itself stands for `gpu`.
    pub fn includes(&self, gpu: &Target) -> bool {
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

/// Whether some library opens the files of the processor `owner` on `gpu`, which is another one.
pub fn is_shared_with(owner: &Target, gpu: &Target) -> bool {
    SHARED_WITH
        .iter()
        .any(|(name, others)| *name == owner.processor && others.contains(&gpu.processor.as_str()))
}

/// Whether a directory's whole name is a GPU's.
fn is_gpu_directory(name: &str) -> bool {
    let name = name.strip_prefix("amd-").unwrap_or(name);
    let name = name.strip_suffix(STRICT).unwrap_or(name);
    let name = name.strip_suffix(GENERIC).map_or(name.into(), |generic| generic.replace('-', ""));
    name.starts_with(AMD_PREFIX) && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// The GPUs that a file is named for, and those of the nearest directory whose whole name is a GPU's: a library picks
/// that directory by its GPU, whatever the files in it are called. The list is empty if a name is not understood, or if
/// the file is opened on any GPU.
pub fn gpus(path: &Path) -> Vec<Named> {
    let mut parts = path.iter().rev().map(|part| part.to_string_lossy().to_ascii_lowercase());
    let own = parts.next().unwrap_or_default();
    if own.starts_with(WHITEOUT) || MIOPEN_DEFAULT_MODEL.iter().any(|model| own.starts_with(model)) {
        return Vec::new();
    }
    let directory = parts.find(|name| is_gpu_directory(name)).unwrap_or_default();
    let names = [&own, &directory].into_iter().flat_map(|name| name.split(AMD_PREFIX).skip(1));
    let mut gpus: Vec<Named> = names.map(Named::parse).collect::<Option<_>>().unwrap_or_default();
    gpus.dedup();
    gpus
}

/// Whether a file is of a kind that is opened only on the GPUs that it is named for.
pub fn is_table(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let mut extensions = name.rsplit('.').take(name.matches('.').count());
    // These may follow the extension that counts.
    let own =
        extensions.find(|extension| !["txt", "bz2", "gz", "zlib"].contains(extension)).unwrap_or_default();
    TABLE_EXTENSIONS.contains(&own)
        || (own == "yaml" && name.starts_with(TENSILE))
        || path.iter().any(|part| part == AOTRITON)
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
            ("gfx942/gfx90a_gfx908.dat", "gfx90a gfx908 gfx942"),
            ("gfx942/TensileLibrary_lazy_gfx942.dat", "gfx942"),
            ("TensileLibrary_lazy_gfx1250-strict.dat", "gfx1250-strict"),
            ("gfx1250-strict/a.dat", "gfx1250-strict"),
            ("gfx1250v0/TensileLibrary_lazy_gfx1250.dat", ""),
            ("gfx908.tn.model", ""),
            ("gfx908_ConvAsm1x1U_metadata.ktn.model", "gfx908"),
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
        for path in [
            "a.dat",
            "a.HIP.fdb.txt",
            "a.db.txt.bz2",
            "a.tn.model",
            "TensileLibrary_gfx90a.yaml",
            "aotriton.images/amd-gfx90a/a",
        ] {
            assert!(is_table(Path::new(path)), "{path}");
        }
        for path in
            ["gfx90a.py", "a.db.py", "gfx90a.txt", "libgfx90a.so", "dat", "gfx942/0700_wavefront.yaml"]
        {
            assert!(!is_table(Path::new(path)), "{path}");
        }
    }
}
