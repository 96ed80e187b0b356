//! Hands each access to the race detector, and turns what that finds into faults.

use super::Machine;
use super::access::{Part, Request};
use crate::address::{GRID_WORKSPACE_REGION, Target};
use crate::fault::{Faults, Key};
use crate::lanes::{Mask, has};
use crate::memory::PAGE_BYTES;
use crate::race::{Accesses, Finding, Kind, Order, Record, Scope, Shadow};
use crate::trace::MAX_STEPS;
use crate::{Cause, CopyEnd, Element, Fault, Gap, Place};

impl Machine<'_, '_> {
    /// `changed` is the lanes whose store altered what was there.
    #[inline(always)]
    pub fn check_races(&mut self, request: &Request, part: &Part, changed: Mask) {
        let is_watched = match part.target {
            Target::Shared(index) => self.context.is_users_shared(index),
            Target::Global(index) => self.is_checking && self.global.regions[index].is_tracked,
            _ => false,
        };
        if is_watched && part.mask != 0 {
            if let (true, Target::Shared(index)) = (self.context.has_peers(), part.target)
                && !self.check_peer(index, part.mask)
                && self.cluster.has_ended(self.context.rank_of(index))
            {
                return;
            }
            self.check_in_flight(request, part);
            self.record_accesses(request, part, changed);
        }
    }

    /// Of a place in shared or tracked memory, with the offset in it, and the block's order.
    #[inline(always)]
    pub fn shadow(&mut self, target: Target, offset: usize) -> (&mut Shadow, u32, &Order) {
        let cluster = &mut *self.cluster;
        let (storage, offset) = match target {
            Target::Shared(index) => (&mut cluster.shared[index], offset as u32),
            Target::Global(index) => (
                &mut cluster.pages.at(self.global, index, offset).storage,
                offset as u32 % PAGE_BYTES,
            ),
            Target::Local(_) | Target::Nowhere => unreachable!("these have no shadow"),
        };
        (&mut storage.shadow, offset, &self.block.order)
    }

    fn record_accesses(&mut self, request: &Request, part: &Part, changed: Mask) {
        let block = &mut *self.block;
        let record = block.order.record(32 * self.warp.index, request.kind, self.line);
        if let Target::Shared(index) = part.target {
            let (mask, offsets) = (part.mask, part.offsets);
            let accesses = Accesses { record, mask, bytes: request.bytes, offsets };
            if self.cluster.shared[index].shadow.postpone(accesses, &block.order) {
                return;
            }
        }
        for lane in self.lanes_in_turn(request, part.mask) {
            let (shadow, offset, order) = self.shadow(part.target, part.offset(lane));
            let later = record.by_lane(lane);
            if let Some(finding) = shadow.access(offset, request.bytes, later, order) {
                self.take_note(request, part, finding, later, has(changed, lane));
            }
        }
    }

    #[cold]
    fn take_note(
        &mut self,
        request: &Request,
        part: &Part,
        finding: Finding,
        later: Record,
        has_changed: bool,
    ) {
        match finding {
            _ if part.target == Target::Global(GRID_WORKSPACE_REGION) => {}
            Finding::Observed => self.block.evidence.relies_on_order = true,
            Finding::Unordered(earlier) => {
                let line = if later.kind().writes() { earlier.line() } else { later.line() };
                if !self.block.evidence.unordered_reads.contains_key(&line) {
                    let (cause, place) =
                        self.describe_race(request, part, [earlier, later], Gap::NoWait);
                    let fault = Fault { cause, place, threads: 1, reordering: None };
                    self.block.evidence.unordered_reads.insert(line, fault);
                }
            }
            Finding::Race(earlier) if earlier.kind().is_of_barrier() => {
                let end =
                    if earlier.kind().writes() { CopyEnd::Destination } else { CopyEnd::Source };
                self.report_too_early(request, part, later.lane(), end, earlier.line());
            }
            Finding::Race(earlier) => {
                self.report_race(request, part, [earlier, later], has_changed)
            }
        }
    }

