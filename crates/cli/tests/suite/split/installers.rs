//! What uv and pip install from the parts.

use super::*;

const UV: &str = r#""$PEERS/installers/bin/uv" --no-config --no-cache --offline"#;
const PIP: &str = r#""$PEERS/installers/bin/pip" --isolated --disable-pip-version-check"#;
const FROM_PARTS: &str = "--no-index --find-links out --target site";

/// The targets of what an `installer` puts into `site`.
fn installed(dir: &Dir, installer: &str, requirement: &str) -> String {
    dir.run(&format!("rm -rf site; {installer} {FROM_PARTS} {requirement}"));
    targets(dir, "site")
}

fn uv_on_nvidia(dir: &Dir, gpu: &str, driver: &str) -> String {
    let machine = format!(
        "NV_VARIANT_PROVIDER_FORCE_SM_ARCH={gpu} NV_VARIANT_PROVIDER_FORCE_CUDA_DRIVER_VERSION={driver}"
    );
    installed(dir, &format!("{machine} {UV} --preview-features wheel-variants pip install"), "p")
}

#[test]
#[ignore = "needs the peers"]
fn uv_takes_each_gpus_part_and_pip_the_original() {
    let dir = with_cuda_wheel("sm_75 sm_80 sm_86 sm_90a sm_100a compute_90");
    let whole = targets(&dir, WHEEL);
    split(&dir, "--cuda 12.4 --group T4,H100");
    for (gpu, driver, expected) in [
        ("7.5", "12.4", "sm_75 sm_90a"),
        ("8.0", "13.0", "sm_80"),
        ("8.6", "13.0", "sm_86"),
        ("8.9", "12.6", "sm_86"),
        ("9.0", "13.0", "sm_75 sm_90a"),
        ("10.3", "13.0", "sm_100a compute_90"),
        ("12.0", "13.0", &whole),
        ("7.0", "13.0", &whole),
        ("9.0", "12.2", &whole),
    ] {
        assert_eq!(uv_on_nvidia(&dir, gpu, driver), expected, "{gpu} with CUDA {driver}");
    }
    assert_eq!(installed(&dir, &format!("{PIP} install"), "p"), whole);
    assert_eq!(installed(&dir, &format!("{UV} pip install"), "p"), whole);
}

#[test]
#[ignore = "needs the peers"]
fn uv_takes_either_makers_part_of_one_wheel() {
    let dir = with_wheel(&[("p/cuda.so", &cuda_library("sm_80 sm_90")), ("p/hip.so", &sample())]);
    split(&dir, "--group gfx1100,gfx1200");
    assert_eq!(uv_on_nvidia(&dir, "9.0", "13.0"), "sm_90");
    let whole = targets(&dir, WHEEL);
    for (gpu, expected) in [("gfx942", "gfx942"), ("gfx1200", "gfx1100 gfx1200"), ("gfx908", &whole)] {
        // AMD's own provider says what the machine supports.
        dir.run(&format!(
            r#"ROCM_BOOTSTRAP_FORCE_GFX_ARCH={gpu} "$PEERS/installers/bin/python" -c '
import importlib, json
module, name = json.load(open("out/p-1-variants.json"))["providers"]["amd"]["plugin-api"].split(":")
plugin = getattr(importlib.import_module(module), name)
print(f"[{{plugin.namespace}}]", *(f"{{own.name}} = {{own.values}}" for own in plugin.get_supported_configs()), sep="\n")
' >machine.toml"#
        ));
        let uv = format!("{UV} --preview-features wheel-variants pip install --variants-target machine.toml");
        assert_eq!(installed(&dir, &uv, "p"), expected, "{gpu}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn an_intel_gpu_with_no_part_takes_that_of_its_familys_first() {
    let archive = ocloc_archive("64.12.60.7 64.bmg 64.20.1.0 64.20.2.0 generic_ir");
    let dir = with_wheel(&[("p/a.so", &huge_sycl_library(&[&archive], "libsycl.so.9", "").read("in"))]);
    let on = |versions: &str| {
        dir.write("machine.toml", format!("[intel]\ndevice_ip = {versions}"));
        installed(
            &dir,
            &format!("{UV} --preview-features wheel-variants pip install --variants-target machine.toml"),
            "p",
        )
    };
    assert_eq!(
        contents(&dir, &split(&dir, "")),
        "intel_pvc: generic_ir pvc; intel_bmgg21: bmg bmg-g21 generic_ir; intel_bmgg31: bmg-g31 generic_ir"
    );
    // Intel's provider reports a GPU's own version, and then that of the first of its family.
    assert_eq!(on("['20.2.0', '20.1.0']"), "bmg-g31 generic_ir");
    assert_eq!(on("['20.4.4', '20.1.0']"), "bmg bmg-g21 generic_ir");
    assert_eq!(on("['12.55.8']"), targets(&dir, WHEEL));
    dir.fails(
        &format!("rm out/*g31.whl; kernpress verify out --against {WHEEL}"),
        "the part for intel_bmgg31 is missing",
    );

    split(&dir, "--for B580");
    assert_eq!(on("['20.2.0', '20.1.0']"), "bmg bmg-g21 bmg-g31 generic_ir");
    assert_eq!(contents(&dir, &split(&dir, "--drop bmg --local-version")), "intel_pvc: generic_ir pvc");
    assert_has(&contents(&dir, &split(&dir, "--group bmg")), "intel_bmgg21_bmgg31: ");
}

#[test]
#[ignore = "needs the peers"]
fn pip_and_uv_agree_on_a_local_version() {
    let library = cuda_library("sm_80 sm_86 sm_90");
    let dir = with_wheel(&[("p-1.data/platlib/p/a.so", &library), ("p-1.data/scripts/run", b"#!python\n")]);
    split(&dir, "--local-version --group A100,L4");
    for installer in [PIP.into(), format!("{UV} pip")] {
        assert_eq!(installed(&dir, &format!("{installer} install"), "p==1+sm80.86"), "sm_80 sm_86");
        assert_eq!(
            dir.run(&format!("{PIP} freeze --path site; ls site/p site/bin")),
            "p==1+sm80.86\nsite/bin:\nrun\n\nsite/p:\na.so\n"
        );
        // The report warns of this.
        assert_eq!(installed(&dir, &format!("{installer} install"), "p"), "sm_90");
    }
}

#[test]
#[ignore = "needs the peers"]
fn nvccs_empty_cubin_makes_no_part() {
    let dir = Dir::new();
    // With no GPU named, the link adds a cubin for nvcc's default one.
    dir.run(&format!(
        r#"{NVCC} nvcc -Xcompiler -fPIC -gencode arch=compute_90,code=sm_90 -c "$ROOT/tests/cuda/kernels.cu" -o a.o
           nvcc -shared a.o -L"$(dirname "$(command -v nvcc)")/../lib" -o a.so"#
    ));
    assert_eq!(targets(&dir, "a.so"), "sm_75 sm_90");
    dir.write(WHEEL, installable(&[("p/a.so", &dir.read("a.so"))]));
    split(&dir, "");
    assert_eq!(Vec::from_iter(variants(&dir).as_object().unwrap().keys()), ["sm90"]);
}
