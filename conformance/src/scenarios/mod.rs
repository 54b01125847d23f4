//! Cases that are programs of their own: inputs that break other array libraries, threads, budgets and limits.

mod bins;
mod conditioning;
mod errors;
mod expect;
mod expm;
mod fast_paths;
mod fusion;
mod generator;
mod hard_products;
mod indexing;
mod large_matrices;
mod long_loops;
mod memory;
mod neighbors;
mod overflow;
mod programs;
mod sharing;
mod single_passes;
mod sparse;
mod storage_only;
mod thin_products;
mod threads;
mod tiled;
mod values;
mod waits;
mod wide;
mod writes;

use ndkeel::DType;
use ndkeel::backend::Operation;

use self::expect::{expect_all, expect_below, expect_equal};
use crate::model::{CaseLabel, Context, Tier, Verdict};

type Body = dyn Fn(&Context) -> Verdict + Send + Sync;

pub struct Scenario {
    pub label: CaseLabel,
    pub body: Box<Body>,
}

impl Scenario {
    /// A scenario of the `huge` tier runs alone.
    fn new(tier: Tier, name: impl Into<String>, body: impl Fn(&Context) -> Verdict + Send + Sync + 'static) -> Self {
        let label = CaseLabel { alone: tier == Tier::Huge, ..CaseLabel::new(name.into(), tier, Vec::new()) };
        Self { label, body: Box::new(body) }
    }

    /// Names the dtypes that the scenario needs and that some devices lack.
    fn needs(mut self, dtypes: &[DType]) -> Self {
        self.label.dtypes = dtypes.into();
        self
    }

    fn needs_operation(mut self, operation: Operation) -> Self {
        self.label.operation = Some(operation);
        self
    }

    fn alone(mut self) -> Self {
        self.label.alone = true;
        self
    }
}

pub fn all() -> impl Iterator<Item = Scenario> {
    let groups = [
        values::all,
        neighbors::all,
        overflow::all,
        storage_only::all,
        conditioning::all,
        errors::all,
        bins::all,
        fast_paths::all,
        fusion::all,
        single_passes::all,
        generator::all,
        writes::all,
        indexing::all,
        long_loops::all,
        thin_products::all,
        sparse::all,
        expm::all,
        hard_products::all,
        memory::all,
        programs::all,
        waits::all,
        sharing::all,
        threads::all,
        wide::all,
        large_matrices::all,
        tiled::all,
    ];
    groups.into_iter().flat_map(|group| group())
}
