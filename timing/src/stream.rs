//! Turns recordings into what each warp issues.

use rustc_hash::FxHashMap;
use warpbook_sim::{Event, Memory, Pattern, Recording, Request};

use crate::code::{Access, Kind, Lowered, Plan, UNROLLED_TURNS};
use crate::shape::Shape;

/// Each way through a run of short branches needs a plan, so the runs are kept short.
const MOST_JOINED_SEGMENTS: usize = 16;

pub struct Block {
    pub number: u64,
    pub warps: Vec<Warp>,
    /// For each phase of an `mbarrier`, how many instructions count toward it.
    pub arrivals: Vec<u32>,
}

#[derive(Default)]
pub struct Warp {
    pub visits: Vec<Visit>,
    /// In the order in which they are issued.
    pub requests: Vec<Issued>,
}

/// One run through a plan.
#[derive(Clone, Copy)]
pub struct Visit {
    pub plan: u32,
    /// Where its requests end among the warp's.
    pub requests_end: u32,
    /// How many visits it stands for, and how often that has changed so far.
    pub weight: f64,
    pub epoch: u32,
    /// The share of the warp's lanes that a branch has left out.
    pub idle_share: f32,
    /// The opening of a barrier that the warp then waits for.
    pub barrier: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Issued {
    /// Of its instruction in the plan.
    pub place: u32,
    pub goal: Goal,
}

#[derive(Clone, Copy)]
pub enum Goal {
    Memory(Reach),
    /// See [`Event::Phase`].
    Phase(u32),
}

#[derive(Clone, Copy)]
pub struct Reach {
    pub memory: Memory,
    pub line: u32,
    pub shape: u32,
}

/// The plans and shapes that the warps refer to.
#[derive(Default)]
pub struct Tables {
    pub plans: Vec<Plan>,
    pub shapes: Vec<Shape>,
}

pub struct Builder<'a> {
    lowered: &'a Lowered<'a>,
    pub tables: Tables,
    plans: FxHashMap<Vec<u32>, u32>,
    shapes: FxHashMap<(Pattern, u32, bool), u32>,
    /// The same by the pattern's number, for the block in hand.
    block_shapes: FxHashMap<(u32, u32, bool), u32>,
    arrivals: Vec<u32>,
}

/// A segment that a warp entered, and the requests that it made there.
struct Entry<'a> {
    segment: u32,
    idle_share: f32,
    events: &'a [Event],
}

impl<'a> Builder<'a> {
    pub fn new(lowered: &'a Lowered<'a>) -> Self {
        let (tables, plans, shapes, block_shapes, arrivals) = Default::default();
        Self { lowered, tables, plans, shapes, block_shapes, arrivals }
    }

    pub fn block(&mut self, recording: &Recording) -> Block {
        self.block_shapes.clear();
        let warps = recording.warps.iter().map(|events| self.warp(events, &recording.patterns));
        let (warps, arrivals) = (warps.collect(), std::mem::take(&mut self.arrivals));
        Block { number: recording.block, warps, arrivals }
    }

    fn warp(&mut self, events: &[Event], patterns: &[Pattern]) -> Warp {
        let runs = events.chunk_by(|_, next| !matches!(next, Event::Enter { .. }));
        let entries = Vec::from_iter(runs.filter_map(|events| match events[0] {
            Event::Enter { segment, lanes, live } => {
                let idle_share = 1.0 - f32::from(lanes) / f32::from(live.max(lanes));
                Some(Entry { segment, idle_share, events })
            }
            _ => None,
        }));
        let (mut warp, mut rest, mut weight, mut epoch) = (Warp::default(), &entries[..], 1.0, 0);
        while !rest.is_empty() {
            let together;
            (together, rest) = rest.split_at(self.joined(rest));
            let mut visit = Visit { weight, epoch, ..self.visit(together, patterns, &mut warp) };
            for event in together[together.len() - 1].events {
                match *event {
                    Event::Barrier(opening) => visit.barrier = Some(opening),
                    Event::Weight(new) => (weight, epoch) = (new as f64, epoch + 1),
                    _ => {}
                }
            }
            warp.visits.push(visit);
        }
        warp
    }

