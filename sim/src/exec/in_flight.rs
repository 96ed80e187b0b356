//! Asynchronous copies that nothing has waited for yet, in a run that looks for CUDA's faults.
//!
//! Each is as slow as a card may be: it lands only when a thread waits for it. Until then its
//! destination must not be touched, nor its source written.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::access::{Part, Request, Role};
use super::batches::Batches;
use super::mbarrier::Change;
use super::proxy::Unfenced;
use super::word_users::WordUsers;
use super::{Context, Flow, Machine, block};
use crate::address::{self, Target};
use crate::fault::Key;
use crate::lanes::{Mask, Row, has, lanes};
use crate::memory::Global;
use crate::program::Queue;
use crate::race::{Kind, MAX_LINE};
use crate::{Cause, CopyEnd, PeerMisuse, Place};

/// Past this many in one warp, the older half land without a wait, as they would have on a card.
const MAX_COPIES: usize = 1 << 16;

#[derive(Default)]
pub struct InFlight {
    /// Those of the whole cluster.
    warps: Vec<WarpCopies>,
    /// As sources, and as destinations.
    words: [WordUsers; 2],
    /// By a barrier's address.
    barriers: FxHashMap<u64, Awaited>,
    started: u64,
    pub batches: Batches,
    pub unfenced: Unfenced,
}

#[derive(Default)]
struct WarpCopies {
    copies: Vec<Pending>,
    /// For each queue, the groups that each lane has committed.
    commits: [Row; 2],
}

#[derive(Clone, Copy)]
struct Starter {
    line: u32,
    /// Where a copy is only mentioned, the cell's call says more than a header's `asm` does.
    outer_line: u32,
    /// Counts through the cluster, in whole warps.
    thread: usize,
}

struct Pending {
    /// Counts up through the cluster's copies.
    number: u64,
    starter: Starter,
    /// The words of its source and of its destination.
    ends: [(Target, Range<usize>); 2],
    completion: Completion,
    group: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    Group(Queue),
    Barrier,
}

#[derive(Default)]
struct Awaited {
    signals: VecDeque<Signal>,
    /// By warp, the lanes that have found the phase unfinished.
    refused: [Mask; 32],
}

/// What a barrier will be told once some of a thread's copies have landed.
struct Signal {
    change: Change,
    thread: usize,
    completion: Completion,
    numbers: Range<u64>,
}

impl InFlight {
    pub fn has_signals(&self) -> bool {
        !self.barriers.is_empty()
    }

    /// How many copies have been put in flight. A tensor copy is one for each run of bytes.
    pub fn started(&self) -> u64 {
        self.started
    }

    /// The line of a copy that has yet to land on any of these bytes.
    pub fn copy_to(&self, target: Target, offset: u32, bytes: u32) -> Option<u32> {
        self.words[CopyEnd::Destination as usize]
            .line(target, offset as usize / 4..(offset + bytes) as usize / 4)
    }

    fn release(&mut self, copy: &mut Pending, end: CopyEnd) {
        let (target, words) = &mut copy.ends[end as usize];
        self.words[end as usize].remove(*target, std::mem::take(words));
    }

    /// A block's shared memory goes when it ends, so a bulk store must have read it by then.
    pub fn report_abandoned(&self, context: &Context, global: &Global, block: &mut block::State) {
        let (count, number) = (context.thread_ids.len(), block.number);
        for copy in
            self.warps.iter().skip(block.rank * count).take(count).flat_map(|warp| &warp.copies)
        {
            let ((source, words), Starter { line, outer_line, thread }) =
                (&copy.ends[0], copy.starter);
            let (&Target::Shared(variable), false) = (source, words.is_empty()) else { continue };
            let thread = thread % (32 * count);
            let place = Place { outer_line, ..context.place(line, number, thread) };
            let (key, cause) = if copy.completion == Completion::Barrier {
                context.peer_fault(
                    context.clusters.find(number).0,
                    variable,
                    PeerMisuse::SourceEnded,
                )
            } else {
                let element = context.element(global, *source, 4 * words.start as i64, 4);
                (Key::Stop(line), Cause::AbandonedCopy { element })
            };
            block.faults.add(key, thread / 32, 1 << (thread % 32), || (cause, place));
        }
    }
}

impl Machine<'_, '_> {
    fn own_copies(&mut self) -> &mut WarpCopies {
        let (own, warps) = (self.warp_in_cluster(), &mut self.cluster.in_flight.warps);
        warps.resize_with(warps.len().max(own + 1), WarpCopies::default);
        &mut warps[own]
    }

