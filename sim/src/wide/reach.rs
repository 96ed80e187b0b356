//! Finds what an access reaches, checks its bounds and alignment, and notes it for the other checks.

use super::compile::{Access, Register};
use super::pattern::PatternId;
use super::races::Entry;
use super::value::{VARYING, Value, joined};
use super::{Array, Doubt, Flow, Worker};
use crate::address::{self, FIRST_VARIABLE, Target};
use crate::{Access as Kind, Region};

/// An instruction stops keeping patterns once this many more were new than were known.
const MAX_NEW_PATTERNS: u32 = 128;
/// A checked access takes the interpreter at least as long as this many other instructions.
const ACCESS_WORK: u64 = 10;

#[derive(Clone, Copy)]
pub struct Reach {
    pub array: Array,
    /// Of the pattern's start, in the array.
    pub origin: usize,
    pub pattern: PatternId,
}

/// What an instruction reached last time, and is likely to again.
#[derive(Clone, Default)]
pub struct Site {
    /// An address's shape, and the groups' stamp.
    pub key: Option<(u32, u64)>,
    /// Of a matrix's rows.
    pub stride_bytes: u32,
    pub pattern: PatternId,
    /// Of the shape's differences, among the active threads.
    pub least: i32,
    new_patterns: u32,
    pub window: Window,
    /// The phase and the address of a strong load.
    polled: (u64, u64),
}

/// An array's addresses.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub start: u64,
    pub length: u64,
    pub array: Array,
    pub is_watched: bool,
    pub keeps_touches: bool,
}

