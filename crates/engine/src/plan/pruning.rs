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
    // One warning speaks for a family, and only if it holds for all of it.
    let is_doubtful = |gpu: &&Gpu, has_code: &dyn Fn(&Gpu, &Target) -> bool| {
        let together = gpu.named_together();
        together[0] == **gpu && !together.iter().any(|own| targets.iter().any(|target| has_code(own, target)))
    };
    let has_binary =
        |gpu: &Gpu, target: &Target| target.is_intel() && target.fit(&gpu.0) >= Some(Fit::Generic);
    for gpu in keep.iter().filter(|gpu| is_doubtful(gpu, &has_binary)).map(|gpu| &gpu.0) {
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
            Maker::Intel => notes.push(Note::OnlySpirv(gpu.clone())),
            Maker::Amd | Maker::Nvidia => {}
        }
    }
    let needless = drop.iter().filter(|gpu| is_doubtful(gpu, &Gpu::has_own));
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
