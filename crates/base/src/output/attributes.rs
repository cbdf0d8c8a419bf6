//! What a file has besides its content: owner, group, mode, date and extended attributes.

use crate::sys::os::{self, Extended};
use std::fs::{self, File, Metadata};
use std::path::Path;
use std::{fmt, io};

/// The rights, and the set-ID and sticky bits.
const MODE_BITS: u32 = 0o7777;
const SET_USER_ID: u32 = 0o4000;
const SET_GROUP_ID: u32 = 0o2000;
/// These sign a file's content, and would make the kernel refuse other content.
const SIGNATURES: [&[u8]; 2] = [b"security.ima", b"security.evm"];

/// The first byte of such an attribute if it is only a digest or an HMAC, which the kernel makes anew for each file.
const UNSIGNED_KINDS: [u8; 3] = [1, 2, 4];
const CAPABILITIES: &str = "security.capability";
const ACCESS_LIST: &str = "system.posix_acl_access";
const READABLE_BY_ALL: u32 = 0o004;

/// How much a new file is to be like its source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    /// It takes the source's place, and so everything but the date.
    Successor,
    /// It is part of a copy of a directory. It takes everything, the date only if `same_content`.
    Mirror { same_content: bool },
    /// As a mirror, but with the owner and mode of any new file, or of the one that it replaces.
    Copy { same_content: bool },
}

/// Something that a new file did not get from its source.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    Owner(u32),
    Group(u32),
    SetId,
    Extended(String),
}

impl Loss {
    /// Completes "its ... cannot be kept".
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Owner(_) => "owner",
            Self::Group(_) => "group",
            Self::SetId => "set-ID bits",
            Self::Extended(name) if name == CAPABILITIES => "capabilities",
            Self::Extended(_) => "extended attributes",
        }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Owner(user) => write!(f, "the result could not be given to user {user}, and is now yours"),
            Self::Group(group) => write!(f, "the result could not be given to group {group}"),
            Self::SetId => write!(f, "the set-ID bits were not carried over to the result"),
            Self::Extended(name) if name == CAPABILITIES => {
                write!(f, "the file's capabilities were not carried over; run setcap on the result")
            }
            Self::Extended(name) => write!(f, "the extended attribute {name} was not carried over"),
        }
    }
}

/// The attributes of a file or directory.
#[derive(Debug)]
pub struct Attributes {
    pub metadata: Metadata,
    extended: Vec<Extended>,
}

impl Attributes {
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Self { metadata: fs::metadata(path)?, extended: os::extended_attributes(path)? })
    }

    pub fn mode(&self) -> u32 {
        os::rights(&self.metadata).mode
    }

    /// Whether an IMA or EVM signature vouches for the content.
    pub fn is_signed(&self) -> bool {
        self.extended.iter().any(|Extended { name, value }| {
            let kind = value.as_ref().and_then(|value| value.first());
            SIGNATURES.contains(&&name[..]) && !kind.is_some_and(|kind| UNSIGNED_KINDS.contains(kind))
        })
    }

    /// Whether the file runs with more rights than its user has.
    pub fn has_privileges(&self) -> bool {
        self.mode() & (SET_USER_ID | SET_GROUP_ID) != 0
            || self.extended.iter().any(|own| own.name == CAPABILITIES.as_bytes())
    }

    /// Whether a `loss` could keep the result from running where the file did. A copy is expected to have another owner.
    pub fn cannot_spare(&self, loss: &Loss, likeness: Likeness) -> bool {
        match loss {
            Loss::Extended(name) if name == CAPABILITIES => true,
            _ if likeness != Likeness::Successor => false,
            Loss::SetId => true,
            Loss::Extended(name) => name == ACCESS_LIST,
            Loss::Owner(_) | Loss::Group(_) => self.mode() & READABLE_BY_ALL == 0,
        }
    }

    /// How many hard links the file has.
    pub fn names(&self) -> u64 {
        os::name_count(&self.metadata)
    }

    /// Gives them to the complete `file`, which is about to take the place of one with `replaced`.
    pub fn pass_on(&self, file: &File, likeness: Likeness, replaced: Option<&Self>) -> io::Result<Vec<Loss>> {
        // The file whose owner and mode the new one is to have.
        let model = match likeness {
            Likeness::Successor | Likeness::Mirror { .. } => Some(self),
            Likeness::Copy { .. } => replaced,
        };
        let same_content = match likeness {
            Likeness::Successor => false,
            Likeness::Mirror { same_content } | Likeness::Copy { same_content } => same_content,
        };
        let wanted = os::rights(&model.unwrap_or(self).metadata);
        let own_mode = os::rights(&file.metadata()?).mode;
        let mut losses = Vec::new();

        // A change of owner clears the capabilities and set-ID bits, so it comes first.
        let same_owner = model.is_some() && os::give_away(file, Some(wanted.user), None);
        let same_group = os::give_away(file, None, Some(wanted.group));
        let group_rights = wanted.mode >> 3 & 0o7;
        let group_matters = group_rights != wanted.mode & 0o7;
        if !same_owner && likeness == Likeness::Successor {
            losses.push(Loss::Owner(wanted.user));
        }
        if !same_group && (group_matters || likeness == Likeness::Successor) {
            losses.push(Loss::Group(wanted.group));
        }

        if let (Likeness::Copy { .. }, Some(replaced)) = (likeness, replaced) {
            replaced.pass_extended(file, false, &mut losses)?;
        }
        self.pass_extended(file, same_content, &mut losses)?;

        // A set-ID bit lends the rights of the owner or group, so it must not pass to another.
        let mut mode = model.map_or(own_mode, Self::mode) & MODE_BITS;
        if !same_owner {
            mode &= !SET_USER_ID;
        }
        if !same_group {
            mode &= !SET_GROUP_ID;
        }
        if self.mode() & !mode & (SET_USER_ID | SET_GROUP_ID) != 0 && self.metadata.is_file() {
            losses.push(Loss::SetId);
        }
        if os::rights(&file.metadata()?).mode & MODE_BITS != mode {
            os::set_mode(file, mode)?;
        }
        if same_content {
            file.set_modified(self.metadata.modified()?)?;
        }
        Ok(losses)
    }

    fn pass_extended(&self, file: &File, same_content: bool, losses: &mut Vec<Loss>) -> io::Result<()> {
        if !self.extended.is_empty() {
            // Setting one takes the right to write.
            os::set_mode(file, 0o700)?;
        }
        for Extended { name, value } in &self.extended {
            if !same_content && SIGNATURES.contains(&&name[..]) {
                continue;
            }
            let set = |value: &Vec<u8>| os::set_extended(file, name, value);
            if !value.as_ref().is_some_and(set) {
                losses.push(Loss::Extended(String::from_utf8_lossy(name).into()));
            }
        }
        Ok(())
    }
}
