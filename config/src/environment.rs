//! Reads the `ONSTREAM_*` variables, and through them the config file.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{self, Path};

use crate::{Settings, UnknownChoice, file};

pub const CONFIG: &str = "ONSTREAM_CONFIG";
pub const MODE: &str = "ONSTREAM_MODE";
pub const REPORT: &str = "ONSTREAM_REPORT";
pub const TRACE: &str = "ONSTREAM_TRACE";
pub const NODE: &str = "ONSTREAM_NODE";

const KNOWN: [&str; 5] = [CONFIG, MODE, REPORT, TRACE, NODE];
const PREFIX: &str = "ONSTREAM_";

/// Why there are no settings. The message is complete as it stands.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] file::Error),
    #[error("{MODE}: {0}")]
    Mode(UnknownChoice),
    #[error("{0} is relative, and the current directory is unknown: {1}")]
    Relative(&'static str, io::Error),
    #[error("cannot read the host name ({0}); set {NODE}")]
    HostName(nix::Error),
}

impl Settings {
    /// This process's settings, and warnings for the user.
    pub fn from_env() -> Result<(Self, Vec<String>), Error> {
        Self::from_variables(std::env::vars_os())
    }

    /// Like [`Self::from_env`], for a process whose environment is `variables`.
    pub fn from_variables(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<(Self, Vec<String>), Error> {
        let mut variables: BTreeMap<_, _> = variables.into_iter().collect();
        variables.retain(|_, value| !value.is_empty());
        let get = |name: &str| variables.get(OsStr::new(name));

        let node = match get(NODE) {
            Some(name) => name.clone(),
            None => nix::unistd::gethostname().map_err(Error::HostName)?,
        };
        let mut settings = Self::new(node.to_string_lossy().into_owned());
        let mode = get(MODE).map(|typed| typed.to_string_lossy().parse());
        settings.environment_mode = mode.transpose().map_err(Error::Mode)?;
        let absolute =
            |name| get(name).map(path::absolute).transpose().map_err(|it| Error::Relative(name, it));
        (settings.report, settings.trace) = (absolute(REPORT)?, absolute(TRACE)?);

        let mut warnings: Vec<_> = variables
            .keys()
            .filter_map(|name| misspelling(&name.to_string_lossy()))
            .map(|misspelling| format!("ignoring {misspelling}"))
            .collect();
        if let Some(path) = get(CONFIG) {
            warnings.extend(file::load(Path::new(path), &mut settings)?);
        }
        Ok((settings, warnings))
    }
}

fn misspelling(name: &str) -> Option<UnknownChoice> {
    let meant_for_us = name.to_uppercase().starts_with(PREFIX);
    (meant_for_us && !KNOWN.contains(&name)).then(|| UnknownChoice::new("variable", name, KNOWN))
}
