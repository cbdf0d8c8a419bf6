use super::instruction::{Effect, Instruction, Jump, KNOWN_GPUS, LEN, Read};
use super::slots::Function;
use super::*;
use crate::device::kind::identify;
use kernpress_fixtures::{Dir, NVCC};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{env, fs};

/// One instruction as nvdisasm prints it.
#[derive(Debug)]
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
            let high = between(lines.next().unwrap(), "/* 0x", "*/").unwrap_or_else(|| panic!("{line}"));
            // In raw code, a few opcodes are printed as their bits alone.
            let Some(text) = between(line, "*/", "/*") else { continue };
            own.instructions.push(Printed {
                address: hex(between(line, "/*", "*/").unwrap()) as i64,
                text: text.trim().into(),
                decoded: Instruction::new(
                    &(u128::from(hex(high)) << 64 | u128::from(hex(low))).to_le_bytes(),
                ),
            });
        }
    }
    all
}

impl Printed {
    /// Each check returns what kind of instruction it has compared, if any.
    fn check_read(&self) -> Option<&'static str> {
        let text = self.text.replace("] [", "][");
        match (between(&text, " c[0x4][", "]"), self.decoded.read()) {
            (_, Read::Unknown) => Some("unknown read"),
            (None, _) => None,
            (Some(_), Read::Nothing) => panic!("{self:x?}"),
            (Some(operand), Read::At { offset, index, len }) => {
                let terms = || operand.split('+').filter(|term| !term.ends_with("RZ"));
                let register = terms().find_map(|term| term.strip_prefix('R')?.parse().ok());
                let printed = terms().filter(|term| !term.starts_with('R')).map(hex).sum::<u64>();
                assert_eq!((index, u64::from(offset)), (register, printed), "{self:x?}");
                assert_eq!(len, if text.contains(".128") { 16 } else { 8 }, "{self:x?}");
                Some(if index.is_some() { "indexed read" } else { "read" })
            }
        }
    }

    fn check_jump(&self, gpu: u16, labels: &BTreeMap<String, i64>) -> Option<&'static str> {
        // A return names its function, and counts its target from there.
        let is_relative = !["RET", "MOV", ".ABS"].iter().any(|word| self.text.contains(word));
        let label =
            between(&self.text, "`(", ")").filter(|_| is_relative).and_then(|label| labels.get(label));
        match (label, self.decoded.jump(gpu)) {
            (_, Jump::Unknown) => Some("unknown jump"),
            (None, Jump::Nowhere | Jump::Entry(0)) => None,
            (Some(&target), Jump::Branch(distance) | Jump::Entry(distance)) => {
                assert_eq!(self.address + LEN as i64 + distance, target, "{self:x?}");
                Some("jump")
            }
            (_, jump) => panic!("{self:x?}: {jump:?}"),
        }
    }

    /// The first register of most instructions is the one that they write.
    fn check_effect(&self) -> Option<&'static str> {
        let words = self.text.split([' ', ',', ';']).filter(|word| !word.is_empty());
        let mut words = words.skip_while(|word| word.starts_with('@'));
        let name = words.next().filter(|name| !name.contains("SETP") && !name.starts_with("BRA"))?;
        let first = words.find(|word| !word.starts_with('P'))?.strip_prefix('R')?.parse::<u32>().ok()?;
        let is_pair = name.contains(".64") || name.contains("WIDE") || name == "CS2R";
        for register in first..first + if name.contains(".128") { 4 } else { 1 + u32::from(is_pair) } {
            assert_ne!(self.decoded.effect_on(register), Effect::Keeps, "{self:x?}");
        }
        let Effect::Sets(value) = self.decoded.effect_on(first) else { return None };
        // The driver fills in an address.
        let printed = words.next().filter(|word| word.starts_with("0x"))?;
        assert_eq!((name, hex(printed)), ("MOV", value.into()), "{self:x?}");
        Some("constant")
    }
}

/// Compares each instruction of a cubin with nvdisasm's text. Returns the kinds that there are.
fn compare(dir: &Dir, cubin: &Path) -> BTreeSet<&'static str> {
    let gpu =
        identify(&fs::read(cubin).unwrap()).gpu.and_then(|name| Target::split(&name)?.compute_capability());
    let mut kinds = BTreeSet::new();
    for Listing { instructions, labels } in
        listings(&dir.run(&format!("{NVCC}nvdisasm -c -hex '{}'", cubin.display())))
    {
        for own in instructions {
            kinds.extend(
                [own.check_read(), own.check_jump(gpu.unwrap(), &labels), own.check_effect()]
                    .into_iter()
                    .flatten(),
            );
        }
    }
    kinds
}

