//! Notes the bytes of global memory that a run reads and writes.

use super::access::{Part, Request, Role};
use super::{Machine, grid};
use crate::lanes::{ALL, lanes};
use crate::launch::{Idle, Writers};
use crate::program::{Op, Program};
use crate::race::Scope;
use crate::{Access, ElementSet, Error, Footprints, Launch, Options, Outcome, Progress};

/// How far a value that a thread reads can travel within a launch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Thread,
    Warp,
    Block,
    Grid,
}

fn reach(program: &Program) -> Reach {
    let of_each = program.code.iter().map(|instruction| match &instruction.op {
        Op::Fence(Scope::Device) => Reach::Grid,
        Op::Load(transfer) if transfer.scope.is_some() && program.shared.is_empty() => Reach::Grid,
        Op::Barrier(_) | Op::Async(_) | Op::Fence(_) => Reach::Block,
        Op::Exchange(_) | Op::Matrix(_) => Reach::Warp,
        _ => Reach::Thread,
    });
    let least = if program.shared.is_empty() { Reach::Thread } else { Reach::Block };
    of_each.fold(least, Reach::max)
}

/// As a plain run, but its footprints lack the reads that can have led only to `unneeded`
/// elements. That has a set for each buffer.
pub fn run_for_needed(
    program: &Program,
    launch: &Launch,
    unneeded: Vec<ElementSet>,
    progress: &Progress,
) -> Result<Outcome, Error> {
    let run = |footprints| {
        grid::run(program, launch, &Options { footprints, ..Options::default() }, progress)
    };
    let has_clusters = program.cluster.or(launch.cluster).is_some_and(|shape| shape != [1; 3]);
    let reach = if has_clusters || program.changes_heap { Reach::Grid } else { reach(program) };
    if reach == Reach::Grid || unneeded.iter().all(ElementSet::is_empty) {
        return run(Footprints::All);
    }
    let mut idle = Idle::default();
    for (block, Writers(warps)) in run(Footprints::OfWriters(unneeded))?.writers {
        let [any_needed, any_unneeded] =
            [0, 1].map(|side| warps.iter().any(|writers| writers[side] != 0));
        for (warp, [needed, unneeded]) in warps.into_iter().enumerate() {
            let mask = match reach {
                Reach::Thread => unneeded & !needed,
                Reach::Warp if unneeded != 0 && needed == 0 => ALL,
                Reach::Block if any_unneeded && !any_needed => ALL,
                _ => continue,
            };
            idle.insert((block, warp), mask);
        }
    }
    run(Footprints::Without(idle))
}

impl Writers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Machine<'_, '_> {
    #[inline(always)]
    pub fn leave_footprint(&mut self, request: &Request, part: &Part, index: usize) {
        let (region, access) = (&self.global.regions[index], request.kind.access());
        // What `printf` reads of its own strings is no traffic of the kernel's.
        if !region.keeps_footprint
            || (request.role == Role::Quiet && region.element_bytes.is_none())
        {
            return;
        }
        let mut readers = if access == Access::Write { 0 } else { part.mask };
        match &self.context.options.footprints {
            Footprints::Without(idle) => {
                readers &= !idle.get(&(self.block.number, self.warp.index)).unwrap_or(&0);
            }
            Footprints::OfWriters(unneeded) if access != Access::Read => {
                let unneeded = self.global.buffer_of(index).and_then(|buffer| unneeded.get(buffer));
                let size = region.element_bytes.unwrap_or(1);
                let writers = &mut self.block.writers.0;
                writers.resize(self.context.thread_ids.len(), [0; 2]);
                for lane in lanes(part.mask) {
                    let offset = part.offset(lane);
                    for element in offset / size..(offset + request.bytes as usize).div_ceil(size) {
                        let is_unneeded = unneeded.is_some_and(|set| set.contains(element));
                        writers[self.warp.index][usize::from(is_unneeded)] |= 1 << lane;
                    }
                }
            }
            _ => {}
        }
        let touch =
            |mask, access| region.touch(part.base, &part.offsets, mask, request.bytes, access);
        touch(readers, Access::Read);
        touch(if access == Access::Read { 0 } else { part.mask }, Access::Write);
        touch(if access == Access::Atomic { part.mask } else { 0 }, Access::Atomic);
    }
}
