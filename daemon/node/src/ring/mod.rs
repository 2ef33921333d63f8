//! One direction of a link: a queue of records with one writer and one reader.
//!
//! ```text
//! | cursors (a page) | word | record | payload | pad | word | record | ... | 0 | ...
//!                    ^ a multiple of 64 bytes        ^                       ^ the reader polls here
//! ```
//!
//! The reader polls the word that opens the next entry, so a small message costs it one cache miss.
//! The writer holds back the first line of a run of entries, so that it fills a whole batch without
//! fighting the reader for that line. The reader then fetches the rest of the run all at once.

mod storage;
#[cfg(test)]
mod tests;

use std::sync::atomic::Ordering;

pub(crate) use storage::MAPPED_BYTES;
pub use storage::Mapped;
use storage::{Storage, Word};

use crate::record::Record;

/// The most bytes that follow one record.
pub const MAX_PAYLOAD: usize = 64 << 10;

const LINE: usize = 64;
const WORD: usize = size_of::<usize>();
const HEADER: usize = WORD + size_of::<Record>();
const _: () = assert!(HEADER <= LINE);

/// An entry's word is `ENTRY` plus its payload's length, or `WRAP`, or zero if it is not there yet.
const WRAP: usize = 1;
const ENTRY: usize = 2;
/// The bits from here up of the first word of a run hold the run's length.
const RUN_SHIFT: u32 = 32;
const MAX_PREFETCH: usize = 32 * LINE;

#[derive(Debug, thiserror::Error)]
#[error("a record in shared memory is corrupt")]
pub struct Corrupt;

fn entry_bytes(payload: usize) -> usize {
    (HEADER + payload + (LINE - 1)) & !(LINE - 1)
}

pub struct Writer<S = Mapped> {
    shared: S,
    position: usize,
    consumed: usize,
    /// A line past `position` whose word is zero already.
    cleared: usize,
    /// The first entry that the reader cannot see yet.
    held: Option<Header>,
}

#[derive(Clone, Copy)]
struct Header {
    position: usize,
    word: usize,
    record: Record,
}

impl<S: Storage> Writer<S> {
    pub(crate) fn new(shared: S) -> Self {
        Self { shared, position: 0, consumed: 0, cleared: 0, held: None }
    }

    /// Where an entry would start: entries do not wrap around.
    fn start_of(&self, bytes: usize) -> usize {
        if self.position % S::BYTES + bytes > S::BYTES {
            self.position.next_multiple_of(S::BYTES)
        } else {
            self.position
        }
    }

    pub fn has_room(&mut self, payload: usize) -> bool {
        let bytes = entry_bytes(payload);
        let end = self.start_of(bytes) + bytes + LINE;
        if end - self.consumed > S::BYTES {
            // The reader's loads of the freed bytes come before our stores to them.
            self.consumed = self.shared.load(Word::Consumed, Ordering::Acquire);
        }
        end - self.consumed <= S::BYTES
    }

    /// Adds a record for the next [`Self::publish`]. False if the ring is full.
    #[must_use]
    #[inline(always)]
    pub fn push(&mut self, record: Record, payload: &[u8]) -> bool {
        assert!(payload.len() <= MAX_PAYLOAD);
        let bytes = entry_bytes(payload.len());
        let is_plain = self.position % S::BYTES + bytes <= S::BYTES
            && self.position + bytes + LINE - self.consumed <= S::BYTES;
        if !is_plain && !self.make_room(payload.len()) {
            return false;
        }
        let start = self.position;
        if !payload.is_empty() {
            let place = self.shared.bytes(start + HEADER, payload.len(), true);
            // SAFETY: `has_room` showed that the reader is done with these bytes, and they do not wrap.
            unsafe { place.copy_from_nonoverlapping(payload.as_ptr(), payload.len()) };
        }
        self.position = start + bytes;
        if self.position != self.cleared {
            self.clear(self.position);
        }
        self.set_header(Header { position: start, word: ENTRY + payload.len(), record });
        // A line that the reader last touched takes 100 ns to get back, and the next lock would wait.
        self.shared.prefetch(self.position + 8 * LINE, true);
        true
    }

