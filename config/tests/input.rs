//! What the file and the variables may look like, and what a user is told when they do not.

mod support;

use onstream_config::{CommId, HostMemory, Mode, Settings, Timers};
use support::{assert_says, load_file, load_variables, rule};

fn values(settings: &Settings) -> (Timers, HostMemory, usize, Mode) {
    let world = settings.mode_for(&CommId::root("world"), None, None);
    (settings.timers, settings.host_memory, settings.mailbox_bytes, world)
}

#[test]
fn empty_variables_and_an_empty_file_give_the_defaults() {
    let empty = ["ONSTREAM_MODE", "ONSTREAM_REPORT", "ONSTREAM_NODE"].map(|name| (name, ""));
    let (settings, warnings) = load_file("", &empty).unwrap();
    let defaults = (Timers::Honest, HostMemory::Detect, 48 << 20, Mode::Off);
    assert_eq!(values(&settings), defaults);
    assert_eq!(*settings.node, nix::unistd::gethostname().unwrap());
    assert_eq!((settings.report, warnings), (None, vec![]));
}

#[test]
fn the_network_has_a_pool_and_a_timeout_that_can_be_turned_off() {
    let network = |contents| {
        let (settings, _) = load_file(contents, &[]).unwrap();
        (settings.staging_bytes, settings.link_timeout.map(|timeout| timeout.as_secs()))
    };
    assert_eq!(network(""), (2048 << 20, Some(120)));
    assert_eq!(network("staging_mib = 0\nlink_timeout_s = 0"), (0, None));
}

#[test]
fn variables_name_the_node_and_an_absolute_report() {
    let variables = [("ONSTREAM_NODE", "rack 7"), ("ONSTREAM_REPORT", "out.json")];
    let (settings, _) = load_variables(&variables).unwrap();
    assert_eq!(settings.node, "rack 7");
    let report = std::env::current_dir().unwrap().join("out.json");
    assert_eq!(settings.report, Some(report));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved_or_typed() {
    let plain = "timers = 'loose'\nhost_memory = 'untouched'\nmailbox_mib = 4096\n".to_owned()
        + &rule("world", "keep-syncs");
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect();
    let sloppy = "Timers = ' Loose '\n' host-memory' = 'UNTOUCHED'\nmailbox_MiB = '4096 '\n\
        [[communicator]]\nmatch = '*'\nmode = 'off'\n[[Communicator]]\nMatch = '*'\nMode = 'keep_syncs'";
    for contents in [
        plain.to_uppercase().into_bytes(),
        plain.into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        windows.into_bytes(),
        sloppy.into(),
    ] {
        let (settings, _) = load_file(&contents, &[]).unwrap();
        let expected = (Timers::Loose, HostMemory::Untouched, 4096 << 20, Mode::KeepSyncs);
        assert_eq!(values(&settings), expected, "{contents:?}");
    }
}

#[test]
fn a_mistake_in_the_file_is_told_with_its_line_and_the_choices() {
    for (contents, line, advice) in [
        (
            "\ntimer = 'loose'",
            2,
            "timers, host_memory, mailbox_mib, staging_mib, gpudirect_mib, link_timeout_s, stall_warning_s, trace_mib, communicator",
        ),
        ("\r\n\r\ntimers = 'lose'", 3, "honest, loose"),
        ("host_memory = true", 1, "detect, untouched"),
        ("mailbox_mib = 4097", 1, "0 to 4096"),
        ("link_timeout_s = '2m'", 1, "0 to 86400"),
        ("mailbox_mib = -1", 1, "0 to 4096"),
        ("mailbox_mib = 1.5", 1, "0 to 4096"),
        ("timers = 'loose'\nTimers = 'honest'", 2, "set twice"),
        ("\ntimers = loose", 2, "not valid TOML"),
        ("\r\ntimers\u{a0}= 'loose'\r\n", 2, "in \"timers\\u{a0}= 'loose'\""),
        ("\n[[communicators]]", 2, "did you mean \"communicator\""),
        ("\n[[communicator]]\nmatch = 'world'", 2, "needs both keys"),
        ("[[communicator]]\nmatch = ['world']", 2, "expected one value"),
        ("[[communicator]]\nmatch = 'world**'", 2, "bad match"),
        ("[[communicator]]\nmode = 'fast'", 2, "off, keep-syncs, auto"),
        ("[[communicator]]\ntimers = 'loose'", 2, "above the first table"),
        ("[[communicator]]\nname = 'world'", 2, "match, mode"),
    ] {
        let place = format!("onstream.toml:{line}: ");
        assert_says(&load_file(contents, &[]).unwrap_err(), &[&place, advice]);
    }
}

#[test]
fn a_config_that_cannot_be_read_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    for (path, cause) in [
        (folder.path().join("absent.toml"), "No such file"),
        (folder.path().to_owned(), "Is a directory"),
        (pipe, "is a pipe"),
        ("/dev/zero".into(), "limit of 1 MiB"),
    ] {
        let path = path.to_str().unwrap();
        let error = load_variables(&[("ONSTREAM_CONFIG", path)]).unwrap_err();
        assert_says(&error, &[path, cause]);
    }
}

#[test]
fn a_misspelt_variable_warns_and_a_bad_mode_stops() {
    for name in ["ONSTREAM_MOED", "onstream_mode"] {
        let (_, warnings) = load_variables(&[(name, "auto")]).unwrap();
        assert_says(&warnings.concat(), &[name, "did you mean \"ONSTREAM_MODE\""]);
    }
    let others = [("CUEMU_SEED", "1"), ("HOME", "/")];
    assert!(load_variables(&others).unwrap().1.is_empty());

    let error = load_variables(&[("ONSTREAM_MODE", "1")]).unwrap_err();
    assert_says(&error, &["ONSTREAM_MODE", "off, keep-syncs, auto"]);
}
