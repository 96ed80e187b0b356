//! Spreads work on large arrays over the cores, with threads that last no longer than the work.

use std::num::NonZero;
use std::sync::Mutex;
use std::thread;

/// Less than this is not worth a thread. It is a whole number of huge pages.
pub const SHARE_BYTES: usize = 2 << 20;
/// Memory is no faster for more.
const MOST_THREADS: usize = 8;

/// The results are in the order of the shares.
pub fn on_all_cores<T: Send, R: Send>(
    shares: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let shares = Vec::from_iter(shares);
    if shares.len() < 2 {
        return shares.into_iter().map(work).collect();
    }
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let threads = cores.min(MOST_THREADS).min(shares.len());
    let waiting = Mutex::new(shares.into_iter().enumerate());
    let next = || waiting.lock().ok()?.next();
    let take_turns = || Vec::from_iter(std::iter::from_fn(next).map(|(at, own)| (at, work(own))));
    let mut results = thread::scope(|scope| {
        // Where Linux allows no more threads, this one does it all.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, take_turns).ok();
        let others = Vec::from_iter((1..threads).filter_map(spawn));
        let mut results = take_turns();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|&(at, _)| at);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_results_come_in_the_order_of_the_shares() {
        assert_eq!(on_all_cores(0..1000, |at| 2 * at), Vec::from_iter((0..2000).step_by(2)));
    }
}
