//! The JSON documents that lead from the top of an image to its layers.
//!
//! Each names the next by its digest. So one walk both lists the layers and, given those that have changed, writes
//! every document above them anew. See <https://github.com/opencontainers/image-spec>, and for `manifest.json`
//! <https://github.com/moby/docker-image-spec/blob/main/spec.md>.

use super::annotations::{Renames, is_plain_size};
use super::history;
use super::mark::DOCKER_MANIFEST;
use crate::base::error::{Context, Result, fail};
use crate::package::hash::Hasher;
use crate::package::json;
use crate::package::listing::member_name;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub const INDEX: &str = "index.json";
/// It names the top layer of each tag, for Docker before 1.10.
pub const DOCKER_TAGS: &str = "repositories";
const ALGORITHM: &str = "sha256:";
pub const HASH_LEN: usize = 64;
/// An image for every platform has a few dozen documents, three deep.
const MAX_DOCUMENTS: usize = 4096;
const MAX_NESTING: usize = 8;
const MAX_DOCUMENTS_LEN: usize = 64 << 20;
/// Parts of the names of the annotations that give offsets in a layer: those of eStargz and of zstd:chunked.
const INDEX_ANNOTATIONS: [&str; 2] = ["stargz", "zstd-chunked"];

/// Parts of the media types of the layers that hold a signature or an attestation.
const SIGNATURE_TYPES: [&str; 5] = ["in-toto", "dsse", "cosign", "sigstore", "notary"];

/// Where the documents are.
pub trait Source {
    fn document(&self, name: &Path) -> Result<Option<Vec<u8>>>;
    /// The name of the file that `name` leads to, if it is a link.
    fn resolve(&self, name: &Path) -> PathBuf;
}

/// A layer, as one document describes it.
#[derive(Debug, Clone)]
pub struct Listed {
    pub name: PathBuf,
    /// The hash and the length of its stored bytes. Docker's manifest has neither.
    pub stored: Option<(String, u64)>,
    /// Its *diff ID*.
    pub plain_hash: String,
    pub has_index: bool,
}

/// A file of an image whose content has changed. If its name has its hash in it, that changes too.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub old_hash: String,
    pub hash: String,
    pub len: u64,
}

impl Change {
    pub fn rename(&self, name: &Path) -> PathBuf {
        name.to_string_lossy().replace(&self.old_hash, &self.hash).into()
    }

    fn describe(&self, descriptor: &mut Value) {
        if let Some(fields) = descriptor.as_object_mut().filter(|_| self.hash != self.old_hash) {
            fields.insert("digest".into(), format!("{ALGORITHM}{}", self.hash).into());
            fields.insert("size".into(), self.len.into());
            // These are a copy of the old content, and places to get it.
            fields.remove("data");
            fields.remove("urls");
            if let Some(Value::Object(annotations)) = fields.get_mut("annotations") {
                annotations.retain(|key, _| !is_plain_size(key));
            }
        }
    }
}

#[derive(Debug, Clone)]
pub struct NewLayer {
    pub change: Change,
    pub plain_hash: String,
}

/// One form of a document after the walk. It may be the one that it had.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Successor {
    pub change: Change,
    pub text: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct Findings {
    pub layers: Vec<Listed>,
    /// The names of each image's layers, from the lowest. One that is not opened has none.
    pub stacks: BTreeSet<Vec<Option<PathBuf>>>,
    /// By the document's old name. A configuration that two images share may come to differ between them.
    pub successors: BTreeMap<PathBuf, Vec<Successor>>,
    /// The blobs that are named by what is not followed, such as a build's cache.
    pub other_blobs: BTreeSet<PathBuf>,
    /// Those of them that may hold device code.
    pub unopened: BTreeSet<PathBuf>,
    /// The environment, command and labels in each configuration, by its name.
    pub settings: BTreeMap<PathBuf, String>,
    /// Whether there is any signature or attestation.
    pub has_signatures: bool,
    /// Whether a signature or an attestation was for a manifest that has changed, and so has left its index.
    pub drops_signatures: bool,
}

/// What a signature or an attestation vouches for.
enum Subject {
    /// The manifest or index with this hash.
    Manifest(String),
    /// Nothing names it, so it is taken to be the image beside the signature.
    Unnamed,
}

impl Subject {
    fn named_by(digest: &Value) -> Option<Self> {
        hash_in(digest).ok().map(Self::Manifest)
    }

