//! What comes before each thread of a block, by a time that every synchronisation advances.
//!
//! Barriers of the whole block or of a whole warp only set a number. A thread has clocks of its
//! own from a fence, a flag, or a barrier of only some threads, until the next barrier of them all.

use super::clock::{Clock, Path};
use super::{Kind, Record, Scope};
use crate::clusters::Clusters;
use crate::lanes::{ALL, Mask, Row, each, has, lanes, mask_where};

pub struct Order {
    block: u32,
    pub(super) clusters: Clusters,
    /// Of a block's number in a clock.
    block_digits: u32,
    /// The narrowest of any strong access in the kernel.
    pub(super) least_scope: Scope,
    now: u32,
    /// The last barrier of the whole block.
    barrier: u32,
    /// What any thread knew at that barrier.
    common: Knowledge,
    warps: Vec<WarpOrder>,
}

/// What a barrier hands on from the threads that arrive to those that leave.
#[derive(Clone, Default)]
pub struct Knowledge {
    known: Clock,
    /// By scope: the accesses that a fence has made ready for a flag to release.
    fenced: [Clock; 3],
}

#[derive(Clone, Default)]
struct WarpOrder {
    /// When all its lanes last met.
    met: u32,
    /// How far each lane knows each other one. Empty until only some of them meet.
    pairs: Vec<Row>,
    /// For each lane, or empty.
    learnt: Vec<Knowledge>,
    /// By scope, each lane's last fence. A lane's own time is kept out of its clocks, so that lanes
    /// which fence together can share them.
    fences: [Row; 3],
    /// Some lane has learnt or fenced what another has not.
    is_uneven: bool,
}

impl Knowledge {
    pub fn join(&mut self, other: &Self) {
        self.known.join(&other.known);
        self.fenced.iter_mut().zip(&other.fenced).for_each(|(own, theirs)| own.join(theirs));
    }
}

impl Order {
    pub fn new(block: u64, clusters: Clusters, warps: usize, least_scope: Scope) -> Self {
        Self {
            block: block as u32,
            clusters,
            // Each block has a second number, for its landings.
            block_digits: (2 * clusters.blocks().min(1 << 32) - 1).ilog2() / 5 + 1,
            least_scope,
            now: 1,
            barrier: 1,
            common: Knowledge::default(),
            warps: vec![WarpOrder::default(); warps],
        }
    }

    fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    fn path(&self, block: u32, is_landing: bool) -> Path {
        Path { number: 2 * u64::from(block) + u64::from(is_landing), digits: self.block_digits }
    }

    /// Of an access that a thread makes now.
    #[inline(always)]
    pub fn record(&self, thread: usize, kind: Kind, line: u32) -> Record {
        Record::new(self.now, self.block, thread, kind, line)
    }

    /// It is another block's access, or no barrier of this whole block has followed it.
    #[inline(always)]
    pub(super) fn is_recent(&self, record: Record) -> bool {
        record.time >= if record.block == self.block { self.barrier } else { 1 }
    }

    /// Whether all that conflicts with `earlier` conflicts with `later` too.
    #[inline(always)]
    pub(super) fn stands_for(&self, later: Record, earlier: Record) -> bool {
        // An access of block scope can be strong with one of the two and not with the other, or come
        // after another block's write only by way of the earlier one.
        let is_local =
            later.block == earlier.block && earlier.kind().scope() < Some(Scope::Cluster);
        let are_alike = is_local || self.least_scope == Scope::Device || !later.kind().is_strong();
        are_alike && later.kind().stands_for(earlier.kind())
    }

    #[inline(always)]
    pub fn is_before(&self, earlier: Record, later: Record) -> bool {
        !self.is_recent(earlier)
            || ((earlier.block, earlier.thread()) == (later.block, later.thread())
                && !earlier.kind().is_of_barrier())
            || has(self.lanes_before(earlier, later), earlier.lane())
    }

    /// The lanes of `earlier`'s warp whose accesses at its time come before `later`.
    pub(super) fn lanes_before(&self, earlier: Record, later: Record) -> Mask {
        // Once the time has run out, it can tell nothing.
        if !self.is_recent(earlier) || self.now == u32::MAX {
            return ALL;
        }
        let is_landing = earlier.kind().is_of_barrier();
        let is_in_warp = earlier.is_in_warp_of(later) && !is_landing;
        let mut before = if is_in_warp { 1 << later.lane() } else { 0 };
        // What the thread knows now says nothing of a read whose recording was put off.
        if later.time != self.now {
            return before;
        }
        let (warp, time) = (&self.warps[later.warp()], earlier.time);
        if is_in_warp && time < warp.met {
            return ALL;
        }
        if let Some(times) = warp.pairs.get(later.lane()).filter(|_| is_in_warp) {
            before |= mask_where(|lane| time < times[lane]);
        }
        let path = self.path(earlier.block, is_landing).then(earlier.warp());
        let knowledge = warp.learnt.get(later.lane()).into_iter().chain([&self.common]);
        knowledge.fold(before, |before, knowledge| before | knowledge.known.covers(path, time))
    }

    /// The lanes of a warp that come after something in another block, which has therefore started.
    pub fn lanes_aware_of(&self, block: u32, warp: usize) -> Mask {
        // Whatever a thread hands on covers its whole block's time 0.
        let knows = |it: &Knowledge| it.known.covers(self.path(block, false).then(0), 0) != 0;
        let learnt = &self.warps[warp].learnt;
        if knows(&self.common) {
            ALL
        } else {
            mask_where(|lane| learnt.get(lane).is_some_and(knows))
        }
    }

