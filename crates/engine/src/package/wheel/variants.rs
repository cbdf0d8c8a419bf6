//! Wheel variants: a wheel's `variant.json`, a release's index, and the rules of the GPU makers' providers.
//!
//! These are drafts, and no other module knows their format. See <https://peps.python.org/pep-0825/> and
//! <https://peps.python.org/pep-0850/>.

use super::name::WheelName;
use crate::base::error::{Result, fail};
use crate::device::gpu::{Gpu, Maker};
use crate::device::pick;
use crate::device::release::Release;
use crate::device::runtime::Runtime;
use crate::device::verdict::{Change, Changes, Code, Status};
use crate::package::json;
use kernpress_format::intel;
use kernpress_format::target::Target;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;

const SCHEMA: &str = "https://variants-schema.wheelnext.dev/peps/850/v0.2.0.json";
/// Its name in a wheel's `.dist-info` directory.
pub const FILE_NAME: &str = "variant.json";

struct Provider {
    namespace: &'static str,
    /// The feature whose values are GPUs, such as `gfx942`, `90_real` and `90_virtual`.
    gpu_feature: &'static str,
    package: &'static str,
    plugin: &'static str,
}

const NVIDIA: Provider = Provider {
    namespace: "nvidia",
    gpu_feature: "sm_arch",
    package: "nvidia-variant-provider",
    plugin: "nvidia_variant_provider.plugin:NvidiaVariantPlugin",
};
const AMD: Provider = Provider {
    namespace: "amd",
    gpu_feature: "gfx_arch",
    package: "rocm-bootstrap",
    plugin: "rocm_bootstrap.variant_provider:AMDVariantPlugin",
};
const INTEL: Provider = Provider {
    namespace: "intel",
    gpu_feature: "device_ip",
    package: "intel-variant-provider",
    plugin: "intel_variant_provider.plugin:IntelVariantPlugin",
};

/// It counts before the GPU when an installer ranks variants, and the newest that the driver meets wins.
const OLDEST_DRIVER: &str = "cuda_version_lower_bound";
/// NVIDIA's provider reports nothing on an older driver, or of an older GPU.
const FIRST_DRIVER: Release = Release::new(11, 0);
const FIRST_GPU: u16 = 50;

impl Provider {
    fn of(maker: Maker) -> &'static Self {
        match maker {
            Maker::Nvidia => &NVIDIA,
            Maker::Amd => &AMD,
            Maker::Intel => &INTEL,
        }
    }

    fn gpu_pointer(&self) -> String {
        format!("/{}/{}", self.namespace, self.gpu_feature)
    }
}

/// The compute capabilities whose variants a GPU takes. It prefers the highest.
pub(super) fn taken_by_nvidia(gpu: u16) -> RangeInclusive<u16> {
    (gpu / 10 * 10).max(FIRST_GPU)..=gpu
}

pub(super) fn nvidia_value(capability: u16) -> String {
    format!("{capability}_real")
}

/// An AMD GPU takes only its own value. That has no features and no stepping.
pub(super) fn amd_value(processor: &str) -> &str {
    processor.strip_suffix("-strict").unwrap_or(processor)
}

/// The GPUs whose variants an Intel GPU takes: its own, and failing that the one for the first of its family.
pub(super) fn taken_by_intel(gpu: &Target) -> Vec<Target> {
    let first = intel::family_of(&gpu.processor).map(|family| intel::target(intel::members(family)[0]));
    [gpu.clone()].into_iter().chain(first).collect()
}

pub(super) fn intel_value(gpu: &Target) -> Option<String> {
    intel::version(&gpu.processor).map(intel::dotted)
}

/// The machines that a variant is for.
#[derive(Debug, Clone)]
pub struct Variant {
    pub label: String,
    pub maker: Maker,
    pub gpu_values: BTreeSet<String>,
    pub oldest_driver: Option<Release>,
}

impl Variant {
    fn properties(&self) -> Value {
        let Provider { namespace, gpu_feature, .. } = *Provider::of(self.maker);
        let mut features = json!({ gpu_feature: self.gpu_values });
        if let Some(driver) = self.oldest_driver.filter(|&driver| driver >= FIRST_DRIVER) {
            features[OLDEST_DRIVER] = json!([driver.without_patch()]);
        }
        json!({ namespace: features })
    }
}

