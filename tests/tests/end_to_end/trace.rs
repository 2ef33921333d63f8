//! A traced job gives the same results, and its merged trace tells what happened.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use onstream_tests::counter::{BATCHES, KEPT, SKIPPED};
use onstream_tests::{Job, Outcome, site};
use serde_json::Value;

const TOUR: &str = "enqueue_traced every_route steps received_out_of_order collective enqueued";
/// What each rank sends in it, beside the collective.
const TOUR_MESSAGES: usize = 10 + 20 + 3 + 14;

fn traced(cases: &str) -> Job {
    Job::new(cases).options("--trace trace").only_under("openmpi")
}

struct Trace {
    slices: Vec<Value>,
    /// The send and the receive of each arrow.
    messages: Vec<[Value; 2]>,
    warnings: String,
}

fn time(value: &Value) -> f64 {
    value.as_f64().expect("a time")
}

fn end_of(slice: &Value) -> f64 {
    time(&slice["ts"]) + time(&slice["dur"])
}

impl Trace {
    /// Gives each slice a `lane`, and requires that none overlap and that every arrow has both ends.
    fn of(outcome: &Outcome) -> Self {
        let mut merge = Command::new(site::release_file("onstream"));
        let output =
            merge.args(["trace", "merge", "trace"]).current_dir(outcome.path("")).output().expect("it runs");
        outcome.require(output.status.success(), format!("{output:?}"));
        let mut trace: Value = serde_json::from_str(&outcome.read("trace.json")).expect("it is JSON");
        let events: Vec<Value> = serde_json::from_value(trace["traceEvents"].take()).expect("a list");
        let names = events.iter().filter(|event| event["name"] == "thread_name");
        let lanes: BTreeMap<_, _> =
            names.map(|it| (it["tid"].as_u64(), it["args"]["name"].as_str())).collect();

        let (mut slices, mut last, mut ends) =
            (Vec::new(), BTreeMap::new(), BTreeMap::<_, [Value; 2]>::new());
        for event in events.iter().filter(|event| event["ph"] != "M") {
            let (tid, at) = (event["tid"].as_u64(), time(&event["ts"]));
            if event["ph"] == "X" {
                let before = last.insert(tid, slices.len()).map_or(0.0, |index| end_of(&slices[index]));
                outcome.require(before <= at + 1e-6, format!("{event} overlaps another"));
                let mut slice = event.clone();
                slice["lane"] =
                    lanes[&tid].map(|name| name.trim_end_matches(|c: char| !c.is_alphabetic())).into();
                slices.push(slice);
            } else {
                let mut slice: Value = slices[last[&tid]].clone();
                outcome.require(
                    time(&slice["ts"]) < at && at < end_of(&slice),
                    format!("{event} is outside {slice}"),
                );
                slice["arrow"] = at.into();
                ends.entry(event["id"].as_u64()).or_default()[usize::from(event["ph"] == "f")] = slice;
            }
        }
        let messages: Vec<_> = ends.into_values().collect();
        for [send, receive] in &messages {
            let agree =
                ["tag", "bytes", "path", "communicator"].map(|key| send["args"][key] == receive["args"][key]);
            let is_pair = send["name"] == "send" && receive["name"] == "receive" && agree == [true; 4];
            let goes_on = is_pair && time(&send["args"]["called_us"]) <= time(&receive["args"]["matched_us"]);
            outcome.require(goes_on, format!("an arrow goes from {send} to {receive}"));
        }
        Self { slices, messages, warnings: String::from_utf8_lossy(&output.stderr).into() }
    }

    fn count(&self, lane: &str, name: &str) -> u64 {
        self.slices.iter().filter(|slice| slice["lane"] == lane && slice["name"] == name).count() as u64
    }

    /// The first with this tag.
    fn message(&self, tag: u32) -> &[Value; 2] {
        self.messages.iter().find(|[send, _]| send["args"]["tag"] == tag).expect("the tag was sent")
    }
}

