//! GPU names and entry IDs: how they are spelled, and which serves which.

use kernpress_format::entry_id::{EntryId, lacks_environment, padded_host};
use kernpress_format::target::{Choice, Fit, Target};

fn target(text: &str) -> Target {
    Target::split(text).unwrap()
}

fn id(text: &str) -> EntryId {
    EntryId::parse(text).unwrap()
}

#[test]
fn names_are_read_as_people_type_them() {
    let names = [
        (" GFX90A ", "gfx90a"),
        ("gfx942:xnack-:sramecc+", "gfx942:sramecc+:xnack-"),
        ("gfx9-4-generic", "gfx9-4-generic"),
        ("gfx1250-strict", "gfx1250-strict"),
        ("8.6", "sm_86"),
        ("9.0+PTX", "sm_90"),
        ("compute_90a", "sm_90a"),
        ("sm120", "sm_120"),
    ];
    for (typed, meant) in names {
        assert_eq!(Target::from_name(typed).unwrap().to_string(), meant);
    }
    for wrong in ["", "gfx9", "gfx90a:xnack", "gfx90a:fast+", "gfx90a:xnack+:xnack-", "sm_8", "sm_86:xnack+"]
    {
        assert_eq!(Target::from_name(wrong), None, "{wrong}");
    }
}

#[test]
fn code_fits_the_gpus_that_run_it() {
    let cases = [
        ("gfx90a", "gfx90a:xnack+", Some(Fit::Native)),
        ("gfx90a:xnack-", "gfx90a:xnack+", None),
        ("gfx9-generic", "gfx906", Some(Fit::Generic)),
        ("gfx9-generic", "gfx90a", None),
        ("gfx11-generic", "gfx1151", Some(Fit::Generic)),
        ("gfx14-generic", "gfx1400", Some(Fit::Possible)),
        ("gfx14-generic", "gfx1100", None),
        ("amdgcnspirv", "gfx1100", Some(Fit::Portable)),
        ("amdgcnspirv", "sm_80", None),
        ("sm_80", "sm_86", Some(Fit::Generic)),
        ("sm_86", "sm_80", None),
        ("sm_80", "sm_90", None),
        ("sm_80", "sm_87", Some(Fit::Possible)),
        ("sm_87", "sm_89", Some(Fit::Possible)),
        ("sm_86", "sm_88", Some(Fit::Generic)),
        ("sm_100", "sm_107", Some(Fit::Generic)),
        ("sm_70", "sm_72", None),
        ("sm_101", "sm_110", Some(Fit::Native)),
        ("compute_80", "sm_120", Some(Fit::Portable)),
        ("compute_100f", "sm_103", Some(Fit::Portable)),
        ("compute_100f", "sm_120", None),
        ("compute_100a", "sm_103", None),
    ];
    for (code, gpu, fit) in cases {
        assert_eq!(target(code).fit(&target(gpu)), fit, "{code} on {gpu}");
    }
}

#[test]
fn the_closest_code_is_chosen() {
    let choose = |gpu, offers: &[&'static str]| {
        let mut choice = Choice::new(target(gpu));
        for &offer in offers {
            choice.offer(target(offer), offer);
        }
        choice.best()
    };
    assert_eq!(choose("sm_89", &["compute_89", "sm_80", "sm_86"]), Ok(Some("sm_86")));
    assert_eq!(choose("sm_87", &["sm_80", "compute_80"]), Ok(Some("compute_80")));
    assert_eq!(choose("sm_90", &["sm_90", "sm_90a"]), Ok(Some("sm_90a")));
    assert_eq!(choose("gfx1400", &["gfx14-generic"]), Ok(None));
    assert_eq!(choose("gfx90a:xnack+", &["gfx90a", "gfx90a:xnack+"]), Ok(Some("gfx90a:xnack+")));
    let pinned = ["gfx90a:xnack+", "gfx90a:xnack-"];
    assert_eq!(choose("gfx90a", &pinned), Err(pinned.map(target)));
    assert_eq!(choose("gfx90a", &[pinned[0], pinned[1], "gfx90a"]), Ok(Some("gfx90a")));
}

#[test]
fn each_release_of_llvm_spells_the_same_id() {
    let spellings = [
        ("hip-amdgcn-amd-amdhsa-gfx906", "hip-amdgcn-amd-amdhsa--gfx906"),
        ("hip-amdgcn-amd-amdhsa-unknown-gfx90a:xnack-", "hip-amdgcn-amd-amdhsa--gfx90a:xnack-"),
        ("hip-amdgcn-amd-amdhsa--gfx950:xnack--", "hip-amdgcn-amd-amdhsa--gfx950:xnack-"),
        ("hip-amdgcn-amd-amdhsa-gfx11-generic-", "hip-amdgcn-amd-amdhsa--gfx11-generic"),
    ];
    for (old, new) in spellings {
        assert_eq!(id(old).to_string(), new);
        assert_eq!(Target::of_entry(old), Some(target(&id(new).target)));
    }
    assert_eq!(id("host-x86_64-linux-gnu").to_string(), "host-x86_64-unknown-linux-gnu-");
    assert_eq!(EntryId::parse("host-x86_64-linux"), None);
    assert_eq!(Target::of_entry("host-amdgcn-amd-amdhsa--gfx906"), None);
    assert_eq!(padded_host("host-x86_64-unknown-linux").unwrap(), "host-x86_64-unknown-linux--");
    assert_eq!(padded_host("host-x86_64-unknown-linux-gnu"), None);
    assert!(lacks_environment(spellings[0].0) && !lacks_environment(spellings[0].1));
}

#[test]
fn an_entry_answers_requests_that_pin_what_it_pins() {
    let rank = |entry: &str, request: &str, hip_is_openmp| {
        let full = |short: &str| id(&short.replace(' ', "-amdgcn-amd-amdhsa--"));
        full(entry).rank(&full(request), hip_is_openmp)
    };
    assert_eq!(rank("hip gfx90a:xnack+", "hip gfx90a:xnack+", false), Some((1, true)));
    assert_eq!(rank("hipv4 gfx90a", "hip gfx90a:xnack+", false), Some((0, false)));
    assert_eq!(rank("hip gfx90a:xnack+", "hip gfx90a", false), None);
    assert_eq!(rank("openmp gfx90a", "hip gfx90a", false), None);
    assert_eq!(rank("openmp gfx90a", "hip gfx90a", true), Some((0, false)));
    assert!(id("host-arm64-apple-macosx14.0").rank(&id("host-aarch64-apple-macosx"), false).is_some());
}

#[test]
fn bad_requests_are_refused() {
    let error = EntryId::parse_request("cuda-z80-a-b-c").unwrap_err().to_string();
    assert!(
        error.ends_with(", unknown offloading kind 'cuda', unknown target triple 'z80-a-b-c'"),
        "{error}"
    );
    let ids = ["gfx90a:xnack+", "gfx906", "gfx90a:xnack-", "gfx90a"];
    let ids = ids.map(|target| id(&format!("hip-amdgcn-amd-amdhsa--{target}")));
    assert_eq!(EntryId::find_conflict(&ids[..3]), None);
    assert_eq!(EntryId::find_conflict(&ids), Some([&ids[3], &ids[0]]));
}
