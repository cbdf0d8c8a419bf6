//! Tells from its bytes what a kernel is, and which GPU it is for.
//!
//! AMD's code objects are described in <https://llvm.org/docs/AMDGPUUsage.html#elf-code-object>, and PTX
//! in <https://docs.nvidia.com/cuda/parallel-thread-execution/>. NVIDIA publishes no layout of a cubin;
//! its flags are named as in LLVM's `BinaryFormat/ELF.h`.

use crate::kernel::amd_target;
use crate::kernel::ptx_tokens::Tokens;
use crate::text::decode_text;
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{EM_AMDGPU, EM_CUDA, Header};
use kernpress_format::bitcode;
use kernpress_loader::Kind;
use memchr::memmem;

/// The first word of a little-endian SPIR-V module.
pub const SPIRV_MAGIC: &[u8] = &0x0723_0203_u32.to_le_bytes();

/// The longest name of a GPU that is read.
const MAX_NAME: usize = 100;
/// How far into PTX its `.version` and `.target` may be, unless it begins with long comments, and how far if it does.
pub const PTX_HEAD: usize = 4096;
pub const LONG_PTX_HEAD: usize = 1 << 20;

/// Where an ELF header has the version of its ABI.
const EI_ABIVERSION: usize = 8;
/// The version of the cubin ABI that rearranged the flags, and added a note that names the toolkit.
const NEW_CUBIN_ABI: u8 = 8;
/// The flag for code such as `sm_90a`, before that version and from it.
const EF_CUDA_ACCELERATORS_V1: u32 = 0x800;
const EF_CUDA_ACCELERATORS: u32 = 0x8;
/// The flags that hold the architecture. The old ones have that of the PTX too.
const EF_CUDA_ARCHITECTURES_V1: u32 = 0x00ff_00ff;
const EF_CUDA_ARCHITECTURE: u32 = 0xff00;
/// An attribute in `.nv.compat` or `.nv.info` is a format, an ID and two more bytes. In one format the first of those is
/// its value, and in another the two are the length of a value that follows.
const BYTE_FORMAT: u8 = 2;
const SIZED_FORMAT: u8 = 4;
/// The attribute in which CUDA 13 says what that flag said.
pub const ACCELERATORS_ATTRIBUTE: u8 = 9;

/// What a kernel's bytes say about it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    pub kind: Kind,
    /// The GPU target that it names, if any.
    pub gpu: Option<String>,
}

pub fn identify(content: &[u8]) -> Identity {
    if let Ok(elf) = Elf::parse(content) {
        if elf.header.machine == EM_AMDGPU {
            let gpu = amd_target::of(&elf.header).or_else(|| target_in_notes(&elf));
            return Identity { kind: Kind::CodeObject, gpu };
        }
        if elf.header.machine == EM_CUDA {
            return Identity { kind: Kind::Cubin, gpu: Some(cubin_target(&elf)) };
        }
    }
    let kind = if content.starts_with(SPIRV_MAGIC) {
        Kind::Spirv
    } else if content.starts_with(bitcode::MAGIC) {
        Kind::Bitcode
    } else if let Some(target) = ptx_target(content) {
        return Identity { kind: Kind::Ptx, gpu: Some(target) };
    } else if !content.contains(&0) && str::from_utf8(content).is_ok() {
        Kind::Text
    } else {
        Kind::Binary
    };
    Identity { kind, gpu: None }
}

/// The part of a GPU's name, with its features, that `text` begins with.
fn leading_name(text: &[u8]) -> String {
    let name = text.iter().take(MAX_NAME).take_while(|&&c| c.is_ascii_alphanumeric() || b":+-".contains(&c));
    name.map(|&c| char::from(c)).collect()
}

