//! The calls that block. A browser has none, as its thread must never wait.

use crate::{Batch, Decoded, Decoder, Dictionary, Options, Recorded, Result};
use pollster::block_on;

impl Decoder {
    /// Blocks on [`new_async`](Self::new_async).
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, options: &Options) -> Result<Self> {
        block_on(Self::new_async(device, queue, options))
    }

    /// Blocks on [`dictionary_async`](Self::dictionary_async).
    pub fn dictionary(&self, bytes: &[u8]) -> Result<Dictionary> {
        block_on(self.dictionary_async(bytes))
    }

    /// Blocks on [`upload_async`](Self::upload_async).
    pub fn upload(&self, inputs: &[&[u8]], dictionary: Option<&Dictionary>) -> Result<Batch> {
        block_on(self.upload_async(inputs, dictionary))
    }

    /// Blocks on [`measure_async`](Self::measure_async).
    pub fn measure(&mut self, batch: &Batch) -> Result<()> {
        block_on(self.measure_async(batch))
    }

    /// Blocks on [`finish_async`](Self::finish_async).
    pub fn finish(&self, recorded: Recorded) -> Result<Decoded> {
        block_on(self.finish_async(recorded))
    }

    /// Blocks on [`decode_async`](Self::decode_async).
    pub fn decode(&mut self, batch: &Batch) -> Result<Decoded> {
        block_on(self.decode_async(batch))
    }

    /// Blocks on [`read_async`](Self::read_async).
    pub fn read(&self, decoded: &Decoded) -> Result<Vec<Result<Vec<u8>>>> {
        block_on(self.read_async(decoded))
    }

    /// Blocks on [`decompress_async`](Self::decompress_async).
    pub fn decompress(
        &mut self,
        inputs: &[&[u8]],
        dictionary: Option<&Dictionary>,
    ) -> Result<Vec<Result<Vec<u8>>>> {
        block_on(self.decompress_async(inputs, dictionary))
    }
}
