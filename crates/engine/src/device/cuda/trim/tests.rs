use super::instruction::{Effect, Instruction, Jump, KNOWN_GPUS, LEN, Read};
use super::slots::Function;
use super::*;
use kernpress_fixtures::{Dir, NVCC};
use std::collections::{BTreeMap, BTreeSet};

/// One instruction as nvdisasm prints it.
struct Printed {
    address: i64,
    text: String,
    decoded: Instruction,
}

/// The instructions of one section, and the addresses of its labels.
#[derive(Default)]
struct Listing {
    instructions: Vec<Printed>,
    labels: BTreeMap<String, i64>,
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).unwrap_or_else(|_| panic!("{text}"))
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

fn listings(disassembly: &str) -> Vec<Listing> {
    let mut all = Vec::<Listing>::new();
    let mut lines = disassembly.lines().map(str::trim);
    while let Some(line) = lines.next() {
        if line.starts_with(".section\t") {
            all.push(Listing::default());
        } else if let (Some(label), Some(own)) = (line.strip_suffix(':'), all.last_mut()) {
            own.labels.insert(label.into(), (own.instructions.len() * LEN) as i64);
        } else if let (Some(low), Some(own)) = (between(line, "/* 0x", "*/"), all.last_mut()) {
            let high = between(lines.next().unwrap(), "/* 0x", "*/").unwrap();
            own.instructions.push(Printed {
                address: hex(between(line, "/*", "*/").unwrap()) as i64,
                text: between(line, "*/", "/*").unwrap().trim().into(),
                decoded: Instruction::new(
                    &(u128::from(hex(high)) << 64 | u128::from(hex(low))).to_le_bytes(),
                ),
            });
        }
    }
    all
}

/// Compares each instruction with nvdisasm's text, and counts how many there are of each kind.
fn compare(disassembly: &str, gpu: u16) -> BTreeMap<&'static str, usize> {
    let mut counts = BTreeMap::new();
    let mut count = |what| *counts.entry(what).or_default() += 1;
    for Listing { instructions, labels } in listings(disassembly) {
        for Printed { address, text, decoded } in instructions {
            let shown = format!("sm_{gpu}: {address:#x}: {text} ({decoded:x?})");
            match (between(&text, "c[0x4][", "]"), decoded.read()) {
                (_, Read::Unknown) => count("unknown read"),
                (None, _) => {}
                (Some(_), Read::Nothing) => panic!("{shown}"),
                (Some(operand), Read::At { offset, index, len }) => {
                    let terms = || operand.split('+').filter(|term| !term.ends_with("RZ"));
                    let register = terms().find_map(|term| term.strip_prefix('R')?.parse().ok());
                    let printed = terms().filter(|term| !term.starts_with('R')).map(hex).sum::<u64>();
                    assert_eq!((index, u64::from(offset)), (register, printed), "{shown}");
                    assert_eq!(len, if text.contains(".128") { 16 } else { 8 }, "{shown}");
                    count(if index.is_some() { "indexed read" } else { "read" });
                }
            }

            // A return names its function, and counts its target from there.
            let is_relative = !["RET", "MOV", ".ABS"].iter().any(|word| text.contains(word));
            let label = between(&text, "`(", ")").filter(|_| is_relative).and_then(|label| labels.get(label));
            match (label, decoded.jump(gpu)) {
                (_, Jump::Unknown) => count("unknown jump"),
                (None, Jump::Nowhere | Jump::Entry(0)) => {}
                (Some(&target), Jump::Branch(distance) | Jump::Entry(distance)) => {
                    assert_eq!(address + LEN as i64 + distance, target, "{shown}");
                    count("jump");
                }
                (_, jump) => panic!("{shown}: {jump:?}"),
            }

            let mut words = text
                .split([' ', ','])
                .filter(|word| !word.is_empty())
                .skip_while(|word| word.starts_with('@'));
            let name = words.next().unwrap();
            let first = words
                .find(|word| !word.starts_with('P'))
                .and_then(|word| word.strip_prefix('R')?.parse::<u32>().ok());
            let Some(first) = first.filter(|_| !name.contains("SETP") && !name.starts_with("BRA")) else {
                continue;
            };
            let is_pair = name.contains(".64") || name.contains("WIDE") || name == "CS2R";
            for register in first..first + if name.contains(".128") { 4 } else { 1 + u32::from(is_pair) } {
                assert_ne!(decoded.effect_on(register), Effect::Keeps, "{shown}");
            }
            if let Effect::Sets(value) = decoded.effect_on(first) {
                assert!(
                    text.starts_with(&format!("MOV R{first}, {value:#x} "))
                        || text.starts_with(&format!("MOV R{first}, {value:#x};")),
                    "{shown}"
                );
                count("constant");
            }
        }
    }
    counts
}

