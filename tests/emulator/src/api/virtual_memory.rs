//! Virtual memory management: addresses and memory that the program puts together itself.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, Mutex},
};

use crate::{
    device,
    error::{Error, Result, require},
    ffi::{In, Out},
    handles::{Family, Handle, Table},
    memory::{
        addresses::Reservation,
        mapping::Mapping,
        pages::Pages,
        regions::{self, Kind, Region, Regions},
    },
};

const GRANULARITY: usize = 2 << 20;

#[derive(Clone)]
struct PhysicalMemory {
    pages: Arc<Pages>,
    in_host_memory: bool,
}

static PHYSICAL_MEMORY: Table<PhysicalMemory> = Table::new(Family::PhysicalMemory);
static RESERVATIONS: Mutex<BTreeMap<usize, Arc<Reservation>>> = Mutex::new(BTreeMap::new());

/// `CUmemLocation`.
#[repr(C)]
pub struct Location {
    kind: u32,
    id: i32,
}

/// The start of a `CUmemAllocationProp`.
#[repr(C)]
pub struct Properties {
    kind: u32,
    handle_types: u32,
    location: Location,
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub struct Access {
    location: Location,
    flags: u32,
}

fn granules(address: usize, size: usize) -> Result<Range<usize>> {
    device::settings()?;
    let is_aligned = (address | size).is_multiple_of(GRANULARITY);
    require(size != 0 && is_aligned, Error::INVALID_VALUE)?;
    Ok(address..address.checked_add(size).ok_or(Error::INVALID_VALUE)?)
}

/// The addresses of the mappings that make up exactly `range`.
fn mappings_in(regions: &mut Regions, range: Range<usize>) -> Result<Vec<usize>> {
    let mut starts = Vec::new();
    let mut next = range.start;
    while next < range.end {
        let region = regions.starting_at(next)?;
        require(matches!(region.kind, Kind::Mapped { .. }), Error::INVALID_VALUE)?;
        starts.push(next);
        next = region.range.end;
    }
    require(next == range.end, Error::INVALID_VALUE).map(|()| starts)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemGetAllocationGranularity(
    granularity: Out<usize>,
    properties: In<Properties>,
    _option: u32,
) -> Result {
    device::settings()?;
    properties.get()?;
    granularity.set(GRANULARITY)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAddressReserve(
    address: Out<usize>,
    size: usize,
    alignment: usize,
    hint: usize,
    flags: u64,
) -> Result {
    granules(hint, size)?;
    let is_alignment = alignment == 0 || alignment.is_power_of_two();
    require(is_alignment && flags == 0, Error::INVALID_VALUE)?;
    let reservation = Reservation::new(size, alignment.max(GRANULARITY))?;
    let start = reservation.range().start;
    address.set(start)?;
    RESERVATIONS.lock().unwrap().insert(start, Arc::new(reservation));
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAddressFree(address: usize, size: usize) -> Result {
    let range = granules(address, size)?;
    let mut reservations = RESERVATIONS.lock().unwrap();
    let reservation = reservations.get(&address).ok_or(Error::INVALID_VALUE)?;
    let is_unmapped = Arc::strong_count(reservation) == 1;
    require(reservation.range() == range && is_unmapped, Error::INVALID_VALUE)?;
    reservations.remove(&address);
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemCreate(
    handle: Out<Handle>,
    size: usize,
    properties: In<Properties>,
    flags: u64,
) -> Result {
    const PINNED: u32 = 1;
    granules(0, size)?;
    let properties = properties.get()?;
    require(properties.kind == PINNED && flags == 0 && !handle.is_null(), Error::INVALID_VALUE)?;
    let in_host_memory = match properties.location.kind {
        1 => device::check_ordinal(properties.location.id).map(|()| false)?,
        2..=4 => true,
        _ => return Err(Error::INVALID_VALUE),
    };
    let pages = Arc::new(Pages::new(size)?);
    Mapping::anywhere(&pages.file, pages.offset, size)?.poison();
    handle.set(PHYSICAL_MEMORY.insert(PhysicalMemory { pages, in_host_memory }))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemRelease(handle: Handle) -> Result {
    PHYSICAL_MEMORY.remove(handle).map(drop).or(Err(Error::INVALID_VALUE))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemMap(address: usize, size: usize, offset: usize, handle: Handle, flags: u64) -> Result {
    let range = granules(address, size)?;
    let PhysicalMemory { pages, in_host_memory } =
        PHYSICAL_MEMORY.get(handle).or(Err(Error::INVALID_VALUE))?;
    require(offset == 0 && size <= pages.size && flags == 0, Error::INVALID_VALUE)?;
    let reservations = RESERVATIONS.lock().unwrap();
    let (_, reservation) = reservations.range(..=address).next_back().ok_or(Error::INVALID_VALUE)?;
    let mut regions = regions::lock();
    require(regions.last_overlapping(&range).is_none(), Error::INVALID_VALUE)?;
    let mut mapping = Mapping::at(range, Arc::clone(reservation), &pages.file, pages.offset)?;
    mapping.pages = Some(pages);
    mapping.protect(libc::PROT_NONE)?;
    regions.insert(Region::owning(mapping, Kind::Mapped { in_host_memory }, 0));
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemSetAccess(address: usize, size: usize, accesses: In<Access>, count: usize) -> Result {
    let range = granules(address, size)?;
    // The host and the device share one mapping here, so it gets the widest access that is named.
    let protection = match accesses.slice(count)?.iter().map(|access| access.flags).max() {
        Some(0) => libc::PROT_NONE,
        Some(1) => libc::PROT_READ,
        Some(3) => libc::PROT_READ | libc::PROT_WRITE,
        _ => return Err(Error::INVALID_VALUE),
    };
    let mut regions = regions::lock();
    for start in mappings_in(&mut regions, range)? {
        let mapping = regions.starting_at(start)?.mapping.as_ref();
        mapping.ok_or(Error::INVALID_VALUE)?.protect(protection)?;
    }
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemUnmap(address: usize, size: usize) -> Result {
    let range = granules(address, size)?;
    let mut regions = regions::lock();
    for start in mappings_in(&mut regions, range)? {
        regions.remove(start);
    }
    Ok(())
}
