//! Reading the rings and moving every operation along, on the program's thread or the helper's.

use std::time::Duration;

use onstream_node::record::Record;

use super::Engine;
use super::far_pieces::Piece;
use super::mailbox::{Outbox, Phase};
use super::operation::{Payload, Shortcut};
use super::peer::PeerId;
use crate::timeline::FREE_DELAY;

/// How long an open batch may wait for more operations before the helper launches it.
pub(super) const BATCH_PATIENCE: Duration = Duration::from_micros(20);
/// The same while the program is still making calls. A step of many messages is best left whole.
const GROWING_BATCH_PATIENCE: Duration = Duration::from_micros(200);
/// Keeps a flood from one peer from starving the others, or the caller.
const RECORDS_PER_TURN: usize = 512;

/// What the helper thread found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assist {
    /// It did something that the program had left.
    Helped,
    /// A stream is held that only we can release, or a batch will soon be ours to launch.
    Guarding,
    /// The program is making progress, or something is under way that needs no help now.
    Watching,
    Quiet,
}

impl Engine {
    /// Makes all the progress that needs no waiting.
    pub fn progress(&mut self) {
        self.attended = true;
        if self.unmapping.is_pending() {
            self.timeline.probe_busy_streams();
        }
        if self.gpu.is_setup_due {
            self.finish_setup();
        }
        self.turn();
    }

    /// Returns whether it did anything that a peer was waiting for.
    fn turn(&mut self) -> bool {
        let Some(seat) = self.seat else { return false };
        // The peers work on our envelopes while we work on theirs.
        let mut moved = self.publish();
        self.meet_callers(seat);
        for peer in self.all_peers() {
            moved |= self.read_records(peer);
        }
        // Most turns have none of this to do, and the caller is waiting.
        if !(self.unanswered.is_empty() && self.streaming.is_empty() && self.fetches.is_empty()) {
            moved |=
                self.answer_offers() | self.stream_pieces() | self.pull_due_pieces() | self.finish_fetches();
        }
        if self.schedules.any_running() {
            moved |= self.advance_schedules();
        }
        if self.graphs.any_running() {
            moved |= self.advance_graphs();
        }
        if self.windows.are_busy() {
            moved |= self.serve_windows();
        }
        if self.pipes.any_listed() {
            moved |= self.serve_pipes();
        }
        if self.timeline.has_gates() {
            moved |= self.advance_passes();
        }
        for peer in self.all_peers() {
            if self.peer(peer).inbox.holds_any() {
                self.release_space(peer);
            }
        }
        if self.unmapping.is_pending() {
            self.tidy(self.timeline.is_program_idle());
        }
        moved | self.publish()
    }

    /// Returns whether any backlog went out.
    pub(super) fn publish(&mut self) -> bool {
        self.peers.iter_mut().fold(false, |moved, peer| peer.publish() | moved)
    }

    #[inline(never)]
    fn read_records(&mut self, peer: PeerId) -> bool {
        let mut reader = self.readers[peer.0].take().expect("reading does not nest");
        let (before, mut any_urgent) = (self.arrivals, false);
        let was_awaited = self.in_wait && self.expects_more_from(peer);
        for _ in 0..RECORDS_PER_TURN {
            let Some((record, payload)) = reader.pop().expect("another rank has overwritten shared memory")
            else {
                break;
            };
            if self.arrivals == before {
                self.count_sharers();
            }
            self.arrivals += 1;
            any_urgent |= record.is_urgent();
            self.trace_record(peer, &record);
            self.on_record(peer, record, payload);
            // With the last receive matched, the caller should not wait out one more cache miss.
            if reader.is_between_runs() && was_awaited && !self.expects_more_from(peer) {
                break;
            }
        }
        reader.set_credit(self.peer(peer).inline_earned);
        self.readers[peer.0] = Some(reader);
        any_urgent
    }

    #[inline]
    fn expects_more_from(&self, peer: PeerId) -> bool {
        self.matcher.has_receives() || self.peers[peer.0].assembly.has_receive()
    }

