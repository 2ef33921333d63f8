//! Large messages leave a node from device memory, over `tools/hmem_fabric.c`, or else as they would without.

use std::fs;

use onstream_tests::counter::{ENQUEUED, GPUDIRECT};
use onstream_tests::{Job, Outcome, Outcomes, Running, eventually, site};
use serde_json::Value;

use crate::RING_MESSAGES;
use crate::daemon::{HIDE_EACH_END, ends_cleanly, kill_rank_1};
use crate::status::look_at;

/// What one rank sends in the case `large` of `ring`.
const STEPS: u64 = RING_MESSAGES / 2;
const LARGE_BYTES: u64 = 300 << 10;

/// Each rank's daemon finds the stand-in, and the emulator as its driver. MPI has a libfabric by its rpath.
fn script() -> String {
    let stand_in = site::build_folder("openmpi").join("tests/libhmem_fabric.so");
    let emulator = site::release_file("libonstream_emulator.so");
    format!(
        r#"
        libraries=$(mktemp -d "$PWD/lib.XXXXXX")
        ln -s {stand_in:?} "$libraries/libfabric.so.1"
        case "$*" in *LACK=driver*) : > "$libraries/libcuda.so.1" ;; *) ln -s {emulator:?} "$libraries/libcuda.so.1"; esac
        export HMEM_FABRIC_REAL=$MPI_PREFIX/lib/libfabric.so.1 HMEM_FABRIC_LOG=$PWD/fabric.log
        export LD_LIBRARY_PATH=$libraries:$LD_LIBRARY_PATH
        "#
    )
}

fn with_settings(program_and_cases: &str, settings: &str) -> Job {
    let job = Job::new(program_and_cases).nodes("2").only_emulated().only_under("openmpi");
    job.settings(settings).through_script(&format!("{}exec \"$@\"", script()))
}

fn job(program_and_cases: &str) -> Job {
    with_settings(program_and_cases, "gpudirect_mib = 64")
}

/// What the stand-in of each node saw leave device memory. None saw a rule broken.
fn bytes_sent(outcome: &Outcome) -> Vec<u64> {
    let log = outcome.read("fabric.log");
    let counts: Option<_> = log.lines().map(|line| line.strip_prefix("sent ")?.parse().ok()).collect();
    outcome.require(counts.is_some(), &log);
    counts.unwrap_or_default()
}

fn takes_the_path(job: Job) -> Outcomes {
    job.passes().counts(GPUDIRECT, 1..).each(|outcome| {
        outcome
            .require(bytes_sent(outcome).iter().any(|&bytes| bytes > 0), "the provider saw no device memory");
    })
}

/// Waits until each node's entry in the status is as wanted, and returns them.
fn usage(job: &Running, is_wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
    let read = || Vec::from_iter(job.daemons().iter().map(|it| it.status["network"]["gpudirect"].clone()));
    let is_reached = eventually(site::timeout(), || read().iter().all(&is_wanted));
    job.so_far().require(is_reached, format!("the status stays at {:?}", read()));
    read()
}

fn is_settled(usage: &Value) -> bool {
    usage["used_bytes"] != 0 || usage["refusal"].is_string()
}

/// The first large messages make the daemons ready. `look` runs before the same again.
fn ring_twice(job: impl Fn(&str) -> Job, look: impl Fn(&Running)) -> Outcomes {
    look_at(job("ring large wait_for_file device large"), look)
}

#[test]
fn large_messages_take_the_path_and_small_ones_do_not() {
    let look = |job: &Running| {
        usage(job, |usage| usage["used_bytes"] == 8 << 20 && usage["refusal"].is_null());
        job.so_far().require(job.daemons()[0].text().contains("gpudirect: 8 MiB, sent"), "it is not shown");
    };
    // Rank 1's provider is as verbs: it knows only one of the options, and must call CUDA.
    let outcomes = ring_twice(|ring| job(ring).rank_env(1, "HMEM_FABRIC_LACK=gdrcopy"), look);
    outcomes.counts(GPUDIRECT, 2 * STEPS..4 * STEPS).each(|outcome| {
        let sent = bytes_sent(outcome).iter().sum();
        outcome.require_equal("bytes", sent, outcome.count(GPUDIRECT) * LARGE_BYTES);
    });
}

#[test]
fn the_path_outlasts_a_reset_and_shares_a_batch_with_small_messages() {
    let cases = "large_among_small wait_for_file device large_among_small reset_device device large large_among_small";
    let outcomes = look_at(job(&format!("ring {cases}")), |job| drop(usage(job, is_settled)));
    outcomes.counts(GPUDIRECT, 2 * (2 + STEPS + 2)..).each(|outcome| drop(bytes_sent(outcome)));
}

