//! The free space of part of a mailbox. The sender's host reserves it, and it frees in any order.

use std::ops::Range;

use onstream_node::memory::MAIL_GRANULE;
use onstream_node::record::Extent;

pub struct Space {
    whole: Range<usize>,
    /// Sorted, and never touching.
    free: Vec<Range<usize>>,
}

#[inline]
pub fn footprint(len: usize) -> usize {
    (len + (MAIL_GRANULE - 1)) & !(MAIL_GRANULE - 1)
}

impl Space {
    pub fn new(whole: Range<usize>) -> Self {
        Self { free: vec![whole.clone()], whole }
    }

    /// Four such messages fit, so that a sender can run ahead of its receiver.
    pub fn largest_message(&self) -> usize {
        self.whole.len() / 4 / MAIL_GRANULE * MAIL_GRANULE
    }

    pub fn contains(&self, extent: Extent) -> bool {
        self.whole.contains(&extent.offset)
    }

    /// The lowest fit, which keeps the part in use small enough for the GPU's cache.
    #[inline(always)]
    pub fn gap_for(&self, len: usize) -> Option<usize> {
        self.free.iter().position(|gap| gap.len() >= footprint(len))
    }

    #[inline(always)]
    pub fn reserve(&mut self, len: usize) -> Option<Extent> {
        let index = self.gap_for(len)?;
        let offset = self.free[index].start;
        self.free[index].start += footprint(len);
        if self.free[index].is_empty() {
            self.free.remove(index);
        }
        Some(Extent { offset, len })
    }

    /// Frees one reservation, or several neighbours at once.
    pub fn release(&mut self, extent: Extent) {
        let mut freed = extent.offset..extent.offset + footprint(extent.len);
        let mut index = self.free.partition_point(|gap| gap.start < freed.start);
        if self.free.get(index).is_some_and(|next| next.start == freed.end) {
            freed.end = self.free.remove(index).end;
        }
        if index > 0 && self.free[index - 1].end == freed.start {
            index -= 1;
            freed.start = self.free.remove(index).start;
        }
        self.free.insert(index, freed);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn reservations_never_overlap_and_all_space_comes_back(steps in prop::collection::vec((1..5000usize, any::<prop::sample::Index>(), any::<bool>()), 0..200)) {
            let whole = 256..32768;
            let mut space = Space::new(whole.clone());
            let mut held: Vec<Extent> = Vec::new();
            for (len, victim, frees) in steps {
                if frees && !held.is_empty() {
                    space.release(held.swap_remove(victim.index(held.len())));
                } else if let Some(new) = space.reserve(len) {
                    prop_assert!(new.offset >= whole.start && new.offset + len <= whole.end);
                    prop_assert!(held.iter().all(|old| old.offset + old.len <= new.offset || new.offset + len <= old.offset));
                    held.push(new);
                }
            }
            held.into_iter().for_each(|extent| space.release(extent));
            prop_assert_eq!(space.free, [whole]);
        }
    }
}
