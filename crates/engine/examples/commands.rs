//! Runs one command through the Rust API: `commands COMMAND INPUT [OUTPUT]`. The benchmark suite `sweep` times it.

use kernpress_engine::{self as engine, EmbedFormat, ShrinkOptions};
use kernpress_loader::Archive;
use std::error::Error;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["inspect", input] => drop(engine::inspect(input, &Default::default())?),
        ["verify", input] => drop(engine::verify(input, &Default::default())?),
        ["list", input] => drop(engine::list(input, &Default::default())?),
        ["diff", old, new] => drop(engine::diff(old, new, &Default::default())?),
        ["extract", input, output] => drop(engine::extract(input, output, &Default::default())?),
        ["expand", input, output] => drop(engine::expand(input, output, &Default::default())?),
        ["split", input, output] => drop(engine::split(input, output, &Default::default())?),
        ["pack", input, output] => drop(engine::pack(&[input], output, &Default::default())?),
        ["embed", input, output] => {
            engine::embed(input, "kernels", EmbedFormat::Source, output, &Default::default())?;
        }
        ["shrink", input, output] => {
            let mut options = ShrinkOptions::default();
            options.rocm = Some("6.2".parse()?);
            engine::shrink(input, output, &options)?;
        }
        ["read", input] => read_all(&fs::read(input)?)?,
        _ => return Err("usage: commands COMMAND INPUT [OUTPUT]".into()),
    }
    Ok(())
}

fn read_all(bytes: &[u8]) -> Result<(), kernpress_loader::Error> {
    let archive = Archive::open(bytes)?;
    let mut entries = archive.entries().collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(|entry| archive.reading_key(entry));
    let mut reader = archive.reader();
    for entry in entries {
        reader.read(&entry)?;
    }
    Ok(())
}
