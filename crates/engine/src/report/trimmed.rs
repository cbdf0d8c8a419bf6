//! What `--trim` has saved.

/// The stored bytes that each kind of removal has saved.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Trimmed {
    /// cuRAND's tables that no kernel reads. Where a cubin is not compressed, they are now zeros.
    pub curand_tables: u64,
    /// Relocatable cubins that have been linked for all of their GPUs.
    pub relocatable_cubins: u64,
    /// Cubins that are the same as the one that their GPUs now load.
    pub duplicate_cubins: u64,
    /// Other GPUs' code in data sections. It is now zeros, so only a compressed package gets smaller.
    pub data_sections: u64,
}

impl Trimmed {
    pub(crate) fn add(&mut self, other: Self) {
        self.curand_tables += other.curand_tables;
        self.relocatable_cubins += other.relocatable_cubins;
        self.duplicate_cubins += other.duplicate_cubins;
        self.data_sections += other.data_sections;
    }
}
