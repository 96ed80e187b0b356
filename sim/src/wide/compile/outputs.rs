//! Guesses which arrays a kernel writes, by following its stores' addresses back to constants. A
//! wrong guess costs only time: a needless copy, or a second start.

use rustc_hash::{FxHashMap, FxHashSet};

use super::translate::Draft;
use super::{Fixed, Op, Register, Tensor};

const MAX_ADDRESSES: usize = 1 << 10;

/// Addresses that may be in such arrays.
pub fn stored_to(draft: &Draft) -> Vec<u64> {
    let (mut makers, mut wanted) = (FxHashMap::<Register, Vec<Register>>::default(), Vec::new());
    for (step, _) in &draft.steps {
        let bases = match &step.op {
            Op::Copy { .. } | Op::AddLong(_) => &step.sources[..],
            Op::Index { .. } => &step.sources[4..6],
            Op::Store(_) | Op::Atomic(..) => {
                wanted.push([step.sources[0], step.sources[1]]);
                continue;
            }
            Op::Tensor(tensor) if matches!(**tensor, Tensor::Move { is_store: true, .. }) => {
                wanted.push([step.sources[0], step.sources[1]]);
                continue;
            }
            _ => continue,
        };
        for (half, &result) in step.results.iter().enumerate() {
            makers.entry(result).or_default().extend(bases.iter().skip(half).step_by(2).take(2));
        }
    }
    let bits = |register: Register| match draft
        .fixed
        .get_index((register as usize).checked_sub(draft.rows)?)?
    {
        &Fixed::Bits(bits) => Some(u64::from(bits)),
        _ => None,
    };
    let (mut addresses, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(halves @ [low, high]) = wanted.pop().filter(|_| seen.len() < MAX_ADDRESSES) {
        if !seen.insert(halves) {
            continue;
        }
        addresses.extend(bits(low).zip(bits(high)).map(|(low, high)| high << 32 | low));
        // The two halves of a pointer are made side by side.
        if let (Some(lows), Some(highs)) = (makers.get(&low), makers.get(&high)) {
            wanted.extend(lows.iter().zip(highs).map(|(&low, &high)| [low, high]));
        }
    }
    addresses
}
