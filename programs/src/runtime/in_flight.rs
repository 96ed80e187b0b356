//! What is touched by work that the host has not waited for, and which new work collides with it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use warpbook_gpu::sim::Access;

use super::footprint::{Footprint, Touch};
use super::order::{Clock, Stamp};

/// `W` describes a piece of work.
pub struct InFlight<W> {
    tiles: BTreeMap<u64, Vec<Entry<W>>>,
    /// The footprint that was added last, if it collided with nothing.
    latest: Option<(Rc<Footprint>, Maker<W>)>,
}

/// All the entries of one piece of work share this.
type Maker<W> = Rc<RefCell<(Stamp, W)>>;

struct Entry<W> {
    touch: Touch,
    maker: Maker<W>,
}

impl<W> Entry<W> {
    fn stamp(&self) -> Stamp {
        self.maker.borrow().0
    }
}

/// Two accesses to a byte, with nothing to order them.
pub struct Collision<W> {
    pub address: u64,
    pub access: Access,
    pub earlier_access: Access,
    pub earlier_stamp: Stamp,
    pub earlier: W,
}

fn commute(one: &Touch, other: &Touch) -> bool {
    one.access == other.access && one.access != Access::Write
}

impl<W> Default for InFlight<W> {
    fn default() -> Self {
        Self { tiles: BTreeMap::new(), latest: None }
    }
}

impl<W: Clone> InFlight<W> {
    /// The latest work, if new work has that very footprint and follows it. So each turn of a timing
    /// loop costs the same, however large its arrays.
    fn repeated(&self, footprint: &Footprint, clock: &Clock) -> Option<&Maker<W>> {
        let (latest, maker) = self.latest.as_ref()?;
        (std::ptr::eq(&**latest, footprint) && clock.follows(maker.borrow().0)).then_some(maker)
    }

    /// For work that follows `clock`.
    pub fn collisions(
        &self,
        footprint: &Footprint,
        clock: &Clock,
    ) -> impl Iterator<Item = Collision<W>> {
        let is_known_clear = self.repeated(footprint, clock).is_some();
        let touches = if is_known_clear { &[] } else { &footprint.0[..] };
        touches.iter().flat_map(move |new| {
            self.tiles.get(&new.tile).into_iter().flatten().filter_map(move |old| {
                if commute(&old.touch, new) || clock.follows(old.stamp()) {
                    return None;
                }
                Some(Collision {
                    address: new.tile + new.bytes.first_shared(&old.touch.bytes)?,
                    access: new.access,
                    earlier_access: old.touch.access,
                    earlier_stamp: old.stamp(),
                    earlier: old.maker.borrow().1.clone(),
                })
            })
        })
    }

    /// The work stands in for each like access that it follows, since whatever collides with that
    /// access collides with this work too. So a loop of launches takes no more room than one.
    pub fn add(&mut self, footprint: &Rc<Footprint>, clock: &Clock, stamp: Stamp, work: &W) {
        if let Some(maker) = self.repeated(footprint, clock) {
            return drop(maker.replace((stamp, work.clone())));
        }
        let (maker, mut is_clear) = (Rc::new(RefCell::new((stamp, work.clone()))), true);
        for new in &footprint.0 {
            let entries = self.tiles.entry(new.tile).or_default();
            entries.retain_mut(|Entry { touch: old, maker }| {
                let follows = clock.follows(maker.borrow().0);
                is_clear &=
                    follows || commute(old, new) || old.bytes.first_shared(&new.bytes).is_none();
                if old.access != new.access || !follows {
                    return true;
                }
                if Rc::ptr_eq(&old.bytes, &new.bytes) {
                    return false;
                }
                if old.bytes.first_shared(&new.bytes).is_some() {
                    Rc::make_mut(&mut old.bytes).remove(&new.bytes);
                }
                !old.bytes.is_empty()
            });
            entries.push(Entry { touch: new.clone(), maker: maker.clone() });
        }
        self.latest = is_clear.then(|| (footprint.clone(), maker));
    }