/// For a job of `ranks`.
fn check_tour(outcome: &Outcome, ranks: usize) -> Trace {
    let trace = Trace::of(outcome);
    outcome.require_equal("warnings", trace.warnings.as_str(), "");
    outcome.require_equal("arrows", trace.messages.len(), ranks * TOUR_MESSAGES + ranks - 1);
    outcome.require_equal("skipped", trace.count("host", "skipped sync"), outcome.count(SKIPPED));
    // Each rank syncs once before `MPI_Init`.
    outcome.require_equal("kept", trace.count("host", "kept sync") + ranks as u64, outcome.count(KEPT));
    let batches = trace.count("host", "batch launched") + trace.count("host", "batch for a gate");
    outcome.require_equal("batches", batches, outcome.count(BATCHES));
    outcome.require_equal("collectives", trace.count("stream", "collective"), ranks as u64);

    for [send, receive] in &trace.messages {
        let (sent, received) = (&send["args"], &receive["args"]);
        let is_between_peers = [(sent, receive), (received, send)]
            .map(|(own, other)| own["peer"].as_u64().map(|rank| rank + 1) == other["pid"].as_u64());
        outcome.require(is_between_peers == [true; 2], format!("{send} and {receive} name other peers"));
        outcome.require(
            sent["site"].as_str().is_some_and(|site| site.contains(':')),
            format!("{send} has no line"),
        );
        if sent["tag"].as_u64().is_none_or(|tag| tag > 100 && tag / 100 != 2) {
            let times =
                [sent["called_us"].clone(), send["ts"].clone(), receive["ts"].clone()].map(|it| time(&it));
            let is_in_order = send["lane"] == "stream" && receive["lane"] == "stream" && times.is_sorted();
            outcome.require(is_in_order, format!("{send} and {receive} did not run in order on the GPU"));
            outcome.require_equal("enqueued", sent["enqueued"] == true, sent["tag"].as_u64() >= Some(300));
        }
    }
    let [send, receive] = trace.message(202).each_ref().map(|slice| &slice["args"]);
    outcome.require_equal(
        "calls",
        [&send["call"], &receive["call"]],
        [&"MPI_Send".into(), &"MPI_Mrecv".into()],
    );
    outcome.require_equal("communicator", &send["communicator"], &"world/split:0".into());
    let site = send["site"].as_str().unwrap_or_default();
    outcome.require(site.starts_with("received_out_of_order (enqueue_traced.c:"), site);
    trace
}

#[test]
fn every_message_has_an_arrow_a_path_and_its_times() {
    traced(TOUR).on_every_path().passes().each(|outcome| {
        let trace = check_tour(outcome, 2);
        let paths =
            [1, 3, 6, 7].map(|tag| trace.message(tag)[0]["args"]["path"].as_str().unwrap_or_default());
        outcome.require_equal("paths", &paths[..3], &["ring", "mailbox", "ring, in pieces"][..]);
        outcome.require(paths[3] == "single copy" || !outcome.was_run_with("CUEMU_MPS=1"), paths[3]);
        outcome.require(trace.count("stream", "wait for peers") > 0, "the GPU never waited");
    });
}

#[test]
fn daemons_show_what_they_send_to_other_nodes() {
    Job::new(TOUR).options("--trace trace").ranks(3).nodes("1+2").only_under("mpich").passes().each(
        |outcome| {
            let trace = check_tour(outcome, 3);
            let sent = trace
                .slices
                .iter()
                .filter(|slice| slice["lane"] == "daemon" && slice["name"] == "send from GPU");
            let links: BTreeSet<_> =
                sent.map(|it| (it["args"]["from"].as_u64(), it["args"]["peer"].as_u64())).collect();
            let expected = [(0, 1), (0, 2), (2, 0)].map(|(from, to)| (Some(from), Some(to)));
            outcome.require_equal("links", links, expected.into());
        },
    );
}

