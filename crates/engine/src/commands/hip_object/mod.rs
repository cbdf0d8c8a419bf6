//! `hip-object`: the host object that ends a link with relocatable device code.

mod link;

use crate::base::error::{Context, Result, fail, lossy};
use crate::base::output::{Output, check_apart};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::codec::Level;
use crate::device::gpu::{Gpu, Maker};
use crate::device::hip;
use crate::device::kind::{Identity, identify};
use crate::host::detected;
use crate::host::triple::HostTriple;
use kernpress_binary::data_object::{self, Data};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::ET_DYN;
use kernpress_format::entry_id::EntryId;
use kernpress_format::target::Target;
use kernpress_loader::Kind;
use link::{FATBIN, HANDLE, Link};
use std::path::{Path, PathBuf};

/// A handle is a pointer that the runtime fills in.
const EMPTY_HANDLE: &[u8] = &[0; 8];

/// The choices for [`hip_object`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct HipObjectOptions {
    /// The linked code object for each GPU.
    pub code: Vec<(Gpu, PathBuf)>,
    /// The host objects and archives of the link.
    pub inputs: Vec<PathBuf>,
    /// The host to write for. The default is that of the first host object.
    pub host: Option<HostTriple>,
    /// How hard to compress.
    pub level: Level,
    /// The oldest ROCm that must load the result. Without it, the bundle is compressed only if the compiler of its code
    /// shows that a newer one is needed anyway.
    pub rocm: Option<hip::Rocm>,
    /// Leave the bundle uncompressed, whatever ROCm is to load it.
    pub plain: bool,
    /// Threads and cancellation.
    pub work: Work,
}

/// What [`hip_object`] wrote.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct HipObjectReport {
    /// The object file.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// The size of the plain bundle.
    pub device_bytes_before: u64,
    /// The size of the bundle as stored.
    pub device_bytes_after: u64,
    /// The symbols that the object defines.
    pub symbols: Vec<String>,
    /// The oldest ROCm that reads the bundle. It is `None` if that is plain.
    pub format_rocm: Option<hip::Rocm>,
    /// Why the bundle is plain, and which flag would allow compressing it.
    pub notes: Vec<String>,
}

