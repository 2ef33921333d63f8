//! The daemon's own part of a trace: what it sends to other nodes.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use onstream_node::membership::messages::Job;
use onstream_node::memory::Slot;
use onstream_node::network::{FarRank, NodeId};
use onstream_node::trace::create;
use onstream_node::trace::log::Log;
use onstream_node::trace::notes::{Header, Note, Process};
use onstream_node::trace::records::{Link, Relayed};

#[derive(Default)]
enum State {
    #[default]
    Off,
    /// A daemon that sends nothing makes no files.
    Asked {
        job: Job,
        folder: PathBuf,
        limit: Option<usize>,
    },
    On(Log, JoinHandle<()>),
}

thread_local!(static STATE: RefCell<State> = const { RefCell::new(State::Off) });

pub fn ask(job: Job, folder: PathBuf, limit: Option<usize>) {
    STATE.with_borrow_mut(|state| {
        if let State::Off = state {
            *state = State::Asked { job, folder, limit };
        }
    });
}

/// `own` is this node.
#[inline]
pub fn record(own: NodeId, from: Slot, to: FarRank, from_gpu: bool, bytes: usize) {
    STATE.with_borrow_mut(|state| {
        if let State::Asked { job, folder, limit } = state {
            // The rank that asked has made its own files there, and we have nobody to tell.
            *state = open(&Header::new(job.id, Process::Daemon(own.0), &job.node), folder, *limit)
                .unwrap_or_default();
        }
        if let State::On(log, _) = state {
            let (ticks, to) = (log.now(), Link { node: to.node.0, slot: to.slot.0 });
            log.write(Relayed { ticks, slot: from.0, to, from_gpu: from_gpu.into(), bytes: bytes as u64 });
        }
    });
}

#[cold]
fn open(header: &Header, folder: &Path, limit: Option<usize>) -> io::Result<State> {
    let (notes, log, scribe) = create(folder, header, limit)?;
    let write = move || {
        _ = notes.write(&scribe.run().map_or_else(|it| Note::Broken(it.to_string()), |()| Note::Finished))
    };
    Ok(State::On(log, std::thread::Builder::new().spawn(write)?))
}

pub fn close() {
    if let State::On(log, scribe) = STATE.take() {
        // It only leaves zeros at the end of the file if it fails.
        let _ = log.close(|| _ = scribe.join());
    }
}
