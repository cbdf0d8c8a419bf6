//! Conda's lists: a package's `info/paths.json`, and the copy of it in an environment's `conda-meta`.
//!
//! See <https://docs.conda.io/projects/conda-build/en/stable/resources/package-spec.html>.

use super::digest::Field;
use super::rows::{Row, Size, Table};
use crate::base::error::{Result, fail};
use crate::package::json::{Fields, Raw};
use crate::package::limits::MAX_ROWS;

/// The second is that of a file as it was installed, with its prefix replaced.
const DIGESTS: [&str; 2] = ["sha256", "sha256_in_prefix"];

/// Shows `see` each item under `paths`, as a row and with all its fields. It is `None` unless all are conda's.
pub fn paths(text: &[u8], holder: Raw, mut see: impl FnMut(&Row, &Fields)) -> Option<Table> {
    let row = |item: Raw| {
        let fields = item.fields()?;
        let digest = |name: &&str| Field::hex(text, fields.get(name)?.string_range()?);
        let row = Row {
            range: item.range(),
            path: Some(fields.get("_path")?.string()?.replace('\\', "/").into()),
            digests: DIGESTS.iter().filter_map(digest).collect(),
            size: fields.get("size_in_bytes").and_then(|size| Size::parse(text, size.range())),
        };
        see(&row, &fields);
        Some(row)
    };
    holder.fields()?.get("paths")?.items()?.into_iter().map(row).collect()
}

pub fn parse_paths(text: &[u8]) -> Result<Vec<Table>> {
    // So long a list is not read, and a package with it must not pass as a plain tar file.
    if memchr::memmem::find_iter(text, b"\"_path\"").count() > MAX_ROWS {
        fail!(Limit, "a manifest may list at most {MAX_ROWS} files");
    }
    Ok(Vec::from_iter(Raw::new(text).and_then(|top| paths(text, top, |_, _| {}))))
}

/// A package's record in `conda-meta`.
pub fn parse_installed(text: &[u8]) -> Result<Vec<Table>> {
    let Some(top) = Raw::new(text).and_then(Raw::fields) else { return Ok(Vec::new()) };
    let row = |name: Raw| {
        Some(Row {
            range: name.range(),
            path: Some(name.string()?.replace('\\', "/").into()),
            ..Row::default()
        })
    };
    let files = top.get("files").and_then(Raw::items).and_then(|names| names.into_iter().map(row).collect());
    let paths = top.get("paths_data").and_then(|holder| paths(text, holder, |_, _| {}));
    Ok([files, paths].into_iter().flatten().collect())
}
