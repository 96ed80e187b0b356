//! The bytes of global memory that one worker's blocks have touched. They make the footprints, and
//! show that no block touched what another wrote. So the order of the blocks can't have mattered.

use std::ops::Range;

use super::pattern::{PatternId, Patterns};
use super::{Doubt, Flow};
use crate::{Access as Kind, ByteSet};

const SLIDES: usize = 8;
const MAX_LISTED: usize = 1 << 12;
/// Up to this span, it is quicker to ask whether all of it is known than to add each thread's bytes.
const SHORT_SPAN: u32 = 1 << 14;

/// By [`Kind`]. An atomic is neither a read nor a write here.
pub type Sets = [ByteSet; 3];

/// A pattern that was met at `origin`, and at enough places after it to stretch each of its runs.
#[derive(Clone, Copy)]
struct Slide {
    kind: Kind,
    pattern: PatternId,
    origin: usize,
    stretch: usize,
}

#[derive(Default)]
struct Region {
    /// Several blocks may write to it.
    is_contested: bool,
    /// If it is contested, these lack the block in hand, which has `listed` and `own`.
    done: Sets,
    listed: Vec<(Kind, Range<usize>)>,
    own: Option<Box<Sets>>,
    slides: Vec<Slide>,
    oldest_slide: usize,
}

pub struct Touches {
    regions: Vec<Region>,
    /// The contested ones that the block in hand has touched.
    open: Vec<usize>,
}

impl Touches {
    pub fn new(are_contested: impl Iterator<Item = bool>) -> Self {
        let regions = are_contested.map(|is_contested| Region { is_contested, ..Region::default() });
        Self { regions: regions.collect(), open: Vec::new() }
    }

    #[inline(always)]
    pub fn note(&mut self, number: usize, kind: Kind, id: PatternId, origin: usize, patterns: &Patterns) -> Flow {
        let gap = patterns.get(id).shortest_run as usize;
        for slide in &mut self.regions[number].slides {
            let distance = origin.wrapping_sub(slide.origin);
            if distance <= slide.stretch + gap && slide.pattern == id && slide.kind == kind {
                slide.stretch = slide.stretch.max(distance);
                return Ok(());
            }
        }
        self.start_slide(number, Slide { kind, pattern: id, origin, stretch: 0 }, patterns)
    }

    fn start_slide(&mut self, number: usize, slide: Slide, patterns: &Patterns) -> Flow {
        let region = &mut self.regions[number];
        if region.is_contested && !self.open.contains(&number) {
            self.open.push(number);
        }
        if !slide.pattern.is_kept() {
            return region.add(slide, patterns);
        }
        if region.slides.len() < SLIDES {
            region.slides.push(slide);
            return Ok(());
        }
        region.oldest_slide = (region.oldest_slide + 1) % SLIDES;
        let ended = std::mem::replace(&mut region.slides[region.oldest_slide], slide);
        region.add(ended, patterns)
    }

    /// Holds the block in hand, so far, against the earlier ones.
    pub fn check(&mut self, patterns: &Patterns) -> Flow {
        self.open.iter().try_for_each(|&number| self.regions[number].end_slides(patterns))
    }

    pub fn end_block(&mut self, patterns: &Patterns) -> Flow {
        self.check(patterns)?;
        for number in self.open.drain(..) {
            let Region { done, listed, own, .. } = &mut self.regions[number];
            listed.drain(..).for_each(|(kind, run)| done[kind as usize].insert(run));
            if let Some(own) = own.take() {
                done.iter_mut().zip(&*own).for_each(|(done, own)| done.add(own));
            }
        }
        Ok(())
    }

    /// Adds them to other workers', for each region.
    pub fn hand_in(self, all: &mut [Sets], patterns: &Patterns) -> Flow {
        for (mut region, all) in self.regions.into_iter().zip(all) {
            region.end_slides(patterns)?;
            let ([reads, writes, _], [other_reads, other_writes, _]) = (&region.done, &*all);
            if writes.meets(other_writes) || writes.meets(other_reads) || reads.meets(other_writes) {
                return Err(Doubt::BlocksMeet);
            }
            all.iter_mut().zip(&region.done).for_each(|(all, own)| all.add(own));
            // Atomics are put off, so even their own block's plain accesses would miss them.
            let [reads, writes, atomics] = &*all;
            if atomics.meets(reads) || atomics.meets(writes) {
                return Err(Doubt::BlocksMeet);
            }
        }
        Ok(())
    }
}

impl Region {
    fn end_slides(&mut self, patterns: &Patterns) -> Flow {
        while let Some(slide) = self.slides.pop() {
            self.add(slide, patterns)?;
        }
        Ok(())
    }

    fn add(&mut self, Slide { kind, pattern, origin, stretch }: Slide, patterns: &Patterns) -> Flow {
        let pattern = patterns.get(pattern);
        let placed = |run: Range<u32>| origin + run.start as usize..origin + run.end as usize + stretch;
        if !self.is_contested || kind == Kind::Atomic {
            let done = &mut self.done[kind as usize];
            if pattern.span > SHORT_SPAN || !done.has_all(placed(0..pattern.span)) {
                pattern.for_each_run(|run| done.insert(placed(run)));
            }
            return Ok(());
        }
        let ([reads, writes, _], mut meets) = (&self.done, false);
        pattern.for_each_run(|run| {
            let run = placed(run);
            meets |= writes.has_any(run.clone()) || (kind == Kind::Write && reads.has_any(run.clone()));
            self.listed.push((kind, run));
        });
        if self.listed.len() > MAX_LISTED {
            let own = self.own.get_or_insert_default();
            self.listed.drain(..).for_each(|(kind, run)| own[kind as usize].insert(run));
        }
        if meets { Err(Doubt::BlocksMeet) } else { Ok(()) }
    }
}
