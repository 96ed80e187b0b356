//! Shuffles, votes, matches and reductions. As on Volta and later, the lanes of a mask may come to
//! different instructions of one kind, and still meet.

use super::barrier::{collective, skippers};
use super::unset::{Origin, Taint};
use super::warp::{Group, State};
use super::{Machine, coordinates};
use crate::exchange::{Exchanged, absent, exchanged};
use crate::lanes::{ALL, Mask, Row, blend, each, first, has, lanes, mask_where};
use crate::program::{Exchange, ExchangeKind, Op};
use crate::{Cause, Missing};

/// What the lanes bring.
#[derive(Default)]
struct Meeting {
    present: Mask,
    members: Row,
    values: [Row; 2],
    taint: Taint,
}

impl Meeting {
    /// The lanes that this lane's mask names, and that came with a different mask.
    fn dissenters(&self, lane: usize, live: Mask) -> Mask {
        let own = self.members[lane];
        own & self.present & mask_where(|other| (self.members[other] ^ own) & live != 0)
    }

    /// Those of `among` that have dissenters.
    fn disputed(&self, among: Mask, live: Mask) -> Mask {
        // Nearly always, the whole warp passes one mask.
        if self.members[1..] == self.members[..31] {
            return 0;
        }
        let (mut remaining, mut disputed) = (among, 0);
        while remaining != 0 {
            let lane = first(remaining);
            let alike = mask_where(|other| self.members[other] == self.members[lane]);
            disputed |= if self.dissenters(lane, live) == 0 { 0 } else { among & alike };
            remaining &= !alike;
        }
        disputed
    }

    /// The lanes that need wait no longer.
    fn ready(&self, live: Mask) -> Mask {
        let within =
            |lanes: Mask| lanes & mask_where(|lane| self.members[lane] & live & !lanes == 0);
        let complete = within(self.present);
        // A dissenter may finish an exchange of its own first, and then come with the same mask.
        match complete & !self.disputed(complete, live) {
            0 => within(complete),
            agreed => agreed,
        }
    }
}

