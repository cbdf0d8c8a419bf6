//! The threads of a run. The outermost list of tasks makes the pool, and every list within shares it.
//!
//! A thread that waits for its list works on tasks in the meantime, so nesting needs no more threads,
//! and the calling thread can do everything alone if the system gives no others.

use super::lock;
use super::schedule::{Action, Address, Schedule, Step};
use crate::sys::loan::{Loan, lend};
use std::cell::RefCell;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

/// The plain bytes in flight at once, with few threads.
pub const BUDGET: usize = 320 << 20;
/// With many threads, the budget is this much for each.
const BUDGET_PER_THREAD: usize = 16 << 20;
const OUTERMOST: &Address = &[];

/// Carries out one step of a list's task, by its index. A break stops the list.
pub type Worker<'a> = dyn Fn(Action, usize) -> ControlFlow<()> + Sync + 'a;

struct Pool {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    schedule: Schedule<Loan<(Action, usize), ControlFlow<()>>>,
    /// The threads besides the one that made the pool.
    helpers: Vec<JoinHandle<()>>,
    most_helpers: usize,
    /// The helpers that are in no task, and so can take any step.
    free_helpers: usize,
    is_closed: bool,
}

/// The task that a thread is in.
#[derive(Clone)]
struct Current {
    pool: Arc<Pool>,
    address: Vec<usize>,
}

thread_local! {
    static CURRENT: RefCell<Option<Current>> = const { RefCell::new(None) };
}

/// Runs and delivers a task for each of `weights`. `threads` counts only outside any other task.
/// If a step panics, the list stops, and the panic goes on from here.
pub fn run(threads: usize, weights: &[usize], read_ahead: Option<usize>, worker: &Worker) {
    let first_panic = Mutex::new(None);
    let guarded = |(action, index)| match panic::catch_unwind(AssertUnwindSafe(|| worker(action, index))) {
        Ok(flow) => flow,
        Err(payload) => {
            lock(&first_panic).get_or_insert(payload);
            ControlFlow::Break(())
        }
    };
    lend(&guarded, |loan| match CURRENT.with_borrow(Clone::clone) {
        Some(Current { pool, address }) => pool.complete(&address, weights, read_ahead, loan),
        None => {
            let pool = Pool::new(threads);
            pool.complete(OUTERMOST, weights, read_ahead, loan);
            pool.close();
        }
    });
    if let Some(payload) = lock(&first_panic).take() {
        panic::resume_unwind(payload);
    }
}

/// Called by the task of a stream that has just read an item, for which a task of this `weight` is to run.
pub fn grow(weight: usize) {
    let Current { pool, address } = CURRENT.with_borrow(Clone::clone).expect("only a task calls this");
    lock(&pool.state).schedule.grow(&address[..address.len() - 1], weight);
}

impl Pool {
    fn new(threads: usize) -> Arc<Self> {
        let state = State {
            schedule: Schedule::new(BUDGET.max(threads.saturating_mul(BUDGET_PER_THREAD))),
            helpers: Vec::new(),
            most_helpers: threads - 1,
            free_helpers: 0,
            is_closed: false,
        };
        Arc::new(Self { state: Mutex::new(state), changed: Condvar::new() })
    }

    /// Opens a list, and works until all of it has been delivered.
    fn complete(
        self: &Arc<Self>,
        address: &Address,
        weights: &[usize],
        read_ahead: Option<usize>,
        worker: Loan<(Action, usize), ControlFlow<()>>,
    ) {
        let mut state = lock(&self.state);
        state.schedule.open(address, weights, read_ahead, worker);
        while !state.schedule.close_if_done(address) {
            state = match state.schedule.next(address) {
                Some(step) => self.take(&step, state),
                None => self.wait(state),
            };
        }
    }

    /// The life of a helper.
    fn help(self: &Arc<Self>) {
        let mut state = lock(&self.state);
        while !state.is_closed {
            let Some(step) = state.schedule.next(OUTERMOST) else {
                state = self.wait(state);
                continue;
            };
            state.free_helpers -= 1;
            state = self.take(&step, state);
            state.free_helpers += 1;
        }
    }

    /// Carries out a step, with the lock open in the meantime.
    fn take<'a>(self: &'a Arc<Self>, step: &Step, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let worker = state.schedule.begin(step).clone();
        if state.schedule.next(OUTERMOST).is_some() {
            self.call_for_help(&mut state);
        }
        drop(state);

        let outer = CURRENT.replace(Some(Current { pool: self.clone(), address: step.address() }));
        let flow = worker.call((step.action, step.index));
        CURRENT.set(outer);

        let mut state = lock(&self.state);
        state.schedule.end(step, flow);
        // A delivery frees memory and may end a list. After a run, this thread may have to move on
        // before it can deliver the result.
        self.changed.notify_all();
        state
    }

    /// Threads start only when there is work for them, so that a small input costs none.
    fn call_for_help(self: &Arc<Self>, state: &mut State) {
        self.changed.notify_all();
        if state.free_helpers > 0 || state.helpers.len() >= state.most_helpers {
            return;
        }
        let pool = self.clone();
        match thread::Builder::new().spawn(move || pool.help()) {
            Ok(helper) => {
                state.helpers.push(helper);
                state.free_helpers += 1;
            }
            // The system allows no more, and the work goes on with those that there are.
            Err(_) => state.most_helpers = 0,
        }
    }

    fn wait<'a>(&self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        self.changed.wait(state).unwrap_or_else(PoisonError::into_inner)
    }

    fn close(&self) {
        let mut state = lock(&self.state);
        state.is_closed = true;
        let helpers = std::mem::take(&mut state.helpers);
        drop(state);
        self.changed.notify_all();
        for helper in helpers {
            helper.join().expect("a task's panic is caught before it reaches the helper");
        }
    }
}
