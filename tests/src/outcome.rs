//! What a job left behind, and assertions on it that show all of it when they fail.

use std::fmt::{Debug, Display};
use std::fs;
use std::ops::RangeBounds;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use crate::job::JSON_REPORT;
use crate::site;

/// The report's counters, which are summed over ranks.
pub mod counter {
    pub const MATCHED: &str = "messages.matched";
    pub const ENQUEUED: &str = "messages.enqueued";
    pub const DIRECT: &str = "messages.direct";
    pub const OFF_NODE: &str = "messages.off_node";
    pub const GPUDIRECT: &str = "messages.gpudirect";
    pub const BATCHES: &str = "batches.launched";
    pub const PAIRED: &str = "batches.paired";
    pub const REPLAYED: &str = "launches.replayed";
    pub const DOWNLOADS: &str = "launches.downloads";
    pub const COLLECTIVES: &str = "collectives.enqueued";
    pub const MAPPED: &str = "windows.mapped";
    pub const BY_AGENT: &str = "windows.agent";
    pub const QUEUED: &str = "queues.calls";
    pub const AHEAD: &str = "queues.ahead";
    pub const GATES: &str = "queues.gates";
    pub const DOORS: &str = "partitioned.doors";
    pub const SKIPPED: &str = "syncs.skipped";
    pub const KEPT: &str = "syncs.kept";
}

pub struct Outcome {
    folder: TempDir,
    command: String,
}

impl Outcome {
    pub(crate) fn new(folder: TempDir, command: String) -> Self {
        Self { folder, command }
    }

    #[track_caller]
    pub fn require(&self, condition: bool, complaint: impl Display) {
        assert!(
            condition,
            "{complaint}\n--- command\n{}\n--- stdout\n{}--- stderr\n{}--- report\n{}",
            self.command,
            self.read("stdout"),
            self.read("stderr"),
            self.read("report.json").split_whitespace().collect::<Vec<_>>().join(" "),
        );
    }

    #[track_caller]
    pub fn require_equal<T: PartialEq + Debug>(&self, what: &str, actual: T, expected: T) {
        let complaint = format!("{what}: found {actual:?}, expected {expected:?}");
        self.require(actual == expected, complaint);
    }

    pub fn was_run_with(&self, argument: &str) -> bool {
        self.command.split(' ').any(|word| word == argument)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A file in the job's folder, such as `stdout`; empty if there is none.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    /// The rest of each line of standard output that starts with `prefix`.
    pub fn printed(&self, prefix: &str) -> Vec<String> {
        self.lines_after("stdout", prefix)
    }

    /// The sum of the numbers that the program printed after `prefix`.
    pub fn printed_sum(&self, prefix: &str) -> u64 {
        self.printed(prefix).iter().map(|count| count.parse::<u64>().expect("a count")).sum()
    }

    /// The lines after `prefix` are `expected`, once from each of two ranks, in any order.
    #[track_caller]
    pub fn both_ranks_print(&self, prefix: &str, expected: &[&str]) {
        let (mut seen, mut expected) = (self.printed(prefix), expected.repeat(2));
        seen.sort();
        expected.sort();
        self.require_equal(prefix, seen.join(", "), expected.join(", "));
    }

    /// What Onstream told the user.
    pub fn messages(&self) -> Vec<String> {
        self.lines_after("stderr", "onstream:")
    }

    fn lines_after(&self, file: &str, prefix: &str) -> Vec<String> {
        let text = self.read(file);
        let rests = text.lines().filter_map(|line| line.strip_prefix(prefix));
        rests.map(|rest| rest.trim().to_owned()).collect()
    }

    /// One of Onstream's messages holds all of `words`.
    #[track_caller]
    pub fn says(&self, words: &[&str]) {
        let fits = |message: &String| words.iter().all(|word| message.contains(word));
        self.require(self.messages().iter().any(fits), format!("no message holds {words:?}"));
    }

    pub fn report(&self) -> Value {
        let report = serde_json::from_str(&self.read("report.json"));
        self.require(report.is_ok(), "the report is missing or not JSON");
        report.unwrap_or_default()
    }

    #[track_caller]
    pub fn count(&self, counter: &str) -> u64 {
        let pointer = format!("/{}", counter.replace('.', "/"));
        let count = self.report().pointer(&pointer).and_then(Value::as_u64);
        self.require(count.is_some(), format!("the report has no {counter}"));
        count.unwrap_or_default()
    }

    #[track_caller]
    pub fn counts(&self, counter: &str, expected: impl RangeBounds<u64> + Debug) {
        let count = self.count(counter);
        let complaint = format!("{counter} is {count}, expected {expected:?}");
        self.require(expected.contains(&count), complaint);
    }

    /// The report's entry for a communicator; null if there is none.
    pub fn communicator(&self, id: &str) -> Value {
        let report = self.report();
        let mut entries = report["communicators"].as_array().into_iter().flatten();
        entries.find(|entry| entry["id"] == id).cloned().unwrap_or_default()
    }
}

/// The outcomes of one job's runs. Assertions hold for each, and are left out when Onstream is.
pub struct Outcomes(Vec<Outcome>);

impl FromIterator<Outcome> for Outcomes {
    fn from_iter<I: IntoIterator<Item = Outcome>>(outcomes: I) -> Self {
        Self(outcomes.into_iter().collect())
    }
}

impl Outcomes {
    pub fn each(self, check: impl FnMut(&Outcome)) -> Self {
        if site::with_onstream() {
            self.0.iter().for_each(check);
        }
        self
    }

    /// Leaves out the runs that were not asked for a report. The first one must have been.
    fn each_report(self, check: impl Fn(&Outcome)) -> Self {
        let mut is_first = true;
        self.each(|outcome| {
            if std::mem::take(&mut is_first) || outcome.was_run_with(JSON_REPORT) {
                check(outcome);
            }
        })
    }

    pub fn counts(self, counter: &str, expected: impl RangeBounds<u64> + Debug + Clone) -> Self {
        self.each_report(|outcome| outcome.counts(counter, expected.clone()))
    }

    pub fn counts_exactly(self, counter: &str, expected: u64) -> Self {
        self.counts(counter, expected..=expected)
    }

    /// `counter` is at least the sum of the numbers that the program printed after `prefix`, which is not 0.
    pub fn counts_what_was_printed(self, counter: &str, prefix: &str) -> Self {
        self.each_report(|outcome| outcome.counts(counter, outcome.printed_sum(prefix).max(1)..))
    }

    pub fn says(self, words: &[&str]) -> Self {
        self.each(|outcome| outcome.says(words))
    }

    pub fn prints(self, line: &str) -> Self {
        self.each(|outcome| {
            outcome.require(!outcome.printed(line).is_empty(), format!("{line:?} was not printed"))
        })
    }

    /// Every run prints the same lines after `prefix`, and at least one.
    pub fn always_prints_the_same(self, prefix: &str) -> Self {
        let mut first = None;
        self.each(|outcome| {
            let lines = outcome.printed(prefix);
            outcome.require(!lines.is_empty(), format!("{prefix:?} was not printed"));
            outcome.require_equal(prefix, &lines, first.get_or_insert(lines.clone()));
        })
    }

    pub fn never_prints(self, line: &str) -> Self {
        self.each(|outcome| {
            outcome.require(outcome.printed(line).is_empty(), format!("{line:?} was printed"))
        })
    }
}
