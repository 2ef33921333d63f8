//! How a job fails: `Well`, then `Doomed` until a deadline, then `Failed` until another.

use std::time::{Duration, Instant};

/// Lets a program print its own error before its ranks are ended.
const TIME_TO_END_ALONE: Duration = Duration::from_secs(2);
/// A stopped rank must not keep the daemon of a failed job alive.
const TIME_TO_GO: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub enum Health {
    #[default]
    Well,
    Doomed {
        cause: String,
        until: Instant,
    },
    Failed {
        cause: String,
        until: Instant,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Fail { cause: String },
    StopWaiting,
}

impl Health {
    pub fn fail_soon(&mut self, cause: String, now: Instant) {
        self.doom(cause, now + TIME_TO_END_ALONE);
    }

    /// Fails the job by `deadline`. The first cause stands, since later ones follow from it.
    pub fn doom(&mut self, cause: String, deadline: Instant) {
        match self {
            Self::Well => *self = Self::Doomed { cause, until: deadline },
            Self::Doomed { until, .. } => *until = deadline.min(*until),
            Self::Failed { .. } => {}
        }
    }

    pub fn cause(&self) -> Option<&String> {
        self.trouble().map(|(cause, _)| cause)
    }

    /// When [`Self::advance`] next has a verdict.
    pub fn deadline(&self) -> Option<Instant> {
        self.trouble().map(|(_, until)| until)
    }

    pub fn advance(&mut self, now: Instant) -> Option<Verdict> {
        let (cause, _) = self.trouble().filter(|(_, until)| *until <= now)?;
        if matches!(self, Self::Failed { .. }) {
            return Some(Verdict::StopWaiting);
        }
        let cause = cause.clone();
        *self = Self::Failed { cause: cause.clone(), until: now + TIME_TO_GO };
        Some(Verdict::Fail { cause })
    }

    fn trouble(&self) -> Option<(&String, Instant)> {
        match self {
            Self::Well => None,
            Self::Doomed { cause, until } | Self::Failed { cause, until } => Some((cause, *until)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(cause: &str) -> Option<Verdict> {
        let cause = cause.to_owned();
        Some(Verdict::Fail { cause })
    }

    #[test]
    fn a_reported_failure_waits_once_for_the_program_and_once_for_the_ranks() {
        let (mut health, start) = (Health::Well, Instant::now());
        health.fail_soon("first".into(), start);
        health.fail_soon("second".into(), start + TIME_TO_END_ALONE / 2);
        assert_eq!(health.advance(start + TIME_TO_END_ALONE / 2), None);

        let failed_at = start + TIME_TO_END_ALONE;
        assert_eq!(health.advance(failed_at), failure("first"));
        assert_eq!(health.advance(failed_at + TIME_TO_GO / 2), None);
        let last_verdict = health.advance(failed_at + TIME_TO_GO);
        assert_eq!(last_verdict, Some(Verdict::StopWaiting));
    }

    #[test]
    fn a_death_ends_the_wait_but_not_the_first_cause() {
        let (mut health, start) = (Health::Well, Instant::now());
        health.fail_soon("reported".into(), start);
        health.doom("died".into(), start);
        assert_eq!(health.advance(start), failure("reported"));
    }
}
