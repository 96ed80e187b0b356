//! `mbarrier`: phases that count arrivals and bytes.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::access::{Request, Role};
use super::waits::Awaited;
use super::{Flow, Machine, Stop};
use crate::Cause;
use crate::address::Target;
use crate::alu::Type;
use crate::lanes::{Mask, Row, each, first, lanes, mask_where};
use crate::program::{Address, Slot};
use crate::race::{Kind, Knowledge, Record};

/// By a barrier's address: what its arrivals so far have brought, and what those of the phases that
/// are over did.
pub type Brought = IndexMap<u64, [Knowledge; 2], FxBuildHasher>;

/// What is added to a barrier's counts.
#[derive(Clone, Copy, Default)]
pub struct Change {
    /// The arrivals of every later phase.
    pub expected: i32,
    pub pending: i32,
    pub bytes: i32,
}

impl Change {
    pub fn landed(bytes: u32) -> Self {
        Self { bytes: bytes.cast_signed().wrapping_neg(), ..Self::default() }
    }
}

#[derive(Clone, Copy)]
enum Purpose {
    SetUp,
    Wait,
    Other,
}

/// The state that an `mbarrier` keeps in its 64 bits.
#[derive(Clone, Copy)]
struct Phase {
    parity: u32,
    expected: u32,
    pending: u32,
    /// Of bulk copies, expected and not yet done.
    bytes: u32,
}

impl Phase {
    const FIELD: u64 = (1 << 21) - 1;

    fn unpack(bits: u64) -> Self {
        let [expected, pending, bytes] = [1, 22, 43].map(|at| (bits >> at & Self::FIELD) as u32);
        Self { parity: bits as u32 & 1, expected, pending, bytes }
    }

    fn pack(self) -> u64 {
        let field = |value: u32, at: u32| (u64::from(value) & Self::FIELD) << at;
        u64::from(self.parity)
            | field(self.expected, 1)
            | field(self.pending, 22)
            | field(self.bytes, 43)
    }

    fn turn_if_complete(&mut self) {
        if self.pending == 0 && u64::from(self.bytes) & Self::FIELD == 0 {
            (self.parity, self.pending) = (self.parity ^ 1, self.expected);
        }
    }
}

/// The arrivals and the bytes that the barrier with these bits still waits for.
pub fn outstanding(bits: u64) -> (i32, i32) {
    let phase = Phase::unpack(bits);
    [phase.pending, phase.bytes].map(|field| (field << 11).cast_signed() >> 11).into()
}

impl Machine<'_, '_> {
    pub fn set_up_barrier(&mut self, address: &Address, count: Slot) -> Flow {
        let (counts, barriers) = (*self.row(count), self.barrier_addresses(address));
        self.with_barrier(&barriers, Purpose::SetUp, |lane, phase| {
            *phase = Phase { parity: 0, expected: counts[lane], pending: counts[lane], bytes: 0 }
        })
        .map(drop)
    }

    /// Returns the parity that each lane found.
    pub fn adjust_barrier(
        &mut self,
        barriers: &[u64; 32],
        change: impl Fn(usize) -> Change,
    ) -> Flow<Row> {
        self.with_barrier(barriers, Purpose::Other, |lane, phase| {
            let Change { expected, pending, bytes } = change(lane);
            phase.expected = phase.expected.wrapping_add_signed(expected);
            phase.pending = phase.pending.wrapping_add_signed(pending);
            phase.bytes = phase.bytes.wrapping_add_signed(bytes);
            phase.turn_if_complete();
        })
    }

