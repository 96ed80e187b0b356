//! The definition of a race, followed slowly: each thread has the set of accesses before it.

use std::collections::{BTreeSet, HashMap};

use super::{Access, Event, Operation, Scope, Thread};

/// Places in the history.
type Set = BTreeSet<usize>;

#[derive(Clone, Default)]
struct Past {
    before: Set,
    /// By scope.
    fenced: [Set; 3],
}

#[derive(Default)]
struct Reference {
    threads: HashMap<Thread, Past>,
    /// By word, scope, and the [`audience`] that can acquire it.
    released: HashMap<(u32, usize, usize), Set>,
    accesses: Vec<(usize, Access)>,
}

/// The place of the first access that races with an earlier one.
pub fn first_race(history: &[Event]) -> Option<usize> {
    let mut reference = Reference::default();
    history.iter().enumerate().position(|(at, event)| {
        match event {
            Event::Access(access) => return reference.races(at, *access),
            Event::Fence(thread, scope) => {
                let past = reference.threads.entry(*thread).or_default();
                past.fenced[..=*scope as usize].fill(past.before.clone());
            }
            Event::ClusterBarrier => {
                let all =
                    Vec::from_iter((0..128).map(|at| Thread { block: at / 64, number: at % 64 }));
                reference.hand_on(&all, &all);
            }
            Event::Barrier { block } => {
                let all = Vec::from_iter((0..64).map(|number| Thread { block: *block, number }));
                reference.hand_on(&all, &all);
            }
            Event::SyncWarp(lanes) => reference.hand_on(lanes, lanes),
            Event::NamedBarrier { arriving, waiting } => {
                reference.hand_on(&[&arriving[..], waiting].concat(), waiting)
            }
        }
        false
    })
}

fn overlap(a: Access, b: Access) -> bool {
    a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes
}

/// The same number for all the threads that are within one instance of a scope.
fn audience(thread: Thread, scope: usize) -> usize {
    [thread.block, thread.block / 2, 0][scope]
}

fn are_strong_together(a: Access, b: Access) -> bool {
    let is_wide_enough =
        |scope: Scope| audience(a.thread, scope as usize) == audience(b.thread, scope as usize);
    a.scope.is_some_and(is_wide_enough) && b.scope.is_some_and(is_wide_enough)
}

impl Reference {
    fn hand_on(&mut self, from: &[Thread], to: &[Thread]) {
        let pasts = Vec::from_iter(from.iter().filter_map(|it| self.threads.get(it).cloned()));
        for (thread, past) in to.iter().flat_map(|to| pasts.iter().map(move |past| (to, past))) {
            let own = self.threads.entry(*thread).or_default();
            own.before.extend(&past.before);
            own.fenced.iter_mut().zip(&past.fenced).for_each(|(own, theirs)| own.extend(theirs));
        }
    }

    fn races(&mut self, at: usize, access: Access) -> bool {
        let past = self.threads.entry(access.thread).or_default();
        for scope in 0..access.scope.map_or(0, |scope| scope as usize + 1) {
            let key = (access.offset, scope, audience(access.thread, scope));
            let released = self.released.entry(key).or_default();
            match access.operation {
                Operation::Store => released.clear(),
                Operation::Load | Operation::Atomic => past.before.extend(&*released),
            }
            if access.operation != Operation::Load {
                released.extend(&past.fenced[scope]);
            }
        }
        past.before.insert(at);
        self.accesses.push((at, access));
        // A strong write also comes before whatever follows a strong read of its outcome.
        let is_observed = |write_at: usize, write: Access| {
            self.accesses.iter().any(|&(read_at, read)| {
                write.operation != Operation::Load
                    && read.operation != Operation::Store
                    && write_at < read_at
                    && overlap(write, read)
                    && are_strong_together(write, read)
                    && past.before.contains(&read_at)
            })
        };
        self.accesses.iter().any(|&(earlier_at, earlier)| {
            overlap(earlier, access)
                && [earlier.operation, access.operation] != [Operation::Load; 2]
                && !are_strong_together(earlier, access)
                && !past.before.contains(&earlier_at)
                && !is_observed(earlier_at, earlier)
        })
    }
}
