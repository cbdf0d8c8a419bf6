//! Why a file was refused.

/// Why a file was refused. The caller adds the file's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The bytes contradict the file's format.
    #[error("{0}")]
    Damaged(String),
    /// The file may be valid, but its layout is not understood.
    #[error("{0}")]
    Unsupported(String),
    /// The file, or the result, is larger than its format or this crate allows.
    #[error("{0}")]
    Limit(String),
    /// A rewritten file is not the same program as its original.
    #[error("{0}")]
    Mismatch(String),
}

/// The result of reading or planning.
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn damaged<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Damaged(why.into()))
}

pub(crate) fn unsupported<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Unsupported(why.into()))
}

/// Returns an error of the named kind, with a formatted cause.
#[cfg(feature = "rewrite")]
macro_rules! fail {
    ($kind:ident, $($cause:tt)*) => {
        return Err($crate::Error::$kind(format!($($cause)*)))
    };
}
#[cfg(feature = "rewrite")]
pub(crate) use fail;

#[cfg(feature = "rewrite")]
impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}
