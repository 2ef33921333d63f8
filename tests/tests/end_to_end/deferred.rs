//! Deferred operations and their graphs.

use onstream_tests::counter::{AHEAD, COLLECTIVES, GATES, OFF_NODE, SKIPPED};
use onstream_tests::{Job, ONSTREAM};

const CASES: &str = "forwarding branches_do_not_block_each_other collectives_as_branches \
    a_cuda_graph_outlives_the_graph outlives_its_communicator_and_datatype executions_take_turns \
    empty_long_and_wide random_graphs";

#[test]
fn in_every_way() {
    let job = Job::new(&format!("deferred steady_steps {CASES}")).only_under("openmpi");
    job.on_every_path().half_without_report().passes().counts(GATES, 50..);
}

#[test]
fn across_nodes() {
    let job = Job::new(&format!("deferred {CASES}")).ranks(3).nodes("2+1");
    job.only_under("mpich").passes().counts(OFF_NODE, 10_000..);
}

#[test]
fn steady_steps_skip_syncs_and_run_ahead() {
    let job = Job::new("deferred steady_steps").ranks(1).only_under("openmpi");
    job.passes().counts(SKIPPED, 45..).counts(AHEAD, 13..);
}

#[test]
fn wide_graphs_take_linear_time() {
    Job::new("deferred wide_and_slow_to_end").ranks(1).only_under("openmpi").passes();
}

#[test]
fn host_messages_leave_syncs_alone() {
    Job::new("deferred on_the_host_alone").only_under("mpich").passes().counts_exactly(SKIPPED, 0);
}

#[test]
fn every_collective() {
    let job = Job::new("deferred_collectives forms little_or_nothing large_counts host").only_under("mpich");
    job.passes().counts_what_was_printed(COLLECTIVES, "device collectives");
}

#[test]
fn misuse_is_named() {
    Job::new("deferred misuse")
        .succeeds()
        .says(&["MPIX_Barrier_def", "null pointer for its token"])
        .says(&["MPIX_Barrier_def", "tagged communicator"])
        .says(&["MPIX_Send_def", "invalid rank"])
        .says(&["MPIX_Send_def", "uncommitted"])
        .says(&["MPIX_Allreduce_def", "not predefined"])
        .says(&["MPIX_Graph_add", "token that is null"])
        .says(&["MPIX_Graph_add", "token 1, which has already been added"])
        .says(&["MPIX_Graph_add", "cycle: operation 0 would depend on itself"])
        .says(&["MPIX_Graph_add", "dependency -7"])
        .says(&["operation 2 depends on 4, which has not been added"])
        .says(&["cycle: operation 3 depends on 2, which depends on 4, which depends on 3"])
        .says(&["cycle: operation 0 depends on 1,", "16, which depends on more that lead back to 0"])
        .says(&["MPIX_Graph_execute", "null or freed"]);
}

#[test]
fn example() {
    let job = Job::example("enqueue/deferred_graph").ranks(3).preload(&[ONSTREAM]);
    job.passes().counts_exactly(COLLECTIVES, 3 * 51).prints("result:");
}
