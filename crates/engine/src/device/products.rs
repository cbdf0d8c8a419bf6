//! The products that have each GPU, so that a report can say "A100" beside `sm_80`.

/// The best-known products of each GPU, and the year of the first.
const PRODUCTS: [(&str, u32, &str); 41] = [
    ("sm_35", 2012, "K40"),
    ("sm_37", 2014, "K80"),
    ("sm_50", 2014, "GTX 750"),
    ("sm_52", 2014, "GTX 900"),
    ("sm_53", 2015, "Jetson Nano"),
    ("sm_60", 2016, "P100"),
    ("sm_61", 2016, "GTX 10"),
    ("sm_62", 2017, "Jetson TX2"),
    ("sm_70", 2017, "V100"),
    ("sm_72", 2018, "Jetson Xavier"),
    ("sm_75", 2018, "T4/RTX 20"),
    ("sm_80", 2020, "A100"),
    ("sm_86", 2020, "A10/RTX 30"),
    ("sm_87", 2022, "Jetson Orin"),
    ("sm_89", 2022, "L4/RTX 40"),
    ("sm_90", 2022, "H100/H200"),
    ("sm_100", 2024, "B200"),
    ("sm_103", 2025, "B300"),
    ("sm_110", 2025, "Jetson Thor"),
    ("sm_120", 2025, "RTX 50"),
    ("sm_121", 2025, "DGX Spark"),
    ("sm_107", 2026, "Rubin"),
    ("gfx803", 2015, "RX 400/500"),
    ("gfx900", 2017, "Vega/MI25"),
    ("gfx906", 2018, "MI50/Radeon VII"),
    ("gfx1010", 2019, "RX 5700"),
    ("gfx1012", 2019, "RX 5500"),
    ("gfx908", 2020, "MI100"),
    ("gfx1030", 2020, "RX 6800/6900"),
    ("gfx1031", 2021, "RX 6700"),
    ("gfx1032", 2021, "RX 6600"),
    ("gfx90a", 2021, "MI210/MI250"),
    ("gfx1100", 2022, "RX 7900"),
    ("gfx1101", 2023, "RX 7700/7800"),
    ("gfx1102", 2023, "RX 7600"),
    ("gfx942", 2023, "MI300"),
    ("gfx1150", 2024, "Ryzen AI 300"),
    ("gfx1151", 2025, "Ryzen AI Max"),
    ("gfx950", 2025, "MI350"),
    ("gfx1200", 2025, "RX 9060"),
    ("gfx1201", 2025, "RX 9070"),
];

/// Sorts the older GPU first. One that is not listed is taken to be new.
pub fn age(processor: &str) -> (u32, u32) {
    let position = PRODUCTS.iter().position(|(name, ..)| *name == processor);
    position.map_or((u32::MAX, 0), |at| (PRODUCTS[at].1, at as u32))
}

pub fn of(processor: &str) -> Option<&'static str> {
    PRODUCTS.iter().find(|(name, ..)| *name == processor).map(|&(.., products)| products)
}
