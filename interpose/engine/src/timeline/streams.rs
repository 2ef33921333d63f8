//! What the program has put on its streams, and how much of it is known to be over.

use rustc_hash::FxHashMap;

use super::stream_map::StreamMap;
use crate::device::{Event, Stream};

/// What a piece of stream work can affect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Device,
    /// It reads or writes memory that the host can see.
    Host,
    /// It may also hold its stream until the host acts, as a host function or a graph can.
    Anything,
}

/// Counts the program's submissions, over all streams.
type Stamp = u64;

#[derive(Clone, Copy, Default)]
pub struct State {
    /// Ordered against the legacy stream. True of that stream too.
    blocking: bool,
    last_work: Stamp,
    /// The last work that reaches the host, or waits for work that does.
    host_work: Stamp,
    opaque_work: Stamp,
    /// A copy or memset that the program takes for synchronous.
    implied_sync: Stamp,
    believed: Stamp,
    finished: Stamp,
    /// The last stream that waited for an event of this one, and for how much.
    follower: Option<(Stream, Stamp)>,
    /// New work here follows every debt up to this serial number.
    pub ordered: u64,
}

impl State {
    fn is_believed_idle(&self) -> bool {
        self.last_work <= self.believed
    }

    fn reaches_host(&self) -> bool {
        self.host_work > self.finished
    }

    /// Whether its last work reaches the host, and is not believed over.
    pub fn ends_with_host_work(&self) -> bool {
        self.host_work == self.last_work && !self.is_believed_idle()
    }

    fn is_opaque(&self) -> bool {
        self.opaque_work > self.finished
    }

    fn add(&mut self, stamp: Stamp, reach: Reach) {
        self.last_work = stamp;
        if reach >= Reach::Host {
            self.host_work = stamp;
        }
        if reach == Reach::Anything {
            self.opaque_work = stamp;
        }
    }
}

/// A point on a stream.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub stream: Stream,
    stamp: Stamp,
    reaches_host: bool,
}

pub struct Streams {
    clock: Stamp,
    states: StreamMap<State>,
    /// The blocking streams other than the legacy one.
    blocking: Vec<Stream>,
    events: FxHashMap<Event, Position>,
    /// False only if no stream has opaque work pending.
    maybe_opaque: bool,
}

impl Default for Streams {
    fn default() -> Self {
        let mut streams = Self {
            clock: 0,
            states: StreamMap::default(),
            blocking: Vec::new(),
            events: FxHashMap::default(),
            maybe_opaque: false,
        };
        streams.add(Stream::LEGACY, true);
        streams.add(Stream::PER_THREAD, true);
        streams
    }
}

impl Streams {
    pub fn knows(&self, stream: Stream) -> bool {
        self.states.get(stream).is_some()
    }

    pub fn add(&mut self, stream: Stream, blocking: bool) {
        self.remove(stream);
        self.states.insert(stream, State { blocking, ..State::default() });
        if blocking && stream != Stream::LEGACY {
            self.blocking.push(stream);
        }
    }

    /// Work on a destroyed stream runs on, and only a sync of the whole context covers it.
    /// Returns whether there may be some.
    pub fn remove(&mut self, stream: Stream) -> bool {
        let Some(state) = self.states.remove(stream) else {
            return false;
        };
        self.blocking.retain(|&other| other != stream);
        self.events.retain(|_, position| position.stream != stream);
        self.states.values_mut().for_each(|other| _ = other.follower.take_if(|(it, _)| *it == stream));
        !state.is_believed_idle()
    }

    #[inline(always)]
    pub fn state(&mut self, stream: Stream) -> &mut State {
        self.states.get_mut(stream).expect("a stream is added before it is used")
    }

    /// The streams whose earlier work comes before new work on `stream` without any event.
    fn joined(&self, stream: Stream) -> impl Iterator<Item = &State> {
        let others = match stream {
            Stream::LEGACY => &self.blocking[..],
            _ if self.states[stream].blocking => &[Stream::LEGACY],
            _ => &[],
        };
        others.iter().map(|&other| &self.states[other])
    }

    #[inline]
    pub fn submit(&mut self, stream: Stream, reach: Reach) {
        let inherited =
            if self.joined(stream).any(State::reaches_host) { Reach::Host } else { Reach::Device };
        self.clock += 1;
        let stamp = self.clock;
        self.state(stream).add(stamp, reach.max(inherited));
        if reach == Reach::Anything {
            self.note_opaque_work();
        }
    }

    /// Something that we do not understand may have put work on any stream.
    pub fn submit_everywhere(&mut self) {
        self.clock += 1;
        self.states.values_mut().for_each(|state| state.add(self.clock, Reach::Anything));
        self.note_opaque_work();
    }

    fn note_opaque_work(&mut self) {
        self.maybe_opaque = true;
        // A graph can record events.
        self.events.clear();
    }

    pub fn imply_sync(&mut self, stream: Stream) {
        let state = self.state(stream);
        state.implied_sync = state.last_work;
    }

    /// Its last "synchronous" call, unless that is believed over anyway.
    pub fn implied_sync(&self, stream: Stream) -> Option<Position> {
        let state = &self.states[stream];
        (state.implied_sync > state.believed).then_some(Position {
            stream,
            stamp: state.implied_sync,
            reaches_host: false,
        })
    }

    pub fn end_of(&self, stream: Stream) -> Position {
        let reaches_host = self.states[stream].reaches_host() || self.joined(stream).any(State::reaches_host);
        let stamp = if stream == Stream::LEGACY { self.clock } else { self.states[stream].last_work };
        Position { stream, stamp, reaches_host }
    }

    pub fn record(&mut self, event: Event, stream: Stream) {
        self.events.insert(event, self.end_of(stream));
    }