    /// The words that can be written, of so many bytes at an address.
    pub fn words_at(&self, (start, bytes): (u64, u32)) -> (Target, Range<usize>) {
        let (target, offset_bits) = self.global.resolve(start);
        let size = match target {
            Target::Shared(index) => self.cluster.shared.get(index).map(|own| 4 * own.words.len()),
            Target::Global(index) => self
                .global
                .regions
                .get(index)
                .filter(|own| own.is_tracked)
                .map(|own| own.bytes.len()),
            _ => None,
        };
        let Some(size) = size else { return (target, 0..0) };
        let offset = address::offset(start, offset_bits);
        let [start, end] = [offset, offset + i64::from(bytes)].map(|at| at.clamp(0, size as i64));
        (target, start as usize / 4..end as usize / 4)
    }

    /// `ends` has the address and the bytes of its source and of its destination.
    pub fn put_in_flight(&mut self, lane: usize, ends: [(u64, u32); 2], completion: Completion) {
        if !self.context.checks_cuda() {
            return;
        }
        let ends = ends.map(|end| self.words_at(end));
        let starter = Starter {
            line: self.line,
            outer_line: self.outer_line().min(MAX_LINE),
            thread: 32 * self.warp_in_cluster() + lane,
        };
        let in_flight = &mut self.cluster.in_flight;
        for ((target, words), users) in ends.iter().zip(&mut in_flight.words) {
            users.add(*target, words.clone(), starter.outer_line);
        }
        let number = in_flight.started;
        in_flight.started += 1;
        let own = self.own_copies();
        let group = match completion {
            Completion::Group(queue) => own.commits[queue as usize][lane],
            Completion::Barrier => 0,
        };
        own.copies.push(Pending { number, starter, ends, completion, group });
        if own.copies.len() > MAX_COPIES {
            for mut copy in Vec::from_iter(own.copies.drain(..MAX_COPIES / 2)) {
                self.cluster.in_flight.release(&mut copy, CopyEnd::Source);
                self.cluster.in_flight.release(&mut copy, CopyEnd::Destination);
            }
        }
    }

    pub fn commit_group(&mut self, queue: Queue) {
        let mask = self.mask;
        let commits = &mut self.own_copies().commits[queue as usize];
        lanes(mask).for_each(|lane| commits[lane] = commits[lane].wrapping_add(1));
    }

    pub fn wait_for_groups(&mut self, queue: Queue, groups: u32, for_reads_only: bool) {
        let mask = self.mask;
        let WarpCopies { copies, commits } = self.own_copies();
        let is_due = |copy: &mut Pending| {
            let lane = copy.starter.thread % 32;
            copy.completion == Completion::Group(queue)
                && has(mask, lane)
                && commits[queue as usize][lane].wrapping_sub(copy.group) > groups
        };
        for mut copy in Vec::from_iter(copies.extract_if(.., is_due)) {
            let lane = copy.starter.thread % 32;
            self.finish_with(&mut copy, CopyEnd::Source, lane, Kind::READ);
            if for_reads_only {
                self.own_copies().copies.push(copy);
            } else {
                self.finish_with(&mut copy, CopyEnd::Destination, lane, Kind::WRITE);
            }
        }
    }

    /// Has each lane's barrier told `change` when the lane's latest `bulk_copies` have landed, or all
    /// its plain ones.
    pub fn signal(
        &mut self,
        barriers: &[u64; 32],
        queue: Queue,
        bulk_copies: u64,
        change: impl Fn(usize) -> Change,
    ) -> Flow {
        self.bring_to_barrier(barriers);
        if !self.context.checks_cuda() {
            return self.adjust_barrier(barriers, change).map(drop);
        }
        let (warp, in_flight) = (self.warp_in_cluster(), &mut self.cluster.in_flight);
        // The lanes have just started their bulk copies, in their order.
        let first =
            in_flight.started.saturating_sub(bulk_copies * u64::from(self.mask.count_ones()));
        for (lane, turn) in lanes(self.mask).zip(0..) {
            let own = first + turn * bulk_copies;
            let (completion, numbers) = match queue {
                Queue::Bulk => (Completion::Barrier, own..own + bulk_copies),
                Queue::Plain => (Completion::Group(queue), 0..in_flight.started),
            };
            let thread = 32 * warp + lane;
            let signals = &mut in_flight.barriers.entry(barriers[lane]).or_default().signals;
            signals.push_back(Signal { change: change(lane), thread, completion, numbers });
        }
        self.cluster.changes += 1;
        Ok(())
    }

