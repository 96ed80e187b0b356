//! Values that a kernel computes from `cudaMalloc` memory that nothing has set.
//!
//! A benchmark may do that, and never look at the results. So the kernel's fault is held back, and
//! its results are marked as unset in their turn. The fault is reported if they reach the host, or
//! decide a branch or an address.
//!
//! To find those results, the kernel runs again with zeros for what is unset. They are the words that
//! come out differently.

use std::collections::HashMap;
use std::ops::Range;

use warpbook_gpu::sim::{self, ByteSet, Cause, Fault, Region, Unset, Use};

use super::Runtime;
use super::memory::{Kind, POISON, has_poison};
use crate::Report;

/// For a use of unset global memory: the array's name, and what its value was used as.
fn unset_use(fault: &Fault) -> Option<(&str, Use)> {
    match &fault.cause {
        Cause::Unset { value: Unset::Element(element), used_as, .. }
            if element.region == Region::Global =>
        {
            Some((&element.array, *used_as))
        }
        _ => None,
    }
}

/// Whether all that a launch did wrong was to store what it made of unset global memory.
pub fn only_stores_unset(faults: &[Fault]) -> bool {
    let mut grave = faults.iter().filter(|fault| !fault.cause.is_warning()).peekable();
    grave.peek().is_some() && grave.all(|fault| matches!(unset_use(fault), Some((_, Use::Output))))
}

/// The offsets of the written words that differ between two runs. `None` if only a part of such a
/// word was written, since a part can't be marked.
fn differing_words(first: &[u8], second: &[u8], written: &ByteSet) -> Option<Vec<usize>> {
    let mut words = Vec::new();
    for byte in written.runs().flatten().filter(|&byte| first[byte] != second[byte]) {
        let at = byte / 4 * 4;
        if words.last() != Some(&at) {
            words.push(written.has_all(at..at + 4).then_some(at)?);
        }
    }
    Some(words)
}

impl Runtime {
    /// The allocations that a run read, by address, with zeros for what is unset in them.
    pub(super) fn with_unset_as_zeros(&self, outcome: &sim::Outcome) -> HashMap<u64, Vec<u8>> {
        let mut cleared = HashMap::new();
        for ((&address, own), [read, ..]) in self.memory.live.iter().zip(&outcome.footprints) {
            if own.may_be_unset && !read.is_empty() {
                let mut bytes = sim::working_copy(&own.bytes);
                self.clear_poison(address, &mut bytes);
                cleared.insert(address, bytes);
            }
        }
        cleared
    }

    /// A card's fresh memory is usually zeros. Returns how many of the bytes were unset.
    pub(super) fn clear_poison(&self, address: u64, bytes: &mut [u8]) -> usize {
        if !self.memory.find(address).is_some_and(|(allocation, _)| allocation.may_be_unset) {
            return 0;
        }
        let skipped = (address.wrapping_neg() % 4).min(bytes.len() as u64) as usize;
        if !has_poison(&bytes[skipped..]) {
            return 0;
        }
        let unset = bytes[skipped..].as_chunks_mut().0.iter_mut().filter(|word| **word == POISON);
        unset.map(|word| std::mem::take(word).len()).sum()
    }

    /// Marks the results in `outcome` that depend on unset memory, and returns their allocations.
    /// `None` if the fault can't wait: the host can see a difference, or the results can't be found.
    pub(super) fn mark_results(
        &self,
        outcome: &mut sim::Outcome,
        with_zeros: &sim::Outcome,
    ) -> Option<Vec<u64>> {
        if outcome.printed != with_zeros.printed
            || outcome.footprints != with_zeros.footprints
            || outcome.children != with_zeros.children
            || outcome.heap.is_some()
        {
            return None;
        }
        let mut results = Vec::new();
        for (at, (&address, allocation)) in self.memory.live.iter().enumerate() {
            let (Some(first), Some(second)) = (&outcome.buffers[at], &with_zeros.buffers[at])
            else {
                continue;
            };
            let words = differing_words(first, second, &outcome.footprints[at][1])?;
            if !words.is_empty() {
                results.push((allocation.kind == Kind::Device).then_some((at, address, words))?);
            }
        }
        for (at, _, words) in &results {
            let bytes = outcome.buffers[*at].as_mut()?;
            words.iter().for_each(|&word| bytes[word..][..4].copy_from_slice(&POISON));
        }
        (!results.is_empty()).then(|| results.iter().map(|&(_, address, _)| address).collect())
    }

    /// For a use of what an earlier kernel made of unset memory, that kernel's symbol.
    /// `names` are those of the allocations in the launch that has the fault.
    pub(super) fn first_to_use_unset(&self, fault: &Fault, names: &[String]) -> Option<String> {
        let (array, _) = unset_use(fault)?;
        let mut named = self.memory.live.values().zip(names).filter(|(_, name)| *name == array);
        named.find_map(|(allocation, _)| allocation.unset_by.clone())
    }

    pub(super) fn hold_fault(&mut self, symbol: &str, fault: Report) {
        self.held_faults.insert(symbol.into(), fault);
    }

    /// `how` says what came of the kernel's results.
    pub(super) fn release_fault(&mut self, symbol: &str, how: &str) {
        match self.held_faults.remove(symbol) {
            Some(Report::Faulted(fault)) => {
                let kernel = &fault.kernel;
                self.report(Report::Note(format!("What {kernel} made of unset memory {how}.")));
                self.report_faults(symbol, *fault);
            }
            Some(fault) => _ = self.report(fault),
            None => {}
        }
    }

    /// The symbol of the kernel that made some of these bytes from unset memory.
    pub(super) fn maker_of_unset(&self, bytes: Range<u64>) -> Option<String> {
        let (allocation, offset) = self.memory.find(bytes.start)?;
        let symbol = allocation.unset_by.as_ref()?;
        let (start, count) = (offset as usize, (bytes.end - bytes.start) as usize);
        let words = allocation.bytes.as_chunks().0.iter().skip(start / 4);
        let mut words = words.take((start % 4 + count).div_ceil(4));
        words.any(|word| *word == POISON).then(|| symbol.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_written_words_count_as_results_and_half_of_one_cannot_be_marked() {
        let (first, second) =
            ([1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3], [1, 1, 1, 1, 0, 2, 2, 2, 0, 0, 0, 0]);
        assert_eq!(
            differing_words(&first, &second, &std::iter::once(0..8).collect()),
            Some(vec![4])
        );
        assert_eq!(differing_words(&first, &second, &std::iter::once(0..10).collect()), None);
    }
}
