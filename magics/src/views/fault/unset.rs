//! A value that was used though nothing had set it.

use warpbook_gpu::FaultKind;
use warpbook_gpu::sim::{Absence, Element, Region, Unset};

use super::{Narrator, Origin, indexed};
use crate::views::units::counted;

impl Narrator<'_> {
    pub(super) fn unset(&self, value: &Unset) -> (FaultKind, String, String) {
        let kernel = self.kernel;
        let used = |element| format!("{kernel} used {}, which nothing had set", indexed(element));
        let (message, advice) = match value {
            Unset::AbsentLane(absence) => return self.absent_lane(absence),
            Unset::Element(element) => (used(element), self.element_advice(element)),
            Unset::Gap { element, absentee: Some(_) } => (
                used(element),
                format!(
                    "A thread that has left writes no more of {}. If this element was one of theirs, keep those threads in the kernel, and guard only their reads and writes of global memory.",
                    element.array
                ),
            ),
            Unset::Gap { element, absentee: None } => (
                used(element),
                format!(
                    "Other elements of {} were written, but not this one. Should it be read at all? If so, and a guard skips its store, store a neutral value there.",
                    element.array
                ),
            ),
            Unset::Fragment(element) => (
                used(element),
                "A fragment starts unset. Load it first, or for an accumulator, call fill_fragment(c, 0.0f).".into(),
            ),
            Unset::Variable(variable) => (
                format!(
                    "{kernel} used {} before giving it a value",
                    if variable.name.is_empty() { "a variable".into() } else { format!("`{}`", variable.name) }
                ),
                "A variable doesn't start at zero. Give it a value where it is declared.".into(),
            ),
            Unset::MaskedOff => (
                format!("{kernel} used an element that this load masked off, which is undefined"),
                "Give the load an other= that can't change the result, such as 0 for a sum or -float(\"inf\") for a maximum, or mask where it is used.".into(),
            ),
        };
        (FaultKind::Uninitialized, message, advice)
    }

    fn element_advice(&self, Element { region, array, .. }: &Element) -> String {
        match (region, &self.origin) {
            (Region::Global, Origin::Program { .. }) => "cudaMalloc doesn't clear memory. Is a cudaMemcpy or cudaMemset missing, or short of a sizeof?".into(),
            (Region::Global, Origin::Cell { is_exercise: true, .. }) => format!(
                "{array} starts unset, so write each element before you read it. Add up a sum in a variable, and then store that."
            ),
            (Region::Global | Region::Constant, _) => format!(
                "It was declared without a value. Write this element first, or to start it at zero, add = 0 to %array {array}."
            ),
            (Region::Shared | Region::DynamicShared, _) => {
                "Shared memory starts unset. Does some thread write this element first?".into()
            }
            (Region::Heap, _) => "malloc and new don't clear memory. Write this element first.".into(),
            (Region::Local, _) => {
                "A local variable starts unset. Give it an initialiser, such as = {}.".into()
            }
        }
    }

    fn absent_lane(&self, absence: &Absence) -> (FaultKind, String, String) {
        let message = format!(
            "a shuffle in {} read from a lane that took no part, and the result was used",
            self.kernel
        );
        let advice = match absence {
            Absence::Left(_) => {
                "Keep all 32 lanes in the shuffle, and give those with no data a neutral value.".into()
            }
            Absence::OutsideMask => "That lane is not in the shuffle's mask. Widen the mask, and give lanes with no data a neutral value, or ignore what comes from them.".into(),
            Absence::BeyondBlock => format!(
                "A block of {} has no such lane. Launch whole warps of 32, and give lanes with no data a neutral value.",
                counted(self.launch.block.count(), "thread")
            ),
        };
        (FaultKind::Divergence, message, advice)
    }
}
