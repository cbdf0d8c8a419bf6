//! NVIDIA's fat binary: a 16-byte header, then entries that each have a header and a payload.
//!
//! An entry holds one image, a cubin or PTX. A concatenated entry, from `nvcc --concat`, holds several
//! that are compressed as one, and its header goes on with a table of their headers.
//!
//! NVIDIA does not document the layout, so it is taken from what nvcc writes and cuobjdump reads.
//! Fields that are not named here survive a rewrite untouched. An image whose kind, version or flags are
//! not known is opaque: it is never decoded, only copied.

use crate::field::Field;
use crate::{Cursor, Result, check_limit, damaged};
use alloc::{format, string::String, vec, vec::Vec};
use core::ops::Range;

/// The magic, version 1, and the header's length. The length of the entries follows, as a `u64`.
pub const MAGIC: &[u8; 8] = b"\x50\xed\x55\xba\x01\x00\x10\x00";
/// The largest image once decompressed.
pub const MAX_IMAGE: u64 = u32::MAX as u64;

/// Headers, payloads and concatenated images are padded to a multiple of this.
const ALIGNMENT: usize = 8;

/// The length of the fields that every entry's header has. Its name and options follow them.
const FIXED_LEN: usize = 64;
const KIND: Field = Field { offset: 0, width: 2 };
const VERSION: Field = Field { offset: 2, width: 2 };
const HEADER_LEN: Field = Field { offset: 4, width: 4 };
/// With its padding.
const PAYLOAD_LEN: Field = Field { offset: 8, width: 8 };
/// Without padding, or 0 if the payload is stored.
const COMPRESSED_LEN: Field = Field { offset: 16, width: 4 };
/// Where the header has the offset and length of its options, or 0.
const OPTIONS_POINTER: Field = Field { offset: 20, width: 4 };
const CODE_MINOR_VERSION: Field = Field { offset: 24, width: 2 };
const CODE_MAJOR_VERSION: Field = Field { offset: 26, width: 2 };
/// 86 for `sm_86`.
const SM: Field = Field { offset: 28, width: 4 };
/// The offset of the name in the header, or 0. Its length follows.
const NAME_OFFSET: Field = Field { offset: 32, width: 4 };
const FLAGS: Field = Field { offset: 40, width: 8 };
/// The length once decoded, or 0 if the payload is stored.
const PLAIN_LEN: Field = Field { offset: 56, width: 8 };

/// A concatenated entry's table starts with these two fields, which count towards its length.
const IMAGE_COUNT: Field = Field { offset: 0, width: 4 };
const TABLE_LEN: Field = Field { offset: 4, width: 4 };
const TABLE_FIELDS_LEN: usize = 8;
/// In that table, a header has its image's offset in the decoded payload in place of its own length.
const IMAGE_OFFSET: Field = HEADER_LEN;

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
const KIND_LTO: u64 = 8;
const KIND_CONCATENATED: u64 = 0x100;
/// Our own kind, for an entry that only takes up room. NVIDIA's readers pass over a kind that they do not know.
const KIND_FILLER: u64 = 0x8000;
/// The only version of an entry's header that is known.
const KNOWN_VERSION: u64 = 0x101;

/// The flags that say how the code was built: 64-bit, with debug information, for CUDA or OpenCL, and
/// on Linux, macOS or Windows.
const BUILD_FLAGS: u64 = 0x7f;
/// Those of them that nvcc gives a concatenated entry on 64-bit Linux.
const CONCATENATED_BUILD_FLAGS: u64 = 0x11;
const CODEC_FLAGS: u64 = Codec::Lz4 as u64 | Codec::Zstd as u64;
/// The flag that makes `sm_90` into `sm_90a`: code for that architecture alone.
const ARCHITECTURE_FLAG: u64 = 0x10_0000;
/// The flag that makes `sm_100` into `sm_100f`: code for that family alone.
const FAMILY_FLAG: u64 = 0x20_0000;
/// The flag of the cubins from `sm_100` on.
const NEW_CUBIN_FLAG: u64 = 0x100_0000;
/// nvcc scrambles the payload of LTO-IR.
const OBFUSCATED_FLAG: u64 = 0x1_0000;
/// Any other flag may be another encoding: 0x1000 is zlib, and 0x4000 an LZ4 frame.
const KNOWN_FLAGS: u64 = BUILD_FLAGS | CODEC_FLAGS | ARCHITECTURE_FLAG | FAMILY_FLAG | NEW_CUBIN_FLAG;