    pub fn block_barrier(&mut self) {
        self.barrier = self.tick();
        for warp in 0..self.warps.len() {
            if !self.warps[warp].learnt.is_empty() {
                self.common.join(&self.pool(warp, ALL));
                self.warps[warp] = WarpOrder::default();
            }
        }
    }

    /// `live` is all the lanes that have not exited.
    pub fn meet(&mut self, warp: usize, mask: Mask, live: Mask) {
        let now = self.tick();
        let pooled = self.warps[warp].is_uneven.then(|| self.pool(warp, mask));
        let own = &mut self.warps[warp];
        if mask & live == live {
            (own.met, own.is_uneven) = (now, false);
        } else {
            own.pairs.resize(32, [0; 32]);
            let times = own.times_known(mask, now);
            lanes(mask).for_each(|lane| own.pairs[lane] = times);
        }
        if let Some(pooled) = pooled {
            lanes(mask).for_each(|lane| own.learnt[lane] = pooled.clone());
        }
    }

    /// What these lanes have learnt and fenced since the last barrier.
    fn pool(&self, warp: usize, mask: Mask) -> Knowledge {
        let (own, mut pooled) = (&self.warps[warp], Knowledge::default());
        lanes(mask).filter_map(|lane| own.learnt.get(lane)).for_each(|lane| pooled.join(lane));
        for scope in self.scopes_within(Scope::Device) {
            let times = each(|lane| if has(mask, lane) { own.fences[scope][lane] } else { 0 });
            pooled.fenced[scope]
                .add(self.path(self.block, false).then(warp), &Clock::of_lanes(&times));
        }
        pooled
    }

    /// Their numbers. The scope of a block that is its own cluster stands for the cluster's.
    fn scopes_within(&self, widest: Scope) -> impl Iterator<Item = usize> + use<> {
        let has_peers = self.clusters.size > 1;
        (0..=widest as usize).filter(move |&scope| has_peers || scope != Scope::Cluster as usize)
    }

    /// What every lane of the warp knows.
    fn known_to_warp(&self, warp: usize) -> Clock {
        let (mut clock, block) = (self.common.known.clone(), self.path(self.block, false));
        clock.add(block, &Clock::until(self.barrier));
        clock.add(block.then(warp), &Clock::until(self.warps[warp].met));
        clock
    }

    /// What these lanes bring to a barrier of only some threads.
    pub fn arrive(&mut self, warp: usize, mask: Mask) -> Knowledge {
        let now = self.tick();
        let mut brought = self.pool(warp, mask);
        let own = match mask {
            ALL => Clock::until(now),
            _ => Clock::of_lanes(&self.warps[warp].times_known(mask, now)),
        };
        brought.known.join(&self.known_to_warp(warp));
        brought.known.add(self.path(self.block, false).then(warp), &own);
        brought
    }

    /// The record of a copy that lands on the `mbarrier` of this number, which then knows of it.
    pub fn land(&mut self, number: usize, line: u32, barrier: &mut Knowledge) -> Record {
        let landing = self.record(number % 1024, Kind::LANDING, line);
        let path = self.path(self.block, true).then(landing.warp()).then(landing.lane());
        barrier.known.add(path, &Clock::until(self.tick()));
        landing
    }

    pub fn learn(&mut self, warp: usize, mask: Mask, news: &Knowledge) {
        self.tick();
        let own = &mut self.warps[warp];
        if mask == ALL && !own.is_uneven {
            let mut learnt = own.learnt.pop().unwrap_or_default();
            learnt.join(news);
            own.learnt = vec![learnt; 32];
        } else {
            let learnt = own.learnt_apart();
            lanes(mask).for_each(|lane| learnt[lane].join(news));
        }
    }

    /// A fence covers the lanes' own accesses, and all that they know of.
    pub fn fence(&mut self, warp: usize, mask: Mask, scope: Scope) {
        let now = self.tick();
        let (shared, path) = (self.known_to_warp(warp), self.path(self.block, false).then(warp));
        for lane in lanes(mask) {
            let (scopes, own) = (self.scopes_within(scope), &mut self.warps[warp]);
            let mut clock = shared.clone().with(&own.learnt_apart()[lane].known);
            if let Some(times) = own.pairs.get(lane) {
                clock.add(path, &Clock::of_lanes(times));
            }
            for scope in scopes {
                own.learnt[lane].fenced[scope] = clock.clone();
                own.fences[scope][lane] = now;
            }
        }
    }

    /// What a strong write by this thread tells those that read it from within the scope.
    pub(super) fn release(&self, thread: usize, scope: Scope) -> Clock {
        let (own, lane) = (&self.warps[thread / 32], thread % 32);
        let mut clock = self.common.fenced[scope as usize].clone();
        if let Some(learnt) = own.learnt.get(lane) {
            clock.join(&learnt.fenced[scope as usize]);
            let path = self.path(self.block, false).then(thread / 32).then(lane);
            clock.add(path, &Clock::until(own.fences[scope as usize][lane]));
        }
        clock
    }

    pub(super) fn acquire(&mut self, thread: usize, released: &Clock) {
        self.tick();
        self.warps[thread / 32].learnt_apart()[thread % 32].known.join(released);
    }
}

impl WarpOrder {
    /// For a change to only some lanes.
    fn learnt_apart(&mut self) -> &mut [Knowledge] {
        self.is_uneven = true;
        self.learnt.resize_with(32, Knowledge::default);
        &mut self.learnt
    }

    /// How far these lanes together know each lane of the warp.
    fn times_known(&self, mask: Mask, now: u32) -> Row {
        let own = each(|lane| if has(mask, lane) { now } else { 0 });
        let pairs = lanes(mask).filter_map(|lane| self.pairs.get(lane));
        pairs.fold(own, |times: Row, known| each(|lane| times[lane].max(known[lane])))
    }
}
