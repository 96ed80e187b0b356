//! `mma` and `wmma.mma` on a warp's registers, and which of their sums are unset.

use super::Machine;
use super::unset::Taint;
use crate::lanes::{lanes, mask_where};
use crate::program::Fragment;
use crate::tensor::{self, MAX_SUM_WORDS};

impl Machine<'_, '_> {
    pub fn multiply(
        &mut self,
        sources @ [a, b, c]: [&Fragment; 3],
        d: &Fragment,
        saturates: bool,
        is_wmma: bool,
    ) {
        let unset = if self.is_checking { self.unset_sums(sources) } else { None };
        if is_wmma && let Some((origin, _)) = unset {
            self.mark_as_fragment(origin);
        }
        let mut results = [[0; 32]; MAX_SUM_WORDS];
        tensor::multiply([a, b, c, d], saturates, |slot| self.row(slot), &mut results);
        for (word, (&to, values)) in d.words.iter().zip(&results).enumerate() {
            let taint = unset.as_ref().map(|(origin, is_unset)| Taint {
                lanes: mask_where(|lane| {
                    positions_in(d, word, lane).iter().all(|&at| is_unset[usize::from(at)])
                }),
                origin: *origin,
            });
            self.set_tainted(to, values, taint.unwrap_or_default());
        }
        if self.context.options.count {
            self.counts().flops_tensor += 2 * (d.positions.len() * a.inner) as u64;
        }
    }

    /// An unset element spoils only its own row or column of the result, which may be padding.
    fn unset_sums(&mut self, sources @ [a, b, c]: [&Fragment; 3]) -> Option<(u32, Vec<bool>)> {
        let (n, mut found) = (c.inner, None);
        for (role, fragment) in sources.into_iter().enumerate() {
            for (word, slot) in fragment.words.iter().enumerate().take(fragment.distinct_words()) {
                let taint = self.taint_at(slot.row(self.frame.base));
                for at in lanes(taint.lanes)
                    .flat_map(|lane| positions_in(fragment, word, lane))
                    .map(|&at| usize::from(at))
                {
                    let (origin, is_unset) =
                        found.get_or_insert_with(|| (taint.origin, vec![false; c.positions.len()]));
                    if *origin != taint.origin && self.cluster.origins.is_masked_off(*origin) {
                        *origin = taint.origin;
                    }
                    match role {
                        0 => is_unset[at / a.inner * n..][..n].fill(true),
                        1 => is_unset
                            .iter_mut()
                            .skip(at % b.outer)
                            .step_by(n)
                            .for_each(|sum| *sum = true),
                        _ => is_unset[at] = true,
                    }
                }
            }
        }
        found
    }
}

/// The elements that one lane holds in one word of a fragment.
fn positions_in(fragment: &Fragment, word: usize, lane: usize) -> &[u16] {
    let per_word = (4 / fragment.element.bytes()).max(1);
    let first = (word / fragment.element.bytes().div_ceil(4) * 32 + lane) * per_word;
    fragment.positions.get(first..first + per_word).unwrap_or_default()
}
