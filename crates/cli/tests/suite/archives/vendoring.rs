//! CMake projects that build kernpress from its source.

use crate::KERNPRESS;
use crate::archives::cmake::{CALL_BOTH, PRINT};
use kernpress_fixtures::*;
use std::path::Path;

/// Cargo, but for the minutes that the packer takes: it records that request, and hands over the one under test.
const CARGO: &str = r#"#!/bin/bash
set -eu
if [ "$1" != build ]; then exec cargo "$@"; fi
echo "CC=${CC-} $*" >> "$(dirname "$0")/requests"
while [ $# -gt 0 ]; do
  case $1 in --target-dir) folder=$2 ;; --target) target=$2 ;; --profile) profile=$2 ;; esac
  shift
done
mkdir -p "$folder/$target/$profile"
ln -sf "$(command -v kernpress)" "$folder/$target/$profile/kernpress"
"#;

#[test]
#[ignore = "needs the peers"]
fn a_cross_build_packs_on_the_host_and_runs_on_the_target() {
    let dir = Dir::new();
    dir.write(
        "my project/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(test C)\ninclude(FetchContent)\n\
         FetchContent_Declare(kernpress SOURCE_DIR $ENV{ROOT})\nFetchContent_MakeAvailable(kernpress)\n\
         add_subdirectory(libraries)\nadd_executable(main both.c)\ntarget_link_libraries(main a b)",
    );
    dir.write(
        "my project/libraries/CMakeLists.txt",
        "add_library(a STATIC print.c)\nadd_library(b SHARED print.c)\nforeach(name a b)\n\
         target_compile_definitions(${name} PRIVATE FUNCTION=${name})\n\
         kernpress_embed(${name} NAME kernels FILES ${name})\nendforeach()\n\
         install(TARGETS a b EXPORT two)\ninstall(EXPORT two DESTINATION lib)",
    );
    for (name, text) in
        [("both.c", CALL_BOTH), ("libraries/print.c", PRINT), ("libraries/a/k", "a"), ("libraries/b/k", "b")]
    {
        dir.write(&format!("my project/{name}"), text);
    }
    dir.write("cargo", CARGO);
    // The builds that Cargo has made for the other tests serve here too. No real build has this profile.
    let built = Path::new(KERNPRESS).ancestors().nth(2).unwrap().display();
    dir.run(&format!(
        r#"chmod +x cargo
           CC=aarch64-linux-gnu-gcc cmake -S "my project" -B "my build" -DCMAKE_SYSTEM_NAME=Linux \
             -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DKERNPRESS_CARGO="$PWD/cargo" \
             -DKERNPRESS_CARGO_TARGET_DIR="{built}" -DKERNPRESS_CARGO_PROFILE=borrowed"#
    ));
    let build = r#""$ROOT/scripts/with-rust-target" aarch64-unknown-linux-gnu env CC=aarch64-linux-gnu-gcc cmake --build "my build""#;
    dir.run(build);
    assert_eq!(dir.run("qemu-aarch64 -L /usr/aarch64-linux-gnu 'my build/main'"), "k=a;k=b;");
    assert_lacks(&dir.run(build), "Building");

    let requests = dir.run("cat requests");
    let host = dir.run("rustc --print host-tuple");
    assert!(
        requests.starts_with("CC= build") && requests.ends_with(&format!("--target {host}")),
        "{requests}"
    );
    assert_eq!(requests.lines().count(), 1);
}

#[test]
#[ignore = "needs the peers"]
fn the_loader_follows_the_toolchain() {
    let dir = Dir::new();
    dir.write(
        "name.cmake",
        "include($ENV{ROOT}/crates/capi/cmake/kernpressRustTarget.cmake)\n\
         _kernpress_rust_target(name x86_64-unknown-linux-musl)\nmessage(${name})",
    );
    let known = dir.run("rustc --print target-list");
    let script = |system: &str, processor: &str, more: &str| {
        format!(
            "cmake -DCMAKE_SYSTEM_NAME={system} -DCMAKE_SYSTEM_PROCESSOR={processor} {more} -P name.cmake"
        )
    };
    for (system, processor, more, expected) in [
        ("Linux", "x86_64", "", "x86_64-unknown-linux-musl"),
        ("Linux", "x86_64", "-DCMAKE_SIZEOF_VOID_P=4", "i686-unknown-linux-gnu"),
        ("Linux", "x86_64", "-DCMAKE_C_COMPILER_TARGET=aarch64-linux-musl", "aarch64-unknown-linux-musl"),
        ("Linux", "armv7l", "", "armv7-unknown-linux-gnueabihf"),
        ("Android", "aarch64", "-DANDROID=1", "aarch64-linux-android"),
        ("Android", "armv7-a", "-DANDROID=1", "armv7-linux-androideabi"),
        ("Windows", "AMD64", "-DWIN32=1", "x86_64-pc-windows-gnu"),
        ("Windows", "AMD64", "-DMSVC=1 -DCMAKE_C_COMPILER_ARCHITECTURE_ID=ARM64", "aarch64-pc-windows-msvc"),
        ("Darwin", "x86_64", "-DAPPLE=1 -DCMAKE_OSX_ARCHITECTURES=arm64", "aarch64-apple-darwin"),
        ("Emscripten", "x86", "", "wasm32-unknown-emscripten"),
    ] {
        assert_eq!(dir.exits(0, &script(system, processor, more)).1.trim(), expected);
        assert!(known.lines().any(|name| name == expected), "{expected}");
    }
    dir.fails(&script("Generic", "avr", ""), "KERNPRESS_RUST_TARGET");
    dir.fails(
        &script("Darwin", "arm64", "-DAPPLE=1 '-DCMAKE_OSX_ARCHITECTURES=arm64;x86_64'"),
        "one architecture",
    );
}
