//! The allocations that a program holds, and those that it held.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use memmap2::MmapMut;
use warpbook_gpu::DType;
use warpbook_gpu::sim::Slots;
use warpbook_gpu::simulator::Differences;
use warpbook_worker::{SHARE_BYTES, on_all_cores};

use super::device::Device;

/// What fresh device memory holds, in every word.
pub const POISON: [u8; 4] = (DType::F32.poison() as u32).to_ne_bytes();

/// In the order of their addresses.
const SLOTS: [Slots; 3] = [Slots::LARGE, Slots::SMALL, Slots::VAST];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    Managed,
    Pinned,
    /// The mirror of the program's own memory at `start`.
    Registered {
        start: u64,
    },
}

impl Kind {
    /// Whether it is mapped into the program, at the device's address.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Managed | Self::Pinned)
    }

    pub fn is_on_card(self) -> bool {
        matches!(self, Self::Device | Self::Managed)
    }
}

pub struct Allocation {
    pub kind: Kind,
    /// The one that was current when it was made.
    pub device: Device,
    pub bytes: MmapMut,
    /// A variable's name, or that of the first kernel parameter that it was passed as.
    pub name: Option<String>,
    pub is_variable: bool,
    pub is_constant: bool,
    /// Some of it may still be poison.
    pub may_be_unset: bool,
    /// The symbol of a kernel that made some of that poison, from other unset memory.
    pub unset_by: Option<String>,
    /// The epoch that its last change began.
    pub changed_in: u64,
}

#[derive(Default)]
pub struct Memory {
    pub live: BTreeMap<u64, Allocation>,
    /// The label of each freed allocation, by its address.
    freed: HashMap<u64, String>,
    /// For each of [`SLOTS`]: how many have been used, and those that are free again.
    slots: [(u64, VecDeque<u64>); 3],
    /// The slots that are never free again.
    kept: HashSet<u64>,
    /// Goes up whenever we change anything.
    pub epoch: u64,
}

/// The bytes start at a word.
pub fn has_poison(bytes: &[u8]) -> bool {
    // Unlike a search that stops at the first, a count is vector code.
    let count = |piece: &[u8]| {
        piece.as_chunks().0.iter().map(|word| u32::from(*word == POISON)).sum::<u32>()
    };
    let search = |share: &[u8]| share.chunks(4096).any(|piece| count(piece) > 0);
    on_all_cores(bytes.chunks(SHARE_BYTES), search).contains(&true)
}

pub fn fill_with_poison(bytes: &mut [u8]) {
    on_all_cores(bytes.chunks_mut(SHARE_BYTES), |share| {
        let (words, rest) = share.as_chunks_mut();
        words.fill(POISON);
        rest.copy_from_slice(&POISON[..rest.len()]);
    });
}

impl Allocation {
    pub fn new(kind: Kind, device: Device, bytes: MmapMut) -> Self {
        Self {
            kind,
            device,
            bytes,
            name: None,
            is_variable: false,
            is_constant: false,
            may_be_unset: false,
            unset_by: None,
            changed_in: 0,
        }
    }

    pub fn label(&self) -> String {
        let kind = match self.kind {
            Kind::Device => "device",
            Kind::Managed => "managed",
            Kind::Pinned => "pinned",
            Kind::Registered { .. } => "registered",
        };
        self.name.as_ref().map_or(format!("a {kind} allocation"), |name| format!("`{name}`"))
    }
}

impl Memory {
    /// An address is used again only as a last resort, so that a stale pointer shows.
    pub fn reserve(&mut self, bytes: u64) -> Option<u64> {
        // A large slot catches farther overruns, so the first allocations all get one.
        let is_small =
            bytes <= Slots::SMALL.most_bytes() && self.slots[0].0 >= Slots::LARGE.count / 2;
        let size = if bytes > Slots::LARGE.most_bytes() { 2 } else { usize::from(is_small) };
        let (slots, (used, free)) = (SLOTS[size], &mut self.slots[size]);
        if *used < slots.count {
            *used += 1;
            return Some(slots.address(*used - 1));
        }
        free.pop_front().inspect(|address| drop(self.freed.remove(address)))
    }

    /// A graph allocates at the same address on every launch.
    pub fn keep_slot(&mut self, address: u64) {
        self.kept.insert(address);
    }

    pub fn remove(&mut self, address: u64) -> Option<Allocation> {
        let allocation = self.live.remove(&address)?;
        self.freed.insert(address, allocation.label());
        if !self.kept.contains(&address) {
            let size = SLOTS.iter().rposition(|slots| address >= slots.address(0)).unwrap_or(0);
            self.slots[size].1.push_back(address);
        }
        self.epoch += 1;
        Some(allocation)
    }

