//! The archives that releases wrote, with the digests of what they hold.

use sha2::{Digest, Sha256};

pub struct Released {
    pub bytes: &'static [u8],
    /// As `sha256sum` lists the files of `kernpress extract`.
    list: &'static str,
}

pub const SAMPLES: Released = Released {
    bytes: include_bytes!("../../../../tests/archives/v1.kpa"),
    list: include_str!("../../../../tests/archives/v1.sha256"),
};

pub const MACHINE_CODE: Released = Released {
    bytes: include_bytes!("../../../../tests/archives/v1-machine-code.kpa"),
    list: include_str!("../../../../tests/archives/v1-machine-code.sha256"),
};

pub const CUBINS: Released = Released {
    bytes: include_bytes!("../../../../tests/archives/v1-cubins.kpa"),
    list: include_str!("../../../../tests/archives/v1-cubins.sha256"),
};

impl Released {
    /// Asserts that `lines`, in any order, are the whole list.
    pub fn assert_holds(&self, mut lines: Vec<String>) {
        let mut expected = Vec::from_iter(self.list.lines());
        expected.sort();
        lines.sort();
        assert_eq!(lines, expected);
    }
}

/// The line of a list for this entry.
pub fn line(name: &str, gpu: &str, content: &[u8]) -> String {
    let digest = String::from_iter(Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")));
    match gpu {
        "" => format!("{digest}  ./{name}"),
        _ => format!("{digest}  ./{name}.{}", gpu.replace(':', "_")),
    }
}
