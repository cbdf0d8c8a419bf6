//! Reads and writes static libraries, so that no `ar` for the target is needed.
//!
//! Apple's linker reads the BSD form. The others, Microsoft's too, read System V's.

use crate::Target;
use crate::target::Format;

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_SIZE: usize = 60;

/// A BSD member's name follows its header. With this much room, the content is aligned to 8 bytes.
const BSD_NAME_SIZE: usize = 12;

pub struct Member<'a> {
    /// At most 11 bytes.
    pub name: &'static str,
    pub bytes: Vec<u8>,
    /// The C functions that it defines.
    pub symbols: Vec<&'a str>,
}

struct Symbol {
    name_offset: u32,
    /// From the end of the index.
    member_offset: u32,
}

/// The first member that is neither an index nor a table of names.
pub fn first_object(library: &[u8]) -> Option<&[u8]> {
    let mut rest = library.strip_prefix(MAGIC)?;
    loop {
        let (header, body) = rest.split_at_checked(HEADER_SIZE)?;
        let field = |range: std::ops::Range<usize>| str::from_utf8(&header[range]).ok().map(str::trim_end);
        let (name, size) = (field(0..16)?, field(48..58)?.parse().ok()?);
        let bsd_name_size = name.strip_prefix("#1/").map_or(Ok(0), str::parse).ok()?;
        let (bsd_name, content) = body.get(..size)?.split_at_checked(bsd_name_size)?;
        if !["/", "//", "/<ECSYMBOLS>/"].contains(&name) && !bsd_name.starts_with(b"__.SYMDEF") {
            return Some(content);
        }
        rest = body.get(size.next_multiple_of(2)..)?;
    }
}

pub fn write(members: &[Member], target: &Target) -> Vec<u8> {
    let is_bsd = target.format() == Format::MachO;
    let record = if is_bsd { bsd_record } else { system_v_record };
    let (mut body, mut names, mut symbols) = (Vec::new(), Vec::new(), Vec::new());
    for member in members {
        for name in &member.symbols {
            symbols.push(Symbol { name_offset: names.len() as u32, member_offset: body.len() as u32 });
            names.extend(format!("{}{name}\0", target.symbol_prefix()).bytes());
        }
        body.extend(record(member.name, &member.bytes));
    }
    names.resize(names.len().next_multiple_of(8), 0);

    let index = if is_bsd { bsd_index } else { system_v_index };
    let start = MAGIC.len() + index(&symbols, &names, 0).len();
    [MAGIC, &index(&symbols, &names, start as u32), &body].concat()
}

fn system_v_index(symbols: &[Symbol], names: &[u8], start: u32) -> Vec<u8> {
    let mut index = (symbols.len() as u32).to_be_bytes().to_vec();
    index.extend(symbols.iter().flat_map(|symbol| (start + symbol.member_offset).to_be_bytes()));
    index.extend(names);
    system_v_record("", &index)
}

fn bsd_index(symbols: &[Symbol], names: &[u8], start: u32) -> Vec<u8> {
    let mut words = vec![8 * symbols.len() as u32];
    words.extend(symbols.iter().flat_map(|symbol| [symbol.name_offset, start + symbol.member_offset]));
    words.push(names.len() as u32);
    let index: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).chain(names.iter().copied()).collect();
    bsd_record("__.SYMDEF", &index)
}

fn system_v_record(name: &str, content: &[u8]) -> Vec<u8> {
    let mut record = [&header(&format!("{name}/"), content.len()), content].concat();
    record.resize(record.len().next_multiple_of(2), b'\n');
    record
}

fn bsd_record(name: &str, content: &[u8]) -> Vec<u8> {
    let size = BSD_NAME_SIZE + content.len().next_multiple_of(8);
    let name = format!("{name:\0<BSD_NAME_SIZE$}");
    let mut record = [&header(&format!("#1/{BSD_NAME_SIZE}"), size), name.as_bytes(), content].concat();
    record.resize(HEADER_SIZE + size, b'\n');
    record
}

/// With no time or owner, so that a build can be repeated.
fn header(name: &str, size: usize) -> Vec<u8> {
    format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644).into_bytes()
}
