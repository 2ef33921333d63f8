//! What has happened in the current call, for a report by call site.

use smallvec::SmallVec;

use crate::counters::Kept;
use crate::timeline::Timeline;

#[derive(Clone, Copy, Debug)]
pub enum Note {
    Rerouted {
        is_on_device: bool,
        bytes: usize,
    },
    Skipped,
    Kept(Kept),
    /// From here on, every sync is kept for this reason.
    Keeping(Kept),
    /// The host has really waited for work that the program need not have waited for so soon.
    Settled,
}

/// Empty unless they have been asked for. Whoever asked takes them after each call into the engine.
#[derive(Default)]
pub struct Notes {
    list: Option<SmallVec<[Note; 4]>>,
    keeping: Option<Kept>,
}

impl Notes {
    pub fn ask(&mut self) {
        self.list = Some(SmallVec::new());
    }

    #[inline(always)]
    pub fn add(&mut self, note: impl FnOnce() -> Note) {
        if let Some(list) = &mut self.list {
            list.push(note());
        }
    }
}

impl Timeline {
    pub fn take_notes(&mut self) -> SmallVec<[Note; 4]> {
        let keeping = if self.is_concurrent() { Some(Kept::Concurrency) } else { self.exposure.reason() };
        if std::mem::replace(&mut self.notes.keeping, keeping) != keeping
            && let Some(reason) = keeping
        {
            self.notes.add(|| Note::Keeping(reason));
        }
        self.notes.list.as_mut().map(std::mem::take).unwrap_or_default()
    }
}
