//! The figures of `bench/run isa` that no compiler gives. It needs an adapter, of any kind, and times nothing.
//!
//! `model FILE...` prints lines of a name and its values, with tabs between: the working lanes, the waits for the
//! device, and for each file the bytes that match execution moves for a byte of output, now and in release 651a65d.

mod parse;
mod traffic;

use kernpress_gpu::{Decoder, Options, wgpu};
use parse::Frame;
use std::path::Path;
use std::pin::pin;
use traffic::Traffic;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const LEVEL: i32 = 3;
const SMALL_FRAME: usize = 128 << 10;

/// How often decoding `content` waits for the device, with scratch so small that it takes several waves.
fn count_waits(content: &[u8]) -> Result<usize> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let mut options = Options::default();
    options.scratch_bytes = 4 << 20;
    let mut decoder = Decoder::new(&device, &queue, &options)?;
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(content.len()));
    zstd_safe::compress(&mut frame, content, LEVEL).map_err(zstd_safe::get_error_name)?;

    let mut decoding = pin!(async {
        let batch = decoder.upload_async(&[&frame], None).await?;
        decoder.decode_async(&batch).await?.frames.remove(0)
    });
    let mut polls = 0;
    pollster::block_on(std::future::poll_fn(|context| {
        polls += 1;
        decoding.as_mut().poll(context)
    }))?;
    Ok(polls - 1)
}

fn print_traffic(name: &str, content: &[u8], frame_bytes: usize) -> Result<()> {
    let options = Options::default();
    let mut now = Traffic::default();
    let mut earlier = Traffic::default();
    for part in content.chunks(frame_bytes) {
        let frame = Frame::parse(part, LEVEL)?;
        now.execute(&frame, &options);
        earlier.execute_as_651a65d(&frame);
    }
    let per_byte = |traffic: Traffic| traffic.bytes as f64 / content.len() as f64;
    println!("traffic\t{name}\t{:.1}\t{:.1}", per_byte(now), per_byte(earlier));
    Ok(())
}

fn main() -> Result<()> {
    let [sequences, literals] = Options::default().working_lanes();
    println!("lanes\t{sequences}\t{literals}");
    for path in std::env::args_os().skip(1) {
        let name = Path::new(&path).file_name().unwrap_or_default().display();
        let content = std::fs::read(&path)?;
        println!("waits\t{}", count_waits(&content)?);
        print_traffic(&format!("{name}, one frame"), &content, content.len())?;
        print_traffic(&format!("{name}, frames of 128 KiB"), &content, SMALL_FRAME)?;
    }
    Ok(())
}
