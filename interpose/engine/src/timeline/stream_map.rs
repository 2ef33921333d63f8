//! A map for the few streams of a program, which names the same one many times in a row.

use std::cell::Cell;

use crate::device::Stream;

#[derive(Default)]
pub struct StreamMap<T> {
    entries: Vec<(Stream, T)>,
    last_found: Cell<usize>,
}

impl<T> StreamMap<T> {
    #[inline(always)]
    fn index_of(&self, stream: Stream) -> Option<usize> {
        if self.entries.get(self.last_found.get()).is_some_and(|(last, _)| *last == stream) {
            return Some(self.last_found.get());
        }
        let index = self.entries.iter().position(|(known, _)| *known == stream)?;
        // The first entry is found at once anyway, and is looked up in between others.
        if index > 0 {
            self.last_found.set(index);
        }
        Some(index)
    }

    #[inline]
    pub fn get(&self, stream: Stream) -> Option<&T> {
        self.index_of(stream).map(|index| &self.entries[index].1)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, stream: Stream) -> Option<&mut T> {
        self.index_of(stream).map(|index| &mut self.entries[index].1)
    }

    /// The stream must not be there yet.
    pub fn insert(&mut self, stream: Stream, value: T) {
        self.entries.push((stream, value));
    }

    pub fn remove(&mut self, stream: Stream) -> Option<T> {
        self.index_of(stream).map(|index| self.entries.swap_remove(index).1)
    }

    pub fn find(&self, fits: impl Fn(&T) -> bool) -> Option<Stream> {
        self.entries.iter().find(|(_, value)| fits(value)).map(|(stream, _)| *stream)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Stream, T)> {
        self.entries.iter()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries.iter_mut().map(|(_, value)| value)
    }
}

impl<T> std::ops::Index<Stream> for StreamMap<T> {
    type Output = T;

    #[inline]
    fn index(&self, stream: Stream) -> &T {
        self.get(stream).expect("a stream is added before it is used")
    }
}
