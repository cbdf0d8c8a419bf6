//! Version numbers of the vendors' runtimes.

/// The major and minor number in text such as `6`, `6.2` or `6.2.1`.
pub fn numbers(text: &str) -> Option<(u16, u16)> {
    match text.trim().split('.').map(str::parse).collect::<Result<Vec<u16>, _>>().ok()?[..] {
        // 124 is a mistyped 12.4, and no release of the far future.
        [major @ ..30] => Some((major, 0)),
        [major, minor] | [major, minor, _] => Some((major, minor)),
        _ => None,
    }
}

/// Lets a pair of numbers be parsed, displayed and serialised. `$wanted` ends the error message.
macro_rules! as_text {
    ($type:ty, $wanted:literal) => {
        impl std::str::FromStr for $type {
            type Err = $crate::Error;
            fn from_str(text: &str) -> $crate::Result<Self> {
                match $crate::release::numbers(text) {
                    Some((major, minor)) => Ok(Self(major, minor)),
                    None => $crate::error::fail!(Request, "{text:?} is not {}", $wanted),
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                write!(f, "{}.{}", self.0, self.1)
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    };
}
pub(crate) use as_text;
