//! `kernpress-bundler` beside LLVM's tool: the same commands must have the same effects.

use kernpress_fixtures::*;

pub const NAMES: &str =
    "H=host-x86_64-unknown-linux-gnu A=hip-amdgcn-amd-amdhsa--gfx906 C=hip-amdgcn-amd-amdhsa--gfx908
    X=hipv4-amdgcn-amd-amdhsa--gfx90a O=openmp-amdgcn-amd-amdhsa--gfx906
    printf 'first\\n' >a; printf 'second, with no line end' >b; : >empty\n";

/// Runs `script` once with each tool as `B`, and compares exit codes, what is printed, and all files
/// but those whose names begin with `_`. `failures` of the calls must fail, so that a slip in the script
/// cannot make both tools fail alike.
#[track_caller]
fn same(failures: usize, script: &str) {
    let effects = ["clang-offload-bundler-22", "kernpress-bundler"].map(|tool| {
        let dir = Dir::new();
        let script =
            format!("{NAMES} B() {{ (exec -a tool {tool} \"$@\") 2>&1 || echo \"exit $?\"; }}\n{script}");
        let printed = dir.run(&script);
        let files: Vec<_> = dir.names(".").into_iter().filter(|name| !name.starts_with('_')).collect();
        let files: Vec<_> =
            files.into_iter().map(|name| (dir.read(&name).escape_ascii().to_string(), name)).collect();
        (printed.replace(" (os error 2)", ""), files)
    });
    assert_eq!(
        effects[0].0.lines().filter(|line| line.starts_with("exit ")).count(),
        failures,
        "{}",
        effects[0].0
    );
    assert_eq!(effects[0].0, effects[1].0, "{script}");
    assert!(effects[0].1 == effects[1].1, "{script}\n{:.2000}", format!("{effects:?}"));
}

#[test]
#[ignore = "needs the peers"]
fn every_type_bundles_lists_and_unbundles_alike() {
    same(0,
        "for t in i ii cui hipi d s ll bc gch ast o; do for align in 1 3 0x1000; do
           B -type=$t -targets=$H,$A,$C,$X:xnack- -input=a -input=b -input=empty -input=/dev/null -bundle-align=$align -output=$t$align
           B -type=$t -list -input=$t$align | sort
           B -type=$t -unbundle -targets=$A,$H,$X:sramecc+:xnack- -input=$t$align -output=$t.1 -output=$t.2 -output=$t.3
         done; done
         B -type=bc -targets=$A,$C -input=- -input=b -output=- <a | B -type=bc -unbundle -targets=$C -input=- -output=-",
    );
}

#[test]
#[ignore = "needs the peers"]
fn targets_are_stored_alike() {
    same(0,
        "for id in hip-amdgcn-amd-amdhsa-unknown-gfx906 hip-amdgcn-amd-amdhsa- openmp-nvptx64-nvidia-cuda--sm_80 \
             hip-spirv64-amd-amdhsa-unknown-amdgcnspirv hip-spirv64----generic $X:xnack-:sramecc+ hipv4-amdgcn----gfx906 \
             openmp-powerpc64le-ibm-linux-gnu hip-amdgcn-amd-amdhsa--gfx10-3-generic; do
           B -type=s -targets=$H,$id -input=a -input=b -output=-
         done
         for id in x86_64-pc-windows-msvc19.33.0 x86_64-unknown-linux-- arm64-apple-darwin- x86_64-linux-gnu-; do
           B -type=s -targets=host-$id -input=a -output=-
         done",
    );
}