#[test]
fn by_default_the_daemon_leaves_the_gpu_alone() {
    let look = |job: &Running| {
        for daemon in job.daemons() {
            let maps = fs::read_to_string(format!("/proc/{}/maps", daemon.pid)).expect("it is alive");
            job.so_far().require(maps.contains("libhmem_fabric") && !maps.contains("emulator"), &maps);
            job.so_far().require_equal("the status", &daemon.status["network"]["gpudirect"], &Value::Null);
        }
    };
    let outcomes = ring_twice(|ring| with_settings(ring, ""), look).counts_exactly(GPUDIRECT, 0);
    outcomes.each(|outcome| outcome.require_equal("bytes", bytes_sent(outcome), vec![0, 0]));
}

/// Each node of the ring lacks something else, and the last nothing.
#[test]
fn whatever_is_missing_is_named_and_messages_go_through_pinned_memory() {
    let nodes = [
        ("HMEM_FABRIC_LACK=hmem", "provider tcp does not offer FI_HMEM"),
        ("HMEM_FABRIC_LACK=p2p", "FI_OPT_FI_HMEM_P2P"),
        ("HMEM_FABRIC_LACK=cuda", "libfabric finds no CUDA"),
        ("HMEM_FABRIC_LACK=driver", "cannot load the CUDA driver"),
        ("HMEM_FABRIC_LACK=registration", "fi_mr_regattr"),
        ("HMEM_FABRIC_LACK=binding", "fi_mr_bind"),
        // The daemon has the memory, and the rank cannot map it.
        ("CUEMU_IPC=0", "null"),
        ("HMEM_FABRIC_LACK=nothing", "null"),
    ];
    let look = |job: &Running| {
        for (usage, (_, refusal)) in usage(job, is_settled).iter().zip(nodes) {
            job.so_far()
                .require(usage["refusal"].to_string().contains(refusal), format!("{usage}: {refusal}?"));
        }
    };
    let lacking = |ring: &str| {
        let job = job(ring).ranks(nodes.len()).nodes(&nodes.len().to_string());
        nodes.iter().enumerate().fold(job, |job, (rank, (lack, _))| job.rank_env(rank, lack))
    };
    let outcomes = ring_twice(lacking, look).counts(GPUDIRECT, STEPS..2 * STEPS);
    outcomes.counts_exactly(ENQUEUED, 3 * STEPS * nodes.len() as u64).each(|outcome| {
        let sent = bytes_sent(outcome);
        outcome.require_equal(
            "nodes, and bytes",
            (sent.len(), sent.iter().sum()),
            (nodes.len(), outcome.count(GPUDIRECT) * LARGE_BYTES),
        );
    });
}

/// Each rank sends to two others, and has room for one.
#[test]
fn a_rank_gets_no_more_than_the_setting() {
    let job =
        with_settings("ring large turn_round large wait_for_file", "gpudirect_mib = 15").ranks(3).nodes("3");
    let is_used_up = |usage: &Value| {
        usage["used_bytes"] == 8 << 20 && usage["refusal"] == "a rank's links need gpudirect_mib = 16"
    };
    look_at(job, |job| drop(usage(job, is_used_up))).counts(GPUDIRECT, ..3 * STEPS);
}

#[test]
fn every_size_and_kind_of_device_memory() {
    takes_the_path(job("paths large_device small_device pool vmm host_and_device huge"));
}

#[test]
fn generated_programs_on_a_time_sliced_gpu() {
    takes_the_path(job("generated 33 36").ranks(3).nodes("1+2").emulating(&["CUEMU_MPS=0"]));
}

#[test]
fn faults_end_the_job_while_the_path_is_in_use() {
    let endless = || job("ring device endless").through_script(&format!("{}{HIDE_EACH_END}", script()));
    let await_use = |job: &Running| drop(usage(job, |usage| usage["sent_bytes"] != 0));
    ends_cleanly(endless(), 2, |job, daemons| {
        await_use(job);
        kill_rank_1(job, daemons);
    })
    .says(&["rank 1", "node0", "died"])
    .each(|outcome| drop(bytes_sent(outcome)));
    ends_cleanly(endless(), 2, |job, daemons| {
        await_use(job);
        job.kill(daemons[0].pid);
    })
    .says(&["lost node \"node0\"", "daemon died"]);
}

#[test]
fn a_send_that_fails_ends_the_job() {
    let outcomes = job("ring endless").rank_env(0, "HMEM_FABRIC_LACK=sending").fails();
    outcomes.says(&["the network failed (fi_send: Input/output error)"]).each(|outcome| {
        outcome.require(!outcome.read("stderr").contains("FAILED"), "the program saw wrong data");
    });
}
