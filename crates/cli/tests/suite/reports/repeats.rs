//! `inspect --repeats`.

use kernpress_fixtures::*;

#[test]
#[ignore = "needs the peers"]
fn a_headers_table_and_kernel_are_named_with_their_copies_and_cost() {
    let dir = Dir::new();
    let table = Vec::from_iter(noise(1, 40_000).iter().map(u8::to_string)).join(",");
    dir.write(
        "common.h",
        format!(
            "static __device__ unsigned char big_table[] = {{{table}}};
             template <int N> __global__ void shared_kernel(float *p) {{ for (int i = 0; i < N; i++) p[i] = __sinf(p[i + 1]); }}
             template __global__ void shared_kernel<64>(float *);\n"
        ),
    );
    for name in ["a", "b"] {
        let own = format!("__global__ void {name}(int *p) {{ *p = big_table[*p] + '{name}'; }}");
        dir.write(&format!("{name}.cu"), format!("#include \"common.h\"\n{own}\n"));
    }
    dir.run(&format!(
        "{NVCC}mkdir tree; for name in a b; do
           nvcc -fatbin -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 $name.cu -o tree/$name
         done; kernpress shrink tree -o small --cuda 12.4; kernpress shrink tree -o joined --cuda 13.4"
    ));
    // A concatenated entry has the table once for both GPUs.
    for (folder, frames) in [("tree", 4), ("small", 4), ("joined", 2)] {
        let inspection = dir.json(&format!("kernpress inspect --repeats {folder}"));
        let [table, kernel] = &inspection["repeats"].as_array().unwrap()[..] else { panic!("{inspection}") };
        assert_has(table["name"].as_str().unwrap(), "big_table");
        assert_eq!([&table["copies"], &table["bytes"], &kernel["copies"]], [4, 40_000, 4]);
        assert!(table["stored"].as_u64().unwrap().abs_diff(frames * 40_000) < 500, "{table}");
        assert!(table["wasted"].as_u64().unwrap().abs_diff((frames - 1) * 40_000) < 500, "{table}");
        assert_eq!(table["files"], serde_json::json!(["a", "b"]));
        assert_has(kernel["name"].as_str().unwrap(), "shared_kernel<64>");
    }
    let printed = dir.run("kernpress inspect --repeats tree/a");
    assert_has(&printed, "big_table (data of 40.0 kB)");
    assert_lacks(&printed, "shared_kernel");
}

#[test]
fn a_library_with_none_says_so() {
    assert_has(
        &Dir::with(&sample()).run("kernpress inspect in --repeats"),
        "no data or kernel takes room more than once",
    );
}
