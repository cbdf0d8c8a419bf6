//! What the user should know of the names in `--keep` and `--drop`, and of the code that stays in spite of them.

use crate::device::gpu::{Gpu, Maker};
use crate::device::selection::{Ptx, Selection};
use crate::host::Host;
use crate::report::notes::Note;
use kernpress_format::target::{Fit, ORIN, Target};
use std::collections::BTreeSet;

/// Warns of each GPU to keep that has no machine code anywhere in the input, and of each to drop that has no code.
pub fn doubtful_names(targets: &BTreeSet<Target>, keep: &[Gpu], drop: &[Gpu]) -> Vec<Note> {
    let mut notes = Vec::new();
    for gpu in keep.iter().map(|gpu| &gpu.0) {
        let fitting =
            Vec::from_iter(targets.iter().filter(|target| target.fit(gpu).is_some() && !target.is_lto()));
        if fitting.is_empty() {
            continue;
        }
        match Maker::of(gpu) {
            Maker::Amd if fitting.iter().all(|target| target.fit(gpu) != Some(Fit::Native)) => {
                notes.push(Note::OnlyGenericCode(gpu.clone()));
            }
            // A cubin for an earlier GPU of the same generation is machine code too.
            Maker::Nvidia if fitting.iter().all(|target| target.is_ptx()) => {
                notes.push(Note::OnlyPtx(gpu.clone()))
            }
            Maker::Nvidia
                if gpu.nvidia_gpu() != Some(ORIN)
                    && fitting.iter().all(|target| target.fit(gpu) == Some(Fit::Possible)) =>
            {
                notes.push(Note::OnlyOrinCode(gpu.clone()));
            }
            Maker::Intel if fitting.iter().all(|target| target.fit(gpu) < Some(Fit::Generic)) => {
                notes.push(Note::OnlySpirv(gpu.clone()));
            }
            Maker::Amd | Maker::Nvidia | Maker::Intel => {}
        }
    }
    let needless = drop.iter().filter(|gpu| !targets.iter().any(|target| gpu.has_own(target)));
    notes.extend(needless.map(|gpu| Note::NothingDropped(gpu.code_name())));
    notes
}

/// Whether some code that `--drop` or `--ptx none` names stays for another GPU.
pub fn spares_code(host: &Host, selection: &Selection) -> bool {
    if selection.is_exact() || (selection.drop.is_empty() && selection.ptx != Ptx::None) {
        return false;
    }
    let is_named =
        |target: &Target| selection.drops(target) || (target.is_ptx() && selection.ptx == Ptx::None);
    host.shrinkable().any(|container| container.kept(selection).iter().any(is_named))
}
