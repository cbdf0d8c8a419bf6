//! Decides what a free thread does next, within the memory budget. It has no threads of its own.
//!
//! Work comes as lists of tasks, and a task may open a list of its own: a directory's files, a file's
//! containers, a container's blocks. A task's address is its index in each list on the way to it, so
//! addresses sort in the order in which a single thread would work.
//!
//! Two rules keep the run from ever standing still. The earliest unfinished task may always start,
//! whatever the budget says. And a thread that waits for a list takes on only steps in that list or
//! before it, so the earliest task never lies buried under a later one on some thread's stack.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

/// The indices that lead to a task. A list has the address of the task that opened it.
pub type Address = [usize];

/// The two steps of a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Makes its result. Tasks start in order, and run side by side.
    Run,
    /// Hands its result on, once those before it have been.
    Deliver,
}

#[derive(Debug)]
pub struct Step {
    pub action: Action,
    pub list: Vec<usize>,
    pub index: usize,
}

impl Step {
    pub fn address(&self) -> Vec<usize> {
        [&self.list[..], &[self.index]].concat()
    }
}

#[derive(Debug)]
struct List<T> {
    /// What carries out its steps.
    worker: T,
    weights: Vec<usize>,
    has_run: Vec<bool>,
    /// How many of its tasks are to run. A failure cuts this to those that have started.
    len: usize,
    started: usize,
    delivered: usize,
    is_delivering: bool,
    /// The memory of its tasks that have started and are not yet delivered. Each counts for its weight,
    /// or for what its own list holds if that is more.
    held: usize,
    /// Only a stream has one. Its even tasks read the items that its odd ones work on, and start only while
    /// it holds no more than this.
    read_ahead: Option<usize>,
    has_failed: bool,
}

#[derive(Debug)]
pub struct Schedule<T> {
    lists: BTreeMap<Vec<usize>, List<T>>,
    budget: usize,
}

impl<T> Schedule<T> {
    pub fn new(budget: usize) -> Self {
        Self { lists: BTreeMap::new(), budget }
    }

    pub fn open(&mut self, address: &Address, weights: &[usize], read_ahead: Option<usize>, worker: T) {
        let list = List {
            worker,
            // A task that is too heavy gets all of the budget, and so runs alone.
            weights: weights.iter().map(|&weight| weight.min(self.budget)).collect(),
            has_run: vec![false; weights.len()],
            len: weights.len(),
            started: 0,
            delivered: 0,
            is_delivering: false,
            held: 0,
            read_ahead,
            has_failed: false,
        };
        self.lists.insert(address.into(), list);
    }

    /// Gives a stream a task of this `weight` for the item that was just read, and one that reads the next.
    pub fn grow(&mut self, address: &Address, weight: usize) {
        let weight = weight.min(self.budget);
        let list = self.list_mut(address);
        if !list.has_failed {
            list.weights.extend([weight, 0]);
            list.len = list.weights.len();
            list.has_run.resize(list.len, false);
        }
    }

    /// Forgets a list if all of it has been delivered, and says whether it had.
    pub fn close_if_done(&mut self, address: &Address) -> bool {
        let list = &self.lists[address];
        let is_done = list.delivered == list.len;
        if is_done {
            self.lists.remove(address);
        }
        is_done
    }

    /// The step for a thread that waits for the list at `awaited`. One with nothing to wait for gives the
    /// empty address, under which everything lies.
    ///
    /// Deliveries come first, as they free memory. Outer lists come before inner ones, as their tasks are
    /// larger and keep a thread busy for longer.
    pub fn next(&self, awaited: &Address) -> Option<Step> {
        for action in [Action::Deliver, Action::Run] {
            for (address, list) in &self.lists {
                let Some(index) = self.ready(action, address, list) else { continue };
                let is_earlier = address.iter().chain([&index]).lt(awaited);
                if is_earlier || address.starts_with(awaited) {
                    return Some(Step { action, list: address.clone(), index });
                }
            }
        }
        None
    }

    /// The task of `list` that is ready for `action`.
    fn ready(&self, action: Action, address: &Address, list: &List<T>) -> Option<usize> {
        match action {
            Action::Deliver => {
                let is_ready =
                    !list.is_delivering && list.delivered < list.len && list.has_run[list.delivered];
                is_ready.then_some(list.delivered)
            }
            Action::Run => {
                if list.started == list.len {
                    return None;
                }
                if let Some(read_ahead) = list.read_ahead
                    && list.started.is_multiple_of(2)
                {
                    return (list.held <= read_ahead).then_some(list.started);
                }
                let is_earliest = list.started == list.delivered && self.is_earliest(address);
                (is_earliest || self.has_room(address, list.weights[list.started])).then_some(list.started)
            }
        }
    }

    /// Whether everything before the task at `address` has been delivered.
    fn is_earliest(&self, address: &Address) -> bool {
        (0..address.len()).all(|depth| self.lists[&address[..depth]].delivered == address[depth])
    }

    /// Whether a list may hold `extra` more. What the tasks around it have reserved is used up first.
    fn has_room(&self, mut address: &Address, mut extra: usize) -> bool {
        while let Some((&index, outer)) = address.split_last() {
            let unused = self.lists[outer].weights[index].saturating_sub(self.lists[address].held);
            extra = extra.saturating_sub(unused);
            address = outer;
        }
        extra == 0 || self.lists[address].held + extra <= self.budget
    }

    /// Notes that a thread has taken `step`, and returns what is to carry it out.
    pub fn begin(&mut self, step: &Step) -> &T {
        let list = self.list_mut(&step.list);
        match step.action {
            Action::Run => {
                list.started += 1;
                let held = list.held + list.weights[step.index];
                self.set_held(&step.list, held);
            }
            Action::Deliver => list.is_delivering = true,
        }
        &self.lists[&step.list].worker
    }

    /// Notes that `step` is over. After a break, no more of its list's tasks start.
    pub fn end(&mut self, step: &Step, flow: ControlFlow<()>) {
        let list = self.list_mut(&step.list);
        if flow.is_break() {
            list.len = list.started;
            list.has_failed = true;
        }
        match step.action {
            Action::Run => list.has_run[step.index] = true,
            Action::Deliver => {
                list.is_delivering = false;
                list.delivered += 1;
                let held = list.held - list.weights[step.index];
                self.set_held(&step.list, held);
            }
        }
    }

    /// Sets what a list holds, and so what the lists around it do.
    fn set_held(&mut self, mut address: &Address, mut held: usize) {
        loop {
            let before = std::mem::replace(&mut self.list_mut(address).held, held);
            let Some((&index, outer)) = address.split_last() else { return };
            let weight = self.lists[outer].weights[index];
            held = self.lists[outer].held - before.max(weight) + held.max(weight);
            address = outer;
        }
    }

    fn list_mut(&mut self, address: &Address) -> &mut List<T> {
        self.lists.get_mut(address).expect("a list stays open until its last step is over")
    }
}
