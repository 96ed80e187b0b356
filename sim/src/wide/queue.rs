//! Hands the blocks out in batches, and lets one worker at a time apply its atomics.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::{Doubt, Flow};

const MAX_BATCH: u64 = 1 << 12;

pub struct Queue {
    state: Mutex<State>,
    batch_ended: Condvar,
    /// The earliest block to raise a doubt. Those before it still run, so it is the same every time.
    pub doubted: AtomicU64,
    workers: u64,
}

#[derive(Default)]
pub struct State {
    unstarted: Range<u64>,
    /// The batches that are being run: where each starts and ends.
    running: BTreeMap<u64, u64>,
}

impl Queue {
    pub fn new(workers: usize) -> Self {
        let (state, batch_ended) = Default::default();
        Self { state, batch_ended, doubted: u64::MAX.into(), workers: workers as u64 }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn fill(&self, blocks: Range<u64>) {
        self.lock().unstarted = blocks;
    }

    /// Batches get smaller towards the end, so that the workers finish together.
    pub fn take(&self) -> Option<Range<u64>> {
        let mut state = self.lock();
        let Range { start, end } = state.unstarted;
        (start < end.min(self.doubted.load(Relaxed))).then_some(())?;
        let end = start + ((end - start) / (2 * self.workers)).clamp(1, MAX_BATCH);
        state.unstarted.start = end;
        state.running.insert(start, end);
        Some(start..end)
    }

    pub fn end(&self, batch_start: u64) {
        self.lock().running.remove(&batch_start);
        self.batch_ended.notify_all();
    }

    /// If `is_ordered`, that is once every earlier batch has ended.
    pub fn wait_for_turn(&self, batch_start: u64, is_ordered: bool) -> Flow<MutexGuard<'_, State>> {
        let must_wait =
            |state: &mut State| is_ordered && state.running.range(..batch_start).next().is_some();
        self.batch_ended.wait_while(self.lock(), must_wait).map_err(|_| Doubt::Unsure)
    }
}