    /// cosign tags a signature `sha256-HASH.sig`.
    fn in_tag(descriptor: &Value) -> Option<Self> {
        let tag = descriptor["annotations"]["org.opencontainers.image.ref.name"].as_str()?;
        let (hash, _) = tag.rsplit_once("sha256-")?.1.split_once('.')?;
        Self::named_by(&format!("{ALGORITHM}{hash}").into())
    }

    /// It is `None` unless `manifest` is that of a signature or an attestation.
    fn of(manifest: &Value) -> Option<Self> {
        let layers = manifest["layers"].as_array().into_iter().flatten();
        let mut types = layers.filter_map(|layer| layer["mediaType"].as_str());
        let is_signature = types.any(|kind| SIGNATURE_TYPES.iter().any(|part| kind.contains(part)));
        Self::named_by(&manifest["subject"]["digest"]).or(is_signature.then_some(Self::Unnamed))
    }
}

struct Walk<'a> {
    source: &'a dyn Source,
    changed: &'a BTreeMap<PathBuf, NewLayer>,
    /// What the configuration of an image with a new layer is to say of the shrink.
    recorded_flags: Option<&'a str>,
    /// The hashes of the manifests that are known to change.
    stale: BTreeSet<String>,
    found: Findings,
    documents: usize,
    documents_len: usize,
}

/// `changed` has the new layers by their old names.
pub fn walk(
    source: &dyn Source,
    changed: &BTreeMap<PathBuf, NewLayer>,
    recorded_flags: Option<&str>,
) -> Result<Findings> {
    let first = walk_once(source, changed, recorded_flags, BTreeSet::new())?;
    if !first.has_signatures || changed.is_empty() {
        return Ok(first);
    }
    // A signature may be listed before the manifest that it is for.
    let changes = first.successors.values().flatten().map(|new| &new.change);
    let stale = changes.filter(|change| change.hash != change.old_hash).map(|change| change.old_hash.clone());
    walk_once(source, changed, recorded_flags, stale.collect())
}

fn walk_once(
    source: &dyn Source,
    changed: &BTreeMap<PathBuf, NewLayer>,
    recorded_flags: Option<&str>,
    stale: BTreeSet<String>,
) -> Result<Findings> {
    let mut walk = Walk {
        source,
        changed,
        recorded_flags,
        stale,
        found: Findings::default(),
        documents: 0,
        documents_len: 0,
    };
    walk.edit(Path::new(INDEX), None, |walk, index| walk.manifests(index, 0))?;
    walk.edit(Path::new(DOCKER_MANIFEST), None, |walk, images| {
        list(images).try_for_each(|image| walk.docker_image(image))
    })?;
    walk.edit(Path::new(DOCKER_TAGS), None, |walk, repositories| {
        let tags = repositories.as_object_mut().into_iter().flat_map(|all| all.values_mut());
        for top in tags.filter_map(Value::as_object_mut).flat_map(|tags| tags.values_mut()) {
            if let Some(new) = walk.changed.values().find(|new| *top == new.change.old_hash) {
                *top = new.change.hash.clone().into();
            }
        }
        Ok(())
    })?;
    Ok(walk.found)
}

fn list(value: &mut Value) -> impl Iterator<Item = &mut Value> {
    value.as_array_mut().into_iter().flatten()
}

fn list_at<'a>(value: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> {
    value.pointer_mut(pointer).into_iter().flat_map(list)
}

fn hash_in(digest: &Value) -> Result<String> {
    match digest.as_str().and_then(|digest| digest.strip_prefix(ALGORITHM)) {
        Some(hash) if hash.len() == HASH_LEN && hash.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
            Ok(hash.into())
        }
        _ => fail!(Unsupported, "the digest {digest} is no SHA-256"),
    }
}

fn sha256(text: &[u8]) -> String {
    let mut hash = Hasher::sha256();
    hash.add(text);
    hash.finish()
}

fn blob(hash: &str) -> PathBuf {
    format!("blobs/sha256/{hash}").into()
}

fn path_in(value: &Value) -> PathBuf {
    member_name(value.as_str().unwrap_or_default().as_bytes())
}