    pub fn forget(&mut self, event: Event) {
        self.events.remove(&event);
    }

    pub fn position_of(&self, event: Event) -> Option<Position> {
        self.events.get(&event).copied()
    }

    pub fn reaches_host(&self, position: Position) -> bool {
        position.reaches_host
            && (position.stamp > self.states[position.stream].finished
                || self.joined(position.stream).any(State::reaches_host))
    }

    pub fn is_believed(&self, position: Position) -> bool {
        position.stamp <= self.states[position.stream].believed
    }

    /// Whether a mark on the stream now would cover no more than `position` does.
    pub fn is_end(&self, position: Position) -> bool {
        let later = |state: &State| state.last_work > position.stamp && !state.is_believed_idle();
        !later(&self.states[position.stream]) && !self.joined(position.stream).any(later)
    }

    /// Whether our work on `stream` would wait only for work that the program believes over.
    pub fn is_clear(&self, stream: Stream) -> bool {
        self.states
            .get(stream)
            .is_some_and(|state| state.is_believed_idle() && self.joined(stream).all(State::is_believed_idle))
    }

    pub fn note_wait(&mut self, follower: Stream, position: Position) {
        self.state(position.stream).follower = Some((follower, position.stamp));
    }

    /// Whether new work on `stream` follows all work that the program does not believe over.
    pub fn covers_all(&self, stream: Stream) -> bool {
        let is_blocking = self.states[stream].blocking;
        self.states.iter().all(|(other, state)| {
            *other == stream
                || state.is_believed_idle()
                || (is_blocking && state.blocking && [stream, *other].contains(&Stream::LEGACY))
                || state
                    .follower
                    .is_some_and(|(follower, stamp)| follower == stream && stamp >= state.last_work)
        })
    }

    /// The program believes that the stream has passed `position`, and is right if `really`.
    pub fn pass(&mut self, position: Position, really: bool) {
        let advance = |state: &mut State| {
            state.believed = state.believed.max(position.stamp);
            if really {
                state.finished = state.finished.max(position.stamp);
            }
        };
        let Some(state) = self.states.get_mut(position.stream) else {
            return;
        };
        advance(state);
        if position.stream == Stream::LEGACY {
            self.blocking.iter().for_each(|&stream| self.states.get_mut(stream).map_or((), advance));
        } else if state.blocking {
            // Legacy work before the position is over. That says nothing of other blocking streams.
            advance(self.state(Stream::LEGACY));
        }
    }

    pub fn finish_all(&mut self) {
        for state in self.states.values_mut() {
            (state.believed, state.finished) = (self.clock, self.clock);
        }
    }

    pub fn any_reaches_host(&self) -> bool {
        self.states.find(State::reaches_host).is_some()
    }

    /// A stream with work that the program does not believe over.
    pub fn busy(&self) -> Option<Stream> {
        self.states.find(|state| !state.is_believed_idle())
    }

    /// A stream that may be waiting for the host.
    #[inline(always)]
    pub fn opaque(&mut self) -> Option<Stream> {
        if !self.maybe_opaque {
            return None;
        }
        let found = self.states.find(State::is_opaque);
        self.maybe_opaque = found.is_some();
        found
    }

    /// The driver says that the stream is idle. That says nothing of any other stream.
    pub fn note_idle(&mut self, stream: Stream) {
        let state = self.state(stream);
        (state.believed, state.finished) = (state.believed.max(state.last_work), state.last_work);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCKING: Stream = Stream(10);
    const FREE: Stream = Stream(11);

    fn streams() -> Streams {
        let mut streams = Streams::default();
        streams.add(BLOCKING, true);
        streams.add(FREE, false);
        streams
    }

    #[test]
    fn an_event_before_a_host_copy_does_not_cover_it() {
        let mut streams = streams();
        streams.submit(FREE, Reach::Device);
        streams.record(Event(1), FREE);
        streams.submit(FREE, Reach::Host);
        let event = streams.position_of(Event(1)).unwrap();
        assert!(!streams.reaches_host(event) && !streams.is_end(event));
        assert!(streams.reaches_host(streams.end_of(FREE)));
        streams.pass(streams.end_of(FREE), true);
        assert!(!streams.reaches_host(streams.end_of(FREE)));
    }

    #[test]
    fn the_legacy_stream_covers_blocking_streams_only() {
        let mut streams = streams();
        streams.submit(FREE, Reach::Host);
        assert!(!streams.reaches_host(streams.end_of(Stream::LEGACY)) && streams.is_clear(Stream::LEGACY));
        streams.submit(BLOCKING, Reach::Host);
        assert!(streams.reaches_host(streams.end_of(Stream::LEGACY)) && !streams.is_clear(Stream::LEGACY));
        streams.pass(streams.end_of(Stream::LEGACY), true);
        assert!(streams.is_clear(BLOCKING) && !streams.is_clear(FREE));
    }

    #[test]
    fn a_stream_covers_another_until_that_gets_more_work() {
        let mut streams = streams();
        streams.submit(BLOCKING, Reach::Device);
        assert!(streams.covers_all(Stream::LEGACY) && !streams.covers_all(FREE));
        streams.note_wait(FREE, streams.end_of(BLOCKING));
        assert!(streams.covers_all(FREE));
        streams.submit(BLOCKING, Reach::Device);
        assert!(!streams.covers_all(FREE));
    }

    #[test]
    fn a_skipped_sync_does_not_end_host_work() {
        let mut streams = streams();
        streams.submit(BLOCKING, Reach::Anything);
        streams.pass(streams.end_of(BLOCKING), false);
        assert!(streams.any_reaches_host());
        assert_eq!(streams.opaque(), Some(BLOCKING));
    }
}
