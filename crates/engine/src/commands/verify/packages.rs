//! Checks the members of a package, and pairs them with those of the original.

use super::file::{self, open_archive};
use super::options::{Verified, VerifyOptions};
use super::repeated::{self, Pairs};
use crate::base::error::{Context, Error, ErrorKind, Faults, Result, fail};
use crate::base::work::lock;
use crate::device::file_name;
use crate::device::selection::Selection;
use crate::host::file_kind::{FileKind, Unread, has_extension};
use crate::package::deletion::{Deletion, Deletions};
use crate::package::listing::{Entry, Listing, Role};
use crate::package::lookup::Lookup;
use crate::package::member::{Content, Member};
use crate::package::open::{Node, Package};
use crate::package::walk::Walk;
use kernpress_format::target::Target;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// What a file or package is compared with.
#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub node: &'a Node,
    /// What errors call it.
    pub path: &'a Path,
}

pub struct Check<'a> {
    pub options: &'a VerifyOptions,
    pub selection: Selection,
    /// What must have gone from the original.
    pub deletions: Deletions,
    /// The GPU targets of the original.
    pub targets: Mutex<BTreeSet<Target>>,
}

/// Other commands pass over kernpress's own archives in a package.
fn is_archive(name: &Path, kind: FileKind) -> bool {
    kind == FileKind::Unread(Unread::KernpressArchive) || has_extension(name, "kpa")
}

fn mismatch(cause: std::fmt::Arguments) -> Error {
    Error::new(ErrorKind::Mismatch, cause)
}

