//! The files of device code that are named and counted, but never looked into or changed.

use memchr::memmem;

/// ROCm's archive of code objects: this magic, a `u32` version, and the `u64` offset of a MessagePack index.
const KPACK_MAGIC: &[u8] = b"KPAK";
const KPACK_INDEX_AT: usize = 8;
/// The key of its list of GPUs, as MessagePack stores it.
const KPACK_GPUS: &[u8] = b"\xaagfx_arches";
/// The first bytes of MessagePack's short lists and short strings, to which their length is added.
const SHORT_LIST: u8 = 0x90;
const SHORT_STRING: u8 = 0xa0;

const METAL_MAGIC: &[u8] = b"MTLB";

/// What `nvcc -optix-ir` and `nvcc -ltoir` write. The layout is taken from their output.
const NVVM_MAGIC: &[u8] = b"\xed\x43\x4e\x7f";
const NVVM_KIND_AT: usize = 0x0e;
const OPTIX_KIND: u16 = 2;
/// It is ten times the number in `sm_75`.
const NVVM_ARCHITECTURE_AT: usize = 0x1a;

/// Each format's header has at least this many bytes, and a zero among them. Text that begins with a magic has none.
const HEADER_LEN: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OtherFormat {
    Kpack,
    Metal,
    OptixIr,
    LtoIr,
}

fn short_at(bytes: &[u8], at: usize) -> Option<u16> {
    bytes.get(at..)?.first_chunk().map(|&short| u16::from_le_bytes(short))
}

impl OtherFormat {
    pub fn of(head: &[u8]) -> Option<Self> {
        let header = head.get(..HEADER_LEN).filter(|header| header.contains(&0))?;
        if header.starts_with(KPACK_MAGIC) {
            Some(Self::Kpack)
        } else if header.starts_with(METAL_MAGIC) {
            Some(Self::Metal)
        } else if header.starts_with(NVVM_MAGIC) {
            Some(if short_at(header, NVVM_KIND_AT) == Some(OPTIX_KIND) { Self::OptixIr } else { Self::LtoIr })
        } else {
            None
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Kpack => "kpack archive",
            Self::Metal => "Metal library",
            Self::OptixIr => "OptiX-IR",
            Self::LtoIr => "LTO-IR",
        }
    }

    /// The GPUs that a `file` says it is for.
    pub fn gpus(self, file: &[u8]) -> Option<String> {
        match self {
            Self::Kpack => kpack_gpus(file),
            Self::Metal => None,
            Self::OptixIr | Self::LtoIr => {
                let number = short_at(file, NVVM_ARCHITECTURE_AT).filter(|&number| number > 0)?;
                Some(format!("sm_{}", number / 10))
            }
        }
    }
}

fn kpack_gpus(file: &[u8]) -> Option<String> {
    let offset = u64::from_le_bytes(*file.get(KPACK_INDEX_AT..)?.first_chunk()?);
    let index = file.get(usize::try_from(offset).ok()?..)?;
    let mut rest = &index[memmem::find(index, KPACK_GPUS)? + KPACK_GPUS.len()..];
    let count = rest.split_off_first()?.checked_sub(SHORT_LIST).filter(|count| (1..16).contains(count))?;
    let mut gpus = Vec::new();
    for _ in 0..count {
        let len = rest.split_off_first()?.checked_sub(SHORT_STRING).filter(|&len| len < 32)?;
        let name = rest.split_off(..usize::from(len)).filter(|name| name.iter().all(u8::is_ascii_graphic))?;
        gpus.push(str::from_utf8(name).ok()?);
    }
    Some(gpus.join(","))
}
