//! Shrinks one package several times, each time for other GPUs. What is the same for all of them is found out once.

use super::gpus::Gpus;
use super::job::{Job, Learned};
use crate::base::error::Result;
use crate::base::output::{Finished, Output};
use crate::device::gpu::Gpu;
use crate::package::deletion::Deletions;
use crate::package::format::Destination;
use crate::package::hash::Algorithm;
use crate::package::lists::index::Index;
use crate::package::lists::look_ahead::look_ahead;
use crate::package::open::{Address, Node};
use crate::package::survey::Survey;
use crate::package::walk::Walk;
use crate::plan::decide::Extent;
use crate::plan::options::ShrinkOptions;
use crate::plan::settings::Settings;
use crate::report::build::{Request, build};
use crate::report::shrink_report::ShrinkReport;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

pub struct Prepared<'a> {
    path: &'a Path,
    input: &'a Node,
    options: &'a ShrinkOptions,
    survey: Survey,
    lists: Index,
    learned: Mutex<BTreeMap<Address, Learned>>,
}

impl<'a> Prepared<'a> {
    /// The `options` must name no GPUs.
    pub fn new(path: &'a Path, input: &'a Node, options: &'a ShrinkOptions) -> Result<Self> {
        let ShrinkOptions { exclude, work, .. } = options;
        let mut survey = Survey::of(input, work, |_| false)?;
        survey.add_tables(&[]);
        let lists = Index::new(&Algorithm::ALL, options).for_several_shrinks();
        if let Node::Package(package) = input {
            look_ahead(package, &lists, Walk { exclude, ..Walk::new(work) })?;
        }
        Ok(Self { path, input, options, survey, lists, learned: Mutex::default() })
    }

    /// What `--for` makes of the package, in a temporary file. There is none if nothing has changed.
    pub fn shrink_for(&self, for_gpus: Vec<Gpu>) -> Result<(Option<Finished>, ShrinkReport)> {
        let options = &ShrinkOptions { for_gpus, ..self.options.clone() }.completed()?;
        let ShrinkOptions { ref keep, ref exclude, ref work, level, trim, strip, dry_run, .. } = *options;
        let selection = options.selection(&self.survey.removable_with(trim))?;
        let job = Job {
            deletions: &Deletions::new(&self.survey, &selection, exclude)?,
            settings: Settings { options: options.clone(), selection, ..Settings::default() },
            gpus: &Gpus::unchecked(self.input, options),
            lists: &self.lists,
            layers: &Mutex::default(),
            learned: Some(&self.learned),
        };
        let path = self.path;
        let destination =
            Destination { start: &Output::scratch, path, dry_run, level, recorded_flags: None, work };
        let shrunk = job.node(self.input, &Address::default(), Extent::All, &destination)?;
        let report =
            build(shrunk.findings, &Request { input: path, keep, exclude, expands: false, trim, strip });
        Ok((shrunk.new.map(|new| new.file), report))
    }
}
