//! The library's functions that this crate calls. With handles as `usize`, one signature fits
//! every ABI.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem;

use crate::{Comm, Datatype, Group, Info, Library, Message, Op, Request, Win};

/// An error code from the library, which has already run the error handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("MPI returned error code {0}")]
pub struct MpiError(pub i32);

/// What an MPI function returns.
#[must_use]
#[repr(transparent)]
pub(crate) struct Code(c_int);

impl Code {
    pub fn check(self) -> Result<(), MpiError> {
        match self.0 {
            0 => Ok(()),
            code => Err(MpiError(code)),
        }
    }
}

pub(crate) type CopyAttribute = extern "C" fn(usize, c_int, usize, usize, usize, &mut c_int) -> c_int;
pub(crate) type DeleteAttribute = extern "C" fn(usize, c_int, *mut c_void, usize) -> c_int;

/// `MPI_Aint` and `MPI_Count`, which are both 64 bits wide.
type Wide = isize;

macro_rules! functions {
    (
        required { $($name:ident($($argument:ty),*);)* }
        optional { $($optional:ident($($optional_argument:ty),*);)* }
    ) => {
        #[derive(Debug)]
        #[expect(non_snake_case, reason = "fields have the names that MPI gives them")]
        pub(crate) struct Functions {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> Code,)*
            $(pub $optional: Option<unsafe extern "C" fn($($optional_argument),*) -> Code>,)*
        }

        impl Functions {
            pub fn bind(library: &Library) -> Option<Self> {
                // SAFETY: each field's type is the standard's signature for the field's name.
                unsafe {
                    Some(Self {
                        $($name: function(library, concat!("PMPI_", stringify!($name), "\0"))?,)*
                        $($optional: function(library, concat!("PMPI_", stringify!($optional), "\0")),)*
                    })
                }
            }
        }
    };
}

functions! {
    required {
        Abort(Comm, c_int);
        Allgather(*const u64, c_int, Datatype, *mut u64, c_int, Datatype, Comm);
        Allreduce(*const u64, *mut u64, c_int, Datatype, Op, Comm);
        Bcast(*mut u8, c_int, Datatype, c_int, Comm);
        Cart_shift(Comm, c_int, c_int, &mut c_int, &mut c_int);
        Cartdim_get(Comm, &mut c_int);
        Comm_call_errhandler(Comm, c_int);
        Comm_create_keyval(CopyAttribute, DeleteAttribute, &mut c_int, *mut c_void);
        Comm_free(&mut Comm);
        Comm_free_keyval(&mut c_int);
        Comm_get_attr(Comm, c_int, &mut *const c_int, &mut c_int);
        Comm_group(Comm, &mut Group);
        Comm_rank(Comm, &mut c_int);
        Comm_set_attr(Comm, c_int, *mut c_void);
        Comm_size(Comm, &mut c_int);
        Comm_split(Comm, c_int, c_int, &mut Comm);
        Comm_test_inter(Comm, &mut c_int);
        Dist_graph_neighbors(Comm, c_int, *mut c_int, *mut c_int, c_int, *mut c_int, *mut c_int);
        Dist_graph_neighbors_count(Comm, &mut c_int, &mut c_int, &mut c_int);
        Graph_neighbors(Comm, c_int, c_int, *mut c_int);
        Graph_neighbors_count(Comm, c_int, &mut c_int);
        Group_free(&mut Group);
        Group_size(Group, &mut c_int);
        Group_translate_ranks(Group, c_int, *const c_int, Group, *mut c_int);
        Info_get(Info, *const c_char, c_int, *mut u8, &mut c_int);
        Info_set(Info, *const c_char, *const c_char);
        Iprobe(c_int, c_int, Comm, &mut c_int, *mut c_void);
        Isend(*const c_void, c_int, Datatype, c_int, c_int, Comm, &mut Request);
        Mprobe(c_int, c_int, Comm, &mut Message, *mut c_void);
        Mrecv(*mut c_void, c_int, Datatype, &mut Message, *mut c_void);
        Recv_init(*mut c_void, c_int, Datatype, c_int, c_int, Comm, &mut Request);
        Reduce(*const u64, *mut u64, c_int, Datatype, Op, c_int, Comm);
        Request_free(&mut Request);
        Test(&mut Request, &mut c_int, *mut c_void);
        Topo_test(Comm, &mut c_int);
        Type_free(&mut Datatype);
        Type_get_contents(Datatype, c_int, c_int, c_int, *mut c_int, *mut Wide, *mut c_void);
        Type_get_envelope(Datatype, &mut c_int, &mut c_int, &mut c_int, &mut c_int);
        Type_get_extent(Datatype, &mut Wide, &mut Wide);
        Type_size_x(Datatype, &mut usize);
        Win_call_errhandler(Win, c_int);
        Win_get_group(Win, &mut Group);
    }
    optional {
        Type_get_contents_c(
            Datatype, usize, usize, usize, usize, *mut c_int, *mut Wide, *mut Wide, *mut c_void
        );
        Type_get_envelope_c(Datatype, &mut usize, &mut usize, &mut usize, &mut usize, &mut c_int);
    }
}

/// # Safety
/// `F` is the type of a pointer to the function `name`.
pub(crate) unsafe fn function<F>(library: &Library, name: &str) -> Option<F> {
    let address = library.symbol(CStr::from_bytes_with_nul(name.as_bytes()).ok()?)?;
    // SAFETY: the caller says that `F` is a function pointer, which is an address.
    Some(unsafe { mem::transmute_copy(&address) })
}
