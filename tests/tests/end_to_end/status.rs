//! What `onstream status` shows of a live job that spans nodes, and what a stalled rank says itself.

use onstream_tests::counter::{ENQUEUED, OFF_NODE};
use onstream_tests::{Job, Outcome, Outcomes, Running, eventually, site};
use serde_json::{Value, json};

/// The program waits for the file `go` while `look` runs, and must then succeed.
pub fn look_at(job: Job, look: impl Fn(&Running)) -> Outcomes {
    let outcomes = job.start_with_onstream().map(|mut running| {
        running.wait_for(&["ready"]);
        look(&running);
        running.create("go");
        running.succeed()
    });
    outcomes.collect()
}

fn awaited_by(job: &Running, rank: usize) -> Value {
    let daemons = job.daemons();
    let mut ranks = daemons.iter().filter_map(|daemon| daemon.status["ranks"].as_array()).flatten();
    ranks.find(|entry| entry["rank"] == rank).map(|entry| entry["waits_for"].clone()).unwrap_or_default()
}

fn text_holds(job: &Running, node: usize, words: &str) {
    let text = job.daemons()[node].text();
    job.so_far().require(text.contains(words), format!("{words:?} is not in:\n{text}"));
}

#[test]
fn stalled_ranks_show_what_they_wait_for() {
    look_at(Job::new("ring device rank_1_is_late").ranks(3).nodes("1+2"), |job| {
        let receive = json!({"kind": "receive", "peer": 1, "tag": 7, "bytes": 1024});
        let collective = json!({"kind": "collective", "peer": null, "tag": null, "bytes": 0});
        let (expected, found) =
            ([receive, Value::Null, collective], || [0, 1, 2].map(|r| awaited_by(job, r)));
        eventually(site::timeout(), || found() == expected);
        job.so_far().require_equal("waits", found(), expected);
        text_holds(job, 0, "waits for a receive from rank 1, tag 7, 1024 bytes");
        text_holds(job, 1, "waits for a collective");
    });
}

#[test]
fn stalled_epoch_shows_its_peer() {
    look_at(Job::new("gated_streams rank_1_is_late_for_a_fence").only_under("openmpi"), |job| {
        let expected = json!({"kind": "epoch", "peer": 1, "tag": null, "bytes": 0});
        eventually(site::timeout(), || awaited_by(job, 0) == expected);
        text_holds(job, 0, "waits for a window's epoch with rank 1");
    });
}

#[test]
fn stalled_ranks_say_so_once_and_the_job_goes_on() {
    let job = Job::new("ring device rank_1_is_late").ranks(3).settings("stall_warning_s = 1");
    let stalls =
        [["rank 0 has waited", "a receive from rank 1, tag 7"], ["rank 2 has waited", "a collective"]];
    let times_told = |outcome: &Outcome| {
        let messages = outcome.messages();
        stalls.map(|words| messages.iter().filter(|it| words.iter().all(|word| it.contains(word))).count())
    };
    let outcomes = look_at(job, |job| {
        eventually(site::timeout(), || !times_told(job.so_far()).contains(&0));
    });
    outcomes.prints("passed").each(|outcome| outcome.require_equal("warnings", times_told(outcome), [1, 1]));
}

/// Each node has two far neighbours, whatever the size of the ring, and sends to one of them.
#[test]
fn links_and_staging_follow_the_neighbours() {
    for ranks in [4, 12] {
        let job = Job::new("ring device wait_for_file").ranks(ranks).nodes("4").only_under("openmpi");
        look_at(job, |job| {
            let daemons = job.daemons();
            job.so_far().require_equal("daemons", daemons.len(), 4);
            for network in daemons.iter().map(|daemon| &daemon.status["network"]) {
                let found = json!([network["nodes"], network["links"], network["staging"]["used_bytes"]]);
                job.so_far().require_equal("nodes, links and staging", found, json!([2, 2, 16 << 20]));
            }
            text_holds(job, 0, "staging: 16 of");
        });
    }
}

/// The pool has room for one of a node's two links in each direction.
#[test]
fn full_staging_pool_is_counted_and_loses_nothing() {
    let job = Job::new("ring device wait_for_file device").ranks(4).nodes("1+1").settings("staging_mib = 16");
    let outcomes = look_at(job, |job| {
        let pools =
            Vec::from_iter(job.daemons().iter().map(|daemon| daemon.status["network"]["staging"].clone()));
        let is_full = |pool: &Value| pool["used_bytes"] == 16 << 20 && pool["refusals"].as_u64() > Some(0);
        job.so_far().require(pools.iter().any(is_full), format!("no pool is full: {pools:?}"));
        text_holds(job, 0, "of 16 MiB, refusals");
    });
    outcomes.counts_exactly(OFF_NODE, 160).counts(ENQUEUED, 1..160);
}
