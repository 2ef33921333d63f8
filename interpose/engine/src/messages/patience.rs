//! How long the open batch waits for more: for a peer's envelopes, or for the program's next call.
//!
//! Launching it sooner may cost a second launch. But the peer may be waiting for that very batch,
//! as when it reads a clock between a receive and its next send.

use std::time::Duration;

use onstream_node::record::Record;

use super::Engine;
use super::peer::PeerId;
use crate::timeline::BatchId;

const PATIENCE_OF_IDLE_GPU: Duration = Duration::from_micros(5);
const PATIENCE_OF_BUSY_GPU: Duration = Duration::from_micros(50);

/// After the program has left a batch to the helper, so many of its waits launch their own.
const PROMPT_WAITS: u32 = 16;

#[derive(Default)]
pub struct Patience {
    /// The last batch that a peer has said it is waiting for.
    hurried: BatchId,
    prompt_waits: u32,
}

impl Engine {
    /// The batch usually stays open until the next launch, so that consecutive calls share it.
    pub(super) fn return_early(&mut self) {
        self.timeline.return_early();
        if self.patience.prompt_waits > 0 && self.timeline.batch().opened().is_some() {
            self.patience.prompt_waits -= 1;
            self.flush();
        }
    }

    /// For the helper. It may have dozed for a millisecond, which peers should not have to wait out again.
    pub(super) fn flush_for_program(&mut self) {
        if self.timeline.batch().is_sealed() {
            self.patience.prompt_waits = PROMPT_WAITS;
        }
        self.flush();
    }

    /// For a caller that waits for a peer's host.
    pub(super) fn flush_when_impatient(&mut self) {
        let Some(age) = self.timeline.batch().opened().map(|opened| opened.elapsed()) else { return };
        let is_hurried = self.patience.hurried > self.timeline.launched();
        if is_hurried || age > PATIENCE_OF_BUSY_GPU || (age > PATIENCE_OF_IDLE_GPU && self.has_run_dry()) {
            self.flush();
        }
    }

    /// Within a step, the GPU's being idle for a moment is not worth a query, or a second launch.
    fn has_run_dry(&mut self) -> bool {
        let is_between_steps = self.timeline.batch().is_sealed();
        self.timeline.batches_in_flight() <= 1
            || (is_between_steps && self.timeline.has_finished(self.timeline.launched()))
    }

    /// For a caller that really waits for our batches. Across nodes the word would come too late.
    pub(super) fn hurry_peers(&mut self) {
        let is_waiting = self.timeline.last_batch() > self.timeline.finished();
        for peer in self.peers.iter_mut().filter(|peer| peer.awaited != 0) {
            let sequence = std::mem::take(&mut peer.awaited);
            if is_waiting && !peer.link.is_far() {
                peer.post(Record::Hurry { sequence }, &[]);
                peer.publish();
            }
        }
    }

    pub(super) fn on_hurry(&mut self, peer: PeerId, sequence: u64) {
        if self.pushed_flag(peer).is_some_and(|flag| self.timeline.batch().raises(flag, sequence)) {
            self.patience.hurried = self.timeline.last_batch();
        }
    }
}
