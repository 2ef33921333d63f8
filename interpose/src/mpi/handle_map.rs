//! A map from MPI's handles, for the look-ups that every call makes.

use std::cell::Cell;
use std::hash::Hash;

use onstream_abi::Handle;
use rustc_hash::FxHashMap;

const HINT_BITS: u32 = 10;

pub struct HandleMap<H, V> {
    entries: Vec<(H, V)>,
    places: FxHashMap<H, usize>,
    /// Where a handle with this hash was last found. Checking that takes a third of a search.
    hints: [Cell<u16>; 1 << HINT_BITS],
}

impl<H, V> Default for HandleMap<H, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), places: FxHashMap::default(), hints: [const { Cell::new(0) }; _] }
    }
}

impl<H: Handle + Eq + Hash, V> HandleMap<H, V> {
    #[inline(always)]
    fn hint(&self, handle: H) -> &Cell<u16> {
        const GOLDEN_RATIO: usize = 0x9e37_79b9_7f4a_7c15;
        &self.hints[handle.raw().wrapping_mul(GOLDEN_RATIO) >> (usize::BITS - HINT_BITS)]
    }

    #[cold]
    #[inline(never)]
    fn search(&self, handle: H) -> Option<usize> {
        let place = *self.places.get(&handle)?;
        self.hint(handle).set(place.try_into().unwrap_or_default());
        Some(place)
    }

    #[inline(always)]
    pub fn get(&self, handle: H) -> Option<&V> {
        match self.entries.get(usize::from(self.hint(handle).get())) {
            Some((known, value)) if *known == handle => Some(value),
            _ => self.search(handle).map(|place| &self.entries[place].1),
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, handle: H) -> Option<&mut V> {
        let hint = usize::from(self.hint(handle).get());
        if self.entries.get(hint).is_some_and(|(known, _)| *known == handle) {
            return Some(&mut self.entries[hint].1);
        }
        self.search(handle).map(|place| &mut self.entries[place].1)
    }

    pub fn insert(&mut self, handle: H, value: V) {
        self.remove(handle);
        self.places.insert(handle, self.entries.len());
        self.entries.push((handle, value));
    }

    pub fn remove(&mut self, handle: H) {
        let Some(place) = self.places.remove(&handle) else { return };
        self.entries.swap_remove(place);
        self.places.extend(self.entries.get(place).map(|(moved, _)| (*moved, place)));
    }
}
