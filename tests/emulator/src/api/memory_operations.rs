//! Stream memory operations.

use crate::{
    error::{Error, Result, require},
    ffi::In,
    flags::{FlagOperation, Width},
    handles::Handle,
    operation::Operation,
    stream::Stream,
};

const BATCH_LIMIT: u32 = 256;

/// `CUstreamBatchMemOpParams`, as a wait or a write lays it out.
#[repr(C)]
pub struct BatchEntry {
    operation: u32,
    address: usize,
    value: u64,
    flags: u32,
    unused: [u64; 2],
}

pub fn batch(entries: &In<BatchEntry>, count: u32, flags: u32) -> Result<Operation> {
    require(count < BATCH_LIMIT && flags == 0, Error::INVALID_VALUE)?;
    let mut batch = Vec::new();
    for entry in entries.slice(count as usize)? {
        let BatchEntry { address, value, flags, .. } = *entry;
        batch.push(match entry.operation {
            1 => FlagOperation::wait(address, Width::Bits32, value, flags)?,
            2 => FlagOperation::write(address, Width::Bits32, value, flags)?,
            3 => return Err(Error::NOT_SUPPORTED), // Flushing remote writes.
            4 => FlagOperation::wait(address, Width::Bits64, value, flags)?,
            5 => FlagOperation::write(address, Width::Bits64, value, flags)?,
            6 => continue, // A barrier, which every operation here is already.
            _ => return Err(Error::INVALID_VALUE),
        });
    }
    Ok(Operation::Flags(batch))
}

fn enqueue_one(stream: Handle, operation: Result<FlagOperation>) -> Result {
    Stream::find(stream)?.enqueue(Operation::Flags(vec![operation?]))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamBatchMemOp_v2(
    stream: Handle,
    count: u32,
    entries: In<BatchEntry>,
    flags: u32,
) -> Result {
    Stream::find(stream)?.enqueue(batch(&entries, count, flags)?)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamWaitValue32_v2(stream: Handle, address: usize, value: u32, flags: u32) -> Result {
    enqueue_one(stream, FlagOperation::wait(address, Width::Bits32, value.into(), flags))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamWaitValue64_v2(stream: Handle, address: usize, value: u64, flags: u32) -> Result {
    enqueue_one(stream, FlagOperation::wait(address, Width::Bits64, value, flags))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamWriteValue32_v2(stream: Handle, address: usize, value: u32, flags: u32) -> Result {
    enqueue_one(stream, FlagOperation::write(address, Width::Bits32, value.into(), flags))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamWriteValue64_v2(stream: Handle, address: usize, value: u64, flags: u32) -> Result {
    enqueue_one(stream, FlagOperation::write(address, Width::Bits64, value, flags))
}
