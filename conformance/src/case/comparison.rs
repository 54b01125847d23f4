//! One sample of one operation, run on the device and on the CPU, and judged by the operation's model.

use std::sync::Arc;

use ndkeel::ndarray::{ArrayD, ArrayViewD};
use ndkeel::{DType, Device, Result};

use super::{Check, Context, Label};
use crate::compare::{Wanted, expect_elements, expect_form, expect_same_bits, unravel};
use crate::data::{AnyArray, Host, Seed, Value};
use crate::operations::{Call, Operation, Sample};
use crate::verdict::{Failure, Verdict, ensure, expect_error};

#[derive(Clone)]
pub struct Comparison {
    label: Label,
    pub operation: Arc<Operation>,
    pub sample: Sample,
}

/// A sample's operands on one device.
pub struct Prepared {
    device: Device,
    views: Vec<AnyArray>,
    storage: Vec<(AnyArray, Host)>,
}

impl Prepared {
    pub fn expect_intact(&self) -> Verdict {
        self.storage.iter().enumerate().try_for_each(|(place, (array, uploaded))| {
            let changed = format_args!("the storage of operand {place} differs from what was uploaded");
            expect_same_bits(&array.download()?, uploaded).map_err(|failure| failure.within(changed))
        })
    }
}

impl Comparison {
    pub fn all_of(operation: &Arc<Operation>) -> Vec<Self> {
        let case = |(tier, sample): (_, Sample)| {
            let name = format!("{}/{}/{sample}", operation.name, sample.dtype);
            let dtypes = [Some(sample.dtype), sample.target].into_iter().flatten().collect();
            Self { label: Label { name, tier, dtypes, alone: false }, operation: operation.clone(), sample }
        };
        operation.samples().into_iter().map(case).collect()
    }

    /// The elements of all operands, and of a result that has none.
    pub fn elements(&self) -> usize {
        let shapes = self.sample.operands.iter().map(|operand| &operand.shape).chain([&self.sample.shape]);
        shapes
            .flat_map(|shape| shape.iter().try_fold(1usize, |size, &len| size.checked_mul(len)))
            .fold(0, usize::saturating_add)
    }

    pub fn inputs(&self) -> Vec<Host> {
        let seed = Seed::of(&self.label.name);
        let operands = self.sample.operands.iter().enumerate();
        operands.map(|(place, operand)| operand.generate(self.sample.dtype, seed.at(place))).collect()
    }

    pub fn prepare(&self, inputs: &[Host], device: &Device) -> Result<Prepared> {
        let staged = self.sample.operands.iter().zip(inputs).map(|(operand, values)| operand.stage(values, device));
        let (views, storage) = staged.map(|staged| staged.map(|it| (it.view, it.storage))).collect::<Result<_>>()?;
        Ok(Prepared { device: device.clone(), views, storage })
    }

    /// Makes the call, and downloads its results.
    pub fn invoke(&self, prepared: &Prepared) -> Result<Vec<Host>> {
        let call = Call { device: &prepared.device, operands: &prepared.views, sample: &self.sample };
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

    fn judge(&self, inputs: &[Host], got: &Result<Vec<Host>>, reference: &Result<Vec<Host>>) -> Verdict {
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
    fn label(&self) -> &Label {
        &self.label
    }

    fn run(&self, context: &Context) -> Verdict {
        self.run_on(&context.device, &context.reference)
    }
}

/// A call that succeeded on both devices, for an operation's model to judge.
pub struct Trial<'a> {
    pub sample: &'a Sample,
    pub inputs: &'a [Host],
    pub outputs: &'a [Host],
    /// The CPU's outputs.
    pub reference: &'a [Host],
}

impl Trial<'_> {
    pub fn dtype(&self) -> DType {
        self.sample.dtype
    }

    /// Holds an output against the model, and then against the CPU.
    pub fn expect(&self, place: usize, dtype: DType, wanted: &ArrayD<Wanted>) -> Verdict {
        let (got, reference) = (&self.outputs[place], &self.reference[place]);
        let check = || {
            expect_form(got, dtype, wanted.shape())?;
            expect_form(reference, dtype, wanted.shape())?;
            let wanted = wanted.as_standard_layout();
            let (wanted, reference) = (wanted.as_slice().expect("row-major"), reference.flat());
            let context = |at| format!("; the CPU has {}{}", reference[at], self.inputs_at(at, got.shape()));
            expect_elements(got, &|at| wanted[at], &context)?;
            expect_elements(got, &|at| wanted[at].around(reference[at], dtype), &context)
        };
        check().map_err(|failure| failure.within(format_args!("output {place}")))
    }

    /// Holds all outputs, of the sample's type, against these very bits.
    pub fn expect_list(&self, wanted: &[ArrayViewD<Value>]) -> Verdict {
        ensure!(self.outputs.len() == wanted.len(), "got {} arrays, wanted {}", self.outputs.len(), wanted.len());
        let expect = |place: usize| self.expect(place, self.dtype(), &wanted[place].mapv(Wanted::Bits));
        (0..wanted.len()).try_for_each(expect)
    }

    /// The operands' elements at an output's position, if they line up with it.
    fn inputs_at(&self, position: usize, shape: &[usize]) -> String {
        let index = unravel(position, shape);
        let element = |input: &Host| Some(input.values.broadcast(shape)?[&index[..]].to_string());
        match self.inputs.iter().map(element).collect::<Option<Vec<_>>>() {
            Some(elements) if !elements.is_empty() => format!("; the inputs there are {}", elements.join(", ")),
            _ => String::new(),
        }
    }
}
