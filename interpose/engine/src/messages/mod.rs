//! Point-to-point messages between ranks.
//!
//! | Message                               | Path                                                  |
//! |---------------------------------------|-------------------------------------------------------|
//! | Small, from the host                  | Inline in the link's ring                             |
//! | From a GPU, up to a megabyte          | Mailed: our batch pushes it, the receiver's pulls it  |
//! | From a GPU, larger                    | Lent: the receiver's batch copies from our buffer     |
//! | From host to host, larger             | Offered, and the receiver reads our memory            |
//! | Any other, or no room, or synchronous | Offered, and once matched sent in pieces, either way  |
//!
//! To another node nothing is lent or read, and the mailbox is pinned memory that the daemons ship.

mod buffer;
mod copies;
mod far_pieces;
mod gpu;
pub mod graphs;
mod holds;
mod hooks;
mod inline;
mod layouts;
mod link;
mod loans;
mod mailbox;
mod notices;
mod operation;
mod patience;
mod peer;
pub mod pipes;
mod progress;
mod queues;
mod receive;
mod schedules;
mod scratch;
mod send;
mod space;
mod tracing;
mod unmapping;
mod votes;
mod wait;
pub mod windows;

use std::cell::OnceCell;
use std::collections::VecDeque;

pub use buffer::Buffer;
pub use holds::{SendMode, Tasks};
pub use link::{Destination, Place};
use onstream_node::matcher::Matcher;
use onstream_node::memory::{NodeMemory, Slot};
use onstream_node::network::{FarLink, FarRank, Network};
use onstream_node::record::OpId;
use onstream_node::ring::{Reader, Writer};
pub use operation::{Delivery, Envelope, Outcome, Watcher};
pub use progress::Assist;
pub use queues::{Submission, Submitted};
use rustc_hash::FxHashMap;
pub use schedules::{Schedule, ScheduleId, Step};
pub use wait::Waiting;

use crate::device::DeviceAddress;
use crate::timeline::Timeline;
use link::Link;
use operation::{Message, Operations};
use peer::{Peer, PeerId};

/// This rank's place on its node.
#[derive(Clone, Copy)]
struct Seat {
    memory: &'static NodeMemory,
    slot: Slot,
}

pub struct Engine {
    pub timeline: Timeline,
    seat: Option<Seat>,
    peers: Vec<Peer>,
    peer_ids: Vec<Option<PeerId>>,
    /// One for each peer. Apart from them, so that a record can stay in its ring while we act on it.
    readers: Vec<Option<Reader>>,
    callers_seen: u32,
    network: Option<&'static Network>,
    far_peer_ids: FxHashMap<FarRank, PeerId>,
    far_links_seen: usize,
    arrivals: u64,

    operations: Operations,
    matcher: Matcher<Message>,
    /// Receives that have met an offer, whose sender waits for the answer.
    unanswered: VecDeque<OpId>,
    streaming: Vec<(PeerId, OpId)>,
    far_pieces: VecDeque<far_pieces::Piece>,
    fetches: VecDeque<receive::Fetch>,
    schedules: schedules::Schedules,
    graphs: graphs::Graphs,
    tallies: votes::Tallies,
    queues: queues::Queues,
    pipes: pipes::Pipes,
    windows: windows::Windows,

    budget: mailbox::Budget,
    exports: FxHashMap<DeviceAddress, loans::Export>,
    unmapping: unmapping::Unmapping,
    gpu: gpu::Attachment,
    layouts: layouts::Layouts,
    pool: scratch::Pool,
    /// A thread of the program has sent or made progress since the helper last looked.
    attended: bool,
    /// A thread of the program is in a wait, and will launch the open batch when that is best.
    in_wait: bool,
    patience: patience::Patience,
    steps_waited: u64,
    /// Carries data that cannot go straight from one buffer to another.
    bounce: Vec<u8>,
}

