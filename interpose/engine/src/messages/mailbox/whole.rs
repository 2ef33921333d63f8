//! The short way for the usual mail: a whole message, within the node.
//!
//! It promises just what `promises` would, with one look at the operation and one at its peer. Each
//! function is compiled twice, since the one for blocks alone keeps its views in registers.

use std::sync::atomic::Ordering::Relaxed;

use onstream_node::record::{Mail, OpId, Record};

use super::promises::PUSHED_FLAG;
use super::{Mapping, Outbox, Zone};
use crate::kernel::{Flag, Move, View};
use crate::messages::Engine;
use crate::messages::link::Link;
use crate::messages::operation::{Message, Payload, State};
use crate::messages::peer::PeerId;
use crate::messages::send::LOAN_BYTES;
use crate::messages::tracing::Stage;
use crate::timeline::Access;

impl Engine {
    /// Mails a send and posts its envelope. `None` if it must go another way.
    #[inline(never)]
    pub(in crate::messages) fn mail_whole<const MAY_SCATTER: bool>(
        &mut self,
        peer_id: PeerId,
        id: OpId,
    ) -> Option<()> {
        let (operation, peer) = (&mut self.operations[id], &mut self.peers[peer_id.0]);
        let source = self.layouts.view::<MAY_SCATTER>(operation.buffer.span_on(self.timeline.gpu())?)?;
        let (Link::Near { desk, .. }, Outbox::Open { mapping, zones }) = (&peer.link, &mut peer.outbox)
        else {
            return None;
        };
        let (mailbox, space) = (mapping.address?, &mut zones[Zone::Messages as usize]);
        let bytes = operation.outcome.envelope.bytes;
        let is_usual = matches!(operation.state, State::Queued { synchronous: false })
            && !operation.is_held
            && peer.queued.is_empty()
            && bytes < LOAN_BYTES
            && bytes <= space.largest_message()
            && !desk.watches_arrivals.load(Relaxed);
        let extent = if is_usual { space.reserve(bytes) } else { None }?;
        let leaves_gpu = mapping.is_staged() || self.timeline.gpu()?.id != desk.gpu.load(Relaxed);
        peer.pushed += 1;
        let mail = Mail { extent, sequence: peer.pushed, reported: false, is_on_device: false };

        let (batch, batch_id) = self.timeline.batch_for(Access::read(&source));
        batch.leaves_gpu |= leaves_gpu;
        let stage = batch.push();
        stage.raise(Flag { address: mailbox + PUSHED_FLAG, value: mail.sequence });
        stage.copy(Move::between(&source, &View::block(mailbox + extent.offset, bytes)));
        (operation.state, operation.moved, operation.batch) = (State::Issued, bytes, batch_id);
        self.timeline.counters.enqueued += operation.weight();
        peer.post(Record::Mailed { label: operation.outcome.envelope.label, mail }, &[]);
        self.trace_dispatch(peer_id, id);
        self.trace_promise(id, Stage::Push);
        Some(())
    }

    /// Promises to take a receive's mail out of the mailbox. `None` if that must be done another way.
    #[inline(always)]
    pub(in crate::messages) fn collect_whole<const MAY_SCATTER: bool>(
        &mut self,
        peer: PeerId,
        id: OpId,
    ) -> Option<()> {
        let (operation, peer) = (&mut self.operations[id], &mut self.peers[peer.0]);
        let target = self.layouts.view::<MAY_SCATTER>(operation.buffer.span_on(self.timeline.gpu())?)?;
        let (State::Matched(Message { payload: Payload::Mail(mail), .. }), Link::Near { desk, .. }) =
            (&operation.state, &peer.link)
        else {
            return None;
        };
        let Mail { extent, sequence, .. } = *mail;
        let mapping @ &Mapping { address: Some(mailbox), .. } = peer.inbox.mapping.as_ref()? else {
            return None;
        };
        let bytes = operation.outcome.envelope.bytes;
        if operation.fold().is_some() || self.timeline.batch().borrowed_at.is_some() {
            return None;
        }
        let leaves_gpu = mapping.is_staged() || self.timeline.gpu()?.id != desk.gpu.load(Relaxed);

        let target = target.slice(0, bytes);
        let (batch, batch_id) = self.timeline.batch_for(Access::write(&target));
        batch.leaves_gpu |= leaves_gpu;
        let stage = batch.pull();
        stage.wait_for(Flag { address: mailbox + PUSHED_FLAG, value: sequence });
        stage.copy(Move::between(&View::block(mailbox + extent.offset, bytes), &target));
        (operation.state, operation.moved, operation.batch) = (State::Issued, bytes, batch_id);
        peer.inbox.hold(extent, batch_id);
        peer.awaited = peer.awaited.max(sequence);
        self.trace_promise(id, Stage::Pull);
        Some(())
    }
}
