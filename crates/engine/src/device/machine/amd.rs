//! Reads AMD's GPUs from the topology of Linux's KFD driver, as the HSA runtime does.

use crate::base::error::{Context, Result, fail};
use std::io::ErrorKind::{NotFound, PermissionDenied};
use std::path::PathBuf;
use std::{env, fs};

const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology";
/// It names another directory, such as a copy from the machine that the result is for.
const TOPOLOGY_VARIABLE: &str = "KERNPRESS_KFD_TOPOLOGY";
/// With this, the runtime loads another processor's code.
const OVERRIDE_VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";

fn name(major: u32, minor: u32, stepping: u32) -> String {
    format!("gfx{major}{minor:x}{stepping:x}")
}

/// Names such as `gfx90a`. There are none without the driver.
pub fn gpus() -> Result<Vec<String>> {
    let nodes = env::var_os(TOPOLOGY_VARIABLE).map_or(TOPOLOGY.into(), PathBuf::from).join("nodes");
    let mut gpus = Vec::new();
    let listing = match fs::read_dir(&nodes) {
        Err(error) if error.kind() == NotFound => return Ok(gpus),
        listing => listing.in_file(&nodes)?,
    };
    for node in listing {
        let path = node.in_file(&nodes)?.path().join("properties");
        let properties = match fs::read_to_string(&path) {
            // A container sees the nodes of the GPUs that it was not given, and may not read them.
            Err(error) if error.kind() == PermissionDenied => continue,
            properties => properties.in_file(&path)?,
        };
        let property = |wanted: &str| {
            let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
            pairs.find(|&(key, _)| key == wanted).and_then(|(_, value)| value.trim().parse::<u32>().ok())
        };
        match (property("gfx_target_version").unwrap_or(0), property("simd_count").unwrap_or(0)) {
            // The node is a CPU.
            (0, 0) => {}
            (0, _) => fail!(Unsupported, "{} does not say which GPU it is; name your GPUs", path.display()),
            (version, _) => gpus.push(name(version / 10_000, version / 100 % 100, version % 100)),
        }
    }
    if let Ok(version) = env::var(OVERRIDE_VARIABLE)
        && let [Ok(major), Ok(minor), Ok(stepping)] = Vec::from_iter(version.split('.').map(str::parse))[..]
        && !gpus.is_empty()
    {
        gpus.push(name(major, minor, stepping));
    }
    Ok(gpus)
}
