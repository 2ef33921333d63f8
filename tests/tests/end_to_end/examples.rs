//! The examples give the same result with Onstream as without.

use onstream_tests::counter::{COLLECTIVES, ENQUEUED, MATCHED, QUEUED, SKIPPED};
use onstream_tests::{Job, ONSTREAM, Outcome};

/// The result does not depend on the number of ranks, so one reference serves them all.
fn gives_equal_results(command_line: &str, least_ranks_that_send: usize, collectives_per_rank: u64) {
    let job = Job::example(command_line);
    let mut reference = None;
    let mut compare = |outcome: &Outcome| {
        let result = outcome.printed("result:");
        outcome.require_equal("result lines", result.len(), 1);
        outcome.require_equal("result", &result, reference.get_or_insert(result.clone()));
    };
    let without = job.clone().preload(&[]).needs_cuda_aware_mpi();
    without.passes().each(&mut compare);
    for ranks in 1..=4 {
        let job = job.clone().ranks(ranks);
        let job = if ranks == 2 { job.on_every_path().half_without_report() } else { job };
        let outcomes = job.passes().each(&mut compare);
        if ranks >= least_ranks_that_send {
            outcomes
                .counts(ENQUEUED, 30..)
                .counts(SKIPPED, 15..)
                .counts(COLLECTIVES, collectives_per_rank * ranks as u64..);
        }
    }
}

#[test]
fn halo_exchange() {
    gives_equal_results("halo3d 12 30", 1, 0);
}

#[test]
fn jacobi_solver() {
    gives_equal_results("jacobi 48 30 10", 2, 0);
}

/// It takes over 20 iterations, with two dot products in each.
#[test]
fn conjugate_gradients() {
    gives_equal_results("cg 12 5", 2, 40);
}

/// Each checks its own ball. Nothing but its imports says that it wants its communicators tagged.
fn plays_ping_pong(job: Job) {
    job.needs_onstream()
        .preload(&[ONSTREAM])
        .passes()
        .counts_exactly(MATCHED, 100)
        .counts(QUEUED, 200..)
        .prints("result:");
}

fn in_c(api: &str) {
    plays_ping_pong(Job::example(&format!("enqueue/ping_pong{api}")));
}

#[test]
fn ping_pongs() {
    ["", "_mpich", "_hpe", "_gds"].into_iter().for_each(in_c);
}

#[test]
fn ping_pong_in_rust() {
    plays_ping_pong(Job::example("enqueue/ping_pong_rust").only_under("openmpi"));
}
