//! The one walk over a package's members, for every command and every format.
//!
//! Reading, the command's work on each member, and writing overlap. A stream is read once, and each member is treated by
//! what has been seen up to it. In the rare case that the end of the stream proves that wrong, the stream is unpacked
//! and walked again. So a command answers with values, and keeps no state that a second walk would disturb.

use super::batches::{Batches, End, Treated};
use super::format::{Bytes, Destination, Item, Properties, Reading, Replacement, Storage, Stream, Writer};
use super::listing::{Entry, Listing, Role};
use super::member::{Content, Member};
use super::open::{Node, Package};
use super::rules::{Rules, Treatment};
use crate::base::error::{Error, ErrorKind, Faults, Result};
use crate::base::glob::Glob;
use crate::base::work::{Work, into_inner, lock};
use crate::host::Host;
use crate::host::file_kind::{FileKind, Unread};
use crate::report::notes::Note;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

/// How far a stream is read ahead of the slowest step.
const READ_AHEAD: usize = 96 << 20;
/// This bounds how many files are mapped at once.
const LEAST_MEMBER_WEIGHT: usize = 256 << 10;

pub type SeeMember<'a> = &'a (dyn Fn(&Member) -> Result<()> + Sync);
pub type SeeBytes<'a> = &'a (dyn Fn(&Package, &Bytes) + Sync);

/// How a command wants a package walked.
#[derive(Clone, Copy)]
pub struct Walk<'a> {
    pub exclude: &'a [Glob],
    /// Which members are read. The command also meets the others that may hold device code.
    pub wants: fn(&Path, FileKind) -> bool,
    /// Whether the package is checked against its checksums and its manifest.
    pub checks: bool,
    /// Whether the first fault ends the walk.
    pub stops_at_fault: bool,
    /// Whether the command meets one member at a time, in order. They are still read side by side.
    pub one_at_a_time: bool,
    /// Whether the command can meet a member twice.
    pub may_repeat: bool,
    /// It is shown the bytes of a stream, in order.
    pub see_bytes: Option<SeeBytes<'a>>,
    /// It is shown each member that has been read, side by side, before the command meets that.
    pub see_member: Option<SeeMember<'a>>,
    pub work: &'a Work,
}

impl<'a> Walk<'a> {
    pub fn new(work: &'a Work) -> Self {
        Self {
            exclude: &[],
            wants: |_, kind| matches!(kind, FileKind::Host | FileKind::Package),
            checks: false,
            stops_at_fault: false,
            one_at_a_time: false,
            may_repeat: true,
            see_bytes: None,
            see_member: None,
            work,
        }
    }
}

pub struct Walked<T> {
    pub listing: Arc<Listing>,
    pub is_read_only: bool,
    /// What the command made of each member that it met, by the entry's index.
    pub answers: BTreeMap<usize, T>,
    /// What the writer had to say on each entry.
    pub notes: BTreeMap<usize, Vec<Note>>,
    pub faults: Vec<Error>,
}

/// What a command makes of a member, and what is to take the member's place.
pub type Answer<'w, T> = (T, Option<Replacement<'w>>);

impl Package {
    /// Shows `visit` each member that may hold device code.
    pub fn read<T: Send>(
        &self,
        walk: Walk,
        visit: impl Fn(&Member) -> Result<T> + Sync,
    ) -> Result<Walked<T>> {
        let visit = |member: &Member| Ok((visit(member)?, None));
        loop {
            if let Some(walked) = Pass::new(self, walk, None, &BTreeSet::new(), &visit).run()? {
                return Ok(walked);
            }
        }
    }