    /// Those to these tiles, by work that `clock` doesn't follow.
    pub fn accesses(&self, tiles: Range<u64>, clock: &Clock) -> impl Iterator<Item = Access> {
        let entries = self.tiles.range(tiles).flat_map(|(_, entries)| entries);
        entries.filter(|entry| !clock.follows(entry.stamp())).map(|entry| entry.touch.access)
    }

    pub fn forget(&mut self, tiles: Range<u64>) {
        self.latest = None;
        self.tiles.extract_if(tiles, |_, _| true).for_each(drop);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::footprint::TILE_BYTES;
    use super::super::order::Order;
    use super::*;

    fn two_streams() -> Order {
        let mut order = Order::default();
        [2, 4].into_iter().for_each(|stream| order.add_stream(stream, false));
        order
    }

    #[test]
    fn a_loop_of_launches_that_is_never_waited_for_takes_the_room_of_one_turn() {
        let (mut order, mut in_flight) = (two_streams(), InFlight::default());
        for turn in 0..5000 {
            let stream = 2 + turn % 2 * 2;
            let mut clock = order.ahead(stream);
            let stamp = order.stamp(&mut clock);
            let footprint = Footprint::of(100 * stream..100 * stream + 100, Access::Write);
            in_flight.add(&footprint.into(), &clock, stamp, &());
            order.advance(stream, clock);
        }
        assert_eq!(in_flight.tiles.values().flatten().count(), 2);
    }

    #[test]
    fn a_wait_for_one_launch_does_not_cover_its_repeat() {
        let (mut order, mut in_flight) = (two_streams(), InFlight::default());
        let footprint = Rc::new(Footprint::of(0..100, Access::Write));
        let ends = [1, 2].map(|turn| {
            let mut clock = order.ahead(2);
            assert!(in_flight.collisions(&footprint, &clock).next().is_none());
            let stamp = order.stamp(&mut clock);
            in_flight.add(&footprint, &clock, stamp, &turn);
            order.advance(2, clock.clone());
            clock
        });
        let met = |clock| in_flight.collisions(&footprint, clock).next().map(|found| found.earlier);
        assert_eq!(ends.each_ref().map(met), [Some(2), None]);
    }

    #[test]
    fn collisions_agree_with_comparing_every_pair_of_accesses_on_random_programs() {
        let mut verdicts = [0; 2];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut order, mut in_flight) = (two_streams(), InFlight::default());
            let mut history = Vec::<(Range<u64>, Access, Stamp)>::new();
            for _ in 0..60 {
                let stream = 2 * random.u64(..3);
                if random.u8(..4) == 0 {
                    let event = order.record(2 * random.u64(..3));
                    order.hold(stream, &event);
                }
                let start = TILE_BYTES - 300 + random.u64(..500);
                let range = start..start + random.u64(1..150);
                let access = [Access::Read, Access::Write, Access::Atomic][random.usize(..3)];
                let mut clock = order.ahead(stream);
                let mut expected = BTreeSet::new();
                for (old, old_access, stamp) in &history {
                    let is_safe = matches!(
                        (access, old_access),
                        (Access::Read, Access::Read) | (Access::Atomic, Access::Atomic)
                    );
                    if !is_safe && !clock.follows(*stamp) {
                        expected.extend(range.clone().filter(|byte| old.contains(byte)));
                    }
                }
                let footprint = Footprint::of(range.clone(), access);
                let found = in_flight.collisions(&footprint, &clock).map(|found| found.address);
                assert_eq!(found.min(), expected.first().copied(), "seed {seed}");
                verdicts[usize::from(expected.is_empty())] += 1;
                let stamp = order.stamp(&mut clock);
                in_flight.add(&footprint.into(), &clock, stamp, &());
                history.push((range, access, stamp));
                order.advance(stream, clock);
            }
        }
        assert!(verdicts.iter().all(|&count| count > 1000), "{verdicts:?}");
    }
}
