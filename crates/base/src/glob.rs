//! The patterns by which users pick members of a package, or files to pack.

use crate::error::{Error, ErrorKind, Result};
use globset::GlobSet;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

/// A shell pattern such as `libnccl*.so.2` or `torch/lib/*.so`, in which `*` also matches a slash.
///
/// It may begin at any directory of a member's path. One that matches a directory matches all that is in it.
#[derive(Debug, Clone)]
pub struct Glob {
    text: String,
    set: GlobSet,
}

impl Glob {
    #[doc(hidden)]
    pub fn matches(&self, member: &Path) -> bool {
        self.set.is_match(member)
    }

    #[doc(hidden)]
    pub fn any_matches(globs: &[Self], member: &Path) -> bool {
        globs.iter().any(|glob| glob.matches(member))
    }
}

impl FromStr for Glob {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let refuse = |cause: &dyn fmt::Display| {
            Error::new(ErrorKind::Request, format_args!("{text:?} is not a pattern: {cause}"))
        };
        let pattern = text.trim_start_matches("./").trim_matches('/');
        if pattern.is_empty() {
            return Err(refuse(&"it names nothing"));
        }
        let globs =
            [format!("**/{pattern}"), format!("**/{pattern}/**")].map(|glob| globset::Glob::new(&glob));
        let set = globs.into_iter().collect::<std::result::Result<Vec<_>, _>>().and_then(GlobSet::new);
        Ok(Self { text: text.into(), set: set.map_err(|error| refuse(error.kind()))? })
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}
