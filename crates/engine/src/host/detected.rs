//! Which runtime a file was built for: by the libraries that it links, the compilers that its `.comment`
//! names, and the producers that its images name.

use crate::base::error::Result;
use crate::base::work::Work;
use crate::device::hip;
use crate::device::release::Release;
use crate::host::Host;
use kernpress_binary::ar;
use kernpress_binary::elf::Elf;
use memchr::memmem;

/// NVIDIA's libraries whose number is CUDA's major version. cuRAND's, cuFFT's and others' is not.
const CUDA_LIBRARIES: [&str; 5] = ["libcudart", "libcublas", "libcublasLt", "libnvrtc", "libnvJitLink"];
/// How their names begin on Windows.
const CUDA_DLLS: [&str; 5] = ["cudart64_", "cublas64_", "cublaslt64_", "nvrtc64_", "nvjitlink_"];
/// The last major release of ROCm whose DLL has no number.
const UNNUMBERED_HIP: u16 = 5;
/// What precedes the release in the `.comment` of AMD's compiler, and of Intel's.
const ROCM_COMPILER: &[u8] = b"roc-";
const INTEL_COMPILER: &[u8] = b"oneAPI DPC++/C++ Compiler ";
/// auditwheel adds a dash and this many hexadecimal digits to the name of a library that it bundles.
const AUDITWHEEL_HASH: usize = 8;

#[derive(Debug, Default, Clone, Copy)]
pub struct DetectedVersions {
    pub hip_library: Option<Release>,
    pub rocm_compiler: Option<Release>,
    /// The newest release that the headers of its compressed bundles need.
    pub rocm_headers: Option<Release>,
    pub cuda_toolkit: Option<Release>,
    /// The number in the name of `libsycl`.
    pub sycl_library: Option<u16>,
    pub sycl_compiler: Option<Release>,
}

impl DetectedVersions {
    pub fn read(host: &Host, work: &Work) -> Result<Self> {
        if host.is_static_library() {
            return Self::of_static_library(host, work);
        }
        let rocm_headers = host.bundles().filter_map(|bundle| hip::first_reader(bundle.version()?)).max();
        let mut versions = Self { rocm_headers, ..Self::default() };
        for name in host.binary.as_ref().map(|binary| binary.library_names()).transpose()?.unwrap_or_default()
        {
            versions.note_library(name);
            versions.note_dll(name);
        }
        versions.rocm_compiler = newest(host.comment, ROCM_COMPILER);
        versions.sycl_compiler = newest(host.comment, INTEL_COMPILER);
        for bundle in host.bundles().filter(|bundle| bundle.packed.is_none()) {
            let first = bundle.table.entries.iter().find(|entry| !entry.range.is_empty());
            let compiler = first.and_then(|entry| rocm_compiler_of(&bundle.stored[entry.range.clone()]));
            versions.rocm_compiler = versions.rocm_compiler.max(compiler);
            host.release(bundle.stored);
        }
        versions.rocm_compiler = versions.rocm_compiler.map(Release::without_patch);
        // A library may hold a few images from another release, so the oldest of them counts.
        if versions.cuda_toolkit.is_none() {
            let toolkits = host.fatbins().filter_map(|fatbin| {
                let toolkit = fatbin.toolkit(work);
                host.release(fatbin.stored);
                toolkit
            });
            versions.cuda_toolkit = toolkits.min();
        }
        Ok(versions)
    }

    /// A program may link any one member alone, so the oldest counts, and one that shows nothing counts as the oldest.
    fn of_static_library(library: &Host, work: &Work) -> Result<Self> {
        let (mut hip, mut cuda) = (Vec::new(), Vec::new());
        for ar::Member { name, content } in ar::members(library.data)? {
            let Some(member) = library.member(name, content)? else { continue };
            let versions = Self::read(&member, work)?;
            hip.extend(member.bundles().next().map(|_| versions));
            cuda.extend(
                member
                    .fatbins()
                    .any(|fatbin| fatbin.images().iter().any(|image| image.target.is_some()))
                    .then_some(versions),
            );
        }
        let oldest =
            |all: &[Self], field: fn(&Self) -> Option<Release>| all.iter().map(field).min().flatten();
        Ok(Self {
            rocm_compiler: oldest(&hip, |versions| versions.rocm_compiler),
            rocm_headers: oldest(&hip, |versions| versions.rocm_headers),
            cuda_toolkit: oldest(&cuda, |versions| versions.cuda_toolkit),
            ..Self::default()
        })
    }

    fn note_library(&mut self, path: &[u8]) {
        let name = String::from_utf8_lossy(path.rsplit(|&byte| byte == b'/').next().unwrap_or_default());
        let Some((stem, version)) = name.split_once(".so.") else { return };
        let Some(release) = Release::leading(version.as_bytes()).map(Release::without_patch) else { return };
        match without_hashes(stem) {
            "libamdhip64" => self.hip_library = Some(release),
            "libsycl" | "libsycl-preview" => self.sycl_library = Some(release.major),
            stem if CUDA_LIBRARIES.contains(&stem) => self.note_cuda(release),
            _ => {}
        }
    }

    fn note_cuda(&mut self, release: Release) {
        self.cuda_toolkit = Some(self.cuda_toolkit.map_or(release, |other| other.min(release)));
    }

    /// delvewheel adds a dash and a hash to the name of a DLL that it bundles.
    fn note_dll(&mut self, name: &[u8]) {
        let name = String::from_utf8_lossy(name).to_lowercase();
        let Some(stem) = name.strip_suffix(".dll").and_then(|stem| stem.split('-').next()) else { return };
        let number_after = |prefix: &str| stem.strip_prefix(prefix)?.split('_').next()?.parse::<u16>().ok();
        if let Some(major) = number_after("amdhip64_").or((stem == "amdhip64").then_some(UNNUMBERED_HIP)) {
            self.hip_library = Some(Release::new(major, 0));
        } else if let Some(number) = CUDA_DLLS.into_iter().find_map(number_after) {
            // `cudart64_12` has the major version alone, and `cudart64_110` and `cudart64_92` a minor one too.
            self.note_cuda(Release::new(if number < 50 { number } else { number / 10 }, 0));
        }
    }
}

/// The release of ROCm that compiled a code object, if that names it.
pub fn rocm_compiler_of(code: &[u8]) -> Option<Release> {
    newest(Elf::parse(code).ok()?.content_of(".comment"), ROCM_COMPILER)
}

/// A wheel that was repaired twice has two.
fn without_hashes(mut stem: &str) -> &str {
    while let Some((rest, hash)) = stem.rsplit_once('-')
        && hash.len() == AUDITWHEEL_HASH
        && hash.bytes().all(|digit| digit.is_ascii_hexdigit())
    {
        stem = rest;
    }
    stem
}

/// The newest release that follows `marker` in a `.comment`.
fn newest(comment: &[u8], marker: &[u8]) -> Option<Release> {
    memmem::find_iter(comment, marker).filter_map(|at| Release::leading(&comment[at + marker.len()..])).max()
}