#[test]
#[ignore = "needs the peers"]
fn each_gpu_s_code_is_read_as_nvdisasm_reads_it() {
    let dir = Dir::new();
    dir.run(&format!(r#"{NVCC}nvcc -ptx -arch=compute_75 "$ROOT/tests/cuda/control.cu""#));
    for gpu in KNOWN_GPUS {
        dir.run(&format!("{NVCC}ptxas -arch=sm_{gpu} control.ptx -o cubin"));
        let mut kinds = compare(&dir, &dir.path("cubin"));
        kinds.remove("unknown jump");
        assert_eq!(kinds, ["read", "indexed read", "jump", "constant"].into(), "sm_{gpu}");
    }
    // More cubins can be given, such as those that `kernpress extract` takes from a library.
    for entry in env::var_os("KERNPRESS_CUBINS").into_iter().flat_map(|own| fs::read_dir(own).unwrap()) {
        let path = entry.unwrap().path();
        println!("{}: {:?}", path.display(), compare(&dir, &path));
    }
}

#[test]
#[ignore = "needs the peers"]
fn no_opcode_reads_the_bank_or_writes_a_register_unseen() {
    let dir = Dir::new();
    for gpu in KNOWN_GPUS {
        // Each has R2 as its destination, and c[0x4][0x40] wherever a constant fits. The high word has what some need.
        let with_operands = |opcode: u128| {
            let low = 4 << 54 | 0x40 << 38 | 2 << 16 | 0x7000 | opcode;
            let variants = [(0, 8), (0xa00, 8), (0xa00, 255), (0x78e_0200, 8)];
            variants.into_iter().flat_map(move |(high, index): (u128, u128)| {
                [0, 1 << 27].map(|uniform| (0x000f_c000_0000_0000 | uniform | high) << 64 | index << 24 | low)
            })
        };
        let mut words = Vec::from_iter((0..1 << 12).flat_map(with_operands));
        let disassemble = |words: &[u128]| {
            dir.write("code", Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())));
            dir.command(&format!("{NVCC}nvdisasm -ndf -hex -b SM{gpu} code")).output().unwrap()
        };
        let errors = String::from_utf8(disassemble(&words).stderr).unwrap();
        let illegal =
            errors.lines().filter_map(|line| Some(hex(line.split_once("at address ")?.1) as usize / LEN));
        let (illegal, mut positions) = (BTreeSet::from_iter(illegal), 0..);
        words.retain(|_| !illegal.contains(&positions.next().unwrap()));
        let text = String::from_utf8(disassemble(&words).stdout).unwrap();
        let instructions = listings(&format!(".section\tcode\n{text}")).remove(0).instructions;
        assert!(instructions.len() > 1000, "sm_{gpu}: {}", instructions.len());
        for own in instructions {
            own.check_read();
            own.check_effect();
        }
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

/// The position of a second function, in code that is long enough.
const START: usize = 5;

fn slots(code: &[u128], patched: &[usize]) -> Option<Vec<u32>> {
    let code = Vec::from_iter(code.iter().map(|word| word.to_le_bytes()));
    let patched = BTreeSet::from_iter(patched.iter().copied());
    Function { code: &code, gpu: 80, patched: &patched, starts: &[START].into() }
        .slots_read()
        .map(Vec::from_iter)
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
    let cases: [&[u128]; 11] = [
        &[load(8, 0)],
        &[mov(8, 0x10) ^ GUARDED, load(8, 0)],
        &[mov(9, 0x10), multiply(8), load(9, 0)],
        &[mov(8, 0x10), EXIT, load(8, 0)],
        &[branch(1), mov(8, 0x10), load(8, 0)],
        &[mov(8, 0x10), load(8, 0), multiply(8), branch(-3)],
        &[mov(2, 0x10), load(2, 0), branch(-2)],
        &[call, EXIT, mov(8, 0x10), load(8, 0)],
        &[mov(8, 0x10), load(8, 0), INDIRECT_JUMP],
        &[EXIT, EXIT, EXIT, mov(8, 0x10), branch(-5), load(8, 0)],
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
