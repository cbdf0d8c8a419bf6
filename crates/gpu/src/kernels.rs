//! Assembles the shaders, and lists the kernels in them.

use crate::Options;
use crate::kernel::Binding::{Read, Uniform, Write};
use crate::kernel::{Binding, Definition, Kernel};

/// wgpu's default limit for one dispatch.
pub const MAX_WORKGROUPS: usize = 65_535;
/// The lanes in a workgroup of `tables`, of `judge` and `place`, and of `report`.
pub const TABLE_LANES: usize = 32;
pub const JUDGE_LANES: usize = 64;
pub const REPORT_LANES: usize = 256;
/// The blocks in a workgroup of `literals`. Their trees fill most of the 16 KiB that every device gives it.
pub const LITERALS_BLOCKS: usize = 4;
/// The workgroup memory that `sequences` needs for each of its blocks: 1,280 rows of a word each.
pub const TABLE_BYTES_PER_STREAM: u32 = 1280 * 4;
/// The kernels that include `cells.wgsl` give each lane a word.
const CELL_LANES: usize = 256;
pub const BYTES_PER_WORKGROUP: usize = 4 * CELL_LANES;

/// Joins `records.wgsl` and the named files, as WGSL has no way to include one.
macro_rules! shader {
    ($($name:literal),+) => {
        concat!(include_str!("shaders/records.wgsl"), $(include_str!(concat!("shaders/", $name, ".wgsl"))),+)
    };
}

/// The source of each shader module.
struct Sources {
    tables: &'static str,
    literals: String,
    sequences: String,
    wide_sequences: String,
    offsets: &'static str,
    judge: &'static str,
    copy: String,
    expand: String,
    pack: String,
    report: &'static str,
}

impl Sources {
    fn new(options: &Options) -> Self {
        let constant = |name: &str, value: usize| format!("const {name}: u32 = {value}u;\n");
        let streams = |count: u32| {
            constant("LANES", options.workgroup_size as usize) + &constant("STREAMS", count as usize)
        };
        let cells = constant("LANES", CELL_LANES) + &constant("SEGMENT_BYTES", options.guesses.segment_bytes);
        Self {
            tables: shader!("input", "rows", "fse", "tables"),
            literals: constant("BLOCKS", LITERALS_BLOCKS)
                + shader!("input", "bits", "rows", "fse", "literals"),
            sequences: streams(options.streams_per_group)
                + shader!("input", "carry", "bits", "rows", "near_tables", "sequences"),
            wide_sequences: streams(options.guesses.wide_streams)
                + shader!("input", "carry", "bits", "rows", "far_tables", "sequences"),
            offsets: shader!("carry", "offsets"),
            judge: shader!("carry", "status", "finish", "judge"),
            copy: cells.clone() + shader!("cells", "finish", "runs", "tiles", "output", "copy"),
            expand: cells.clone() + shader!("cells", "finish", "runs", "tiles", "slab", "expand"),
            pack: cells + shader!("cells", "finish", "slab", "output", "pack"),
            report: shader!("status", "report"),
        }
    }
}

/// The kernels, in the order in which they run.
#[derive(Debug)]
pub struct Kernels<K = Kernel> {
    pub tables: K,
    pub sequences: K,
    pub wide_sequences: K,
    pub literals: K,
    pub scan: K,
    pub resolve: K,
    pub judge: K,
    pub place: K,
    pub copy: K,
    pub expand: K,
    pub fetch: K,
    pub pack: K,
    pub report: K,
}

impl Kernels {
    pub fn new(device: &wgpu::Device, options: &Options) -> Self {
        Self::build(options, |definition| Kernel::compile(device, definition, options.dispatch_filter))
    }
}

