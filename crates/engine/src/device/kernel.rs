//! One kernel with no container around it: an AMD code object, a cubin, PTX, SPIR-V, an Intel GPU's binary, or
//! a file in one of the other formats.

use crate::base::error::{Context, Result};
use crate::base::sys::map::Bytes;
use crate::device::image::{Image, Plain};
use crate::device::kind::{Identity, SPIRV_MAGIC, begins_ptx, identify};
use crate::device::other_formats::OtherFormat;
use crate::device::place::Place;
use crate::device::{cuda, hip, intel, spirv};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{EM_AMDGPU, EM_CUDA, Header};
use kernpress_format::target::Target;
use kernpress_loader::Kind;
use zerocopy::FromBytes;

/// The machine that an ELF file is for.
pub fn machine(head: &[u8]) -> Option<u16> {
    let (header, _) = Header::read_from_prefix(head).ok()?;
    head.starts_with(Elf::MAGIC).then_some(header.machine)
}

/// Whether a file that begins with `head` is an ELF file for a GPU.
pub fn starts_elf_kernel(head: &[u8]) -> bool {
    matches!(machine(head), Some(EM_AMDGPU | EM_CUDA)) || intel::starts_binary(head)
}

/// Whether a file that begins with `head` is a kernel.
pub fn starts_kernel(head: &[u8]) -> bool {
    starts_elf_kernel(head)
        || head.starts_with(SPIRV_MAGIC)
        || OtherFormat::of(head).is_some()
        || begins_ptx(head)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Format {
    CodeObject,
    Cubin,
    Ptx,
    Spirv,
    Intel,
    Other(OtherFormat),
    Unknown,
}

#[derive(Debug)]
pub struct Kernel<'a> {
    pub place: Place,
    pub stored: &'a [u8],
    format: Format,
    /// The only GPUs that it runs on. Without one, no flag removes it.
    target: Option<Target>,
    /// The GPUs that it is built for, which are shown if it has no target.
    built_for: Option<String>,
}

impl<'a> Kernel<'a> {
    /// A damaged one is listed with no GPU, and refused only by a command that needs its code.
    pub fn new(code: &'a [u8], place: Place) -> Self {
        let unknown = Self { place, stored: code, format: Format::Unknown, target: None, built_for: None };
        if let Some(format) = OtherFormat::of(code) {
            let built_for = format.gpus(code).map(|gpus| format!("{gpus} ({})", format.noun()));
            return Self { format: Format::Other(format), built_for, ..unknown };
        }
        if intel::starts_binary(code) {
            let binary = intel::Binary::parse(code).unwrap_or_default();
            let built_for = binary.gpu.as_ref().map(Target::to_string);
            return Self { format: Format::Intel, target: binary.target(), built_for, ..unknown };
        }
        let Identity { kind, gpu } = identify(code);
        let format = match (machine(code), kind) {
            (Some(EM_AMDGPU), _) => Format::CodeObject,
            (Some(_), _) => Format::Cubin,
            (None, Kind::Ptx) => Format::Ptx,
            (None, Kind::Spirv) => Format::Spirv,
            (None, _) => Format::Unknown,
        };
        let is_known = |target: &Target| target.is_nvidia() || format == Format::CodeObject;
        Self { format, target: gpu.and_then(|gpu| Target::split(&gpu)).filter(is_known), ..unknown }
    }

    fn noun(&self) -> &'static str {
        match self.format {
            Format::CodeObject => "code object",
            Format::Cubin => "cubin",
            Format::Ptx => "PTX",
            Format::Spirv => "SPIR-V",
            Format::Intel => "Intel GPU binary",
            Format::Other(format) => format.noun(),
            Format::Unknown => "device code",
        }
    }

    pub fn form(&self) -> String {
        format!("bare {}", self.noun())
    }

    pub fn images(&self) -> Vec<Image> {
        if self.place.is_embedded() && cuda::trim::is_cleared(self.stored) {
            return Vec::new();
        }
        let id = match &self.target {
            Some(target) if self.is_code_object() => hip::entry_id(target),
            Some(target) => target.to_string(),
            None => self.built_for.clone().unwrap_or_else(|| self.noun().into()),
        };
        vec![Image::plain(id, self.target.clone(), self.stored.len())]
    }

    pub fn plain_len(&self) -> usize {
        self.stored.len()
    }

    pub fn read(&self) -> Result<Plain<'a>> {
        if self.stored.starts_with(Elf::MAGIC) {
            Elf::parse(self.stored).at(self.noun())?;
        }
        Ok(Plain::of_whole([Bytes::Borrowed(self.stored)]))
    }

    pub fn without_debug(&self, image: &[u8]) -> Option<Vec<u8>> {
        match self.format {
            Format::CodeObject => hip::strip_debug(image),
            Format::Cubin | Format::Ptx => cuda::strip_file(image),
            Format::Spirv => spirv::strip_debug(image),
            Format::Intel | Format::Other(_) | Format::Unknown => None,
        }
    }

    pub fn is_cubin(&self) -> bool {
        self.format == Format::Cubin
    }

    pub fn is_code_object(&self) -> bool {
        self.format == Format::CodeObject
    }

    pub fn has_target(&self) -> bool {
        self.target.is_some()
    }

    /// Whether it is in a format that is only named and counted.
    pub fn is_other_format(&self) -> bool {
        matches!(self.format, Format::Other(_))
    }

    /// It is `None` unless the kernel is a code object that a bundle can hold.
    pub fn wrapping(&self) -> Option<hip::Wrapping<'_>> {
        hip::Wrapping::new(self.stored, self.target.as_ref()?)
    }
}
