//! The vocabulary of the suite: what a case needs and runs on, what a result must be, and how a case ends.

mod algorithms;
mod context;
mod frequency;
mod label;
mod sample;
mod spec;
mod trial;
mod verdict;
mod wanted;
pub mod wrappers;

pub use algorithms::algorithms_of;
pub use context::{BuiltIn, Context};
pub use frequency::expect_frequency;
pub use label::{CaseLabel, Tier};
pub use sample::{Coverage, Sample, SamplePlan, SliceArg};
pub(crate) use spec::typed;
pub use spec::{Invocation, OpSpec, TypedCall};
pub use trial::Trial;
pub(crate) use verdict::ensure;
pub use verdict::{Failure, Verdict, expect_error};
pub use wanted::{Wanted, expect_elements, expect_form, expect_same_bits, unravel};
