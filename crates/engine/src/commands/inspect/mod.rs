//! `inspect`: where the bytes of a file, package or directory go.

mod archive;
mod demangle;
pub mod kernels;
mod other_files;
mod repeats;
mod rows;
mod savings;
mod sections;

pub use kernels::Kernel;
pub use other_files::{FileGroup, HiddenFiles};
pub use repeats::Repeat;
pub use rows::{Row, RowKind};
pub use savings::Saving;
pub use sections::Sections;

use crate::archive::read;
use crate::base::error::{Context, Error, Result, lossy};
use crate::base::output::Attributes;
use crate::base::work::Work;
use crate::device::container::Container;
use crate::host::Host;
use crate::host::file_kind::FileKind;
use crate::host::skipped::Skipped;
use crate::package::format::Bytes;
use crate::package::hash::Algorithm;
use crate::package::lists::index::Index;
use crate::package::member::Member;
use crate::package::open::{Node, Package};
use crate::package::scan::{Event, Unseen};
use crate::package::walk::Walk;
use crate::plan::estimate;
use crate::plan::options::ShrinkOptions;
use crate::report::notes::{Merged, Note};
use other_files::OtherFiles;
use repeats::Repeats;
use rows::{Rows, merge};
use savings::{Model, Streams};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The choices for [`inspect`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct InspectOptions {
    /// Also list the kernels, for which all code is decompressed.
    pub kernels: bool,
    /// Also say what the images are made of, for which all code is decompressed.
    pub sections: bool,
    /// Also estimate what each of `shrink`'s flags would save.
    pub savings: bool,
    /// The flags that every row of `savings` has. The rows list what can be saved beyond them. Its `dry_run` and
    /// `work` are not used.
    pub shrink: ShrinkOptions,
    /// With `savings`, also find the least costly flags that bring the input down to this size.
    pub max_size: Option<u64>,
    /// Also find the data and kernels that are stored many times, for which all code is decompressed.
    pub repeats: bool,
    /// Threads and cancellation.
    pub work: Work,
}

/// Where the bytes of a file, package or directory go.
#[derive(Debug, Clone, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The input, or for one of `files` its path in there.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// Its size, which the rows' stored bytes add up to.
    pub bytes: u64,
    /// How many containers there are of each form, such as `plain bundle` or `zstd bundle v2`.
    pub containers: BTreeMap<String, u64>,
    /// The installed size of the device code that lies among the host's own data, where no shrink can reach it.
    pub embedded_bytes: u64,
    /// Whether it is a file of nothing but device code.
    pub loose: bool,
    /// One row for each GPU target, then the rest.
    pub rows: Vec<Row>,
    /// In a package or directory, the five largest parts of the row "other files".
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_files: Vec<FileGroup>,
    /// In an image, the files that a later layer has deleted or replaced. They count in the rows too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<HiddenFiles>,
    /// In a package or directory, each file that has device code.
    pub files: Vec<Inspection>,
    /// In a package or directory, each file that could not be read. It counts toward the other files.
    pub errors: Vec<Error>,
    /// The files that may hold device code and were not opened. They count toward the other files too.
    pub skipped: Vec<Skipped>,
    /// The kernels of a file, if they were asked for. A package's or directory's are in its `files`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<Kernel>,
    /// What the images of each row are made of, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sections: Option<Vec<Sections>>,
    /// Advice on the files that no flag of `shrink` changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The choices that apply, the largest saving first, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub savings: Option<Vec<Saving>>,
    /// The least costly flags that meet [`InspectOptions::max_size`], unless none do or it is met already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fit: Option<Saving>,
    /// If no flags meet that size, those that come closest while one GPU of each vendor stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub smallest: Option<Saving>,
    /// The hundred repeats that waste the most, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Vec<Repeat>>,
}

/// Accounts for every byte. Unless more is asked for, only headers and entry tables are decoded, and the
/// compressed files and SYCL images that have no table.
pub fn inspect(path: impl AsRef<Path>, options: &InspectOptions) -> Result<Inspection> {
    let path = path.as_ref();
    inspect_node(&Node::open(path, &options.work)?, path, options, &mut |_| Ok(()))
}

/// The same for an input that is open. `see` is shown each file that has device code, and each package.
pub fn inspect_node(
    node: &Node,
    path: &Path,
    options: &InspectOptions,
    see: &mut (dyn FnMut(&Event) -> Result<()> + Send),
) -> Result<Inspection> {
    let inspection = run(node, path, options, see).in_file(path)?;
    let errors = inspection.errors.into_iter().map(|error| error.in_file(path));
    Ok(Inspection { path: path.into(), errors: errors.collect(), ..inspection })
}

