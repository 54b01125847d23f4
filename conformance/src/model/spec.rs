//! The specification of a public operation: its dtypes, its samples, and the model that judges its results.

use std::collections::HashSet;

use ndkeel::backend::Operation;
use ndkeel::{Array, DType, Device, DynArray, Element, Result};

use super::{Coverage, Sample, SamplePlan, Tier, Trial, Verdict};
use crate::data::{Seed, TestArray};

/// Makes a [`TypedCall`] for each type `T` of a class: `typed!(FLOATS, |call, a, b| a.matmul(b))`. The first name is
/// the [`Invocation`], and the others are its leading operands, as `&Array<T>`.
macro_rules! typed {
    ($class:ident, |$call:ident $(, $operand:ident)*| $body:expr) => {
        $crate::model::TypedCall {
            dtypes: $crate::data::class!($class, list),
            invoke: |$call| $crate::data::with_element!($class, $call.sample.dtype, {
                let mut _indices = 0..;
                $(let $operand = &$call.operand::<T>(_indices.next().expect("the range is endless"));)*
                ndkeel::Result::map($body, $crate::data::Outputs::erase)
            }),
        }
    };
}
pub(crate) use typed;

/// A sample, with its operands on a device.
pub struct Invocation<'a> {
    pub device: &'a Device,
    pub operands: &'a [DynArray],
    pub sample: &'a Sample,
}

impl Invocation<'_> {
    pub fn operand<T: Element>(&self, index: usize) -> Array<T> {
        self.operands[index].clone().into_typed().expect("the sample gives the operand this dtype")
    }

    /// The operands, when all have one dtype.
    pub fn all_operands<T: Element>(&self) -> Vec<Array<T>> {
        (0..self.operands.len()).map(|index| self.operand(index)).collect()
    }
}

/// A public call, for each of some dtypes. Made by `typed!`.
pub struct TypedCall {
    pub dtypes: &'static [DType],
    pub invoke: fn(&Invocation) -> Result<Vec<DynArray>>,
}

type Judge = dyn Fn(&Trial) -> Verdict + Send + Sync;

pub struct OpSpec {
    pub name: &'static str,
    pub typed: TypedCall,
    /// Lists the samples for one dtype, those that must fail included.
    plan: Box<dyn Fn(&mut SamplePlan) + Send + Sync>,
    /// The model, with its tolerance.
    pub judge: Box<Judge>,
    /// Whether all devices must round alike, however much the model allows.
    pub same_bits_everywhere: bool,
    /// Whether a backend may take a fast path, so that the samples must also run with it declined.
    pub has_fast_path: bool,
    /// Whether a call takes hundreds of jobs, which makes it slow to inject a fault at each.
    pub has_many_jobs: bool,
    /// The optional method of `Backend` that the operation needs.
    pub needs: Option<Operation>,
}

impl OpSpec {
    pub fn new(
        name: &'static str,
        typed: TypedCall,
        plan: impl Fn(&mut SamplePlan) + Send + Sync + 'static,
        judge: impl Fn(&Trial) -> Verdict + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            typed,
            plan: Box::new(plan),
            judge: Box::new(judge),
            same_bits_everywhere: false,
            has_fast_path: false,
            has_many_jobs: false,
            needs: None,
        }
    }

    pub fn with_same_bits(self) -> Self {
        Self { same_bits_everywhere: true, ..self }
    }

    pub fn with_fast_path(self) -> Self {
        Self { has_fast_path: true, ..self }
    }

    pub fn with_many_jobs(self) -> Self {
        Self { has_many_jobs: true, ..self }
    }

    pub fn needs(self, operation: Operation) -> Self {
        Self { needs: Some(operation), ..self }
    }

    /// Adds the samples of a second plan.
    pub fn also(self, more: fn(&mut SamplePlan)) -> Self {
        let original = self.plan;
        let plan = move |plan: &mut SamplePlan| {
            original(plan);
            more(plan);
        };
        Self { plan: Box::new(plan), ..self }
    }

    /// Makes the call, and downloads its results.
    pub fn call(&self, call: &Invocation) -> Result<Vec<TestArray>> {
        (self.typed.invoke)(call)?.iter().map(TestArray::download).collect()
    }

    /// Judges by the model alone, without a run on the CPU.
    pub fn judge_alone(&self, sample: &Sample, inputs: &[TestArray], outputs: &[TestArray]) -> Verdict {
        (self.judge)(&Trial { sample, inputs, outputs, reference: outputs })
    }

    /// The samples that the plan lists for one dtype.
    pub fn listed(&self, dtype: DType) -> Vec<Sample> {
        let mut plan = SamplePlan::new(dtype);
        (self.plan)(&mut plan);
        plan.into_samples()
    }

    /// Each sample once, with the smallest tier that runs it.
    pub fn samples(&self) -> Vec<(Tier, Sample)> {
        let dtypes = self.typed.dtypes;
        let mut samples = Vec::new();
        for &dtype in dtypes {
            let mut seen = HashSet::new();
            for sample in self.listed(dtype) {
                let description = sample.to_string();
                let is_chosen_dtype = match sample.coverage {
                    Coverage::SpreadF32 => dtype == if dtypes.contains(&DType::F32) { DType::F32 } else { DType::I32 },
                    _ => dtype == Seed::of(&format!("{}{description}", self.name)).pick(dtypes),
                };
                let tier = sample.coverage.tier(is_chosen_dtype).filter(|_| seen.insert(description));
                samples.extend(tier.map(|tier| (tier, sample)));
            }
        }
        samples
    }

    /// Leaves all other dtypes to `full`. For a call made of others, each dtype in `quick` would add only kernels.
    pub fn quick_only_for(self, dtypes: &'static [DType]) -> Self {
        let original = self.plan;
        let plan = move |plan: &mut SamplePlan| {
            let mut listed = SamplePlan::new(plan.dtype);
            original(&mut listed);
            for mut sample in listed.into_samples() {
                sample.coverage = match sample.coverage {
                    Coverage::Quick | Coverage::Spread | Coverage::QuickOne if dtypes.contains(&plan.dtype) => {
                        Coverage::Quick
                    }
                    Coverage::Quick | Coverage::Spread => Coverage::Full,
                    Coverage::QuickOne => Coverage::FullOne,
                    other => other,
                };
                *plan.add(Coverage::Quick, []) = sample;
            }
        };
        Self { plan: Box::new(plan), ..self }
    }
}
