//! Mistakes in the settings are explained, and serious ones stop the job before it computes.

use onstream_tests::counter::MATCHED;
use onstream_tests::{Job, ONSTREAM};

fn job() -> Job {
    Job::new("tagging world").without_driver()
}

/// The command and the library each read the settings, and each must refuse them.
fn refuses(job: Job, assignment: &str, words: &[&str]) {
    let job = job.env(assignment);
    for job in [job.clone(), job.preload(&[ONSTREAM])] {
        job.fails().says(words).never_prints("case");
    }
}

fn refuses_config(contents: &str, words: &[&str]) {
    refuses(job().file("bad.toml", contents), "ONSTREAM_CONFIG=bad.toml", words);
}

#[test]
fn unknown_config_key() {
    let config = "[[communicator]]\r\nmatch = \"world\"\r\nmood = \"auto\"\r\n";
    refuses_config(config, &["bad.toml:3", "mood", "match", "mode"]);
}

#[test]
fn unknown_config_value() {
    let config = "\n[[communicator]]\nmatch = \"world\"\nmode = \"fast\"\n";
    refuses_config(config, &["bad.toml:4", "fast", "auto", "keep-syncs", "off"]);
}

#[test]
fn missing_config() {
    refuses(job(), "ONSTREAM_CONFIG=missing.toml", &["missing.toml"]);
}

#[test]
fn config_missing_on_one_rank() {
    let job = job().preload(&[ONSTREAM]).rank_env(1, "ONSTREAM_CONFIG=missing.toml");
    job.fails().says(&["missing.toml"]);
}

#[test]
fn unknown_mode() {
    refuses(job(), "ONSTREAM_MODE=fast", &["fast", "auto", "keep-syncs", "off"]);
}

#[test]
fn misspelt_variable() {
    let outcomes = job().preload(&[ONSTREAM]).env("ONSTREAM_MOED=auto").succeeds();
    outcomes.says(&["ONSTREAM_MOED", "ONSTREAM_MODE"]).counts_exactly(MATCHED, 0);
}

#[test]
fn report_that_cannot_be_written_costs_no_results() {
    let job = job().preload(&[ONSTREAM]).env("ONSTREAM_REPORT=missing/report.json");
    job.succeeds().says(&["missing/report.json"]).prints("passed");
}
