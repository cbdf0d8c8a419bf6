//! Packs the shaders.

fn main() -> kernpress_pack::Result<()> {
    kernpress_pack::build_archive("shaders", &["shaders"], &Default::default())
}