/// A compiler's metadata has the target as text, such as `amdgcn-amd-amdhsa--gfx90a:xnack-`. LLVM 23 fills the empty
/// field with `unknown`.
fn target_in_notes(elf: &Elf) -> Option<String> {
    const MARKERS: [&[u8]; 2] = [b"amdhsa--gfx", b"amdhsa-unknown-gfx"];
    let notes = elf.content_of(".note");
    let end = MARKERS.iter().find_map(|marker| Some(memmem::find(notes, marker)? + marker.len()))?;
    Some(format!("gfx{}", leading_name(&notes[end..])))
}

/// Whether `head` begins as a PTX module must: with its version, after any comments. Source code that holds PTX in
/// a string does not.
pub fn begins_ptx(head: &[u8]) -> bool {
    ptx_target(head).is_some()
}

/// Whether comments fill the first half of `PTX_HEAD`, as a licence may.
pub fn begins_long_comment(content: &[u8]) -> bool {
    let text = decode_text(&content[..content.len().min(PTX_HEAD / 2)]);
    let mut tokens = Tokens::new(&text);
    // The last token may be a comment, or its first slash, that is cut short.
    content.len() >= PTX_HEAD
        && tokens.next().is_none_or(|token| token.text.starts_with(b"/") && tokens.at == text.len())
}

/// `.target sm_90` gives `compute_90`.
fn ptx_target(content: &[u8]) -> Option<String> {
    let head =
        &content[..content.len().min(if begins_long_comment(content) { LONG_PTX_HEAD } else { PTX_HEAD })];
    let text = decode_text(head);
    // A driver is given the stored bytes, so text that had to be converted is no PTX to it.
    if !head.ends_with(&text) {
        return None;
    }
    let mut tokens = Tokens::new(&text);
    tokens.accept(".version")?;
    tokens.find(|token| token.text == b".target")?;
    let model = tokens.next()?.text.strip_prefix(b"sm_")?;
    Some(format!("compute_{}", leading_name(model)))
}

pub fn has_old_cubin_abi(header: &Header) -> bool {
    header.ident[EI_ABIVERSION] < NEW_CUBIN_ABI
}

/// Such as `sm_90`, or `sm_90a` for code that runs on no other GPU.
fn cubin_target(elf: &Elf) -> String {
    cubin_model(&elf.header, has_accelerators_attribute(elf.content_of(".nv.compat")))
}

/// The same from a header. `is_specific` is what the rest of the cubin is known to say.
pub fn cubin_model(header: &Header, is_specific: bool) -> String {
    let is_old = has_old_cubin_abi(header);
    let [low_byte, second_byte, ..] = header.flags.to_le_bytes();
    let model = if is_old { low_byte } else { second_byte };
    let (_, accelerators) = cubin_target_flags(header);
    format!("sm_{model}{}", if is_specific || header.flags & accelerators != 0 { "a" } else { "" })
}

/// Which of a cubin's flags give its architecture, and which one its `a`.
pub fn cubin_target_flags(header: &Header) -> (u32, u32) {
    if has_old_cubin_abi(header) {
        (EF_CUDA_ARCHITECTURES_V1, EF_CUDA_ACCELERATORS_V1)
    } else {
        (EF_CUDA_ARCHITECTURE, EF_CUDA_ACCELERATORS)
    }
}

fn has_accelerators_attribute(section: &[u8]) -> bool {
    attributes(section).any(|own| matches!(own, [BYTE_FORMAT, ACCELERATORS_ATTRIBUTE, 1, _]))
}

/// The bytes of each attribute in a section of a cubin. The last may be cut short.
pub fn attributes(mut section: &[u8]) -> impl Iterator<Item = &[u8]> {
    const HEAD_LEN: usize = 4;
    std::iter::from_fn(move || {
        let value_len = match *section {
            [SIZED_FORMAT, _, low, high, ..] => u16::from_le_bytes([low, high]).into(),
            _ => 0,
        };
        section.split_off(..section.len().min(HEAD_LEN + value_len)).filter(|own| !own.is_empty())
    })
}
