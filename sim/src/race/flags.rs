//! What each flag's value tells a thread that reads it. Any word is a flag, once a thread has
//! fenced and then written it with an atomic or a strong store.

use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::{Order, Scope};
use crate::address::Target;

/// Those of one scope: a block and a cluster have their own, and the grid has the device's.
#[derive(Default)]
pub struct Flags(FxHashMap<(Target, usize), Clock>);

impl Flags {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// An atomic `adds` to what earlier writes released, where a store replaces that. Returns
    /// whether the thread had anything to release.
    pub fn release(
        &mut self,
        word: (Target, usize),
        adds: bool,
        (thread, scope): (usize, Scope),
        order: &Order,
    ) -> bool {
        if !adds && !self.0.is_empty() {
            self.0.remove(&word);
        }
        let released = order.release(thread, scope);
        if !released.is_empty() {
            self.0.entry(word).or_default().join(&released);
        }
        !released.is_empty()
    }

    /// Returns whether there was anything to acquire.
    pub fn acquire(&self, word: (Target, usize), thread: usize, order: &mut Order) -> bool {
        self.0.get(&word).inspect(|released| order.acquire(thread, released)).is_some()
    }
}
