//! The GPUs of this machine.

mod amd;
mod nvidia;

use crate::base::error::{Result, fail};
use kernpress_format::target::Target;
use std::collections::BTreeSet;

/// One of each kind, integrated ones too. There is at least one.
pub fn gpus() -> Result<BTreeSet<Target>> {
    let mut gpus = BTreeSet::new();
    for name in nvidia::gpus()?.into_iter().chain(amd::gpus()?) {
        let Some(gpu) = Target::from_name(&name) else {
            fail!(Unsupported, "this machine reports a GPU that is not known, {name}; name your GPUs");
        };
        gpus.insert(gpu);
    }
    if gpus.is_empty() {
        fail!(
            Request,
            "no GPU was found on this machine, as in most image builds; name the one that the result will run on, \
             such as L4 or MI300X"
        );
    }
    Ok(gpus)
}
