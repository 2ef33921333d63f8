//! The daemon lives as long as its job, and any death ends the job loudly.

use std::fs;
use std::process::{self, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use onstream_tests::counter::MATCHED;
use onstream_tests::{Job, Outcome, Running, eventually, site};
use serde_json::Value;

/// A node name that tells one test's daemons from all others.
struct Node(String);

impl Node {
    fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Self(format!("test-{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed)))
    }

    fn assignment(&self) -> String {
        format!("ONSTREAM_NODE={}", self.0)
    }

    fn daemons(&self) -> Vec<i32> {
        let status = Command::new(site::release_file("onstream")).args(["status", "--json"]).output();
        let status = status.expect("onstream starts");
        assert!(status.status.success(), "{status:?}");
        let daemons: Vec<Value> = serde_json::from_slice(&status.stdout).expect("a JSON list");
        let ours = daemons.iter().filter(|daemon| daemon["node"] == *self.0);
        ours.map(|daemon| daemon["pid"].to_string().parse().expect("a pid")).collect()
    }

    fn only_daemon(&self, job: &Running) -> i32 {
        let daemons = self.daemons();
        job.so_far().require_equal("daemons", daemons.len(), 1);
        daemons[0]
    }

    fn check_nothing_is_left(&self, outcome: &Outcome) {
        let gone = eventually(Duration::from_secs(10), || self.daemons().is_empty());
        outcome.require(gone, "the status still lists the daemon");
        for entry in fs::read_dir("/dev/shm").into_iter().flatten().flatten() {
            let name = entry.file_name().display().to_string();
            outcome.require(!name.contains(&self.0), format!("/dev/shm/{name} is left"));
        }
    }
}

fn release(job: Running) -> Outcome {
    fs::write(job.so_far().path("go"), "").expect("the job's folder exists");
    job.succeed()
}

#[test]
fn each_job_has_a_daemon_that_ends_with_it() {
    let node = Node::new();
    let job = Job::new("ring device wait_for_file device").env(&node.assignment());
    for (mut first, mut second) in job.start_with_onstream().zip(job.start_with_onstream()) {
        first.wait_for(&["ready"]);
        second.wait_for(&["ready"]);
        first.so_far().require_equal("daemons", node.daemons().len(), 2);
        release(first);
        node.only_daemon(&second);
        node.check_nothing_is_left(&release(second));
    }
}

/// A killed rank seems alive until another has stopped, or mpirun would race Onstream to the news.
const HIDE_A_KILL: &str = r#"
    "$@"
    status=$?
    while [ $status = 137 ] && [ ! -e stopped ]; do sleep 0.1; done
    touch stopped
    exit $status
"#;

fn killing_ends_the_job(choose_victim: impl Fn(&Node, &Running) -> i32, words: &[&str]) {
    let node = Node::new();
    let job =
        Job::new("ring device stall").env(&node.assignment()).through_script(HIDE_A_KILL).never_under_mps();
    for mut running in job.start_with_onstream() {
        running.wait_for(&["ready", "rank 1 has pid"]);
        running.kill(choose_victim(&node, &running));
        let outcome = running.fail();
        outcome.says(words);
        outcome.require(!outcome.read("stderr").contains("FAILED"), "the program saw wrong data");
        node.check_nothing_is_left(&outcome);
    }
}

#[test]
fn killed_rank_ends_the_job() {
    let rank = |_: &Node, job: &Running| job.so_far().printed("rank 1 has pid")[0].parse().expect("a pid");
    killing_ends_the_job(rank, &["rank"]);
}

#[test]
fn killed_daemon_ends_the_job() {
    killing_ends_the_job(Node::only_daemon, &["daemon"]);
}

/// Even ranks are on one node and odd ranks on another.
fn on_two_nodes(job: Job) -> Job {
    let nodes = [Node::new(), Node::new()];
    (0..4).fold(job.ranks(4), |job, rank| job.rank_env(rank, &nodes[rank % 2].assignment()))
}

#[test]
fn ranks_on_two_nodes_get_right_results() {
    let job = on_two_nodes(Job::new("ring device host")).needs_cuda_aware_mpi();
    job.passes().prints("passed");
}

#[test]
fn communicators_within_a_node_are_still_rerouted() {
    on_two_nodes(Job::new("tagging halves")).passes().counts_exactly(MATCHED, 4);
}
