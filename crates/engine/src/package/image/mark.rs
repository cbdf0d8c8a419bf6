//! The files that show a directory to hold an image.

use std::path::Path;

/// The file that marks an OCI layout.
pub const LAYOUT: &str = "oci-layout";
/// Docker's list of images. skopeo's `dir:` form has one image's manifest under this name.
pub const DOCKER_MANIFEST: &str = "manifest.json";

pub fn has_name_of_mark(name: &Path) -> bool {
    name.ends_with(LAYOUT) || name.ends_with(DOCKER_MANIFEST)
}

/// Many other programs have a `manifest.json` too, so its first bytes count.
pub fn is_mark(name: &Path, head: &[u8]) -> bool {
    if !name.ends_with(DOCKER_MANIFEST) {
        return name.ends_with(LAYOUT);
    }
    let has = |word: &str| memchr::memmem::find(head, word.as_bytes()).is_some();
    let is_dockers = has(r#""Config""#) && (has(r#""Layers""#) || has(r#""RepoTags""#));
    is_dockers
        || (has(r#""schemaVersion""#) && (has("application/vnd.oci.") || has("application/vnd.docker.")))
}
