//! The committed groups of `wgmma`s, each of which runs until a warp waits for it.
//!
//! A warpgroup's warps meet at each commit, and the wait of any one of them covers all four. Kernels
//! rely on that when a single thread hands a tile back. The meeting orders no other access.

use rustc_hash::FxHashMap;

use super::access::{Part, Request};
use super::{Context, Machine};
use crate::address::Target;
use crate::alu::Type;
use crate::fault::Key;
use crate::lanes::lanes;
use crate::program::SumsUse;
use crate::race::{Kind, MAX_LINE, Record};
use crate::swizzle::CHUNK;
use crate::{Access, Cause, Checks, CopyEnd, Gap};

#[derive(Default)]
pub struct Batches {
    /// Those of the whole cluster.
    warps: Vec<WarpBatches>,
    /// By shared variable and warpgroup: the last `wgmma` to read each chunk.
    readers: FxHashMap<(usize, usize), Vec<Option<Started>>>,
}

#[derive(Default)]
struct WarpBatches {
    /// How many it has started.
    products: usize,
    committed: usize,
    /// The wait that ended each batch.
    waits: Vec<Record>,
    /// By [`SumsUse`]'s numbers: the `wgmma` whose result each register holds.
    sums: Vec<Option<Started>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Started {
    batch: usize,
    /// Counts up through the warp's products.
    number: usize,
    warp: usize,
    line: u32,
}

impl Context<'_> {
    /// Triton's registers are its compiler's business.
    fn watches_sums(&self) -> bool {
        matches!(self.options.checks, Checks::Basic | Checks::Cuda)
    }
}

impl Machine<'_, '_> {
    fn own_batches(&mut self) -> &mut WarpBatches {
        let (context, own) = (self.context, self.warp_in_cluster());
        let (warps, program) = (&mut self.cluster.in_flight.batches.warps, context.program);
        warps.resize_with(context.clusters.size * context.thread_ids.len(), || WarpBatches {
            sums: vec![None; program.sum_registers],
            ..WarpBatches::default()
        });
        &mut warps[own]
    }

    fn started_here(&mut self) -> Option<Started> {
        let &mut WarpBatches { committed: batch, products: number, .. } = self.own_batches();
        Some(Started {
            batch,
            number,
            warp: self.warp.index,
            line: self.outer_line().min(MAX_LINE),
        })
    }

    pub fn commit_batch(&mut self) {
        self.own_batches().committed += 1;
    }

    pub fn wait_for_batches(&mut self, left: usize) {
        let wait = self.block.order.record(32 * self.warp.index, Kind::READ, self.line);
        let WarpBatches { committed, waits, .. } = self.own_batches();
        waits.resize(committed.saturating_sub(left).max(waits.len()), wait);
    }

    /// Comes last in each `wgmma`.
    pub fn put_sums_in_flight(&mut self, registers: &[usize]) {
        let registers = if self.context.watches_sums() { registers } else { &[] };
        let (started, own) = (self.started_here(), self.own_batches());
        registers.iter().for_each(|&register| own.sums[register] = started);
        own.products += 1;
    }

    pub fn use_sums(&mut self, SumsUse { read, written, is_move }: &SumsUse) {
        if !self.context.watches_sums() {
            return;
        }
        let WarpBatches { committed, waits, sums, .. } = self.own_batches();
        let latest = read.iter().filter_map(|&register| sums[register]).max();
        written.iter().for_each(|&register| sums[register] = latest.filter(|_| *is_move));
        let Some(Started { batch, line, .. }) =
            latest.filter(|it| !is_move && it.batch >= waits.len())
        else {
            return;
        };
        let cause = Cause::UnfinishedSums { product_line: line, is_committed: batch < *committed };
        let place = self.place(self.mask);
        self.block.faults.add(Key::TooEarly(line), self.warp.index, self.mask, || (cause, place));
    }

    /// Checks the stores to a factor's chunks so far, and keeps later ones off them.
    pub fn read_until_wait(&mut self, variable: usize, offsets: &[u32], element: Type) {
        self.check_factor(variable, offsets, element);
        let (started, chunks) =
            (self.started_here(), self.cluster.shared[variable].words.len() / 4);
        let readers = self.cluster.in_flight.batches.readers.entry((variable, self.warp.index / 4));
        let readers = readers.or_insert_with(|| vec![None; chunks]);
        offsets.iter().for_each(|offset| readers[(offset / CHUNK) as usize] = started);
    }

