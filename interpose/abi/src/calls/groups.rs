//! The groups of communicators and windows.

use crate::{Comm, Group, Mpi, MpiError, Win};

/// Ranks are translated this many at a time, so that their list needs no allocation.
const AT_ONCE: u8 = 64;

impl Mpi {
    /// To be given to [`Self::group_free`].
    pub fn comm_group(&self, comm: Comm) -> Result<Group, MpiError> {
        let mut group = self.constants.group_null;
        // SAFETY: the call writes only `group`.
        unsafe { (self.functions.Comm_group)(comm, &mut group) }.check()?;
        Ok(group)
    }

    /// As [`Self::comm_group`].
    pub fn win_group(&self, window: Win) -> Result<Group, MpiError> {
        let mut group = self.constants.group_null;
        // SAFETY: the call writes only `group`.
        unsafe { (self.functions.Win_get_group)(window, &mut group) }.check()?;
        Ok(group)
    }

    pub fn group_free(&self, mut group: Group) -> Result<(), MpiError> {
        // SAFETY: the call writes only our copy of the handle.
        unsafe { (self.functions.Group_free)(&mut group) }.check()
    }

    /// Gives `each` the rank in `whole` of every member of `group`, or `MPI_UNDEFINED`.
    pub fn translate_ranks(
        &self,
        group: Group,
        whole: Group,
        mut each: impl FnMut(i32),
    ) -> Result<(), MpiError> {
        let mut size = 0;
        // SAFETY: the call writes only `size`.
        unsafe { (self.functions.Group_size)(group, &mut size) }.check()?;
        for first in (0..size).step_by(AT_ONCE.into()) {
            let (mut from, mut to) = ([0; AT_ONCE as usize], [0; AT_ONCE as usize]);
            let count = (size - first).min(AT_ONCE.into());
            from.iter_mut().zip(first..size).for_each(|(place, rank)| *place = rank);
            // SAFETY: both arrays have room for `count` ranks.
            unsafe {
                (self.functions.Group_translate_ranks)(group, count, from.as_ptr(), whole, to.as_mut_ptr())
            }
            .check()?;
            to.into_iter().zip(0..count).for_each(|(rank, _)| each(rank));
        }
        Ok(())
    }
}
