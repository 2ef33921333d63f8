//! Copies and memsets, which block their caller no longer than CUDA says they do.

use std::{ptr, slice};

use crate::{
    capture, driver_lock,
    error::{Error, Result, require},
    memory::regions::{self, Kind},
    operation::Operation,
    stream::Stream,
};

/// Whether a call has `Async` in its name. That alone does not decide whether it waits.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Synchronous,
    Asynchronous,
}

/// The size of a box: bytes in a row, rows in a plane, planes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

impl Extent {
    pub fn plane(width: usize, height: usize) -> Self {
        let depth = 1;
        Self { width, height, depth }
    }

    fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }
}

/// Where a box lies in memory.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub address: usize,
    pub row_pitch: usize,
    pub plane_pitch: usize,
    /// The caller called it a device address, so pageable memory is an error.
    pub must_be_known: bool,
}

impl Place {
    pub fn anywhere(address: usize) -> Self {
        Self { address, ..Self::default() }
    }

    pub fn on_device(address: usize) -> Self {
        Self { must_be_known: true, ..Self::anywhere(address) }
    }

    fn rows(self, extent: Extent) -> impl Iterator<Item = *mut u8> {
        let planes = (0..extent.depth).map(move |z| self.address + z * self.plane_pitch);
        planes.flat_map(move |plane| (0..extent.height).map(move |y| (plane + y * self.row_pitch) as *mut u8))
    }

    /// Checks the box against its allocation. Pageable memory has no kind.
    fn kind(self, extent: Extent) -> Result<Option<Kind>> {
        if extent.is_empty() {
            return Ok(None);
        }
        let rows_are_apart = extent.height == 1 || self.row_pitch >= extent.width;
        require(self.address != 0 && rows_are_apart, Error::INVALID_VALUE)?;
        let span = ((extent.depth - 1).saturating_mul(self.plane_pitch))
            .saturating_add((extent.height - 1).saturating_mul(self.row_pitch))
            .saturating_add(extent.width);
        let kind = regions::kind_of_range(self.address, span)?;
        require(kind.is_some() || !self.must_be_known, Error::INVALID_VALUE)?;
        Ok(kind)
    }
}

pub struct Transfer {
    to: Place,
    from: Place,
    extent: Extent,
    to_kind: Option<Kind>,
    from_kind: Option<Kind>,
    /// A pageable source's rows as they were at the call. `from` then points here.
    staging: Vec<u8>,
}

impl Transfer {
    pub fn new(to: Place, from: Place, extent: Extent) -> Result<Self> {
        Ok(Self {
            to,
            from,
            extent,
            to_kind: to.kind(extent)?,
            from_kind: from.kind(extent)?,
            staging: Vec::new(),
        })
    }

    pub fn start(mut self, stream: &Stream, style: Style) -> Result {
        if self.extent.is_empty() {
            return Ok(());
        }
        if is_captured(stream, style)? {
            return capture::add_node(stream, Operation::Transfer(self));
        }
        let waits = self.blocks_caller(style);
        if !waits && self.from_kind.is_none() {
            if style == Style::Synchronous {
                stream.synchronize()?;
            }
            self.stage();
        }
        submit(stream, Operation::Transfer(self), waits)
    }

    fn blocks_caller(&self, style: Style) -> bool {
        let is_host = |kind: Option<Kind>| kind.is_none_or(Kind::is_in_host_memory);
        let Some(to) = self.to_kind else { return true };
        let host_could_tell = to.is_visible_to_host() || self.from_kind.is_some_and(Kind::is_visible_to_host);
        (is_host(self.to_kind) && is_host(self.from_kind)) || (style == Style::Synchronous && host_could_tell)
    }

    fn stage(&mut self) {
        let Extent { width, height, .. } = self.extent;
        for row in self.from.rows(self.extent) {
            // SAFETY: the call that names this pageable box has not returned, so it is readable.
            let row = unsafe { slice::from_raw_parts(row, width) };
            self.staging.extend_from_slice(row);
        }
        self.from = Place {
            row_pitch: width,
            plane_pitch: width * height,
            ..Place::anywhere(self.staging.as_ptr() as usize)
        };
    }

    pub fn run(&self) {
        for (to, from) in self.to.rows(self.extent).zip(self.from.rows(self.extent)) {
            // SAFETY: `new` checked both boxes, and the program must keep them until the copy ends.
            unsafe { ptr::copy(from, to, self.extent.width) };
        }
    }
}

pub struct Fill {
    to: Place,
    extent: Extent,
    kind: Option<Kind>,
    element: Vec<u8>,
}

impl Fill {
    /// Fills `height` rows of `count` copies of `element`.
    pub fn new(
        address: usize,
        row_pitch: usize,
        element: &[u8],
        count: usize,
        height: usize,
    ) -> Result<Self> {
        require(address.is_multiple_of(element.len()), Error::INVALID_VALUE)?;
        let extent = Extent::plane(count.saturating_mul(element.len()), height);
        let to = Place { row_pitch, ..Place::on_device(address) };
        Ok(Self { to, extent, kind: to.kind(extent)?, element: element.to_vec() })
    }

    pub fn start(self, stream: &Stream, style: Style) -> Result {
        if is_captured(stream, style)? {
            return capture::add_node(stream, Operation::Fill(self));
        }
        let waits = style == Style::Synchronous && self.kind.is_some_and(Kind::is_visible_to_host);
        submit(stream, Operation::Fill(self), waits)
    }

    pub fn run(&self) {
        if self.extent.is_empty() {
            return;
        }
        for row in self.to.rows(self.extent) {
            // SAFETY: `new` checked the box, and the program must keep it until the memset ends.
            let row = unsafe { slice::from_raw_parts_mut(row, self.extent.width) };
            let mut filled = self.element.len();
            row[..filled].copy_from_slice(&self.element);
            while filled < row.len() {
                let more = filled.min(row.len() - filled);
                row.copy_within(..more, filled);
                filled += more;
            }
        }
    }
}

fn is_captured(stream: &Stream, style: Style) -> Result<bool> {
    if style == Style::Synchronous {
        capture::forbid_on(stream)?;
    }
    capture::is_active(stream)
}

fn submit(stream: &Stream, operation: Operation, waits: bool) -> Result {
    let end = stream.submit(Vec::new(), operation);
    if waits {
        driver_lock::hold_during(|| stream.wait_until(&end))?;
    }
    Ok(())
}