    /// `phase` is a state from an arrival, or a parity.
    pub fn test_barrier(&mut self, address: &Address, phase: Slot, done: Slot) -> Flow {
        let (awaited, all) = (*self.row(phase), self.mask);
        let is_over = |parities: &Row, lane: usize| (awaited[lane] ^ parities[lane]) & 1;
        let barriers = self.barrier_addresses(address);
        let testers = if self.cluster.in_flight.has_signals() { all } else { 0 };
        for (barrier, together) in by_address(&barriers, testers) {
            let lane = first(together);
            self.mask = 1 << lane;
            // Only as many copies land as it takes to end the phase.
            while is_over(&self.with_barrier(&barriers, Purpose::Other, |_, _| {})?, lane) == 0
                && let Some(change) = self.take_signal(barrier, together)
            {
                self.adjust_barrier(&barriers, |_| change)?;
            }
        }
        self.mask = all;
        let parities = self.with_barrier(&barriers, Purpose::Wait, |_, _| {})?;
        self.set(done, &each(|lane| is_over(&parities, lane)));
        let passed = all & mask_where(|lane| is_over(&parities, lane) != 0);
        for (barrier, together) in by_address(&barriers, if self.is_recording { all } else { 0 }) {
            self.record_test(barrier, parities[first(together)], together & passed != 0);
        }
        for (barrier, together) in by_address(&barriers, passed) {
            if let Some([_, completed]) = self.cluster.brought.get(&barrier) {
                self.block.order.learn(self.warp.index, together, completed);
            }
        }
        Ok(())
    }

    /// What the lanes have done so far comes before the end of their barriers' phases.
    pub fn bring_to_barrier(&mut self, barriers: &[u64; 32]) {
        let arriving = if self.is_checking { self.mask } else { 0 };
        for (barrier, together) in by_address(barriers, arriving) {
            if self.context.has_peers() && self.context.checks_cuda() {
                self.visit_barrier(barrier, together);
            }
            self.block.has_met_in_part = true;
            let brought = self.block.order.arrive(self.warp.index, together);
            self.cluster.brought.entry(barrier).or_default()[0].join(&brought);
        }
    }

    /// The record of a copy, started on this line, that comes before the end of the phase.
    pub fn land_on_barrier(&mut self, barrier: u64, line: u32) -> Record {
        let entry = self.cluster.brought.entry(barrier);
        self.block.order.land(entry.index(), line, &mut entry.or_default()[0])
    }

    pub fn barrier_addresses(&mut self, address: &Address) -> [u64; 32] {
        self.request(address, 8, Type::Unsigned(64), Kind::ATOMIC).addresses
    }

    /// Lets each lane in turn change its barrier. Returns the parity that each found.
    fn with_barrier(
        &mut self,
        &addresses: &[u64; 32],
        purpose: Purpose,
        change: impl Fn(usize, &mut Phase),
    ) -> Flow<Row> {
        let (element, kind) = (Type::Unsigned(64), Kind::ATOMIC);
        let request =
            Request { addresses, mask: self.mask, bytes: 8, element, kind, role: Role::Plain };
        let (mut parities, mut remaining) = ([0; 32], request.mask);
        while let Some(part) = self.next_part(&request, &mut remaining) {
            if !matches!(part.target, Target::Shared(_)) || part.invalid != 0 {
                self.report_stop(self.mask, Cause::Trap);
                return Err(Stop::Halted);
            }
            for lane in lanes(part.mask) {
                let (storage, offset) = self.storage(&part, lane);
                let mut phase = Phase::unpack(storage.get_wide(offset, 8));
                parities[lane] = phase.parity;
                change(lane, &mut phase);
                let changed = storage.put_wide(offset, 8, phase.pack());
                self.cluster.note_change(changed);
                // The timing model follows one block, and takes its peers to keep pace with it.
                if self.is_recording && self.of_peer(addresses[lane]).is_none() {
                    match purpose {
                        Purpose::SetUp => self.record_set_up(addresses[lane]),
                        Purpose::Other => self.record_arrival(addresses[lane], parities[lane]),
                        Purpose::Wait => {}
                    }
                }
                if phase.parity != parities[lane]
                    && let Some([arrived, completed]) =
                        self.cluster.brought.get_mut(&request.addresses[lane])
                {
                    completed.clone_from(arrived);
                }
            }
            match purpose {
                Purpose::Wait => self.note_poll(&request, &part, Awaited::Barrier),
                Purpose::SetUp if self.context.has_peers() && self.context.checks_cuda() => {
                    self.note_set_up(&request, &part)
                }
                _ => {}
            }
        }
        Ok(parities)
    }
}

/// Each address that these lanes give, with the lanes that give it.
fn by_address(addresses: &[u64; 32], mut remaining: Mask) -> impl Iterator<Item = (u64, Mask)> {
    std::iter::from_fn(move || {
        let address = addresses[(remaining != 0).then(|| first(remaining))?];
        let together = remaining & mask_where(|lane| addresses[lane] == address);
        remaining &= !together;
        Some((address, together))
    })
}
