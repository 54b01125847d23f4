//! A generator's distributions, against the points of their distribution functions that `numpy/distributions.py`
//! records. The seeds are fixed, and all devices must agree to the bit, so each verdict is fixed too.

use std::sync::LazyLock;

use ndkeel::random::Generator;
use ndkeel::{Array, DType, ErrorKind, Result};
use serde::Deserialize;

use crate::data::{Seed, TestElement, Value};
use crate::model::Coverage::{Full, SpreadF32};
use crate::model::{
    Invocation, OpSpec, Sample, SamplePlan, Trial, Verdict, ensure, expect_form, expect_frequency, typed,
};

#[derive(Deserialize)]
struct Law {
    name: String,
    parameters: Vec<f64>,
    /// A value, and the probability of at most that.
    points: Vec<(f64, f64)>,
}

static LAWS: LazyLock<Vec<Law>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../numpy/distributions.json")).expect("distributions.py wrote it")
});

/// A sample gives its parameters as scalars. Without any, each column has the parameters of one recorded law.
macro_rules! distribution {
    ($name:ident($($place:literal: $element:ty),*), fails_for $($wrong:expr),*) => {{
        let call = typed!(REAL_FLOATS, |call| {
            let (mut rng, Sample { scalars, shape, .. }) = (Generator::new(call.device, call.sample.seed), call.sample);
            match scalars.is_empty() {
                true => rng.$name($(columns::<$element>(call, stringify!($name), $place)?,)* shape),
                false => rng.$name($(<$element>::from_value(scalars[$place].into()),)* shape),
            }
        });
        let plan = |plan: &mut SamplePlan| plan_laws(plan, stringify!($name), &[$(&$wrong),*]);
        OpSpec::new(concat!("generator_", stringify!($name)), call, plan, |trial| judge(trial, stringify!($name)))
            .with_same_bits()
            .with_many_jobs()
    }};
}

pub fn specs() -> Vec<OpSpec> {
    const INFINITY: f64 = f64::INFINITY;
    vec![
        distribution!(uniform(0: T, 1: T), fails_for [1.0, 0.5], [0.0, INFINITY]),
        distribution!(normal(0: T, 1: T), fails_for [0.0, -1.0]),
        distribution!(exponential(0: T), fails_for [f64::NAN]),
        distribution!(gamma(0: T, 1: T), fails_for [-1.0, 1.0], [1.0, INFINITY]),
        distribution!(beta(0: T, 1: T), fails_for [1.0, 0.0]),
        distribution!(poisson(0: T), fails_for [-1e-30], [1e19]),
        distribution!(binomial(0: i64, 1: T), fails_for [-1.0, 0.5], [3.0, 1.5]),
    ]
}

fn laws(name: &str) -> impl Iterator<Item = &'static Law> {
    LAWS.iter().filter(move |law| law.name == name)
}

fn columns<T: TestElement>(call: &Invocation, name: &str, place: usize) -> Result<Array<T>> {
    let values: Vec<_> = laws(name).map(|law| T::from_value(law.parameters[place].into())).collect();
    Array::from_slice(call.device, &values, &[values.len()])
}

fn plan_laws(plan: &mut SamplePlan, name: &str, wrong: &[&[f64]]) {
    plan.add(SpreadF32, []).shape(&[15, laws(name).count()]).seed(1);
    plan.add(Full, []).shape(&[5001, laws(name).count()]).seed(2);
    plan.add(Full, []).shape(&[0, laws(name).count()]);
    for law in laws(name) {
        let seed = Seed::of(&format!("{:?}", law.parameters)).below(1000) as u64;
        plan.add(Full, []).shape(&[50_001, 1]).seed(seed).scalars(&law.parameters);
    }
    for parameters in wrong {
        plan.add(SpreadF32, []).shape(&[3]).scalars(parameters).fails(ErrorKind::InvalidArgument);
    }
}

fn judge(trial: &Trial, name: &str) -> Verdict {
    let (sample, out, is_count) = (trial.sample, &trial.outputs[0], ["poisson", "binomial"].contains(&name));
    expect_form(out, if is_count { DType::I64 } else { trial.dtype() }, &sample.shape)?;
    let drawn = laws(name).filter(|law| sample.scalars.is_empty() || law.parameters == sample.scalars);
    for (place, law) in drawn.enumerate() {
        let column: Vec<Value> = out.flat().iter().skip(place).step_by(sample.shape[1]).copied().collect();
        let what = format!("{name}{:?}", law.parameters);
        let is_possible = |x: &Value| x.is_finite() && (x.real() >= 0.0 || ["uniform", "normal"].contains(&name));
        ensure!(column.iter().all(is_possible), "{what} gave a value outside its support");
        for &(edge, probability) in &law.points {
            let hits = column.iter().filter(|x| x.real() <= edge).count();
            expect_frequency(&format!("{what} <= {edge}"), hits, column.len(), probability)?;
        }
        // Where floats cannot tell neighbouring counts apart, their last digits must still be uniform.
        if is_count && law.points[law.points.len() - 1].0 - law.points[0].0 > 1000.0 {
            let hits = column.iter().filter(|x| x.int() % 8 == 0).count();
            expect_frequency(&format!("{what} % 8 == 0"), hits, column.len(), 0.125)?;
        }
    }
    Ok(())
}