impl Engine {
    pub fn new(timeline: Timeline) -> Self {
        Self {
            timeline,
            seat: None,
            peers: Vec::new(),
            peer_ids: Vec::new(),
            readers: Vec::new(),
            callers_seen: 0,
            network: None,
            far_peer_ids: FxHashMap::default(),
            far_links_seen: 0,
            arrivals: 0,
            operations: Operations::default(),
            matcher: Matcher::default(),
            unanswered: VecDeque::new(),
            streaming: Vec::new(),
            far_pieces: VecDeque::new(),
            fetches: VecDeque::new(),
            schedules: schedules::Schedules::default(),
            graphs: graphs::Graphs::default(),
            tallies: votes::Tallies::default(),
            queues: queues::Queues::default(),
            pipes: pipes::Pipes::default(),
            windows: windows::Windows::default(),
            budget: mailbox::Budget::default(),
            exports: FxHashMap::default(),
            unmapping: unmapping::Unmapping::default(),
            gpu: gpu::Attachment::default(),
            layouts: layouts::Layouts::default(),
            pool: scratch::Pool::default(),
            attended: false,
            in_wait: false,
            patience: patience::Patience::default(),
            steps_waited: 0,
            bounce: Vec::new(),
        }
    }

    /// Must come before any message. `mailbox_bytes` bounds the device memory that we take.
    pub fn take_seat(&mut self, memory: &'static NodeMemory, slot: Slot, mailbox_bytes: usize) {
        memory.desk(slot).identity.claim();
        self.timeline.expect_messages();
        self.seat = Some(Seat { memory, slot });
        self.peer_ids = vec![None; memory.slots().count()];
        self.budget = mailbox::Budget::new(mailbox_bytes);
    }

    /// Must come before any message to or from another node.
    pub fn connect(&mut self, network: &'static Network) {
        self.network = Some(network);
    }

    /// A communicator with this many ranks on the node has been tagged, so as many may want a mailbox.
    pub fn expect_ranks(&mut self, ranks: usize) {
        self.budget.expect_ranks(ranks);
    }

    fn seat(&self) -> Seat {
        self.seat.expect("messages follow `take_seat`")
    }

    #[inline(always)]
    fn peer_id(&mut self, place: Place) -> PeerId {
        match place {
            Place::Near(slot) => self.peer_ids[slot.index()].unwrap_or_else(|| self.meet(slot)),
            Place::Far(rank) => self.far_peer_id(rank),
        }
    }

    fn far_peer_id(&mut self, rank: FarRank) -> PeerId {
        self.far_peer_ids.get(&rank).copied().unwrap_or_else(|| self.meet_far(rank))
    }

    /// Meets the ranks that have opened links to us.
    #[inline]
    fn meet_callers(&mut self, Seat { memory, slot }: Seat) {
        let (desk, callers) = (memory.desk(slot), memory.desk(slot).caller_count());
        if std::mem::replace(&mut self.callers_seen, callers) != callers {
            for slot in memory.slots().filter(|&slot| desk.has_caller(slot)) {
                self.peer_id(Place::Near(slot));
            }
        }
        while let Some(rank) = self.network.and_then(|network| network.peer(self.far_links_seen)) {
            self.far_links_seen += 1;
            self.peer_id(Place::Far(rank));
        }
    }

    #[cold]
    fn meet(&mut self, slot: Slot) -> PeerId {
        let Seat { memory, slot: own } = self.seat();
        let writer = memory.writer(own, slot).expect("cannot map a link to another rank");
        let reader = memory.reader(slot, own).expect("cannot map a link from another rank");
        let id = self.add_peer(
            Link::Near { slot, desk: memory.desk(slot), process: OnceCell::new() },
            writer,
            reader,
        );
        self.peer_ids[slot.index()] = Some(id);
        memory.desk(slot).add_caller(own);
        id
    }

    #[cold]
    fn meet_far(&mut self, rank: FarRank) -> PeerId {
        let network = self.network.expect("far ranks follow `connect`");
        let FarLink { id, writer, reader, desk } =
            network.link(rank).unwrap_or_else(|error| panic!("{error}"));
        let id = self.add_peer(Link::Far { id, desk, network }, writer, reader);
        self.far_peer_ids.insert(rank, id);
        id
    }

    fn add_peer(&mut self, link: Link, writer: Writer, reader: Reader) -> PeerId {
        self.peers.push(Peer::new(link, writer));
        self.readers.push(Some(reader));
        PeerId(self.peers.len() - 1)
    }

    #[inline(always)]
    fn peer(&mut self, id: PeerId) -> &mut Peer {
        &mut self.peers[id.0]
    }

    fn all_peers(&self) -> impl Iterator<Item = PeerId> + use<> {
        (0..self.peers.len()).map(PeerId)
    }

    fn is_self(&self, id: PeerId) -> bool {
        self.peers[id.0].link.near().is_some_and(|(slot, _)| slot == self.seat().slot)
    }
}