#[test]
#[ignore = "needs the peers"]
fn matching_and_missing_targets() {
    same(13,
        "B -type=bc -targets=$H,$A,$X:xnack+ -input=a -input=b -input=a -output=in
         for id in $A:xnack+ hipv4-amdgcn-amd-amdhsa--gfx906 $X $X:xnack- $O $C host-x86_64-pc-linux-gnu \
             hip-amdgcn-amd-amdhsa-unknown-gfx906 hip-amdgcn-amd-amdhsa--gfx9-generic; do
           for flag in -verbose -hip-openmp-compatible -allow-missing-bundles; do
             B -type=bc -unbundle -input=in -targets=$id -output=_out $flag; if [ -e _out ]; then cksum <_out; rm _out; fi
           done
         done
         B -type=bc -unbundle -input=in -targets=$C,$O -output=_1 -output=_2
         B -type=bc -unbundle -input=in -targets=$C,$O,$X -output=_1 -output=_2 -output=_3
         B -type=o -unbundle -input=a -targets=$H,$A -output=host -output=device -allow-missing-bundles",
    );
}

#[test]
#[ignore = "needs the peers"]
fn wrong_usage_is_reported_alike() {
    same(32,
        "B; B -type=o; B -type=o pos; B -type=o -input=a -output=o; B -type=o -bundle-align=x; B -type=o -compress=maybe
         B -type=o -compression-level=x; B -type=o -targets
         for flags in -type=x -type=a -input=b -output=p -inputs=b -outputs=p -check-input-archive -list '-list -unbundle' \
             '-unbundle -check-input-archive' '-unbundle -input=b' '-unbundle -output=p'; do
           B -type=o -targets=$H -input=a -output=o $flags
         done
         B -type=o -list -input=a -input=b; B -type=o -list -input=a -targets=$H
         for ids in $H,$H $H,host-aarch64-unknown-linux-gnu $O,$A $H,cuda-nvptx64-nvidia-cuda--sm_80 $H,hip-xx-amd-amdhsa--gfx906 \
             $H,hip-amdgcn $A,$A:xnack+ $X:xnack+,$X:sramecc+; do
           B -type=o -targets=$ids -input=a -input=b -output=o
         done
         B -type=o -targets=$A -input=absent -output=o; B -type=o -targets=$A -input=a -output=absent/o",
    );
}

#[test]
#[ignore = "needs the peers"]
fn spellings_response_files_and_the_environment() {
    same(
        0,
        r#"B --type bc -type=ll --targets $H -targets=$A --inputs a,b -outputs=one --compress -compress=false -unbundle=0
           printf '\xef\xbb\xbf-type=s\r\n"-targets=%s" @inner\r\n' $H >outer; echo "-input 'a' -output=t\\ wo" >inner; B @outer
           { printf '\xff\xfe'; echo "-type=s -targets=$H -input=a -output=wide" | iconv -t UTF-16LE; } >utf16; B @utf16
           OFFLOAD_BUNDLER_COMPRESS=1 OFFLOAD_BUNDLER_IGNORE_ENV_VAR=1 B -type=s -targets=$H -input=a -output=three
           OFFLOAD_BUNDLER_COMPRESS=yes OFFLOAD_BUNDLER_COMPRESSION_LEVEL=x B -type=s -targets=$H -input=a -output=four
           for v in 2 3; do
             export COMPRESSED_BUNDLE_FORMAT_VERSION=$v OFFLOAD_BUNDLER_COMPRESS=1 OFFLOAD_BUNDLER_VERBOSE=1 OFFLOAD_BUNDLER_COMPRESSION_LEVEL=7
             { B -type=s -targets=$H -input=a -output=_z; B -type=s -list -input=_z; } | sed -E '/Total|rat|speed|after comp|before decomp/s/[0-9.]+//g'
             head -c 8 _z | cksum
           done"#,
    );
}

const OBJECTS: &str =
    "echo 'int f(void) { return 7; } static int g; int h(void); int k(void) { return h() + g; }' >_h.c
    clang-22 -c _h.c -o _h.o; clang-22 --target=amdgcn-amd-amdhsa -nogpulib -emit-llvm -c _h.c -o _d.bc\n";

