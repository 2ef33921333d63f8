//! Constants, handles and statuses, against the real header and library.

use std::ptr;

use onstream_abi::{Request, Status};

use crate::harness::{at, under_each_mpi};

#[test]
fn constants_are_those_of_the_header() {
    under_each_mpi(1, |real| {
        let header_name =
            |prefix: &str, field: &str| prefix.to_owned() + &field.trim_start_matches("r#").to_uppercase();
        let constants = &real.mpi.constants;
        macro_rules! handles {
            ($($field:ident)*) => {$(
                let name = header_name("MPI_", stringify!($field));
                assert_eq!(constants.$field, real.predefined(&name), "{name}");
            )*};
        }
        macro_rules! integers {
            ($table:expr, $prefix:literal: $($field:ident)*) => {$(
                let name = header_name($prefix, stringify!($field));
                assert_eq!($table.$field, real.int(&name), "{name}");
            )*};
        }
        handles! {
            comm_world comm_self comm_null request_null message_null info_null
            datatype_null group_null errors_return byte int64_t max sum replace no_op
        }
        integers! {
            constants, "MPI_": any_source any_tag proc_null undefined tag_ub combiner_named order_c
            distribute_block distribute_cyclic distribute_dflt_darg combiner_f90_real cart graph dist_graph
            keyval_invalid mode_nosucceed
        }
        assert_eq!(constants.in_place, real.fact("MPI_IN_PLACE"));
        integers! {
            constants.errors, "MPI_ERR_": arg buffer count in_status intern other rank
            keyval request tag truncate r#type group op rma_range rma_sync
        }
    });
}

#[test]
fn handles_have_the_size_that_the_header_gives_them() {
    under_each_mpi(1, |real| {
        let (mpi, size) = (&real.mpi, real.mpi.handle_size());
        for handle in ["Comm", "Datatype", "Info", "Message", "Op", "Request"] {
            assert_eq!(real.fact(&format!("sizeof(MPI_{handle})")), size);
        }
        assert_eq!(real.fact("sizeof(MPI_Aint)"), size_of::<isize>());
        assert_eq!(real.fact("sizeof(MPI_Count)"), size_of::<isize>());

        let ones: Request = mpi.handle(usize::MAX);
        assert_eq!(ones.0.count_ones() as usize, 8 * size);
        let mut array = vec![0_u8; 3 * size];
        // SAFETY: the array has room for three handles.
        let read_back: [Request; 3] = unsafe {
            mpi.write(array.as_mut_ptr().cast(), 1, ones);
            [0, 1, 2].map(|index| mpi.read(array.as_ptr().cast(), index))
        };
        assert_eq!(read_back, [Request(0), ones, Request(0)]);
        assert_eq!(array, [0, 0xff, 0].map(|byte| vec![byte; size]).concat());
    });
}

#[test]
fn the_library_reads_the_statuses_that_we_write() {
    under_each_mpi(1, |real| {
        let mpi = &real.mpi;
        assert_eq!(mpi.status_size(), real.fact("sizeof(MPI_Status)"));
        let words = mpi.status_size() / size_of::<i32>();
        let field = |name| words + real.fact(&format!("offsetof(MPI_Status, MPI_{name})")) / 4;
        let lengths = [0, 7, (1 << 31) + 1, (5 << 32) + 3];
        for (bytes, cancelled) in lengths.into_iter().flat_map(|n| [(n, false), (n, true)]) {
            let mut three = vec![-7; 3 * words];
            // SAFETY: the array has room for three statuses, and outlives the slot.
            let slot = unsafe { mpi.status_at(three.as_mut_ptr().cast(), 1) }.unwrap();
            let (source, tag) = (3, 99);
            slot.write(Status { source, tag, bytes, cancelled });
            let public = ["SOURCE", "TAG", "ERROR"].map(|name| three[field(name)]);
            assert_eq!(public, [source, tag, -7]);
            let status = at(&three[words..]);
            assert_eq!(real.get("Get_elements_x", &[status, mpi.constants.byte.0]), bytes);
            assert_eq!(real.get("Test_cancelled", &[status]), usize::from(cancelled));
            slot.set_error(14);
            assert_eq!(three[field("ERROR")], 14);
            assert!(three[..words].iter().chain(&three[2 * words..]).all(|&word| word == -7));
        }
    });
}

#[test]
fn ignored_statuses_have_no_slot() {
    under_each_mpi(1, |real| {
        for name in ["MPI_STATUS_IGNORE", "MPI_STATUSES_IGNORE"] {
            let ignore = ptr::without_provenance_mut(real.fact(name));
            // SAFETY: the address is one of those that stand for no status.
            assert!(unsafe { real.mpi.status_at(ignore, 5) }.is_none());
            assert_eq!(real.mpi.status_argument(None), ignore);
        }
    });
}