    fn report_race(
        &mut self,
        request: &Request,
        part: &Part,
        pair: [Record; 2],
        has_changed: bool,
    ) {
        let ([earlier, later], kinds, target) = (pair, pair.map(Record::kind), part.target);
        let lines = [later.line().min(earlier.line()), later.line().max(earlier.line())];
        let array = self.context.array_of(target);
        let key = match kinds {
            [Kind::WRITE, Kind::WRITE] if !has_changed => Key::Duplicate { target: array, lines },
            [Kind::READ, atomic] if atomic.is_atomic() => Key::Peek(earlier.line()),
            [atomic, Kind::READ] if atomic.is_atomic() => Key::Peek(later.line()),
            _ => Key::Race { target: array, lines },
        };
        let is_suspect = kinds.contains(&Kind::READ);
        let is_triton_at_work = !self.context.checks_cuda()
            && self.context.clusters.are_together(earlier.block, later.block);
        // Triton may have several threads make one store, and chooses one for a scalar's atomic.
        if is_triton_at_work && !matches!(key, Key::Race { .. }) {
            return;
        }
        // Thrust compacts in place, and trusts a flag with no fence to come after a tile's reads.
        let program = self.context.program;
        if program.is_library && program.reads_flags && lines == [0; 2] && kinds[0] == Kind::READ {
            return;
        }
        self.trace_race(request, part, pair, key);
        if is_suspect {
            self.block.evidence.suspects.add(target, part.offset(later.lane()), pair);
        }
        let is_doubt = is_triton_at_work && is_suspect;
        let mut faults = std::mem::take(self.faults(is_doubt));
        let was_grave = faults.is_grave;
        faults.add(key, later.warp(), 1 << later.lane(), || {
            match self.describe_race(request, part, pair, self.gap(pair)) {
                (Cause::Race { element, other, .. }, place)
                    if matches!(key, Key::Duplicate { .. }) =>
                {
                    (Cause::DuplicateWrite { element, other }, place)
                }
                race => race,
            }
        });
        faults.is_grave &= was_grave || !(is_suspect && self.context.trial.suspects.is_some());
        *self.faults(is_doubt) = faults;
    }

    fn trace_race(&mut self, request: &Request, part: &Part, pair: [Record; 2], key: Key) {
        let Some(window) = &self.context.options.trace else { return };
        let is_shown = pair.iter().any(|record| window.contains(&record.block.into()));
        if is_shown
            && !matches!(key, Key::Duplicate { .. })
            && self.block.evidence.raced.len() < MAX_STEPS
        {
            let element = self.element_of(request, part, pair[1].lane());
            self.block.evidence.raced.insert((self.block.number, element));
        }
    }

    fn element_of(&self, request: &Request, part: &Part, lane: usize) -> Element {
        let (offset, size) = (part.offset(lane) as i64, request.element.bytes() as u32);
        self.context.element(self.global, part.target, offset, size)
    }

    fn faults(&mut self, are_doubts: bool) -> &mut Faults {
        if are_doubts { &mut self.block.evidence.doubts } else { &mut self.block.faults }
    }

    fn gap(&self, pair @ [one, other]: [Record; 2]) -> Gap {
        let is_volatile = |kind: Kind| kind.is_strong() && !kind.is_atomic();
        match pair.map(Record::kind) {
            [one, other] if one.scope().min(other.scope()) == Some(Scope::Cluster) => {
                Gap::ClusterScope
            }
            [one, other] if one.is_strong() && other.is_strong() => Gap::Scope,
            _ if one.block != other.block
                && self.context.clusters.are_together(one.block, other.block) =>
            {
                Gap::Peers
            }
            [one, other] if is_volatile(one) || is_volatile(other) => Gap::OneVolatile,
            _ if self.block.has_acquired => Gap::OtherFlag,
            _ if self.block.has_met_in_part => Gap::OtherBarrier,
            _ => Gap::Nothing,
        }
    }

    fn describe_race(
        &self,
        request: &Request,
        part: &Part,
        pair: [Record; 2],
        gap: Gap,
    ) -> (Cause, Place) {
        let ([earlier, later], context) = (pair, self.context);
        let element = self.element_of(request, part, later.lane());
        let other = context.place(earlier.line(), earlier.block.into(), earlier.thread());
        let [other_access, access] = pair.map(|record| record.kind().access());
        (Cause::Race { access, element, other_access, other, gap }, self.place(1 << later.lane()))
    }

    pub fn excuse_peeks(&mut self, request: &Request, part: &Part) {
        let update = self.block.order.record(32 * self.warp.index, request.kind, self.line);
        for lane in self.lanes_in_turn(request, if self.is_checking { part.mask } else { 0 }) {
            let (shadow, offset, order) = self.shadow(part.target, part.offset(lane));
            shadow.settle(order);
            if let Some(line) = shadow.peeked_by(offset, update, order) {
                self.block.faults.excuse(line);
                self.block.evidence.waits.insert(line);
            }
        }
    }
}
