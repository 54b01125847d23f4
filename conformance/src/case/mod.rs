//! The kinds of case, and what they run on.

mod comparison;

use enum_dispatch::enum_dispatch;
use ndkeel::{DType, Device};

pub use comparison::{Comparison, Trial};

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
pub struct Label {
    /// Unique. The part before the first `/` is the operation, or the group of scenarios.
    pub name: String,
    pub tier: Tier,
    /// The element types that it needs.
    pub dtypes: Vec<DType>,
    /// Whether nothing else may run meanwhile.
    pub alone: bool,
}

/// The devices of a run.
pub struct Context {
    /// The device under test, which all threads share.
    pub device: Device,
    /// A CPU device.
    pub reference: Device,
}

#[enum_dispatch]
pub trait Check {
    fn label(&self) -> &Label;
    fn run(&self, context: &Context) -> Verdict;
}

#[enum_dispatch(Check)]
pub enum Case {
    Comparison,
}

/// Every case of every tier.
pub fn all() -> Vec<Case> {
    crate::operations::all().iter().flat_map(Comparison::all_of).map(Case::from).collect()
}
