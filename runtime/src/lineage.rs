//! Walks back from a checked array through the launches behind it, to find the elements of their
//! inputs that went unread. The caller then asks whether the reference depends on those.

use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;
use warpbook_gpu::simulator::{Footprint, Task};
use warpbook_gpu::{ArrayFile, Elements};

use crate::device::Result;
use crate::event::Events;
use crate::history::{Record, checksum};
use crate::runtime::Runtime;

/// For the simulator to follow a launch that ran on a card.
const PATIENCE: Duration = Duration::from_secs(3);

/// An array as one or more of the launches found it.
#[derive(Serialize)]
pub struct Input {
    name: String,
    dtype: warpbook_gpu::DType,
    checksum: u32,
    unread: Elements,
}

/// An array at one moment of the walk.
struct Trail {
    /// `None` before a launch that left none.
    checksum: Option<u32>,
    /// The checked elements that no later launch wrote.
    checked: Elements,
    /// What later launches read on their way to the checked elements.
    read: Elements,
    /// Its place among the inputs, if a later launch was passed these very contents.
    input: Option<usize>,
    /// Some later launch was passed it.
    is_passed_on: bool,
}

#[derive(Default)]
struct Walk {
    /// By the arrays' IDs.
    trails: HashMap<u64, Trail>,
    inputs: Vec<Input>,
}

impl Trail {
    fn new(array: &ArrayFile, checksum: Option<u32>) -> Self {
        let none = Elements::none(array.elements());
        Self { checksum, checked: none.clone(), read: none, input: None, is_passed_on: false }
    }

    fn needed(&self) -> Elements {
        let mut needed = self.checked.clone();
        needed.add(&self.read);
        needed
    }
}

impl Walk {
    /// Drops the arrays that the host has changed since the launch, such as a total that it reset.
    /// Returns whether the launch may have written any of the others.
    fn reaches(&mut self, record: &Record) -> bool {
        let mut is_reached = false;
        for (at, (array, own)) in record.arrays().zip(&record.uses).enumerate() {
            let Some(trail) = self.trails.get(&array.id) else { continue };
            if trail.checksum.zip(own.checksums).is_some_and(|(now, [_, after])| now != after) {
                self.trails.remove(&array.id);
                continue;
            }
            is_reached |= match &record.footprints {
                Some(footprints) => footprints[at].written.meets(&trail.needed()),
                // An array that started unset may have been given the same values again.
                None => own.may_have_changed() || array.poisoned,
            };
        }
        is_reached
    }

    /// For each of the launch's arrays: what it wrote there for later launches, and they left out.
    fn left_out(&self, record: &Record, footprints: &[Footprint]) -> Vec<Elements> {
        let each = record.arrays().zip(footprints).map(|(array, footprint)| {
            let trail = self.trails.get(&array.id).filter(|trail| trail.is_passed_on);
            let Some(trail) = trail else { return Elements::default() };
            let mut unneeded = footprint.written.clone();
            unneeded.remove(&trail.needed());
            unneeded
        });
        each.collect()
    }

    /// `footprints` is `None` for a launch that could not be followed, and so may have read anything.
    fn step_back(&mut self, record: &Record, footprints: Option<&[Footprint]>, counts: bool) {
        for (at, (array, own)) in record.arrays().zip(&record.uses).enumerate() {
            let before = own.checksums.map(|[before, _]| before);
            if !counts && !self.trails.contains_key(&array.id) {
                continue;
            }
            let trail = self.trails.entry(array.id).or_insert_with(|| Trail::new(array, before));
            let footprint = footprints.map(|footprints| &footprints[at]);
            if let Some(Footprint { written, .. }) = footprint {
                trail.checked.remove(written);
                trail.read.remove(written);
                trail.input.take_if(|_| own.may_have_changed() || !written.is_empty());
            }
            trail.checksum = before;
            if !counts {
                continue;
            }
            match footprint {
                Some(footprint) => trail.read.add(&footprint.read),
                None => trail.read = Elements::all(array.elements()),
            }
            trail.is_passed_on = true;
            let unread = trail.read.complement();
            match (trail.input, before) {
                (Some(known), _) => self.inputs[known].unread = unread,
                (None, Some(checksum)) => {
                    trail.input = Some(self.inputs.len());
                    self.inputs.push(Input {
                        name: array.name.clone(),
                        dtype: array.dtype,
                        checksum,
                        unread,
                    });
                }
                (None, None) => {}
            }
        }
    }
}

impl Runtime {
    /// `checked` gives the elements of each array that are compared with a reference.
    pub fn inputs_behind(
        &mut self,
        checked: Vec<(ArrayFile, Elements)>,
        events: Events,
    ) -> Result<Vec<Input>> {
        let mut walk = Walk::default();
        for (array, checked) in checked {
            let array = &array;
            let is_compared = |record: &Record| {
                record
                    .arrays()
                    .zip(&record.uses)
                    .any(|(own, used)| own == array && used.checksums.is_some())
            };
            let is_compared = self.arrays.history.records.iter().any(is_compared);
            let trail = Trail::new(array, is_compared.then(|| checksum(array)).transpose()?);
            walk.trails.insert(array.id, Trail { checked, ..trail });
        }
        // An interrupt while a launch is followed must not lose the history.
        let mut records = std::mem::take(&mut self.arrays.history.records);
        let mut newest_first = records.iter_mut().rev();
        let walked = newest_first.try_for_each(|record| self.step(&mut walk, record, events));
        self.arrays.history.records = records;
        walked?;
        let forgotten = &self.arrays.history.forgotten;
        let is_cut = walk
            .trails
            .iter()
            .any(|(id, trail)| forgotten.contains(id) && !trail.needed().is_empty());
        Ok(if is_cut { Vec::new() } else { walk.inputs })
    }

    fn step(&mut self, walk: &mut Walk, record: &mut Record, events: Events) -> Result<()> {
        if walk.reaches(record) && record.footprints.is_none() {
            record.footprints = self.follow(record, Vec::new(), events)?;
            record.contents.take_if(|_| record.footprints.is_none());
        }
        let counts = walk.reaches(record);
        let left_out = (record.footprints.as_deref().filter(|_| counts))
            .map(|footprints| walk.left_out(record, footprints))
            .filter(|sets| sets.iter().any(|set| !set.is_empty()));
        // If a final sum drops some partial sums, the inputs that fed only those count as unread.
        let narrowed =
            left_out.map(|sets| self.follow(record, sets, events)).transpose()?.flatten();
        walk.step_back(record, narrowed.as_deref().or(record.footprints.as_deref()), counts);
        Ok(())
    }

    /// Runs the launch again on the simulator, on copies. `None` if that can't be done.
    fn follow(
        &mut self,
        record: &Record,
        unneeded: Vec<Elements>,
        events: Events,
    ) -> Result<Option<Vec<Footprint>>> {
        let Some(contents) = &record.contents else { return Ok(None) };
        let mut prepared = record.prepared.clone();
        let contents = Vec::from_iter(contents.iter().map(|copy| &copy[..]));
        let Ok(_copies) = self.arrays.substitute(&mut prepared.launch, &contents) else {
            return Ok(None);
        };
        let task = Task::Follow { unneeded, patience: record.was_on_card.then_some(PATIENCE) };
        match self.simulate(&prepared, task, events) {
            Ok(simulated) => Ok((!simulated.has_failed()).then_some(simulated.footprints)),
            Err(error) if self.workers.interrupt.is_raised() => Err(error),
            Err(_) => Ok(None),
        }
    }
}
