//! `onstream run`, from an installation whose libraries are empty files, which the loader skips.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{ONSTREAM, Watchdog, assert_contains};

const LIBRARY: &str = "libonstream.so";
const EMULATOR: &str = "libonstream_emulator.so";

struct Installation {
    /// Also the working directory.
    root: PathBuf,
    _folder: TempDir,
    _watchdog: Watchdog,
}

impl Installation {
    fn new() -> Self {
        Self::with("prefix", "lib", &[LIBRARY, EMULATOR])
    }

    fn with(prefix: &str, library_folder: &str, libraries: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join(prefix);
        for subfolder in ["bin", library_folder] {
            fs::create_dir_all(root.join(subfolder)).unwrap();
        }
        // A copy made here would be open for writing in other tests' children, and so not runnable.
        let copy = Command::new("cp").arg(ONSTREAM).arg(root.join("bin")).status();
        assert!(copy.unwrap().success());
        for library in libraries {
            fs::write(root.join(library_folder).join(library), "").unwrap();
        }
        fs::write(root.join("good.toml"), "timers = 'loose'").unwrap();
        Self { root, _folder: folder, _watchdog: Watchdog::start() }
    }

    fn path(&self, relative: &str) -> String {
        self.root.join(relative).display().to_string()
    }

    fn onstream(&self, words: &str) -> Command {
        let mut command = Command::new(self.path("bin/onstream"));
        command.args(words.split(' ')).current_dir(&self.root);
        command.env_clear().env("PATH", "/usr/bin:/bin");
        command
    }

    /// The environment that the program gets.
    fn environment(&self, words: &str, inherited: &[(&str, &str)]) -> BTreeMap<String, String> {
        let mut command = self.onstream(words);
        let output = command.arg("env").envs(inherited.iter().copied()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let listing = String::from_utf8(output.stdout).unwrap();
        let variables = listing.lines().filter_map(|line| line.split_once('='));
        variables.map(|(name, value)| (name.into(), value.into())).collect()
    }

    #[track_caller]
    fn assert_fails(&self, words: &str, code: i32, message: &str) {
        let output = self.onstream(words).output().unwrap();
        assert_contains(&String::from_utf8_lossy(&output.stderr), message);
        assert_eq!((output.status.code(), output.stdout), (Some(code), vec![]));
    }
}

#[test]
fn our_libraries_are_preloaded_before_the_user_s() {
    for folder in ["bin", "lib"] {
        let install = Installation::with("prefix", folder, &[LIBRARY, EMULATOR]);
        let [library, emulator] = [LIBRARY, EMULATOR].map(|name| install.path(&format!("{folder}/{name}")));
        assert_eq!(install.environment("run", &[])["LD_PRELOAD"], library);
        let emulated = install.environment("run --emulate", &[("LD_PRELOAD", "libm.so.6")]);
        assert_eq!(emulated["LD_PRELOAD"], format!("{library}:{emulator}:libm.so.6"));
    }
}

#[test]
fn the_mode_is_auto_only_if_nothing_else_is_said() {
    let install = Installation::new();
    for (words, inherited, expected) in [
        ("run", ("ONSTREAM_MODE", ""), Some("auto")),
        ("run", ("ONSTREAM_MODE", "off"), Some("off")),
        ("run --mode Keep_Syncs", ("ONSTREAM_MODE", "nonsense"), Some("keep-syncs")),
        ("run", ("ONSTREAM_CONFIG", "good.toml"), None),
        ("run --config good.toml", ("ONSTREAM_CONFIG", "absent.toml"), None),
    ] {
        let mode = install.environment(words, &[inherited]).remove("ONSTREAM_MODE");
        assert_eq!(mode.as_deref(), expected, "{inherited:?} {words}");
    }
}

#[test]
fn paths_become_absolute() {
    let install = Installation::new();
    let environment = install.environment("run --report out.json --", &[("ONSTREAM_CONFIG", "good.toml")]);
    assert_eq!(environment["ONSTREAM_REPORT"], install.path("out.json"));
    assert_eq!(environment["ONSTREAM_CONFIG"], install.path("good.toml"));
}

#[test]
fn the_program_keeps_its_arguments_and_its_exit_code() {
    let install = Installation::new();
    let output = install.onstream("run echo --mode x -- --help").output().unwrap();
    assert_eq!(output.stdout, b"--mode x -- --help\n");
    let output = install.onstream("run sh -c").arg("exit 42").output().unwrap();
    assert_eq!(output.status.code(), Some(42));
}

#[test]
fn a_mistake_stops_the_job_before_the_program_starts() {
    let install = Installation::new();
    fs::write(install.path("bad.toml"), "\ntimers = 'fast'").unwrap();
    for (words, code, message) in [
        ("run --config bad.toml echo ran", 1, "bad.toml:2: "),
        ("run --config absent.toml echo ran", 1, "absent.toml: No such file"),
        ("run --report absent/out.txt echo ran", 1, "its folder does not exist"),
        ("run --report bin echo ran", 1, "that is a folder"),
        ("run --mode atuo echo ran", 2, "did you mean \"auto\""),
        ("run --emulte echo ran", 2, "--emulate"),
        ("run", 2, "<PROGRAM>"),
        ("run ./absent", 127, "cannot run ./absent: No such file"),
        ("run good.toml", 127, "did you mean ./good.toml?"),
        ("run ./good.toml", 126, "Permission denied"),
        ("daemon", 1, "not for running by hand"),
    ] {
        install.assert_fails(words, code, message);
    }
}

#[test]
fn a_broken_installation_is_explained() {
    for (prefix, libraries, message) in [
        ("prefix", &[EMULATOR][..], "cannot find libonstream.so in "),
        ("prefix", &[LIBRARY], "cannot find libonstream_emulator.so in "),
        ("my apps", &[LIBRARY, EMULATOR], "a space or a colon"),
        ("v1:2", &[LIBRARY, EMULATOR], "a space or a colon"),
    ] {
        Installation::with(prefix, "lib", libraries).assert_fails("run --emulate echo ran", 1, message);
    }
}