    /// Lands the copies behind a barrier's next signal. One test is no wait, so only lanes that
    /// have been refused before get it.
    pub fn take_signal(&mut self, barrier: u64, testers: Mask) -> Option<Change> {
        let in_flight = &mut self.cluster.in_flight;
        let awaited = in_flight.barriers.get_mut(&barrier)?;
        let waiters = awaited.refused[self.warp.index] & testers;
        awaited.refused[self.warp.index] |= testers;
        self.cluster.changes += 1;
        let Signal { change, thread, completion, numbers } =
            awaited.signals.pop_front_if(|_| waiters != 0)?;
        if awaited.signals.is_empty() {
            in_flight.barriers.remove(&barrier);
        }
        let is_due = |copy: &mut Pending| {
            (copy.starter.thread, copy.completion) == (thread, completion)
                && numbers.contains(&copy.number)
        };
        let due = (in_flight.warps.get_mut(thread / 32))
            .map(|warp| Vec::from_iter(warp.copies.extract_if(.., is_due)));
        for mut copy in due.unwrap_or_default() {
            let [(source, read), (target, words)] = copy.ends.clone();
            self.cluster.in_flight.release(&mut copy, CopyEnd::Source);
            self.cluster.in_flight.release(&mut copy, CopyEnd::Destination);
            let landing = self.land_on_barrier(barrier, copy.starter.outer_line);
            for word in words {
                let (shadow, offset, order) = self.shadow(target, 4 * word);
                shadow.announce(landing, order);
                shadow.overwrite(offset, landing);
            }
            // The block that sent it can't wait on this barrier, so it must be told.
            for word in read.filter(|_| matches!(source, Target::Shared(_))) {
                self.shadow(source, 4 * word).0.restore(4 * word as u32, 4, landing.departure());
            }
        }
        Some(change)
    }

    /// To the race detector, the lane that waited makes the copy's access now. So another thread
    /// must wait too, or meet this one first.
    fn finish_with(&mut self, copy: &mut Pending, end: CopyEnd, lane: usize, kind: Kind) {
        let (target, words) = copy.ends[end as usize].clone();
        self.cluster.in_flight.release(copy, end);
        let record =
            self.block.order.record(32 * self.warp.index + lane, kind, copy.starter.outer_line);
        for word in words {
            let (shadow, offset, order) = self.shadow(target, 4 * word);
            shadow.announce(record, order);
            shadow.access(offset, 4, record, order);
        }
    }

    #[inline(always)]
    pub fn check_in_flight(&mut self, request: &Request, part: &Part) {
        if self.context.program.has_async_readers
            && request.kind.writes()
            && let Target::Shared(variable) = part.target
        {
            self.check_no_product_reads(variable, request, part);
            self.note_store(variable, request, part);
        }
        if self.cluster.in_flight.started > 0 {
            // Two copies may fill one place. It can be read once both have landed.
            let is_copy = matches!(request.role, Role::Copy | Role::Bulk);
            if !(is_copy && request.kind.writes()) {
                self.report_in_flight(request, part, CopyEnd::Destination);
            }
            if request.kind.writes() {
                self.report_in_flight(request, part, CopyEnd::Source);
            }
        }
    }

    fn report_in_flight(&mut self, request: &Request, part: &Part, end: CopyEnd) {
        let users = &self.cluster.in_flight.words[end as usize];
        let clashes = lanes(if users.is_empty() { 0 } else { part.mask }).filter_map(|lane| {
            let first = part.offset(lane) / 4;
            Some((lane, users.line(part.target, first..first + request.words())?))
        });
        for (lane, copy_line) in Vec::from_iter(clashes) {
            self.report_too_early(request, part, lane, end, copy_line);
        }
    }

    pub fn report_too_early(
        &mut self,
        request: &Request,
        part: &Part,
        lane: usize,
        end: CopyEnd,
        copy_line: u32,
    ) {
        let (access, place) = (request.kind.access(), self.place(1 << lane));
        let (offset, size) = (part.offset(lane) as i64, request.element.bytes() as u32);
        self.block.faults.add(Key::TooEarly(self.line), self.warp.index, 1 << lane, || {
            let element = self.context.element(self.global, part.target, offset, size);
            (Cause::InFlight { access, element, end, copy_line }, place)
        });
    }
}