/// Bundles code objects, and writes the object that defines each `__hip_fatbin*` and
/// `__hip_gpubin_handle*` symbol which the inputs use and none defines.
pub fn hip_object(output: impl AsRef<Path>, options: &HipObjectOptions) -> Result<HipObjectReport> {
    let path = output.as_ref();
    let inputs = options.inputs.iter().chain(options.code.iter().map(|(_, path)| path));
    check_apart(path, inputs.map(PathBuf::as_path))?;
    let link = Link::read(&options.inputs, options.host, &options.work)?;
    let fatbins = link.undefined(FATBIN);
    let handles = link.undefined(HANDLE);
    if fatbins.is_empty() {
        fail!(Request, "no input needs a __hip_fatbin symbol; were they compiled with -fgpu-rdc?");
    }
    let Some(host) = link.host.filter(|host| host.format != object::BinaryFormat::MachO) else {
        fail!(Request, "name a Linux or Windows host with --host");
    };

    let mut code: Vec<_> = options.code.iter().collect();
    code.sort_by_key(|(gpu, _)| &gpu.0);
    let maps =
        code.iter().map(|(gpu, path)| open_code(gpu, path).in_file(path)).collect::<Result<Vec<_>>>()?;
    let mut entries = vec![(format!("host-{}-", host.canonical()), &[][..])];
    entries.extend(code.iter().zip(&maps).map(|((gpu, _), map)| (entry_id(gpu), &map[..])));
    check_compatible(&entries)?;
    let release = |part: &[u8]| maps.iter().for_each(|map| map.release(part));
    let (table, plain) = hip::assemble(&entries, hip::ALIGNMENT, &options.work, release)?;
    let shape = hip::Shape::new(&table.entries, plain.len());
    let compiled = maps.iter().map(|code| detected::rocm_compiler_of(code)).max().flatten();
    let requested = options.rocm.map(|rocm| rocm.0);
    let readers =
        hip::Readers { requested, keeps_form: options.plain, linked: None, compiled, present: None };
    let mut packed = None;
    let mut notes = Vec::new();
    match readers.version_for(None, shape) {
        Ok(version) => packed = hip::compress_checked(&plain, &table, version, options.level, &options.work)?,
        Err(obstacle @ hip::Obstacle::WouldNeed(release)) => {
            notes.push(format!(
                "the bundle stays plain, as {obstacle}; --rocm {release} allows compressing it"
            ));
        }
        // The user has asked for a plain bundle.
        Err(_) => {}
    }
    let bundle = packed.as_deref().unwrap_or(&plain);

    let symbols =
        [&fatbins[..], &handles].concat().iter().map(|name| String::from_utf8_lossy(name).into()).collect();
    let sections = [
        Data {
            section: ".hip_gpubin_handle",
            writable: true,
            exported: true,
            align: EMPTY_HANDLE.len() as u64,
            content: EMPTY_HANDLE,
            symbols: handles.into_iter().map(|name| (name, 0..EMPTY_HANDLE.len())).collect(),
        },
        Data {
            section: hip::SECTION,
            writable: false,
            exported: true,
            align: hip::ALIGNMENT as u64,
            content: bundle,
            symbols: fatbins.into_iter().map(|name| (name, 0..bundle.len())).collect(),
        },
    ];
    let file =
        Output::holding(path, &data_object::write(host.format, host.architecture, &sections).in_file(path)?)?;
    options.work.progress.check()?;
    file.commit()?;
    Ok(HipObjectReport {
        path: path.into(),
        device_bytes_before: plain.len() as u64,
        device_bytes_after: bundle.len() as u64,
        symbols,
        format_rocm: packed.and(shape.needs_compressed()).map(hip::Rocm),
        notes,
    })
}

/// Refuses a GPU that comes twice, or both with and without a feature. The `entries` are sorted.
fn check_compatible(entries: &[(String, &[u8])]) -> Result<()> {
    let ids = Vec::from_iter(entries.iter().filter_map(|(id, _)| EntryId::parse(id)));
    let repeated = ids.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| [&pair[0], &pair[1]]);
    if let Some([a, b]) = repeated.or(EntryId::find_conflict(&ids)) {
        fail!(Request, "{} and {} cannot be in one bundle", a.target, b.target);
    }
    Ok(())
}

/// AMD's other target is SPIR-V, which the runtime compiles.
fn takes_machine_code(gpu: &Gpu) -> bool {
    gpu.0.processor.starts_with("gfx")
}

fn entry_id(gpu: &Gpu) -> String {
    let triple = if takes_machine_code(gpu) { "hipv4-amdgcn" } else { "hip-spirv64" };
    format!("{triple}-amd-amdhsa--{gpu}")
}

/// Opens a code object, and checks it against its GPU name where its metadata names one.
fn open_code(gpu: &Gpu, path: &Path) -> Result<Mapped> {
    let map = Mapped::open(path)?;
    let Identity { kind, gpu: built } = identify(&map);
    let is_suitable = match Maker::of(&gpu.0) {
        Maker::Amd if takes_machine_code(gpu) => {
            kind == Kind::CodeObject && Elf::parse(&map)?.header.kind == ET_DYN
        }
        Maker::Amd => kind == Kind::Spirv,
        Maker::Nvidia | Maker::Intel => false,
    };
    if !is_suitable {
        fail!(Request, "not a linked AMD GPU code object for {gpu}");
    }
    match built.as_deref().and_then(Target::split) {
        Some(built) if built != gpu.0 => {
            fail!(Request, "it is code for {built}, not for {gpu}")
        }
        _ => Ok(map),
    }
}
