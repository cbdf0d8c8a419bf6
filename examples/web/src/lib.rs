//! Decodes Zstandard with WebGPU, for `index.html`.
#![cfg(target_family = "wasm")]

use kernpress_gpu::{Decoder, Options, wgpu};
use wasm_bindgen::prelude::*;

/// A decoder on the browser's GPU.
#[wasm_bindgen]
pub struct Unzstd {
    decoder: Decoder,
}

#[wasm_bindgen]
impl Unzstd {
    /// Opens the device and compiles the shaders.
    pub async fn open() -> Result<Unzstd, JsError> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
        let adapter = instance.request_adapter(&Default::default()).await?;
        // The default limits would do, but the adapter's own allow larger files.
        let descriptor = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = adapter.request_device(&descriptor).await?;
        Ok(Self { decoder: Decoder::new_async(&device, &queue, &Options::default()).await? })
    }

    /// The content of a `.zst` file, with its checksums checked. One call must end before the next starts.
    pub async fn decode(&mut self, file: Vec<u8>) -> Result<Vec<u8>, JsError> {
        Ok(self.decoder.decompress_async(&[&file], None).await?.remove(0)?)
    }
}
