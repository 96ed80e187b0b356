//! Shuffles, votes and their kin, where each warp's lanes come to them together.

use super::compile::{Register, Step};
use super::threads::Threads;
use super::{Doubt, Flow, Worker};
use crate::Checks;
use crate::alu::Stream;
use crate::exchange::{Exchanged, absent, exchanged, shuffled, sources};
use crate::lanes::{ALL, Mask, Row, blend, each, has, lanes, mask_where};
use crate::program::ExchangeKind;

#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn shuffle_warps(rows: &mut [Row], [to, from]: [Stream; 2], sources: &Row, warps: Mask) {
    for warp in lanes(warps) {
        rows[to.row(warp)] = shuffled(&rows[from.row(warp)], sources);
    }
}

impl Worker<'_> {
    pub fn active_mask(&mut self, result: Register) {
        self.block.minds_order = true;
        let to = self.registers.result(result);
        for (warp, mask) in self.groups.active.by_warp() {
            self.registers.rows()[to.row(warp)] = [mask; 32];
        }
    }

    pub fn exchange(&mut self, kind: ExchangeKind, step: &Step) -> Flow {
        let &[members, low, high, offsets, controls] = &step.sources[..] else {
            return Err(Doubt::Unsure);
        };
        let (active, value) = (self.groups.active, self.registers.get(low));
        let is_uniform = |register| self.registers.get(register).shape == 0;
        let is_plain = is_uniform(members)
            && self.registers.get(members).bits == ALL
            && active.by_warp().all(|(_, mask)| mask == ALL);
        match kind {
            ExchangeKind::Sync if is_plain => {}
            ExchangeKind::Shuffle(mode)
                if is_plain
                    && is_uniform(offsets)
                    && is_uniform(controls)
                    && !value.is_tainted() =>
            {
                let controls = [offsets, controls].map(|it| [self.registers.get(it).bits; 32]);
                let (sources, flag) = sources(mode, controls.each_ref());
                let streams = [
                    self.registers.result(step.results[0]),
                    self.registers.source(low, active.warps),
                ];
                shuffle_warps(self.registers.rows(), streams, &sources, active.warps);
                for &result in &step.results[1..] {
                    let (to, flags) =
                        (self.registers.result(result), each(|lane| has(flag, lane).into()));
                    lanes(active.warps)
                        .for_each(|warp| self.registers.rows()[to.row(warp)] = flags);
                }
            }
            _ => {
                return self.exchange_by_warp(
                    kind,
                    [members, low, high, offsets, controls],
                    &step.results,
                );
            }
        }
        self.races.meet(active.warps);
        Ok(())
    }

    fn exchange_by_warp(
        &mut self,
        kind: ExchangeKind,
        sources: [Register; 5],
        results: &[Register],
    ) -> Flow {
        let (active, mut met, mut all_unset) = (self.groups.active, 0, Threads::NONE);
        let brought = self.registers.unset(sources[1]) | self.registers.unset(sources[2]);
        for (warp, mask) in active.by_warp() {
            let [members, mut low, mut high, offsets, controls] =
                sources.map(|it| self.registers.row(it, warp));
            let live = self.job.block.threads.0[warp] & !self.block.exited.0[warp];
            let wanted = lanes(mask).fold(0, |wanted, lane| wanted | members[lane]);
            let peers: Row = each(|lane| members[lane] & mask);
            if wanted & live & !mask != 0
                || wanted & self.block.left_busy.0[warp] != 0
                || !agree(&peers, mask)
            {
                return Err(Doubt::Unsure);
            }
            met |= u32::from(peers[mask.trailing_zeros() as usize] == live) << warp;
            [&mut low, &mut high].into_iter().for_each(|half| blend(half, &[0; 32], !mask));
            let Exchanged { result, flag, unset, sources } = exchanged(
                kind,
                [&low, &high],
                [&offsets, &controls],
                &peers,
                mask,
                brought.0[warp] & mask,
            );
            let absent = sources
                .filter(|_| self.job.is_checking())
                .map_or(0, |it| mask & absent(&peers, &it));
            // Only what it masked off may be unset there. See `pick`.
            if absent != 0 && self.job.checks == Checks::Triton {
                return Err(Doubt::Unsure);
            }
            all_unset.0[warp] = (unset & mask) | absent;
            for (&to, values) in results.iter().zip([result, each(|lane| has(flag, lane).into())]) {
                let to = self.registers.result(to);
                self.registers.rows()[to.row(warp)] = values;
            }
        }
        if let Some(&result) = results.first() {
            self.registers.mark_unset(result, all_unset);
        }
        self.races.meet(met);
        Ok(())
    }
}

/// Whether each lane is among its own peers, and they all have the same ones.
fn agree(peers: &Row, mut remaining: Mask) -> bool {
    while let Some(lane) = lanes(remaining).next() {
        if remaining & mask_where(|other| peers[other] == peers[lane]) != peers[lane] {
            return false;
        }
        remaining &= !peers[lane];
    }
    true
}
