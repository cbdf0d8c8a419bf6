//! Builds and compresses the payloads of groups. See "Payloads" in `docs/archive-format.md`.

use super::grouping::Group;
use super::streams::SplitContent;
use kernpress_base::codec::{self, Level};
use kernpress_base::error::Result;
use kernpress_base::work::Work;
use kernpress_format::archive as wire;

/// How payloads are stored.
#[derive(Debug, Clone, Copy)]
pub enum Method {
    Uncompressed,
    /// With libzstd's parser.
    General(Level),
    /// With ours, which suits large images.
    Code(Level),
    /// With ours, for PTX and cubins that are not split.
    Images(Level),
}

/// A group's data in the archive.
pub struct Encoded {
    /// `wire::STORED` or `wire::ZSTD`.
    pub codec: u8,
    pub data: Vec<u8>,
}

/// A table of lengths, then the pieces: stream 0 of every content, then stream 1, and so on.
#[derive(Default)]
struct Payload {
    bytes: Vec<u8>,
    table_len: usize,
    /// Where each piece starts, from the end of the table.
    starts: Vec<usize>,
}

impl Payload {
    fn of(group: &Group, contents: &[SplitContent]) -> Self {
        // The contents of a group have one transform, and so the same number of streams.
        let stream_count = contents[group.contents[0]].streams.len();
        let pieces = (0..stream_count)
            .flat_map(|stream| group.contents.iter().map(move |&index| &contents[index].streams[stream]));
        let mut bytes = Vec::with_capacity(group.payload_len(contents));
        for piece in pieces.clone() {
            bytes.extend((piece.len() as u32).to_le_bytes());
        }
        let table_len = bytes.len();
        let mut starts = Vec::new();
        for piece in pieces {
            starts.push(bytes.len() - table_len);
            bytes.extend_from_slice(piece);
        }
        Self { bytes, table_len, starts }
    }

    /// What a child group's frame may refer to.
    fn pieces(&self) -> &[u8] {
        &self.bytes[self.table_len..]
    }

    /// Compresses a payload whose pieces, like those of its `parent`, are whole images.
    fn compress_images(&self, parent: &Self, level: Level, work: &Work) -> Result<Vec<u8>> {
        let prefix_len = parent.pieces().len();
        let own_starts = self.starts.iter().map(|start| prefix_len + self.table_len + start);
        let starts = Vec::from_iter(parent.starts.iter().copied().chain(own_starts));
        let window = [parent.pieces(), &self.bytes].concat();
        codec::compress_images_after(&window, prefix_len, &starts, level, work)
    }
}

/// What the groups take in the archive, with their records.
pub fn stored_len(groups: &[Encoded]) -> usize {
    groups.iter().map(|group| size_of::<wire::Group>() + group.data.len()).sum()
}

/// Encodes each group. One that compression does not make smaller is stored as it is.
pub fn encode(
    contents: &[SplitContent],
    groups: &[Group],
    method: Method,
    work: &Work,
) -> Result<Vec<Encoded>> {
    let parent_len = |group: &Group| group.parent.map_or(0, |parent| groups[parent].payload_len(contents));
    let lens = groups.iter().map(|group| group.payload_len(contents).max(parent_len(group)));
    let weights: Vec<usize> = match method {
        Method::Code(_) | Method::Images(_) => lens.map(codec::code_memory).collect(),
        Method::General(_) | Method::Uncompressed => lens.collect(),
    };
    let encode_group = |index: usize| {
        let payload = Payload::of(&groups[index], contents);
        let plain = &payload.bytes;
        let parent = match groups[index].parent {
            Some(parent) => Payload::of(&groups[parent], contents),
            None => Payload::default(),
        };
        let frame = match method {
            Method::Uncompressed => None,
            Method::General(level) => Some(codec::compress_after(parent.pieces(), plain, level, work)?),
            Method::Code(level) => Some(codec::compress_code_after(parent.pieces(), plain, level, work)?),
            Method::Images(level) => Some(payload.compress_images(&parent, level, work)?),
        };
        Ok(match frame {
            // The frame has room for a whole block, and a set may have a million tiny ones.
            Some(frame) if frame.len() < plain.len() => Encoded { codec: wire::ZSTD, data: frame[..].into() },
            _ => Encoded { codec: wire::STORED, data: payload.bytes },
        })
    };
    let mut encoded = Vec::new();
    work.in_order(&weights, encode_group, |_, group| {
        encoded.push(group);
        Ok(())
    })?;
    Ok(encoded)
}
