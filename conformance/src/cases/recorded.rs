//! Calls whose results NumPy and SciPy gave. The scripts in `numpy/` write the files.

use std::collections::BTreeMap;
use std::sync::Arc;

use ndkeel::{Complex64, Device, DynArray};
use serde::Deserialize;

use super::Check;
use crate::data::{RecordedArray, TestArray, TestLayout, epsilon, input};
use crate::model::{CaseLabel, Context, Coverage, Invocation, OpSpec, Sample, Tier, Trial, Verdict, Wanted, ensure};

#[derive(Deserialize)]
struct File {
    arrays: BTreeMap<String, RecordedArray>,
    calls: Vec<RecordedCall>,
}

#[derive(Clone, Deserialize)]
struct RecordedCall {
    operation: String,
    /// Keys of [`File::arrays`].
    inputs: Vec<String>,
    axes: Vec<isize>,
    k: usize,
    #[serde(default)]
    scalars: Vec<f64>,
    #[serde(default)]
    widths: Vec<(usize, usize)>,
    outputs: Vec<RecordedArray>,
    /// The tolerance of floats, in ε.
    epsilons: f64,
    /// Whether the tolerance is relative to the largest element, rather than to each.
    normwise: bool,
    /// Whether zeros must have their recorded signs, and NaNs of either sign in the inputs must give these outputs.
    #[serde(default)]
    signed: bool,
    /// The end of the case's name.
    #[serde(default)]
    variant: String,
    /// Whether it is left out of `quick`.
    #[serde(default)]
    full: bool,
    /// Whether `full` also runs it on strided views.
    #[serde(default)]
    views: bool,
    /// The kind of error that takes the place of outputs.
    error: Option<String>,
}

pub struct Recorded {
    label: CaseLabel,
    operation: Arc<OpSpec>,
    inputs: Vec<TestArray>,
    layout: TestLayout,
    call: RecordedCall,
}

impl Recorded {
    pub fn all(operations: &[Arc<OpSpec>]) -> Vec<Self> {
        let operations = [operations, &crate::operations::without_models()].concat();
        let mut cases = Vec::new();
        for text in [include_str!("../../numpy/values.json"), include_str!("../../numpy/statistics.json")] {
            let file: File = serde_json::from_str(text).expect("a script wrote it");
            for call in &file.calls {
                let operation = operations.iter().find(|it| it.name == call.operation).expect("a known operation");
                let inputs: Vec<_> = call.inputs.iter().map(|key| file.arrays[key].parse()).collect();
                let name = format!("numpy/{}/{}{}", call.operation, call.inputs.join("/"), call.variant);
                let case = |name, tier, layout| {
                    let label = CaseLabel::new(name, tier, inputs.iter().map(|input| input.dtype).collect());
                    Self { label, operation: operation.clone(), inputs: inputs.clone(), layout, call: call.clone() }
                };
                cases.push(case(name.clone(), if call.full { Tier::Full } else { Tier::Quick }, TestLayout::Dense));
                let views = [TestLayout::ColumnMajor, TestLayout::Reversed].into_iter().filter(|_| call.views);
                cases.extend(views.map(|layout| case(format!("{name}/{layout:?}"), Tier::Full, layout)));
            }
        }
        cases
    }
}

impl Check for Recorded {
    fn label(&self) -> &CaseLabel {
        &self.label
    }

    fn run(&self, context: &Context) -> Verdict {
        self.run_on(context, &self.inputs)?;
        if self.call.signed {
            self.run_on(context, &self.inputs.iter().map(with_negative_nans).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

fn upload(values: &TestArray, layout: TestLayout, device: &Device) -> ndkeel::Result<DynArray> {
    Ok(input(values.shape()).layout(layout).upload_in_layout(values, device)?.view)
}

/// A complex array with the sign bit set in each NaN.
fn with_negative_nans(input: &TestArray) -> TestArray {
    let negative = |part: f64| if part.is_nan() { part.copysign(-1.0) } else { part };
    let values =
        input.flat().iter().map(|z| z.complex()).map(|z| Complex64::new(negative(z.re), negative(z.im)).into());
    TestArray::new(input.dtype, input.shape(), values.collect())
}

fn expect_signs_of_zeros(got: &TestArray, recorded: &TestArray) -> Verdict {
    let differ = |got: f64, wanted: f64| got == 0.0 && wanted == 0.0 && got.to_bits() != wanted.to_bits();
    for (position, (got, wanted)) in got.flat().iter().zip(recorded.flat()).enumerate() {
        let [z, w] = [got.complex(), wanted.complex()];
        ensure!(!differ(z.re, w.re) && !differ(z.im, w.im), "#{position}: got {z:?}, wanted {w:?}");
    }
    Ok(())
}

impl Recorded {
    fn run_on(&self, context: &Context, inputs: &[TestArray]) -> Verdict {
        let mut sample = Sample::new(self.inputs[0].dtype, Coverage::Quick, Vec::new());
        sample.axes(&self.call.axes).k(self.call.k).scalars(&self.call.scalars).widths(&self.call.widths);
        let [outputs, reference] = [&context.device, &context.reference].map(|device| {
            let operands: Vec<_> =
                inputs.iter().map(|input| upload(input, self.layout, device)).collect::<Result<_, _>>()?;
            self.operation.call(&Invocation { device, operands: &operands, sample: &sample })
        });
        if let Some(wanted) = &self.call.error {
            let got = outputs.as_ref().map(drop).map_err(|error| format!("{:?}", error.kind()));
            ensure!(got.as_ref() == Err(wanted), "got {:?}, wanted a {wanted} error", outputs.map(drop));
            return Ok(());
        }
        let trial = Trial { sample: &sample, inputs, outputs: &outputs?, reference: &reference? };
        for (place, recorded) in self.call.outputs.iter().map(RecordedArray::parse).enumerate() {
            let (dtype, epsilons) = (recorded.dtype, self.call.epsilons);
            let largest = recorded.flat().iter().map(|value| value.complex().norm()).fold(0.0, f64::max);
            let wanted = recorded.values.mapv(|value| match self.call.normwise {
                _ if epsilons == 0.0 => Wanted::Exactly(value),
                true => Wanted::Near(value, epsilons * epsilon(dtype) * largest),
                false => Wanted::within_epsilons(value, epsilons, dtype),
            });
            trial.expect(place, dtype, &wanted)?;
            if self.call.signed {
                expect_signs_of_zeros(&trial.outputs[place], &recorded)?;
            }
        }
        Ok(())
    }
}
