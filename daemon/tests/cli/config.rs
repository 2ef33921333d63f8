//! `onstream config`, and `onstream completions`.

use std::fs;

use crate::support::{Folder, assert_contains};

const TEXT: &str = "Onstream report\n\nsyncs.kept 4 in world\n\n  auto        world\n  \
    off   world/inter:0  it is an intercommunicator\n  keep-syncs world/cart:1\n  auto world\n";
const JSON: &str = r#"{"later": 1, "communicators": [{"id": "world", "mode": "auto", "note": null},
    {"id": "world/inter:0", "mode": "off", "note": "it is an\nintercommunicator"},
    {"id": "world/cart:1", "mode": "keep-syncs"}]}"#;
const TABLES: &str = "\n[[communicator]]\nmatch = \"world\"\nmode = \"auto\"\n\n\
    # it is an intercommunicator\n[[communicator]]\nmatch = \"world/inter:0\"\nmode = \"off\"\n\n\
    [[communicator]]\nmatch = \"world/cart:1\"\nmode = \"keep-syncs\"\n";

#[test]
fn the_defaults_are_a_config_that_tags_the_world() {
    let folder = Folder::with("other", "");
    assert_contains(&folder.run("config", 0).0, "# mailbox_mib = 48\n");
    folder.run("config defaults -o new.toml", 0);
    let (checked, complaints) = folder.run("config check new.toml", 0);
    assert!(checked.ends_with("match = \"world\"\nmode = \"auto\"\n"), "{checked}");
    assert_eq!(complaints, "");
}

#[test]
fn either_report_gives_the_same_tables_however_it_was_saved() {
    for (name, report) in [("report.txt", TEXT), ("REPORT.JSON", JSON)] {
        let windows = format!("\u{feff}{}", report.replace('\n', "\r\n"));
        let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for contents in [report.into(), utf16, windows.into_bytes()] {
            let (config, _) = Folder::with(name, contents).run(&format!("config from {name}"), 0);
            assert_eq!(config, onstream_config::writing::defaults() + TABLES);
        }
    }
}

#[test]
fn what_is_no_report_is_refused_and_no_file_is_made() {
    let glob = r#"{"communicators": [{"id": "world/*", "mode": "auto"}]}"#;
    for (name, contents, cause) in [
        ("report.txt", "", "lists no communicator"),
        ("report.txt", JSON, "ends in .json"),
        ("report.json", TEXT, "no JSON report"),
        ("report.json", &JSON[..80], "EOF"),
        ("report.json", glob, "\"world/*\""),
    ] {
        let folder = Folder::with(name, contents);
        assert_contains(&folder.run(&format!("config from {name} -o new.toml"), 1).1, cause);
        assert!(!folder.0.path().join("new.toml").exists());
    }
    assert_contains(&Folder::with("other", "").run("config from absent", 1).1, "absent: No such file");
    assert_contains(&Folder::with("other", "").run("config from /dev/zero", 1).1, "is over 64 MiB");
}

#[test]
fn an_existing_file_is_kept() {
    let folder = Folder::with("onstream.toml", "# mine");
    assert_contains(&folder.run("config -o onstream.toml", 1).1, "exists already");
    assert_eq!(fs::read_to_string(folder.0.path().join("onstream.toml")).unwrap(), "# mine");
}

#[test]
fn a_check_stops_at_a_mistake_and_warns_of_a_file_that_does_nothing() {
    let check = |contents, code| Folder::with("a.toml", contents).run("config check a.toml", code);
    assert_contains(&check("\ntimers = 'lose'", 1).1, "a.toml:2: timers");
    assert_contains(&check("[[communicator]]\nmatch = 'wrold'\nmode = 'auto'", 0).1, "fits no communicator");
    let (read, warning) = check("Mailbox-MiB = ' 7'", 0);
    assert_contains(&read, "mailbox_mib = 7\n");
    assert_contains(&warning, "tags no communicator");
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert_contains(&Folder::with("other", "").run(&format!("completions {shell}"), 0).0, "emulate");
    }
}
