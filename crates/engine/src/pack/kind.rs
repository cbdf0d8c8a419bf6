//! Tells from its bytes what a kernel is, and which GPU it is for.

use kernpress_elf::Elf;
use kernpress_elf::raw::{EM_AMDGPU, EM_CUDA};
use kernpress_format::bitcode;
use kernpress_loader::Kind;
use memchr::memmem;

/// The kind of `content`, and the GPU target that it names, if any.
pub fn identify(content: &[u8]) -> (Kind, Option<String>) {
    let word_after = |text: &[u8], marker: &[u8]| {
        let rest = &text[memmem::find(text, marker)? + marker.len()..];
        let word = rest.iter().take(100).take_while(|&&c| c.is_ascii_alphanumeric() || b":+-".contains(&c));
        Some(word.map(|&c| char::from(c)).collect::<String>())
    };
    match Elf::parse(content) {
        Ok(elf) if elf.header.machine == EM_AMDGPU => {
            let note =
                elf.find(".note").ok().flatten().map_or(&[][..], |index| elf.content(&elf.sections[index]));
            (Kind::CodeObject, word_after(note, b"amdhsa--gfx").map(|model| format!("gfx{model}")))
        }
        Ok(elf) if elf.header.machine == EM_CUDA => {
            // The flags were rearranged in version 8 of the ABI.
            let flags = if elf.header.ident[8] < 8 { elf.header.flags } else { elf.header.flags >> 8 };
            (Kind::Cubin, Some(format!("sm_{}", flags & 0xff)))
        }
        _ if content.starts_with(&[3, 2, 0x23, 7]) => (Kind::Spirv, None),
        _ if content.starts_with(bitcode::MAGIC) => (Kind::Bitcode, None),
        _ => {
            let text = &content[..content.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
            match word_after(&text[..text.len().min(4096)], b"\n.target sm_") {
                Some(model) => (Kind::Ptx, Some(format!("compute_{model}"))),
                None if !content.contains(&0) && str::from_utf8(content).is_ok() => (Kind::Text, None),
                None => (Kind::Binary, None),
            }
        }
    }
}
