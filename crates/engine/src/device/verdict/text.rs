//! The words for verdicts that the report and the advice share.

use super::change::sycl_device;
use super::status::{Status, Verdict};
use crate::device::release::Release;
use crate::device::runtime::Runtime;
use kernpress_format::intel::GENERIC_IR;
use kernpress_format::target::Target;
use std::collections::BTreeMap;

/// Such as "sm_75 (T4/RTX 20), sm_80 (A100)", or the same without the products.
pub fn name_gpus(verdicts: &[&Verdict], with_products: bool) -> String {
    let name = |verdict: &&Verdict| match verdict.products {
        Some(products) if with_products => format!("{} ({products})", verdict.gpu),
        _ if verdict.gpu == Verdict::FUTURE => "future NVIDIA GPUs".into(),
        _ if verdict.gpu == sycl_device().processor => "SYCL devices".into(),
        _ if verdict.gpu == GENERIC_IR => "other Intel GPUs (SPIR-V)".into(),
        _ if Target::split(&verdict.gpu).is_some_and(|gpu| gpu.is_spirv()) => {
            "other AMD GPUs (SPIR-V)".into()
        }
        _ => verdict.gpu.clone(),
    };
    Vec::from_iter(verdicts.iter().map(name)).join(", ")
}

/// One sentence for each driver or runtime version that some GPU now needs, and one for each that it no longer needs.
pub fn describe_minimums(verdicts: &[Verdict]) -> Vec<String> {
    let running = || verdicts.iter().filter(|verdict| verdict.status != Status::Lost);
    let mut raised = BTreeMap::<(Runtime, Release), Vec<&Verdict>>::new();
    let mut lowered = raised.clone();
    for verdict in running() {
        if let Some(release) = verdict.raised_to {
            raised.entry((verdict.runtime, release)).or_default().push(verdict);
        } else if let Some(release) = verdict.minimum_before.filter(|&old| Some(old) > verdict.minimum_after)
        {
            lowered.entry((verdict.runtime, release)).or_default().push(verdict);
        }
    }
    // The GPUs go unnamed where the sentence holds for all of the vendor's.
    let on = |runtime: Runtime, gpus: &[&Verdict], holds: &dyn Fn(&Verdict) -> bool| {
        let mut own =
            running().filter(|verdict| verdict.runtime == runtime && verdict.gpu != Verdict::FUTURE);
        if own.all(holds) { String::new() } else { format!(" on {}", name_gpus(gpus, false)) }
    };
    let raised = raised.iter().map(|(&(runtime, release), gpus)| {
        let is_alone = raised.keys().filter(|(other, _)| *other == runtime).count() == 1;
        let on = on(runtime, gpus, &|verdict| is_alone && verdict.minimum_after >= Some(release));
        format!("now needs {} or later{on}", runtime.describe(release))
    });
    let lowered = lowered.iter().map(|(&(runtime, release), gpus)| {
        let on = on(runtime, gpus, &|verdict| verdict.minimum_after < Some(release));
        format!("no longer needs {}{on}", runtime.describe(release))
    });
    raised.chain(lowered).collect()
}
