//! What a file's plan depends on, as plain data that outlives the file.
//!
//! A library may have thousands of containers that differ only in their sizes. Those form one group, which is planned
//! once. That makes it cheap to plan the same file for many sets of flags.

use super::container::Outline;
use crate::base::error::{Error, Result};
use crate::base::work::Work;
use crate::device::container::Container;
use crate::device::hip::Shape;
use crate::device::place::{Family, Mobility, Place};
use crate::device::runtime::Runtime;
use crate::device::selection::Selection;
use crate::host::detected::DetectedVersions;
use crate::host::pins::{self, Pin};
use crate::host::{Host, trims};
use crate::report::reason::Pinned;
use kernpress_format::ccob::Version;
use std::collections::{BTreeMap, BTreeSet};

/// The containers of a file that have the same plan under any settings.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    pub outline: Outline,
    pub family: Family,
    pub mobility: Mobility,
    /// Whether they lie among the host's own data.
    pub is_embedded: bool,
    /// Whether their images hold no code and no data.
    pub is_hollow: bool,
}

impl Group {
    /// Whether they would be free, but for something other than a wrapper that reaches them.
    pub fn is_pinned(&self) -> bool {
        self.mobility == Mobility::Frozen && self.family.can_shrink()
    }
}

/// The kernel of a file that holds nothing else.
#[derive(Debug, Clone, Copy)]
pub struct LooseKernel {
    /// Its position in the file's one container.
    pub position: usize,
    pub is_code_object: bool,
    pub is_wrapped: bool,
    /// The header version of the bundle that it is in now.
    pub version: Option<Version>,
    /// The shape of a bundle around it, if it can be wrapped.
    pub shape: Option<Shape>,
}

#[derive(Debug)]
struct PinnedContainer {
    index: usize,
    place: Place,
    pin: Pin,
}

#[derive(Debug, Default)]
pub struct Description {
    pub groups: Vec<Group>,
    /// For each container, the index of its group.
    pub group_of: Vec<usize>,
    /// The groups in each member of a static library. Any other file counts as one member.
    pub members: BTreeSet<BTreeSet<usize>>,
    pub detected: DetectedVersions,
    pub loose_kernel: Option<LooseKernel>,
    /// Whether the file is nothing but containers.
    pub is_bare: bool,
    pub is_signed: bool,
    pub has_appended_bytes: bool,
    /// The size of the fatbins and kernels that lie among the host's own data.
    pub embedded_bytes: u64,
    /// The part of that in which `--trim` can clear other GPUs' code.
    pub clearable_bytes: u64,
    /// Whether `--strip-debug` has something to drop. It is false until `find_debug_info` is called.
    pub has_debug_info: bool,
    /// Why the file cannot be rewritten. It is `None` until `find_pins` is called.
    pub fault: Option<Error>,
    pins: Vec<PinnedContainer>,
}

impl Description {
    /// Reads the headers. The facts that cost more have calls of their own, as most plans do not depend on them.
    pub fn read(host: &Host, work: &Work) -> Result<Self> {
        let mut file = Self {
            detected: DetectedVersions::read(host, work)?,
            loose_kernel: host.loose_kernel().map(|(container, position)| loose_kernel(container, position)),
            is_bare: host.is_bare(),
            is_signed: host.is_signed(),
            has_appended_bytes: host.appended_len > 0,
            embedded_bytes: host.embedded_bytes(),
            clearable_bytes: host.clearable().map(|container| container.stored().len() as u64).sum(),
            ..Self::default()
        };
        let groups = host.containers.iter().map(|container| Group {
            outline: Outline::of(container),
            family: container.place().family,
            mobility: container.place().mobility,
            is_embedded: container.place().is_embedded(),
            is_hollow: matches!(container, Container::Fatbin(fatbin) if fatbin.is_hollow(work)),
        });
        file.set_groups(host, groups);
        Ok(file)
    }

