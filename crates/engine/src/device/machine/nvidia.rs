//! Asks NVIDIA's driver for its GPUs: <https://docs.nvidia.com/cuda/cuda-driver-api/group__CUDA__DEVICE.html>.
#![allow(unsafe_code)]

use crate::base::error::{Error, ErrorKind, Result, fail};
use libloading::Library;
use std::ffi::{c_int, c_uint};

const DRIVER: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

const SUCCESS: c_int = 0;
/// The toolkit's stub, which is only for linking, has been loaded.
const STUB_LIBRARY: c_int = 34;
const NO_DEVICE: c_int = 100;
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;

struct Driver {
    init: unsafe extern "system" fn(flags: c_uint) -> c_int,
    count: unsafe extern "system" fn(count: &mut c_int) -> c_int,
    device: unsafe extern "system" fn(device: &mut c_int, ordinal: c_int) -> c_int,
    attribute: unsafe extern "system" fn(value: &mut c_int, attribute: c_int, device: c_int) -> c_int,
}

impl Driver {
    fn new(library: &'static Library) -> std::result::Result<Self, libloading::Error> {
        // SAFETY: the types are those in `cuda.h`, and the library stays loaded.
        unsafe {
            Ok(Self {
                init: *library.get(b"cuInit")?,
                count: *library.get(b"cuDeviceGetCount")?,
                device: *library.get(b"cuDeviceGet")?,
                attribute: *library.get(b"cuDeviceGetAttribute")?,
            })
        }
    }
}

fn check(status: c_int) -> Result<()> {
    if status != SUCCESS {
        fail!(Request, "NVIDIA's driver did not list its GPUs (CUDA error {status}); name your GPUs");
    }
    Ok(())
}

/// Names such as `sm_89`. There are none without a driver.
pub fn gpus() -> Result<Vec<String>> {
    // Taking that for a machine without NVIDIA's GPUs would remove their code.
    if cfg!(all(target_os = "linux", target_feature = "crt-static")) {
        fail!(
            Request,
            "this static program cannot load NVIDIA's driver to find the GPUs; name them, or install the wheel"
        );
    }
    // SAFETY: the driver is made to be loaded at run time.
    let Ok(library) = (unsafe { Library::new(DRIVER) }) else { return Ok(Vec::new()) };
    // The driver starts threads, so it is never unloaded.
    let driver = Driver::new(Box::leak(Box::new(library)))
        .map_err(|error| Error::new(ErrorKind::Request, format_args!("{DRIVER}: {error}")))?;
    let mut gpus = Vec::new();
    // SAFETY: each call takes plain numbers, and writes at most one through its reference.
    unsafe {
        match (driver.init)(0) {
            NO_DEVICE | STUB_LIBRARY => return Ok(gpus),
            status => check(status)?,
        }
        let [mut count, mut device, mut major, mut minor] = [0; 4];
        check((driver.count)(&mut count))?;
        for ordinal in 0..count {
            check((driver.device)(&mut device, ordinal))?;
            check((driver.attribute)(&mut major, CAPABILITY_MAJOR, device))?;
            check((driver.attribute)(&mut minor, CAPABILITY_MINOR, device))?;
            gpus.push(format!("sm_{major}{minor}"));
        }
    }
    Ok(gpus)
}
