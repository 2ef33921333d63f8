//! MPI's matching rule: a receive takes the earliest message that fits, and the reverse.

use std::collections::VecDeque;

use crate::record::{Channel, Label, OpId, Rank, Tag};

/// What a receive or a probe asks for. `None` is the wildcard.
#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    pub channel: Channel,
    pub source: Option<Rank>,
    pub tag: Option<Tag>,
}

impl Pattern {
    fn fits(&self, label: &Label) -> bool {
        self.tag.is_none_or(|tag| tag == label.tag)
            && self.source.is_none_or(|source| source == label.source)
            && self.channel == label.channel
    }
}

/// The receives and messages of one rank that have no partner yet. `M` describes a message.
pub struct Matcher<M> {
    posted: VecDeque<(Pattern, OpId)>,
    unexpected: VecDeque<(Label, M)>,
}

#[inline]
fn take_first<T>(queue: &mut VecDeque<T>, fits: impl Fn(&T) -> bool) -> Option<T> {
    // Most programs receive in the order in which their peers send.
    if fits(queue.front()?) { queue.pop_front() } else { queue.remove(queue.iter().position(fits)?) }
}

impl<M> Default for Matcher<M> {
    fn default() -> Self {
        Self { posted: VecDeque::new(), unexpected: VecDeque::new() }
    }
}

impl<M> Matcher<M> {
    #[inline]
    pub fn take_receive(&mut self, label: &Label) -> Option<OpId> {
        take_first(&mut self.posted, |(pattern, _)| pattern.fits(label)).map(|(_, receive)| receive)
    }

    #[inline]
    pub fn take_message(&mut self, pattern: &Pattern) -> Option<(Label, M)> {
        take_first(&mut self.unexpected, |(label, _)| pattern.fits(label))
    }

    pub fn has_receives(&self) -> bool {
        !self.posted.is_empty()
    }

    pub fn peek_message(&self, pattern: &Pattern) -> Option<&(Label, M)> {
        self.unexpected.iter().find(|(label, _)| pattern.fits(label))
    }

    /// Keeps a receive for which [`Self::take_message`] found nothing.
    pub fn keep_receive(&mut self, pattern: Pattern, receive: OpId) {
        self.posted.push_back((pattern, receive));
    }

    /// Keeps a message for which [`Self::take_receive`] found nothing.
    pub fn keep_message(&mut self, label: Label, message: M) {
        self.unexpected.push_back((label, message));
    }

    /// False if the receive has been matched already.
    pub fn withdraw_receive(&mut self, receive: OpId) -> bool {
        take_first(&mut self.posted, |&(_, posted)| posted == receive).is_some()
    }

    pub fn messages_mut(&mut self) -> impl Iterator<Item = &mut M> {
        self.unexpected.iter_mut().map(|(_, message)| message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn label(channel: u32, source: i32, tag: i32) -> Label {
        Label { channel: Channel(channel), source: Rank(source), tag: Tag(tag) }
    }

    fn pattern(source: Option<i32>, tag: Option<i32>) -> Pattern {
        Pattern { channel: Channel(1), source: source.map(Rank), tag: tag.map(Tag) }
    }

    #[test]
    fn a_receive_takes_the_earliest_message_that_fits() {
        let mut matcher = Matcher::default();
        for (message, label) in
            [label(2, 0, 5), label(1, 0, 4), label(1, 1, 5), label(1, 0, 5)].into_iter().enumerate()
        {
            matcher.keep_message(label, message);
        }
        let mut take = |source, tag| matcher.take_message(&pattern(source, tag)).map(|found| found.1);
        assert_eq!(take(None, Some(5)), Some(2));
        assert_eq!(take(Some(0), None), Some(1));
        assert_eq!(take(Some(1), None), None);
        assert_eq!(take(None, None), Some(3));
        assert_eq!(take(None, None), None);
    }

    #[test]
    fn a_message_takes_the_earliest_receive_that_is_still_posted() {
        let mut matcher = Matcher::<()>::default();
        matcher.keep_receive(pattern(Some(1), None), OpId(0));
        matcher.keep_receive(pattern(None, None), OpId(1));
        matcher.keep_receive(pattern(None, Some(5)), OpId(2));
        matcher.keep_receive(pattern(Some(0), Some(5)), OpId(3));
        assert!(matcher.withdraw_receive(OpId(1)));
        assert_eq!(matcher.take_receive(&label(1, 0, 5)), Some(OpId(2)));
        assert!(!matcher.withdraw_receive(OpId(2)));
        assert_eq!(matcher.take_receive(&label(1, 0, 5)), Some(OpId(3)));
        assert_eq!(matcher.take_receive(&label(1, 0, 5)), None);
    }
}
