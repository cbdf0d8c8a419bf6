//! Shrinks a folder in place or into a copy, keeping its links.

use super::{HARD_LINKS, ShrinkOptions, ShrinkReport, shrink_to};
use crate::error::{Context, fail};
use crate::file_kind::foreign_library;
use crate::output::{Output, is_same_file};
use crate::package::{Node, walk};
use crate::{ErrorKind, Result};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

pub fn shrink(input: &Path, output: &Path, options: &ShrinkOptions) -> Result<ShrinkReport> {
    let (work, entries) = (&options.work, walk(input)?);
    let copying = !options.dry_run && !is_same_file(input, output);
    if copying {
        let nearest = std::path::absolute(output)?.ancestors().find_map(|path| fs::canonicalize(path).ok());
        let real = fs::canonicalize(input)?;
        if nearest.is_some_and(|nearest| nearest.starts_with(&real))
            || fs::canonicalize(output).is_ok_and(|output| real.starts_with(output))
        {
            fail!(Request, "the output folder lies inside it, or holds it");
        }
        fs::create_dir_all(output).in_file(output)?;
    }
    // Each distinct file, with all of its names.
    let (mut files, mut inodes, mut report) =
        (Vec::<(Vec<&PathBuf>, usize)>::new(), BTreeMap::new(), ShrinkReport::default());
    for (name, metadata) in &entries {
        let (from, to) = (input.join(name), output.join(name));
        // A link that an earlier run left must not lead this one's writes elsewhere.
        if copying && to.is_symlink() {
            fs::remove_file(&to).in_file(&to)?;
        }
        if metadata.is_file() {
            let index = *inodes.entry((metadata.dev(), metadata.ino())).or_insert(files.len());
            files.resize(files.len().max(index + 1), (Vec::new(), metadata.len() as usize));
            files[index].0.push(name);
        } else if copying && metadata.is_dir() {
            fs::create_dir_all(&to).in_file(&to)?;
        } else if copying && metadata.is_symlink() {
            let target = fs::read_link(&from).in_file(&from)?;
            replace(&to, |temporary| symlink(&target, temporary))?;
        } else if copying {
            report.warnings.push(format!("{}: not copied, as it is no regular file", name.display()));
        }
    }

    let weights: Vec<usize> = files.iter().map(|(_, len)| *len).collect();
    work.progress.start(weights.iter().sum());
    let shrink_file = |index: usize| {
        let names = &files[index].0;
        let (from, to) = (input.join(names[0]), output.join(names[0]));
        let options = ShrinkOptions { work: work.for_part(weights[index]), ..options.clone() };
        let attempt = || match Node::open_candidate(&from)? {
            Some(node) if matches!(node, Node::Wheel(_)) || node.host_if_supported()?.is_some() => {
                shrink_to(&node, &from, &to, &options).map(Some)
            }
            _ => Ok(None),
        };
        let result = attempt().in_file(&from);
        let place = || {
            if copying && !matches!(result, Ok(Some(_))) {
                Output::copy_of(&from, &to, work)?.commit()?;
            }
            if copying {
                fs::set_permissions(&to, fs::metadata(&from)?.permissions())?;
            }
            if copying
                || (!options.dry_run && matches!(&result, Ok(Some(report)) if report.unchanged.is_none()))
            {
                names[1..].iter().try_for_each(|name| {
                    replace(&output.join(name), |temporary| fs::hard_link(&to, temporary))
                })?;
            }
            Ok::<_, crate::Error>(())
        };
        let placed = place().in_file(&from);
        Ok(result.and_then(|result| placed.map(|()| result)))
    };
    work.in_order(&weights, shrink_file, |index, result| {
        let (names, len) = &files[index];
        work.progress.advance(*len);
        report.bytes_before += *len as u64;
        report.bytes_after +=
            result.as_ref().ok().and_then(Option::as_ref).map_or(*len as u64, |file| file.bytes_after);
        match result {
            Ok(Some(mut file)) => {
                file.warnings.retain(|warning| *warning != format!("{} {HARD_LINKS}", names.len() - 1));
                report.add(names[0], file);
            }
            Ok(None) => report.warnings.extend(foreign_library(names[0])),
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => report.errors.push(error),
        }
        Ok(())
    })?;
    // A folder's mode comes last, as it may forbid writing.
    for (name, metadata) in entries.iter().rev().filter(|(_, metadata)| copying && metadata.is_dir()) {
        fs::set_permissions(output.join(name), metadata.permissions()).in_file(&output.join(name))?;
    }
    if copying {
        fs::set_permissions(output, fs::metadata(input)?.permissions()).in_file(output)?;
    }
    report.note_if_unchanged();
    Ok(report)
}

/// Puts the link that `make` creates at `path`, in one step.
fn replace(path: &Path, make: impl FnMut(&Path) -> std::io::Result<()>) -> Result<()> {
    let link = tempfile::Builder::new()
        .prefix(".kernpress-")
        .make_in(path.parent().unwrap_or(path), make)
        .in_file(path)?;
    link.persist(path).map_err(|error| error.error).in_file(path)
}
