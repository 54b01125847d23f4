//! Records the algorithms that a call uses, from the `tracing` spans that name them.

use std::cell::RefCell;
use std::fmt::Debug;
use std::sync::LazyLock;

use tracing::field::{Field, Visit};
use tracing::{Dispatch, Event, Metadata, Subscriber, span};

thread_local! {
    static SEEN: RefCell<Vec<String>> = RefCell::default();
}

/// Two, because with only one `tracing` asks whichever thread first reaches a span, and caches that nobody listens.
static DISPATCHERS: LazyLock<[Dispatch; 2]> = LazyLock::new(|| [AlgorithmLog, AlgorithmLog].map(Dispatch::new));

/// Must precede the threads that run cases, so that none of them is registering a span meanwhile.
pub fn prepare() {
    LazyLock::force(&DISPATCHERS);
}

/// The result of `call`, and the name of each `algorithm` span that it entered on this thread.
pub fn algorithms_of<T>(call: impl FnOnce() -> T) -> (T, Vec<String>) {
    SEEN.take();
    (tracing::dispatcher::with_default(&DISPATCHERS[0], call), SEEN.take())
}

struct AlgorithmLog;

impl Visit for AlgorithmLog {
    fn record_str(&mut self, _: &Field, name: &str) {
        SEEN.with_borrow_mut(|seen| seen.push(name.into()));
    }

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}

impl Subscriber for AlgorithmLog {
    fn enabled(&self, metadata: &Metadata) -> bool {
        (metadata.target(), metadata.name()) == ("ndkeel", "algorithm")
    }

    fn new_span(&self, attributes: &span::Attributes) -> span::Id {
        attributes.record(&mut Self);
        span::Id::from_u64(1)
    }

    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
    fn event(&self, _: &Event) {}
    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
}
