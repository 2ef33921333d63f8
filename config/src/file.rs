//! Reads `onstream.toml`.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::choice::choose;
use crate::keys::{SETTINGS, Setting};
use crate::pattern::IdPattern;
use crate::settings::Rule;
use crate::{Mode, Settings};

const MAX_BYTES: usize = 1 << 20;
const MAX_QUOTED_CHARS: usize = 80;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the config file {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("the config file {} is over the limit of {} MiB", .0.display(), MAX_BYTES >> 20)]
    TooLarge(PathBuf),
    #[error("the config file {} is a pipe, which could be read only once", .0.display())]
    Pipe(PathBuf),
    #[error("{place}: {problem}")]
    Invalid { place: String, problem: String },
}

/// Applies the file to `settings`, and returns warnings.
pub(crate) fn load(path: &Path, settings: &mut Settings) -> Result<Vec<String>, Error> {
    let text = read_text(path)?;
    let mut reader = Reader {
        path,
        line_ends: text.match_indices('\n').map(|(end, _)| end).collect(),
        warnings: Vec::new(),
    };
    let document = DeTable::parse(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        // Quoting shows what an editor does not, such as a no-break space.
        let line = text.split('\n').nth(reader.line_index(offset)).unwrap_or_default();
        let line = String::from_iter(line.trim_end_matches('\r').chars().take(MAX_QUOTED_CHARS));
        reader.invalid(offset, format!("not valid TOML: {}, in {line:?}", error.message()))
    })?;
    reader.apply(document.get_ref(), settings)?;
    Ok(reader.warnings)
}

fn read_text(path: &Path) -> Result<String, Error> {
    // `onstream run` would drain it, and leave the library an empty config.
    if path.metadata().is_ok_and(|file| file.file_type().is_fifo()) {
        return Err(Error::Pipe(path.to_owned()));
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
    if bytes.len() > MAX_BYTES {
        return Err(Error::TooLarge(path.to_owned()));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

type Value<'a> = Spanned<DeValue<'a>>;

#[derive(Clone, Copy)]
enum TopKey {
    Setting(Setting),
    Communicator,
}

#[derive(Clone, Copy)]
enum RuleKey {
    Match,
    Mode,
}

/// Walks the parsed file, which unlike a derived deserializer forgives letter case and keeps lines.
struct Reader<'a> {
    path: &'a Path,
    line_ends: Vec<usize>,
    warnings: Vec<String>,
}

impl Reader<'_> {
    fn apply(&mut self, document: &DeTable, settings: &mut Settings) -> Result<(), Error> {
        let mut keys =
            Vec::from_iter(SETTINGS.iter().map(|&setting| (setting.name, TopKey::Setting(setting))));
        keys.push(("communicator", TopKey::Communicator));

        let mut tables = Vec::new();
        for (key, value) in self.entries(document, "key", &keys)? {
            match (key, value.get_ref()) {
                (TopKey::Setting(setting), _) => self.convert(value, |typed| {
                    (setting.apply)(settings, typed)
                        .map_err(|bad| format!("{} ({}): {bad}", setting.name, setting.help))
                })?,
                (TopKey::Communicator, DeValue::Array(array)) => tables.extend(array.iter()),
                (TopKey::Communicator, _) => tables.push(value),
            }
        }
        // Tables whose headers differ in letter case come in separate arrays.
        tables.sort_by_key(|table| table.span().start);
        for table in tables {
            settings.rules.push(self.rule(table)?);
        }
        Ok(())
    }

    fn rule(&mut self, table: &Value) -> Result<Rule, Error> {
        let (mut pattern, mut mode) = (None, None);
        if let Some(table) = table.get_ref().as_table() {
            self.refuse_settings_in(table)?;
            let keys = [("match", RuleKey::Match), ("mode", RuleKey::Mode)];
            for (key, value) in self.entries(table, "[[communicator]] key", &keys)? {
                match key {
                    RuleKey::Match => pattern = Some(self.pattern(value)?),
                    RuleKey::Mode => mode = Some(self.convert(value, str::parse::<Mode>)?),
                }
            }
        }
        let (pattern, mode) = pattern.zip(mode).ok_or_else(|| {
            let problem = "a [[communicator]] table needs both keys, \
                as in match = \"world/cart:*\" and mode = \"auto\"";
            self.invalid(table.span().start, problem)
        })?;
        Ok(Rule { pattern, mode })
    }

    /// A line that is added at the end of the file lands in its last table.
    fn refuse_settings_in(&self, table: &DeTable) -> Result<(), Error> {
        let names = Vec::from_iter(SETTINGS.iter().map(|setting| (setting.name, setting.name)));
        table.keys().try_for_each(|key| match choose("key", key.get_ref(), &names) {
            Ok(name) => Err(self.invalid(key.span().start, format!("{name} must go above the first table"))),
            Err(_) => Ok(()),
        })
    }

    fn pattern(&mut self, value: &Value) -> Result<IdPattern, Error> {
        let pattern = self.convert(value, |typed| {
            IdPattern::new(typed).map_err(|error| format!("bad match {typed:?}: {}", error.msg))
        })?;
        if let Err(misfit) = pattern.check_can_fit() {
            let place = self.place(value.span().start);
            self.warnings.push(format!("{place}: this match fits no communicator: {misfit}"));
        }
        Ok(pattern)
    }

    /// The entries of `table` in the order of the file, with each key looked up in `keys`.
    fn entries<'t, 'v, Key: Copy>(
        &self,
        table: &'t DeTable<'v>,
        what: &'static str,
        keys: &[(&'static str, Key)],
    ) -> Result<Vec<(Key, &'t Value<'v>)>, Error> {
        let named_keys: Vec<_> = keys.iter().map(|key| (key.0, key)).collect();
        let mut in_order: Vec<_> = table.iter().collect();
        in_order.sort_by_key(|(typed, _)| typed.span().start);

        let (mut entries, mut seen) = (Vec::new(), Vec::new());
        for (typed, value) in in_order {
            let offset = typed.span().start;
            let &(name, key) = choose(what, typed.get_ref(), &named_keys)
                .map_err(|unknown| self.invalid(offset, unknown))?;
            // TOML lets `mode` and `Mode` stand side by side.
            if seen.contains(&name) && !value.get_ref().is_array() {
                return Err(self.invalid(offset, format!("{name} is set twice")));
            }
            seen.push(name);
            entries.push((key, value));
        }
        Ok(entries)
    }

    /// Hands `value` to `convert` as text, so that one of the wrong type is told the valid choices.
    fn convert<T, Problem: ToString>(
        &self,
        value: &Value,
        convert: impl FnOnce(&str) -> Result<T, Problem>,
    ) -> Result<T, Error> {
        let offset = value.span().start;
        let text = match value.get_ref() {
            DeValue::String(text) => text.to_string(),
            DeValue::Integer(number) => number.to_string(),
            DeValue::Float(number) => number.to_string(),
            DeValue::Boolean(flag) => flag.to_string(),
            other => {
                let problem = format!("expected one value, found this {}", other.type_str());
                return Err(self.invalid(offset, problem));
            }
        };
        convert(&text).map_err(|problem| self.invalid(offset, problem))
    }

    fn invalid(&self, offset: usize, problem: impl ToString) -> Error {
        Error::Invalid { place: self.place(offset), problem: problem.to_string() }
    }

    fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.path.display(), 1 + self.line_index(offset))
    }

    fn line_index(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset)
    }
}
