//! Compares the sections that the loader does not see, in a file that has lost its symbols.

use crate::elf::Elf;
use crate::elf::raw::*;
use std::collections::BTreeMap;

impl Elf<'_> {
    /// The first of the `old` file's sections that should have stayed as it was, and has not. The debug link is among
    /// those. The build ID is loaded, and so is compared with the rest of the memory.
    pub(crate) fn lost_section(&self, old: &Elf) -> Option<String> {
        let mut own = BTreeMap::<_, Vec<&Section>>::new();
        for section in self.sections.iter().rev() {
            own.entry((self.name(section), section.kind, section.flags)).or_default().push(section);
        }
        let strippable = old.strippable_sections();
        for (index, before) in old.sections.iter().enumerate() {
            if strippable.contains(&index) || before.kind == SHT_NULL {
                continue;
            }
            let name = old.name(before);
            let after = own.get_mut(&(name.clone(), before.kind, before.flags)).and_then(Vec::pop);
            // Another tool may have taken the removed names out.
            let is_compared = !before.is_loaded() && index != old.names_index;
            if after.is_none_or(|after| is_compared && self.content(after) != old.content(before)) {
                return Some(name);
            }
        }
        None
    }
}
