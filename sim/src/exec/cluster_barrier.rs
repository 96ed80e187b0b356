//! `barrier.cluster`, at which a thread first arrives and later waits. Threads that have exited
//! count as having arrived.

use super::block::Block;
use super::cluster::Cluster;
use super::warp::{Group, State};
use super::{Context, Machine};
use crate::Checks;
use crate::lanes::ALL;
use crate::memory::Global;
use crate::race::Knowledge;

#[derive(Default)]
pub struct ClusterBarrier {
    has_arrivals: bool,
    /// What the arrivals so far have brought, and what they had when it last opened.
    pub brought: Knowledge,
    completed: Knowledge,
}

impl Machine<'_, '_> {
    pub fn arrive_in_cluster(&mut self) {
        self.warp.arrived |= self.mask;
        self.cluster.barrier.has_arrivals = true;
        self.cluster.changes += 1;
        if self.is_checking {
            self.cluster.barrier.brought.join(&self.block.order.arrive(self.warp.index, self.mask));
        }
    }

    pub fn wait_for_cluster(&mut self, group: &mut Group) {
        if group.mask & !self.warp.admitted != 0 {
            group.state = State::AtCluster;
            return;
        }
        self.warp.admitted &= !group.mask;
        if self.is_checking {
            self.block.order.learn(self.warp.index, group.mask, &self.cluster.barrier.completed);
        }
        self.go_past_barrier(group);
    }
}

impl Block {
    /// All its threads have arrived and wait, so what holds them up is in another block.
    pub fn waits_only_for_peers(&self) -> bool {
        self.warps.iter().all(|warp| {
            warp.live & !warp.arrived == 0
                && warp.groups.iter().all(|group| group.state == State::AtCluster)
        })
    }
}

impl Cluster {
    pub fn open_barrier(&mut self, context: &Context, global: &Global) {
        let barrier = &mut self.state.barrier;
        let mut warps = self.blocks.iter().flat_map(|block| &block.warps);
        if !barrier.has_arrivals || warps.any(|warp| warp.live & !warp.arrived != 0) {
            return;
        }
        for Block { warps, state, .. } in &mut self.blocks {
            let is_checking = context.options.checks != Checks::Basic;
            for warp in warps.iter().filter(|warp| is_checking && warp.live != ALL) {
                barrier.brought.join(&state.order.arrive(warp.index, !warp.live));
            }
        }
        (barrier.has_arrivals, barrier.completed) = (false, barrier.brought.clone());
        self.state.changes += 1;
        for Block { warps, state, .. } in &mut self.blocks {
            state.note_opening();
            for warp in warps {
                warp.admitted = std::mem::take(&mut warp.arrived);
                let mut groups = std::mem::take(&mut warp.groups);
                let mut machine = Machine::new(context, global, &mut self.state, state, warp);
                for group in groups.iter_mut().filter(|group| group.state == State::AtCluster) {
                    machine.focus(group, group.mask);
                    machine.wait_for_cluster(group);
                }
                warp.groups = groups;
            }
        }
    }
}
