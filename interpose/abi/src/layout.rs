//! Where the bytes of a datatype lie, in the order in which MPI packs them.
//!
//! `contents` asks the library how a type was made, `constructors` turns each answer into a
//! `shape`, and a shape yields `run`s.

mod constructors;
mod contents;
mod run;
mod shape;

pub use run::Run;

use crate::{Datatype, Mpi, MpiError};
use shape::Shape;

/// Why a datatype has no [`Layout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FlattenError {
    #[error("the datatype is MPI_DATATYPE_NULL")]
    Null,
    #[error("the datatype was made by a constructor that we do not know (combiner {0})")]
    UnknownCombiner(i32),
    #[error("the library's description of the datatype is inconsistent")]
    Inconsistent,
    #[error(transparent)]
    Mpi(#[from] MpiError),
}

/// A flattened datatype. It is cheap to clone, and outlives the type's handle.
///
/// Offsets count from the buffer's address. They may be negative, or absolute for `MPI_BOTTOM`.
#[derive(Clone, Debug)]
pub struct Layout {
    shape: Shape,
    extent: isize,
}

impl Layout {
    /// The packed size of one element.
    #[inline]
    pub fn size(&self) -> usize {
        self.shape.size()
    }

    /// The distance from one element to the next.
    #[inline]
    pub fn extent(&self) -> isize {
        self.extent
    }

    /// Whether the bytes of `count` elements are one block, in order. No bytes at all are, too.
    #[inline]
    pub fn is_dense(&self, count: usize) -> bool {
        let elements_touch = count == 1 || self.extent == self.size().cast_signed();
        count == 0 || self.size() == 0 || (elements_touch && self.shape.block().is_some())
    }

    /// Where the block of a dense layout starts.
    #[inline]
    pub fn offset(&self) -> isize {
        self.shape.block().map_or(0, |block| block.offset)
    }

    /// The bytes of `count` elements, in pack order. No run is empty. Allocates only if the
    /// elements have several runs each.
    pub fn runs(&self, count: usize) -> impl Iterator<Item = Run> + '_ {
        self.shape.runs(count, self.extent)
    }
}

impl Mpi {
    /// Flattens a datatype, committed or not. Time and memory follow the length of its
    /// description. Worth caching: it makes several MPI calls for each constructor.
    pub fn flatten(&self, datatype: Datatype) -> Result<Layout, FlattenError> {
        if datatype == self.constants.datatype_null {
            return Err(FlattenError::Null);
        }
        let (mut size, mut lower_bound, mut extent) = (0, 0, 0);
        // SAFETY: the calls write only these variables.
        unsafe {
            (self.functions.Type_size_x)(datatype, &mut size).check()?;
            (self.functions.Type_get_extent)(datatype, &mut lower_bound, &mut extent).check()?;
        }
        let shape = constructors::shape_of(self, datatype, size, extent)?;
        if shape.size() != size {
            return Err(FlattenError::Inconsistent);
        }
        Ok(Layout { shape, extent })
    }
}
