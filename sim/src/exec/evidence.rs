//! What a run shows besides its faults, for [`super::trials`] to go by.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Machine;
use super::access::{Data, Part, Request};
use super::unset::Origin;
use crate::address::Target;
use crate::fault::Faults;
use crate::lanes::{Mask, lanes, mask_where};
use crate::race::{Kind, Record};
use crate::trace::MAX_STEPS;
use crate::{Element, Fault, Use};

#[derive(Default)]
pub struct Evidence {
    /// A flag or an atomic put two accesses in order, as it may not do when others run first.
    pub relies_on_order: bool,
    pub has_atomics: bool,
    /// By the read's line: a strong read that is in no order with a write to its place.
    pub unordered_reads: IndexMap<u32, Fault, FxBuildHasher>,
    /// The lines of reads that are right even so: they wait, or an atomic checks them.
    pub waits: FxHashSet<u32>,
    /// For [`crate::Trace::raced`].
    pub raced: IndexSet<(u64, Element), FxBuildHasher>,
    pub suspects: Suspects,
    /// Races within one of Triton's programs. It often has several threads load one element, and
    /// uses only that of the thread which stores it, so these count only if their values are used.
    pub doubts: Faults,
    /// The rest is of the values that [`super::Trial::suspects`] read.
    pub were_branched_on: bool,
    /// One went into a result or an index, or a loop waited on it.
    pub did_harm: bool,
    /// A racing store changed one place twice.
    pub were_rewritten: bool,
    /// The places that they have changed.
    pub changed: FxHashSet<(Target, usize)>,
}

/// The races between a plain read and a write.
#[derive(Default, Clone)]
pub struct Suspects {
    /// By array: the lines of those reads and writes.
    lines: FxHashSet<(Target, u32)>,
    /// By array and offset: the write.
    writes: FxHashMap<(Target, usize), Record>,
}

impl Evidence {
    /// The unordered reads that nothing excuses, each with its line.
    pub fn unwaited(&self) -> impl Iterator<Item = (u32, &Fault)> {
        let reads = self.unordered_reads.iter().map(|(&line, fault)| (line, fault));
        reads.filter(|(line, _)| !self.waits.contains(line))
    }

    pub fn merge(&mut self, block: Self) {
        self.relies_on_order |= block.relies_on_order;
        self.has_atomics |= block.has_atomics;
        for (line, fault) in block.unordered_reads {
            self.unordered_reads.entry(line).or_insert(fault);
        }
        self.waits.extend(block.waits);
        self.raced.extend(block.raced.into_iter().take(MAX_STEPS.saturating_sub(self.raced.len())));
        self.suspects.merge(block.suspects);
        self.doubts.merge(block.doubts);
        self.were_branched_on |= block.were_branched_on;
        self.did_harm |= block.did_harm;
        self.were_rewritten |= block.were_rewritten;
        for place in block.changed.into_iter().filter(|it| matches!(it.0, Target::Global(_))) {
            self.were_rewritten |= !self.changed.insert(place);
        }
    }
}

impl Suspects {
    pub fn add(&mut self, target: Target, offset: usize, pair: [Record; 2]) {
        self.lines.extend(pair.map(|record| (target, record.line())));
        self.writes.insert((target, offset), pair[usize::from(pair[1].kind().writes())]);
    }

    pub fn merge(&mut self, other: Self) {
        self.lines.extend(other.lines);
        self.writes.extend(other.writes);
    }
}

impl Machine<'_, '_> {
    /// The lanes of a plain access that are at a suspect's line and place, and for which `is_wanted`
    /// holds, given the write there.
    fn suspect_lanes(&self, part: &Part, is_wanted: impl Fn(usize, Record) -> bool) -> Mask {
        let suspects = self.context.trial.suspects;
        suspects.filter(|it| it.lines.contains(&(part.target, self.line))).map_or(0, |suspects| {
            part.mask
                & mask_where(|lane| {
                    let write = suspects.writes.get(&(part.target, part.offset(lane)));
                    write.is_some_and(|&write| is_wanted(lane, write))
                })
        })
    }

    /// Follows what a racing read gives, as an unset value is followed.
    #[cold]
    pub fn mark_raced(&mut self, request: &Request, part: &Part, data: &mut Data) {
        let is_global = matches!(part.target, Target::Global(_)) || self.context.has_peers();
        let lanes = self.suspect_lanes(part, |lane, write| {
            write.thread() != 32 * self.warp.index + lane
                || (is_global && u64::from(write.block) != self.block.number)
        });
        if lanes != 0 && request.kind == Kind::READ {
            let taint = self.originate(lanes, Origin::Raced);
            data.taints[..request.words()].iter_mut().for_each(|own| own.join(taint));
            if self.context.checks_cuda() && self.is_waiting(request, part) {
                self.note_harm();
            }
        }
    }

    #[cold]
    pub fn count_raced_changes(&mut self, part: &Part, changed: Mask) {
        for lane in lanes(changed & self.suspect_lanes(part, |_, _| true)) {
            let evidence = &mut self.block.evidence;
            evidence.were_rewritten |= !evidence.changed.insert((part.target, part.offset(lane)));
        }
    }

    pub fn use_raced(&mut self, used_as: Use) {
        match used_as {
            Use::Condition => self.block.evidence.were_branched_on = true,
            Use::Output | Use::Address => self.note_harm(),
        }
    }

    fn note_harm(&mut self) {
        // The run then ends as soon as it would have at the race itself.
        (self.block.evidence.did_harm, self.block.faults.is_grave) = (true, true);
    }
}
