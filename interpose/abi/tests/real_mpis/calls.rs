//! The calls that Onstream makes on its own behalf.

use std::ffi::{CString, c_int};
use std::sync::atomic::{AtomicI32, Ordering};
use std::{env, fs};

use onstream_abi::{Comm, Info, Request};

use crate::harness::{Real, at, jobs, out, under_each_mpi};

#[test]
fn collectives_combine_two_ranks() {
    under_each_mpi(2, |real| {
        let (mpi, world) = (&real.mpi, real.mpi.constants.comm_world);
        assert_eq!(mpi.comm_size(world), Ok(2));
        let rank = u8::try_from(mpi.comm_rank(world).unwrap()).unwrap();
        let mine = [[1, u64::MAX - 5, 7], [2, 3, 1 << 63]][usize::from(rank)];

        let mut values = mine;
        mpi.allreduce_max_u64(world, &mut values).unwrap();
        assert_eq!(values, [2, u64::MAX - 5, 1 << 63]);

        let mut values = mine;
        mpi.reduce_sum_u64(world, &mut values).unwrap();
        let sums = [3, u64::MAX - 2, (1 << 63) + 7];
        assert_eq!(values, if rank == 0 { sums } else { mine });

        let all = mpi.allgather_u64(world, &mine).unwrap();
        assert_eq!(all, [1, u64::MAX - 5, 7, 2, 3, 1 << 63]);

        let mut bytes = [rank; 5];
        mpi.bcast_bytes(world, 1, &mut bytes).unwrap();
        assert_eq!(bytes, [1; 5]);

        assert_eq!(mpi.allreduce_max_u64(world, &mut []), Ok(()));
        assert_eq!(mpi.reduce_sum_u64(world, &mut []), Ok(()));
        assert_eq!(mpi.allgather_u64(world, &[]), Ok(Vec::new()));

        let arguments = [mpi.constants.comm_self.0, 0, world.0, usize::from(1 - rank), 0];
        let inter = Comm(real.get("Intercomm_create", &arguments));
        assert_eq!([world, inter].map(|comm| mpi.comm_is_inter(comm)), [Ok(false), Ok(true)]);
        assert!(mpi.allgather_u64(inter, &mine).is_err());
    });
}

/// The sender does nothing but poke until the receiver says, outside MPI, that it has the data.
#[test]
fn poking_completes_a_large_send_on_another_communicator() {
    under_each_mpi(2, |real| {
        let (mpi, world) = (&real.mpi, real.mpi.constants.comm_world);
        let (byte, ignore) = (mpi.constants.byte.0, real.fact("MPI_STATUS_IGNORE"));
        let other = real.get("Comm_dup", &[world.0]);
        let pids = mpi.allgather_u64(world, &[std::process::id().into()]).unwrap();
        let receipt = env::temp_dir().join(format!("abi-test-receipt-{}", pids[0]));
        // With gaps in it, the receiver cannot fetch the message without the sender's help.
        const BLOCKS: usize = 1 << 16;
        let mut gapped = real.get("Type_vector", &[BLOCKS, 64, 128, byte]);
        real.call("Type_commit", &[out(&mut gapped)]);
        let mut buffer = vec![0_u8; BLOCKS * 128];

        if mpi.comm_rank(world) == Ok(0) {
            // A message that the poke's own probe finds must not stall it.
            let decoy = real.get("Isend", &[0, 0, byte, 0, 32767, world.0]);
            buffer.fill(42);
            let send = real.get("Isend", &[at(&*buffer), 1, gapped, 1, 0, other]);
            while fs::remove_file(&receipt).is_err() {
                mpi.poke_progress();
            }
            real.call("Recv", &[0, 0, byte, 0, 32767, world.0, ignore]);
            for mut request in [decoy, send] {
                real.call("Wait", &[out(&mut request), ignore]);
            }
        } else {
            real.call("Recv", &[out(&mut *buffer), 1, gapped, 0, 0, other, ignore]);
            assert_eq!(buffer.iter().filter(|&&byte| byte == 42).count(), BLOCKS * 64);
            fs::write(&receipt, "").unwrap();
        }
        real.call("Type_free", &[out(&mut gapped)]);
    });
}

