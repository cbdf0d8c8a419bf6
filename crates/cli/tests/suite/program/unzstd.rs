//! The `unzstd` command.

use kernpress_fixtures::*;

#[test]
fn with_no_adapter_it_says_so_and_decodes_nothing() {
    let dir = Dir::with(&zstd(b"content", 3));
    dir.fails("VK_ICD_FILENAMES=/none VK_DRIVER_FILES=/none kernpress unzstd in -o out", "no GPU adapter");
}

#[test]
#[ignore = "needs the peers"]
fn files_from_the_zstd_program() {
    let dir = Dir::with(&sample());
    dir.run("zstd -q -19 in -o a; zstd -q --no-check <in >b; cat a b >joined; zstd -q -D in <in >c");
    let printed = dir.run("kernpress unzstd a -o out --adapter LLVMpipe; cmp in out");
    assert_has(&printed, "a CPU driver; checksum ok");
    assert_eq!(dir.json("kernpress unzstd joined -o out --adapter 0")["checked"], false);
    dir.run("cat in in | cmp - out; kernpress unzstd c -D in -o out; cmp in out");
    dir.run("cat a | kernpress unzstd - -o - | cmp in -");
    dir.fails("kernpress unzstd c -o new", "c: at 0x0: damaged");
    dir.fails("kernpress unzstd a -o new --adapter H100", "there are 0: llvmpipe");
    // There is no adapter 256 or 128, but lavapipe's name has its vector width.
    dir.run("kernpress unzstd a -o out --adapter 256 || kernpress unzstd a -o out --adapter 128");
    dir.fails("kernpress unzstd a -o new --adapter 4090", "no adapter matches \"4090\"");
    dir.fails("kernpress unzstd in -o new", "no zstd frame");
    dir.write("bad", patched(&dir.read("a"), dir.len("a") - 4, b"oops"));
    dir.fails("kernpress unzstd bad -o new", "checksum");
}

#[test]
#[ignore = "needs the peers"]
fn compressed_bundles() {
    let dir = Dir::with(&sample());
    let bundler = format!("clang-offload-bundler-22 -type=bc -targets={} -input=in", id("gfx906"));
    dir.run(&format!("{bundler} -output=plain; {bundler} -output=packed -compress"));
    dir.run("kernpress unzstd packed -o out; cmp plain out");
    dir.write("bad", patched(&dir.read("packed"), 24, b"oops"));
    dir.fails("kernpress unzstd bad -o new", "hash");
}

#[test]
#[ignore = "needs the peers"]
fn no_barrier_parts_the_sequences_from_the_literals() {
    let dir = Dir::with(&sample());
    // This lavapipe prints each Vulkan command that it runs.
    let printed = dir.run(
        "zstd -q in; LVP_CMD_DEBUG=1 VK_ICD_FILENAMES=$PEERS/lavapipe/share/vulkan/icd.d/lvp_icd.x86_64.json \
           kernpress unzstd in.zst -o out 2>&1",
    );
    let between_barriers = printed.split("VK_CMD_PIPELINE_BARRIER");
    let dispatches: Vec<usize> = between_barriers
        .map(|commands| commands.matches("VK_CMD_DISPATCH").count())
        .filter(|&count| count > 0)
        .collect();
    // They come after `tables`, and before `scan`.
    assert_eq!(dispatches[..3], [1, 2, 1]);
}
