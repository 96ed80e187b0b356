//! What earlier launches did, so that the same launch again costs less.

use std::collections::HashMap;
use std::rc::Rc;

use warpbook_gpu::sim;
use warpbook_worker::{SHARE_BYTES, on_all_cores};

use super::footprint::Footprint;
use super::memory::Memory;
use super::prediction::Predicted;

/// A loop whose launches all differ must not fill memory.
const MOST_KEPT: usize = 1024;

/// All that a launch did, besides changing memory.
#[derive(Clone)]
pub struct Repeat {
    pub printed: Vec<u8>,
    pub predicted: Option<Predicted>,
    pub footprint: Rc<Footprint>,
    pub children: Vec<sim::Child>,
    pub has_seen_error: bool,
}

/// By address, what a launch did to each allocation that it touched.
pub type Touched = Vec<(u64, sim::Footprint)>;

/// The latest run of a kernel with one geometry and one set of arguments.
pub struct Earlier {
    pub done: Repeat,
    touched: Touched,
    /// Its predicted time was that of the run before it.
    is_steady: bool,
    runs: u64,
    /// Memory as it left it, if another run on that would change nothing. Such a run is skipped,
    /// which makes a timing loop quick.
    settled: Option<Contents>,
}

pub struct Contents {
    epoch: u64,
    /// By address. The host changes these allocations without our knowing.
    shared: Vec<(u64, Vec<u32>)>,
}

#[derive(Default)]
pub struct Repeats(HashMap<u64, Earlier>);

fn checksums(bytes: &[u8]) -> Vec<u32> {
    on_all_cores(bytes.chunks(SHARE_BYTES), crc32fast::hash)
}

pub fn touched_by(outcome: &sim::Outcome, memory: &Memory) -> Touched {
    let each = memory.live.keys().zip(&outcome.footprints);
    let touched = each.filter(|(_, own)| own.iter().any(|bytes| !bytes.is_empty()));
    touched.map(|(&address, own)| (address, own.clone())).collect()
}

pub fn reads_none_of_its_results(touched: &Touched) -> bool {
    touched.iter().all(|(_, [read, written, _])| !read.meets(written))
}

impl Contents {
    /// Of the allocations that were `touched`, or else of all.
    pub fn of(memory: &Memory, touched: Option<&Touched>) -> Self {
        let matters = |at: &u64| touched.is_none_or(|all| all.iter().any(|(own, _)| own == at));
        let shared = memory.live.iter().filter(|(at, own)| own.kind.is_shared() && matters(at));
        let shared = shared.map(|(&at, own)| (at, checksums(&own.bytes))).collect();
        Self { epoch: memory.epoch, shared }
    }
}

impl Earlier {
    pub fn would_do_the_same(&self, memory: &Memory) -> bool {
        self.settled.as_ref().is_some_and(|Contents { epoch, shared }| {
            *epoch == memory.epoch
                && shared.iter().all(|(at, sums)| checksums(&memory.live[at].bytes) == *sums)
        })
    }

    pub fn footprint_for(&self, touched: &Touched) -> Option<Rc<Footprint>> {
        (self.touched == *touched).then(|| self.done.footprint.clone())
    }

    /// A kernel's time can depend on its data. So a prediction stands only for a run that touches the
    /// same bytes, once two in a row have agreed, and is made again at the 4th, the 8th and so on.
    pub fn standing_prediction(&self) -> Option<(&Predicted, &Touched)> {
        let stands = self.is_steady && !(self.runs + 1).is_power_of_two();
        Some((self.done.predicted.as_ref().filter(|_| stands)?, &self.touched))
    }
}

impl Repeats {
    pub fn get(&self, key: u64) -> Option<&Earlier> {
        self.0.get(&key)
    }

    pub fn replace(&mut self, key: u64, done: Repeat) {
        self.0.entry(key).and_modify(|earlier| earlier.done = done);
    }

    pub fn keep(&mut self, key: u64, done: Repeat, touched: Touched, settled: Option<Contents>) {
        let us = |done: &Repeat| Some(done.predicted.as_ref()?.as_ref().ok()?.us);
        let earlier = self.0.remove(&key);
        let is_steady = earlier.as_ref().is_some_and(|earlier| us(&earlier.done) == us(&done));
        let runs = earlier.map_or(0, |earlier| earlier.runs) + 1;
        if self.0.len() == MOST_KEPT {
            self.0.clear();
        }
        self.0.insert(key, Earlier { done, touched, is_steady, runs, settled });
    }
}
