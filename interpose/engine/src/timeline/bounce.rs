//! Copies between the host and the GPU that our kernels make, through pinned memory, in place of the driver.

use std::ops::Range;

use onstream_data::HostSpan;
use onstream_node::memory::Region;

use super::Timeline;
use crate::device::{Device, DeviceAddress, Rows};
use crate::kernel::View;

pub const BYTES: usize = 1 << 20;
const PAGE: usize = 4096;

pub struct Bounce {
    pub host: HostSpan,
    pub address: DeviceAddress,
}

fn region_of(host: &HostSpan) -> Region {
    Region { address: host.span().address, len: host.span().len }
}

impl Bounce {
    pub fn new(device: &mut dyn Device, bytes: usize) -> Option<Self> {
        // Whole pages, since the program may pin what lies beside them.
        let room = HostSpan::zeroed(bytes + PAGE);
        let start = room.span().address.wrapping_neg() % PAGE;
        let host = room.slice(start..start + bytes);
        Some(Self { address: device.pin(region_of(&host))?, host })
    }

    pub fn close(self, device: &mut dyn Device) {
        device.unpin(region_of(&self.host));
    }
}

impl Timeline {
    pub(super) fn download_by_gate(&mut self, from: Rows, to: &mut [u8]) -> bool {
        to.chunks_mut(BYTES).zip((0..).step_by(BYTES)).all(|(part, start)| {
            let is_moved = self.bounce(from, start..start + part.len(), false);
            self.gates().bounce.host.slice(0..part.len()).pack(part);
            is_moved
        })
    }

    pub(super) fn upload_by_gate(&mut self, from: &[u8], to: Rows) -> bool {
        from.chunks(BYTES).zip((0..).step_by(BYTES)).all(|(part, start)| {
            self.gates().bounce.host.slice(0..part.len()).unpack(part);
            self.bounce(to, start..start + part.len(), true)
        })
    }

    /// Moves these packed bytes of the rows, and waits for that. False after a fault.
    fn bounce(&mut self, rows: Rows, packed: Range<usize>, is_upload: bool) -> bool {
        let ((row, pitch), bounce) = (rows.spacing.unwrap_or((usize::MAX, 0)), self.gates().bounce.address);
        let mut at = packed.start;
        while at < packed.end {
            let len = (row - at % row).min(packed.end - at);
            let on_gpu = View::block(rows.start + (at / row * pitch + at % row), len);
            let on_host = View::block(bounce + (at - packed.start), len);
            let ends = if is_upload { (&on_host, &on_gpu) } else { (&on_gpu, &on_host) };
            self.pull(ends, None, None).0.leaves_gpu = true;
            at += len;
        }
        self.settle();
        self.fault.is_none()
    }
}
