//! Atomics.

use super::access::{Data, Part, Request};
use super::unset::Origin;
use super::waits::Awaited;
use super::{Flow, Machine, Stop};
use crate::address::Target;
use crate::alu::Operation;
use crate::lanes::{each, lanes};
use crate::memory::Deferred;
use crate::program::Atomic;
use crate::race::Kind;
use crate::{Cause, Use};

impl Machine<'_, '_> {
    pub fn atomic(&mut self, atomic: &Atomic, data: &mut Data) -> Flow {
        let (combine, bytes) = (atomic.combine, atomic.combine.ty.bytes() as u32);
        let kind = Kind::ATOMIC.within(Some(atomic.scope));
        let request = self.request(&atomic.address, bytes, combine.ty, kind);
        self.block.evidence.has_atomics = true;
        self.use_value(atomic.operands[0], Use::Output);
        let operands = atomic.operands.map(|operand| self.wide(operand));
        data.words[..2].copy_from_slice(
            &[0, 32].map(|shift| each(|lane| (operands[0][lane] >> shift) as u32)),
        );
        data.taints = Default::default();
        let (mut olds, mut remaining) = ([0; 32], request.mask);
        while let Some(part) = self.next_part(&request, &mut remaining) {
            self.observe(&request, &part, data);
            if matches!(part.target, Target::Local(_)) {
                self.report_stop(part.mask, Cause::Trap);
                return Err(Stop::Halted);
            }
            if part.mask == 0 {
                continue;
            }
            self.prepare_to_write(&part)?;
            if combine.operation != Operation::Exchange {
                self.check_is_set(&request, &part)?;
            }
            if !matches!(
                combine.operation,
                Operation::Add | Operation::Increment | Operation::Decrement
            ) {
                self.excuse_peeks(&request, &part);
            }
            if let (Target::Global(region), true) = (part.target, self.cluster.is_speculative) {
                let can_wait = self.context.trial.suspects.is_none()
                    && !matches!(
                        combine.operation,
                        Operation::Exchange | Operation::CompareAndSwap
                    );
                if !can_wait || atomic.result.is_some() {
                    return Err(Stop::NeedsOrder);
                }
                for lane in lanes(part.mask) {
                    let offset = part.offset(lane);
                    self.cluster.pages.at(self.global, region, offset).reduced += 1;
                    self.cluster.pages.deferred.push(Deferred {
                        region,
                        offset,
                        combine,
                        operand: operands[0][lane],
                    });
                }
                self.cluster.changes += 1;
            } else {
                let is_global = matches!(part.target, Target::Global(_));
                self.cluster.has_global_atomics |= is_global;
                let mut changers = 0;
                for lane in self.lanes_in_turn(&request, part.mask) {
                    let (storage, offset) = self.storage(&part, lane);
                    olds[lane] = storage.get_wide(offset, bytes);
                    let changed = storage.put_wide(
                        offset,
                        bytes,
                        combine.apply(
                            olds[lane],
                            [operands[0][lane], operands[1][lane]],
                            is_global,
                        ),
                    );
                    changers |= u32::from(changed) << lane;
                    self.cluster.global_polls =
                        if changed && is_global { 0 } else { self.cluster.global_polls };
                }
                self.cluster.note_change(changers != 0);
                if self.context.trial.suspects.is_some() {
                    self.count_raced_changes(&part, changers);
                }
            }
            if atomic.result.is_some() {
                self.note_poll(&request, &part, Awaited::Flag);
            }
            self.synchronise(&request, &part, atomic.result.is_some())?;
            self.check_races(&request, &part, !0);
        }
        for (to, word) in atomic
            .result
            .into_iter()
            .flat_map(|to| (0..request.words() as u32).map(move |word| (to, word)))
        {
            self.set(to.plus(word), &each(|lane| (olds[lane] >> (32 * word)) as u32));
        }
        Ok(())
    }

    fn check_is_set(&mut self, request: &Request, part: &Part) -> Flow {
        let (global, mut unset) = (self.global, 0);
        for lane in lanes(if self.is_checking { part.mask } else { 0 }) {
            let (storage, offset) = self.storage(part, lane);
            let is_poison = |index: usize| {
                global.regions[index].is_unset(
                    storage.words[offset as usize / 4],
                    part.offset(lane),
                    request.bytes,
                )
            };
            let started_unset =
                if let Target::Global(index) = part.target { is_poison(index) } else { true };
            unset |= u32::from(started_unset && !storage.is_written(offset, request.bytes)) << lane;
        }
        if unset == 0 {
            return Ok(());
        }
        // An earlier block may have set it by now.
        if self.cluster.is_speculative {
            return Err(Stop::NeedsOrder);
        }
        let taint = self.originate(
            unset,
            Origin::Memory {
                target: part.target,
                base: part.base,
                offsets: Box::new(part.offsets),
                lanes: unset,
                element_bytes: request.bytes,
                is_fragment: false,
            },
        );
        self.use_taint(taint, Use::Output);
        Ok(())
    }
}
