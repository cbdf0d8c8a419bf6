//! `embed --format zlib-base64`: kernels for projects that can link only zlib.

use crate::base::error::{Context, Result, fail};
use crate::base::output::Batch;
use crate::base::sys::map::Mapped;
use base64::Engine;
use kernpress_pack::SourceOptions;
use kernpress_pack::internal::prepare;
use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

/// MSVC takes 16,380 bytes in one literal. Before Visual Studio 2022, it takes 65,535 in those that it joins.
const LITERAL_LEN: usize = 16_380;
const JOINED_LITERALS: usize = 4;
/// What lets the older compiler join more at run time. The result is then a `std::string`.
const JOINT: &str = "\n#if defined(_MSC_VER) && _MSC_VER < 1930\n+ std::string() +\n#endif\n";

/// Writes each file as C++ raw strings of its zlib stream in base64, as Arm Compute Library's
/// `compress_kernels` does. `a.cl` becomes `a.clembed` in `folder`. Returns the paths.
pub fn embed_zlib_base64(
    files: &[impl AsRef<Path>],
    folder: impl AsRef<Path>,
    options: &SourceOptions,
) -> Result<Vec<PathBuf>> {
    let folder = folder.as_ref();
    let mut paths = BTreeSet::new();
    let mut batch = Batch::new(files.iter().map(AsRef::as_ref));
    fs::create_dir_all(folder).in_file(folder)?;
    for input in files.iter().map(AsRef::as_ref) {
        let mut convert = || {
            let content = Mapped::open(input)?;
            let text = raw_string(&prepare(input, &content, options, &mut BTreeSet::new())?)?;
            let mut name = input.file_name().unwrap_or_default().to_owned();
            name.push("embed");
            let path = folder.join(name);
            if !paths.insert(path.clone()) {
                fail!(Request, "another input has the same file name");
            }
            batch.add(&path, text.as_bytes())
        };
        convert().in_file(input)?;
    }
    batch.commit()?;
    Ok(paths.into_iter().collect())
}

/// Base64 has no `)` or `"`, so nothing in it can end the string.
fn raw_string(content: &[u8]) -> Result<String> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(content)?;
    let text = base64::prelude::BASE64_STANDARD.encode(encoder.finish()?);
    let literal = |start: usize| format!("R\"({})\"", &text[start..text.len().min(start + LITERAL_LEN)]);
    let literals = Vec::from_iter((0..text.len()).step_by(LITERAL_LEN).map(literal));
    Ok(Vec::from_iter(literals.chunks(JOINED_LITERALS).map(|joined| joined.join("\n"))).join(JOINT))
}