    /// Goes on to the ring's start, if the entry would not fit before its end.
    #[cold]
    fn make_room(&mut self, payload: usize) -> bool {
        let (has_room, start) = (self.has_room(payload), self.start_of(entry_bytes(payload)));
        if has_room && start != self.position {
            self.set_header(Header { position: self.position, word: WRAP, record: Record::Sequel });
            self.position = start;
        }
        has_room
    }

    /// An old payload here could pass for an entry.
    #[inline]
    fn clear(&mut self, position: usize) {
        self.shared.store(Word::At(position), 0, Ordering::Relaxed);
        self.cleared = position;
    }

    #[inline(always)]
    fn set_header(&mut self, header: Header) {
        match self.held {
            None => self.held = Some(header),
            Some(_) => self.write_header(header),
        }
    }

    #[inline]
    fn write_header(&self, Header { position, word, record }: Header) {
        // SAFETY: `push` found this line free, and the reader looks at no more than its word yet.
        unsafe {
            self.shared.bytes(position + WORD, size_of::<Record>(), true).cast::<Record>().write(record)
        };
        // For the first entry of a run, this publishes all of them, and the zero after the last.
        self.shared.store(Word::At(position), word, Ordering::Release);
    }

    #[inline]
    pub fn publish(&mut self) {
        if let Some(header) = self.held.take() {
            self.write_header(Header {
                word: header.word | (self.position - header.position) << RUN_SHIFT,
                ..header
            });
            // Stores become visible in order, so the next short entry would otherwise wait for this line.
            if self.position + 2 * LINE - self.consumed <= S::BYTES {
                self.clear(self.position + LINE);
            }
        }
    }

    pub fn credit(&self) -> usize {
        self.shared.load(Word::Credit, Ordering::Relaxed)
    }
}

pub struct Reader<S = Mapped> {
    shared: S,
    position: usize,
    consumed: usize,
    run_end: usize,
}

impl<S: Storage> Reader<S> {
    pub(crate) fn new(shared: S) -> Self {
        Self { shared, position: 0, consumed: 0, run_end: 0 }
    }

    /// The next record and its payload, which stays in the ring until the next call.
    #[inline]
    pub fn pop(&mut self) -> Result<Option<(Record, &[u8])>, Corrupt> {
        if self.consumed != self.position {
            self.consumed = self.position;
            // Hands the entries before this position back to the writer.
            self.shared.store(Word::Consumed, self.position, Ordering::Release);
        }
        let mut word = self.shared.load(Word::At(self.position), Ordering::Acquire);
        if word == 0 {
            return Ok(None);
        }
        if let run @ 1.. = word >> RUN_SHIFT {
            for line in 1..=MAX_PREFETCH.min(run) / LINE {
                self.shared.prefetch(self.position + line * LINE, false);
            }
            self.run_end = self.position + run;
            word %= 1 << RUN_SHIFT;
        }
        if word == WRAP {
            self.position = self.position.next_multiple_of(S::BYTES);
            word = self.shared.load(Word::At(self.position), Ordering::Acquire);
        }
        let len = word.wrapping_sub(ENTRY);
        if len > MAX_PAYLOAD || self.position % S::BYTES + entry_bytes(len) > S::BYTES {
            return Err(Corrupt);
        }
        let after_word = HEADER - WORD + len;
        let start = self.shared.bytes(self.position + WORD, after_word, false);
        // SAFETY: the entry lies inside the ring, and the writer leaves it alone until our next call.
        let (record, payload) =
            unsafe { std::slice::from_raw_parts(start, after_word) }.split_at(HEADER - WORD);
        self.position += entry_bytes(len);
        Ok(Some((*bytemuck::checked::try_from_bytes(record).map_err(|_| Corrupt)?, payload)))
    }

    #[inline]
    pub fn has_entry(&self) -> bool {
        self.shared.load(Word::At(self.position), Ordering::Relaxed) != 0
    }

    /// Whether the next [`Self::pop`] would look at a line that the writer has just had.
    pub fn is_between_runs(&self) -> bool {
        self.position == self.run_end
    }

    /// Tells the writer the total weight of its inline messages that have been received.
    pub fn set_credit(&self, credit: usize) {
        self.shared.store(Word::Credit, credit, Ordering::Relaxed);
    }
}