    fn check_factor(&mut self, variable: usize, offsets: &[u32], element: Type) {
        let (target, context, block) = (Target::Shared(variable), self.context, &*self.block);
        let read = block.order.record(32 * self.warp.index, Kind::READ, self.line);
        let at = |offset: u32| {
            context.element(self.global, target, offset.into(), element.bytes() as u32)
        };
        let too_early = |offset, copy_line| {
            let (access, end) = (Access::Read, CopyEnd::Destination);
            (
                Key::TooEarly(self.line),
                Cause::InFlight { access, element: at(offset), end, copy_line },
            )
        };
        // A tile is mostly the work of one copy, which need be looked at only once.
        let mut ordered = Record::default();
        let fault = offsets.iter().find_map(|&offset| {
            if let Some(copy_line) = self.cluster.in_flight.copy_to(target, offset, CHUNK) {
                return Some(too_early(offset, copy_line));
            }
            let write =
                self.cluster.shared[variable].shadow.writes(offset, CHUNK).find(|&write| {
                    std::mem::replace(&mut ordered, write) != write
                        && !block.order.is_before(write, read)
                })?;
            if write.kind() == Kind::LANDING {
                return Some(too_early(offset, write.line()));
            }
            let cause = Cause::Race {
                access: Access::Read,
                element: at(offset),
                other_access: write.kind().access(),
                other: context.place(write.line(), write.block.into(), write.thread()),
                gap: if write.block != read.block {
                    Gap::Peers
                } else if block.has_met_in_part {
                    Gap::OtherBarrier
                } else {
                    Gap::Nothing
                },
            };
            let lines = [self.line.min(write.line()), self.line.max(write.line())];
            Some((Key::Race { target: context.array_of(target), lines }, cause))
        });
        match fault {
            Some((key, cause)) => {
                let place = self.place(self.mask);
                self.block.faults.add(key, self.warp.index, self.mask, || (cause, place));
            }
            None => self.check_fenced(variable, offsets.iter().copied(), element),
        }
    }

    /// For a store, which must come after a wait for each `wgmma` that has read its place.
    pub fn check_no_product_reads(&mut self, variable: usize, request: &Request, part: &Part) {
        let (Batches { warps, readers }, order) =
            (&self.cluster.in_flight.batches, &self.block.order);
        let (mut clashes, count) = (Vec::new(), self.context.thread_ids.len());
        let owners = warps.iter().skip(self.context.rank_of(variable) * count).take(count);
        for (&(_, warpgroup), readers) in readers.iter().filter(|(key, _)| key.0 == variable) {
            for lane in lanes(part.mask) {
                let store = order.record(32 * self.warp.index + lane, request.kind, self.line);
                let is_running = |started: &Started| {
                    let members = owners.clone().skip(4 * warpgroup).take(4);
                    let mut waits = members.filter_map(|warp| warp.waits.get(started.batch));
                    !waits.any(|&wait| order.is_before(wait, store))
                };
                let chunks = readers.iter().skip((part.offsets[lane] / CHUNK) as usize);
                let chunks = chunks.take(request.bytes.div_ceil(CHUNK) as usize);
                clashes.extend(chunks.flatten().copied().find(is_running).map(|it| (lane, it)));
            }
        }
        for (lane, reader) in clashes {
            self.report_overwrite(request, part, lane, reader);
        }
    }

    fn report_overwrite(&mut self, request: &Request, part: &Part, lane: usize, reader: Started) {
        let (target, size) = (part.target, request.element.bytes() as u32);
        let element = self.context.element(self.global, target, part.offsets[lane].into(), size);
        // If this warp has yet to start the same `wgmma`, what it lacks is a barrier and not a wait.
        let is_own =
            matches!(target, Target::Shared(it) if self.context.rank_of(it) == self.block.rank);
        let is_behind = is_own
            && reader.warp / 4 == self.warp.index / 4
            && self.own_batches().products <= reader.number;
        let (key, cause) = if is_behind {
            let lines = [self.line.min(reader.line), self.line.max(reader.line)];
            let other = self.context.place(reader.line, self.block.number, 32 * reader.warp);
            let (access, other_access, gap) = (request.kind.access(), Access::Read, Gap::Nothing);
            (
                Key::Race { target: self.context.array_of(target), lines },
                Cause::Race { access, element, other_access, other, gap },
            )
        } else {
            (Key::TooEarly(self.line), Cause::FactorInUse { element, product_line: reader.line })
        };
        let place = self.place(1 << lane);
        self.block.faults.add(key, self.warp.index, 1 << lane, || (cause, place));
    }
}
