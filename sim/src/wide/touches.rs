//! The bytes of global memory that one worker's blocks have touched. They make the footprints, and
//! show that no block touched what another wrote. So the order of the blocks can't have mattered.

use std::ops::Range;

use super::pattern::{Pattern, PatternId, Patterns};
use super::{Doubt, Flow};
use crate::{Access as Kind, ByteSet};

const SLIDES: usize = 8;
const MAX_LISTED: usize = 1 << 12;
/// Up to this span, it is quicker to ask whether all of it is known than to add each thread's bytes.
const SHORT_SPAN: usize = 1 << 14;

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

/// Some of the bytes that a slide covers.
enum Part {
    Run(Range<usize>),
    /// Of the 64 from this multiple of 64 on.
    Word(usize, u64),
}

impl Part {
    #[inline(always)]
    fn add_to(&self, set: &mut ByteSet) {
        match *self {
            Self::Run(ref run) => set.insert(run.clone()),
            Self::Word(at, bits) => set.insert_word(at, bits),
        }
    }

    #[inline(always)]
    fn meets(&self, set: &ByteSet) -> bool {
        match *self {
            Self::Run(ref run) => set.has_any(run.clone()),
            Self::Word(at, bits) => set.word(at) & bits != 0,
        }
    }
}

impl Slide {
    #[inline(always)]
    fn for_each_part(self, pattern: &Pattern, mut visit: impl FnMut(Part)) {
        let (mut word, mut bits) = (0, 0);
        pattern.for_each_run(
            #[inline(always)]
            |run| {
                let start = self.origin + run.start as usize;
                let length = run.len() + self.stretch;
                if start % 64 + length > 64 {
                    return visit(Part::Run(start..start + length));
                }
                if start / 64 != word && bits != 0 {
                    visit(Part::Word(word, std::mem::take(&mut bits)));
                }
                (word, bits) = (start / 64, bits | u64::MAX >> (64 - length) << (start % 64));
            },
        );
        if bits != 0 {
            visit(Part::Word(word, bits));
        }
    }
}

#[derive(Default)]
struct Region {
    /// Several blocks may write to it.
    is_contested: bool,
    /// If it is contested, these lack the block in hand, which has `listed` and `own`.
    done: Sets,
    listed: Vec<(Kind, Part)>,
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
        let regions =
            are_contested.map(|is_contested| Region { is_contested, ..Region::default() });
        Self { regions: regions.collect(), open: Vec::new() }
    }

    /// `gap` is the pattern's shortest run.
    #[inline(always)]
    pub fn note(
        &mut self,
        number: usize,
        kind: Kind,
        id: PatternId,
        origin: usize,
        gap: usize,
        patterns: &Patterns,
    ) -> Flow {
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
            return add(region, slide, patterns);
        }
        if region.slides.len() < SLIDES {
            region.slides.push(slide);
            return Ok(());
        }
        region.oldest_slide = (region.oldest_slide + 1) % SLIDES;
        let ended = std::mem::replace(&mut region.slides[region.oldest_slide], slide);
        add(region, ended, patterns)
    }

    /// Holds the block in hand, so far, against the earlier ones.
    pub fn check(&mut self, patterns: &Patterns) -> Flow {
        self.open.iter().try_for_each(|&number| self.regions[number].end_slides(patterns))
    }

    pub fn end_block(&mut self, patterns: &Patterns) -> Flow {
        self.check(patterns)?;
        for number in self.open.drain(..) {
            let Region { done, listed, own, .. } = &mut self.regions[number];
            add_listed(listed, done);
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
            if writes.meets(other_writes) || writes.meets(other_reads) || reads.meets(other_writes)
            {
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
            add(self, slide, patterns)?;
        }
        Ok(())
    }
}

#[multiversion::multiversion(targets("x86_64+avx2+bmi2+popcnt"))]
fn add_listed(listed: &mut Vec<(Kind, Part)>, sets: &mut Sets) {
    for (kind, part) in &*listed {
        part.add_to(&mut sets[*kind as usize]);
    }
    listed.clear();
}

#[multiversion::multiversion(targets("x86_64+avx2+bmi2+popcnt"))]
fn add(region: &mut Region, slide: Slide, patterns: &Patterns) -> Flow {
    let (Slide { kind, origin, stretch, .. }, pattern) = (slide, patterns.get(slide.pattern));
    if !region.is_contested || kind == Kind::Atomic {
        let (done, span) = (&mut region.done[kind as usize], pattern.span as usize);
        let is_worth_asking = span <= SHORT_SPAN && !slide.pattern.is_kept();
        let whole = origin..origin + span + stretch;
        if !(done.surely_has(whole.clone()) || (is_worth_asking && done.has_all(whole))) {
            slide.for_each_part(
                pattern,
                #[inline(always)]
                |part| part.add_to(done),
            );
        }
        return Ok(());
    }
    let ([reads, writes, _], mut meets) = (&region.done, false);
    slide.for_each_part(
        pattern,
        #[inline(always)]
        |part| {
            meets |= part.meets(writes) || (kind == Kind::Write && part.meets(reads));
            region.listed.push((kind, part));
        },
    );
    if region.listed.len() > MAX_LISTED {
        add_listed(&mut region.listed, region.own.get_or_insert_default());
    }
    if meets { Err(Doubt::BlocksMeet) } else { Ok(()) }
}
