//! `verify`: a file's own integrity, and whether it holds the same code as another.

use crate::archive::read;
use crate::base::error::{Context, Error, ErrorKind, Faults, Result, fail, lossy};
use crate::base::work::Work;
use crate::device::container::check_kept;
use crate::device::file_name;
use crate::device::gpu::Gpu;
use crate::device::selection::{Ptx, Selection};
use crate::host::compare::Comparison;
use crate::host::file_kind::{FileKind, Unread, has_extension};
use crate::host::skipped::Skipped;
use crate::host::{Host, links};
use crate::package::removal::{Removal, Rule, Survey};
use crate::package::{Content, Glob, Member, Node};
use kernpress_format::target::Target;
use kernpress_loader::Archive;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The choices for [`verify`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// A file, package or folder whose code objects this one must hold, under the same IDs and in the same host.
    pub against: Option<PathBuf>,
    /// Expect only the code that shrinking `against` for these GPUs leaves.
    pub keep: Vec<Gpu>,
    /// Expect that the code for these GPUs was dropped.
    pub drop: Vec<Gpu>,
    /// Expect this much of the PTX.
    pub ptx: Ptx,
    /// Expect these members to have the original's bytes, and do not open them.
    pub exclude: Vec<Glob>,
    /// Expect that the debug information was dropped. Without this, it may or may not have been.
    pub strip_debug: bool,
    /// Expect that the loose kernels and the tables of the other GPUs were removed.
    pub delete_files: bool,
    /// Threads and cancellation.
    pub work: Work,
}

/// What [`verify`] found to be sound.
#[derive(Debug, Clone, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// The file.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// How many containers of device code, such as bundles, it has.
    pub containers: usize,
    /// How many code objects it has.
    pub code_objects: usize,
    /// How many of those are the original's with their debug sections dropped.
    pub stripped: usize,
    /// The files that may hold device code and were not opened. With an original, each has its bytes.
    pub skipped: Vec<Skipped>,
}

/// Checks the structure, wrappers, hashes and checksums of a file, package, folder or archive.
///
/// A plain container carries no hash, so only a comparison can vouch for the code in it.
/// The check goes on past a fault: the error is the first, and has the rest as its [`Error::others`].
pub fn verify(path: impl AsRef<Path>, options: &VerifyOptions) -> Result<Verified> {
    let path = path.as_ref();
    let node = Node::open(path, &options.work)?;
    let against = options.against.as_deref();
    let original = against.map(|against| Node::open(against, &options.work)).transpose()?;
    let mut survey = Survey::default();
    if let (Some(original), Some(against)) = (&original, against)
        && (!options.drop.is_empty() || options.delete_files)
    {
        survey = Survey::of(original, &options.keep, options.delete_files, &options.work).in_file(against)?;
    }
    let selection = Selection::new(&options.keep, &options.drop, options.ptx, &survey.removable)?;
    let targets = survey.targets.clone();
    let mut check = Check { options, selection, survey, verified: Verified::default(), targets };
    let original = original.as_ref().zip(against).map(|(node, path)| Original { node, path });
    check.node(&node, original, Path::new("")).in_file(path)?;
    if let Some(against) = against {
        check_kept(&check.targets, &options.keep).in_file(against)?;
    }
    Ok(Verified { path: path.into(), ..check.verified })
}

/// What a file or package is compared with.
#[derive(Clone, Copy)]
struct Original<'a> {
    node: &'a Node,
    /// What errors call it.
    path: &'a Path,
}

struct Check<'a> {
    options: &'a VerifyOptions,
    selection: Selection,
    /// That of the original, if the selection needs one.
    survey: Survey,
    verified: Verified,
    /// The GPU targets of the original.
    targets: BTreeSet<Target>,
}

/// A member, with the package that it is in.
#[derive(Clone, Copy)]
struct Within<'a> {
    package: &'a Node,
    member: &'a Member,
}

