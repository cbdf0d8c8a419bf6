//! A bundle around one code object, which `hipModuleLoad` takes in that file's place.

use super::encode::{self, assemble};
use super::rocm::Shape;
use super::section::ALIGNMENT;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::codec::Level;
use crate::device::amd_target;
use kernpress_binary::elf::raw::{EM_AMDGPU, ET_DYN, Header};
use kernpress_format::bundle::Entry;
use kernpress_format::ccob::Version;
use kernpress_format::target::Target;
use zerocopy::FromBytes;

/// The ID of the empty entry for the host begins so, and ends in the code's whole target. Nothing loads that entry, so
/// it can mark the bundle as one that was a bare file. A compiler's bundle of one code object must not become one.
pub const MARK: &str = "host-x86_64-kernpress-linux-gnu-";

/// The ID under which the runtime looks for code for `target`.
pub fn entry_id(target: &Target) -> String {
    format!("hipv4-amdgcn-amd-amdhsa--{target}")
}

/// A code object that can be wrapped.
#[derive(Debug)]
pub struct Wrapping<'a> {
    code: &'a [u8],
    target: &'a Target,
}

impl<'a> Wrapping<'a> {
    /// It is `None` unless `code` is linked, and its header gives all of its `target`.
    pub fn new(code: &'a [u8], target: &'a Target) -> Option<Self> {
        let (header, _) = Header::read_from_prefix(code).ok()?;
        let is_loadable =
            header.machine == EM_AMDGPU && header.kind == ET_DYN && amd_target::names_features(&header);
        is_loadable.then_some(Self { code, target })
    }

    /// The code's ID names no features. Tensile tries the file of each `xnack` variant until one loads, and HIP 6.3
    /// aborts on a compressed bundle that has nothing for the GPU. This way it refuses the code as it does a bare file.
    fn id(&self) -> String {
        entry_id(&Target { processor: self.target.processor.clone(), ..Target::default() })
    }

    pub fn shape(&self) -> Shape {
        let range = ALIGNMENT..ALIGNMENT + self.code.len();
        Shape::new([&Entry { id: self.id(), range: range.clone() }], range.end)
    }

    /// The compressed bundle. As with any other, there is none if it would contain its own magic.
    pub fn compress(&self, version: Version, level: Level, work: &Work) -> Result<Option<Vec<u8>>> {
        let entries = [(format!("{MARK}{}", self.target), &[][..]), (self.id(), self.code)];
        let (table, plain) = assemble(&entries, ALIGNMENT, work, |_| {})?;
        encode::compress(&plain, &table, version, level, work)
    }
}
