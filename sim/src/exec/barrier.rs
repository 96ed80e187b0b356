//! Barriers of a block, and the diagnosis of threads that wait for ever.

use super::block::Block;
use super::warp::{Group, State, Warp};
use super::{Context, Machine, cluster, coordinates};
use crate::fault::Key;
use crate::lanes::{Mask, blend, first, mask_where, truths};
use crate::memory::Global;
use crate::program::{Barrier, ExchangeKind, Instruction, Matrix, Op, Rows, Vote};
use crate::race::Knowledge;
use crate::{Cause, Collective, Missing, Place, Use};

const BARRIERS: usize = 16;

#[derive(Clone, Default)]
pub struct Arrivals {
    threads: u32,
    /// `None` for all that have not exited.
    expected: Option<u32>,
    voters: u32,
    ayes: u32,
    /// Some threads have arrived and gone on.
    has_leavers: bool,
    /// Of a barrier with a count.
    brought: Knowledge,
}

impl Machine<'_, '_> {
    /// Returns whether the warp may keep its turn.
    pub fn arrive(&mut self, barrier: &Barrier, group: &mut Group) -> bool {
        let lane = first(group.mask);
        let id = self.row(barrier.id)[lane] as usize % BARRIERS;
        let expected =
            barrier.threads.map(|threads| self.row(threads)[lane]).filter(|&threads| threads != 0);
        let mut ayes = 0;
        if let Some((_, predicate, _)) = barrier.vote {
            self.use_value(Rows { first: predicate, count: 1 }, Use::Condition);
            ayes = truths(self.row(predicate)) & group.mask;
        }
        // Against a count, a warp is 32 threads once all that it has are here.
        let here = self
            .warp
            .groups
            .iter()
            .filter(|other| other.state == State::AtBarrier(id))
            .fold(group.mask, |mask, other| mask | other.mask);
        let absent = if expected.is_some() && here == self.warp.live {
            self.warp.live.count_zeros()
        } else {
            0
        };
        self.block.barriers.resize(self.block.barriers.len().max(id + 1), Arrivals::default());
        let arrivals = &mut self.block.barriers[id];
        arrivals.threads = arrivals.threads.saturating_add(group.mask.count_ones() + absent);
        arrivals.voters = arrivals.voters.saturating_add(group.mask.count_ones());
        arrivals.ayes = arrivals.ayes.saturating_add(ayes.count_ones());
        arrivals.expected = expected;
        arrivals.has_leavers |= !barrier.waits;
        if expected.is_some() && self.is_checking {
            arrivals.brought.join(&self.block.order.arrive(self.warp.index, group.mask));
        }
        self.cluster.changes += 1;
        if barrier.waits {
            group.state = State::AtBarrier(id);
        } else {
            group.pc += 1;
        }
        barrier.waits
    }

    /// Each warpgroup has a barrier past those that a kernel can name. No thread brings it anything.
    pub fn meet_warpgroup(&mut self, group: &mut Group) {
        // The meeting serves only the checks. A card's warps don't wait there.
        if self.is_recording {
            group.pc += 1;
            return;
        }
        let id = BARRIERS + self.warp.index / 4;
        self.block.barriers.resize(self.block.barriers.len().max(id + 1), Arrivals::default());
        let arrivals = &mut self.block.barriers[id];
        (arrivals.threads, arrivals.expected) =
            (arrivals.threads + group.mask.count_ones(), Some(128));
        self.cluster.changes += 1;
        group.state = State::AtBarrier(id);
    }
}

/// The exited lanes that stored something beyond this point. They skipped it, which an early
/// `return` does not.
pub fn skippers(warp: &Warp, outermost_pc: u32) -> Mask {
    if warp.live == !0 {
        0
    } else {
        !warp.live & mask_where(|lane| warp.last_store[lane] > outermost_pc)
    }
}

pub fn collective(op: &Op) -> Collective {
    match op {
        Op::Exchange(exchange) => match exchange.kind {
            ExchangeKind::Sync => Collective::SyncWarp,
            ExchangeKind::Shuffle(_) => Collective::Shuffle,
            _ => Collective::Vote,
        },
        Op::Matrix(matrix) if matches!(**matrix, Matrix::Multiply { .. }) => {
            Collective::MatrixMultiply
        }
        Op::Matrix(matrix) if matches!(**matrix, Matrix::Warpgroup(_)) => Collective::Warpgroup,
        Op::WaitForCluster => Collective::ClusterBarrier,
        Op::MeetWarpgroup => Collective::Warpgroup,
        Op::Matrix(_) => Collective::MatrixMove,
        _ => Collective::Barrier,
    }
}

impl Block {
    fn groups(&self) -> impl Iterator<Item = (usize, &Group)> {
        self.warps.iter().flat_map(|warp| warp.groups.iter().map(move |group| (warp.index, group)))
    }

    fn place_of(&self, context: &Context, (warp, group): (usize, &Group)) -> Place {
        let Instruction { line, outer_line, .. } = context.program.code[group.pc as usize];
        let line = if line == 0 { group.frame.line } else { line };
        Place {
            outer_line: if outer_line == 0 { group.frame.outer_line } else { outer_line },
            ..context.place(line, self.state.number, 32 * warp + first(group.mask))
        }
    }

