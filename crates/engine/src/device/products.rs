//! The products that have each GPU, so that a user can type "A100", and a report can say that beside `sm_80`.
//!
//! From <https://developer.nvidia.com/cuda-gpus>, <https://llvm.org/docs/AMDGPUUsage.html#processors> and
//! <https://dgpu-docs.intel.com/devices/hardware-table.html>.

/// Each GPU, the year of its first product, what a report calls it, and the names that stand for it.
#[rustfmt::skip]
const PRODUCTS: [(&str, u32, &str, &str); 58] = [
    ("sm_35", 2012, "K40", "K20, K40"),
    ("sm_37", 2014, "K80", "K80"),
    ("sm_50", 2014, "GTX 750", "GTX 750, M10"),
    ("sm_52", 2014, "GTX 900", "GTX 900, GTX 950, GTX 960, GTX 970, GTX 980, M40, M60"),
    ("sm_53", 2015, "Jetson Nano", "Jetson Nano, Jetson TX1"),
    ("sm_60", 2016, "P100", "P100, GP100"),
    ("sm_61", 2016, "GTX 10", "GTX 10, GTX 1050, GTX 1060, GTX 1070, GTX 1080, P4, P40, Titan Xp"),
    ("sm_62", 2017, "Jetson TX2", "Jetson TX2"),
    ("sm_70", 2017, "V100", "V100, V100S, GV100, Titan V"),
    ("sm_72", 2018, "Jetson Xavier", "Jetson Xavier, Jetson AGX Xavier, Jetson Xavier NX"),
    ("sm_75", 2018, "T4/RTX 20", "T4, T4G, RTX 20, RTX 2060, RTX 2070, RTX 2080, GTX 1650, GTX 1660, Titan RTX, \
        Quadro RTX 4000, Quadro RTX 5000, Quadro RTX 6000, Quadro RTX 8000"),
    ("sm_80", 2020, "A100", "A100, A30, A800"),
    ("sm_86", 2020, "A10/RTX 30", "A10, A10G, A2, A16, A40, RTX 30, RTX 3050, RTX 3060, RTX 3070, RTX 3080, RTX 3090, \
        RTX A2000, RTX A4000, RTX A4500, RTX A5000, RTX A5500, RTX A6000, A4000, A5000, A6000"),
    ("sm_87", 2022, "Jetson Orin", "Jetson Orin, Jetson AGX Orin, Jetson Orin NX, Jetson Orin Nano, Orin"),
    ("sm_89", 2022, "L4/RTX 40", "L4, L20, L40, L40S, RTX 40, RTX 4050, RTX 4060, RTX 4070, RTX 4080, RTX 4090, \
        RTX 4090 D, RTX 2000 Ada, RTX 4000 Ada, RTX 4500 Ada, RTX 5000 Ada, RTX 6000 Ada"),
    ("sm_90", 2022, "H100/H200", "H100, H200, H20, H800, GH200"),
    ("sm_100", 2024, "B200", "B200, B100, GB200"),
    ("sm_103", 2025, "B300", "B300, GB300"),
    ("sm_110", 2025, "Jetson Thor", "Jetson Thor, Jetson AGX Thor, Thor"),
    ("sm_120", 2025, "RTX 50", "RTX 50, RTX 5050, RTX 5060, RTX 5070, RTX 5080, RTX 5090, RTX 5090 D, RTX PRO 4000, \
        RTX PRO 4500, RTX PRO 5000, RTX PRO 6000, RTX PRO 4000 Blackwell, RTX PRO 4500 Blackwell, RTX PRO 5000 Blackwell, \
        RTX PRO 6000 Blackwell"),
    ("sm_121", 2025, "DGX Spark", "DGX Spark, GB10"),
    ("sm_107", 2026, "Rubin", "Rubin"),
    ("gfx803", 2015, "RX 400/500", "RX 400, RX 500, RX 470, RX 480, RX 570, RX 580, RX 590, MI6, MI8"),
    ("gfx900", 2017, "Vega/MI25", "MI25, RX Vega 56, RX Vega 64, Vega 56, Vega 64"),
    ("gfx906", 2018, "MI50/Radeon VII", "MI50, MI60, Radeon VII, Radeon Pro VII"),
    ("gfx1010", 2019, "RX 5700", "RX 5600, RX 5700"),
    ("gfx1012", 2019, "RX 5500", "RX 5500"),
    ("gfx908", 2020, "MI100", "MI100"),
    ("gfx1030", 2020, "RX 6800/6900", "RX 6800, RX 6900, RX 6950, Pro W6800, Pro V620, W6800, V620"),
    ("gfx1031", 2021, "RX 6700", "RX 6700, RX 6750"),
    ("gfx1032", 2021, "RX 6600", "RX 6600, RX 6650"),
    ("gfx90a", 2021, "MI210/MI250", "MI200, MI210, MI250, MI250X"),
    ("gfx1034", 2022, "RX 6400/6500", "RX 6400, RX 6500"),
    ("gfx1035", 2022, "Radeon 680M", "Radeon 660M, Radeon 680M"),
    ("gfx1100", 2022, "RX 7900", "RX 7900, Pro W7800, Pro W7900, W7800, W7900"),
    ("gfx1101", 2023, "RX 7700/7800", "RX 7700, RX 7800, Pro W7700, Pro V710, W7700, V710"),
    ("gfx1102", 2023, "RX 7600", "RX 7600"),
    ("gfx1103", 2023, "Radeon 780M", "Radeon 740M, Radeon 760M, Radeon 780M"),
    ("gfx942", 2023, "MI300", "MI300, MI300A, MI300X, MI308X, MI325X"),
    ("gfx1150", 2024, "Ryzen AI 300", "Radeon 880M, Radeon 890M, Strix Point"),
    ("gfx1151", 2025, "Ryzen AI Max", "Ryzen AI Max, Radeon 8050S, Radeon 8060S, Strix Halo"),
    ("gfx950", 2025, "MI350", "MI350, MI350X, MI355X"),
    ("gfx1200", 2025, "RX 9060", "RX 9060"),
    ("gfx1201", 2025, "RX 9070", "RX 9070, AI Pro R9700, R9700"),
    ("tgllp", 2020, "Tiger Lake", "Tiger Lake"),
    ("dg1", 2020, "Iris Xe MAX", "Iris Xe MAX"),
    ("adl-s", 2021, "UHD 770", "UHD 770"),
    ("acm-g10", 2022, "Arc A770/Flex 170", "Arc A770, Arc A750, Arc A580, Arc A770M, Arc A730M, Arc A550M, A770, A750, \
        A580, Flex 170"),
    ("acm-g11", 2022, "Arc A380/Flex 140", "Arc A380, Arc A310, Arc A370M, Arc A350M, Arc Pro A40, Arc Pro A50, A380, \
        A310, Flex 140"),
    ("acm-g12", 2023, "Arc Pro A60", "Arc Pro A60, Arc A570M, Arc A530M"),
    ("pvc", 2023, "Max 1100/1550", "Max 1100, Max 1550, Ponte Vecchio"),
    ("pvc-vg", 2023, "Max 1550VG", "Max 1550VG"),
    ("lnl-m", 2024, "Arc 140V", "Arc 130V, Arc 140V, Lunar Lake"),
    ("bmg-g21", 2024, "Arc B580", "Arc B570, Arc B580, Arc Pro B50, Arc Pro B60, B570, B580"),
    ("arl-h", 2025, "Arc 140T", "Arc 130T, Arc 140T"),
    ("bmg-g31", 2026, "Arc Pro B70", "Arc Pro B65, Arc Pro B70"),
    ("ptl-h", 2026, "Arc B390", "Arc B370, Arc B390"),
    ("cri", 2026, "Crescent Island", "Crescent Island"),
];

