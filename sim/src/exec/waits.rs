//! Tells a loop that waits for another thread from one that works, and explains a wait that can
//! never end.

use rustc_hash::FxHashMap;

use super::access::{Part, Request};
use super::block::Block;
use super::mbarrier::outstanding;
use super::warp::State;
use super::{Context, Flow, Machine, Stop, cluster};
use crate::address::Target;
use crate::fault::Key;
use crate::lanes::first;
use crate::memory::Global;
use crate::{Cause, Place, Wait};

/// A load that reads one place this often, while the block stores nothing new, is waiting.
const REPEATS_OF_A_WAIT: u32 = 8;

#[derive(Default)]
pub struct Spin {
    /// A digest of the flags read in this turn of a loop, and in the last. 0 for none.
    polled: [u64; 2],
    idle_turns: u64,
    /// The block's count of changes at the end of the last turn.
    changes: u64,
    /// By instruction and line: the address last read, the block's count of stores then, and how
    /// often both have been the same.
    repeats: FxHashMap<(u32, u32), ([u64; 2], u32)>,
    latest: Option<Poll>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Awaited {
    Flag,
    Barrier,
}

#[derive(Clone, Copy)]
struct Poll {
    awaited: Awaited,
    target: Target,
    offset: i64,
    bytes: u32,
    lines: [u32; 2],
}

impl Spin {
    pub fn pause(&mut self) {
        self.polled[0] |= 1;
    }

    /// Returns how many turns in a row have polled the same flags, to no effect.
    pub fn end_turn(&mut self, changes: u64) -> u64 {
        let [now, before] = self.polled;
        let is_idle = now != 0 && now == before && self.changes == changes;
        self.idle_turns = if is_idle { self.idle_turns + 1 } else { 0 };
        (self.polled, self.changes) = ([0, now], changes);
        self.idle_turns
    }
}

impl Machine<'_, '_> {
    /// A strong load, which may be a wait for another thread.
    pub fn poll(&mut self, request: &Request, part: &Part) -> Flow {
        let is_global =
            matches!(part.target, Target::Global(index) if self.global.regions[index].is_tracked);
        if is_global && self.cluster.is_speculative {
            return Err(Stop::NeedsOrder);
        }
        if self.is_checking && self.is_waiting(request, part) {
            self.block.evidence.waits.insert(self.line);
        }
        self.note_poll(request, part, Awaited::Flag);
        Ok(())
    }

    pub fn is_waiting(&mut self, request: &Request, part: &Part) -> bool {
        let now = [request.addresses[first(part.mask)], self.cluster.stores];
        let (before, repeats) = self.warp.spin.repeats.entry((self.pc, self.line)).or_default();
        *repeats =
            if std::mem::replace(before, now) == now { repeats.saturating_add(1) } else { 0 };
        *repeats >= REPEATS_OF_A_WAIT
    }

    pub fn note_poll(&mut self, request: &Request, part: &Part, awaited: Awaited) {
        let (lane, lines) = (first(part.mask), [self.line, self.outer_line()]);
        let (spin, target) = (&mut self.warp.spin, part.target);
        spin.polled[0] = spin.polled[0].rotate_left(7).wrapping_add(request.addresses[lane]);
        self.cluster.global_polls +=
            u32::from(matches!(target, Target::Global(_)) && spin.polled[0] == spin.polled[1]);
        let (offset, bytes) = (part.offset(lane) as i64, request.element.bytes() as u32);
        spin.latest = Some(Poll { awaited, target, offset, bytes, lines });
    }
}

impl Block {
    /// Each warp that has lanes in a loop of waiting, with those lanes and what they last read.
    fn waiters(
        &self,
        cluster: &cluster::State,
    ) -> impl Iterator<Item = (usize, u32, Option<Poll>)> {
        self.warps.iter().filter_map(|warp| {
            let asleep = warp.groups.iter().filter(|group| group.state == State::Asleep);
            let lanes = asleep.map(|group| group.mask).reduce(|a, b| a | b);
            // A loop with a barrier in it never sleeps.
            let is_polling = warp.spin.polled[1] != 0 && cluster.has_polled_long();
            let lanes = lanes.or((is_polling && warp.live != 0).then_some(1 << first(warp.live)));
            Some((warp.index, lanes?, warp.spin.latest))
        })
    }

    pub fn waits_only_on_mbarriers(&self, cluster: &cluster::State) -> bool {
        self.waiters(cluster)
            .all(|(_, _, poll)| poll.is_some_and(|poll| poll.awaited == Awaited::Barrier))
    }

    /// Returns false if no thread is polling anything, or if the likelier cause is that others of the
    /// block wait at a barrier when they should be setting the flag.
    pub fn report_endless_wait(
        &mut self,
        context: &Context,
        global: &Global,
        cluster: &cluster::State,
        unstarted_blocks: u64,
    ) -> bool {
        let waiters =
            self.waiters(cluster).filter_map(|(warp, lanes, poll)| Some((warp, lanes, poll?)));
        let (waiters, held_up) = (
            Vec::from_iter(waiters),
            self.first_held_up(context).filter(|_| !cluster.has_polled_long()),
        );
        if held_up.is_some() && unstarted_blocks == 0 && !self.waits_only_on_mbarriers(cluster) {
            return false;
        }
        for &(warp, lanes, Poll { awaited, target, offset, bytes, lines }) in &waiters {
            let wait = match (awaited, target) {
                (Awaited::Barrier, Target::Shared(index)) => {
                    let (arrivals, bytes) =
                        outstanding(cluster.shared[index].get_wide(offset as u32, 8));
                    Wait::Barrier { arrivals, bytes }
                }
                _ => Wait::Flag { unstarted_blocks },
            };
            let element = context.element(global, target, offset, bytes);
            let place = context.place(lines[0], self.state.number, 32 * warp + first(lanes));
            self.state.faults.add(Key::Stop(lines[0]), warp, lanes, || {
                (
                    Cause::EndlessWait { element, wait, held_up },
                    Place { outer_line: lines[1], ..place },
                )
            });
        }
        !waiters.is_empty()
    }
}
