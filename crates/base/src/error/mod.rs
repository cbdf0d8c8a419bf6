//! The one error type: what kind, which file, where in it, and why.

#[cfg(feature = "serde")]
mod json;

#[cfg(feature = "serde")]
pub use json::{lossy, lossy_list, lossy_option};

use crate::sys::os;
use crate::text::Printable;
use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The result of every operation.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, sorted by what the user can do about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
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
    /// [`Progress::cancel`](crate::work::Progress::cancel) was called.
    Interrupted,
}

/// A failure. It displays as `file: place: cause`, with any control characters escaped.
///
/// That text is complete. [`source`](std::error::Error::source) gives the error behind the cause, such as a
/// [`std::io::Error`], for a caller that needs its kind or its code.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    path: Option<PathBuf>,
    message: String,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    others: Vec<Error>,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        let label = match kind {
            ErrorKind::Damaged => "damaged: ",
            ErrorKind::Unsupported => "unsupported: ",
            ErrorKind::Limit => "too large: ",
            ErrorKind::Request | ErrorKind::Mismatch | ErrorKind::Io | ErrorKind::Interrupted => "",
        };
        Self { kind, path: None, message: format!("{label}{cause}"), source: None, others: Vec::new() }
    }

    /// Keeps the error that caused this one.
    #[doc(hidden)]
    pub fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    /// Adds a further fault.
    #[doc(hidden)]
    pub fn followed_by(mut self, other: Self) -> Self {
        self.others.push(other);
        self
    }

    /// Names the file, unless one is named already.
    #[doc(hidden)]
    pub fn in_file(self, path: &Path) -> Self {
        let others = self.others.into_iter().map(|other| other.in_file(path)).collect();
        Self { path: self.path.or_else(|| Some(path.into())), others, ..self }
    }

    /// Names the place within the file, unless the file is named already.
    fn at(mut self, place: &dyn fmt::Display) -> Self {
        if self.path.is_none() && self.kind != ErrorKind::Interrupted {
            self.message = format!("{place}: {}", self.message);
        }
        self.others = self.others.into_iter().map(|other| other.at(place)).collect();
        self
    }

    /// The further faults that `verify` found after this one.
    pub fn others(&self) -> &[Error] {
        &self.others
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
            write!(f, "{}: ", Printable(path.display()))?;
        }
        write!(f, "{}", Printable(&self.message))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, format_args!("{error}{}", os::advice(&error))).with_source(error)
    }
}

#[doc(hidden)]
impl From<kernpress_format::Error> for Error {
    fn from(error: kernpress_format::Error) -> Self {
        let converted = match &error {
            kernpress_format::Error::Damaged(why) => Self::new(ErrorKind::Damaged, why),
            kernpress_format::Error::Unsupported(why) => Self::new(ErrorKind::Unsupported, why),
            kernpress_format::Error::Limit(why) => Self::new(ErrorKind::Limit, why),
        };
        converted.with_source(error)
    }
}

#[doc(hidden)]
impl From<kernpress_binary::Error> for Error {
    fn from(error: kernpress_binary::Error) -> Self {
        let converted = match &error {
            kernpress_binary::Error::Damaged(why) => Self::new(ErrorKind::Damaged, why),
            kernpress_binary::Error::Unsupported(why) => Self::new(ErrorKind::Unsupported, why),
            kernpress_binary::Error::Limit(why) => Self::new(ErrorKind::Limit, why),
            kernpress_binary::Error::Mismatch(why) => Self::new(ErrorKind::Mismatch, why),
        };
        converted.with_source(error)
    }
}

#[doc(hidden)]
impl From<kernpress_loader::Error> for Error {
    fn from(error: kernpress_loader::Error) -> Self {
        use kernpress_loader::Error::*;
        let converted = match &error {
            Damaged => Self::new(ErrorKind::Damaged, "the archive is cut short or fails a checksum"),
            Unsupported => Self::new(ErrorKind::Unsupported, error),
            OutOfMemory => Self::new(ErrorKind::Io, error),
            _ => Self::new(ErrorKind::Request, error),
        };
        converted.with_source(error)
    }
}

/// Returns an error of the named kind, with a formatted cause.
#[macro_export]
macro_rules! fail {
    ($kind:ident, $($cause:tt)*) => {
        return Err($crate::error::Error::new($crate::error::ErrorKind::$kind, format_args!($($cause)*)))
    };
}
pub use fail;

/// Adds the file and the place to an error on its way out. One that names its file is complete.
pub trait Context<T> {
    /// Names the place within the file.
    fn at(self, place: impl fmt::Display) -> Result<T>;
    /// Names the file.
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for std::result::Result<T, E> {
    fn at(self, place: impl fmt::Display) -> Result<T> {
        self.map_err(|error| error.into().at(&place))
    }

    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|error| error.into().in_file(path))
    }
}

/// Gathers the faults of a check that goes on past them.
#[derive(Debug, Default)]
pub struct Faults(Vec<Error>);

impl FromIterator<Error> for Faults {
    fn from_iter<I: IntoIterator<Item = Error>>(errors: I) -> Self {
        let mut faults = Self::default();
        errors.into_iter().for_each(|error| faults.add(error));
        faults
    }
}

impl Faults {
    pub fn add(&mut self, mut error: Error) {
        let others = std::mem::take(&mut error.others);
        self.0.push(error);
        self.0.extend(others);
    }

    /// Notes a failure, and passes a success on. Only an interrupt ends the check.
    pub fn note<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind == ErrorKind::Interrupted => Err(error),
            Err(error) => {
                self.add(error);
                Ok(None)
            }
        }
    }

    pub fn into_list(self) -> Vec<Error> {
        self.0
    }

    /// The first fault, with the rest as its others.
    pub fn into_result(self) -> Result<()> {
        // A damaged member is met by the wheel's own check, and again when it is opened.
        let mut seen = BTreeSet::new();
        let mut faults = self.0.into_iter().filter(|fault| seen.insert(fault.to_string()));
        match faults.next() {
            Some(first) => Err(Error { others: faults.collect(), ..first }),
            None => Ok(()),
        }
    }
}

#[test]
fn the_source_survives_context_and_cloning() {
    use std::error::Error as _;
    use std::io;

    let failure: io::Result<()> = Err(io::ErrorKind::NotFound.into());
    let error = failure.at("entry 3").in_file(Path::new("a.so")).unwrap_err();
    for error in [error.clone(), error] {
        assert_eq!(error.to_string(), "a.so: entry 3: entity not found");
        let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.kind(), io::ErrorKind::NotFound);
    }
    assert!(Error::new(ErrorKind::Request, "no such GPU").source().is_none());
}
