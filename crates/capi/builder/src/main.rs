//! The program behind `crates/capi/build-library`.

use kernpress_builder::{Library, Target};
use std::path::Path;
use std::{env, error::Error, process::ExitCode};

fn build() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let (scratch, folder, target) = match &arguments[..] {
        [scratch, folder] => (scratch, folder, Target::of_rustc()?),
        [scratch, folder, target] => (scratch, folder, target.to_string_lossy().parse()?),
        _ => return Err("usage: build-library FOLDER [TARGET]".into()),
    };
    Ok(Library::build(&target, Path::new(scratch))?.write(Path::new(folder))?)
}

fn main() -> ExitCode {
    let Err(error) = build() else { return ExitCode::SUCCESS };
    eprintln!("build-library: error: {error}");
    ExitCode::FAILURE
}
