//! Drops the steps whose results nothing needs, and gives the temporaries their registers.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::translate::{Draft, FIRST_TEMPORARY};
use super::{Op, Register, Routine, Step, outputs};

/// Of rows, times steps that can jump or reach local memory.
const MAX_WORK: usize = 1 << 28;

pub fn tidy(mut draft: Draft) -> Option<Routine> {
    let is_costly = |(step, _): &&(Step, u32)| matches!(step.op, Op::Label(_) | Op::Load(_));
    (draft.steps.iter().filter(is_costly).count() * draft.rows < MAX_WORK).then_some(())?;
    let mut live = FxHashMap::default();
    let is_needed = loop {
        if let Some(is_needed) = find_needed(&draft, &mut live) {
            break is_needed;
        }
    };
    let mut is_needed = is_needed.into_iter();
    draft.steps.retain(|_| is_needed.next() == Some(true));
    let stored_to = outputs::stored_to(&draft);
    let registers = allocate(&mut draft);
    let mut routine = Routine {
        steps: Vec::new(),
        lines: Vec::new(),
        rows: draft.rows,
        fixed: draft.fixed.into_iter().collect(),
        registers,
        stored_to,
        has_fence: draft.has_fence,
        live_at: vec![0; draft.steps.len()],
        live: Vec::new(),
        scopes: draft.scopes,
    };
    let (mut places, mut narrowed_at) = (FxHashMap::default(), 0);
    for (step, line) in draft.steps {
        let here = routine.steps.len();
        match step.op {
            Op::Label(label) => {
                places.insert(label, here as u32);
                routine.live_at[here] = routine.live.len() as u32;
                routine.live.push(live.remove(&label).unwrap_or_default());
                continue;
            }
            Op::Narrow { .. } => narrowed_at = here,
            Op::Widen if let Op::Narrow { end, .. } = &mut routine.steps[narrowed_at].op => {
                *end = here as u32
            }
            _ => {}
        }
        routine.steps.push(step);
        routine.lines.push(line);
    }
    for step in &mut routine.steps {
        let targets = match &mut step.op {
            Op::Jump(target) | Op::JumpIf { target, .. } | Op::Loop { start: target, .. } => {
                std::slice::from_mut(target)
            }
            Op::Switch(targets) => targets,
            _ => continue,
        };
        targets.iter_mut().for_each(|target| *target = places[target]);
    }
    Some(routine)
}

/// One pass from the end, which adds to the rows that are live at each label. Returns whether each
/// step is needed, once a pass has added nothing that a loop had yet to see.
fn find_needed(draft: &Draft, at_labels: &mut FxHashMap<u32, FixedBitSet>) -> Option<Vec<bool>> {
    let mut rows = FixedBitSet::with_capacity(draft.rows);
    let mut temporaries = FixedBitSet::with_capacity(draft.temporaries as usize);
    let (mut is_needed, mut is_narrowed, mut is_settled) =
        (vec![true; draft.steps.len()], false, true);
    let mut loops = Vec::new();
    for (at, (Step { op, results, sources }, _)) in draft.steps.iter().enumerate().rev() {
        let mut add = |label: &u32| {
            at_labels.get(label).inspect(|live| rows.union_with(live));
        };
        match op {
            Op::JumpIf { target, .. } => add(target),
            Op::Jump(_) | Op::Loop { .. } | Op::Switch(_) | Op::Exit => {
                let targets = match op {
                    Op::Jump(target) => std::slice::from_ref(target),
                    Op::Loop { start, .. } => {
                        loops.push(*start);
                        std::slice::from_ref(start)
                    }
                    Op::Switch(targets) => targets,
                    _ => &[],
                };
                rows.clear();
                targets
                    .iter()
                    .filter_map(|it| at_labels.get(it))
                    .for_each(|it| rows.union_with(it));
            }
            Op::Label(label) => {
                let before = at_labels.insert(*label, rows.clone());
                is_settled &= !loops.contains(label) || before.as_ref() == Some(&rows);
            }
            Op::Widen | Op::Narrow { .. } => is_narrowed = !is_narrowed,
            Op::Load(super::Access { scope: Some(scope), .. }) | Op::Print { scope } => {
                for reachable in &draft.scopes[*scope] {
                    rows.insert_range(reachable.start as usize..reachable.end as usize);
                }
            }
            Op::Copy { .. } => {
                is_needed[at] = rows.contains(results[0] as usize);
                rows.set(results[0] as usize, is_narrowed && is_needed[at]);
            }
            Op::Add(_)
            | Op::AddLong(_)
            | Op::Compute(_)
            | Op::ComputeLong(_)
            | Op::Index { .. }
            | Op::ActiveMask => {
                is_needed[at] =
                    results.iter().any(|result| temporaries[(result - FIRST_TEMPORARY) as usize]);
            }
            _ => {}
        }
        for &source in sources.iter().filter(|_| is_needed[at]) {
            match source.checked_sub(FIRST_TEMPORARY) {
                Some(temporary) => temporaries.insert(temporary as usize),
                None if (source as usize) < draft.rows => rows.insert(source as usize),
                None => {}
            }
        }
    }
    is_settled.then_some(is_needed)
}

/// The latest register to be freed is the first to be used again, since it is in the cache.
/// Returns the number of registers.
fn allocate(draft: &mut Draft) -> usize {
    let index = |register: Register| register.checked_sub(FIRST_TEMPORARY).map(|it| it as usize);
    let mut last_uses = vec![None; draft.temporaries as usize];
    for (at, (step, _)) in draft.steps.iter().enumerate() {
        step.sources.iter().filter_map(|&it| index(it)).for_each(|it| last_uses[it] = Some(at));
    }
    let mut given = vec![0; last_uses.len()];
    let (mut count, mut free) = (draft.rows + draft.fixed.len(), Vec::new());
    for (at, (Step { op, results, sources }, _)) in draft.steps.iter_mut().enumerate() {
        let is_unused =
            |result: &Register| index(*result).is_some_and(|it| last_uses[it].is_none());
        if matches!(op, Op::Atomic(..)) && results.iter().all(is_unused) {
            results.clear();
        }
        let mut freed = Vec::new();
        for result in results {
            let Some(temporary) = index(*result) else { continue };
            *result = free.pop().unwrap_or_else(|| {
                count += 1;
                count as Register - 1
            });
            given[temporary] = *result;
            freed.extend(last_uses[temporary].is_none().then_some(*result));
        }
        for source in sources {
            let Some(temporary) = index(*source) else { continue };
            *source = given[temporary];
            if last_uses[temporary].take_if(|last| *last == at).is_some() {
                freed.push(*source);
                if let Op::Copy { is_last_use } = op {
                    *is_last_use = true;
                }
            }
        }
        free.append(&mut freed);
    }
    count
}