    /// The allocation that a pointer came from, and how far it is from its start.
    pub fn find(&self, address: u64) -> Option<(&Allocation, i64)> {
        let (start, _) = Slots::find(address)?;
        Some((self.live.get(&start)?, address.wrapping_sub(start).cast_signed()))
    }

    pub fn kind_at(&self, address: u64) -> Option<Kind> {
        self.find(address).map(|(allocation, _)| allocation.kind)
    }

    /// `None` unless the memory is one device's own.
    pub fn device_at(&self, address: u64) -> Option<Device> {
        self.find(address).and_then(|(own, _)| (own.kind == Kind::Device).then_some(own.device))
    }

    pub fn is_shared(&self, address: u64) -> bool {
        self.kind_at(address).is_some_and(Kind::is_shared)
    }

    /// `None` unless they are all within an allocation.
    pub fn bytes(&self, address: u64, count: usize) -> Option<&[u8]> {
        let (allocation, offset) = self.find(address)?;
        allocation.bytes.get(usize::try_from(offset).ok()?..)?.get(..count)
    }

    pub fn note_unset_by(&mut self, address: u64, symbol: String) {
        if let Some(own) = Slots::find(address).and_then(|(start, _)| self.live.get_mut(&start)) {
            own.unset_by = Some(symbol);
        }
    }

    pub fn freed_name(&self, address: u64) -> Option<&String> {
        self.freed.get(&Slots::find(address)?.0)
    }

    /// So many bytes have been stored in pieces, from `address` on. That may be all of an allocation.
    pub fn review_unset(&mut self, address: u64, stored: u64) {
        let whole = self.live.get_mut(&address).filter(|own| own.bytes.len() as u64 == stored);
        if let Some(own) = whole.filter(|own| own.may_be_unset && !has_poison(&own.bytes)) {
            (own.may_be_unset, own.unset_by) = (false, None);
        }
    }

    /// The range must be within an allocation.
    pub fn store(&mut self, address: u64, new: &[u8]) {
        let found =
            Slots::find(address).and_then(|(start, _)| Some((self.live.get_mut(&start)?, start)));
        let Some((allocation, start)) = found else { return };
        allocation.may_be_unset =
            (allocation.may_be_unset && new.len() < allocation.bytes.len()) || has_poison(new);
        allocation.unset_by.take_if(|_| !allocation.may_be_unset);
        let old = &mut allocation.bytes[(address - start) as usize..][..new.len()];
        let differences = Differences::between(old, new);
        if !differences.is_empty() {
            differences.apply_to(old);
            self.epoch += 1;
            allocation.changed_in = self.epoch;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::ALLOCATIONS;

    #[test]
    fn the_program_knows_every_slot_as_an_allocation() {
        for slots in SLOTS {
            let ends = [slots.address(0), slots.address(slots.count - 1) + slots.most_bytes()];
            assert!(ends.iter().all(|end| ALLOCATIONS.contains(end)));
        }
    }

    fn with_allocation(bytes: usize) -> (Memory, u64) {
        let mut memory = Memory::default();
        let address = memory.reserve(bytes as u64).unwrap();
        let mut allocation = Allocation::new(Kind::Device, 0, MmapMut::map_anon(bytes).unwrap());
        (allocation.name, allocation.may_be_unset) = (Some("x".into()), true);
        memory.live.insert(address, allocation);
        (memory, address)
    }

    #[test]
    fn a_pointer_past_either_end_still_leads_to_its_allocation() {
        let (memory, address) = with_allocation(16);
        let offsets = [address - 4, address + 1000].map(|at| memory.find(at).unwrap().1);
        assert_eq!(offsets, [-4, 1000]);
    }

    #[test]
    fn the_last_byte_of_a_40_gib_allocation_leads_to_its_start() {
        let address = Memory::default().reserve(40 << 30).unwrap();
        assert_eq!(Slots::find(address + (40 << 30) - 1).unwrap().0, address);
    }

    #[test]
    fn a_freed_allocation_keeps_its_name_and_its_address_is_not_reused() {
        let (mut memory, address) = with_allocation(16);
        memory.remove(address);
        assert_ne!(memory.reserve(16), Some(address));
        assert!(memory.find(address + 4).is_none());
        assert_eq!(memory.freed_name(address + 4).unwrap(), "`x`");
    }

    #[test]
    fn an_allocation_may_be_unset_until_all_of_it_is_stored_without_poison() {
        let (mut memory, address) = with_allocation(8);
        let stores: [&[u8]; 3] = [&[1; 4], &[1; 8], &POISON];
        let may_be_unset = stores.map(|bytes| {
            memory.store(address, bytes);
            memory.live[&address].may_be_unset
        });
        assert_eq!(may_be_unset, [true, false, true]);
    }
}
