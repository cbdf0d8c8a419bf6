//! A wheel's `variant.json`, by which an installer picks the wheel for a GPU. See <https://peps.python.org/pep-0825/>.

use crate::base::error::{Result, fail};
use crate::device::gpu::Gpu;
use crate::device::pick;
use crate::device::release::Release;
use crate::device::runtime::Runtime;
use crate::device::verdict::{Change, Changes, Code, Status};
use crate::package::json;
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::Path;

/// The features whose values are GPUs, such as `gfx942`, `90_real` and `90_virtual`.
const GPU_FEATURES: [&str; 2] = ["/amd/gfx_arch", "/nvidia/sm_arch"];
const OLDEST_DRIVER: &str = "/nvidia/cuda_version_lower_bound";

pub fn is_variant(text: &[u8]) -> bool {
    json::parse(text).is_ok_and(|document| document["variants"].is_object())
}

/// The text without the GPUs that the `changes` take away, and with the driver that they need.
pub fn updated(text: &[u8], changes: &BTreeSet<Change>) -> Result<Vec<u8>> {
    let mut all = Changes::default();
    all.add(Path::new(""), changes.iter().cloned());
    let is_lost = |value: &Value| {
        let name =
            value.as_str().unwrap_or_default().replace("_real", "-real").replace("_virtual", "-virtual");
        let Ok(gpu) = name.parse::<Gpu>() else { return false };
        let has_code = |images: &[Code]| images.iter().any(|code| gpu.names(&code.target));
        if name.ends_with("-virtual")
            && changes.iter().any(|own| has_code(&own.before) && !has_code(&own.after))
        {
            return true;
        }
        let verdicts = all.verdicts(std::slice::from_ref(&gpu));
        // Where the settings of an AMD GPU fare differently, each has a verdict of its own.
        let processor = gpu.0.compute_capability().map_or(gpu.0.clone(), pick::nvidia).processor;
        verdicts.iter().any(|own| own.status == Status::Lost && own.gpu.split(':').next() == Some(&processor))
    };
    let verdicts = all.verdicts(&[]);
    let needed =
        verdicts.iter().filter(|own| own.runtime == Runtime::Cuda).filter_map(|own| own.raised_to).max();

    let mut document = json::parse(text)?;
    let variants = document.get_mut("variants").and_then(Value::as_object_mut);
    for variant in variants.into_iter().flat_map(|all| all.values_mut()) {
        for feature in GPU_FEATURES {
            if let Some(Value::Array(gpus)) = variant.pointer_mut(feature).filter(|gpus| gpus[0].is_string())
            {
                gpus.retain(|gpu| !is_lost(gpu));
                if gpus.is_empty() {
                    fail!(Request, "it offers the wheel only for GPUs that lose their code");
                }
            }
        }
        if let (Some(Value::Array(bounds)), Some(needed)) = (variant.pointer_mut(OLDEST_DRIVER), needed) {
            for bound in bounds.iter_mut() {
                if bound.as_str().and_then(Release::parse).is_some_and(|old| old < needed) {
                    *bound = needed.without_patch().to_string().into();
                }
            }
            bounds.dedup();
        }
    }
    Ok(json::rewritten(text, &document))
}
