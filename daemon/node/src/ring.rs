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

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::MmapRaw;

use crate::record::Record;

/// The most bytes that follow one record.
pub const MAX_PAYLOAD: usize = 64 << 10;
pub(crate) const MAPPED_BYTES: usize = CURSOR_BYTES + RING_BYTES;

const CURSOR_BYTES: usize = 4096;
const RING_BYTES: usize = 512 << 10;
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

struct Shared(MmapRaw);

impl Shared {
    fn at(&self, position: usize) -> *mut u8 {
        self.0.as_mut_ptr().wrapping_add(CURSOR_BYTES + position % RING_BYTES)
    }

    fn atomic(&self, address: *mut u8) -> &AtomicUsize {
        // SAFETY: every caller passes a multiple of 64 inside the mapping, which `self` keeps alive.
        unsafe { AtomicUsize::from_ptr(address.cast()) }
    }

    fn word(&self, position: usize) -> &AtomicUsize {
        self.atomic(self.at(position))
    }

    /// The reader has finished with everything before this position.
    fn consumed(&self) -> &AtomicUsize {
        self.atomic(self.0.as_mut_ptr())
    }

    /// The weight of the inline messages that have met their receives.
    fn credit(&self) -> &AtomicUsize {
        self.atomic(self.0.as_mut_ptr().wrapping_add(2 * LINE))
    }
}

fn entry_bytes(payload: usize) -> usize {
    (HEADER + payload).next_multiple_of(LINE)
}

pub struct Writer {
    shared: Shared,
    position: usize,
    consumed: usize,
    /// The first entry that the reader cannot see yet.
    held: Option<Header>,
}

#[derive(Clone, Copy)]
struct Header {
    position: usize,
    word: usize,
    record: Record,
}

impl Writer {
    pub(crate) fn new(mapping: MmapRaw) -> Self {
        Self { shared: Shared(mapping), position: 0, consumed: 0, held: None }
    }

    /// Where an entry would start: entries do not wrap around.
    fn start_of(&self, bytes: usize) -> usize {
        if self.position % RING_BYTES + bytes > RING_BYTES {
            self.position.next_multiple_of(RING_BYTES)
        } else {
            self.position
        }
    }

    pub fn has_room(&mut self, payload: usize) -> bool {
        let bytes = entry_bytes(payload);
        let end = self.start_of(bytes) + bytes + LINE;
        if end - self.consumed > RING_BYTES {
            // The reader's loads of the freed bytes come before our stores to them.
            self.consumed = self.shared.consumed().load(Ordering::Acquire);
        }
        end - self.consumed <= RING_BYTES
    }

    /// Adds a record for the next [`Self::publish`]. False if the ring is full.
    #[must_use]
    #[inline]
    pub fn push(&mut self, record: Record, payload: &[u8]) -> bool {
        assert!(payload.len() <= MAX_PAYLOAD);
        if !self.has_room(payload.len()) {
            return false;
        }
        let bytes = entry_bytes(payload.len());
        let start = self.start_of(bytes);
        if start != self.position {
            self.set_header(Header { position: self.position, word: WRAP, record });
        }
        if !payload.is_empty() {
            // SAFETY: `has_room` showed that the reader is done with these bytes, and they do not wrap.
            unsafe {
                self.shared.at(start).add(HEADER).copy_from_nonoverlapping(payload.as_ptr(), payload.len())
            };
        }
        self.position = start + bytes;
        // An old payload here could pass for an entry.
        self.shared.word(self.position).store(0, Ordering::Relaxed);
        self.set_header(Header { position: start, word: ENTRY + payload.len(), record });
        prefetch_for_write(self.shared.at(self.position + 8 * LINE));
        true
    }

    #[inline]
    fn set_header(&mut self, header: Header) {
        match self.held {
            None => self.held = Some(header),
            Some(_) => self.write_header(header),
        }
    }

    #[inline]
    fn write_header(&self, Header { position, word, record }: Header) {
        // SAFETY: `push` found this line free, and the reader looks at no more than its word yet.
        unsafe { self.shared.at(position).add(WORD).cast::<Record>().write(record) };
        // For the first entry of a run, this publishes all of them, and the zero after the last.
        self.shared.word(position).store(word, Ordering::Release);
    }

    #[inline]
    pub fn publish(&mut self) {
        if let Some(header) = self.held.take() {
            self.write_header(Header {
                word: header.word | (self.position - header.position) << RUN_SHIFT,
                ..header
            });
        }
    }

