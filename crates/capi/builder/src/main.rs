//! The program behind `crates/capi/build-library`.

use kernpress_builder::{Library, Sources, Target};
use std::path::Path;
use std::{env, error::Error, process::ExitCode};

fn build() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let (checkout, scratch, folder, target) = match &arguments[..] {
        [checkout, scratch, folder] => (checkout, scratch, folder, Target::of_rustc()?),
        [checkout, scratch, folder, target] => (checkout, scratch, folder, target.to_string_lossy().parse()?),
        _ => return Err("usage: build-library DIRECTORY [TARGET]".into()),
    };
    let sources = Sources::from_checkout(Path::new(checkout))?;
    Ok(Library::build(&sources, &target, Path::new(scratch))?.write(Path::new(folder), &target)?)
}

fn main() -> ExitCode {
    let Err(error) = build() else { return ExitCode::SUCCESS };
    eprintln!("build-library: error: {error}");
    ExitCode::FAILURE
}
