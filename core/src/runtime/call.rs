//! The scope of a public call, which names its errors, its jobs and its span.

use std::cell::Cell;

use crate::backend::SpanGuard;
use crate::base::Result;

thread_local! {
    static OUTERMOST: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// A public call: `"sort"`, or `("sort", Remedy::Tiled)` if its user has a way round running out of memory.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub name: &'static str,
    remedy: Option<Remedy>,
}

impl From<&'static str> for Call {
    fn from(name: &'static str) -> Self {
        Self { name, remedy: None }
    }
}

impl From<(&'static str, Remedy)> for Call {
    fn from((name, remedy): (&'static str, Remedy)) -> Self {
        Self { name, remedy: Some(remedy) }
    }
}

/// The advice that comes with `OutOfMemory`. The first three name the function of `tiled` that has the call's own name.
#[derive(Clone, Copy)]
pub(crate) enum Remedy {
    Tiled,
    TiledTall,
    TiledBatch,
    MapRows,
    MapBatch,
    MapLanes,
    FoldRows,
    AnyTiled,
    NpyReader,
}

impl Remedy {
    fn advice(self, call: &str) -> String {
        const ANY: &str = "data that does not fit";
        const BATCH: &str = "a batch whose matrices fit one at a time";
        let (data, module, item) = match self {
            Self::Tiled => (ANY, "tiled", call),
            Self::TiledTall => ("a batch, or a matrix with far more rows than columns", "tiled", call),
            Self::TiledBatch => (BATCH, "tiled", call),
            Self::MapRows => (ANY, "tiled", "map_rows"),
            Self::MapBatch => (BATCH, "tiled", "map_rows"),
            Self::MapLanes => ("lanes that fit, taken as rows", "tiled", "map_rows"),
            Self::FoldRows => (ANY, "tiled", "fold_rows"),
            Self::AnyTiled => (ANY, "ndkeel", "tiled"),
            Self::NpyReader => (ANY, "npy", "Reader"),
        };
        format!("For {data}, use `{module}::{item}`")
    }
}

/// Runs the body of a public call on operands of these `shapes`. Where calls nest, errors name the outermost.
pub(crate) fn operation<T>(call: impl Into<Call>, shapes: &[&[usize]], body: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Restore(Option<&'static str>);
    impl Drop for Restore {
        fn drop(&mut self) {
            OUTERMOST.set(self.0);
        }
    }
    let Call { name, remedy } = call.into();
    let _entered = SpanGuard::operation(name, shapes);
    let outer = Restore(OUTERMOST.get());
    OUTERMOST.set(outer.0.or(Some(name)));
    body().map_err(|error| {
        let remedy = remedy.filter(|_| error.is_too_large());
        error.during(name, shapes, remedy.map(|remedy| remedy.advice(name)))
    })
}

/// The name of the outermost public call that this thread is in.
pub(super) fn current() -> Option<&'static str> {
    OUTERMOST.get()
}