#[test]
fn placeholders_are_distinct_inactive_and_known_to_fortran() {
    under_each_mpi(1, |real| {
        let mpi = &real.mpi;
        let requests = [(); 2].map(|()| mpi.placeholder_request().unwrap());
        assert_ne!(requests[0], requests[1]);
        for request in requests {
            let mut tested = request;
            assert_eq!(mpi.test(&mut tested, None), Ok(true));
            assert_eq!(tested, request);
            let arguments = [1, out(&mut tested), out(&mut 0), real.fact("MPI_STATUS_IGNORE")];
            real.call("Waitany", &arguments);
            assert_eq!(tested, request);
            // Where the conversion is a macro, every handle converts.
            if real.has("Request_c2f") {
                let fortran = real.result_of("Request_c2f", &[request.0]);
                let back = real.result_of("Request_f2c", &[fortran.cast_unsigned() as usize]);
                assert_eq!(back.to_le_bytes(), request.0.to_le_bytes()[..4]);
            }
            mpi.request_free(request).unwrap();
        }
    });
}

#[test]
fn the_librarys_requests_can_be_tested() {
    under_each_mpi(1, |real| {
        let mpi = &real.mpi;
        let (byte, comm) = (mpi.constants.byte.0, mpi.constants.comm_self.0);
        let tag = usize::try_from(mpi.tag_upper_bound().unwrap()).unwrap();
        assert!(tag >= 32767);
        let (mut buffer, mut status) = ([0_u8; 8], [0_u64; 4]);
        // SAFETY: the array is larger than any status, and outlives the slot.
        let slot = unsafe { mpi.status_at(status.as_mut_ptr().cast(), 0) };
        let mut request = Request(real.get("Irecv", &[out(&mut buffer), 8, byte, 0, tag, comm]));
        assert_eq!(mpi.test(&mut request, slot), Ok(false));
        real.call("Send", &[at(b"abc"), 3, byte, 0, tag, comm]);
        while !mpi.test(&mut request, slot).unwrap() {}
        assert_eq!(request, mpi.constants.request_null);
        assert_eq!(real.get("Get_count", &[at(&status), byte]), 3);
    });
}

#[test]
fn info_values_come_back_whole() {
    under_each_mpi(1, |real| {
        let mpi = &real.mpi;
        let info = Info(real.get("Info_create", &[]));
        assert_eq!(mpi.info_get(info, c"key"), None);
        assert_eq!(mpi.info_get(mpi.constants.info_null, c"key"), None);
        for value in ["auto".to_owned(), "x".repeat(real.fact("MPI_MAX_INFO_VAL") - 1)] {
            mpi.info_set(info, c"key", &CString::new(&*value).unwrap()).unwrap();
            assert_eq!(mpi.info_get(info, c"key"), Some(value));
        }
    });
}

#[test]
fn errors_reach_the_communicators_handler() {
    static SEEN: AtomicI32 = AtomicI32::new(0);
    extern "C" fn handler(_comm: usize, code: &c_int) {
        SEEN.store(*code, Ordering::Relaxed);
    }
    under_each_mpi(1, |real| {
        let (world, truncate) = (real.mpi.constants.comm_world, real.int("MPI_ERR_TRUNCATE"));
        let handler = real.get("Comm_create_errhandler", &[(handler as *const ()).addr()]);
        real.call("Comm_set_errhandler", &[world.0, handler]);
        assert_eq!(real.mpi.call_errhandler(world, truncate), truncate);
        assert_eq!(SEEN.load(Ordering::Relaxed), truncate);
    });
}

#[test]
fn abort_ends_the_job_with_its_code() {
    jobs(1, 23, |installation| Real::initialised(installation).mpi.abort(23));
}
