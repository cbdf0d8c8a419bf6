//! One kernel with no container around it: an AMD code object, a cubin, PTX or SPIR-V.

use crate::base::error::{Context, Result};
use crate::base::sys::map::Bytes;
use crate::device::image::{Image, Plain};
use crate::device::kind::{Identity, SPIRV_MAGIC, begins_ptx, identify};
use crate::device::place::Place;
use crate::device::{cuda, hip};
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

/// Whether a file that begins with `head` is a kernel.
pub fn starts_kernel(head: &[u8]) -> bool {
    matches!(machine(head), Some(EM_AMDGPU | EM_CUDA)) || head.starts_with(SPIRV_MAGIC) || begins_ptx(head)
}

#[derive(Debug)]
pub struct Kernel<'a> {
    pub place: Place,
    pub stored: &'a [u8],
    kind: Kind,
    target: Option<Target>,
}

impl<'a> Kernel<'a> {
    pub fn new(code: &'a [u8], place: Place) -> Self {
        let Identity { kind, gpu } = identify(code);
        // A damaged one is listed with no GPU, and refused only by a command that needs its code.
        let kind = match machine(code) {
            Some(EM_AMDGPU) => Kind::CodeObject,
            Some(_) => Kind::Cubin,
            None => kind,
        };
        let is_known = |target: &Target| target.is_nvidia() || kind == Kind::CodeObject;
        Self { place, stored: code, kind, target: gpu.and_then(|gpu| Target::split(&gpu)).filter(is_known) }
    }

    fn noun(&self) -> &'static str {
        match self.kind {
            Kind::CodeObject => "code object",
            Kind::Cubin => "cubin",
            Kind::Ptx => "PTX",
            _ => "SPIR-V",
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
            Some(target) if self.kind == Kind::CodeObject => hip::entry_id(target),
            Some(target) => target.to_string(),
            None => self.noun().into(),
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
        match self.kind {
            Kind::CodeObject => hip::strip_debug(image),
            Kind::Cubin | Kind::Ptx => cuda::strip_file(image),
            _ => None,
        }
    }

    pub fn is_cubin(&self) -> bool {
        self.kind == Kind::Cubin
    }

    pub fn is_code_object(&self) -> bool {
        self.kind == Kind::CodeObject
    }

    /// It is `None` unless the kernel is a code object that a bundle can hold.
    pub fn wrapping(&self) -> Option<hip::Wrapping<'_>> {
        hip::Wrapping::new(self.stored, self.target.as_ref()?)
    }
}
