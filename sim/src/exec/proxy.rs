//! `wgmma` and the TMA reach shared memory by a path of their own, the async proxy. They see an
//! ordinary store only after a `fence.proxy.async`, by its thread or by one that comes after it.

use rustc_hash::FxHashMap;

use super::Machine;
use super::access::{Part, Request, Role};
use crate::Cause;
use crate::address::Target;
use crate::alu::Type;
use crate::fault::Key;
use crate::lanes::{first, has, lanes};
use crate::race::{Kind, Record};
use crate::swizzle::CHUNK;

/// By shared variable and word: the last ordinary store, until a fence follows it.
pub type Unfenced = FxHashMap<(usize, u32), Record>;

impl Machine<'_, '_> {
    pub fn note_store(&mut self, variable: usize, request: &Request, part: &Part) {
        let store = self.block.order.record(32 * self.warp.index, request.kind, self.line);
        let unfenced = &mut self.cluster.in_flight.unfenced;
        for lane in lanes(part.mask) {
            for word in (part.offsets[lane] / 4..).take(request.words()) {
                match request.role {
                    Role::Copy | Role::Bulk => unfenced.remove(&(variable, word)),
                    _ => unfenced.insert((variable, word), store.by_lane(lane)),
                };
            }
        }
    }

    pub fn fence_proxy(&mut self) {
        let (mask, order) = (self.mask, &self.block.order);
        let fence = order.record(32 * self.warp.index, Kind::READ, self.line);
        self.cluster.in_flight.unfenced.retain(|_, &mut store| {
            let mut likeliest = [store.lane(), first(mask)].into_iter().filter(|&it| has(mask, it));
            !likeliest.any(|lane| order.is_before(store, fence.by_lane(lane)))
        });
    }

    /// For a read of the chunks at these offsets.
    pub fn check_fenced(
        &mut self,
        variable: usize,
        offsets: impl Iterator<Item = u32>,
        element: Type,
    ) {
        let unfenced = &self.cluster.in_flight.unfenced;
        if unfenced.is_empty() {
            return;
        }
        let mut words = offsets.flat_map(|offset| offset / 4..offset / 4 + CHUNK / 4);
        let Some((word, store)) =
            words.find_map(|word| Some((word, *unfenced.get(&(variable, word))?)))
        else {
            return;
        };
        let (place, size) = (self.place(self.mask), element.bytes() as u32);
        let store = self.context.place(store.line(), store.block.into(), store.thread());
        self.block.faults.add(Key::Unfenced(self.line), self.warp.index, self.mask, || {
            let (target, offset) = (Target::Shared(variable), 4 * i64::from(word));
            let element = self.context.element(self.global, target, offset, size);
            (Cause::Unfenced { element, store }, place)
        });
    }

    /// For a copy of so many bytes from a generic address.
    pub fn check_source_fenced(&mut self, (start, bytes): (u64, u32), element: Type) {
        if let (Target::Shared(variable), words) = self.words_at((start, bytes)) {
            self.check_fenced(variable, words.step_by(4).map(|word| 4 * word as u32), element);
        }
    }
}
