//! The groups into which branches have split a block. As in the interpreter, the earliest runs first.

use super::threads::{Active, Threads};

#[derive(Clone, Copy)]
pub struct Group {
    pub step: u32,
    pub threads: Threads,
}

#[derive(Default)]
pub struct Groups {
    pub active: Active,
    /// Changes whenever `active` does, and is 0 for the whole block.
    pub stamp: u64,
    stamps: u64,
    /// The running group, while a predicate leaves only some of it active.
    pub narrowed_from: Option<(Active, u64)>,
    /// The latest first.
    ready: Vec<Group>,
    /// That of the earliest of them.
    pub next_step: u32,
    /// They go on once no others can.
    pub asleep: Vec<Group>,
    /// At the step after it.
    pub at_barrier: Option<Group>,
    block: Active,
}

impl Groups {
    pub fn new(block: Active) -> Self {
        Self { block, ..Self::default() }
    }

    pub fn start(&mut self) {
        (self.active, self.stamp, self.next_step) = (self.block, 0, u32::MAX);
    }

    #[inline(always)]
    pub fn activate(&mut self, threads: Threads) {
        if (self.block.threads - threads).is_empty() {
            (self.active, self.stamp) = (self.block, 0);
        } else {
            self.stamps += 1;
            (self.active, self.stamp) = (Active::new(threads), self.stamps);
        }
    }

    pub fn narrow(&mut self, threads: Threads) {
        self.narrowed_from = Some((self.active, self.stamp));
        self.activate(threads);
    }

    #[inline(always)]
    pub fn widen(&mut self) {
        if let Some(before) = &self.narrowed_from {
            (self.active, self.stamp) = *before;
            self.narrowed_from = None;
        }
    }

    /// No thread that is left is in any other group.
    #[inline(always)]
    pub fn is_alone(&self) -> bool {
        self.stamp == 0 || self.waiting().next().is_none()
    }

    #[inline(always)]
    pub fn waiting(&self) -> impl Iterator<Item = &Group> {
        self.ready.iter().chain(&self.at_barrier).chain(&self.asleep)
    }

    #[inline(always)]
    pub fn set_aside(&mut self, step: u32, threads: Threads) {
        let at = self.ready.iter().take_while(|other| other.step > step).count();
        match self.ready.get_mut(at) {
            Some(other) if other.step == step => other.threads = other.threads | threads,
            _ => self.ready.insert(at, Group { step, threads }),
        }
        self.next_step = self.next_step.min(step);
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Group> {
        let earliest = self.ready.pop();
        self.next_step = self.ready.last().map_or(u32::MAX, |next| next.step);
        earliest
    }

    /// For when the running group has come to `next_step`.
    #[inline(always)]
    pub fn join(&mut self) {
        let other = self.pop().map_or(Threads::NONE, |other| other.threads);
        self.activate(self.active.threads | other);
    }

    /// Makes the earliest group the running one, and returns its step.
    #[inline(always)]
    pub fn run_earliest(&mut self) -> Option<u32> {
        if self.ready.is_empty() {
            while let Some(Group { step, threads }) = self.asleep.pop() {
                self.set_aside(step, threads);
            }
        }
        let earliest = self.pop()?;
        self.activate(earliest.threads);
        Some(earliest.step)
    }
}