    pub fn credit(&self) -> usize {
        self.shared.credit().load(Ordering::Relaxed)
    }
}

pub struct Reader {
    shared: Shared,
    position: usize,
    consumed: usize,
}

impl Reader {
    pub(crate) fn new(mapping: MmapRaw) -> Self {
        Self { shared: Shared(mapping), position: 0, consumed: 0 }
    }

    /// The next record and its payload, which stays in the ring until the next call.
    pub fn pop(&mut self) -> Result<Option<(Record, &[u8])>, Corrupt> {
        if self.consumed != self.position {
            self.consumed = self.position;
            // Hands the entries before this position back to the writer.
            self.shared.consumed().store(self.position, Ordering::Release);
        }
        let mut word = self.shared.word(self.position).load(Ordering::Acquire);
        if word == 0 {
            return Ok(None);
        }
        for offset in (LINE..=MAX_PREFETCH.min(word >> RUN_SHIFT)).step_by(LINE) {
            prefetch_for_read(self.shared.at(self.position + offset));
        }
        word %= 1 << RUN_SHIFT;
        if word == WRAP {
            self.position = self.position.next_multiple_of(RING_BYTES);
            word = self.shared.word(self.position).load(Ordering::Acquire);
        }
        let len = word.wrapping_sub(ENTRY);
        if len > MAX_PAYLOAD || self.position % RING_BYTES + entry_bytes(len) > RING_BYTES {
            return Err(Corrupt);
        }
        // SAFETY: the entry lies inside the ring, and the writer leaves it alone until our next call.
        let entry = unsafe { std::slice::from_raw_parts(self.shared.at(self.position), HEADER + len) };
        let record = bytemuck::checked::try_from_bytes(&entry[WORD..HEADER]).map_err(|_| Corrupt)?;
        self.position += entry_bytes(len);
        Ok(Some((*record, &entry[HEADER..])))
    }

    /// Tells the writer the total weight of its inline messages that have been received.
    pub fn set_credit(&self, credit: usize) {
        self.shared.credit().store(credit, Ordering::Relaxed);
    }
}

fn prefetch_for_read(address: *const u8) {
    // SAFETY: a prefetch has no effect that a program can observe.
    unsafe { _mm_prefetch(address.cast(), _MM_HINT_T0) };
}

/// A line that the reader last touched takes 100 ns to get back, and the next lock would wait for it.
fn prefetch_for_write(address: *const u8) {
    // SAFETY: a prefetch has no effect that a program can observe.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::{NodeMemory, Slot};
    use crate::record::OpId;

    fn link() -> (Writer, Reader) {
        let memory = NodeMemory::create(1).unwrap();
        (memory.writer(Slot(0), Slot(0)).unwrap(), memory.reader(Slot(0), Slot(0)).unwrap())
    }

    fn piece(number: u32) -> (Record, Vec<u8>) {
        let len = (number as usize).pow(2) * 31 % (MAX_PAYLOAD + 1);
        (Record::InlinePiece { receive: OpId(number) }, vec![number.to_le_bytes()[0]; len])
    }

    #[test]
    fn records_stay_hidden_until_published() {
        let (mut writer, mut reader) = link();
        assert!(writer.push(Record::NoMailbox, &[]) && writer.push(Record::StagedMailbox, b"ab"));
        assert_eq!(reader.pop().unwrap(), None);
        writer.publish();
        assert_eq!(reader.pop().unwrap(), Some((Record::NoMailbox, &[][..])));
        assert_eq!(reader.pop().unwrap(), Some((Record::StagedMailbox, &b"ab"[..])));
        assert_eq!(reader.pop().unwrap(), None);
    }

    #[test]
    fn records_of_every_size_cross_threads_in_order_over_many_laps() {
        const COUNT: u32 = 3000;
        let (mut writer, mut reader) = link();
        let writing = std::thread::spawn(move || {
            for (record, payload) in (0..COUNT).map(piece) {
                while !writer.push(record, &payload) {
                    writer.publish();
                    std::thread::yield_now();
                }
            }
            writer.publish();
        });
        for (record, payload) in (0..COUNT).map(piece) {
            loop {
                match reader.pop().unwrap() {
                    Some(found) => break assert_eq!(found, (record, &payload[..])),
                    None => std::thread::yield_now(),
                }
            }
        }
        writing.join().unwrap();
    }

    #[test]
    fn an_impossible_length_is_refused() {
        let (writer, mut reader) = link();
        writer.shared.word(0).store(usize::MAX, Ordering::Release);
        assert!(reader.pop().is_err());
    }
}
