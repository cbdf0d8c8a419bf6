//! Decodes a compressed bundle, or only its entry table.

use super::hash::{hash, hash_beside};
use crate::base::error::{Error, ErrorKind, Result, fail};
use crate::base::sys::map::Buffer;
use crate::base::sys::zstd::Decompressor;
use crate::base::work::Work;
use flate2::{Decompress, FlushDecompress, Status};
use kernpress_format::bundle::{self, MAX_TABLE_LEN, Table};
use kernpress_format::ccob::{self, Header, Method, Version};
use kernpress_format::{Cursor, zstd};
use std::ops::ControlFlow;

/// Deflate cannot expand its input by more than this factor.
const MAX_ZLIB_RATIO: u64 = 1032;
const INFLATED_PART: usize = 64 << 10;

/// Whether `data` starts with a bundle of either kind.
pub fn starts_bundle(data: &[u8]) -> bool {
    data.starts_with(bundle::MAGIC) || data.starts_with(ccob::MAGIC)
}

/// A compressed bundle whose payload is long enough to produce the declared size.
#[derive(Debug, Clone, Copy)]
pub struct Packed<'a> {
    pub header: Header,
    pub payload: &'a [u8],
}

impl<'a> Packed<'a> {
    /// Reads the bundle at the start of `data`.
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let (header, rest) = Header::parse(data)?;
        // Version 1 does not give the length of the payload.
        let open_ended = header.version == Version::V1;
        let Payload { len, bound } = match header.method {
            Method::Zstd => measure_zstd(rest, open_ended)?,
            Method::Zlib => measure_zlib(rest, open_ended, header.plain_len)?,
        };
        if header.plain_len as u64 > bound {
            fail!(
                Damaged,
                "the header declares {} plain bytes, but the payload holds at most {bound}",
                header.plain_len
            );
        }
        Ok(Self { header, payload: &rest[..len] })
    }

    pub fn stored_len(&self) -> usize {
        self.header.version.header_len() + self.payload.len()
    }

    /// Whether a reader that looks for the next magic would cut this bundle short.
    pub fn contains_magic(&self) -> bool {
        memchr::memmem::find(self.payload, ccob::MAGIC).is_some()
    }

    /// Whether the payload is one zstd frame with a checksum, so that decoding it finds any damage.
    pub fn checks_itself(&self) -> bool {
        let mut cursor = Cursor::new(self.payload);
        let header = zstd::FrameHeader::read(&mut cursor.clone());
        self.header.method == Method::Zstd
            && header.is_ok_and(|header| header.is_some_and(|header| header.has_checksum))
            && zstd::skip_frame(&mut cursor).is_ok()
            && cursor.rest().is_empty()
    }

    /// Decodes no more than the entry table takes.
    pub fn table(&self) -> Result<Table> {
        let len = self.header.plain_len;
        let mut head = Vec::new();
        let mut table = Table::parse(&head, len);
        // The table is parsed again each time that the head has doubled.
        let mut parsed = 0;
        self.stream(&mut Buffer::sparse(len)?, |part| {
            head.extend_from_slice(part);
            let complete = head.len() >= len.min(MAX_TABLE_LEN);
            if complete || head.len() >= 2 * parsed {
                parsed = head.len();
                table = Table::parse(&head, len);
            }
            Ok(if complete || table.is_ok() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(table?)
    }

    /// Decodes everything.
    pub fn decode(&self, check_hash: bool, work: &Work) -> Result<Buffer> {
        let mut plain = Buffer::new(self.header.plain_len)?;
        let mut decode = |show: &dyn Fn(&[u8])| {
            self.stream(&mut plain, |part| {
                show(part);
                work.progress.check()?;
                Ok(ControlFlow::Continue(()))
            })
        };
        if !check_hash {
            decode(&|_| {})?;
            return Ok(plain);
        }
        let found = if work.thread_count() > 1 {
            hash_beside(work, decode)?
        } else {
            decode(&|_| {})?;
            hash([&*plain])
        };
        if found != self.header.hash {
            let [stored, found] = [self.header.hash, found].map(u64::from_be_bytes);
            fail!(Damaged, "the header's hash is {stored:016x}, but the content's is {found:016x}");
        }
        Ok(plain)
    }

    /// Decodes into `plain`, and shows each new part to `seen`, which may end the work early.
    fn stream(&self, plain: &mut [u8], mut seen: impl FnMut(&[u8]) -> Result<ControlFlow<()>>) -> Result<()> {
        let declared = plain.len();
        let mut len = 0;
        let mut stopped = false;
        match self.header.method {
            Method::Zstd => {
                let mut decompressor = Decompressor::new(self.payload, plain)?;
                while !stopped && decompressor.step()? {
                    let part = &decompressor.decoded()[len..];
                    len += part.len();
                    stopped = !part.is_empty() && seen(part)?.is_break();
                }
            }
            Method::Zlib => {
                let used = inflate(self.payload, declared, |part| {
                    plain[len..][..part.len()].copy_from_slice(part);
                    len += part.len();
                    let flow = seen(part)?;
                    stopped = flow.is_break();
                    Ok(flow)
                })?;
                if !stopped && used < self.payload.len() {
                    fail!(Damaged, "{} bytes follow the zlib stream", self.payload.len() - used);
                }
            }
        }
        if !stopped && len != declared {
            fail!(Damaged, "the header declares {declared} plain bytes, but the payload holds {len}");
        }
        Ok(())
    }
}

/// The size of a payload.
struct Payload {
    len: usize,
    /// The most bytes that it can produce.
    bound: u64,
}

/// If `open_ended`, only inflating the stream shows where it ends.
fn measure_zlib(data: &[u8], open_ended: bool, plain_len: usize) -> Result<Payload> {
    let len =
        if open_ended { inflate(data, plain_len, |_| Ok(ControlFlow::Continue(())))? } else { data.len() };
    Ok(Payload { len, bound: len as u64 * MAX_ZLIB_RATIO })
}

/// If `open_ended`, the frames stop at padding or at the next bundle.
fn measure_zstd(data: &[u8], open_ended: bool) -> Result<Payload> {
    let mut cursor = Cursor::new(data);
    let mut bound = 0;
    while let rest @ [first, ..] = cursor.rest() {
        if open_ended && (*first == 0 || starts_bundle(rest)) {
            break;
        }
        bound += zstd::skip_frame(&mut cursor)?;
    }
    Ok(Payload { len: cursor.position(), bound })
}

/// Inflates at most `limit` bytes, a part at a time. Returns how much of `data` was read.
fn inflate(
    data: &[u8],
    limit: usize,
    mut seen: impl FnMut(&[u8]) -> Result<ControlFlow<()>>,
) -> Result<usize> {
    let has_zlib_header = true;
    let mut stream = Decompress::new(has_zlib_header);
    let mut part = Vec::with_capacity(INFLATED_PART);
    loop {
        let before = stream.total_in() as usize;
        part.clear();
        let status = stream
            .decompress_vec(&data[before..], &mut part, FlushDecompress::None)
            .map_err(|error| Error::new(ErrorKind::Damaged, format_args!("zlib: {error}")))?;
        if stream.total_out() > limit as u64 {
            fail!(Damaged, "the payload holds more than the declared {limit} plain bytes");
        }
        let used = stream.total_in() as usize;
        if seen(&part)?.is_break() || status == Status::StreamEnd {
            return Ok(used);
        }
        if part.is_empty() && used == before {
            fail!(Damaged, "the zlib data is cut short");
        }
    }
}