    /// The same, and gives each entry to a writer, but for those at the `removed` indices. The caller finishes the writer.
    pub fn rewrite<'a, T: Send>(
        &'a self,
        walk: Walk,
        destination: &'a Destination,
        removed: &BTreeSet<usize>,
        visit: impl for<'w> Fn(&Member, &'w dyn Writer) -> Result<Answer<'w, T>> + Sync,
    ) -> Result<(Walked<T>, Box<dyn Writer + 'a>)> {
        let stops_at_fault = self.properties().storage != Storage::SeparateFiles;
        let walk = Walk { checks: true, stops_at_fault, ..walk };
        loop {
            let writer = self.format().writer(destination)?;
            writer.check_removable(removed)?;
            let visit = |member: &Member| visit(member, &*writer);
            let walked = Pass::new(self, walk, Some(&*writer), removed, &visit).run()?;
            if let Some(walked) = walked {
                return Ok((walked, writer));
            }
        }
    }

    /// Whether it is seen to have no device code.
    fn is_free_of_code(&self, work: &Work) -> bool {
        let is_free = |content: Content| {
            Ok(match content {
                Content::Node(Node::File(bytes)) => Host::from_map(bytes)?.containers.is_empty(),
                Content::Node(Node::Package(package)) => package.is_free_of_code(work),
                Content::Unread(_) | Content::Other => true,
            })
        };
        let walk = Walk { stops_at_fault: true, may_repeat: false, ..Walk::new(work) };
        let walked = self.read(walk, |member| member.open(work, is_free));
        walked.is_ok_and(|walked| walked.answers.into_values().all(|is_free| is_free))
    }
}

/// What is on its way through a pass.
enum Step<'a, 'w, T> {
    Bytes(Bytes),
    /// A stream's entry has been given its treatment while it was read.
    Found(Box<Item>, Option<Treatment>),
    Read(Box<Member<'a>>),
    Answered(Box<Answered<'w, T>>),
    Done(Entry, Option<T>, Vec<Note>),
}

struct Answered<'w, T> {
    item: Item,
    was_opened: bool,
    answer: Result<Option<Answer<'w, T>>>,
}

struct Pass<'a, 'w, T> {
    package: &'a Package,
    walk: Walk<'a>,
    writer: Option<&'w dyn Writer>,
    removed: &'a BTreeSet<usize>,
    visit: &'a (dyn Fn(&Member) -> Result<Answer<'w, T>> + Sync),
    /// By the entry's index, so that their order does not depend on the threads.
    faults: Mutex<BTreeMap<usize, Faults>>,
    is_excused: OnceLock<bool>,
}

