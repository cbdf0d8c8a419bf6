//! What the flags for loose files would save, for a run that has none of them.

use crate::base::text::Size;
use crate::device::gpu::Maker;
use kernpress_format::target::Target;
use std::collections::BTreeMap;

#[derive(Debug, Default, Clone)]
pub struct LooseSavings {
    /// The bare kernels.
    files: usize,
    bytes: u64,
    wrapping: u64,
    stripping: u64,
    /// What `--delete-files` would take, if GPUs have been named.
    pub deleting: Option<u64>,
    /// The bytes of the kernels and tables for each target.
    pub by_target: BTreeMap<Target, u64>,
}

impl LooseSavings {
    /// A bare kernel of `len` bytes, with the sizes that `--wrap-code-objects` and `--strip-debug` would give it.
    pub fn of_kernel(target: Option<Target>, len: usize, wrapped_len: usize, stripped_len: usize) -> Self {
        Self {
            files: 1,
            bytes: len as u64,
            wrapping: len.saturating_sub(wrapped_len) as u64,
            stripping: len.saturating_sub(stripped_len) as u64,
            deleting: None,
            by_target: target.map(|target| (target, len as u64)).into_iter().collect(),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.files += other.files;
        self.bytes += other.bytes;
        self.wrapping += other.wrapping;
        self.stripping += other.stripping;
        if let Some(bytes) = other.deleting {
            *self.deleting.get_or_insert(0) += bytes;
        }
        for (target, bytes) in &other.by_target {
            *self.by_target.entry(target.clone()).or_default() += bytes;
        }
    }

    /// The least that goes if one GPU of each maker is kept.
    fn least_deleted(&self) -> u64 {
        let of_maker = |maker: Maker| {
            let own = || self.by_target.iter().filter(|(target, _)| Maker::of(target) == maker);
            let lost = |gpu: &Target| {
                own().filter(|(target, _)| target.fit(gpu).is_none()).map(|(_, bytes)| bytes).sum()
            };
            own().map(|(gpu, _)| lost(gpu)).min().unwrap_or(0)
        };
        Maker::ALL.into_iter().map(of_maker).sum()
    }

    /// One line, unless no flag would save anything. The sizes are those once installed.
    pub fn advice(&self) -> Option<String> {
        let savings = [
            ("--wrap-code-objects would save about", self.wrapping),
            ("--strip-debug would save", self.stripping),
            match self.deleting {
                Some(bytes) => ("--delete-files would save", bytes),
                None => ("--delete-files with --keep for one GPU would save at least", self.least_deleted()),
            },
        ];
        let savings = savings.iter().filter(|(_, bytes)| *bytes > 0);
        let savings =
            Vec::from_iter(savings.map(|&(flag, bytes)| format!("{flag} {}", Size(bytes)))).join("; ");
        let left = match self.files {
            _ if savings.is_empty() => return None,
            0 => "files that are named for a GPU stay".into(),
            1 => format!("1 loose kernel of {} stays as it is", Size(self.bytes)),
            count => format!("{count} loose kernels of {} in all stay as they are", Size(self.bytes)),
        };
        Some(format!("{left}, as other code opens such files by name; {savings}"))
    }
}