/// How a payload is compressed. The values are its flag, and later ones need newer drivers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Codec {
    /// Not at all.
    Stored = 0,
    /// One raw LZ4 block.
    Lz4 = 0x2000,
    /// One Zstandard frame.
    Zstd = 0x8000,
}

/// One image, with the header that describes it.
#[derive(Debug, Clone)]
pub struct Image<'a> {
    header: Header<'a>,
    /// Where it lies in its entry's plain payload.
    pub range: Range<usize>,
}

/// One entry: an image, or several that are compressed as one.
#[derive(Debug, Clone)]
pub struct Entry<'a> {
    /// The header and the payload.
    pub stored: &'a [u8],
    /// The payload. A compressed one is without its padding.
    pub payload: &'a [u8],
    /// How to decode the payload. An opaque one counts as stored.
    pub codec: Codec,
    /// The declared length of the decoded payload.
    pub plain_len: usize,
    /// Whether it is a concatenated entry.
    pub is_concatenated: bool,
    /// Its images. A concatenated entry with anything opaque about it counts as one opaque image.
    pub images: Vec<Image<'a>>,
}

/// Bytes that start with the header of an entry, or of an image in a concatenated one.
#[derive(Debug, Clone, Copy)]
struct Header<'a>(&'a [u8]);

impl Header<'_> {
    /// A field past the end reads as 0. A header that is cut short is refused when it is taken whole.
    fn get(self, field: Field) -> u64 {
        field.read_or_zero(self.0)
    }

    fn has_flag(self, flag: u64) -> bool {
        self.get(FLAGS) & flag != 0
    }

    /// Whether its version and all of its flags are understood.
    fn is_known(self) -> bool {
        let flags = self.get(FLAGS);
        let has_both_codecs = flags & CODEC_FLAGS == CODEC_FLAGS;
        self.get(VERSION) == KNOWN_VERSION && flags & !KNOWN_FLAGS == 0 && !has_both_codecs
    }

    /// Whether it is known, and is that of PTX or a cubin.
    fn is_known_image(self) -> bool {
        matches!(self.get(KIND), KIND_PTX | KIND_CUBIN) && self.is_known()
    }

    fn codec(self) -> Codec {
        if self.has_flag(Codec::Lz4 as u64) {
            Codec::Lz4
        } else if self.has_flag(Codec::Zstd as u64) {
            Codec::Zstd
        } else {
            Codec::Stored
        }
    }

    /// Its length as its contents give it, which is all that a concatenated entry's table leaves to go
    /// by. A header ends with its name or its options, a NUL, and padding.
    fn implied_len(self) -> u64 {
        let mut end = self.string_end(NAME_OFFSET).max(FIXED_LEN as u64);
        let pointer = self.get(OPTIONS_POINTER);
        if pointer != 0 {
            let options_offset = Field { offset: pointer as usize, width: 4 };
            // The offset and the length are part of the header even if there are no options.
            end = end.max(pointer + 8).max(self.string_end(options_offset));
        }
        end.next_multiple_of(ALIGNMENT as u64)
    }

    /// Where a string and its NUL end, or 0 if it is absent. Its length is in the field after `offset`.
    fn string_end(self, offset: Field) -> u64 {
        match self.get(offset) {
            0 => 0,
            start => start + self.get(Field { offset: offset.offset + 4, width: 4 }) + 1,
        }
    }
}

