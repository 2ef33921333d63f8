//! A queue that finds its earliest entry of some kind. It builds an index only if searches run long.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Looking through this many entries costs about as much as indexing one.
const LONGEST_SCAN: usize = 256;

pub trait Keyed<K> {
    /// The keys under which a search finds this entry.
    fn keys(&self) -> impl IntoIterator<Item = K>;
}

pub struct Queue<K, T> {
    /// Entries by their numbers. They are all earlier than the recent ones.
    indexed: BTreeMap<u64, T>,
    index: BTreeSet<(K, u64)>,
    last_number: u64,
    recent: VecDeque<T>,
}

enum Place {
    Indexed(u64),
    Recent(usize),
}

/// A search comes in two forms that must agree: `fits` holds for just the entries that have one of `keys`.
impl<K: Copy + Ord, T: Keyed<K>> Queue<K, T> {
    pub fn new() -> Self {
        Self { indexed: BTreeMap::new(), index: BTreeSet::new(), last_number: 0, recent: VecDeque::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.indexed.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, entry: T) {
        self.recent.push_back(entry);
    }

    #[inline(always)]
    pub fn take<const N: usize>(
        &mut self,
        fits: impl Fn(&T) -> bool,
        keys: impl Fn() -> [K; N],
    ) -> Option<T> {
        // Most programs receive in the order in which their peers send.
        if self.indexed.is_empty() && fits(self.recent.front()?) {
            return self.recent.pop_front();
        }
        self.take_later((fits, keys))
    }

    #[inline(never)]
    fn take_later<const N: usize>(
        &mut self,
        (fits, keys): (impl Fn(&T) -> bool, impl Fn() -> [K; N]),
    ) -> Option<T> {
        match self.find(fits, keys)? {
            Place::Recent(position) => self.recent.remove(position),
            Place::Indexed(number) => self.remove_indexed(number),
        }
    }

    pub fn peek<const N: usize>(
        &mut self,
        fits: impl Fn(&T) -> bool,
        keys: impl Fn() -> [K; N],
    ) -> Option<&T> {
        match self.find(fits, keys)? {
            Place::Recent(position) => self.recent.get(position),
            Place::Indexed(number) => self.indexed.get(&number),
        }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.indexed.values_mut().chain(&mut self.recent)
    }

    fn find<const N: usize>(
        &mut self,
        fits: impl Fn(&T) -> bool,
        keys: impl Fn() -> [K; N],
    ) -> Option<Place> {
        self.find_indexed(&keys)
            .or_else(|| self.recent.iter().take(LONGEST_SCAN).position(fits).map(Place::Recent))
            .or_else(|| {
                (self.recent.len() > LONGEST_SCAN).then(|| self.index_recent())?;
                self.find_indexed(&keys)
            })
    }

    fn find_indexed<const N: usize>(&self, keys: impl Fn() -> [K; N]) -> Option<Place> {
        let earliest = |key| self.index.range((key, 0)..=(key, u64::MAX)).next().map(|&(_, number)| number);
        (!self.indexed.is_empty()).then(keys)?.into_iter().filter_map(earliest).min().map(Place::Indexed)
    }

    #[cold]
    fn index_recent(&mut self) {
        for entry in self.recent.drain(..) {
            self.last_number += 1;
            self.index.extend(entry.keys().into_iter().map(|key| (key, self.last_number)));
            self.indexed.insert(self.last_number, entry);
        }
    }

    #[cold]
    fn remove_indexed(&mut self, number: u64) -> Option<T> {
        let entry = self.indexed.remove(&number)?;
        entry.keys().into_iter().for_each(|key| _ = self.index.remove(&(key, number)));
        Some(entry)
    }
}
