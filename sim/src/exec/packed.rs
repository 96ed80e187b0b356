//! Shared addresses in a kernel that has `wgmma`.
//!
//! A matrix descriptor has room for addresses below 2^18 only, and kernels build one with no mask. So
//! such a kernel sees its shared arrays packed into that range, as on a card. Each address becomes
//! the usual wide one as it is used or made generic, and is then checked like any other. The rank
//! of its block is in the top byte, also as on a card.

use super::{Context, Machine};
use crate::address::{self, NO_BLOCK, Target};
use crate::lanes::{Row, each};
use crate::program::{Repack, Slot};

const RANK_SHIFT: u32 = 24;

impl Context<'_> {
    /// Of a block's shared addresses, as the kernel sees them, from those of rank 0.
    pub fn shared_offset(&self, rank: usize) -> u32 {
        let stride = if self.program.has_wgmma { 1 } else { self.program.shared.len() };
        ((rank * stride) as u32) << RANK_SHIFT
    }

    /// The shared variable of this rank that is nearest to a packed address within its block, and
    /// the offset from its start.
    pub fn unpack(&self, rank: usize, packed: u32) -> Option<(usize, i32)> {
        let places = self.program.shared.iter().enumerate().map(|(index, variable)| {
            let offset = packed.wrapping_sub(variable.packed_at).cast_signed();
            let past_end = i64::from(offset) + 1 - self.shared_bytes(variable) as i64;
            (past_end.max(-i64::from(offset)), index, offset)
        });
        places.min().map(|(_, index, offset)| (rank * self.program.shared.len() + index, offset))
    }

    fn widen(&self, packed: u32) -> u32 {
        let wide = |(index, offset)| (address::of_shared(index) as u32).wrapping_add_signed(offset);
        let rank = match (packed.wrapping_add(1 << (RANK_SHIFT - 1)) >> RANK_SHIFT) as usize {
            _ if packed >> RANK_SHIFT == NO_BLOCK as u32 + 1 => return packed,
            rank if rank < self.clusters.size => rank,
            _ => 0,
        };
        self.unpack(rank, packed.wrapping_sub(self.shared_offset(rank))).map_or(0, wide)
    }

    fn widen_all(&self, packed: &Row) -> Row {
        // Mostly all the lanes are within one array, and then all move as the first does.
        let (index, offset) = self.unpack(0, packed[0]).unwrap_or_default();
        let variable = self.shared.get(index).filter(|it| !it.is_reserved);
        let bytes = variable.map_or(0, |it| self.shared_bytes(it)) as u32;
        let start = packed[0].wrapping_sub(offset.cast_unsigned());
        if packed.iter().fold(true, |are_inside, at| are_inside & (at.wrapping_sub(start) < bytes))
        {
            let shift = self.widen(packed[0]).wrapping_sub(packed[0]);
            return each(|lane| packed[lane].wrapping_add(shift));
        }
        each(|lane| self.widen(packed[lane]))
    }

    fn pack(&self, wide: u32) -> u32 {
        match address::resolve(address::shared_to_generic(wide.into())) {
            (Target::Shared(index), bits) if let Some(own) = self.shared.get(index) => {
                let start = own.packed_at + self.shared_offset(self.rank_of(index));
                start.wrapping_add_signed(address::offset(wide.into(), bits) as i32)
            }
            _ => wide,
        }
    }
}

impl Machine<'_, '_> {
    pub fn repack(&mut self, to: Slot, from: Slot, way: Repack) {
        let (context, given) = (self.context, self.row(from));
        let addresses = match way {
            Repack::Widen { offset } => {
                context.widen_all(&each(|lane| given[lane].wrapping_add_signed(offset)))
            }
            Repack::Pack => each(|lane| context.pack(given[lane])),
        };
        let taint = self.taint_at(from.row(self.frame.base));
        self.set_tainted(to, &addresses, taint);
        self.set_tainted(to.plus(1), &[0; 32], taint);
    }
}