/// Parses the fat binary at the start of `data`. Returns its length and its entries.
pub fn parse(data: &[u8]) -> Result<(usize, Vec<Entry<'_>>)> {
    let mut cursor = Cursor::new(data);
    if cursor.take(MAGIC.len() as u64, "the fat binary's magic")? != MAGIC {
        return Err(damaged!("expected a fat binary or padding"));
    }
    let len = cursor.int(8, "the fat binary's length")?;
    let mut body = Cursor::new(cursor.take(len, "the fat binary")?);
    let mut entries = Vec::new();
    while !body.rest().is_empty() {
        entries.push(Entry::parse(&mut body)?);
    }
    Ok((cursor.position(), entries))
}

impl<'a> Entry<'a> {
    /// Whether it holds nothing, and only gives its fat binary a length.
    #[doc(hidden)]
    pub fn is_filler(&self) -> bool {
        Header(self.stored).get(KIND) == KIND_FILLER && self.payload.iter().all(|&byte| byte == 0)
    }

    fn parse(cursor: &mut Cursor<'a>) -> Result<Self> {
        let rest = cursor.rest();
        let header_len = Header(rest).get(HEADER_LEN).max(FIXED_LEN as u64);
        let header = Header(cursor.take(header_len, "an entry's header")?);
        let padded = cursor.take(header.get(PAYLOAD_LEN), "an entry's payload")?;
        let stored = &rest[..header.0.len() + padded.len()];
        let is_concatenated = header.get(KIND) == KIND_CONCATENATED;

        // Every entry can be taken as one stored image, which is how an opaque one stays.
        let undecoded = Self {
            stored,
            payload: padded,
            codec: Codec::Stored,
            plain_len: padded.len(),
            is_concatenated,
            images: vec![Image { header, range: 0..padded.len() }],
        };
        let is_understood = if is_concatenated { header.is_known() } else { header.is_known_image() };
        if !is_understood {
            return Ok(undecoded);
        }

        let codec = header.codec();
        let mut payload = padded;
        let mut plain_len = padded.len();
        if codec != Codec::Stored {
            check_limit("an entry's plain size", header.get(PLAIN_LEN), MAX_IMAGE)?;
            payload = Cursor::new(padded).take(header.get(COMPRESSED_LEN), "an entry's compressed bytes")?;
            plain_len = header.get(PLAIN_LEN) as usize;
        }
        let images = if is_concatenated {
            let images = parse_table(&header.0[FIXED_LEN..], plain_len)?;
            if images.iter().any(|image| image.is_opaque() || image.header.codec() != Codec::Stored) {
                return Ok(undecoded);
            }
            images
        } else {
            vec![Image { header, range: 0..plain_len }]
        };
        Ok(Self { stored, payload, codec, plain_len, is_concatenated, images })
    }
}

/// The images of a concatenated entry whose payload decodes to `plain_len` bytes.
fn parse_table(table: &[u8], plain_len: usize) -> Result<Vec<Image<'_>>> {
    let mut cursor = Cursor::new(table);
    let fields = cursor.take(TABLE_FIELDS_LEN as u64, "a concatenated entry's table")?;
    let mut images = Vec::new();
    let mut end = 0;
    for _ in 0..IMAGE_COUNT.read_or_zero(fields) {
        let header_len = Header(cursor.rest()).implied_len();
        let header = Header(cursor.take(header_len, "an image's header")?);
        let start = header.get(IMAGE_OFFSET);
        let len = header.get(PAYLOAD_LEN);
        if start < end || start.saturating_add(len) > plain_len as u64 {
            return Err(damaged!("an image lies outside its concatenated entry, or overlaps another"));
        }
        end = start + len;
        images.push(Image { header, range: start as usize..end as usize });
    }
    Ok(images)
}

