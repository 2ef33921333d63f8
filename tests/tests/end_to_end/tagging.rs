//! Which communicators are rerouted. `MPI_Comm_get_info`, the report and the message count must agree.

use onstream_tests::counter::MATCHED;
use onstream_tests::{Job, ONSTREAM, Outcome, Outcomes};

const AUTO: &str = "auto";
const KEEP: &str = "keep-syncs";
const OFF: &str = "off";

fn tagging(cases: &str) -> Job {
    Job::new(&format!("tagging {cases}"))
}

fn bare(cases: &str) -> Job {
    tagging(cases).preload(&[ONSTREAM])
}

fn rules(rules: &[(&str, &str)]) -> String {
    let table =
        |(id, mode): &(&str, &str)| format!("[[communicator]]\nmatch = \"{id}\"\nmode = \"{mode}\"\n");
    rules.iter().map(table).collect()
}

/// Communicators that are not listed are in the mode `others`. The program sends two messages on each.
fn check_modes(outcome: &Outcome, listed: &[(&str, &str)], others: &str) {
    let mut tagged = 0;
    let lines = outcome.printed("mode ");
    outcome.require(lines.len() >= listed.len().max(1), "modes are missing");
    for (id, shown) in lines.iter().filter_map(|line| line.split_once(' ')) {
        let expected = listed.iter().find(|entry| entry.0 == id).map_or(others, |entry| entry.1);
        outcome.require_equal(&format!("the info of {id}"), shown, expected);
        let entry = outcome.communicator(id);
        let reported = entry["mode"].as_str().unwrap_or(OFF);
        outcome.require_equal(&format!("the reported mode of {id}"), reported, expected);
        tagged += u64::from(expected != OFF);
    }
    outcome.counts(MATCHED, 2 * tagged..=2 * tagged);
}

fn has_modes(job: Job, listed: &[(&str, &str)], others: &str) -> Outcomes {
    job.passes().each(|outcome| check_modes(outcome, listed, others))
}

const SET_BY_INFO: &[(&str, &str)] = &[
    ("world/dup:0", AUTO),
    ("world/dup:0/dup:0", AUTO),
    ("world/dup:0/dup:1", OFF),
    ("world/dup:1", AUTO),
    ("world/dup:2", OFF),
    ("world/split_type:0", KEEP),
    ("world/dist_graph:0", KEEP),
];

#[test]
fn run_tags_every_communicator() {
    has_modes(tagging("every_constructor"), &[], AUTO);
}

#[test]
fn bare_preload_tags_nothing() {
    has_modes(bare("every_constructor"), &[], OFF);
}

#[test]
fn environment_tags_every_communicator() {
    has_modes(bare("every_constructor").env("ONSTREAM_MODE=keep-syncs"), &[], KEEP);
}

#[test]
fn info_keys_tag() {
    has_modes(bare("info_keys"), SET_BY_INFO, OFF);
}

#[test]
fn info_keys_beat_the_config() {
    let config =
        rules(&[("world", AUTO), ("world/dup:0", OFF), ("world/dup:2", KEEP), ("world/split_type:0", OFF)]);
    has_modes(tagging("info_keys").config(&config), SET_BY_INFO, AUTO);
}

#[test]
fn mode_off_beats_everything() {
    let job = tagging("info_keys").config(&rules(&[("world", AUTO)]));
    has_modes(job.options("--config onstream.toml --mode off"), &[], OFF);
}

#[test]
fn config_is_inherited_and_its_last_match_wins() {
    let config = rules(&[("world/cart:*", KEEP), ("world/dup:*", KEEP), ("world/dup:1", AUTO)]);
    let expected = [
        ("world/cart:0", KEEP),
        ("world/cart:0/cart_sub:0", KEEP),
        ("world/dup:0", KEEP),
        ("world/dup:1", AUTO),
    ];
    has_modes(tagging("every_constructor").config(&config), &expected, OFF);
}

#[test]
fn config_and_parent_beat_the_environment() {
    let job =
        bare("every_constructor").file("settings.toml", &rules(&[("world/cart:0", OFF), ("self", KEEP)]));
    let expected =
        [("world/cart:0", OFF), ("world/cart:0/cart_sub:0", OFF), ("self", KEEP), ("self/dup:0", KEEP)];
    has_modes(job.env("ONSTREAM_CONFIG=settings.toml").env("ONSTREAM_MODE=auto"), &expected, AUTO);
}

#[test]
fn config_saved_on_windows() {
    let config = format!("\u{feff}{}", rules(&[("world", KEEP)]).replace('\n', "\r\n"));
    has_modes(tagging("world").config(&config), &[], KEEP);
}

#[test]
fn rank_left_out_of_a_split_still_counts_it() {
    let job = tagging("rank_left_out").config(&rules(&[("world/split:1", AUTO)]));
    has_modes(job, &[("world/split:1", AUTO)], OFF);
}

#[test]
fn tag_after_traffic_is_declined() {
    bare("tag_after_traffic").ranks(3).succeeds().each(|outcome| {
        check_modes(outcome, &[], OFF);
        let note = outcome.communicator("world/dup:0")["note"].clone();
        outcome.require(note.as_str().is_some_and(|note| !note.is_empty()), "the report gives no reason");
    });
}

#[test]
fn untagging_after_traffic_loses_no_message() {
    tagging("untag_after_traffic").ranks(3).succeeds().counts(MATCHED, 1..);
}

fn disagreement_ends_in(job: Job, id: &str, mode: &str) {
    job.succeeds().says(&[id]).each(|outcome| {
        outcome.require_equal("messages", outcome.messages().len(), 1);
        check_modes(outcome, &[], mode);
    });
}

#[test]
fn ranks_disagree_on_tagging() {
    disagreement_ends_in(bare("disagree_on_tagging"), "world/dup:0", OFF);
}

#[test]
fn ranks_disagree_on_syncs() {
    disagreement_ends_in(bare("disagree_on_syncs"), "world/dup:0", KEEP);
}

#[test]
fn ranks_have_different_environments() {
    for other in ["ONSTREAM_MODE=off", "ONSTREAM_MODE="] {
        let job = bare("world").rank_env(0, "ONSTREAM_MODE=auto");
        let outcomes = job.rank_env(1, other).succeeds().says(&["world"]);
        outcomes.each(|outcome| check_modes(outcome, &[], OFF));
    }
}

#[test]
fn misspelt_info_value() {
    let outcomes = bare("misspelt_value").succeeds().says(&["atuo", AUTO, KEEP, OFF]);
    outcomes.each(|outcome| check_modes(outcome, &[], OFF));
}