impl<'a> Machine<'_, 'a> {
    /// Executes it at once if no lane has to wait.
    pub fn try_exchange(&mut self, group: &Group, exchange: &Exchange) -> bool {
        let members = self.row(exchange.members);
        if lanes(self.mask).fold(0, |wanted, lane| wanted | members[lane])
            & self.warp.live
            & !self.mask
            != 0
        {
            return false;
        }
        let mut meeting = Meeting::default();
        self.bring(exchange, &mut meeting);
        self.take_away(group, exchange, &meeting);
        true
    }

    /// Lets waiting lanes go on if all that they wait for have come. Returns whether any did.
    pub fn reunite(&mut self) -> bool {
        if !self.warp.has(State::AtExchange) && !self.warp.has(State::AtMatrix) {
            return false;
        }
        let mut groups = std::mem::take(&mut self.warp.groups);
        for at in 0..groups.len() {
            if groups[at].state == State::AtMatrix
                && groups
                    .iter()
                    .all(|other| other.state == State::AtMatrix && other.is_with(&groups[at]))
                && self.warp.live == ALL
            {
                groups.iter_mut().for_each(|group| group.state = State::Ready);
                self.warp.groups = groups;
                return true;
            }
            if let Some(exchange) = self.waits_at(&groups[at])
                && self.meet(&mut groups, exchange.kind)
            {
                self.warp.groups.extend(groups.into_iter().filter(|group| group.mask != 0));
                return true;
            }
        }
        self.warp.groups = groups;
        false
    }

    fn waits_at(&self, group: &Group) -> Option<&'a Exchange> {
        match &self.context.program.code[group.pc as usize].op {
            Op::Exchange(exchange) if group.state == State::AtExchange => Some(exchange),
            _ => None,
        }
    }

    fn meet(&mut self, groups: &mut [Group], kind: ExchangeKind) -> bool {
        let waiting: Vec<_> = groups
            .iter_mut()
            .filter_map(|group| {
                Some((self.waits_at(group).filter(|exchange| exchange.kind == kind)?, group))
            })
            .collect();
        let mut meeting = Meeting::default();
        for (exchange, group) in &waiting {
            self.focus(group, group.mask);
            self.bring(exchange, &mut meeting);
        }
        let ready = meeting.ready(self.warp.live);
        for (exchange, group) in waiting.into_iter().filter(|(_, group)| group.mask & ready != 0) {
            self.focus(group, group.mask & ready);
            self.take_away(group, exchange, &meeting);
            self.warp.split(group, self.mask, group.pc + 1);
        }
        ready != 0
    }

    fn bring(&mut self, exchange: &Exchange, meeting: &mut Meeting) {
        meeting.present |= self.mask;
        blend(&mut meeting.members, self.row(exchange.members), self.mask);
        for row in 0..exchange.value.count {
            blend(
                &mut meeting.values[row as usize],
                self.row(exchange.value.first.plus(row)),
                self.mask,
            );
        }
        meeting.taint.join(self.taint_of(exchange.value));
    }

    fn take_away(&mut self, group: &Group, exchange: &Exchange, meeting: &Meeting) {
        let Meeting { present, members, values: [low, high], taint } = meeting;
        let peers: Row = each(|lane| members[lane] & present);
        if self.is_checking {
            self.check_members(group, meeting);
            let mut remaining = self.mask;
            while remaining != 0 {
                let together = peers[first(remaining)] | 1 << first(remaining);
                self.block.order.meet(self.warp.index, together, self.warp.live);
                remaining &= !together;
            }
        }
        let controls = exchange.controls.map(|slot| self.row(slot));
        let Exchanged { result, flag, unset, sources } =
            exchanged(exchange.kind, [low, high], controls, &peers, self.mask, taint.lanes);
        let mut taint = Taint { lanes: unset, ..*taint };
        if let Some(sources) = sources.filter(|_| self.is_checking) {
            let absent = self.mask & absent(&peers, &sources);
            if absent != 0 {
                let absence = self.absence(sources[first(absent)] as usize);
                taint.join(self.originate(absent, Origin::AbsentLane(absence)));
            }
        }
        if let Some(to) = exchange.result {
            self.set_tainted(to, &result, taint);
        }
        if let Some(to) = exchange.flag {
            self.set(to, &each(|lane| has(flag, lane).into()));
        }
    }

    fn check_members(&mut self, group: &Group, meeting: &Meeting) {
        let members = &meeting.members;
        let outsiders = self.mask & mask_where(|lane| !has(members[lane], lane));
        let skipped = if self.context.checks_cuda() {
            skippers(self.warp, self.outermost_pc()) & members[first(self.mask)]
        } else {
            0
        };
        let (lanes, missing) =
            match (outsiders, skipped, meeting.disputed(self.mask, self.warp.live)) {
                (0, 0, 0) => return,
                (0, 0, disputed) => {
                    let other = first(meeting.dissenters(first(disputed), self.warp.live));
                    let (own_mask, other_mask) = (members[first(disputed)], members[other]);
                    (
                        disputed,
                        Missing::WithOtherMask {
                            own_mask,
                            other: self.place(1 << other),
                            other_mask,
                        },
                    )
                }
                (0, ..) => (
                    self.mask,
                    Missing::Skipped(coordinates(
                        (32 * self.warp.index + first(skipped)) as u64,
                        self.context.launch.block,
                    )),
                ),
                _ => (outsiders, Missing::FromOwnMask(members[first(outsiders)])),
            };
        let operation = collective(&self.context.program.code[group.pc as usize].op);
        self.report_stop(lanes, Cause::Divergence { operation, missing });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meeting(present: Mask, mask_of: impl Fn(usize) -> Mask) -> Meeting {
        Meeting { present, members: each(mask_of), ..Meeting::default() }
    }

    #[test]
    fn masks_are_disputed_only_where_they_overlap_and_differ() {
        let halves = meeting(ALL, |lane| if lane < 16 { 0xFFFF } else { 0xFFFF_0000 });
        assert_eq!(halves.disputed(ALL, ALL), 0);
        let nested = meeting(ALL, |lane| if lane < 16 { 0xFFFF } else { ALL });
        assert_eq!(nested.disputed(ALL, ALL), 0xFFFF_0000);
    }

    #[test]
    fn a_whole_warp_waits_for_a_half_that_has_its_own_exchange_to_finish() {
        let nested = meeting(ALL, |lane| if lane < 16 { 0xFFFF } else { ALL });
        assert_eq!(nested.ready(ALL), 0xFFFF);
    }

    #[test]
    fn lanes_that_can_never_agree_go_on_to_be_reported() {
        let crossed = meeting(0b111, |lane| [0b011, 0b111, 0b110][lane % 3]);
        assert_eq!(crossed.ready(0b111), 0b111);
    }
}