impl Image<'_> {
    /// Whether its content is not understood, and must be passed through.
    pub fn is_opaque(&self) -> bool {
        !self.header.is_known_image()
    }

    /// `sm_86` for a cubin, `compute_90a` for PTX, `lto_90` for LTO-IR, and `kind16_90` for anything else.
    pub fn name(&self) -> String {
        let sm = self.header.get(SM);
        let suffix = if self.header.has_flag(ARCHITECTURE_FLAG) {
            "a"
        } else if self.header.has_flag(FAMILY_FLAG) {
            "f"
        } else {
            ""
        };
        if self.is_lto() {
            format!("lto_{sm}{suffix}")
        } else if self.is_opaque() {
            format!("kind{}_{sm}{suffix}", self.header.get(KIND))
        } else if self.is_ptx() {
            format!("compute_{sm}{suffix}")
        } else {
            format!("sm_{sm}{suffix}")
        }
    }

    /// Its content is opaque, but its header says which GPUs it is for.
    fn is_lto(&self) -> bool {
        let has_known_flags = self.header.get(FLAGS) & !(KNOWN_FLAGS | OBFUSCATED_FLAG) == 0;
        self.header.get(KIND) == KIND_LTO && self.header.get(VERSION) == KNOWN_VERSION && has_known_flags
    }

    /// Whether it is text, which a concatenated entry pads with NULs.
    pub fn is_ptx(&self) -> bool {
        self.header.get(KIND) == KIND_PTX
    }

    /// For PTX, the major and minor version of its language, as its `.version` directive has them.
    #[doc(hidden)]
    pub fn code_version(&self) -> [u16; 2] {
        [CODE_MAJOR_VERSION, CODE_MINOR_VERSION].map(|field| self.header.get(field) as u16)
    }

    /// Images may be concatenated if they are of one class: the same kind, and on the same side of
    /// `sm_100`. As in nvcc, that keeps PTX, older cubins and newer ones apart.
    ///
    /// An image has no class if it would not come back from a concatenated entry as it is.
    pub fn class(&self) -> Option<(u64, bool)> {
        let padding_is_harmless = self.is_ptx() || self.range.len().is_multiple_of(ALIGNMENT);
        // Concatenation changes fixed fields, so the implied length must not depend on them.
        let points_at_fixed_field = (1..FIXED_LEN as u64).contains(&self.header.get(OPTIONS_POINTER));
        let header_len_is_implied =
            !points_at_fixed_field && self.header.implied_len() == self.header.0.len() as u64;
        if self.is_opaque() || !padding_is_harmless || !header_len_is_implied {
            return None;
        }
        Some((self.header.get(KIND), self.header.has_flag(NEW_CUBIN_FLAG)))
    }

    /// An entry of this image alone, whose content is stored as `payload`.
    pub fn to_entry(&self, codec: Codec, payload: &[u8]) -> Vec<u8> {
        write_entry(self.header.0.into(), codec, payload, self.range.len())
    }
}

/// A fat binary of these stored entries.
pub fn write(entries: &[u8]) -> Vec<u8> {
    [&header(entries.len()), entries].concat()
}