/// Words that do not change which GPU a product has: makers, brands, and forms of the board.
const OTHER_WORDS: &str = "nvidia geforce tesla amd radeon instinct intel data center gpu graphics laptop generation \
                           edition server workstation pcie sxm sxm2 sxm3 sxm4 sxm5 sxm6 ac 3e nvl oam hbm2 hbm2e hbm3 hbm3e";
/// Nor do these, which may follow a number without a space.
const ENDINGS: [&str; 5] = ["super", "ti", "xtx", "xt", "gre"];

const MOST_MATCHES: usize = 4;
/// How alike two names must be for one to be suggested, from 0 to 1.
const LEAST_LIKENESS: f64 = 0.5;

/// Sorts the older GPU first. One that is not listed is taken to be new.
pub fn age(processor: &str) -> (u32, u32) {
    let position = PRODUCTS.iter().position(|(name, ..)| *name == processor);
    position.map_or((u32::MAX, 0), |at| (PRODUCTS[at].1, at as u32))
}

pub fn of(processor: &str) -> Option<&'static str> {
    PRODUCTS.iter().find(|(name, ..)| *name == processor).map(|&(_, _, products, _)| products)
}

/// Each name, with its GPU.
fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
    PRODUCTS.iter().flat_map(|&(gpu, .., names)| names.split(", ").map(move |name| (name, gpu)))
}