    pub fn open_barriers(
        &mut self,
        context: &Context,
        global: &Global,
        cluster: &mut cluster::State,
    ) {
        for id in 0..self.state.barriers.len() {
            let arrivals = &self.state.barriers[id];
            let live: u32 = self.warps.iter().map(|warp| warp.live.count_ones()).sum();
            if arrivals.threads == 0 || arrivals.threads < arrivals.expected.unwrap_or(live) {
                continue;
            }
            let arrivals = std::mem::take(&mut self.state.barriers[id]);
            let waiting = |group: &Group| group.state == State::AtBarrier(id);
            if context.checks_cuda() && arrivals.expected.is_none() {
                self.check_all_came(context, id);
            }
            let is_whole = arrivals.expected.is_none()
                || (u64::from(arrivals.voters) == context.block_threads && !arrivals.has_leavers);
            if is_whole {
                self.state.order.block_barrier();
            }
            self.state.note_opening();
            cluster.changes += 1;
            for warp in &mut self.warps {
                let mut groups = std::mem::take(&mut warp.groups);
                let mut machine = Machine::new(context, global, cluster, &mut self.state, warp);
                groups
                    .iter_mut()
                    .filter(|group| waiting(group))
                    .for_each(|group| machine.pass_barrier(group, &arrivals, is_whole));
                warp.groups = groups;
            }
        }
    }

    /// A card lets these through, but only because the others exit or wait elsewhere.
    fn check_all_came(&mut self, context: &Context, id: usize) {
        let is_aligned = |group: &Group| matches!(&context.program.code[group.pc as usize].op, Op::Barrier(barrier) if barrier.is_aligned);
        let mut waiting = self.groups().filter(|(_, group)| group.state == State::AtBarrier(id));
        let Some(one) = waiting.next() else { return };
        let elsewhere = waiting
            .find(|&other| is_aligned(one.1) && is_aligned(other.1) && !one.1.is_with(other.1));
        // Threads that have gone round its loop more often than those that wait skipped it too.
        let laps = self.warps[one.0].laps[first(one.1.mask)];
        let skipper = self.warps.iter().find_map(|warp| {
            let lapped = !warp.live & mask_where(|lane| warp.laps[lane] > laps);
            Some(skippers(warp, one.1.outermost_pc()) | lapped)
                .filter(|&lanes| lanes != 0)
                .map(|lanes| 32 * warp.index + first(lanes))
        });
        let missing = match (elsewhere, skipper) {
            (Some(other), _) => Missing::Waiting(self.place_of(context, other)),
            (_, Some(thread)) => Missing::Skipped(coordinates(thread as u64, context.launch.block)),
            _ => return,
        };
        let (warp, group) = (one.0, one.1.clone());
        drop(waiting);
        self.report_divergence(context, (warp, &group), missing);
    }

    pub fn first_held_up(&self, context: &Context) -> Option<Place> {
        let mut waiting =
            self.groups().filter(|(_, it)| !matches!(it.state, State::Asleep | State::Ready));
        waiting.next().map(|group| self.place_of(context, group))
    }

    /// Returns false if no thread is at a barrier or its kin.
    pub fn report_deadlock(&mut self, context: &Context) -> bool {
        let waiting = self.groups().filter(|(_, group)| group.state != State::Asleep);
        // A warp that can't come together holds up any barrier, so it is the cause.
        let is_at_barrier =
            |group: &Group| matches!(group.state, State::AtBarrier(_) | State::AtCluster);
        let Some((warp, group)) = waiting.min_by(|(_, a), (_, b)| {
            is_at_barrier(a).cmp(&is_at_barrier(b)).then_with(|| a.position().cmp(b.position()))
        }) else {
            return false;
        };
        let other = self.groups().find(|&(other_warp, other)| {
            !other.is_with(group) && (other_warp == warp || is_at_barrier(group))
        });
        let missing = match other {
            Some(other) if other.1.state == State::Asleep => {
                Missing::Spinning(self.place_of(context, other))
            }
            Some(other) => Missing::Waiting(self.place_of(context, other)),
            None => Missing::Gone,
        };
        let group = group.clone();
        self.report_divergence(context, (warp, &group), missing);
        true
    }

    fn report_divergence(
        &mut self,
        context: &Context,
        (warp, group): (usize, &Group),
        missing: Missing,
    ) {
        let place = self.place_of(context, (warp, group));
        let cause = Cause::Divergence {
            operation: collective(&context.program.code[group.pc as usize].op),
            missing,
        };
        let together: Vec<_> = self
            .groups()
            .filter(|(_, other)| other.is_with(group))
            .map(|(warp, other)| (warp, other.mask))
            .collect();
        for (warp, lanes) in together {
            self.state.faults.add(Key::Stop(place.line), warp, lanes, || (cause.clone(), place));
        }
    }
}

impl Machine<'_, '_> {
    fn pass_barrier(&mut self, group: &mut Group, arrivals: &Arrivals, is_whole: bool) {
        self.focus(group, group.mask);
        if let Op::Barrier(barrier) = &self.context.program.code[group.pc as usize].op
            && let Some((vote, _, result)) = barrier.vote
        {
            let outcome = match vote {
                Vote::Count => arrivals.ayes,
                Vote::All => (arrivals.ayes == arrivals.voters).into(),
                _ => (arrivals.ayes > 0).into(),
            };
            self.set(result, &[outcome; 32]);
        }
        let is_named = matches!(group.state, State::AtBarrier(..BARRIERS));
        if !is_whole && is_named && self.is_checking {
            self.block.has_met_in_part = true;
            self.block.order.learn(self.warp.index, group.mask, &arrivals.brought);
        }
        self.go_past_barrier(group);
    }

    pub fn go_past_barrier(&mut self, group: &mut Group) {
        self.record_barrier();
        blend(&mut self.warp.last_store, &[0; 32], group.mask);
        blend(&mut self.warp.laps, &[0; 32], group.mask);
        (group.pc, group.state) = (group.pc + 1, State::Ready);
    }
}
