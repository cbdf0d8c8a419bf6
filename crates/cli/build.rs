//! On Linux, builds the C library, which `kernpress sdk` carries inside the program. Elsewhere that
//! would make clang a need of every build, so `sdk` builds the library when it is asked.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(has_sdk, carries_library)");
    #[cfg(feature = "sdk")]
    if let Err(error) = prepare_sdk() {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}

#[cfg(feature = "sdk")]
fn prepare_sdk() -> Result<(), Box<dyn std::error::Error>> {
    use std::{env, path::PathBuf};

    let target = env::var("TARGET")?;
    println!("cargo::rustc-cfg=has_sdk");
    println!("cargo::rustc-env=KERNPRESS_TARGET={target}");
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    println!("cargo::rustc-cfg=carries_library");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo has not set OUT_DIR")?);
    // The library is the same for every profile, so they share one build in the target folder.
    let scratch = out.ancestors().nth(4).unwrap_or(&out).join("loader");
    Ok(kernpress_builder::Library::build(&target.parse()?, &scratch)?.write(&out)?)
}
