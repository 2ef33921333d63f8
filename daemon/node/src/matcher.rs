//! MPI's matching rule: a receive takes the earliest message that fits, and the reverse.

mod queue;

use crate::record::{Channel, Label, OpId, Rank, Tag};
use queue::{Keyed, Queue};

/// What a receive or a probe asks for. `None` is the wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    pub channel: Channel,
    pub source: Option<Rank>,
    pub tag: Option<Tag>,
}

impl Pattern {
    #[inline(always)]
    fn fits(&self, label: &Label) -> bool {
        self.tag.is_none_or(|tag| tag == label.tag)
            && self.source.is_none_or(|source| source == label.source)
            && self.channel == label.channel
    }

    fn all_that_fit(&Label { channel, source, tag }: &Label) -> [Self; 4] {
        [(Some(source), Some(tag)), (Some(source), None), (None, Some(tag)), (None, None)]
            .map(|(source, tag)| Self { channel, source, tag })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Pattern(Pattern),
    Receive(OpId),
}

impl Keyed<Key> for (Pattern, OpId) {
    fn keys(&self) -> impl IntoIterator<Item = Key> {
        [Key::Pattern(self.0), Key::Receive(self.1)]
    }
}

impl<M> Keyed<Pattern> for (Label, M) {
    fn keys(&self) -> impl IntoIterator<Item = Pattern> {
        Pattern::all_that_fit(&self.0)
    }
}

/// The receives and messages of one rank that have no partner yet. `M` describes a message.
pub struct Matcher<M> {
    posted: Queue<Key, (Pattern, OpId)>,
    unexpected: Queue<Pattern, (Label, M)>,
}

impl<M> Default for Matcher<M> {
    fn default() -> Self {
        Self { posted: Queue::new(), unexpected: Queue::new() }
    }
}

impl<M> Matcher<M> {
    #[inline(always)]
    pub fn take_receive(&mut self, &label: &Label) -> Option<OpId> {
        let keys = move || Pattern::all_that_fit(&label).map(Key::Pattern);
        self.posted.take(move |(pattern, _)| pattern.fits(&label), keys).map(|(_, receive)| receive)
    }

    #[inline]
    pub fn take_message(&mut self, pattern: &Pattern) -> Option<(Label, M)> {
        self.unexpected.take(|(label, _)| pattern.fits(label), || [*pattern])
    }

    pub fn has_receives(&self) -> bool {
        !self.posted.is_empty()
    }

    #[inline]
    pub fn has_messages(&self) -> bool {
        !self.unexpected.is_empty()
    }

    pub fn peek_message(&mut self, pattern: &Pattern) -> Option<&(Label, M)> {
        self.unexpected.peek(|(label, _)| pattern.fits(label), || [*pattern])
    }

    /// Keeps a receive for which [`Self::take_message`] found nothing.
    #[inline(always)]
    pub fn keep_receive(&mut self, Pattern { channel, source, tag }: Pattern, receive: OpId) {
        self.post(channel, source, tag, receive);
    }

    /// Takes the fields in registers: copying a struct that has just been written stalls the processor.
    #[inline(never)]
    fn post(&mut self, channel: Channel, source: Option<Rank>, tag: Option<Tag>, receive: OpId) {
        self.posted.push((Pattern { channel, source, tag }, receive));
    }

    /// Keeps a message for which [`Self::take_receive`] found nothing.
    pub fn keep_message(&mut self, label: Label, message: M) {
        self.unexpected.push((label, message));
    }

    /// False if the receive has been matched already.
    pub fn withdraw_receive(&mut self, receive: OpId) -> bool {
        self.posted.take(|&(_, posted)| posted == receive, || [Key::Receive(receive)]).is_some()
    }

    pub fn messages_mut(&mut self) -> impl Iterator<Item = &mut M> {
        self.unexpected.iter_mut().map(|(_, message)| message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn label(channel: u64, source: i32, tag: i32) -> Label {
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

    #[test]
    fn long_queues_match_as_plain_lists_do() {
        let mut seed = 1_u32;
        let mut below = |limit: u32| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            ((seed >> 8) % limit).cast_signed()
        };
        fn take_first<T>(list: &mut Vec<T>, fits: impl Fn(&T) -> bool) -> Option<T> {
            list.iter().position(fits).map(|index| list.remove(index))
        }
        let mut matcher = Matcher::default();
        let (mut receives, mut messages) = (Vec::<(Pattern, OpId)>::new(), Vec::<(Label, u32)>::new());
        for step in 0..12_000 {
            // Messages and receives take turns at being the many.
            if (below(8) == 0) == (step / 1500 % 2 == 0) {
                let label = label(1, below(3), below(300));
                let expected = take_first(&mut receives, |it| it.0.fits(&label)).map(|it| it.1);
                assert_eq!(matcher.take_receive(&label), expected);
                if expected.is_none() {
                    matcher.keep_message(label, step);
                    messages.push((label, step));
                }
            } else {
                let pattern = pattern((below(4) > 0).then(|| below(3)), (below(8) > 0).then(|| below(300)));
                let expected = take_first(&mut messages, |it| pattern.fits(&it.0));
                assert_eq!(matcher.peek_message(&pattern), expected.as_ref());
                assert_eq!(matcher.take_message(&pattern), expected);
                if expected.is_none() {
                    matcher.keep_receive(pattern, OpId(step));
                    receives.push((pattern, OpId(step)));
                }
            }
            let old = OpId(below(12_000).cast_unsigned());
            assert_eq!(matcher.withdraw_receive(old), take_first(&mut receives, |it| it.1 == old).is_some());
            assert_eq!(matcher.messages_mut().count(), messages.len());
        }
    }
}
