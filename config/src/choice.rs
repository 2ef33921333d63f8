//! Picks one of a few fixed names from what a user typed.

use std::fmt;

/// Text that names none of the valid choices.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct UnknownChoice {
    what: &'static str,
    typed: String,
    valid: Vec<&'static str>,
}

impl UnknownChoice {
    pub(crate) fn new(
        what: &'static str,
        typed: &str,
        valid: impl IntoIterator<Item = &'static str>,
    ) -> Self {
        // Longer text resembles no choice, and would bury the message.
        const MAX_QUOTED_CHARS: usize = 64;
        Self {
            what,
            typed: typed.chars().take(MAX_QUOTED_CHARS).collect(),
            valid: valid.into_iter().collect(),
        }
    }

    fn nearest(&self) -> Option<&'static str> {
        let typed = canonical(&self.typed);
        self.valid
            .iter()
            .map(|name| (strsim::osa_distance(&typed, &canonical(name)), *name))
            .min_by_key(|(edits, _)| *edits)
            .filter(|(edits, name)| *edits <= name.len() / 2)
            .map(|(_, name)| name)
    }
}

impl fmt::Display for UnknownChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown {} {:?}", self.what, self.typed)?;
        if let Some(nearest) = self.nearest() {
            write!(f, " (did you mean {nearest:?}?)")?;
        }
        write!(f, "; valid choices: {}", self.valid.join(", "))
    }
}

/// Finds `typed` among `choices`, whatever its letter case, outer spaces and word separator.
pub(crate) fn choose<T: Copy>(
    what: &'static str,
    typed: &str,
    choices: &[(&'static str, T)],
) -> Result<T, UnknownChoice> {
    let wanted = canonical(typed);
    choices
        .iter()
        .find(|(name, _)| canonical(name) == wanted)
        .map(|(_, value)| *value)
        .ok_or_else(|| UnknownChoice::new(what, typed, choices.iter().map(|(name, _)| *name)))
}

fn canonical(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', ' '], "-")
}
