//! Runs each fuzz body on its seeds, and on seeded mutations of them.

use super::fuzz_bodies::{DEB, IMAGE, RPM, TAR, Target, ZIP};
use kernpress_fixtures::mutation;

#[track_caller]
fn run(target: &Target, body: fn(&[u8])) {
    let seeds = (target.seeds)();
    // A seed that is refused would leave the fuzzer at the first check.
    for (index, seed) in seeds.iter().enumerate() {
        assert!(target.run(seed), "seed {index} does not shrink");
    }
    mutation::run(&seeds, 300, body);
}

#[test]
fn mutated_tar_files_are_refused_or_stay_whole() {
    run(&TAR, |data| _ = TAR.run(data));
}

#[test]
fn mutated_zip_files_are_refused_or_stay_whole() {
    run(&ZIP, |data| _ = ZIP.run(data));
}

#[test]
fn mutated_debs_are_refused_or_stay_whole() {
    run(&DEB, |data| _ = DEB.run(data));
}

#[test]
fn mutated_rpms_are_refused_or_stay_whole() {
    run(&RPM, |data| _ = RPM.run(data));
}

#[test]
fn mutated_image_documents_are_refused_or_stay_whole() {
    run(&IMAGE, |data| _ = IMAGE.run(data));
}
