//! Which words of memory the copies in flight are using.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::address::Target;

/// Copies take runs of words, so one look-up serves this many neighbours.
const GROUP: usize = 32;

#[derive(Default)]
pub struct WordUsers(FxHashMap<(Target, usize), Group>);

#[derive(Default)]
struct Group {
    copies: [u32; GROUP],
    latest_lines: [u32; GROUP],
}

/// Each group that has some of these words, and their places in it.
fn groups(Range { start, end }: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let numbers = if start < end { start / GROUP..end.div_ceil(GROUP) } else { 0..0 };
    numbers.map(move |number| {
        let first = number * GROUP;
        (number, start.saturating_sub(first)..(end - first).min(GROUP))
    })
}

impl WordUsers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, target: Target, words: Range<usize>, line: u32) {
        for (number, places) in groups(words) {
            let group = self.0.entry((target, number)).or_default();
            group.copies[places.clone()].iter_mut().for_each(|copies| *copies += 1);
            group.latest_lines[places].fill(line);
        }
    }

    /// Takes back one `add`.
    pub fn remove(&mut self, target: Target, words: Range<usize>) {
        for (number, places) in groups(words) {
            let Some(group) = self.0.get_mut(&(target, number)) else { continue };
            group.copies[places].iter_mut().for_each(|copies| *copies -= 1);
            if group.copies == [0; GROUP] {
                self.0.remove(&(target, number));
            }
        }
    }

    /// Of the latest copy to use the first of these words that any does.
    #[inline(always)]
    pub fn line(&self, target: Target, words: Range<usize>) -> Option<u32> {
        groups(words).find_map(|(number, mut places)| {
            let group = self.0.get(&(target, number))?;
            places.find(|&place| group.copies[place] != 0).map(|place| group.latest_lines[place])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_in_use_until_the_last_of_its_copies_is_removed() {
        let (mut users, tile) = (WordUsers::default(), Target::Shared(0));
        users.add(tile, 30..70, 5);
        users.add(tile, 64..66, 9);
        let lines = [0..30, 29..31, 65..70, 70..80].map(|words| users.line(tile, words));
        assert_eq!(lines, [None, Some(5), Some(9), None]);
        users.remove(tile, 30..70);
        assert_eq!([0..64, 0..65].map(|words| users.line(tile, words)), [None, Some(9)]);
        users.remove(tile, 64..66);
        assert!(users.is_empty());
    }
}