impl Worker<'_> {
    /// Whether the first active thread's address is in local memory.
    #[inline(always)]
    pub fn is_local(&mut self, access: &Access, base: [Register; 2]) -> bool {
        access.scope.is_some() && {
            let base = self.registers.wide_of_thread(base, self.groups.active.first);
            matches!(address::resolve(access.address(base)).0, Target::Local(_))
        }
    }

    #[inline(always)]
    pub fn reach(
        &mut self,
        at: usize,
        access: &Access,
        base: [Register; 2],
        kind: Kind,
    ) -> Flow<Reach> {
        let (pattern, lowest) = match self.known_pattern(at, access, base) {
            Some(found) => found,
            None => self.new_pattern(at, access, base)?,
        };
        self.reach_with(at, access, pattern, access.address(lowest), access.bytes, kind)
    }

    /// `address` is the pattern's lowest.
    #[inline(always)]
    pub fn reach_with(
        &mut self,
        at: usize,
        access: &Access,
        id: PatternId,
        address: u64,
        alignment: u32,
        kind: Kind,
    ) -> Flow<Reach> {
        if address.wrapping_sub(self.sites[at].window.start) >= self.sites[at].window.length {
            self.sites[at].window = self.window(address, kind)?;
        }
        let (Window { start, length, array, is_watched, keeps_touches }, pattern) =
            (self.sites[at].window, self.patterns.get(id));
        let origin = (address - start) as usize;
        self.work += ACCESS_WORK * u64::from(pattern.active.warp_count);
        let is_aligned = (address as u32 | pattern.offset_bits) & (alignment - 1) == 0;
        if !is_aligned || origin as u64 + u64::from(pattern.span) > length {
            return Err(Doubt::Unsure);
        }
        if keeps_touches && let Array::Global(region) = array {
            self.touches.note(
                region as usize,
                kind,
                id,
                origin,
                pattern.shortest_run as usize,
                &self.patterns,
            )?;
        }
        if is_watched {
            let is_strong = access.is_strong;
            let entry = Entry {
                array,
                origin,
                stretch: 0,
                kind,
                is_strong,
                pattern: Some(id),
                meetings: 0,
            };
            self.races.note(entry, &mut self.patterns)?;
        }
        if access.is_strong && kind != Kind::Atomic {
            self.block.has_strong_access = true;
            // It may be waiting for threads that can't run meanwhile.
            let now = (self.phase, address);
            if kind == Kind::Read && std::mem::replace(&mut self.sites[at].polled, now) == now {
                return Err(Doubt::Unsure);
            }
        }
        Ok(Reach { array, origin, pattern: id })
    }

    /// The pattern and the lowest base of addresses whose shape has come up before.
    #[inline(always)]
    fn known_pattern(
        &mut self,
        at: usize,
        access: &Access,
        base: [Register; 2],
    ) -> Option<(PatternId, u64)> {
        let ([low, high], site) =
            ([self.registers.get(base[0]), self.registers.get(base[1])], &mut self.sites[at]);
        (high.shape == 0).then_some(())?;
        let key = Some((low.shape, self.groups.stamp));
        if site.key != key {
            (low.shape & VARYING == 0).then_some(())?;
            let found = self.patterns.by_shape.get(&(
                low.shape,
                access.bytes,
                self.groups.active.threads,
            ))?;
            (site.key, (site.pattern, site.least)) = (key, *found);
        }
        let lowest = low.bits.wrapping_add_signed(site.least);
        lowest.checked_add(self.patterns.get(site.pattern).span - 1)?;
        Some((site.pattern, joined([lowest, high.bits])))
    }

    #[inline(never)]
    fn new_pattern(
        &mut self,
        at: usize,
        access: &Access,
        base: [Register; 2],
    ) -> Flow<(PatternId, u64)> {
        self.require_all_set(&base)?;
        let active = &self.groups.active;
        let halves = base.map(|half| self.registers.source(half, active.warps));
        let (passing, lowest) = self
            .patterns
            .measure(self.registers.rows(), halves, active, access.bytes)
            .ok_or(Doubt::Unsure)?;
        let Some(kept) = self.keep_pattern(at) else { return Ok((passing, lowest)) };
        if let [low, Value { shape: 0, .. }] = base.map(|half| self.registers.get(half))
            && low.shape & VARYING == 0
        {
            let least = (lowest as u32).wrapping_sub(low.bits).cast_signed();
            self.patterns
                .by_shape
                .insert((low.shape, access.bytes, self.groups.active.threads), (kept, least));
        }
        Ok((kept, lowest))
    }

    pub fn keep_pattern(&mut self, at: usize) -> Option<PatternId> {
        let count = &mut self.sites[at].new_patterns;
        (*count < MAX_NEW_PATTERNS).then_some(())?;
        let kept = self.patterns.keep_latest();
        *count = if matches!(kept, Some((_, true))) { count.saturating_sub(1) } else { *count + 1 };
        Some(kept?.0)
    }

    #[cold]
    fn window(&self, address: u64, kind: Kind) -> Flow<Window> {
        let (job, (target, bits)) = (self.job, self.job.global.resolve(address));
        let (array, length, is_watched, keeps_touches) = match target {
            Target::Global(index @ (0 | FIRST_VARIABLE..))
                if let Some(region) = job.global.regions.get(index) =>
            {
                if kind != Kind::Read && region.kind == Region::Constant {
                    return Err(Doubt::Unsure);
                }
                if kind != Kind::Read && !region.is_tracked {
                    return Err(Doubt::Untracked(index));
                }
                // No plain access may meet a global atomic at all, and the touches show that.
                let is_watched = job.is_checking() && region.is_tracked && kind != Kind::Atomic;
                let can_meet = kind != Kind::Read || job.blocks > 1 || job.has_atomics;
                let keeps_touches = region.keeps_footprint || (region.is_tracked && can_meet);
                (Array::Global(index as u32), job.memory[index].len(), is_watched, keeps_touches)
            }
            Target::Shared(index) if let Some(array) = self.shared.get(index) => {
                (Array::Shared(index as u32), array.length, job.watches_shared, false)
            }
            _ => return Err(Doubt::Unsure),
        };
        let offset = u64::try_from(address::offset(address, bits)).map_err(|_| Doubt::Unsure)?;
        let is_watched = is_watched && !(job.block.is_single && job.atomics_commute);
        Ok(Window {
            start: address - offset,
            length: length as u64,
            array,
            is_watched,
            keeps_touches,
        })
    }
}
