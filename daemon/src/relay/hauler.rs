//! Sends large mail from a thread and a connection of its own.
//!
//! Over TCP the processor copies every byte, and sending is the dearer half. The relay's thread is
//! left to receive meanwhile, and its packets do not queue behind megabytes.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Builder, JoinHandle};
use std::time::{Duration, Instant};

use onstream_node::network::{Card, NodeId};
use rustc_hash::FxHashMap;

use super::pace::Pause;
use super::port::Work;
use crate::fabric::{self, Completion, Destination, Endpoint, Memory};

/// Less is sent sooner than a thread wakes.
pub const HAULED_BYTES: usize = 256 << 10;

/// Its receive has been posted.
#[derive(Clone, Copy)]
pub struct Haul {
    pub neighbour: usize,
    pub to: Card,
    pub tag: u64,
    pub memory: Memory,
}

pub enum Order {
    Send(Haul),
    /// Drops what the fabric has yet to take for that node.
    Abandon {
        neighbour: usize,
    },
    Stop,
}

pub struct Failure {
    /// `None` if the endpoint itself has failed.
    pub neighbour: Option<usize>,
    pub error: fabric::Error,
}

pub struct Hauler {
    orders: Sender<Order>,
    failures: Receiver<Failure>,
    thread: Option<JoinHandle<()>>,
}

impl Hauler {
    /// `None` if the provider has no use for one, or the relay must do without.
    pub fn start(beside: &Endpoint<Work>) -> Option<Self> {
        let endpoint = beside.second_sender()?;
        let ((orders, inbox), (outbox, failures)) = (mpsc::channel(), mpsc::channel());
        let worker = Worker { endpoint, outbox, known: FxHashMap::default(), waiting: vec![], in_flight: 0 };
        let thread = Builder::new().name("hauler".to_owned()).spawn(move || worker.run(&inbox)).ok()?;
        Some(Self { orders, failures, thread: Some(thread) })
    }

    pub fn order(&self, order: Order) {
        self.orders.send(order).expect("the thread outlives this");
    }

    /// Success needs no report: a node that waits for mail does not let us go.
    pub fn take_failure(&self) -> Option<Failure> {
        self.failures.try_recv().ok()
    }
}

impl Drop for Hauler {
    /// libfabric unloads its providers when the process exits.
    fn drop(&mut self) {
        self.order(Order::Stop);
        self.thread.take().map(JoinHandle::join);
    }
}

struct Worker {
    /// A token is a neighbour.
    endpoint: Endpoint<usize>,
    outbox: Sender<Failure>,
    known: FxHashMap<NodeId, Destination>,
    /// The fabric has yet to take these.
    waiting: Vec<Haul>,
    in_flight: usize,
}

impl Worker {
    fn run(mut self, inbox: &Receiver<Order>) {
        let (mut last_move, mut completions) = (Instant::now(), Vec::new());
        loop {
            let patience = match Pause::after(last_move.elapsed(), self.is_busy()) {
                Pause::Spin => Duration::ZERO,
                Pause::Doze(time) => time,
                Pause::Sleep => Duration::MAX,
            };
            let order = inbox.recv_timeout(patience).ok();
            let has_order = matches!(order, Some(Order::Send(_)));
            match order {
                Some(Order::Send(haul)) => self.waiting.push(haul),
                Some(Order::Abandon { neighbour }) => self.waiting.retain(|haul| haul.neighbour != neighbour),
                Some(Order::Stop) => return,
                None => {}
            }
            self.send_waiting();
            if (self.is_busy() && self.complete(&mut completions)) || has_order {
                last_move = Instant::now();
            } else {
                thread::yield_now();
            }
        }
    }

    fn is_busy(&self) -> bool {
        self.waiting.len() + self.in_flight > 0
    }

    fn send_waiting(&mut self) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.retain(|haul| match self.send(haul) {
            Ok(is_taken) => !is_taken,
            Err(error) => {
                self.report(Some(haul.neighbour), error);
                false
            }
        });
        self.waiting = waiting;
    }

    fn send(&mut self, &Haul { neighbour, to, tag, memory }: &Haul) -> Result<bool, fabric::Error> {
        if !self.known.contains_key(&to.node()) {
            self.known.insert(to.node(), self.endpoint.destination(to.address())?);
        }
        let is_taken =
            self.endpoint.send(self.known[&to.node()], Some(tag), memory.unregistered(), neighbour)?;
        self.in_flight += usize::from(is_taken);
        Ok(is_taken)
    }

    /// Returns whether any send is over.
    fn complete(&mut self, completions: &mut Vec<Completion<usize>>) -> bool {
        self.endpoint.poll(completions).unwrap_or_else(|error| self.report(None, error));
        let count = completions.len();
        self.in_flight -= count;
        for Completion { token, result } in completions.drain(..) {
            result.err().into_iter().for_each(|error| self.report(Some(token), error));
        }
        count > 0
    }

    fn report(&self, neighbour: Option<usize>, error: fabric::Error) {
        // Nobody listens once the daemon is exiting.
        let _ = self.outbox.send(Failure { neighbour, error });
    }
}
