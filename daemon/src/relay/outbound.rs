//! The half of a link that leaves this node: a rank's records, and its GPU's mail.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;

use onstream_node::memory::{MAIL_GRANULE, Staging};
use onstream_node::network::{Direction, PACKED_BYTES};
use onstream_node::record::{Extent, Mail, Record};
use onstream_node::ring::Reader;

use super::Fault;
use super::courier::Haste;
use super::link::{Line, WINDOW, mail_of, weight};
use super::packet::{News, check_record};
use crate::fabric::Memory;

/// Larger mail goes as several messages, all under way at once. Runs end here too, so that the far
/// GPU takes out the first while the rest travel.
const BULK_BYTES: usize = 1 << 20;
/// Empty mail takes no space, so staging alone does not bound it.
const MAX_PROMISES: usize = 1 << 16;

pub struct Outbound {
    reader: Reader,
    /// Weights of records.
    forwarded: usize,
    delivered: usize,
    is_drained: bool,
    staging: Option<(&'static Staging, Memory)>,
    pub device_staging: Option<Memory>,
    has_had_large_mail: bool,
    /// Mail whose envelope has gone ahead, and that the GPU has yet to push.
    promises: VecDeque<Mail>,
    last_promise: u64,
    /// Announced bulk, of which the first `tags.len()` have a receive waiting.
    bulk: VecDeque<Memory>,
    tags: VecDeque<u64>,
}

impl Outbound {
    pub fn new(reader: Reader) -> Self {
        Self {
            reader,
            forwarded: 0,
            delivered: 0,
            is_drained: false,
            staging: None,
            device_staging: None,
            has_had_large_mail: false,
            promises: VecDeque::new(),
            last_promise: 0,
            bulk: VecDeque::new(),
            tags: VecDeque::new(),
        }
    }

    /// Returns whether anything moved.
    pub fn advance(&mut self, line: &mut Line) -> Result<bool, Fault> {
        Ok(self.forward_records(line)? | self.ship_mail(line)? | self.send_bulk(line)?)
    }

    fn forward_records(&mut self, line: &mut Line) -> Result<bool, Fault> {
        let before = self.forwarded;
        self.is_drained = false;
        while self.forwarded - self.delivered < WINDOW
            && self.promises.len() < MAX_PROMISES
            && line.courier.has_room()
        {
            let Some((record, mut payload)) = self.reader.pop()? else {
                self.is_drained = true;
                break;
            };
            check_record(record, payload)?;
            if let Some(mail) = mail_of(record) {
                // It is empty, and would keep the reader borrowed.
                payload = &[];
                self.note_promise(line, mail)?;
            }
            // A sender can be short of space only if much of it is on its way back.
            let can_wait = matches!(record, Record::Release { extent } if extent.len <= PACKED_BYTES);
            line.tell(News::Record(record), payload, if can_wait { Haste::WithTheNext } else { Haste::Now })?;
            line.trace(false, payload.len());
            self.forwarded += weight(payload);
        }
        Ok(self.forwarded != before)
    }

    fn note_promise(&mut self, line: &mut Line, mail: Mail) -> Result<(), Fault> {
        if std::mem::replace(&mut self.last_promise, mail.sequence) >= mail.sequence {
            return Err(Fault::OutOfTurn);
        }
        if mail.is_on_device && self.device_staging.is_none() {
            return Err(Fault::NoDeviceStaging);
        }
        if mail.extent.len > PACKED_BYTES && !std::mem::replace(&mut self.has_had_large_mail, true) {
            let gpu = line.home.memory.desk(line.id.slot).gpu.load(Ordering::Relaxed);
            line.port.gpudirect.ask(line.route, line.id.slot, gpu);
        }
        self.promises.push_back(mail);
        Ok(())
    }

