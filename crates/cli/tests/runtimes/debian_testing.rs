//! The HIP runtime and the Vulkan validation of Debian testing. Only `scripts/test-debian-testing` fetches them and runs these tests.

use crate::KERNPRESS;
use crate::hip::Reader;
use crate::hip_libraries;
use crate::table::{Row, assert_documented};
use kernpress_fixtures::*;
use std::fs;

pub const CACHE_OFF: &str = "HIP 6.4.3, comgr 7.0.2";
pub const CACHE_ON: &str = "HIP 6.4.3, comgr 7.0.2 with its cache";

/// Fails once Debian testing has moved past the releases that the rows name.
fn assert_releases() {
    let versions = fs::read_to_string(peers().join("hip-testing/versions"))
        .expect("scripts/test-debian-testing fetches this runtime");
    assert_has(&versions, "libamdhip64-6\t6.4.3");
    assert_has(&versions, "libamd-comgr3\t7.0.2");
}

#[test]
#[ignore = "needs the peers"]
fn the_runtime_reads_what_the_table_says() {
    assert_releases();
    let libraries = hip_libraries::build("-O2");
    let cache_off = Reader::Runtime("KERNPRESS_HIP=testing AMD_COMGR_CACHE=0").row(CACHE_OFF, &libraries);

    // Each cell has a cache of its own, which other code in the same form has been through.
    let others = hip_libraries::build("-O1");
    let cells = libraries.iter().zip(&others).map(|(library, other)| {
        let cache = library.dir.path("cache");
        let variables =
            format!("KERNPRESS_HIP=testing AMD_COMGR_CACHE=1 AMD_COMGR_CACHE_DIR='{}'", cache.display());
        let reader = Reader::Runtime(&variables);
        reader.read(other);
        (library.form, reader.read(library))
    });
    assert_documented([cache_off, Row::new(CACHE_ON, cells)]);
}

#[test]
#[ignore = "needs the peers"]
fn shrunk_rocsparse_resolves_every_kernel() {
    assert_releases();
    let dir = Dir::new();
    dir.run(
        r#"ln -s "$PEERS/rocsparse/usr/lib/x86_64-linux-gnu/librocsparse.so.0" in
           kernpress shrink in -o out --rocm 6.2"#,
    );
    let [before, after] = ["in", "out"].map(|name| fs::metadata(dir.path(name)).unwrap().len());
    assert!(after < before / 4, "{before} bytes became {after}");

    for runtime in ["6.3.3", "testing"] {
        let [original, shrunk] = ["in", "out"].map(|name| {
            dir.run(&format!(r#"KERNPRESS_HIP={runtime} "$ROOT/tests/hip/load" gfx1030 {name} | sort"#))
        });
        assert_has(&shrunk, "kernels 12344/12344");
        assert_eq!(shrunk, original, "HIP {runtime}");
    }
}

/// The settings for the checks between dispatches, and for those of races in workgroup memory.
#[cfg(feature = "gpu")]
const VULKAN_CHECKS: [&str; 2] = [
    "VK_LAYER_VALIDATE_SYNC=1 VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1",
    "VK_LAYER_GPUAV_ENABLE=1 VK_LAYER_VALIDATE_CORE=0",
];

#[test]
#[cfg(feature = "gpu")]
#[ignore = "needs the peers"]
fn vulkan_finds_no_race_in_the_decoder() {
    let dir = Dir::with(&sample());
    // `few` has a slab of several steps and a frame that is copied in place.
    // `many` has enough blocks, of 1 KiB each, for the wide `sequences`.
    dir.run(
        "{ cat in; seq 400000; } >large; head -c 3000 in >small; zstd -q -19 large small
         cat large.zst small.zst >few.zst; cat large small >few
         seq 400000 >many; zstd -q --zstd=wlog=10 many",
    );
    for (checks, name) in VULKAN_CHECKS.into_iter().flat_map(|checks| [(checks, "few"), (checks, "many")]) {
        // wgpu would take the layer's messages for its own log. The one that is filtered is about naga's SPIR-V.
        let printed = dir.run(&format!(
            r#"root=$PEERS/vulkan-testing; lib=$root/usr/lib/x86_64-linux-gnu; rm -f out
               {checks} WGPU_VALIDATION=0 WGPU_DEBUG=0 XDG_CACHE_HOME=$PWD VK_LOADER_DEBUG=layer \
               VK_DRIVER_FILES=$root/usr/share/vulkan/icd.d/lvp_icd.json \
               VK_LAYER_PATH=$root/usr/share/vulkan/explicit_layer.d VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation \
               VK_LAYER_MESSAGE_ID_FILTER=VUID-StandaloneSpirv-None-10684 \
                 "$lib/ld-linux-x86-64.so.2" --library-path "$lib" {KERNPRESS} unzstd {name}.zst -o out 2>&1
               cmp {name} out"#
        ));
        assert_has(&printed, "Inserted device layer \"VK_LAYER_KHRONOS_validation\"");
        assert_lacks(&printed, "Validation Error");
    }
}
