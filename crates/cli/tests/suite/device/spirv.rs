//! `--strip-debug` on loose SPIR-V.

use super::properties::{edits, seeded};
use kernpress_fixtures::*;
use proptest::prelude::*;

const SHADER: &str = r#"#version 450
#extension GL_EXT_debug_printf : enable
// A secret of the source.
layout(binding = 0) buffer Values { float values[]; };
void main() { values[0] = sin(values[1]); debugPrintfEXT("kept %f", values[0]); }
"#;

const KERNEL: &str = r#"OpCapability Addresses
OpCapability Kernel
%debug = OpExtInstImport "OpenCL.DebugInfo.100"
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %main "kept_name"
%types = OpString "kernel_arg_type.kept"
%file = OpString "secret.cl"
%text = OpString "A secret of the source."
OpSource OpenCL_C 102000 %file
%void = OpTypeVoid
%type = OpTypeFunction %void
%source = OpExtInst %void %debug DebugSource %file %text
%unit = OpExtInst %void %debug DebugCompilationUnit 1 4 %source OpenCL_C
%main = OpFunction %void None %type
%start = OpLabel
%scope = OpExtInst %void %debug DebugScope %unit
OpLine %file 1 1
OpReturn
OpFunctionEnd
"#;

#[test]
#[ignore = "needs the peers"]
fn the_source_and_the_lines_go_and_spirv_val_accepts_the_rest() {
    let dir = Dir::new();
    // A long text goes on in further instructions.
    dir.write("secret.comp", format!("{SHADER}{}", "// secret\n".repeat(40_000)));
    dir.write("kernel.txt", KERNEL);
    dir.run(
        "mkdir in; glslc -g secret.comp -o in/a.spv; glslc secret.comp -o plain.spv; spirv-as kernel.txt -o in/b.spv
         spirv-val in/a.spv; spirv-val in/b.spv
         kernpress shrink in -o same; diff -r in same
         kernpress shrink in -o out --strip-debug; kernpress verify out --against in --strip-debug
         kernpress shrink out -o again --strip-debug; diff -r out again",
    );
    dir.fails("kernpress verify in --against in --strip-debug", "still has its debug information");
    for (name, kept) in [
        ("a", ["kept %f", "OpName %Values", "OpSource GLSL 450"]),
        ("b", ["type.kept", "kept_name", "OpSource OpenCL_C"]),
    ] {
        let text = dir.run(&format!("spirv-val out/{name}.spv; spirv-dis out/{name}.spv"));
        kept.iter().for_each(|part| assert_has(&text, part));
        ["secret", "OpLine", "DebugInfo"].iter().for_each(|part| assert_lacks(&text, part));
    }
    let bare = |name| {
        dir.run(&format!("spirv-opt --strip-debug --compact-ids {name} -o - | spirv-dis --no-header --raw-id | grep -v OpString"))
    };
    assert_eq!(bare("out/a.spv"), bare("in/a.spv"));
}

/// It has a string, the source with its text, a line, and an empty function.
fn module() -> Vec<u8> {
    let header = [0x0723_0203, 0x1_0000, 0, 9, 0];
    let debug = [3 << 16 | 7, 1, 0x61, 5 << 16 | 3, 2, 450, 1, 0x62, 4 << 16 | 8, 1, 1, 1];
    u32s(&[&header[..], &[2 << 16 | 17, 1], &debug, &[5 << 16 | 54, 2, 3, 0, 4, 1 << 16 | 56]].concat())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_mutated_module_is_stripped_at_most_once(edits in edits()) {
        let mut bytes = module();
        edits.into_iter().for_each(|(at, value)| *at.get_mut(&mut bytes[4..]) = value);
        let dir = Dir::with(&bytes);
        let mut options = kernpress_engine::ShrinkOptions::default();
        options.strip_debug = true;
        kernpress_engine::shrink(dir.path("in"), dir.path("out"), &options).unwrap();
        kernpress_engine::shrink(dir.path("out"), dir.path("again"), &options).unwrap();
        assert!(dir.len("out") <= bytes.len() && dir.read("out") == dir.read("again"));
    }
}
