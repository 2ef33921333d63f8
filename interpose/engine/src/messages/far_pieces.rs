//! Keeps the two directions of a large exchange between nodes from taking turns.
//!
//! Batches run in order, so a pull that waits for the network would hold up our later pushes. While we
//! have pieces left to push, a far piece is therefore pulled only once it has landed.

use onstream_node::record::{Mail, OpId, Record};

use super::Engine;
use super::peer::PeerId;

pub struct Piece {
    pub receive: OpId,
    pub peer: PeerId,
    pub mail: Mail,
}

impl Engine {
    pub(super) fn on_piece(&mut self, piece: Piece) {
        if self.peers[piece.peer.0].link.is_far() && !self.streaming.is_empty() {
            self.far_pieces.push_back(piece);
        } else {
            self.pull_piece(piece);
        }
    }

    /// Only records about our own sends may overtake a piece.
    #[inline]
    pub(super) fn pull_pieces_before(&mut self, record: &Record) {
        if !(self.far_pieces.is_empty()
            || matches!(record, Record::MailedPiece { .. } | Record::Clear { .. } | Record::Release { .. }))
        {
            self.pull_all_pieces();
        }
    }

    #[cold]
    pub(super) fn pull_all_pieces(&mut self) {
        while let Some(piece) = self.far_pieces.pop_front() {
            self.pull_piece(piece);
        }
    }

    /// Leaves none once all of ours are pushed. Returns whether there were any.
    pub(super) fn pull_due_pieces(&mut self) -> bool {
        let waiting = self.far_pieces.len();
        while let Some(piece) = self.far_pieces.pop_front_if(|Piece { peer, mail, .. }| {
            self.streaming.is_empty() || self.peers[peer.0].inbox.pushed() >= Some(mail.sequence)
        }) {
            self.pull_piece(piece);
        }
        self.far_pieces.len() < waiting
    }

    fn pull_piece(&mut self, Piece { receive, peer, mail }: Piece) {
        self.collect(receive, peer, mail, self.arrivals);
        self.timeline.flush();
    }
}
