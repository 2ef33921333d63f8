//! Copies within this rank: by our kernel where it reaches both buffers, and otherwise by the host.

use onstream_data::Span;
use onstream_data::reduction::{COMMON_MULTIPLE_BYTES, Reduction};

use super::{Buffer, Engine};
use crate::device::{Context, DeviceAddress, DeviceMemory, Rows, Spread};
use crate::kernel::View;
use crate::timeline::{Access, BatchId};

/// The driver refuses a 2-D copy with a larger pitch.
const MAX_PITCH: usize = i32::MAX as usize;
const BOUNCE_BYTES: usize = 512 * COMMON_MULTIPLE_BYTES;

impl Engine {
    /// `None` if our kernel cannot use the buffer. Only the last view with a layout is sure to hold.
    #[inline]
    pub(super) fn view(&mut self, span: &Span, memory: &DeviceMemory) -> Option<View> {
        if self.is_foreign(memory) {
            return None;
        }
        self.layouts.view::<true>(span).or_else(|| {
            let (layout, _) = span.scatter.as_ref()?;
            self.upload_layout(layout).map(|place| View::scattered(span, place))
        })
    }

    #[inline]
    pub(super) fn is_foreign(&mut self, memory: &DeviceMemory) -> bool {
        !self.kernel_reaches(memory.context) || memory.spread == Spread::Mixed
    }

    pub(super) fn view_of_buffer(&mut self, buffer: &Buffer) -> Option<View> {
        buffer.device_memory().and_then(|memory| self.view(buffer.span(), memory))
    }

    /// Copies, or combines, one buffer into an equally long one. Returns the batch that does, if any
    /// does, or `None` after a fault.
    pub(super) fn copy(&mut self, from: &Buffer, to: &Buffer, fold: Option<Reduction>) -> Option<BatchId> {
        if let Some(batch) = self.copy_on_stream(from, to, fold) {
            return Some(batch);
        }
        let mut to = to.clone();
        let is_copied = match (from.host_block(), to.host_block_mut().filter(|_| fold.is_none())) {
            (Some(bytes), _) => self.store(bytes, &mut to, fold),
            (_, Some(bytes)) => self.load(from, bytes),
            _ => (0..from.size()).step_by(BOUNCE_BYTES).all(|start| {
                let part = start..from.size().min(start + BOUNCE_BYTES);
                self.with_bounce(part.len(), |engine, bounce| {
                    engine.load(&from.slice(part.clone()), bounce)
                        && engine.store(bounce, &mut to.slice(part.clone()), fold)
                })
            }),
        };
        is_copied.then(BatchId::default)
    }

    fn copy_on_stream(&mut self, from: &Buffer, to: &Buffer, fold: Option<Reduction>) -> Option<BatchId> {
        let (memory, _) = from.device_memory().zip(to.device_memory())?;
        if !from.is_block() && !to.is_block() {
            return self.with_packed(memory.context, from.size(), |engine, packed| {
                engine.copy_on_stream(from, packed, None)?;
                engine.timeline.seal();
                engine.copy_on_stream(packed, to, None)
            });
        }
        let (from, to) = (self.view_of_buffer(from)?, self.view_of_buffer(to)?);
        Some(self.timeline.pull((&from, &to), Some(Access::read(&from)), fold).1)
    }

    /// Lends `action` some device memory that our kernel reaches.
    fn with_packed<T>(
        &mut self,
        context: Context,
        len: usize,
        action: impl FnOnce(&mut Self, &Buffer) -> Option<T>,
    ) -> Option<T> {
        let scratch = self.take_device_scratch(context, len)?;
        let result = action(self, &scratch.bytes(len));
        self.give_back(scratch);
        result
    }

    pub(super) fn with_bounce<T>(&mut self, len: usize, action: impl FnOnce(&mut Self, &mut [u8]) -> T) -> T {
        let mut bounce = std::mem::take(&mut self.bounce);
        bounce.resize(len.max(bounce.len()), 0);
        let result = action(self, &mut bounce[..len]);
        self.bounce = bounce;
        result
    }

    /// Reads a buffer as the program believes it to be. False after a fault.
    pub(super) fn load(&mut self, from: &Buffer, bytes: &mut [u8]) -> bool {
        let (span, memory) = match from {
            Buffer::Host(host) => {
                host.pack(bytes);
                return true;
            }
            Buffer::Device(span, memory) => (span, memory),
        };
        let pack_first = |engine: &mut Self, packed: &Buffer| {
            engine.copy_on_stream(from, packed, None).map(|_| engine.load(packed, bytes))
        };
        if !from.is_block()
            && let Some(is_loaded) = self.with_packed(memory.context, span.len, pack_first)
        {
            return is_loaded;
        }
        self.attach(memory.context);
        self.settle();
        all_rows(span, memory, self.is_foreign(memory), |rows, part| {
            self.timeline.download(rows, &mut bytes[part])
        })
    }

    /// Writes a buffer, which work whose sync we skipped may still be reading. False after a fault.
    pub(super) fn store(&mut self, bytes: &[u8], to: &mut Buffer, fold: Option<Reduction>) -> bool {
        if let Some(reduction) = fold {
            return self.combine(bytes, to, reduction);
        }
        let (span, memory) = match to {
            Buffer::Host(host) => {
                host.unpack(bytes);
                return true;
            }
            Buffer::Device(span, memory) => (span.clone(), *memory),
        };
        let unpack_after = |engine: &mut Self, packed: &Buffer| {
            let is_stored = engine.store(bytes, &mut packed.clone(), None);
            engine.copy_on_stream(packed, to, None)?;
            engine.settle();
            Some(is_stored)
        };
        if span.scatter.is_some()
            && let Some(is_stored) = self.with_packed(memory.context, span.len, unpack_after)
        {
            return is_stored;
        }
        self.attach(memory.context);
        self.settle();
        self.timeline.scan_upload(bytes);
        all_rows(&span, &memory, self.is_foreign(&memory), |rows, part| {
            self.timeline.upload(&bytes[part], rows)
        })
    }

    fn combine(&mut self, operand: &[u8], to: &mut Buffer, reduction: Reduction) -> bool {
        if let Some(accumulator) = to.host_block_mut() {
            reduction.combine(accumulator, operand);
            return true;
        }
        let mut accumulator = vec![0; operand.len()];
        self.load(to, &mut accumulator) && {
            reduction.combine(&mut accumulator, operand);
            self.store(&accumulator, to, None)
        }
    }
}

/// Gives `copy` the span in parts that the driver can copy, each with its packed bytes.
fn all_rows(
    span: &Span,
    memory: &DeviceMemory,
    is_foreign: bool,
    mut copy: impl FnMut(Rows, std::ops::Range<usize>) -> bool,
) -> bool {
    span.all_runs(|address, run, packed| {
        let pitch = usize::try_from(run.stride).ok().filter(|pitch| {
            run.count > 1 && memory.spread == Spread::OneAllocation && (run.len..=MAX_PITCH).contains(pitch)
        });
        match pitch {
            Some(pitch) => copy(
                Rows { start: DeviceAddress(address), spacing: Some((run.len, pitch)), is_foreign },
                packed,
            ),
            None => (0..run.count).all(|block| {
                let start = packed.start + block * run.len;
                let address = address.wrapping_add_signed(block.cast_signed() * run.stride);
                copy(
                    Rows { start: DeviceAddress(address), spacing: None, is_foreign },
                    start..start + run.len,
                )
            }),
        }
    })
}
