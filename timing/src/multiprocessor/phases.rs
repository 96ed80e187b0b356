//! The phases of a block's `mbarrier`s.

use super::Multiprocessor;
use super::warp::Pending;

#[derive(Clone)]
pub struct Phase {
    /// The arrivals and copies that have yet to be issued, and the last to land of those that were.
    missing: u32,
    end: Pending,
    waiting: Vec<usize>,
}

impl Phase {
    pub fn new(arrivals: u32) -> Self {
        Self { missing: arrivals, end: Pending::AT_HAND, waiting: Vec::new() }
    }
}

impl Multiprocessor<'_> {
    pub(super) fn count_toward(&mut self, seat: usize, phase: u32, landing: Pending, now: f64) {
        let phase = &mut self.phases[seat][phase as usize];
        (phase.missing, phase.end) = (phase.missing - 1, phase.end.or_later(landing));
        if phase.missing == 0 {
            std::mem::take(&mut phase.waiting).into_iter().for_each(|warp| self.wake(warp, now));
        }
    }

    /// `None` if that is not yet known. The warp is then woken once it is.
    pub(super) fn end_of(&mut self, seat: usize, phase: u32, warp: usize) -> Option<Pending> {
        let phase = &mut self.phases[seat][phase as usize];
        if phase.missing > 0 {
            phase.waiting.push(warp);
        }
        (phase.missing == 0).then_some(phase.end)
    }
}
