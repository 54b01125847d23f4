//! One sample of one operation, run on the device and on the CPU, and judged by the operation's model.

use std::sync::Arc;

use ndkeel::{Device, DynArray, Result};

use super::Check;
use crate::data::{Seed, TestArray};
use crate::model::{
    CaseLabel, Context, Failure, Invocation, OpSpec, Sample, Trial, Verdict, Wanted, ensure, expect_error,
    expect_same_bits,
};

#[derive(Clone)]
pub struct Comparison {
    label: CaseLabel,
    pub operation: Arc<OpSpec>,
    pub sample: Sample,
}

/// A sample's operands on one device.
pub struct Prepared {
    device: Device,
    views: Vec<DynArray>,
    storage: Vec<(DynArray, TestArray)>,
}

impl Prepared {
    pub fn expect_intact(&self) -> Verdict {
        self.storage.iter().enumerate().try_for_each(|(place, (array, uploaded))| {
            let changed = format_args!("the storage of operand {place} differs from what was uploaded");
            expect_same_bits(&TestArray::download(array)?, uploaded).map_err(|failure| failure.within(changed))
        })
    }
}

impl Comparison {
    pub fn all_of(operation: &Arc<OpSpec>) -> Vec<Self> {
        let case = |(tier, sample): (_, Sample)| {
            let name = format!("{}/{}/{sample}", operation.name, sample.dtype);
            let dtypes = [Some(sample.dtype), sample.target].into_iter().flatten().collect();
            let label = CaseLabel { operation: operation.needs, ..CaseLabel::new(name, tier, dtypes) };
            Self { label, operation: operation.clone(), sample }
        };
        operation.samples().into_iter().map(case).collect()
    }

    /// The number of elements in all operands, and in the shape that the sample asks for.
    pub fn elements(&self) -> usize {
        let shapes = self.sample.operands.iter().map(|operand| &operand.shape).chain([&self.sample.shape]);
        shapes
            .flat_map(|shape| shape.iter().try_fold(1usize, |size, &len| size.checked_mul(len)))
            .fold(0, usize::saturating_add)
    }

    pub fn inputs(&self) -> Vec<TestArray> {
        let seed = Seed::of(&self.label.name);
        let operands = self.sample.operands.iter().enumerate();
        operands.map(|(place, operand)| operand.generate(self.sample.dtype, seed.at(place))).collect()
    }

    pub fn prepare(&self, inputs: &[TestArray], device: &Device) -> Result<Prepared> {
        let uploaded =
            self.sample.operands.iter().zip(inputs).map(|(operand, values)| operand.upload_in_layout(values, device));
        let (views, storage) =
            uploaded.map(|uploaded| uploaded.map(|it| (it.view, it.storage))).collect::<Result<_>>()?;
        Ok(Prepared { device: device.clone(), views, storage })
    }

    /// Makes the call, and downloads its results.
    pub fn invoke(&self, prepared: &Prepared) -> Result<Vec<TestArray>> {
        let call = Invocation { device: &prepared.device, operands: &prepared.views, sample: &self.sample };
        self.operation.call(&call)
    }

    pub fn run_on(&self, device: &Device, cpu: &Device) -> Verdict {
        let inputs = self.inputs();
        let prepared = self.prepare(&inputs, device)?;
        let got = self.invoke(&prepared);
        let reference = self.prepare(&inputs, cpu).and_then(|prepared| self.invoke(&prepared));
        self.judge(&inputs, &got, &reference).map_err(|failure| {
            match (failure, self.judge(&inputs, &reference, &reference)) {
                (Failure::Wrong(what), Err(_)) => Failure::Wrong(format!("{what}\nthe CPU fails this case too")),
                (failure, _) => failure,
            }
        })?;
        prepared.expect_intact()
    }

    fn judge(&self, inputs: &[TestArray], got: &Result<Vec<TestArray>>, reference: &Result<Vec<TestArray>>) -> Verdict {
        if let Some((kind, batch_index)) = self.sample.error {
            for outcome in [got, reference] {
                let error = expect_error(outcome.as_ref().map_err(Clone::clone), kind)?;
                ensure!(error.batch_index() == batch_index, "wanted batch index {batch_index:?} in {error:?}");
            }
            return Ok(());
        }
        let outputs = got.as_ref().map_err(Clone::clone)?;
        let reference = reference.as_ref().map_err(|error| Failure::Wrong(format!("on the CPU: {error:?}")))?;
        let trial = Trial { sample: &self.sample, inputs, outputs, reference };
        (self.operation.judge)(&trial)?;
        if self.operation.same_bits_everywhere {
            for (place, reference) in reference.iter().enumerate() {
                let same = reference.values.mapv(Wanted::Exactly);
                trial.expect(place, reference.dtype, &same).map_err(|it| it.within("against the CPU's bits"))?;
            }
        }
        Ok(())
    }
}

impl Check for Comparison {
    fn label(&self) -> &CaseLabel {
        &self.label
    }

    fn run(&self, context: &Context) -> Verdict {
        self.run_on(&context.device, &context.reference)
    }
}
