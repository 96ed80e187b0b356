//! `cp.async` and bulk copies. Their bytes move at once, and [`super::in_flight`] keeps the kernel
//! off them until it has waited.

use super::access::{Data, Request, Role};
use super::in_flight::Completion;
use super::mbarrier::Change;
use super::{Flow, Machine};
use crate::Cause;
use crate::alu::Type;
use crate::fault::Key;
use crate::lanes::{each, first, lanes, mask_where};
use crate::program::{Address, Async, Queue, Slot, Transfer};
use crate::race::Kind;

/// More than any shared memory holds.
const MAX_BULK_BYTES: u32 = 1 << 20;
const BULK_UNIT: u32 = 16;

impl Machine<'_, '_> {
    pub fn asynchronous(&mut self, step: &Async, data: &mut Data) -> Flow {
        match *step {
            Async::Copy { ref to, ref from, bytes, present_bytes } => {
                self.start_copy(to, from, bytes, present_bytes, data)?
            }
            Async::BulkCopy { ref to, ref from, bytes, ref barrier, multicast: None } => {
                self.copy_in_bulk([from, to], bytes, barrier.as_ref(), None, data)?
            }
            Async::BulkCopy { ref to, ref from, bytes, ref barrier, multicast } => {
                let all = self.mask;
                for lane in lanes(all) {
                    self.mask = 1 << lane;
                    self.copy_in_bulk([from, to], bytes, barrier.as_ref(), multicast, data)?;
                }
                self.mask = all;
            }
            Async::Store { ref transfer, ref barrier } => {
                self.start_store(transfer, barrier, data)?
            }
            Async::TensorCopy(ref copy) => self.copy_tensor(copy, data)?,
            Async::ProxyFence => self.fence_proxy(),
            Async::Commit(queue) => self.commit_group(queue),
            Async::Wait { queue, groups, for_reads_only } => {
                self.wait_for_groups(queue, groups, for_reads_only)
            }
            Async::ArriveAfterCopies { ref address, is_expected } => {
                let address = &self.barrier_addresses(address);
                if !is_expected {
                    self.adjust_barrier(address, |_| Change { pending: 1, ..Change::default() })?;
                }
                self.signal(address, Queue::Plain, 0, |_| Change {
                    pending: -1,
                    ..Change::default()
                })?
            }
            Async::BarrierBytes { ref address, bytes, are_done } => {
                let sizes = self.row(bytes).map(u32::cast_signed);
                let address = &self.barrier_addresses(address);
                if are_done {
                    self.bring_to_barrier(address);
                }
                self.adjust_barrier(address, |lane| Change {
                    bytes: if are_done { sizes[lane].wrapping_neg() } else { sizes[lane] },
                    ..Change::default()
                })?;
            }
            Async::BarrierInit { ref address, count } => self.set_up_barrier(address, count)?,
            Async::BarrierArrive { ref address, count, drops, state } => {
                let fewer = self.row(count).map(|count| count.cast_signed().wrapping_neg());
                let address = &self.barrier_addresses(address);
                self.bring_to_barrier(address);
                let parities = self.adjust_barrier(address, |lane| Change {
                    expected: if drops { fewer[lane] } else { 0 },
                    pending: fewer[lane],
                    bytes: 0,
                })?;
                if let Some(to) = state {
                    self.set(to, &parities);
                    self.set(to.plus(1), &parities);
                }
            }
            Async::BarrierTest { ref address, phase, done } => {
                self.test_barrier(address, phase, done)?
            }
        }
        Ok(())
    }

    /// Its source, then its destination.
    pub fn ends(&mut self, [from, to]: [&Address; 2], bytes: u32, role: Role) -> [Request; 2] {
        [
            Request { role, ..self.request(from, bytes, Type::Unsigned(32), Kind::READ) },
            Request { role, ..self.request(to, bytes, Type::Unsigned(32), Kind::WRITE) },
        ]
    }