#[test]
#[ignore = "needs the peers"]
fn each_gpu_s_instructions_are_read_as_nvdisasm_reads_them() {
    let dir = Dir::new();
    dir.run(&format!(r#"{NVCC}nvcc -ptx -arch=compute_75 "$ROOT/tests/cuda/control.cu""#));
    for gpu in KNOWN_GPUS {
        let counts = compare(
            &dir.run(&format!("{NVCC}ptxas -arch=sm_{gpu} control.ptx -o cubin; nvdisasm -c -hex cubin")),
            gpu,
        );
        for kind in ["read", "indexed read", "jump", "constant"] {
            assert!(counts.contains_key(kind), "sm_{gpu}: {counts:?}");
        }
        assert!(!counts.contains_key("unknown read"), "sm_{gpu}: {counts:?}");
    }
    // More cubins can be given, such as those that `kernpress extract` takes from a library.
    for entry in
        std::env::var_os("KERNPRESS_CUBINS").into_iter().flat_map(|folder| std::fs::read_dir(folder).unwrap())
    {
        let disassembly = dir.run(&format!("{NVCC}nvdisasm -c -hex '{}'", entry.unwrap().path().display()));
        let gpu = between(&disassembly, "sm_", "\n").unwrap().trim_end_matches(['a', 'f']).parse().unwrap();
        println!("sm_{gpu}: {:?}", compare(&disassembly, gpu));
    }
}

// Instructions for `sm_80`.
const GUARDED: u128 = 0x7000;
const EXIT: u128 = 0x794d;
/// `BRX R4`.
const INDIRECT_JUMP: u128 = 0x0400_7949;

fn mov(register: u128, value: u128) -> u128 {
    0xf << 72 | value << 32 | register << 16 | 0x7802
}

/// `LDC.64 R2, c[0x4][Rn+offset]`.
fn load(index: u128, offset: u128) -> u128 {
    5 << 73 | 4 << 54 | offset << 38 | index << 24 | 2 << 16 | 0x7b82
}

/// `IMAD.WIDE Rn, ...`.
fn multiply(destination: u128) -> u128 {
    destination << 16 | 0x7225
}

/// A branch or call that passes over so many instructions.
fn jump(opcode: u128, distance: i32) -> u128 {
    u128::from((distance * LEN as i32).cast_unsigned()) << 32 | opcode
}

fn branch(distance: i32) -> u128 {
    jump(0x0947, distance)
}

fn slots(code: &[u128], patched: &[usize]) -> Option<Vec<u32>> {
    let code = Vec::from_iter(code.iter().map(|word| word.to_le_bytes()));
    let patched = BTreeSet::from_iter(patched.iter().copied());
    Function { code: &code, gpu: 80, patched: &patched }.slots_read().map(Vec::from_iter)
}

#[test]
fn an_index_is_followed_along_every_path() {
    let known = |code: &[u128], expected: &[u32]| {
        assert_eq!(slots(code, &[]).as_deref(), Some(expected), "{code:x?}")
    };
    known(&[load(255, 0x18)], &[0x18]);
    known(&[mov(8, 0x40), mov(8, 0x10), multiply(10), load(8, 8)], &[0x18]);
    known(&[mov(8, 0x10), mov(8, 0x20) ^ GUARDED, load(8, 0)], &[0x10, 0x20]);
    known(&[mov(8, 0x10), branch(1), mov(8, 0x20), load(8, 0)], &[0x10, 0x20]);
    known(&[mov(8, 0x10), load(8, 0), mov(8, 0x30), branch(-3)], &[0x10, 0x30]);
    known(&[load(255, 8), INDIRECT_JUMP], &[8]);
}

#[test]
fn an_index_that_is_not_sure_may_lead_to_any_slot() {
    let call = jump(0x7944, 2);
    let cases: [&[u128]; 10] = [
        &[load(8, 0)],
        &[mov(8, 0x10) ^ GUARDED, load(8, 0)],
        &[mov(9, 0x10), multiply(8), load(9, 0)],
        &[mov(8, 0x10), EXIT, load(8, 0)],
        &[branch(1), mov(8, 0x10), load(8, 0)],
        &[mov(8, 0x10), load(8, 0), multiply(8), branch(-3)],
        &[mov(2, 0x10), load(2, 0), branch(-2)],
        &[call, EXIT, mov(8, 0x10), load(8, 0)],
        &[mov(8, 0x10), load(8, 0), INDIRECT_JUMP],
        // In this mode, the index chooses the bank too.
        &[mov(8, 0x10), load(8, 0) ^ 7 << 54 | 1 << 79],
    ];
    for code in cases {
        assert_eq!(slots(code, &[]), None, "{code:x?}");
    }
    assert_eq!(slots(&[mov(8, 0x10), load(8, 0)], &[0]), None);
    assert_eq!(slots(&[mov(8, 0x10), load(8, 0)], &[1]), None);
}

#[test]
fn a_cleared_frame_has_any_length_that_is_asked_for() {
    let mut cubin = vec![0x55; 600_000];
    cubin[18..20].copy_from_slice(&190_u16.to_le_bytes());
    let mut cleared = 0;
    for len in [200, 256, 1000, 131_072, 131_073, 262_145, 600_000] {
        for frame_len in [20, 79, 80, 81, 250, 990, 131_072, 131_073, 131_100, 262_144, 599_990] {
            if can_clear(len, Some(frame_len)) {
                let frame = cleared_frame(&cubin, len, frame_len).unwrap();
                assert_eq!(zstd_safe::find_frame_compressed_size(&frame), Ok(frame_len), "{len} {frame_len}");
                let plain = zstd::decode_all(&frame[..]).unwrap();
                assert!(
                    is_cleared(&plain) && Some(plain) == cleared_cubin(&cubin[..len]),
                    "{len} {frame_len}"
                );
                cleared += 1;
            }
        }
    }
    assert!(cleared >= 30, "{cleared}");
}
