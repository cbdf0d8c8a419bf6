//! Drops the debug information inside an AMD code object, which `strip` never reaches.

use kernpress_binary::elf::raw::{EM_AMDGPU, ET_DYN};
use kernpress_binary::elf::{Elf, Sections};

const SHF_COMPRESSED: u64 = 0x800;

/// The code object with its debug sections emptied, or `None` if that changes nothing or it is not
/// a linked code object. The loaded bytes and the section numbers stay as they are.
pub fn strip_debug(code: &[u8]) -> Option<Vec<u8>> {
    let elf = Elf::parse(code).ok()?;
    if elf.header.machine != EM_AMDGPU || elf.header.kind != ET_DYN {
        return None;
    }
    let mut sections = Sections::new(&elf);
    let mut has_changed = false;
    for (header, content) in &mut sections.list {
        let is_debug = elf.name(header).trim_start_matches(".rela").starts_with(".debug_");
        if is_debug && !header.is_loaded() && !content.is_empty() {
            // An empty section has no compression header either.
            header.flags &= !SHF_COMPRESSED;
            *content = Default::default();
            has_changed = true;
        }
    }
    if has_changed { sections.write().ok() } else { None }
}
