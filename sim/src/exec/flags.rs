//! Fences, and the strong accesses that hand what was fenced from one thread to another.
//!
//! A strong read acquires with no fence after it. PTX asks for one, but NVIDIA's own samples go
//! without.

use super::access::{Part, Request};
use super::{Flow, Machine, Stop};
use crate::address::{GRID_WORKSPACE_REGION, Target};
use crate::race::Scope;

impl Machine<'_, '_> {
    pub fn fence(&mut self, scope: Scope) {
        // Each of Triton's atomics has a fence. With nothing to read a flag, none can matter.
        if self.is_checking && self.context.program.reads_flags {
            self.cluster.has_fenced = true;
            self.block.order.fence(self.warp.index, self.mask, scope);
        }
    }

    /// For a strong access, before its races are sought. `acquires` says that its result is read.
    #[inline(always)]
    pub fn synchronise(&mut self, request: &Request, part: &Part, acquires: bool) -> Flow {
        let has_flags =
            || self.cluster.pages.ledger.as_ref().is_some_and(|it| !it.flags.is_empty());
        let is_visible = matches!(part.target, Target::Global(_) | Target::Shared(_));
        if request.kind.is_strong() && is_visible && (self.cluster.has_fenced || has_flags()) {
            self.pass_flags(request, part, acquires)?;
        }
        Ok(())
    }

    fn pass_flags(&mut self, request: &Request, part: &Part, acquires: bool) -> Flow {
        let kind = request.kind;
        let is_for_device =
            matches!(part.target, Target::Global(_)) && kind.scope() == Some(Scope::Device);
        let is_for_peers = self.context.has_peers() && kind.scope() >= Some(Scope::Cluster);
        // A store to part of a word leaves the flags in the rest of it.
        let adds = kind.is_atomic() || request.bytes < 4;
        for lane in self.lanes_in_turn(request, part.mask) {
            let (block, thread) = (&mut *self.block, 32 * self.warp.index + lane);
            let cluster = &mut *self.cluster;
            let mut device = cluster.pages.ledger.as_mut().filter(|_| is_for_device);
            for word in (part.offset(lane) / 4..).take(request.words()) {
                let (word, order) = ((part.target, word), &mut block.order);
                if acquires {
                    let has_news = block.flags.acquire(word, thread, order)
                        | (is_for_peers && cluster.flags.acquire(word, thread, order))
                        | device.as_ref().is_some_and(|it| it.flags.acquire(word, thread, order));
                    block.has_acquired |= has_news;
                    // A barrier of the grid holds in any order.
                    block.evidence.relies_on_order |=
                        has_news && part.target != Target::Global(GRID_WORKSPACE_REGION);
                }
                if !kind.writes() {
                    continue;
                }
                block.flags.release(word, adds, (thread, Scope::Block), order);
                if is_for_peers {
                    cluster.flags.release(word, adds, (thread, Scope::Cluster), order);
                }
                match &mut device {
                    Some(ledger) => {
                        cluster.has_released |=
                            ledger.flags.release(word, adds, (thread, Scope::Device), order)
                    }
                    None if is_for_device && cluster.is_speculative => {
                        return Err(Stop::NeedsOrder);
                    }
                    None => {}
                }
            }
        }
        Ok(())
    }
}
