//! Which files are source, and by whose rules their comments are read.

use kernpress_base::error::{Error, ErrorKind, Result};
use std::path::Path;
use std::str::FromStr;

/// The rules for comments, literals and the ends of lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// Those of C++. OpenCL C, CUDA, HIP, Metal, HLSL and Slang have them too.
    C,
    /// Whether a backslash continues a comment depends on the version, and a blank after it counts.
    Glsl,
    /// Comments nest, and no line is continued. See <https://www.w3.org/TR/WGSL/#comments>.
    Wgsl,
}

/// Each language's name, its rules, and its extensions.
const KNOWN: [(&str, Language, &str); 9] = [
    ("c", Language::C, "c cc cpp cxx h hh hpp hxx inc inl"),
    ("opencl", Language::C, "cl clh clcpp ocl"),
    ("cuda", Language::C, "cu cuh"),
    ("hip", Language::C, "hip"),
    ("metal", Language::C, "metal"),
    ("hlsl", Language::C, "hlsl hlsli fx fxh"),
    ("slang", Language::C, "slang slangh"),
    (
        "glsl",
        Language::Glsl,
        "glsl comp frag geom mesh rahit rcall rchit rgen rint rmiss task tesc tese vert",
    ),
    ("wgsl", Language::Wgsl, "wgsl"),
];

/// A further extension of source files, such as `tmpl`. `tmpl=wgsl` names the language, which is otherwise like C.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceExtension {
    extension: String,
    language: Language,
}

impl FromStr for SourceExtension {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let (extension, name) = text.split_once('=').unwrap_or((text, "c"));
        let extension = extension.trim().trim_start_matches(['*', '.']);
        match KNOWN.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name.trim())) {
            Some(&(_, language, _)) if !extension.is_empty() && !extension.contains(['.', ',', '/', ' ']) => {
                Ok(Self { extension: extension.into(), language })
            }
            _ => {
                let names = KNOWN.map(|(name, ..)| name).join(", ");
                let cause = format_args!("{text:?} is not one extension, alone or with = and one of {names}");
                Err(Error::new(ErrorKind::Request, cause))
            }
        }
    }
}

impl Language {
    /// That of the file at `path`, if it is source. The `further` extensions come first.
    pub fn of(path: &Path, further: &[SourceExtension]) -> Option<Self> {
        let own = path.extension()?;
        let further = further.iter().map(|further| (further.extension.as_str(), further.language));
        let known =
            KNOWN.iter().flat_map(|&(_, language, all)| all.split(' ').map(move |one| (one, language)));
        further
            .chain(known)
            .find(|(extension, _)| own.eq_ignore_ascii_case(extension))
            .map(|(_, language)| language)
    }
}
