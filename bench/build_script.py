"""What a Rust build script that only packs costs to compile, from nothing."""

from pathlib import Path

from measure import ROOT, header, output, row, usage

MANIFEST = """[package]
name = "packs"
edition = "2024"
[build-dependencies]
kernpress-engine = {{ path = "{engine}", default-features = {full} }}
[workspace]
"""
SCRIPT = 'fn main() { kernpress_engine::build_archive("k", &["src"], &Default::default()).unwrap() }'


def compile_time() -> None:
    header("kernpress-engine", "Crates", "CPU time, memory")
    for name, full in [("With its default features", "true"), ("`default-features = false`", "false")]:
        crate = Path(full)
        (crate / "src").mkdir(parents=True)
        (crate / "src/lib.rs").touch()
        (crate / "build.rs").write_text(SCRIPT)
        (crate / "Cargo.toml").write_text(MANIFEST.format(engine=ROOT / "crates/engine", full=full))
        (crate / "Cargo.lock").write_bytes((ROOT / "Cargo.lock").read_bytes())
        manifest = f"--manifest-path={crate}/Cargo.toml"
        crates = set(output(["cargo", "tree", manifest, "--prefix=none"]).replace(" (*)", "").splitlines())
        row(name, len(crates) - 1, usage(["cargo", "build", "-q", manifest]))