    /// What lies past a lane's `present_bytes` is filled with zeros, and is not read.
    fn start_copy(
        &mut self,
        to: &Address,
        from: &Address,
        bytes: u32,
        present_bytes: Slot,
        data: &mut Data,
    ) -> Flow {
        let present = self.row(present_bytes);
        let present = each(|lane| present[lane].min(bytes));
        let [source, target] = self.ends([from, to], bytes, Role::Copy);
        let whole = source.mask & mask_where(|lane| present[lane] == bytes);
        self.load(&Request { mask: whole, ..source }, data)?;
        let partial = source.mask & mask_where(|lane| (1..bytes).contains(&present[lane]));
        for byte in (0..bytes).filter(|_| partial != 0) {
            let (mask, mut one) =
                (partial & mask_where(|lane| byte < present[lane]), Data::default());
            let addresses = source.addresses.map(|address| address.wrapping_add(byte.into()));
            self.load(
                &Request { addresses, mask, bytes: 1, role: Role::Quiet, ..source },
                &mut one,
            )?;
            lanes(mask).for_each(|lane| {
                data.words[byte as usize / 4][lane] |= one.words[0][lane] << (8 * (byte % 4))
            });
        }
        self.mask_off_copy(source.mask & !whole, data);
        self.store(&target, data)?;
        for lane in lanes(if self.context.checks_cuda() { self.mask } else { 0 }) {
            let ends = [(source.addresses[lane], present[lane]), (target.addresses[lane], bytes)];
            self.put_in_flight(lane, ends, Completion::Group(Queue::Plain));
        }
        Ok(())
    }

    fn start_store(&mut self, transfer: &Transfer, barrier: &Address, data: &mut Data) -> Flow {
        let &Transfer { ref address, bytes, element, .. } = transfer;
        let target =
            Request { role: Role::Copy, ..self.request(address, bytes, element, Kind::WRITE) };
        self.gather(&transfer.words, data);
        self.store(&target, data)?;
        for lane in lanes(self.mask) {
            self.put_in_flight(
                lane,
                [(0, 0), (target.addresses[lane], bytes)],
                Completion::Barrier,
            );
        }
        let barriers = self.barrier_addresses(barrier);
        self.signal(&barriers, Queue::Bulk, 1, |_| Change::landed(bytes))
    }

    /// A multicast is for one lane at a time.
    fn copy_in_bulk(
        &mut self,
        addresses: [&Address; 2],
        bytes: Slot,
        barrier: Option<&Address>,
        multicast: Option<Slot>,
        data: &mut Data,
    ) -> Flow {
        let sizes = *self.row(bytes);
        let ragged = self.mask & mask_where(|lane| !sizes[lane].is_multiple_of(BULK_UNIT));
        if ragged != 0 {
            let fault = (Cause::RaggedBulkCopy { bytes: sizes[first(ragged)] }, self.place(ragged));
            self.block.faults.add(Key::Alignment(self.line), self.warp.index, ragged, || fault);
        }
        let [mut source, mut target] = self.ends(addresses, BULK_UNIT, Role::Bulk);
        let [from, to] = [source.addresses, target.addresses];
        let shifts = self.destinations(multicast, to[first(self.mask)]);
        let (moved, lead) = (sizes.map(|bytes| bytes.min(MAX_BULK_BYTES)), first(self.mask));
        let mut moving = self.mask;
        if moving == 1 << lead && !self.minds_who_loads(from[lead]) {
            let bytes = (0..moved[lead].into()).step_by(BULK_UNIT as usize);
            let ends = bytes.map(|byte| [from[lead], to[lead]].map(|at| at.wrapping_add(byte)));
            self.load_across_lanes(&Vec::from_iter(ends), Type::Unsigned(32), &shifts, data)?;
            moving = 0;
        }
        for done in (0..MAX_BULK_BYTES).step_by(BULK_UNIT as usize) {
            let mask = moving & mask_where(|lane| done < sizes[lane]);
            if mask == 0 {
                break;
            }
            (source.mask, target.mask) = (mask, mask);
            self.load(&source, data)?;
            self.store_to_each(&target, &shifts, data)?;
            for request in [&mut source, &mut target] {
                request.addresses = request.addresses.map(|at| at.wrapping_add(BULK_UNIT.into()));
            }
        }
        for lane in lanes(self.mask) {
            let source = (from[lane], moved[lane]);
            self.record_runs(&[if barrier.is_some() { source } else { (to[lane], moved[lane]) }]);
            self.count_bulk_copy([source, (to[lane], moved[lane] * shifts.len() as u32)]);
            self.check_source_fenced(source, Type::Unsigned(32));
        }
        let completion = barrier.map_or(Completion::Group(Queue::Bulk), |_| Completion::Barrier);
        for shift in shifts {
            for lane in lanes(self.mask) {
                let ends = [from[lane], to[lane].wrapping_add(shift)].map(|at| (at, moved[lane]));
                self.put_in_flight(lane, ends, completion);
            }
            if let Some(barrier) = barrier {
                let barriers = self.barrier_addresses(barrier).map(|it| it.wrapping_add(shift));
                self.signal(&barriers, Queue::Bulk, 1, |lane| Change::landed(sizes[lane]))?;
            }
        }
        Ok(())
    }
}
