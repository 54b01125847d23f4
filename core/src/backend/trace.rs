//! Telling `tracing` how an operation is done.

/// Runs `work` in a `tracing` span that names the algorithm chosen for it.
#[inline]
pub fn in_span<T>(algorithm: &'static str, work: impl FnOnce() -> T) -> T {
    let _entered = Span::algorithm(algorithm);
    work()
}

/// An entered span. It is made out of line, so that each generic caller holds no copy of `tracing`'s macros.
pub(crate) struct Span(#[expect(dead_code, reason = "exits when dropped")] tracing::span::EnteredSpan);

impl Span {
    pub fn operation(name: &'static str, shapes: &[&[usize]]) -> Self {
        Self(tracing::debug_span!(target: "ndkeel", "operation", name, ?shapes).entered())
    }

    fn algorithm(name: &'static str) -> Self {
        Self(tracing::debug_span!(target: "ndkeel", "algorithm", name).entered())
    }
}