    /// How many of the first entries are scheduled as one.
    fn joined(&self, entries: &[Entry]) -> usize {
        let runs_on = |entry: &Entry| {
            !matches!(entry.events.last(), Some(Event::Barrier(_) | Event::Weight(_)))
        };
        let following = |most: usize, follows: &dyn Fn(u32, u32) -> bool| {
            let pairs = entries.windows(2).take(most - 1);
            1 + pairs
                .take_while(|it| runs_on(&it[0]) && follows(it[0].segment, it[1].segment))
                .count()
        };
        if following(UNROLLED_TURNS, &|first, second| first == second) == UNROLLED_TURNS
            && self.lowered.is_unrolled(entries[0].segment)
        {
            return UNROLLED_TURNS;
        }
        following(MOST_JOINED_SEGMENTS, &|first, second| self.lowered.are_joined(first, second))
    }

    /// Adds the entries' requests to the warp's.
    fn visit(&mut self, entries: &[Entry], patterns: &[Pattern], warp: &mut Warp) -> Visit {
        let segments = Vec::from_iter(entries.iter().map(|entry| entry.segment));
        let size = |entry: &Entry| self.lowered.code.segments[entry.segment as usize].len() as f32;
        let idle_share = entries.iter().map(|entry| entry.idle_share * size(entry)).sum::<f32>()
            / entries.iter().map(size).sum::<f32>();
        let plan = *self.plans.entry(segments).or_insert_with_key(|segments| {
            self.tables.plans.push(self.lowered.plan(segments));
            self.tables.plans.len() as u32 - 1
        });
        let first = warp.requests.len();
        for (part, entry) in entries.iter().enumerate() {
            warp.requests.extend(entry.events.iter().filter_map(|event| match event {
                Event::Request(request) => self.issue(plan, part, request, patterns),
                &Event::Phase { operation, phase } => {
                    self.use_phase(plan, (part, operation), phase)
                }
                _ => None,
            }));
        }
        warp.requests[first..].sort_by_key(|request| request.place);
        let requests_end = warp.requests.len() as u32;
        Visit { plan, requests_end, weight: 1.0, epoch: 0, idle_share, barrier: None }
    }

    /// `None` if its instruction was merged into another.
    fn issue(
        &mut self,
        plan: u32,
        part: usize,
        &Request { operation, memory, line, pattern }: &Request,
        patterns: &[Pattern],
    ) -> Option<Issued> {
        let plan = &self.tables.plans[plan as usize];
        let place = *plan.accesses.get(&(part, operation))?;
        let Kind::Memory(access) = plan.instructions[place as usize].kind else { return None };
        let own = &patterns[pattern as usize];
        let (bytes, is_shared) =
            (access.merged_bytes.unwrap_or(own.bytes), memory == Memory::Shared);
        let shape = *self.block_shapes.entry((pattern, bytes, is_shared)).or_insert_with(|| {
            *self.shapes.entry((own.clone(), bytes, is_shared)).or_insert_with(|| {
                self.tables.shapes.push(Shape::new(own, bytes, is_shared));
                self.tables.shapes.len() as u32 - 1
            })
        });
        Some(Issued { place, goal: Goal::Memory(Reach { memory, line, shape }) })
    }

    fn use_phase(&mut self, plan: u32, operation: (usize, u32), phase: u32) -> Option<Issued> {
        let plan = &self.tables.plans[plan as usize];
        let place = *plan.accesses.get(&operation)?;
        self.arrivals.resize(self.arrivals.len().max(phase as usize + 1), 0);
        self.arrivals[phase as usize] +=
            u32::from(plan.instructions[place as usize].kind != Kind::Poll);
        Some(Issued { place, goal: Goal::Phase(phase) })
    }
}

/// A request to global memory.
pub struct Global<'a> {
    pub array: u16,
    pub first_line: u32,
    pub shape: &'a Shape,
    pub access: Access,
    pub weight: f64,
}

impl Block {
    pub fn for_each_global<'a>(&self, tables: &'a Tables, mut each: impl FnMut(Global<'a>)) {
        for warp in &self.warps {
            let mut start = 0;
            for visit in &warp.visits {
                let (plan, end) = (&tables.plans[visit.plan as usize], visit.requests_end as usize);
                for request in &warp.requests[std::mem::replace(&mut start, end)..end] {
                    let instruction = &plan.instructions[request.place as usize];
                    if let Goal::Memory(request) = request.goal
                        && let Memory::Global(array) = request.memory
                        && let Kind::Memory(access) = instruction.kind
                    {
                        each(Global {
                            array,
                            first_line: request.line,
                            shape: &tables.shapes[request.shape as usize],
                            access,
                            weight: visit.weight,
                        });
                    }
                }
            }
        }
    }
}
