//! Small blocking collectives on an intracommunicator. Every rank passes a slice of one length.

use crate::{Comm, Mpi, MpiError};

impl Mpi {
    /// Replaces each value by its maximum over the ranks.
    pub fn allreduce_max_u64(&self, comm: Comm, values: &mut [u64]) -> Result<(), MpiError> {
        // Some MPIs compare unsigned integers as signed. With this bit flipped, signed is right.
        const SIGN: u64 = 1 << 63;
        let mine: Vec<u64> = values.iter().map(|value| value ^ SIGN).collect();
        let (count, int64, max) = (self.count(values)?, self.constants.int64_t, self.constants.max);
        // SAFETY: both buffers hold `count` 64-bit integers.
        unsafe { (self.functions.Allreduce)(mine.as_ptr(), values.as_mut_ptr(), count, int64, max, comm) }
            .check()?;
        values.iter_mut().for_each(|value| *value ^= SIGN);
        Ok(())
    }

    /// On rank 0, replaces each value by its sum over the ranks. Other ranks keep theirs.
    pub fn reduce_sum_u64(&self, comm: Comm, values: &mut [u64]) -> Result<(), MpiError> {
        let mine = values.to_vec();
        let (count, int64, sum) = (self.count(values)?, self.constants.int64_t, self.constants.sum);
        // SAFETY: both buffers hold `count` 64-bit integers.
        unsafe { (self.functions.Reduce)(mine.as_ptr(), values.as_mut_ptr(), count, int64, sum, 0, comm) }
            .check()
    }

    /// Gives every rank the bytes of rank `root`.
    pub fn bcast_bytes(&self, comm: Comm, root: i32, bytes: &mut [u8]) -> Result<(), MpiError> {
        let (count, byte) = (self.count(bytes)?, self.constants.byte);
        // SAFETY: the buffer holds `count` bytes.
        unsafe { (self.functions.Bcast)(bytes.as_mut_ptr(), count, byte, root, comm) }.check()
    }

    /// Every rank's values, one rank after another.
    pub fn allgather_u64(&self, comm: Comm, mine: &[u64]) -> Result<Vec<u64>, MpiError> {
        // The other group, whose values would arrive, may be larger than ours.
        if self.comm_is_inter(comm)? {
            return Err(MpiError(self.constants.errors.arg));
        }
        let ranks = self.comm_size(comm)?.unsigned_abs() as usize;
        let mut all = vec![0; ranks * mine.len()];
        let (count, int64) = (self.count(mine)?, self.constants.int64_t);
        let (from, to) = (mine.as_ptr(), all.as_mut_ptr());
        // SAFETY: `from` holds `count` 64-bit integers, and `to` as many for each rank.
        unsafe { (self.functions.Allgather)(from, count, int64, to, count, int64, comm) }.check()?;
        Ok(all)
    }

    fn count<T>(&self, values: &[T]) -> Result<i32, MpiError> {
        i32::try_from(values.len()).map_err(|_| MpiError(self.constants.errors.count))
    }
}
