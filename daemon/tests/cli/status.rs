//! `onstream status`.

use serde_json::json;

use crate::support::{TestJob, assert_contains, process_status, status_output};

#[test]
fn status_lists_the_daemon_and_its_ranks() {
    let job = TestJob::new();
    let _ranks = [job.join(5), job.join(2)];
    let (daemon, own) = (job.daemon_pid(), std::process::id());

    assert_eq!(process_status(daemon, "Name").unwrap(), "onstream");
    let ranks = json!([{"rank": 2, "pid": own, "slot": 1}, {"rank": 5, "pid": own, "slot": 0}]);
    assert_eq!(job.status().unwrap()["ranks"], ranks);
    let text = format!(
        "job {:016x} on node \"test node\": daemon pid {daemon}\n  \
        rank 2 (pid {own})\n  rank 5 (pid {own})\n",
        job.id
    );
    assert_contains(&status_output(&[]), &text);
}

#[test]
fn node_names_stay_text() {
    let id = TestJob::new().id;
    for name in ["007", "a/b \"c\"\n\u{1b}[2J\0 nœud", &"n".repeat(128 << 10)] {
        let job = TestJob::on_node(id, name);
        let (membership, _) = job.join(0);
        assert_eq!(job.status().unwrap()["node"], name);
        assert!(!status_output(&[]).contains('\u{1b}'));
        membership.leave();
    }
}
