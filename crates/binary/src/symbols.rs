//! The global symbols of an object file or of bitcode.

use crate::{Error, Result};
use kernpress_format::bitcode;
use object::{Object, ObjectSymbol};

/// A symbol's name, and whether it is defined.
type Global<'a> = (&'a [u8], bool);

/// The global symbols, or `None` for other kinds of file.
pub fn globals(bytes: &[u8]) -> Result<Option<Vec<Global<'_>>>> {
    if bytes.starts_with(bitcode::MAGIC) {
        return Ok(Some(bitcode::symbols(bytes).map_err(from_bitcode)?));
    }
    if !is_object(bytes) {
        return Ok(None);
    }
    let file = object::File::parse(bytes)?;
    let mut globals = Vec::new();
    for symbol in file.symbols().filter(ObjectSymbol::is_global) {
        let is_defined = !symbol.is_undefined();
        globals.push((symbol.name_bytes()?, is_defined));
    }
    Ok(Some(globals))
}

fn from_bitcode(error: kernpress_format::Error) -> Error {
    match error {
        kernpress_format::Error::Damaged(why) => Error::Damaged(why.to_string()),
        kernpress_format::Error::Unsupported(why) => Error::Unsupported(why.to_string()),
        kernpress_format::Error::Limit(why) => Error::Limit(why.to_string()),
    }
}

/// Whether `bytes` look like an ELF, COFF or Mach-O file.
pub fn is_object(bytes: &[u8]) -> bool {
    use object::FileKind::*;
    match object::FileKind::parse(bytes) {
        Ok(Elf32 | Elf64 | MachO32 | MachO64) => true,
        // COFF has no magic to speak of.
        Ok(Coff | CoffBig) => object::File::parse(bytes).is_ok(),
        _ => false,
    }
}
