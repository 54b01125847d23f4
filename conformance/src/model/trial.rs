//! The results of one call, and their comparison with a model.

use ndkeel::DType;
use ndkeel::ndarray::{ArrayD, ArrayViewD};

use super::{Sample, Verdict, Wanted, ensure, expect_elements, expect_form, unravel};
use crate::data::{TestArray, Value};

/// A call that succeeded on both devices, for an operation's model to judge.
pub struct Trial<'a> {
    pub sample: &'a Sample,
    pub inputs: &'a [TestArray],
    pub outputs: &'a [TestArray],
    /// The CPU's outputs.
    pub reference: &'a [TestArray],
}

impl Trial<'_> {
    pub fn dtype(&self) -> DType {
        self.sample.dtype
    }

    /// Compares an output with the model, and then with the CPU.
    pub fn expect(&self, output: usize, dtype: DType, wanted: &ArrayD<Wanted>) -> Verdict {
        let (got, reference) = (&self.outputs[output], &self.reference[output]);
        let check = || {
            expect_form(got, dtype, wanted.shape())?;
            expect_form(reference, dtype, wanted.shape())?;
            let wanted = wanted.as_standard_layout();
            let (wanted, reference) = (wanted.as_slice().expect("row-major"), reference.flat());
            let context = |at| format!("; the CPU has {}{}", reference[at], self.inputs_at(at, got.shape()));
            expect_elements(got, &|at| wanted[at], &context)?;
            expect_elements(got, &|at| wanted[at].around(reference[at]), &context)
        };
        check().map_err(|failure| failure.within(format_args!("output {output}")))
    }

    /// Requires the outputs, all of the sample's dtype, to have exactly these bits.
    pub fn expect_list(&self, wanted: &[ArrayViewD<Value>]) -> Verdict {
        ensure!(self.outputs.len() == wanted.len(), "got {} arrays, wanted {}", self.outputs.len(), wanted.len());
        let expect = |output: usize| self.expect(output, self.dtype(), &wanted[output].mapv(Wanted::Bits));
        (0..wanted.len()).try_for_each(expect)
    }

    /// The operands' elements at an output's position, if they line up with it.
    fn inputs_at(&self, position: usize, shape: &[usize]) -> String {
        let index = unravel(position, shape);
        let element = |input: &TestArray| Some(input.values.broadcast(shape)?[&index[..]].to_string());
        match self.inputs.iter().map(element).collect::<Option<Vec<_>>>() {
            Some(elements) if !elements.is_empty() => format!("; the inputs there are {}", elements.join(", ")),
            _ => String::new(),
        }
    }
}