fn run(
    node: &Node,
    path: &Path,
    options: &InspectOptions,
    see: &mut (dyn FnMut(&Event) -> Result<()> + Send),
) -> Result<Inspection> {
    let work = &options.work;
    let mut whole = Inspection { bytes: node.len(), ..Inspection::default() };
    if let Some(archive) = read::open_node(node)? {
        return Ok(Inspection {
            rows: archive::rows(&archive, whole.bytes)?,
            containers: [("archive".into(), 1)].into(),
            savings: options.savings.then(Vec::new),
            repeats: options.repeats.then(Vec::new),
            sections: options.sections.then(Vec::new),
            ..whole
        });
    }
    let flags = ShrinkOptions { dry_run: true, work: work.uncounted(), ..options.shrink.clone() };
    let streams = Streams::new(flags.level);
    let see_bytes = |package: &Package, bytes: &Bytes| streams.see(package, bytes);
    // A forecast looks only for the commonest kind of digest, as each kind takes a pass over every library.
    let lists = Index::new(&[Algorithm::Sha256], &options.shrink);
    let see_member = |member: &Member| match member.treatment.kind {
        FileKind::Text => lists.read(member, work).map(drop),
        FileKind::Host | FileKind::Package if !member.package.properties().has_layers => {
            lists.old_file(member, work).map(drop)
        }
        _ => Ok(()),
    };
    let mut walk = Walk { may_repeat: false, ..Walk::new(work) };
    let mut model = None;
    if options.savings {
        let is_signed = Attributes::of(path).is_ok_and(|own| own.is_signed());
        model = Some(Model::new(node, is_signed, flags, options.max_size.is_some())?);
        // A shrink refuses a package that does not match its manifest.
        walk = Walk { exclude: &options.shrink.exclude, checks: true, see_bytes: Some(&see_bytes), ..walk };
        walk = Walk { wants: lists.wants(false), see_member: Some(&see_member), ..walk };
    }
    let mut repeats = options.repeats.then(Repeats::default);
    let mut sections = options.sections.then(sections::Sums::default);
    let mut notes = Merged::default();
    let mut other_files = OtherFiles::default();
    // Those of the libraries and programs that have no device code.
    let mut host_rows = Vec::new();
    let mut see_event = |event: Event| {
        let leaf = match &event {
            Event::File(leaf) => leaf,
            Event::Package(package) => {
                if options.savings {
                    lists.end_package(package.package, package.listing, work)?;
                }
                other_files.add_package(package);
                model.iter_mut().try_for_each(|model| model.add_package(package, &streams))?;
                return see(&event);
            }
        };
        other_files.pass_over(leaf.address);
        let own = Rows::of(leaf.host)?;
        let is_packed = leaf.stored != leaf.host.data.len() as u64;
        let prices = if is_packed { own.prices(leaf.stored) } else { BTreeMap::new() };
        let rows = if is_packed { own.priced(leaf.stored, &prices) } else { own.list };
        if leaf.name != "" && leaf.host.containers.is_empty() {
            host_rows = merge(host_rows.drain(..).chain(rows));
            let mut model = model.iter_mut().filter(|_| leaf.host.strip_saving() > 0);
            return model.try_for_each(|model| model.add_file(leaf, &prices));
        }
        let kernels = if options.kernels { kernels::list(leaf.host, work)? } else { Vec::new() };
        model.iter_mut().try_for_each(|model| model.add_file(leaf, &prices))?;
        repeats.iter_mut().try_for_each(|repeats| repeats.add(leaf, work))?;
        sections.iter_mut().try_for_each(|sections| sections.add(leaf.host, work))?;
        estimate::worth_packing(leaf.host, work)?.into_iter().for_each(|note| notes.add(leaf.name, note));
        see(&event)?;
        whole.files.push(Inspection {
            path: leaf.name.into(),
            bytes: leaf.stored,
            containers: forms(leaf.host),
            embedded_bytes: leaf.host.embedded_bytes(),
            loose: leaf.host.is_bare(),
            rows,
            kernels,
            ..Inspection::default()
        });
        Ok(())
    };
    let Unseen { skipped, errors } = node.scan(walk, &mut see_event)?;
    if let Node::File(_) = node {
        whole = whole.files.remove(0);
    } else {
        add_totals(&mut whole, host_rows);
        (whole.other_files, whole.hidden) = (other_files.largest(), other_files.hidden()?);
    }
    if let Some(mut model) = model {
        model.listed = lists.complete(work)?;
        let advice = savings::advise(&model, path, options.max_size)?;
        (whole.savings, whole.fit, whole.smallest) = (Some(advice.savings), advice.fit, advice.smallest);
    }
    whole.sections = sections.map(|sums| sums.in_order(whole.rows.iter().map(|row| &row.name)));
    for note in notes.into_notes() {
        whole.notes.push(match note {
            Note::InFiles { first, note, .. } if first == Path::new("") => note.to_string(),
            note => note.to_string(),
        });
    }
    Ok(Inspection { skipped, errors, repeats: repeats.map(Repeats::finish), ..whole })
}

/// Fills in the rows and the forms of a package or directory from those of its files, and the `rows` of those without
/// device code.
fn add_totals(whole: &mut Inspection, mut rows: Vec<Row>) {
    rows.extend(whole.files.iter().flat_map(|file| file.rows.clone()));
    let rest = whole.bytes.saturating_sub(rows.iter().map(|row| row.stored).sum());
    rows.push(Row::new(RowKind::Host, "other files", rest));
    whole.rows = merge(rows);
    whole.embedded_bytes = whole.files.iter().map(|file| file.embedded_bytes).sum();
    for (form, count) in whole.files.iter().flat_map(|file| &file.containers) {
        *whole.containers.entry(form.clone()).or_default() += count;
    }
}

fn forms(host: &Host) -> BTreeMap<String, u64> {
    let mut forms = BTreeMap::new();
    for container in &host.containers {
        *forms.entry(form(container)).or_default() += 1;
    }
    forms
}

/// How a container is stored, and where if that is why it cannot shrink.
fn form(container: &Container) -> String {
    let place = container.place();
    if place.is_free() || place.section.is_empty() {
        container.form()
    } else {
        format!("{} in {}", container.form(), place.section)
    }
}