impl Walk<'_> {
    /// Lets `change` edit a document, if that is there. It must have `hash`, if one is given.
    fn edit(
        &mut self,
        name: &Path,
        hash: Option<&str>,
        change: impl FnOnce(&mut Self, &mut Value) -> Result<()>,
    ) -> Result<Option<Change>> {
        self.documents += 1;
        if self.documents > MAX_DOCUMENTS {
            fail!(Limit, "it has more than {MAX_DOCUMENTS} manifests");
        }
        let Some(mut text) = self.source.document(name)? else { return Ok(None) };
        let old_hash = sha256(&text);
        if hash.is_some_and(|hash| hash != old_hash) {
            fail!(Damaged, "{} does not have its digest", name.display());
        }
        self.documents_len += text.len();
        if self.documents_len > MAX_DOCUMENTS_LEN {
            fail!(Limit, "its manifests take more than {} MiB", MAX_DOCUMENTS_LEN >> 20);
        }
        let mut document = json::parse(&text).at(name.display())?;
        change(self, &mut document)?;
        if !self.changed.is_empty() {
            text = json::rewritten(&text, &document);
        }
        let change = Change { old_hash, hash: sha256(&text), len: text.len() as u64 };
        let successors = self.found.successors.entry(name.into()).or_default();
        if successors.iter().all(|other| other.change != change) {
            successors.push(Successor { change: change.clone(), text });
        }
        Ok(Some(change))
    }

    fn note_other(&mut self, descriptor: &Value) {
        let Ok(hash) = hash_in(&descriptor["digest"]) else { return };
        let name = self.source.resolve(&blob(&hash));
        let kind = descriptor["mediaType"].as_str().unwrap_or_default();
        if !kind.ends_with("json") && !SIGNATURE_TYPES.iter().any(|part| kind.contains(part)) {
            self.found.unopened.insert(name.clone());
        }
        self.found.other_blobs.insert(name);
    }

    /// Follows an index. It may list the manifests of platforms that were not saved.
    fn manifests(&mut self, index: &mut Value, nesting: usize) -> Result<()> {
        if nesting > MAX_NESTING {
            fail!(Limit, "its indices nest more than {MAX_NESTING} deep");
        }
        let mut subjects = Vec::new();
        for descriptor in list_at(index, "/manifests") {
            let hash = hash_in(&descriptor["digest"])?;
            let mut subject = Subject::named_by(&descriptor["annotations"]["vnd.docker.reference.digest"]);
            if descriptor["mediaType"].as_str().is_some_and(|kind| kind.contains(".tar")) {
                self.note_other(descriptor);
            } else {
                let mut renames = Renames::default();
                let change = self.edit(&blob(&hash), Some(&hash), |walk, document| {
                    subject = subject.take().or_else(|| Subject::of(document));
                    walk.manifests(document, nesting + 1)?;
                    walk.manifest(document, &mut renames)
                })?;
                renames.apply(descriptor.get_mut("annotations"));
                change.inspect(|change| change.describe(descriptor));
            }
            if let Some(Subject::Unnamed) = subject {
                subject = Subject::in_tag(descriptor).or(subject);
            }
            self.found.has_signatures |= subject.is_some();
            subjects.push(subject);
        }
        if let Some(Value::Array(descriptors)) = index.get_mut("manifests") {
            let mut are_stale =
                subjects.iter().map(|subject| subject.as_ref().is_some_and(|own| self.has_changed(own)));
            descriptors.retain(|_| are_stale.next() != Some(true));
            self.found.drops_signatures |= descriptors.len() < subjects.len();
        }
        Ok(())
    }

    fn has_changed(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Manifest(hash) => self.stale.contains(hash),
            Subject::Unnamed => !self.changed.is_empty(),
        }
    }

    /// Follows the manifest of an image. Other artifacts have another kind of configuration.
    fn manifest(&mut self, manifest: &mut Value, renames: &mut Renames) -> Result<()> {
        let media_type = |descriptor: &Value| descriptor["mediaType"].as_str().unwrap_or_default().to_owned();
        if !["image.config.v1+json", "container.image.v1+json"]
            .iter()
            .any(|end| media_type(&manifest["config"]).ends_with(end))
        {
            list_at(manifest, "/layers").for_each(|descriptor| self.note_other(descriptor));
            return Ok(());
        }
        let mut layers = Vec::new();
        for descriptor in list_at(manifest, "/layers") {
            let kind = media_type(descriptor);
            if !kind.contains(".tar")
                || ["foreign", "nondistributable", "encrypted"].iter().any(|word| kind.contains(word))
            {
                self.note_other(descriptor);
                layers.push(None);
                continue;
            }
            let hash = hash_in(&descriptor["digest"])?;
            let mut annotations =
                descriptor["annotations"].as_object().into_iter().flat_map(|all| all.keys());
            let has_index = annotations.any(|key| INDEX_ANNOTATIONS.iter().any(|part| key.contains(part)));
            let (name, len) = (self.source.resolve(&blob(&hash)), descriptor["size"].as_u64().unwrap_or(0));
            self.changed.get(&name).inspect(|new| new.change.describe(descriptor));
            layers.push(Some(Listed {
                name,
                stored: Some((hash, len)),
                plain_hash: String::new(),
                has_index,
            }));
        }
        let hash = hash_in(&manifest["config"]["digest"])?;
        self.configuration(&blob(&hash), Some(&hash), layers, renames)?.describe(&mut manifest["config"]);
        list_at(manifest, "/layers").for_each(|descriptor| renames.apply(descriptor.get_mut("annotations")));
        renames.apply(manifest["config"].get_mut("annotations"));
        renames.apply(manifest.get_mut("annotations"));
        Ok(())
    }

    /// Follows one item of Docker's own manifest.
    fn docker_image(&mut self, image: &mut Value) -> Result<()> {
        let mut layers = Vec::new();
        for path in list_at(image, "/Layers") {
            let name = self.source.resolve(&path_in(path));
            if let (Some(new), Some(old)) = (self.changed.get(&name), path.as_str()) {
                *path = old.replace(&new.change.old_hash, &new.change.hash).into();
            }
            layers.push(Some(Listed { name, stored: None, plain_hash: String::new(), has_index: false }));
        }
        let first = self.found.layers.len();
        let mut renames = Renames::default();
        let change = self.configuration(&path_in(&image["Config"]), None, layers, &mut renames)?;
        if let Some(Value::String(path)) = image.get_mut("Config") {
            *path = path.replace(&change.old_hash, &change.hash);
        }
        // It has a descriptor for some layers, by their diff IDs.
        let Some(sources) = image.get_mut("LayerSources").and_then(Value::as_object_mut) else {
            return Ok(());
        };
        for layer in &self.found.layers[first..] {
            if let Some(new) = self.changed.get(&layer.name)
                && let Some(mut descriptor) = sources.remove(&format!("{ALGORITHM}{}", layer.plain_hash))
            {
                new.change.describe(&mut descriptor);
                renames.apply(descriptor.get_mut("annotations"));
                sources.insert(format!("{ALGORITHM}{}", new.plain_hash), descriptor);
            }
        }
        Ok(())
    }

    /// Pairs the `layers` with the diff IDs in a configuration. Those that are `None` are not opened. The digests that
    /// change are added to `renames`.
    fn configuration(
        &mut self,
        name: &Path,
        hash: Option<&str>,
        layers: Vec<Option<Listed>>,
        renames: &mut Renames,
    ) -> Result<Change> {
        self.found.stacks.insert(layers.iter().map(|layer| Some(layer.as_ref()?.name.clone())).collect());
        let change = self.edit(name, hash, |walk, configuration| {
            let is_changed = layers.iter().flatten().any(|layer| walk.changed.contains_key(&layer.name));
            if let Some(flags) = walk.recorded_flags.filter(|_| is_changed) {
                history::record(configuration, layers.len(), flags);
            }
            let ids = Vec::from_iter(list_at(configuration, "/rootfs/diff_ids"));
            if ids.len() != layers.len() && layers.iter().any(Option::is_some) {
                fail!(Damaged, "{} has {} diff IDs for {} layers", name.display(), ids.len(), layers.len());
            }
            for (id, layer) in ids.into_iter().zip(layers) {
                let Some(layer) = layer else { continue };
                let plain_hash = hash_in(id)?;
                if let Some(new) = walk.changed.get(&layer.name) {
                    *id = format!("{ALGORITHM}{}", new.plain_hash).into();
                    renames.add(&plain_hash, &new.plain_hash);
                    renames.add(&new.change.old_hash, &new.change.hash);
                }
                walk.found.layers.push(Listed { plain_hash, ..layer });
            }
            walk.found.settings.insert(name.into(), configuration["config"].to_string());
            renames.apply(configuration.pointer_mut("/config/Labels"));
            Ok(())
        })?;
        let Some(change) = change else { fail!(Damaged, "the configuration {} is missing", name.display()) };
        renames.add(&change.old_hash, &change.hash);
        Ok(change)
    }
}
