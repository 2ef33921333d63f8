//! Where kernels say when each stage of a batch ran. `kernels/stamps.cuh` writes it.
//!
//! A kernel that writes to the host ends half a microsecond later. So where batches come quickly, most *park*
//! their stamps in device memory, and the next one that does not copies them out.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::device::{Device, DeviceAddress};
use crate::kernel::{Move, PAGE_WORDS, Page, STAGES, View};

/// The last batch of each group never parks. A prime, so that the host's looks at the GPU do not keep step with it.
const GROUP: usize = 13;
/// What a job that hangs or is killed can lose, at most.
const LONGEST_PARKING: Duration = Duration::from_micros(100);
const SLOT_WORDS: usize = 64;
const SLOT_BYTES: usize = SLOT_WORDS * size_of::<u64>();
const SLOTS_PER_PAGE: usize = PAGE_WORDS / SLOT_WORDS;
/// A batch gets no stamps while this many are before it.
const SLOTS: usize = 10 * SLOTS_PER_PAGE * GROUP;

#[derive(Clone, Copy, Default)]
struct Owner {
    batch: u64,
    stages: usize,
    parks: bool,
}

pub struct Stamps {
    pages: Vec<Page>,
    address: DeviceAddress,
    parking: DeviceAddress,
    /// The slots whose stamps nothing copies out yet.
    parked: Range<usize>,
    may_park_until: Instant,
    owners: Vec<Owner>,
    last_taken: u64,
    last_stamp: u64,
}

fn index_of(batch: u64) -> usize {
    usize::try_from(batch % SLOTS as u64).expect("it is below the count")
}

impl Stamps {
    pub fn new(device: &mut dyn Device, last_batch: u64) -> Option<Self> {
        let pages = Page::zeroed(SLOTS / SLOTS_PER_PAGE);
        let zeros = [0; GROUP * SLOT_BYTES];
        let parking = device.allocate(zeros.len())?;
        let address =
            device.upload(&zeros, parking.into()).ok().and_then(|()| device.pin(Page::region_of(&pages)));
        let Some(address) = address else {
            device.free(parking);
            return None;
        };
        Some(Self::at(pages, address, parking, last_batch))
    }

    fn at(pages: Vec<Page>, address: DeviceAddress, parking: DeviceAddress, last_batch: u64) -> Self {
        let (may_park_until, owners) = (Instant::now(), vec![Owner::default(); SLOTS]);
        Self {
            pages,
            address,
            parking,
            parked: 0..0,
            may_park_until,
            owners,
            last_taken: last_batch,
            last_stamp: 0,
        }
    }

    /// Fetches what is still parked. No batch may be in flight.
    pub fn fetch(&mut self, device: &mut dyn Device) {
        for index in std::mem::take(&mut self.parked) {
            let mut stamps = [0; 3 * STAGES];
            // After a fault these batches have no times.
            let _ = device.download(self.parking_of(index).into(), bytemuck::cast_slice_mut(&mut stamps));
            self.slot(index)
                .as_flattened()
                .iter()
                .zip(stamps)
                .for_each(|(to, stamp)| to.store(stamp, Relaxed));
            self.owners[index].parks = false;
        }
    }

    pub fn close(self, device: &mut dyn Device) {
        device.unpin(Page::region_of(&self.pages));
        device.free(self.parking);
    }

    fn parking_of(&self, index: usize) -> DeviceAddress {
        self.parking + index % GROUP * SLOT_BYTES
    }

    /// Where a batch's kernels are to write, if an earlier batch does not need that place, and a copy for it to make.
    pub fn assign(
        &mut self,
        batch: u64,
        stages: usize,
        now: Instant,
    ) -> (Option<DeviceAddress>, Option<Move>) {
        let (index, host) = (index_of(batch), self.address);
        let on_host = |index: usize| host + index * SLOT_BYTES;
        let is_free = self.owners[index].batch == 0;
        let parks = is_free && index % GROUP != GROUP - 1 && now < self.may_park_until;
        if is_free {
            self.owners[index] = Owner { batch, stages, parks };
        }
        if parks {
            self.parked = index - self.parked.len()..index + 1;
            return (Some(self.parking_of(index)), None);
        }
        self.may_park_until = now + LONGEST_PARKING;
        let parked = std::mem::take(&mut self.parked);
        let view = |start| View::block(start, parked.len() * SLOT_BYTES);
        let copy = Move::between(&view(self.parking_of(parked.start)), &view(on_host(parked.start)));
        (is_free.then(|| on_host(index)), Some(copy).filter(|_| !parked.is_empty()))
    }

