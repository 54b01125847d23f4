//! Complex functions at the special values, where the models' formulas overflow or ignore the sign of zero.
//!
//! `numpy/record.py` writes the file: mpmath's values at finite points, and NumPy's at the others and at poles.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::formulas::{ARITHMETIC, complex_result};
use crate::data::{Fill, RecordedArray};
use crate::model::{Trial, Verdict, expect_same_bits};

/// By dtype, and then by function. The function `identity` gives the points.
static RECORDED: LazyLock<BTreeMap<String, BTreeMap<String, RecordedArray>>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../numpy/complex_specials.json")).expect("record.py wrote it")
});

/// The verdict on a trial of the function `name`, if its operand is the special values and those are recorded.
pub fn judge(name: &str, trial: &Trial) -> Option<Verdict> {
    trial.sample.operands.first().filter(|operand| operand.fill == Fill::Specials(0))?;
    let (dtype, functions) = (trial.dtype(), RECORDED.get(trial.dtype().name())?);
    let amplification = if name == "reciprocal" { ARITHMETIC } else { 1.0 };
    let wanted = functions.get(name)?.parse().values.mapv(|z| complex_result(dtype, z.complex(), amplification));
    let has_same_points = expect_same_bits(&trial.inputs[0], &functions["identity"].parse());
    Some(has_same_points.map_err(|it| it.within("the recorded points")).and_then(|()| trial.expect(0, dtype, &wanted)))
}