impl<K> Kernels<K> {
    /// Makes each kernel from its definition.
    pub fn build(options: &Options, mut make: impl FnMut(&Definition) -> K) -> Self {
        const SEQUENCES: &[Binding] = &[Read, Read, Read, Read, Write, Write];
        const JUDGE: &[Binding] = &[Read, Read, Write, Write, Write, Write];
        const CELLS: &[Binding] = &[Uniform, Read, Write];
        const RUNS: &[Binding] = &[Read; 4];
        let pack = [CELLS, &[Write, Write]].concat();
        let sources = Sources::new(options);
        let mut compile = |name, source, entry_point, bindings: &[Binding]| {
            make(&Definition { name, source, entry_point, bindings })
        };
        Self {
            tables: compile("tables", sources.tables, "main", &[Read, Read, Write, Write]),
            sequences: compile("sequences", &sources.sequences, "main", SEQUENCES),
            wide_sequences: compile("wide sequences", &sources.wide_sequences, "main", SEQUENCES),
            literals: compile("literals", &sources.literals, "main", &[Read, Read, Write, Write]),
            scan: compile("scan", sources.offsets, "scan", &[Read, Write]),
            resolve: compile("resolve", sources.offsets, "resolve", &[Read, Write, Write, Uniform]),
            judge: compile("judge", sources.judge, "judge", JUDGE),
            place: compile("place", sources.judge, "place", JUDGE),
            copy: compile("copy", &sources.copy, "main", &[CELLS, RUNS, &[Write, Read]].concat()),
            expand: compile("expand", &sources.expand, "main", &[CELLS, RUNS, &[Write]].concat()),
            fetch: compile("fetch", &sources.pack, "fetch", &pack),
            pack: compile("pack", &sources.pack, "pack", &pack),
            report: compile("report", sources.report, "main", &[Write, Write, Uniform]),
        }
    }
}

// wgpu offers its shader compiler only with a backend.
#[cfg(all(test, feature = "backends"))]
mod tests {
    use super::*;
    use crate::records::*;
    use std::mem::offset_of;
    use wgpu::naga;

    /// Asserts that a shader declares a struct with the size, fields and offsets of the host's.
    macro_rules! assert_same_layout {
        ($source:expr, $record:ident { $($field:ident),+ }) => {
            let fields = vec![$((stringify!($field).to_owned(), offset_of!($record, $field))),+];
            assert_eq!(layout($source, stringify!($record)), Layout { size: size_of::<$record>(), fields });
        };
    }

    #[derive(Debug, PartialEq)]
    struct Layout {
        size: usize,
        /// Each one's name and offset.
        fields: Vec<(String, usize)>,
    }

    fn layout(source: &str, name: &str) -> Layout {
        let module = naga::front::wgsl::parse_str(source).unwrap();
        let (_, found) = module.types.iter().find(|(_, known)| known.name.as_deref() == Some(name)).unwrap();
        let naga::TypeInner::Struct { members, span } = &found.inner else { panic!("{name} is no struct") };
        let fields = members.iter().map(|field| (field.name.clone().unwrap(), field.offset as usize));
        Layout { size: *span as usize, fields: fields.collect() }
    }

    #[test]
    fn the_shaders_lay_out_each_record_as_the_host_does() {
        let Sources { literals, judge, expand, .. } = Sources::new(&Options::default());
        assert_same_layout!(judge, Literals { mode, at, len });
        assert_same_layout!(judge, Carry { repeats, position });
        assert_same_layout!(judge, TableJob { start, end, steps });
        assert_same_layout!(
            judge,
            Block {
                literals,
                sequence_at,
                sequence_count,
                start,
                end,
                tables,
                last_described,
                span,
                initial
            }
        );
        assert_same_layout!(judge, Outcome { carry, size, faults, sequences_done, offsets_done, reach });
        assert_same_layout!(
            judge,
            Span {
                owner,
                first_block,
                first_ordinal,
                last_block,
                max_block,
                max_offset,
                room_start,
                frame_at,
                frame_size
            }
        );
        assert_same_layout!(judge, Piece { at, size, frame_at, sequence_at, sequence_count, literals });
        assert_same_layout!(
            &literals,
            LiteralsJob { block, tree, tree_end, stream_count, stream_bounds, literals }
        );
        assert_same_layout!(&expand, Task { start, end, first_piece, piece_end });
        assert_same_layout!(&expand, View { task, cells_start, bound_start, bound_end, dictionary_len });
        assert_eq!(layout(judge, "Sequence").size, SEQUENCE_BYTES);
        assert_eq!(layout(judge, "LiteralsOutcome").size, LITERALS_OUTCOME_BYTES);
    }
}
