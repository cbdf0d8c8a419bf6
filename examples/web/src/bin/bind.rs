//! `bind MODULE.wasm FOLDER`: does what `wasm-bindgen --target web` does.
//!
//! That program must have the very version of the crate that the module was built with. This one
//! shares the module's lock file, and so always has.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, folder] = &arguments[..] else { return Err("usage: bind MODULE.wasm FOLDER".into()) };
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(module).web(true)?.omit_default_module_path(false).generate(folder)?;
    Ok(())
}
