//! The directory that the parts go to, which may have other wheels of the release already.

use crate::base::error::{Context, Result, fail};
use crate::base::output::{Batch, Finished, Output};
use crate::base::sys::map::Mapped;
use crate::package::wheel::architectures::names_gpus;
use crate::package::wheel::name::{Naming, WheelName};
use crate::package::wheel::variants::{Variant, Variants};
use std::fs;
use std::path::{Path, PathBuf};

pub struct Directory<'a> {
    pub path: &'a Path,
    whole: &'a WheelName,
    dry_run: bool,
    /// The wheels that it has now.
    wheels: Vec<WheelName>,
    /// The directories that have had to be made, the deepest first. They go again if they stay empty.
    made: Vec<PathBuf>,
}

impl<'a> Directory<'a> {
    pub fn open(path: &'a Path, whole: &'a WheelName, dry_run: bool) -> Result<Self> {
        let mut own = Self { path, whole, dry_run, wheels: Vec::new(), made: Vec::new() };
        if path.exists() {
            if !path.is_dir() {
                fail!(Request, "the output {} is not a directory", path.display());
            }
            own.wheels = WheelName::all_in(path)?;
        } else if !dry_run {
            own.made.extend(path.ancestors().take_while(|own| !own.exists()).map(PathBuf::from));
            fs::create_dir_all(path).in_file(path)?;
        }
        Ok(own)
    }

    pub fn index_path(&self) -> PathBuf {
        self.path.join(Variants::index_name(self.whole))
    }

    /// The index that the release's other wheels have left, or an empty one.
    pub fn index(&self) -> Result<Variants> {
        let path = self.index_path();
        if path.exists() {
            return Variants::parse(&Mapped::open(&path)?).in_file(&path);
        }
        if let Some(other) = self.other_variants().next() {
            fail!(
                Request,
                "{} has {other}, but not the index {} that lists it",
                self.path.display(),
                path.display()
            );
        }
        Ok(Variants::default())
    }

    /// The variants of the release that are not parts of this wheel, such as those for another Python.
    fn other_variants(&self) -> impl Iterator<Item = &WheelName> {
        let is_other =
            |own: &&WheelName| own.release() == self.whole.release() && own.as_part_of(self.whole).is_none();
        self.wheels.iter().filter(|own| own.label.is_some()).filter(is_other)
    }

    /// Fails if it has a part of an earlier split that no new one replaces. An installer could choose that one.
    pub fn check_no_part_is_left(&self, labels: &[String], naming: Naming) -> Result<()> {
        for wheel in &self.wheels {
            if let Some((label, own_naming)) = wheel.as_part_of(self.whole)
                && names_gpus(&label)
                && (own_naming != naming || !labels.contains(&label))
            {
                fail!(
                    Request,
                    "{} is left from another split, and an installer could take it in place of a new part; remove it, \
                     or write to another directory",
                    self.path.join(wheel.to_string()).display()
                );
            }
        }
        Ok(())
    }

    /// Adds a new part to the `index`. A label stands for the same machines in all wheels of a release.
    pub fn add_to_index(&self, index: &mut Variants, variant: &Variant) -> Result<()> {
        let is_replaced = self.wheels.contains(&self.whole.part(&variant.label, Naming::Variant));
        let is_shared = self.other_variants().any(|other| other.label.as_ref() == Some(&variant.label));
        if index.contradicts(variant) && (is_shared || !is_replaced) {
            fail!(
                Request,
                "{} has the variant {} for other GPUs or another driver; give all wheels of a release the same --cuda, \
                 or write to another directory",
                self.index_path().display(),
                variant.label
            );
        }
        index.insert(variant);
        Ok(())
    }

    pub fn start(&self, path: &Path) -> Result<Output> {
        if self.dry_run { Output::scratch() } else { Output::create(path, 0o666) }
    }

    pub fn commit(&self, files: Vec<Finished>, input: &Path) -> Result<()> {
        if self.dry_run {
            return Ok(());
        }
        let mut batch = Batch::new([input]);
        for file in files {
            file.sync()?;
            batch.add_finished(file)?;
        }
        batch.commit()
    }
}

impl Drop for Directory<'_> {
    fn drop(&mut self) {
        for directory in &self.made {
            // This fails, as it should, once the parts are in it.
            let _ = fs::remove_dir(directory);
        }
    }
}
