//! Communicators that mix ranks of this node and of others give the same results, and are rerouted.

use onstream_tests::counter::{COLLECTIVES, DIRECT, ENQUEUED, MATCHED, OFF_NODE, SKIPPED};
use onstream_tests::{Job, Outcomes};

use crate::data_paths::sent;
use crate::{RING_MESSAGES, collectives};

/// Two ranks, each on a node of its own.
fn apart(program_and_cases: &str) -> Job {
    Job::new(program_and_cases).nodes("2")
}

/// In a ring, rank 0 sends to the other node and rank 1 within its own.
fn mixed(program_and_cases: &str) -> Job {
    Job::new(program_and_cases).ranks(3).nodes("1+2")
}

/// Nothing between nodes depends on the MPI, once the ranks have met.
fn once(job: Job) -> Job {
    job.only_under("openmpi")
}

fn crosses(job: Job, least: u64) -> Outcomes {
    job.passes().counts(OFF_NODE, least..).counts(ENQUEUED, (least / 10).max(1)..)
}

/// The program counts its messages, and `far` in every `of` cross to another node.
fn sweeps(job: Job, far: u64, of: u64) -> Outcomes {
    job.passes().counts(ENQUEUED, 1..).each(|outcome| {
        let sent = sent(outcome);
        outcome.require_equal(MATCHED, outcome.count(MATCHED), sent);
        outcome.require_equal(OFF_NODE, outcome.count(OFF_NODE), sent / of * far);
    })
}

#[test]
fn ring_is_enqueued_and_its_syncs_are_skipped() {
    let messages = 2 * RING_MESSAGES;
    for (spread, far) in [("2", messages / 2), ("1+1", messages)] {
        let outcomes = Job::new("ring device").ranks(4).nodes(spread).passes().counts_exactly(OFF_NODE, far);
        outcomes.counts_exactly(ENQUEUED, messages).counts(SKIPPED, messages - 4..=messages);
    }
}

#[test]
fn every_size() {
    sweeps(once(mixed("paths small_device large_device host")), 2, 3);
    sweeps(apart("paths small_device large_device").only_under("mpich").emulating(&["CUEMU_MPS=0"]), 1, 1);
}

#[test]
fn every_kind_of_memory() {
    sweeps(once(apart("paths host_and_device pinned managed pool")), 1, 1);
    sweeps(apart("paths registered vmm").only_under("mpich").emulating(&["CUEMU_MPS=0"]), 1, 1);
}

#[test]
fn messages_larger_than_the_staging() {
    sweeps(once(apart("paths huge")), 1, 1).counts_exactly(DIRECT, 0);
}

/// The pool has room for one of a node's two links in each direction.
#[test]
fn every_size_with_a_full_staging_pool() {
    let job = once(Job::new("paths small_device large_device")).ranks(4).nodes("1+1");
    sweeps(job.settings("staging_mib = 16"), 1, 1);
}

#[test]
fn send_modes() {
    crosses(once(apart("send_modes")), 300);
}

#[test]
fn wildcards_order_and_probes() {
    crosses(mixed("matching").half_without_report(), 100);
}

#[test]
fn completion_and_requests() {
    crosses(once(apart("completion")), 200);
    crosses(once(apart("requests")), 200);
}

#[test]
fn truncation() {
    crosses(once(apart("errors truncated_receive truncated_wait truncated_among_several")), 50);
}

#[test]
fn typed_messages() {
    let job = apart("typed_messages small large irregular").env("TEST_TYPES=60").only_under("mpich");
    crosses(job, 60).counts_what_was_printed(ENQUEUED, "device messages");
    crosses(once(apart("typed_steps faces axis_by_axis")), 400);
}

#[test]
fn messages_move_while_hosts_are_elsewhere() {
    let cases = "module_loaded memory_freed send_then_barrier synchronous_send_then_barrier \
        isend_then_collective exchange_then_spin_on_pinned_memory";
    crosses(once(apart(&format!("hangs {cases}"))).emulating(&["CUEMU_MPS=1", "CUEMU_MPS=0"]), 50);
}

#[test]
fn queues_overflow() {
    let cases = "mailbox_overflows_received_in_reverse mixed_overflow_received_in_reverse";
    crosses(once(apart(&format!("pressure {cases}"))), 800);
}

#[test]
fn context_is_reset() {
    crosses(
        once(apart("lifetimes device_reset context_destroyed")).emulating(&["CUEMU_MPS=1", "CUEMU_MPS=0"]),
        4,
    );
}

#[test]
fn collectives_on_uneven_nodes() {
    let job = Job::new("collectives roots each_once medium_in_all");
    collectives::enqueues(once(job).ranks(5).nodes("1+2+2"));
    let job = mixed("collectives derived_types host mixed_memory").only_under("mpich");
    job.passes().counts(COLLECTIVES, 900..);
}

#[test]
fn collectives_where_algorithms_split_by_node() {
    collectives::enqueues(once(Job::new("collectives medium")).ranks(4).nodes("1+1"));
}

/// More ranks on a node, and then more nodes, than a rank talks to in a round.
#[test]
fn collectives_of_many_ranks() {
    collectives::enqueues(once(Job::new("collectives each_once medium_in_all")).ranks(11).nodes("2+9"));
    collectives::enqueues(once(Job::new("collectives each_once")).ranks(10).nodes("9"));
}

#[test]
fn collectives_keep_their_order() {
    collectives::enqueues(once(mixed("collective_ordering between_kernels root_runs_ahead")));
    collectives::enqueues(once(mixed("collective_requests many_open started_in_any_order")));
}

#[test]
fn inexact_sums_have_the_same_bits_in_every_run() {
    let job = once(Job::new("reductions same_bits_everywhere")).ranks(5).nodes("1+2+2");
    collectives::enqueues(job.emulating(&["CUEMU_SEED=11", "CUEMU_SEED=12"]))
        .always_prints_the_same("digest");
}

#[test]
fn neighbourhoods() {
    collectives::enqueues(once(Job::new("neighbourhoods open_grid ring large")).ranks(4).nodes("2"));
}

#[test]
fn generated_programs() {
    for job in [
        mixed("generated 29 30").half_without_report(),
        once(Job::new("generated 31 32")).ranks(4).nodes("1+1"),
    ] {
        crosses(job, 20).counts(SKIPPED, 10..).counts(COLLECTIVES, 5..);
    }
}

/// The jobs' Open MPI does not use libfabric itself.
fn passes_through(without_fabric: impl Fn(Job) -> Job, cause: &str) {
    let job = |command| without_fabric(once(Job::new(command)).ranks(4).nodes("1+1"));
    job("ring device host").needs_cuda_aware_mpi().passes().counts_exactly(MATCHED, 0).each(|outcome| {
        let world = outcome.communicator("world");
        outcome.require_equal("the mode", world["mode"].as_str(), Some("off"));
        let note = world["note"].as_str().unwrap_or_default();
        outcome.require(note.contains("several nodes") && note.contains(cause), "the note gives no cause");
    });
    job("tagging halves").passes().counts_exactly(MATCHED, 4).counts_exactly(OFF_NODE, 0);
}

#[test]
fn without_a_provider_only_communicators_within_a_node_are_rerouted() {
    passes_through(|job| job.env("FI_PROVIDER=bogus"), "FI_PROVIDER=bogus");
}

#[test]
fn one_node_cannot_load_libfabric() {
    let script = r#"case "$*" in *ONSTREAM_NODE=node1*) export LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH; esac; exec "$@""#;
    passes_through(|job| job.file("libfabric.so.1", "").through_script(script), "no network on another");
}