    #[inline(always)]
    fn on_record(&mut self, peer: PeerId, record: Record, payload: &[u8]) {
        let handle = || payload.try_into().expect("the record carries an IPC handle");
        if let Record::Mailed { mail, .. } | Record::MailedPiece { mail, .. } = record {
            assert!(
                self.peer(peer).inbox.contains(mail.extent),
                "another rank names mail outside its mailbox"
            );
        }
        self.pull_pieces_before(&record);
        match record {
            Record::Tiny { len, label, bytes } => self.on_inline(peer, label, &bytes[..len.into()]),
            Record::Inline { label } => self.on_inline(peer, label, payload),
            Record::Opening { label, bytes } => self.on_opening(peer, label, bytes, payload),
            Record::Sequel => self.on_sequel(peer, payload),
            Record::Ballot { is_yes, round, channel, serial } => {
                self.on_ballot((channel, serial), round, is_yes)
            }
            Record::Mailed { label, mail } => self.on_message(peer, label, Payload::Mail(mail)),
            Record::Offer { label, send, bytes, host_address } => {
                self.on_message(
                    peer,
                    label,
                    Payload::Offer { send, bytes, shortcut: host_address.map(Shortcut::HostAddress) },
                );
            }
            Record::Withheld { label, send, bytes } => {
                self.on_message(peer, label, Payload::Withheld { send, bytes })
            }
            Record::Lent { label, send, bytes, loan } => {
                self.on_message(
                    peer,
                    label,
                    Payload::Offer { send, bytes, shortcut: Some(Shortcut::Loan(loan)) },
                );
            }
            Record::Pulling { send, sequence } => self.on_pulling(peer, send, sequence),
            Record::Clear { to_device, send, receive, bytes } => {
                self.on_clear(peer, send, receive, bytes, to_device)
            }
            Record::InlinePiece { receive } => self.deliver(receive, payload),
            Record::MailedPiece { receive, mail } => self.on_piece(Piece { receive, peer, mail }),
            Record::Pipe { pipe, note } => self.on_pipe_note(peer, pipe, note, payload),
            Record::Release { extent } => self.peer(peer).outbox.release(extent),
            Record::WantMailbox { staged } => self.on_want_mailbox(peer, staged),
            Record::DeviceMailbox { bytes } => self.on_device_mailbox(peer, bytes, handle()),
            Record::StagedMailbox => self.on_staged_mailbox(peer),
            Record::NoMailbox => self.set_outbox(peer, Outbox::Absent),
            Record::RevokeMailbox => self.on_revoke_mailbox(peer),
            Record::Export { export } => self.on_export(peer, export, handle()),
            Record::Revoke { export } => self.on_revoke(peer, export),
            Record::MailboxUnused => self.peer(peer).inbox.phase = Phase::Unused,
            Record::Unmapped => self.peer(peer).unmapped += 1,
            Record::Signal { label, sequence } => self.on_signal(peer, label, sequence),
            Record::Hurry { sequence } => self.on_hurry(peer, sequence),
            Record::Errand { label, bytes } => self.on_errand(label, bytes),
            Record::WindowPart { label, export, offset } => self.on_window_part(label, export, offset),
        }
    }

    pub(super) fn release_space(&mut self, peer: PeerId) {
        let peer = &mut self.peers[peer.0];
        if peer.inbox.holds_pieces() {
            self.timeline.poll();
        }
        while let Some(extent) = peer.inbox.take_freed(self.timeline.finished()) {
            peer.post(Record::Release { extent }, &[]);
        }
    }

    /// One turn of the helper thread, which keeps our promises whatever the program is doing.
    pub fn assist(&mut self) -> Assist {
        let attended = std::mem::take(&mut self.attended);
        let mut helped = false;
        self.timeline.is_assisting = true;
        // Also how a fault is found when the program waits for something else.
        self.timeline.poll_oldest();
        if !attended {
            self.timeline.poll();
            helped = self.turn();
        }
        let opened = self.timeline.batch().opened();
        let is_open_for =
            |patience| !self.in_wait && opened.is_some_and(|opened| opened.elapsed() > patience);
        let is_due = is_open_for(BATCH_PATIENCE);
        if (helped && opened.is_some()) || (is_due && (!attended || is_open_for(GROWING_BATCH_PATIENCE))) {
            self.flush_for_program();
            helped = true;
        }
        if self.timeline.kept_since().is_some_and(|since| since.elapsed() > FREE_DELAY) {
            self.timeline.release_kernels();
            helped = true;
        }
        self.timeline.is_assisting = false;
        match (helped, attended || !self.is_quiet()) {
            (true, _) => Assist::Helped,
            _ if self.timeline.is_held() && self.queues.is_lively() => Assist::Helped,
            _ if self.pipes.is_lively() => Assist::Helped,
            _ if self.timeline.is_held() || is_due => Assist::Guarding,
            (false, true) => Assist::Watching,
            (false, false) => Assist::Quiet,
        }
    }

    /// Whether the helper may sleep until a peer wakes it.
    pub fn is_quiet(&self) -> bool {
        self.is_only_listening()
            && self.timeline.kept_since().is_none()
            && !self.schedules.any_running()
            && !self.graphs.any_running()
            && !self.timeline.has_gates()
            && !self.windows.are_busy()
            && !self.pipes.any_listed()
    }

    pub(super) fn is_only_listening(&self) -> bool {
        self.timeline.batch().opened().is_none()
            && self.timeline.batches_in_flight() == 0
            && self.unanswered.is_empty()
            && self.streaming.is_empty()
            && self.fetches.is_empty()
            && !self.unmapping.is_pending()
            && self.peers.iter().all(|peer| !peer.has_backlog() && !peer.inbox.holds_any())
    }

    /// Launches the open batch, and lets the peers see every record.
    pub fn flush(&mut self) {
        self.publish();
        self.timeline.flush();
    }
}
