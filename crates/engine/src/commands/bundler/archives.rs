//! `-type=a`: one archive of bundled objects in, one archive for each target out.

use super::contents::Contents;
use super::job::{FileType, Job};
use super::streams::write_all;
use crate::base::error::{Context, Result, fail};
use crate::base::sys::os;
use crate::host::members::for_each_member;
use kernpress_binary::ar;
use kernpress_format::entry_id::EntryId;
use std::path::Path;

pub fn list(job: &Job, source: &[u8]) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for_each_member(source, &job.inputs[0], |_, member| {
        ids.extend(Contents::read(job, member, FileType::Object)?.entries.into_iter().map(|item| item.id));
        Ok(())
    })?;
    Ok(ids)
}

/// A member of one target's archive.
#[derive(Clone)]
struct Selected {
    name: Vec<u8>,
    content: Vec<u8>,
}

pub fn unbundle(job: &Job, source: &[u8]) -> Result<()> {
    let input = &job.inputs[0];
    let mut selected = vec![Vec::new(); job.targets.len()];
    let select = |name: &[u8], member: &[u8]| {
        let contents = Contents::read(job, member, FileType::Object)?;
        let ids: Vec<_> = contents.entries.iter().filter_map(|item| EntryId::parse(&item.id)).collect();
        if let Some([a, b]) = EntryId::find_conflict(&ids)
            && job.check_archive
        {
            fail!(
                Request,
                "conflicting TargetIDs [{a}, {b}] found in {} of {}",
                name.escape_ascii(),
                input.display()
            );
        }
        for (target, members) in job.targets.iter().zip(&mut selected) {
            for (item, _) in contents.matches(target) {
                members.push(Selected {
                    name: member_name(name, &item.id),
                    content: contents.get(item)?.to_vec(),
                });
            }
        }
        Ok(())
    };
    for_each_member(source, input, select).in_file(input)?;
    if let Some(index) = selected.iter().position(Vec::is_empty)
        && !job.allow_missing
    {
        fail!(
            Request,
            "no compatible code object found for the target '{}' in heterogeneous archive library: {}",
            job.targets[index],
            input.display()
        );
    }
    let mut archives = Vec::new();
    for members in &selected {
        let members = members.iter().map(|Selected { name, content }| ar::Member { name, content });
        archives.push(ar::create(&Vec::from_iter(members)).in_file(input)?);
    }
    write_all(&Vec::from_iter(job.outputs.iter().zip(archives.iter().map(Vec::as_slice))))
}

/// LLVM's name for a member: the stem, the ID, the stem again, and an extension for the target.
fn member_name(original: &[u8], id: &str) -> Vec<u8> {
    let name = os::name_from(original);
    let path = Path::new(&name);
    let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
    let target = EntryId::parse(id).map(|id| id.target).unwrap_or_default();
    let extension = match path.extension() {
        _ if target.contains("gfx") => b".bc".to_vec(),
        _ if target.contains("sm_") => b".cubin".to_vec(),
        extension => {
            extension.map(|extension| [b".", extension.as_encoded_bytes()].concat()).unwrap_or_default()
        }
    };
    let name = [stem, b"-", id.as_bytes(), stem, &extension].concat();
    name.into_iter().map(|byte| if b":/\n".contains(&byte) { b'_' } else { byte }).collect()
}
