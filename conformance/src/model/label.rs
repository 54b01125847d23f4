//! The tiers, and the facts about a case that the runner needs before running it.

use ndkeel::backend::Operation;
use ndkeel::{DType, DeviceInfo};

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

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Quick => "quick",
            Self::Full => "full",
            Self::Huge => "huge",
        }
    }
}

/// A case's name, its tier, and what it needs.
#[derive(Clone)]
pub struct CaseLabel {
    /// Unique. The part before the first `/` is the operation, or the group of scenarios.
    pub name: String,
    pub tier: Tier,
    /// The dtypes that the case needs.
    pub dtypes: Vec<DType>,
    /// The optional method of `Backend` that the case needs.
    pub operation: Option<Operation>,
    /// Whether no other case may run meanwhile.
    pub alone: bool,
}

impl CaseLabel {
    pub fn new(name: String, tier: Tier, dtypes: Vec<DType>) -> Self {
        Self { name, tier, dtypes, operation: None, alone: false }
    }

    /// Whether the case needs a dtype or an operation that the device says it lacks.
    pub fn is_declared_gap(&self, device: &DeviceInfo) -> bool {
        self.dtypes.iter().any(|dtype| device.unsupported_dtypes.contains(dtype))
            || self.operation.is_some_and(|operation| device.unsupported_operations.contains(&operation))
    }
}
