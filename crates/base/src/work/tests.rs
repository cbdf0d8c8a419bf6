//! The pool's promises, on nested lists of seeded shapes.

use super::pool::BUDGET;
use super::*;
use crate::error::{ErrorKind, fail};
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;
use xxhash_rust::xxh64::xxh64;

const PATIENCE: Duration = Duration::from_secs(30);

fn on(threads: usize) -> Work {
    Work { threads: NonZeroUsize::new(threads), ..Work::default() }
}

fn pick(seed: u64, salt: usize, bound: usize) -> usize {
    xxh64(&salt.to_le_bytes(), seed) as usize % bound
}

/// Runs a tree of tasks with weights up to twice the budget, of which some fail. Returns its leaves.
fn tree(work: &Work, seed: u64, depth: usize, see: &(dyn Fn() + Sync)) -> Result<Vec<u64>> {
    see();
    if pick(seed, 100, 150) == 0 {
        fail!(Damaged, "{seed}");
    }
    if depth == 0 {
        thread::sleep(Duration::from_micros(pick(seed, 101, 200) as u64));
        return Ok(vec![seed]);
    }
    let child = |index: usize| tree(work, pick(seed, 200 + index, usize::MAX) as u64, depth - 1, see);
    if pick(seed, 102, 4) == 0 {
        let (main, side) = work.join(|| child(0), || child(1));
        return Ok([main?, side?].concat());
    }
    let weights = Vec::from_iter((0..pick(seed, 103, 6)).map(|at| (2 * BUDGET) >> pick(seed, at, 6)));
    let mut leaves = Vec::new();
    if pick(seed, 104, 2) == 0 {
        let mut items = weights.iter().copied().zip(0..);
        let read_ahead = BUDGET >> pick(seed, 105, 6);
        let gather = |found| {
            leaves.extend(found);
            Ok(())
        };
        work.stream(read_ahead, || Ok(items.next()), child, gather)?;
        return Ok(leaves);
    }
    work.in_order(&weights, child, |_, found| {
        leaves.extend(found);
        Ok(())
    })?;
    Ok(leaves)
}

#[test]
fn any_nesting_gives_the_results_and_errors_of_one_thread() {
    let mut failures = 0;
    for seed in 0..60 {
        let run = |threads| tree(&on(threads), seed, 4, &|| {}).map_err(|error| error.to_string());
        let alone = run(1);
        failures += usize::from(alone.is_err());
        for threads in [2, 3, 16] {
            assert_eq!(run(threads), alone, "seed {seed} on {threads} threads");
        }
    }
    assert!((5..55).contains(&failures), "{failures} of the trees fail");
}

#[test]
fn nested_lists_use_no_more_threads_than_asked_for() {
    for (threads, seed) in [1, 2, 5].into_iter().flat_map(|threads| (0..10).map(move |seed| (threads, seed)))
    {
        let seen = Mutex::new(HashSet::new());
        let _ = tree(&on(threads), seed, 4, &|| lock(&seen).extend([thread::current().id()]));
        assert!(lock(&seen).len() <= threads);
    }
}

/// Returns only once `count` threads are in here together.
fn meet(arrived: &AtomicUsize, count: usize) -> Result<()> {
    arrived.fetch_add(1, SeqCst);
    let started = std::time::Instant::now();
    while arrived.load(SeqCst) < count {
        assert!(started.elapsed() < PATIENCE, "the other threads never came");
        thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

#[test]
fn a_task_that_has_the_whole_budget_shares_it_among_its_own_tasks() {
    let work = on(4);
    let arrived = AtomicUsize::new(0);
    let inner = |_| work.in_order(&[BUDGET / 4; 4], |_| meet(&arrived, 4), |_, ()| Ok(()));
    work.in_order(&[10 * BUDGET], inner, |_, ()| Ok(())).unwrap();
}

#[test]
fn a_thread_that_waits_for_memory_helps_with_earlier_tasks() {
    let work = on(2);
    let [in_files, in_blocks] = [0, 0].map(AtomicUsize::new);
    let (is_held, held) = mpsc::sync_channel(1);
    let held = Mutex::new(held);
    let blocks = |_| {
        is_held.send(()).unwrap();
        work.in_order(&[0, 0], |_| meet(&in_blocks, 2), |_, ()| Ok(()))
    };
    let file = |index| {
        meet(&in_files, 2)?;
        if index == 0 {
            return work.in_order(&[BUDGET], blocks, |_, ()| Ok(()));
        }
        lock(&held).recv_timeout(PATIENCE).unwrap();
        work.in_order(&[BUDGET], |_| Ok(()), |_, ()| Ok(()))
    };
    work.in_order(&[0, 0], file, |_, ()| Ok(())).unwrap();
}

#[test]
fn light_tasks_with_heavy_tasks_inside_share_one_budget() {
    let work = on(16);
    let [held, most] = [0, 0].map(AtomicUsize::new);
    let container = |_| {
        most.fetch_max(held.fetch_add(1, SeqCst) + 1, SeqCst);
        thread::sleep(Duration::from_millis(2));
        Ok(())
    };
    let release = |_, ()| {
        held.fetch_sub(1, SeqCst);
        Ok(())
    };
    work.in_order(&[1; 20], |_| work.in_order(&[BUDGET / 4; 3], container, release), |_, ()| Ok(())).unwrap();
    // Four fit, and the earliest task may always start.
    assert!((2..=5).contains(&most.load(SeqCst)), "{most:?} at once");
}

#[test]
fn a_failure_or_a_cancellation_stops_the_list() {
    let work = on(2);
    let started = AtomicUsize::new(0);
    let count = |_| Ok(started.fetch_add(1, SeqCst));
    let error = work.in_order(&[BUDGET / 2; 100], count, |_, _| fail!(Io, "full")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert!(started.load(SeqCst) <= 2);

    work.progress.cancel();
    let error = work.uncounted().in_order(&[0], count, |_, _| Ok(())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Interrupted);
}

#[test]
#[should_panic(expected = "in the seventh")]
fn a_panic_in_a_task_reaches_the_caller() {
    let work = on(3);
    let block = |index| {
        assert!(index != 6, "in the seventh");
        Ok(())
    };
    let _ = work.in_order(&[0; 4], |_| work.in_order(&[1; 9], block, |_, ()| Ok(())), |_, ()| Ok(()));
}

#[test]
fn a_stream_is_read_beside_its_sink_and_only_so_far_ahead() {
    const READ_AHEAD: usize = 10;
    let read_count = AtomicUsize::new(0);
    let read = || Ok(Some((1, read_count.fetch_add(1, SeqCst))).filter(|&(_, item)| item < 100));
    let sink = |item: usize| {
        let start = std::time::Instant::now();
        while read_count.load(SeqCst) < (item + READ_AHEAD).min(100) {
            assert!(start.elapsed() < PATIENCE, "nothing is read while the sink runs");
            thread::yield_now();
        }
        assert!(read_count.load(SeqCst) <= item + READ_AHEAD + 1);
        Ok(())
    };
    on(4).stream(READ_AHEAD, read, Ok, sink).unwrap();
}