/// The words of a name that count, in lower case.
fn words(name: &str) -> Vec<String> {
    let is_memory = |word: &str| {
        word.trim_end_matches('b').strip_suffix('g').is_some_and(|size| size.parse::<u32>().is_ok())
    };
    let name = name.to_ascii_lowercase().replace("max-q", "").replace("(r)", "").replace("(tm)", "");
    let all = name.split([' ', '-', '_']).map(String::from);
    all.filter(|word| !is_memory(word) && !OTHER_WORDS.split(' ').any(|other| other == word)).collect()
}

/// What all spellings of a name have in common.
fn key(name: &str) -> String {
    let joined = words(name).concat();
    ENDINGS.iter().fold(&joined[..], |rest, ending| rest.strip_suffix(ending).unwrap_or(rest)).into()
}

/// The GPU of the product with this name, such as `L4` or `NVIDIA GeForce RTX 4090`.
pub fn find(name: &str) -> Option<&'static str> {
    let wanted = key(name);
    names().find(|(own, _)| key(own) == wanted).map(|(_, gpu)| gpu)
}

/// The products that a name which is not known may stand for, each with its GPU. Those that have all of it come first.
pub fn closest(name: &str) -> Vec<(&'static str, &'static str)> {
    let (wanted, wanted_words) = (key(name), words(name));
    let likeness = |own: &str| {
        let has_all = wanted_words.iter().all(|word| words(own).contains(word)) || key(own).contains(&wanted);
        strsim::normalized_damerau_levenshtein(&wanted, &key(own)) + if has_all { 1.0 } else { 0.0 }
    };
    let mut alike = Vec::from_iter(names().map(|product| (likeness(product.0), product)));
    alike.retain(|&(likeness, _)| likeness >= LEAST_LIKENESS && !wanted.is_empty());
    alike.sort_by(|a, b| b.0.total_cmp(&a.0));
    alike.into_iter().take(MOST_MATCHES).map(|(_, product)| product).collect()
}

#[test]
fn each_name_leads_to_its_own_gpu() {
    for (name, gpu) in names() {
        assert_eq!(find(name), Some(gpu), "{name}");
    }
    for (name, gpu) in [
        ("NVIDIA H20-3e", "sm_90"),
        ("Intel(R) Data Center GPU Max 1550", "pvc"),
        ("Intel(R) Arc(TM) B580 Graphics", "bmg-g21"),
        ("Tesla V100-SXM3-32GB", "sm_70"),
        ("NVIDIA B300 SXM6 AC", "sm_103"),
        ("NVIDIA GH200 144G HBM3e", "sm_90"),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "sm_120"),
    ] {
        assert_eq!(find(name), Some(gpu), "{name}");
    }
    // The series that two of the reports' names stand for have other GPUs too.
    for (gpu, _, shown, _) in PRODUCTS.into_iter().filter(|(gpu, ..)| !["gfx900", "gfx1150"].contains(gpu)) {
        assert_eq!(find(shown.split('/').next().unwrap()), Some(gpu), "{shown}");
    }
}
