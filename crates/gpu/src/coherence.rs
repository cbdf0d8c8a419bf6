//! Checks the SPIR-V of every kernel for a race that no CPU driver or validation layer shows.
//!
//! In the memory model that naga writes, a storage barrier orders only atomics and buffers that are marked
//! `Coherent`. So a kernel that has such a barrier may not read back a buffer in any other way.

use crate::Options;
use crate::kernels::Kernels;
use std::collections::{BTreeSet, HashMap};
use wgpu::naga::{self, back::spv, valid};

// These numbers are from the SPIR-V specification, sections 2.3 and 3.
const HEADER_WORDS: usize = 5;
const OP_CONSTANT: u32 = 43;
const OP_VARIABLE: u32 = 59;
const OP_LOAD: u32 = 61;
const OP_STORE: u32 = 62;
const OP_ACCESS_CHAIN: u32 = 65;
const OP_DECORATE: u32 = 71;
const OP_CONTROL_BARRIER: u32 = 224;
const OP_MEMORY_BARRIER: u32 = 225;
const OP_ATOMIC_LOAD: u32 = 227;
const OP_ATOMIC_STORE: u32 = 228;
const OP_ATOMIC_EXCHANGE: u32 = 229;
const OP_ATOMIC_XOR: u32 = 242;
const STORAGE_BUFFER_CLASS: u32 = 12;
const COHERENT_DECORATION: u32 = 23;
const BINDING_DECORATION: u32 = 33;
const UNIFORM_MEMORY_SEMANTICS: u32 = 0x40;

fn spirv(source: &str, entry_point: &str) -> Vec<u32> {
    let module = naga::front::wgsl::parse_str(source).unwrap();
    let mut validator = valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all());
    let info = validator.validate(&module).unwrap();
    // Storage buffers have a class of their own from version 1.3 on.
    let options = spv::Options { lang_version: (1, 3), ..Default::default() };
    let pipeline =
        spv::PipelineOptions { shader_stage: naga::ShaderStage::Compute, entry_point: entry_point.into() };
    spv::write_vec(&module, &info, &options, Some(&pipeline)).unwrap()
}

/// What a module does with its storage buffers. Each set holds binding numbers.
#[derive(Default)]
struct Accesses {
    has_storage_barrier: bool,
    read: BTreeSet<u32>,
    written: BTreeSet<u32>,
    not_atomic: BTreeSet<u32>,
    coherent: BTreeSet<u32>,
}

impl Accesses {
    fn of(module: &[u32]) -> Self {
        let mut found = Self::default();
        let mut constants = HashMap::new();
        let mut bindings = HashMap::new();
        let mut coherent_variables = BTreeSet::new();
        // The binding that each pointer into a storage buffer belongs to.
        let mut buffers: HashMap<u32, u32> = HashMap::new();
        let mut rest = &module[HEADER_WORDS..];
        while let Some(&first) = rest.first() {
            let instruction;
            (instruction, rest) = rest.split_at(first as usize >> 16);
            match (first & 0xffff, &instruction[1..]) {
                (OP_CONSTANT, &[_, id, value]) => drop(constants.insert(id, value)),
                (OP_DECORATE, &[id, BINDING_DECORATION, number]) => drop(bindings.insert(id, number)),
                (OP_DECORATE, &[id, COHERENT_DECORATION]) => drop(coherent_variables.insert(id)),
                (OP_VARIABLE, &[_, id, STORAGE_BUFFER_CLASS]) => {
                    buffers.insert(id, bindings[&id]);
                    if coherent_variables.contains(&id) {
                        found.coherent.insert(bindings[&id]);
                    }
                }
                (OP_ACCESS_CHAIN, &[_, id, base, ..]) => {
                    if let Some(&binding) = buffers.get(&base) {
                        buffers.insert(id, binding);
                    }
                }
                (OP_LOAD, [_, _, pointer, ..]) => {
                    found.read.extend(buffers.get(pointer));
                    found.not_atomic.extend(buffers.get(pointer));
                }
                (OP_STORE, [pointer, ..]) => {
                    found.written.extend(buffers.get(pointer));
                    found.not_atomic.extend(buffers.get(pointer));
                }
                (OP_ATOMIC_LOAD, [_, _, pointer, ..]) => found.read.extend(buffers.get(pointer)),
                (OP_ATOMIC_STORE, [pointer, ..])
                | (OP_ATOMIC_EXCHANGE..=OP_ATOMIC_XOR, [_, _, pointer, ..]) => {
                    found.written.extend(buffers.get(pointer));
                }
                (OP_CONTROL_BARRIER | OP_MEMORY_BARRIER, [.., semantics]) => {
                    found.has_storage_barrier |= constants[semantics] & UNIFORM_MEMORY_SEMANTICS != 0;
                }
                _ => {}
            }
        }
        found
    }

    /// The bindings that may give stale bytes after a storage barrier.
    fn stale_bindings(&self) -> Vec<u32> {
        if !self.has_storage_barrier {
            return Vec::new();
        }
        let read_back = &self.read & &self.written;
        (&(&read_back & &self.not_atomic) - &self.coherent).into_iter().collect()
    }
}

#[test]
fn no_kernel_reads_stale_bytes_across_a_storage_barrier() {
    let mut with_barrier = Vec::new();
    Kernels::build(&Options::default(), |kernel| {
        let accesses = Accesses::of(&spirv(kernel.source, kernel.entry_point));
        assert!(accesses.stale_bindings().is_empty(), "{}: {:?}", kernel.name, accesses.stale_bindings());
        if accesses.has_storage_barrier {
            with_barrier.push(kernel.name);
        }
    });
    // These two read what other lanes wrote, so losing the barrier would be a race as well.
    assert_eq!(with_barrier, ["copy", "expand"]);
}

#[test]
fn the_check_finds_a_plain_buffer_and_passes_a_coherent_one() {
    let stale_bindings = |attribute: &str| {
        let source = format!(
            "@group(0) @binding(3) {attribute} var<storage, read_write> words: array<u32>;
             @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) lane: u32) {{
                 words[lane] = lane;
                 storageBarrier();
                 words[2u + lane] = words[1u - lane];
             }}"
        );
        Accesses::of(&spirv(&source, "main")).stale_bindings()
    };
    assert_eq!(stale_bindings(""), [3]);
    assert!(stale_bindings("@coherent").is_empty());
}
