//! A wheel's file name: `{name}-{version}(-{build})?-{python}-{abi}-{platform}(-{label})?.whl`.

use crate::base::error::{Context, Result};
use std::path::Path;
use std::{fmt, fs};

/// How the wheel of some GPUs is told from the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    /// `p-1.0-py3-none-any-sm80_86.whl`
    Variant,
    /// `p-1.0+sm80.86-py3-none-any.whl`
    LocalVersion,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WheelName {
    pub project: String,
    pub version: String,
    /// The build tag, if there is one, and the three tags of compatibility.
    tags: String,
    pub label: Option<String>,
}

impl WheelName {
    pub fn of(path: &Path) -> Option<Self> {
        let stem = path.file_name()?.to_str()?.strip_suffix(".whl")?;
        let fields = Vec::from_iter(stem.split('-'));
        let [project, version, rest @ ..] = &fields[..] else { return None };
        // Only a build tag begins with a digit.
        let has_build = rest.first()?.starts_with(|first: char| first.is_ascii_digit());
        let (tags, label) = rest.split_at_checked(if has_build { 4 } else { 3 })?;
        if label.len() > 1 || fields.contains(&"") || !is_plain(stem) {
            return None;
        }
        Some(Self {
            project: project.to_string(),
            version: version.to_string(),
            tags: tags.join("-"),
            label: label.first().map(|label| label.to_string()),
        })
    }

    /// The wheels in a `directory`, in the order of their names.
    pub fn all_in(directory: &Path) -> Result<Vec<Self>> {
        let mut wheels = Vec::new();
        for entry in fs::read_dir(directory).in_file(directory)? {
            wheels.extend(Self::of(&entry.in_file(directory)?.path()));
        }
        wheels.sort_by_key(Self::to_string);
        Ok(wheels)
    }

    /// The name of the part with this `label`.
    pub fn part(&self, label: &str, naming: Naming) -> Self {
        match naming {
            Naming::Variant => Self { label: Some(label.into()), ..self.clone() },
            Naming::LocalVersion => Self { version: local_version(&self.version, label), ..self.clone() },
        }
    }

    /// Its label and its naming, if it is named as a part of the `whole` wheel would be.
    pub fn as_part_of(&self, whole: &Self) -> Option<(String, Naming)> {
        let (label, naming) = match &self.label {
            Some(label) => (label.clone(), Naming::Variant),
            None => (self.version.get(whole.version.len() + 1..)?.replace('.', "_"), Naming::LocalVersion),
        };
        (whole.label.is_none() && whole.part(&label, naming) == *self).then_some((label, naming))
    }

    /// The project and the version, in the one spelling that all wheels of a release have in common.
    pub fn release(&self) -> String {
        let words = Vec::from_iter(self.project.split(['_', '.']).filter(|word| !word.is_empty()));
        format!("{}-{}", words.join("_"), self.version).to_ascii_lowercase()
    }
}

/// Whether a name has only the characters of a project's name, a version and tags.
pub(super) fn is_plain(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+!".contains(&byte))
}

/// `1.0+sm90`, or `1.0+cu130.sm90` if the `version` is a local one already. Dots are the normal form there.
pub(super) fn local_version(version: &str, label: &str) -> String {
    let separator = if version.contains('+') { '.' } else { '+' };
    format!("{version}{separator}{}", label.replace('_', "."))
}

impl fmt::Display for WheelName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let label = self.label.as_ref().map_or(String::new(), |label| format!("-{label}"));
        write!(f, "{}-{}-{}{label}.whl", self.project, self.version, self.tags)
    }
}

#[test]
fn a_part_is_known_by_its_name() {
    let parse = |name: &str| WheelName::of(Path::new(name));
    for (whole, variant, local) in [
        ("p-1-py3-none-any", "p-1-py3-none-any-sm80_86", "p-1+sm80.86-py3-none-any"),
        ("p-1+cu13-2b-py3-none-any", "p-1+cu13-2b-py3-none-any-sm80_86", "p-1+cu13.sm80.86-2b-py3-none-any"),
    ] {
        let whole = parse(&format!("dist/{whole}.whl")).unwrap();
        for (name, naming) in [(variant, Naming::Variant), (local, Naming::LocalVersion)] {
            let name = format!("{name}.whl");
            assert_eq!(whole.part("sm80_86", naming).to_string(), name);
            assert_eq!(parse(&name).unwrap().as_part_of(&whole), Some(("sm80_86".into(), naming)));
        }
        for other in ["p-1.1-py3-none-any.whl", "p-1-cp39-none-any-sm90.whl", &whole.to_string()] {
            assert_eq!(parse(other).unwrap().as_part_of(&whole), None, "{other}");
        }
    }
    for name in ["p.whl", "p-1-2-py3-none.whl", "p-1-py3-none-any-a-b.whl", "p-1-py3-none-any (1).whl"] {
        assert_eq!(parse(name), None, "{name}");
    }
    assert_eq!(parse("My.Lib-1.0RC1-py3-none-any.whl").unwrap().release(), "my_lib-1.0rc1");
}
