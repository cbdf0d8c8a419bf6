//! The one error type: what kind, which file, where in it, and why.

use std::fmt;
use std::path::{Path, PathBuf};

/// The result of every operation.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, sorted by what the user can do about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input contradicts its own format. Get a good copy.
    Damaged,
    /// The input may be valid, but it is not understood well enough to be handled safely.
    Unsupported,
    /// The input exceeds a stated limit.
    Limit,
    /// An option is malformed, or asks for something that the input does not have.
    Request,
    /// Two files that should hold the same code do not.
    Mismatch,
    /// The operating system refused to read, write or allocate.
    Io,
    /// [`Progress::cancel`](crate::Progress::cancel) was called.
    Interrupted,
}

/// A failure. It displays as `file: place: cause`.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    path: Option<PathBuf>,
    message: String,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        let label = match kind {
            ErrorKind::Damaged => "damaged: ",
            ErrorKind::Unsupported => "unsupported: ",
            ErrorKind::Limit => "too large: ",
            _ => "",
        };
        Self { kind, path: None, message: format!("{label}{cause}") }
    }

    /// Names the file, unless one is named already.
    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self { path: self.path.or_else(|| Some(path.into())), ..self }
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The file at fault, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}: ", path.display())?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl serde::Serialize for Error {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut fields = serializer.serialize_struct("Error", 2)?;
        fields.serialize_field("kind", &self.kind)?;
        fields.serialize_field("message", &self.to_string())?;
        fields.end()
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, error)
    }
}

#[doc(hidden)]
impl From<kernpress_format::Error> for Error {
    fn from(error: kernpress_format::Error) -> Self {
        match error {
            kernpress_format::Error::Damaged(why) => Self::new(ErrorKind::Damaged, why),
            kernpress_format::Error::Unsupported(why) => Self::new(ErrorKind::Unsupported, why),
            kernpress_format::Error::Limit(why) => Self::new(ErrorKind::Limit, why),
        }
    }
}

#[doc(hidden)]
impl From<kernpress_elf::Error> for Error {
    fn from(error: kernpress_elf::Error) -> Self {
        match error {
            kernpress_elf::Error::Damaged(why) => Self::new(ErrorKind::Damaged, why),
            kernpress_elf::Error::Unsupported(why) => Self::new(ErrorKind::Unsupported, why),
        }
    }
}

/// Returns an error of the named kind, with a formatted cause.
macro_rules! fail {
    ($kind:ident, $($cause:tt)*) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format_args!($($cause)*)))
    };
}
pub(crate) use fail;

/// Adds the file and the place to an error on its way out. One that names its file is complete.
pub trait Context<T> {
    /// Names the place within the file.
    fn at(self, place: impl fmt::Display) -> Result<T>;
    /// Names the file.
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for std::result::Result<T, E> {
    fn at(self, place: impl fmt::Display) -> Result<T> {
        self.map_err(|error| match error.into() {
            error if error.path.is_some() || error.kind == ErrorKind::Interrupted => error,
            error => Error { message: format!("{place}: {}", error.message), ..error },
        })
    }

    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|error| error.into().in_file(path))
    }
}

/// Serialises a path even if it is not UTF-8.
pub(crate) fn lossy<S: serde::Serializer>(
    path: &Path,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}
