//! Outside a browser, wgpu maps nothing unless it is polled, and the caller's thread must not block for that.

use futures_channel::oneshot;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use wgpu::{PollError, PollType};

/// While wgpu waits for the device, it keeps other threads from presenting a frame or destroying a buffer.
const LONGEST_WAIT: Duration = Duration::from_millis(1);

/// Has a new thread poll the device until it has done what was submitted before this call.
pub async fn wait_for_queue(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    // A wait is for the latest submission, so beside a busy caller none may ever succeed.
    let is_done = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_done);
    queue.on_submitted_work_done(move || flag.store(true, Ordering::Release));

    let (sender, receiver) = oneshot::channel();
    let device = device.clone();
    let poll = move || {
        let status = loop {
            match device.poll(PollType::Wait { submission_index: None, timeout: Some(LONGEST_WAIT) }) {
                Err(PollError::Timeout) if !is_done.load(Ordering::Acquire) => {}
                Ok(_) | Err(PollError::Timeout) => break Ok(()),
                Err(error) => break Err(error),
            }
        };
        // The caller may exit as soon as it hears, and a driver must not be shut down by this thread then.
        drop(device);
        drop(sender.send(status));
    };
    std::thread::Builder::new().name("kernpress-poll".into()).spawn(poll)?;
    Ok(receiver.await??)
}
