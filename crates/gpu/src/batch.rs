//! Sorts the blocks of a batch into waves that fit the device's bindings.

use crate::gpu::{Gpu, WORD};
use crate::headers::{self, Frame};
use crate::kernels::{MAX_WORKGROUPS, REPORT_LANES};
use crate::records::Carry;
use crate::sizes::Sizes;
use crate::status::VERDICTS_HEADER_WORDS;
use crate::wave::{Wave, WaveBuilder};
use crate::{Dictionary, Error, Result};
use std::sync::{Arc, OnceLock};

/// Compressed inputs on the device, with their headers walked. It can be decoded many times.
#[derive(Debug)]
pub struct Batch {
    /// The frames of each input, or why its headers were refused.
    pub(crate) inputs: Arc<[Result<Vec<Frame>>]>,
    /// Whether each input is executed by a single workgroup. Those come first in the waves.
    pub(crate) is_small: Vec<bool>,
    pub(crate) waves: Vec<Wave>,
    pub(crate) dictionary: Option<Dictionary>,
    /// What the headers say of the outputs, and what the device found, once it has been asked.
    pub(crate) declared: Sizes,
    pub(crate) measured: OnceLock<Sizes>,
}

impl Batch {
    pub(crate) fn upload(
        gpu: &Gpu,
        inputs: &[&[u8]],
        dictionary: Option<&Dictionary>,
        small_frame_bytes: usize,
    ) -> Result<Self> {
        check_count(gpu, inputs.len())?;
        // This walk only checks, so that a refused input leaves nothing in the waves.
        let walked: Arc<[_]> =
            inputs.iter().map(|input| headers::walk(input, dictionary, gpu.max_output, |_, _| {})).collect();
        let is_small: Vec<bool> = walked
            .iter()
            .map(|frames| frames.as_ref().is_ok_and(|frames| most_output(frames) <= small_frame_bytes as u64))
            .collect();
        // With the small inputs out of the way, the others can share slabs.
        let mut order: Vec<usize> = (0..inputs.len()).filter(|&owner| walked[owner].is_ok()).collect();
        order.sort_by_key(|&owner| !is_small[owner]);

        let repeats = dictionary.map_or(Carry::FIRST_REPEATS, |dictionary| dictionary.repeats);
        let mut builder = WaveBuilder::new();
        let mut waves = Vec::new();
        for owner in order {
            let mut ordinal = 0;
            headers::walk(inputs[owner], dictionary, gpu.max_output, |block, place| {
                if builder.is_full(gpu.max_scratch) {
                    let full = std::mem::replace(&mut builder, WaveBuilder::new());
                    waves.push(full.upload(gpu));
                }
                let initial = if place.is_first { Carry::frame_start(repeats) } else { Carry::UNCHANGED };
                builder.extend_span(owner, ordinal, place);
                builder.add_block(&block, initial);
                ordinal += 1;
            })?;
        }
        if !builder.is_empty() {
            waves.push(builder.upload(gpu));
        }
        Ok(Self {
            declared: Sizes::declared(&walked, &waves, gpu.max_output),
            measured: OnceLock::new(),
            inputs: walked,
            is_small,
            waves,
            dictionary: dictionary.cloned(),
        })
    }

    /// Whether to [measure](crate::Decoder::measure_async) the batch before it is [recorded](crate::Decoder::record).
    ///
    /// That is so if a frame declares no size, as it then cannot be recorded. It is also so if the declared sizes
    /// are far beyond what so few bytes usually hold, since room is set aside for them before they are checked.
    pub fn wants_measuring(&self) -> bool {
        self.measured.get().is_none() && self.declared.are_in_doubt
    }

    pub(crate) fn sizes(&self) -> &Sizes {
        self.measured.get().unwrap_or(&self.declared)
    }

    /// The frames of an input that has blocks in the waves.
    pub(crate) fn frames(&self, owner: usize) -> &[Frame] {
        self.inputs[owner].as_deref().expect("a refused input is in no wave")
    }

    pub(crate) fn dictionary_len(&self) -> u32 {
        self.dictionary.as_ref().map_or(0, |dictionary| dictionary.len)
    }
}

fn most_output(frames: &[Frame]) -> u64 {
    frames.iter().map(|frame| frame.content_size.unwrap_or(frame.bounds.most)).sum()
}

/// The statuses, and two more words, are bound whole and written by one dispatch.
fn check_count(gpu: &Gpu, count: usize) -> Result<()> {
    let most = (gpu.max_binding / WORD - VERDICTS_HEADER_WORDS).min((MAX_WORKGROUPS * REPORT_LANES) as u64);
    if count as u64 > most {
        return Err(Error::Limit(format!("the batch has {count} inputs, but the most is {most}")));
    }
    Ok(())
}