    /// For each stage: when it began to wait, began to move, and ended. Zero, or an earlier batch's, until it has.
    fn slot(&self, index: usize) -> &[[AtomicU64; 3]] {
        self.pages[index / SLOTS_PER_PAGE].0[index % SLOTS_PER_PAGE * SLOT_WORDS..][..3 * STAGES]
            .as_chunks()
            .0
    }

    fn owned_by(&self, batch: u64) -> Option<Owner> {
        Some(self.owners[index_of(batch)]).filter(|owner| owner.batch == batch)
    }

    /// The last end that has reached the host straight from a batch up to `last`, which need not be over.
    pub fn newest(&self, last: u64) -> Option<u64> {
        let owners = (self.last_taken + 1..=last).filter_map(|batch| self.owned_by(batch));
        let last_end = |Owner { batch, stages, .. }| {
            let ends = self.slot(index_of(batch))[..stages].iter().map(|[.., ended]| ended.load(Relaxed));
            ends.max().filter(|&stamp| stamp > self.last_stamp)
        };
        owners.filter(|owner| !owner.parks).map_while(last_end).last()
    }

    /// The batches up to `finished` that have not been taken, and whose stamps are on the host.
    pub fn ready(&self, finished: u64) -> Range<u64> {
        let first = self.last_taken + 1;
        let last = (first..=finished).rfind(|&batch| self.owned_by(batch).is_none_or(|owner| !owner.parks));
        first..last.map_or(first, |last| last + 1)
    }

    /// Gives `each` the stages of the first batch that is ready, and frees its slot.
    pub fn take(&mut self, batch: u64, mut each: impl FnMut(u8, [u64; 3])) {
        let (index, before) = (index_of(batch), self.last_stamp);
        self.last_taken = batch;
        let Some(Owner { stages, .. }) = self.owned_by(batch) else { return };
        let mut last = before;
        for (stage, moments) in (0..).zip(&self.slot(index)[..stages]) {
            let stamps = moments.each_ref().map(|it| Some(it.load(Relaxed)).filter(|&it| it >= before));
            if let [waiting, began, Some(ended @ 1..)] = stamps {
                each(stage, [waiting.unwrap_or(0), began.unwrap_or(0), ended]);
                last = last.max(ended);
            }
        }
        (self.last_stamp, self.owners[index]) = (last, Owner::default());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: DeviceAddress = DeviceAddress(1 << 30);
    const PARKING: DeviceAddress = DeviceAddress(2 << 30);
    const SLOT: usize = SLOT_BYTES;

    fn stamps() -> Stamps {
        Stamps::at(Page::zeroed(2), HOST, PARKING, 0)
    }

    fn copy_of(slots: Range<usize>) -> Option<Move> {
        let view = |base| View::block(base + slots.start * SLOT, slots.len() * SLOT);
        Some(Move::between(&view(PARKING), &view(HOST)))
    }

    #[test]
    fn quick_batches_park_until_their_group_ends_or_time_passes() {
        let (mut stamps, now) = (stamps(), Instant::now());
        let later = now + LONGEST_PARKING;
        assert_eq!(stamps.assign(1, 3, now), (Some(HOST + SLOT), None));
        assert_eq!(stamps.assign(2, 3, now), (Some(PARKING + 2 * SLOT), None));
        assert_eq!(stamps.assign(3, 3, later), (Some(HOST + 3 * SLOT), copy_of(2..3)));
        (4..12).for_each(|batch| assert_eq!(stamps.assign(batch, 3, later).1, None));
        assert_eq!(stamps.assign(12, 3, later), (Some(HOST + 12 * SLOT), copy_of(4..12)));
        assert_eq!(stamps.assign(13, 3, later), (Some(PARKING), None));
        assert_eq!([2, 11, 13].map(|finished| stamps.ready(finished)), [1..2, 1..4, 1..13]);
    }

    #[test]
    fn what_an_earlier_batch_has_left_in_a_slot_is_not_taken() {
        let (mut stamps, mut taken) = (stamps(), Vec::new());
        for (batch, written) in [(1, [[0, 50, 60], [0; 3]]), (2, [[0, 10, 20], [30, 70, 80]])] {
            stamps.assign(batch, 2, Instant::now());
            let places = stamps.slot(index_of(batch)).as_flattened();
            places.iter().zip(written.as_flattened()).for_each(|(place, &stamp)| place.store(stamp, Relaxed));
            stamps.take(batch, |stage, moments| taken.push((batch, stage, moments)));
        }
        assert_eq!(taken, [(1, 0, [0, 50, 60]), (2, 1, [0, 70, 80])]);
    }
}
