//! Host objects that carry each entry in a section of its own.
//!
//! 64-bit little-endian ELF is edited here. Other formats go through llvm-objcopy, as in LLVM's tool.

use super::job::Job;
use crate::base::error::{Context, Result, fail};
use crate::base::output::temporary::{self, Named};
use crate::base::sys::os;
use crate::host::file_kind::ELF64_MAGIC;
use kernpress_binary::elf::{Elf, Sections};
use kernpress_format::bundle::{Entry, MAGIC};
use object::{Object, ObjectSection};
use std::fs;
use std::process::Command;

/// What the host's own section holds. Its real content is the object around it.
pub const HOST_MARK: &[u8] = &[0];
const PREFIX: &str = "__CLANG_OFFLOAD_BUNDLE__";

pub fn parse(object: &[u8]) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for section in object::File::parse(object).map_err(kernpress_binary::Error::from)?.sections() {
        if let Some(id) = section.name_bytes().map_err(kernpress_binary::Error::from)?.strip_prefix(MAGIC) {
            let start = section.file_range().map_or(0, |(offset, _)| offset as usize);
            let len = section.data().map_err(kernpress_binary::Error::from)?.len();
            entries.push(Entry {
                id: id.escape_ascii().to_string(),
                range: if len == 0 { 0..0 } else { start..start + len },
            });
        }
    }
    Ok(entries)
}

/// The host's object with a section for each entry, in place of any that it had.
/// With `-###`, the equivalent command is printed and there is no result.
pub fn add(job: &Job, host: usize, entries: &[(String, &[u8])]) -> Result<Option<Vec<u8>>> {
    let content = |index: usize| if index == host { HOST_MARK } else { entries[index].1 };
    // llvm-objcopy's flags, given the name of the file with each entry's content.
    let flags = |file_name: &dyn Fn(usize) -> String| {
        let mut flags = Vec::new();
        for (index, (id, _)) in entries.iter().enumerate() {
            flags.push(format!("--add-section={PREFIX}{id}={}", file_name(index)));
            flags.push(format!("--set-section-flags={PREFIX}{id}=readonly,exclude"));
        }
        flags
    };
    if job.print_commands {
        let name = |index: usize| {
            if index == host { "host.tmp".into() } else { job.inputs[index].display().to_string() }
        };
        print_command(job, flags(&name), host, &job.outputs[0].display().to_string());
        return Ok(None);
    }
    let object = entries[host].1;
    if !is_native(object) {
        return objcopy(object, flags(&|index| index.to_string()), (0..entries.len()).map(content)).map(Some);
    }
    let elf = Elf::parse(object)?;
    let mut sections = without_entries(&elf);
    for (index, (id, _)) in entries.iter().enumerate() {
        sections.add_excluded(format!("{PREFIX}{id}").as_bytes(), content(index));
    }
    Ok(Some(sections.write()?))
}

/// The object without its entries.
pub fn strip(job: &Job, object: &[u8]) -> Result<Vec<u8>> {
    let flags = vec!["--regex".into(), format!("--remove-section={PREFIX}.*")];
    if job.print_commands {
        print_command(job, flags, 0, "host.tmp");
        return Ok(Vec::new());
    }
    if !is_native(object) {
        return objcopy(object, flags, [].into_iter());
    }
    Ok(without_entries(&Elf::parse(object)?).write()?)
}

fn is_native(object: &[u8]) -> bool {
    object.starts_with(ELF64_MAGIC)
}

fn without_entries<'a>(elf: &'a Elf<'a>) -> Sections<'a> {
    let mut sections = Sections::new(elf);
    sections.remove(|section| elf.name(section).starts_with(PREFIX));
    sections
}

fn print_command(job: &Job, flags: Vec<String>, input: usize, output: &str) {
    let files = ["--".into(), job.inputs[input].display().to_string(), output.into()];
    let words: Vec<_> = ["llvm-objcopy".into()]
        .into_iter()
        .chain(flags)
        .chain(files)
        .map(|word| format!("\"{word}\""))
        .collect();
    (job.log)(&words.join(" "));
}

/// Runs llvm-objcopy in a scratch directory, where `files` are named by their indices.
fn objcopy<'a>(object: &[u8], flags: Vec<String>, files: impl Iterator<Item = &'a [u8]>) -> Result<Vec<u8>> {
    let (folder, ()) =
        Named::make(&std::env::temp_dir(), os::create_private_folder).in_file(&temporary::folder_label())?;
    for (index, content) in files.enumerate() {
        fs::write(folder.path().join(index.to_string()), content)?;
    }
    fs::write(folder.path().join("object"), object)?;
    // A toolchain directory has clang's own beside the name that we were called by, or in `bin` there.
    let called = std::path::absolute(std::env::args_os().next().unwrap_or_default())?;
    let beside = ["llvm-objcopy", "bin/llvm-objcopy"]
        .map(|name| called.with_file_name(name).with_extension(std::env::consts::EXE_EXTENSION));
    let program = beside.into_iter().find(|path| path.is_file()).unwrap_or_else(|| "llvm-objcopy".into());
    let result = Command::new(program).args(flags).arg("object").current_dir(folder.path()).output();
    let result = result
        .at("only 64-bit little-endian ELF objects are edited without llvm-objcopy, which did not start")?;
    if !result.status.success() {
        fail!(Io, "'llvm-objcopy' tool failed: {}", String::from_utf8_lossy(&result.stderr).trim());
    }
    Ok(fs::read(folder.path().join("object"))?)
}
