//! Distributed shared memory: the addresses of a peer's arrays, and whether that block is sure to
//! be running when they are used.

use super::access::{Data, Part, Request};
use super::cluster::Cluster;
use super::{Context, Flow, Machine};
use crate::address::{self, NO_BLOCK, Target};
use crate::fault::Key;
use crate::lanes::{Mask, each, first, lanes, mask_where};
use crate::program::{PeerQuery, Question, Rows, Slot};
use crate::race::{Finding, Kind, MAX_LINE};
use crate::{Cause, PeerMisuse};

impl Context<'_> {
    #[inline(always)]
    pub fn has_peers(&self) -> bool {
        self.clusters.size > 1
    }

    /// Of the block that has this one of [`Self::shared`].
    pub fn rank_of(&self, variable: usize) -> usize {
        variable / self.program.shared.len()
    }

    /// Each block's copy of a shared array counts as one array, in a fault's repeats.
    pub fn array_of(&self, target: Target) -> Target {
        match target {
            Target::Shared(index) => Target::Shared(index % self.program.shared.len()),
            other => other,
        }
    }

    /// The one of [`Self::shared`] that a generic address leads to.
    fn variable_at(&self, address: u64) -> Option<usize> {
        match address::resolve(address).0 {
            Target::Shared(index) if index < self.shared.len() => Some(index),
            _ => None,
        }
    }

    /// The same place as a generic address, in the block of this rank.
    pub fn in_block(&self, address: u64, rank: u32) -> u64 {
        let Some(index) = self.variable_at(address) else { return address };
        let (count, rank) = (self.program.shared.len(), rank as usize);
        let twin = if rank < self.clusters.size { rank * count + index % count } else { NO_BLOCK };
        address::in_other_shared(address, twin)
    }
}

impl Machine<'_, '_> {
    pub fn ask_of_peers(&mut self, &PeerQuery { to, address, is_generic, question }: &PeerQuery) {
        let (context, given) = (self.context, self.wide(address));
        let generic = given.map(|it| if is_generic { it } else { address::shared_to_generic(it) });
        let rank = |lane: usize| context.variable_at(generic[lane]).map(|it| context.rank_of(it));
        let mut taint = self.taint_of(address);
        let answers = match question {
            Question::Rank => each(|lane| rank(lane).unwrap_or(0) as u32),
            Question::IsOwn => each(|lane| (rank(lane) == Some(self.block.rank)).into()),
            Question::Twin { rank } => {
                taint.join(self.taint_of(Rows { first: rank, count: 1 }));
                each(|lane| context.in_block(generic[lane], self.row(rank)[lane]) as u32)
            }
        };
        self.set_tainted(to, &answers, taint);
        self.set_tainted(to.plus(1), &given.map(|it| (it >> 32) as u32), taint);
    }

    /// What to add to a copy's shared addresses for each block that it goes to.
    pub fn destinations(&self, multicast: Option<Slot>, start: u64) -> Vec<u64> {
        let Some(ranks) = multicast else { return vec![0] };
        let shift = |rank| self.context.in_block(start, rank as u32).wrapping_sub(start);
        lanes(self.row(ranks)[first(self.mask)] & 0xFFFF).map(shift).collect()
    }

    /// `shifts` are from [`Self::destinations`].
    pub fn store_to_each(&mut self, target: &Request, shifts: &[u64], data: &Data) -> Flow {
        if shifts == [0] {
            return self.store(target, data);
        }
        shifts.iter().try_for_each(|&shift| {
            let addresses = target.addresses.map(|address| address.wrapping_add(shift));
            self.store(&Request { addresses, ..*target }, data)
        })
    }

    /// The variable, if it is a peer's.
    pub fn of_peer(&self, address: u64) -> Option<usize> {
        self.context.variable_at(address).filter(|&it| self.context.rank_of(it) != self.block.rank)
    }

    /// For an instruction that names only its own block's shared memory.
    #[cold]
    pub fn check_is_own(&mut self, addresses: &[u64; 32]) {
        let strays = self.mask & mask_where(|lane| self.of_peer(addresses[lane]).is_some());
        if let Some(variable) = self.of_peer(addresses[first(strays)]).filter(|_| strays != 0) {
            self.report_peer(variable, strays, PeerMisuse::OwnSpace);
        }
    }

