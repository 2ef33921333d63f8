//! Things that have to be polled, of which each call looks at a bounded number.

use std::collections::BTreeMap;

/// What completes next is mostly the oldest or the newest, so each turn has so many of both.
const ENDS: usize = 16;
/// How many of the rest a turn has, at first and at most.
const ROTATING: [usize; 2] = [32, 1024];
/// The most that a turn has until it is lengthened.
pub const TURN: usize = 2 * ENDS + ROTATING[0];

pub struct Rota<T> {
    /// Keys grow with time.
    pub all: BTreeMap<u64, T>,
    next: u64,
    rotating: usize,
}

impl<T> Default for Rota<T> {
    fn default() -> Self {
        Self { all: BTreeMap::new(), next: 0, rotating: ROTATING[0] }
    }
}

impl<T> Rota<T> {
    /// Visits those whose turn it is, in order.
    pub fn turn(&mut self, mut visit: impl FnMut(u64, &T)) {
        let visit = |(&key, value)| visit(key, value);
        if self.all.len() <= TURN {
            return self.all.iter().for_each(visit);
        }
        let ends = self.all.keys().nth(ENDS).zip(self.all.keys().nth_back(ENDS));
        let (&first, &last) = ends.expect("there are more than both ends");
        let start = if (first..=last).contains(&self.next) { self.next } else { first };
        let middle =
            self.all.range(start..=last).take(self.rotating).inspect(|(key, _)| self.next = **key + 1);
        self.all.range(..first).chain(middle).chain(self.all.range(last + 1..)).for_each(visit);
    }

    /// A long search costs less in long turns.
    pub fn note_turn(&mut self, has_found: bool) {
        self.rotating = if has_found { ROTATING[0] } else { ROTATING[1].min(2 * self.rotating) };
    }

    /// After so many turns, each has had one.
    pub fn lap(&self) -> usize {
        self.all.len().div_ceil(ROTATING[0])
    }
}