impl<'a, 'w, T: Send> Pass<'a, 'w, T> {
    fn new(
        package: &'a Package,
        mut walk: Walk<'a>,
        writer: Option<&'w dyn Writer>,
        removed: &'a BTreeSet<usize>,
        visit: &'a (dyn Fn(&Member) -> Result<Answer<'w, T>> + Sync),
    ) -> Self {
        walk.checks |= package.properties().is_always_checked;
        Self { package, walk, writer, removed, visit, faults: Mutex::default(), is_excused: OnceLock::new() }
    }

    /// It is `None` if the package has been unpacked, to be walked again.
    fn run(self) -> Result<Option<Walked<T>>> {
        let Walk { exclude, wants, checks, work, .. } = self.walk;
        let listing = Arc::default();
        let (answers, notes) = Default::default();
        let mut walked = Walked { listing, is_read_only: false, answers, notes, faults: Vec::new() };
        match self.package.format().stream(Reading { wants, checks })? {
            Some(stream) => {
                if !self.run_stream(stream, &mut walked)? {
                    self.package.list(work)?;
                    return Ok(None);
                }
                self.check_manifest(&walked.listing)?;
            }
            None => {
                let listing = self.package.list(work)?;
                let rules = Rules::new(self.package, exclude, &listing);
                self.check_manifest(&listing)?;
                self.start_progress(listing.entries.iter().map(|entry| entry.len).sum());
                let mut entries = listing.entries.iter();
                let next = || {
                    Ok(entries.next().map(|entry| {
                        let item =
                            Item { entry: entry.clone(), names: listing.names(entry), ..Item::default() };
                        (
                            (entry.len as usize).max(LEAST_MEMBER_WEIGHT),
                            vec![Step::Found(Box::new(item), None)],
                        )
                    }))
                };
                self.run_steps(usize::MAX, next, Some(&rules), &mut walked)?;
                walked.is_read_only = rules.is_read_only;
                walked.listing = listing;
            }
        }
        walked.faults = into_inner(self.faults).into_values().flat_map(Faults::into_list).collect();
        Ok(Some(walked))
    }

    /// Returns whether the result stands.
    fn run_stream(&self, stream: Box<dyn Stream>, walked: &mut Walked<T>) -> Result<bool> {
        let Walk { exclude, may_repeat, see_bytes, work, .. } = self.walk;
        let mut batches =
            Batches::new(self.package, stream, exclude, self.writer.is_some() || see_bytes.is_some());
        self.start_progress(self.package.properties().len);
        let next = || {
            let batch = batches.next(work)?.map(|(weight, pieces)| {
                let step = |piece| match piece {
                    Treated::Entry(item, treatment) => Step::Found(item, Some(treatment)),
                    Treated::Bytes(bytes) => Step::Bytes(bytes),
                };
                (weight, pieces.into_iter().map(step).collect())
            });
            Ok(batch)
        };
        let result = self.run_steps(READ_AHEAD, next, None, walked);
        if result.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Io))
        {
            return result.map(|()| true);
        }
        // The rest of the stream may excuse a fault, or show its true cause.
        let End { listing, is_read_only, is_mistaken, was_anything_opened } = batches.finish(work)?;
        walked.is_read_only = is_read_only;
        walked.listing = Arc::new(listing);
        if is_mistaken && (may_repeat || !was_anything_opened) {
            return Ok(false);
        }
        result.map(|()| true)
    }

    /// The `rules` are for the entries that come without a treatment.
    fn run_steps(
        &self,
        read_ahead: usize,
        next: impl FnMut() -> Result<Option<(usize, Vec<Step<'a, 'w, T>>)>> + Send,
        rules: Option<&Rules>,
        walked: &mut Walked<T>,
    ) -> Result<()> {
        let is_unordered = self.package.properties().storage == Storage::SeparateFiles;
        let side_by_side = |mut step| {
            if let Step::Found(item, treatment) = step {
                step = self.read(*item, treatment, rules)?;
            }
            if !self.walk.one_at_a_time {
                step = self.answer(step)?;
            }
            if is_unordered { self.write(step) } else { Ok(step) }
        };
        let mut in_order = |step| {
            match self.write(self.answer(step)?)? {
                Step::Bytes(bytes) => {
                    self.walk.see_bytes.inspect(|see| see(self.package, &bytes));
                    self.writer.iter().try_for_each(|writer| writer.copy(&bytes))?;
                    self.advance_progress(bytes.stored);
                }
                Step::Done(entry, answer, notes) => {
                    walked.answers.extend(answer.map(|answer| (entry.index, answer)));
                    walked.notes.extend((!notes.is_empty()).then_some((entry.index, notes)));
                    self.advance_progress(if rules.is_some() { entry.len } else { 0 });
                }
                Step::Found(..) | Step::Read(_) | Step::Answered(_) => unreachable!("each step leads on"),
            }
            Ok(())
        };
        self.walk.work.stream(
            read_ahead,
            next,
            |steps| steps.into_iter().map(side_by_side).collect::<Result<Vec<_>>>(),
            |steps| steps.into_iter().try_for_each(&mut in_order),
        )
    }

    /// Finds out what an entry is, reads it if it is wanted, and checks it.
    fn read(
        &self,
        mut item: Item,
        treatment: Option<Treatment>,
        rules: Option<&Rules>,
    ) -> Result<Step<'a, 'w, T>> {
        let Walk { wants, checks, work, .. } = self.walk;
        let package = self.package;
        let unanswered =
            |item, answer| Ok(Step::Answered(Box::new(Answered { item, was_opened: false, answer })));
        let is_removed = self.removed.contains(&item.entry.index);
        let treatment = match (treatment, rules, package.kind(&item.entry)) {
            (Some(treatment), ..) => treatment,
            (None, Some(rules), Ok(kind)) if item.entry.role == Role::File => {
                rules.treatment(&item.names, kind)
            }
            // A file that is to be left alone need not be readable.
            (None, Some(rules), Err(_)) if rules.excludes(&item.names) => {
                rules.treatment(&item.names, FileKind::Unread(Unread::Excluded))
            }
            (None, _, Err(error)) => return unanswered(item, Err(error)),
            (None, _, Ok(_)) => Treatment::OTHER,
        };
        let is_wanted = item.entry.role == Role::File && wants(&item.entry.name, treatment.kind);
        if is_wanted && item.content.is_none() && !treatment.is_excluded && rules.is_some() {
            match package.content(&item.entry, work) {
                Ok(content) => item.content = Some(content),
                Err(error) => return unanswered(item, Err(error)),
            }
        }
        if checks {
            let checked = package.format().check_entry(&item.entry, item.content.as_ref(), work);
            // A member that can be read has its checksum, so then it is the manifest that does not match.
            let is_stale =
                checked.is_err() && (package.depth > 0 || package.content(&item.entry, work).is_ok());
            let (position, checked) = (item.entry.index + 1, package.blame(&item.entry, checked));
            if is_stale {
                self.note_stale(position, checked)?
            } else {
                self.note(position, checked).map(drop)?
            }
        }
        if !treatment.kind.may_hold_code() && !is_wanted {
            return unanswered(item, Ok(None));
        }
        let member = Member { package, item, treatment, is_removed };
        if let Some(Err(error)) = self.walk.see_member.map(|see| see(&member)) {
            return unanswered(member.item, Err(error));
        }
        Ok(Step::Read(Box::new(member)))
    }

    /// Lets the command meet a member that has been read.
    fn answer(&self, step: Step<'a, 'w, T>) -> Result<Step<'a, 'w, T>> {
        let Step::Read(member) = step else { return Ok(step) };
        self.walk.work.progress.check()?;
        let answer = (self.visit)(&member).map(Some);
        let mut item = member.item;
        // Windows replaces no file that is mapped.
        let content = item.content.take().inspect(|content| content.release(content));
        Ok(Step::Answered(Box::new(Answered {
            item,
            was_opened: content.is_some() && member.treatment.kind.may_hold_code(),
            answer,
        })))
    }

    /// Tells the writer what becomes of an entry.
    fn write(&self, step: Step<'a, 'w, T>) -> Result<Step<'a, 'w, T>> {
        let Step::Answered(answered) = step else { return Ok(step) };
        let Answered { item, was_opened, answer } = *answered;
        let keep = || self.writer.map_or(Ok(Vec::new()), |writer| writer.keep(&item, was_opened));
        let (answer, notes) = match (answer, self.writer) {
            (Ok(answer), Some(writer)) if self.removed.contains(&item.entry.index) => {
                (Ok(answer.map(|(answer, _)| answer)), writer.remove(&item).map(|()| Vec::new()))
            }
            (Ok(Some((answer, Some(replacement)))), _) => (Ok(Some(answer)), (replacement.apply)()),
            (Ok(answer), _) => (Ok(answer.map(|(answer, _)| answer)), keep()),
            // A copy of a directory has a file as it is, even if that is damaged.
            (Err(error), _) => (Err(error), keep()),
        };
        // The writer's fault comes first. A file that is being rewritten looks damaged, and that is not the cause to name.
        let (answer, notes) = match notes {
            Ok(notes) => (answer, notes),
            Err(error) => (Err(error), Vec::new()),
        };
        let answer = self.note(item.entry.index + 1, self.package.blame(&item.entry, answer))?;
        Ok(Step::Done(item.entry, answer.flatten(), notes))
    }

    fn check_manifest(&self, listing: &Listing) -> Result<()> {
        if !self.walk.checks {
            return Ok(());
        }
        self.note_stale(0, self.package.format().check(listing, self.walk.work))
    }

    /// A package that has no device code is only copied, so a stale manifest in it does not matter. Distributions patch
    /// pip's wheel without updating that one's.
    fn note_stale(&self, position: usize, checked: Result<()>) -> Result<()> {
        let Properties { is_always_checked, is_checked_on_install, .. } = *self.package.properties();
        // Within another package, even one that cannot be installed may be a test's data.
        let may_be_excused = !is_always_checked && (!is_checked_on_install || self.package.depth > 0);
        if may_be_excused && checked.as_ref().is_err_and(|error| error.kind() == ErrorKind::Damaged) {
            // Waiting for another thread's answer could block the threads that it needs.
            let known = self.is_excused.get().copied();
            let is_excused = known.unwrap_or_else(|| self.package.is_free_of_code(self.walk.work));
            if *self.is_excused.get_or_init(|| is_excused) {
                return Ok(());
            }
        }
        self.note(position, checked).map(drop)
    }

    fn note<U>(&self, position: usize, result: Result<U>) -> Result<Option<U>> {
        if self.walk.stops_at_fault || result.is_ok() {
            return result.map(Some);
        }
        lock(&self.faults).entry(position).or_default().note(result)
    }

    fn start_progress(&self, total: u64) {
        if self.writer.is_some() {
            self.walk.work.progress.start(total as usize);
        }
    }

    fn advance_progress(&self, bytes: u64) {
        if self.writer.is_some() {
            self.walk.work.progress.advance(bytes as usize);
        }
    }
}