impl Check<'_> {
    fn node(&mut self, node: &Node, original: Option<Original>, name: &Path) -> Result<()> {
        let is_file = |node: &Node| matches!(node, Node::File(_));
        if original.is_some_and(|original| is_file(original.node) != is_file(node)) {
            fail!(Mismatch, "a package or folder is compared with one file");
        }
        let Node::File(map) = node else { return self.package(node, original, name) };
        if let Some(archive) = read::open(map)? {
            return self.archive(&archive, original);
        }
        let host = Host::from_map(map)?;
        match original {
            Some(Original { node, path }) => {
                let old = node.host().in_file(path)?;
                self.targets.extend(old.targets());
                let VerifyOptions { strip_debug, work, .. } = self.options;
                self.verified.stripped += Comparison {
                    new: &host,
                    old: &old,
                    old_path: Some(path),
                    selection: &self.selection,
                    is_stripped: *strip_debug,
                    work,
                }
                .run()?;
            }
            None => self.alone(&host)?,
        }
        let images = host.containers.iter().flat_map(|container| container.images());
        self.verified.code_objects += images.filter(|image| image.len > 0).count();
        self.verified.containers += host.containers.len();
        self.verified.skipped.extend(host.skipped.iter().map(|skipped| skipped.under(name)));
        Ok(())
    }

    /// Checks the wrappers, and decodes each container.
    fn alone(&self, host: &Host) -> Result<()> {
        let work = &self.options.work;
        let mut faults = Faults::default();
        faults.note(links::check(host))?;
        let decode = |index: usize| {
            let container = &host.containers[index];
            Ok(container.read(true, work).map(|_| host.release(container.stored())))
        };
        work.in_order(&host.weights(), decode, |_, result| faults.note(result).map(drop))?;
        faults.into_result()
    }

    fn archive(&mut self, archive: &Archive, original: Option<Original>) -> Result<()> {
        let original = match original {
            Some(Original { node, path }) => Some((open_archive(node).in_file(path)?, path)),
            None => None,
        };
        read::verify(archive, original, &self.options.work)?;
        self.verified.containers += 1;
        self.verified.code_objects += archive.len();
        Ok(())
    }

    fn package(&mut self, package: &Node, original: Option<Original>, outer: &Path) -> Result<()> {
        let work = &self.options.work;
        let mut faults = Faults::default();
        if let Node::Package(own) = package {
            faults.note(
                own.format
                    .check(work)
                    .or_else(|error| if package.is_bystander(work) { Ok(()) } else { Err(error) }),
            )?;
        }
        let mut unpaired = BTreeMap::new();
        let mut removal = Removal::default();
        if let Some(Original { node, path }) = original {
            if self.options.delete_files {
                let Self { survey, selection, options, .. } = &*self;
                removal = Rule { survey, selection, exclude: &options.exclude, outer }
                    .apply(node, work)
                    .in_file(path)?;
            }
            let expected =
                node.members().in_file(path)?.into_iter().filter(|old| !removal.names.contains(&old.name));
            unpaired.extend(expected.map(|member| (member.name.clone(), member)));
        }
        for member in &package.members()? {
            work.progress.check()?;
            if removal.names.contains(&member.name) {
                let cause =
                    format_args!("{} serves no GPU that stays, but is still there", member.name.display());
                faults.add(Error::new(ErrorKind::Mismatch, cause));
                continue;
            }
            let twin = unpaired.remove(&member.name);
            if member.is_repeat && twin.as_ref().is_none_or(|twin| twin.is_repeat) {
                continue;
            }
            let result = self.member(Within { package, member }, original, twin.as_ref(), outer);
            faults.note(package.blame(member, result))?;
        }
        if let Some(Original { node, path }) = original {
            for member in unpaired.values() {
                let within = Within { package: node, member };
                let matters = node.blame(member, self.may_hold_code(within)).in_file(path);
                if faults.note(matters)? == Some(true) {
                    let cause = format_args!("the device code of {} is missing", member.name.display());
                    faults.add(Error::new(ErrorKind::Mismatch, cause));
                } else if file_name::is_table(&member.name) && !file_name::gpus(&member.name).is_empty() {
                    let cause = format_args!("the table {} is missing", member.name.display());
                    faults.add(Error::new(ErrorKind::Mismatch, cause));
                }
            }
        }
        faults.into_result()
    }

    /// Checks one member of a package, and compares it with its `twin` in the `original` package.
    fn member(
        &mut self,
        own: Within,
        original: Option<Original>,
        twin: Option<&Member>,
        outer: &Path,
    ) -> Result<()> {
        let work = &self.options.work;
        let name = &outer.join(&own.member.name);
        let content = self.open(own, outer)?;
        let Some(original) = original else {
            return match content {
                Content::Node(node) => self.node(&node, None, name),
                Content::Unread(what) => self.skip(name, what),
                Content::Other => Ok(()),
            };
        };
        let Some(twin) = twin else {
            if self.may_hold_code(own)? {
                fail!(Mismatch, "the original has no such file");
            }
            return Ok(());
        };
        let twin = Within { package: original.node, member: twin };
        let path = original.path.join(&twin.member.name);
        match content {
            Content::Node(node) => match self.open(twin, outer).in_file(&path)? {
                Content::Node(old) => self.node(&node, Some(Original { node: &old, path: &path }), name),
                Content::Unread(_) | Content::Other => {
                    fail!(Mismatch, "the original's is another kind of file")
                }
            },
            Content::Unread(what) => {
                if *own.package.bytes(own.member, work)?
                    != *twin.package.bytes(twin.member, work).in_file(&path)?
                {
                    let what = what.describe();
                    fail!(Mismatch, "it differs from the original's, and was not opened, as it is {what}");
                }
                self.skip(name, what)
            }
            Content::Other if self.may_hold_code(twin).in_file(&path)? => {
                fail!(Mismatch, "the original's device code is missing")
            }
            Content::Other => Ok(()),
        }
    }

    /// Opens a member. Other commands pass over kernpress's own archives in a package.
    fn open(&self, Within { package, member }: Within, outer: &Path) -> Result<Content> {
        let work = &self.options.work;
        if member.is_excluded(&self.options.exclude, outer) && package.kind(member)? != FileKind::Other {
            return Ok(Content::Unread(Unread::Excluded));
        }
        let content = package.content(member, work)?;
        if matches!(content, Content::Unread(Unread::KernpressArchive)) || has_extension(&member.name, "kpa")
        {
            let node = Node::File(package.bytes(member, work)?);
            open_archive(&node)?;
            return Ok(Content::Node(node));
        }
        Ok(content)
    }

    fn skip(&mut self, name: &Path, what: Unread) -> Result<()> {
        self.verified.skipped.push(Skipped::new(name, what));
        Ok(())
    }

    /// Whether a member that only one side has matters.
    fn may_hold_code(&mut self, Within { package, member }: Within) -> Result<bool> {
        let work = &self.options.work;
        let node = match package.content(member, work)? {
            Content::Node(node) => node,
            Content::Unread(_) => return Ok(true),
            Content::Other => return Ok(false),
        };
        let mut found = false;
        let skipped = node.for_each(work, &mut |leaf| {
            found |= !leaf.host.containers.is_empty();
            self.targets.extend(leaf.host.targets());
            Ok(())
        })?;
        Ok(found || !skipped.is_empty())
    }
}

fn open_archive(node: &Node) -> Result<Archive<'_>> {
    read::open_node(node)?.ok_or_else(|| Error::new(ErrorKind::Request, "it is not a kernpress archive"))
}