#[test]
#[ignore = "needs the peers"]
fn archives_are_written_byte_for_byte() {
    same(1, &format!(
        "{OBJECTS}
         B -type=o -targets=$H,$A,$X:xnack+ -input=_h.o -input=_d.bc -input=_h.o -output=_one.o
         B -type=o -targets=$H,$O,$C -input=/dev/null -input=_d.bc -input=b -output=_two.o -compress
         ar rc _l.a _one.o _h.o _two.o a; ar rcT _thin.a _one.o _two.o
         B -type=a -unbundle -input=_l.a -targets=$A:xnack-,$X:xnack+,$C -output=1.a -output=2.a -output=3.a -hip-openmp-compatible -check-input-archive
         B -type=a -unbundle -input=_thin.a -targets=$A -output=4.a
         B -type=a -unbundle -input=_l.a -targets=$X -output=5.a -allow-missing-bundles
         B -type=a -unbundle -input=_l.a -targets=$X -output=_6.a"
    ));
}

#[test]
#[ignore = "needs the peers"]
fn each_tool_reads_the_objects_and_compressed_bundles_of_the_others() {
    let tools = ["kernpress-bundler", "clang-offload-bundler-22", "clang-offload-bundler-19"];
    for (writer, reader) in [(0, 0), (0, 1), (0, 2), (1, 0), (2, 0)].map(|(w, r)| (tools[w], tools[r])) {
        let dir = Dir::new();
        dir.run(&format!(
            "{NAMES}{OBJECTS} PATH=$PATH:/usr/lib/llvm-22/bin
             for type in s bc; do
               {writer} -type=$type -targets=$H,$A -input=a -input=b -output=z -compress
               {reader} -type=$type -unbundle -targets=$A,$H -input=z -output=b2 -output=a2; cmp a a2; cmp b b2
             done
             for host in x86_64-pc-linux-gnu i686-pc-linux-gnu x86_64-pc-windows-msvc; do
               clang-22 --target=$host -c _h.c -o h.o
               {writer} -type=o -targets=$A,host-$host -input=_d.bc -input=h.o -output=fat.o
               {reader} -type=o -unbundle -targets=host-$host,$A -input=fat.o -output=h2.o -output=d.bc; cmp _d.bc d.bc
               llvm-objdump -hdr h.o | tail -n +3 | grep -v tab >>before
               llvm-objdump -hdr h2.o | tail -n +3 | grep -v tab >>after
             done"
        ));
        assert_eq!(dir.run("cat after"), dir.run("cat before"), "{writer} {reader}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn the_objcopy_command_is_printed_alike() {
    same(
        0,
        &format!(
            r#"{OBJECTS} tidy() {{ sed -E 's|"[^"]*llvm-objcopy"|X|; s|[^"=]*\.tmp|T|'; }}
           B -type=o -targets=$H,$A -input=_h.o -input=b -output=_o.o -### | tidy
           B -type=o -targets=$H,$A -input=_h.o -input=b -output=_o.o
           B -type=o -unbundle -targets=$H,$A -input=_o.o -output=_1 -output=2 -### | tidy"#
        ),
    );
}

#[test]
#[ignore = "needs the peers"]
fn objects_survive_partial_links_and_many_sections() {
    let dir = Dir::new();
    dir.run(&format!(
        r#"{NAMES} echo 'int main(void) {{ return 0; }}' >m.c; cc -c m.c
           for i in $(seq 66000); do echo ".section .text.f$i,\"ax\"; .globl f$i; f$i: ret"; done | as --noexecstack -o many.o
           for host in m.o many.o; do
             kernpress-bundler -type=o -targets=$H,$A -input=$host -input=b -output=fat.o
             [ $host = many.o ] || {{ ld -r fat.o -o r.o; mv r.o fat.o; }}
             clang-offload-bundler-22 -type=o -unbundle -targets=$A -input=fat.o -output=b2; cmp b b2
             kernpress-bundler -type=o -unbundle -targets=$H -input=fat.o -output=thin-$host
           done
           for linker in bfd lld; do clang-22 -fuse-ld=$linker thin-m.o thin-many.o -o m; ./m; done"#
    ));
    for name in ["thin-m.o", "thin-many.o"] {
        assert_eq!(dir.run(&format!("clang-offload-bundler-22 -type=o -list -input={name}")), "");
    }
}
