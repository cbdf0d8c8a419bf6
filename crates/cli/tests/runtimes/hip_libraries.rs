//! One HIP library in each stored form, with the code that a reader must find in it.

use kernpress_fixtures::*;

/// The host ID that ROCm 5 writes.
const OLD_HOST: &str = "host-x86_64-unknown-linux";
const GPUS: [&str; 2] = ["gfx1030", "gfx906"];
/// Generic targets, each with a GPU that it serves.
const GENERICS: [(&str, &str); 2] = [("gfx10-3-generic", "gfx1031"), ("gfx11-generic", "gfx1101")];

const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const VERSION_2: &[u8] = b"CCOB\x02";
const VERSION_3: &[u8] = b"CCOB\x03";

/// A GPU, and the entry that serves it.
#[derive(Clone)]
pub struct Request {
    pub gpu: &'static str,
    pub target: &'static str,
    pub code: Vec<u8>,
}

pub struct Library {
    /// Its column in the table.
    pub form: &'static str,
    /// Holds the library as `library`, and its bundle as `bundle`.
    pub dir: Dir,
    pub requests: Vec<Request>,
}

/// Builds `samples/blur.hip` with an `optimization` flag, in the order of the table's columns.
pub fn build(optimization: &str) -> [Library; 8] {
    // HIP 5.2.3 reads no code object after version 4, and generic targets need version 6.
    let exact = GPUS.map(|gpu| Request { gpu, target: gpu, code: compile(gpu, 4, optimization) });
    let generic =
        GENERICS.map(|(target, gpu)| Request { gpu, target, code: compile(target, 6, optimization) });
    let (plain, old) = (bundle_with(HOST, &exact), bundle_with(OLD_HOST, &exact));
    let prune = format!("--rocm 5.2 --keep {}", GPUS[0]);
    [
        Library::linked("Plain", &plain, &exact).stored_as(PLAIN),
        Library::linked("Pruned", &plain, &exact[..1]).shrunk(&prune).stored_as(PLAIN),
        Library::linked("Pruned away", &plain, &exact[1..]).shrunk(&prune).stored_as(PLAIN),
        Library::linked("Version 2", &plain, &exact).shrunk("--rocm 6.2").stored_as(VERSION_2),
        Library::linked("Version 3", &packed(3, &plain), &exact).stored_as(VERSION_3),
        Library::linked("Old host ID", &packed(2, &old), &exact).stored_as(VERSION_2),
        Library::linked("Padded host ID", &old, &exact).shrunk("--rocm 6.2").stored_as(VERSION_2),
        Library::linked("Generic", &bundle_with(HOST, &generic), &generic)
            .shrunk("--rocm 7.0")
            .stored_as(VERSION_2),
    ]
}

const CLANG: &str = r#"clang-22 -x hip -nogpulib -nogpuinc -no-hip-rt "$ROOT/samples/blur.hip""#;

fn compile(target: &str, version: u8, optimization: &str) -> Vec<u8> {
    let dir = Dir::new();
    dir.run(&format!(
        "{CLANG} {optimization} --offload-device-only --no-gpu-bundle-output --offload-arch={target} \
           -mcode-object-version={version} -o code"
    ));
    dir.read("code")
}

fn bundle_with(host: &str, requests: &[Request]) -> Vec<u8> {
    let mut entries = vec![(host.to_owned(), Vec::new())];
    entries.extend(requests.iter().map(|request| (id(request.target), request.code.clone())));
    bundle_of(&entries)
}

impl Library {
    fn linked(form: &'static str, bundle: &[u8], requests: &[Request]) -> Self {
        let dir = Dir::new();
        dir.write("bundle", bundle);
        dir.run(&format!(
            "{CLANG} --offload-host-only -Xclang -fcuda-include-gpubinary -Xclang bundle -fPIC -c -o host.o
             cc -shared host.o -o library"
        ));
        Self { form, dir, requests: requests.to_vec() }
    }

    fn shrunk(self, flags: &str) -> Self {
        self.dir.run(&format!(
            "kernpress shrink library -o shrunk {flags}
             mv shrunk library
             objcopy -O binary --only-section .hip_fatbin library bundle"
        ));
        self
    }

    /// Makes sure that the library is in the form that its column names.
    fn stored_as(self, magic: &[u8]) -> Self {
        assert!(self.dir.read("bundle").starts_with(magic), "{} is stored in another form", self.form);
        self
    }
}
