//! The `tracing` spans that name each public call, and the algorithm chosen for it.

/// Runs `work` in a `tracing` span that names the algorithm chosen for it.
#[inline]
pub fn in_span<T>(algorithm: &'static str, work: impl FnOnce() -> T) -> T {
    let _entered = SpanGuard::algorithm(algorithm);
    work()
}

/// Keeps a span entered until it is dropped. The span is made out of line, so that generic callers hold no copies
/// of `tracing`'s macros.
pub(crate) struct SpanGuard(#[expect(dead_code, reason = "exits when dropped")] tracing::span::EnteredSpan);

impl SpanGuard {
    pub fn operation(name: &'static str, shapes: &[&[usize]]) -> Self {
        Self(tracing::debug_span!(target: "ndkeel", "operation", name, ?shapes).entered())
    }

    fn algorithm(name: &'static str) -> Self {
        Self(tracing::debug_span!(target: "ndkeel", "algorithm", name).entered())
    }
}