#[test]
fn a_long_trace_keeps_its_end_within_the_limit() {
    let job = traced("enqueue_traced flood").file("onstream.toml", "trace_mib = 1");
    job.options("--trace trace --config onstream.toml --mode auto").env("TEST_STEPS=15000").passes().each(
        |outcome| {
            let sizes =
                fs::read_dir(outcome.path("trace")).expect("a trace").map(|file| Ok(file?.metadata()?.len()));
            let sizes: std::io::Result<Vec<_>> = sizes.collect();
            outcome.require_equal("the largest file", sizes.expect("sizes").into_iter().max(), Some(1 << 20));
            let trace = Trace::of(outcome);
            outcome.require(trace.warnings.contains("rank 0, rank 1: only the newest"), &trace.warnings);
            outcome.require((1000..15000).contains(&trace.messages.len()), trace.messages.len());
            trace.message(14999);
        },
    );
}

#[test]
fn a_killed_job_shows_what_it_was_waiting_for() {
    for mut job in traced("ring device rank_1_is_late").never_under_mps().start_with_onstream() {
        job.wait_for(&["ready", "rank 0 has pid", "rank 1 has pid"]);
        let is_stuck = |slice: &Value| slice["args"]["unfinished"] == true && slice["args"]["tag"] == 7;
        onstream_tests::eventually(site::timeout(), || Trace::of(job.so_far()).slices.iter().any(is_stuck));
        job.kill(job.so_far().printed("rank 0 has pid")[0].parse().expect("a pid"));
        let outcome = job.fail();
        let trace = Trace::of(&outcome);
        outcome.require(
            trace.warnings.contains("rank 0, rank 1: the trace ends before MPI_Finalize"),
            &trace.warnings,
        );
        outcome.require_equal("arrows", trace.messages.len() as u64, crate::RING_MESSAGES);
        outcome.require(trace.slices.iter().any(is_stuck), "the last receive is missing");
    }
}

#[test]
fn a_rank_that_cannot_write_its_trace_runs_without() {
    let job = Job::new("ring device")
        .only_under("openmpi")
        .ranks(3)
        .file("file", "")
        .preload(&[onstream_tests::ONSTREAM]);
    let job = job
        .env("ONSTREAM_MODE=auto")
        .rank_env(0, "ONSTREAM_TRACE=file/trace")
        .rank_env(1, "ONSTREAM_TRACE=trace");
    job.succeeds().says(&["rank 0 cannot write its trace", "file/trace", "Not a directory"]).each(
        |outcome| {
            let trace = Trace::of(outcome);
            outcome.require(trace.warnings.contains("only 1 of 3 ranks"), &trace.warnings);
            outcome.require_equal("sends", trace.count("stream", "send"), crate::RING_MESSAGES / 2);
        },
    );
}

#[test]
fn a_profiler_gets_nvtx_ranges() {
    let job = Job::new("ring device")
        .only_under("openmpi")
        .env("NVTX_INJECTION64_PATH={build}/tests/libnvtx_tool.so");
    job.passes().each(|outcome| {
        let count = |name| outcome.printed(&format!("range Onstream: {name}")).len() as u64;
        outcome.require_equal("ranges", ["MPI_Isend", "MPI_Waitall"].map(count), [crate::RING_MESSAGES; 2]);
        outcome.require(count("batch") >= outcome.count(BATCHES), "a batch has no range");
        outcome.require(count("cuStreamSynchronize") >= outcome.count(SKIPPED), "a sync has no range");
    });
}

#[test]
fn windows_and_partitions_are_traced_with_their_parts() {
    for (cases, whole, parts) in [
        ("windows between_messages target_is_elsewhere", "epoch", "put"),
        ("partitioned partitions_need_not_agree", "partitioned", "send"),
    ] {
        traced(cases).passes().each(|outcome| {
            let trace = Trace::of(outcome);
            let sends = trace.count("host requests", "send");
            outcome.require_equal("arrows", trace.messages.len() as u64, sends);
            outcome.require(trace.count("stream", whole) > 0 && trace.count("stream", parts) > 0, cases);
            let unfinished = trace.slices.iter().find(|slice| slice["args"]["unfinished"] == true);
            outcome.require_equal("unfinished", unfinished, None);
        });
    }
}
