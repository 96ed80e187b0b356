//! What each lane takes away from a shuffle, a vote, a match or a reduction.

use crate::lanes::{Mask, Row, each, first, has, lanes, mask_where, truths};
use crate::program::{ExchangeKind, Shuffle, Vote};

pub struct Exchanged {
    pub result: Row,
    pub flag: Mask,
    /// The lanes whose result came of an unset value.
    pub unset: Mask,
    /// Of a shuffle: the lane that each one read.
    pub sources: Option<Row>,
}

/// `peers` has, for each lane, those that it meets. `unset` is the lanes that brought such a value.
pub fn exchanged(
    kind: ExchangeKind,
    [low, high]: [&Row; 2],
    controls: [&Row; 2],
    peers: &Row,
    active: Mask,
    unset: Mask,
) -> Exchanged {
    let (result, flag): (Row, Mask) = match kind {
        ExchangeKind::Sync => ([0; 32], 0),
        ExchangeKind::Shuffle(mode) => {
            let (sources, flag) = sources(mode, controls);
            let unset = match unset {
                0 => 0,
                _ => mask_where(|lane| has(unset, sources[lane] as usize)),
            };
            return Exchanged {
                result: shuffled(low, &sources),
                flag,
                unset,
                sources: Some(sources),
            };
        }
        ExchangeKind::Vote(vote) => {
            let ayes = truths(low);
            let outcome = |peers: Mask| match vote {
                Vote::All => (ayes & peers == peers).into(),
                Vote::Any => (ayes & peers != 0).into(),
                Vote::Uniform => (ayes & peers == 0 || ayes & peers == peers).into(),
                Vote::Ballot | Vote::Count => ayes & peers,
            };
            (each(|lane| outcome(peers[lane])), 0)
        }
        ExchangeKind::Match { all } => {
            let equals: Row = each(|lane| {
                peers[lane]
                    & mask_where(|other| (low[other], high[other]) == (low[lane], high[lane]))
            });
            let agrees = mask_where(|lane| equals[lane] == peers[lane]);
            (each(|lane| if !all || has(agrees, lane) { equals[lane] } else { 0 }), agrees)
        }
        ExchangeKind::Reduce(combine) => {
            let total = |peers| {
                let values = lanes(peers).map(|lane| u64::from(low[lane]));
                values.reduce(|a, b| combine.apply(a, [b; 2], false)).unwrap_or(0) as u32
            };
            let (usual, usual_total) = (peers[first(active)], total(peers[first(active)]));
            (each(|lane| if peers[lane] == usual { usual_total } else { total(peers[lane]) }), 0)
        }
        ExchangeKind::Elect => {
            (each(|lane| first(peers[lane]) as u32), mask_where(|lane| first(peers[lane]) == lane))
        }
    };
    let unset = if unset == 0 { 0 } else { mask_where(|lane| peers[lane] & unset != 0) };
    Exchanged { result, flag, unset, sources: None }
}

/// The lanes whose source takes no part.
pub fn absent(peers: &Row, sources: &Row) -> Mask {
    mask_where(|lane| !has(peers[lane], sources[lane] as usize))
}

#[inline(always)]
pub fn shuffled(values: &Row, sources: &Row) -> Row {
    each(|lane| values[sources[lane] as usize % 32])
}

/// The lane that each one reads, and those for which that lies in their segment. Any other lane
/// keeps its own value.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub fn sources(mode: Shuffle, controls: [&Row; 2]) -> (Row, Mask) {
    let [offsets, controls] = controls;
    let found: [i32; 32] = each(|at| {
        let [lane, offset, clamp, segment] =
            [at as u32, offsets[at], controls[at], controls[at] >> 8]
                .map(|field| (field & 31).cast_signed());
        let limit = (lane & segment) | (clamp & !segment);
        let source = match mode {
            Shuffle::Up => lane - offset,
            Shuffle::Down => lane + offset,
            Shuffle::Butterfly => lane ^ offset,
            Shuffle::Index => (lane & segment) | (offset & !segment),
        };
        let is_within = if mode == Shuffle::Up { source >= limit } else { source <= limit };
        if is_within { source } else { -1 }
    });
    let sources = each(|lane| u32::try_from(found[lane]).unwrap_or(lane as u32));
    (sources, mask_where(|lane| found[lane] >= 0))
}
