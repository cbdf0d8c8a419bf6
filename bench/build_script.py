"""What a Rust build script that only packs costs to compile, from nothing."""

from pathlib import Path

from measure import ROOT, header, output, row, usage

MANIFEST = f"""[package]
name = "packs"
edition = "2024"
[build-dependencies]
kernpress-pack.path = "{ROOT}/crates/pack"
[workspace]
"""
SCRIPT = 'fn main() { kernpress_pack::build_archive("k", &["src"], &Default::default()).unwrap() }'


def compile_time() -> None:
    header("Build dependency", "Crates", "CPU time, memory")
    Path("src").mkdir()
    Path("src/lib.rs").touch()
    Path("build.rs").write_text(SCRIPT)
    Path("Cargo.toml").write_text(MANIFEST)
    Path("Cargo.lock").write_bytes((ROOT / "Cargo.lock").read_bytes())
    crates = set(output(["cargo", "tree", "--prefix=none"]).replace(" (*)", "").splitlines())
    row("`kernpress-pack`", len(crates) - 1, usage(["cargo", "build", "-q"]))
