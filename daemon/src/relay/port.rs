//! This daemon's endpoint, and the buffers that packets use.

use memmap2::MmapOptions;
use onstream_node::memory::Staging;
use onstream_node::network::{NodeId, Options};

use super::Fault;
use super::gpudirect::GpuDirect;
use super::hauler::Hauler;
use super::packet::{Key, PACKET_BYTES};
use crate::fabric::{Endpoint, Memory};

const POSTED_RECEIVES: usize = 16;

/// A neighbour, and one of its links, by their indices.
#[derive(Clone, Copy)]
pub struct Route {
    pub neighbour: usize,
    pub link: usize,
}

/// An operation that the fabric has yet to complete.
#[derive(Clone, Copy)]
pub enum Work {
    PacketOut { neighbour: usize, buffer: Memory },
    PacketIn { buffer: Memory },
    BulkOut { neighbour: usize },
    BulkIn { route: Route, number: u64 },
}

pub struct Port {
    pub endpoint: Endpoint<Work>,
    pub hauler: Option<Hauler>,
    pub own: NodeId,
    pub key: Key,
    pub gpudirect: GpuDirect,
    /// For sending. There are as many as have been in use at once.
    pub spare_buffers: Vec<Memory>,
    /// For receiving, and not posted.
    pub read_buffers: Vec<Memory>,
    tags_drawn: u64,
}

/// A registration lasts until the daemon exits, and so must its memory.
fn keep<T>(mapping: T) -> &'static T {
    Box::leak(Box::new(mapping))
}

impl Port {
    pub fn new(endpoint: Endpoint<Work>, own: NodeId, options: &Options) -> Result<Self, Fault> {
        let (spare_buffers, read_buffers) = Default::default();
        let key = Key::new(options.secret);
        let gpudirect = GpuDirect::new(options.gpudirect_bytes, endpoint.host_only_because.as_ref());
        let hauler = Hauler::start(&endpoint);
        let mut port =
            Self { endpoint, hauler, own, key, gpudirect, spare_buffers, read_buffers, tags_drawn: 0 };
        port.read_buffers = (0..POSTED_RECEIVES).map(|_| port.take_buffer()).collect::<Result<_, _>>()?;
        port.post_receives()?;
        Ok(port)
    }

    pub fn take_buffer(&mut self) -> Result<Memory, Fault> {
        match self.spare_buffers.pop() {
            Some(buffer) => Ok(buffer),
            None => {
                Ok(self.endpoint.register(keep(MmapOptions::new().len(PACKET_BYTES).map_anon()?.into()))?)
            }
        }
    }

    pub fn register(&mut self, staging: Staging) -> Result<(&'static Staging, Memory), Fault> {
        let staging = keep(staging);
        Ok((staging, self.endpoint.register(staging.mapping())?))
    }

    pub fn post_receives(&mut self) -> Result<(), Fault> {
        while let Some(&buffer) = self.read_buffers.last()
            && self.endpoint.receive(None, buffer, Work::PacketIn { buffer })?
        {
            self.read_buffers.pop();
        }
        Ok(())
    }

    /// Posts a receive whose tag no stranger can guess, and returns that. `None` if the fabric is busy.
    pub fn expect_bulk(&mut self, into: Memory, work: Work) -> Result<Option<u64>, Fault> {
        // The count keeps the tags that are posted at one time apart.
        const COUNT_BITS: u32 = 20;
        let secret = self.key.draw(self.own, self.tags_drawn) << COUNT_BITS;
        let tag = (secret | (self.tags_drawn % (1 << COUNT_BITS))) & self.endpoint.tag_mask();
        let is_posted = self.endpoint.receive(Some(tag), into, work)?;
        self.tags_drawn += u64::from(is_posted);
        Ok(is_posted.then_some(tag))
    }
}