    /// Returns false if the access is to a peer that may not be running.
    #[cold]
    pub fn check_peer(&mut self, variable: usize, mask: Mask) -> bool {
        let rank = self.context.rank_of(variable);
        if rank == self.block.rank {
            return true;
        }
        let (peer, warp) =
            (self.context.clusters.block(self.cluster.number, rank), self.warp.index);
        let unaware = mask & !self.block.order.lanes_aware_of(peer as u32, warp);
        let (lanes, misuse) = match unaware {
            0 if !self.cluster.has_ended(rank) => return true,
            0 => (mask, PeerMisuse::Ended),
            _ => (unaware, PeerMisuse::NotStarted),
        };
        self.report_peer(variable, lanes, misuse);
        false
    }

    /// To the race detector, setting a barrier up writes it, and a peer's use of it reads it.
    pub fn note_set_up(&mut self, request: &Request, part: &Part) {
        let record = self.block.order.record(32 * self.warp.index, Kind::WRITE, self.line);
        for lane in lanes(part.mask) {
            let (shadow, offset, order) = self.shadow(part.target, part.offset(lane));
            shadow.access(offset, request.bytes, record.by_lane(lane), order);
        }
    }

    /// Comes before the lanes bring anything to the barrier, so that a wait on it covers this.
    pub fn visit_barrier(&mut self, barrier: u64, mask: Mask) {
        let (Some(variable), (_, words)) = (self.of_peer(barrier), self.words_at((barrier, 8)))
        else {
            return;
        };
        if words.is_empty() || !self.check_peer(variable, mask) {
            return;
        }
        let (order, line) = (&self.block.order, self.outer_line().min(MAX_LINE));
        let (storage, offset) = (&mut self.cluster.shared[variable], 4 * words.start as u32);
        let mut is_early = !storage.is_written(offset, 4);
        for lane in lanes(mask) {
            let visit = order.record(32 * self.warp.index + lane, Kind::READ, line);
            is_early |=
                matches!(storage.shadow.access(offset, 4, visit, order), Some(Finding::Race(_)));
        }
        if is_early {
            self.report_peer(variable, mask, PeerMisuse::BarrierNotSetUp);
        }
    }

    fn report_peer(&mut self, variable: usize, lanes: Mask, misuse: PeerMisuse) {
        let (key, cause) = self.context.peer_fault(self.cluster.number, variable, misuse);
        let place = self.place(lanes);
        self.block.faults.add(key, self.warp.index, lanes, || (cause, place));
    }
}

impl Context<'_> {
    pub fn peer_fault(&self, cluster: u64, variable: usize, misuse: PeerMisuse) -> (Key, Cause) {
        let owner = self.place(0, self.clusters.block(cluster, self.rank_of(variable)), 0).block;
        let array = self.shared[variable].name.clone();
        (
            Key::Peer(self.array_of(Target::Shared(variable)), misuse),
            Cause::Peer { array, owner, misuse },
        )
    }
}

impl Cluster {
    /// A block's end is like a store to all of its shared memory, by all of its threads. Whatever
    /// would race with that may come too late.
    pub fn leave_peers(&mut self, context: &Context, rank: usize) {
        let order = &mut self.blocks[rank].state.order;
        order.block_barrier();
        let (end, count) = (order.record(0, Kind::WRITE, 0), context.program.shared.len());
        let mut late = Vec::new();
        for variable in (rank * count..).take(count).filter(|&it| context.is_users_shared(it)) {
            let storage = &mut self.state.shared[variable];
            for offset in (0..4 * storage.words.len() as u32).step_by(4) {
                if let Some(Finding::Race(access)) = storage.shadow.access(offset, 4, end, order) {
                    late.push((variable, access));
                }
            }
        }
        for (variable, access) in late {
            // A landing is in the name of the block that waited for it, but its copy began here.
            let (misuse, block, thread) = match access.kind() {
                Kind::DEPARTURE => (PeerMisuse::SourceEnded, end.block, 0),
                _ => (PeerMisuse::Ended, access.block, access.thread()),
            };
            let (key, cause) = context.peer_fault(self.state.number, variable, misuse);
            let place = context.place(access.line(), block.into(), thread);
            let faults = &mut self.blocks[context.clusters.find(block.into()).1].state.faults;
            faults.add(key, thread / 32, 1 << (thread % 32), || (cause, place));
        }
    }
}