/// A release's index, or one wheel's `variant.json`. Both have one form.
#[derive(Debug, Clone)]
pub struct Variants(Value);

impl Default for Variants {
    fn default() -> Self {
        let priorities = json!({ "namespace": [] });
        Self(json!({ "$schema": SCHEMA, "default-priorities": priorities, "providers": {}, "variants": {} }))
    }
}

impl Variants {
    /// The name of the index, which lies beside the wheels.
    pub fn index_name(wheel: &WheelName) -> String {
        format!("{}-variants.json", wheel.release())
    }

    pub fn parse(text: &[u8]) -> Result<Self> {
        let document = json::parse(text)?;
        if document["$schema"] != SCHEMA {
            fail!(Unsupported, "its schema is not {SCHEMA}");
        }
        let has_objects = document["providers"].is_object() && document["variants"].is_object();
        if !has_objects || !document["default-priorities"]["namespace"].is_array() {
            fail!(Damaged, "it lacks its providers, their priorities or its variants");
        }
        Ok(Self(document))
    }

    /// The new provider comes last, as the list of an earlier wheel must be the start of each later one.
    pub fn add_provider(&mut self, maker: Maker) {
        let Provider { namespace, package, plugin, .. } = *Provider::of(maker);
        if let Some(order) = self.0["default-priorities"]["namespace"].as_array_mut()
            && !order.contains(&namespace.into())
        {
            order.push(namespace.into());
            self.0["providers"][namespace] = json!({ "requires": [package], "plugin-api": plugin });
        }
    }

    pub fn insert(&mut self, variant: &Variant) {
        self.0["variants"][&variant.label] = variant.properties();
    }

    /// Whether it gives the variant's label to other machines.
    pub fn contradicts(&self, variant: &Variant) -> bool {
        self.0["variants"].get(&variant.label).is_some_and(|own| *own != variant.properties())
    }

    /// Whether the `index` gives this `label` to the same machines, and has all of the providers in their order.
    pub fn agrees_on(&self, index: &Self, label: &str) -> bool {
        let order =
            |own: &Self| own.0["default-priorities"]["namespace"].as_array().cloned().unwrap_or_default();
        let mut providers = self.0["providers"].as_object().into_iter().flatten();
        self.0["variants"][label] == index.0["variants"][label]
            && order(index).starts_with(&order(self))
            && providers.all(|(namespace, own)| index.0["providers"][namespace] == *own)
    }

    pub fn has_one_driver(&self, labels: [&str; 2]) -> bool {
        let [first, second] = labels.map(|label| &self.0["variants"][label][NVIDIA.namespace][OLDEST_DRIVER]);
        first == second
    }

    /// Whether it gives the variant's label to the variant's GPUs, whatever their driver is.
    pub fn has_gpus_of(&self, variant: &Variant) -> bool {
        let pointer = Provider::of(variant.maker).gpu_pointer();
        self.0["variants"][&variant.label].pointer(&pointer) == Some(&json!(variant.gpu_values))
    }

    /// The `variant.json` of one wheel of this release.
    pub fn only(&self, variant: &Variant) -> Self {
        let mut own = self.clone();
        own.0["variants"] = json!({ &variant.label: variant.properties() });
        own
    }

    pub fn to_text(&self) -> Vec<u8> {
        format!("{:#}\n", self.0).into()
    }
}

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

    let oldest_driver = format!("/{}/{OLDEST_DRIVER}", NVIDIA.namespace);
    let mut document = json::parse(text)?;
    let variants = document.get_mut("variants").and_then(Value::as_object_mut);
    for variant in variants.into_iter().flat_map(|all| all.values_mut()) {
        for feature in [&AMD, &NVIDIA, &INTEL].map(Provider::gpu_pointer) {
            if let Some(Value::Array(gpus)) = variant.pointer_mut(&feature).filter(|gpus| gpus[0].is_string())
            {
                gpus.retain(|gpu| !is_lost(gpu));
                if gpus.is_empty() {
                    fail!(Request, "it offers the wheel only for GPUs that lose their code");
                }
            }
        }
        if let (Some(Value::Array(bounds)), Some(needed)) = (variant.pointer_mut(&oldest_driver), needed) {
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
