//! A device may drop a dispatch, or a part of one, and report nothing. That must give an error.

use crate::differential::{texts, trained_dictionary};
use crate::harness::*;
use crate::libzstd::{NO_FLUSH, compress, simple};
use crate::samples::{Block, RLE_TABLES, Random, frame_declaring, frame_of};
use kernpress_gpu::{Decoder, Error, Options, wgpu};
use std::cell::RefCell;

const FIRST_STAGE: [&str; 6] = ["tables", "literals", "scan", "resolve", "judge", "report"];

/// How much of a dispatch the device drops.
#[derive(Debug, Clone, Copy)]
enum Loss {
    All,
    LastWorkgroup,
}

#[derive(Default)]
struct FaultyDevice {
    /// The index of the dispatch to spoil, and how.
    fault: Option<(usize, Loss)>,
    /// The kernel and the workgroups of each dispatch so far.
    dispatches: Vec<(&'static str, usize)>,
}

thread_local!(static DEVICE: RefCell<FaultyDevice> = RefCell::default());

/// The same options, for a decoder that `assert_drops_are_errors` can drop dispatches of.
pub fn dropping(mut options: Options) -> Options {
    options.dispatch_filter = |kernel, workgroups| {
        DEVICE.with_borrow_mut(|device| {
            let index = device.dispatches.len();
            device.dispatches.push((kernel, workgroups));
            match device.fault {
                Some((spoilt, Loss::All)) if spoilt == index => 0,
                Some((spoilt, Loss::LastWorkgroup)) if spoilt == index => workgroups - 1,
                _ => workgroups,
            }
        })
    };
    options
}

/// Runs `decode` whole, and then once without each dispatch of these kernels, and without a part of each.
///
/// So every spoilt run finds scratch that holds an earlier success.
pub fn assert_drops_are_errors(
    kernels: &[&str],
    contents: &[Vec<u8>],
    mut decode: impl FnMut() -> Result<Vec<Decompressed>, Error>,
) {
    DEVICE.take();
    assert_all(&decode().unwrap(), contents);
    let dispatches = DEVICE.take().dispatches;
    for kernel in kernels {
        assert!(dispatches.iter().any(|(name, _)| name == kernel), "{kernel} is not in {dispatches:?}");
    }
    for (index, &(kernel, workgroups)) in dispatches.iter().enumerate() {
        if !kernels.contains(&kernel) {
            continue;
        }
        let losses: &[Loss] = if workgroups > 1 { &[Loss::All, Loss::LastWorkgroup] } else { &[Loss::All] };
        for &loss in losses {
            DEVICE.set(FaultyDevice { fault: Some((index, loss)), dispatches: Vec::new() });
            let results = decode().unwrap_or_else(|error| vec![Err(error)]);
            let case = format!("{loss:?} of dispatch {index}, {kernel}");
            assert!(results.iter().any(Result::is_err), "no error without {case}");
            for (result, content) in results.iter().zip(contents) {
                match result {
                    Ok(found) => assert!(found == content, "wrong bytes without {case}"),
                    Err(error) => assert!(matches!(error, Error::Device(_)), "without {case}: {error}"),
                }
            }
        }
    }
    DEVICE.take();
    assert_all(&decode().unwrap(), contents);
}

/// Content whose every block has sequences and coded literals.
fn text(seed: u64, len: usize) -> Vec<u8> {
    Random(seed).bytes(len, 12)
}

fn faulty_decoder(options: Options) -> Decoder {
    decoder_with(wgpu::Limits::default(), &dropping(options))
}

#[test]
#[ignore = "needs an adapter"]
fn in_small_frames_that_are_decoded_again() {
    // Enough for more than one workgroup of every kernel but `scan` and `report`.
    let contents: Vec<_> = (0..70).map(|seed| text(seed, 600)).collect();
    let frames: Vec<_> = contents.iter().map(|content| simple(content, 3)).collect();
    let mut decoder = faulty_decoder(Options::default());
    let batch = decoder.upload(&slices(&frames), None).unwrap();
    let kernels = [&FIRST_STAGE[..], &["sequences", "place", "copy"]].concat();
    let decode = || decoder.decode(&batch).and_then(|decoded| decoder.read(&decoded));
    assert_drops_are_errors(&kernels, &contents, decode);
}

#[test]
#[ignore = "needs an adapter"]
fn in_a_recording_of_several_waves_and_slabs() {
    let mut options = dropping(as_if_large());
    // A wave then holds under 200 tables, and a block may have three.
    options.scratch_bytes = 1 << 20;
    options.guesses.segment_bytes = 16 << 10;
    options.guesses.step_bytes = 64 << 10;
    let (device, queue) = device(wgpu::Limits::default(), false);
    let mut decoder = Decoder::new(&device, &queue, &options).unwrap();
    let content = text(1, 100_000);
    let batch = decoder.upload(&[&compress(&content, &[], &[], 1000)], None).unwrap();
    decoder.measure(&batch).unwrap();
    let mut decode = || {
        let mut encoder = device.create_command_encoder(&Default::default());
        let recorded = decoder.record(&mut encoder, &batch);
        queue.submit([encoder.finish()]);
        decoder.read(&decoder.finish(recorded)?)
    };
    DEVICE.take();
    decode().unwrap();
    let waves = DEVICE.take().dispatches.iter().filter(|(kernel, _)| *kernel == "scan").count();
    assert!(waves > 1);
    let kernels = [&FIRST_STAGE[..], &["wide sequences", "place", "expand", "pack"]].concat();
    assert_drops_are_errors(&kernels, &[content], decode);
}

#[test]
#[ignore = "needs an adapter"]
fn in_measuring_and_in_loading_a_dictionary() {
    let texts = texts();
    let trained = trained_dictionary(&texts);
    let with_size = compress(&texts[0], &[], &trained, NO_FLUSH);
    let contents = [texts[0].clone(), text(2, 3000)];
    let without_size = compress(&contents[1], &[], &[], 1000);
    let mut decoder = faulty_decoder(Options::default());
    let kernels = [&FIRST_STAGE[..], &["sequences", "place", "copy"]].concat();
    assert_drops_are_errors(&kernels, &contents, || {
        let dictionary = decoder.dictionary(&trained)?;
        decoder.decompress(&[&with_size, &without_size], Some(&dictionary))
    });
}

#[test]
#[ignore = "needs an adapter"]
fn in_a_frame_with_no_sequences() {
    let frame = frame_of(10, &[Block::Raw(b"abc"), Block::Raw(b"def")]);
    let mut decoder = faulty_decoder(Options::default());
    let kernels = ["tables", "sequences", "scan", "judge", "place", "copy", "report"];
    assert_drops_are_errors(&kernels, &[b"abcdef".to_vec()], || {
        let batch = decoder.upload(&[&frame], None)?;
        decoder.measure(&batch)?;
        decoder.decode(&batch).and_then(|decoded| decoder.read(&decoded))
    });
}

#[test]
#[ignore = "needs an adapter"]
fn a_batch_does_not_keep_a_failed_measurement() {
    let content = text(3, 3000);
    let mut decoder = faulty_decoder(Options::default());
    let batch = decoder.upload(&[&compress(&content, &[], &[], 1000)], None).unwrap();
    DEVICE.set(FaultyDevice { fault: Some((0, Loss::All)), dispatches: Vec::new() });
    assert_eq!(decoder.measure(&batch), Err(Error::Device("the tables kernel did not finish".into())));
    assert!(batch.wants_measuring());
    let decoded = decoder.decode(&batch).unwrap();
    assert_all(&decoder.read(&decoded).unwrap(), &[content]);
}

#[test]
#[ignore = "needs an adapter"]
fn a_match_of_offset_zero_that_was_never_judged_ends_in_an_error() {
    // With no literals, offset value 3 is the first repeat offset less one, and that starts at 1.
    const OFFSET_ZERO: &[u8] = &[0, 1, RLE_TABLES, 0, 1, 0, 0b11];
    let frame = frame_declaring(11, &[Block::Raw(b"abcdefgh"), Block::Compressed(OFFSET_ZERO)]);
    let mut decoder = faulty_decoder(Options::default());
    DEVICE.take();
    let why = decompress(&mut decoder, std::slice::from_ref(&frame)).remove(0).unwrap_err();
    assert!(why.to_string().contains("offset 0"), "{why}");
    let judge = DEVICE.take().dispatches.iter().position(|(kernel, _)| *kernel == "judge").unwrap();
    DEVICE.set(FaultyDevice { fault: Some((judge, Loss::All)), dispatches: Vec::new() });
    assert!(matches!(decompress(&mut decoder, &[frame])[..], [Err(Error::Device(_))]));
}
