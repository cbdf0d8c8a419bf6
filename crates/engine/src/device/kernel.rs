//! One kernel with no container around it: an AMD code object, a cubin, PTX or SPIR-V.

use crate::base::error::{Context, Result};
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::device::container::{Container, Image, Packing, Place, Plain, Stored};
use crate::device::floor::Runtime;
use crate::device::kind::{Identity, SPIRV_MAGIC, begins_ptx, identify};
use crate::device::policy::Policy;
use crate::device::release::Release;
use crate::device::vendor::{Add, Area, Descriptors, Vendor};
use crate::device::{cuda, hip};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{EM_AMDGPU, EM_CUDA, Header};
use kernpress_format::target::Target;
use kernpress_loader::Kind;
use zerocopy::FromBytes;

#[derive(Debug)]
pub struct Kernels;

/// The machine that an ELF file is for.
pub fn machine(head: &[u8]) -> Option<u16> {
    let (header, _) = Header::read_from_prefix(head).ok()?;
    head.starts_with(Elf::MAGIC).then_some(header.machine)
}

impl Vendor for Kernels {
    fn noun(&self) -> &'static str {
        "kernel"
    }

    /// Its reader is whatever program opens it.
    fn runtime(&self) -> Option<Runtime> {
        None
    }

    fn alignment(&self) -> u64 {
        1
    }

    fn begins_file(&self, head: &[u8]) -> bool {
        matches!(machine(head), Some(EM_AMDGPU | EM_CUDA))
            || head.starts_with(SPIRV_MAGIC)
            || begins_ptx(head)
    }

    fn find<'a>(&self, area: &Area<'a, '_>, add: &mut Add<'a, '_>) -> Result<Descriptors> {
        add(Box::new(Kernel::new(area.data, area.start.clone())))?;
        Ok(Descriptors::default())
    }
}

#[derive(Debug)]
pub struct Kernel<'a> {
    place: Place,
    code: &'a [u8],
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
        Self { place, code, kind, target: gpu.and_then(|gpu| Target::split(&gpu)).filter(is_known) }
    }

    fn noun(&self) -> &'static str {
        match self.kind {
            Kind::CodeObject => "code object",
            Kind::Cubin => "cubin",
            Kind::Ptx => "PTX",
            _ => "SPIR-V",
        }
    }
}

impl Container for Kernel<'_> {
    fn place(&self) -> &Place {
        &self.place
    }

    fn stored(&self) -> &[u8] {
        self.code
    }

    fn form(&self) -> String {
        format!("bare {}", self.noun())
    }

    fn is_compressed(&self) -> bool {
        false
    }

    fn images(&self) -> Vec<Image> {
        let id = match &self.target {
            Some(target) if self.kind == Kind::CodeObject => hip::entry_id(target),
            Some(target) => target.to_string(),
            None => self.noun().into(),
        };
        let len = self.code.len();
        vec![Image { id, target: self.target.clone(), len, stored_share: len, plain_share: len }]
    }

    fn plain_len(&self) -> usize {
        self.code.len()
    }

    fn read(&self, _: bool, _: &Work) -> Result<Plain<'_>> {
        if self.code.starts_with(Elf::MAGIC) {
            Elf::parse(self.code).at(self.noun())?;
        }
        let mut plain = Plain::default();
        plain.add_whole(Bytes::Borrowed(self.code));
        Ok(plain)
    }

    fn store(&self, _: &Policy) -> Result<Stored<'_>> {
        Ok(Stored::unchanged(self.code))
    }

    fn minimum_releases(&self, packings: &[Packing]) -> Vec<Option<Release>> {
        let wrapping = self.target.as_ref().and_then(|target| hip::Wrapping::new(self.code, target));
        let wrapped = wrapping.filter(|_| packings == [Packing::Bundle]);
        vec![wrapped.and_then(|wrapping| wrapping.shape().needs_compressed())]
    }

    fn without_debug(&self, image: &[u8]) -> Option<Vec<u8>> {
        match self.kind {
            Kind::CodeObject => hip::strip_debug(image),
            Kind::Cubin | Kind::Ptx => cuda::strip_file(image),
            _ => None,
        }
    }

    fn loose_kernel(&self) -> Option<usize> {
        Some(0)
    }
}
