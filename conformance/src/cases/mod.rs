//! The kinds of case, and the list of all cases.

mod chain;
mod comparison;
mod recorded;
mod wrapped;

use std::sync::Arc;

use enum_dispatch::enum_dispatch;

use chain::Chain;
pub use comparison::{Comparison, Prepared};
use recorded::Recorded;
use wrapped::{FaultedCase, GeneralCase, GuardedCase};

use crate::model::{CaseLabel, Context, Verdict};
use crate::scenarios::{self, Scenario};

#[enum_dispatch]
pub trait Check {
    fn label(&self) -> &CaseLabel;
    fn run(&self, context: &Context) -> Verdict;
}

#[enum_dispatch(Check)]
pub enum Case {
    Comparison,
    Recorded,
    Chain,
    GuardedCase,
    GeneralCase,
    FaultedCase,
    Scenario,
}

impl Check for Scenario {
    fn label(&self) -> &CaseLabel {
        &self.label
    }

    fn run(&self, context: &Context) -> Verdict {
        (self.body)(context)
    }
}

/// Every case of every tier.
pub fn all() -> Vec<Case> {
    let operations: Arc<[_]> = crate::operations::all().into();
    let mut cases = Vec::new();
    for samples in operations.iter().map(Comparison::all_of) {
        cases.extend(samples.iter().cloned().map(Case::from));
        cases.extend(GuardedCase::among(&samples).map(Case::from));
        cases.extend(GeneralCase::among(&samples).map(Case::from));
        cases.extend(FaultedCase::among(&samples).into_iter().map(Case::from));
    }
    cases.extend(Recorded::all(&operations).into_iter().map(Case::from));
    cases.extend(Chain::all(&operations).map(Case::from));
    cases.extend(scenarios::all().map(Case::from));
    cases
}