/// A fat binary of `len` bytes, with those of its own `entries` whose positions are `kept`. One must go.
///
/// The room of the others becomes padding of a compressed entry, or else a filler.
#[doc(hidden)]
pub fn with_same_length(len: usize, entries: &[Entry], kept: impl Fn(usize) -> bool) -> Vec<u8> {
    let (staying, going): (Vec<_>, Vec<_>) =
        entries.iter().enumerate().partition(|&(position, _)| kept(position));
    let mut bytes = header(len - header(0).len());
    let room = len - bytes.len() - staying.iter().map(|(_, entry)| entry.stored.len()).sum::<usize>();
    let padded = staying.iter().rposition(|(_, entry)| entry.codec != Codec::Stored);
    for (index, (_, entry)) in staying.iter().enumerate() {
        let start = bytes.len();
        bytes.extend(entry.stored);
        if Some(index) == padded {
            PAYLOAD_LEN.write(&mut bytes[start..], Header(entry.stored).get(PAYLOAD_LEN) + room as u64);
            bytes.resize(bytes.len() + room, 0);
        }
    }
    if let (None, Some((_, gone))) = (padded, going.first()) {
        let mut filler = vec![0; FIXED_LEN];
        KIND.write(&mut filler, KIND_FILLER);
        VERSION.write(&mut filler, KNOWN_VERSION);
        // cuobjdump wants a real GPU here.
        SM.write(&mut filler, Header(gone.stored).get(SM));
        FLAGS.write(&mut filler, Header(gone.stored).get(FLAGS) & BUILD_FLAGS);
        HEADER_LEN.write(&mut filler, FIXED_LEN as u64);
        PAYLOAD_LEN.write(&mut filler, (room - FIXED_LEN) as u64);
        bytes.extend(filler);
    }
    bytes.resize(len, 0);
    bytes
}

/// What precedes entries of this length.
#[doc(hidden)]
pub fn header(entries_len: usize) -> Vec<u8> {
    [*MAGIC, (entries_len as u64).to_le_bytes()].concat()
}

/// A concatenated entry. `payload` decodes to the images' contents, each padded to eight bytes.
pub fn concatenate(images: &[&Image], codec: Codec, payload: &[u8]) -> Vec<u8> {
    let mut table = vec![0; TABLE_FIELDS_LEN];
    let mut plain_len = 0;
    for image in images {
        let padded_len = image.range.len().next_multiple_of(ALIGNMENT);
        let mut header = image.header.0.to_vec();
        IMAGE_OFFSET.write(&mut header, plain_len as u64);
        PAYLOAD_LEN.write(&mut header, padded_len as u64);
        set_codec(&mut header, Codec::Stored, padded_len, padded_len);
        table.extend(header);
        plain_len += padded_len;
    }
    let table_len = table.len();
    IMAGE_COUNT.write(&mut table, images.len() as u64);
    TABLE_LEN.write(&mut table, table_len as u64);

    // These are the values that nvcc writes. The table takes the place of the options.
    let mut header = vec![0; FIXED_LEN];
    KIND.write(&mut header, KIND_CONCATENATED);
    VERSION.write(&mut header, KNOWN_VERSION);
    OPTIONS_POINTER.write(&mut header, FIXED_LEN as u64);
    CODE_MINOR_VERSION.write(&mut header, 1);
    FLAGS.write(&mut header, CONCATENATED_BUILD_FLAGS);
    header.extend(table);
    write_entry(header, codec, payload, plain_len)
}

/// Makes `header` describe `payload`, and appends that with its padding.
fn write_entry(mut header: Vec<u8>, codec: Codec, payload: &[u8], plain_len: usize) -> Vec<u8> {
    let header_len = header.len();
    let padded_len = payload.len().next_multiple_of(ALIGNMENT);
    HEADER_LEN.write(&mut header, header_len as u64);
    PAYLOAD_LEN.write(&mut header, padded_len as u64);
    set_codec(&mut header, codec, payload.len(), plain_len);

    let mut entry = header;
    entry.extend(payload);
    entry.resize(header_len + padded_len, 0);
    entry
}

/// Sets the codec's flag and the two lengths that go with it, which a stored payload leaves at 0.
fn set_codec(header: &mut [u8], codec: Codec, compressed_len: usize, plain_len: usize) {
    let other_flags = FLAGS.read_or_zero(header) & !CODEC_FLAGS;
    FLAGS.write(header, other_flags | codec as u64);
    if codec == Codec::Stored {
        COMPRESSED_LEN.write(header, 0);
        PLAIN_LEN.write(header, 0);
    } else {
        COMPRESSED_LEN.write(header, compressed_len as u64);
        PLAIN_LEN.write(header, plain_len as u64);
    }
}
