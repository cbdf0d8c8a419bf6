//! Packs the shaders.

fn main() -> kernpress_engine::Result<()> {
    kernpress_engine::build_archive("shaders", &["shaders"], &Default::default())
}
