//! The standard ABI leaves five `int`s of a status to the implementation. We write statuses where
//! MPI must not be called, so we have it show us once where it keeps each bit.

use std::array;
use std::ffi::c_int;

use crate::functions::{Code, function};
use crate::{Datatype, Library};

type Hidden = [u32; 5];

#[derive(Default)]
#[repr(C)]
struct StandardStatus {
    public: [c_int; 3],
    hidden: Hidden,
}

/// No address space holds a longer message.
const LENGTH_BITS: usize = 57;

/// The hidden fields for an empty message, and what each bit of a result flips in them.
#[derive(Debug)]
pub(crate) struct Encoding {
    empty: Hidden,
    cancelled: Hidden,
    length_bits: [Hidden; LENGTH_BITS],
}

impl Encoding {
    pub const OFFSET: usize = std::mem::offset_of!(StandardStatus, hidden);

    /// `None` if the library, which is initialised, does not keep each bit in a place of its own.
    pub fn learn(library: &Library, byte: Datatype) -> Option<Self> {
        type SetElements = unsafe extern "C" fn(&mut StandardStatus, Datatype, usize) -> Code;
        type SetCancelled = unsafe extern "C" fn(&mut StandardStatus, c_int) -> Code;
        // SAFETY: these are the standard's signatures.
        let (set_elements, set_cancelled): (SetElements, SetCancelled) = unsafe {
            (
                function(library, "PMPI_Status_set_elements_x\0")?,
                function(library, "PMPI_Status_set_cancelled\0")?,
            )
        };
        Self::imitating(|bytes, cancelled| {
            let mut status = StandardStatus::default();
            // SAFETY: the calls write only the status, which has this ABI's size.
            unsafe {
                set_elements(&mut status, byte, bytes).check().ok()?;
                set_cancelled(&mut status, cancelled.into()).check().ok()?;
            }
            Some(status.hidden)
        })
    }

    fn imitating(original: impl Fn(usize, bool) -> Option<Hidden>) -> Option<Self> {
        let empty = original(0, false)?;
        let cancelled = flip(empty, original(0, true)?);
        let mut encoding = Self { empty, cancelled, length_bits: [Hidden::default(); LENGTH_BITS] };
        for (bit, flipped) in encoding.length_bits.iter_mut().enumerate() {
            *flipped = flip(empty, original(1 << bit, false)?);
        }
        let mut trials = (0..LENGTH_BITS).flat_map(|bit| [((2 << bit) - 1, false), ((1 << bit) | 5, true)]);
        trials
            .all(|(bytes, cancelled)| original(bytes, cancelled) == Some(encoding.encode(bytes, cancelled)))
            .then_some(encoding)
    }

    pub fn encode(&self, mut bytes: usize, cancelled: bool) -> Hidden {
        let mut hidden = if cancelled { flip(self.empty, self.cancelled) } else { self.empty };
        while let Some(&flipped) = self.length_bits.get(bytes.trailing_zeros() as usize) {
            hidden = flip(hidden, flipped);
            bytes &= bytes - 1;
        }
        hidden
    }
}

fn flip(fields: Hidden, bits: Hidden) -> Hidden {
    array::from_fn(|index| fields[index] ^ bits[index])
}

#[cfg(test)]
#[expect(clippy::cast_possible_truncation, reason = "lengths are split into words")]
mod tests {
    use super::*;

    #[test]
    fn any_placement_of_the_bits_is_imitated() {
        let original = |bytes: usize, cancelled: bool| {
            [0xfeed, (bytes >> 32) as u32, !(bytes as u32).swap_bytes(), 0, u32::from(cancelled) << 7]
        };
        let encoding = Encoding::imitating(|bytes, cancelled| Some(original(bytes, cancelled))).unwrap();
        for (bytes, cancelled) in [(0, true), (4100, false), (0x12_3456_789a, true)] {
            assert_eq!(encoding.encode(bytes, cancelled), original(bytes, cancelled));
        }
    }

    #[test]
    fn arithmetic_on_the_length_is_refused() {
        assert!(Encoding::imitating(|bytes, _| Some([(bytes + 1) as u32, 0, 0, 0, 0])).is_none());
    }
}
