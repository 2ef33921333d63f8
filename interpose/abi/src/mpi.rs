//! A loaded MPI whose ABI we know.

use std::ffi::{c_int, c_void};
use std::mem;

use crate::functions::Functions;
use crate::handle::HandleType;
use crate::status::StatusLayout;
use crate::tables::Table;
use crate::{Constants, Family, Library};

/// Why [`Mpi::find`] found nothing to bind.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotFound {
    #[error("no MPI library is loaded")]
    NotLoaded,
    #[error("{path} has neither Open MPI's ABI nor MPICH's")]
    UnknownAbi { path: String },
}

/// A loaded MPI, and the description of its ABI. Methods call the library's own `PMPI_` functions,
/// so neither our exports nor a profiling tool's see them.
#[derive(Debug)]
pub struct Mpi {
    pub family: Family,
    pub constants: Constants,
    pub(crate) handle_type: HandleType,
    pub(crate) status: &'static StatusLayout,
    pub(crate) functions: Functions,
}

impl Mpi {
    /// Finds and binds the loaded MPI. It need not be initialised.
    pub fn find() -> Result<Self, NotFound> {
        let library = Library::find().ok_or(NotFound::NotLoaded)?;
        Self::bind(&library)
            .ok_or_else(|| NotFound::UnknownAbi { path: library.path().to_string_lossy().into_owned() })
    }

    /// `None` if the library's ABI is unknown. It need not be initialised.
    pub fn bind(library: &Library) -> Option<Self> {
        if has_standard_abi(library) {
            return None;
        }
        let table = Table::of(library)?;
        Some(Self {
            family: table.family,
            constants: table.constants,
            handle_type: table.handle_type,
            status: table.status,
            functions: Functions::bind(library)?,
        })
    }
}

/// Whether the library says that it has the MPI 5 standard ABI, whatever else it exports.
fn has_standard_abi(library: &Library) -> bool {
    type GetVersion = unsafe extern "C" fn(&mut c_int, &mut c_int) -> c_int;
    let Some(address) = library.symbol(c"PMPI_Abi_get_version") else {
        return false;
    };
    let (mut major, mut minor) = (-1, -1);
    // SAFETY: the standard fixes this signature, and allows the call before MPI_Init.
    unsafe { mem::transmute::<*mut c_void, GetVersion>(address.as_ptr())(&mut major, &mut minor) };
    major > 0
}