impl Check<'_> {
    pub fn node(&self, node: &Node, original: Option<Original>, is_member: bool) -> Result<Verified> {
        let (bytes, original) = match (node, original.map(|Original { node, path }| (node, path))) {
            (Node::Package(own), None) => return self.package(own, None),
            (Node::Package(own), Some((Node::Package(old), path))) => {
                return self.package(own, Some((old, path)));
            }
            (Node::File(own), None) => (own, None),
            (Node::File(own), Some((Node::File(old), path))) => (own, Some((old, path))),
            _ => fail!(Mismatch, "a package or directory is compared with one file"),
        };
        let compared = original.map(|(bytes, path)| file::Original {
            bytes,
            path,
            selection: &self.selection,
            targets: &self.targets,
            is_member,
        });
        file::verify(bytes, compared, self.options)
    }

    fn walk(&self) -> Walk<'_> {
        Walk {
            exclude: &self.options.exclude,
            wants: |name, kind| kind.may_hold_code() || is_archive(name, kind),
            checks: true,
            ..Walk::new(&self.options.work)
        }
    }

    fn package(&self, package: &Package, original: Option<(&Package, &Path)>) -> Result<Verified> {
        let mut twins = None;
        if let Some((old, path)) = original {
            let lookup = Mutex::new(Lookup::new(old, self.walk()).in_file(path)?);
            twins = Some(Twins { package: old, path, lookup, removed: self.deletions.of(&old.address()) });
        }
        let removed = twins.as_ref().map(Twins::removed_names).transpose()?.unwrap_or_default();
        let compared = Mutex::new(BTreeSet::new());
        let read = |repeated: &Pairs| {
            package.read(Walk { one_at_a_time: twins.is_some(), ..self.walk() }, |member| {
                let Entry { name, index, .. } = &member.item.entry;
                let Some(twins) = &twins else { return self.member(member, None) };
                if removed.contains(name) {
                    return Ok(Verified::default());
                }
                lock(&compared).insert(name.clone());
                match repeated.get(index) {
                    None => self.pair(member, twins, name),
                    Some(None) => self.member(member, None),
                    Some(&Some(old)) => {
                        let twin = lock(&twins.lookup).get(old).in_file(twins.path)?;
                        self.member(member, Some((&twin, &twins.path.join(name))))
                    }
                }
            })
        };
        let mut walked = read(&Pairs::new())?;
        // Only the end of a stream shows which file of a name is the last.
        if let Some(twins) = &twins {
            let old_listing = lock(&twins.lookup).listing().in_file(twins.path)?;
            let repeated = repeated::pairs(&walked.listing, &old_listing, twins.removed);
            if !repeated.is_empty() {
                package.list(&self.options.work)?;
                walked = read(&repeated)?;
            }
        }
        let mut verified = Verified::default();
        for (index, member) in walked.answers {
            verified.add(&walked.listing.entries[index].name, member);
        }
        verified.skipped.extend(package.unopened(&walked.listing, &self.options.exclude));
        let mut faults = Faults::from_iter(walked.faults);
        if let Some(twins) = &twins {
            let rest =
                Rest { package, listing: &walked.listing, compared: &lock(&compared), removed: &removed };
            self.check_rest(&rest, twins, &mut verified, &mut faults)?;
        }
        faults.into_result().map(|()| verified)
    }

    /// Compares a member with the original's file called `name`.
    fn pair(&self, own: &Member, twins: &Twins, name: &Path) -> Result<Verified> {
        match twins.find(name)? {
            Some(twin) => self.member(own, Some((&twin, &twins.path.join(name)))),
            None if self.may_hold_code(own)? => fail!(Mismatch, "the original has no such file"),
            None => Ok(Verified::default()),
        }
    }

    /// Checks the names that the walk has not compared: hard links, files that are gone or should be, and files that
    /// have device code only in the original.
    fn check_rest(
        &self,
        rest: &Rest,
        twins: &Twins,
        verified: &mut Verified,
        faults: &mut Faults,
    ) -> Result<()> {
        let Rest { package, listing, compared, removed } = *rest;
        for entry in listing.entries.iter().filter(|entry| removed.contains(&entry.name)) {
            if entry.role != Role::Other {
                let name = entry.name.display();
                faults.add(mismatch(format_args!("{name} is for no GPU that stays, but is still there")));
            }
        }
        let old_listing = lock(&twins.lookup).listing().in_file(twins.path)?;
        let file = |listing: &'_ Listing, name: &Path| {
            listing.find_file(name).filter(|entry| entry.role == Role::File).map(|entry| entry.index)
        };
        let mut pairs =
            BTreeSet::from_iter(compared.iter().map(|name| (file(listing, name), file(&old_listing, name))));
        let mut lookup = Lookup::new(package, self.walk())?;
        for Entry { name, .. } in old_listing.entries.iter().filter(|entry| !removed.contains(&entry.name)) {
            self.options.work.progress.check()?;
            let (own, Some(old)) = (file(listing, name), file(&old_listing, name)) else { continue };
            if own.is_some() && !pairs.insert((own, Some(old))) {
                continue;
            }
            let may_matter = |package: &Package, entry: &Entry| {
                package.kind(entry).ok().is_none_or(FileKind::may_hold_code)
            };
            let old_matters = may_matter(twins.package, &old_listing.entries[old]);
            let shown = name.display();
            let mut check = || match own.map(|own| &listing.entries[own]) {
                // The walk has met every file that matters under its first name.
                Some(own) if old_matters || (own.name != *name && may_matter(package, own)) => {
                    let Some(member) = lookup.find(name)? else { return Ok(()) };
                    let found =
                        package.blame(listing.find(name).unwrap_or(own), self.pair(&member, twins, name))?;
                    verified.add(name, found);
                    Ok(())
                }
                Some(_) => Ok(()),
                None => {
                    if old_matters && let Some(twin) = twins.find(name)? {
                        let has_code = twins.package.blame(&twin.item.entry, self.may_hold_code(&twin));
                        if has_code.in_file(twins.path)? {
                            fail!(Mismatch, "the device code of {shown} is missing");
                        }
                    }
                    if file_name::is_table(name) && !file_name::gpus(name).is_empty() {
                        fail!(Mismatch, "the table {shown} is missing");
                    }
                    Ok(())
                }
            };
            faults.note(check())?;
        }
        Ok(())
    }

    /// Checks one member of a package, and compares it with its `twin` in the original, which errors call by a path.
    fn member(&self, own: &Member, twin: Option<(&Member, &Path)>) -> Result<Verified> {
        let work = &self.options.work;
        self.open(own, &|content| match (content, twin) {
            (Content::Node(node), None) => self.node(node, None, true),
            (Content::Node(node), Some((twin, path))) => {
                // A fault of the comparison is not the original's.
                let compare = |old: Content| match old {
                    Content::Node(old) => Ok(self.node(node, Some(Original { node: old, path }), true)),
                    Content::Unread(_) | Content::Other => {
                        Ok(Err(mismatch(format_args!("the original's is another kind of file"))))
                    }
                };
                self.open(twin, &compare).in_file(path)?
            }
            (Content::Unread(what), Some((twin, path)))
                if !own.bytes(work)?.has_same_bytes(&twin.bytes(work).in_file(path)?) =>
            {
                fail!(
                    Mismatch,
                    "it differs from the original's, and was not opened, as it is {}",
                    what.describe()
                )
            }
            (Content::Unread(what), _) => Ok(Verified::skipped(what)),
            (Content::Other, Some((twin, path))) if self.may_hold_code(twin).in_file(path)? => {
                fail!(Mismatch, "the original's device code is missing")
            }
            (Content::Other, _) => Ok(Verified::default()),
        })
    }

    fn open<T>(&self, member: &Member, see: &dyn Fn(Content) -> Result<T>) -> Result<T> {
        let work = &self.options.work;
        if member.treatment.is_excluded {
            return see(Content::Unread(Unread::Excluded));
        }
        if !is_archive(&member.item.entry.name, member.treatment.kind) {
            return member.open(work, see);
        }
        let bytes = member.bytes(work)?;
        open_archive(&bytes)?;
        see(Content::Node(&Node::File(bytes)))
    }

    /// Whether a member that only one side has matters.
    fn may_hold_code(&self, member: &Member) -> Result<bool> {
        let work = &self.options.work;
        member.open(work, |content| {
            let Content::Node(node) = content else { return Ok(matches!(content, Content::Unread(_))) };
            let mut found = false;
            let skipped = node.for_each(work, &mut |leaf| {
                found |= !leaf.host.containers.is_empty();
                lock(&self.targets).extend(leaf.host.targets());
                Ok(())
            })?;
            Ok(found || !skipped.is_empty())
        })
    }
}

/// The members of the original package.
struct Twins<'a> {
    package: &'a Package,
    /// What errors call it.
    path: &'a Path,
    lookup: Mutex<Lookup<'a>>,
    removed: &'a Deletion,
}

impl<'a> Twins<'a> {
    /// The names that the original has, and that its deleted files take with them.
    fn removed_names(&self) -> Result<BTreeSet<PathBuf>> {
        let removed = self.removed.removed();
        if removed.is_empty() {
            return Ok(BTreeSet::new());
        }
        let listing = lock(&self.lookup).listing().in_file(self.path)?;
        let entries = removed.into_iter().map(|index| &listing.entries[index]);
        Ok(entries.filter(|entry| listing.is_visible(entry)).map(|entry| entry.name.clone()).collect())
    }

    fn find(&self, name: &Path) -> Result<Option<Member<'a>>> {
        lock(&self.lookup).find(name).in_file(self.path)
    }
}

/// A package that has been walked.
#[derive(Clone, Copy)]
struct Rest<'a> {
    package: &'a Package,
    listing: &'a Listing,
    /// The names under which its members have been compared.
    compared: &'a BTreeSet<PathBuf>,
    /// The names that it must not have.
    removed: &'a BTreeSet<PathBuf>,
}
