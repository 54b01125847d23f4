//! The kinds of case, and what they run on.

mod chain;
mod comparison;
mod context;
mod recorded;
mod wrapped;

use std::sync::Arc;

use enum_dispatch::enum_dispatch;
use ndkeel::DType;

use chain::Chain;
pub use comparison::{Comparison, Prepared, Trial};
pub use context::Context;
use recorded::Recorded;
use wrapped::{Faulted, General, Guarded};

use crate::scenarios::{self, Scenario};
use crate::verdict::Verdict;

/// How much of the suite runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Tier {
    /// Reaches every kernel, and is small enough for a sanitizer.
    #[default]
    Quick,
    /// All of `quick`, crossed with every type, layout and size at which an algorithm changes.
    Full,
    /// Only the cases past 2³¹ and 2³² elements, and the very large factorizations. Needs 70 GiB on the device.
    Huge,
}

impl Tier {
    pub(crate) fn includes(self, other: Self) -> bool {
        self == other || (self, other) == (Self::Full, Self::Quick)
    }

    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// What the runner knows of a case.
#[derive(Clone)]
pub struct Label {
    /// Unique. The part before the first `/` is the operation, or the group of scenarios.
    pub name: String,
    pub tier: Tier,
    /// The element types that it needs.
    pub dtypes: Vec<DType>,
    /// Whether nothing else may run meanwhile.
    pub alone: bool,
}

#[enum_dispatch]
pub trait Check {
    fn label(&self) -> &Label;
    fn run(&self, context: &Context) -> Verdict;
}

#[enum_dispatch(Check)]
pub enum Case {
    Comparison,
    Recorded,
    Chain,
    Guarded,
    General,
    Faulted,
    Scenario,
}

/// Every case of every tier.
pub fn all() -> Vec<Case> {
    let operations: Arc<[_]> = crate::operations::all().into();
    let mut cases = Vec::new();
    for samples in operations.iter().map(Comparison::all_of) {
        cases.extend(samples.iter().cloned().map(Case::from));
        cases.extend(Guarded::among(&samples).map(Case::from));
        cases.extend(General::among(&samples).map(Case::from));
        cases.extend(Faulted::among(&samples).into_iter().map(Case::from));
    }
    cases.extend(Recorded::all(&operations).into_iter().map(Case::from));
    cases.extend(Chain::all(&operations).map(Case::from));
    cases.extend(scenarios::all().map(Case::from));
    cases
}
