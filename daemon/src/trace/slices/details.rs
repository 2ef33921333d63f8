//! What a slice says of itself.

use onstream_node::record::Channel;
use onstream_node::trace::records::{self, ANY, Called, Caller, Kind, Link, Path};
use serde::Serialize;

use super::{Category, Slice, Subject};
use crate::trace::job::{Job, Process};

/// What many slices have in common.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Details<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<&'a str>,
    /// In the world.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<u32>,
    /// Only if the one in the world is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_in_communicator: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub communicator: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'a str>,
    /// The rank that a daemon sends for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub enqueued: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
}

impl<'a> Slice<'a> {
    /// Its name, and the rest.
    pub fn describe(&self, job: &'a Job, process: &'a Process) -> (&'a str, Details<'a>) {
        let called = |caller: Caller| Details {
            call: process.calls.get(&{ caller.call }).map(String::as_str),
            site: process.sites.get(&{ caller.site }).map(String::as_str),
            ..Details::default()
        };
        let rank_at = |link| job.far_rank(process, link);
        match self.subject {
            Subject::Named(name) => (name, Details::default()),
            Subject::Relayed(it) => {
                let (from, peer) = (rank_at(Link { node: Link::NEAR, slot: it.slot }), rank_at(it.to));
                let name = if it.from_gpu == 0 { "send from ring" } else { "send from GPU" };
                (name, Details { from, peer, bytes: Some(it.bytes), ..Details::default() })
            }
            Subject::Pause(pause) => {
                let reason = process.reasons.get(usize::from(pause.reason)).map(String::as_str);
                let (name, reason) = match pause.kind {
                    records::Pause::Wait => ("wait", None),
                    records::Pause::SkippedSync => ("skipped sync", None),
                    records::Pause::KeptSync => ("kept sync", reason),
                    records::Pause::Settle => ("settle", None),
                };
                (name, Details { reason, unfinished: pause.left.is_none(), ..called(pause.caller) })
            }
            Subject::Operation(it) => {
                let peer = it.ordinal.and_then(|(link, _)| rank_at(link));
                // A message is labelled with its receiver's channel.
                let receive = if it.kind == Kind::Send { job.partner_of(it) } else { Some((process, it)) };
                // A round has the label of its sends.
                let receive = receive.filter(|_| it.kind != Kind::Round);
                let communicator = receive
                    .and_then(|(to, it)| to.communicators.get(&(it.channel & !Channel::COLLECTIVE_BIT)));
                let details = Details {
                    peer,
                    peer_in_communicator: Some(it.peer).filter(|&rank| rank != ANY && peer.is_none()),
                    communicator: communicator.map(String::as_str),
                    tag: Some(it.tag).filter(|&tag| tag != ANY && it.flags & Called::INTERNAL == 0),
                    bytes: Some(it.bytes),
                    memory: Some(if it.flags & Called::ON_DEVICE == 0 { "host" } else { "device" }),
                    path: name_of(it.path),
                    enqueued: it.flags & Called::ENQUEUED != 0,
                    unfinished: it.completed.is_none(),
                    ..called(it.caller)
                };
                let name = match it.kind {
                    Kind::Send => "send",
                    Kind::Receive if self.category == Category::PostedReceive => "posted receive",
                    Kind::Receive => "receive",
                    Kind::Collective => "collective",
                    Kind::Epoch => "epoch",
                    Kind::Put => "put",
                    Kind::Get => "get",
                    Kind::Round => "partitioned",
                };
                (name, details)
            }
        }
    }
}

fn name_of(path: Path) -> Option<&'static str> {
    Some(match path {
        Path::Unknown => return None,
        Path::Ring => "ring",
        Path::Mailbox => "mailbox",
        Path::ReadByReceiver => "read by the receiver",
        Path::SingleCopy => "single copy",
        Path::RingPieces => "ring, in pieces",
        Path::MailboxPieces => "mailbox, in pieces",
    })
}