    /// `groups` has one item for each container.
    fn set_groups(&mut self, host: &Host, groups: impl Iterator<Item = Group>) {
        let mut indices = BTreeMap::new();
        let mut members = BTreeMap::<&str, BTreeSet<usize>>::new();
        for (container, group) in host.containers.iter().zip(groups) {
            let index = *indices.entry(group).or_insert_with_key(|group| {
                self.groups.push(group.clone());
                self.groups.len() - 1
            });
            self.group_of.push(index);
            members.entry(&container.place().member).or_default().insert(index);
        }
        self.members = members.into_values().collect();
    }

    /// `change` is given the index of each container, and a copy of its group.
    fn regroup(&mut self, host: &Host, change: impl Fn(usize, &mut Group)) {
        let (groups, group_of) = (std::mem::take(&mut self.groups), std::mem::take(&mut self.group_of));
        let regrouped = group_of.iter().enumerate().map(|(index, &group)| {
            let mut group = groups[group].clone();
            change(index, &mut group);
            group
        });
        self.set_groups(host, regrouped);
    }

    /// Decodes the cubins, to see what `--trim` can do.
    pub fn find_trims(&mut self, host: &Host, selection: &Selection, work: &Work) -> Result<()> {
        let trims = trims::possible(host, selection, work)?;
        self.regroup(host, |index, group| group.outline.trims = trims[index].clone());
        Ok(())
    }

    /// Searches the host's code and data for what keeps a container from moving.
    pub fn find_pins(&mut self, host: &Host) {
        let supported = host.binary.as_ref().map_or(Ok(()), |binary| binary.check_supported());
        let pins = match supported.map_err(Error::from).and_then(|()| pins::of_all(host)) {
            Ok(pins) => pins,
            Err(fault) => return self.fault = Some(fault),
        };
        self.regroup(host, |index, group| {
            if pins[index].is_some() {
                group.mobility = Mobility::Frozen;
            }
        });
        for (index, (container, pin)) in host.containers.iter().zip(pins).enumerate() {
            self.pins.extend(pin.map(|pin| PinnedContainer { index, place: container.place().clone(), pin }));
        }
    }

    /// Whether the plan for `--strip-debug` depends on `has_debug_info`. Otherwise the writer finds that out as it goes.
    pub fn needs_debug_info(&self) -> bool {
        self.is_signed || self.has_appended_bytes || self.loose_kernel.is_some()
    }

    /// Decodes the images until one has debug information.
    pub fn find_debug_info(&mut self, host: &Host, work: &Work) -> Result<()> {
        let may_be_stripped =
            |container: &&Container| container.place().is_free() || self.loose_kernel.is_some();
        for container in host.containers.iter().filter(may_be_stripped) {
            let plain = container.read(false, work)?;
            if (0..container.images().len()).any(|image| container.without_debug(plain.get(image)).is_some())
            {
                self.has_debug_info = true;
                break;
            }
            host.release(container.stored());
        }
        Ok(())
    }

    /// The groups that one vendor's runtime reads.
    pub fn groups_of(&self, runtime: Runtime) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(move |group| group.family.runtime() == Some(runtime))
    }

    /// The pinned containers whose index is `wanted`, if there are any.
    pub fn pinned(&self, wanted: impl Fn(usize) -> bool) -> Option<Pinned> {
        let mut pinned = self.pins.iter().filter(|container| wanted(container.index));
        let PinnedContainer { place, pin, .. } = pinned.next()?;
        Some(Pinned { count: 1 + pinned.count(), first: place.clone(), pin: pin.clone() })
    }
}

fn loose_kernel(container: &Container, position: usize) -> LooseKernel {
    let bare = LooseKernel { position, is_code_object: false, is_wrapped: false, version: None, shape: None };
    match container {
        Container::Kernel(kernel) => LooseKernel {
            is_code_object: kernel.is_code_object(),
            shape: kernel.wrapping().map(|wrapping| wrapping.shape()),
            ..bare
        },
        Container::Bundle(bundle) => LooseKernel {
            is_code_object: true,
            is_wrapped: true,
            version: bundle.version(),
            shape: Some(bundle.shape()),
            ..bare
        },
        _ => bare,
    }
}
