//! Which file a member's name stands for. The stored bytes never change.

use super::headers::{Central, find_field};
use crate::package::listing::member_name;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Info-ZIP's extra field with a name in UTF-8. See section 4.6.9 of the APPNOTE.
const UNICODE_PATH_FIELD: u16 = 0x7075;
const UNICODE_PATH_VERSION: u8 = 1;

/// The characters of code page 437 from 128 on. The APPNOTE prescribes it for names that are not UTF-8.
const CP437: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
    └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}";

/// The name in the Unicode path field, unless the member has been renamed by a tool that does not know that field.
fn unicode_name<'a>(record: &Central<'a>) -> Option<&'a str> {
    let body = find_field(record.extra, UNICODE_PATH_FIELD)?.body;
    let name = body
        .strip_prefix(&[UNICODE_PATH_VERSION])?
        .strip_prefix(&crc32fast::hash(record.name).to_le_bytes())?;
    str::from_utf8(name).ok().filter(|name| !name.is_empty())
}

fn best_name<'a>(record: &Central<'a>) -> &'a [u8] {
    unicode_name(record).map_or(record.name, str::as_bytes)
}

/// Whether the name ends with a backslash. In Shift JIS and Big5 that byte may end a character, so a member with content
/// is a file all the same.
pub fn ends_with_backslash(record: &Central) -> bool {
    best_name(record).ends_with(b"\\") && record.numbers().is_ok_and(|(content, _)| content.len == 0)
}

/// The name as text.
pub fn text(record: &Central) -> String {
    if let Ok(text) = str::from_utf8(best_name(record)) {
        return text.into();
    }
    let upper = |byte: u8| CP437.chars().nth(usize::from(byte.checked_sub(0x80)?));
    record.name.iter().map(|&byte| upper(byte).unwrap_or(byte.into())).collect()
}

/// Tools on Windows write backslashes between directories, though the APPNOTE forbids that.
fn with_slashes(name: &[u8]) -> Vec<u8> {
    name.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect()
}

/// The path of each member. Names that differ are two files, so one that would get another's path goes by its own bytes.
pub fn paths(records: &[Central]) -> Vec<PathBuf> {
    let mut paths =
        Vec::from_iter(records.iter().map(|record| member_name(&with_slashes(best_name(record)))));
    let mut by_path = BTreeMap::<_, Vec<usize>>::new();
    for (index, path) in paths.iter().enumerate() {
        by_path.entry(path.as_os_str()).or_default().push(index);
    }
    let have_other_names =
        |indices: &Vec<usize>| indices.iter().any(|&own| records[own].name != records[indices[0]].name);
    for index in Vec::from_iter(by_path.into_values().filter(have_other_names).flatten()) {
        let name = records[index].name;
        // `a\b` beside `a/b` becomes `a/\b`, so that it still lies in its directory.
        let bytes = match name.iter().rposition(|&byte| byte == b'\\') {
            Some(last) if last + 1 < name.len() => [&with_slashes(&name[..=last]), &name[last..]].concat(),
            _ => with_slashes(name),
        };
        paths[index] = member_name(&bytes);
    }
    paths
}