    fn ship_mail(&mut self, line: &mut Line) -> Result<bool, Fault> {
        if self.promises.is_empty() {
            return Ok(false);
        }
        let (staging, memory) = line.staging(&mut self.staging, Direction::Outbound)?;
        // Pairs with the GPU's fence, which comes after its copies.
        let pushed = staging.pushed().load(Ordering::Acquire);
        // Once the job has failed, kernels stop waiting for their input, and push what they have.
        if line.home.memory.has_failed() {
            return Ok(false);
        }
        let waiting = self.promises.len();
        while line.courier.has_room()
            && let Some(Mail { extent, sequence, is_on_device, .. }) = self.take_run(pushed)
        {
            self.ship(line, self.device_staging.filter(|_| is_on_device).unwrap_or(memory), extent)?;
            line.tell(News::Pushed(sequence), &[], Haste::Now)?;
        }
        Ok(self.promises.len() < waiting)
    }

    /// Joins pushed mail that lies side by side.
    fn take_run(&mut self, pushed: u64) -> Option<Mail> {
        let mut run = self.promises.pop_front_if(|mail| mail.sequence <= pushed)?;
        while let Some(next) = self.promises.pop_front_if(|next| {
            let end = (run.extent.offset + run.extent.len).next_multiple_of(MAIL_GRANULE);
            let is_beside = next.extent.offset == end && next.is_on_device == run.is_on_device;
            next.sequence <= pushed && is_beside && run.extent.len + next.extent.len <= BULK_BYTES
        }) {
            run.extent.len = next.extent.offset + next.extent.len - run.extent.offset;
            run.sequence = next.sequence;
        }
        Some(run)
    }

    fn ship(&mut self, line: &mut Line, memory: Memory, Extent { offset, len }: Extent) -> Result<(), Fault> {
        let end = offset + len;
        line.trace(true, len);
        if len <= PACKED_BYTES && !memory.is_on_device() {
            return line.tell(News::Mail { offset }, memory.part(offset..end).read(), Haste::Now);
        }
        let step = BULK_BYTES.min(line.port.endpoint.largest_message() / MAIL_GRANULE * MAIL_GRANULE);
        for offset in (offset..end).step_by(step) {
            let len = step.min(end - offset);
            line.tell(News::Bulk(Extent { offset, len }), &[], Haste::Now)?;
            self.bulk.push_back(memory.part(offset..offset + len));
        }
        Ok(())
    }

    fn send_bulk(&mut self, line: &mut Line) -> Result<bool, Fault> {
        let waiting = self.tags.len();
        while let Some(&tag) = self.tags.front()
            && line.courier.send_bulk(line.port, tag, self.bulk[0])?
        {
            self.tags.pop_front();
            if let Some(sent) = self.bulk.pop_front().filter(Memory::is_on_device) {
                line.port.gpudirect.count_sent(sent.size());
            }
        }
        Ok(self.tags.len() < waiting)
    }

    pub fn on_ready(&mut self, tag: u64) -> Result<(), Fault> {
        if self.tags.len() == self.bulk.len() {
            return Err(Fault::OutOfTurn);
        }
        self.tags.push_back(tag);
        Ok(())
    }

    pub fn on_credit(&mut self, delivered: usize, inline: usize) -> Result<(), Fault> {
        // The rank adds its window to the inline credit.
        if !(self.delivered..=self.forwarded).contains(&delivered) || inline > usize::MAX / 2 {
            return Err(Fault::OutOfTurn);
        }
        self.delivered = delivered;
        self.reader.set_credit(inline);
        Ok(())
    }

    /// For a far node that has ended. Returns whether there was anything to drop.
    pub fn discard(&mut self) -> Result<bool, Fault> {
        self.promises.clear();
        self.bulk.clear();
        self.tags.clear();
        self.is_drained = self.reader.pop()?.is_none();
        Ok(!self.is_drained)
    }

    /// Whether the last [`Self::advance`] left nothing to do.
    pub fn is_idle(&self) -> bool {
        self.is_drained && self.promises.is_empty() && self.bulk.is_empty()
    }

    pub fn has_unkept_promise(&self) -> bool {
        let last = self.promises.back().zip(self.staging);
        last.is_some_and(|(mail, (staging, _))| staging.pushed().load(Ordering::Relaxed) < mail.sequence)
    }
}
