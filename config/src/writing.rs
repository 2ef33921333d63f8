//! Writes config files.

use std::fmt::Write;

use crate::keys::SETTINGS;
use crate::{Mode, Settings};

const HELP_COLUMNS: usize = 100;

/// Every setting with its help. The defaults are commented out, so that the file follows later ones.
pub fn defaults() -> String {
    let mut text = comment("Settings go above the first table. These are the defaults.");
    for setting in SETTINGS {
        let help = comment(&format!("{} sets {}", setting.name, setting.help));
        _ = write!(text, "\n{help}# {}", assignment(setting.name, setting.default));
    }
    text
}

/// A `[[communicator]]` table, after an empty line. The note may hold anything.
pub fn table(pattern: &str, mode: Mode, note: &str) -> String {
    let (pattern, mode) = (assignment("match", pattern), assignment("mode", mode.name()));
    format!("\n{}[[communicator]]\n{pattern}{mode}", comment(note))
}

impl Settings {
    /// A file that gives these settings and tables.
    pub fn to_toml(&self) -> String {
        let settings = SETTINGS.iter().map(|setting| assignment(setting.name, &(setting.show)(self)));
        settings.chain(self.rules.iter().map(|rule| table(rule.pattern.as_str(), rule.mode, ""))).collect()
    }
}

fn assignment(key: &str, value: &str) -> String {
    let value = value.parse().map_or_else(|_| value.into(), toml::Value::Integer);
    format!("{key} = {value}\n")
}

fn comment(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()) {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < HELP_COLUMNS => *line += &format!(" {word}"),
            _ => lines.push(format!("# {word}")),
        }
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}
